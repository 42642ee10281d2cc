"""The options that state how a data set is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from homotopy_ml.errors import InputError

GRID = "grid"
LONG = "long"
OBSERVATIONS = "observations"
LAYOUTS = (GRID, LONG, OBSERVATIONS)
_CHARACTER_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class DataOptions:
    """Explicit choices for reading a data set. An option that is None is inferred from the data.

    Attributes
    ----------
    layout
        "grid" for a cross-tabulation, "long" for rows of levels with a count, or "observations" for rows that each
        count once.
    count_column
        The name or the one-based number of the column that contains the count or weight of each row.
    header
        Whether the first row of the table contains the column names.
    separator
        The character between the fields of a text file.
    decimal, thousands
        The decimal mark and the thousands separator. If one of them is also the inferred separator, the surplus fields
        of each line are joined into numbers.
    skip_rows, keep_rows
        The one-based numbers of the lines or rows that are not data, and of those that are data even if they resemble
        a summary.
    """

    layout: str | None = None
    count_column: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip_rows: Any = None
    keep_rows: Any = None

    def __post_init__(self) -> None:
        for name in ("separator", "thousands"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, _CHARACTER_BY_NAME.get(value, value))
        for name in ("skip_rows", "keep_rows"):
            object.__setattr__(self, name, _parse_row_numbers(name, getattr(self, name)))
        _validate_choice("layout", self.layout, LAYOUTS)
        _validate_choice("header", self.header, (True, False))
        _validate_choice("decimal", self.decimal, (".", ","))
        _validate_choice("thousands", self.thousands, (",", ".", " "))
        separator = self.separator
        if separator is not None and not (isinstance(separator, str) and re.fullmatch(r'[^\w"\r\n\0.]', separator)):
            raise InputError(f"separator must be one punctuation character, 'tab' or 'space', not {separator!r:.40}")
        if self.decimal and self.decimal == self.thousands:
            raise InputError(f"decimal and thousands must differ, but both are {self.decimal!r}")
        if self.count_column is not None:
            if isinstance(self.count_column, bool) or not isinstance(self.count_column, str | Integral):
                raise InputError(f"count_column must be a column name or number, not {self.count_column!r:.40}")
            if self.layout not in (None, LONG):
                raise InputError(f"count_column requires the layout 'long', not {self.layout!r}")
        if common_rows := self.skip_rows & self.keep_rows:
            raise InputError(f"skip_rows and keep_rows both contain {min(common_rows)}")

    def validate_row_numbers(self, last_row: int) -> None:
        """Raise InputError if `skip_rows` or `keep_rows` contains a number above `last_row`."""
        for name, row_numbers in (("skip_rows", self.skip_rows), ("keep_rows", self.keep_rows)):
            if max(row_numbers, default=0) > last_row:
                raise InputError(f"{name} contains {max(row_numbers)}, but the last row is {last_row}")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that `decimal` states or `thousands` implies, or None."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


def _validate_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value is not None and not (isinstance(value, type(choices[0])) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.40}")


def _parse_row_numbers(name: str, value: object) -> frozenset[int]:
    """Convert None, an integer, an iterable of integers, or text such as "9,10" to a set of row numbers."""
    if value is None:
        return frozenset()
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    texts = [str(item).strip() for item in items]
    if not all(re.fullmatch(r"[1-9][0-9]{0,11}", text) for text in texts):
        raise InputError(f"{name} must contain row numbers from 1, such as 9,10, not {value!r:.40}")
    return frozenset(map(int, texts))


DEFAULT_OPTIONS = DataOptions()
