"""A minimal data frame, and its extraction from a sheet with titles, footnotes and blank rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress

import numpy as np

from homotopy_ml.array_types import FloatArray, IndexArray, ObjectArray
from homotopy_ml.data.header_detection import HEADER_SEARCH_ROWS, count_fields, find_table, pad_row
from homotopy_ml.data.labels import (
    ModelLabels,
    casefold_label,
    find_label_indices,
    format_names,
    normalize_label,
)
from homotopy_ml.data.locations import Location, SkippedRow
from homotopy_ml.data.numerals import CellArray, is_numeric_column, parse_numerals
from homotopy_ml.data.options import DEFAULT_OPTIONS, DataOptions
from homotopy_ml.data.sheets import MAX_CELLS, Sheet
from homotopy_ml.errors import InputError

# The casefolded names that always denote a column of counts.
COUNT_NAME = re.compile(r"counts?|freqs?|frequency|frequencies|anzahl|häufigkeit|effectifs?|frecuencia")


@dataclass(frozen=True, eq=False)
class Frame:
    """Columns of equal length, each an array of numbers or of strings.

    Attributes
    ----------
    names
        The column names, or None without a header.
    locate_cell
        Maps a row index and a column index to a location in the input, for error messages.
    separator
        The field separator, if the numbers were stored as text.
    index_column_count
        The number of leading columns that are known to contain labels.
    level_orders
        The ordered levels of each column that declares them, by column index.
    is_unordered
        Whether the order of the rows carries no information.
    label_columns
        The indices of further columns whose numbers are labels.
    line_numbers
        The line number of each row, if the frame was extracted from a sheet.
    options
        The options with which the frame is read.
    column_groups
        The name above each column's name, if the header has two rows.
    """

    names: list[str] | None
    columns: list[CellArray]
    locate_cell: Callable[[int, int], Location]
    separator: str | None = None
    index_column_count: int = 0
    level_orders: dict[int, list[str]] = field(default_factory=dict)
    is_unordered: bool = False
    label_columns: frozenset[int] = frozenset()
    line_numbers: Sequence[int] = ()
    skipped_rows: Sequence[SkippedRow] = ()
    options: DataOptions = DEFAULT_OPTIONS
    column_groups: list[str] | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def get_name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def find_numeric_columns(self) -> list[int]:
        """Return the indices of the columns that contain numbers and are not labels."""
        candidates = range(self.index_column_count, len(self.columns))
        return [j for j in candidates if j not in self.label_columns and is_numeric_column(self.columns[j])]

    def find_count_column(self) -> int | None:
        """Return the index of the column that `options.count_column` selects, or None if that option is not set."""
        name = self.options.count_column
        if name is None:
            return None
        if isinstance(name, str) and (column := find_label_indices([name], self.names or ())[0]) is not None:
            return column
        if re.fullmatch(r"[0-9]{1,9}", str(name)) and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        columns = format_names(self.names) if self.names else f"numbered from 1 to {len(self.columns)}"
        raise InputError(f"count_column is {name!r:.40}, but the columns are {columns}")

    @property
    def may_start_with_header(self) -> bool:
        """Whether the first row comes from a sheet in which no header was found, and no option says that it is data."""
        if self.names or not self.line_numbers:
            return False
        return self.options.header is None and self.line_numbers[0] not in self.options.keep_rows

    def locate_row(self, row: int) -> Location:
        return self.locate_cell(row, 0).drop_column()

    def is_kept(self, row: int) -> bool:
        """Return whether `options.keep_rows` states that this row is data."""
        return self.locate_row(row).row in self.options.keep_rows

    def drop_skipped_rows(self) -> "Frame":
        """Return the frame without `options.skip_rows`, and without the declared levels that only they contain."""
        locations = [self.locate_row(row) for row in range(len(self))]
        self.options.validate_row_numbers(locations[-1].row if isinstance(locations[-1].row, int) else 0)
        is_skipped = np.array([location.row in self.options.skip_rows for location in locations])
        rows = np.flatnonzero(~is_skipped)
        if not rows.size:
            raise InputError("there are no data")
        level_orders = {}
        for j, levels in self.level_orders.items():
            cells = self.columns[j]
            dropped_levels = set(map(normalize_label, set(cells[is_skipped]) - set(cells[rows])))
            level_orders[j] = [level for level in levels if level not in dropped_levels]
        skipped_locations = dict.fromkeys(compress(locations, is_skipped))
        skipped_rows = [SkippedRow(str(location), "requested") for location in skipped_locations]
        return replace(self.select_rows(rows), level_orders=level_orders, skipped_rows=skipped_rows)

    def select_rows(self, rows: IndexArray) -> "Frame":
        """Return a frame of these rows, which retain their locations."""
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            locate_cell=lambda i, j: self.locate_cell(int(rows[i]), j),
            line_numbers=[self.line_numbers[row] for row in rows] if self.line_numbers else (),
        )

    def is_after_blank_line(self, row: int) -> bool:
        """Return whether more blank lines precede this row than the previous one."""
        if not self.line_numbers or row < 2:
            return False
        gap = self.line_numbers[row] - self.line_numbers[row - 1]
        previous_gap = self.line_numbers[row - 1] - self.line_numbers[row - 2]
        return gap > previous_gap

    def parse_columns(self, column_indices: Sequence[int], is_count_data: bool) -> tuple[FloatArray, CellArray]:
        """Return the values and the raw values of these columns, both of shape (len(self), len(column_indices))."""
        width = len(column_indices)
        columns = [self.columns[j] for j in column_indices]
        if any(column.dtype == object for column in columns):
            columns = [column if column.dtype == object else column.astype(str).astype(object) for column in columns]
        separator = self.separator
        if separator == "," and len(self.columns) == 1 and not is_count_data:
            separator = "\t"  # a single column has no separator that would indicate its locale

        def locate(index: int) -> Location:
            return self.locate_cell(index // width, column_indices[index % width])

        cells = np.stack(columns, axis=1).ravel()
        values, raw_values = parse_numerals(cells, locate, separator, is_count_data, self.options.decimal_mark)
        return values.reshape(-1, width), raw_values.reshape(-1, width)

    def promote_header(self) -> "Frame":
        """Return a frame whose names are the first row of this one."""
        return replace(
            self,
            names=[normalize_label(column[0]) for column in self.columns],
            columns=[column[1:] for column in self.columns],
            locate_cell=lambda i, j: self.locate_cell(i + 1, j),
            line_numbers=self.line_numbers[1:],
        )


def extract_frame(sheet: Sheet, labels: ModelLabels, options: DataOptions) -> Frame:
    """Return the table in `sheet` without its titles, footnotes, blank rows and blank columns."""
    header, row_indices, _, upper_header, skip_reasons = find_table(sheet, labels, options)
    rows = [sheet.rows[i] for i in row_indices]
    line_numbers = [sheet.line_numbers[i] for i in row_indices]
    if not rows:
        raise InputError("there is a header, but no data below it")
    if header is None and options.header is None and _has_header_in_comment(sheet, len(rows[0]), labels):
        header = sheet.comment_fields
        del skip_reasons[max(number for number in sheet.comment_lines if number < line_numbers[0])]

    cells = _build_cell_array(rows, min_width=len(header or ()))
    width = cells.shape[1]
    names = list(map(normalize_label, pad_row(header or (), width)))
    upper_names = list(map(normalize_label, pad_row(upper_header or (), width)))
    if upper_header:
        # A blank name is the lower half of a merged cell, and a blank upper name continues the one to its left.
        names[1:] = [name or upper_name for name, upper_name in zip(names[1:], upper_names[1:])]
        header = names
        for j in range(1, width):
            upper_names[j] = upper_names[j] or upper_names[j - 1]
    used_columns = [j for j in range(width) if names[j] or any(map(str.strip, cells[:, j]))]
    if header and width > len(header):
        long_rows = [i for i, row in enumerate(rows) if count_fields(row) > len(header)]
        # A complete column without a name may contain totals, but a stray field is part of a split number or label.
        if long_rows and (
            len(long_rows) < len(rows) or _has_invalid_columns(sheet, header, cells, used_columns, labels)
        ):
            raise InputError(
                f"{sheet.row_noun} {line_numbers[long_rows[0]]} has {count_fields(rows[long_rows[0]])} fields, "
                f"but the header has {len(header)}"
            )
    has_index = header and not names[used_columns[0]] and len(used_columns) > 1
    return Frame(
        [names[j] for j in used_columns] if header else None,
        [cells[:, j] for j in used_columns],
        lambda i, j: Location(sheet.row_noun, line_numbers[i], f"column {used_columns[j] + 1}"),
        sheet.separator,
        index_column_count=1 if has_index else 0,
        line_numbers=line_numbers,
        skipped_rows=[
            SkippedRow(str(Location(sheet.row_noun, line_number)), reason)
            for line_number, reason in sorted(skip_reasons.items())
        ],
        options=options,
        column_groups=[upper_names[j] for j in used_columns] if upper_header else None,
    )


def _has_header_in_comment(sheet: Sheet, field_count: int, labels: ModelLabels) -> bool:
    """Return whether the comment above the table consists of `field_count` of the model's labels."""
    if len(sheet.comment_fields) != field_count:
        return False
    model_names = [*(labels.variables or ()), *labels.level_names]
    return None not in find_label_indices(list(map(normalize_label, sheet.comment_fields)), model_names)


def _build_cell_array(rows: Sequence[Sequence[str]], min_width: int) -> ObjectArray:
    """Pad the rows to a common width, and return them as an array of shape (len(rows), width)."""
    width = max(min_width, *set(map(len, rows)))
    if width * len(rows) > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells")
    cells = chain.from_iterable([row if len(row) == width else pad_row(row, width) for row in rows])
    return np.fromiter(cells, object, width * len(rows)).reshape(-1, width)


def _has_invalid_columns(
    sheet: Sheet, header: Sequence[str], cells: ObjectArray, used_columns: Sequence[int], labels: ModelLabels
) -> bool:
    """Return whether the columns to the right of the header indicate a misread table, and are not totals."""

    def has_only_integers(column: int) -> bool:
        return all(map(str.isdigit, cells[:HEADER_SEARCH_ROWS, column]))

    numeric_columns = [j for j in used_columns if is_numeric_column(cells[:, j])]
    unnamed_numeric_columns = [j for j in numeric_columns if j >= len(header)]
    max_total_columns = 1 if labels.shape else 0
    if len(unnamed_numeric_columns) > max_total_columns:
        return True
    if not sheet.is_text:
        return False
    if not unnamed_numeric_columns:
        # Integers in the first column may be R's row names, which would shift every name by one column.
        return has_only_integers(0)
    # Totals require several columns of counts, so integers after a single one are the remainder of a split number.
    has_single_count_column = bool(COUNT_NAME.fullmatch(casefold_label(header[-1]))) or len(numeric_columns) == 2
    return has_single_count_column and any(map(has_only_integers, unnamed_numeric_columns))
