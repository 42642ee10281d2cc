"""Fits of models given by equations, with denominators or with singular points."""

from fractions import Fraction

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.fitting.general import closure

# The model is the line y = 2 x, z = 2. Without its denominators it also has the line x = y = 0.
RATIONAL_MODEL = {"coordinates": ["x", "y", "z"], "equations": ["y/x = z", "y/x = 2"]}


@pytest.mark.parametrize("method", ["auto", "local"])
@pytest.mark.parametrize(("data", "expected"), [([0.1, 0, 9], [0.02, 0.04, 2]), ([0, 0, 9], [0, 0, 2])])
def test_a_component_inside_a_denominator_is_excluded(method, data, expected):
    fit = hml.fit(hml.DistanceModel(**RATIONAL_MODEL), data, method=method, seed=1)
    assert fit.estimate == pytest.approx(expected)


def test_denominators_must_be_nonzero_if_the_saturation_exceeds_its_limits(monkeypatch):
    monkeypatch.setattr(closure, "_BASIS_LIMITS", (1, 1, 1))
    fit = hml.fit(hml.DistanceModel(**RATIONAL_MODEL), [0.1, 0, 9], seed=1)
    assert fit.estimate == pytest.approx([0.02, 0.04, 2])
    fit = hml.fit(hml.DistanceModel(**RATIONAL_MODEL), [0, 0, 9], seed=1)
    assert fit.exists is None or fit.estimate == pytest.approx([0, 0, 2], abs=1e-6)


@pytest.mark.parametrize("offset", [0, 10**13])
def test_an_isolated_real_point_does_not_depend_on_the_origin(offset):
    equation = f"(y - {offset} - 1/3)^2 = (x - {offset} - 1/3)^2 (x - {offset} - 5)"
    fit = hml.fit(hml.DistanceModel(coordinates=["x", "y"], equations=[equation]), [offset, offset], seed=1)
    assert fit.maximum == "global"
    assert fit.squared_distance == pytest.approx(2 / 9, rel=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_singular_points_that_nearly_tie_are_ranked_exactly(sign):
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["y^2 = (x^2 - 1)^2 (x - 9)"])
    fit = hml.fit(model, [Fraction(sign, 10**12), 1], seed=1)
    assert fit.estimate == pytest.approx([sign, 0])
    assert (fit.maximum, fit.ties) == ("global", 0)


@pytest.mark.parametrize("method", ["auto", "local"])
def test_a_component_with_zero_probabilities_is_excluded(method):
    """The equations give the twisted cubic (1, t, t^2, t^3) and the line a = b = 0, on which the data lie."""
    model = hml.DiscreteModel(coordinates=list("abcd"), equations=["a d = b c", "b^2 = a c"])
    fit = hml.fit(model, [0, 0, 5, 7], method=method, seed=1)
    t = np.roots([31 - 36, 31 - 24, 31 - 12, 31]).real.max()  # the score of 31 log t - 12 log(1 + t + t^2 + t^3)
    powers = t ** np.arange(4)
    assert fit.estimate == pytest.approx(powers / powers.sum())


@pytest.mark.parametrize("method", ["auto", "local"])
def test_a_zero_probability_is_not_global_if_the_saturation_exceeds_its_limits(monkeypatch, method):
    """The data lie on the line a = b = 0, which satisfies the equations but is not part of the model."""
    monkeypatch.setattr(closure, "_BASIS_LIMITS", (1, 1, 1))
    model = hml.DiscreteModel(coordinates=list("abcd"), equations=["a d = b c", "b^2 = a c"])
    fit = hml.fit(model, [0, 0, 5, 7], method=method, seed=1)
    assert fit.maximum == "best-found"
    assert "not part of the model" in fit.reason
