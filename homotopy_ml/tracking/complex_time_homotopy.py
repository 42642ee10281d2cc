"""A homotopy in complex time t with its target at t = 0, tracked along lines, spirals and circular arcs in t."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Self

import numpy as np

from homotopy_ml.algebra.derivatives import SparseRow
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.arithmetic.precision import concatenate_expansions
from homotopy_ml.array_types import ExpansionArray, IndexArray
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker, PathResults
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import TrackerOptions

# The start of the paths of a homotopy that divides by 1 - t.
START_T = 1 - 2.0**-31
# A line segment raised to this power approximates a logarithmic spiral, on which log t changes at a constant rate.
_SPIRAL_EXPONENT = 32
# By precision level, on a typical core. The last value also applies to all higher levels.
_SECONDS_PER_OPERATION = (2e-9, 1.5e-8, 1.5e-7, 8e-7, 8e-6)


class ComplexTimeHomotopy:
    """The homotopy `build_equations(t)` in `unknowns`, with t a function of the tracker's real time s:

        t = (end + u slope) (1 + u spiral)^32,  where u = (1 - s) / span and slope = start / (1 + spiral)^32 - end.

    The slope makes t equal `start` at u = 1 in every precision, although `spiral` is rounded to a double. So
    consecutive segments meet exactly, which is necessary where Newton's basin is narrower than that rounding error.
    On a spiral it is tiny relative to `end`, however many orders of magnitude the segment spans.

    The other arguments are those of `Homotopy`. Before tracking, call `bind` to supply a tracker and the values of
    `parameters`.
    """

    tracker: AdaptivePrecisionTracker
    _parameter_values: ExpansionArray

    def __init__(
        self,
        build_equations: Callable[[Expr], Sequence[Expr]],
        unknowns: Sequence[Expr],
        parameters: Sequence[Expr] = (),
        may_be_zero: bool = False,
        build_jacobian_rows: Callable[[Expr], Sequence[SparseRow]] | None = None,
        weight_floor_bits: float = 105,
    ) -> None:
        graph = unknowns[0].graph
        time = graph.make_symbol("time#")
        start, end, spiral, span = graph.make_internal_symbols("time_path", 4)
        u = (graph.one - time) * span**-1
        slope = start * (graph.one + spiral) ** -_SPIRAL_EXPONENT - end
        t = (end + u * slope) * (graph.one + u * spiral) ** _SPIRAL_EXPONENT
        all_parameters = [start, end, spiral, span, *parameters]
        equations = build_equations(t)
        jacobian_rows = build_jacobian_rows(t) if build_jacobian_rows else None
        self.homotopy = Homotopy(
            equations, unknowns, time, all_parameters, jacobian_rows, weight_floor_bits, may_be_zero
        )

    def bind(self, tracker: AdaptivePrecisionTracker, parameter_values: ExpansionArray | None = None) -> Self:
        """Return a copy that uses `tracker` and `parameter_values`, and shares the compiled homotopy.

        The values have the shape (parameters, terms), or (rows, parameters, terms) for paths with different values.
        """
        bound_homotopy = copy(self)
        bound_homotopy.tracker = tracker
        values = np.zeros((0, 1), complex) if parameter_values is None else parameter_values
        bound_homotopy._parameter_values = values if values.ndim == 3 else values[None]
        return bound_homotopy

    def estimate_cost(self, precision_level: int, path_count: int, steps_per_path: float) -> float:
        """Estimate the tracking cost in seconds of a typical core. No clock is read, so runs are reproducible."""
        lane_count = self.tracker.get_precision_level(precision_level).lane_count
        lane_group_count = -(-path_count // lane_count)
        seconds_per_operation = _SECONDS_PER_OPERATION[min(precision_level, len(_SECONDS_PER_OPERATION) - 1)]
        return lane_group_count * steps_per_path * self.homotopy.operation_count * seconds_per_operation

    def _build_parameter_rows(self, start: complex, end: complex, span: float) -> ExpansionArray:
        spiral = complex(start / end) ** (1 / _SPIRAL_EXPONENT) - 1 if end else 0
        time_path = np.tile(np.array([start, end, spiral, span], complex)[:, None], (len(self._parameter_values), 1, 1))
        return concatenate_expansions([time_path, self._parameter_values], axis=1)

    def track_paths(
        self,
        points: ExpansionArray,
        start: complex,
        end: complex,
        options: TrackerOptions,
        parameter_rows: IndexArray | None = None,
    ) -> PathResults:
        """Track `points` from exactly t = `start` to t = `end`, along a spiral, or along a line if `end` is 0.

        Path k uses row `parameter_rows[k]` of the parameter values, by default row 0.
        """
        # The tracker counts and caches only the paths that start at s = 0, so a later segment of a path uses s >= 1/2.
        span = 1.0 if abs(start) >= START_T else 0.5
        parameters = self._build_parameter_rows(start, end, span)
        return self.tracker.track_paths(self.homotopy, parameters, points, options, (1 - span, 1.0), parameter_rows)

    def refine_points(self, points: ExpansionArray, options: TrackerOptions) -> PathResults:
        """Refine `points` by Newton's method at t = 0."""
        parameters = self._build_parameter_rows(start=0, end=0, span=1.0)
        return self.tracker.refine_points(self.homotopy, parameters, points, options, time=1.0)
