"""Iterative proportional fitting (IPF): by margins, and in the generalised form of Darroch and Ratcliff.

A table is a flat array with one entry per cell. A sweep rescales it to match each margin once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import Any, Protocol, TypeAlias

import numpy as np

from homotopy_ml.array_types import FloatArray, IndexArray, NumericArray
from homotopy_ml.fitting.exponential.log_linear.design import ColumnBlock, sum_by_index

# On a table with more cells than the first value, margins share one pass over the cells if their joint margin is
# smaller than the table by the second value.
LARGE_TABLE_CELLS = 5_000
MIN_REDUCTION_FACTOR = 10

# IPF has converged if the largest relative change of a margin in a sweep is below the first value. The rounding errors
# of long sums can prevent that, so a change below the second value is accepted once it stops decreasing.
_CONVERGENCE_TOLERANCE = 1e-14
_STAGNATION_TOLERANCE = 1e-12
# The size of the scratch array for the index pairs of two blocks, per cell.
_MAX_PAIRS_PER_CELL = 10

# One entry per margin: the array of its target sums, or the targets of its inner margins.
Targets: TypeAlias = Sequence[Any]


class Margin(Protocol):
    """A linear map from a table to sums of its cells.

    A margin with `inner_margins` only saves passes over the table. It is not matched itself: the inner margins are
    matched on its sums.
    """

    @property
    def inner_margins(self) -> Sequence["Margin"]: ...

    def compute_sums(self, table: NumericArray) -> NumericArray:
        """Return the margin of `table` as a flat array."""

    def rescale(self, table: NumericArray, ratios: NumericArray) -> None:
        """Update `table` in place, given the ratio of the target to the current value of each sum."""


@dataclass(frozen=True, eq=False)
class IndexedMargin:
    """A margin with `size` sums, in which cell j adds to the sum `indices[j]`."""

    indices: IndexArray
    size: int
    inner_margins: Sequence[Margin] = ()

    def compute_sums(self, table: NumericArray) -> NumericArray:
        return sum_by_index(self.indices, table, self.size)

    def rescale(self, table: NumericArray, ratios: NumericArray) -> None:
        table *= ratios[self.indices]


class GeneralizedScalingMargin:
    """The statistics of a block with entries other than 0 and 1, for generalised iterative scaling.

    Each column is scaled into [0, 1], and a last slack column makes each cell's weights sum to 1.
    """

    inner_margins: Sequence[Margin] = ()

    def __init__(self, block: ColumnBlock) -> None:
        self._indices = block.column_indices
        self._size = block.width + 1
        values = block.multiply_by_values(np.ones(len(self._indices)))
        column_maxima = np.ones(self._size)
        np.maximum.at(column_maxima, self._indices, values)
        self._weights = values / column_maxima[self._indices]

    def compute_sums(self, table: NumericArray) -> NumericArray:
        totals = sum_by_index(self._indices, table * self._weights, self._size)
        totals[-1] = table @ (1 - self._weights)
        return totals

    def rescale(self, table: NumericArray, ratios: NumericArray) -> None:
        table *= ratios[self._indices] ** self._weights * ratios[-1] ** (1 - self._weights)


def build_block_margins(blocks: Sequence[ColumnBlock]) -> list[Margin]:
    """Return the margins of `blocks` in order. On a large table, consecutive binary blocks share a joint margin."""
    margins: list[Margin] = []
    start = 0
    while start < len(blocks):
        if blocks[start].values is None:
            margin = _merge_leading_blocks(blocks[start:])
            margins.append(margin)
            start += max(1, len(margin.inner_margins))
        else:
            margins.append(GeneralizedScalingMargin(blocks[start]))
            start += 1
    return margins


def _merge_leading_blocks(blocks: Sequence[ColumnBlock]) -> IndexedMargin:
    """Return the margin of the first block, or the common refinement of as many binary blocks as keep it small."""
    indices = blocks[0].column_indices
    size = blocks[0].width + 1
    cell_count = len(indices)
    if cell_count <= LARGE_TABLE_CELLS:
        return IndexedMargin(indices, size)
    merged_count = 1
    for block in blocks[1:]:
        pair_count = size * (block.width + 1)
        if block.values is not None or pair_count > _MAX_PAIRS_PER_CELL * cell_count:
            break
        pair_indices = indices * (block.width + 1) + block.column_indices
        is_occupied = np.zeros(pair_count, bool)
        is_occupied[pair_indices] = True
        joint_size = int(np.count_nonzero(is_occupied))
        if joint_size > cell_count // MIN_REDUCTION_FACTOR:
            break
        if joint_size > size or merged_count == 1:
            indices = (np.cumsum(is_occupied) - 1)[pair_indices]
            size = joint_size
        merged_count += 1
    if merged_count == 1:
        return IndexedMargin(indices, size)
    representative_cells = np.zeros(size, np.intp)
    representative_cells[indices] = np.arange(cell_count)
    inner_margins = [
        IndexedMargin(block.column_indices[representative_cells], block.width + 1) for block in blocks[:merged_count]
    ]
    return IndexedMargin(indices, size, inner_margins)


def compute_target_margins(margins: Sequence[Margin], counts: NumericArray) -> Targets:
    """Return the sums of `counts` that IPF must match."""
    targets = []
    for margin in margins:
        sums = margin.compute_sums(counts)
        targets.append(compute_target_margins(margin.inner_margins, sums) if margin.inner_margins else sums)
    return targets


def run_ipf_sweep(table: NumericArray, margins: Sequence[Margin], targets: Targets) -> tuple[NumericArray, float]:
    """Match each margin in turn. Return the new table and the largest relative change of a sum."""
    table = table.copy()
    max_change = 0.0
    for margin, target in zip(margins, targets):
        sums = margin.compute_sums(table)
        if margin.inner_margins:
            target, inner_change = run_ipf_sweep(sums, margin.inner_margins, target)
            max_change = max(max_change, inner_change)
        ratios = np.divide(target, sums, out=np.ones_like(sums), where=sums != 0)
        max_change = max(max_change, float(np.abs(ratios - 1).max()))
        margin.rescale(table, ratios)
    return table, max_change


def compute_margin_error(table: NumericArray, margins: Sequence[Margin], targets: Targets) -> float:
    """Return the sum of the absolute differences between the margins of `table` and `targets`."""
    errors = []
    for margin, target in zip(margins, targets):
        sums = margin.compute_sums(table)
        if margin.inner_margins:
            errors.append(compute_margin_error(sums, margin.inner_margins, target))
        else:
            errors.append(np.abs(sums - target).sum())
    return sum(errors)


def run_ipf(table: FloatArray, margins: Sequence[Margin], targets: Targets, max_sweeps: int) -> tuple[FloatArray, bool]:
    """Return the rescaled table and whether IPF has converged.

    It stops early if, at the observed linear rate, twice the remaining sweeps would not reach the tolerance.
    """
    changes: list[float] = []
    rate_window = max(3, max_sweeps // 20)
    while len(changes) < max_sweeps:
        table, change = run_ipf_sweep(table, margins, targets)
        has_stagnated = change < _STAGNATION_TOLERANCE and len(changes) > 0 and change >= changes[-1]
        if change < _CONVERGENCE_TOLERANCE or has_stagnated:
            return table, True
        if not change < np.inf:
            break
        changes.append(change)
        if len(changes) > 2 * rate_window and change > _STAGNATION_TOLERANCE:
            log_rate = log(change / changes[-1 - rate_window]) / rate_window
            remaining_sweeps = max_sweeps - len(changes)
            if log(change / _CONVERGENCE_TOLERANCE) + log_rate * 2 * remaining_sweeps > 0:
                break
    return table, False
