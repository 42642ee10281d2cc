"""Models whose critical points are easy to miss. scripts/count_generators.py has the formulas for their degrees."""

import random
from dataclasses import replace

import numpy as np
import pytest
from count_generators import GENERATORS

import homotopy_ml as hml
from homotopy_ml.algebra.separable import split_into_blocks
from homotopy_ml.persistence.model_file import build_model_from_definition

B3_ARRANGEMENT = ["x", "y", "z", "x-1", "y-1", "z-1", "x+1", "y+1", "z+1", "x-y", "x-z", "y-z", "x+y", "x+z", "y+z"]


def count_verified(model, seed=1):
    result = hml.ml_degree(model, seed=seed, threads=1)
    assert (result.reason, result.certified) == (None, result.degree)
    return result


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("generator", GENERATORS)
def test_random_models_have_the_degree_of_their_formula(generator, seed):
    case = GENERATORS[generator](random.Random(seed))
    if case.degree is None:
        with pytest.raises(hml.InputError, match="empty"):
            hml.ml_degree(build_model_from_definition(case.definition), seed=seed)
        return
    result = count_verified(build_model_from_definition(case.definition), seed)
    assert result.degree == case.degree
    if case.component_degrees:
        assert sorted(component["degree"] for component in result.components) == case.component_degrees


def test_product_multiplies_its_factors():
    # The B3 arrangement has 2 * 4 * 6 bounded regions, and three points on a line bound two.
    model = hml.MasterModel([*B3_ARRANGEMENT, "w", "w-1", "w-1.0001"])
    result = count_verified(model)
    assert result.degree == 96 and "a product" in result.evidence
    assert hml.euler(model, seed=1).euler_characteristic == 96


@pytest.mark.parametrize(
    ("model", "degree"),
    [
        (hml.MasterModel(["t", "t - 1e-160", "t - 2e-160", "y", "y - 1"]), 2),
        (hml.MasterModel(["t - 1", "t - 1 - 1e-200", "t - 1 - 2e-200", "t", "y", "y - 1", "y - 2"]), 6),
        (hml.DiscreteModel([f"({a})({b})" for a in ["t", "t - 1e-200", "2e-200 - t", "1"] for b in ["y", "1 - y"]]), 3),
    ],
)
def test_product_separates_close_points(model, degree):
    assert count_verified(model).degree == degree


def test_product_is_not_proved_by_the_upper_bound_of_one_factor(monkeypatch):
    def split_and_bound_first_block(problem):
        first_block, second_block = split_into_blocks(problem)
        return [replace(first_block, upper_bound=2), second_block]

    monkeypatch.setattr("homotopy_ml.likelihood.count.split_into_blocks", split_and_bound_first_block)
    result = count_verified(
        hml.ObjectiveModel("a log(t) + b log(t-1) + c log(t-2) + d log(y) + e log(y-1)", list("abcde"))
    )
    assert (result.degree, result.completeness) == (2, "tested")
    assert "for the factor 1, an exact count" in result.evidence


def test_factors_of_a_product_can_share_a_fibre():
    # The signs of x and y change together, and (x^2 - 1, y^2 - 1) has one critical point.
    result = count_verified(hml.MasterModel(["x y", "x^2 - 1", "y^2 - 1"]))
    assert (result.degree, result.fibre) == (2, 2)


def test_trace_test_rejects_half_of_a_product_in_mixed_coordinates(without_exact_count):
    model = hml.MasterModel([*B3_ARRANGEMENT, "w+x", "w+x-1", "w+x-1.0001"])
    assert count_verified(model).degree == 96


@pytest.mark.parametrize(
    ("model", "degree"),
    [
        (hml.DiscreteModel(["3t-1", "t^60-3t+1", "1"]), 120),
        (hml.DistanceModel(["x", "x^45 (x-2)"]), 91),
        (hml.DistanceModel(coordinates=["x", "y"], equations=["y = x^7 (x - 10000)"]), 15),
        # The hidden point is within 1e-400 of a pole, which no sum of doubles can hold.
        (hml.MasterModel(["1e10 t - 1", "t^40 - 1e10 t + 1"]), 40),
    ],
)
def test_point_at_scale_coefficient_to_the_degree_is_found(model, degree):
    assert count_verified(model).degree == degree


def test_point_at_the_scale_of_a_large_determinant_is_found():
    # The planes x[k+1] = 40000 x[k] put the corner of the last two forms within 40000^-13 of the first.
    chain = [f"x{k + 1} - 40000 x{k}" for k in range(13)]
    model = hml.MasterModel(["x0", *chain, "x13 - 1", "x0 - 1"])
    assert count_verified(model).degree == 2


def test_factors_that_share_their_data_are_regular_together():
    # Of the four pairs of roots of one quadratic, two are equal, and there the data terms drop rank.
    objective = " + ".join(f"{u} log({x} - {root})" for x in "xy" for root, u in enumerate("abc"))
    assert count_verified(hml.ObjectiveModel(objective, list("abc"))).degree == 2


def test_redundant_parameter_is_not_fixed_on_a_pole():
    objective = "a log(x (y-1)) + a log(y) - a log(y-1) + b log(1 - x y)"
    assert count_verified(hml.ObjectiveModel(objective, ["a", "b"], point=["x y"])).degree == 1


def test_evidence_names_the_exact_count():
    assert "exact count modulo a prime" in count_verified(hml.load_model("rank:3,3,2")).evidence


def test_points_from_algebra_are_critical_and_can_be_written(tmp_path):
    result = count_verified(hml.DistanceModel(coordinates=["x", "y"], equations=["y = x^3 (x - 1e7)"]))
    assert result.method == "algebra" and result.degree == 7
    # The farthest critical points are next to the graph's simple root and its minimum.
    assert np.allclose(np.sort(np.abs(result.critical_points[:, 0]))[-2:], [7.5e6, 1e7])
    hml.write_certificate(result, tmp_path / "certificate.json")
    assert hml.check_certificate(tmp_path / "certificate.json").certified == 7


def test_finite_model_separates_close_points():
    model = hml.DiscreteModel(coordinates=["p", "q"], equations=["p^4 = 2(10000p-1)^2"])
    assert count_verified(model).degree == 4


def test_slightly_inconsistent_equation_makes_the_model_empty():
    equations = ["p0 p2 = p1^2", "p1 p3 = p2^2", "p0 p3 = 1.000000000001 p1 p2"]
    with pytest.raises(hml.InputError, match="empty"):
        hml.ml_degree(hml.DiscreteModel(coordinates=["p0", "p1", "p2", "p3"], equations=equations), seed=1)


def test_euler_distinguishes_a_node_from_its_perturbation():
    def build_cubic(gap):
        equation = f"(y - z)^2 z = (x - z)^2 (x + 2z) + {gap} z^3"
        return hml.DiscreteModel(coordinates=["x", "y", "z"], equations=[equation])

    # A smooth cubic has Euler characteristic 0. It loses a flex on x = z = 0, and 2 + 3 + 3 other points.
    assert hml.euler(build_cubic("1e-30"), seed=1).euler_characteristic == -9
    with pytest.raises(hml.InputError, match="singular"):
        hml.euler(build_cubic("0"), seed=1)
