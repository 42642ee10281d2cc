"""Fits of badly scaled and nearly degenerate inputs. scripts/fit_generators.py computes the generated answers."""

import json
from fractions import Fraction

import check_fits
import numpy as np
import pytest
from click.testing import CliRunner
from fit_generators import GENERATORS, SLOW_GENERATORS

import homotopy_ml as hml
from homotopy_ml.cli import main
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.homotopy.endpoint_certifier import EndpointCertifier
from homotopy_ml.runtime.context import Context

FAST_GENERATORS = [name for name in GENERATORS if name not in SLOW_GENERATORS]
GENERATED_CASES = [
    *((name, seed) for name in FAST_GENERATORS for seed in (0, 1)),
    ("behrens_fisher", 6),
    ("missing_normal", 0),
    ("existence", 3),
    ("toeplitz", 18),
]
# By the real roots of the Lagrange conditions, for the ellipse x^2 + 4 y^2 = 4 and the data (3, 2).
NEAREST_POINT = [1.7254113, 0.5057064]
SQUARED_DISTANCE = 3.8574897


@pytest.mark.parametrize(("name", "seed"), GENERATED_CASES)
def test_generated_fits_match_their_formulas(name, seed):
    case = check_fits.build_case(name, seed)
    fit = check_fits.fit_case(case, seed)
    assert fit.exists is not None
    assert check_fits.find_errors(case, fit) == []


@pytest.mark.parametrize("height", [10**10, 10**11])
def test_data_far_from_the_plane_of_the_model(height):
    model = hml.DistanceModel(coordinates=["x", "y", "z"], equations=["x^2 + 4 y^2 = 4", "z = 0"])
    fit = hml.fit(model, [3, 2, height], seed=1)
    assert fit.estimate == pytest.approx([*NEAREST_POINT, 0])
    assert (fit.maximum, fit.ties) == ("global", 0)


@pytest.mark.parametrize("method", ["auto", "local"])
def test_a_model_far_from_the_origin(method):
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["(x - 1e8)^2 + 4 (y - 1e8)^2 = 4"])
    fit = hml.fit(model, [10**8 + 3, 10**8 + 2], method=method, seed=1)
    assert fit.squared_distance == pytest.approx(SQUARED_DISTANCE)


def test_a_singular_point_far_from_the_origin():
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["(y - 1e9)^2 = (x - 1e9)^3"])
    fit = hml.fit(model, [10**9 - 2, 10**9 + 1], seed=1)
    assert fit.squared_distance == pytest.approx(5)


def test_a_maximum_next_to_a_pole():
    model = hml.DiscreteModel(["3t - 1", "t^60 - 3t + 1", "t^60", "t^61", "s t^60"])
    fit = hml.fit(model, [50, 50, 100, 33, 40], seed=1)
    assert fit.log_likelihood >= -416.7281  # the value at t = 1/3 + 3^-61 / 2
    assert fit.maximum == "global"


def test_huge_and_tiny_bounds():
    assert hml.fit(hml.DistanceModel(["t", "2t"], domain="t <= 1e15"), [3e15, 3e15]).parameters == {"t": 1e15}
    fit = hml.fit(hml.GaussianModel([["a"]], domain="a <= 1e-30"), [[1.5e-30]], covariance=True, samples=5)
    assert fit.parameters == {"a": 1e-30}
    assert fit.on_boundary


def test_nearly_parallel_lines_intersect():
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["x + y = 1", "x + 1.000000001 y = 1"])
    assert hml.fit(model, [3, 5], seed=1).estimate == pytest.approx([1, 0])


def test_a_constant_likelihood_has_a_maximum():
    fit = hml.fit(hml.ObjectiveModel("a log(t) - b t", data=["a", "b"], domain="t >= 1"), [0, 0])
    assert fit.log_likelihood == 0
    assert fit.parameters["t"] >= 1


def test_a_model_without_real_points_has_no_estimate():
    fit = hml.fit(hml.DistanceModel(coordinates=["x", "y"], equations=["x^2 + 2 y^2 = -1e-30"]), [1, 2], seed=1)
    assert (fit.exists, fit.maximum) == (False, "global")


def test_nonexistence_without_a_proof_has_status_3(tmp_path):
    """The domain is empty, which only a local search examines."""
    path = tmp_path / "model.toml"
    path.write_text('kind = "distance"\npoint = ["s", "t"]\ndomain = "s^2 + t^2 <= -1"\n')
    result = CliRunner().invoke(main, ["fit", str(path), "1,2", "--json", "--seed", "1"])
    assert result.exit_code == 3
    assert json.loads(result.stdout)["exists"] is None


def test_a_constraint_with_a_negative_multiplier_leaves_the_active_set():
    data = [1 - Fraction(1, 10**20), 1]
    fit = hml.fit(hml.DistanceModel(["a", "b"], domain="a <= b"), data, seed=1)
    assert (fit.maximum, fit.on_boundary, fit.squared_distance) == ("global", False, 0)


def test_only_distinct_critical_points_are_certified():
    """The distance from (0, 1) to the parabola is critical at t = 0 and at both square roots of 1/2."""
    model = hml.DistanceModel(["t", "t^2"])
    problem = model.build_problem()
    certifier = EndpointCertifier(NonlinearProgram(model, problem), problem, Context(seed=1))
    root = 0.5**0.5
    counts = [
        certifier.certify_points(np.array(points, complex).reshape(-1, 1, 1), [0, 1], 256).count
        for points in ([root, -root, 0], [root, root + 1e-13, 0])
    ]
    assert counts == [3, 2]


def test_a_constant_term_does_not_make_a_point_tie_with_an_infeasible_optimum():
    """The nearest point of the lower half of the ellipse is its vertex (-2, 0). The height adds 1e10 to all values."""
    model = hml.DistanceModel(coordinates=["x", "y", "z"], equations=["x^2 + 4 y^2 = 4", "z = 0"], domain=["y <= 0"])
    fit = hml.fit(model, ["-4.057", "0.305", 100_000], seed=5007)
    assert fit.estimate.round(9).tolist() == [-2, 0, 0]


def test_a_vertex_beats_a_feasible_critical_point_despite_a_constant_term():
    """The only feasible critical point is the farthest point, and the height adds 1e18 to every squared distance."""
    equations = ["(x + 1e10)^2 + 9 (y + 1e10)^2 = 9", "z = 0"]
    model = hml.DistanceModel(coordinates=["x", "y", "z"], equations=equations, domain=["y <= -1e10"])
    fit = hml.fit(model, ["-10000000004.125", "-9999999999.682", 10**9], seed=5005)
    assert fit.estimate.tolist() == [-(10**10) - 3, -(10**10), 0]
