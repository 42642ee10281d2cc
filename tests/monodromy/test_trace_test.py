import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.likelihood.direct_search import MONODROMY, CriticalPointSolver, SearchOptions
from homotopy_ml.monodromy.driver import MonodromyOptions, StopRule, solve_by_monodromy
from homotopy_ml.monodromy.strategies import DEFAULT_STRATEGIES
from homotopy_ml.monodromy.trace_test import TraceTest
from homotopy_ml.runtime.context import Context


@pytest.mark.parametrize(("name", "degree"), [("rank:3,3,2", 10), ("chy:7", 24), ("gaussian-cycle:5", 17)])
def test_removing_any_point_fails_the_test(name, degree):
    with Context(seed=3) as context:
        search = CriticalPointSolver(
            hml.load_model(name).build_problem(), context, SearchOptions(MONODROMY, verify=True), None
        )
        critical_points = search.find_solutions().points
        trace_test = TraceTest(search.monodromy)
        for _ in range(5):
            trace_test.slice_graph.run_iteration(DEFAULT_STRATEGIES)
        slice_points = trace_test.slice_graph.points[:]
        assert len(critical_points) == degree
        assert trace_test.evaluate_trace(critical_points, slice_points).passed
        assert not any(
            trace_test.evaluate_trace(np.delete(critical_points, k, axis=0), slice_points).passed for k in range(degree)
        )
        assert not any(
            trace_test.evaluate_trace(critical_points, np.delete(slice_points, k, axis=0)).passed
            for k in range(len(slice_points))
        )


def test_separation_digits_set_a_precision_that_detects_a_point_between_close_poles():
    # Of the 30 critical points, one lies between two poles that are 7^-31 apart.
    problem = hml.MasterModel(["7t - 1", "t^30 - 7t + 1"]).build_problem()
    with Context(seed=3) as context:
        search = CriticalPointSolver(problem, context, SearchOptions(MONODROMY, verify=True, expected_count=29), None)
        critical_points = search.find_solutions().points
        trace_test = TraceTest(search.monodromy)
        # The function of the slice is a polynomial of degree 30 in t.
        solve_by_monodromy(trace_test.slice_graph, MonodromyOptions(StopRule.TARGET_COUNT, 30, suspect_incomplete=True))
        assert len(critical_points) == 29
        assert trace_test.evaluate_trace(critical_points, trace_test.slice_graph.points).passed
        assert not trace_test.evaluate_trace(
            critical_points, trace_test.slice_graph.points, problem.separation_digits
        ).passed
