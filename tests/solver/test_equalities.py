"""Equalities that no precision decides: zero coordinates, realness, further equations, and coinciding components."""

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.solver import decomposition


def solve_completely(equations):
    result = hml.solve(equations, seed=1, threads=1)
    assert result.reason is None
    return result


@pytest.mark.parametrize(
    ("equations", "listed_points"),
    [
        ("1e300*x - 1; y - x^2", []),
        ("x - 10^400", []),
        ("1e310*x - 1", []),  # subnormal
        ("(x - 1)*(1e100*x - 1); y - x^4", [[1, 1]]),
        ("(x - 2)*(x - 1 - 1/10^400); y - x + 1", [[2, 1]]),
        (["(2*x0 - 1)*(x0 - 1)", *(f"x{k + 1} - x{k}^2" for k in range(40))], [[1] * 41]),
    ],
)
def test_root_outside_the_range_of_doubles_is_omitted_with_a_reason(equations, listed_points):
    result = hml.solve(equations, seed=1, threads=1)
    assert result.real_points.tolist() == listed_points
    assert "beyond the range of doubles" in result.reason and result.completeness is None


@pytest.mark.parametrize("exponent", [15, 23, 30, 44, 99, 150, 280])
@pytest.mark.parametrize("multiplicity", [1, 2])
def test_small_coordinate_is_not_zero(exponent, multiplicity):
    result = solve_completely([f"(x - 1)^{multiplicity}*(x - 2)", f"y - x + 1 - 1/10^{exponent}"])
    np.testing.assert_allclose(result.real_points, [[1, 10.0**-exponent], [2, 1]], rtol=1e-11)


def test_small_coordinate_from_short_coefficients():
    """The smallest zero of x^200 - 3 x + 1 exceeds 1/3 by 3^-201, to first order."""
    result = solve_completely(["x^200 - 3*x + 1", "y - 3*x + 1"])
    np.testing.assert_allclose(np.abs(result.points[:, 1]).min(), 3.0**-200, rtol=1e-11)


def test_zero_that_the_supports_do_not_imply_is_exact():
    result = solve_completely(["x^2 - 2", "y*(y + 3) + x^3 - 2*x"])
    assert sorted(result.points[:, 1].tolist(), key=abs)[:2] == [0, 0]
    assert "algebra" not in result.method


@pytest.mark.parametrize("exponent", [20, 60, 250, 500])
def test_small_imaginary_part_is_not_real(exponent):
    assert solve_completely([f"(x - 1 - I/10^{exponent})*(x - 2)", "y - x"]).real.tolist() == [True, False]
    assert not solve_completely(f"(x - 1)^2 + 1/10^{2 * exponent}").real.any()


def test_real_root_with_a_complex_denominator():
    result = solve_completely(["(x^2 - 2)*(x - I)", "1/(x + I) + 1/(y + I) - 2/(x + I)"])
    assert result.real.tolist() == [True, True, False]


@pytest.mark.parametrize("exponent", [60, 280])
def test_approximate_solution_is_not_counted_instead_of_a_missing_root(exponent):
    """(1, 1) misses the last equation, and the other root of the first two is far."""
    first = "(x - 1)*(x - y - 1)"
    second = "(y - 1)*(x - (1 + 1/10^30)*y - 2)"
    result = solve_completely([first, second, f"(x - y - 1)*(x - 1 - 1/10^{exponent})"])
    assert sorted(result.points[:, 0].real.round()) == pytest.approx([-1e30, 2])


@pytest.mark.parametrize(
    ("equations", "degrees"),
    [
        ("(x^2 + y^2 - 1)*(x^2 + y^2 - 1 - 1e-10); z - x", [2, 2]),
        ("x*y*(x + y - 1) - 1e-20; z - x", [3]),
        ("(x - y)^2*(x + y)^2; z - x", [1, 1]),
        ("(x*y - 1)*(x*y - 1 - 1e-40); 1/(z - x) - 1; w - y", [2, 2]),
    ],
)
def test_components_of_higher_codimension_are_exact(equations, degrees):
    assert [c.degree for c in solve_completely(equations).components] == degrees


def test_numerical_decomposition_has_a_reason(monkeypatch):
    monkeypatch.setattr(decomposition, "_OPTIONS", decomposition.DecompositionOptions(cost_limit=0))
    result = hml.solve("x*z - y^2; y - x^2", seed=1, threads=1)
    assert [c.degree for c in result.components] == [3, 1]
    assert "too large to decompose exactly" in result.reason


@pytest.mark.parametrize("exponent", [30, 60])
def test_row_reduction_finds_large_roots_without_a_count(without_root_count, exponent):
    equations = [
        "x^2 + x*y - 3",
        "y^2 - x - 7",
        "u + v - x",
        f"u + (1 + 1/10^{exponent})*v - x - 1",
        "2*y^2 - 2*x - 14",
    ]
    result = solve_completely(equations)
    assert (len(result), result.completeness) == (4, "paths")
    np.testing.assert_allclose(result.points[:, :2], [[-(10.0**exponent), 10.0**exponent]] * 4, rtol=1e-14)


def test_diverging_paths_without_a_count_have_a_reason(without_root_count):
    result = hml.solve(["x^2 - y^2 - 1", "(x - y)*(x + 2*y) - 3"], seed=1, threads=1)
    assert "a far root" in result.reason and result.completeness is None


def test_large_prime_coefficient_is_not_zero():
    assert solve_completely("3871904517326845157*(x - 1); x^2 - 1").real_points.tolist() == [[1]]
