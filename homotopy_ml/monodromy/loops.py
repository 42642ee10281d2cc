"""The loop primitive and the stop rule that all monodromy computations share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import Endpoints, ParameterHomotopy, build_quadratic_paths


@dataclass(frozen=True)
class TrackedPoints:
    """The points that reached the last vertex, with their relative errors and the indices of their start points."""

    start_indices: IndexArray
    points: ExpansionArray
    errors: FloatArray

    def validate_endpoints(self, family: ParameterHomotopy, data: ComplexArray) -> Endpoints:
        """Return the valid solutions of `family` at `data`. Their `path_indices` refer to the start points."""
        endpoints = family.validate_and_hash_endpoints(self.points, self.errors, data[:, None])
        return Endpoints(self.start_indices[endpoints.path_indices], endpoints.points, endpoints.keys)


def track_through_vertices(
    homotopy: Homotopy,
    points: ExpansionArray,
    vertices: Sequence[ComplexArray],
    context: Context,
    segment_options: Sequence[TrackerOptions],
    quadratic_scale: FloatArray | float = 0.0,
) -> TrackedPoints:
    """Track `points` from each of the parameter `vertices` to the next, and drop those whose path fails.

    A vertex is a vector, or a matrix with one row per point. Segment k uses `segment_options[k]`, and is a path of
    `build_quadratic_paths` whose coefficient is `quadratic_scale` times a complex normal sample.
    """
    tracker = create_tracker(context)
    tracked = TrackedPoints(np.arange(len(points)), points, np.zeros(len(points)))
    for (start, end), options in zip(pairwise(vertices), segment_options, strict=True):
        quadratic_coefficient: ComplexArray = np.zeros(np.broadcast_shapes(start.shape, end.shape), complex)
        if np.any(quadratic_scale):
            quadratic_coefficient = quadratic_scale * context.sample_complex_normal(*quadratic_coefficient.shape)
        segments = build_quadratic_paths(start, end, quadratic_coefficient)
        rows = tracked.start_indices % max(1, len(segments))
        paths = tracker.track_paths(homotopy, segments, tracked.points, options, parameter_rows=rows)
        success = paths.success
        tracked = TrackedPoints(tracked.start_indices[success], paths.points[success], paths.errors[success])
    return tracked


class StagnationCounter:
    """Counts the work, in any unit, since a measure of progress last exceeded its maximum."""

    def __init__(self, initial_value: int = 0) -> None:
        self._max_value = initial_value
        self.work_without_progress = 0

    def record_iteration(self, value: int, work: int = 1) -> None:
        """Record an iteration that cost `work` and after which the measure of progress is `value`."""
        if value > self._max_value:
            self._max_value = value
            self.work_without_progress = 0
        else:
            self.work_without_progress += work
