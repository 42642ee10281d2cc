"""Exact linear algebra on NumPy object arrays of rational numbers."""

from math import lcm

import numpy as np
from flint import fmpz_mat, nmod_mat

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.pivots import find_pivot_columns, find_pivots
from homotopy_ml.arithmetic.conversions import to_fmpq_matrix, to_object_array
from homotopy_ml.array_types import IndexArray, NumericArray, ObjectArray

# The rank modulo a prime is a lower bound on the rank, whichever prime it is.
_PRIME = 2**61 - 1


def clear_denominators(matrix: ObjectArray) -> ObjectArray:
    """Return each row times the least common multiple of its denominators, in Python integers."""
    integers = np.zeros(matrix.shape, object)
    for index, row in enumerate(matrix):
        columns = np.flatnonzero(row)
        denominator = lcm(*(entry.denominator for entry in row[columns]))
        integers[index, columns] = [int(entry * denominator) for entry in row[columns]]
    return integers


def to_fmpz_matrix(integers: NumericArray) -> fmpz_mat:
    return fmpz_mat(*integers.shape, integers.ravel().tolist())


def find_independent_rows(integers: ObjectArray) -> list[int]:
    """Return rows that are linearly independent. They are a maximal such set unless the prime divides a minor."""
    return find_pivot_columns(nmod_mat(to_fmpz_matrix(integers.T), _PRIME))


def compute_echelon_form(matrix: ObjectArray) -> tuple[ObjectArray, IndexArray]:
    """Return the nonzero rows of the reduced row echelon form, as fractions, and the pivot column of each."""
    echelon, rank = to_fmpq_matrix(matrix).rref()
    rows = np.frompyfunc(to_fraction, 1, 1)(to_object_array(echelon)[:rank])
    return rows, np.array(find_pivots(echelon, rank), np.intp)


def compute_kernel(matrix: ObjectArray) -> tuple[ObjectArray, IndexArray]:
    """Return a basis of the right kernel in rows, and the free columns, on which that basis is the identity."""
    rows, pivots = compute_echelon_form(matrix)
    free_columns = np.delete(np.arange(matrix.shape[1]), pivots)
    kernel = np.zeros((len(free_columns), matrix.shape[1]), object)
    kernel[:, pivots] = -rows[:, free_columns].T
    kernel[np.arange(len(free_columns)), free_columns] = 1
    return kernel, free_columns


def multiply_exactly(left: ObjectArray, right: ObjectArray) -> ObjectArray:
    return np.frompyfunc(to_fraction, 1, 1)(to_object_array(to_fmpq_matrix(left) * to_fmpq_matrix(right)))


def invert_exactly(matrix: ObjectArray) -> ObjectArray:
    return np.frompyfunc(to_fraction, 1, 1)(to_object_array(to_fmpq_matrix(matrix).inv()))


def is_positive_semidefinite(matrix: ObjectArray) -> bool:
    """Test a symmetric matrix A, which is semidefinite if and only if det(x I + A) has no negative coefficient."""
    return all(coefficient >= 0 for coefficient in (-to_fmpq_matrix(matrix)).charpoly().coeffs())


def is_positive_definite(matrix: ObjectArray) -> bool:
    """Test a symmetric matrix A, which is definite if and only if all coefficients of det(x I + A) are positive."""
    return all(coefficient > 0 for coefficient in (-to_fmpq_matrix(matrix)).charpoly().coeffs())
