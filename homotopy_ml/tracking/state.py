"""The memory layout of the tracking kernel. All state is held in arrays, so a kernel call can return and resume."""

from typing import Any, NamedTuple

# The columns of a path record, which is one row of floats. ERROR is the relative size of the last Newton correction.
RECORD_SIZE = 6
TIME, TARGET_TIME, STEP_LIMIT, STEP_COUNT, ERROR, STATUS = range(RECORD_SIZE)

# The values of the STATUS column.
SUCCESS = 0.0
PRECISION_EXHAUSTED = 1.0
MAX_STEPS_REACHED = 2.0

# The real workspace of a lane: its path record, these five values, n error weights, their n inverses, and n pivots.
STEP_SIZE, PREVIOUS_TIME, SECOND_PREVIOUS_TIME, HISTORY_LENGTH, REJECTION_COUNT = range(RECORD_SIZE, RECORD_SIZE + 5)
WEIGHTS = RECORD_SIZE + 5

# Divided differences per coordinate, from the values and velocities at the last three points.
DIFFERENCE_COUNT = 6


class Layout(NamedTuple):
    """Offsets into the complex workspace of a homotopy H(x, t) in `n` unknowns.

    The first slots hold H, then H_x in row-major order, then H_t. The parameters and the time come directly before
    `point_offset`. The predictor's divided differences start at `history_offset`.
    """

    n: int
    parameter_count: int
    point_offset: int
    history_offset: int


class StepControl(NamedTuple):
    """The step-size parameters of one kernel call. See `TrackerOptions` for the fields of the same name.

    `initial_step_factor` scales the first step. `perturbation` is the relative offset added to each prediction, and
    `weight_floor` the smallest error weight relative to the largest. Those two have the precision level's real type.
    """

    predictor_tolerance: float
    max_contraction_rate: float
    initial_step_factor: float
    perturbation: Any
    weight_floor: Any
    use_chord_step: bool
