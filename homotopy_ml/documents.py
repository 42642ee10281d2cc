"""Read and parse a text file of limited size."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from homotopy_ml.errors import InputError

Document = TypeVar("Document")


def read_document(path: Path, parse: Callable[[str], Document], format_name: str, max_megabytes: int) -> Document:
    """Apply `parse` to the UTF-8 text of a file. Raise InputError if it is too large or cannot be parsed."""
    max_bytes = max_megabytes * 10**6
    if path.stat().st_size > max_bytes:
        raise InputError(f"the file is over the limit of {max_megabytes:,} MB")
    try:
        with path.open(encoding="utf-8-sig") as file:
            return parse(file.read(max_bytes))
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line_number} is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise InputError("the lists in the file are nested too deeply") from None
    except ValueError as error:
        raise InputError(f"the file is not valid {format_name}: {error}") from None
