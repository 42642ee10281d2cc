"""`homotopy-ml equations`"""

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import split_values
from homotopy_ml.cli.solve import OUTPUT_FORMATS


@click.command()
@click.argument("model")
@click.option(
    "--format", "output_format", type=click.Choice([*OUTPUT_FORMATS, "latex"], case_sensitive=False), default="text"
)
@click.option("--data", help="Substitute these data, such as 8,6,5.")
@click.option("--seed", type=int, default=0, help="The seed of the random data, for a format that needs numbers.")
def equations(model: str, output_format: str, data: str | None, seed: int) -> None:
    """Print the score equations of MODEL, as text, LaTeX or input for another solver.

    \b
    Examples:
      homotopy-ml equations chy:5 --format latex
      homotopy-ml equations twisted-cubic --format msolve --data 2,5,7,11
    """
    values = None if data is None else split_values(data)
    click.echo(hml.equations(hml.load_model(model), output_format, data=values, seed=seed))
