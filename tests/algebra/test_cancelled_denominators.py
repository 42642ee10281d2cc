"""An equation is undefined at the zeros of each written denominator, even if the denominator cancels."""

import pytest

import homotopy_ml as hml

CANCELLING_TERMS = ["0/x", "x/x - 1", "1/x - 1/x", "(1/x)^0 - 1", "1/(1/x) - x"]


@pytest.mark.parametrize("term", CANCELLING_TERMS)
def test_solve_excludes_the_zeros_of_a_cancelled_denominator(term):
    assert hml.solve(f"x*(x - 2) + {term}").points.tolist() == [[2]]


@pytest.mark.parametrize("term", CANCELLING_TERMS)
def test_model_and_its_definition_exclude_the_zeros_of_a_cancelled_denominator(term):
    model = hml.DistanceModel(coordinates=["x", "y"], equations=[f"x*(x^2 + y^2 - 1) + {term}"])
    reloaded_model = hml.DistanceModel(coordinates=["x", "y"], equations=model.definition["equations"])
    for variety in (model.build_variety(), reloaded_model.build_variety()):
        assert [divisor.value for divisor in variety.divisors] == ["x"]


def test_degree_omits_the_component_on_which_the_model_is_undefined():
    # The circle has Euclidean distance degree 2, and the line x = 0 would add 1.
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["x*(x^2 + y^2 - 1) + 1/x = 1/x"])
    assert hml.ml_degree(model).degree == 2


def test_cancelled_denominator_that_is_identically_zero_is_rejected():
    with pytest.raises(hml.InputError, match="always zero"):
        hml.DistanceModel(coordinates=["x", "y"], equations=["x - y + 0/((x + 1)*(x - 1) - x^2 + 1)"])
