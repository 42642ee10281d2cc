import numpy as np
import pytest
import sympy

import homotopy_ml as hml
from homotopy_ml.likelihood import critical_points as points_module
from homotopy_ml.likelihood.data_homotopy import DataHomotopy
from homotopy_ml.likelihood.exact_count import compute_exact_count
from homotopy_ml.solver.specialization import SpecializedSolutions, specialize_solutions
from homotopy_ml.tracking.endgame.status import PathStatus


def test_twisted_cubic_agrees_with_the_roots_of_its_score_equation():
    t = sympy.Symbol("t")
    roots = sympy.Poly(52 * (1 + t + t**2 + t**3) - 25 * t * (1 + 2 * t + 3 * t**2)).nroots(60)
    result = hml.critical_points(hml.load_model("twisted-cubic"), [2, 5, 7, 11], seed=1)
    assert result.real == result.positive == [True, False, False]
    for value in result.refine(50).parameters["t"]:
        assert min(abs(value - root._to_mpmath(200)) for root in roots) < 1e-48


def test_diagonal_sample_covariance_is_a_critical_point_of_the_correlation_model():
    result = hml.critical_points(hml.GaussianModel([[1, "r"], ["r", 1]]), [["1/4", 0], [0, "1/8"]], seed=1)
    np.testing.assert_allclose(sorted(result.parameters["r"].real), [-(0.625**0.5), 0, 0.625**0.5], atol=1e-9)
    assert result.positive == [True] * 3


def test_saturated_gaussian_model_returns_its_data():
    data = [[2, 1], [1, 3], [5, 7]]
    result = hml.critical_points(
        hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]], mean=["x", "y"]), data, seed=1
    )
    np.testing.assert_allclose(result.points, [data], rtol=1e-9)


def test_points_outside_the_chart_complete_the_symmetric_orbits():
    """The table is fixed by permuting rows and columns alike, so its set of critical points must be too."""
    result = hml.critical_points(hml.load_model("rank:3,3,2"), [[4, 2, 2], [2, 4, 2], [2, 2, 4]], seed=1)
    points = np.concatenate([result.points, result.outside])
    assert (len(points), result.reason) == (10, None) and len(result.outside)
    for order in ([1, 0, 2], [1, 2, 0]):
        permuted_points = points[:, order][:, :, order]
        assert np.abs(permuted_points[:, None] - points).max(axis=(2, 3)).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("shift", [0, 3])
def test_limit_outside_the_chart_is_found_at_any_position(shift, seed):
    # On the parabola (x, x^2), the score for the data (0, 1) is x (2 x^2 - 1). The vertex is at t = infinity.
    model = hml.DistanceModel([f"{shift} + 1/t", f"{shift} + 1/t^2"])
    result = hml.critical_points(model, [shift, shift + 1], seed=seed)
    assert (len(result), result.reason) == (2, None)
    np.testing.assert_allclose(result.outside, [[shift, shift]], rtol=1e-9)


@pytest.mark.parametrize("seed", [1, 2])
def test_limit_is_found_where_the_parameters_diverge_fast(seed):
    # The data are symmetric, so the only limit is symmetric too.
    result = hml.critical_points(hml.load_model("binomial-mixture:2,4"), [5, 1, 1, 1, 5], seed=seed)
    assert (len(result), len(result.outside), result.degree) == (11, 1, 12)
    np.testing.assert_allclose(result.outside[0], result.outside[0, ::-1], rtol=1e-8)


def test_centre_of_a_circle_has_no_regular_critical_point():
    result = hml.critical_points(hml.DistanceModel(["(1 - t^2)/(1 + t^2)", "2*t/(1 + t^2)"]), [0, 0], seed=1)
    assert (len(result), len(result.outside)) == (0, 0)


def test_data_beyond_the_range_of_doubles_are_rejected():
    with pytest.raises(hml.InputError, match="entry 2 of the data"):
        hml.critical_points(hml.DistanceModel(["t", "t^2"]), [1, "1e400"])


def test_coinciding_limits_outside_the_chart_are_not_failures():
    result = hml.critical_points(hml.load_model("rank:3,4,2"), [[4, 2, 2, 1], [2, 4, 2, 1], [2, 2, 4, 1]], seed=1)
    assert result.reason is None and len(result) + len(result.outside) < result.degree


def test_path_that_also_fails_for_nearby_data_is_reported(monkeypatch):
    def specialize_with_one_failure(*arguments):
        result = specialize_solutions(*arguments)
        statuses = np.append(result.statuses, PathStatus.FAILED)
        return SpecializedSolutions(
            result.points[np.argsort(result.points[:, 0, 0].imag)[1:]], result.fibre_sizes, statuses
        )

    track_to_data_sets = DataHomotopy.track_to_data_sets
    monkeypatch.setattr(
        DataHomotopy, "track_to_data_sets", lambda *arguments, **_: [track_to_data_sets(*arguments)[0][1:]]
    )
    monkeypatch.setattr(points_module, specialize_solutions.__name__, specialize_with_one_failure)
    assert len(hml.critical_points(hml.load_model("twisted-cubic"), [2, 5, 7, 11], seed=1)) == 3
    monkeypatch.setattr(points_module, compute_exact_count.__name__, lambda *_, **__: None)
    result = hml.critical_points(hml.load_model("twisted-cubic"), [2, 5, 7, 11], seed=1)
    assert len(result) == 2 and "1 paths failed" in result.reason


def test_large_point_for_nearly_special_data_is_found():
    # The score of t^a (t - 1)^b (t + 1)^c is a quadratic with leading coefficient a + b + c.
    model = hml.MasterModel(["t", "t - 1", "t + 1"])
    assert len(hml.critical_points(model, [1, 2, -3], seed=1)) == 1
    result = hml.critical_points(model, [1, 2, "-3 + 1e-60"], seed=1)
    assert result.reason is None and np.isclose(np.abs(result.parameters["t"]).max(), 5e60)


def test_realness_is_decided_by_the_model_point():
    # The model is saturated, so its one critical point is the sample covariance. Its parameters are complex.
    model = hml.GaussianModel(
        [["p", 0, 0], [0, "q", 0], [0, 0, "r"]], regression=[[0, "a", 0], [0, 0, "b"], ["c", 0, 0]]
    )
    assert hml.critical_points(model, [[10, -4, -4], [-4, 10, -4], [-4, -4, 10]], seed=1).real == [True]
    assert hml.critical_points(hml.DistanceModel(["1", "I"]), [1, 2], seed=1).real == [False]


def test_point_is_regular_where_one_minor_vanishes(tmp_path):
    # The score is 2t (2t^2 + 1), and the second coordinate has full rank at t = 0.
    result = hml.critical_points(hml.DistanceModel(["t^2", "t"]), [0, 0], seed=1)
    assert (result.real, len(result.outside), result.reason) == ([True, False, False], 0, None)
    hml.write_certificate(result, tmp_path / "certificate.json")
    assert hml.check_certificate(tmp_path / "certificate.json").certified == 3
