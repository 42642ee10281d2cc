"""A Padé predictor: the [4/1] rational Hermite interpolant of the last three points and velocities.

It needs no evaluation of the homotopy, and unlike a polynomial it extrapolates a coordinate that approaches a pole.
`memory` and `reals` are the complex and real workspaces that `state` describes.
"""

from typing import Any

from homotopy_ml.arithmetic.primitives import abs1, add_product, cast_like, invert, jitable, maximum, where
from homotopy_ml.tracking.state import (
    DIFFERENCE_COUNT,
    HISTORY_LENGTH,
    PREVIOUS_TIME,
    SECOND_PREVIOUS_TIME,
    TIME,
    WEIGHTS,
    Layout,
    StepControl,
)


@jitable
def predict_point(memory: Any, reals: Any, layout: Layout, control: StepControl, time: Any) -> None:
    """Write the predicted point at `time`, and the weights that make the error of each coordinate relative.

    The prediction is perturbed by about the square root of the unit roundoff, so that Newton's method always has an
    error to contract. If it cannot contract even that error, the precision is too low.
    """
    n = layout.n
    step = time - reals[TIME]
    previous_interval = time - reals[PREVIOUS_TIME]
    second_previous_interval = time - reals[SECOND_PREVIOUS_TIME]
    max_weight = step * 0.0
    for i in range(n):
        offset = layout.history_offset + i * DIFFERENCE_COUNT
        fourth_order = memory[offset + 4]
        fifth_order = memory[offset + 5] * second_previous_interval
        # A small denominator puts the interpolant's pole within the step. That pole is spurious, so use the polynomial.
        denominator = fourth_order - fifth_order
        higher_order = where(
            abs1(fourth_order) * 0.1 < abs1(denominator),
            fourth_order * fourth_order * invert(denominator),
            fourth_order + fifth_order,
        )
        # Horner's rule on the Newton form.
        higher_order = add_product(higher_order, previous_interval, memory[offset + 3])
        higher_order = add_product(higher_order, previous_interval, memory[offset + 2])
        displacement = add_product(higher_order, step, memory[offset + 1]) * step
        memory[layout.point_offset + i] = memory[offset] + displacement
        reals[WEIGHTS + i] = abs1(memory[offset]) + abs1(displacement)
        max_weight = maximum(max_weight, reals[WEIGHTS + i])
    direction = 1.0
    for i in range(n):
        weight = reals[WEIGHTS + i] + (max_weight + 1.0) * control.weight_floor
        reals[WEIGHTS + i] = weight
        reals[WEIGHTS + n + i] = invert(weight)
        x = memory[layout.point_offset + i]
        memory[layout.point_offset + i] = x + cast_like(x, weight * control.perturbation * direction)
        direction = 1.0 - 1.9 * direction * direction  # a chaotic map of [-1, 1] into itself


@jitable
def update_divided_differences(memory: Any, reals: Any, layout: Layout, time: Any, accepted: Any) -> None:
    """In the `accepted` lanes, prepend the corrected point and its velocity at `time` to the divided differences."""
    n = layout.n
    history_length = where(reals[TIME] < time, reals[HISTORY_LENGTH], 0.0)
    inverse_step = invert(time - reals[TIME])
    inverse_two_steps = invert(time - reals[PREVIOUS_TIME])
    for i in range(n):
        offset = layout.history_offset + i * DIFFERENCE_COUNT
        x = memory[layout.point_offset + i]
        zero = cast_like(x, 0.0)
        velocity = zero - memory[n + n * n + i]
        # The differences of each order with `time` as a simple node, and then as a double node.
        simple1 = (x - memory[offset]) * inverse_step
        simple2 = (simple1 - memory[offset + 1]) * inverse_step
        simple3 = (simple2 - memory[offset + 2]) * inverse_two_steps
        simple4 = (simple3 - memory[offset + 3]) * inverse_two_steps
        double2 = where(history_length > 0.5, (velocity - simple1) * inverse_step, zero)
        double3 = where(history_length > 0.5, (double2 - simple2) * inverse_step, zero)
        double4 = where(history_length > 1.5, (double3 - simple3) * inverse_two_steps, zero)
        double5 = where(history_length > 1.5, (double4 - simple4) * inverse_two_steps, zero)
        for order, difference in enumerate((x, velocity, double2, double3, double4, double5)):
            memory[offset + order] = where(accepted, difference, memory[offset + order])
    reals[SECOND_PREVIOUS_TIME] = where(accepted, reals[PREVIOUS_TIME], reals[SECOND_PREVIOUS_TIME])
    reals[PREVIOUS_TIME] = where(accepted, reals[TIME], reals[PREVIOUS_TIME])
    reals[HISTORY_LENGTH] = where(accepted, history_length + 1.0, reals[HISTORY_LENGTH])
    reals[TIME] = where(accepted, time, reals[TIME])
