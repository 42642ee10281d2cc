"""Fits of linear concentration models."""

from fractions import Fraction
from itertools import permutations

import networkx
import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.fitting.exponential.gaussian.affine_space import get_linear_concentration
from homotopy_ml.fitting.exponential.gaussian.fit import fit_concentration
from homotopy_ml.fitting.observations import read_observations

COLOURED_MATRIX = [["a", "c", 0, "d"], ["c", "a", "d", 0], [0, "d", "b", "e"], ["d", 0, "e", "b"]]
AFFINE_MATRIX = [[1, "a", 0], ["a", "2 + b", "a - c"], [0, "a - c", "b + c"]]


def fit_sample(model, data, method="auto", covariance=False, samples=None):
    sample = read_observations(model, data, covariance, samples).sample
    return fit_concentration(get_linear_concentration(model), sample, method)


def simulate_observations(sample_size, variable_count, seed=1):
    """Return correlated normal observations in rows."""
    generator = np.random.default_rng(seed)
    independent_rows = generator.normal(size=(sample_size, variable_count))
    mixing_matrix = np.eye(variable_count) + generator.normal(0, 0.4, (variable_count, variable_count))
    return independent_rows @ mixing_matrix


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("method", ["newton", "scaling"])
def test_a_graphical_fit_matches_the_free_entries_in_any_units(seed, method):
    graph = networkx.gnp_random_graph(8, 0.4, seed)
    data = simulate_observations(30, 8, seed)
    units = 10.0 ** np.random.default_rng(seed).integers(-12, 13, 8)
    estimate = fit_sample(hml.undirected_graph_model(graph), data * units, method)
    covariance = estimate.point / np.outer(units, units)
    is_free = networkx.to_numpy_array(graph) + np.eye(8) > 0
    assert np.allclose(covariance[is_free], np.cov(data.T, bias=True)[is_free], 1e-10, 1e-12)
    assert np.allclose(np.linalg.inv(covariance)[~is_free], 0)
    assert (estimate.method, estimate.dimension) == (method, 8 + len(graph.edges))


@pytest.mark.parametrize("matrix", [COLOURED_MATRIX, AFFINE_MATRIX])
def test_the_homotopy_finds_the_same_positive_definite_point(matrix):
    model = hml.GaussianModel(concentration=matrix)
    scatter = np.cov(simulate_observations(20, len(matrix)).T).round(3)
    critical_points = hml.critical_points(model, scatter, seed=1).points
    real_points = [point.real for point in critical_points if np.allclose(point.imag, 0)]
    (expected,) = [point for point in real_points if np.linalg.eigvalsh(point)[0] > 0]
    assert np.allclose(fit_sample(model, scatter, covariance=True).point, expected, 1e-9)


@pytest.mark.parametrize("matrix", [COLOURED_MATRIX, AFFINE_MATRIX])
@pytest.mark.parametrize("units", [1e6, 1e-6, [1e6, 1, 1e-6, 1], [1e-6, 1e3, 1e6, 1]])
def test_accuracy_in_units_under_which_the_model_is_not_invariant(matrix, units):
    estimate = fit_sample(
        hml.GaussianModel(concentration=matrix), (simulate_observations(20, 4) * units)[:, : len(matrix)]
    )
    variances = estimate.point.diagonal()
    correlations = estimate.point / np.sqrt(np.outer(variances, variances))
    assert np.linalg.eigvalsh(correlations)[0] > -1e-15
    assert np.allclose(variances, estimate.compute_digits(20).point.astype(float).diagonal(), 1e-6, 0)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12, 1e24])
def test_a_fixed_diagonal_matches_the_closed_form(scale):
    """The covariance is [[v, s], [s, v]] with v^2 - s^2 = v."""
    model = hml.GaussianModel(concentration=[[1, "a"], ["a", 1]])
    v = 0.5 + (0.25 + scale**2) ** 0.5
    assert np.allclose(
        fit_sample(model, np.full((2, 2), scale), covariance=True).point, [[v, scale], [scale, v]], 1e-9, 1e-15
    )


def test_redundant_parameters_have_no_standard_errors():
    model = hml.GaussianModel(concentration=[["a + b + c", 0, 0], [0, "a + b - c", 0], [0, 0, "d"]])
    estimate = fit_sample(model, np.diag([1e12, 1e-12, 4]), covariance=True, samples=50)
    assert np.allclose(estimate.point, np.diag([1e12, 1e-12, 4]), 1e-12, 0)
    assert (estimate.dimension, estimate.compute_standard_errors().keys()) == (3, {"c", "d"})
    assert estimate.compute_standard_errors()["d"] == pytest.approx(0.25 * (2 / 50) ** 0.5)


def test_a_space_without_the_identity_matches_the_sufficient_statistics():
    model = hml.GaussianModel(concentration=[["a", "3a + b"], ["3a + b", "20b"]])
    scatter = np.array([[2, 0.3], [0.3, 1]])
    residual = fit_sample(model, scatter, covariance=True).point - scatter
    assert np.allclose([residual[0, 0] + 6 * residual[0, 1], 2 * residual[0, 1] + 20 * residual[1, 1]], 0)


def test_a_space_without_positive_definite_matrices_has_no_estimate():
    model = hml.GaussianModel(concentration=[["a", "b"], ["b", "-a"]])
    assert "no positive definite" in fit_sample(model, simulate_observations(9, 2)).nonexistence_reason


@pytest.mark.parametrize("seed", range(5))
def test_existence_threshold_of_chordal_graphs(seed):
    """A chordal graph has an estimate if the rank of the sample is at least the size of its largest clique."""
    tree = networkx.random_labeled_tree(12, seed=seed)
    triangles = networkx.power(networkx.path_graph(12), 2)
    for graph, rank in ((tree, 2), (triangles, 3)):
        model = hml.undirected_graph_model(graph)
        estimate = fit_sample(model, simulate_observations(rank + 1, 12, seed))
        assert np.allclose(estimate.point, estimate.compute_fractions().point.astype(float), 1e-6, 1e-9)
        rank_deficient_fit = fit_sample(model, simulate_observations(rank, 12, seed))
        assert rank_deficient_fit.point is None
        assert "without bound" in rank_deficient_fit.nonexistence_reason


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_existence_for_the_four_cycle_at_rank_two(order):
    """By Buhl's theorem there is no estimate if the four lines in the plane are in the order of the cycle."""
    vectors = np.array([[1, 0], [10**9, 1], [1, 6], [-5, 9]], object)[list(order)]
    estimate = fit_sample(
        hml.load_model("gaussian-cycle:4"), (vectors @ vectors.T).astype(str).tolist(), covariance=True
    )
    is_cyclic_order = (order[0] - order[2]) % 2 == 0
    assert (estimate.point is None) == is_cyclic_order


def test_a_constant_variable_has_an_estimate_only_with_a_shared_variance():
    data = simulate_observations(9, 2) * [1, 0]
    assert "variable 2" in fit_sample(hml.GaussianModel(concentration=[["a", 0], [0, "b"]]), data).nonexistence_reason
    shared_variance_fit = fit_sample(hml.GaussianModel(concentration=[["a", 0], [0, "a"]]), data)
    assert np.allclose(shared_variance_fit.point, np.eye(2) * data[:, 0].var() / 2)


def test_a_constant_mean_gives_exact_fractions():
    model = hml.GaussianModel(concentration=[["a", 0], [0, "a"]], mean=[1, "1/2"])
    result = hml.fit(model, [[1, 2], [3, 0], [0, 0]])
    variance = Fraction(31, 24)
    assert result.fractions.point.tolist() == [[variance, 0], [0, variance]]
    assert result.fractions.parameters == {"a": 1 / variance}
    assert np.allclose([*result.estimate.diagonal(), *result.mean], [31 / 24, 31 / 24, 1, 0.5])


def test_a_model_without_parameters_can_be_refined():
    estimate = fit_sample(hml.GaussianModel(concentration=[[2, 0], [0, 4]]), simulate_observations(9, 2))
    assert estimate.compute_digits(20).point.tolist() == [[0.5, 0], [0, 0.25]]


@pytest.mark.parametrize(
    "arguments",
    [
        {"covariance": [["a"]]},
        {"concentration": [["a^2"]]},
        {"concentration": [["a b"]]},
        {"concentration": [["a"]], "mean": ["m"]},
        {"concentration": [["a"]], "dual": True},
    ],
)
def test_other_models_are_not_linear(arguments):
    assert get_linear_concentration(hml.GaussianModel(**arguments)) is None


def test_scaling_rejects_a_model_that_is_not_graphical():
    with pytest.raises(hml.InputError, match="graphical"):
        fit_sample(hml.GaussianModel(concentration=COLOURED_MATRIX), simulate_observations(9, 4), "scaling")
