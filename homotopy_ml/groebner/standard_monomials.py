"""The standard monomials of a Gröbner basis: those that no leading monomial divides. They span the quotient ring.

Sets of monomials are arrays of exponents with the shape (monomials, variables).
"""

import numpy as np

from homotopy_ml.array_types import IntegerArray
from homotopy_ml.groebner.macaulay_matrix import SECONDS_PER_COMPARISON, hash_monomials
from homotopy_ml.runtime.budget import WorkBudget

# The estimated overhead of one node of the branch-and-bound search.
_SECONDS_PER_SEARCH_NODE = 3e-5


def compute_dimension(leading_monomials: IntegerArray, budget: WorkBudget) -> int:
    """Return the dimension of the variety, or -1 if it is empty.

    That is the size of the largest set of variables that contains the support of no leading monomial. It is found by
    branch and bound. A node holds the supports that no excluded variable meets, and the number of other variables.
    """
    variable_count = leading_monomials.shape[1]
    dimension = -1
    stack = [(np.unique(leading_monomials > 0, axis=0), variable_count)]
    while stack:
        supports, upper_bound = stack.pop()
        budget.spend(_SECONDS_PER_SEARCH_NODE + SECONDS_PER_COMPARISON * supports.size)
        support_sizes = supports.sum(axis=1)
        if upper_bound <= dimension or not support_sizes.all():
            continue
        if not len(supports):
            dimension = upper_bound
            continue
        must_exclude = supports[support_sizes == 1].any(axis=0)
        if must_exclude.any():
            stack.append((supports[~supports[:, must_exclude].any(axis=1)], upper_bound - int(must_exclude.sum())))
        else:
            # Branch on the most frequent variable: include it in the set, or exclude it.
            is_branch_variable = np.arange(variable_count) == supports.sum(axis=0).argmax()
            stack.append((supports & ~is_branch_variable, upper_bound))
            stack.append((supports[~supports[:, is_branch_variable].any(axis=1)], upper_bound - 1))
    return dimension


def compute_standard_monomials(
    leading_monomials: IntegerArray, budget: WorkBudget, max_degree: int | None = None
) -> IntegerArray:
    """Return the standard monomials up to `max_degree`, each after its divisors.

    Without `max_degree`, return those that divide the least common multiple of `leading_monomials`. For a
    zero-dimensional ideal, those are all.
    """
    variable_count = leading_monomials.shape[1]
    is_unit_ideal = not leading_monomials.any(axis=1).all()
    monomials = np.zeros((0 if is_unit_ideal else 1, variable_count), np.int32)
    last_variables = variable_count - 1 - (leading_monomials[:, ::-1] > 0).argmax(axis=1)
    # Extend each standard monomial in the first k variables by the powers of variable k that keep it standard.
    for k in range(variable_count):
        if max_degree is None:
            power_counts = 1 + np.full(len(monomials), leading_monomials[:, k].max())
        else:
            power_counts = 1 + (max_degree - monomials.sum(axis=1))
        budget.spend(SECONDS_PER_COMPARISON * monomials.size * np.count_nonzero(last_variables == k))
        for leading_monomial in leading_monomials[last_variables == k]:
            is_multiple = (monomials[:, :k] >= leading_monomial[:k]).all(axis=1)
            np.minimum(power_counts, leading_monomial[k], out=power_counts, where=is_multiple)
        monomial_count = power_counts.sum()
        budget.require(SECONDS_PER_COMPARISON * monomial_count * variable_count, 8 * monomial_count * variable_count)
        monomials = monomials.repeat(power_counts, axis=0)
        group_starts = power_counts.cumsum() - power_counts
        monomials[:, k] = np.arange(len(monomials)) - group_starts.repeat(power_counts)
    return monomials


def find_socle_monomials(leading_monomials: IntegerArray, budget: WorkBudget) -> IntegerArray:
    """Return the standard monomials whose product with every variable is not standard."""
    standard_monomials = compute_standard_monomials(leading_monomials, budget)
    budget.spend(20 * SECONDS_PER_COMPARISON * standard_monomials.size)
    candidates = standard_monomials[(standard_monomials < leading_monomials.max(axis=0)).all(axis=1)]
    variable_hashes = hash_monomials(np.eye(leading_monomials.shape[1], dtype=int))
    product_hashes = hash_monomials(candidates)[:, None] + variable_hashes
    has_standard_multiple = np.isin(product_hashes, hash_monomials(standard_monomials)).any(axis=1)
    return candidates[~has_standard_multiple]


def index_monomials(standard_monomials: IntegerArray, monomials: IntegerArray) -> list[int]:
    """Return the index of each of `monomials` in `standard_monomials`. Others get consecutive new indices."""
    standard_hashes = hash_monomials(standard_monomials).tolist()
    index_by_hash = {monomial_hash: index for index, monomial_hash in enumerate(standard_hashes)}
    return [index_by_hash.setdefault(key, len(index_by_hash)) for key in hash_monomials(monomials).tolist()]
