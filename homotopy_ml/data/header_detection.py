"""Heuristics that separate the title, header and footnotes of a sheet from its data rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from homotopy_ml.array_types import ObjectArray
from homotopy_ml.data.labels import ModelLabels
from homotopy_ml.data.numerals import is_missing, is_numbering, is_numeral, is_numeric_column
from homotopy_ml.data.options import DataOptions
from homotopy_ml.data.sheets import Sheet
from homotopy_ml.errors import InputError

# The header is searched for in this many initial rows.
HEADER_SEARCH_ROWS = 60
# Fewer increasing integers than this are as likely to be data as row numbers.
_MIN_NUMBERED_ROWS = 5


class TableBounds(NamedTuple):
    """The parts of a sheet.

    Attributes
    ----------
    row_indices
        The indices in the sheet of the data rows.
    has_row_names
        Whether the header is in R's format, and a blank name was inserted above the row names.
    upper_header
        The row directly above the header, if its merged cells group the columns or complete their names.
    skip_reasons
        The reason for each line that is neither the header nor data, by line number.
    """

    header: Sequence[str] | None
    row_indices: list[int]
    has_row_names: bool
    upper_header: Sequence[str] | None
    skip_reasons: dict[int, str]


def find_table(sheet: Sheet, labels: ModelLabels, options: DataOptions) -> TableBounds:
    """Separate the header and the data rows of `sheet` from its titles, footnotes, blank rows and `skip_rows`."""
    indices = [i for i, row in enumerate(sheet.rows) if row and (row[0].strip() or "".join(row).strip())]
    skip_reasons = dict.fromkeys(sheet.comment_lines, "comment")
    if options.skip_rows or options.keep_rows:
        options.validate_row_numbers(max(sheet.line_numbers, default=0))
        skip_reasons |= dict.fromkeys(options.skip_rows, "requested")
        indices = [i for i in indices if sheet.line_numbers[i] not in options.skip_rows]
    if not indices:
        raise InputError("there are no data")
    rows = [sheet.rows[i] for i in indices]
    line_numbers = [sheet.line_numbers[i] for i in indices]
    while line_numbers[-1] not in options.keep_rows and _has_footnote(rows, line_numbers):
        rows.pop()
        skip_reasons[line_numbers.pop()] = "note"

    data_start, header = _find_header(rows, line_numbers, labels, sheet.separator)
    if header is None and options.header:
        header = rows[data_start]
        data_start += 1
    elif header and options.header is False:
        header = None
        data_start -= 1
    upper_header = None
    has_row_above = data_start > 1 and line_numbers[data_start - 2] + 1 == line_numbers[data_start - 1]
    if has_row_above and header == rows[data_start - 1] and len(get_nonblank_cells(rows[data_start - 2])) > 1:
        upper_header = rows[data_start - 2]
    for row, line_number in zip(rows[:data_start], line_numbers):
        if get_nonblank_cells(row) == get_nonblank_cells(header or ()):
            break
        skip_reasons[line_number] = "header" if row is upper_header else "title"
    has_row_names = header is not None and ["", *rows[data_start - 1]] == list(header)
    return TableBounds(header, indices[data_start : len(rows)], has_row_names, upper_header, skip_reasons)


def pad_row(row: Sequence[str], width: int) -> list[str]:
    """Truncate `row` or extend it with empty cells to `width` cells."""
    return [*row[:width], *[""] * (width - len(row))]


def count_fields(row: Sequence[str]) -> int:
    """Return the length of `row` without its trailing blank cells."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def get_nonblank_cells(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _has_footnote(rows: Sequence[Sequence[str]], line_numbers: Sequence[int]) -> bool:
    """Return whether the last row is a sentence, such as the table's source, that does not occur in the rows above."""
    if len(rows) <= 2:
        return False
    rows_above = rows[: min(HEADER_SEARCH_ROWS, len(rows) - 1)]
    is_after_blank_line = line_numbers[-1] > line_numbers[-2] + 1
    cells = get_nonblank_cells(rows[-1])
    text = cells[0]
    if len(cells) > 1 or " " not in text or is_numeral(text):
        return False
    if not is_after_blank_line and ": " not in text:
        return False
    return not any(text in get_nonblank_cells(other_row) for other_row in rows_above)


def _find_header(
    rows: Sequence[Sequence[str]], line_numbers: Sequence[int], labels: ModelLabels, separator: str | None
) -> tuple[int, Sequence[str] | None]:
    """Return the index of the first data row, and the header or None. The rows above the header are titles."""
    data_start, header = _scan_initial_rows(rows[:HEADER_SEARCH_ROWS], line_numbers, labels, separator)
    if header and data_start == 1 and _is_repeated_below(header, rows):
        return 0, None
    return data_start, header


def _scan_initial_rows(
    rows: Sequence[Sequence[str]], line_numbers: Sequence[int], labels: ModelLabels, separator: str | None
) -> tuple[int, Sequence[str] | None]:
    """Apply `_find_header` to the initial `rows`, by comparing each row with the rows below it."""
    # The lower half of the rows determines the width and the used columns, because it is free of titles.
    middle = len(rows) // 2
    length_frequencies = Counter(map(count_fields, rows[middle:]))
    width = max(length_frequencies, key=lambda length: (length_frequencies[length], length))
    table = np.array([[cell.strip() for cell in pad_row(row, width)] for row in rows], object)
    table = table[:, (table[middle:] != "").any(axis=0)]

    header = None
    data_start = 0
    title_end = 0
    for index, row in enumerate(table):
        rows_below = table[index + 1 :]
        cells = get_nonblank_cells(rows[index])
        if not len(rows_below):
            if index == 0 and not any(map(is_numeral, cells)) and not all(map(labels.has_level, cells)):
                return 1, rows[0]
            break
        is_one_field_short = len(rows[index]) == width - 1 == len(cells)
        if is_one_field_short and _has_row_names(row, rows_below, separator):
            return index + 1, ["", *rows[index]]
        if not _is_heading(row, rows_below, labels):
            break
        names_every_column = all(row[1:]) and len(set(cells)) == len(cells)
        if names_every_column:
            if header and line_numbers[index] == line_numbers[index - 1] + 1:
                break
            header = rows[index]
            data_start = index + 1
            if line_numbers[index + 1] != line_numbers[index] + 1:
                continue  # a blank line follows, so a later row may be the header
            if len(row) == 1 and _is_single_column_title(row, rows_below, labels):
                header = None
                title_end = data_start
                continue
            # A printed pandas table has the name of its index on a separate line.
            next_row = rows[data_start]
            if len(row) > 2 and len(next_row) == 1 and not is_numeral(next_row[0]):
                data_start += 1
            break
        if header:
            break
        if len(cells) != 1 and not _is_heading(rows_below[0], rows_below[1:], labels):
            return index + 1, rows[index]
        title_end = index + 1
    return (data_start, header) if header else (title_end, None)


def _is_repeated_below(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether each cell of `header` recurs in its column beyond the searched rows, so that it is data."""
    if len(rows) <= HEADER_SEARCH_ROWS or any(map(is_numeral, rows[1])):
        return False
    later_rows = rows[HEADER_SEARCH_ROWS:]
    return all(any(row[j : j + 1] == header[j : j + 1] for row in later_rows) for j in range(len(header)))


def _is_single_column_title(row: ObjectArray, rows_below: ObjectArray, labels: ModelLabels) -> bool:
    """Return whether `row` has several words and is followed by a heading without digits."""
    if " " not in row[0] or any(map(str.isdigit, rows_below[0, 0])):
        return False
    return _is_heading(rows_below[0], rows_below[1:], labels)


def _are_row_numbers(cells: ObjectArray, separator: str | None) -> bool:
    """Return whether the cells are integers that are sorted, permute 1, 2, 3, ..., or are in R's default format."""
    if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
        return False
    numbers = list(map(int, cells))
    return separator == " " or numbers == sorted(numbers) or is_numbering(sorted(numbers))


def _has_row_names(row: ObjectArray, rows_below: ObjectArray, separator: str | None) -> bool:
    """Return whether `row` is a header in R's format, which omits the field above the row names."""
    first_column = rows_below[:, 0]
    if not all(rows_below[:, -1]) or not all(first_column):
        return False
    if any(map(is_numeral, row)):
        if not is_numeric_column(first_column) and is_numeral(row[0]):
            return True
        return is_numbering(row[:-1]) and is_numbering(first_column) and len(row) > 2
    if is_numeric_column(first_column) and not is_numbering(first_column):
        # A subset of the rows of a data frame retains the original row numbers.
        is_subset = len(rows_below) >= _MIN_NUMBERED_ROWS and _are_row_numbers(first_column, separator)
        if len(row) < 3 or " " in row[0] or not is_subset:
            return False
    if any(cell in column for cell, column in zip(row, rows_below.T)):
        return False
    has_unique_names = len(set(first_column)) == len(rows_below)
    return has_unique_names and not _is_heading(rows_below[0], rows_below[1:], ModelLabels(()))


def _is_heading(row: ObjectArray, rows_below: ObjectArray, labels: ModelLabels) -> bool:
    """Return whether `row` differs in type from `rows_below`, as a title or a header does."""
    if not len(rows_below):
        return False
    columns = rows_below.T
    is_numeric = [is_numeric_column(column[len(column) // 3 :]) and any(map(is_numeral, column)) for column in columns]
    has_empty_corner = len(row) > 1 and not row[0] and all(row[1:]) and all(rows_below[:-1, 0])
    if has_empty_corner and any(map(is_numeral, row)):
        has_numbered_columns = is_numbering(row[1:]) and len(row) > 2
        return not is_numeric[0] or has_numbered_columns or is_numbering(columns[0])

    cells_above_numbers = list(compress(row, is_numeric))
    if any(map(is_numeral, cells_above_numbers)):
        return _has_numbered_levels(row, rows_below, cells_above_numbers)
    is_recurring = [
        cell in column for cell, column, has_numbers in zip(row, columns, is_numeric) if cell and not has_numbers
    ]
    # A column may be named like one of its levels, if another label is new and the numbers have a word above them.
    has_words_above_numbers = cells_above_numbers and all(cell.isalpha() for cell in cells_above_numbers)
    if any(is_recurring) and (all(is_recurring) or not has_words_above_numbers):
        return False
    if any(cells_above_numbers):
        return not all(map(_is_invalid_number, cells_above_numbers))
    return not any(map(labels.has_level, filter(None, row)))


def _is_invalid_number(cell: str) -> bool:
    """Return whether `cell` is a missing value, a spreadsheet error such as #REF!, or an infinity."""
    return is_missing(cell) or cell[0] == "#" or cell.lower() in ("inf", "-inf")


def _has_numbered_levels(row: ObjectArray, rows_below: ObjectArray, cells_above_numbers: Sequence[str]) -> bool:
    """Return whether `row` is a header such as "children, 0, 1, 2, 3+", or pandas' default 0, 1, 2 above decimals."""
    if is_numbering(row) and len(row) > 1:
        return all("." in cell for cell in rows_below.flat)
    numerals = [cell for cell in row[1:] if is_numeral(cell)]
    has_word = any(not is_numeral(cell) and not is_missing(cell) for cell in cells_above_numbers)
    return len(numerals) > 1 and is_numbering(numerals) and has_word
