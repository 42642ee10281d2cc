"""Detect, verify and remove the marginal totals of a table.

A `total_mask` has shape (factor_count, entry_count). Its element (k, i) is true if entry i is a sum over factor k.
"""

from itertools import compress

import numpy as np

from homotopy_ml.array_types import Mask, NumericArray
from homotopy_ml.data.labels import ModelLabels, casefold_label
from homotopy_ml.data.long_table import LongTable, encode_level_combinations
from homotopy_ml.data.statistic_labels import TOTAL_LABEL
from homotopy_ml.errors import InputError

_MAX_TOTAL_LABEL_LENGTH = 24
# The floating-point error allowed in a total, relative to the largest value.
_SUMMATION_TOLERANCE = 1e-13
_MAX_DECIMALS = 12


def is_total_label(label: str, labels: ModelLabels) -> bool:
    """Return whether `label` names a total and is not one of the model's levels."""
    if len(label) > _MAX_TOTAL_LABEL_LENGTH:
        return False
    return bool(TOTAL_LABEL.fullmatch(casefold_label(label))) and not labels.has_level(label)


def remove_totals(table: LongTable, labels: ModelLabels, is_count_data: bool) -> tuple[LongTable, str | None]:
    """Return the table without its totals, and an error message if a total is incorrect.

    Totals are recognized by their labels. If counts then still exceed the model's shape, last levels are also tried.
    """
    total_mask = np.logical_or.reduce(
        [_mark_labelled_totals(table, axis, labels) for axis in range(len(table.factors))]
    )
    is_total = total_mask.any(axis=0)
    if is_total.all():
        raise InputError("there are totals, but no data")
    body = table.select_entries(~is_total) if is_total.any() else table
    if is_count_data and not body.matches_shape(labels.shape):
        extended_mask = total_mask | _mark_excess_levels(table, total_mask, labels)
        is_data = ~extended_mask.any(axis=0)
        reduced_body = table.select_entries(is_data)
        if is_data.any() and reduced_body.matches_shape(labels.shape):
            mismatch = _describe_incorrect_total(table, extended_mask)
            if not mismatch:
                return reduced_body, None
            if table.is_grid:
                return body, f"the extra entries are not totals: {mismatch}"
    return body, _describe_incorrect_total(table, total_mask)


def _build_total_mask(table: LongTable, axis: int, is_selected: Mask) -> Mask:
    """Mark the selected entries as sums over factor `axis`, and over each factor for which their label is blank."""
    total_mask = np.zeros((len(table.factors), len(is_selected)), bool)
    for k, factor in enumerate(table.factors):
        if k == axis:
            total_mask[k] = is_selected
        elif "" in factor.levels:
            total_mask[k] = is_selected & (factor.codes == factor.levels.index(""))
    return total_mask


def _mark_labelled_totals(table: LongTable, axis: int, labels: ModelLabels) -> Mask:
    """Return the total mask of the entries whose level of factor `axis` names a total."""
    factor = table.factors[axis]
    is_total_level = [
        factor.has_labels and is_total_label(level, labels) and not table.is_kept_level(factor, code)
        for code, level in enumerate(factor.levels)
    ]
    total_mask = _build_total_mask(table, axis, np.array(is_total_level)[factor.codes])
    # "All" can also be a level, as in none, some, all.
    first_total_label = next(compress(factor.levels, is_total_level), "")
    may_be_level = first_total_label.lower() == "all" and len(factor.levels) in labels.shape
    if may_be_level and _describe_incorrect_total(table, total_mask):
        return np.zeros_like(total_mask)
    return total_mask


def _mark_excess_levels(table: LongTable, total_mask: Mask, labels: ModelLabels) -> Mask:
    """Return the total mask of the last level of each factor that has one level more than the model."""
    excess_mask = np.zeros_like(total_mask)
    has_factor_per_axis = len(labels.shape) == len(table.factors)
    for axis, factor in enumerate(table.factors):
        level_count = len(factor.levels)
        last_label = factor.levels[-1] if factor.has_labels else ""
        if level_count < 3 or total_mask[axis].any() or last_label.isdigit() or labels.has_level(last_label):
            continue
        if table.is_kept_level(factor, level_count - 1):
            continue
        last_level_mask = _build_total_mask(table, axis, factor.codes == level_count - 1)
        is_excess = has_factor_per_axis and level_count == labels.shape[axis] + 1
        if is_excess or (not _describe_incorrect_total(table, last_level_mask) and level_count not in labels.shape):
            excess_mask |= last_level_mask
    return excess_mask


def _describe_incorrect_total(table: LongTable, total_mask: Mask) -> str | None:
    """Return an error message for a total that differs from the sum of its cells beyond rounding, or None."""
    is_total = total_mask.any(axis=0)
    total_indices = np.flatnonzero(is_total)
    if not total_indices.size:
        return None
    values = np.nan_to_num(table.values)
    cell_values = np.where(is_total, 0, values)
    rounding_error = _estimate_rounding_error(values)
    for is_summed in np.unique(total_mask[:, total_indices], axis=1).T:
        margin_factors = list(compress(table.factors, ~is_summed))
        keys = encode_level_combinations(margin_factors, len(values))
        margin_indices = total_indices[(is_summed == total_mask[:, total_indices].T).all(axis=1)]
        sums = np.bincount(keys, cell_values)[keys[margin_indices]]
        term_counts = np.bincount(keys)[keys[margin_indices]]
        tolerances = rounding_error * term_counts + _SUMMATION_TOLERANCE * np.abs(values).max()
        is_incorrect = np.abs(sums - table.values[margin_indices]) > tolerances
        if is_incorrect.any():
            position = is_incorrect.argmax()
            entry = margin_indices[position]
            return (
                f"{table.locate_entry(entry)}: the total is {values[entry]:.15g}, "
                f"but its cells sum to {sums[position]:.15g}"
            )
    return None


@np.errstate(all="ignore")
def _estimate_rounding_error(values: NumericArray) -> float:
    """Return half a unit in the last decimal of `values`, or 0 if all are integers."""
    decimal_count = 0
    while decimal_count < _MAX_DECIMALS and not np.array_equal(np.round(values, decimal_count), values):
        decimal_count += 1
    return 0.5 * 10.0**-decimal_count if decimal_count else 0.0
