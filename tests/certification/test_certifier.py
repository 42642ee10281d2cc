import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.likelihood.certify import certify_critical_points
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy


def certify_parameter_values(model, data, parameter_values):
    """Return whether each value of the model's single parameter is certified as a distinct critical point."""
    problem = model.build_problem()
    exact_data = [(count, 0) for count in data]
    points = np.array(parameter_values, complex)[:, None, None]
    with Context(seed=0) as context:
        return certify_critical_points(
            problem, ParameterHomotopy(problem.system, context), exact_data, points
        ).is_certified.tolist()


@pytest.mark.parametrize(
    ("parameter_values", "expected"),
    [([0.25], [True]), ([0.25, 0.25 + 1e-15], [True, False]), ([0.25, 1], [True, False])],
)
def test_duplicates_and_poles_are_rejected(parameter_values, expected):
    assert certify_parameter_values(hml.MasterModel(["t", "1 - t"]), [1, 3], parameter_values) == expected


def test_two_parameter_values_of_one_distribution_count_once():
    assert certify_parameter_values(hml.DiscreteModel(["1", "t^2"]), [1, 4], [2, -2]) == [True, False]


def test_a_cusp_solves_the_equations_but_is_rejected():
    model = hml.DiscreteModel(["1+t^2", "2+t^3", "3-t^2+5*t^3"])
    assert certify_parameter_values(model, [3, 5, 11], [0]) == [False]
