"""Witness sets of varieties whose irreducible components are known."""

import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.monodromy.witness_set import WitnessSet, compute_linear_slice
from homotopy_ml.runtime.context import Context

CIRCLE_AND_LINE = "(x^2 + y^2 - 1)*(x + y - 3)"


def compute_slice(context, equations, variable_names="xy", codimension=1):
    graph = Graph()
    unknowns = [graph.make_symbol(name) for name in variable_names]
    variety = Variety(unknowns, [], [parse_expression(equation, graph) for equation in equations], [])
    return compute_linear_slice(variety, codimension, context)


@pytest.mark.parametrize(
    ("equation", "expected_degrees"),
    [("y^2 - x^3 - x - 1", [3]), (CIRCLE_AND_LINE, [1, 2]), ("x^2 + y^2", [1, 1]), ("y^2 - x^4", [2, 2])],
)
def test_a_plane_curve_has_one_component_per_factor_over_the_complex_numbers(equation, expected_degrees):
    with Context(seed=1) as context:
        witness_set = WitnessSet(compute_slice(context, [equation]))
    assert witness_set.dimension == 1
    assert sorted(witness_set.degrees) == expected_degrees


def test_the_twisted_cubic_excludes_the_excess_solution_of_its_randomized_system():
    """Two combinations of the three quadrics have 4 solutions on a plane, of which 3 are of the form (t, t^2, t^3)."""
    with Context(seed=1) as context:
        witness_set = WitnessSet(compute_slice(context, ["y - x^2", "z - x*y", "x*z - y^2"], "xyz", codimension=2))
    points = witness_set.points[:][..., 0]
    assert witness_set.degrees == [3]
    np.testing.assert_allclose(points, points[:, :1] ** [1, 2, 3], rtol=1e-9)
    np.testing.assert_allclose(points @ witness_set.data[:3], witness_set.data[3], rtol=1e-9)


def test_all_paths_to_a_nonreduced_curve_are_singular():
    """The ideal (y - x^2, z^2) is a parabola of multiplicity 2, which meets a plane in two double points."""
    with Context(seed=1) as context:
        linear_slice = compute_slice(context, ["y - x^2", "y + z^2 - x^2"], "xyz", codimension=2)
    assert linear_slice.singular_path_count == 4
    assert len(linear_slice.points) == 0


def test_points_are_assigned_to_their_components():
    points = np.array([[0.6, 0.8], [1, 2], [1.25, 0.75j], [5, -2]], complex)[..., None]
    with Context(seed=1) as context:
        witness_set = WitnessSet(compute_slice(context, [CIRCLE_AND_LINE]))
        components = witness_set.find_component_indices(points)
    assert (components >= 0).all()
    assert [witness_set.degrees[component] for component in components] == [2, 1, 2, 1]


def test_samples_lie_on_the_requested_component():
    with Context(seed=1) as context:
        witness_set = WitnessSet(compute_slice(context, [CIRCLE_AND_LINE]))
        samples = witness_set.sample_points(6, 0.5, [witness_set.degrees.index(2)])
    assert len(np.unique(samples[:, 0].round(6))) == 6
    np.testing.assert_allclose((samples**2).sum(axis=1), 1, rtol=1e-8)


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_double_line_has_no_regular_witness_point(seed):
    with Context(seed) as context:
        linear_slice = compute_slice(context, ["(x + y - 3)^2*(x - y)"])
    ((x, y),) = linear_slice.points[:][..., 0]
    assert x == pytest.approx(y)
    assert linear_slice.singular_path_count == 2
