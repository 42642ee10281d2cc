"""Exact checks of the equalities that a list of roots asserts: that a coordinate is zero, and that a root is real.

An enclosure can only refute an equality. So the roots that satisfy one numerically include all that satisfy it
exactly, and if the list is complete and an exact count gives the same number, the two sets are equal.
"""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.algebra.polynomial import Polynomial, has_real_coefficients
from homotopy_ml.array_types import ComplexArray, IntegerArray, Mask
from homotopy_ml.certification.overlaps import find_matches
from homotopy_ml.groebner.special_roots import count_distinct_roots, intersect_with_conjugate, restrict_to_zero
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget
from homotopy_ml.solver.root_count import ExactRootCount

# An upper bound on the relative error of a coordinate. A larger value costs time, and never changes the result.
_COORDINATE_ERROR = 1e-10


def find_unproved_equality(
    exact_count: ExactRootCount, values: ComplexArray, multiplicities: IntegerArray, is_real: Mask, budget: WorkBudget
) -> str | None:
    """Describe an equality that could not be established, or return None if all hold exactly.

    `values` has a row for every isolated root of `exact_count.target`.
    """
    try:
        if not _are_zeros_exact(exact_count, values, multiplicities, budget):
            return "a coordinate that is listed as 0 is only very small"
    except BudgetExceededError:
        return "the system is too large to decide whether a coordinate that is listed as 0 is exactly 0"
    try:
        if not _is_realness_exact(exact_count, values, multiplicities, is_real, budget):
            return "a root that is listed as real may have a very small imaginary part"
    except BudgetExceededError:
        return "the system is too large to decide whether a root that is listed as real is exactly real"
    return None


def _are_zeros_exact(
    exact_count: ExactRootCount, values: ComplexArray, multiplicities: IntegerArray, budget: WorkBudget
) -> bool:
    """Return whether every zero in `values` is exact, by the supports of the equations or else by exact counts."""
    is_zero = values == 0
    has_zero = is_zero.any(axis=1)
    if not has_zero.any():
        return True
    is_proved = ~has_zero
    is_candidate = has_zero & (multiplicities == 1)
    is_proved[is_candidate] = _are_zeros_structural(exact_count.target.polynomials, is_zero[is_candidate])
    patterns = np.unique(is_zero[~is_proved], axis=0)
    single_coordinates = np.eye(values.shape[1], dtype=bool)[patterns.any(axis=0)]
    # Either set of patterns suffices, so count the roots for the smaller one.
    for pattern in min(patterns, single_coordinates, key=len):
        selected_multiplicities = multiplicities[is_zero[:, pattern].all(axis=1)]
        generators = restrict_to_zero(exact_count.build_generators(), np.flatnonzero(pattern).tolist())
        are_simple = selected_multiplicities.max() == 1
        if count_distinct_roots(generators, values.shape[1], are_simple, budget) != len(selected_multiplicities):
            return False
    return True


def _are_zeros_structural(polynomials: Sequence[Polynomial], is_zero: Mask) -> Mask:
    """For each certified root with k zero coordinates x, return whether k equations vanish identically at x = 0.

    Those equations are M x = 0, where (M, 0) are rows of a matrix in the interval Jacobian of the root's enclosure.
    Krawczyk's test has shown every such matrix to be regular, so x is exactly zero.
    """
    vanishing_counts = np.zeros(len(is_zero), int)
    for polynomial in polynomials:
        has_variable = polynomial.exponents[:, : is_zero.shape[1]] > 0
        vanishing_counts += (is_zero @ has_variable.T).all(axis=1)
    return vanishing_counts >= is_zero.sum(axis=1)


def _is_realness_exact(
    exact_count: ExactRootCount, values: ComplexArray, multiplicities: IntegerArray, is_real: Mask, budget: WorkBudget
) -> bool:
    """Return whether every root that is marked `is_real` is exactly real.

    With real coefficients a non-real root has a distinct conjugate, which an enclosure or the count excludes.
    """
    target = exact_count.target
    if not is_real.any() or has_real_coefficients([*target.equations, *target.residual_equations]):
        return True
    radii = _COORDINATE_ERROR * np.abs(values)
    # The pairs (i, j) for which root i may be the conjugate of root j.
    pairs = find_matches(values, radii, values.conj(), radii)
    if is_real[pairs[pairs[:, 0] != pairs[:, 1], 0]].any():
        return False
    selected_multiplicities = multiplicities[np.unique(pairs[:, 0])]
    generators = intersect_with_conjugate(exact_count.build_generators(), values.shape[1])
    are_simple = selected_multiplicities.max() == 1
    return count_distinct_roots(generators, values.shape[1], are_simple, budget) == len(selected_multiplicities)
