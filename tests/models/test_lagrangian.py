import random
from itertools import combinations, combinations_with_replacement

import pytest
import sympy

import homotopy_ml as hml


def compute_distance_degree(*equations):
    return hml.ml_degree(hml.DistanceModel(coordinates=["x", "y", "z"], equations=equations), seed=1)


@pytest.mark.parametrize("degree", range(1, 6))
def test_generic_plane_curves(degree):
    rng = random.Random(degree)
    monomials = combinations_with_replacement("xyz", degree)
    curve = " + ".join(f"{rng.randint(1, 99)} {' '.join(monomial)}" for monomial in monomials)
    result = hml.ml_degree(hml.DiscreteModel(coordinates=["x", "y", "z"], equations=[curve]), seed=1)
    assert (result.degree, result.completeness) == (degree * (degree + 1), "proved")


def test_minors_give_the_degree_of_the_parametrization():
    table = sympy.Matrix(3, 4, sympy.symbols("p:12"))
    minors = [table[:, list(columns)].det() for columns in combinations(range(4), 3)]
    result = hml.ml_degree(hml.DiscreteModel(coordinates=table, equations=minors), seed=1)
    assert result.degree == hml.ml_degree(hml.load_model("rank:3,4,2"), seed=1).degree == 26
    assert result.squared_up
    assert result.components == [{"degree": 26, "dimension": 9, "variety_degree": 6}]


@pytest.mark.parametrize(
    ("equations", "component_degrees", "lower_dimensions"),
    [
        (["x y", "y z", "x z"], [1, 1, 1], []),
        (["x z", "y z"], [1], [1]),
        (["(x^2 + y^2 - 1)^2 (x - 5)", "z"], [2, 1], []),
        (["x^2 = 1", "y^2 = y", "z = 2"], [1, 1, 1, 1], []),
        (["x^2 + y^2", "z"], [0, 0], []),
        (["y/x = z", "y/x = 2"], [1], []),
        (["y/x = z", "y^2/x = 1"], [6], []),
        (["y/x = 2", "z x = y^2/x"], [1], []),
        (["1e-8x^2 + 1e8y^2 = 1", "z = 1"], [4], []),
    ],
)
def test_degrees_of_components(equations, component_degrees, lower_dimensions):
    result = compute_distance_degree(*equations)
    assert [component["degree"] for component in result.components] == component_degrees
    assert result.degree == sum(component_degrees)
    assert result.lower_dimensions == lower_dimensions
    assert result.reason is None


@pytest.mark.parametrize(
    ("equations", "degree"),
    [
        (["a c = b^2", "b d = c^2"], 3),
        (["(a + b)(b^2 - 4a c)", "d"], 1),
        (["b^2 = 4.000000001a c", "d"], 2),
        (["a + b + c + d = 1"], 1),
        (["b^2 = a c", "b = 2d", "a + b + c + d - 1"], 2),
    ],
)
def test_discrete_varieties(equations, degree):
    result = hml.ml_degree(hml.DiscreteModel(coordinates=list("abcd"), equations=equations), seed=1)
    assert (result.degree, result.reason) == (degree, None)


@pytest.mark.parametrize(
    ("equations", "message"),
    [(["y - x^2", "y + z^2 - x^2"], "not reduced"), (["x", "x - 1"], "empty"), (["y/x = 2", "y/x = 3"], "empty")],
)
def test_empty_or_nonreduced_variety_is_rejected(equations, message):
    with pytest.raises(hml.InputError, match=message):
        compute_distance_degree(*equations)


def test_denominator_that_vanishes_on_the_simplex_is_rejected():
    with pytest.raises(hml.InputError, match="denominator"):
        hml.ml_degree(hml.DiscreteModel(coordinates=["x", "y", "z"], equations=["x/(x+y+z-1) = y"]))
