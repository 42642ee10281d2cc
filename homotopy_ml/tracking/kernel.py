"""The predictor-corrector kernel: Padé prediction, Newton correction and adaptive step size, one path per SIMD lane.

Each path begins and ends with a step of length zero, so the same loop also refines points. The code is generic in the
number type. `code` and `stages` are the homotopy's tape, and `memory` and `reals` are the complex and real workspaces
that `state` describes.
"""

from typing import Any

from homotopy_ml.arithmetic.elimination import factorize_matrix, solve_factorized
from homotopy_ml.arithmetic.interpreter import load_row, run_tape, store_row
from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.arithmetic.primitives import (
    abs1,
    cast_like,
    extract_lane,
    insert_lane,
    invert,
    jitable,
    logical_not,
    maximum,
    minimum,
    sqrt,
    to_bitmask,
    where,
)
from homotopy_ml.tracking.predictor import predict_point, update_divided_differences
from homotopy_ml.tracking.state import (
    DIFFERENCE_COUNT,
    ERROR,
    MAX_STEPS_REACHED,
    PRECISION_EXHAUSTED,
    RECORD_SIZE,
    REJECTION_COUNT,
    STATUS,
    STEP_COUNT,
    STEP_LIMIT,
    STEP_SIZE,
    SUCCESS,
    TARGET_TIME,
    TIME,
    WEIGHTS,
    Layout,
    StepControl,
)

# A step is accepted if it exceeds its tolerances by less than this factor.
_MAX_ERROR_RATIO = 8.0
# Each rejection at least halves the step, which divides a true prediction error by 4 to 64. An error that remains
# after more rejections is attributed to rounding.
_MAX_REJECTIONS = 7.5
# The bounds on the ratio of consecutive step sizes.
_MIN_STEP_FACTOR = 0.2
_MAX_STEP_FACTOR = 2.5
_MAX_STEP_FACTOR_AFTER_REJECTION = 0.5
# A step is extended by up to this factor if it then reaches the target time.
_FINAL_STEP_FACTOR = 1.1
# The stages of a homotopy's tape that follow those of the constants and the parameters.
_TIME_STAGE, _RESIDUAL_STAGE, _JACOBIAN_STAGE, _TIME_DERIVATIVE_STAGE = range(2, 6)
# The last stage that each iteration of the corrector needs.
_LAST_STAGES = (_JACOBIAN_STAGE, _RESIDUAL_STAGE, _TIME_DERIVATIVE_STAGE)


@jitable
def _correct_point(
    code: Any, stages: Any, memory: Any, reals: Any, layout: Layout, use_chord_step: bool
) -> tuple[Any, Any]:
    """Take two Newton steps, and solve for the negated velocity in the slots of H_t.

    With `use_chord_step`, a step between them evaluates only H and reuses the first factorization.
    Return the weighted norm of the first correction, and the sum of the weighted norms of the later ones.
    """
    n = layout.n
    pivot_offset = WEIGHTS + 2 * n
    first_norm = later_norms = reals[TIME] * 0.0
    for iteration in range(0, 3, 1 if use_chord_step else 2):
        start = stages[_TIME_STAGE if iteration == 0 else _RESIDUAL_STAGE]
        run_tape(code, start, stages[_LAST_STAGES[iteration] + 1], memory)
        if iteration != 1:
            factorize_matrix(memory, n, n, n, reals, WEIGHTS, pivot_offset)
        solve_factorized(memory, n, n, n, reals, pivot_offset, 0, 1)
        for i in range(n):
            memory[layout.point_offset + i] = memory[layout.point_offset + i] - memory[i]
        if iteration == 0:
            first_norm = _compute_weighted_norm(memory, reals, n, 0)
        else:
            later_norms = later_norms + _compute_weighted_norm(memory, reals, n, 0)
    solve_factorized(memory, n, n, n, reals, pivot_offset, n + n * n, 1)
    return first_norm, later_norms


@jitable
def _compute_weighted_norm(memory: Any, reals: Any, n: int, offset: int) -> Any:
    """Return the weighted maximum norm of the solution vector at `offset`.

    Back substitution propagates any NaN to row 0, so that row is visited last.
    """
    norm = reals[TIME] * 0.0
    for i in range(n - 1, -1, -1):
        norm = maximum(norm, abs1(memory[offset + i]) * reals[WEIGHTS + n + i])
    return norm


@jitable
def _attempt_step(code: Any, stages: Any, memory: Any, reals: Any, layout: Layout, control: StepControl) -> Any:
    """Attempt one step in every lane, and return the mask of the lanes whose path has terminated."""
    n = layout.n
    is_before_target = reals[TIME] + reals[STEP_SIZE] * _FINAL_STEP_FACTOR < reals[TARGET_TIME]
    time = where(is_before_target, reals[TIME] + reals[STEP_SIZE], reals[TARGET_TIME])
    step = time - reals[TIME]
    predict_point(memory, reals, layout, control, time)
    memory[layout.point_offset - 1] = cast_like(memory[layout.point_offset], time)
    first_norm, later_norms = _correct_point(code, stages, memory, reals, layout, control.use_chord_step)

    # To prevent path jumping, the prediction must be accurate, and Newton's method must contract rapidly from it.
    error_ratio = maximum(
        first_norm * (1.0 / control.predictor_tolerance),
        later_norms * invert(first_norm) * (1.0 / control.max_contraction_rate),
    )
    accepted = error_ratio < _MAX_ERROR_RATIO
    is_zero_step = step <= 0.0
    is_prediction_converged = first_norm < control.perturbation * 8.0
    update_divided_differences(memory, reals, layout, time, accepted)
    reals[ERROR] = where(accepted, later_norms, reals[ERROR])
    reals[STEP_COUNT] = reals[STEP_COUNT] + 1.0
    reals[REJECTION_COUNT] = where(accepted, 0.0, reals[REJECTION_COUNT] + 1.0)

    # With the earlier points fixed, the prediction error is roughly proportional to the fourth power of the step.
    step_factor = sqrt(sqrt(invert(error_ratio + 1e-9)))
    max_step_factor = where(accepted, _MAX_STEP_FACTOR, _MAX_STEP_FACTOR_AFTER_REJECTION)
    step_factor = minimum(maximum(step_factor, _MIN_STEP_FACTOR), max_step_factor)
    # The first step is an Euler step, whose error is the square of the relative displacement.
    speed = _compute_weighted_norm(memory, reals, n, n + n * n)
    initial_step = invert(speed + 1.0) * control.predictor_tolerance**0.5 * control.initial_step_factor
    reals[STEP_SIZE] = where(is_zero_step, maximum(initial_step, time * 1e-14), step * step_factor)

    success = accepted & is_zero_step & is_prediction_converged & (reals[TARGET_TIME] <= time)
    needs_precision = (
        (is_prediction_converged & (error_ratio > 1.0))
        | (is_zero_step & logical_not(accepted))
        | (reals[REJECTION_COUNT] > _MAX_REJECTIONS)
    )
    reals[STATUS] = where(success, SUCCESS, where(needs_precision, PRECISION_EXHAUSTED, MAX_STEPS_REACHED))
    return success | needs_precision | (reals[STEP_LIMIT] <= reals[STEP_COUNT])


@Kernel
def track_in_lanes(
    code: Any,
    stages: Any,
    memory: Any,
    reals: Any,
    layout: Layout,
    control: StepControl,
    lane_paths: Any,
    parameters: Any,
    parameter_rows: Any,
    points: Any,
    velocities: Any,
    records: Any,
    max_steps: int,
) -> bool:
    """Take up to `max_steps` steps, and return whether all paths have terminated. An idle lane loads the next path.

    `lane_paths` holds the path index of each lane or -1, followed by the index of the next path to load. Path k uses
    row `parameter_rows[k]` of `parameters`. Results are written to `points`, `velocities` and `records`.
    """
    n = layout.n
    lane_count = len(lane_paths) - 1
    parameter_offset = layout.point_offset - 1 - layout.parameter_count
    for _ in range(max_steps):
        active_bitmask = 0
        has_new_path = False
        for lane in range(lane_count):
            if lane_paths[lane] < 0 and lane_paths[lane_count] < len(parameter_rows):
                path = lane_paths[lane_count]
                lane_paths[lane] = path
                lane_paths[lane_count] += 1
                load_row(memory, parameter_offset, lane, parameters, parameter_rows[path], layout.parameter_count)
                _load_path(memory, reals, layout, lane, points, records, path)
                has_new_path = True
            if lane_paths[lane] >= 0:
                active_bitmask |= 1 << lane
        if not active_bitmask:
            return True
        if has_new_path:
            run_tape(code, stages[0], stages[_TIME_STAGE], memory)
        terminated_bitmask = active_bitmask & to_bitmask(_attempt_step(code, stages, memory, reals, layout, control))
        if not terminated_bitmask:
            continue
        for lane in range(lane_count):
            if terminated_bitmask >> lane & 1:
                path = lane_paths[lane]
                lane_paths[lane] = -1
                store_row(reals, 0, lane, records, path, RECORD_SIZE)
                for i in range(n):
                    offset = layout.history_offset + i * DIFFERENCE_COUNT
                    extract_lane(points, path * n + i, memory[offset], lane)
                    extract_lane(velocities, path * n + i, memory[offset + 1], lane)
    return False


@jitable
def _load_path(memory: Any, reals: Any, layout: Layout, lane: int, points: Any, records: Any, path: int) -> None:
    """Load the record and start point of `path` into `lane`, and clear the lane's step control and history."""
    load_row(reals, 0, lane, records, path, RECORD_SIZE)
    zero = records[path * RECORD_SIZE + TIME] * 0.0
    for slot in range(RECORD_SIZE, WEIGHTS):
        insert_lane(reals, slot, lane, zero)
    for i in range(layout.n):
        x = points[path * layout.n + i]
        offset = layout.history_offset + i * DIFFERENCE_COUNT
        insert_lane(memory, offset, lane, x)
        for order in range(1, DIFFERENCE_COUNT):
            insert_lane(memory, offset + order, lane, cast_like(x, zero))
