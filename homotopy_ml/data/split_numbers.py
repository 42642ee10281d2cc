"""Join the fields of numbers such as 1,200 or 1,5, which the field separator splits if they are not quoted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from homotopy_ml.data.ambiguity import Ambiguity, Choice
from homotopy_ml.data.header_detection import HEADER_SEARCH_ROWS, TableBounds, count_fields, find_table
from homotopy_ml.data.labels import ModelLabels
from homotopy_ml.data.locations import Location
from homotopy_ml.data.options import DataOptions
from homotopy_ml.data.sheets import Sheet
from homotopy_ml.errors import InputError

# Without a header, a larger table is a list of observations, whose joined reading has too few columns for the model.
_MAX_CELLS_WITHOUT_HEADER = 100_000


class _Mark(NamedTuple):
    """The role of the separator inside a number.

    Attributes
    ----------
    option
        The field of `DataOptions` that selects this role.
    left, right
        The patterns of the fields on either side of the separator.
    replacement
        The text between the joined fields.
    min_distance
        The least difference between the indices of two joins. A number has only one decimal mark.
    """

    option: str
    condition: str
    left: re.Pattern[str]
    right: re.Pattern[str]
    replacement: str
    min_distance: int


_THOUSANDS = _Mark(
    "thousands",
    "if it groups thousands",
    re.compile(r"[-+−]?[1-9]\d{0,2}|\d{3}"),
    re.compile(r"\d{3}([.,]\d+)?\s*"),
    "",
    1,
)
_DECIMAL = _Mark(
    "decimal",
    "if it has a decimal comma",
    re.compile(r"[-+−]?\d+([. ]\d{3})*"),
    re.compile(r"\d+([eE][-+]?\d+)?\s*"),
    ",",
    2,
)
_MARKS_BY_SEPARATOR = {",": [_THOUSANDS, _DECIMAL], " ": [_THOUSANDS]}


class _RowJoins(NamedTuple):
    """The indices of the fields that are appended to their predecessors, in the row with index `row` of a sheet."""

    row: int
    field_indices: list[int]
    is_unique: bool


def find_field_ambiguity(sheet: Sheet, labels: ModelLabels, options: DataOptions) -> Ambiguity | None:
    """Return the ambiguity of a sheet whose separator may also be part of its numbers, or None.

    If `options` state that it is, raise InputError for a line whose fields can be joined in several ways.
    """
    if mark := _get_selected_mark(sheet, options):
        for joins in _find_joins(sheet, find_table(sheet, labels, options), mark):
            if not joins.is_unique:
                raise InputError(
                    f"line {sheet.line_numbers[joins.row]}: the fields can be joined into numbers in several ways. "
                    "Quote the numbers, or save the file with another separator."
                )
        return None
    if not sheet.may_split_numbers or options.separator:
        return None
    is_large = sum(map(len, sheet.rows)) > _MAX_CELLS_WITHOUT_HEADER
    if is_large and max(map(len, sheet.rows)) == count_fields(sheet.rows[0]) and not options.skip_rows:
        return None  # no row is wider than the header, if there is one
    table = find_table(sheet, labels, options)
    if is_large and table.header is None:
        return None
    separator = str(sheet.separator)
    example = re.search(rf"[-+]?\d+{separator}\d+", sheet.text)
    location = Location("line", sheet.text.count("\n", 0, example.start() if example else 0) + 1)
    number = example[0] if example else ""
    choices = []
    for mark in _MARKS_BY_SEPARATOR[separator]:
        if not getattr(options, mark.option) and (first := next(_find_joins(sheet, table, mark), None)):
            choices.append(Choice(mark.option, separator, mark.condition))
            location = Location("line", sheet.line_numbers[first.row])
            number = separator.join(sheet.rows[first.row][first.field_indices[0] - 1 : first.field_indices[0] + 1])
    if separator == "," and _may_be_space_separated(sheet, table):
        choices.append(Choice("separator", " ", "if spaces separate the fields"))
    if not choices:
        return None
    default = Choice("separator", separator, "for separate fields")
    return Ambiguity(location, f"{number.strip():.40} may be one number", default, choices)


def _may_be_space_separated(sheet: Sheet, table: TableBounds) -> bool:
    """Return whether each row, such as "AA 1,200", has a space, and commas only between digits."""
    if table.header and len(table.header) - table.has_row_names > 1:
        return False
    lines = [",".join(sheet.rows[row]) for row in table.row_indices[:HEADER_SEARCH_ROWS]]
    return all(" " in line.strip() and not re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)


def join_split_numbers(sheet: Sheet, labels: ModelLabels, options: DataOptions) -> Sheet:
    """Join the surplus fields of each row, if `options` state that the inferred separator occurs inside numbers."""
    mark = _get_selected_mark(sheet, options)
    if mark is None:
        return sheet
    rows = list(sheet.rows)
    for row, field_indices, _ in _find_joins(sheet, find_table(sheet, labels, options), mark):
        fields = list(rows[row])
        for index in reversed(field_indices):
            fields[index - 1] += mark.replacement + fields.pop(index)
        rows[row] = fields
    return replace(sheet, rows=rows)


def _get_selected_mark(sheet: Sheet, options: DataOptions) -> _Mark | None:
    if options.separator or not sheet.is_text:
        return None
    marks = _MARKS_BY_SEPARATOR.get(str(sheet.separator), [])
    return next((mark for mark in marks if getattr(options, mark.option) == sheet.separator), None)


def _find_joins(sheet: Sheet, table: TableBounds, mark: _Mark) -> Iterator[_RowJoins]:
    """Yield the joins that reduce each row to the width of the header, or else to the least width of all rows.

    The search ends at a row that cannot be reduced. If a row has several solutions, the rightmost is used.
    """
    if table.header is None:
        rows = [sheet.rows[i] for i in table.row_indices[:HEADER_SEARCH_ROWS]]
        widths = [count_fields(row) - len(_select_separated_joins(_find_boundaries(row, mark), mark)) for row in rows]
        width = max(widths, default=0)
    else:
        width = count_fields(table.header) - table.has_row_names
    if max(map(len, sheet.rows)) <= width:
        return
    for row in table.row_indices:
        fields = sheet.rows[row]
        if len(fields) <= width or (surplus := count_fields(fields) - width) <= 0:
            continue
        boundaries = _find_boundaries(fields, mark)
        leftmost = _select_separated_joins(boundaries, mark)[:surplus]
        rightmost = sorted(_select_separated_joins(boundaries[::-1], mark)[:surplus])
        if len(rightmost) < surplus:
            return
        yield _RowJoins(row, rightmost, leftmost == rightmost)


def _find_boundaries(fields: Sequence[str], mark: _Mark) -> list[int]:
    """Return the index of each field that may continue the number in the preceding field."""
    return [
        index
        for index, (left, right) in enumerate(pairwise(fields), 1)
        if mark.left.fullmatch(left) and mark.right.fullmatch(right)
    ]


def _select_separated_joins(boundaries: Sequence[int], mark: _Mark) -> list[int]:
    """Greedily select the largest subset of `boundaries` whose elements are `mark.min_distance` apart."""
    selected: list[int] = []
    for index in boundaries:
        if not selected or abs(index - selected[-1]) >= mark.min_distance:
            selected.append(index)
    return selected
