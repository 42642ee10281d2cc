"""Gaussian families. Those with an unconstrained mean accept the option `dual`."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb

from homotopy_ml.catalogue.arguments import ColourClass, MixedEdge, VariableSet
from homotopy_ml.catalogue.families.builders import (
    build_generic_form,
    build_symmetric_matrix,
    check_arguments,
    check_term_count,
    format_sum,
    generate_generic_numbers,
    make_names,
)
from homotopy_ml.models.base import Model, check_parameter_count
from homotopy_ml.models.gaussian import MAX_MATRIX_SIZE, GaussianModel
from homotopy_ml.models.graphical import mixed_graph_model


def _build_generic_linear_space(n: int, dimension: int, draw: int) -> list[list[str]]:
    """Return a symmetric matrix whose first entries are the parameters, and the others generic combinations of them."""
    entry_count = comb(n + 1, 2)
    check_arguments(1 <= dimension <= entry_count, "a dimension from 1 to n (n + 1) / 2")
    check_parameter_count(dimension)
    check_term_count(dimension * (entry_count - dimension))
    parameters = make_names("t", dimension)
    coefficients = generate_generic_numbers(draw)
    unused_parameters = iter(parameters)

    def build_entry(i: int, j: int) -> str:
        return next(unused_parameters, None) or build_generic_form(parameters, 1, coefficients)

    return build_symmetric_matrix(n, build_entry)


def linear_covariance(n: int, dimension: int, *, draw: int = 0) -> Model:
    """The covariance matrix lies in a generic linear space of symmetric n x n matrices."""
    return GaussianModel(covariance=_build_generic_linear_space(n, dimension, draw))


def linear_concentration(n: int, dimension: int, *, draw: int = 0) -> Model:
    """The concentration matrix lies in a generic linear space of symmetric n x n matrices."""
    return GaussianModel(concentration=_build_generic_linear_space(n, dimension, draw))


def toeplitz(n: int) -> Model:
    """A stationary Gaussian series of length n: the covariance depends only on the lag."""
    return GaussianModel(covariance=build_symmetric_matrix(n, lambda i, j: f"g{j - i}"))


def catalecticant(variables: int, degree: int) -> Model:
    """The covariance of the monomials of one degree: an entry depends only on the product of its two monomials."""
    check_arguments(
        variables >= 1 and 1 <= degree <= MAX_MATRIX_SIZE,
        f"at least 1 variable, and a degree of 1 to {MAX_MATRIX_SIZE}",
    )
    check_arguments(comb(variables + degree - 1, degree) <= MAX_MATRIX_SIZE, f"at most {MAX_MATRIX_SIZE} monomials")
    monomials = list(combinations_with_replacement(range(1, variables + 1), degree))

    def build_entry(i: int, j: int) -> str:
        product = sorted(monomials[i - 1] + monomials[j - 1])
        return "m" + "_".join(map(str, product))

    return GaussianModel(covariance=build_symmetric_matrix(len(monomials), build_entry))


def correlation(n: int) -> Model:
    """The variances are 1, and the correlations are free."""
    return GaussianModel(covariance=build_symmetric_matrix(n, lambda i, j: "1" if i == j else f"r{i}_{j}"))


def equicorrelation(n: int) -> Model:
    """The variances are 1, and all correlations are equal."""
    return GaussianModel(covariance=build_symmetric_matrix(n, lambda i, j: "1" if i == j else "r"))


def factor_analysis(n: int, factors: int) -> Model:
    """The covariance is a diagonal matrix plus L L', where L has a column for each factor and is lower triangular."""
    check_arguments(1 <= factors <= n, "from 1 to n factors")
    check_parameter_count(n + n * factors - comb(factors, 2))

    def build_entry(i: int, j: int) -> str:
        terms = [f"l{i}_{k} * l{j}_{k}" for k in range(1, min(i, factors) + 1)]
        if i == j:
            terms.append(f"d{i}")
        return format_sum(terms)

    domain = [f"{variance} >= 0" for variance in make_names("d", n)]
    return GaussianModel(covariance=build_symmetric_matrix(n, build_entry), domain=domain)


def _build_graph_matrix(prefix: str, cliques: Sequence[VariableSet]) -> list[list[str]]:
    """Return a symmetric matrix with a parameter for each node and each edge of the `cliques`, and zeros elsewhere."""

    def build_entry(i: int, j: int) -> str:
        is_nonzero = i == j or any(i in clique and j in clique for clique in cliques)
        return f"{prefix}{i}_{j}" if is_nonzero else "0"

    return build_symmetric_matrix(max(map(max, cliques)), build_entry)


def gaussian_graph(*cliques: VariableSet) -> Model:
    """The Gaussian graphical model with these edges or cliques: the concentration is zero for every other pair."""
    return GaussianModel(concentration=_build_graph_matrix("k", cliques))


def covariance_graph(*cliques: VariableSet) -> Model:
    """The covariance is zero for every pair that is not in one of these edges or cliques."""
    return GaussianModel(covariance=_build_graph_matrix("s", cliques))


def _list_cycle_edges(n: int) -> list[VariableSet]:
    check_arguments(n >= 3, "n of at least 3")
    return [VariableSet([k, k % n + 1]) for k in range(1, n + 1)]


def gaussian_cycle(n: int) -> Model:
    """The Gaussian graphical model of a cycle of length n."""
    return gaussian_graph(*_list_cycle_edges(n))


def gaussian_wheel(n: int) -> Model:
    """The Gaussian graphical model of a cycle of length n and a hub."""
    hub = n + 1
    return gaussian_graph(*(VariableSet([*edge, hub]) for edge in _list_cycle_edges(n)))


def gaussian_bipartite(m: int, n: int) -> Model:
    """The Gaussian graphical model of the complete bipartite graph."""
    check_arguments(min(m, n) >= 1, "m and n of at least 1")
    concentration = build_symmetric_matrix(m + n, lambda i, j: f"k{i}_{j}" if i == j or i <= m < j else "0")
    return GaussianModel(concentration=concentration)


def coloured_graph(*colours: ColourClass) -> Model:
    """A Gaussian graphical model in which nodes, or edges, of one colour share an entry of the concentration."""
    parameter_by_entry = {}
    for colour in colours:
        first_member = colour[0]
        for member in colour:
            # A node (i,) gives the diagonal entry (i, i).
            parameter_by_entry[member[0], member[-1]] = f"k{first_member[0]}_{first_member[-1]}"
    check_arguments(len(parameter_by_entry) == sum(map(len, colours)), "each node and edge in one colour only")

    def build_entry(i: int, j: int) -> str:
        uncoloured_entry = f"k{i}_{i}" if i == j else "0"
        return parameter_by_entry.get((i, j), uncoloured_entry)

    node_count = max(map(max, parameter_by_entry))
    return GaussianModel(concentration=build_symmetric_matrix(node_count, build_entry))


def mixed_graph(*edges: MixedEdge) -> Model:
    """Linear structural equations, with directed, bidirected and undirected edges."""
    import networkx

    node_count = max(max(edge.source, edge.target) for edge in edges)
    check_arguments(node_count <= MAX_MATRIX_SIZE, f"at most {MAX_MATRIX_SIZE} nodes")
    graph_by_kind = {"to": networkx.DiGraph(), "bi": networkx.Graph(), "-": networkx.Graph()}
    graph_by_kind["to"].add_nodes_from(range(1, node_count + 1))
    for edge in edges:
        graph_by_kind[edge.kind].add_edge(edge.source, edge.target)
    return mixed_graph_model(
        directed=graph_by_kind["to"], bidirected=graph_by_kind["bi"] or None, undirected=graph_by_kind["-"] or None
    )


def behrens_fisher(p: int) -> Model:
    """Two independent samples of equal size and p variables each, with a common mean and separate covariances."""
    block_diagonal = build_symmetric_matrix(2 * p, lambda i, j: f"k{i}_{j}" if (i > p) == (j > p) else "0")
    return GaussianModel(concentration=block_diagonal, mean=make_names("m", p) * 2, groups=[p, p])
