"""Path tracking in adaptive precision.

A path moves to the next precision level when it cannot continue, and retries the level below after a few steps.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from homotopy_ml.arithmetic.precision import (
    DOUBLE,
    DOUBLE_DOUBLE,
    LANE_LEVELS,
    PrecisionLevel,
    assign_rows,
    concatenate_expansions,
    get_mpmath_level,
    resize_expansions,
)
from homotopy_ml.array_types import ExpansionArray, FloatArray, IndexArray, IntegerArray, Mask, NumericArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.executor import ArrayTuple, BatchExecutor, Job, group_by_output, is_inside_job
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.kernel import track_in_lanes
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.state import (
    DIFFERENCE_COUNT,
    ERROR,
    MAX_STEPS_REACHED,
    RECORD_SIZE,
    STATUS,
    STEP_COUNT,
    STEP_LIMIT,
    SUCCESS,
    TARGET_TIME,
    TIME,
    WEIGHTS,
    StepControl,
)

# The highest precision level has at least this many bits.
_MAX_PRECISION_BITS = 840
_BITS_PER_DIGIT = 3.322
# A path that takes this many consecutive steps at its minimum precision level moves to the next level.
_MAX_STEPS_AT_MIN_LEVEL = 1_000
# The steps at a higher level before the level below is retried. The number doubles with each demotion.
_INITIAL_STEPS_BEFORE_DEMOTION = 12
# Where Newton's basin is very narrow, a long first step can end outside it and still appear to contract.
_INITIAL_STEP_FACTOR = 0.5
_CONSERVATIVE_INITIAL_STEP_FACTOR = 1e-8
# About 20 ms in doubles. A kernel call delays Ctrl-C by at most a few times this.
_OPERATIONS_PER_KERNEL_CALL = 10_000_000
# Step counts for estimating the cost of a batch.
_TYPICAL_TRACKING_STEPS = 50
_TYPICAL_REFINEMENT_STEPS = 2


@dataclass
class PathResults:
    """The results of tracking, with one row per path.

    `points` and `velocities` have shape (path, coordinate, term). The columns of `records` are defined in `state`.
    `precision_levels` holds the highest level that each path used.
    """

    points: ExpansionArray
    velocities: ExpansionArray
    records: FloatArray
    success: Mask
    precision_levels: IntegerArray

    def overwrite_paths(self, indices: IndexArray, replacement: "PathResults") -> None:
        """Overwrite the paths at `indices` with the results of another attempt."""
        self.points = assign_rows(self.points, indices, replacement.points)
        self.velocities = assign_rows(self.velocities, indices, replacement.velocities)
        self.records[indices] = replacement.records
        self.success[indices] = replacement.success
        self.precision_levels[indices] = replacement.precision_levels

    def to_arrays(self) -> ArrayTuple:
        """Return the fields in the order of the constructor, as the result of a batch job."""
        return tuple(vars(self).values())

    @property
    def errors(self) -> FloatArray:
        """The estimated relative error of each point."""
        return self.records[:, ERROR]

    @property
    def step_counts(self) -> FloatArray:
        """The number of accepted and rejected steps of each path."""
        return self.records[:, STEP_COUNT]


def create_path_records(path_count: int, start_time: float, target_time: float) -> FloatArray:
    """Return the initial records of `path_count` paths."""
    records = np.zeros((path_count, RECORD_SIZE))
    records[:, TIME] = start_time
    records[:, TARGET_TIME] = target_time
    return records


def _is_successful(records: FloatArray, options: TrackerOptions) -> Mask:
    return (records[:, STATUS] == SUCCESS) & (records[:, ERROR] <= options.endpoint_tolerance)


def _starts_new_paths(time_span: tuple[float, float]) -> bool:
    """Return False for a refinement, and for the continuation of paths that were already started."""
    start_time, target_time = time_span
    return start_time == 0 and target_time > 0


class AdaptivePrecisionTracker:
    """Tracks batches of paths. Each result depends on its own path alone, and so not on the number of threads.

    Precision levels are numbered from 0 to `max_precision_level`: the compiled levels, and then mpmath. With `digits`,
    all levels use mpmath, starting at that many digits.
    """

    def __init__(self, executor: BatchExecutor, digits: int | None = None) -> None:
        self.executor = executor
        self._compiled_levels: list[PrecisionLevel] = [] if digits else list(LANE_LEVELS)
        self._mpmath_bits = [int(digits * _BITS_PER_DIGIT) + 2 if digits else _MAX_PRECISION_BITS]
        while self._mpmath_bits[-1] < _MAX_PRECISION_BITS or len(self._compiled_levels) + len(self._mpmath_bits) < 2:
            self._mpmath_bits.append(2 * self._mpmath_bits[-1])
        self.max_precision_level = len(self._compiled_levels) + len(self._mpmath_bits) - 1

    def get_precision_level(self, precision_level: int) -> PrecisionLevel:
        """Return the arithmetic of the level with the index `precision_level`."""
        if precision_level < len(self._compiled_levels):
            return self._compiled_levels[precision_level]
        return get_mpmath_level(self._mpmath_bits[precision_level - len(self._compiled_levels)])

    def select_precision_level(self, accuracy: float) -> int:
        """Return the lowest level whose unit roundoff is three digits below `accuracy`, or else the highest level."""
        for precision_level in range(self.max_precision_level):
            if self.get_precision_level(precision_level).roundoff < accuracy * 1e-3:
                return precision_level
        return self.max_precision_level

    def track_paths(
        self,
        homotopy: Homotopy,
        parameters: ExpansionArray | FloatArray,
        points: ExpansionArray,
        options: TrackerOptions,
        time_span: tuple[float, float] = (0.0, 1.0),
        parameter_rows: IndexArray | None = None,
    ) -> PathResults:
        """Track `points` over `time_span`. A span of length zero refines them by Newton's method.

        `parameters` has shape (row, parameter, term). Path k uses row `parameter_rows[k]`, by default row 0.
        """
        if parameter_rows is None:
            parameter_rows = np.zeros(len(points), np.int64)
        job = partial(self._track_batch, homotopy, parameters, options, time_span)
        cache_inputs = (parameters,) if _starts_new_paths(time_span) else None
        batch_results = self.map_tracking_job(job, homotopy, points, parameter_rows, options, time_span, cache_inputs)
        endpoints, velocities, *other_fields = group_by_output(batch_results)
        return PathResults(
            concatenate_expansions(endpoints), concatenate_expansions(velocities), *map(np.concatenate, other_fields)
        )

    def refine_points(
        self,
        homotopy: Homotopy,
        parameters: ExpansionArray,
        points: ExpansionArray,
        options: TrackerOptions,
        time: float,
    ) -> PathResults:
        """Apply Newton's method at `time`. Failed points may have a zero coordinate, and are retried as such."""
        paths = self.track_paths(homotopy, parameters, points, options, (time, time))
        failed = np.flatnonzero(~paths.success)
        if len(failed) and not homotopy.may_be_zero:
            retry_options = replace(options, may_be_zero=True)
            paths.overwrite_paths(
                failed, self.track_paths(homotopy, parameters, points[failed], retry_options, (time, time))
            )
        return paths

    def map_tracking_job(
        self,
        job: Job,
        homotopy: Homotopy,
        points: ExpansionArray,
        parameter_rows: IndexArray,
        options: TrackerOptions,
        time_span: tuple[float, float],
        cache_inputs: tuple | None,
    ) -> Iterator[tuple[int, ArrayTuple]]:
        """Run `job(points, parameter_rows)`, which tracks these paths, in batches on the executor.

        The results may be cached if `cache_inputs` lists the job's other inputs.
        """
        if _starts_new_paths(time_span) and not is_inside_job():
            self.executor.path_count += len(points)
        level = self.get_precision_level(min(options.min_precision_level, self.max_precision_level))
        step_count = _TYPICAL_TRACKING_STEPS if time_span[0] < time_span[1] else _TYPICAL_REFINEMENT_STEPS
        path_cost = homotopy.operation_count * level.term_count**2 * step_count
        if cache_inputs:
            # The key holds the option values without their names, so a rename does not invalidate stored batches.
            constants = DOUBLE_DOUBLE.get_constants(homotopy.tape)
            cache_inputs = (*cache_inputs, homotopy.tape.code, constants, astuple(options), time_span, level.bits)
        return self.executor.map_batches(
            job, (points, parameter_rows), path_cost, cache_inputs, parallel=level.lane_count > 1
        )

    def _track_batch(
        self,
        homotopy: Homotopy,
        parameters: NumericArray,
        options: TrackerOptions,
        time_span: tuple[float, float],
        points: ExpansionArray,
        parameter_rows: IndexArray,
    ) -> ArrayTuple:
        """Track on the two lowest levels. If higher levels are allowed, restart the failed paths conservatively."""
        track = partial(self._track_with_adaptive_precision, homotopy, parameters, time_span)
        second_level = options.min_precision_level + 1
        is_refinement = time_span[0] == time_span[1]
        if (
            options.conservative
            or min(options.max_precision_level, self.max_precision_level) <= second_level
            or is_refinement
        ):
            return track(options, points, parameter_rows).to_arrays()
        paths = track(replace(options, max_precision_level=second_level), points, parameter_rows)
        failed = np.flatnonzero(~paths.success)
        if len(failed):
            retry_options = replace(options, min_precision_level=second_level, conservative=True)
            paths.overwrite_paths(failed, track(retry_options, points[failed], parameter_rows[failed]))
        return paths.to_arrays()

    def _track_with_adaptive_precision(
        self,
        homotopy: Homotopy,
        parameters: ExpansionArray,
        time_span: tuple[float, float],
        options: TrackerOptions,
        points: ExpansionArray,
        parameter_rows: IndexArray,
    ) -> PathResults:
        path_count = len(points)
        max_level = min(options.max_precision_level, self.max_precision_level)
        terminated_level = max_level + 1  # marks a path that needs no further tracking
        levels = self._select_initial_levels(points, options, is_refinement=time_span[0] == time_span[1])
        steps_before_demotion = np.full(path_count, _INITIAL_STEPS_BEFORE_DEMOTION)
        records = create_path_records(path_count, *time_span)
        paths = PathResults(points.copy(), np.zeros_like(points), records, np.zeros(path_count, bool), levels.copy())
        while (levels <= max_level).any():
            # The lowest level runs first, so that promoted paths accumulate and fill the lanes of the next level.
            current_level = levels.min()
            selected = np.flatnonzero(levels == current_level)
            start_times = records[selected, TIME]
            may_demote = current_level > options.min_precision_level and not options.conservative
            allowed_steps: int | IntegerArray
            if options.conservative:
                allowed_steps = options.max_steps + 1
            elif may_demote:
                allowed_steps = steps_before_demotion[selected]
            else:
                allowed_steps = _MAX_STEPS_AT_MIN_LEVEL
            records[selected, STEP_LIMIT] = records[selected, STEP_COUNT] + allowed_steps
            self._advance_paths(
                self.get_precision_level(current_level), homotopy, parameters, parameter_rows, paths, selected, options
            )

            success = _is_successful(records[selected], options)
            is_demoted = (records[selected, STATUS] == MAX_STEPS_REACHED) & may_demote
            is_stagnant = is_demoted & (records[selected, TIME] == start_times)
            is_terminated = success | is_stagnant | (records[selected, STEP_COUNT] > options.max_steps)
            paths.success[selected] = success
            paths.precision_levels[selected] = np.maximum(paths.precision_levels[selected], current_level)
            steps_before_demotion[selected[is_demoted]] *= 2
            levels[selected] = np.where(is_demoted, current_level - 1, current_level + 1)
            levels[selected[is_terminated]] = terminated_level
        return paths

    def _select_initial_levels(
        self, points: ExpansionArray, options: TrackerOptions, is_refinement: bool
    ) -> IntegerArray:
        """Return the level at which each path starts.

        A point with more terms than a double-double is refined at a level that holds them all, since at a lower level
        rounding noise can be mistaken for convergence.
        """
        levels = np.full(len(points), options.min_precision_level)
        if not is_refinement or points.shape[-1] <= DOUBLE_DOUBLE.term_count:
            return levels
        term_counts = np.count_nonzero(points.any(axis=1), axis=-1)
        level_term_counts = [self.get_precision_level(index).term_count for index in range(self.max_precision_level)]
        required_levels = (term_counts[:, None] > level_term_counts).sum(axis=1)
        required_levels = np.minimum(required_levels, min(options.max_precision_level, self.max_precision_level))
        return np.where(term_counts > DOUBLE_DOUBLE.term_count, np.maximum(levels, required_levels), levels)

    def _advance_paths(
        self,
        level: PrecisionLevel,
        homotopy: Homotopy,
        parameters: ExpansionArray,
        parameter_rows: IndexArray,
        paths: PathResults,
        indices: IndexArray,
        options: TrackerOptions,
    ) -> None:
        """Convert the `paths` at `indices` to the number type of `level`, run the kernel, and store the results."""
        if level.term_count > paths.points.shape[-1]:
            paths.points = resize_expansions(paths.points, level.term_count)
            paths.velocities = resize_expansions(paths.velocities, level.term_count)
        term_count = paths.points.shape[-1]
        points = level.from_expansions(paths.points[indices])
        records = paths.records[indices]
        level_parameters = level.from_expansions(parameters)
        velocities = self.track_at_level(
            level, homotopy, level_parameters, parameter_rows[indices], points, records, options
        )
        # A path without progress keeps its unrounded point, whose digits a higher level may need.
        has_progress = (records[:, TIME] > paths.records[indices, TIME]) | _is_successful(records, options)
        paths.points[indices[has_progress]] = resize_expansions(level.to_expansions(points[has_progress]), term_count)
        paths.velocities[indices] = resize_expansions(level.to_expansions(velocities), term_count)
        paths.records[indices] = records

    def track_at_level(
        self,
        level: PrecisionLevel,
        homotopy: Homotopy,
        parameters: NumericArray,
        parameter_rows: IndexArray,
        points: NumericArray,
        records: FloatArray,
        options: TrackerOptions,
    ) -> NumericArray:
        """Track at one `level`, update `points` and `records` in place, and return the velocities.

        `parameters`, `points` and the velocities are in the number type of `level`.
        """
        tape = homotopy.tape
        n = homotopy.layout.n
        velocities = level.allocate_array(len(points), n)
        steps_per_call = 1
        if level.lane_count > 1:
            steps_per_call += _OPERATIONS_PER_KERNEL_CALL // (homotopy.operation_count * level.term_count**3)
        lane_paths = np.array([-1] * level.lane_count + [0])
        arguments = (
            level.get_code(tape),
            tape.stage_offsets,
            level.allocate_memory(tape, n * DIFFERENCE_COUNT),
            level.allocate_reals(WEIGHTS + 3 * n),
            homotopy.layout,
            _build_step_control(level, homotopy, options),
            lane_paths,
            level.as_packed(parameters),
            parameter_rows,
            level.as_packed(points),
            level.as_packed(velocities),
            level.as_packed(records),
            steps_per_call,
        )
        kernel = level.get_kernel(track_in_lanes)
        is_finished = False
        while not is_finished and self.executor.poll_cancellation():
            is_finished = kernel(*arguments)
        return velocities


def _build_step_control(level: PrecisionLevel, homotopy: Homotopy, options: TrackerOptions) -> StepControl:
    if homotopy.may_be_zero or options.may_be_zero:
        weight_floor = level.roundoff**0.25
    elif level.bits >= homotopy.weight_floor_bits:
        weight_floor = level.roundoff**0.75
    else:
        weight_floor = 0.0
    # A smaller perturbation stays inside narrow Newton basins in doubles. A larger one lets the higher levels tolerate
    # more rounding noise.
    is_compiled_double = level.bits <= DOUBLE.bits and level.lane_count > 1
    perturbation = level.roundoff ** (0.6 if is_compiled_double else 0.5)
    return StepControl(
        predictor_tolerance=options.predictor_tolerance,
        max_contraction_rate=options.max_contraction_rate,
        initial_step_factor=_CONSERVATIVE_INITIAL_STEP_FACTOR if options.conservative else _INITIAL_STEP_FACTOR,
        perturbation=perturbation,
        weight_floor=weight_floor,
        use_chord_step=options.use_chord_step,
    )


def create_tracker(context: Context) -> AdaptivePrecisionTracker:
    """Return a tracker on the executor of `context`. Trackers hold no state, so any number can share it."""
    return AdaptivePrecisionTracker(context.executor, context.digits)
