import random

import pytest

from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.groebner.decomposition import decompose_polynomials
from homotopy_ml.groebner.f4 import IdealGenerators
from homotopy_ml.groebner.hypersurfaces import find_hypersurface_components
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget


def expand_texts(texts):
    system = to_equation_set(texts)
    return expand_polynomials(system.equations, system.unknowns)


def decompose_texts(equations, nonzero=(), seed=1, seconds=20, **options):
    polynomials = expand_texts([*equations, *nonzero])
    equation_count = len(equations)
    components = decompose_polynomials(
        polynomials[:equation_count], polynomials[equation_count:], seed, WorkBudget(seconds), **options
    )
    return [(component.dimension, component.degree, component.multiplicity) for component in components]


@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        (["(x^2 + y^2 - 1)*(x^2 + y^2 - 1 - 1e-300)", "z - x"], [(1, 2, 1), (1, 2, 1)]),
        (["x*y*(x + y - 1) - 1e-300", "z - x"], [(1, 3, 1)]),
        (["x^3 - 2*y^3", "z - x*y"], [(1, 2, 1)] * 3),  # conjugate over the rationals
        (["x^2 + I*y^2", "z - 1"], [(1, 1, 1)] * 2),
        (["x*z - y^2", "y - x^2"], [(1, 3, 1), (1, 1, 1)]),
        (["(x*y - 1)^2*(x - y)^2*(x + 1)", "z"], [(1, 2, 2), (1, 1, 1), (1, 1, 2)]),
        (["x^2", "x*y"], [(1, 1, 1)]),  # an embedded point is not a component
        (["z*(x^2 - 2)", "z*y^2", "z*(z - 1)"], [(2, 1, 1), (0, 1, 2), (0, 1, 2)]),
        (["a*c", "a*d", "b*c", "b*d"], [(2, 1, 1)] * 2),
        (["a*e - b*d", "b*f - c*e"], [(4, 3, 1), (4, 1, 1)]),  # adjacent minors of a 2 by 3 matrix
        (["x*y - 1", "x*y - 2", "z"], []),
        (["x - x", "y - y"], [(2, 1, 1)]),
        (["x^120 - y"], [(1, 120, 1)]),
    ],
)
def test_known_decompositions(equations, expected):
    for seed in range(3):
        assert decompose_texts(equations, seed=seed) == expected


def test_components_inside_an_excluded_hypersurface_are_removed():
    assert decompose_texts(["a*e - b*d", "b*f - c*e"], ["b"]) == [(4, 3, 1)]
    assert decompose_texts(["x*y", "x*z"], ["x"]) == [(1, 1, 1)]


def test_zero_polynomial_does_not_turn_an_excluded_hypersurface_into_an_equation():
    zero, product, x = expand_texts(["x - x", "x*(y - x^2)", "x"])
    assert find_hypersurface_components([zero, product], [x], seed=1) == [(2, 1)]
    assert find_hypersurface_components([product], [zero], seed=1) == []


def test_degrees_refer_to_the_leading_coordinates():
    assert decompose_texts(["x - y", "x*z - 1"]) == [(1, 2, 1)]
    assert decompose_texts(["x - y", "x*z - 1"], coordinate_count=2) == [(1, 1, 1)]


@pytest.mark.parametrize("seed", range(6))
def test_graphs_of_nearly_equal_polynomials(seed):
    """The graph of a polynomial is irreducible, and the linear equation preserves its degree."""
    rng = random.Random(seed)
    degrees = sorted((rng.randint(1, 4) for _ in range(3)), reverse=True)
    factors = [f"(y - x^{degree} - {index + 1}/10^{rng.randint(20, 90)})" for index, degree in enumerate(degrees)]
    equations = ["*".join(factors), f"z - {rng.randint(1, 9)}*x + y"]
    assert decompose_texts(equations, seed=seed) == [(1, degree, 1) for degree in degrees]


def test_slicing_the_basis_of_the_curve_gives_the_same_components(monkeypatch):
    monkeypatch.setattr(RationalUnivariateRepresentation, "eliminant_seconds", 1e9)
    assert decompose_texts(["a*e - b*d", "b*f - c*e"]) == [(4, 3, 1), (4, 1, 1)]
    assert decompose_texts(["x*(y^2 - z)", "x*(z^2 - x)"]) == [(2, 1, 1), (1, 4, 1)]


def test_budget_is_enforced():
    with pytest.raises(BudgetExceededError):
        decompose_texts(["x*z - y^2", "y - x^2"], seconds=1e-4)


def test_prime_depends_on_the_seed_and_the_coefficients():
    prime = IdealGenerators.from_polynomials(expand_texts(["x - 2"]), 1).field.prime
    assert IdealGenerators.from_polynomials(expand_texts(["x - 2"]), 2).field.prime != prime
    assert decompose_texts([f"x*y - {prime}", "z"]) == [(1, 2, 1)]
    assert decompose_texts([f"(x - 1)*(y - 1) + {prime}", "z"]) == [(1, 2, 1)]
