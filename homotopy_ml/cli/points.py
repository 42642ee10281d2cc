"""`homotopy-ml points`"""

import json
import sys
from pathlib import Path
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import (
    EXIT_PARTIAL,
    add_solver_options,
    certificate_option,
    save_certificate,
    split_values,
    time_limit_option,
)
from homotopy_ml.report.progress import ProgressDisplay


@click.command(context_settings={"ignore_unknown_options": True})  # data may begin with a minus
@click.argument("model")
@click.argument("data")
@click.option("--digits", type=int, help="Refine the points to this many digits.")
@certificate_option
@time_limit_option
@add_solver_options
def points(model: str, data: str, digits: int | None, certificate: Path | None, as_json: bool, **options: Any) -> None:
    """List the certified critical points of MODEL for DATA, such as 8,6,5.

    \b
    Example:
      homotopy-ml points twisted-cubic 2,5,7,11 --digits 30
    """
    from homotopy_ml.report.points import build_points_record, format_points_record

    loaded_model = hml.load_model(model)
    with ProgressDisplay() as display:
        result = hml.critical_points(loaded_model, split_values(data), progress=display, **options)
    record = build_points_record(result, digits)
    try:
        click.echo(json.dumps(record) if as_json else f"{result!r}\n{format_points_record(record)}".rstrip())
    finally:  # even if the output is closed or full
        if result.degree is not None:  # otherwise the codimension, which a certificate states, may be unknown
            save_certificate(result, certificate)
    if result.reason:
        sys.exit(EXIT_PARTIAL)
