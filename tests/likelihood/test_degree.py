import csv
import random
from math import factorial
from pathlib import Path

import numpy as np
import pytest
import sympy

import homotopy_ml as hml

CASES = Path(__file__).parent.parent / "cases"
DEGREES = {row["model"]: int(row["degree"]) for row in csv.DictReader((CASES / "degrees.csv").read_text().splitlines())}
MODELS_WITH_MANY_PATHS = {"coin-mixture.toml", "determinant-3x3.toml", "marginal-independence.toml", "two-conics.toml"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", DEGREES)
def test_exact_cases(name, seed):
    result = hml.ml_degree(hml.load_model(CASES / "models" / name), seed=seed)
    assert result.degree == result.certified == DEGREES[name] and result.completeness != "unknown"


@pytest.mark.parametrize("name", sorted(set(DEGREES) - MODELS_WITH_MANY_PATHS))
def test_exact_cases_by_total_degree(name):
    result = hml.ml_degree(hml.load_model(CASES / "models" / name), method="total-degree", verify=False, seed=1)
    assert result.degree == DEGREES[name] == (result.endings or {"regular": 0})["regular"]


@pytest.mark.parametrize(
    ("name", "degree"),
    [
        ("rank:3,4,2", 26),
        ("rank:4,4,2", 191),
        ("cegm:3,6", 26),
        ("binomial:30", 1),
        ("independence:3,4", 1),
        *((f"chy:{n}", factorial(n - 3)) for n in (4, 6, 9)),
        *((f"gaussian-cycle:{n}", (n - 3) * 2 ** (n - 2) + 1) for n in (3, 5, 6)),
    ],
)
def test_published_degrees(name, degree):
    assert hml.ml_degree(hml.load_model(name), seed=1).certified == degree


@pytest.mark.parametrize("seed", range(10))
def test_degree_of_a_rational_curve_matches_its_punctures(seed):
    rng = random.Random(seed)
    t = sympy.Symbol("t")
    entries = [1, t, *(sum(rng.randint(-3, 3) * t**k for k in range(4)) + t**4 for _ in range(2))]
    finite_punctures = sympy.degree(sympy.sqf_part(sympy.prod(entries) * sum(entries)))
    assert hml.ml_degree(hml.DiscreteModel(entries), seed=seed).degree == finite_punctures - 1


@pytest.mark.parametrize(
    ("entries", "fibre"),
    [(["s^3", "s^2 t", "s t^2", "t^3"], None), (["1", "t^3", "t^6", "t^9"], 3), (["1/t", "1", "0", "t", "t^2"], 1)],
)
def test_degree_is_independent_of_the_parametrization(entries, fibre):
    result = hml.ml_degree(hml.DiscreteModel(entries), seed=1)
    assert (result.degree, result.fibre) == (3, fibre)


@pytest.mark.parametrize("method", ["monodromy", "total-degree"])
def test_tracking_in_mpmath(method):
    assert hml.ml_degree(hml.load_model("twisted-cubic"), method=method, digits=30, seed=1).certified == 3


def test_threads_do_not_change_the_result_and_global_state_is_untouched():
    state = random.getstate()
    serial, threaded = (hml.ml_degree(hml.load_model("rank:3,5,2"), seed=5, threads=threads) for threads in (1, 3))
    assert serial.paths == threaded.paths and np.array_equal(serial.critical_points, threaded.critical_points)
    assert random.getstate() == state
