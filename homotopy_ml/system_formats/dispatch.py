"""Read and write systems of equations, as plain text or in other solvers' formats."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from homotopy_ml.algebra.ambiguous_names import is_constant_name
from homotopy_ml.algebra.equation_set import EquationSet, parse_text_system, to_equation_set
from homotopy_ml.algebra.expression import find_denominators, find_symbols
from homotopy_ml.algebra.printing import TextPrinter
from homotopy_ml.documents import read_document
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.storage import prefix_errors_with_path, write_atomically
from homotopy_ml.system_formats.bertini import BERTINI_KEYWORD, format_bertini, parse_bertini
from homotopy_ml.system_formats.msolve import MSOLVE_HEADER, format_msolve, parse_msolve
from homotopy_ml.system_formats.phcpack import PHCPACK_HEADER, format_phcpack, parse_phcpack
from homotopy_ml.system_formats.scripts import format_julia, format_macaulay2
from homotopy_ml.system_formats.text_export import NameTable

# The limit is high because a PHCpack file can end in a long list of roots.
_MAX_FILE_MEGABYTES = 200

_Handler = TypeVar("_Handler")


def _format_text(system: EquationSet) -> str:
    """Format `system` as plain text. Symbols and denominators that cancel are written as terms with coefficient 0."""
    names = {*system.variables, *system.parameters}
    name_table = NameTable(lambda name: name != "I" and not is_constant_name(name, names), system)
    printed_nodes = {*find_symbols(system.equations), *find_denominators(system.equations)}
    cancelled_terms = [symbol for symbol in (*system.unknowns, *system.data) if symbol not in printed_nodes]
    cancelled_terms += [pole**-1 for pole in system.poles if pole not in printed_nodes]
    printer = TextPrinter()
    lines = [f"{text} = 0" for text in printer.format_expressions(system.equations, name_table.names)]
    lines[0] = (
        "".join(f"0*({text}) + " for text in printer.format_expressions(cancelled_terms, name_table.names)) + lines[0]
    )
    comments = [f"# {note}" for note in name_table.describe_renamings()]
    return "\n".join([*comments, *lines]) + "\n"


SYSTEM_PARSERS: dict[str, Callable[[str], EquationSet]] = {
    "text": parse_text_system,
    "phcpack": parse_phcpack,
    "bertini": parse_bertini,
    "msolve": parse_msolve,
}
SYSTEM_FORMATTERS: dict[str, Callable[[EquationSet], str]] = {
    "text": _format_text,
    "phcpack": format_phcpack,
    "bertini": format_bertini,
    "msolve": format_msolve,
    "julia": format_julia,
    "macaulay2": format_macaulay2,
}


def _get_handler(format: str, handlers: Mapping[str, _Handler]) -> _Handler:
    if format not in handlers:
        raise InputError(f"unknown format {format!r}. {format_suggestion(str(format), handlers)}")
    return handlers[format]


def _detect_format(text: str) -> str:
    if PHCPACK_HEADER.match(text):
        return "phcpack"
    if MSOLVE_HEADER.match(text):
        return "msolve"
    if BERTINI_KEYWORD.search(text):
        return "bertini"
    return "text"


def parse_system(text: str, format: str | None = None) -> EquationSet:
    """Parse the content of a system file. If `format` is None, detect it from the header or the keywords."""
    parse_format = _get_handler(format or _detect_format(text), SYSTEM_PARSERS)
    return parse_format(text)


def read_system(path: str | os.PathLike[str], format: str | None = None) -> EquationSet:
    """Read a system of equations from a file.

    Parameters
    ----------
    path : str or os.PathLike
        The file to read.
    format : {"text", "phcpack", "bertini", "msolve"}, optional
        The file's format. By default it is detected from the content.

    Returns
    -------
    EquationSet
        The system, which `solve`, `SystemFamily` and `write_system` accept. Its attributes `variables` and
        `parameters` list the names.

    Raises
    ------
    InputError
        If the file cannot be read, `format` is unknown, or the content is invalid. For a syntax error, the message
        gives the line and column.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "circle.phc")
    ...     _ = write_system(["x^2 + y^2 = 5", "x*y = 2"], path, "phcpack")
    ...     read_system(path).variables
    ['x', 'y']
    """
    with prefix_errors_with_path(Path(path)):
        return parse_system(read_document(Path(path), str, "text", _MAX_FILE_MEGABYTES), format)


def load_equation_set(source: Any, variables: Any = None, parameters: Any = None) -> EquationSet:
    """Convert any input of `solve` to a system. A string is a path if it has path syntax and the file exists."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_file_path(source)):
        source = read_system(source)
    elif isinstance(source, str) and "\n" in source.strip():
        source = parse_system(source)
    return to_equation_set(source, variables, parameters)


def _is_file_path(text: str) -> bool:
    has_path_syntax = text.startswith(("/", "./", "../")) or Path(text).suffix[1:].isalpha()
    return has_path_syntax and os.path.isfile(text)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def write_system(
    equations: Any,
    path: str | os.PathLike[str] | None = None,
    format: str = "text",
    *,
    variables: Any = None,
    parameters: Any = None,
) -> str:
    """Format a system of equations for this or another program, and optionally save it.

    Names that the format does not allow are replaced. In a format without division, each denominator becomes an
    additional unknown and equation.

    Parameters
    ----------
    equations : str, os.PathLike, list or EquationSet
        Any input of `solve`: a list of texts or SymPy expressions, one text, a path, or the result of `read_system`.
    path : str or os.PathLike, optional
        The file to write. An existing file is replaced. By default nothing is saved.
    format : {"text", "phcpack", "bertini", "msolve", "julia", "macaulay2"}, default "text"
        The output format. "julia" is a script for HomotopyContinuation.jl.
    variables : str or list, optional
        The unknowns, in order. By default they are all names that are not parameters.
    parameters : str or list, optional
        The names that are parameters instead of unknowns.

    Returns
    -------
    str
        The formatted system.

    Raises
    ------
    InputError
        If the equations are invalid, `format` is unknown, or the format cannot represent the system: "phcpack" and
        "msolve" have no parameters, and "msolve" has no complex coefficients.

    Examples
    --------
    >>> print(write_system(["(x + y)^2 - 1/2", "x - y"], format="msolve"), end="")
    x,y
    0
    2*x^2+4*x*y+2*y^2-1,
    x-y
    """
    if isinstance(path, str) and path in SYSTEM_FORMATTERS:
        raise InputError(f"the second argument is the path. Write format={path!r}.")
    format_system = _get_handler(format, SYSTEM_FORMATTERS)
    text = format_system(load_equation_set(equations, variables, parameters))
    if path is not None:
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(text, "utf-8", newline="\n")
    return text
