"""Toric families. Each accepts the options `generic` and `scaling`."""

from collections.abc import Hashable, Sequence
from itertools import chain, combinations, combinations_with_replacement
from math import comb, prod

from homotopy_ml.catalogue.arguments import IntegerTuple, VariableSet
from homotopy_ml.catalogue.families.builders import check_arguments, check_term_count
from homotopy_ml.models.base import Model, check_parameter_count
from homotopy_ml.models.toric import ToricModel


def _build_monomial_model(monomials: Sequence[Sequence[Hashable]]) -> Model:
    """Return the toric model with one cell per monomial. A monomial lists its variables with multiplicity."""
    variables = dict.fromkeys(chain.from_iterable(monomials))
    return ToricModel([[monomial.count(variable) for monomial in monomials] for variable in variables])


def hierarchical(levels: IntegerTuple, *facets: VariableSet) -> Model:
    """The log-linear model of a table with these levels, in which the variables of each facet interact."""
    check_term_count(prod(levels))
    return ToricModel(facets=facets, levels=levels)


def segre(*levels: int) -> Model:
    """Mutually independent variables with these numbers of states."""
    singletons = [VariableSet([variable]) for variable in range(1, len(levels) + 1)]
    return hierarchical(IntegerTuple(levels), *singletons)


def veronese(dimension: int, degree: int) -> Model:
    """All monomials up to a degree, in the order 1, x, x^2, y, xy, y^2."""
    check_arguments(min(dimension, degree) >= 1, "a dimension and a degree of at least 1")
    check_parameter_count(dimension)
    check_term_count(comb(dimension + degree, degree) * (dimension + degree))
    monomials = combinations_with_replacement(range(dimension + 1), degree)
    return _build_monomial_model(sorted(monomials, key=lambda monomial: monomial[::-1]))


def scroll(*lengths: int) -> Model:
    """The rational normal scroll with cells s_i t^j, for j from 0 to length i."""
    check_parameter_count(len(lengths))
    check_term_count(sum((length + 1) * (length + len(lengths)) for length in lengths))
    monomials = []
    for i, length in enumerate(lengths):
        monomials += [[f"s{i}"] + ["t"] * j for j in range(length + 1)]
    return _build_monomial_model(monomials)


def hypersimplex(k: int, n: int) -> Model:
    """The products of k out of n variables."""
    check_arguments(1 <= k <= n, "k from 1 to n")
    check_term_count(comb(n, k) * n)
    return _build_monomial_model(list(combinations(range(n), k)))


def beta_blockmodel(*blocks: int) -> Model:
    """The edges of a random graph, with a parameter for each node and for each pair of blocks of these sizes."""
    node_count = sum(blocks)
    check_arguments(min(blocks) >= 1 and node_count >= 2, "blocks of at least 1, and two nodes in all")
    check_term_count(comb(node_count, 2) * (node_count + len(blocks) ** 2))
    block_of_node = [block for block, size in enumerate(blocks) for _ in range(size)]
    edges = combinations(range(node_count), 2)
    return _build_monomial_model([(v, w, (block_of_node[v], block_of_node[w])) for v, w in edges])
