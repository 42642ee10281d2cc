import pytest

import homotopy_ml as hml
from homotopy_ml.monodromy.separation import is_separating
from homotopy_ml.runtime.budget import WorkBudget

LINES = ["x", "y", "x - 1", "y - 1", "x - y", "x + y - 3", "x + 2y - 7"]


def is_x_separating(factors):
    problem = hml.MasterModel(factors).build_problem()
    return is_separating(problem, problem.graph.make_symbol("x"), 1, WorkBudget(5))


def test_a_coordinate_separates_the_points_of_a_connected_arrangement():
    assert is_x_separating(LINES)


@pytest.mark.parametrize(
    "factors",
    [
        [*LINES, "w", "w - 1", "w - 2"],
        [*LINES, "w + x", "w + x - 1", "w + x - 2"],
        [*LINES, "w", "w - y", "w - 2y"],
        [factor.replace("y", "y^2") for factor in LINES],
    ],
    ids=["product", "mixed coordinates", "fibre product", "symmetry"],
)
def test_a_coordinate_that_pairs_points_is_rejected(factors):
    assert not is_x_separating(factors)
