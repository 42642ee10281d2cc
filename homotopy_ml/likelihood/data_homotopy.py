"""Track a model's start solutions to given data, by way of random complex data of the same size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from homotopy_ml.algebra.expression import find_symbols
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray
from homotopy_ml.likelihood.start_solutions import StartSolutions
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.adaptive_tracker import PathResults
from homotopy_ml.tracking.options import BOUNDED, build_retry_schedule
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.parameter_tracker import ParameterTracker
from homotopy_ml.tracking.unique_points import UniquePoints


@dataclass(frozen=True)
class DataHomotopyOptions:
    """The route from the start data to given data.

    Attributes
    ----------
    intermediate_distance
        The distance of the intermediate data from the given data, relative to their size. With a smaller distance,
        paths are shorter but pass more branch points.
    decades_per_segment
        The largest change in the size of the data on one segment to the intermediate data.
    max_final_steps
        The step limit on the last segment. Paths to special data fail there, and each of them uses all its steps.
    paths_per_accidental_failure
        If more than about one path in this many is missing, the cause is special data, and a retry does not help.
    """

    intermediate_distance: float = 0.5
    decades_per_segment: int = 2
    max_final_steps: int = 600
    paths_per_accidental_failure: int = 50


_OPTIONS = DataHomotopyOptions()


def compute_data_scales(data: ComplexArray) -> FloatArray:
    """Return the modulus of each entry of `data`. That of a zero is replaced by the smallest other one, or by 1."""
    moduli = np.abs(data)
    return np.where(moduli > 0, moduli, moduli[moduli > 0].min(initial=1))


class DataHomotopy:
    """Tracks critical points as the data change, and returns the distinct valid endpoints.

    Points have the shape (points, unknowns, terms), and data have the shape (data, terms).
    """

    def __init__(self, start_solutions: StartSolutions, context: Context) -> None:
        self.start_solutions = start_solutions
        self.context = context
        problem = start_solutions.problem
        # The conditions separate points that cluster at the model's boundary. The pivots are omitted, because a zero of
        # the one minor that a degree computation monitors does not invalidate a critical point here.
        conditions = [condition for condition in problem.positivity_conditions or () if find_symbols([condition])]
        system = replace(problem.system, image=[*problem.image, *conditions], pivots=())
        self.tracker = ParameterTracker(system)
        self._validator = ParameterHomotopy(system, context)

    def plan_vertices(self, data: ComplexArray, scales: FloatArray) -> list[ExpansionArray]:
        """Return vertices from the start data to random complex data near `data`, whose entries have these `scales`."""
        intermediate_data = data + _OPTIONS.intermediate_distance * scales * self.context.sample_complex_normal(
            len(scales)
        )
        segment_count = max(1, ceil(np.abs(np.log10(scales)).max() / _OPTIONS.decades_per_segment))
        vertices = [intermediate_data * scales ** (k / segment_count - 1) for k in range(1, segment_count + 1)]
        return [vertex[:, None] for vertex in (self.start_solutions.data, *vertices)]

    def track_to_intermediate_data(
        self, data: ComplexArray, scales: FloatArray
    ) -> tuple[ExpansionArray, ExpansionArray]:
        """Return random complex data near `data`, and their critical points.

        Different paths fail on different arcs, so the endpoints of all attempts are merged.
        """
        vertices = self.plan_vertices(data, scales)
        start_points = self.start_solutions.points
        solutions = UniquePoints(start_points.shape[1])
        for options in build_retry_schedule(BOUNDED):
            *_, segment_endpoints = self.tracker.track_segments(start_points, vertices, options, self.context)
            self._add_points(solutions, segment_endpoints.points, segment_endpoints.errors, vertices[-1])
            if len(solutions) >= len(start_points):
                break
        return vertices[-1], solutions.points

    def track_to_data_sets(
        self,
        points: ExpansionArray,
        start_data: ExpansionArray,
        targets: Sequence[ExpansionArray],
        may_retry: bool = True,
    ) -> list[ExpansionArray]:
        """Track `points` along a straight line to each of `targets`, with all paths in one batch.

        A caller that has an endgame for the missing points sets `may_retry` to False.
        """
        # The lowest precision level must represent the data.
        min_level = max(target.shape[-1] for target in targets) - 1
        options, retry_options, _ = build_retry_schedule(
            replace(BOUNDED, max_steps=_OPTIONS.max_final_steps, min_precision_level=min_level)
        )
        all_results = self.tracker.track_to_parameters(
            points, start_data, targets, options, self.context, may_retry=may_retry
        )
        endpoints = []
        for target, results in zip(targets, all_results):
            solutions = UniquePoints(points.shape[1])
            self._add_endpoints(solutions, results, target)
            missing_count = len(points) - len(solutions)
            if may_retry and 0 < missing_count <= 1 + len(points) // _OPTIONS.paths_per_accidental_failure:
                (retry,) = self.tracker.track_to_parameters(
                    points, start_data, [target], retry_options, self.context, along_arc=True
                )
                self._add_endpoints(solutions, retry, target)
            endpoints.append(solutions.points)
        return endpoints

    def _add_endpoints(self, solutions: UniquePoints, results: PathResults, data: ExpansionArray) -> None:
        self._add_points(solutions, results.points[results.success], results.errors[results.success], data)

    def _add_points(
        self, solutions: UniquePoints, points: ExpansionArray, errors: FloatArray, data: ExpansionArray
    ) -> None:
        """Add the valid ones among `points`, which have these relative `errors`, to `solutions`."""
        endpoints = self._validator.validate_and_hash_endpoints(points, errors, data)
        solutions.add_points(endpoints.points, endpoints.keys)
