"""Newton's method in doubles for the Poisson likelihood of a log-linear model, with a backtracking line search."""

import numpy as np

from homotopy_ml.array_types import FloatArray
from homotopy_ml.fitting.exponential.cholesky import CholeskyFactor, factorize_gram
from homotopy_ml.fitting.exponential.log_linear.facial_set import ColumnSpace

_MAX_STEPS = 500
# After this many steps, only cells that are too small to affect the sufficient statistics still change.
_STAGNATION_STEPS = _MAX_STEPS // 2

# A step is measured by the largest change of a cell's logarithm. Below this value it is taken without a line search.
_FULL_STEP_CHANGE = 0.3
# The error after a step with a new Hessian is about the square of the step. With a reused Hessian it is larger.
_NEW_HESSIAN_TOLERANCE = 1e-8
_REUSED_HESSIAN_TOLERANCE = 1e-12
# A step below this value with a new Hessian that is not half the previous step shows that rounding error dominates.
_QUADRATIC_CHANGE = 0.01
# After stagnation the gradient must be below the first value relative to each statistic. Rounding errors of the large
# statistics propagate to the small ones, so after _STAGNATION_STEPS the second value times the total is allowed too.
_GRADIENT_TOLERANCE = 1e-11
_GRADIENT_NOISE = 1e-15

# The Hessian of a design with at least this many entries is reused while each step shrinks by the second value.
_MIN_HESSIAN_REUSE_ENTRIES = 10**5
_MIN_CONTRACTION_FACTOR = 5

# For the initial point, an empty cell gets this fraction of the smallest positive frequency.
_EMPTY_CELL_FRACTION = 0.3
# Frequencies are at most 1, so an initial logarithm above this value shows that the regression has overshot.
_MAX_INITIAL_LOGARITHM = 3

# The exponential function overflows a little above this argument.
_MAX_EXPONENT = 700
_MIN_STEP_LENGTH = 1e-300
# Armijo's rule accepts a step that loses at most this fraction of the gain that the gradient predicts.
_MAX_CURVATURE_LOSS = 0.9


def maximize_poisson_likelihood(
    column_space: ColumnSpace, offset: FloatArray, frequencies: FloatArray, start: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return the fitted table and its coefficients. The maximum must exist.

    `start` holds initial coefficients, which are overwritten, or is None. Without convergence the last iterate is
    returned, so the caller must check the error.
    """
    design = column_space.design
    basis = column_space.basis
    if start is None:
        coefficients, log_fitted = _compute_initial_point(column_space, offset, frequencies)
    else:
        coefficients = start
        log_fitted = offset + design.multiply(coefficients)

    is_hessian_cheap = design.cell_count * design.column_count < _MIN_HESSIAN_REUSE_ENTRIES
    step = np.zeros(design.column_count)
    previous_max_change = np.inf
    uses_new_hessian = True
    for step_index in range(_MAX_STEPS):
        fitted = np.exp(log_fitted)
        if uses_new_hessian:
            information = _factorize_information(column_space, fitted)
        gradient = design.compute_statistics(frequencies - fitted)[basis]
        step[basis] = information.solve(gradient)
        change = design.multiply(step)
        max_change = np.abs(change).max()
        if max_change < _FULL_STEP_CHANGE:
            step_length = 1.0
        else:
            step_length = _select_step_length(fitted, change, float(gradient @ step[basis]))
        coefficients += step_length * step
        log_fitted += step_length * change

        tolerance = _NEW_HESSIAN_TOLERANCE if uses_new_hessian else _REUSED_HESSIAN_TOLERANCE
        if max_change < tolerance:
            break
        has_stagnated = step_index > _STAGNATION_STEPS
        is_at_rounding_level = uses_new_hessian and previous_max_change / 2 < max_change < _QUADRATIC_CHANGE
        if has_stagnated or is_at_rounding_level:
            noise = _GRADIENT_NOISE * frequencies.sum() if has_stagnated else 0.0
            max_gradient = _GRADIENT_TOLERANCE * design.compute_statistics(frequencies)[basis] + noise
            if (np.abs(gradient) <= max_gradient).all():
                return fitted, coefficients - step_length * step
        converges_slowly = max_change > min(_FULL_STEP_CHANGE, previous_max_change / _MIN_CONTRACTION_FACTOR)
        uses_new_hessian = is_hessian_cheap or converges_slowly
        previous_max_change = max_change
    return np.exp(log_fitted), coefficients


def _factorize_information(column_space: ColumnSpace, weights: FloatArray) -> CholeskyFactor:
    """Factorise X' diag(`weights`) X for the basis columns X."""
    design = column_space.design
    basis = column_space.basis
    gram = design.compute_gram(weights)
    if len(basis) != design.column_count:
        gram = gram[basis][:, basis]
    return factorize_gram(gram, lambda: design.compute_gram_root(weights, basis))


def _compute_initial_point(
    column_space: ColumnSpace, offset: FloatArray, frequencies: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return coefficients and the logarithms of their table, by weighted least squares on log(`frequencies`)."""
    design = column_space.design
    basis = column_space.basis
    weights = np.where(frequencies > 0, frequencies, _EMPTY_CELL_FRACTION * frequencies[frequencies > 0].min())
    right_side = design.compute_statistics(weights * (np.log(weights) - offset))[basis]
    coefficients: FloatArray = np.zeros(design.column_count)
    coefficients[basis] = _factorize_information(column_space, weights).solve(right_side)
    log_fitted = offset + design.multiply(coefficients)
    if log_fitted.max() > _MAX_INITIAL_LOGARITHM:
        # The regression overshoots on cells of small weight, so start as near to the uniform table as possible.
        coefficients = column_space.compute_coefficients(-offset)
        log_fitted = offset + design.multiply(coefficients)
        shift = log_fitted.max() + np.log(len(frequencies))
        coefficients[0] -= shift
        log_fitted -= shift
    return coefficients, log_fitted


def _select_step_length(fitted: FloatArray, change: FloatArray, directional_derivative: float) -> float:
    """Halve the step until Armijo's rule holds. The loss is written so that large cells do not cancel."""
    length = _MAX_EXPONENT / max(change.max(), _MAX_EXPONENT)
    while length > _MIN_STEP_LENGTH:
        curvature_loss = fitted @ (np.expm1(length * change) - length * change)
        if curvature_loss <= _MAX_CURVATURE_LOSS * length * directional_derivative:
            break
        length /= 2
    return length
