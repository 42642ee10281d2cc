"""Critical points for special data that lie outside the parametrization's chart, as where a required minor is zero.

Near such data the parameters diverge, but the point of the model is a power series in the data. By Cauchy's integral
formula, its limit is its mean over a small circle of data, on which the paths are still well conditioned.
"""

from collections.abc import Callable

import numpy as np

from homotopy_ml.algebra.derivatives import build_gradient
from homotopy_ml.algebra.expression import LOG, Expr, traverse_postorder
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import QUAD_DOUBLE
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray
from homotopy_ml.certification.overlaps import find_close_pairs
from homotopy_ml.likelihood.data_homotopy import compute_data_scales
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.parameter_tracker import ParameterTracker, SegmentEndpoints
from homotopy_ml.tracking.unique_points import UniquePoints

# The radii of the circles, relative to the size of the data. The first are close together, because the parameters
# can diverge too fast to be tracked on the small circles.
_RADII = (3e-2, 1e-2, 3e-3, 3e-4, 3e-5)
# Limits are equal if they agree to this fraction of the values on their circles. A limit itself may be zero.
_LIMIT_TOLERANCE = 1e-8
_TRACKER_OPTIONS = TrackerOptions(max_precision_level=2, max_steps=300)


@np.errstate(all="ignore")
def find_limits_outside_chart(
    problem: Problem,
    homotopy: ParameterHomotopy,
    tracker: ParameterTracker,
    data: ComplexArray,
    regular_points: ExpansionArray,
    solve_for_data: Callable[[ComplexArray], ExpansionArray],
) -> tuple[ComplexArray, int]:
    """Return the model coordinates of the limits, and how many critical points for nearby data have any limit.

    `regular_points` are the critical points for `data`, and `solve_for_data` returns those for other data.
    """
    context = homotopy.context
    # A Gaussian limit must stay invertible. Its inverse is the derivative of the objective by the data.
    dual_coordinates = [entry for entry in build_gradient(problem.objective, problem.data) if not _has_logarithm(entry)]
    tape = compile_tape([problem.unknowns], [*problem.coordinates, *dual_coordinates])
    direction, check_direction = compute_data_scales(data) * context.sample_complex_normal(2, len(data))

    def track_segment(points: ExpansionArray, start: ComplexArray, end: ComplexArray) -> SegmentEndpoints:
        vertices = [start[:, None], end[:, None]]
        return next(tracker.track_segments(points, vertices, _TRACKER_OPTIONS, context, along_arcs=False))

    def compute_limits(points: ExpansionArray, start: ComplexArray) -> tuple[ComplexArray, FloatArray]:
        limits, errors = tracker.compute_limits(tape, points, start[:, None], data[:, None], context)
        return limits, errors.max(axis=1)

    current_data = data + _RADII[0] * direction
    unique_points = UniquePoints(regular_points.shape[1])
    _add_points(unique_points, homotopy, track_segment(regular_points, data, current_data).points, current_data)
    converged_count = len(unique_points)
    _add_points(unique_points, homotopy, solve_for_data(current_data), current_data)
    pending_points = unique_points.points[converged_count:]

    all_limits = [evaluate_to_doubles(tape, QUAD_DOUBLE, regular_points)]
    all_tolerances = [_LIMIT_TOLERANCE * np.abs(all_limits[0]).max(axis=1)]
    for radius in _RADII:
        next_data = data + radius * direction
        pending_points = track_segment(pending_points, current_data, next_data).points
        current_data = next_data
        if not len(pending_points):
            break
        limits, errors = compute_limits(pending_points, current_data)
        circle_values = evaluate_to_doubles(tape, QUAD_DOUBLE, pending_points)
        tolerances = _LIMIT_TOLERANCE * np.maximum(np.abs(limits), np.abs(circle_values)).max(axis=1)
        has_converged = errors < 10 * tolerances  # the bounds have a safety factor of 100
        # On a curve of critical points the limit depends on the direction. A path that fails the check rejects nothing.
        depends_on_direction = np.zeros(len(limits), bool)
        check_data = data + radius * check_direction
        check = track_segment(pending_points[has_converged], current_data, check_data)
        if len(check.points):
            checked = np.flatnonzero(has_converged)[check.path_indices]
            check_limits, check_errors = compute_limits(check.points, check_data)
            has_failed = np.isinf(check_errors)
            differences = np.abs(limits[checked] - check_limits).max(axis=1)
            has_converged[checked] = has_failed | (check_errors < 10 * tolerances[checked])
            depends_on_direction[checked] = ~has_failed & (differences > tolerances[checked])
        all_limits.append(limits[has_converged & ~depends_on_direction])
        all_tolerances.append(tolerances[has_converged & ~depends_on_direction])
        converged_count += int(has_converged.sum())
        pending_points = pending_points[~has_converged]
    coordinates = _select_regular_limits(
        problem, np.vstack(all_limits), np.concatenate(all_tolerances)[:, None], len(regular_points)
    )
    return coordinates, converged_count


def _has_logarithm(expression: Expr) -> bool:
    return any(node.op == LOG for node in traverse_postorder([expression]))


def _add_points(
    unique_points: UniquePoints, homotopy: ParameterHomotopy, points: ExpansionArray, data: ComplexArray
) -> None:
    endpoints = homotopy.validate_and_hash_endpoints(points, np.full(len(points), 1e-10), data[:, None])
    unique_points.add_points(endpoints.points, endpoints.keys)


def _select_regular_limits(
    problem: Problem, limits: ComplexArray, tolerances: FloatArray, first_index: int
) -> ComplexArray:
    """Return the model coordinates of the rows from `first_index` on that are in the model and equal no other row."""
    coordinates = limits[:, : len(problem.coordinates)]
    is_selected = np.arange(len(limits)) >= first_index
    # A limit of several paths is not a regular critical point, and probabilities must be nonzero.
    is_selected[find_close_pairs(limits, 5 * tolerances).ravel()] = False
    if problem.positivity_conditions is None:
        is_selected &= (np.abs(coordinates) > tolerances).all(axis=1)
    is_origin = (np.abs(coordinates) < tolerances).all(axis=1, keepdims=True)
    coordinates = np.where(np.abs(coordinates.imag) < tolerances, coordinates.real, coordinates)
    return np.where(is_origin, 0, coordinates)[is_selected]
