"""The log-likelihood and the deviance of an estimate, without cancellation.

Each is evaluated in doubles with an estimate of its rounding error. If that error is too large, it is evaluated from
the exact data and the refined estimate.
"""

from collections.abc import Callable
from math import inf, isclose, log, pi
from typing import NamedTuple

import numpy as np
from flint import arb

from homotopy_ml.arithmetic.conversions import EPSILON, count_bits, to_arb_array, to_arb_matrix, use_precision
from homotopy_ml.array_types import FloatArray, ObjectArray
from homotopy_ml.fitting.estimate import HighPrecisionEstimate
from homotopy_ml.fitting.observations import CountObservations, DistanceObservations, GaussianObservations, Observations
from homotopy_ml.fitting.sample_moments import compute_min_eigenvalue, estimate_rounding_error

# The relative error with which a value in doubles is accepted, and to which two refined values must agree.
_TOLERANCE = 1e-9
# The relative error that is assumed for a fitted probability in doubles.
_PROBABILITY_ERROR = 1e-14
# The last value exceeds the digits that the range of doubles can cancel in a product of a few factors.
_DIGITS_SCHEDULE = (30, 60, 120, 240, 480, 960, 1920)


class GoodnessOfFit(NamedTuple):
    """The log-likelihood and the deviance. `deviance` is None unless a saturated model has a maximum."""

    log_likelihood: float
    deviance: float | None


def compute_goodness_of_fit(
    observations: Observations,
    point: FloatArray,
    objective: float,
    refine: Callable[[int], HighPrecisionEstimate | None],
) -> GoodnessOfFit:
    """Evaluate the log-likelihood and the deviance at `point`, where the problem has the value `objective`.

    `refine(digits)` returns `point` to that many digits, or None.
    """
    if isinstance(observations, CountObservations) and observations.model.is_normalised:
        double_result, is_accurate = _evaluate_counts(observations, point)
    elif isinstance(observations, GaussianObservations):
        double_result, is_accurate = _evaluate_sample(observations, point)
    else:
        deviance = None
        if isinstance(observations, DistanceObservations):
            deviance = observations.compute_squared_distance(point, objective)
        return GoodnessOfFit(observations.compute_log_likelihood(point, objective), deviance)
    if is_accurate:
        return double_result
    previous_result = double_result
    for digits in _DIGITS_SCHEDULE:
        refined = refine(digits)
        if refined is None:
            break
        with use_precision(count_bits(2 * digits)):
            if isinstance(observations, CountObservations):
                current_result = _evaluate_counts_precisely(observations, to_arb_array(refined.point))
            else:
                current_result = _evaluate_sample_precisely(observations, to_arb_array(refined.point))
        if current_result is None:
            continue
        if previous_result is not double_result and _is_close(previous_result, current_result):
            return current_result
        previous_result = current_result
    return previous_result


def _is_close(first: GoodnessOfFit, second: GoodnessOfFit) -> bool:
    pairs = [(first.log_likelihood, second.log_likelihood), (first.deviance or 0.0, second.deviance or 0.0)]
    return all(isclose(*pair, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE) for pair in pairs)


@np.errstate(all="ignore")
def _evaluate_counts(observations: CountObservations, point: FloatArray) -> tuple[GoodnessOfFit, bool]:
    """Return the values in doubles, and whether their rounding errors are within the tolerance."""
    counts = observations.counts.values.ravel()
    fitted = observations.compute_fitted_counts(point).ravel()
    has_count = counts > 0
    positive_counts = counts[has_count]
    residuals = fitted[has_count] - positive_counts
    log_ratios = np.where(
        np.abs(residuals) < positive_counts / 2,
        np.log1p(residuals / positive_counts),
        np.log(fitted[has_count]) - np.log(positive_counts),
    )
    # Fitted counts have the totals of the counts. Adding the residuals therefore only makes each term nonnegative.
    deviance = 2 * float((residuals - positive_counts * log_ratios).sum() + fitted[~has_count].sum())
    saturated_log_likelihood = sum(
        _compute_saturated_log_likelihood(counts[cells]) for cells in observations.group_slices
    )
    total = float(counts.sum())
    error = _PROBABILITY_ERROR * (2 * np.abs(residuals).sum() + _PROBABILITY_ERROR * total)
    is_accurate = deviance < inf and error <= _TOLERANCE * max(deviance, min(1, total))
    return GoodnessOfFit(saturated_log_likelihood - deviance / 2, max(0.0, deviance)), is_accurate


def _compute_saturated_log_likelihood(counts: FloatArray) -> float:
    positive_counts = counts[counts > 0]
    if not positive_counts.size:
        return 0.0
    max_index = positive_counts.argmax()
    other_counts = np.delete(positive_counts, max_index)
    total = positive_counts.sum()
    # The largest frequency can round to 1, and so its logarithm is computed from the other counts.
    largest_term = -positive_counts[max_index] * np.log1p(other_counts.sum() / positive_counts[max_index])
    return float(largest_term + other_counts @ (np.log(other_counts) - np.log(total)))


def _evaluate_counts_precisely(observations: CountObservations, point: ObjectArray) -> GoodnessOfFit | None:
    """Evaluate in balls. Return None if the point has too few digits."""
    counts = to_arb_array(observations.counts.to_rationals())
    deviance = arb(0)
    for cells in observations.group_slices:
        total = counts[cells].sum()
        for count, probability in zip(counts[cells], point.ravel()[cells]):
            fitted = probability * total * len(observations.group_slices)
            deviance += 2 * (fitted - count)
            if count > 0:
                deviance += 2 * count * (count / fitted).log()
    if not deviance.is_finite():
        return None
    saturated_log_likelihood = sum(
        _compute_saturated_log_likelihood(observations.counts.values.ravel()[cells])
        for cells in observations.group_slices
    )
    return GoodnessOfFit(saturated_log_likelihood - float(deviance) / 2, max(0.0, float(deviance)))


@np.errstate(all="ignore")
def _evaluate_sample(observations: GaussianObservations, point: FloatArray) -> tuple[GoodnessOfFit, bool]:
    """Return the values in doubles, and whether their rounding errors are within the tolerance."""
    size = observations.model.size
    sample_size = observations.sample_size or 1
    covariance = point[:size]
    has_deviance = observations.log_likelihood_factor is not None and observations.is_coercive
    log_likelihood = observations.compute_log_likelihood(point)
    min_eigenvalue = compute_min_eigenvalue(covariance)
    if has_deviance:
        min_eigenvalue = min(min_eigenvalue, compute_min_eigenvalue(observations.saturated_estimate[:size]))
    if not min_eigenvalue > 4 * size**2 * EPSILON:  # the Cholesky factorisation may fail
        return GoodnessOfFit(log_likelihood, None), False
    deviations = np.sqrt(covariance.diagonal())
    mean_error = EPSILON * np.abs(point[size:] / deviations).sum()
    variance_ratio = max(1, (observations.saturated_estimate.diagonal() / covariance.diagonal()).max())
    relative_error = (estimate_rounding_error(observations.sample) * variance_ratio + mean_error) / min_eigenvalue
    is_accurate = relative_error <= _TOLERANCE
    if not has_deviance:
        return GoodnessOfFit(log_likelihood, None), is_accurate
    # With the eigenvalues r of K S, the deviance is n (sum (r - 1 - log r) + d'K d) for the difference d of the means.
    lower = np.linalg.cholesky(covariance / np.outer(deviations, deviations))
    sample_lower = np.linalg.cholesky(observations.saturated_estimate[:size]) / deviations[:, None]
    whitened = np.linalg.solve(lower, sample_lower)
    mean_differences = np.linalg.solve(lower, ((point[size:] - observations.saturated_estimate[size:]) / deviations).T)
    log_squares = 2 * np.log(sample_lower.diagonal() / lower.diagonal())  # of the diagonal of `whitened`
    divergence = (np.expm1(log_squares) - log_squares).sum() + (np.tril(whitened, -1) ** 2).sum()
    deviance = float(sample_size * (divergence + (mean_differences**2).sum()))
    error = relative_error * (np.sqrt(sample_size * deviance) + sample_size * relative_error)
    return GoodnessOfFit(log_likelihood, deviance), bool(is_accurate and error <= _TOLERANCE * max(1, deviance))


def _evaluate_sample_precisely(observations: GaussianObservations, point: ObjectArray) -> GoodnessOfFit | None:
    """Evaluate in balls. Return None if the point has too few digits."""
    size = observations.model.size
    sample_size = observations.sample_size or 1
    moments = to_arb_array(observations.compute_exact_saturated_estimate())
    scatter = moments[:size]
    if len(point) > size:
        scatter = scatter + np.outer(point[size] - moments[size], point[size] - moments[size])
    deviations = np.array([variance.sqrt().mid() for variance in point.diagonal()])
    entry_scales = np.outer(deviations, deviations)
    covariance = to_arb_matrix(point[:size] / entry_scales)
    trace = covariance.solve(to_arb_matrix(scatter / entry_scales), nonstop=True).trace()
    log_determinant = covariance.det().log()
    loss_per_observation = log_determinant + 2 * deviations.prod().log() + trace
    if not loss_per_observation.is_finite():
        return None
    log_likelihood = -sample_size / 2 * (size * log(2 * pi) + float(loss_per_observation))
    if observations.log_likelihood_factor is None or not observations.is_coercive:
        return GoodnessOfFit(log_likelihood, None)
    divergence = log_determinant - to_arb_matrix(moments[:size] / entry_scales).det().log() + trace - size
    if not divergence.is_finite():
        return None
    return GoodnessOfFit(log_likelihood, max(0.0, sample_size * float(divergence)))
