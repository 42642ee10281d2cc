"""Detect years, doses and other numbers that label the rows or columns of a table and are not data."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homotopy_ml.array_types import FloatArray, Mask
from homotopy_ml.data.ambiguity import Choice, make_ambiguity_error
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.labels import ModelLabels, casefold_label, normalize_label
from homotopy_ml.data.numerals import CellArray
from homotopy_ml.data.row_statistics import find_outlying_cells
from homotopy_ml.data.statistic_labels import PatternMatch, match_label_pattern
from homotopy_ml.errors import InputError

_MIN_YEAR = 1800
_MAX_YEAR = 2100
_MAX_YEAR_STEP = 10
_YEAR_NAME = re.compile("years?|yr|jahr|année|año|ano|anno|jaar|år|rok|год|年")
_VARIABLE_NAME = re.compile(
    f"{_YEAR_NAME.pattern}|id|code|age|dose|month|week|time|wave|group|sex|gender|class|grade|level|stage|size|region|site"
)
# The largest number that is taken for a category code or a rating.
_MAX_CODE = 12
_MAX_INSPECTED_ROWS = 1000
# The first row of counts is compared with at most this many rows.
_REFERENCE_ROW_COUNT = 4


def _parse_plain_numbers(cells: Sequence[object] | CellArray) -> FloatArray:
    """Return the values of the cells that are plain decimals. A season such as 2019/20 counts as its first year."""
    texts = [re.sub(r"(?<=^\d{4})/\d+$", "", normalize_label(cell)) for cell in cells[:_MAX_INSPECTED_ROWS]]
    texts = [text.replace(",", ".") for text in texts]
    return np.array([float(text) for text in texts if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text)])


def _parse_row(frame: Frame, row: int) -> FloatArray:
    return _parse_plain_numbers([frame.columns[j][row] for j in frame.find_numeric_columns()])


def _is_year(values: FloatArray) -> Mask:
    return (values >= _MIN_YEAR) & (values <= _MAX_YEAR) & (values == np.round(values))


def _is_arithmetic_progression(values: FloatArray) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and steps[0] > 0 and bool(np.allclose(steps, steps[0]))


def _is_strictly_monotone(values: FloatArray) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _are_ordinal_labels(values: FloatArray) -> bool:
    """Return whether the values are two codes such as 0, 1, or increase in equal steps or through multiples of 5."""
    if len(values) < 3:
        return values.tolist() in ([0, 1], [1, 2])
    return _is_arithmetic_progression(values) or bool((np.diff(values) > 0).all() and not (values % 5).any())


def _are_year_labels(values: FloatArray, other_columns: Sequence[CellArray]) -> bool:
    """Return whether the values are consecutive years, or ordered years next to `other_columns` of mostly non-years."""
    if not _is_strictly_monotone(values) or not _is_year(values).all():
        return False
    steps = np.diff(values)
    if len(steps) > 1 and (np.abs(steps) == 1).all():
        return True
    other_values = np.concatenate([[], *map(_parse_plain_numbers, other_columns)])
    has_plausible_steps = len(steps) > 1 or abs(steps[0]) <= _MAX_YEAR_STEP
    return bool(has_plausible_steps and 2 * _is_year(np.round(other_values)).sum() < len(other_values))


def promote_year_header(frame: Frame) -> Frame:
    """Use the first row as the header if `frame` comes from a sheet without one, and that row contains years."""
    if not frame.may_start_with_header or len(frame) < 2:
        return frame
    if _are_year_labels(_parse_row(frame, 0), [frame.columns[j][1:] for j in frame.find_numeric_columns()]):
        return frame.promote_header()
    return frame


def mark_label_columns(frame: Frame, labels: ModelLabels) -> Frame:
    """Mark columns of years or ids, and a first column of ages, doses or similar values, as labels."""
    numeric_columns = frame.find_numeric_columns()
    label_columns = set()
    for column in numeric_columns:
        name = casefold_label(frame.get_name(column))
        if labels.has_level(name) or not (column == 0 or name == "id" or _YEAR_NAME.fullmatch(name)):
            continue
        values = _parse_plain_numbers(frame.columns[column])
        if name == "id" or (_YEAR_NAME.fullmatch(name) and _is_year(values).all()):
            label_columns.add(column)
        elif column == 0 and len(numeric_columns) > 1 and len(values) > 1:
            is_named_variable = _VARIABLE_NAME.fullmatch(name) and (np.diff(values) > 0).all()
            if is_named_variable or _are_year_labels(values, [frame.columns[j] for j in numeric_columns[1:]]):
                label_columns.add(column)
    return replace(frame, label_columns=frozenset(label_columns))


def may_have_numeric_header(frame: Frame, labels: ModelLabels) -> bool:
    """Return whether the first row of counts resembles a header such as "Dose, 10, 20, 50", unlike the other rows."""
    if not frame.may_start_with_header or not 1 < len(frame) <= _MAX_INSPECTED_ROWS:
        return False
    if 0 in frame.find_numeric_columns():
        return False
    corner, *row_labels = frame.columns[0]
    if labels.has_level(corner) or corner in row_labels:
        return False
    if match_label_pattern(corner, row_labels) is PatternMatch.CONTINUES:
        return False

    first_row = _parse_row(frame, 0)
    reference_rows = [_parse_row(frame, row) for row in range(1, min(len(frame), _REFERENCE_ROW_COUNT + 1))]
    reference_values = np.concatenate(reference_rows)
    if not len(reference_values) or not _is_strictly_monotone(first_row):
        return False
    has_fractions_above_integers = (first_row % 1).any() and not (reference_values % 1).any()
    if _VARIABLE_NAME.fullmatch(casefold_label(corner)) or has_fractions_above_integers:
        return True
    if len(first_row) > 2 and first_row.max() <= _MAX_CODE < np.median(reference_values) / 2:
        return True
    return (
        _are_ordinal_labels(first_row)
        and not any(map(_are_ordinal_labels, reference_rows))
        and bool((reference_values % 5).any())
    )


def reject_numeric_header(frame: Frame, values: FloatArray) -> None:
    """Raise if the first of the observations in `values` is a header, such as ages or wavelengths.

    Such a row is increasing, has equal steps or only integers, and is an outlier in most columns.
    A row that gives the numbers of rows and columns below it needs to be an outlier in only one column.
    """
    first_row = values[0]
    reference_rows = values[1:_MAX_INSPECTED_ROWS]
    if not frame.may_start_with_header:
        return
    is_outlier = find_outlying_cells(first_row, reference_rows)
    data_shape = [len(values) - 1, len(first_row)]
    if first_row.tolist() == data_shape[: len(first_row)] and is_outlier.any():
        raise make_header_error(frame)
    if not (np.diff(first_row) > 0).all():
        return
    are_integers = not (first_row % 1).any()
    is_regular = len(first_row) > 2 and (_is_arithmetic_progression(first_row) or are_integers)
    is_binary_code = first_row.tolist() == [0, 1]
    has_integers_above_fractions = len(first_row) > 1 and are_integers and np.mean(reference_rows % 1 != 0) > 0.5
    if (is_regular or is_binary_code or has_integers_above_fractions) and 2 * is_outlier.sum() > len(first_row):
        raise make_header_error(frame)


def make_header_error(frame: Frame) -> InputError:
    """Return the error for a first row that may be either a header or data."""
    first_cells = ", ".join(str(column[0]).strip()[:20] for column in frame.columns[:6])
    return make_ambiguity_error(
        frame.locate_row(0),
        f"{first_cells!r} may be a header or data",
        Choice("header", True, "for a header"),
        Choice("header", False, "for data"),
    )
