"""`homotopy-ml results`"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import homotopy_ml as hml
from homotopy_ml.cli.shared import HOMOTOPY_METHODS, json_option

_FORMAT_BY_SUFFIX = {".csv": "csv", ".md": "markdown", ".markdown": "markdown", ".tex": "latex"}

store_option = click.option(
    "--store",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="The result store.  [default: $HOMOTOPY_ML_STORE, or one in your data directory]",
)


def _add_filter_options(command: Callable) -> Callable:
    for option in (
        store_option,
        click.option("--columns", help="The columns, such as model,degree,evidence."),
        click.option("--best", is_flag=True, help="One run per model: the last verified, or else the largest bound."),
        click.option("--since", type=click.DateTime(), metavar="DATE", help="From this day or time on, in UTC."),
        click.option("--max-degree", type=int),
        click.option("--min-degree", type=int),
        click.option("--method", type=click.Choice([*HOMOTOPY_METHODS, "algebra"], case_sensitive=False)),
        click.option("--completeness", type=click.Choice(["proved", "tested", "unknown"], case_sensitive=False)),
        click.option("--kind", help="The kind of model, such as toric."),
        click.argument("patterns", metavar="[PATTERN]...", nargs=-1),
    ):
        command = option(command)
    return command


def _open_store(path: Path | None) -> "hml.ResultStore":
    store = hml.ResultStore(path)
    if path and not store.path.is_file():
        raise hml.InputError(f"{path}: there is no such store")
    return store


def _parse_columns(columns: str | None) -> list[str]:
    return (columns or "").lower().replace(",", " ").split()


@click.group()
def results() -> None:
    """List and export the stored results of the command degree.

    A PATTERN is a model's name, a family, a sweep, or text with the wildcards * and ?.

    \b
    Examples:
      homotopy-ml results list rank --min-degree 100
      homotopy-ml results export rank:3,3..8,2 --best --format latex
      homotopy-ml results show 12 > model.toml
    """


@results.command("list")
@_add_filter_options
@json_option
def list_runs(
    patterns: tuple[str, ...], store: Path | None, columns: str | None, as_json: bool, **filters: Any
) -> None:
    """List stored runs, oldest first.

    \b
    Example:
      homotopy-ml results list chy --completeness tested
    """
    from homotopy_ml.persistence.run_record import SUMMARY_COLUMNS

    result_store = _open_store(store)
    runs = result_store.runs(*patterns, **filters)
    if as_json:
        click.echo(json.dumps([run.as_dict() for run in runs]))
    elif runs:
        click.echo(runs.table("text", _parse_columns(columns) or ["id", *SUMMARY_COLUMNS, "recorded"]))
    else:
        click.echo(f"No such runs are in {result_store.path}.", err=True)


@results.command()
@_add_filter_options
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "markdown", "latex"], case_sensitive=False),
    help="[default: from the suffix of --output, or else csv]",
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
def export(
    patterns: tuple[str, ...],
    store: Path | None,
    columns: str | None,
    output_format: str | None,
    output: Path | None,
    **filters: Any,
) -> None:
    """Write stored runs as a table.

    \b
    Example:
      homotopy-ml results export rank --best --columns model,degree -o table.tex
    """
    from homotopy_ml.storage import write_atomically

    result_store = _open_store(store)
    if output_format is None:
        suffix = output.suffix.lower() if output else ""
        output_format = _FORMAT_BY_SUFFIX.get(suffix, "csv")
    table = result_store.runs(*patterns, **filters).table(output_format, _parse_columns(columns))
    if not output:
        click.echo(table)
    elif os.path.realpath(output) == os.path.realpath(result_store.path):
        raise hml.InputError(f"{output} is the store itself. Choose another name for the table.")
    else:
        with write_atomically(output) as temporary_path:
            temporary_path.write_text(table + "\n", "utf-8")


@results.command()
@click.argument("run_id", metavar="ID", type=int)
@store_option
def show(run_id: int, store: Path | None) -> None:
    """Print the model of a stored run, as a model file.

    \b
    Example:
      homotopy-ml results show 12 > model.toml
    """
    from homotopy_ml.persistence.model_file import format_model_file

    click.echo(format_model_file(_open_store(store).get_definition(run_id)))
