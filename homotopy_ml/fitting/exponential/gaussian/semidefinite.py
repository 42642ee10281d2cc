"""Decide whether a rational space of symmetric matrices contains a nonzero positive semidefinite one, with a proof.

It does if and only if log det(D + V) is unbounded for V in the space, where D is any positive definite matrix. A Newton
decrement below 1 proves that the function is bounded. Otherwise the iterates diverge toward a semidefinite matrix of
maximal rank, which is recovered in fractions and checked exactly.

A space is given by an object array of rational numbers with the shape (matrix count, size, size).
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

import numpy as np

from homotopy_ml.array_types import ObjectArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.fitting.exact_matrices import (
    compute_echelon_form,
    compute_kernel,
    is_positive_definite,
    is_positive_semidefinite,
    multiply_exactly,
)
from homotopy_ml.fitting.exponential.gaussian.affine_space import SparseVector
from homotopy_ml.fitting.exponential.gaussian.precise_log_det import DeterminantProblem, generate_precise_iterates

# An iterate is at least about twice the previous one, so this recovers kernels with entries of 15 digits or more.
_MAX_STEPS = 400
# Only the comparison of the Newton decrement with 1 matters, so a few digits suffice.
_DECREMENT_DIGITS = 3


def combine_matrices(weights: ObjectArray, matrices: ObjectArray) -> ObjectArray:
    """Return one linear combination of `matrices` per row of `weights`."""
    size = matrices.shape[1]
    return multiply_exactly(weights, matrices.reshape(len(matrices), size * size)).reshape(-1, size, size)


def _restrict_to_kernel(matrices: ObjectArray, vectors: ObjectArray) -> ObjectArray:
    """Return the subspace whose matrices map each row of `vectors` to zero."""
    matrix_count, size, _ = matrices.shape
    images = multiply_exactly(matrices.reshape(matrix_count * size, size), vectors.T)
    images = images.reshape(matrix_count, size * len(vectors))
    return combine_matrices(compute_kernel(images.T)[0], matrices)


def _to_sparse_triangle(matrix: ObjectArray) -> SparseVector:
    return {(i, j): matrix[i, j] for i, j in np.argwhere(matrix).tolist() if i <= j}


def _generate_diverging_weights(matrices: ObjectArray, scales: ObjectArray) -> Iterator[tuple[ObjectArray, bool]]:
    """Yield the weights of each Newton iterate V for log det(diag(scales) + V), and whether it proves boundedness.

    The weights have shape (1, matrix count). Raise HomotopyError after _MAX_STEPS iterates.
    """
    size = len(scales)
    directions = [_to_sparse_triangle(matrix) for matrix in matrices]
    constant = {(index, index): scale for index, scale in enumerate(scales)}
    problem = DeterminantProblem(constant, directions, np.zeros((size, size), object))
    for iterate in islice(generate_precise_iterates(problem, [0] * len(matrices), _DECREMENT_DIGITS), _MAX_STEPS):
        yield iterate.x[None], iterate.decrement < 1
    raise HomotopyError(
        f"the existence of the estimate is undecided: {_MAX_STEPS} Newton steps on a degenerate semidefinite program "
        "gave no rational certificate"
    )


def find_definite_combination(matrices: ObjectArray, scales: ObjectArray) -> ObjectArray:
    """Return the weights of a positive definite combination of independent `matrices`. One must exist.

    `scales` holds a typical value of each diagonal entry, which only affects the number of steps.
    """
    candidates = (weights for weights, _ in _generate_diverging_weights(matrices, scales))
    return next(weights[0] for weights in candidates if is_positive_definite(combine_matrices(weights, matrices)[0]))


def find_semidefinite_matrix(matrices: ObjectArray, scales: ObjectArray) -> ObjectArray | None:
    """Return a nonzero positive semidefinite combination of independent `matrices`, or None if there is none.

    `scales` is as for `find_definite_combination`. Raise HomotopyError if neither is proved.
    """
    matrices = _remove_zero_diagonals(matrices)
    matrix_count, size, _ = matrices.shape
    if matrix_count == 0:
        return None
    # The blocks on the pivot columns have no common kernel. A matrix is semidefinite if and only if its block is.
    pivots = compute_echelon_form(matrices.reshape(matrix_count * size, size))[1]
    blocks = matrices[:, pivots][:, :, pivots]
    if matrix_count == 1:
        for sign in (1, -1):
            if is_positive_semidefinite(sign * blocks[0]):
                return sign * matrices[0]
        return None
    tried_kernels = set()
    for weights, is_bounded in _generate_diverging_weights(blocks, scales[pivots]):
        if is_bounded:
            break
        (block,) = combine_matrices(weights, blocks)
        if block.any() and is_positive_semidefinite(block):
            return combine_matrices(weights, matrices)[0]
        block_kernel = _guess_limit_kernel(block, scales[pivots])
        if not len(block_kernel) or tuple(block_kernel.flat) in tried_kernels:
            continue
        tried_kernels.add(tuple(block_kernel.flat))
        kernel = np.zeros((len(block_kernel), size), object)
        kernel[:, pivots] = block_kernel
        semidefinite_matrix = find_semidefinite_matrix(_restrict_to_kernel(matrices, kernel), scales)
        if semidefinite_matrix is not None:
            return semidefinite_matrix
    return None


def _remove_zero_diagonals(matrices: ObjectArray) -> ObjectArray:
    """Return a subspace with the same semidefinite matrices: those vanish in each row with a zero diagonal entry."""
    while True:
        is_nonzero = np.asarray(matrices.astype(bool).any(axis=0))
        is_forced_zero = is_nonzero.any(axis=0) & ~is_nonzero.diagonal()
        if not is_forced_zero.any():
            return matrices
        matrices = _restrict_to_kernel(matrices, np.eye(len(is_forced_zero), dtype=object)[is_forced_zero])


def _guess_limit_kernel(matrix: ObjectArray, scales: ObjectArray) -> ObjectArray:
    """Return rational vectors near the kernel of the limit of diverging iterates, of which `matrix` is one.

    With the growth g of `matrix` relative to `scales`, Gauss-Jordan elimination with diagonal pivoting stops at pivots
    below g^(3/4). Its entries then have errors of about g^(-1/2), which determines denominators up to about g^(1/4).
    """
    growth_bits = int(max(matrix.diagonal() / scales)).bit_length()
    threshold = 2 ** (3 * growth_bits // 4)
    rows = matrix * Fraction(1)
    pivots: list[int] = []
    free_indices = list(range(len(matrix)))
    while free_indices:
        pivot = max(free_indices, key=lambda index: rows[index, index] / scales[index])
        if rows[pivot, pivot] < threshold * scales[pivot]:
            break
        pivot_row = rows[pivot] / rows[pivot, pivot]
        rows -= np.outer(rows[:, pivot], pivot_row)
        rows[pivot] = pivot_row
        pivots.append(pivot)
        free_indices.remove(pivot)
    kernel = np.eye(len(matrix), dtype=object)[free_indices]
    for pivot in pivots:
        kernel[:, pivot] = [-entry.limit_denominator(2 ** (growth_bits // 5)) for entry in rows[pivot, free_indices]]
    return kernel
