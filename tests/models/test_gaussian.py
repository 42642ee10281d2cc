import random

import networkx as nx
import pytest

import homotopy_ml as hml


def compute_degree(model):
    result = hml.ml_degree(model, seed=1)
    assert not result.reason
    return result.degree


@pytest.mark.parametrize("seed", range(4))
def test_chordal_graphs_and_acyclic_regressions_have_degree_one(seed):
    graph = nx.gnp_random_graph(6, 0.5, seed=seed)
    assert compute_degree(hml.undirected_graph_model(nx.complete_to_chordal_graph(graph)[0])) == 1
    assert compute_degree(hml.mixed_graph_model(nx.DiGraph(list(graph.edges)))) == 1


def test_colours_share_parameters_in_frets_heads_model():
    graph = nx.Graph()
    graph.add_nodes_from([(1, {"color": "a"}), (2, {"color": "a"}), (3, {"color": "b"}), (4, {"color": "b"})])
    graph.add_edges_from([(1, 2), (3, 4), (2, 3, {"color": "a"}), (1, 4, {"color": "a"})])
    model = hml.undirected_graph_model(graph)
    assert len(model.parameters) == 5
    assert compute_degree(model) == 3


def test_mixed_graph_with_all_three_kinds_of_edge():
    model = hml.mixed_graph_model(
        directed=nx.DiGraph([(1, 3), (2, 4)]), bidirected=nx.Graph([(3, 4)]), undirected=nx.Graph([(1, 2)])
    )
    assert compute_degree(model) == 5


@pytest.mark.parametrize("n", [3, 4, 6])
def test_generic_pencils(n):
    rng = random.Random(n)
    entries = {(i, j): f"{rng.randint(-99, 99)}a + {rng.randint(1, 99)}b" for i in range(n) for j in range(i, n)}
    matrix = [[entries[min(i, j), max(i, j)] for j in range(n)] for i in range(n)]
    assert compute_degree(hml.GaussianModel(matrix)) == 2 * n - 3
    assert compute_degree(hml.GaussianModel(concentration=matrix, dual=True)) == 2 * n - 3
    assert compute_degree(hml.GaussianModel(concentration=matrix)) == n - 1
    assert compute_degree(hml.GaussianModel(matrix).dual()) == n - 1


def test_rational_parametrization_with_a_redundant_parameter():
    assert compute_degree(hml.GaussianModel([[1, "a/(b + a)"], ["a/(b + a)", 1]])) == 3
