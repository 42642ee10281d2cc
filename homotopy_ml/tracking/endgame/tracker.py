"""The endgame: track paths toward a target at t = 0, at which some diverge, reach a pole or become singular.

Paths are tracked in stages through geometrically decreasing values of t. After each stage, the endgame updates the
growth rates of the monitored functions, tries Newton's method at t = 0 on the paths where those functions converge,
and stops the paths where one degenerates. Optionally it estimates the other limits by the Cauchy endgame.

Precision levels are those of the adaptive tracker: 0 is double and 1 is double-double precision. Only tracking above
level 1 is charged to the budget.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from homotopy_ml.arithmetic.precision import assign_rows
from homotopy_ml.array_types import ExpansionArray, FloatArray, IndexArray, IntegerArray, Mask
from homotopy_ml.certification.overlaps import subtract_expansions
from homotopy_ml.runtime.budget import WorkBudget
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.duplicates import find_near_duplicates
from homotopy_ml.tracking.endgame.cauchy import compute_cauchy_limits
from homotopy_ml.tracking.endgame.monitors import RELAXED_RATE_CHANGE, STABLE_RATE_CHANGE, GrowthRates, Monitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.options import TrackerOptions

# The value of -log10(t) after each number of stages. It grows linearly up to 12, and then geometrically.
_STAGE_DECADES = np.concatenate([np.arange(0, 12, 1.5), 12 * 1.2 ** np.arange(18)])
_FIRST_CAUCHY_STAGE = 3
# The first precision level that uses mpmath.
_MPMATH_LEVEL = 4
# A path whose monitored functions have a smaller relative change during a stage may be converging.
_CONVERGENCE_TOLERANCE = 0.1
# If so many paths diverge that double-doubles would take seconds, most are stopped once stable to this many decades.
_BULK_STABLE_DECADES = 10
# A path that exceeds the step limit with a smaller norm than this may still converge.
_MIN_DIVERGING_NORM = 1e8
# Typical numbers of steps, for cost estimates.
_STEPS_PER_STAGE = 20
_STEPS_PER_CAUCHY_LOOP = 60
_STEPS_TO_CONFIRM_DIVERGENCE = 6 * _STEPS_PER_STAGE
# The step limit per stage for a path that appears to diverge.
_MAX_DIVERGING_STEPS = 200
# A path that fails after more steps than this in one stage is retried from one precision level lower.
_SLOW_STEP_COUNT = 900

# Maps limits of Newton's method at t = 0, and their precision level, to a mask of those that are regular roots.
AcceptanceTest = Callable[[ExpansionArray, int], Mask]


@dataclass(frozen=True)
class EndgameResult:
    """The outcome of the endgame, with one row per path.

    Attributes
    ----------
    statuses
        The `PathStatus`. REGULAR means that the acceptance test has accepted the endpoint. SINGULAR means any other
        finite limit, so it may be an ill-conditioned regular root or a point on a component.
    points
        The endpoint of a REGULAR path, the Cauchy estimate if there is one, and otherwise the last point.
    errors
        An error bound for each coordinate of a Cauchy estimate.
    precision_levels
        The precision level of each point.
    decades
        The value of -log10(t) that the path has reached.
    has_tracking_failure
        Whether the path stopped for lack of precision or of steps, so that its status is only a prediction.
    """

    statuses: IntegerArray
    points: ExpansionArray
    errors: FloatArray
    precision_levels: IntegerArray
    decades: FloatArray
    has_tracking_failure: Mask


class EndgameTracker:
    """Tracks the paths of `homotopy` from `start_points` at t = `start_t`, until each has a status.

    Every argument named `paths` holds indices into `start_points`.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        homotopy: ComplexTimeHomotopy,
        start_points: ExpansionArray,
        start_t: float,
        monitor: Monitor,
        accept_endpoints: AcceptanceTest,
        options: EndgameOptions,
        tracker_options: TrackerOptions,
        budget: WorkBudget,
    ) -> None:
        self._homotopy = homotopy
        self._start_points = start_points
        self._start_t = start_t
        self._monitor = monitor
        self._accept_endpoints = accept_endpoints
        self._options = options
        self._tracker_options = tracker_options
        self._budget = budget
        self._bulk_cost_limit = self._get_optional_cost_limit()
        self._max_level = min(tracker_options.max_precision_level, homotopy.tracker.max_precision_level)

        path_count = len(start_points)
        self._statuses = np.full(path_count, PathStatus.FAILED)
        self._is_active = np.ones(path_count, bool)
        self._points = start_points.copy()
        self._limits = np.zeros_like(start_points)
        self._limit_errors = np.zeros(start_points.shape[:2])
        self._has_limit = np.zeros(path_count, bool)
        self._stages = np.zeros(path_count, int)
        self._next_cauchy_stages = np.full(path_count, _FIRST_CAUCHY_STAGE)
        self._precision_levels = np.zeros(path_count, int)
        # The highest precision level at which the acceptance test has rejected the path's endpoint.
        self._rejected_levels = np.zeros(path_count, int)
        self._is_restarted = np.zeros(path_count, bool)

        # These describe the last stage of each path.
        self._growth = GrowthRates(monitor.limit_statuses, monitor.evaluate(start_points).values)
        self._is_near_boundary = np.zeros(path_count, bool)
        self._has_tracking_failure = np.zeros(path_count, bool)
        self._step_counts = np.zeros(path_count, int)
        self._relative_errors = np.zeros(path_count)
        self._displacements = np.full(path_count, np.inf)

    @np.errstate(all="ignore")
    def track_paths(self) -> EndgameResult:
        """Track until every path has a status. The paths at the earliest stage go first."""
        while True:
            stage = self._stages.min(where=self._is_active, initial=len(_STAGE_DECADES))
            if stage >= len(_STAGE_DECADES) - 1:
                break
            self._run_stage(np.flatnonzero(self._is_active & (self._stages == stage)), stage)
        self._stop_with_prediction(np.flatnonzero(self._is_active))
        estimated_paths = np.flatnonzero(self._has_limit)
        return EndgameResult(
            self._statuses.copy(),
            assign_rows(self._points.copy(), estimated_paths, self._limits[estimated_paths]),
            self._limit_errors.copy(),
            self._precision_levels.copy(),
            _STAGE_DECADES[self._stages],
            self._has_tracking_failure.copy(),
        )

    def resume_paths(self, paths: IndexArray) -> None:
        """Discard the Cauchy estimates of `paths`, so that `track_paths` repeats them at a much smaller radius."""
        self._is_active[paths] = True
        self._has_limit[paths] = False
        next_decades = 1.8 * _STAGE_DECADES[self._stages[paths].max()]
        self._next_cauchy_stages[paths] = np.searchsorted(_STAGE_DECADES, next_decades)

    def can_resume(self, paths: IndexArray, decades: float) -> bool:
        """Return whether the unreserved part of the budget allows tracking `paths` to t = 10^-decades."""
        if self._options.is_zero_dimensional:
            return True
        stage_count = np.searchsorted(_STAGE_DECADES, decades) - self._stages[paths].min()
        level = self._homotopy.tracker.select_precision_level(10 ** (-2 * decades))
        step_count = stage_count * _STEPS_PER_STAGE + 2 * _STEPS_PER_CAUCHY_LOOP
        return self._is_within_cost_limit(level, len(paths), step_count, self._get_optional_cost_limit())

    def _stop_paths(self, paths: IndexArray, statuses: IntegerArray | PathStatus) -> None:
        self._statuses[paths] = statuses
        self._is_active[paths] = False

    def _stop_with_prediction(self, paths: IndexArray) -> None:
        self._stop_paths(paths, self._growth.predict_statuses(paths, self._is_near_boundary[paths]))

    def _abandon_paths(self, paths: IndexArray) -> None:
        """Stop `paths` for lack of precision, steps or budget. With `strict`, few of them keep their prediction."""
        self._stop_with_prediction(paths)
        if self._options.strict:
            allows_max_precision = self._max_level == self._homotopy.tracker.max_precision_level
            is_late = 2 * _STAGE_DECADES[self._stages[paths]] >= self._options.min_decades
            is_reliable = self._is_near_boundary[paths] & is_late & allows_max_precision
            self._stop_paths(paths[~is_reliable], PathStatus.FAILED)

    def _select_active(self, paths: IndexArray) -> IndexArray:
        return paths[self._is_active[paths]]

    def _get_optional_cost_limit(self) -> float:
        return max(self._budget.seconds - self._options.reserved_cost, 0.0)

    def _is_within_cost_limit(self, level: int, path_count: int, step_count: float, cost_limit: float) -> bool:
        return level <= 1 or self._homotopy.estimate_cost(level, path_count, step_count) <= cost_limit

    def _charge_budget(self, level: int, path_count: int, step_count: float) -> None:
        if level > 1:
            self._budget.spend(min(self._homotopy.estimate_cost(level, path_count, step_count), self._budget.seconds))

    def _select_paths_over_budget(self, paths: IndexArray, level: int, cost_limit: float) -> IndexArray:
        """Return the paths that remain when `cost_limit` is spent on those of smallest norm.

        A path to an ill-conditioned root may appear to diverge over many orders of magnitude of t, but its norm stays
        below that of the paths that do diverge.
        """
        lane_count = self._homotopy.tracker.get_precision_level(level).lane_count
        batch_cost = self._homotopy.estimate_cost(level, lane_count, _STEPS_TO_CONFIRM_DIVERGENCE)
        retained_count = lane_count * int(cost_limit / batch_cost)
        norms = np.abs(self._points[paths, :, 0]).max(axis=1)
        return paths[np.argsort(norms, kind="stable")[retained_count:]]

    def _run_stage(self, paths: IndexArray, stage: int) -> None:
        """Track `paths` through one stage, and then try to classify them."""
        options = self._options
        decades = _STAGE_DECADES[stage + 1]
        previous_points = self._points[paths]
        self._track_stage(paths, stage)
        monitored = self._monitor.evaluate(self._points[paths])
        is_restarted = self._handle_overflow(paths, monitored.overflows)
        is_continuing = self._is_active[paths] & ~is_restarted
        paths = paths[is_continuing]
        values = monitored.values[is_continuing]

        points = self._points[paths]
        norms = np.abs(points[..., 0]).max(axis=1)
        displacements = np.abs(subtract_expansions(points, previous_points[is_continuing])).max(axis=1)
        is_contracting = (displacements < self._displacements[paths]) | (displacements <= 1e-20 * norms)
        # A pivot can be rounding noise at a regular endpoint. So Newton's method is tried before a path is discarded
        # because of its pivots alone.
        include_pivots = not (options.strict and decades >= options.min_decades)
        changes = self._growth.compute_relative_changes(paths, values, include_pivots)
        is_convergent = self._growth.compute_relative_changes(paths, values, True) < _CONVERGENCE_TOLERANCE
        self._growth.record_stage(paths, values, _STAGE_DECADES[stage], decades)
        self._is_near_boundary[paths] = monitored.is_near_boundary[is_continuing]
        self._displacements[paths] = displacements
        self._stages[paths] += 1
        if stage == 0:
            self._precision_levels[paths[self._precision_levels[paths] == 1]] = 0
            if not options.strict:
                # Paths that coincide this early have jumped, which would lose a root.
                self._stop_paths(paths[find_near_duplicates(points[..., 0])], PathStatus.FAILED)
            return

        self._stop_bulk_divergence(paths)
        is_degenerate = self._is_near_boundary[paths] & ~is_convergent & (decades >= options.min_decades)
        may_refine = options.refine_early or decades >= min(2 * options.min_decades, _STAGE_DECADES[-1])
        is_stationary = displacements <= self._estimate_noise(paths)
        is_near_limit = (is_contracting | is_stationary) & (changes < _CONVERGENCE_TOLERANCE)
        is_near_limit &= is_degenerate | may_refine
        levels = np.maximum(self._precision_levels[paths], 1)
        for level in np.unique(levels[is_near_limit]).tolist():
            is_selected = is_near_limit & (levels == level) & self._is_active[paths]
            is_selected &= self._rejected_levels[paths] < level
            if is_selected.any():
                self._try_newton(paths[is_selected], level, changes[is_selected], include_pivots)
        self._stop_with_prediction(self._select_active(paths[is_degenerate]))

        if options.use_cauchy:
            self._try_cauchy(paths, stage, is_contracting)
        elif decades >= 4 * options.min_decades:
            self._stop_paths(self._select_active(paths[changes < options.resolution]), PathStatus.SINGULAR)

    def _estimate_noise(self, paths: IndexArray) -> FloatArray:
        """Return the distance below which a movement of each point may be due to its error."""
        return (1e-14 + 10 * self._relative_errors[paths]) * np.abs(self._points[paths, :, 0]).max(axis=1)

    def _stop_bulk_divergence(self, paths: IndexArray) -> None:
        """If too many paths diverge to continue them all in double-doubles, stop those of largest norm."""
        diverging_paths = paths[self._growth.rate_changes[paths] < STABLE_RATE_CHANGE]
        cost_limit = self._bulk_cost_limit
        if self._homotopy.estimate_cost(1, len(diverging_paths), _STEPS_TO_CONFIRM_DIVERGENCE) > 2 * cost_limit:
            excess_paths = self._select_paths_over_budget(diverging_paths, 1, cost_limit / 2)
            is_stable = self._growth.stable_decades[excess_paths] > _BULK_STABLE_DECADES
            self._abandon_paths(excess_paths[(self._precision_levels[excess_paths] > 0) & is_stable])

    def _handle_overflow(self, paths: IndexArray, overflows: Mask) -> Mask:
        """Stop or restart the paths that overflow, and return a mask of the restarted ones.

        A path diverges if its growth rate is roughly constant. Otherwise it restarts once, at the highest precision.
        """
        is_diverging = self._growth.rate_changes[paths] < RELAXED_RATE_CHANGE
        self._stop_with_prediction(paths[overflows & is_diverging])
        should_restart = overflows & ~is_diverging & ~self._is_restarted[paths]
        restarted_paths = paths[should_restart]
        self._points = assign_rows(self._points, restarted_paths, self._start_points[restarted_paths])
        self._is_active[restarted_paths] = True
        self._stages[restarted_paths] = 0
        self._precision_levels[restarted_paths] = self._max_level
        self._is_restarted[restarted_paths] = True
        return should_restart

    def _track_stage(self, paths: IndexArray, stage: int) -> None:
        """Track `paths` to the end of `stage`, and retry each failure at the next precision level.

        A path keeps the higher level, because rounding error at a lower one can be mistaken for convergence.
        """
        pending_paths = paths
        # If several consecutive levels fail, precision is not the cause, and mpmath would only be slow.
        paths_without_mpmath = paths[(self._precision_levels[paths] < _MPMATH_LEVEL - 1) & (stage > 1)]
        for level in range(self._max_level + 1):
            if level == _MPMATH_LEVEL:
                self._abandon_paths(np.intersect1d(paths_without_mpmath, self._select_active(pending_paths)))
            level_paths = self._select_active(pending_paths[self._precision_levels[pending_paths] == level])
            if len(level_paths):
                pending_paths = np.setdiff1d(pending_paths, self._track_stage_at_level(level_paths, stage, level))
        self._abandon_paths(self._select_active(pending_paths))

    def _track_stage_at_level(self, paths: IndexArray, stage: int, level: int) -> IndexArray:
        """Track `paths`, which all have the precision `level`, and return those that reach the end of `stage`."""
        # The range spans two levels, because the tracker applies the step limit only above its lowest level.
        two_level_options = replace(
            self._tracker_options, min_precision_level=max(level - 1, 0), max_precision_level=max(level, 1)
        )
        level_options = replace(two_level_options, min_precision_level=level)
        if level <= 1:
            return self._track_segment(paths, stage, level_options, self._budget.seconds)
        if self._options.strict:
            return self._track_segment(paths, stage, replace(level_options, conservative=True), self._budget.seconds)

        has_finite_resolution = self._options.resolution_digits < np.inf
        is_diverging = (self._growth.rate_changes[paths] < STABLE_RATE_CHANGE) & has_finite_resolution
        unconfirmed_paths = self._stop_confirmed_divergence(paths[is_diverging], level)
        other_paths = paths[~is_diverging]
        diverging_options = replace(two_level_options, max_steps=_MAX_DIVERGING_STEPS)
        finished_paths = [
            self._track_segment(unconfirmed_paths, stage, diverging_options, self._get_optional_cost_limit()),
            self._track_segment(other_paths, stage, level_options, self._budget.seconds),
        ]
        has_failed = self._precision_levels[other_paths] > level
        slow_paths = self._select_active(other_paths[has_failed & (self._step_counts[other_paths] > _SLOW_STEP_COUNT)])
        finished_paths.append(self._track_segment(slow_paths, stage, two_level_options, self._budget.seconds))
        return np.concatenate(finished_paths)

    def _stop_confirmed_divergence(self, paths: IndexArray, level: int) -> IndexArray:
        """Stop the diverging `paths` that are stable to the resolution or exceed the budget, and return the others."""
        # In an equation of high degree, a large root appears only at a higher power of the small coefficient.
        required_decades = self._options.resolution_digits + 6 * max(self._options.coefficient_digits - 4, 0)
        should_stop = self._growth.stable_decades[paths] >= required_decades
        unconfirmed_paths = paths[~should_stop]
        cost_limit = self._get_optional_cost_limit()
        if not self._is_within_cost_limit(level, len(unconfirmed_paths), _STEPS_PER_STAGE, cost_limit):
            should_stop |= np.isin(paths, self._select_paths_over_budget(unconfirmed_paths, level, cost_limit))
        self._abandon_paths(paths[should_stop])
        return paths[~should_stop]

    def _track_segment(self, paths: IndexArray, stage: int, options: TrackerOptions, cost_limit: float) -> IndexArray:
        """Return the paths that reach the end of `stage`. Those over `cost_limit` or the step limit are stopped."""
        level = options.max_precision_level
        if not len(paths) or not self._is_within_cost_limit(level, len(paths), _STEPS_PER_STAGE, cost_limit):
            self._abandon_paths(paths)
            return paths[:0]
        if level > 1:
            max_steps = cost_limit / self._homotopy.estimate_cost(level, len(paths), 1)
            options = replace(options, max_steps=int(min(options.max_steps, max_steps)))

        start_t = 10 ** -_STAGE_DECADES[stage] if stage else self._start_t
        results = self._homotopy.track_paths(self._points[paths], start_t, 10 ** -_STAGE_DECADES[stage + 1], options)
        success = results.success
        self._charge_budget(level, len(paths), results.step_counts.mean())
        self._points = assign_rows(self._points, paths[success], results.points[success])
        min_level = level if level > 1 else 0
        self._precision_levels[paths] = np.where(success, np.maximum(results.precision_levels, min_level), level + 1)
        self._step_counts[paths] = results.step_counts
        self._relative_errors[paths] = results.errors
        self._has_tracking_failure[paths] = ~success
        if self._options.strict and not success.all():
            self._is_near_boundary[paths[~success]] = self._monitor.evaluate(results.points[~success]).is_near_boundary

        step_limited_paths = paths[~success & (results.step_counts > options.max_steps)]
        self._abandon_paths(step_limited_paths)
        # Divergence is not established while the last digits of the coefficients can still change the path.
        has_small_norm = np.abs(self._points[step_limited_paths]).max(axis=(1, 2)) < _MIN_DIVERGING_NORM
        has_short_range = self._growth.stable_decades[step_limited_paths] < self._options.coefficient_digits + 4
        self._stop_paths(step_limited_paths[has_small_norm & has_short_range], PathStatus.FAILED)
        return paths[success]

    def _try_newton(self, paths: IndexArray, level: int, changes: FloatArray, include_pivots: bool) -> None:
        """Run Newton's method at t = 0, and stop the paths whose limit passes the acceptance test.

        The correction must be small against the path's last displacement, and against the last `changes` of the
        monitored functions, or it may have reached another path's root or a pole.
        """
        max_level = level + 1 if self._options.strict else level
        results = self._homotopy.refine_points(
            self._points[paths], TrackerOptions(min_precision_level=level, max_precision_level=max_level)
        )
        corrections = np.abs(subtract_expansions(results.points, self._points[paths])).max(axis=1)
        values = self._monitor.evaluate(results.points).values
        is_candidate = results.success & (corrections <= 0.2 * self._displacements[paths] + self._estimate_noise(paths))
        is_candidate &= self._growth.compute_relative_changes(paths, values, include_pivots) <= changes + 1e-9
        for endpoint_level in np.unique(results.precision_levels[is_candidate]).tolist():
            is_selected = is_candidate & (results.precision_levels == endpoint_level)
            candidates = paths[is_selected]
            endpoints = results.points[is_selected]
            is_accepted = self._accept_endpoints(endpoints, endpoint_level)
            self._points = assign_rows(self._points, candidates[is_accepted], endpoints[is_accepted])
            self._precision_levels[candidates[is_accepted]] = endpoint_level
            self._stop_paths(candidates[is_accepted], PathStatus.REGULAR)
            self._rejected_levels[candidates[~is_accepted]] = level

    def _try_cauchy(self, paths: IndexArray, stage: int, is_contracting: Mask) -> None:
        """Run the Cauchy endgame at the end of `stage` on those of `paths` that may converge."""
        may_converge = is_contracting | (self._growth.rate_changes[paths] > RELAXED_RATE_CHANGE)
        is_due = may_converge & (self._next_cauchy_stages[paths] <= stage + 1) & self._is_active[paths]
        due_paths = paths[is_due]
        if (is_due & is_contracting).any():
            for level in np.unique(np.maximum(self._precision_levels[due_paths], 1)).tolist():
                # One cycle can contain paths of two consecutive levels.
                has_level = np.isin(self._precision_levels[due_paths], (level - 1, level))
                self._run_cauchy_loop(self._select_active(due_paths[has_level]), level, stage)

        # If the relative displacement is below 2^(-40 * 2^level) and the Cauchy endgame has not converged, rounding
        # error dominates the loop samples. Increase the precision.
        due_paths = self._select_active(due_paths)
        levels = np.maximum(self._precision_levels[due_paths], 1)
        norms = np.abs(self._points[due_paths, :, 0]).max(axis=1)
        needs_precision = np.log2(self._displacements[due_paths] / norms) < -40 * 2**levels
        self._precision_levels[due_paths[needs_precision]] = (levels[needs_precision] + 1).clip(max=self._max_level)

    def _run_cauchy_loop(self, paths: IndexArray, level: int, stage: int) -> None:
        if not len(paths) or not self._is_within_cost_limit(
            level, len(paths), _STEPS_PER_CAUCHY_LOOP, self._budget.seconds
        ):
            return
        options = replace(self._tracker_options, min_precision_level=level, max_precision_level=level)
        radius = 10 ** -_STAGE_DECADES[stage + 1]
        estimates = compute_cauchy_limits(self._homotopy, self._points[paths], radius, options)
        self._charge_budget(level, len(paths), estimates.mean_step_count)
        estimated_paths = paths[estimates.converged]
        self._limits = assign_rows(self._limits, estimated_paths, estimates.points[estimates.converged])
        self._limit_errors[estimated_paths] = estimates.errors[estimates.converged]
        self._has_limit[estimated_paths] = True
        self._stop_paths(estimated_paths, PathStatus.SINGULAR)
