"""A model's `groups`: runs of consecutive cells or variables that are sampled independently of each other."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.errors import InputError
from homotopy_ml.models.expression_table import ExpressionTable


def get_group_slices(sizes: Sequence[int]) -> list[slice]:
    """Return the slice of each group, for consecutive groups with these `sizes`."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _validate_sizes(sizes: Any, total: int, unit: str) -> list[int]:
    is_list = isinstance(sizes, list | tuple)
    if not is_list or any(type(size) is not int or size < 1 for size in sizes) or sum(sizes) != total:
        raise InputError(f"groups must list positive integers that sum to the {total} {unit}, not {sizes!r:.40}")
    return list(sizes)


def validate_cell_groups(sizes: Any, probabilities: ExpressionTable | None) -> list[int]:
    """Require the probabilities of each group to sum to 1. The groups then do not affect the critical points."""
    if probabilities is None:
        raise InputError("groups requires 'probabilities', not 'equations'")
    group_sizes = _validate_sizes(sizes, len(probabilities.entries), "cells")
    values = RandomPoint().evaluate_expressions(probabilities.entries)
    for number, cells in enumerate(get_group_slices(group_sizes), 1):
        if sum(values[cells]) != 1:
            raise InputError(f"groups, entry {number}: cells {cells.start + 1} to {cells.stop} do not sum to 1")
    return group_sizes


def validate_variable_groups(sizes: Any, matrices: Sequence[ExpressionTable]) -> list[int]:
    """Require each matrix to be block diagonal, with one block per group."""
    variable_count = matrices[0].shape[0]
    group_sizes = _validate_sizes(sizes, variable_count, "variables")
    group_of_variable = [group for group, size in enumerate(group_sizes) for _ in range(size)]
    for matrix in matrices:
        for index, is_zero in enumerate(matrix.is_zero):
            row, column = divmod(index, variable_count)
            if not is_zero and group_of_variable[row] != group_of_variable[column]:
                location = matrix.format_location(index)
                raise InputError(f"{location}: it must be 0, because its variables are in different groups")
    return group_sizes
