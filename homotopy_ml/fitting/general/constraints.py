"""Slacks of inequality constraints and a feasibility test, both in the units of the data."""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import (
    FloatArray,
    Mask,
)
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.observations import Observations

# If a point has a parameter above this size, that parameter replaces 1 as the default scale of all its parameters.
_LARGE_PARAMETER = 1e6
# The tolerance for a scaled slack, as a multiple of the tolerance for the constraint's value.
_SLACK_TOLERANCE_FACTOR = 100


def _compute_parameter_scales(program: NonlinearProgram, observed: Observations, points: FloatArray) -> FloatArray:
    """Return the larger of each parameter's modulus and the change in it that moves the model by one data unit."""
    max_moduli = np.abs(points).max(axis=1, keepdims=True, initial=0)
    scales = np.where(max_moduli > _LARGE_PARAMETER, max_moduli, 1.0)
    if observed.has_saturated_model and points.size:
        tangents = program.model_jacobian(observed.data_vector, points).transpose(0, 2, 1).reshape(points.size, -1)
        scaled_tangents = program.model.reshape_coordinates(tangents) / observed.point_scales
        sensitivities = np.abs(scaled_tangents).reshape(*points.shape, -1).max(axis=2)
        if program.problem.positivity_conditions is not None:
            # Unlike those of probabilities, these parameters may have the data's units or their inverses.
            scales = np.maximum(scales, max(observed.point_scales.max(), 1 / observed.point_scales.min()))
        scales = np.fmin(scales, 1 / sensitivities)
    return np.maximum(np.abs(points), scales)


@np.errstate(all="ignore")
def compute_constraint_slacks(
    program: NonlinearProgram, observed: Observations, inequalities: Sequence[Expr], points: FloatArray
) -> FloatArray:
    """Return the first-order distance from each point to the zero set of each inequality, in scaled parameters.

    The result has the shape (points, inequalities), and is negative where an inequality is violated.
    """
    linearization = program.get_linearization(inequalities)(observed.data_vector, points, use_double_double=True)
    gradients = linearization[..., :-1]
    values = linearization[..., -1]
    gradient_norms = np.einsum("pwi,pi->pw", np.abs(gradients), _compute_parameter_scales(program, observed, points))
    return np.nan_to_num(values / gradient_norms)


def check_feasibility(program: NonlinearProgram, observed: Observations, points: FloatArray, tolerance: float) -> Mask:
    """Return which points satisfy all inequalities within `tolerance`.

    A small violation of the domain counts as rounding error only if it is also small in the units of the data.
    """
    evaluation = program.evaluate_functions(observed.data_vector, points, use_double_double=True)
    is_feasible = np.asarray((evaluation.inequalities >= -tolerance).all(axis=1))
    is_borderline = is_feasible & (evaluation.domain < 0).any(axis=1)
    if is_borderline.any():
        slacks = compute_constraint_slacks(program, observed, program.domain, points[is_borderline])
        is_feasible[is_borderline] = (slacks >= -_SLACK_TOLERANCE_FACTOR * tolerance).all(axis=1)
    return is_feasible
