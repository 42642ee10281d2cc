"""Expected counts come from Gröbner bases modulo a prime (scripts/compare_with_singular.py)."""

import pytest

import homotopy_ml as hml
from homotopy_ml.likelihood.direct_search import AUTO, SearchOptions
from homotopy_ml.likelihood.generic_search import search_from_generic_coefficients
from homotopy_ml.runtime.context import Context


@pytest.mark.parametrize(
    ("entries", "degree", "fibre"),
    [
        ("1; 4a; 6.000000006a^2; 4a^3; a^4", 4, 1),
        ("8 + 1e-9a; -9(9 + 5a + 6a^3)^2; 9(9 + 5a + 6a^3)^2 + 7", 10, 1),
        ("0.3b^3; 0.09b^2 + 5e-8a^3 + 7e-4b; 2 + 8e5a + 3b^2; 9e5a; 2e3a b^2 + 5e6a b", 42, 1),
        ("8e3b; 6a + 60 + 8e4b; 7e8 + 4e-8b + 7e3a; 3e7a^3 + 2a^2 b + 2e-4; 70", 23, 1),
        ("0.01a^2 + 4e8a^4 + 4e6a; 300a^4; 0.8a + 6e7a^4 + 0.04a^2", 7, 1),
        ("1e8a b + 6e7b^3; 4e6b + 0.08; 8e-4a^2", 1, 6),
        ("7e6 + 2e-6b; 5e8b^2 + 900a^3; 0.2; 3e-7 + 1e-8a; 6e-3a", 16, 1),
        ("8e-6 + 9e7b; 6e2a; 2e2b + 3e-2a; 0.6 + 9e7a^2 b + 5e-2a^3", 17, 1),
        ("1e6a^2 b + 1e-6a b^2; 8e2a + 5e8b; 7e2a^3 + 1e3a b^2 + 90; 4e2b", 31, 1),
    ],
)
def test_coefficients_of_large_height(entries, degree, fibre):
    result = hml.ml_degree(hml.DiscreteModel(entries.split(";")), seed=1)
    assert (result.degree, result.fibre, result.reason) == (degree, fibre, None)


def test_a_point_too_large_for_the_trace_test_is_found():
    model = hml.MasterModel(["2a^2", "1e3a^4 + 40a + 20a^5", "4e-4a^5 + 1e3a^4"])
    assert {hml.ml_degree(model, seed=seed).degree for seed in range(5)} == {5}


def test_total_degree_accounts_for_every_path():
    result = hml.ml_degree(hml.DiscreteModel(["1", "t^2", "t^4", "t^6"]), method="total-degree", verify=False, seed=1)
    assert {status: count for status, count in result.endings.items() if count} == {"regular": 3, "repeat": 3}


def test_specialization_classifies_paths_with_the_same_image():
    model = hml.DiscreteModel(["1", "1000.001 t^2", "t^4", "t^6"])
    result = hml.ml_degree(model, method="total-degree", verify=False, seed=1)
    assert (result.degree, result.fibre, result.endings["regular"], result.endings["repeat"]) == (3, 2, 3, 3)


def test_an_excessive_path_count_is_rejected():
    with pytest.raises(hml.InputError, match="monodromy"):
        hml.ml_degree(hml.load_model("rank:5,5,2"), method="total-degree")


def test_a_large_point_of_a_curve_with_small_coefficients_is_found():
    model = hml.DistanceModel(
        coordinates=list("abc"), equations=["a b c - 8a^2 c + 4a + 9", "6b^3 - a c - 7b^2 c - 7a"]
    )
    result = hml.ml_degree(model, seed=1)
    assert (result.degree, result.reason) == (31, None)


def test_the_endgame_resolves_points_near_a_pole_of_composed_powers():
    # Two of the 152 points lie within about 5^-25 of a pole, although no degree exceeds 5.
    problem = hml.DiscreteModel(["5a - 1", "b - a^5", "c - b^5", "c + 3(5a - 1)", "b"]).build_problem()
    with Context(seed=1) as context:
        solutions = search_from_generic_coefficients(problem, context, SearchOptions(AUTO, verify=True))
    assert len(solutions.points) == 152
    assert solutions.evidence
