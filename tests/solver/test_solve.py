import itertools
import math
import random
import tomllib
from pathlib import Path

import numpy as np
import pytest
import sympy

import homotopy_ml as hml
from homotopy_ml.solver import isolated
from homotopy_ml.solver.endpoints import EndpointClassifier
from homotopy_ml.start_systems.total_degree import TotalDegreeStartSystem

CASES = tomllib.loads((Path(__file__).parents[1] / "cases/systems.toml").read_text("utf-8"))["system"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"][:40])
def test_degenerate_and_ill_conditioned_systems(case):
    result = hml.solve(case["text"], seed=1, threads=1)
    assert (len(result), result.failed, result.reason) == (case["roots"], 0, None)
    assert sorted(result.multiplicities) == case.get("multiplicities", [1] * len(result))
    assert result.certified.tolist() == (result.multiplicities == 1).tolist()
    assert result.positive_dimensional == case.get("positive_dimensional", False)
    if "real" in case:
        assert result.real.sum() == case["real"]
    if "components" in case:
        assert [[c.dimension, c.degree] for c in result.components] == case["components"]


def build_cyclic_system(n):
    sums = [" + ".join("*".join(f"x{(i + j) % n}" for j in range(k)) for i in range(n)) for k in range(1, n)]
    return [*sums, "*".join(f"x{i}" for i in range(n)) + " - 1"]


@pytest.mark.parametrize(("method", "paths"), [("total-degree", 120), ("multihomogeneous", 120), ("auto", 70)])
def test_cyclic_5_has_70_roots_from_every_start_system(method, paths):
    result = hml.solve(build_cyclic_system(5), method=method, seed=2)
    assert (len(result), result.real.sum(), result.paths, result.failed) == (70, 10, paths, 0)
    assert result.certified.all() and not result.positive_dimensional


def test_singular_roots_have_full_accuracy_and_exact_zeros():
    result = hml.solve(["(x^2 - 2)^4", "(y - x)^2 + z", "z*x"], seed=1)
    assert result.multiplicities.tolist() == [8, 8]
    assert result.points.tolist() == [[-(2**0.5), -(2**0.5), 0], [2**0.5, 2**0.5, 0]]


def test_roots_of_unequal_scales_are_accurate_in_each_coordinate():
    result = hml.solve("x*y - 6; x/10^9 + 10^9*y - 5", seed=1)
    np.testing.assert_allclose(result.real_points, [[2e9, 3e-9], [3e9, 2e-9]], rtol=1e-14)
    np.testing.assert_allclose(hml.solve("x^2 - 2*x + 1 + 1/10^30").points[:, 0].imag, [-1e-15, 1e-15], rtol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_planted_roots_are_found_with_their_multiplicities(seed):
    """Univariate factors, in coordinates that a unimodular matrix mixes."""
    rng = random.Random(seed)
    factors = [{root: rng.randint(1, 2) for root in rng.sample(range(-4, 5), 2)} for _ in range(3)]
    forms = ["x + y", "y - z", "x + 2*y"]
    equations = [
        "*".join(f"({form} - ({root}))^{multiplicity}" for root, multiplicity in factor.items())
        for form, factor in zip(forms, factors)
    ]
    result = hml.solve(equations, seed=seed)
    form_values = (result.real_points @ [[1, 0, 1], [1, 1, 2], [0, -1, 0]]).round(9).tolist()
    expected = {roots: math.prod(map(dict.get, factors, roots)) for roots in itertools.product(*factors)}
    assert dict(zip(map(tuple, form_values), result.multiplicities)) == expected


@pytest.mark.parametrize(
    ("equations", "last_coordinates"),
    [
        (["x0^2 - 3*x0 + 2", *(f"x{k + 1}*x{k} - 2" for k in range(70))], [1, 2]),
        (["x0^2 + x0 + 1", *(f"x{k + 1} - x{k}^2" for k in range(70))], np.roots([1, 1, 1])),
        ([f"x{(k + 1) % 71}*x{k} - 4" for k in range(71)], [-2, 2]),
    ],
)
def test_sparse_systems_whose_total_degree_overflows(equations, last_coordinates):
    result = hml.solve(equations, seed=1)
    assert (result.paths, result.reason) == (2, None) and result.certified.all()
    np.testing.assert_allclose(
        np.sort_complex(result.points[:, -1].round(13)), np.sort_complex(last_coordinates), atol=1e-12
    )


def test_too_many_paths_are_rejected_with_their_count():
    with pytest.raises(hml.InputError, match=f"{3**41:,} paths"):
        hml.solve([f"x{k}^3 + x{(k + 1) % 41}*x{(k + 2) % 41} - 1" for k in range(41)])


def test_root_whose_terms_overflow_doubles():
    assert abs(hml.solve("x^170 - 10*x^169 + x - 1", seed=1).real_points.max() - 10) < 1e-14


@pytest.mark.parametrize("case", CASES[::3], ids=lambda case: case["text"][:40])
def test_paths_alone_give_the_same_roots(case, without_root_count):
    result = hml.solve(case["text"], seed=2, threads=1)
    assert sorted(result.multiplicities) == case.get("multiplicities", [1] * case["roots"])
    assert "and algebra" not in result.method
    if result.reason is None:
        assert result.completeness == "paths" or not result.paths
        assert result.certified.all()
    else:
        assert "too large for an exact count" in result.reason and result.completeness is None


def test_failed_path_is_reported(monkeypatch, without_root_count):
    monkeypatch.setattr(
        TotalDegreeStartSystem, TotalDegreeStartSystem.compute_roots.__name__, lambda *_: np.array([[1j], [np.nan]])
    )
    result = hml.solve("x^2 - 2", seed=1)
    assert result.failed and repr(result).startswith("At least") and "may be missing" in result.reason


def test_result_is_independent_of_input_format_and_thread_count():
    x, y = sympy.symbols("x y")
    reference = hml.solve(["x^2 + y^2 - 5", "x*y - 2"], seed=3, threads=1)
    for equations in (
        [x**2 + y**2 - 5, sympy.Eq(x * y, 2)],
        "x² + y² = 5  # a circle\nx*y =\n 2",
        "2\nx^2+y^2-5;x*y-2;",
    ):
        np.testing.assert_allclose(hml.solve(equations).points, reference.points, rtol=1e-14)
    np.testing.assert_allclose(hml.solve("x - 1, y - 2", variables=[y, x]).points, [[2, 1]])
    serial_points, threaded_points = (
        hml.solve(build_cyclic_system(6), seed=3, threads=threads).points for threads in (1, 2)
    )
    assert np.array_equal(serial_points, threaded_points)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"equations": []}, "no equations"),
        ({"equations": "3 - 2"}, "no unknowns"),
        ({"equations": "x - 1\nsin(y)"}, "line 2, column 1"),
        ({"equations": "x - 1,5"}, "unexpected character ','"),
        ({"equations": ["x", "1/((x + 1)^2 - x^2 - 2*x - 1)"]}, "identically zero"),
        ({"equations": "x - y", "variables": ["x"]}, "y is in the equations"),
        ({"equations": "x", "variables": "x, x"}, "listed twice"),
        ({"equations": "x", "method": "polyhedra"}, "Did you mean 'polyhedral'"),
        ({"equations": "(a + b + c + d + e + f + g + 1)^60"}, "limit"),
    ],
)
def test_invalid_input_is_rejected(arguments, message):
    with pytest.raises(hml.InputError, match=message):
        hml.solve(**arguments)


def test_continuation_line_may_begin_with_an_operator_after_many_blank_lines():
    assert hml.solve("x" + "\n" * 20_000 + "* y - 6\nx - 2", seed=1).real_points.tolist() == [[2, 3]]


def test_too_many_failures_end_the_search_with_a_reason(monkeypatch, without_root_count):
    endgame_calls = []
    monkeypatch.setattr(isolated, "MAX_UNRESOLVED_ENDPOINTS", 1)
    monkeypatch.setattr(
        EndpointClassifier, EndpointClassifier._track_with_endgame.__name__, lambda *_: endgame_calls.append(1)
    )
    result = hml.solve(["(x - 1)^3*(x - 2)", "y - x"], seed=1)
    assert len(endgame_calls) == 1 and result.failed == 3 and "paths failed" in result.reason


def test_root_of_norm_1e26_from_two_small_coefficients():
    """A lexicographic Gröbner basis gives eight roots, and 2.3e26 for the largest."""
    conic = "(4*x*y - 8*x^2 - 3)"
    result = hml.solve([f"{conic}^2 + (y^2 + 9*x - 4*x^2 + 1)/10^8", f"{conic}*(x + 7) + 7*y^2/10^18"], seed=1)
    assert len(result) == 8 and np.abs(result.points).max() == pytest.approx(2.3e26, rel=0.01)


def test_the_endgame_separates_two_roots_that_agree_to_sixty_digits():
    """Mignotte's polynomial is squarefree, with two roots within 1e-62 of 1/1000. Its last segments span 1e17."""
    result = hml.solve(["x^40 - 2*(1000*x - 1)^2"], seed=1)
    assert result.endings["regular"] == result.certified.sum() == 40
