"""The parameter homotopy to given values (Morgan and Sommese 1989; citation unchecked).

The parameters move from a start vector at t = `START_T` to a target at t = 0, within the complex line through both.
The homotopy has complex time, so the endgames and the Cauchy integral apply to the same compiled equations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Expr, find_denominators
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import introduce_inverse_variables
from homotopy_ml.algebra.tape import Tape, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import LANE_LEVELS, concatenate_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.adaptive_tracker import PathResults, create_tracker
from homotopy_ml.tracking.complex_time_homotopy import START_T, ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.cauchy import compute_cauchy_limits
from homotopy_ml.tracking.options import BOUNDED, TrackerOptions

# The limit on added unknowns, since the cost of a step is cubic in the number of unknowns.
MAX_INVERSE_VARIABLES = 100
# The typical deviation of a random arc from the straight line, relative to the difference between its ends.
_ARC_CURVATURE = 0.5
# The outputs of a tape can lose many digits by cancellation where the points diverge, so doubles do not suffice.
_CIRCLE_OPTIONS = TrackerOptions(endpoint_tolerance=1e-14, min_precision_level=1, max_precision_level=2, max_steps=300)
_SAMPLES_PER_CIRCLE = 16


class SegmentEndpoints(NamedTuple):
    """The `points` at the end of a segment, their relative `errors`, and the index of the start point of each."""

    path_indices: IndexArray
    points: ExpansionArray
    errors: FloatArray


class ParameterTracker:
    """Tracks solutions of `system` between values of its data. It holds no context, so several runs can share it.

    Points have the shape (points, unknowns, terms), and a vector of values has the shape (parameters, terms).
    """

    def __init__(self, system: System) -> None:
        self.system = system

    def bind_line(self, start: ExpansionArray, target: ExpansionArray, context: Context) -> ComplexTimeHomotopy:
        """Return the homotopy on the straight line from `start` at t = `START_T` to `target` at t = 0."""
        return self._homotopy.bind(create_tracker(context), _build_parameter_row(start, target, 0))

    def track_to_parameters(
        self,
        points: ExpansionArray,
        start: ExpansionArray,
        targets: Sequence[ExpansionArray],
        options: TrackerOptions,
        context: Context,
        along_arc: bool = False,
        may_retry: bool = True,
    ) -> list[PathResults]:
        """Track `points` from `start` to each of `targets`, with all paths in one batch.

        The paths are straight lines, or else one random arc. If `may_retry`, failed paths are retried in the
        lifted system.
        """
        curvature = _ARC_CURVATURE * context.sample_complex_normal(1)[0] if along_arc else 0
        rows = concatenate_expansions([_build_parameter_row(start, target, curvature)[None] for target in targets])
        row_indices = np.arange(len(targets)).repeat(len(points))
        start_points = np.tile(points, (len(targets), 1, 1))
        tracker = create_tracker(context)
        results = self._homotopy.bind(tracker, rows).track_paths(start_points, START_T, 0, options, row_indices)

        failed = np.flatnonzero(~results.success)
        retry_options = replace(options, max_steps=max(options.max_steps, BOUNDED.max_steps))
        if may_retry and len(failed) and (self._denominators or retry_options != options):
            retry = self.lifted_tracker._homotopy.bind(tracker, rows).track_paths(
                self.lift_points(start_points[failed]), START_T, 0, retry_options, row_indices[failed]
            )
            n = points.shape[1]
            results.overwrite_paths(
                failed, replace(retry, points=retry.points[:, :n], velocities=retry.velocities[:, :n])
            )
        fields_by_target = zip(*(np.split(field, len(targets)) for field in results.to_arrays()))
        return [PathResults(*fields) for fields in fields_by_target]

    def track_segments(
        self,
        points: ExpansionArray,
        vertices: Sequence[ExpansionArray],
        options: TrackerOptions,
        context: Context,
        along_arcs: bool = True,
    ) -> Iterator[SegmentEndpoints]:
        """Track `points` from the first of `vertices` through the others, and yield the paths that reach each one.

        The time of a path is a double, so one segment can change the size of the values, or their distance from
        special values, by only a few decades.
        """
        path_indices = np.arange(len(points))
        for start, target in zip(vertices, vertices[1:]):
            (results,) = self.track_to_parameters(points, start, [target], options, context, along_arcs)
            path_indices = path_indices[results.success]
            points = results.points[results.success]
            yield SegmentEndpoints(path_indices, points, results.errors[results.success])

    def compute_limits(
        self, tape: Tape, points: ExpansionArray, start: ExpansionArray, target: ExpansionArray, context: Context
    ) -> tuple[ComplexArray, FloatArray]:
        """Return the limits at `target` of the outputs of `tape` along the paths from `points`, and their error bounds.

        They are Cauchy integrals over the circle through `start` around `target`, on which the paths are still well
        conditioned. A bound is large if the circle encloses another singularity, or if an output diverges.
        """
        homotopy = self.bind_line(start, target, context)
        limits = compute_cauchy_limits(homotopy, points, START_T, _CIRCLE_OPTIONS, tape, _SAMPLES_PER_CIRCLE)
        return limits.points[..., 0], limits.errors

    @cached_property
    def lifted_tracker(self) -> "ParameterTracker":
        """The tracker of the system with the inverses of its denominators as further unknowns.

        Near a zero of a denominator, Newton's method has a far wider basin in that system.
        """
        if not self._denominators:
            return self
        equations, inverses = introduce_inverse_variables(self.system.equations, self._denominators)
        unknowns = [*self.system.unknowns, *inverses]
        jacobian = build_jacobian(equations, unknowns)
        return ParameterTracker(replace(self.system, unknowns=unknowns, equations=equations, jacobian=jacobian))

    def lift_points(self, points: ExpansionArray) -> ExpansionArray:
        """Return `points` as solutions for `lifted_tracker`, in at least double-double precision."""
        level = next((level for level in LANE_LEVELS[1:] if level.term_count >= points.shape[-1]), LANE_LEVELS[-1])
        return evaluate_tape(self._lifting_tape, level, level.from_expansions(points))

    @cached_property
    def _denominators(self) -> list[Expr]:
        return find_denominators(self.system.equations)[:MAX_INVERSE_VARIABLES]

    @cached_property
    def _lifting_tape(self) -> Tape:
        unknowns = self.system.unknowns
        return compile_tape([unknowns], [*unknowns, *(denominator**-1 for denominator in self._denominators)])

    @cached_property
    def _homotopy(self) -> ComplexTimeHomotopy:
        system = self.system
        graph = system.unknowns[0].graph
        start = graph.make_internal_symbols("start", len(system.data))
        target = graph.make_internal_symbols("end", len(system.data))
        (curvature,) = graph.make_internal_symbols("curvature", 1)
        start_t = graph.make_complex(START_T)

        def build_values(t: Expr) -> list[Expr]:
            # Each weight has a factor that is exactly zero at the other end, so the ends may differ in size.
            remaining = t / start_t
            elapsed = (start_t - t) / start_t
            start_weight = remaining * (graph.one + curvature * elapsed)
            target_weight = elapsed * (graph.one - curvature * remaining)
            return [start_weight * a + target_weight * b for a, b in zip(start, target)]

        substitute_path = cache(lambda t: system.substitute_data(build_values(t)))
        return ComplexTimeHomotopy(
            lambda t: substitute_path(t)[0],
            system.unknowns,
            [*start, *target, curvature],
            system.allows_zero_unknowns,
            build_jacobian_rows=lambda t: substitute_path(t)[1],
        )


def _build_parameter_row(start: ExpansionArray, target: ExpansionArray, curvature: complex) -> ExpansionArray:
    return concatenate_expansions([start, target, np.full((1, 1), curvature, complex)])
