"""The parameter homotopy, on equations whose solutions have closed forms."""

import numpy as np
import pytest

from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.system_formats.dispatch import load_equation_set
from homotopy_ml.tracking.options import BOUNDED
from homotopy_ml.tracking.parameter_tracker import ParameterTracker


@pytest.fixture
def context():
    with Context(seed=1) as context:
        yield context


def build_tracker(equation):
    return ParameterTracker(TargetSystem.from_equation_set(load_equation_set(equation, "x", "a")).system)


def to_values(value):
    return np.array([[value]], complex)


def to_points(values):
    return np.array(values, complex)[:, None, None]


@pytest.mark.parametrize("along_arc", [False, True])
def test_each_target_of_a_batch_gets_its_own_roots(along_arc, context):
    targets = [to_values(value) for value in (4, -9, 1e6)]
    all_results = build_tracker("x^2 - a").track_to_parameters(
        to_points([1 + 1j, -1 - 1j]), to_values(2j), targets, BOUNDED, context, along_arc
    )
    for results, root in zip(all_results, (2, 3j, 1e3), strict=True):
        assert results.success.all()
        np.testing.assert_allclose(sorted((results.points[:, 0, 0] / root).real), [-1, 1], rtol=1e-10)


def test_segments_span_many_decades_and_drop_a_diverging_path(context):
    # The roots are 1/a and -1.
    tracker = build_tracker("(a*x - 1)*(x + 1)")
    vertices = [to_values(value) for value in (*10.0 ** np.arange(0, -31, -3), 0)]
    *_, last_finite, final = tracker.track_segments(to_points([1, -1]), vertices, BOUNDED, context, along_arcs=False)
    np.testing.assert_allclose(last_finite.points[:, 0, 0], [1e30, -1], rtol=1e-9)
    assert final.path_indices.tolist() == [1]


def test_function_has_a_limit_where_the_point_diverges(context):
    tracker = build_tracker("a*x^2 - 1")
    (x,) = tracker.system.unknowns
    tape = compile_tape([[x]], [x / (x + x.graph.one), x])
    limits, errors = tracker.compute_limits(tape, to_points([10, -10]), to_values(0.01), to_values(0), context)
    np.testing.assert_allclose(limits[:, 0], 1, rtol=1e-12)
    assert errors[:, 0].max() < 1e-10 and errors[:, 1].min() > 1
