"""Sugiyama's layered layout of a directed graph: edges run from left to right, and pass between the nodes."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx

_SWEEP_COUNT = 12
# The final sweeps average over both adjacent layers, which straightens the edges. The earlier sweeps use only the
# preceding layer, which reduces crossings.
_TWO_SIDED_SWEEP_COUNT = 4
# A dummy node is the point at which a long edge crosses a column. Its height is relative to that of a real node.
_DUMMY_NODE_HEIGHT = 0.25

Edge = tuple[Hashable, Hashable]


class Position(NamedTuple):
    """The location of a node. Both coordinates start at 0, and `y` is in units of the height of a real node."""

    column: int
    y: float


class LayeredLayout(NamedTuple):
    """`positions` covers real and dummy nodes. `routes` lists the nodes along each edge, including its endpoints."""

    positions: dict[Hashable, Position]
    routes: list[list[Hashable]]


def _assign_columns(nodes: Sequence[Hashable], edges: Sequence[Edge]) -> dict[Hashable, int]:
    """Return a longest-path layering, after reversing each edge that would close a cycle."""
    acyclic_graph = nx.DiGraph()
    acyclic_graph.add_nodes_from(nodes)
    for source, target in edges:
        if nx.has_path(acyclic_graph, target, source):
            acyclic_graph.add_edge(target, source)
        else:
            acyclic_graph.add_edge(source, target)
    columns: dict[Hashable, int] = {}
    for column, generation in enumerate(nx.topological_generations(acyclic_graph)):
        columns |= dict.fromkeys(generation, column)
    # Moving a node with more successors than predecessors to the right reduces the total edge length.
    for node in reversed(list(nx.topological_sort(acyclic_graph))):
        if acyclic_graph.out_degree(node) > acyclic_graph.in_degree(node):
            columns[node] = min(columns[successor] for successor in acyclic_graph[node]) - 1
    return columns


def _remove_overlaps(target_centres: Sequence[float], heights: Sequence[float]) -> list[float]:
    """Return the centres nearest to `target_centres`, in least squares, that keep the order and do not overlap.

    After subtracting the centres of the tightly stacked nodes, this is an isotonic regression.
    """
    from scipy.optimize import isotonic_regression

    stacked_centres = [sum(heights[:index]) + height / 2 for index, height in enumerate(heights)]
    target_shifts = [target - stacked for target, stacked in zip(target_centres, stacked_centres)]
    return list(isotonic_regression(target_shifts).x + stacked_centres)


def _assign_y_coordinates(
    graph: nx.Graph, columns: dict[Hashable, int], real_nodes: set[Hashable]
) -> dict[Hashable, float]:
    """Order and position the nodes of each column by the barycentre heuristic, in sweeps of alternating direction."""
    layers = [[node for node in graph if columns[node] == column] for column in sorted(set(columns.values()))]
    y_by_node = {node: float(index) for layer in layers for index, node in enumerate(layer)}
    for sweep in range(_SWEEP_COUNT):
        direction = 1 if sweep % 2 == 0 else -1
        is_two_sided = sweep >= _SWEEP_COUNT - _TWO_SIDED_SWEEP_COUNT
        for layer in layers[::direction]:
            barycentres = {}
            for node in layer:
                preceding_column = columns[node] - direction
                neighbours = [other for other in graph[node] if is_two_sided or columns[other] == preceding_column]
                barycentres[node] = fmean(y_by_node[other] for other in neighbours or [node])
            layer.sort(key=barycentres.__getitem__)
            heights = [1 if node in real_nodes else _DUMMY_NODE_HEIGHT for node in layer]
            y_by_node.update(zip(layer, _remove_overlaps([barycentres[node] for node in layer], heights)))
    return y_by_node


def compute_layered_layout(nodes: Sequence[Hashable], edges: Sequence[Edge]) -> LayeredLayout:
    """Assign the nodes to columns, split long edges with dummy nodes, and position the nodes in each column."""
    columns = _assign_columns(nodes, edges)
    subdivided_graph = nx.empty_graph(nodes)
    routes = []
    for edge_index, (source, target) in enumerate(edges):
        step = 1 if columns[source] < columns[target] else -1
        route = [source]
        for column in range(columns[source] + step, columns[target], step):
            dummy_node = (edge_index, column)
            columns[dummy_node] = column
            route.append(dummy_node)
        route.append(target)
        routes.append(route)
        subdivided_graph.add_edges_from(pairwise(route))
    y_by_node = _assign_y_coordinates(subdivided_graph, columns, set(nodes))
    min_y = min(y_by_node.values())
    min_column = min(columns.values())
    positions = {node: Position(columns[node] - min_column, y_by_node[node] - min_y) for node in subdivided_graph}
    return LayeredLayout(positions, routes)
