"""Linear concentration fits whose existence or accuracy doubles cannot decide."""

from fractions import Fraction
from math import log, pi

import networkx
import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.fitting.exponential.gaussian.semidefinite import find_semidefinite_matrix

SATURATED_MODEL = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]])


def format_rows(rows, exponents):
    """Return decimal strings, with each column multiplied by 10 to its exponent."""
    return [[f"{value}e{exponent}" for value, exponent in zip(row, exponents)] for row in rows]


@pytest.mark.parametrize("step", [10**3, 10**7, 10**12, 10**40])
def test_nearly_collinear_observations(step):
    """The determinant of the sample covariance is step^2 / 4, and c is the reciprocal of the residual variance 1/5."""
    result = hml.fit(SATURATED_MODEL, format_rows([[k * step, k * step + k % 2] for k in range(4)], [0, 0]))
    assert (result.maximum, result.deviance) == ("global", pytest.approx(0, abs=1e-9))
    assert result.parameters["c"] == pytest.approx(5, rel=1e-9)
    assert result.standard_errors["c"] == pytest.approx(5 / 2**0.5, rel=1e-8)
    assert result.log_likelihood == pytest.approx(-2 * (2 * log(2 * pi) + log(step**2 / 4) + 2), rel=1e-10)


@pytest.mark.parametrize(
    ("domain", "expected", "on_boundary"),
    [(["0 <= c <= 2", "b <= 1"], 2, True), ("2 c = 14", 7, False)],
)
def test_nearly_collinear_observations_with_a_domain(domain, expected, on_boundary):
    """The likelihood factors into one for the first variable, and one with the residual variance 1 / c."""
    model = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]], domain=domain)
    result = hml.fit(model, [[k * 10**7, k * 10**7 + k % 2] for k in range(4)], seed=1, threads=1)
    assert (result.maximum, result.on_boundary) == ("global", on_boundary)
    assert result.parameters["c"] == pytest.approx(expected, rel=1e-12)
    assert result.deviance == pytest.approx(4 * (expected / 5 - 1 - log(expected / 5)), abs=1e-9)


def test_collinear_decimals_have_no_estimate():
    assert not hml.fit(SATURATED_MODEL, [[0.1, 1000.3], [0.2, 1000.6], [0.7, 1002.1]]).exists


@pytest.mark.parametrize("seed", range(12))
def test_a_graph_does_not_depend_on_units_or_origin(seed):
    generator = np.random.default_rng(seed)
    model = hml.undirected_graph_model(networkx.gnp_random_graph(6, 0.55, seed))
    sample_size = [3, 4, 12][seed % 3]
    rows = generator.integers(-999, 1000, (sample_size, 6)).astype(object)
    offsets = np.array([10 ** int(exponent) for exponent in generator.integers(0, 25, 6)], object)
    exponents = generator.integers(-100, 100, 6)
    expected = hml.fit(model, rows.tolist())
    result = hml.fit(model, format_rows(rows + offsets, exponents))
    assert result.exists == expected.exists
    if expected.exists:
        units = 10.0**exponents
        assert np.allclose(result.estimate / np.outer(units, units), expected.estimate, 1e-7, 1e-4)
        assert result.log_likelihood + len(rows) * np.log(units).sum() == pytest.approx(expected.log_likelihood)
        assert result.deviance == pytest.approx(expected.deviance)
        assert result.standard_errors["k1_1"] * units[0] ** 2 == pytest.approx(expected.standard_errors["k1_1"])


def test_floats_with_a_large_offset_are_read_as_decimals():
    result = hml.fit(hml.GaussianModel(concentration=[["a"]]), np.array([[1e12 + 0.1], [1e12 + 0.2], [1e12 + 0.6]]))
    assert result.estimate[0, 0] == pytest.approx(14 / 300, rel=1e-12)


def test_a_constant_mean_with_a_large_offset():
    model = hml.GaussianModel(concentration=[["a"]], mean=[10**20])
    result = hml.fit(model, [[str(10**20 + offset)] for offset in (1, 2, 6)])
    assert result.estimate[0, 0] == pytest.approx(41 / 3)
    assert result.deviance == pytest.approx(3 * log(41 / 14))


def test_the_deviance_for_a_huge_sample():
    """The deviance is -n log(1 - r^2) for independence."""
    model = hml.GaussianModel(concentration=[["a", 0], [0, "b"]])
    result = hml.fit(model, [[3, 1e-15], [1e-15, 7]], covariance=True, samples=10**31)
    assert result.deviance == pytest.approx(10 / 21, rel=1e-8)


def test_a_variance_that_underflows_is_rejected():
    with pytest.raises(hml.InputError, match="variance of variable 1 is below"):
        hml.fit(SATURATED_MODEL, [[1e-200, 1], [3e-200, 5], [4e-200, 2]])


@pytest.mark.parametrize(("sign", "exists"), [("+", True), ("-", False)])
def test_a_model_that_barely_contains_a_positive_definite_matrix(sign, exists):
    model = hml.GaussianModel(concentration=[["a", "a"], ["a", f"(1 {sign} 1/10^30) a"]])
    result = hml.fit(model, [[1, 0], [0, 1]], covariance=True)
    assert result.exists == exists
    assert result.parameters == ({"a": pytest.approx(1)} if exists else {})


def test_a_large_graph_with_too_few_observations_and_no_large_clique():
    """At rank 2, a 4-cycle has no estimate if its lines are in cyclic order (Buhl). K(5, 5) has 100 such cycles."""
    model = hml.undirected_graph_model(networkx.complete_bipartite_graph(5, 5))
    assert not hml.fit(model, np.random.default_rng(1).normal(size=(3, 10))).exists


def test_a_semidefinite_matrix_on_a_proper_face():
    """In the basis `basis_change`, the first two diagonal entries are opposite, so only the third can be positive."""
    basis_change = np.array([[3, 1, 4], [1, 5, 9], [2, 6, 5]], object)
    space = np.array([np.diag([1, -1, 0]), [[0, 1, 1], [1, 0, 0], [1, 0, 0]], np.diag([2, -2, 1])], object)
    scales = np.full(3, Fraction(1))
    matrix = find_semidefinite_matrix(basis_change.T @ space @ basis_change, scales)
    assert (matrix * 4 / matrix[0, 0] == np.outer(basis_change[2], basis_change[2])).all()
    assert find_semidefinite_matrix(basis_change.T @ space[:2] @ basis_change, scales) is None
