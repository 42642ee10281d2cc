"""`homotopy-ml fit`"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import EXIT_PARTIAL, add_solver_options, compute_and_print, plot_option, time_limit_option


@click.command(context_settings={"ignore_unknown_options": True})  # data may begin with a minus
@click.argument("model")
@click.argument("data")
@click.option("--covariance", is_flag=True, help="DATA is the sample covariance, used without rescaling.")
@click.option("--samples", type=int, help="The sample size of the covariance.")
@click.option("--layout", type=click.Choice(["grid", "long", "observations"]), help="The layout of the table in DATA.")
@click.option("--count-column", metavar="NAME", help="The name or number of the column that holds the counts.")
@click.option("--header/--no-header", default=None, help="Whether the first row holds the column names.")
@click.option("--separator", metavar="CHAR", help="The character between fields, or tab or space.")
@click.option("--decimal", metavar="CHAR", help="The decimal mark.")
@click.option("--thousands", metavar="CHAR", help="The thousands separator.")
@click.option("--skip-rows", metavar="N,N", help="The numbers of the rows that are not data.")
@click.option("--keep-rows", metavar="N,N", help="The numbers of rows that are data but resemble a summary.")
@click.option(
    "--method",
    type=click.Choice(["auto", "homotopy", "newton", "scaling", "local"], case_sensitive=False),
    default="auto",
    help="newton and scaling are for exponential families.",
)
@click.option("--digits", type=int, help="Refine the estimate to this many digits.")
@time_limit_option
@plot_option
@add_solver_options
def fit(model: str, data: str, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Find the maximum likelihood estimate of MODEL for DATA, a file or counts.

    \b
    Examples:
      homotopy-ml fit binomial:2 8,6,5
      homotopy-ml fit rank:4,4,2 table.csv --plot fit.png
      homotopy-ml fit toeplitz:3 sample.csv --covariance --samples 50
    """

    def save_plot(result: Any) -> None:
        if plot:
            hml.plot_fit(result, plot)

    result = compute_and_print(partial(hml.fit, hml.load_model(model), data, **options), as_json, save_plot)
    if result.exists is None or result.timed_out:
        sys.exit(EXIT_PARTIAL)
