"""Projection of real or complex points onto the zeros of a system, by the minimum-norm Gauss-Newton method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from homotopy_ml.array_types import FloatArray, Mask, NumericArray

# Near a singular point each step only halves the error, so double precision takes more than 53 steps.
_MAX_STEPS = 60


class Projection(NamedTuple):
    """The last iterates, with a row per point.

    Attributes:
        points: The iterates, of shape (points, unknowns).
        has_small_step: Whether the last step was within the tolerance.
        distances: The first-order distance from the farthest equation's zeros before that step, in weighted units.
        jacobians: The weighted Jacobians before that step, with rows of norm 1.
    """

    points: NumericArray
    has_small_step: Mask
    distances: FloatArray
    jacobians: NumericArray


@np.errstate(all="ignore")
def project_onto_variety(
    linearize: Callable[[NumericArray], tuple[NumericArray, NumericArray]],
    points: NumericArray,
    step_tolerance: float,
    weights: FloatArray | None = None,
    rank_tolerance: float = 1e-15,
    max_steps: int = _MAX_STEPS,
) -> Projection:
    """Iterate from `points`, of shape (points, unknowns), until every relative step is within `step_tolerance`.

    `linearize` maps points to the residuals, of shape (points, equations), and the Jacobians, of shape (points,
    equations, unknowns). `weights` has the shape of `points` and holds the unit in which each step is minimal. Singular
    values below `rank_tolerance` times the largest count as zero.
    """
    if weights is None:
        weights = np.ones(points.shape)
    for _ in range(max_steps):
        residuals, jacobians = linearize(points)
        jacobians = np.nan_to_num(jacobians * weights[:, None], posinf=0, neginf=0)
        row_norms = np.hypot.reduce(np.abs(jacobians), axis=2) + 1e-300
        jacobians = jacobians / row_norms[..., None]
        residuals = residuals / row_norms
        steps = np.einsum("pij,pj->pi", np.linalg.pinv(jacobians, rank_tolerance), residuals) * weights
        points = points - steps
        moduli = np.abs(points)
        tolerances = step_tolerance * (moduli + np.minimum(1, moduli.max(axis=1, keepdims=True)))
        has_small_step = np.asarray((np.abs(steps) <= tolerances).all(axis=1))
        if (has_small_step | ~np.isfinite(points).all(axis=1)).all():
            break
    return Projection(points, has_small_step, np.abs(residuals).max(axis=1), jacobians)
