"""Map the entries of a long table to the model's cells: by name if the model has labels, and otherwise by position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from homotopy_ml.algebra.natural_sort import compute_natural_sort_key
from homotopy_ml.array_types import IndexArray
from homotopy_ml.data.labels import (
    ModelLabels,
    are_default_names,
    casefold_label,
    find_label_indices,
    format_names,
    format_shape,
)
from homotopy_ml.data.level_order import (
    are_codes,
    require_deliberate_order,
    require_deliberate_rows,
    require_row_major_labels,
)
from homotopy_ml.data.long_table import (
    Factor,
    LevelOrder,
    LongTable,
    count_levels,
    has_unique_combinations,
    is_reshapable,
)
from homotopy_ml.data.numerals import is_missing
from homotopy_ml.errors import InputError

# The characters that may join levels in the label of a cell.
_LEVEL_SEPARATORS = re.compile(r"[\s,;:/|_&]+")
# Combinations of levels are matched to cell labels only if there are at most this many per cell.
_MAX_COMBINATIONS_PER_CELL = 4


class Axis(NamedTuple):
    """An axis of a table: the name of its variable, if known, and the labels of its levels."""

    name: str | None
    levels: list[str]


def flatten_axes(axes: Sequence[Axis]) -> Axis:
    """Return a single axis whose levels are the combinations of the levels of `axes`, in row-major order."""
    levels = [", ".join(combination) for combination in product(*(axis.levels for axis in axes))]
    return Axis(_join_names([axis.name for axis in axes]), levels)


def _join_names(names: Sequence[str | None]) -> str | None:
    """Join the names with commas, or return None if one is missing."""
    return ", ".join(filter(None, names)) if all(names) else None


def align_entries(table: LongTable, labels: ModelLabels) -> tuple[IndexArray, list[Axis] | None]:
    """Return the flat index of each entry's cell, and the axes if the data label them."""
    shape = labels.shape
    factors = _select_named_factors(table, labels)
    for factor in factors:
        _reject_missing_labels(table, factor, labels)
    if not any(factor.has_labels for factor in factors):
        return _align_by_position(table, factors, shape), None
    if labels.cells:
        cell_indices = _align_by_cell_labels(table, factors, labels.cells)
        if cell_indices is not None:
            return cell_indices, None
    if labels.coordinates and len(factors) == 1 and sorted(factors[0].levels) == sorted(labels.coordinates):
        axes = [Axis(factors[0].name, labels.coordinates)] if len(shape) == 1 else None
        return factors[0].reorder_levels(labels.coordinates).codes, axes
    if len(factors) == len(shape):
        factors = _assign_factors_to_axes(table, factors, labels)
        return _compute_flat_indices(factors), [Axis(factor.name, factor.levels) for factor in factors]
    if len(shape) == 1:
        return _align_to_flat_model(table, factors, labels)
    if len(factors) > len(shape):
        raise InputError(
            f"the data have {len(factors)} variables ({_describe_factors(factors)}), but the model has {len(shape)} "
            "axes. Name those that it describes in its labels, and the others are summed over."
        )
    factors = [_sort_levels(factor) for factor in factors]
    if not table.is_grid and (len(factors) > 1 or factors[0].order is LevelOrder.ARBITRARY):
        raise _make_shape_error(table, factors, shape)
    if len(factors) == 1:
        require_row_major_labels(table, factors[0], shape)
    return _align_by_position(table, factors, shape), None


def _align_to_flat_model(table: LongTable, factors: list[Factor], labels: ModelLabels) -> tuple[IndexArray, list[Axis]]:
    """Align several factors with a model that has one axis. A complete, ordered table retains its order of entries."""
    cell_count = labels.shape[0]
    is_complete = len(table.values) == cell_count and has_unique_combinations(factors, cell_count)
    is_ordered = all(factor.order is not LevelOrder.ARBITRARY for factor in factors)
    if is_complete and is_ordered and not labels.variables:
        if not table.is_grid:
            require_deliberate_rows(table, factors)
        label_columns = [[factor.levels[code] for code in factor.codes] for factor in factors]
        cell_names = [", ".join(levels) for levels in zip(*label_columns)]
        return np.arange(cell_count), [Axis(_join_names([factor.name for factor in factors]), cell_names)]
    factors = [_sort_levels(factor) for factor in factors]
    cell_indices = _align_by_position(table, factors, labels.shape)
    return cell_indices, [flatten_axes([Axis(factor.name, factor.levels) for factor in factors])]


def _compute_flat_indices(factors: Sequence[Factor]) -> IndexArray:
    return np.ravel_multi_index([factor.codes for factor in factors], count_levels(factors))


def _align_by_position(table: LongTable, factors: Sequence[Factor], shape: tuple[int, ...]) -> IndexArray:
    if not is_reshapable(count_levels(factors), shape):
        raise _make_shape_error(table, factors, shape)
    return _compute_flat_indices(factors)


def _describe_factors(factors: Sequence[Factor]) -> str:
    return ", ".join(f"{factor} with {len(factor.levels):,} levels" for factor in factors)


def _make_shape_error(table: LongTable, factors: Sequence[Factor], shape: tuple[int, ...]) -> InputError:
    if not table.is_grid:
        return InputError(
            f"the data have {_describe_factors(factors)}, but the model needs {format_shape(shape)} cells"
        )
    table_shape = count_levels(factors)
    message = f"the data have {format_shape(table_shape)} entries, but the model needs {format_shape(shape)}."
    if table_shape == shape[::-1]:
        message += " Are rows and columns exchanged?"
    return InputError(message)


def _reject_missing_labels(table: LongTable, factor: Factor, labels: ModelLabels) -> None:
    if not factor.has_labels:
        return
    for code, level in enumerate(factor.levels):
        if not is_missing(level):
            continue
        # "-" can be a level, as in +/-, and any nonempty label of a grid is a name.
        if level and (table.is_grid or level == "-" or labels.has_level(level)):
            continue
        # Among two-letter codes, NA is North America or Namibia.
        if level == "NA" and _are_region_codes([other for other in factor.levels if other != level]):
            continue
        location = table.locate_entry(factor.find_first_entry(code), factor.column)
        subject = f"value of {factor}" if factor.name else "label"
        raise InputError(f"{location}: the {subject} is missing")


def _are_region_codes(levels: Sequence[str]) -> bool:
    """Return whether `levels` are pairs of capitals with too many distinct letters to be genotypes."""
    is_genotype_alphabet = set("".join(levels)) <= set("ACGT") or len(set("".join(levels))) <= 2
    return all(re.fullmatch("[A-Z]{2}", level) for level in levels) and not is_genotype_alphabet


def _select_named_factors(table: LongTable, labels: ModelLabels) -> list[Factor]:
    """Return the factor of each of the model's variables. Unnamed factors are assigned to unmatched variables."""
    factors = table.factors
    variables = labels.variables
    if not variables:
        return factors
    factor_names = [factor.name or "" for factor in factors]
    factor_indices = find_label_indices(variables, factor_names)
    if None not in factor_indices:
        return [factors[index] for index in factor_indices if index is not None]
    unmatched_factors = [factor for index, factor in enumerate(factors) if index not in factor_indices]
    unmatched_names = [factor.name.replace("Var", "") for factor in unmatched_factors if factor.name]
    if table.is_grid or are_default_names(unmatched_names):
        if len(factors) == len(variables):
            return [
                replace(unmatched_factors.pop(0), name=name) if index is None else factors[index]
                for name, index in zip(variables, factor_indices)
            ]
        if len(factors) < len(variables) or table.is_grid:
            return factors
    missing_name = variables[factor_indices.index(None)]
    raise InputError(f"the model's labels name {missing_name!r}, but the data have only {format_names(factor_names)}")


def _align_by_cell_labels(table: LongTable, factors: Sequence[Factor], cell_labels: list[str]) -> IndexArray | None:
    """Match each entry's levels, concatenated in either order, to `cell_labels`. Return None if they do not match."""
    if len(factors) == 1:
        matched_factor = _match_model_levels(table, factors[0], cell_labels)
        return None if matched_factor is None else matched_factor.codes
    if prod(count_levels(factors)) > _MAX_COMBINATIONS_PER_CELL * len(cell_labels):
        return None
    cell_keys = [_LEVEL_SEPARATORS.sub("", label) for label in cell_labels]
    if len(set(cell_keys)) < len(cell_keys):
        return None
    for ordered_factors in (factors, factors[::-1]):
        combinations = product(*(factor.levels for factor in ordered_factors))
        keys = [_LEVEL_SEPARATORS.sub("", "".join(combination)) for combination in combinations]
        cell_of_combination = np.array(
            [-1 if index is None else index for index in find_label_indices(keys, cell_keys)]
        )
        cell_indices = cell_of_combination[_compute_flat_indices(ordered_factors)]
        if cell_indices.min() >= 0:
            return cell_indices
    return None


def _match_model_levels(table: LongTable, factor: Factor, model_levels: list[str]) -> Factor | None:
    """Recode `factor` to `model_levels`, or raise InputError if the levels differ.

    Return None if `factor` has no labels, or if no level matches and one side has only default names.
    """
    if not factor.has_labels:
        return None
    model_codes = find_label_indices(factor.levels, model_levels)
    matched_codes = set(model_codes)
    if matched_codes == {None} and (are_default_names(factor.levels) or are_default_names(model_levels)):
        return None
    for code, model_code in enumerate(model_codes):
        if model_code is not None or not (factor.codes == code).any():
            continue
        if table.is_grid and factor.column is None:
            location = "the header"
        else:
            location = str(table.locate_entry(factor.find_first_entry(code), factor.column))
        raise InputError(
            f"{location}: {factor.levels[code][:40]!r} is none of the model's labels {format_names(model_levels)}"
        )
    if table.is_grid and len(matched_codes) < len(model_levels):
        missing_levels = [level for code, level in enumerate(model_levels) if code not in matched_codes]
        raise InputError(f"the data have no entries for the model's labels {format_names(missing_levels)}")
    return factor.recode(model_levels, model_codes)


def _assign_factors_to_axes(table: LongTable, factors: list[Factor], labels: ModelLabels) -> list[Factor]:
    """Return one factor per axis of the model, with its levels in the order of that axis."""
    shape = labels.shape
    model_levels = labels.levels
    if labels.cells and not any(labels.has_level(level) for factor in factors for level in factor.levels):
        model_levels = None
    if model_levels:
        factors = _order_factors_by_levels(factors, model_levels)
    elif not (table.is_grid or labels.variables):
        factors = _order_factors_by_level_count(factors, shape)

    aligned_factors: list[Factor] = []
    for axis, (factor, axis_length) in enumerate(zip(factors, shape)):
        matched_factor = _match_model_levels(table, factor, model_levels[axis]) if model_levels else None
        if matched_factor:
            aligned_factors.append(matched_factor)
            continue
        if not table.is_grid:
            factor = _infer_levels(table, factor, axis_length, [*aligned_factors, *factors[axis + 1 :]])
        if len(factor.levels) != axis_length:
            raise _make_shape_error(table, factors, shape)
        if len(shape) == 1:
            require_deliberate_order(table, factor)
        if table.is_grid:
            factor = _match_earlier_axis(factor, aligned_factors)
        if model_levels and are_default_names(factor.levels):
            factor = replace(factor, levels=model_levels[axis])
        aligned_factors.append(factor)
    return aligned_factors


def _match_earlier_axis(factor: Factor, earlier_factors: Sequence[Factor]) -> Factor:
    """Order `factor` like an earlier axis with the same levels, so that a square grid has the correct diagonal."""
    for earlier_factor in earlier_factors:
        if factor.has_labels and earlier_factor.has_labels and set(factor.levels) == set(earlier_factor.levels):
            return factor.reorder_levels(earlier_factor.levels)
    return factor


def _order_factors_by_levels(factors: Sequence[Factor], model_levels: Sequence[Sequence[str]]) -> list[Factor]:
    """Assign to each axis the first factor whose levels all belong to it. The other factors retain their order."""
    unassigned_factors = list(factors)
    factor_by_axis = {}
    for axis, axis_levels in enumerate(model_levels):
        for factor in unassigned_factors:
            if factor.has_labels and None not in find_label_indices(factor.levels, axis_levels):
                factor_by_axis[axis] = factor
                unassigned_factors = [other for other in unassigned_factors if other is not factor]
                break
    return [factor_by_axis.get(axis) or unassigned_factors.pop(0) for axis in range(len(model_levels))]


def _order_factors_by_level_count(factors: list[Factor], shape: tuple[int, ...]) -> list[Factor]:
    """Permute the factors to `shape` if that is necessary and possible. Raise if the permutation is not unique."""
    level_counts = count_levels(factors)
    if level_counts == shape or sorted(level_counts) != sorted(shape):
        return factors
    if len(set(level_counts)) < len(level_counts):
        raise InputError(
            f"the data have {_describe_factors(factors)}, but the model's axes are {format_shape(shape)}. "
            "Put the columns in that order, or name the variables in the model's labels."
        )
    return [factors[level_counts.index(axis_length)] for axis_length in shape]


def _sort_levels(factor: Factor) -> Factor:
    """Sort numeric levels by value unless their order is explicit, and other levels if their order is arbitrary."""
    if factor.order is LevelOrder.EXPLICIT:
        return factor
    if all(re.fullmatch(r"[-+]?\d*\.?\d+", level) for level in factor.levels):
        return factor.reorder_levels(sorted(factor.levels, key=float))
    if factor.order is LevelOrder.ARBITRARY:
        return factor.reorder_levels(sorted(factor.levels, key=_make_sort_key))
    return factor


def _make_sort_key(level: str) -> tuple[list[Any], str]:
    """Return a key for natural sorting that ignores letter case, and in which "<5" < "5-9" < ">20"."""
    if level[0] in "<≤":
        return [], level
    return compute_natural_sort_key(casefold_label(level.lstrip("<>≤≥= "))), level


def _infer_levels(table: LongTable, factor: Factor, axis_length: int, other_factors: Sequence[Factor]) -> Factor:
    """Order and complete the levels of a label column, for an axis on which the model has no labels."""
    is_only_axis = not other_factors
    if len(factor.levels) > axis_length:
        keys = list(map(casefold_label, factor.levels))
        if len(set(keys)) == axis_length:
            factor = factor.merge_levels(keys)
    factor = _sort_levels(factor)
    levels = factor.levels
    is_incomplete = len(levels) < axis_length
    if is_incomplete and all(re.fullmatch(r"0|-?[1-9]\d{0,9}", level) for level in levels):
        levels = _complete_integer_levels(levels, axis_length, is_only_axis)
    elif is_incomplete or (factor.order is not LevelOrder.EXPLICIT and not levels[0].lstrip("-+")[:1].isdigit()):
        levels = _find_shared_levels(factor, axis_length, other_factors)
    if len(levels) != axis_length:
        subject = factor if factor.name else "a variable"
        message = f"{subject} has {len(levels):,} levels ({format_names(levels)}), but the model needs {axis_length:,}."
        if len(levels) < axis_length:
            message += " Give the model labels, to say which levels are absent."
        raise InputError(message)
    if is_only_axis and factor.order is LevelOrder.ARBITRARY and axis_length > 2 and not _are_sortable(levels):
        raise InputError(f"the order of the levels {format_names(levels)} is unknown. List them in the model's labels.")
    return factor.reorder_levels(levels)


def _complete_integer_levels(levels: list[str], axis_length: int, is_only_axis: bool) -> list[str]:
    """Return `axis_length` consecutive integers that contain `levels`, or `levels` if that range is ambiguous."""
    minimum = min(map(int, levels))
    maximum = max(map(int, levels))
    starts = [start for start in (0, 1, minimum) if start <= minimum and maximum < start + axis_length]
    if not starts:
        return levels
    is_determined = maximum - minimum + 1 == axis_length or minimum == 0 or maximum == axis_length
    if is_determined or (is_only_axis and starts[0] == 0):
        return [str(starts[0] + offset) for offset in range(axis_length)]
    return levels


def _find_shared_levels(factor: Factor, axis_length: int, other_factors: Sequence[Factor]) -> list[str]:
    """Return the levels of another factor that contain those of `factor`, so that the axes of a square table agree.

    If both factors have all levels, the one in the leftmost column determines the order.
    """
    for other in other_factors:
        if len(other.levels) == axis_length and set(factor.levels) <= set(other.levels):
            if len(factor.levels) < axis_length or (other.column or 0) < (factor.column or 0):
                return _sort_levels(other).levels
            break
    return factor.levels


def _are_sortable(levels: Sequence[str]) -> bool:
    """Return whether sorting gives a meaningful order, as for numbers or AA, Aa, aa, but not for low, medium, high."""
    return are_codes(levels) or all(re.search(r"\d", level) for level in levels)
