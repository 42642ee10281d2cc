"""The relation types, what each implies for ML degrees, and the relations that follow from catalogue names alone."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from homotopy_ml.catalogue.names import CatalogueName

SUBMODEL_OF = "submodel-of"
SAME_AS = "same-as"
ML_DUAL_OF = "ml-dual-of"
SPECIAL_SCALING_OF = "special-scaling-of"
FACE_OF = "face-of"
PRODUCT_OF = "product-of"
SYMMETRIC_RELATIONS = (SAME_AS, ML_DUAL_OF)


class Implication(NamedTuple):
    """A comparison of the `quantity` of an edge's source with that of its target, or the product over its factors."""

    quantity: str
    symbol: str
    compare: Callable[[int, int], bool]


# The keys are all the relation types.
IMPLICATIONS = {
    SUBMODEL_OF: Implication("dimension", "<=", operator.le),
    SAME_AS: Implication("degree", "=", operator.eq),
    ML_DUAL_OF: Implication("degree", "=", operator.eq),
    SPECIAL_SCALING_OF: Implication("degree", "<=", operator.le),
    FACE_OF: Implication("degree", "<=", operator.le),
    PRODUCT_OF: Implication("degree", "=", operator.eq),
}


class Relation(NamedTuple):
    """An edge of the catalogue graph.

    Attributes
    ----------
    source : str
        The node that the edge leaves.
    relation : str
        The relation type, such as "submodel-of".
    target : str
        The node that the edge enters.
    reason : str
        Why the relation holds.
    power : int
        The multiplicity of `target` as a factor, for the type "product-of".
    """

    source: str
    relation: str
    target: str
    reason: str
    power: int = 1


# A predicate on the arguments of two names of one family: those of the source, then those of the target.
_ArgumentRule = Callable[[Sequence[Any], Sequence[Any]], bool]

# Each substitution model is the next one with some rates set equal.
_NESTED_SUBSTITUTION_MODELS = ("jc", "k2p", "k3p")


def _has_smaller_last_argument(source: Sequence[Any], target: Sequence[Any]) -> bool:
    return source[:-1] == target[:-1] and source[-1] < target[-1]


def _has_smaller_first_argument(source: Sequence[Any], target: Sequence[Any]) -> bool:
    return source[1:] == target[1:] and source[0] < target[0]


def _has_smaller_sorted_sizes(source: Sequence[int], target: Sequence[int]) -> bool:
    size_pairs = zip_longest(sorted(source, reverse=True), sorted(target, reverse=True), fillvalue=0)
    return all(source_size <= target_size for source_size, target_size in size_pairs)


def _has_fewer_levels(source: Sequence[Any], target: Sequence[Any]) -> bool:
    source_levels, *source_facets = source
    target_levels, *target_facets = target
    if set(source_facets) != set(target_facets) or len(source_levels) != len(target_levels):
        return False
    return all(map(operator.le, source_levels, target_levels))


def _has_more_independences(source_facets: Sequence[Any], target_facets: Sequence[Any]) -> bool:
    if max(map(max, source_facets)) != max(map(max, target_facets)):
        return False
    target_independences = [set(facet) for facet in target_facets if len(facet) > 1]
    return all(any(variables <= set(facet) for facet in source_facets) for variables in target_independences)


def _is_simpler_tree_model(source: Sequence[Any], target: Sequence[Any]) -> bool:
    source_substitution, source_leaf_count, *source_splits = source
    target_substitution, target_leaf_count, *target_splits = target
    supermodels: Sequence[str] = [source_substitution]
    if source_substitution in _NESTED_SUBSTITUTION_MODELS:
        supermodels = _NESTED_SUBSTITUTION_MODELS[_NESTED_SUBSTITUTION_MODELS.index(source_substitution) :]
    return (
        target_substitution in supermodels
        and source_leaf_count == target_leaf_count
        and set(source_splits) <= set(target_splits)
    )


def _is_submultiset(source: Sequence[int], target: Sequence[int]) -> bool:
    return all(source.count(value) <= target.count(value) for value in source)


def _is_hypersimplex_face(source: Sequence[int], target: Sequence[int]) -> bool:
    source_k, source_n = source
    target_k, target_n = target
    return source_k <= target_k and source_n - source_k <= target_n - target_k


# The rule and the reason for families whose equations are unknown, or too many for the containment test.
SUBMODEL_RULES: dict[str, tuple[_ArgumentRule, str]] = {
    "rank": (_has_smaller_last_argument, "its rank is lower"),
    "symmetric-rank": (_has_smaller_last_argument, "its rank is lower"),
    "tensor-rank": (_has_smaller_last_argument, "it has fewer hidden classes"),
    "multinomial-mixture": (_has_smaller_first_argument, "it mixes fewer dice"),
    "factor-analysis": (_has_smaller_last_argument, "it has fewer factors"),
    "ed-rank": (_has_smaller_last_argument, "its rank is lower"),
    "marginal-independence": (_has_more_independences, "it has all the other's independences"),
    "ed-marginal-independence": (_has_more_independences, "it has all the other's independences"),
    "phylogenetic": (_is_simpler_tree_model, "it contracts edges or ties rates, once cells are split into patterns"),
}
_FACE_RULES: dict[str, _ArgumentRule] = {
    "segre": _has_smaller_sorted_sizes,
    "beta-blockmodel": _has_smaller_sorted_sizes,
    "veronese": _has_smaller_first_argument,
    "scroll": _is_submultiset,
    "hypersimplex": _is_hypersimplex_face,
    "hierarchical": _has_fewer_levels,
}


def _compute_canonical_form(name: CatalogueName) -> tuple[str, tuple[Any, ...]]:
    """Return a key that is equal for names of one model, up to the order and signs of its coordinates."""
    family = name.family
    arguments = name.arguments
    if family == "chy":
        family = "cegm"
        arguments = (2, *arguments)
    if family in ("cegm", "grassmannian", "squared-grassmannian", "hypersimplex"):
        k, n = arguments
        arguments = (min(k, n - k), n)
    elif family in ("rank", "ed-rank", "independence", "missing-table"):
        arguments = (*sorted(arguments[:2]), *arguments[2:])
    elif family in ("segre", "scroll", "beta-blockmodel", "ed-tensor"):
        arguments = tuple(sorted(arguments))
    elif family in ("marginal-independence", "ed-marginal-independence"):
        variable_count = max(map(max, arguments))
        maximal_facets = [facet for facet in arguments if not any(set(facet) < set(other) for other in arguments)]
        arguments = (variable_count, {facet for facet in maximal_facets if len(facet) > 1})
    return family, arguments


def _get_essential_options(name: CatalogueName) -> dict[str, Any]:
    """Return the options that change the model, provided that its generic coefficients are generic."""
    return {key: value for key, value in name.options.items() if key not in ("implicit", "draw")}


def _has_special_weights(source: CatalogueName, target: CatalogueName) -> bool:
    """Return whether `source` is a distance model, and `target` is the same model with generic weights."""
    source_options = _get_essential_options(source)
    if (source.family, source.arguments) != (target.family, target.arguments) or "generic" in source_options:
        return False
    is_distance_model = "weights" in source_options or source.family.startswith("ed-")
    other_options = {key: value for key, value in source_options.items() if key not in ("scaling", "weights")}
    return is_distance_model and other_options | {"generic": True} == _get_essential_options(target)


def derive_relations_from_names(source: CatalogueName, target: CatalogueName) -> Iterator[tuple[str, str]]:
    """Yield the type and the reason of each relation from `source` to `target`."""
    if _has_special_weights(source, target):
        yield SPECIAL_SCALING_OF, "its weights are special"
    options = _get_essential_options(source)
    if options != _get_essential_options(target) or "scaling" in options or "weights" in options:
        return
    if _compute_canonical_form(source) == _compute_canonical_form(target):
        if source.options.get("draw", 0) == target.options.get("draw", 0):
            yield SAME_AS, "they differ only in form, or in the order and signs of the coordinates"
        return
    family = source.family
    if family != target.family:
        return
    if family in SUBMODEL_RULES and "generic" not in options:
        is_submodel, reason = SUBMODEL_RULES[family]
        if is_submodel(source.arguments, target.arguments) and not is_submodel(target.arguments, source.arguments):
            yield SUBMODEL_OF, reason
    if family in _FACE_RULES and _FACE_RULES[family](source.arguments, target.arguments):
        yield FACE_OF, "its polytope is a face of the other's"


def find_ml_dual(name: CatalogueName) -> str | None:
    """Return the name of the ML dual, or None for a family without one.

    The critical points on matrices of rank r correspond bijectively to those on matrices of corank r - 1.
    """
    if name.family not in ("rank", "symmetric-rank"):
        return None
    *matrix_shape, rank = name.arguments
    dual_rank = min(matrix_shape) - rank + 1
    return str(CatalogueName(name.family, (*matrix_shape, dual_rank), name.options))


def find_blockmodel_factors(name: CatalogueName) -> list[str]:
    """Return the models whose degrees multiply to that of a blockmodel: one for each block of more than two nodes."""
    block_sizes = name.arguments
    if name.family != "beta-blockmodel" or name.options or len(block_sizes) < 2 or min(block_sizes) < 2:
        return []
    return [f"hypersimplex:2,{size + 1}" for size in block_sizes if size > 2]
