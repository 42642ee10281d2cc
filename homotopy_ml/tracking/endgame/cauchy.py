"""The Cauchy endgame (Morgan, Sommese and Wampler 1991; citation unchecked).

Near t = 0, a path with winding number c is a power series in t^(1/c), and its limit is its mean over c loops around
the origin. Each path is tracked around only one loop: the loop permutes the paths, and the paths of one cycle together
supply all c loops. The Fourier coefficients of negative index vanish for a power series, so they estimate the error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from homotopy_ml.algebra.tape import Tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import QUAD_DOUBLE, concatenate_expansions, resize_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray, Mask
from homotopy_ml.certification.overlaps import find_matches, subtract_expansions
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.options import TrackerOptions

_SAMPLES_PER_LOOP = 8
# The sample values of t are rounded to doubles, so they lie on the circle only to about this relative error.
_SAMPLE_ROUNDING_ERROR = 1e-14
# An estimate has converged if its error is at most this fraction of the samples' largest deviation.
_CONVERGENCE_TOLERANCE = 1e-9
# The error bound is this multiple of the largest Fourier coefficient that should vanish.
_ERROR_SAFETY_FACTOR = 100
# A loop ends at the start point of a path if they agree to this relative distance.
_CLOSURE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class CauchyLimits:
    """The limit of each path at t = 0, valid where `converged`, with a conservative error bound per coordinate.

    The bound is infinite for a path whose cycle did not close. `mean_step_count` is the number of tracker steps
    per path for the whole loop.
    """

    converged: Mask
    points: ExpansionArray
    errors: FloatArray
    mean_step_count: float


@np.errstate(all="ignore")
def compute_cauchy_limits(
    homotopy: ComplexTimeHomotopy,
    points: ExpansionArray,
    radius: float,
    options: TrackerOptions,
    tape: Tape | None = None,
    sample_count: int = _SAMPLES_PER_LOOP,
) -> CauchyLimits:
    """Track `points` from t = `radius` around the circle |t| = `radius`, and estimate their limits at t = 0.

    The estimate for a path converges only if all paths of its cycle are among `points`. With a `tape`, the limits
    are those of its outputs, which can converge where the points diverge. `sample_count` is a multiple of 8.
    """
    samples, success, mean_step_count = _track_loop(homotopy, points, radius, options, sample_count)
    if tape is not None:
        values = evaluate_to_doubles(tape, QUAD_DOUBLE, samples.reshape(-1, *samples.shape[2:]))
        samples = values.reshape(*samples.shape[:2], -1, 1)
        success = success & np.isfinite(samples).all(axis=(1, 2, 3))
    converged = np.zeros(len(points), bool)
    limits = resize_expansions(samples[:, 0], samples.shape[-1] + 1)
    errors = np.full(limits.shape[:2], np.inf)
    relative_noise = 1e3 * float(homotopy.tracker.get_precision_level(options.min_precision_level).roundoff)
    for cycle in _iterate_cycles(_find_permutation(samples, success)):
        base_point = samples[cycle[0], 0]
        deviations = subtract_expansions(samples[cycle, :-1], base_point).reshape(-1, len(base_point))
        fourier_coefficients = np.fft.fft(deviations, axis=0) / len(deviations)
        max_deviation = np.abs(deviations).max(axis=0)
        noise = relative_noise * np.abs(base_point[:, 0])
        truncation_error = np.abs(fourier_coefficients[-len(deviations) // _SAMPLES_PER_LOOP :]).max(axis=0)
        error = _ERROR_SAFETY_FACTOR * truncation_error + _SAMPLE_ROUNDING_ERROR * max_deviation + noise
        converged[cycle] = error.max() <= _CONVERGENCE_TOLERANCE * max_deviation.max() + 1e3 * noise.max()
        limits[cycle] = _add_to_expansions(base_point, fourier_coefficients[0])
        errors[cycle] = error
    return CauchyLimits(converged, limits, errors, mean_step_count)


def _track_loop(
    homotopy: ComplexTimeHomotopy, points: ExpansionArray, radius: float, options: TrackerOptions, sample_count: int
) -> tuple[ExpansionArray, Mask, float]:
    """Return the samples with shape (path, sample, coordinate, term), the success mask, and the mean step count.

    The first and the last sample both lie at t = `radius`.
    """
    intermediate_times = radius * np.exp(2j * np.pi * np.arange(1, sample_count) / sample_count)
    paths = homotopy.track_paths(points, radius, radius, options)
    samples = [paths.points]
    success = paths.success
    mean_step_count = 0.0
    for start, end in pairwise([radius, *intermediate_times, radius]):
        paths = homotopy.track_paths(samples[-1], start, end, options)
        success = success & paths.success
        mean_step_count += paths.step_counts.mean()
        samples.append(paths.points)
    return concatenate_expansions([sample[:, None] for sample in samples], axis=1), success, mean_step_count


def _find_permutation(samples: ExpansionArray, success: Mask) -> IndexArray:
    """Return, for each path, the index of the path that starts where its loop ends, or -1."""
    rows = np.flatnonzero(success)
    tolerances = _CLOSURE_TOLERANCE * np.abs(samples[rows, 0, :, 0]).sum(axis=1, keepdims=True)
    paths, successors = rows[find_matches(samples[rows, -1], tolerances, samples[rows, 0])].T
    distances = np.abs(subtract_expansions(samples[paths, -1], samples[successors, 0])).max(axis=1)
    order = np.argsort(distances, kind="stable")
    matched_paths, nearest = np.unique(paths[order], return_index=True)
    permutation = np.full(len(samples), -1)
    permutation[matched_paths] = successors[order][nearest]
    return permutation


def _iterate_cycles(permutation: IndexArray) -> Iterator[list[int]]:
    """Yield each closed cycle of a partial `permutation` once, starting at its smallest index."""
    for first_index in range(len(permutation)):
        cycle = [first_index]
        while permutation[cycle[-1]] > first_index and len(cycle) <= len(permutation):
            cycle.append(permutation[cycle[-1]])
        if permutation[cycle[-1]] == first_index:
            yield cycle


def _add_to_expansions(expansions: ExpansionArray, addend: ComplexArray) -> ExpansionArray:
    """Return the exact sum, by Knuth's TwoSum. The result has one more term than `expansions`."""
    terms = []
    carry = addend
    for term in expansions.T:
        total = term + carry
        rounded_carry = total - term
        carry = (term - (total - rounded_carry)) + (carry - rounded_carry)
        terms.append(total)
    return np.column_stack([*terms, carry])
