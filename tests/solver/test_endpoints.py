"""The endgame on homotopies whose paths are known in closed form."""

import numpy as np
import pytest

from homotopy_ml.algebra.expression import substitute_expressions
from homotopy_ml.runtime.budget import CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.endpoints import EndgamePass, EndpointClassifier, TrackingProblem
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.system_formats.dispatch import load_equation_set
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.complex_time_homotopy import START_T, ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.monitors import PolynomialMonitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.endgame.tracker import EndgameTracker
from homotopy_ml.tracking.options import TrackerOptions


@pytest.fixture
def context():
    with Context(1) as context:
        yield context


def compute_complex_roots(value, degree):
    """Return the solutions of z^degree = value, for a positive value."""
    return value ** (1 / degree) * np.exp(2j * np.pi * np.arange(degree) / degree)


def build_problem(equations, start_points, context):
    """Return the problem of tracking `start_points` along `equations`, from t = START_T to t = 0."""
    system = load_equation_set(equations, None, ["t"])
    unknowns = system.unknowns

    def substitute_time(t):
        return substitute_expressions(system.equations, {system.data[0]: t})

    target = TargetSystem(unknowns, substitute_time(system.graph.zero), (), len(unknowns), np.zeros(len(unknowns), int))
    homotopy = ComplexTimeHomotopy(substitute_time, unknowns).bind(create_tracker(context))
    expansions = np.array(start_points, complex).reshape(-1, len(unknowns), 1)
    return TrackingProblem(
        homotopy, expansions, target, target.certifier, EndgameOptions.from_digits(target.coefficient_digits)
    )


def track_to_limits(problem, accept_endpoints):
    """Return the result of the endgame, whose acceptance test answers `accept_endpoints` for every endpoint."""

    def answer_acceptance_test(points, level):
        return np.full(len(points), accept_endpoints)

    return EndgameTracker(
        problem.homotopy,
        problem.start_points,
        START_T,
        PolynomialMonitor(problem.target.polynomials),
        answer_acceptance_test,
        problem.options,
        TrackerOptions(),
        WorkBudget(CostLimit.LONG),
    ).track_paths()


def classify_endpoints(problem, context):
    classifier = EndpointClassifier(problem, context)
    classifier.run_endgame(EndgamePass(problem.options, TrackerOptions(), WorkBudget(CostLimit.LONG)))
    return classifier


def test_regular_paths_converge_to_certified_roots(context):
    problem = build_problem(["x^2 - 2 - t"], compute_complex_roots(2 + START_T, 2), context)
    assert track_to_limits(problem, accept_endpoints=True).statuses.tolist() == [PathStatus.REGULAR] * 2
    classifier = classify_endpoints(problem, context)
    assert classifier.statuses.tolist() == [PathStatus.REGULAR] * 2
    assert classifier.are_all_regular()
    np.testing.assert_allclose(classifier.solutions.points[:, 0, 0], [2**0.5, -(2**0.5)], rtol=1e-15)


@pytest.mark.parametrize("winding_number", [1, 2, 3, 5])
def test_cauchy_estimate_contains_the_limit(winding_number, context):
    """The paths are x = 2 + t^(1/c), for the winding number c."""
    start_points = 2 + compute_complex_roots(START_T, winding_number)
    problem = build_problem([f"(x - 2)^{winding_number} - t"], start_points, context)
    result = track_to_limits(problem, accept_endpoints=False)
    assert result.statuses.tolist() == [PathStatus.SINGULAR] * winding_number
    assert (np.abs(result.points.sum(axis=-1) - 2) <= result.errors).all()
    assert result.errors.max() < 1e-9


def test_two_cycles_form_one_multiple_root(context):
    """Cycles of winding numbers 2 and 3 end at x = 1, and one regular path ends at x = 5."""
    start_points = [*(1 + compute_complex_roots(START_T / 4, 2)), *(1 + compute_complex_roots(START_T, 3)), 5 + START_T]
    problem = build_problem(["((x - 1)^2 - t/4)*((x - 1)^3 - t)*(x - 5 - t)"], start_points, context)
    classifier = classify_endpoints(problem, context)
    assert classifier.statuses.tolist() == [PathStatus.SINGULAR] * 5 + [PathStatus.REGULAR]
    (root,) = classifier.singular_roots.values()
    assert root.multiplicity == 5
    assert root.point.sum(axis=-1).tolist() == [1]
    assert classifier.count_roots() == 6


@pytest.mark.parametrize("winding_number", [1, 2, 3])
def test_diverging_paths_end_at_infinity(winding_number, context):
    """One path is x = 1/2 + t/4, and the others are x = t^(-1/c), for the winding number c."""
    start_points = [0.5 + START_T / 4, *compute_complex_roots(1 / START_T, winding_number)]
    problem = build_problem([f"(x - 1/2 - t/4)*(t*x^{winding_number} - 1)"], start_points, context)
    result = track_to_limits(problem, accept_endpoints=True)
    assert result.statuses.tolist() == [PathStatus.REGULAR] + [PathStatus.AT_INFINITY] * winding_number
    assert (
        classify_endpoints(problem, context).statuses.tolist()
        == [PathStatus.REGULAR] + [PathStatus.AT_INFINITY] * winding_number
    )


def test_path_to_a_large_root_is_not_classified_as_diverging(context):
    """The path x = 1/(t + 1e-12) grows like 1/t for twelve orders of magnitude."""
    problem = build_problem(["(t + 1/10^12)*x - 1"], [1 / (START_T + 1e-12)], context)
    classifier = classify_endpoints(problem, context)
    assert classifier.statuses.tolist() == [PathStatus.REGULAR]
    np.testing.assert_allclose(classifier.solutions.points[0, :, 0], [1e12], rtol=1e-15)


def test_endpoint_on_a_curve_is_not_isolated(context):
    """The paths have y = x - 1. They end at the regular root (1, 0), and at (0, -1) on the line x = 0."""
    start_points = [(x, x - 1) for x in 0.5 + compute_complex_roots(0.25 + START_T / 8, 2)]
    classifier = classify_endpoints(build_problem(["x*y - t/8", "x*(x - 1) - t/8"], start_points, context), context)
    assert classifier.statuses.tolist() == [PathStatus.REGULAR, PathStatus.POSITIVE_DIMENSIONAL]
    assert classifier.count_roots() == 1
