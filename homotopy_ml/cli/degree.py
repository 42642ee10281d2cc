"""`homotopy-ml degree`"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.results import store_option
from homotopy_ml.cli.shared import (
    EXIT_BAD_INPUT,
    EXIT_PARTIAL,
    HOMOTOPY_METHODS,
    add_solver_options,
    certificate_option,
    compute_and_print,
    save_certificate,
    time_limit_option,
)
from homotopy_ml.report.progress import ProgressDisplay

if TYPE_CHECKING:
    from homotopy_ml.persistence.sweep import DegreeRunner


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--method", type=click.Choice(["auto", *HOMOTOPY_METHODS], case_sensitive=False), default="auto")
@click.option(
    "--verify/--no-verify", default=True, help="Certify the points and test that none is missing.  [default: verify]"
)
@click.option("--digits", type=int, help="Track in mpmath with this many digits.")
@click.option("--dual", is_flag=True, help="Count the dual (reciprocal) ML degree of a Gaussian model.")
@time_limit_option
@click.option("--checkpoint", metavar="DIR", help="Save checkpoints in this directory, and resume from it.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@certificate_option
@store_option
@click.option("--no-store", is_flag=True, help="Do not read or write the result store.")
@click.option("--fresh", is_flag=True, help="In a sweep, recompute the results that are already stored.")
@add_solver_options
def degree(
    models: tuple[str, ...],
    dual: bool,
    certificate: Path | None,
    store: Path | None,
    no_store: bool,
    fresh: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Count the ML degree of MODEL, and save it in the result store.

    Several models, or a name with ranges, make a sweep. It prints a line for each, and resumes from the store.

    \b
    Examples:
      homotopy-ml degree rank:4,4,2
      homotopy-ml degree model.toml --seed 1 --certificate model.json
      homotopy-ml degree rank:3,3..8,2 --time-limit 60
    """
    from homotopy_ml.catalogue.patterns import has_range
    from homotopy_ml.persistence.model_file import resolve_model

    is_single_model = len(models) == 1 and not has_range(models[0])
    if (certificate or options["checkpoint"]) and not is_single_model:
        raise hml.InputError("--certificate and --checkpoint are for one model. A sweep resumes from the store.")
    # An invalid model is rejected before the solver is imported, which takes a second.
    model = resolve_model(models[0], dual) if is_single_model else None
    from homotopy_ml.persistence.sweep import DegreeRunner, expand_model_sources

    runner = DegreeRunner(None if no_store else hml.ResultStore(store), fresh, dual, options)
    if not model:
        sys.exit(_run_sweep(runner, expand_model_sources(models), as_json))

    def save_result(result: Any) -> None:
        runner.record_result(result, models[0])
        save_certificate(result, certificate)

    result = compute_and_print(partial(runner.compute_degree, model), as_json, save_result)
    if result.reason:
        sys.exit(EXIT_PARTIAL)


def _run_sweep(runner: "DegreeRunner", names: list, as_json: bool) -> int:
    """Count each model, print one line per run, and return the exit status."""
    from homotopy_ml.persistence.model_file import read_model_name

    # Each line is printed when its run ends, so the column width is computed first.
    width = max(len(read_model_name(name) or name) for name in names)
    if runner.dual:
        width += len("the dual of ")
    runs = []
    for name in names:
        with ProgressDisplay() as display:
            runs.append(runner.run_model(name, display))
        click.echo(runs[-1].format_line(width), err=as_json)
    if as_json:
        click.echo(json.dumps([run.as_dict() for run in runs]))
    if not any(run.kind for run in runs):
        return EXIT_BAD_INPUT
    return EXIT_PARTIAL if any(run.reason for run in runs) else 0
