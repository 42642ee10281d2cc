"""Row and column scaling of matrices, so that the units of equations and unknowns do not affect ranks or eigenvalues.

The method is Ruiz's iteration in the maximum norm. It runs on logarithms, so no intermediate value overflows.
"""

from typing import NamedTuple

import numpy as np
from flint import arb

from homotopy_ml.array_types import FloatArray, NumericArray, ObjectArray

# Each iteration halves the logarithms of the norms, so these cover the range of doubles.
_ITERATION_COUNT = 12
# A unit diagonal already removes the units from a symmetric matrix.
_SYMMETRIC_ITERATION_COUNT = 3
# A diagonal entry below 2 to this power is too close to underflow to serve as a scale.
_MIN_DOUBLE_EXPONENT = -996


class Equilibration(NamedTuple):
    """The scaled `matrices` R A C, and the diagonals of R and C."""

    matrices: NumericArray
    row_scales: NumericArray
    column_scales: NumericArray


@np.errstate(all="ignore")
def equilibrate(matrices: NumericArray, *, symmetric: bool = False) -> Equilibration:
    """Scale matrices of shape (..., rows, columns) so that each nonzero row and column has a maximum norm of about 1.

    The entries are real or complex doubles, of which NaN counts as zero, or Arb balls, of which those that contain
    zero do not affect the scales. If `symmetric`, the iteration starts from a unit diagonal and R equals C, which
    preserves the inertia.
    """
    if matrices.dtype == object:
        exponents = _compute_exponents(_get_ball_exponents(matrices), symmetric, -np.inf)
        row_scales, column_scales = map(_to_powers_of_two, exponents)
    else:
        matrices = np.nan_to_num(matrices, posinf=1e300, neginf=-1e300)
        exponents = _compute_exponents(np.log2(np.abs(matrices)), symmetric, _MIN_DOUBLE_EXPONENT)
        row_scales, column_scales = map(np.exp2, exponents)
    scaled = matrices * row_scales[..., :, None] * column_scales[..., None, :]
    return Equilibration(scaled if scaled.dtype == object else np.nan_to_num(scaled), row_scales, column_scales)


def _compute_exponents(log_moduli: FloatArray, symmetric: bool, min_exponent: float) -> tuple[FloatArray, FloatArray]:
    """Return the base-2 logarithms of the row and column scales, from those of the entries' moduli."""
    if symmetric:
        diagonals = np.diagonal(log_moduli, axis1=-2, axis2=-1)
        rows = np.where(diagonals > min_exponent, -diagonals / 2, 0)
        columns = rows
    else:
        rows = np.zeros(log_moduli.shape[:-1])
        columns = np.zeros((*log_moduli.shape[:-2], log_moduli.shape[-1]))
    for _ in range(_SYMMETRIC_ITERATION_COUNT if symmetric else _ITERATION_COUNT):
        scaled = log_moduli + rows[..., :, None] + columns[..., None, :]
        rows = rows - _compute_half_log_norms(scaled, -1)
        columns = rows if symmetric else columns - _compute_half_log_norms(scaled, -2)
    return rows, columns


def _compute_half_log_norms(log_moduli: FloatArray, axis: int) -> FloatArray:
    log_norms = log_moduli.max(axis=axis, initial=-np.inf)
    return np.where(np.isfinite(log_norms), log_norms / 2, 0)


def _get_ball_exponents(balls: ObjectArray) -> FloatArray:
    """Return the binary exponent of each midpoint, or -inf for a ball that contains zero or is not finite."""

    def get_exponent(ball: arb) -> float:
        if not (ball.is_finite() and (ball > 0 or ball < 0)):
            return -np.inf
        mantissa, exponent = ball.mid().man_exp()
        return int(exponent) + mantissa.bit_length()

    return np.frompyfunc(get_exponent, 1, 1)(balls).astype(float)


def _to_powers_of_two(exponents: FloatArray) -> ObjectArray:
    return np.frompyfunc(lambda exponent: arb(2) ** round(exponent), 1, 1)(exponents)
