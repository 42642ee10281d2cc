"""Clique separator decomposition of graphical and hierarchical models. The ML degrees of the atoms multiply."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement, islice

import networkx as nx

from homotopy_ml.algebra.expression import SYMBOL
from homotopy_ml.catalogue.arguments import IntegerTuple, VariableSet
from homotopy_ml.models.base import Model
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.toric import ToricModel

# A graph may have exponentially many maximal cliques. Omitting some can miss a separator, but never adds a false one.
_MAX_CLIQUES = 1_000


def extract_concentration_graph(model: Model) -> nx.Graph | None:
    """Return the graph of an undirected Gaussian graphical model, with nodes from 1, or None for any other model.

    The nonzero entries in the upper triangle of the concentration matrix must be distinct parameters.
    """
    if not isinstance(model, GaussianModel) or model.is_dual or list(model.tables) != ["concentration"]:
        return None
    n = model.size
    table = model.tables["concentration"]
    upper_triangle = combinations_with_replacement(range(n), 2)
    support = [(i, j) for i, j in upper_triangle if i == j or not table.is_zero[i * n + j]]
    entries = [table.entries[i * n + j] for i, j in support]
    if any(entry.op != SYMBOL for entry in entries) or len(set(entries)) < len(entries):
        return None
    graph = nx.empty_graph(range(1, n + 1))
    graph.add_edges_from((i + 1, j + 1) for i, j in support if i != j)
    return graph


def _decompose_into_atoms(graph: nx.Graph, facets: Sequence[set[int]]) -> Iterator[list[int]]:
    """Yield the sorted nodes of each atom: a maximal subgraph that no subset of a facet separates.

    Removing a facet leaves connected components. The neighbours of a component lie in the facet, and are a separator
    unless the component and its neighbours are the whole graph. Both sides are then decomposed recursively.
    """
    for facet in facets:
        for component in nx.connected_components(graph.subgraph(set(graph) - facet)):
            closed_component = component | nx.node_boundary(graph, component)
            if len(closed_component) == len(graph):
                continue
            for nodes in (closed_component, set(graph) - component):
                yield from _decompose_into_atoms(graph.subgraph(nodes).copy(), _restrict_facets(facets, nodes))
            return
    yield sorted(graph)


def _select_maximal_sets(sets: Sequence[set[int]]) -> list[set[int]]:
    distinct_sets = set(map(frozenset, sets))
    maximal_sets = [set(member) for member in distinct_sets if not any(member < other for other in distinct_sets)]
    return sorted(maximal_sets, key=sorted)


def _restrict_facets(facets: Sequence[set[int]], nodes: set[int]) -> list[set[int]]:
    return _select_maximal_sets([facet & nodes for facet in facets])


def _format_renumbered_facets(facets: Sequence[set[int]], nodes: list[int]) -> str:
    """Return the `facets` as catalogue arguments, restricted to `nodes`, which are renumbered from 1."""
    arguments = []
    for facet in _restrict_facets(facets, set(nodes)):
        arguments.append(str(VariableSet(sorted(nodes.index(node) + 1 for node in facet))))
    return ",".join(arguments)


def _format_gaussian_atom(graph: nx.Graph, nodes: list[int]) -> str:
    """Return the catalogue name of the graphical model of the subgraph on `nodes`."""
    atom = graph.subgraph(nodes)
    if len(nodes) > 3 and all(degree == 2 for _, degree in atom.degree):
        return f"gaussian-cycle:{len(nodes)}"
    is_complete = 2 * atom.size() == len(nodes) * (len(nodes) - 1)
    cliques = [set(nodes)] if is_complete else [set(edge) for edge in atom.edges]
    return f"gaussian-graph:{_format_renumbered_facets(cliques, nodes)}"


def _list_hierarchical_atoms(model: ToricModel) -> list[str]:
    facets = _select_maximal_sets([set(facet) for facet in model.settings["facets"]])
    graph = nx.empty_graph(set().union(*facets))
    for facet in facets:
        graph.add_edges_from(combinations(facet, 2))
    names = []
    for nodes in _decompose_into_atoms(graph, facets):
        if nodes:
            levels = IntegerTuple(model.shape[node - 1] for node in nodes)
            names.append(f"hierarchical:{levels},{_format_renumbered_facets(facets, nodes)}")
    return names


def find_separator_factors(model: Model) -> list[str]:
    """Return the catalogue names of the atoms of `model` with multiplicity, or [] if it has fewer than two."""
    names = []
    graph = extract_concentration_graph(model)
    if graph is not None:
        cliques = [set(clique) for clique in islice(nx.find_cliques(graph), _MAX_CLIQUES)]
        names = [_format_gaussian_atom(graph, nodes) for nodes in _decompose_into_atoms(graph, cliques)]
    elif isinstance(model, ToricModel) and "facets" in model.settings and "scaling" not in model.tables:
        names = _list_hierarchical_atoms(model)
    return names if len(names) > 1 else []
