"""The mixed cells of lifted supports, by tropical homotopy with regeneration (Jensen 2016; citation unchecked).

Each support is first replaced by a simplex that contains it, and these simplices have one mixed cell. In stage k, the
lifts of simplex k increase to infinity, so that support k replaces it. A cell consists of one edge per equation. When
a third point reaches the height of an edge, the cell flips, splits in two, or merges with another.

In the kernel, `points` stacks the n supports and then the n simplices, and `block_offsets` delimits these 2n blocks.
A cell is a row of 2n point indices, followed by the age of its inverse and by its stage. `inverse` is the inverse of
the matrix whose rows are the cell's edge vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpz_mat
from numba.extending import register_jitable

from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.array_types import FloatArray, IndexArray, IntegerArray

# A sum of small rationals is taken to be zero if it cancels to this fraction of its terms.
_CANCELLATION_TOLERANCE = 1e-9
# The inverse is recomputed after n plus this many updates.
_EXTRA_UPDATES_PER_INVERSION = 10
_OPERATIONS_PER_CALL = 20_000_000
_CELLS_PER_CALL = 4096
_INITIAL_STACK_CAPACITY = 16
# A determinant is computed in doubles if Hadamard's bound has fewer digits than this.
_MAX_FLOAT_DETERMINANT_DIGITS = 10

# The last two entries of a cell.
_INVERSE_AGE = -2
_STAGE = -1
# The entries of the kernel's `counters`.
_STACK_SIZE, _CELL_COUNT, _REMAINING_STEPS = range(3)

_jitable = register_jitable(_nrt=False, error_model="numpy")


@dataclass(frozen=True)
class MixedCells:
    """`edges[c, i]` holds the two row indices into `points` of the edge of cell c in support i."""

    points: IntegerArray
    edges: IndexArray
    volumes: list[int]


@_jitable
def _subtract_with_cancellation(a: float, b: float) -> float:
    """Return a - b, or exactly zero if the difference is only rounding error."""
    return 0.0 if abs(a - b) <= _CANCELLATION_TOLERANCE * abs(a) else a - b


@_jitable
def _express_in_edge_basis(points: Any, inverse: Any, coordinates: Any, first: int, second: int) -> None:
    """Write the coordinates of points[second] - points[first] in the basis of the cell's edges."""
    n = len(coordinates)
    for i in range(n):
        coordinates[i] = 0.0
    for j in range(n):
        difference = points[first, j] - points[second, j]
        if difference != 0.0:
            for i in range(n):
                coordinates[i] = _subtract_with_cancellation(coordinates[i], difference * inverse[j, i])


@_jitable
def _update_inverse(points: Any, inverse: Any, coordinates: Any, cell: Any, equation: int) -> None:
    """Update `inverse` by a pivot step for the new edge of `equation` in `cell`. `coordinates` is workspace."""
    n = len(coordinates)
    _express_in_edge_basis(points, inverse, coordinates, cell[2 * equation], cell[2 * equation + 1])
    for j in range(n):
        ratio = inverse[j, equation] / coordinates[equation]
        if ratio != 0.0:
            for i in range(n):
                inverse[j, i] = _subtract_with_cancellation(inverse[j, i], ratio * coordinates[i])
            inverse[j, equation] = ratio


@_jitable
def _recompute_inverse(points: Any, inverse: Any, coordinates: Any, cell: Any) -> None:
    """Invert the edge matrix with partial pivoting. The rounding errors of updates would eventually mask a zero."""
    n = len(coordinates)
    for j in range(n):
        for i in range(n):
            inverse[j, i] = 1.0 if i == j else 0.0
    for i in range(n):
        _express_in_edge_basis(points, inverse, coordinates, cell[2 * i], cell[2 * i + 1])
        pivot = i
        for k in range(i, n):
            if abs(coordinates[k]) > abs(coordinates[pivot]):
                pivot = k
        for j in range(n):
            inverse[j, i], inverse[j, pivot] = inverse[j, pivot], inverse[j, i]
        _update_inverse(points, inverse, coordinates, cell, i)


@_jitable
def _find_entering_point(
    point_data: Any, lifts: Any, block_offsets: Any, cell: Any, inverse: Any, workspace: Any
) -> tuple[int, int]:
    """Return the equation and the point that first reach the height of an edge, or (-1, -1).

    This is a ratio test, since heights are linear in the homotopy parameter. `point_data` holds the points in
    compressed sparse row format, followed by three work arrays with one entry per point.
    """
    row_offsets, columns, entries, heights, rates, rate_scales = point_data
    n = len(inverse)
    stage = cell[_STAGE]
    simplex_start = block_offsets[n + stage]
    simplex_stop = block_offsets[n + stage + 1]
    # The derivative of the difference of the lifts along this stage's edge. Only the lifts of the simplex change.
    edge_rate = 0.0
    if cell[2 * stage] >= simplex_start:
        edge_rate += 1.0
    if cell[2 * stage + 1] >= simplex_start:
        edge_rate -= 1.0
    # The rows of the workspace: the differences of the lifts, the cell's inner normal, and the normal's derivative.
    for i in range(n):
        workspace[0, i] = lifts[cell[2 * i]] - lifts[cell[2 * i + 1]]
    for j in range(n):
        total = 0.0
        for i in range(n):
            total += inverse[j, i] * workspace[0, i]
        workspace[1, j] = total
        workspace[2, j] = inverse[j, stage] * edge_rate
    for start, stop in ((block_offsets[0], block_offsets[stage + 1]), (simplex_start, block_offsets[2 * n])):
        for point in range(start, stop):
            height = lifts[point]
            rate = 1.0 if simplex_start <= point < simplex_stop else 0.0
            rate_scale = 0.0
            for k in range(row_offsets[point], row_offsets[point + 1]):
                height += entries[k] * workspace[1, columns[k]]
                rate += entries[k] * workspace[2, columns[k]]
                rate_scale += entries[k] * abs(workspace[2, columns[k]])
            heights[point] = height
            rates[point] = rate
            rate_scales[point] = rate_scale
    min_ratio = np.inf
    entering_equation = -1
    entering_point = -1
    for block in range(2 * n):
        if block <= stage or block >= n + stage:
            equation = block - n if block >= n else block
            edge_point = cell[2 * equation]
            for point in range(block_offsets[block], block_offsets[block + 1]):
                approach_rate = rates[edge_point] - rates[point]
                slack = heights[point] - heights[edge_point]
                is_approaching = approach_rate > _CANCELLATION_TOLERANCE * (
                    rate_scales[edge_point] + rate_scales[point]
                )
                if is_approaching and slack < min_ratio * approach_rate and point != cell[2 * equation + 1]:
                    min_ratio = slack / approach_rate
                    entering_equation = equation
                    entering_point = point
    return entering_equation, entering_point


@Kernel
def _search_cells(
    points: Any,
    point_data: Any,
    lifts: Any,
    block_offsets: Any,
    stack: Any,
    inverses: Any,
    workspace: Any,
    output_cells: Any,
    counters: Any,
) -> None:
    """Continue the depth-first search over the cells on `stack`, whose inverses are in `inverses`.

    Return when the stack is empty or full, when `output_cells` is full, or when no steps remain.
    """
    n = points.shape[1]
    coordinates = workspace[0]
    while (
        0 < counters[_STACK_SIZE] < len(stack)
        and counters[_CELL_COUNT] < len(output_cells)
        and counters[_REMAINING_STEPS] > 0
    ):
        top = counters[_STACK_SIZE] - 1
        cell = stack[top]
        inverse = inverses[top]
        stage = cell[_STAGE]
        if stage == n:
            for k in range(2 * n):
                output_cells[counters[_CELL_COUNT], k] = cell[k]
            counters[_CELL_COUNT] += 1
            counters[_STACK_SIZE] = top
            continue
        # A stage is complete when its edge has no vertex in the simplex.
        if max(cell[2 * stage], cell[2 * stage + 1]) < block_offsets[n]:
            cell[_STAGE] += 1
            continue
        counters[_REMAINING_STEPS] -= 1
        cell[_INVERSE_AGE] += 1
        if cell[_INVERSE_AGE] > _EXTRA_UPDATES_PER_INVERSION + n:
            _recompute_inverse(points, inverse, coordinates, cell)
            cell[_INVERSE_AGE] = 0
        equation, entering_point = _find_entering_point(point_data, lifts, block_offsets, cell, inverse, workspace)
        if equation < 0:
            counters[_STACK_SIZE] = top
            continue
        first_point = cell[2 * equation]
        second_point = cell[2 * equation + 1]
        # The position of the entering point along the edge, relative to each of its vertices.
        _express_in_edge_basis(points, inverse, coordinates, first_point, entering_point)
        offset_from_first = coordinates[equation]
        offset_from_second = _subtract_with_cancellation(coordinates[equation], 1.0)
        # Of two cells that merge, only one continues.
        if (offset_from_first < 0.0 and entering_point > second_point) or (
            offset_from_second > 0.0 and entering_point > first_point
        ):
            counters[_STACK_SIZE] = top
            continue
        replaces_second = offset_from_first > 0.0
        replaces_first = offset_from_second < 0.0
        if replaces_first and replaces_second:
            # The cell splits, so push a copy.
            for k in range(2 * n + 2):
                stack[top + 1, k] = cell[k]
            for j in range(n):
                for k in range(n):
                    inverses[top + 1, j, k] = inverse[j, k]
            counters[_STACK_SIZE] += 1
        if replaces_second:
            cell[2 * equation + 1] = entering_point
            _update_inverse(points, inverse, coordinates, cell, equation)
        if replaces_first:
            top = counters[_STACK_SIZE] - 1
            stack[top, 2 * equation] = entering_point
            _update_inverse(points, inverses[top], coordinates, stack[top], equation)


def compute_mixed_cells(
    supports: Sequence[IntegerArray],
    lifts: Sequence[FloatArray],
    generator: np.random.Generator,
    max_operations: float = np.inf,
    poll_cancellation: Callable[[], object] = lambda: None,
) -> MixedCells | None:
    """Return the lower mixed cells for the generic `lifts`, or None if that takes more than `max_operations`."""
    n = len(supports)
    degrees = np.array([max(1, support.sum(axis=1).max()) for support in supports])
    # In simplex i, the edge from the origin to vertex i + 1 is the lowest. These edges form the initial cell.
    simplex_lifts = 0.5 + generator.random((n, n + 1))
    simplex_lifts[:, 0] = 0
    simplex_lifts[np.arange(n), np.arange(n) + 1] = 0
    simplices = [degree * np.eye(n + 1, n, -1, np.int64) for degree in degrees]
    blocks = [*supports, *simplices]
    points = np.vstack(blocks).astype(float)
    block_offsets = np.cumsum([0, *map(len, blocks)])
    all_lifts = np.concatenate([*lifts, (simplex_lifts * degrees[:, None]).ravel()])
    rows, columns = np.nonzero(points)
    row_offsets = np.searchsorted(rows, np.arange(len(points) + 1))
    point_data = (row_offsets, np.ascontiguousarray(columns), points[rows, columns], *np.zeros((3, len(points))))

    stack = np.zeros((_INITIAL_STACK_CAPACITY, 2 * n + 2), np.int64)
    inverses = np.zeros((_INITIAL_STACK_CAPACITY, n, n))
    simplex_origins = block_offsets[n:-1]
    stack[0, : 2 * n] = np.column_stack([simplex_origins, simplex_origins + 1 + np.arange(n)]).ravel()
    inverses[0] = np.diag(1 / degrees)
    counters = np.zeros(3, np.int64)
    counters[_STACK_SIZE] = 1
    workspace = np.zeros((3, n))
    cell_batches = []
    operations_per_step = len(rows) + len(points) + 3 * n * n
    remaining_operations = max_operations
    while counters[_STACK_SIZE]:
        if remaining_operations <= 0:
            return None
        poll_cancellation()
        if counters[_STACK_SIZE] == len(stack):
            stack = np.concatenate([stack, stack])
            inverses = np.concatenate([inverses, inverses])
        cells = np.empty((_CELLS_PER_CALL, 2 * n), np.int64)
        max_steps = 1 + int(min(remaining_operations, _OPERATIONS_PER_CALL)) // operations_per_step
        counters[_CELL_COUNT] = 0
        counters[_REMAINING_STEPS] = max_steps
        search_kernel = _search_cells.get_dispatcher()
        search_kernel(points, point_data, all_lifts, block_offsets, stack, inverses, workspace, cells, counters)
        cell_batches.append(cells[: counters[_CELL_COUNT]].copy())
        remaining_operations -= (max_steps - counters[_REMAINING_STEPS]) * operations_per_step
    edges = np.concatenate(cell_batches).reshape(-1, n, 2)
    support_points = np.vstack(supports)
    return MixedCells(support_points, edges, _compute_volumes(support_points, edges))


def _compute_volumes(points: IntegerArray, edges: IndexArray) -> list[int]:
    """Return the absolute determinant of each cell: in doubles if Hadamard's bound permits, and otherwise exactly."""
    volumes: list[int] = []
    for start in range(0, len(edges), _CELLS_PER_CALL):
        matrices = np.diff(points[edges[start : start + _CELLS_PER_CALL]], axis=2)[:, :, 0]
        fits_in_double = np.log10(np.linalg.norm(matrices, axis=2)).sum(axis=1) < _MAX_FLOAT_DETERMINANT_DIGITS
        batch_volumes = np.empty(len(matrices), object)
        batch_volumes[fits_in_double] = np.abs(np.linalg.det(matrices[fits_in_double])).round().astype(int).tolist()
        for index in np.flatnonzero(~fits_in_double):
            batch_volumes[index] = abs(int(fmpz_mat(matrices[index].tolist()).det()))
        volumes += batch_volumes.tolist()
    return volumes
