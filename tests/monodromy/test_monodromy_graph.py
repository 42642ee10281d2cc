"""Monodromy on the family x^degree = a, whose solutions are the complex roots of a."""

import numpy as np
import pytest

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.problem import System
from homotopy_ml.monodromy.driver import MonodromyOptions, MonodromyStatus, StopRule, solve_by_monodromy
from homotopy_ml.monodromy.fibre import compute_fibre_size
from homotopy_ml.monodromy.graph import LoopStrategy, MonodromyGraph, _Edge
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy


def build_root_search(context, degree, image_exponent=1):
    """Return a search for the roots of x^degree = 1, identified by x^image_exponent.

    Its only start pair is (x, a) = (1, 1), so all other roots must come from loops.
    """
    graph = Graph()
    x = graph.make_symbol("x")
    a = graph.make_symbol("a")
    equations = [x**degree - a]
    system = System([x], [a], equations, build_jacobian(equations, [x]), [x**image_exponent], [])

    def sample_start_pairs(count, log10_std):
        return np.ones((1, 1), complex), np.ones((1, 1), complex)

    return MonodromyGraph(ParameterHomotopy(system, context), sample_start_pairs, np.ones(1, complex), "roots")


def run_until_stagnant(search):
    assert solve_by_monodromy(search, MonodromyOptions(StopRule.TARGET_COUNT)).status is MonodromyStatus.STOPPED


@pytest.mark.parametrize("degree", [2, 7])
def test_loops_generate_all_roots_of_unity_from_one(degree):
    with Context(seed=1) as context:
        search = build_root_search(context, degree)
        run_until_stagnant(search)
    roots = search.points[:][:, 0, 0]
    exponents = np.round(np.angle(roots) * degree / (2 * np.pi)).astype(int) % degree
    assert sorted(exponents) == list(range(degree))
    np.testing.assert_allclose(roots, np.exp(2j * np.pi * exponents / degree), rtol=1e-9)
    assert search.is_balanced
    assert not search.fibre_pairs


def test_search_ends_at_the_target_count():
    with Context(seed=1) as context:
        result = solve_by_monodromy(build_root_search(context, 7), MonodromyOptions(StopRule.TARGET_COUNT, 7))
    assert (result.status, len(result.points)) == (MonodromyStatus.TARGET_COUNT_REACHED, 7)


def test_strategy_becomes_active_after_its_edges_without_progress():
    stagnant_edge_counts = []
    strategies = (
        LoopStrategy(lambda graph: stagnant_edge_counts.append(graph.edges_without_progress), 10),
        LoopStrategy(MonodromyGraph.add_edges, 0),
    )
    with Context(seed=1) as context:
        solve_by_monodromy(
            build_root_search(context, 2), MonodromyOptions(StopRule.TARGET_COUNT, strategies=strategies)
        )
    assert min(stagnant_edge_counts) >= 10


def test_timeout_returns_the_solutions_found():
    def expire_time_limit(graph):
        graph.context.start_clock(elapsed_seconds=2e6)
        graph.context.check_time_limit()

    options = MonodromyOptions(StopRule.TARGET_COUNT, strategies=(LoopStrategy(expire_time_limit, 0),))
    with Context(seed=1, time_limit=1e6) as context:
        result = solve_by_monodromy(build_root_search(context, 7), options)
    assert result.status is MonodromyStatus.TIMEOUT
    np.testing.assert_allclose(result.points[..., 0], [[1]])


def test_each_edge_multiplies_all_roots_by_one_constant():
    """Along any path in a, x is multiplied by exp(integral of da / (degree * a)), whichever root it is."""
    with Context(seed=2) as context:
        search = build_root_search(context, 5)
        run_until_stagnant(search)
    sources, targets = (node[:][:, 0, 0] for node in search.nodes)
    for edge in search.edges:
        forward, backward = edge.correspondence
        assert backward[forward].tolist() == list(range(5))
        ratios = targets[forward] / sources
        np.testing.assert_allclose(ratios, ratios[0], rtol=1e-9)


def test_solutions_with_the_same_image_count_once_and_give_the_fibre_size():
    """The map x -> x^3 takes the 6 roots of x^6 = 1 to 1 and -1."""
    with Context(seed=1) as context:
        search = build_root_search(context, 6, image_exponent=3)
        run_until_stagnant(search)
        assert compute_fibre_size(search.family.system, search.fibre_pairs, context) == 3
    np.testing.assert_allclose(np.sort_complex(search.points[:][:, 0, 0] ** 3), [-1, 1], rtol=1e-9)


def test_paths_with_the_same_endpoint_are_both_unlinked():
    edge = _Edge(np.zeros(1))
    edge.extend_arrays(0, 3)
    edge.extend_arrays(1, 3)
    edge.link_solutions(0, np.array([0, 1]), np.array([2, 0]))
    edge.link_solutions(0, np.array([2]), np.array([2]))
    assert edge.correspondence[0].tolist() == [-1, 0, -1]
    assert edge.correspondence[1].tolist() == [1, -1, -1]
