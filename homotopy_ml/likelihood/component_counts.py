"""The ML degree of each component of an implicit model."""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.rational import to_factored_rationals
from homotopy_ml.groebner.quotient_ring import ModularPoints
from homotopy_ml.groebner.solution_set import EXACT_ALGEBRA_ERRORS
from homotopy_ml.groebner.variety import compute_witness_points
from homotopy_ml.likelihood.count import CriticalPointCount
from homotopy_ml.runtime.budget import CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.decomposition import Decomposition


def count_by_component(
    count: CriticalPointCount, decomposition: Decomposition, context: Context
) -> list[dict[str, int]] | None:
    """Return the components by descending ML degree, or None if the points could not be assigned to them."""
    if len(decomposition.degrees) == 1:
        degree_pairs = [(len(count.points), decomposition.degrees[0])]
    elif not decomposition.dimension and len(count.points) == len(decomposition.degrees):
        degree_pairs = [(1, 1)] * len(decomposition.degrees)
    else:
        degree_pairs = _count_by_factors(count, decomposition, context) or _count_by_paths(count, decomposition)
    components = [
        {"degree": degree, "dimension": decomposition.dimension, "variety_degree": variety_degree}
        for degree, variety_degree in sorted(degree_pairs, reverse=True)
    ]
    return components or None


def _count_by_factors(
    count: CriticalPointCount, decomposition: Decomposition, context: Context
) -> list[tuple[int, int]]:
    """Return the pairs (ML degree, variety degree) of the components, or [] if this method does not apply.

    Components are identified by which factors of the equations vanish on them. This is exact, however close they are.
    """
    if count.exact_count is None or not decomposition.is_exact:
        return []
    budget = context.create_budget(CostLimit.LONG)
    products = to_factored_rationals(decomposition.variety.equations)
    factors = list(dict.fromkeys(base for product in products for base in product.powers))
    try:
        witness_points = compute_witness_points(decomposition.variety, decomposition.dimension, context.seed, budget)
        variety_degrees = _count_zero_patterns(witness_points, factors, budget)
        point_counts = _count_zero_patterns(count.exact_count.solutions.points, factors, budget)
    except EXACT_ALGEBRA_ERRORS:
        return []
    if len(variety_degrees) != len(decomposition.degrees) or not point_counts.keys() <= variety_degrees.keys():
        return []
    return [(point_counts.get(pattern, 0), degree) for pattern, degree in variety_degrees.items()]


def _count_zero_patterns(points: ModularPoints, factors: Sequence[Expr], budget: WorkBudget) -> dict[tuple, int]:
    """Return the number of `points` for each set of `factors` that vanish."""
    groups: dict[tuple, ModularPoints] = {(): points}
    for index, factor in enumerate(factors):
        split_groups = {}
        for pattern, group in groups.items():
            split_groups[(*pattern, index)] = group.select_zeros(factor, budget)
            split_groups[pattern] = group.select_nonzeros([factor], budget)
        groups = {pattern: group for pattern, group in split_groups.items() if len(group)}
    return {pattern: len(group) for pattern, group in groups.items()}


def _count_by_paths(count: CriticalPointCount, decomposition: Decomposition) -> list[tuple[int, int]]:
    """Return the pairs (ML degree, variety degree) by numerical membership tests, or [] if one fails."""
    witness = decomposition.get_witness_set()
    if witness is None or sorted(witness.degrees) != sorted(decomposition.degrees):
        return []
    labels = witness.find_component_indices(count.points[:, : len(decomposition.variety.unknowns)])
    if (labels < 0).any():
        return []
    return [(int(np.count_nonzero(labels == label)), degree) for label, degree in enumerate(witness.degrees)]
