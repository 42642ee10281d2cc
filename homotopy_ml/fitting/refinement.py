"""Iterative refinement of an estimate to many digits, and rational reconstruction from those digits."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import log2
from typing import Any

import numpy as np

from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.arithmetic.precision import MpmathLevel, get_mpmath_level
from homotopy_ml.array_types import (
    FloatArray,
    ObjectArray,
)
from homotopy_ml.fitting.estimate import HighPrecisionEstimate

_GUARD_DIGITS = 40
_RANK_TOLERANCE = 1e-13
# The residual must fall by this factor in each window of steps. Near a double root it falls by 4 per step, so by 64.
REGULAR_REDUCTION = 100.0
SINGULAR_REDUCTION = 2.0
_PROGRESS_WINDOW = 3
# A fraction is accepted if it matches this many digits more than its numerator and denominator have together.
_CONFIRMATION_DIGITS = 30
# A fraction with a larger denominator that equals a double is taken to be an unrefined double.
_MAX_DYADIC_DENOMINATOR = 2**40


def get_working_precision(digits: int) -> MpmathLevel:
    """Return the mpmath precision level for results with `digits` correct digits."""
    return get_mpmath_level(int((digits + _GUARD_DIGITS) * log2(10)))


def is_converging(residual_norms: Sequence[Any], min_reduction: float) -> bool:
    """Return whether the residual of an iteration fell by `min_reduction` in the last window of steps."""
    if len(residual_norms) <= _PROGRESS_WINDOW:
        return True
    return bool(residual_norms[-1] * min_reduction < residual_norms[-1 - _PROGRESS_WINDOW])


@np.errstate(all="ignore")
def refine_zero(
    compute_residual: Callable[[ObjectArray], ObjectArray], jacobian: FloatArray, start: FloatArray, digits: int
) -> ObjectArray | None:
    """Refine `start` to a zero with `digits` digits by the chord method. Return None if the residual stagnates.

    `compute_residual` maps real mpmath numbers of `get_working_precision(digits)`. Its `jacobian` is in doubles and is
    never updated, so each step gains about ten digits. The pseudo-inverse allows redundant unknowns.
    """
    if not np.isfinite(jacobian).all():
        return None
    context = get_working_precision(digits).context
    scaled_jacobian, row_scales, column_scales = equilibrate(jacobian)
    scaled_inverse = np.linalg.pinv(scaled_jacobian, _RANK_TOLERANCE)
    inverse = column_scales[:, None] * scaled_inverse * row_scales
    tolerance = context.mpf(10) ** -(digits + _GUARD_DIGITS // 2)

    point = np.array([context.mpf(float(x)) for x in start], object)
    norms: list[Any] = []
    while is_converging(norms, REGULAR_REDUCTION):
        residual = compute_residual(point)
        residual_norm = max((abs(value) * float(scale) for value, scale in zip(residual, row_scales)), default=0)
        point_norm = max((abs(x) / float(scale) for x, scale in zip(point, column_scales)), default=0)
        if residual_norm <= tolerance * (1 + point_norm):
            return point
        norms.append(residual_norm)
        step = inverse @ np.array([float(value / residual_norm) for value in residual])
        point = point - np.array([residual_norm * float(x) for x in step], object)
    return None


def reconstruct_fractions(
    compute_digits: Callable[[int], HighPrecisionEstimate | None], digits: int
) -> HighPrecisionEstimate | None:
    """Return the estimate in fractions with denominators of up to `digits` digits, or None if it has no such form.

    `compute_digits` returns the estimate to a given number of digits. Parameters without such a form are omitted.
    """
    estimate = compute_digits(2 * digits + _CONFIRMATION_DIGITS)
    if not estimate:
        return None
    point = [_reconstruct_fraction(value, digits) for value in estimate.point.flat]
    if None in point:
        return None
    fractions = {name: _reconstruct_fraction(value, digits) for name, value in estimate.parameters.items()}
    parameters = {name: value for name, value in fractions.items() if value is not None}
    if any(value.denominator > _MAX_DYADIC_DENOMINATOR and value == float(value) for value in parameters.values()):
        return None  # on a continuum of maxima, refinement leaves an arbitrary double unchanged
    return HighPrecisionEstimate(np.array(point, object).reshape(estimate.point.shape), parameters)


def _reconstruct_fraction(value: Any, digits: int) -> Fraction | None:
    """Return the fraction with a denominator of up to `digits` digits that matches the mpmath `value`, or None."""
    scale = 10 ** (2 * digits + _CONFIRMATION_DIGITS)
    truncated = Fraction(int(value * scale), scale)
    fraction = truncated.limit_denominator(10**digits)
    tolerance = 10 * (1 + abs(fraction))
    # The tolerance grows with the value, and must leave half of the confirmation digits.
    if abs(fraction - truncated) * scale <= tolerance < 10 ** (_CONFIRMATION_DIGITS // 2):
        return fraction
    return None
