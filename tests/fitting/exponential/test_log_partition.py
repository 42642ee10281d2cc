"""The log-partition function and its derivatives."""

import numpy as np
import pytest

import homotopy_ml as hml

TRIANGLE_FACETS = [[1, 2], [2, 3], [1, 3]]


@pytest.mark.parametrize(
    ("model", "centre"),
    [
        (hml.ToricModel([[5, 6, 7, 8], [-1, 0, 0, 2]], [1, 3, 0, "1/2"]), np.zeros(2)),
        (hml.ToricModel(facets=TRIANGLE_FACETS, levels=[2, 3, 2]), np.zeros(9)),
        (hml.ToricModel(facets=[[1], [2]], levels=[40, 30]), np.zeros(68)),
        (hml.GaussianModel(concentration=[["1 + a", "b"], ["b", "a + 2c"]]), np.array([2, 0, 1])),
    ],
)
def test_derivatives_agree_with_central_differences(model, centre):
    theta = centre + np.random.default_rng(1).normal(0, 0.3, len(centre))
    _, gradient, hessian = hml.log_partition(model, theta)
    for index, step in enumerate(1e-5 * np.eye(len(theta))):
        forward = hml.log_partition(model, theta + step)
        backward = hml.log_partition(model, theta - step)
        assert (forward.value - backward.value) / 2e-5 == pytest.approx(gradient[index], abs=1e-8)
        assert np.allclose((forward.gradient - backward.gradient) / 2e-5, hessian[index], 0, 1e-8)


def test_values_agree_with_closed_forms():
    binomial = hml.ToricModel([[3, 4, 5]], [1, 2, 1])
    assert hml.log_partition(binomial, {"theta1": 0.5}).value == pytest.approx(1.5 + 2 * np.log1p(np.exp(0.5)))
    assert hml.log_partition(binomial, [1000]).value == 5000
    normal = hml.GaussianModel(concentration=[["k"]])
    assert hml.log_partition(normal, {"k": 4}).value == pytest.approx(np.log(np.sqrt(2 * np.pi / 4)))


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        (hml.DiscreteModel(["1", "t"]), [1], "needs a toric model"),
        (hml.ToricModel([[0, 1]]), [1, 2], "list of 1 parameters"),
        (hml.ToricModel([[0, 1]]), {"theta": 1}, "Did you mean 'theta1'"),
        (hml.ToricModel([[0, 1]]), {"theta1": None}, "finite value"),
        (hml.GaussianModel(concentration=[["k"]]), [-1], "not positive definite"),
    ],
)
def test_invalid_input_is_rejected(model, parameters, message):
    with pytest.raises(hml.InputError, match=message):
        hml.log_partition(model, parameters)
