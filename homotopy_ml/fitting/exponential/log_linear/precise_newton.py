"""Newton's method for a log-linear model in ball arithmetic at adaptive precision, for exact counts."""

import math
from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat

from homotopy_ml.arithmetic.conversions import (
    EPSILON,
    count_bits,
    solve_equilibrated,
    to_arb_array,
    to_arb_matrix,
    to_object_array,
    use_precision,
)
from homotopy_ml.array_types import FloatArray, NumericArray, ObjectArray
from homotopy_ml.errors import HomotopyError

# Limits on the dense design matrix and on the cost of its Gram matrix, at which a step takes a few seconds.
_MAX_ENTRIES = 1_000_000
_MAX_MULTIPLICATIONS = 200_000_000
# The initial precision beyond the requested digits. It doubles whenever a step is not resolved.
_GUARD_BITS = 128
_MAX_GUARD_BITS = 2**13
_MAX_STEPS = 1_000
# A start from doubles that have not converged can be far worse than a constant predictor.
_MAX_STEPS_FROM_GUESS = 30
# The least ratio of a step to its error.
_STEP_ACCURACY = 10**8
# Changes of a cell's logarithm. A full step is taken below the first, and the line search stays below the second.
_FULL_STEP_CHANGE = 0.3
_MAX_SEARCHED_CHANGE = 200

_compute_exponentials = np.frompyfunc(arb.exp, 1, 1)
_get_midpoints = np.frompyfunc(arb.mid, 1, 1)


def is_within_size_limit(cell_count: int, column_count: int) -> bool:
    entry_count = cell_count * column_count
    return entry_count <= _MAX_ENTRIES and entry_count * column_count <= _MAX_MULTIPLICATIONS


def _multiply_vector(matrix: arb_mat, vector: ObjectArray) -> ObjectArray:
    return to_object_array(matrix * to_arb_matrix(vector)).ravel()


@dataclass(frozen=True, eq=False)
class PreciseFit:
    """Balls for the `coefficients`, the `probabilities` and the Fisher `information` of one observation."""

    coefficients: ObjectArray
    probabilities: ObjectArray
    information: ObjectArray
    bits: int


class PreciseLogLinear:
    """A log-linear likelihood with exact data, whose maximum must exist.

    `rows` is an integer design matrix of full column rank whose first column is 1.
    `scaling` and `frequencies` hold one fraction per cell.
    """

    def __init__(self, rows: ObjectArray, scaling: ObjectArray, frequencies: ObjectArray) -> None:
        self._rows = to_arb_array(rows)
        self._design = to_arb_matrix(self._rows)
        self._transpose = self._design.transpose()
        self._scaling = scaling
        self._frequencies = frequencies

    def maximize_likelihood(self, start: NumericArray, digits: int) -> PreciseFit:
        """Return a fit whose next Newton step changes no logarithm and no coefficient by more than 10^-`digits`."""
        with use_precision(_GUARD_BITS):
            guess = to_arb_array(start)
            intercept_only = to_arb_array(np.zeros(len(start)))
            intercept_only[0] = -to_arb_array(self._scaling).sum().log().mid()
        fit = self._run_newton(guess, digits, _MAX_STEPS_FROM_GUESS)
        if fit is None:
            fit = self._run_newton(intercept_only, digits, _MAX_STEPS)
        if fit is None:
            raise HomotopyError(
                f"Newton's method did not converge in {_MAX_STEPS:,} steps and {_MAX_GUARD_BITS:,} guard bits"
            )
        return fit

    def _run_newton(self, coefficients: ObjectArray, digits: int, max_steps: int) -> PreciseFit | None:
        """Iterate from `coefficients`. Return None if `max_steps` or _MAX_GUARD_BITS is exceeded."""
        guard_bits = _GUARD_BITS
        for _ in range(max_steps):
            bits = count_bits(digits) + guard_bits
            with use_precision(bits):
                fitted = to_arb_array(self._scaling) * _compute_exponentials(
                    _multiply_vector(self._design, coefficients)
                )
                gradient = _multiply_vector(self._transpose, to_arb_array(self._frequencies) - fitted)
                information = to_object_array(self._transpose * to_arb_matrix(self._rows * fitted[:, None]))
                step = solve_equilibrated(information, gradient)
                change = _multiply_vector(self._design, step)
                step_norm = sum(entry.abs_upper() for entry in [*step, *change])
                if step_norm < arb(10) ** -digits:
                    return PreciseFit(coefficients, fitted, information, bits)
                change_error = sum(entry.rad() for entry in change)
                if _STEP_ACCURACY * change_error < sum(entry.abs_lower() for entry in change):
                    length = _select_step_length(fitted, _get_midpoints(change), (gradient * step).sum())
                    coefficients = _get_midpoints(coefficients + _get_midpoints(step) * length)
                    continue
            guard_bits *= 2
            if guard_bits > _MAX_GUARD_BITS:
                break
        return None

    def compute_standard_deviations(self, fit: PreciseFit) -> FloatArray:
        """Return the square roots of the diagonal of the inverse information at the maximum `fit`, in doubles."""
        while True:
            with use_precision(fit.bits):
                variances = solve_equilibrated(fit.information, to_arb_array(np.eye(len(fit.information)))).diagonal()
                if all(variance.rad() <= EPSILON * variance for variance in variances):
                    return np.array([float(variance.sqrt()) for variance in variances])
            fit = self.maximize_likelihood(fit.coefficients, fit.bits // 2)


def _select_step_length(fitted: ObjectArray, change: ObjectArray, directional_derivative: arb) -> arb:
    """Double a safe step length while the likelihood increases. The gain is written so that no cells cancel."""
    max_change = max(map(abs, change))
    if max_change < _FULL_STEP_CHANGE:
        return arb(1)

    def compute_gain(length: arb) -> arb:
        curvature = sum(weight * (step.expm1() - step) for weight, step in zip(fitted, change * length))
        return (length * directional_derivative - curvature).mid()

    # A power of 2, so that the full step is among the candidates.
    length = arb(2) ** -max(0, math.ceil(float(max_change.log()) / math.log(2)))
    while 2 * length * max_change < _MAX_SEARCHED_CHANGE and compute_gain(2 * length) > compute_gain(length):
        length *= 2
    return length
