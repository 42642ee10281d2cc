"""Read counts, or other numbers, into the cells of a model's table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.array_types import FloatArray, IndexArray, Mask, NumericArray
from homotopy_ml.data.alignment import Axis, align_entries, flatten_axes
from homotopy_ml.data.ambiguity import Choice, Reading
from homotopy_ml.data.count_column import reject_unused_weights
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.labels import ModelLabels, find_label_indices, format_names, parse_model_labels
from homotopy_ml.data.layout_inference import build_long_table, promote_level_header
from homotopy_ml.data.locations import SkippedRow
from homotopy_ml.data.long_table import LongTable
from homotopy_ml.data.numerals import (
    CellArray,
    describe_missing_value,
    reject_periods_as_thousands_separators,
    to_rational,
)
from homotopy_ml.data.numeric_labels import (
    make_header_error,
    mark_label_columns,
    may_have_numeric_header,
    promote_year_header,
)
from homotopy_ml.data.options import DEFAULT_OPTIONS, DataOptions
from homotopy_ml.data.sources import REAL_DTYPE_KINDS, read_source
from homotopy_ml.data.statistic_levels import reject_statistic_levels
from homotopy_ml.data.totals import remove_totals
from homotopy_ml.errors import InputError
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.models.expression_table import format_cell_index

_MAX_COUNT = 1e300
_SKIP_HINT = "List rows that are not data in --skip-rows (skip_rows)."
_NO_STRUCTURAL_ZEROS = np.zeros(0, np.intp)


class _ModelCells(NamedTuple):
    """The parsed labels of a model and the flat indices of its structural zeros. `source_labels` is the cache key."""

    source_labels: object
    labels: ModelLabels
    structural_zeros: IndexArray


class _Target(NamedTuple):
    """The table that is to be filled. `may_group_by_points` applies to an array of strings."""

    shape: tuple[int, ...]
    labels: ModelLabels
    structural_zeros: IndexArray
    is_count_data: bool
    may_group_by_points: bool


_MODEL_CELLS_CACHE: WeakKeyDictionary[PowerProductModel, _ModelCells] = WeakKeyDictionary()


class Counts:
    """One number for each cell of a model's table.

    Attributes
    ----------
    values
        The numbers, in the model's shape.
    skipped_rows
        The input rows and columns that were not read as data.
    """

    def __init__(
        self,
        values: FloatArray,
        labels: ModelLabels,
        compute_rationals: Callable[[], list[Rational]],
        data_axes: list[Axis] | None = None,
        skipped_rows: Sequence[SkippedRow] = (),
    ) -> None:
        self.values = values
        self.skipped_rows = skipped_rows
        self._labels = labels
        self._compute_rationals = compute_rationals
        self._data_axes = data_axes

    def to_rationals(self) -> list[Rational]:
        """Return the exact values in row-major order. A float means the decimal that it prints as."""
        return self._compute_rationals()

    @cached_property
    def axes(self) -> list[Axis]:
        """The axes of `values`, labelled by the data or else by the model."""
        axes = _build_model_axes(self._labels) if self._data_axes is None else self._data_axes
        return axes if len(axes) == self.values.ndim else [flatten_axes(axes)]


def _build_model_axes(labels: ModelLabels) -> list[Axis]:
    """Return the axes that the model's labels define. Levels without labels are numbered from 1."""
    axis_levels = labels.levels or [[str(index + 1) for index in range(length)] for length in labels.shape]
    if labels.cells and len(axis_levels) == 1:
        axis_levels = [labels.cells]
    if labels.variables and len(labels.variables) == len(axis_levels):
        return [Axis(name, levels) for name, levels in zip(labels.variables, axis_levels)]
    return [Axis(None, levels) for levels in axis_levels]


def read_counts(source: Any, model: PowerProductModel, options: DataOptions = DEFAULT_OPTIONS) -> Counts:
    """Read nonnegative counts for the cells of `model` from a file, text, list, dict, array or pandas object."""
    _, labels, structural_zeros = _get_model_cells(model)
    counts = _read_plain_array(source, model.shape, labels) if options == DEFAULT_OPTIONS else None
    if counts:
        values = counts.values
        violates_zeros = structural_zeros.size and values.flat[structural_zeros].any()
        if values.min() >= 0 and 0 < values.max() < _MAX_COUNT and not violates_zeros:
            return counts
    # In inline text without commas, as in a file, a point may group thousands.
    may_group_by_points = isinstance(source, str) and "," not in source
    target = _Target(model.shape, labels, structural_zeros, is_count_data=True, may_group_by_points=may_group_by_points)
    return read_source(source, labels, options, partial(_read_table, target))


def read_numbers(
    source: Any, shape: tuple[int, ...], labels: Sequence[Any] | None, options: DataOptions = DEFAULT_OPTIONS
) -> Counts:
    """Read exactly one number of any sign for each cell of a table of this shape."""
    model_labels = parse_model_labels(labels, shape)
    numbers = _read_plain_array(source, shape, model_labels) if options == DEFAULT_OPTIONS else None
    if numbers and np.isfinite(numbers.values).all():
        return numbers
    target = _Target(shape, model_labels, _NO_STRUCTURAL_ZEROS, is_count_data=False, may_group_by_points=False)
    return read_source(source, model_labels, options, partial(_read_table, target))


def _get_model_cells(model: PowerProductModel) -> _ModelCells:
    model_cells = _MODEL_CELLS_CACHE.get(model)
    if model_cells is None or model_cells.source_labels is not model.labels:
        structural_zeros = np.flatnonzero(model.is_zero) if any(model.is_zero) else _NO_STRUCTURAL_ZEROS
        labels = parse_model_labels(model.labels, model.shape)
        if "coordinates" in model.tables and not model.labels:
            labels = replace(labels, coordinates=as_text(model.tables["coordinates"].entries))
        model_cells = _MODEL_CELLS_CACHE[model] = _ModelCells(model.labels, labels, structural_zeros)
    return model_cells


def _read_plain_array(source: Any, shape: tuple[int, ...], labels: ModelLabels) -> Counts | None:
    """Read a real array or list that has the model's shape or is flat, without layout inference. Else return None."""
    if type(source) is list and source and type(source[0]) in (int, float, list):
        try:
            source = np.array(source)
        except ValueError:
            return None
    if type(source) is not np.ndarray or source.dtype.kind not in REAL_DTYPE_KINDS:
        return None
    if source.shape not in (shape, (prod(shape),)):
        return None
    raw_values = source.flatten()
    return Counts(raw_values.astype(float).reshape(shape), labels, lambda: _convert_to_rationals(raw_values))


def _convert_to_rationals(raw_values: CellArray) -> list[Rational]:
    if raw_values.dtype.kind in "iu":
        return raw_values.tolist()
    return list(map(to_rational, raw_values))


def _read_table(target: _Target, data: Frame | CellArray, options: DataOptions) -> Reading[Counts]:
    """Infer the layout of `data`, remove its totals, validate its entries and sum them by cell."""
    shape, labels, structural_zeros, is_count_data, may_group_by_points = target
    year_header = None
    if isinstance(data, Frame) and is_count_data:
        original_names = data.names
        data = mark_label_columns(promote_year_header(data), labels)
        if data.names != original_names:
            year_header = data.names
        data = promote_level_header(data, labels.shape)
    frame = data if isinstance(data, Frame) else None
    full_table = build_long_table(data, labels, is_count_data, options)
    table, totals_error = remove_totals(full_table, labels, is_count_data)
    cell_indices, axes = _align_with_hints(table, labels, totals_error, year_header)
    if is_count_data:
        _reject_ambiguous_counts(frame, table, labels)
    if may_group_by_points and frame is None and table.raw_values.dtype == object:
        reject_periods_as_thousands_separators(table.raw_values, table.locate_entry)
    _validate_entries(table, np.isin(cell_indices, structural_zeros), is_count_data)
    if totals_error:
        raise InputError(totals_error)
    is_present = ~np.isnan(table.values)
    cell_indices = cell_indices[is_present]
    raw_values = table.raw_values[is_present]
    values: NumericArray = np.bincount(cell_indices, table.values[is_present], prod(shape)).reshape(shape)
    if is_count_data:
        _validate_cell_counts(values)
    else:
        _require_one_entry_per_cell(cell_indices, shape)

    def compute_rationals() -> list[Rational]:
        sums = np.zeros(values.size, object)
        np.add.at(sums, cell_indices, np.array(_convert_to_rationals(raw_values), object))
        return sums.tolist()

    skipped_rows = [] if frame is None else list(frame.skipped_rows)
    counts = Counts(values, labels, compute_rationals, axes, skipped_rows + _locate_totals(full_table, table))
    return Reading(counts, values, is_confirmed=_has_total_column(full_table, table))


def _has_total_column(full_table: LongTable, table: LongTable) -> bool:
    """Return whether a column of `full_table` was removed as totals. A row of totals may be split like the others."""
    return (
        table.is_grid and len(table.factors) > 1 and len(table.factors[-1].levels) < len(full_table.factors[-1].levels)
    )


def _align_with_hints(
    table: LongTable, labels: ModelLabels, totals_error: str | None, year_header: list[str] | None
) -> tuple[IndexArray, list[Axis] | None]:
    """Call `align_entries`. If it fails, name an incorrect total or an inferred header of years as a likely cause."""
    try:
        return align_entries(table, labels)
    except InputError as error:
        message = str(error).removesuffix(".")
        if totals_error and not table.matches_shape(labels.shape):
            raise InputError(f"{message}. {totals_error[0].upper()}{totals_error[1:]}. {_SKIP_HINT}") from None
        if year_header:
            raise InputError(
                f"{message}. The first row ({format_names(year_header)}) is read as a header of years. "
                f"Specify {Choice('header', False, 'if it holds counts')}."
            ) from None
        raise


def _reject_ambiguous_counts(frame: Frame | None, table: LongTable, labels: ModelLabels) -> None:
    """Raise if `table` fills the model's cells, but some of its entries are unlikely to be counts."""
    reject_statistic_levels(table, labels, is_file=frame is not None and bool(frame.line_numbers))
    if frame is None:
        return
    if table.locate_entry(0).drop_column() == frame.locate_row(0) and may_have_numeric_header(frame, labels):
        raise make_header_error(frame)
    if not table.is_grid:
        variable_columns = find_label_indices(labels.variables or (), frame.names or ())
        if not variable_columns or None in variable_columns:
            variable_columns = [factor.column for factor in table.factors]
        reject_unused_weights(frame, variable_columns, table.count_column)


def _locate_totals(full_table: LongTable, table: LongTable) -> list[SkippedRow]:
    """Return the rows and columns of `full_table` that contain totals, and so are not in `table`."""
    if table is full_table:
        return []
    data_rows = {table.locate_entry(entry).row for entry in range(len(table.values))}
    locations = []
    for entry in np.setdiff1d(full_table.source_indices, table.source_indices):
        location = full_table.locate_entry(entry)
        locations.append(location.column if location.row in data_rows else str(location.drop_column()))
    return [SkippedRow(location, "total") for location in dict.fromkeys(locations)]


def _validate_entries(table: LongTable, is_structural_zero: Mask, is_count_data: bool) -> None:
    """Raise for a missing value outside the structural zeros, a negative count, or a positive structural zero."""
    values = table.values
    is_missing = np.isnan(values) & ~is_structural_zero
    if is_missing.any():
        entry = int(is_missing.argmax())
        cause = describe_missing_value("count" if is_count_data else "number", table.raw_values[entry])
        raise InputError(f"{table.describe_entry(entry)}: {cause}")
    is_negative = values < 0
    if is_count_data and is_negative.any():
        entry = int(is_negative.argmax())
        raise InputError(f"{table.describe_entry(entry)}: the count {values[entry]:.15g} is negative")
    is_impossible = (values > 0) & is_structural_zero
    if is_impossible.any():
        entry = int(is_impossible.argmax())
        raise InputError(
            f"{table.describe_entry(entry)}: the model gives this cell probability zero, "
            f"so its count must be 0, not {values[entry]:.15g}"
        )


def _validate_cell_counts(values: FloatArray) -> None:
    if not values.any():
        raise InputError("all counts are zero")
    if values.max() >= _MAX_COUNT:
        raise InputError(
            f"cell {format_cell_index(int(values.argmax()), values.shape)}: the count is over the limit of 1e300"
        )


def _require_one_entry_per_cell(cell_indices: IndexArray, shape: tuple[int, ...]) -> None:
    entry_counts = np.bincount(cell_indices, minlength=prod(shape))
    if (entry_counts != 1).any():
        cell = int(np.argmax(entry_counts != 1))
        raise InputError(
            f"the data give {entry_counts[cell]} numbers for entry {format_cell_index(cell, shape)}, and not one"
        )
