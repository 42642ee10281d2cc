"""The facial set of a large hierarchical table in which only zero margins force zeros, without the full Gram matrix.

A function in the model is determined by its values on the nodes: the cells that differ from a reference cell only on
the axes of one interaction term. The nodes in the support are linearly independent rows of the design matrix. So only
the missing nodes, which lie in zero margins, need a Gram matrix, and its entries are integers.
"""

from math import prod, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from homotopy_ml.arithmetic.conversions import EPSILON
from homotopy_ml.array_types import FloatArray, IndexArray, Mask, NumericArray
from homotopy_ml.fitting.exponential.cholesky import CholeskyFactor
from homotopy_ml.fitting.exponential.log_linear.design import MAX_COLUMNS
from homotopy_ml.fitting.exponential.log_linear.facial_set import draw_probe_weights, find_verified_kernel
from homotopy_ml.fitting.exponential.log_linear.hierarchical import Axes, Hierarchy

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# The factor on the bound in the positivity test. It covers the relative errors of the bound's nonnegative terms, of
# which the largest is that of the Cholesky factor, at most 10%.
_SAFETY_FACTOR = 2


class ZeroMarginFit(NamedTuple):
    """The `coefficients` (NaN if not finite) and exact `dimension` of the model on the cells in no zero margin.

    `is_facial_set` is whether those cells are proved to be the facial set.
    """

    coefficients: FloatArray
    dimension: int
    is_facial_set: bool


class _NodeBasis:
    """The Lagrange basis of a hierarchical model. Values on the nodes are stored in an array of the table's shape.

    By inclusion and exclusion, f(x) is the sum over the terms S of weight(S) f(x on S, reference cell elsewhere).
    """

    def __init__(self, hierarchy: Hierarchy, is_in_support: Mask) -> None:
        self._hierarchy = hierarchy
        self._shape = hierarchy.level_counts
        weights = dict.fromkeys([(), *hierarchy.faces], 1)
        for axis in range(len(self._shape)):
            for term in weights:
                if axis in term:
                    weights[tuple(other for other in term if other != axis)] -= weights[term]
        self._weights = {term: weight for term, weight in weights.items() if weight}
        # The largest absolute value of a function whose values on the nodes are at most 1.
        self.norm_bound = sum(map(abs, self._weights.values()))

        # The reference cell approximately minimises the number of missing nodes.
        missing_counts = np.where(is_in_support, 0, np.inf)
        for facet in hierarchy.facets:
            missing_counts += (~is_in_support).sum(facet, keepdims=True)
        self._reference_cell = np.unravel_index(missing_counts.argmin(), self._shape)
        self.is_node = np.zeros(self._shape, bool)
        for facet in hierarchy.facets:
            self._get_node_view(self.is_node, facet)[...] = True

    def _get_node_view(self, table: NumericArray, term: Axes) -> NumericArray:
        """Return the view of `table` on the cells that differ from the reference cell only on the axes of `term`."""
        levels = enumerate(self._reference_cell)
        return table[tuple(slice(None) if axis in term else slice(level, level + 1) for axis, level in levels)]

    def interpolate_values(self, node_values: FloatArray) -> FloatArray:
        """Return the table of the function with these `node_values`."""
        values = np.zeros(self._shape)
        for term, weight in self._weights.items():
            values += weight * self._get_node_view(node_values, term)
        return values

    def compute_statistics(self, table: FloatArray) -> FloatArray:
        """Return the inner product of `table` with each node's basis function."""
        statistics = np.zeros(self._shape)
        for term, weight in self._weights.items():
            view = self._get_node_view(statistics, term)
            view += weight * table.sum(tuple(set(range(table.ndim)) - set(term)), keepdims=True)
        return statistics

    def compute_coefficients(self, node_values: FloatArray) -> FloatArray:
        """Return the model's coefficients of the function with these `node_values`."""
        coefficients = np.zeros(self._hierarchy.coefficient_count)
        for term, weight in self._weights.items():
            coefficients += weight * self._hierarchy.compute_contrasts(term, self._get_node_view(node_values, term))
        return coefficients

    def build_columns(self, nodes: IndexArray, is_in_support: Mask) -> "csc_array":
        """Return the basis functions of `nodes` as sparse columns, with zeros in the rows outside the support."""
        from scipy.sparse import csc_array

        column_indices = np.full(self._shape, -1)
        column_indices.flat[nodes] = np.arange(len(nodes))
        matrix = csc_array((is_in_support.size, len(nodes)))
        for term, weight in self._weights.items():
            term_columns = self._get_node_view(column_indices, term)
            if term_columns.max() >= 0:
                rows = np.flatnonzero((term_columns >= 0) & is_in_support)
                columns = np.broadcast_to(term_columns, self._shape).flat[rows]
                matrix += csc_array((np.full(len(rows), float(weight)), (rows, columns)), shape=matrix.shape)
        return matrix


def fit_zero_margin_face(
    hierarchy: Hierarchy, frequencies: FloatArray, fitted: FloatArray, offset: FloatArray
) -> ZeroMarginFit | None:
    """Return the fit on the cells in no zero margin, for a table `fitted` from converged IPF.

    Return None if `fitted` has a different support, or if the rank on those cells cannot be verified.
    """
    shape = hierarchy.level_counts
    has_count = (frequencies > 0).reshape(shape)
    is_in_support = np.ones(shape, bool)
    for facet in hierarchy.facets:
        is_in_support &= has_count.any(tuple(set(range(len(shape))) - set(facet)), keepdims=True)
    fitted = fitted.reshape(shape)
    if not np.array_equal(fitted > 0, is_in_support):
        return None

    basis = _NodeBasis(hierarchy, is_in_support)
    missing_nodes = np.flatnonzero(basis.is_node & ~is_in_support)
    columns = basis.build_columns(missing_nodes, is_in_support)
    # Most basis functions of missing nodes vanish on the support, and need no factorisation.
    is_nonzero = abs(columns).sum(axis=0) > 0
    if np.count_nonzero(is_nonzero) > MAX_COLUMNS:
        return None
    columns = columns[:, is_nonzero]
    factorization = find_verified_kernel((columns.T @ columns).toarray())
    if factorization is None:
        return None
    independent, factor, kernel = factorization
    independent_nodes = missing_nodes[is_nonzero][independent]
    dimension = hierarchy.coefficient_count - 1 - len(missing_nodes) + len(independent)

    log_fitted = np.log(fitted, out=np.zeros(shape), where=is_in_support) - offset.reshape(shape) * is_in_support
    if len(independent):
        residuals = (log_fitted - basis.interpolate_values(log_fitted)).ravel()
        log_fitted.flat[independent_nodes] = factor.solve((columns.T @ residuals)[independent])
    coefficients = basis.compute_coefficients(log_fitted)
    for weights in draw_probe_weights(len(missing_nodes)):
        kernel_function = np.zeros(shape)
        kernel_function.flat[missing_nodes] = weights
        kernel_function.flat[missing_nodes[is_nonzero]] = weights[is_nonzero][: len(kernel)] @ kernel
        coefficients[basis.compute_coefficients(kernel_function) != 0] = np.nan

    bound = _bound_value_outside_face(
        basis, fitted - frequencies.reshape(shape), is_in_support, independent_nodes, factor
    )
    return ZeroMarginFit(coefficients, dimension, bool((fitted[is_in_support & ~has_count] > bound).all()))


def _bound_value_outside_face(
    basis: _NodeBasis, residuals: FloatArray, is_in_support: Mask, independent_nodes: IndexArray, factor: CholeskyFactor
) -> float:
    """Return a threshold: if all cells of the support without counts have larger fitted values, it is the facial set.

    Otherwise a function f in the model is 0 on the cells with counts, between 0 and 1 on the support, and 1 on one of
    its cells. That cell's fitted value is at most the inner product of f and `residuals` (fitted minus observed), which
    is the sum over the nodes of f times their statistics. `factor` is that of the Gram matrix of `independent_nodes`.
    """
    # Adding a function that vanishes on the support makes f zero on the dependent missing nodes. Its values on the
    # independent ones solve a least-squares problem whose right side has entries of at most 1 + `norm_bound`.
    value_bounds = (basis.is_node & is_in_support).astype(float)
    if len(independent_nodes):
        right_side_norm = (1 + basis.norm_bound) * sqrt(np.count_nonzero(is_in_support))
        value_bounds.flat[independent_nodes] = right_side_norm * factor.compute_standard_deviations()

    # All partial sums of the high parts are multiples of `grid_spacing` below 2^53 times it, so they are exact.
    grid_spacing = 2.0 ** np.ceil(np.log2(2 * EPSILON * basis.norm_bound * max(1, np.abs(residuals).sum())))
    high_parts = np.trunc(residuals / grid_spacing) * grid_spacing
    low_parts = residuals - high_parts
    statistics = basis.compute_statistics(high_parts) + basis.compute_statistics(low_parts)
    addition_count = prod(residuals.shape) + basis.norm_bound
    rounding_error = addition_count * EPSILON * basis.norm_bound * np.abs(low_parts).sum()
    return _SAFETY_FACTOR * float((np.abs(statistics) * value_bounds).sum() + rounding_error * value_bounds.max())
