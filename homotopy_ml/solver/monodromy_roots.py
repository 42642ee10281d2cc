"""Solve a system with parameters by monodromy, from start pairs of a root and its parameter values."""

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import find_symbols
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.algebra.variety import shift_away_from_zero
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE
from homotopy_ml.arithmetic.projection import project_onto_variety
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray
from homotopy_ml.errors import InputError
from homotopy_ml.monodromy.driver import MonodromyOptions, MonodromyStatus, StopRule, solve_by_monodromy
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

# An equilibrated Jacobian with a smaller singular value is singular to double precision.
_MIN_SINGULAR_VALUE = 1e-14


class _StartPairSampler:
    """Finds start pairs by the weighted minimum-norm Newton method in the unknowns and parameters together.

    The iteration starts at random points, or at `initial_pair`: the user's variables followed by the parameters.
    """

    def __init__(self, target: TargetSystem, initial_pair: ComplexArray | None, context: Context) -> None:
        self._context = context
        self._initial_pair = initial_pair
        self._unknown_count = len(target.unknowns)
        self._user_variable_count = target.user_variable_count
        self._parameter_count = len(target.parameters)
        symbols = [*target.unknowns, *target.parameters]
        zero = symbols[0].graph.zero
        derivatives = [
            row.get(j, zero) for row in build_jacobian(target.equations, symbols) for j in range(len(symbols))
        ]
        self._tape = compile_tape([symbols], [*target.equations, *derivatives])

    @np.errstate(all="ignore")
    def __call__(self, count: int, log10_std: float) -> tuple[ComplexArray, ComplexArray]:
        """Return at most `count` regular roots, and the parameter values of each."""
        n = self._unknown_count
        points, weights = self._sample_initial_points(count, log10_std)
        projection = project_onto_variety(self._linearize_equations, points, step_tolerance=1e-9, weights=weights)
        converged = np.flatnonzero(projection.has_small_step & (projection.distances < 1e-3))
        # A point on a curve of solutions would be counted as a new root after every loop.
        singular_values = np.linalg.svd(projection.jacobians[converged, :, :n], compute_uv=False)
        pairs = projection.points[converged[singular_values[:, -1] > _MIN_SINGULAR_VALUE]]
        return pairs[:, :n], pairs[:, n:]

    def _linearize_equations(self, points: ComplexArray) -> tuple[ComplexArray, ComplexArray]:
        """Return the residuals and the Jacobians at rows of unknowns and parameters."""
        n = self._unknown_count
        values = np.nan_to_num(evaluate_to_doubles(self._tape, DOUBLE, points[..., None]), posinf=0, neginf=0)
        return values[:, :n], values[:, n:].reshape(len(points), n, -1)

    def _sample_initial_points(self, count: int, log10_std: float) -> tuple[ComplexArray, FloatArray]:
        """Return rows of unknowns and parameters, and a weight for each entry that scales its Newton step."""
        n = self._unknown_count
        unknown_values = self._context.sample_log_normal(count, n, log10_std)
        parameter_values = self._context.sample_complex_normal(count, self._parameter_count)
        points = np.hstack([unknown_values, parameter_values])
        # The parameters move most, which keeps a point from converging to a root that all parameter values share.
        weights = np.hstack([1e-3 * np.abs(points[:, :n]), np.ones((count, self._parameter_count))])
        if self._initial_pair is not None:
            specified_columns = np.r_[: self._user_variable_count, n : n + self._parameter_count]
            points[:, specified_columns] = self._initial_pair
            weights[:, specified_columns] = 1e-6
        weights[:, self._user_variable_count : n] = 1
        return points, weights


def find_roots_by_monodromy(
    target: TargetSystem,
    parameter_values: ComplexArray,
    start_pair: ComplexArray | None,
    root_count: int | None,
    context: Context,
) -> ExpansionArray:
    """Return regular roots at `parameter_values`. Roots are missed on components that contain no start pair.

    The search ends at `root_count` roots, the exact count. If that is None and the parameters enter linearly, it ends
    when the trace test passes. It also ends at the edge limit of `MonodromyOptions`. Raises TimeLimitExceeded past
    the time limit, since a partial set of roots cannot serve as start solutions.
    """
    # Denominators that depend on the parameters are checked later, at the roots of each member of the family.
    poles = [pole for pole in target.poles if set(target.parameters).isdisjoint(find_symbols([pole]))]
    image = shift_away_from_zero(target.unknowns, poles)
    jacobian_rows = target.system.jacobian
    system = System(
        target.unknowns, target.parameters, target.equations, jacobian_rows, image, poles, allows_zero_unknowns=True
    )
    homotopy = ParameterHomotopy(system, context)
    graph = MonodromyGraph(homotopy, _StartPairSampler(target, start_pair, context), parameter_values, "roots")
    is_linear = max(compute_degree_bounds(target.equations, target.parameters)) <= 1
    use_trace_test = root_count is None and is_linear and start_pair is None
    stop_rule = StopRule.TRACE_TEST if use_trace_test else StopRule.TARGET_COUNT
    result = solve_by_monodromy(graph, MonodromyOptions(stop_rule, root_count))
    if result.status is MonodromyStatus.TIMEOUT:
        raise TimeLimitExceeded(context.describe_timeout())
    if not len(result.points):
        raise InputError("monodromy found no regular root to start from. Pass one as start=(root, values).")
    return result.points
