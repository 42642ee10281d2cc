"""`homotopy-ml euler`"""

import sys
from functools import partial
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import EXIT_PARTIAL, add_solver_options, compute_and_print


@click.command()
@click.argument("model")
@add_solver_options
def euler(model: str, as_json: bool, **options: Any) -> None:
    """Compute the Euler characteristic of MODEL's very affine variety.

    \b
    Example:
      homotopy-ml euler chy:7
    """
    result = compute_and_print(partial(hml.euler, hml.load_model(model), **options), as_json)
    if result.count.reason:
        sys.exit(EXIT_PARTIAL)
