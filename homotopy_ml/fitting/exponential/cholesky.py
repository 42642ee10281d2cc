"""Cholesky factorisation of Gram matrices, for log-linear and linear concentration models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from homotopy_ml.arithmetic.conversions import EPSILON
from homotopy_ml.array_types import FloatArray, IndexArray

# Up to this size NumPy's general solver is as fast as a triangular one, and SciPy need not be imported.
_MAX_NUMPY_SIZE = 64
# The number of columns per block in `find_independent_columns`.
_BLOCK_SIZE = 64
# A pivot of a Gram matrix with unit diagonal is a squared sine, and rounding leaves it below this if it should be 0.
_ZERO_PIVOT_TOLERANCE = 1e-9
# A pivot below this fraction of its diagonal entry keeps only about five digits in doubles.
_MIN_RELATIVE_PIVOT = 1e-11
# The ridge terms that keep a factor nonsingular: relative to the Gram matrix's diagonal, relative to the column norms
# of its root, and absolute for a zero column.
_GRAM_RIDGE = 1e-13
_ROOT_RIDGE = 1e-16
_ABSOLUTE_RIDGE = 1e-290


@dataclass(frozen=True, eq=False)
class CholeskyFactor:
    """A positive definite matrix G = L L', stored as the lower triangular matrix `lower`."""

    lower: FloatArray

    def solve(self, right_side: FloatArray) -> FloatArray:
        """Solve G x = `right_side`, which is a vector or a matrix."""
        if len(self.lower) <= _MAX_NUMPY_SIZE:
            return np.linalg.solve(self.lower.T, np.linalg.solve(self.lower, right_side))
        from scipy.linalg import cho_solve

        return cho_solve((self.lower.T, False), right_side, check_finite=False)

    def bound_error(self) -> float:
        """Bound the rounding error of the factorisation, relative to the least eigenvalue of the scaled matrix.

        Below 1, the matrix that was factorised is positive definite. The backward error of Cholesky's method is at most
        size^2 eps for a unit diagonal (Higham, Accuracy and Stability of Numerical Algorithms, chapter 10; unchecked).
        """
        with np.errstate(all="ignore"):
            scaled_deviations = self._deviations * np.linalg.norm(self.lower, axis=1)
            bound = float((len(self.lower) + 4) ** 2 * EPSILON * (scaled_deviations**2).sum())
        return bound if bound < np.inf else np.inf

    @cached_property
    def _deviations(self) -> FloatArray:
        if not self.lower.diagonal().all():
            return np.full(len(self.lower), np.inf)
        return _compute_column_norms(invert_lower_triangle(self.lower))

    def compute_standard_deviations(self, combinations: FloatArray | None = None) -> FloatArray:
        """Return sqrt(diag(C' G^-1 C)) for the matrix `combinations` C, which is the identity by default."""
        if combinations is None:
            return self._deviations
        return _compute_column_norms(invert_lower_triangle(self.lower) @ combinations)


def _compute_column_norms(matrix: FloatArray) -> FloatArray:
    """Return the 2-norms of the columns. `matrix` is scaled in place, so that no square overflows or underflows."""
    max_magnitudes = np.maximum(matrix.max(axis=0, initial=1e-300), -matrix.min(axis=0, initial=0))
    matrix /= max_magnitudes
    return max_magnitudes * np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def invert_lower_triangle(lower: FloatArray) -> FloatArray:
    """Invert a nonsingular lower triangular matrix."""
    if len(lower) <= _MAX_NUMPY_SIZE:
        return np.linalg.inv(lower.T).T
    from scipy.linalg.lapack import dtrtri

    return dtrtri(lower, lower=True)[0]


def factorize_gram(gram: FloatArray, compute_root: Callable[[], FloatArray | None]) -> CholeskyFactor:
    """Return the Cholesky factor of `gram`, with a small ridge term if it is nearly singular.

    `compute_root` is called only in that case. It returns a matrix X with X'X = `gram`, or None. The QR factorisation
    of X keeps the digits that forming X'X loses.
    """
    try:
        lower = np.linalg.cholesky(gram)
        if (lower.diagonal() ** 2 > _MIN_RELATIVE_PIVOT * gram.diagonal()).all():
            return CholeskyFactor(lower)
    except np.linalg.LinAlgError:
        pass
    ridge_scales = gram.diagonal() + _ABSOLUTE_RIDGE
    root = compute_root()
    if root is None:
        return CholeskyFactor(np.linalg.cholesky(gram + np.diag(_GRAM_RIDGE * ridge_scales)))
    regularized_root = np.vstack([root, np.diag(_ROOT_RIDGE * np.sqrt(ridge_scales))])
    return CholeskyFactor(np.transpose(np.linalg.qr(regularized_root, "r")))


def find_independent_columns(gram: FloatArray) -> tuple[IndexArray, CholeskyFactor]:
    """Return the leftmost columns that span the others, and the Cholesky factor of their Gram matrix.

    The method is a blocked Cholesky factorisation that skips each vanishing pivot.
    """
    size = len(gram)
    min_pivots = _ZERO_PIVOT_TOLERANCE * gram.diagonal()
    lower = np.zeros((size, size))
    independent_columns: list[int] = []
    for start in range(0, size, _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, size)
        rank = len(independent_columns)
        panel = gram[start:, start:stop] - lower[start:, :rank] @ lower[start:stop, :rank].T
        block_columns, block_factor = _factorize_diagonal_block(panel[: stop - start], min_pivots[start:stop])
        if block_columns:
            lower[start:, rank : rank + len(block_columns)] = panel[:, block_columns] @ np.linalg.inv(block_factor).T
            independent_columns += [start + column for column in block_columns]
    factor = CholeskyFactor(np.tril(lower[independent_columns, : len(independent_columns)]))
    return np.array(independent_columns, np.intp), factor


def _factorize_diagonal_block(block: FloatArray, min_pivots: FloatArray) -> tuple[list[int], FloatArray]:
    """Return the columns whose pivots exceed `min_pivots`, and the Cholesky factor of `block` on those columns."""
    try:
        lower = np.linalg.cholesky(block)
        if (lower.diagonal() ** 2 > min_pivots).all():
            return list(range(len(block))), lower
    except np.linalg.LinAlgError:
        pass
    lower = np.zeros_like(block)
    pivot_columns: list[int] = []
    for index, min_pivot in enumerate(min_pivots):
        column = block[index:, index] - lower[index:] @ lower[index]
        if column[0] > min_pivot:
            lower[index:, index] = column / np.sqrt(column[0])
            pivot_columns.append(index)
    return pivot_columns, lower[pivot_columns][:, pivot_columns]
