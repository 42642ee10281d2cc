"""Multiplicities and refined roots from the dual space, against formulas."""

from fractions import Fraction

import numpy as np
import pytest

from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.solver.multiplicity import DualSpace
from homotopy_ml.system_formats.dispatch import load_equation_set

MAX_MULTIPLICITY = 20


def build_dual_space(equations):
    system = load_equation_set(equations)
    return DualSpace(expand_polynomials(system.equations, system.unknowns), 1e-100)


def build_estimate(coordinates, error=1e-12):
    """Return an expansion that is off by 1% of `error` in each coordinate, and its error bounds."""
    point = np.array(coordinates, complex)[:, None] + error / 100
    return point, np.full(len(point), error)


@pytest.mark.parametrize(
    ("equations", "root", "expected"),
    [
        (["x^2 - 4", "y - x"], [2, 2], 1),
        (["(x - 1)^4*(x + 1)"], [1], 4),
        # For powers of independent linear forms, the multiplicity is the product of the exponents.
        (["(x + y - 3)^2", "(x - y + 1)^3"], [1, 2], 6),
        # The Milnor numbers of A4, D4 and E6: the gradients of x^5 + y^2, x^3 - x y^2 and x^3 + y^4.
        (["5*x^4", "2*y"], [0, 0], 4),
        (["3*x^2 - y^2", "2*x*y"], [0, 0], 4),
        (["3*x^2", "4*y^3"], [0, 0], 6),
        # An overdetermined monomial ideal, with the standard monomials 1, x, y and y^2.
        (["x^2", "x*y", "y^3"], [0, 0], 4),
        (["x^2 - 4", "y - x"], [2, 3], 0),
    ],
)
def test_multiplicity_matches_formula(equations, root, expected):
    assert build_dual_space(equations).compute_multiplicity(*build_estimate(root), MAX_MULTIPLICITY) == expected


@pytest.mark.parametrize(("equations", "point"), [(["x*y", "x*(x - 1)"], [0, 3]), (["x^3", "y^2"], [0, 0])])
def test_curve_and_large_multiplicity_exceed_the_limit(equations, point):
    dual_space = build_dual_space(equations)
    assert dual_space.compute_multiplicity(*build_estimate(point), 4) == 5
    assert dual_space.refine_root(*build_estimate(point), 4) is None


def test_irrational_multiple_root_is_refined_to_100_digits():
    dual_space = build_dual_space(["(x^2 - 2)^3", "y^2"])
    root = dual_space.refine_root(*build_estimate([2**0.5, 0]), MAX_MULTIPLICITY)
    assert root.multiplicity == 6
    assert abs(sum(map(Fraction, root.point[0].real)) ** 2 - 2) < 1e-99
    assert not root.point[0].imag.any()
    assert not root.point[1].any()


def test_refinement_rejects_a_cluster_of_simple_roots():
    """The roots 1 - 1e-20 and 1 + 1e-20 are not resolved at an error of 1e-12."""
    dual_space = build_dual_space(["(x - 1)^2 - 1/10^40"])
    assert dual_space.compute_multiplicity(*build_estimate([1]), MAX_MULTIPLICITY) == 2
    assert dual_space.refine_root(*build_estimate([1]), MAX_MULTIPLICITY) is None


def test_polynomial_vanishes_only_within_the_error():
    dual_space = build_dual_space(["x - 2", "x - 1 - 1/10^6"])
    assert not dual_space.has_vanishing_polynomial(*build_estimate([1], error=1e-12))
    assert dual_space.has_vanishing_polynomial(*build_estimate([1], error=1e-4))
