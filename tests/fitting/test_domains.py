"""Gaussian and distance models with a domain, in any units."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

import homotopy_ml as hml


@pytest.mark.parametrize("unit", [1e-30, 1e-13, 1, 1e12])
def test_a_variance_component_stays_nonnegative(unit):
    model = hml.GaussianModel([["a + b", "a"], ["a", "a + b"]], domain=["a >= 0", "b >= 0"])
    fit = hml.fit(model, unit * np.array([[2, -1], [-1, 3]]), covariance=True, samples=10, seed=1)
    assert fit.on_boundary
    assert fit.parameters["a"] == 0
    assert fit.parameters["b"] / unit == pytest.approx(2.5)


@pytest.mark.parametrize("deviation", [1e-8, 1e4, 1e8])
def test_a_feasible_sample_covariance_is_the_estimate(deviation):
    model = hml.GaussianModel(concentration=[["a", "c"], ["c", "b"]], domain="c <= 0")
    sample = np.array([[deviation**2, deviation / 2], [deviation / 2, 1]])
    fit = hml.fit(model, sample, covariance=True, samples=10, seed=1)
    assert fit.maximum == "global"
    assert np.allclose(fit.estimate / sample, 1)


@pytest.mark.parametrize("seed", range(3))
def test_total_positivity_satisfies_the_kkt_conditions(seed):
    """No covariance is below the sample's, and one is above it only where the concentration is zero."""
    n = 5
    generator = np.random.default_rng(seed)
    entries = [[f"k{min(i, j)}_{max(i, j)}" for j in range(n)] for i in range(n)]
    model = hml.GaussianModel(concentration=entries, domain=[f"k{i}_{j} <= 0" for j in range(n) for i in range(j)])
    sample = np.corrcoef(generator.normal(size=(n, 30)))
    deviations = 10 ** generator.uniform(-4, 4, n)
    units = np.outer(deviations, deviations)
    fit = hml.fit(model, sample * units, covariance=True, samples=30, seed=seed)
    excess = fit.estimate / units - sample
    concentration = np.linalg.inv(fit.estimate / units)
    assert fit.maximum == "global"
    assert excess.min() > -1e-9
    assert np.abs(excess * concentration).max() < 1e-9
    assert np.triu(concentration, 1).max() < 1e-9


@pytest.mark.parametrize(("unit", "offset"), [(1, 1e5), (1, 1e7), (1e9, 0), (1e-9, 0)])
def test_isotonic_regression_matches_scipy(unit, offset):
    data = np.array([1, 3, 2, 5, 4, 4.5, 9, 7, 8, 12])
    names = [f"p{k}" for k in range(10)]
    fit = hml.fit(hml.DistanceModel(names, domain="<=".join(names)), data * unit + offset, seed=1)
    assert fit.maximum == "global"
    assert np.allclose((fit.estimate - offset) / unit, isotonic_regression(data).x)


def test_the_nearest_point_of_a_tiny_arc_is_its_endpoint():
    model = hml.DistanceModel(coordinates=["x", "y"], equations="x^2 + y^2 = 1e-12", domain=["x >= 0", "y >= 0"])
    fit = hml.fit(model, [-1e-6, 2e-6], seed=1)
    assert fit.on_boundary
    assert np.allclose(fit.estimate * 1e6, [0, 1])
