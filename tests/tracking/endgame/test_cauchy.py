"""Cauchy loops on paths whose Puiseux series in t have closed forms."""

import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph, substitute_expressions
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.certification.overlaps import subtract_expansions
from homotopy_ml.runtime.executor import BatchExecutor
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.cauchy import compute_cauchy_limits
from homotopy_ml.tracking.options import TrackerOptions

RADIUS = 1e-4


def run_cauchy_loop(equation, start_values):
    """Return the limits of the paths of `equation` that have `start_values` at t = RADIUS."""
    graph = Graph()
    homotopy = ComplexTimeHomotopy(
        lambda t: substitute_expressions([parse_expression(equation, graph)], {graph.make_symbol("t"): t}),
        [graph.make_symbol("x")],
    )
    start_points = np.array(start_values, complex)[:, None, None]
    with BatchExecutor() as executor:
        return compute_cauchy_limits(
            homotopy.bind(AdaptivePrecisionTracker(executor)),
            start_points,
            RADIUS,
            TrackerOptions(min_precision_level=1, max_precision_level=1),
        )


def compute_roots(value, degree):
    return value ** (1 / degree) * np.exp(2j * np.pi * np.arange(degree) / degree)


@pytest.mark.parametrize("winding_number", [1, 2, 3, 5])
def test_the_limit_of_a_cycle_is_within_its_error_bound(winding_number):
    """The paths are x = 2 + t^(1/winding_number)."""
    limits = run_cauchy_loop(f"(x - 2)^{winding_number} - t", 2 + compute_roots(RADIUS, winding_number))
    errors = np.abs(subtract_expansions(limits.points, np.full((1, 1, 1), 2 + 0j)))
    assert limits.converged.all()
    assert (errors <= limits.errors).all()
    assert limits.errors.max() < 1e-12


def test_two_cycles_have_separate_limits():
    start_values = np.concatenate([2 + compute_roots(RADIUS, 2), -1 + compute_roots(RADIUS, 3)])
    order = [2, 0, 4, 1, 3]
    limits = run_cauchy_loop("((x - 2)^2 - t)*((x + 1)^3 - t)", start_values[order])
    assert limits.converged.all()
    np.testing.assert_allclose(limits.points.sum(axis=-1)[:, 0], [-1, 2, -1, 2, -1], rtol=1e-13)


def test_an_incomplete_cycle_does_not_converge():
    limits = run_cauchy_loop("(x - 2)^3 - t", 2 + compute_roots(RADIUS, 3)[:2])
    assert limits.converged.tolist() == [False, False]


def test_a_diverging_path_does_not_converge():
    """The path x = 1 + 1/t has the mean 1 on every circle, and a nonzero Fourier coefficient of index -1."""
    limits = run_cauchy_loop("t*(x - 1) - 1", [1 + 1 / RADIUS])
    assert limits.converged.tolist() == [False]


def test_a_loop_around_another_branch_point_does_not_converge():
    """The paths x = 2 + sqrt(t - RADIUS/2) permute on the circle, but are no power series in sqrt(t)."""
    limits = run_cauchy_loop(f"(x - 2)^2 - t + {RADIUS / 2}", 2 + compute_roots(RADIUS / 2, 2))
    assert limits.converged.tolist() == [False, False]


def test_subtraction_preserves_the_trailing_terms_of_expansions():
    assert subtract_expansions(np.array([[1, 1e-30]], complex), np.array([[1]], complex)).tolist() == [1e-30]
