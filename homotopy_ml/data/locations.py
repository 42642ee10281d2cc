"""Positions in the input, for error messages and for the list of skipped rows."""

from typing import NamedTuple


class Location(NamedTuple):
    """The position of a cell or, if `column` is empty, of a row.

    Attributes
    ----------
    row_noun
        "line", "row" or "entry".
    row
        The one-based number of the row, or its name or index as text if the input does not number its rows.
    column
        The description of the column, such as "column 2".
    """

    row_noun: str
    row: int | str
    column: str = ""

    def __str__(self) -> str:
        return f"{self.row_noun} {self.row}, {self.column}" if self.column else f"{self.row_noun} {self.row}"

    def drop_column(self) -> "Location":
        return Location(self.row_noun, self.row)


class SkippedRow(NamedTuple):
    """An input row, or a column of totals, that was not read as data.

    Attributes
    ----------
    location : str
        Its position in the input, such as "line 3" or "row 3".
    reason : str
        One of "title", "header", "note", "comment", "total", "summary" and "requested".
    """

    location: str
    reason: str
