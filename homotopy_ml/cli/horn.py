"""`homotopy-ml horn`"""

from functools import partial
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import add_solver_options, compute_and_print


@click.command()
@click.argument("model")
@add_solver_options
def horn(model: str, as_json: bool, **options: Any) -> None:
    """Print the estimate of a MODEL of ML degree 1 as a formula.

    \b
    Example:
      homotopy-ml horn independence:2,3
    """
    compute_and_print(partial(hml.horn, hml.load_model(model), **options), as_json)
