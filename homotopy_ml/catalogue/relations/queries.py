"""Operations on a graph of models: adding and listing relations, selecting subgraphs, and checking degrees."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import networkx as nx

from homotopy_ml.catalogue.names import normalize_name
from homotopy_ml.catalogue.patterns import build_name_matcher
from homotopy_ml.catalogue.relations.graph import add_relation
from homotopy_ml.catalogue.relations.rules import IMPLICATIONS, PRODUCT_OF, SUBMODEL_OF, SYMMETRIC_RELATIONS, Relation
from homotopy_ml.errors import InputError, format_suggestion


def _resolve_relation_type(relation: str) -> str:
    relation_type = normalize_name(str(relation).strip().replace(" ", "-"))
    if relation_type not in IMPLICATIONS:
        raise InputError(f"unknown relation '{relation!s:.40}'. {format_suggestion(relation_type, IMPLICATIONS)}")
    return relation_type


def _resolve_node(graph: nx.MultiDiGraph, name: str) -> str:
    for spelling in (name, normalize_name(str(name))):
        if spelling in graph:
            return spelling
    raise InputError(f"'{name!s:.60}' is not in the graph. Add it with catalogue.add.")


def relate(graph: nx.MultiDiGraph, source: str, relation: str, target: str, power: int = 1) -> None:
    """Add a relation that was not derived automatically.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        A graph from `catalogue.graph`. It is modified in place.
    source : str
        The node that the edge leaves.
    relation : str
        A relation type, such as "submodel-of".
    target : str
        The node that the edge enters.
    power : int, default 1
        The multiplicity of `target` as a factor, for the type "product-of".

    Raises
    ------
    InputError
        If a node is not in `graph`, or the relation type is unknown.
    """
    edge = Relation(
        source=_resolve_node(graph, source),
        relation=_resolve_relation_type(relation),
        target=_resolve_node(graph, target),
        reason="it was stated",
        power=power,
    )
    add_relation(graph, edge)


def related(graph: nx.MultiDiGraph, name: str | None = None, relation: str | None = None) -> list[Relation]:
    """List the relations in a graph.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        A graph from `catalogue.graph`.
    name : str, optional
        List only the relations from or to this node.
    relation : str, optional
        List only the relations of this type.

    Returns
    -------
    list of Relation
        A symmetric relation is listed in one direction only.

    Raises
    ------
    InputError
        If `name` is not in `graph`, or the relation type is unknown.

    Examples
    --------
    >>> from homotopy_ml import catalogue
    >>> [edge.relation for edge in related(catalogue.graph("rank:4,4,2"), "rank:4,4,2")]
    ['submodel-of', 'ml-dual-of']
    """
    if name:
        node = _resolve_node(graph, name)
        edges = [*graph.out_edges(node, data=True), *graph.in_edges(node, data=True)]
    else:
        edges = graph.edges(data=True)
    selected_types = {_resolve_relation_type(relation)} if relation else set(IMPLICATIONS)
    relations: dict[tuple[str, str, str], Relation] = {}
    for source, target, attributes in edges:
        relation_type = attributes.get("relation")
        if relation_type not in selected_types:
            continue
        if relation_type in SYMMETRIC_RELATIONS and (target, relation_type, source) in relations:
            continue
        relations[source, relation_type, target] = Relation(
            source, relation_type, target, attributes.get("reason", ""), attributes.get("power", 1)
        )
    return list(relations.values())


def select(graph: nx.MultiDiGraph, *patterns: str, relations: Iterable[str] = (), steps: int = 0) -> nx.MultiDiGraph:
    """Return a subgraph.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        A graph from `catalogue.graph`.
    *patterns : str
        Names, families, names with ranges, or text with the wildcards * and ?. With no patterns, all nodes match.
    relations : iterable of str, optional
        Keep only the edges of these types. The default is all types.
    steps : int, default 0
        Also keep the nodes within this many kept edges of a matching node, in either direction.

    Returns
    -------
    networkx.MultiDiGraph
        A copy of the selected nodes and edges.

    Raises
    ------
    InputError
        If a relation type is unknown, or a range is invalid.

    Examples
    --------
    >>> from homotopy_ml import catalogue
    >>> list(select(catalogue.graph(["chy:5..6", "binomial:2"]), "chy"))
    ['chy:5', 'chy:6']
    """
    selected_types = set(map(_resolve_relation_type, relations)) or set(IMPLICATIONS)
    subgraph = graph.copy()
    for source, target, key, relation_type in graph.edges(keys=True, data="relation"):
        if relation_type not in selected_types:
            subgraph.remove_edge(source, target, key)
    selected_nodes = set(filter(build_name_matcher(patterns), graph))
    for _ in range(min(steps, len(graph))):
        selected_nodes |= {neighbour for node in selected_nodes for neighbour in nx.all_neighbors(subgraph, node)}
    subgraph.remove_nodes_from(set(graph) - selected_nodes)
    return subgraph


class RelationCheck(NamedTuple):
    """The result of testing what one relation implies.

    Attributes
    ----------
    source : str
        The node that the relation leaves.
    relation : str
        The relation type.
    target : str
        The node that the relation enters. For a product, all factors joined by " x ".
    statement : str
        The implied comparison with its values, such as "degree 1 <= 2". A missing value is shown as "?".
    holds : bool or None
        Whether the comparison is true, or None if a value is missing.
    """

    source: str
    relation: str
    target: str
    statement: str
    holds: bool | None


def check(graph: nx.MultiDiGraph, degrees: Mapping[str, int | None]) -> list[RelationCheck]:
    """Test what each relation implies about ML degrees. The type "submodel-of" compares dimensions instead.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        A graph from `catalogue.graph`.
    degrees : mapping of str to int or None
        The ML degrees by node. Unknown degrees may be None or absent.

    Returns
    -------
    list of RelationCheck
        One result per relation. All the "product-of" edges from one node give one result.

    Examples
    --------
    >>> from homotopy_ml import catalogue
    >>> (result,) = check(catalogue.graph(["chy:5", "cegm:2,5"]), {"chy:5": 2, "cegm:2,5": 2})
    >>> result.statement, result.holds
    ('degree 2 = 2', True)
    """
    edge_groups: dict[tuple[str, ...], list[Relation]] = {}
    for edge in related(graph):
        key = (edge.source, edge.relation) if edge.relation == PRODUCT_OF else (edge.source, edge.relation, edge.target)
        edge_groups.setdefault(key, []).append(edge)
    dimensions = dict(graph.nodes(data="dimension"))
    results = []
    for edges in edge_groups.values():
        value_by_node = dimensions if edges[0].relation == SUBMODEL_OF else degrees
        results.append(_check_implication(edges, value_by_node))
    return results


def _check_implication(edges: Sequence[Relation], value_by_node: Mapping[str, int | None]) -> RelationCheck:
    """Compare the value of the common source of `edges` with the product of the values of their targets."""
    source = edges[0].source
    relation_type = edges[0].relation
    implication = IMPLICATIONS[relation_type]
    targets = [edge.target for edge in edges for _ in range(edge.power)]
    source_value = value_by_node.get(source)
    target_values = [value_by_node.get(target) for target in targets]
    product_text = " x ".join(map(_format_value, target_values))
    statement = f"{implication.quantity} {_format_value(source_value)} {implication.symbol} {product_text}"
    known_target_values = [value for value in target_values if value is not None]
    holds = None
    if source_value is not None and len(known_target_values) == len(target_values):
        holds = bool(implication.compare(source_value, prod(known_target_values)))
    return RelationCheck(source, relation_type, " x ".join(targets), statement, holds)


def _format_value(value: int | None) -> str:
    return "?" if value is None else str(value)
