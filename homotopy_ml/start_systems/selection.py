"""Select the start system with the lowest tracking cost, without spending more on the selection than it can save."""

from collections.abc import Sequence
from math import log2

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.array_types import FloatArray
from homotopy_ml.errors import InputError
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.base import MAX_PATHS, StartSystem, format_path_count
from homotopy_ml.start_systems.multihomogeneous import MultihomogeneousStartSystem
from homotopy_ml.start_systems.polyhedral import PolyhedralStartSystem
from homotopy_ml.start_systems.total_degree import TotalDegreeStartSystem

START_SYSTEM_NAMES = (TotalDegreeStartSystem.name, MultihomogeneousStartSystem.name, PolyhedralStartSystem.name)
# Budgets of the mixed-cell search, which runs about 1e9 operations per second. As an alternative to another start
# system, it gets a minimum plus an amount per path of that system.
_MIN_CELL_OPERATIONS = 1e7
_CELL_OPERATIONS_PER_PATH = 5e5
# The budget if the other start systems exceed the path limit.
_CELL_OPERATIONS_BEFORE_REJECTION = 3e9
# The budget if the polyhedral method was requested.
_MAX_CELL_OPERATIONS = 3e11
# If the coefficients of one equation differ by many more bits than this, the start system should have the same scales.
_MAX_COEFFICIENT_RANGE_BITS = 12
# With more terms, a polyhedral path costs several times as much as a path of another start system.
_MAX_SPARSE_TERMS = 300
_MAX_ENUMERATED_SUBSETS = 2**20


class TooManyPathsError(InputError):
    """The start system exceeds the limit on paths or on the mixed-cell search."""


def select_start_system(
    method: str,
    unknowns: Sequence[Expr],
    polynomials: Sequence[Polynomial],
    context: Context,
    max_paths: int = MAX_PATHS,
) -> StartSystem:
    """Return the start system named `method`, or the cheapest one if `method` is not in `START_SYSTEM_NAMES`."""
    magnitudes = 2 ** np.array([polynomial.log2_magnitudes.max() for polynomial in polynomials])
    degrees = [polynomial.degree for polynomial in polynomials]
    start_system: StartSystem = TotalDegreeStartSystem(unknowns, degrees, magnitudes, context)
    if method == MultihomogeneousStartSystem.name:
        supports = [polynomial.exponents for polynomial in polynomials]
        start_system = MultihomogeneousStartSystem(unknowns, supports, magnitudes, context)
    elif method == PolyhedralStartSystem.name:
        start_system = PolyhedralStartSystem(unknowns, polynomials, context, _MAX_CELL_OPERATIONS)
        if not start_system.cells:
            raise TooManyPathsError("the system has too many mixed cells to enumerate")
    elif method != TotalDegreeStartSystem.name:
        start_system = _select_cheapest(start_system, unknowns, polynomials, magnitudes, context, max_paths)
    if start_system.path_count > max_paths:
        raise TooManyPathsError(
            f"the {start_system.name} start system has {format_path_count(start_system.path_count)} paths, "
            "over the limit "
            f"of {max_paths:,}"
        )
    return start_system


def _select_cheapest(
    total_degree: StartSystem,
    unknowns: Sequence[Expr],
    polynomials: Sequence[Polynomial],
    magnitudes: FloatArray,
    context: Context,
    max_paths: int,
) -> StartSystem:
    """Compare `total_degree` with the multihomogeneous and polyhedral start systems, where those may be better."""
    is_dense = sum(map(len, polynomials)) > _MAX_SPARSE_TERMS
    max_range_bits = 2 * _MAX_COEFFICIENT_RANGE_BITS if is_dense else _MAX_COEFFICIENT_RANGE_BITS
    is_badly_scaled = any(
        np.ptp(polynomial.log2_magnitudes) > max_range_bits + log2(len(polynomial)) for polynomial in polynomials
    )
    needs_matching_scales = is_badly_scaled and total_degree.path_count <= max_paths
    if not needs_matching_scales and _is_bezout_bound_sharp(polynomials):
        return total_degree

    def select_product_system() -> StartSystem:
        supports = [polynomial.exponents for polynomial in polynomials]
        multihomogeneous = MultihomogeneousStartSystem(unknowns, supports, magnitudes, context)
        return multihomogeneous if multihomogeneous.path_count < total_degree.path_count else total_degree

    prefers_product_system = is_dense and not is_badly_scaled
    alternative = select_product_system() if prefers_product_system else total_degree
    if alternative.path_count <= max_paths:
        max_operations = _MIN_CELL_OPERATIONS + _CELL_OPERATIONS_PER_PATH * alternative.path_count
    else:
        max_operations = _CELL_OPERATIONS_BEFORE_REJECTION
    polyhedral = PolyhedralStartSystem(unknowns, polynomials, context, max_operations)
    if not polyhedral.cells:
        return alternative if prefers_product_system else select_product_system()
    if is_badly_scaled:
        is_polyhedral_better = polyhedral.path_count <= alternative.path_count
    elif is_dense:
        is_polyhedral_better = polyhedral.path_count + polyhedral.path_count // 4 < alternative.path_count
    else:
        is_polyhedral_better = polyhedral.path_count < alternative.path_count
    return polyhedral if is_polyhedral_better else alternative


def _is_bezout_bound_sharp(polynomials: Sequence[Polynomial]) -> bool:
    """Return True if a fast test shows that generic coefficients on these supports give no root at infinity.

    That holds if, for every set of k unknowns, at least k equations have a term of top degree in those unknowns alone.
    With too many subsets, the test only looks for a perfect matching of equations and pure powers of unknowns.
    """
    n = len(polynomials)
    # For each equation, the unknowns that occur in each term of top degree.
    top_term_patterns = [
        polynomial.exponents[polynomial.exponents.sum(axis=1) == polynomial.degree] > 0 for polynomial in polynomials
    ]
    if 2**n > _MAX_ENUMERATED_SUBSETS:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import structural_rank

        has_pure_power = [pattern[pattern.sum(axis=1) == 1].any(axis=0) for pattern in top_term_patterns]
        return structural_rank(csr_array(np.array(has_pure_power, int))) == n
    # Indexed by the bitmask of a set of unknowns: the bitmask of the equations with a top term in exactly that set.
    equations_by_subset = np.zeros(2**n, np.uint32)
    for equation, pattern in enumerate(top_term_patterns):
        equations_by_subset[pattern @ (1 << np.arange(n))] |= 1 << equation
    # Propagate each entry to all supersets, one unknown at a time.
    for unknown in range(n):
        halves = equations_by_subset.reshape(-1, 2, 1 << unknown)
        halves[:, 1] |= halves[:, 0]
    return bool((np.bitwise_count(equations_by_subset) >= np.bitwise_count(np.arange(2**n))).all())
