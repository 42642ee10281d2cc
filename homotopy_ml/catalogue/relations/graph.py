"""The catalogue as a graph, with a node for each model and an edge for each relation between two models."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import networkx as nx

from homotopy_ml.catalogue.families import FAMILIES
from homotopy_ml.catalogue.literature import published
from homotopy_ml.catalogue.names import CatalogueName, build, list_family_options, normalize_name, parse_name
from homotopy_ml.catalogue.patterns import expand_ranges
from homotopy_ml.catalogue.relations.containment import EmbeddedModel
from homotopy_ml.catalogue.relations.products import extract_concentration_graph, find_separator_factors
from homotopy_ml.catalogue.relations.rules import (
    ML_DUAL_OF,
    PRODUCT_OF,
    SAME_AS,
    SPECIAL_SCALING_OF,
    SUBMODEL_OF,
    SUBMODEL_RULES,
    SYMMETRIC_RELATIONS,
    Relation,
    derive_relations_from_names,
    find_blockmodel_factors,
    find_ml_dual,
)
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.registry import MODEL_CLASSES, hash_definition, serialise_definition

# Members of the default graph without a published degree: further families, and other forms of well-known models.
_UNPUBLISHED_PATTERNS = """twisted-cubic twisted-cubic:implicit binomial:2..4 independence:2..3,3 rank:3,3..4,2,implicit
    symmetric-rank:3,2,implicit binomial-mixture:2,4,implicit tensor-rank:2x2x2,1..2 cegm:2,6 toeplitz:4..5
    hierarchical:2x2x3,12,13,23 hierarchical:2x2x2x2,12,13,23,34 hierarchical:2x2x2x2,12,13,23,24,34
    coloured-graph:1=2,3=4,12,34,14=23 marginal-independence:123,14,34 marginal-independence:13,14,23,24
    marginal-independence:123,124,34 marginal-independence:12,13,14,23,24 marginal-independence:123,14,24,34
    marginal-independence:12,13,14,23,24,34"""

_get_published_degrees = cache(published)


class _ModelNode:
    """A model with the cached data from which its relations are derived. `name` is None for a user-defined model."""

    def __init__(self, model: Model, name: CatalogueName | None) -> None:
        self.model = model
        self.name = name
        self.concentration_graph = extract_concentration_graph(model)
        self.embedding = _embed_model(model, name)

    @property
    def has_generic_option(self) -> bool:
        return self.name is not None and "generic" in self.name.options

    @cached_property
    def definition_hash(self) -> str:
        return hash_definition(self.model.definition)

    @cached_property
    def is_irreducible(self) -> bool:
        """True for catalogue and parametric models. For user-defined equations it is computed numerically."""
        if self.name or self.embedding.has_parametrization:
            return True
        from homotopy_ml.likelihood.degree import build_problem
        from homotopy_ml.runtime.context import Context

        with Context(seed=0) as context:
            _problem, components = build_problem(self.model, context)
        return not components or len(components.degrees) == 1


def _embed_model(model: Model, name: CatalogueName | None) -> EmbeddedModel:
    """Return the embedding of `model`. A family with the option `implicit` supplies both points and equations."""
    if name is None or "implicit" not in list_family_options(name.family):
        return EmbeddedModel(model)
    parametric_name = str(CatalogueName(name.family, name.arguments, {}))
    implicit_name = str(CatalogueName(name.family, name.arguments, {"implicit": True}))
    parametric_model = build(parametric_name) if name.options else model
    return EmbeddedModel(parametric_model, partial(_build_with_fallback, implicit_name, model))


def _build_with_fallback(name: str, fallback: Model) -> Model:
    """Return the model with this `name`, or `fallback` if it exceeds a size limit."""
    try:
        return build(name)
    except InputError:
        return fallback


@lru_cache(maxsize=2_000)
def _load_node(name: str, definition_json: str | None) -> _ModelNode:
    """Return the node of a user's `definition_json`, or of the catalogue `name` if that is None."""
    if definition_json is None:
        return _ModelNode(build(name), parse_name(name))
    arguments = json.loads(definition_json)
    model_class = MODEL_CLASSES[arguments.pop("kind")]
    return _ModelNode(model_class(**arguments), None)


def _is_same_family(first: _ModelNode, second: _ModelNode) -> bool:
    return first.name is not None and second.name is not None and first.name.family == second.name.family


def _can_be_related(first: _ModelNode, second: _ModelNode) -> bool:
    """Test a cheap necessary condition, which excludes most pairs before the rules are applied."""
    if first.name is None or second.name is None or _is_same_family(first, second):
        return True
    if {first.name.family, second.name.family} == {"chy", "cegm"}:
        return True
    return _is_same_ambient_space(first, second)


def _is_same_ambient_space(first: _ModelNode, second: _ModelNode) -> bool:
    ambient_space = first.embedding.ambient_space
    return ambient_space is not None and ambient_space == second.embedding.ambient_space


def _derive_relations(source: _ModelNode, target: _ModelNode) -> Iterator[tuple[str, str]]:
    """Yield the type and the reason of each relation from `source` to `target`. A type may occur twice."""
    if source.name and target.name:
        yield from derive_relations_from_names(source.name, target.name)
        if _is_same_family(source, target) and source.name.family in SUBMODEL_RULES:
            return
    elif source.model.kind == target.model.kind and source.definition_hash == target.definition_hash:
        yield SAME_AS, "their definitions are equal"
    if _is_same_ambient_space(source, target) and not _is_trivial_containment(source, target):
        yield from _derive_geometric_relations(source, target)


def _is_trivial_containment(source: _ModelNode, target: _ModelNode) -> bool:
    """Return whether `target` is a saturated catalogue model of another family, and is not equal to `source`.

    Every model lies in a saturated one, so such edges would connect unrelated families and carry no information.
    """
    has_same_dimension = source.embedding.dimension == target.embedding.dimension
    if has_same_dimension and source.embedding.shape == target.embedding.shape:
        return False
    return target.embedding.is_saturated and target.name is not None and not _is_same_family(source, target)


def _derive_geometric_relations(source: _ModelNode, target: _ModelNode) -> Iterator[tuple[str, str]]:
    codimension = target.embedding.compute_codimension_of(source.embedding)
    if codimension is not None:
        if codimension == 0 and target.is_irreducible:
            yield SAME_AS, "one lies in the other, and their dimensions are equal"
        else:
            yield SUBMODEL_OF, "its points satisfy the other's equations"
    elif target.has_generic_option and source.embedding.is_scaling_of(target.embedding):
        if not source.has_generic_option:
            yield SPECIAL_SCALING_OF, "it has the same monomials, with special coefficients"
    elif _has_isomorphic_graphs(source, target):
        yield SAME_AS, "their graphs are isomorphic"


def _has_isomorphic_graphs(first: _ModelNode, second: _ModelNode) -> bool:
    if first.concentration_graph is None or second.concentration_graph is None:
        return False
    return nx.vf2pp_is_isomorphic(first.concentration_graph, second.concentration_graph)


def add_relation(graph: nx.MultiDiGraph, edge: Relation) -> None:
    """Add `edge`, in both directions if its type is symmetric. An existing edge of the same type is not replaced."""
    directions = [(edge.source, edge.target)]
    if edge.relation in SYMMETRIC_RELATIONS:
        directions.append((edge.target, edge.source))
    for source, target in directions:
        if not graph.has_edge(source, target, edge.relation):
            graph.add_edge(source, target, edge.relation, relation=edge.relation, reason=edge.reason, power=edge.power)


def _build_node_attributes(name: str, node: _ModelNode, definition_json: str | None) -> dict[str, Any]:
    """Return the attributes of a node. They are strings and numbers, which every graph file format supports."""
    attributes: dict[str, Any] = {"kind": node.model.kind}
    if node.embedding.dimension is not None:
        attributes["dimension"] = node.embedding.dimension
    if node.name:
        attributes["family"] = node.name.family
        entry = _get_published_degrees().get(name)
        if entry is not None:
            attributes |= {"published": entry.value, "citation": entry.source, "checked": entry.checked}
            if entry.note:
                attributes["note"] = entry.note
    if definition_json is not None:
        attributes["definition"] = definition_json
    return attributes


def add(graph: nx.MultiDiGraph, model: Model | str, name: str | None = None) -> str:
    """Add a model to a graph, with its relations to the other nodes.

    Its factors, its ML dual and its generic scaling are added too.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        A graph from `catalogue.graph`. It is modified in place.
    model : Model or str
        A model or a catalogue name.
    name : str, optional
        The name of the node. The default is the model's name.

    Returns
    -------
    str
        The name of the node. If `name` is the catalogue name of a different model, " (own)" is appended to it.

    Raises
    ------
    InputError
        If `model` is invalid or has no name, or `graph` has a different model with that name.

    Examples
    --------
    >>> add(graph([]), "Binomial:2")
    'binomial:2'
    """
    name, definition_json = _resolve_node_name(model, name)
    if name in graph:
        if graph.nodes[name].get("definition") != definition_json:
            raise InputError(f"the graph already has another model named '{name:.60}'")
        return name
    node = _load_node(name, definition_json)
    other_names = [other_name for other_name, attributes in graph.nodes(data=True) if "kind" in attributes]
    graph.add_node(name, **_build_node_attributes(name, node, definition_json))
    for other_name in other_names:
        other_node = _load_node(other_name, graph.nodes[other_name].get("definition"))
        if not _can_be_related(node, other_node):
            continue
        for relation, reason in _derive_relations(node, other_node):
            add_relation(graph, Relation(name, relation, other_name, reason))
        for relation, reason in _derive_relations(other_node, node):
            add_relation(graph, Relation(other_name, relation, name, reason))
    _add_associated_models(graph, name, node)
    return name


def _resolve_node_name(model: Model | str, name: str | None) -> tuple[str, str | None]:
    """Return the node name and the definition as JSON. The definition is None if the name determines the model."""
    if isinstance(model, str):
        if not name:
            return str(parse_name(model)), None
        model = build(model)
    require_model(model)
    name = name or model.name
    if not name or not isinstance(name, str):
        raise InputError("a model in the graph needs a name")
    catalogue_node = _find_catalogue_node(name)
    if catalogue_node is not None:
        canonical_name = str(catalogue_node.name)
        if catalogue_node.definition_hash == hash_definition(model.definition):
            return canonical_name, None
        if canonical_name == name:
            name = f"{name} (own)"
    return name, serialise_definition(model.definition)


def _find_catalogue_node(name: str) -> _ModelNode | None:
    family = normalize_name(name).partition(":")[0]
    if family not in FAMILIES:
        return None
    try:
        return _load_node(name, None)
    except InputError:
        return None


def _add_associated_models(graph: nx.MultiDiGraph, name: str, node: _ModelNode) -> None:
    """Add the ML dual, the generic scaling and the factors of the model in `node`."""
    factor_names = find_separator_factors(node.model)
    factor_reason = "it is a piece between complete separators"
    if node.name:
        dual_name = find_ml_dual(node.name)
        if dual_name is not None and dual_name != name:
            dual_reason = "their ranks add up to one more than the largest rank"
            add_relation(graph, Relation(name, ML_DUAL_OF, add(graph, dual_name), dual_reason))
        block_factor_names = find_blockmodel_factors(node.name)
        if block_factor_names:
            factor_names = block_factor_names
            factor_reason = "it belongs to one block"
        if node.model.kind == "toric" and not node.has_generic_option and not node.embedding.is_saturated:
            add(graph, str(CatalogueName(node.name.family, node.name.arguments, {"generic": True})))
    for factor_name, power in Counter(factor_names).items():
        add_relation(graph, Relation(name, PRODUCT_OF, add(graph, factor_name), factor_reason, power))


def _build_graph(models: Iterable[Model | str]) -> nx.MultiDiGraph:
    model_graph = nx.MultiDiGraph()
    for model in models:
        if isinstance(model, str):
            for name in expand_ranges(model):
                add(model_graph, name)
        else:
            add(model_graph, model)
    return model_graph


def list_default_names() -> list[str]:
    """Return the names from which the default graph is built."""
    names = list(published())
    for pattern in _UNPUBLISHED_PATTERNS.split():
        names += expand_ranges(pattern)
    return names


@cache
def _build_default_graph() -> nx.MultiDiGraph:
    return _build_graph(list_default_names())


def graph(models: Iterable[Model | str] | Model | str | None = None) -> nx.MultiDiGraph:
    """Return a graph of models and their relations.

    Parameters
    ----------
    models : Model, str, or iterable of them, optional
        Models, catalogue names, and names with ranges such as "rank:3,3..5,2". The default is the whole catalogue.

    Returns
    -------
    networkx.MultiDiGraph
        A new graph. An edge's key and its attribute `relation` give its type, `reason` says why it holds, and `power`
        counts a repeated factor. A node has the attribute `kind`, and where they are known `family`, `dimension`,
        `published`, `citation`, `checked` and `note`. A user-defined model also has its `definition`, as JSON.

    Raises
    ------
    InputError
        If a name is invalid, a model has no name, or two different models have the same name.

    Examples
    --------
    >>> sorted(graph("rank:4,4,2")["rank:4,4,2"]["rank:4,4,3"])
    ['ml-dual-of', 'submodel-of']
    """
    if models is None:
        return _build_default_graph().copy()
    if isinstance(models, str | Model):
        return _build_graph([models])
    return _build_graph(models)
