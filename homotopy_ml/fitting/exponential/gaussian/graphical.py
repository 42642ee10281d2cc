"""Clique methods for Gaussian graphical models: iterative proportional scaling, and the chordal closed form."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from homotopy_ml.array_types import FloatArray, ObjectArray
from homotopy_ml.fitting.exact_matrices import invert_exactly
from homotopy_ml.fitting.exponential.log_linear.hierarchical import find_junction_order

Edges = Sequence[tuple[int, int]]

# The budget of clique updates. Each sweep is charged the second value in addition to its cliques.
_MAX_UPDATES = 100_000
_SWEEP_OVERHEAD = 20
# The largest absolute residual of a correlation in a converged sweep.
_CONVERGENCE_TOLERANCE = 1e-14


def _find_covering_cliques(node_count: int, edges: Edges) -> list[list[int]]:
    """Return maximal cliques that cover every node and edge, greedily. All of them could be exponentially many."""
    is_adjacent = np.eye(node_count, dtype=bool)
    for i, j in edges:
        is_adjacent[i, j] = is_adjacent[j, i] = True
    loops = [(node, node) for node in range(node_count)]
    cliques = []
    covered_pairs: set[tuple[int, ...]] = set()
    for pair in [*edges, *loops]:
        if pair in covered_pairs:
            continue
        clique = set(pair)
        for node in range(node_count):
            if is_adjacent[node, list(clique)].all():
                clique.add(node)
        cliques.append(sorted(clique))
        covered_pairs.update(combinations(cliques[-1], 2))
        covered_pairs.update((node, node) for node in clique)
    return cliques


def run_covariance_scaling(edges: Edges, correlations: FloatArray) -> tuple[FloatArray, bool]:
    """Match each clique's block of `correlations` in turn. Return the covariance and whether it has converged."""
    covariance = np.eye(len(correlations))
    cliques = _find_covering_cliques(len(correlations), edges)
    for _ in range(_MAX_UPDATES // (len(cliques) + _SWEEP_OVERHEAD)):
        max_residual = 0.0
        for clique in cliques:
            block = np.ix_(clique, clique)
            residual = correlations[block] - covariance[block]
            regression = np.linalg.solve(covariance[block], covariance[clique])
            covariance += regression.T @ residual @ regression
            covariance = (covariance + covariance.T) / 2
            max_residual = max(max_residual, np.abs(residual).max())
        if max_residual < _CONVERGENCE_TOLERANCE:
            return covariance, True
    return covariance, False


def compute_chordal_concentration(edges: Edges, get_exact_scatter: Callable[[], ObjectArray]) -> ObjectArray | None:
    """Return the estimate of the concentration matrix in fractions, or None if the graph is not chordal.

    It is the sum of the inverses of the cliques' blocks of the scatter matrix, minus those of the separators' blocks.
    """
    import networkx

    graph = networkx.Graph(list(edges))
    if not networkx.is_chordal(graph):
        return None
    scatter = get_exact_scatter()
    graph.add_nodes_from(range(len(scatter)))
    cliques = [tuple(clique) for clique in networkx.find_cliques(graph)]
    concentration = np.zeros(scatter.shape, object)
    for clique, separator in find_junction_order(cliques) or ():
        for sign, nodes in ((1, clique), (-1, separator)):
            if nodes:
                block = np.ix_(nodes, nodes)
                concentration[block] += sign * invert_exactly(scatter[block])
    return concentration
