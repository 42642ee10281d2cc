"""Roots that path tracking would miss or misclassify without the exact root count."""

import numpy as np
import pytest
import sympy

import homotopy_ml as hml
from homotopy_ml.solver.endpoints import EndpointClassifier
from homotopy_ml.solver.root_count import ExactRootCount


def solve_with_count(equations, **options):
    result = hml.solve(equations, seed=1, threads=1, **options)
    assert (result.reason, result.failed, result.completeness) == (None, 0, "counted")
    return result


@pytest.mark.parametrize("exponent", [10, 30, 60, 100])
def test_large_root_caused_by_a_tiny_perturbation(exponent):
    result = solve_with_count(["(x - y)*(x + y) - 1", f"(x - (1 + 1/10^{exponent})*y)*(x + y) - 2"])
    # The difference gives y (x + y) = -10^exponent, so y^2 = 10^(2 exponent) / (1 - 2 * 10^exponent).
    assert len(result) == 2 and result.certified.all()
    np.testing.assert_allclose(
        np.abs(result.points[:, 1]), 10.0**exponent / (2 * 10.0**exponent - 1) ** 0.5, rtol=1e-13
    )


@pytest.mark.parametrize("exponent", [12, 25])
def test_roots_near_a_double_curve_match_the_resultant(exponent):
    x, y = sympy.symbols("x y")
    conic = 4 * x * y - 8 * x**2 - 3
    epsilon = sympy.Rational(1, 10**exponent)
    equations = [conic**2 + epsilon * (y**2 + 9 * x), conic**2 + epsilon * (x * y - 5)]
    result = solve_with_count(equations)
    resultant = sympy.Poly(sympy.resultant(*equations, y), x)
    assert len(result) == resultant.degree() and result.certified.all() and not result.positive_dimensional
    assert result.real.sum() == resultant.count_roots()


def test_large_isolated_root_with_a_curve():
    line = "(x + 2*y - 7)"
    result = solve_with_count([f"{line}*(x - y - 1)", f"{line}*(x - (1 + 1/10^90)*y - 2)"])
    np.testing.assert_allclose(result.points, [[-1e90, -1e90]], rtol=1e-14)
    assert [(c.dimension, c.degree) for c in result.components] == [(1, 1)]


def test_cluster_is_not_reported_as_a_multiple_root():
    assert solve_with_count(["(x - 1)^2 - 1/10^500", "y - x"]).multiplicities.tolist() == [1, 1]


def test_tiny_residual_and_tiny_denominator_are_nonzero():
    assert len(solve_with_count(["x^2 - 2", "x^2 - 2 - 1/10^250"])) == 0
    assert len(solve_with_count("(x^2 - 2)/(x^2 - 2 - 1/10^250)")) == 2


def test_overflowing_root_is_reported_and_other_roots_are_returned():
    result = hml.solve(["(x - y - 1)*(x - 3)", "x - (1 + 1/10^400)*y - 2"], seed=1)
    assert result.real_points.tolist() == [[3, 1]] and "beyond the range of doubles" in result.reason


def test_mismatch_with_the_exact_count_is_reported(monkeypatch):
    monkeypatch.setattr(ExactRootCount, ExactRootCount.compute_roots.__name__, lambda *_: None)
    monkeypatch.setattr(EndpointClassifier, EndpointClassifier._track_with_endgame.__name__, lambda *_: None)
    result = hml.solve("(x - 1)^2*(x - 2)", seed=1)
    assert "an exact count gives 3 roots" in result.reason and result.completeness is None


def test_member_of_a_family_is_counted_too():
    family = hml.SystemFamily(["x - y - 1", "(x - a*y - 2)*(x + y)"], parameters=["a"], seed=1)
    assert [len(member) for member in family.solve_many([["1"], ["1 + 1/10^80"]])] == [1, 2]


def test_component_is_reported_even_without_the_search():
    assert solve_with_count(["x*(x*y - 1)", "y*(x*y - 1)"], components=False).positive_dimensional


@pytest.mark.parametrize("equations", ["x*y - 1", "x - y; 2*x - 2*y"])
def test_curve_of_too_few_equations_is_reported_without_the_search(equations):
    assert solve_with_count(equations, components=False).positive_dimensional


def test_line_in_many_unknowns():
    chain = [f"x{k} - x{k + 1} - 1" for k in range(1, 60)]
    assert [(c.dimension, c.degree) for c in solve_with_count(chain).components] == [(1, 1)]
    assert not solve_with_count([*chain, "x1 - x60"]).positive_dimensional


def test_slice_with_too_many_paths_is_solved_by_algebra():
    cycle = [f"x{k}*x{(k + 1) % 24} - 1" for k in range(24)]  # x0 = x2 = ... and x1 = x3 = ..., a hyperbola
    assert [(c.dimension, c.degree) for c in solve_with_count(cycle).components] == [(1, 2)]


def test_exact_root_with_a_zero_coordinate_is_certified():
    result = solve_with_count("(1e12*x + y^2 + 2*z*x)*(2*x + y*x); x - 2*y - z; (x - 2*y - z)^2*(z + 1) + 3*x*y - y")
    assert result.points[0].tolist() == [-5e11, 0, -5e11]
    assert result.certified.tolist() == (result.multiplicities == 1).tolist()


def test_false_double_root_is_reported_as_a_mismatch():
    result = hml.solve("x^600 + 2*(10*x - 1)^2", seed=1)  # positive on the real line
    assert "600 different roots" in result.reason


def test_tiny_imaginary_part_of_a_nonreal_root_is_printed():
    assert "x = 1 + 1e-20*I" in repr(hml.solve("(x - 1)^2 + 1e-40", seed=1))


@pytest.mark.parametrize(
    ("equations", "degrees"),
    [
        ("(x + y - 1)*(x + y - 1 - 1e-10)", [1, 1]),
        ("(x + y)*(x - y + 1) - 1e-20", [2]),
        ("x^3 - 2*y^3", [1, 1, 1]),
        ("(x^2 + y^2 - 1)^2 - 2*x^2", [2, 2]),
        ("(x^2 + I*y^2)*(z - x*y); (z - x*y)*(x^2 + I*y^2)*z", [2, 1, 1]),
        ("(x^2 - y^2)/(x - y)", [1]),
    ],
)
def test_hypersurfaces_are_decomposed_exactly(equations, degrees):
    for seed in range(4):
        assert [c.degree for c in hml.solve(equations, seed=seed).components] == degrees
