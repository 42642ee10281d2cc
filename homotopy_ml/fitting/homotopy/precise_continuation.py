"""Track the start solutions to exact data in many segments, when doubles cannot reach or separate the solutions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import log2, log10

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.arithmetic.precision import DOUBLE_DOUBLE, LANE_LEVELS, round_to_expansion
from homotopy_ml.array_types import (
    ExpansionArray,
    Mask,
)
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.homotopy.boundary_limits import LIMIT_OPTIONS
from homotopy_ml.likelihood.data_homotopy import DataHomotopy
from homotopy_ml.likelihood.start_solutions import StartSolutions
from homotopy_ml.tracking.options import BOUNDED, TrackerOptions, build_retry_schedule

# The number of decades by which one segment reduces the distance from the exact data.
_DECADES_PER_SEGMENT = 3
# Data of small height are perturbed by 10^-12. Generic data of height h can be within about h^-2 of non-generic data,
# so for a larger height the perturbation is below that distance.
_MIN_PERTURBATION_DECADES = 12
_MAX_PERTURBATION_DECADES = 120
_SMALL_HEIGHT_DIGITS = 4
_MAX_FINAL_STEPS = 300


@dataclass(frozen=True)
class TrackedPoints:
    """The critical points for exact data, and for real data near them.

    Attributes:
        points: The endpoints of the paths that reached the exact data.
        perturbed_points: The critical points for `perturbed_data`.
        perturbed_data: Real data that differ from the exact data by about `perturbation` times their size.
        is_diverging: Which of `perturbed_points` grow as the perturbation shrinks.
    """

    points: ExpansionArray
    perturbed_points: ExpansionArray
    perturbed_data: Sequence[Rational]
    is_diverging: Mask
    perturbation: float


def _count_perturbation_decades(objective: PreciseObjective) -> int:
    """Return d such that the data are perturbed by 10^-d."""
    extra_digits = max(0.0, objective.height_bits * log10(2) - _SMALL_HEIGHT_DIGITS)
    return min(_MIN_PERTURBATION_DECADES + 2 * int(extra_digits), _MAX_PERTURBATION_DECADES)


def needs_high_precision(start_solutions: StartSolutions, objective: PreciseObjective) -> bool:
    """Return whether the input's height or the start solutions' conditioning may be too much for double-doubles."""
    has_large_height = _count_perturbation_decades(objective) > _MIN_PERTURBATION_DECADES
    return has_large_height or start_solutions.points.shape[-1] > DOUBLE_DOUBLE.term_count


def _select_precision_level(min_bits: float, min_terms: int) -> int:
    """Return the index of the lowest of `LANE_LEVELS` that meets both minimums, or else of the highest."""
    for index, level in enumerate(LANE_LEVELS):
        if level.bits >= min_bits and level.term_count >= min_terms:
            return index
    return len(LANE_LEVELS) - 1


def track_precisely(homotopy: DataHomotopy, objective: PreciseObjective) -> Iterator[TrackedPoints]:
    """Yield the results of attempts along new random paths, with an increasing minimum precision."""
    decades = _count_perturbation_decades(objective)
    max_level = _select_precision_level(2 * decades * log2(10), homotopy.start_solutions.points.shape[-1])
    # For a small height a failed path means singular or distant solutions, so only a path jump justifies a retry.
    has_small_height = max_level <= 1
    schedule = [
        replace(
            BOUNDED,
            endpoint_tolerance=min(BOUNDED.endpoint_tolerance, LANE_LEVELS[min_level].roundoff ** 0.5),
            min_precision_level=min_level,
            max_precision_level=max(1, max_level),
        )
        for min_level in ((0, 1) if has_small_height else range(1, max_level + 1))
    ]
    if not has_small_height:
        schedule.append(build_retry_schedule(schedule[-1])[1])
    for options in schedule:
        tracked = _track_to_exact_data(homotopy, objective, decades, options)
        if tracked:
            yield tracked
        elif has_small_height:
            return


def _track_to_exact_data(
    homotopy: DataHomotopy, objective: PreciseObjective, decades: int, options: TrackerOptions
) -> TrackedPoints | None:
    """Track to the data perturbed by 10^-decades, then to the exact data. Return None if a path fails before that."""
    context = homotopy.context
    observed = objective.observed
    scales = np.maximum(np.abs(observed.data_vector[:, 0]), np.abs(observed.data_scales))
    term_count = LANE_LEVELS[options.max_precision_level].term_count

    def to_expansions(data: Sequence[Rational]) -> ExpansionArray:
        return np.array([round_to_expansion((value, 0), term_count) for value in data])

    vertices = homotopy.plan_vertices(observed.data_vector[:, 0], scales)
    direction = scales * context.generator.normal(size=len(scales))
    for exponent in [*range(_DECADES_PER_SEGMENT, decades, _DECADES_PER_SEGMENT), decades]:
        offsets = (direction * 10.0**-exponent).tolist()
        perturbed_data = [value + Fraction(offset) for value, offset in zip(objective.data, offsets)]
        vertices.append(to_expansions(perturbed_data))

    points = homotopy.start_solutions.points
    for segment_endpoints in homotopy.tracker.track_segments(points, vertices, options, context):
        if len(segment_endpoints.points) < len(points):
            return None
        previous_norms = np.abs(points[..., 0]).max(axis=1, initial=0)
        points = segment_endpoints.points
    final_options = replace(options, max_steps=_MAX_FINAL_STEPS)
    (results,) = homotopy.tracker.track_to_parameters(
        points, vertices[-1], [to_expansions(objective.data)], final_options, context, along_arc=True
    )
    return TrackedPoints(
        points=results.points[results.success],
        perturbed_points=points,
        perturbed_data=perturbed_data,
        is_diverging=np.abs(points[..., 0]).max(axis=1, initial=0) > LIMIT_OPTIONS.divergence_ratio * previous_norms,
        perturbation=10.0**-decades,
    )
