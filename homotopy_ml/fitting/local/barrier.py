"""An interior-point method for many initial points at once: damped Newton steps with a decreasing barrier parameter.

The data are mixed with pseudo-data in the proportion of the barrier parameter t, which keeps probabilities positive
and matrices definite. The Hessian's eigenvalues are replaced by their moduli, so saddle points repel the iteration
(saddle-free Newton, Dauphin et al. 2014; citation unchecked). A maximum at a limit of the parameters lies at the end
of a narrow, curved valley, so each step is corrected in the stiff directions before it is accepted or rejected.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.arithmetic.projection import project_onto_variety
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
    Mask,
)
from homotopy_ml.fitting.general.program import NonlinearProgram

# Each step tries these multiples of the current damping, which is relative to the equilibrated Hessian.
_DAMPING_FACTORS = np.array([1 / 30, 1.0, 30.0])
_INITIAL_DAMPING = 1e-2
_MIN_DAMPING = 1e-15
_MAX_DAMPING = 1e7
# Directions with smaller eigenvalues run along a valley, and the correction steps barely move in them.
_STIFF_EIGENVALUE = 1e-2
_CORRECTION_STEP_COUNT = 2
_BARRIER_REDUCTION_FACTOR = 30.0
# A stage is the steps at one barrier parameter t. It ends when the squared Newton decrement is below tolerance * t.
_MAX_STEPS_PER_STAGE = 12
_STAGE_TOLERANCE = 0.05
_FINAL_STAGE_TOLERANCE = 1e-3

_PROJECTION_RANK_TOLERANCE = 1e-9
# The relative step that ends a projection, and the relative distance from the equations' zeros that it must reach.
_PROJECTION_STOP_TOLERANCE = 1e-15
_PROJECTION_ACCEPT_TOLERANCE = 1e-11
# The dimension is estimated at this many points, where a singular value below this relative tolerance counts as zero.
_DIMENSION_SAMPLE_COUNT = 32
_DIMENSION_RANK_TOLERANCE = 1e-7


class _NewtonStep(NamedTuple):
    """The state after one step, with a row per point."""

    points: FloatArray
    damping: FloatArray
    newton_decrement_squared: FloatArray
    is_accepted: Mask


def mix_pseudo_data(data: ExpansionArray, pseudo_data: FloatArray, t: FloatArray | float) -> ExpansionArray:
    """Return the expansions of (1 - t) data + t pseudo_data, for a scalar `t` or one of shape (points, 1)."""
    shift = t * (pseudo_data - data[..., 0])
    mixture = np.array(np.broadcast_to(data, (*shift.shape, data.shape[-1])), complex)
    mixture[..., -1] += shift
    if mixture.shape[-1] > 1:
        # Renormalize the two leading terms by a fast two-sum.
        leading_term = mixture[..., 0] + mixture[..., 1]
        mixture[..., 1] = mixture[..., 1] - (leading_term - mixture[..., 0])
        mixture[..., 0] = leading_term
    return mixture


@np.errstate(all="ignore")
def maximize_with_barrier(
    program: NonlinearProgram,
    data: ExpansionArray,
    pseudo_data: FloatArray,
    initial_points: FloatArray,
    initial_barrier: FloatArray | float,
    final_barrier: float,
    max_steps: int,
    poll_cancellation: Callable[[], object],
) -> FloatArray:
    """Return the last iterates as the barrier parameter decreases from `initial_barrier` to `final_barrier`.

    `initial_points` has the shape (points, variables) and must be strictly feasible. `data`, `pseudo_data` and
    `initial_barrier` are either shared by all points or have a leading axis with one entry per point.
    """
    points = initial_points.copy()
    point_count = len(points)
    data = np.broadcast_to(data, (point_count, *data.shape[-2:]))
    pseudo_data = np.broadcast_to(pseudo_data, data.shape[:2])
    t = np.broadcast_to(initial_barrier, point_count).copy()
    damping = np.full(point_count, _INITIAL_DAMPING)
    stage_step_counts = np.zeros(point_count, int)
    active = np.arange(point_count if points.size else 0)
    weights = 1 / program.compute_objective_scales(data, initial_points)
    if program.model.distance_weights:
        # Data far from the origin may still be close to the model, so the shift is limited to the initial distance.
        shifts = pseudo_data - data[..., 0]
        pseudo_data = data[..., 0] + shifts * np.fmin(1, weights**-0.5 / np.abs(shifts).max(axis=1))[:, None]

    for _ in range(max_steps):
        if not len(active):
            break
        poll_cancellation()
        settings = np.hstack([t[active, None], weights[active, None]])
        mixed_data = mix_pseudo_data(data[active], pseudo_data[active], t[active, None])
        step = _take_newton_step(program, mixed_data, settings, points[active], damping[active])
        points[active] = step.points
        damping[active] = step.damping
        stage_step_counts[active] += 1

        is_final_stage = t[active] <= final_barrier
        is_stalled = ~step.is_accepted & (damping[active] >= _MAX_DAMPING)
        tolerances = np.where(is_final_stage, _FINAL_STAGE_TOLERANCE, _STAGE_TOLERANCE) * t[active]
        has_converged = is_stalled | (step.newton_decrement_squared < tolerances)
        is_stage_complete = has_converged | (stage_step_counts[active] >= _MAX_STEPS_PER_STAGE)

        advancing = active[~is_final_stage & is_stage_complete]
        t[advancing] = np.maximum(t[advancing] / _BARRIER_REDUCTION_FACTOR, final_barrier)
        stage_step_counts[advancing] = 0
        damping[advancing] = np.minimum(damping[advancing], 1.0)
        active = active[~(is_final_stage & has_converged)]
    return points


def _take_newton_step(
    program: NonlinearProgram, data: ExpansionArray, settings: FloatArray, points: FloatArray, damping: FloatArray
) -> _NewtonStep:
    """Try a corrected Newton step with each of `_DAMPING_FACTORS`, and accept the best if it increases the value."""
    barrier = program.barrier
    point_count, n = points.shape
    trial_count = len(_DAMPING_FACTORS)
    values, gradients = barrier.evaluate_with_gradient(data, settings, points)
    hessians, scales, _ = equilibrate(barrier.hessian(data, settings, points), symmetric=True)
    eigenvalues, eigenvectors = np.linalg.eigh(hessians)
    eigenvalues = np.abs(eigenvalues)[:, None]
    basis = eigenvectors * scales[:, :, None]
    gradient_components = gradients[:, None] @ basis
    trial_dampings = (damping[:, None] * _DAMPING_FACTORS)[..., None]
    newton_decrement_squared = (gradient_components**2 / (eigenvalues + 1e-14)).sum(axis=(1, 2))
    trial_points = points[:, None] + (gradient_components / (eigenvalues + trial_dampings)) @ basis.transpose(0, 2, 1)

    data = data.repeat(trial_count, axis=0)
    settings = settings.repeat(trial_count, axis=0)
    rows = np.arange(point_count)
    best_points = points.copy()
    best_values = values.copy()
    accepted_trials = np.full(point_count, -1)
    for _ in range(_CORRECTION_STEP_COUNT + 1):
        trial_values, gradients = barrier.evaluate_with_gradient(data, settings, trial_points.reshape(-1, n))
        trial_values = trial_values.reshape(point_count, trial_count)
        best_trials = trial_values.argmax(axis=1)
        is_better = trial_values[rows, best_trials] > best_values
        best_points[is_better] = trial_points[rows, best_trials][is_better]
        best_values[is_better] = trial_values[rows, best_trials][is_better]
        accepted_trials[is_better] = best_trials[is_better]
        # A Newton step with Tikhonov regularization, which suppresses the directions that are not stiff.
        gradient_components = gradients.reshape(point_count, trial_count, n) @ basis
        corrections = gradient_components * eigenvalues / (eigenvalues**2 + (_STIFF_EIGENVALUE + trial_dampings) ** 2)
        trial_points = trial_points + corrections @ basis.transpose(0, 2, 1)

    is_accepted = accepted_trials >= 0
    damping = damping * np.where(is_accepted, _DAMPING_FACTORS[accepted_trials] / 3, _DAMPING_FACTORS[-1] ** 2)
    return _NewtonStep(best_points, damping.clip(_MIN_DAMPING, _MAX_DAMPING), newton_decrement_squared, is_accepted)


def estimate_dimension(program: NonlinearProgram, generator: np.random.Generator) -> int:
    """Return the most frequent dimension of the tangent space at random real zeros of the program's equations."""
    data = np.ones((len(program.problem.data), 1), complex)
    points = generator.random((_DIMENSION_SAMPLE_COUNT, len(program.variables)))
    zeros = project_onto_equations(program, data, points)
    jacobians = program.constraint_jacobian(data, zeros if len(zeros) else points, use_double_double=True)
    singular_values = np.linalg.svd(equilibrate(jacobians).matrices, compute_uv=False)
    ranks = (singular_values > _DIMENSION_RANK_TOLERANCE * singular_values[:, :1]).sum(axis=1)
    return len(program.variables) - int(np.bincount(ranks).argmax())


def project_onto_equations(program: NonlinearProgram, data: ExpansionArray, points: FloatArray) -> FloatArray:
    """Project `points` onto the real zeros of the program's equations, and drop the failures."""
    if not (program.equations and points.size):
        return points

    def linearize(iterates: FloatArray) -> tuple[FloatArray, FloatArray]:
        residuals = program.evaluate_functions(data, iterates, use_double_double=True).equations
        return residuals, program.constraint_jacobian(data, iterates, use_double_double=True)

    projection = project_onto_variety(
        linearize, points, _PROJECTION_STOP_TOLERANCE, rank_tolerance=_PROJECTION_RANK_TOLERANCE
    )
    tolerances = _PROJECTION_ACCEPT_TOLERANCE * (1 + np.abs(projection.points).max(axis=1))
    return projection.points[projection.distances <= tolerances]
