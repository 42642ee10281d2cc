from fractions import Fraction
from math import prod

import numpy as np
import pytest

import homotopy_ml as hml


def evaluate_horn_map(pair, counts):
    forms = [Fraction(sum(h * u for h, u in zip(row, counts))) for row in pair.matrix]
    return [c * prod(form ** row[j] for form, row in zip(forms, pair.matrix)) for j, c in enumerate(pair.coefficients)]


@pytest.mark.parametrize(
    "model",
    [
        hml.load_model("binomial:2"),
        hml.DiscreteModel(coordinates=["a", "b", "c"], equations=["b^2 = 4a c"]),
        hml.DiscreteModel(["1", "2t^2", "t^4"]),
    ],
    ids=repr,
)
def test_hardy_weinberg(model):
    t = Fraction(16, 38)
    assert evaluate_horn_map(hml.horn(model, seed=1), [8, 6, 5]) == [(1 - t) ** 2, 2 * t * (1 - t), t**2]


def test_decomposable_model_multiplies_its_margins():
    counts = np.arange(1, 13).reshape(2, 3, 2) ** 2
    expected = counts.sum(2, keepdims=True) * counts.sum(0) / counts.sum((0, 2))[:, None] / counts.sum()
    pair = hml.horn(hml.ToricModel(facets=[[1, 2], [2, 3]], levels=[2, 3, 2]), seed=1)
    np.testing.assert_allclose(np.array(evaluate_horn_map(pair, counts.ravel().tolist()), float), expected.ravel())


def test_horn_pair_round_trips_through_its_model():
    matrix, coefficients = [[2, 1, 0], [0, 1, 1], [-2, -2, -1]], [1, 1, -1]
    pair = hml.horn(hml.HornModel(matrix, coefficients), seed=1)
    assert (pair.matrix, pair.coefficients) == (matrix, coefficients)


def test_error_states_a_degree_other_than_one():
    with pytest.raises(hml.InputError, match="ML degree is 3"):
        hml.horn(hml.load_model("twisted-cubic"))
