"""Path classification on homotopies whose paths have closed forms. The target is at t = 0 and the start at t = 1."""

from functools import partial

import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph, substitute_expressions
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.runtime.budget import WorkBudget
from homotopy_ml.runtime.executor import BatchExecutor
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.acceptance import accept_well_conditioned
from homotopy_ml.tracking.endgame.monitors import RationalMonitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.endgame.tracker import EndgameTracker
from homotopy_ml.tracking.options import TrackerOptions


def run_endgame(equation, start_values, poles=(), pivots=(), max_steps=1_000):
    """Return the status and the last value of x for each path, and the result of the endgame."""
    graph = Graph()
    x = graph.make_symbol("x")

    def build_equations(t):
        return substitute_expressions([parse_expression(equation, graph)], {graph.make_symbol("t"): t})

    pole_functions = [parse_expression(text, graph) for text in poles]
    pivot_functions = [parse_expression(text, graph) for text in pivots]
    start_points = np.array(start_values, complex)[:, None, None]
    with BatchExecutor() as executor:
        homotopy = ComplexTimeHomotopy(build_equations, [x]).bind(AdaptivePrecisionTracker(executor))
        result = EndgameTracker(
            homotopy,
            start_points,
            1.0,
            RationalMonitor([x], [x], pole_functions, pivot_functions),
            partial(accept_well_conditioned, homotopy),
            EndgameOptions(),
            TrackerOptions(max_precision_level=1, max_steps=max_steps),
            WorkBudget(np.inf),
        ).track_paths()
    return result.statuses.tolist(), result.points[:, 0, 0], result


def test_regular_endpoints_are_refined():
    statuses, endpoints, _ = run_endgame("x^2 - 4 - 5t", [3, -3])
    assert statuses == [PathStatus.REGULAR, PathStatus.REGULAR]
    np.testing.assert_allclose(endpoints, [2, -2], rtol=1e-12)


@pytest.mark.parametrize("exponent", [1, 3])
def test_a_diverging_path_ends_at_infinity(exponent):
    """The path is x = t^(-1/exponent)."""
    statuses, endpoints, _ = run_endgame(f"t*x^{exponent} - 1", [1])
    assert statuses == [PathStatus.AT_INFINITY]
    assert abs(endpoints[0]) >= 1e10


def test_only_the_path_on_which_a_denominator_vanishes_ends_at_a_pole():
    """The paths are x = 1 + t and x = 5 + t."""
    statuses, endpoints, _ = run_endgame("(x - 1 - t)*(x - 5 - t)", [2, 6], poles=["x - 1"])
    assert statuses == [PathStatus.AT_POLE, PathStatus.REGULAR]
    np.testing.assert_allclose(endpoints, [1, 5], rtol=1e-9)


def test_a_regular_endpoint_near_a_pole_is_regular():
    statuses, endpoints, _ = run_endgame("x - 1.0000001 - t", [2.0000001], poles=["x - 1"])
    assert statuses == [PathStatus.REGULAR]
    np.testing.assert_allclose(endpoints - 1, [1e-7], rtol=1e-6)


@pytest.mark.parametrize("pivots", [[], ["x - 1"]])
def test_a_double_root_is_singular(pivots):
    """The paths are x = 1 + sqrt(t)/2 and x = 1 - sqrt(t)/2."""
    statuses, endpoints, _ = run_endgame("4(x - 1)^2 - t", [1.5, 0.5], pivots=pivots)
    assert statuses == [PathStatus.SINGULAR, PathStatus.SINGULAR]
    np.testing.assert_allclose(endpoints, [1, 1], rtol=1e-9)


def test_a_path_through_a_branch_point_fails():
    """The path x = 3 + sqrt(2t - 1) is singular at t = 1/2. A NaN start point cannot be tracked at all."""
    statuses, _, result = run_endgame("(x - 3)^2 - 2t + 1", [4, np.nan])
    assert statuses == [PathStatus.FAILED, PathStatus.FAILED]
    assert result.has_tracking_failure.all()
