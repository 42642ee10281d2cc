"""Families on trees. A tree is given by its number of leaves and, for each inner edge, the set of leaves below it."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, product
from operator import xor
from typing import Literal

from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.catalogue.arguments import VariableSet
from homotopy_ml.catalogue.families.builders import (
    build_symmetric_matrix,
    check_arguments,
    check_term_count,
    format_product,
    format_sum,
)
from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import DiscreteModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel

SubstitutionModel = Literal["cfn", "jc", "k2p", "k3p"]
# The states form a group under exclusive or. Character g is the parameter prefix for a change by the group element g,
# so changes with the same letter are equally likely. The identity g = 0 has no parameter.
_PARAMETER_PREFIXES = {"cfn": " a", "jc": " aaa", "k2p": " abb", "k3p": " abc"}


def _list_rooted_edges(leaf_count: int, clades: Sequence[VariableSet]) -> list[VariableSet]:
    """Return each edge as the set of leaves below it, sorted by size: children precede parents, the root is last."""
    check_arguments(leaf_count >= 2, "at least 2 leaves")
    check_arguments(all(clade[-1] <= leaf_count for clade in clades), f"clades of the leaves 1 to {leaf_count}")
    for first, second in combinations(clades, 2):
        is_compatible = len(set(first) & set(second)) in (0, len(first), len(second))
        check_arguments(is_compatible, f"clades that are nested or disjoint, which {first} and {second} are not")
    leaves = range(1, leaf_count + 1)
    leaf_edges = [VariableSet([leaf]) for leaf in leaves]
    root_edge = VariableSet(leaves)
    return sorted({*leaf_edges, *clades, root_edge}, key=lambda edge: (len(edge), edge))


def _list_unrooted_edges(state_count: int, leaf_count: int, splits: Sequence[VariableSet]) -> list[VariableSet]:
    """Root the tree at the inner node adjacent to the last leaf, and return its edges.

    Each of the `splits` may be given by the leaves on either side.
    """
    check_arguments(3 <= leaf_count <= 20, "from 3 to 20 leaves")
    check_term_count(state_count ** (leaf_count - 1) * leaf_count * 4)
    clades = []
    for split in splits:
        is_inner_edge = 2 <= len(split) <= leaf_count - 2 and split[-1] <= leaf_count
        check_arguments(is_inner_edge, "splits with 2 leaves on each side")
        if leaf_count in split:
            clades.append(VariableSet(leaf for leaf in range(1, leaf_count) if leaf not in split))
        else:
            clades.append(split)
    return _list_rooted_edges(leaf_count, clades)


def _format_edge(edge: VariableSet) -> str:
    return "_".join(map(str, edge))


def brownian_tree(leaves: int, *clades: VariableSet) -> Model:
    """Brownian motion on a rooted tree: the covariance of two leaves is the length of their common root path."""
    length_by_edge = {}
    for edge in _list_rooted_edges(leaves, clades):
        is_root = len(edge) == leaves
        length_by_edge[edge] = "t0" if is_root else f"t{_format_edge(edge)}"

    def build_entry(i: int, j: int) -> str:
        return format_sum(length for edge, length in length_by_edge.items() if i in edge and j in edge)

    domain = [f"{length} >= 0" for length in length_by_edge.values()]
    return GaussianModel(covariance=build_symmetric_matrix(leaves, build_entry), domain=domain)


def phylogenetic(substitution: SubstitutionModel, leaves: int, *splits: VariableSet) -> Model:
    """A group-based model on an unrooted tree: Cavender-Farris-Neyman, Jukes-Cantor or Kimura's.

    Leaf patterns that are always equally likely form one cell. The parameters are the probabilities of change.
    """
    prefixes = _PARAMETER_PREFIXES[substitution]
    states = range(len(prefixes))
    edges = _list_unrooted_edges(len(states), leaves, splits)
    *non_root_edges, root = edges
    graph = Graph()
    parameters = {
        edge: [graph.make_symbol(prefix + _format_edge(edge)) for prefix in prefixes[1:]] for edge in non_root_edges
    }
    # transitions[edge][g] is the probability of a change by the group element g along the edge.
    transitions = {edge: [graph.one - graph.make_sum(changes), *changes] for edge, changes in parameters.items()}
    parents = {edge: next(other for other in edges if set(edge) < set(other)) for edge in non_root_edges}

    def compute_probability(pattern: tuple[int, ...]) -> Expr:
        """Return the probability of the leaf states `pattern`, up to a constant, by Felsenstein's pruning algorithm."""
        partial_likelihoods = {edge: [graph.one] * len(states) for edge in edges}
        for leaf, observed_state in enumerate(pattern, 1):
            partial_likelihoods[VariableSet([leaf])] = [graph.make_number(int(s == observed_state)) for s in states]
        for edge, parent in parents.items():
            for s in states:
                terms = (transitions[edge][s ^ t] * partial_likelihoods[edge][t] for t in states)
                partial_likelihoods[parent][s] *= graph.make_sum(terms)
        return graph.make_sum(partial_likelihoods[root])

    # By the group symmetry, the first leaf can be fixed in state 0.
    patterns = [(0, *other_states) for other_states in product(states, repeat=leaves - 1)]
    probabilities = [compute_probability(pattern) for pattern in patterns]
    # Patterns with the same residue at a random point are equally likely. The first of each class represents it.
    residues = [int(residue) for residue in RandomPoint().evaluate_expressions(probabilities)]
    class_sizes = {residues.index(residue): size for residue, size in Counter(residues).items()}
    alphabet = "01" if len(states) == 2 else "AGCT"
    domain = []
    for transition in transitions.values():
        domain += [f"{entry} >= 0" for entry in dict.fromkeys(as_text(transition))]
    return DiscreteModel(
        as_text([probabilities[index].scale_by(size) for index, size in class_sizes.items()]),
        labels=["".join(alphabet[state] for state in patterns[index]) for index in class_sizes],
        domain=domain,
    )


def ed_phylogenetic(substitution: SubstitutionModel, leaves: int, *splits: VariableSet) -> Model:
    """A group-based model in its distinct Fourier coordinates, where the trivial one is 1."""
    prefixes = _PARAMETER_PREFIXES[substitution]
    *non_root_edges, _root = _list_unrooted_edges(len(prefixes), leaves, splits)
    monomials = []
    for free_characters in product(range(len(prefixes)), repeat=leaves - 1):
        # A Fourier coordinate is nonzero only if the characters of the leaves sum to zero.
        leaf_characters = [*free_characters, reduce(xor, free_characters)]
        factors = []
        for edge in non_root_edges:
            edge_character = reduce(xor, (leaf_characters[leaf - 1] for leaf in edge))
            if edge_character != 0:
                factors.append(prefixes[edge_character] + _format_edge(edge))
        monomials.append(format_product(factors))
    _trivial_monomial, *distinct_monomials = dict.fromkeys(monomials)
    return DistanceModel(distinct_monomials)
