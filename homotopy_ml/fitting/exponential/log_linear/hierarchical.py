"""A hierarchical log-linear model in terms of the margins of a table, which need no design matrix.

The model is a simplicial complex on the table's axes. Each face is an interaction term, and the facets are the maximal
faces. `level_counts` is the shape of the table, which is stored flat in row-major order.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import groupby, product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from homotopy_ml.array_types import FloatArray, IndexArray, NumericArray
from homotopy_ml.fitting.exponential.log_linear.design import ColumnBlock
from homotopy_ml.fitting.exponential.log_linear.ipf import (
    LARGE_TABLE_CELLS,
    MIN_REDUCTION_FACTOR,
    IndexedMargin,
    Margin,
)

Axes: TypeAlias = tuple[int, ...]
# For each axis, its name (or None) and the labels of its levels.
AxisLabels: TypeAlias = Sequence[tuple[str | None, Sequence[str]]]

# NumPy's broadcasting is slow if the last axis is shorter than this.
_MIN_BROADCAST_LENGTH = 32


def find_junction_order(facets: Sequence[Axes]) -> list[tuple[Axes, Axes]] | None:
    """Return pairs (facet, separator) with the running intersection property, or None if there is no such order.

    A separator is the intersection of its facet with all earlier facets, and lies in one of them. The order exists if
    and only if the model is decomposable. The method is the maximum cardinality search of Tarjan and Yannakakis.
    """
    remaining_facets = list(facets)
    visited_axes: set[int] = set()
    order: list[tuple[Axes, Axes]] = []
    while remaining_facets:
        facet = max(remaining_facets, key=lambda candidate: len(visited_axes.intersection(candidate)))
        separator = visited_axes.intersection(facet)
        if separator and not any(separator.issubset(earlier_facet) for earlier_facet, _ in order):
            return None
        order.append((facet, tuple(sorted(separator))))
        remaining_facets.remove(facet)
        visited_axes.update(facet)
    return order


def _get_broadcast_shape(axes: Axes, level_counts: Sequence[int]) -> list[int]:
    return [length if axis in axes else 1 for axis, length in enumerate(level_counts)]


def _broadcast_to_cells(values: NumericArray, axes: Axes, level_counts: Sequence[int]) -> NumericArray:
    """Return each cell's entry in `values`, which is a table on `axes`."""
    return np.broadcast_to(values.reshape(_get_broadcast_shape(axes, level_counts)), level_counts).ravel()


class _BroadcastMargin:
    """A margin that sums by BLAS and rescales by broadcasting, several times as fast as indexing on a large table."""

    def __init__(self, axes: Axes, level_counts: Sequence[int], inner_margins: Sequence[Margin]) -> None:
        self.inner_margins = inner_margins
        # Consecutive axes that are all in the margin, or all summed over, are merged into one axis.
        runs = groupby(range(len(level_counts)), axes.__contains__)
        self._merged_axes = [(is_in_margin, prod(level_counts[axis] for axis in run)) for is_in_margin, run in runs]

    def compute_sums(self, table: NumericArray) -> NumericArray:
        leading_size = 1
        for is_in_margin, length in self._merged_axes:
            if is_in_margin:
                leading_size *= length
                continue
            ones = np.ones(length, table.dtype)
            view = table.reshape(leading_size, length, -1)
            table = view[:, :, 0] @ ones if view.shape[2] == 1 else ones @ view
        return table.flatten()

    def rescale(self, table: NumericArray, ratios: NumericArray) -> None:
        shape = [length for _, length in self._merged_axes]
        ratios = ratios.reshape([length if is_in_margin else 1 for is_in_margin, length in self._merged_axes])
        # The ratios are expanded along the last few axes, which then form one long axis.
        split = max((axis for axis in range(len(shape)) if prod(shape[axis:]) >= _MIN_BROADCAST_LENGTH), default=0)
        ratios = np.broadcast_to(ratios, (*ratios.shape[:split], *shape[split:]))
        view = table.reshape(*shape[:split], -1)
        view *= ratios.reshape(*ratios.shape[:split], -1)


def _build_margin(axes: Axes, level_counts: Sequence[int], inner_margins: Sequence[Margin] = ()) -> Margin:
    if prod(level_counts) > LARGE_TABLE_CELLS:
        return _BroadcastMargin(axes, level_counts, inner_margins)
    return build_indexed_margin(axes, level_counts, inner_margins)


def build_indexed_margin(
    axes: Axes, level_counts: Sequence[int], inner_margins: Sequence[Margin] = ()
) -> IndexedMargin:
    """Return the margin on `axes`, with the index of each cell's sum."""
    size = prod(level_counts[axis] for axis in axes)
    return IndexedMargin(_broadcast_to_cells(np.arange(size), axes, level_counts), size, inner_margins)


def _build_nested_margins(facets: Sequence[Axes], level_counts: Sequence[int]) -> list[Margin]:
    """Return the margins of `facets`. On a large table they are grouped greedily under small joint margins."""
    cell_count = prod(level_counts)
    max_joint_size = cell_count // MIN_REDUCTION_FACTOR if cell_count > LARGE_TABLE_CELLS else 0
    groups: list[tuple[set[int], list[Axes]]] = []
    for facet in facets:
        for group_axes, group_facets in groups:
            if prod(level_counts[axis] for axis in group_axes.union(facet)) <= max_joint_size:
                group_axes.update(facet)
                group_facets.append(facet)
                break
        else:
            groups.append((set(facet), [facet]))

    margins = []
    for group_axes, group_facets in groups:
        axes = tuple(sorted(group_axes))
        inner_margins = []
        if len(group_facets) > 1:
            inner_facets = [tuple(map(axes.index, facet)) for facet in group_facets]
            inner_margins = _build_nested_margins(inner_facets, [level_counts[axis] for axis in axes])
        margins.append(_build_margin(axes, level_counts, inner_margins))
    return margins


def _subtract_first_levels(table: FloatArray) -> FloatArray:
    """Subtract the first level from the other levels along each axis in turn, in place. Return `table`."""
    for axis, length in enumerate(table.shape):
        view = table.reshape(prod(table.shape[:axis]), length, -1)
        view[:, 1:] -= view[:, :1]
    return table


class JunctionFactor(NamedTuple):
    """A facet and its separator, with their margins in shapes that broadcast to the table."""

    facet: Axes
    facet_sums: NumericArray
    separator: Axes
    separator_sums: NumericArray


class Hierarchy:
    """The interaction terms of a hierarchical model.

    The coefficients are contrasts with each variable's first level, sorted by order of interaction, after the
    intercept. The argument `faces` numbers the axes from 0, and `facets` numbers them from 1 as the model does.
    `junction_order` is None unless the model is decomposable.
    """

    def __init__(self, level_counts: tuple[int, ...], faces: Iterable[Axes], facets: Iterable[Sequence[int]]) -> None:
        self.level_counts = level_counts
        self.faces = sorted(faces, key=lambda face: (len(face), face))
        # An axis with one level has no contrasts, and removing it can make a facet redundant.
        axis_sets = dict.fromkeys(
            frozenset(variable - 1 for variable in facet if level_counts[variable - 1] > 1) for facet in facets
        )
        maximal_sets = [axes for axes in axis_sets if not any(axes < other for other in axis_sets)]
        self.facets = [tuple(sorted(axes)) for axes in maximal_sets] or [()]
        self.junction_order = find_junction_order(self.facets)
        self.coefficient_count = 1 + sum(prod(level_counts[axis] - 1 for axis in face) for face in self.faces)
        self._column_cache: dict[Axes, IndexArray] = {}

    @cached_property
    def margins(self) -> list[Margin]:
        """The margins of the facets. For a decomposable model they are in an order in which one IPF sweep is exact."""
        if self.junction_order:
            return [_build_margin(facet, self.level_counts) for facet, _ in self.junction_order]
        return _build_nested_margins(self.facets, self.level_counts)

    def build_column_blocks(self) -> list[ColumnBlock]:
        """Return the indicator columns of the design matrix, with one block per face."""
        blocks = []
        for face in self.faces:
            contrast_shape = [self.level_counts[axis] - 1 for axis in face]
            width = prod(contrast_shape)
            column_indices = np.arange(width, dtype=np.min_scalar_type(width)).reshape(contrast_shape)
            padded_indices = np.pad(column_indices, [(1, 0)] * len(face), constant_values=width)
            blocks.append(ColumnBlock(width, _broadcast_to_cells(padded_indices, face, self.level_counts)))
        return blocks

    def build_coefficient_names(self, axis_labels: AxisLabels) -> list[str]:
        """Return the names of all coefficients except the intercept, such as "Hair[Red]:Eye[Blue]"."""
        main_effects = []
        for axis, (axis_name, levels) in enumerate(axis_labels):
            variable_name = axis_name or f"X{axis + 1}"
            main_effects.append([f"{variable_name}[{level}]" for level in levels[1:]])
        names: list[str] = []
        for face in self.faces:
            names += map(":".join, product(*(main_effects[axis] for axis in face)))
        return names

    def _list_cells(self, axes: Axes, first_level: int) -> IndexArray:
        """Return the cells whose levels are at least `first_level` on `axes`, and 0 on the other axes."""
        cells = np.zeros((), np.intp)
        for axis in axes:
            stride = prod(self.level_counts[axis + 1 :])
            cells = np.add.outer(cells, np.arange(first_level, self.level_counts[axis]) * stride)
        return cells.ravel()

    @cached_property
    def _coefficient_cells(self) -> IndexArray:
        """For each coefficient, the cell that has its levels on its face and level 0 on the other axes."""
        return np.concatenate([self._list_cells(face, 1) for face in [(), *self.faces]])

    def _get_columns(self, face: Axes) -> IndexArray:
        """Return the index of the coefficient that corresponds to each entry of the margin on `face`."""
        if face not in self._column_cache:
            order = np.argsort(self._coefficient_cells)
            ranks = np.searchsorted(self._coefficient_cells, self._list_cells(face, 0), sorter=order)
            self._column_cache[face] = order[ranks]
        return self._column_cache[face]

    def compute_contrasts(self, face: Axes, values: FloatArray) -> FloatArray:
        """Return the coefficients of a function that depends only on the axes of `face`, and has these `values`."""
        shape = [self.level_counts[axis] for axis in face]
        coefficients = np.zeros(self.coefficient_count)
        coefficients[self._get_columns(face)] = _subtract_first_levels(values.reshape(shape).copy()).ravel()
        return coefficients

    def compute_coefficients(self, fitted: FloatArray, offset: FloatArray) -> FloatArray:
        """Return the coefficients of log(`fitted`) - `offset`, for a positive table `fitted` in the model."""
        coefficients = np.zeros(self.coefficient_count)
        for facet in self.facets:
            cells = self._list_cells(facet, 0)
            shape = [self.level_counts[axis] for axis in facet]
            predictor = np.log(fitted[cells]) - offset[cells]
            coefficients[self._get_columns(facet)] = _subtract_first_levels(predictor.reshape(shape)).ravel()
        return coefficients

    def compute_junction_factors(self, counts: NumericArray) -> list[JunctionFactor]:
        """Return the margins of `counts` on the facets and separators of a decomposable model.

        They are in reverse junction order, so that the only product of full size runs along long rows.
        """
        factors = []
        for (facet, separator), margin in zip(self.junction_order or (), self.margins):
            facet_sums = margin.compute_sums(counts).reshape(_get_broadcast_shape(facet, self.level_counts))
            separator_sums = facet_sums.sum(tuple(set(facet) - set(separator)), keepdims=True)
            factors.append(JunctionFactor(facet, facet_sums, separator, separator_sums))
        return factors[::-1]

    def multiply_factors(self, factors: Sequence[JunctionFactor], one: float | Fraction = 1.0) -> NumericArray:
        """Return the product of the conditional distributions of `factors`, in the number type of `one`."""
        # The distribution is uniform on the axes that are in no facet.
        facet_axes = set().union(*self.facets)
        uniform_size = prod(length for axis, length in enumerate(self.level_counts) if axis not in facet_axes)
        probabilities = np.array([one / uniform_size])
        for factor in factors:
            denominators = np.where(factor.separator_sums > 0, factor.separator_sums, 1)
            probabilities = probabilities * (factor.facet_sums * one / denominators)
        if uniform_size > 1:
            return np.broadcast_to(probabilities, self.level_counts).flatten()
        return probabilities.ravel()

    def fit_decomposable(self, counts: FloatArray) -> tuple[FloatArray, FloatArray, int]:
        """Return the probabilities and coefficients in closed form, and the dimension of the model on their support.

        A coefficient whose contrast involves a zero margin is not finite.
        """
        factors = self.compute_junction_factors(counts)
        coefficients = np.zeros(self.coefficient_count)
        dimension = 0
        for factor in factors:
            facet_contrasts = self.compute_contrasts(factor.facet, np.log(factor.facet_sums))
            separator_contrasts = self.compute_contrasts(factor.separator, np.log(factor.separator_sums))
            coefficients += facet_contrasts - separator_contrasts
            dimension += int(np.count_nonzero(factor.facet_sums) - np.count_nonzero(factor.separator_sums))
        return self.multiply_factors(factors), coefficients, dimension
