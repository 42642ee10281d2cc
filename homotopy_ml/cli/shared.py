"""Options, output and exit statuses that the commands share."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

import click

import homotopy_ml as hml
from homotopy_ml.report.progress import ProgressDisplay

EXIT_BAD_INPUT = 2
EXIT_PARTIAL = 3
EXIT_INTERRUPTED = 130

HOMOTOPY_METHODS = ["total-degree", "multihomogeneous", "polyhedral", "monodromy"]


class _Serializable(Protocol):
    def as_dict(self) -> dict[str, Any]: ...


_Result = TypeVar("_Result", bound=_Serializable)


def _validate_output_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"the directory {path.parent} does not exist")
    return path


def _validate_plot_path(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from homotopy_ml.report.plots.figures import get_image_format

        get_image_format(path)
    return _validate_output_path(context, parameter, path)


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
certificate_option = click.option(
    "--certificate",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_validate_output_path,
    help="Write a certificate for the command check.",
)
plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_validate_plot_path,
    help="Write a plot to this PNG, PDF or SVG file.",
)
time_limit_option = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="Stop after this time, with a partial result."
)


def add_solver_options(command: Callable) -> Callable:
    for option in (
        json_option,
        click.option("--threads", type=int, help="The number of threads.  [default: all cores]"),
        click.option("--seed", type=int, help="The random seed, to repeat a run exactly.  [default: random]"),
    ):
        command = option(command)
    return command


def split_values(text: str) -> list[str]:
    """Split an argument such as "8,6,5" at commas, semicolons or whitespace."""
    return re.split(r"\s*[,;]\s*|\s+", text.strip())


def save_certificate(result: Any, path: Path | None) -> None:
    if path:
        with ProgressDisplay() as display:
            hml.write_certificate(result, path, progress=display)


def compute_and_print(
    compute: Callable[..., _Result], as_json: bool, save: Callable[[_Result], None] | None = None
) -> _Result:
    """Call `compute` with a progress display and print its result. `save` runs even if printing fails."""
    with ProgressDisplay() as display:
        result = compute(progress=display)
    try:
        click.echo(json.dumps(result.as_dict()) if as_json else result)
    finally:
        if save:
            save(result)
    return result
