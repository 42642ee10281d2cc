import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.runtime.executor import BatchExecutor
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import TrackerOptions


def track_univariate(equation, start_values, digits=None):
    graph = Graph()
    homotopy = Homotopy([parse_expression(equation, graph)], [graph.make_symbol("x")], graph.make_symbol("t"))
    with BatchExecutor() as executor:
        return AdaptivePrecisionTracker(executor, digits).track_paths(
            homotopy, np.zeros((1, 0, 1)), np.array(start_values, complex)[:, None, None], TrackerOptions()
        )


@pytest.mark.parametrize("digits", [None, 30])
def test_roots_of_unity_are_tracked_to_their_targets(digits):
    start_values = np.exp(2j * np.pi * np.arange(5) / 5)
    paths = track_univariate("x^5 - 1 - 31t", start_values, digits)
    assert paths.success.all()
    np.testing.assert_allclose(paths.points[:, 0, 0], 2 * start_values, rtol=1e-12)


@pytest.mark.parametrize("separation", [1e-2, 1e-4, 1e-6])
def test_paths_that_nearly_meet_have_different_endpoints(separation):
    endpoint = (0.25 + separation**2) ** 0.5
    paths = track_univariate(f"x^2 - (t - 0.5)^2 - {separation}^2", [endpoint, -endpoint])
    np.testing.assert_allclose(sorted(paths.points[:, 0, 0].real), [-endpoint, endpoint], rtol=1e-9)


@pytest.mark.parametrize(("offset", "expected_levels"), [("1", {0}), ("1e16", {1}), ("1e40", {2, 3})])
def test_precision_increases_only_as_much_as_cancellation_requires(offset, expected_levels):
    paths = track_univariate(f"(x + {offset})*(1 + t) - {offset}*t - {offset} - 2 - 4t", [2])
    assert paths.success.all()
    assert paths.precision_levels[0] in expected_levels
    np.testing.assert_allclose(paths.points[0, 0, 0], 3, rtol=1e-10)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("use_chord_step", [False, True])
def test_the_endpoint_and_its_velocity_match_the_closed_form(digits, use_chord_step):
    """The path is x = 1/(2 - t), y = (1 + 3t)^(1/2). The zero on the Jacobian's diagonal forces a row swap."""
    graph = Graph()
    equations = [parse_expression(text, graph) for text in ("y^2 - 1 - 3t", "x*y*(2 - t) - y")]
    homotopy = Homotopy(equations, [graph.make_symbol("x"), graph.make_symbol("y")], graph.make_symbol("t"))
    start_points = np.array([[[0.5], [1]]], complex)
    with BatchExecutor() as executor:
        paths = AdaptivePrecisionTracker(executor, digits).track_paths(
            homotopy, np.zeros((1, 0, 1)), start_points, TrackerOptions(use_chord_step=use_chord_step)
        )
    assert paths.success.all()
    np.testing.assert_allclose(paths.points[0, :, 0], [1, 2], rtol=1e-14)
    np.testing.assert_allclose(paths.velocities[0, :, 0], [1, 0.75], rtol=1e-14)
