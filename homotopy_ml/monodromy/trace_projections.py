"""Select one unknown or coordinate as the function h of the trace test.

Its slice has far fewer points than the slice of a random linear combination of all coordinates.
"""

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.tape import Tape, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE
from homotopy_ml.array_types import ExpansionArray, FloatArray
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.tracking.options import TrackerOptions

# With fewer critical points, the separation test of a function costs more than its slice saves.
_MIN_POINT_COUNT = 40
# The numbers of points at which the values are compared, and at which the derivatives are estimated.
_VALUE_SAMPLE_SIZE = 2_000
_DERIVATIVE_SAMPLE_SIZE = 128
_DIRECTION_COUNT = 4
_FINITE_DIFFERENCE_STEP = 1e-7


@np.errstate(all="ignore")
def select_projections(graph: MonodromyGraph) -> list[Expr]:
    """Return the functions that separate the points of `graph` and are constant on fibres, by estimated degree.

    The unknowns are tried first, and then the image coordinates. The results are only candidates: `is_separating` must
    show that they separate all critical points.
    """
    system = graph.family.system
    points = graph.points[:_VALUE_SAMPLE_SIZE]
    if len(points) < _MIN_POINT_COUNT:
        return []
    for functions in (system.unknowns, system.image):
        tape = compile_tape([system.unknowns], functions)
        sorted_values = np.sort(evaluate_to_doubles(tape, DOUBLE, points), axis=0)
        is_candidate = (np.abs(np.diff(sorted_values, axis=0)) > 1e-9 * np.abs(sorted_values[1:])).all(axis=0)
        if graph.fibre_pairs:
            first_points, second_points = np.stack(graph.fibre_pairs, axis=1)[..., None]
            ratios = evaluate_to_doubles(tape, DOUBLE, first_points) / evaluate_to_doubles(tape, DOUBLE, second_points)
            is_candidate &= (np.abs(ratios - 1) < 1e-4).all(axis=0)
        if is_candidate.any():
            order = np.argsort(_estimate_log_speeds(graph, tape, points))
            return [functions[index] for index in order if is_candidate[index]]
    return []


def _estimate_log_speeds(graph: MonodromyGraph, tape: Tape, points: ExpansionArray) -> FloatArray:
    """Return the mean log of each function's spherical derivative in random data directions, up to a constant.

    The number of slice points is the degree of h, which increases with its speed on the Riemann sphere.
    """
    data = graph.data[0][:, None]
    sample = points[:: 1 + len(points) // _DERIVATIVE_SAMPLE_SIZE, :, :1]
    velocity_batches = []
    for target_data in data + graph.context.sample_complex_normal(_DIRECTION_COUNT, *data.shape):
        paths = graph.family.refine_points(sample, data, TrackerOptions(max_precision_level=0), target_data)
        velocity_batches.append(paths.velocities[..., :1])
    velocities = np.concatenate(velocity_batches)
    repeated_sample = np.tile(sample, (_DIRECTION_COUNT, 1, 1))
    values = evaluate_to_doubles(tape, DOUBLE, repeated_sample)
    differences = evaluate_to_doubles(tape, DOUBLE, repeated_sample + _FINITE_DIFFERENCE_STEP * velocities) - values
    scales = np.median(np.abs(values), axis=0)
    return np.nanmean(np.log(np.abs(differences) * scales / (scales**2 + np.abs(values) ** 2)), axis=0)
