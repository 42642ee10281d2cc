"""LU factorization with scaled threshold pivoting. Each lane selects its pivots independently.

A matrix is stored in `memory` by rows from `matrix_slot`, with `row_stride` slots from one row to the next. `reals` is
an array of real numbers, into which `weights_slot` and `pivots_slot` point.
"""

from typing import Any

from homotopy_ml.arithmetic.primitives import abs1, invert, jitable, subtract_product, to_bitmask, where

# A swap costs all lanes a pass over two rows, so the diagonal entry is the pivot unless another exceeds it by this
# factor.
_PIVOT_THRESHOLD = 16.0


@jitable
def solve_augmented(
    memory: Any,
    matrix_slot: int,
    n: int,
    row_stride: int,
    column_count: int,
    reals: Any,
    weights_slot: int,
    pivots_slot: int,
) -> None:
    """Overwrite B with A^-1 B in the n by `column_count` matrix [A B]. See `factorize_matrix` for the rest."""
    factorize_matrix(memory, matrix_slot, n, row_stride, reals, weights_slot, pivots_slot)
    for column in range(n, column_count):
        solve_factorized(memory, matrix_slot, n, row_stride, reals, pivots_slot, matrix_slot + column, row_stride)


@jitable
def factorize_matrix(
    memory: Any, matrix_slot: int, n: int, row_stride: int, reals: Any, weights_slot: int, pivots_slot: int
) -> None:
    """Overwrite the n by n matrix with L and U. U has a unit diagonal, and the diagonal of L is stored as reciprocals.

    `reals[weights_slot + j]` is the scale of unknown j. Pivots are compared after scaling rows and columns, so they do
    not depend on the units of the equations or the unknowns. `reals[pivots_slot + k]` holds the scale of row k until
    step k, and afterwards the index of the row that step k swapped with it.
    """
    for i in range(n):
        row_norm = abs1(memory[matrix_slot + i * row_stride]) * reals[weights_slot]
        for j in range(1, n):
            row_norm = row_norm + abs1(memory[matrix_slot + i * row_stride + j]) * reals[weights_slot + j]
        reals[pivots_slot + i] = invert(row_norm)
    for k in range(n):
        pivot_row_slot = matrix_slot + k * row_stride
        _select_pivot(memory, matrix_slot, n, row_stride, reals, pivots_slot, k)
        _swap_rows(memory, matrix_slot, row_stride, n, reals[pivots_slot + k], k)
        reciprocal = invert(memory[pivot_row_slot + k])
        memory[pivot_row_slot + k] = reciprocal
        for j in range(k + 1, n):
            memory[pivot_row_slot + j] = memory[pivot_row_slot + j] * reciprocal
        for i in range(k + 1, n):
            row_slot = matrix_slot + i * row_stride
            factor = memory[row_slot + k]
            if to_bitmask(abs1(factor) > 0.0):
                for j in range(k + 1, n):
                    memory[row_slot + j] = subtract_product(factor, memory[pivot_row_slot + j], memory[row_slot + j])


@jitable
def solve_factorized(
    memory: Any,
    matrix_slot: int,
    n: int,
    row_stride: int,
    reals: Any,
    pivots_slot: int,
    vector_slot: int,
    vector_stride: int,
) -> None:
    """Solve in place, given the result of `factorize_matrix`. Entry i is at `vector_slot + i * vector_stride`."""
    # Forward substitution with L.
    for k in range(n):
        _swap_rows(memory, vector_slot, vector_stride, 1, reals[pivots_slot + k], k)
        row_slot = matrix_slot + k * row_stride
        entry = memory[vector_slot + k * vector_stride]
        for j in range(k):
            entry = subtract_product(memory[row_slot + j], memory[vector_slot + j * vector_stride], entry)
        memory[vector_slot + k * vector_stride] = entry * memory[row_slot + k]
    # Back substitution with U.
    for k in range(n - 2, -1, -1):
        row_slot = matrix_slot + k * row_stride
        entry = memory[vector_slot + k * vector_stride]
        for j in range(n - 1, k, -1):
            entry = subtract_product(memory[row_slot + j], memory[vector_slot + j * vector_stride], entry)
        memory[vector_slot + k * vector_stride] = entry


@jitable
def _select_pivot(memory: Any, matrix_slot: int, n: int, row_stride: int, reals: Any, pivots_slot: int, k: int) -> None:
    """Replace the scale of row k by the index of the pivot row, and move that scale to the pivot row's entry."""
    row_scale = reals[pivots_slot + k]
    max_magnitude = abs1(memory[matrix_slot + k * row_stride + k]) * row_scale * _PIVOT_THRESHOLD
    # The mask is false in all lanes, so this broadcasts k.
    pivot_index = where(max_magnitude < max_magnitude, max_magnitude, float(k))
    for i in range(k + 1, n):
        magnitude = abs1(memory[matrix_slot + i * row_stride + k]) * reals[pivots_slot + i]
        is_larger = max_magnitude < magnitude
        max_magnitude = where(is_larger, magnitude, max_magnitude)
        pivot_index = where(is_larger, float(i), pivot_index)
    reals[pivots_slot + k] = pivot_index
    if to_bitmask(pivot_index > float(k)):
        for i in range(k + 1, n):
            reals[pivots_slot + i] = where(_is_equal_to_index(pivot_index, i), row_scale, reals[pivots_slot + i])


@jitable
def _swap_rows(memory: Any, matrix_slot: int, row_stride: int, column_count: int, pivot_index: Any, k: int) -> None:
    """Swap the rows k and `pivot_index` in each lane."""
    pending_lanes = to_bitmask(pivot_index > float(k))
    i = k
    while pending_lanes:
        i += 1
        is_pivot_row = _is_equal_to_index(pivot_index, i)
        if to_bitmask(is_pivot_row):
            pending_lanes -= to_bitmask(is_pivot_row)
            for j in range(column_count):
                upper_slot = matrix_slot + k * row_stride + j
                lower_slot = matrix_slot + i * row_stride + j
                upper_entry = memory[upper_slot]
                lower_entry = memory[lower_slot]
                memory[upper_slot] = where(is_pivot_row, lower_entry, upper_entry)
                memory[lower_slot] = where(is_pivot_row, upper_entry, lower_entry)


@jitable
def _is_equal_to_index(value: Any, index: int) -> Any:
    return (value <= float(index)) & (value >= float(index))
