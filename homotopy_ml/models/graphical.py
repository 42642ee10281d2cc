"""Gaussian graphical models, from networkx graphs or objects with the same `nodes`, `edges` and `is_directed`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

from homotopy_ml.errors import InputError
from homotopy_ml.models.gaussian import GaussianModel

if TYPE_CHECKING:
    import networkx as nx

_COLOUR_KEYS = ("color", "colour")

# The nonzero entries (i, j) of a matrix, each with the attributes of its node or edge.
_SparsityPattern = dict[tuple[int, int], dict[str, Any]]


def undirected_graph_model(graph: nx.Graph) -> GaussianModel:
    """Return the model whose concentration matrix is zero at each pair of nonadjacent nodes.

    Parameters
    ----------
    graph : networkx.Graph
        Nodes with the same attribute `color` share a parameter, and so do edges.

    Returns
    -------
    GaussianModel
        The variables are the nodes, in the graph's order.

    Raises
    ------
    InputError
        If `graph` is not an undirected graph, or has no nodes.

    Examples
    --------
    >>> import networkx
    >>> undirected_graph_model(networkx.path_graph(3))
    GaussianModel: 3 x 3 concentration; parameters k1_1, k1_2, k2_2, k2_3, k3_3
    """
    return mixed_graph_model(undirected=graph)


def covariance_graph_model(graph: nx.Graph) -> GaussianModel:
    """Return the model whose covariance matrix is zero at each pair of nonadjacent nodes.

    Parameters
    ----------
    graph : networkx.Graph
        Nodes with the same attribute `color` share a parameter, and so do edges.

    Returns
    -------
    GaussianModel
        The variables are the nodes, in the graph's order.

    Raises
    ------
    InputError
        If `graph` is not an undirected graph, or has no nodes.

    Examples
    --------
    >>> import networkx
    >>> covariance_graph_model(networkx.path_graph(3))
    GaussianModel: 3 x 3 covariance; parameters w1_1, w1_2, w2_2, w2_3, w3_3
    """
    return mixed_graph_model(bidirected=graph)


def mixed_graph_model(
    directed: nx.DiGraph | None = None, bidirected: nx.Graph | None = None, undirected: nx.Graph | None = None
) -> GaussianModel:
    """Return the linear structural equation model of a mixed graph, given as one graph for each kind of edge.

    Parameters
    ----------
    directed : networkx.DiGraph, optional
        An edge i -> j regresses variable j on variable i.
    bidirected : networkx.Graph, optional
        An edge is a nonzero entry of the covariance matrix of the errors.
    undirected : networkx.Graph, optional
        An edge is a nonzero entry of the concentration matrix of the errors.

    Returns
    -------
    GaussianModel
        The variables are the nodes of all three graphs, in order of first occurrence.

    Raises
    ------
    InputError
        If a graph has the wrong type, there are no nodes, or a node has both a bidirected and an undirected edge.

    Examples
    --------
    >>> import networkx
    >>> mixed_graph_model(networkx.DiGraph([(1, 2)])).parameters
    ['b1_2', 'w1_1', 'w2_2']
    """
    arguments = {"directed": directed, "bidirected": bidirected, "undirected": undirected}
    graphs = {edge_kind: graph for edge_kind, graph in arguments.items() if graph is not None}
    for edge_kind, graph in graphs.items():
        _check_graph_type(edge_kind, graph)
    node_attributes = _merge_node_attributes(graphs)
    nodes = list(node_attributes)
    node_indices = {node: index for index, node in enumerate(nodes)}
    directed_edges = _index_edges(directed, node_indices)
    bidirected_edges = _index_edges(bidirected, node_indices)
    undirected_edges = _index_edges(undirected, node_indices)

    bidirected_endpoints = set(chain.from_iterable(bidirected_edges))
    undirected_endpoints = set(chain.from_iterable(undirected_edges))
    conflicting_indices = bidirected_endpoints & undirected_endpoints
    if conflicting_indices:
        raise InputError(f"node {nodes[min(conflicting_indices)]!r} has both an undirected and a bidirected edge")

    # The diagonal entry of each node belongs to exactly one of the two blocks of the error distribution.
    has_concentration_only = undirected is not None and not bidirected_edges
    concentration_diagonal: _SparsityPattern = {}
    covariance_diagonal: _SparsityPattern = {}
    for index, attributes in enumerate(node_attributes.values()):
        if has_concentration_only or index in undirected_endpoints:
            concentration_diagonal[index, index] = attributes
        else:
            covariance_diagonal[index, index] = attributes
    size = len(nodes)
    return GaussianModel(
        concentration=_build_matrix("k", concentration_diagonal | undirected_edges, size, is_symmetric=True),
        covariance=_build_matrix("w", covariance_diagonal | bidirected_edges, size, is_symmetric=True),
        regression=_build_matrix("b", directed_edges, size, is_symmetric=False),
        labels=list(map(str, nodes)),
    )


def _check_graph_type(edge_kind: str, graph: Any) -> None:
    expects_directed = edge_kind == "directed"
    if not hasattr(graph, "is_directed") or graph.is_directed() != expects_directed:
        expected_type = "DiGraph" if expects_directed else "Graph"
        raise InputError(f"the {edge_kind} edges must be a networkx {expected_type}, not {graph!r:.60}")


def _merge_node_attributes(graphs: Mapping[str, nx.Graph]) -> dict[Hashable, dict[str, Any]]:
    node_attributes: dict[Hashable, dict[str, Any]] = {}
    for graph in graphs.values():
        for node, attributes in graph.nodes(data=True):
            node_attributes.setdefault(node, {}).update(attributes)
    if not node_attributes:
        raise InputError("the graph has no nodes")
    return node_attributes


def _index_edges(graph: nx.Graph | None, node_indices: Mapping[Hashable, int]) -> _SparsityPattern:
    """Return the attributes of each edge by the indices of its nodes. Self-loops are ignored."""
    if graph is None:
        return {}
    return {
        (node_indices[source], node_indices[target]): attributes
        for source, target, attributes in graph.edges(data=True)
        if source != target
    }


def _get_colour(attributes: Mapping[str, Any]) -> str | None:
    for key in _COLOUR_KEYS:
        if attributes.get(key) is not None:
            return repr(attributes[key])
    return None


def _build_matrix(prefix: str, pattern: _SparsityPattern, size: int, is_symmetric: bool) -> list[list[str]] | None:
    """Return a matrix with a parameter at each entry of `pattern`, or None if `pattern` is empty.

    Entries of one colour share the parameter of the first. Node colours are distinct from edge colours.
    """
    if not pattern:
        return None
    matrix = [["0"] * size for _ in range(size)]
    parameter_by_colour: dict[tuple[bool, str], str] = {}
    for (i, j), attributes in pattern.items():
        if is_symmetric:
            i, j = sorted((i, j))
        parameter = f"{prefix}{i + 1}_{j + 1}"
        colour = _get_colour(attributes)
        if colour is not None:
            is_node = i == j
            parameter = parameter_by_colour.setdefault((is_node, colour), parameter)
        matrix[i][j] = parameter
        if is_symmetric:
            matrix[j][i] = parameter
    return matrix
