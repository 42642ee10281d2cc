"""Point matching on constructed points whose equality classes are known."""

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.problem import System
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.duplicates import find_near_duplicates, find_representatives
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.unique_points import KEY_TOLERANCE, UniquePoints, compute_bounded_keys, find_first_matches


def find_root_representatives(equation, function, roots):
    """Return, for each of the `roots` of `equation` at a = 1, the first root with the same value of `function`."""
    graph = Graph()
    unknowns = [graph.make_symbol("x")]
    equations = [parse_expression(equation, graph)]
    system = System(unknowns, [graph.make_symbol("a")], equations, build_jacobian(equations, unknowns), unknowns, [])
    points = np.array(roots, complex)[:, None, None]
    with Context(seed=1) as context:
        family = ParameterHomotopy(system, context)
        return find_representatives(
            family, [parse_expression(function, graph)], points, np.ones((1, 1), complex)
        ).tolist()


def test_keys_match_only_if_every_column_is_within_the_tolerance():
    sorted_keys = KEY_TOLERANCE * np.array([[0, 0], [0, 10], [0.5, 10], [20, 0]])
    queries = KEY_TOLERANCE * np.array([[0.9, 10], [19.1, -0.9], [21.1, 0], [0, 5], [-0.9, 0]])
    assert find_first_matches(sorted_keys, queries).tolist() == [1, 3, -1, -1, 0]


def test_perturbed_copies_receive_the_index_of_the_original():
    generator = np.random.default_rng(1)
    originals = generator.normal(size=(200, 3)) + 1j * generator.normal(size=(200, 3))
    originals[0] = 0
    unique_points = UniquePoints(3)
    index_by_source = {}
    for _ in range(4):
        sources = generator.integers(200, size=150)
        batch = originals[sources] + 1e-11 * generator.normal(size=(150, 3))
        indices = unique_points.add_points(batch[..., None], compute_bounded_keys(batch))
        for source, index in zip(sources, indices):
            assert index_by_source.setdefault(source, index) == index
        np.testing.assert_allclose(unique_points[indices][..., 0], originals[sources], atol=1e-9)
    assert len(unique_points) == len(index_by_source)


def test_stored_points_preserve_their_trailing_terms():
    points = np.array([[[1, 0, 0]], [[2, 1e-20, 1e-40]], [[3, 1e-20, 0]]], complex)
    unique_points = UniquePoints(1)
    indices = unique_points.add_points(points, compute_bounded_keys(points[..., 0]))
    assert np.array_equal(unique_points[indices], points)
    assert unique_points[indices[:1]].shape == (1, 1, 1)


def test_near_duplicates_are_relative_in_each_coordinate():
    points = np.array([[1, 1e-20], [1 + 1e-10, 1e-20], [1, 2e-20], [1, -1e-20], [np.nan, 1], [np.nan, 1]], complex)
    assert find_near_duplicates(points).tolist() == [True, True, False, False, False, False]


def test_roots_are_grouped_by_the_value_of_a_function():
    roots = [1, 1j, -1, -1j, 1 + 1e-12]
    assert find_root_representatives("x^4 - a", "x", roots) == [0, 1, 2, 3, 0]
    assert find_root_representatives("x^4 - a", "x^2", roots) == [0, 1, 0, 1, 0]


def test_roots_closer_than_the_key_tolerance_are_distinguished():
    roots = [1, 1 + 1e-9, 1 + 1e-13]
    assert find_root_representatives("(x - a)*(x - a - 1e-9)", "x", roots) == [0, 1, 0]
