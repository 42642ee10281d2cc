"""Zeros of real systems in Arb's precision, by the Levenberg-Marquardt method.

The damping is the squared norm of the residual, which keeps the convergence quadratic when unknowns or equations are
redundant (Yamashita and Fukushima 2001; citation unchecked).
"""

from collections.abc import Callable, Sequence

import numpy as np
from flint import arb, arb_mat

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import (
    ObjectArray,
)
from homotopy_ml.fitting.general.enclosure import get_max_modulus, get_midpoints
from homotopy_ml.fitting.general.program import GroupedTape, MatrixTape
from homotopy_ml.fitting.refinement import is_converging

# Up to this condition number a pseudo-inverse in doubles gains 8 digits per step, at far less cost than one in Arb.
_MAX_DOUBLE_CONDITION = 1e8
_MAX_DAMPING = 1e-6
# The Jacobian is evaluated again after a step that reduces the residual by less than this factor.
_MIN_CHORD_REDUCTION = 1e7


class RealSystem:
    """Real `equations` in `unknowns`, compiled to tapes for the residual and the Jacobian."""

    def __init__(self, equations: Sequence[Expr], unknowns: Sequence[Expr]) -> None:
        self.residual = GroupedTape(unknowns, equations)
        self.jacobian = MatrixTape(unknowns, build_jacobian(equations, unknowns), len(unknowns))


def find_zero(
    system: RealSystem,
    start: ObjectArray,
    scales: ObjectArray,
    residual_tolerance: arb,
    step_tolerance: arb,
    min_reduction: float,
) -> ObjectArray | None:
    """Return a zero near `start`, or None if the residual falls by less than `min_reduction` in three steps.

    `scales` are the units of the unknowns. Each equation is scaled to a gradient of norm 1 in those units, and the
    tolerances apply to the scaled values. The result has the radii `step_tolerance * scales`.
    """
    point = get_midpoints(start)
    row_scales = None
    solve_step = None
    residual_norms: list[arb] = []
    while is_converging(residual_norms, min_reduction):
        (residual,) = system.residual.evaluate_balls(point)
        if not all(x.is_finite() for x in residual):
            return None
        matrix = None
        if row_scales is None:
            matrix = system.jacobian.evaluate_balls(point) * scales
            row_norms = map(get_max_modulus, matrix)
            row_scales = np.array([1 / row_norm if row_norm > 0 else arb(1) for row_norm in row_norms])
        residual = get_midpoints(residual * row_scales)
        norm = get_max_modulus(residual)
        is_solved = norm <= residual_tolerance
        if norm.is_zero():
            break
        if solve_step is None or not (is_solved or norm * _MIN_CHORD_REDUCTION < residual_norms[-1]):
            if matrix is None:
                matrix = system.jacobian.evaluate_balls(point) * scales
            solve_step = _build_step_solver(matrix * row_scales[:, None], norm)
            if solve_step is None:
                return None
        step = solve_step(residual / norm) * norm
        point = get_midpoints(point - step * scales)
        if is_solved and get_max_modulus(step) <= step_tolerance:
            break
        residual_norms.append(norm)
    else:
        return None
    return np.array([arb(x, (step_tolerance * scale).abs_upper()) for x, scale in zip(point, scales)], object)


def _build_step_solver(matrix: ObjectArray, residual_norm: arb) -> Callable[[ObjectArray], ObjectArray] | None:
    """Return a function that maps a residual of norm 1 to the step, or None if `matrix` is not finite.

    A well-conditioned `matrix` uses its pseudo-inverse in doubles, and any other the damped normal equations in Arb.
    """
    double_matrix = matrix.astype(float)
    if not (double_matrix.size and np.isfinite(double_matrix).all()):
        return None
    left, singular_values, right = np.linalg.svd(double_matrix, full_matrices=False)
    is_well_conditioned = singular_values[-1] * _MAX_DOUBLE_CONDITION > singular_values[0]
    if is_well_conditioned and singular_values[-1] > float(residual_norm):
        inverse = right.T / singular_values @ left.T
        return lambda residual: np.array([arb(x) for x in inverse @ residual.astype(float)], object)
    midpoint_matrix = arb_mat(matrix.tolist()).mid()
    transpose = midpoint_matrix.transpose()
    normal_matrix = transpose * midpoint_matrix
    damping = (residual_norm**2).min(arb(_MAX_DAMPING))
    for index in range(normal_matrix.nrows()):
        normal_matrix[index, index] += damping
    damped_inverse = normal_matrix.mid().solve(transpose, nonstop=True, algorithm="approx")
    return lambda residual: get_midpoints((damped_inverse * arb_mat(len(residual), 1, list(residual))).entries())
