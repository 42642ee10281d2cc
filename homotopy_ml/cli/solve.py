"""`homotopy-ml solve`"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import EXIT_PARTIAL, HOMOTOPY_METHODS, add_solver_options, plot_option, time_limit_option
from homotopy_ml.report.progress import ProgressDisplay

INPUT_FORMATS = ["text", "phcpack", "bertini", "msolve"]
OUTPUT_FORMATS = [*INPUT_FORMATS, "julia", "macaulay2"]
_MAX_LISTED_ROOTS = 50
_MIN_TIME_LIMIT = 1e-9


def _parse_assignments(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[dict[str, str]]:
    """Parse each text such as "a=1,b[1,2]=2/3" into a mapping from parameter name to value."""
    assignments = []
    for text in texts:
        pairs = [part.split("=") for part in re.split(r",(?![^\[]*\])", text)]
        values = {pair[0].strip(): pair[-1] for pair in pairs}
        if any(len(pair) != 2 for pair in pairs) or len(values) < len(pairs):
            raise click.BadParameter(f"expected one value for each name, such as a=1,b=2/3, not {text!r}")
        assignments.append(values)
    return assignments


def _read_input(file: str, input_format: str | None) -> Any:
    from homotopy_ml.system_formats.dispatch import parse_system

    if file != "-":
        return hml.read_system(file, input_format)
    if sys.stdin is None:
        raise hml.InputError("standard input is closed, so there are no equations")
    return parse_system(sys.stdin.buffer.read().decode("utf-8-sig", "replace"), input_format)


@click.command()
@click.argument("file")
@click.option(
    "--format",
    "input_format",
    type=click.Choice(INPUT_FORMATS, case_sensitive=False),
    help="[default: detected from the file]",
)
@click.option("--variables", help="The unknowns in order, such as x,y,z.")
@click.option(
    "--at",
    "assignments",
    multiple=True,
    callback=_parse_assignments,
    help="Values of parameters. Repeat it for several.",
)
@click.option("--method", type=click.Choice(["auto", *HOMOTOPY_METHODS], case_sensitive=False), default="auto")
@click.option(
    "--components/--no-components", default=None, help="Always, or never, search for components of positive dimension."
)
@click.option("--all", "list_all", is_flag=True, help=f"List every root, and not only the first {_MAX_LISTED_ROOTS}.")
@click.option(
    "--write",
    type=click.Choice(OUTPUT_FORMATS, case_sensitive=False),
    help="Print the system in this format, and do not solve it.",
)
@plot_option
@click.option("--paths", "keep_paths", is_flag=True, help="Also plot the paths.")
@time_limit_option
@add_solver_options
def solve(
    file: str,
    input_format: str | None,
    variables: str | None,
    assignments: list[dict[str, str]],
    list_all: bool,
    write: str | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find all isolated roots of the equations in FILE, or in standard input if it is -.

    FILE has one equation a line, or is input for PHCpack, Bertini or msolve.

    \b
    Examples:
      homotopy-ml solve system.txt --json
      echo "x^2 + y^2 = 5; x*y = 2" | homotopy-ml solve -
      homotopy-ml solve family.txt --at a=1,b=2 --at a=3,b=1/2
      homotopy-ml solve system.txt --plot roots.png --paths
      homotopy-ml solve system.txt --write phcpack
    """
    if options["keep_paths"] and not plot:
        raise click.UsageError("--paths needs --plot FILE")
    if len(assignments) > 1 and (plot or write):
        raise click.UsageError("--plot and --write take only one --at")
    if options["method"] == "monodromy" and not assignments:
        raise click.UsageError("monodromy needs parameters: give their values with --at")
    from homotopy_ml.algebra.equation_set import to_equation_set

    system = to_equation_set(_read_input(file, input_format), variables, list(assignments[0]) if assignments else None)
    is_single_system = len(assignments) < 2 and options["method"] != "monodromy"
    if assignments and is_single_system:
        system = system.substitute_parameters(assignments[0])
    if write:
        click.echo(hml.write_system(system, format=write), nl=False)
        return
    with ProgressDisplay() as display:
        if is_single_system:
            results = [hml.solve(system, progress=display, **options)]
        else:
            member_options = {key: options.pop(key) for key in ("components", "keep_paths")}
            family = hml.SystemFamily(system, progress=display, **options)
            if options["time_limit"] is not None:
                # The generic member and all others share one limit, which must be positive.
                member_options["time_limit"] = max(options["time_limit"] - family.generic.seconds, _MIN_TIME_LIMIT)
            results = family.solve_many(assignments, **member_options)
    try:
        for result in results:
            click.echo(
                json.dumps(result.as_dict()) if as_json else result.summary(None if list_all else _MAX_LISTED_ROOTS)
            )
    finally:  # even if the output is closed or full
        if plot:
            hml.plot_roots(results[0], plot)
    if any(result.reason for result in results):
        sys.exit(EXIT_PARTIAL)
