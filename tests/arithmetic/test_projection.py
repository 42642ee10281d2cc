import numpy as np
import pytest

from homotopy_ml.arithmetic.projection import project_onto_variety


def linearize_circle(points):
    return (points**2).sum(axis=1, keepdims=True) - 1, 2 * points[:, None]


def test_points_move_radially_onto_a_circle():
    projection = project_onto_variety(linearize_circle, np.array([[3.0, 4.0], [0.0, -0.1], [0.0, 0.0]]), 1e-14)
    assert projection.points[:2] == pytest.approx(np.array([[0.6, 0.8], [0, -1]]))
    assert (projection.distances < 1e-12).tolist() == [True, True, False]


def test_coordinate_with_a_small_weight_stays_fixed():
    projection = project_onto_variety(linearize_circle, np.array([[2, 1 + 1j]]), 1e-12, np.array([[1e-9, 1]]))
    assert projection.has_small_step.all()
    assert projection.points[0] == pytest.approx([2, 3**0.5 * 1j])
