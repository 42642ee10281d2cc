"""Infer the layout of a frame, and convert it to a long table.

There are three layouts: a grid (a cross-tabulation with one value per cell), one row per cell with a column of counts,
and one row per observation.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise, product
from math import prod

import numpy as np

from homotopy_ml.data.count_column import (
    DERIVED_COLUMN_NAME,
    MIN_OBSERVATION_COUNT,
    POSSIBLE_COUNT_NAME,
    find_annotated_count_column,
    find_columns_by_name,
    infer_count_column,
    make_count_column_error,
    reject_table_without_counts,
    select_informative_factors,
    select_key_factors,
)
from homotopy_ml.data.frame import COUNT_NAME, Frame
from homotopy_ml.data.labels import ModelLabels, find_label_indices, format_names, normalize_label
from homotopy_ml.data.level_order import is_product_order, is_sorted_by_count
from homotopy_ml.data.locations import Location, SkippedRow
from homotopy_ml.data.long_table import (
    Factor,
    LevelOrder,
    LongTable,
    encode_level_combinations,
    has_unique_combinations,
    is_reshapable,
)
from homotopy_ml.data.numerals import CellArray, is_missing, is_numbering, is_numeral, parse_numerals
from homotopy_ml.data.numeric_labels import may_have_numeric_header
from homotopy_ml.data.options import GRID, LONG, OBSERVATIONS, DataOptions
from homotopy_ml.data.sources import convert_array_to_frame
from homotopy_ml.data.totals import is_total_label, remove_totals
from homotopy_ml.errors import InputError
from homotopy_ml.models.expression_table import format_cell_index

# Numbers are tried as the labels of a grid only in frames of at most this many rows.
_MAX_REINTERPRETED_ROWS = 1000
# A column is not categorical if it starts with this many more distinct values than the model has cells.
_MAX_EXCESS_LEVELS = 1000


def build_long_table(
    data: Frame | CellArray, labels: ModelLabels, is_count_data: bool, options: DataOptions
) -> LongTable:
    """Convert `data` to a long table, in the layout that `options` state or that fits the model's labels and shape."""
    if isinstance(data, np.ndarray) and data.ndim > 2:
        if options.layout not in (None, GRID) or options.count_column is not None:
            raise InputError(f"an array with {data.ndim} axes can only have the layout 'grid'")
        return _convert_array(data, is_count_data, options.decimal_mark)
    frame = convert_array_to_frame(data, options) if isinstance(data, np.ndarray) else data
    return replace(_convert_frame(frame, labels, is_count_data), keep_rows=options.keep_rows)


def promote_level_header(frame: Frame, shape: tuple[int, ...]) -> Frame:
    """Use the first row as the header if it names a column like one of its levels, and report that row as skipped."""
    if not _has_header_named_like_level(frame, shape):
        return frame
    skipped_rows = [*frame.skipped_rows, SkippedRow(str(frame.locate_row(0)), "header")]
    return replace(frame.promote_header(), skipped_rows=skipped_rows)


def _has_header_named_like_level(frame: Frame, shape: tuple[int, ...]) -> bool:
    """Return whether observations have `shape` only without their first row, such as "smoker, disease".

    A cell of that row that is missing, or is a misspelling of a level, is an invalid observation and not a name.
    """
    if not frame.may_start_with_header or len(frame.columns) != len(shape) or len(frame) <= MIN_OBSERVATION_COUNT:
        return False
    levels_by_column = [set(map(normalize_label, set(column[1:]))) for column in frame.columns]
    if sorted(map(len, levels_by_column)) != sorted(shape):
        return False
    first_row = [normalize_label(column[0]) for column in frame.columns]
    new_cells = [(cell, levels) for cell, levels in zip(first_row, levels_by_column) if cell not in levels]
    return bool(new_cells) and not any(
        is_missing(cell) or is_numeral(cell) or get_close_matches(cell.casefold(), list(map(str.casefold, levels)))
        for cell, levels in new_cells
    )


def _convert_frame(frame: Frame, labels: ModelLabels, is_count_data: bool) -> LongTable:
    layout = frame.options.layout
    variables = labels.variables or ()
    variable_columns = [j for j in find_label_indices(variables, frame.names or ()) if j is not None]
    if layout != GRID:
        count_column = frame.find_count_column()
        if count_column is None and layout != OBSERVATIONS:
            count_columns = find_columns_by_name(COUNT_NAME, frame, variable_columns, labels)
            if len(count_columns) > 1:
                raise make_count_column_error(frame, count_columns)
            count_column = next(iter(count_columns), None)
        if layout or count_column is not None or (variables and len(variable_columns) == len(variables)):
            return _convert_rows(frame, labels, count_column, variable_columns, is_count_data)

    grids = [
        _convert_grid(candidate, is_count_data)
        for candidate in _list_label_interpretations(frame, labels)
        if _is_matching_grid(candidate, labels)
    ]
    # A sparse long table may have the size of a grid with totals, as "a, b, n" above three rows has.
    count_name_columns = find_columns_by_name(POSSIBLE_COUNT_NAME, frame, variable_columns, labels)
    may_be_long = (
        layout is None
        and len(frame.columns) > len(labels.shape) > 1
        and any(not is_total_label(frame.get_name(j), labels) for j in count_name_columns)
    )
    for grid in grids if may_be_long else grids[:-1]:
        body, _ = remove_totals(grid, labels, is_count_data)
        if body.matches_shape(labels.shape):
            return grid
    if grids and not may_be_long:
        return grids[-1]
    if layout != GRID and _is_row_layout(frame, labels, is_count_data):
        return _convert_rows(frame, labels, None, variable_columns, is_count_data)
    return _convert_grid(frame, is_count_data)


def _convert_array(array: CellArray, is_count_data: bool, decimal_mark: str | None) -> LongTable:
    def locate_entry(entry: int, column: int | None = None) -> Location:
        return Location("entry", format_cell_index(entry, array.shape))

    values, raw_values = parse_numerals(array.ravel(), locate_entry, None, is_count_data, decimal_mark)
    axis_codes = np.indices(array.shape).reshape(array.ndim, -1)
    factors = [Factor.from_positions(length, codes) for length, codes in zip(array.shape, axis_codes)]
    return LongTable(factors, values, raw_values, np.arange(array.size), locate_entry, is_grid=True)


def _list_label_interpretations(frame: Frame, labels: ModelLabels) -> list[Frame]:
    """Return `frame`, and variants with its first row or column as labels if those numbers resemble levels."""
    numeric_columns = frame.find_numeric_columns()
    if len(frame) > _MAX_REINTERPRETED_ROWS or len(numeric_columns) < 2:
        return [frame]
    header_variants = [frame]
    if _has_levels_in_first_row(frame, numeric_columns, labels) or may_have_numeric_header(frame, labels):
        header_variants.append(frame.promote_header())
    if not len(numeric_columns) == len(frame.columns) > 2:
        return header_variants
    variants = list(header_variants)
    for variant in header_variants:
        if not variant.names:
            continue
        starts_with_digit = [name[:1].isdigit() for name in variant.names[:3]]
        if starts_with_digit == [False, True, True]:
            variants.insert(0, replace(variant, index_column_count=1))
        elif _are_levels(list(variant.columns[0]), labels):
            variants.append(replace(variant, index_column_count=1))
    return variants


def _are_levels(cells: Sequence[object], labels: ModelLabels) -> bool:
    """Return whether the cells other than totals are consecutive numbers or levels of the model."""
    names = [name for name in map(str, cells) if not is_total_label(name, labels)]
    return len(names) > 1 and (is_numbering(names) or all(map(labels.has_level, names)))


def _has_levels_in_first_row(frame: Frame, numeric_columns: Sequence[int], labels: ModelLabels) -> bool:
    """Return whether a text file without a header starts with numeric levels, or with a corner cell such as "x/y"."""
    if not frame.may_start_with_header or not frame.separator or len(frame) < 2:
        return False
    corner = str(frame.columns[0][0]).strip()
    has_row_labels = 0 not in numeric_columns
    # Above unlabelled numbers, "1, 2, 3" is more likely to be an excess row than a header.
    may_be_header = has_row_labels or labels.has_level(corner) or (corner == "0" and len(labels.shape) == 1)
    if may_be_header and _are_levels([frame.columns[j][0] for j in numeric_columns], labels):
        return True
    return has_row_labels and bool(re.search(r"[/\\]", corner))


def _build_row_factors(frame: Frame) -> list[Factor]:
    """Return the factors that label the rows of a grid. Blank cells of an outer label column are forward-filled."""
    numeric_columns = frame.find_numeric_columns()
    text_columns = [j for j in range(len(frame.columns)) if j not in numeric_columns]
    factors = []
    for column in text_columns:
        factor = Factor.from_column(frame, column, LevelOrder.EXPLICIT)
        if column != text_columns[-1] and "" in factor.levels[1:]:
            is_blank = factor.codes == factor.levels.index("")
            source_rows = np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(frame))))
            factor = Factor.from_cells(frame.columns[column][source_rows], frame.get_name(column), column=column)
        factors.append(factor)
    if len(factors) <= 1:
        return factors
    key_factors = [factor for factor in factors if len(factor.levels) == len(frame)]
    return key_factors[:1] or [factor for factor in factors if len(factor.levels) > 1]


def _is_matching_grid(frame: Frame, labels: ModelLabels) -> bool:
    """Return whether `frame` is a grid of the model's shape, possibly with a row and a column of totals."""
    shape = labels.shape
    row_count = len(frame)
    numeric_columns = frame.find_numeric_columns()
    value_names = [frame.get_name(j) for j in numeric_columns if not is_total_label(frame.get_name(j), labels)]
    value_column_count = len(value_names)
    if not value_names or row_count > 2 * prod(shape) + 1:
        return False
    row_factors = _build_row_factors(frame)
    is_total_row = np.zeros(row_count, bool)
    for factor in row_factors:
        is_total_row |= np.array([is_total_label(level, labels) for level in factor.levels])[factor.codes]
    if row_factors:
        label_frequencies = np.bincount(encode_level_combinations(row_factors, row_count), ~is_total_row)
        if len(numeric_columns) == 1 or (label_frequencies > 1).any():
            return False
    if frame.names and value_column_count > 1 and all(map(labels.has_level, value_names)):
        return True

    has_only_column_labels = frame.names and not row_factors and row_count > 1
    if has_only_column_labels and value_column_count > 1:
        if len(shape) > 2:
            return False
        if len(shape) == 1 and value_column_count == 2 and _are_increasing_levels(frame.columns[0], shape[0]):
            return False
    if len(shape) == 1 and has_only_column_labels and len(numeric_columns) > 1:
        return value_column_count > 1 and is_reshapable([row_count, value_column_count], shape)
    heights = {row_count, row_count - int(is_total_row.sum())}
    widths = {len(numeric_columns), value_column_count}
    # The last of three or more rows or columns may be an unlabelled total.
    if row_count > 2:
        heights.add(row_count - 1)
    if value_column_count > 2:
        widths.add(value_column_count - 1)
    return any(is_reshapable(grid_shape, shape) for grid_shape in product(heights, widths))


def _are_increasing_levels(cells: CellArray, max_level: int) -> bool:
    """Return whether the cells are strictly increasing integers from 0 to `max_level`."""
    if not all(re.fullmatch(r"[0-9]{1,9}", str(cell).strip()) and int(cell) <= max_level for cell in cells):
        return False
    return all(int(previous) < int(current) for previous, current in pairwise(cells))


def _is_row_layout(frame: Frame, labels: ModelLabels, is_count_data: bool) -> bool:
    """Return whether a frame that is not a matching grid has one row per cell or observation, or is a wrong grid."""
    shape = labels.shape
    row_count = len(frame)
    numeric_columns = frame.find_numeric_columns()
    column_count = len(numeric_columns)
    if column_count < len(frame.columns):
        return _is_labelled_row_layout(frame, numeric_columns, labels)
    if row_count == 1 or not (is_count_data or frame.names):
        return False
    if frame.names:
        has_column_per_axis = column_count > 1 and column_count >= len(shape) and row_count > 2
        return has_column_per_axis or (len(shape) == 1 and is_count_data)
    if column_count == len(shape) + 1 and row_count == prod(shape):
        # Each row may consist of a cell's indices and its count.
        factors = [Factor.from_cells(column) for column in frame.columns[:-1]]
        are_indices = all(is_numbering(sorted(factor.levels, key=lambda x: (len(x), x))) for factor in factors)
        return are_indices and has_unique_combinations(factors, row_count)
    if column_count != len(shape) or row_count < max(MIN_OBSERVATION_COUNT, 2 * shape[0] + 2):
        return False
    return all(len(Factor.from_cells(column).levels) <= max(shape) + 1 for column in frame.columns)


def _is_labelled_row_layout(frame: Frame, numeric_columns: list[int], labels: ModelLabels) -> bool:
    """Decide `_is_row_layout` for a frame with at least one column of labels."""
    shape = labels.shape
    if len(numeric_columns) < 2 or len(frame) > max(*shape, MIN_OBSERVATION_COUNT) + 1:
        return True
    row_factors = _build_row_factors(frame)
    if frame.names and len(row_factors) >= len(shape) > 1:
        return True
    if len(shape) == 1 and find_columns_by_name(POSSIBLE_COUNT_NAME, frame, (), labels)[:1] == numeric_columns[:1]:
        return True
    if not has_unique_combinations(row_factors, len(frame)):
        return True
    return frame.index_column_count == 1 and is_numbering(frame.columns[0])


def _build_header_factors(frame: Frame, columns: list[int]) -> list[Factor]:
    """Return the factors that label the `columns` of a grid. The upper header row is one if the names repeat."""
    width = len(columns)
    if not frame.names:
        return [Factor.from_positions(width, np.arange(width))]
    factors = [Factor.from_cells(np.array(frame.names, object)[columns])]
    if len(factors[0].levels) < width and frame.column_groups:
        factors.insert(0, Factor.from_cells(np.array(frame.column_groups, object)[columns]))
    if not has_unique_combinations(factors, width):
        raise InputError(f"the header names a column twice: {format_names(frame.names)}")
    return factors


def _convert_grid(frame: Frame, is_count_data: bool) -> LongTable:
    """Convert a grid to a long table with one entry per numeric cell, in row-major order."""
    row_count = len(frame)
    numeric_columns = frame.find_numeric_columns()
    width = len(numeric_columns)
    if not width:
        raise InputError("the layout is 'grid', but no column holds numbers")
    values, raw_values = frame.parse_columns(numeric_columns, is_count_data)
    row_indices, column_indices = np.divmod(np.arange(values.size), width)
    factors = []
    if row_count > 1:
        row_factors = _build_row_factors(frame) or [Factor.from_positions(row_count, np.arange(row_count))]
        factors = [replace(factor, codes=factor.codes[row_indices]) for factor in row_factors]
    if width > 1 or not factors:
        column_factors = _build_header_factors(frame, numeric_columns)
        factors += [replace(factor, codes=factor.codes[column_indices]) for factor in column_factors]

    def locate_entry(entry: int, column: int | None) -> Location:
        if column is None:
            column = numeric_columns[column_indices[entry]]
        return frame.locate_cell(int(row_indices[entry]), column)

    return LongTable(factors, values.ravel(), raw_values.ravel(), np.arange(values.size), locate_entry, is_grid=True)


def _convert_rows(
    frame: Frame, labels: ModelLabels, count_column: int | None, variable_columns: Sequence[int], is_count_data: bool
) -> LongTable:
    """Convert each row to an entry. If no count column is given or found, each row is an observation with count 1."""
    row_count = len(frame)
    factors = _build_column_factors(frame, labels, count_column, variable_columns)
    layout = frame.options.layout
    if count_column is None and layout != OBSERVATIONS:
        count_column = infer_count_column(frame, factors, variable_columns, labels)
        if count_column is None:
            count_column = find_annotated_count_column(frame, factors, variable_columns, labels)
    if count_column is None and layout == LONG:
        numeric_columns = [j for j in frame.find_numeric_columns() if j not in variable_columns]
        if not numeric_columns:
            raise InputError("the layout is 'long', but no column holds counts")
        if len(numeric_columns) > 1:
            raise make_count_column_error(frame, numeric_columns[::-1])
        count_column = numeric_columns[0]
    if count_column is not None:
        factors = [factor for factor in factors if factor.column != count_column]
        factors = _drop_derived_factors(frame, factors, variable_columns, labels)
    factors = select_informative_factors(factors, variable_columns, labels, row_count)
    if not factors:
        factors = [Factor.from_positions(row_count, np.arange(row_count))]

    if count_column is None:
        if not is_count_data:
            raise InputError("no column holds a number for each coordinate")
        if layout is None:
            reject_table_without_counts(frame, factors, variable_columns, labels)
        values = raw_values = np.ones(row_count, int)
        if not _are_rows_grouped(factors, row_count):
            factors = _discard_row_order(factors)
    else:
        values, raw_values = (array.ravel() for array in frame.parse_columns([count_column], is_count_data))
        if not labels.variables:
            factors = select_key_factors(factors, labels, row_count)
    if len(labels.shape) > 1 and len(factors) > 1 and is_sorted_by_count(values) and not is_product_order(factors):
        factors = _discard_row_order(factors)
    value_column = count_column or 0

    def locate_entry(entry: int, column: int | None) -> Location:
        return frame.locate_cell(entry, value_column if column is None else column)

    is_grid = not factors[0].has_labels
    return LongTable(factors, values, raw_values, np.arange(row_count), locate_entry, is_grid, count_column)


def _build_column_factors(
    frame: Frame, labels: ModelLabels, count_column: int | None, variable_columns: Sequence[int]
) -> list[Factor]:
    """Return a factor for each column other than `count_column` that may be categorical."""
    # Row numbers and measurements are detected in the first rows, which avoids encoding millions of levels.
    prefix_length = prod(labels.shape) + _MAX_EXCESS_LEVELS

    def may_be_categorical(column: int) -> bool:
        if column in variable_columns or len(frame) <= prefix_length:
            return True
        return len(set(frame.columns[column][:prefix_length])) < prefix_length

    columns = [j for j in range(len(frame.columns)) if j != count_column]
    columns = list(filter(may_be_categorical, columns)) or columns[:1]
    order = LevelOrder.ARBITRARY if frame.is_unordered else LevelOrder.FIRST_OCCURRENCE
    return [Factor.from_column(frame, column, order) for column in columns]


def _drop_derived_factors(
    frame: Frame, factors: list[Factor], variable_columns: Sequence[int], labels: ModelLabels
) -> list[Factor]:
    """Drop numeric columns such as percentages, if the remaining factors identify every row.

    Otherwise such a column is a variable, as "exp" for exposure is.
    """
    name_matches = find_columns_by_name(DERIVED_COLUMN_NAME, frame, variable_columns, labels)
    derived_columns = [j for j in name_matches if j in frame.find_numeric_columns()]
    remaining_factors = [factor for factor in factors if factor.column not in derived_columns]
    if derived_columns and remaining_factors and has_unique_combinations(remaining_factors, len(frame)):
        return remaining_factors
    return factors


def _are_rows_grouped(factors: Sequence[Factor], row_count: int) -> bool:
    """Return whether the rows with the same levels are contiguous."""
    keys = encode_level_combinations(factors, row_count)
    run_count = np.count_nonzero(np.diff(keys)) + 1
    return bool(run_count == np.count_nonzero(np.bincount(keys)))


def _discard_row_order(factors: Sequence[Factor]) -> list[Factor]:
    """Mark each level order that was taken from the order of the rows as arbitrary."""
    return [
        replace(factor, order=LevelOrder.ARBITRARY) if factor.order is LevelOrder.FIRST_OCCURRENCE else factor
        for factor in factors
    ]
