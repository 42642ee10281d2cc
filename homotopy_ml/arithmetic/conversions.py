"""Conversions between fractions, python-flint's exact and ball types, mpmath numbers and NumPy object arrays."""

from contextlib import AbstractContextManager
from fractions import Fraction
from math import log2
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from homotopy_ml.algebra.exact_numbers import to_fmpq
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.array_types import (
    NumericArray,
    ObjectArray,
)

EPSILON = float(np.finfo(float).eps)


def use_precision(bits: int) -> AbstractContextManager[None]:
    """Set the working precision of Arb inside a `with` block."""
    return ArbLevel(bits).use_precision()


def count_bits(digits: int) -> int:
    """Return the number of bits that holds `digits` decimal digits."""
    return int(digits * log2(10)) + 1


def to_arb(value: Any) -> arb:
    """Enclose a rational, floating-point or mpmath number at the working precision."""
    if isinstance(value, Fraction | np.integer):
        return arb(to_fmpq(value))
    return arb(value)


def to_mpf(value: Any, context: Any) -> Any:
    """Round a rational number, or the midpoint of a ball, to the precision of the mpmath `context`."""
    if isinstance(value, arb):
        mantissa, exponent = value.mid().man_exp()
        return context.ldexp(int(mantissa), int(exponent))
    return context.mpf(value.numerator) / value.denominator


def to_arb_array(values: Any) -> ObjectArray:
    """Apply `to_arb` to each element of an array or a nested list."""
    return np.frompyfunc(to_arb, 1, 1)(np.array(values, object))


def to_mpf_array(values: ObjectArray, context: Any) -> ObjectArray:
    """Apply `to_mpf` to each element of `values`."""
    return np.frompyfunc(lambda value: to_mpf(value, context), 1, 1)(values)


def to_fmpq_matrix(matrix: NumericArray) -> fmpq_mat:
    """Convert a 2-D array of integers, fractions or doubles exactly."""
    return fmpq_mat(*matrix.shape, [to_fmpq(value) for value in matrix.flat])


def to_arb_matrix(matrix: ObjectArray) -> arb_mat:
    """Convert a 2-D array of balls, or a 1-D array as one column."""
    column_count = matrix.shape[1] if matrix.ndim == 2 else 1
    return arb_mat(len(matrix), column_count, matrix.ravel().tolist())


def to_object_array(matrix: Any) -> ObjectArray:
    """Convert a python-flint matrix to a 2-D object array of its entries."""
    return np.fromiter(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols())


def solve_equilibrated(matrix: ObjectArray, right_side: ObjectArray) -> ObjectArray:
    """Enclose the solution of a positive definite system of balls. It is NaN if the precision is too low.

    Arb bounds errors in a norm, so the matrix is first equilibrated.
    """
    if not len(matrix):
        return right_side
    scaled_matrix, scales, _ = equilibrate(matrix, symmetric=True)
    scaled_right_side = to_arb_matrix(right_side.reshape(len(right_side), -1) * scales[:, None])
    solution = to_arb_matrix(scaled_matrix).solve(scaled_right_side, nonstop=True)
    return (to_object_array(solution) * scales[:, None]).reshape(right_side.shape)


def compute_whitening(matrix: ObjectArray) -> ObjectArray | None:
    """Return the inverse of the Cholesky factor, or None unless the balls show that `matrix` is positive definite."""
    size = len(matrix)
    rows = np.hstack([matrix, to_arb_array(np.eye(size))])
    for index in range(size):
        if not rows[index, index] > 0:
            return None
        active = slice(index, size + index + 1)
        rows[index, active] /= rows[index, index].sqrt()
        rows[index + 1 :, active] -= np.outer(rows[index, index + 1 : size], rows[index, active])
    return rows[:, size:]
