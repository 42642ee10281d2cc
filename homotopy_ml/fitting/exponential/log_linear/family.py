"""A toric model with a positive scaling as an exponential family, with the structures that all its fits share."""

from collections.abc import Sequence
from functools import cached_property
from math import log, prod
from weakref import WeakKeyDictionary

import numpy as np

from homotopy_ml.algebra.expression import RATIONAL
from homotopy_ml.array_types import FloatArray, IndexArray, Mask
from homotopy_ml.fitting.exponential.log_linear.design import DesignMatrix, build_column_blocks
from homotopy_ml.fitting.exponential.log_linear.facial_set import ColumnSpace, Face, find_facial_set
from homotopy_ml.fitting.exponential.log_linear.hierarchical import AxisLabels, Hierarchy
from homotopy_ml.fitting.exponential.log_linear.ipf import Margin, build_block_margins
from homotopy_ml.models.numeric_tables import NumberTable, SparseTable
from homotopy_ml.models.toric import ToricModel

_FAMILY_CACHE: WeakKeyDictionary[ToricModel, "ToricFamily"] = WeakKeyDictionary()
# The design entries of all cached faces of a family. Each face is charged the second value in addition to its rows.
_MAX_CACHED_ENTRIES = 1_000_000
_FACE_OVERHEAD_ROWS = 200


def has_positive_scaling(model: ToricModel) -> bool:
    """Return whether the scaling is real and, except in structural zeros, positive. Then the likelihood is concave."""
    scaling = model.tables.get("scaling")
    if scaling is None or isinstance(scaling, NumberTable):
        return True
    return all(entry.op == RATIONAL and entry.value >= 0 for entry in scaling.entries)


def get_family(model: ToricModel) -> "ToricFamily":
    """Return the cached exponential family of a model with a positive scaling."""
    if model not in _FAMILY_CACHE:
        _FAMILY_CACHE[model] = ToricFamily(model)
    return _FAMILY_CACHE[model]


class ToricFamily:
    """The distributions with log p = `offset` + `design` times coefficients, on `cells`.

    `hierarchy` is None if the model is given by a matrix. `row_shifts` holds the constants that were subtracted from
    the rows of that matrix, which affects only the intercept. `is_complete` means that there are no structural zeros.
    """

    def __init__(self, model: ToricModel) -> None:
        self.shape = model.shape
        self.scaling = model.tables.get("scaling")
        self.is_complete = not (self.scaling and any(self.scaling.is_zero))
        self.hierarchy = None
        matrix = model.tables.get("matrix")
        if isinstance(matrix, SparseTable):
            self._blocks, self.row_shifts = build_column_blocks(matrix.rows, prod(self.shape))
            self.coefficient_count = 1 + len(self.row_shifts)
        else:
            self.hierarchy = Hierarchy(
                tuple(model.tables["levels"].to_integers()), model.faces, model.settings["facets"]
            )
            self.coefficient_count = self.hierarchy.coefficient_count
            self.row_shifts = np.zeros(self.coefficient_count - 1)
        self._face_cache: dict[bytes, Face] = {}
        self._cached_axis_labels: AxisLabels | None = None
        self._cached_names: list[str] = []

    @cached_property
    def cells(self) -> IndexArray:
        """The flat indices of the cells that are not structural zeros."""
        if self.scaling:
            return np.flatnonzero(~np.array(self.scaling.is_zero))
        return np.arange(prod(self.shape))

    @cached_property
    def offset(self) -> FloatArray:
        """The logarithm of the scaling on `cells`."""
        if isinstance(self.scaling, NumberTable):
            return np.log(self.scaling.array[self.cells], dtype=float)
        if self.scaling:
            return np.array(
                [log(value.numerator) - log(value.denominator) for value in self.scaling.to_rationals() if value]
            )
        return np.broadcast_to(0.0, prod(self.shape))

    @cached_property
    def has_binary_design(self) -> bool:
        """Whether each sufficient statistic is an unweighted sum of counts."""
        return bool(self.hierarchy) or all(block.values is None for block in self._blocks)

    @cached_property
    def design(self) -> DesignMatrix:
        """The design matrix on `cells`."""
        blocks = self.hierarchy.build_column_blocks() if self.hierarchy else self._blocks
        return DesignMatrix(blocks, prod(self.shape)).select_cells(self.cells)

    @cached_property
    def full_face(self) -> Face:
        """The face of all `cells`. Its basis omits the columns that earlier ones span, whose coefficients are 0."""
        return Face(np.arange(len(self.cells)), ColumnSpace(self.design, np.arange(self.coefficient_count)))

    @cached_property
    def margins(self) -> Sequence[Margin]:
        """The margins for IPF. They act on the entire table, including structural zeros."""
        return self.hierarchy.margins if self.hierarchy else build_block_margins(self._blocks)

    def get_face(self, has_count: Mask) -> Face:
        """Return the cached facial set for data that are positive on these `cells`."""
        if has_count.all():
            return self.full_face
        key = has_count.tobytes()
        if key not in self._face_cache:
            entries_per_face = (len(self.cells) + _FACE_OVERHEAD_ROWS) * self.coefficient_count
            if len(self._face_cache) * entries_per_face > _MAX_CACHED_ENTRIES:
                self._face_cache.clear()
            self._face_cache[key] = self._build_face(has_count)
        return self._face_cache[key]

    def _build_face(self, has_count: Mask) -> Face:
        column_space = self.full_face.column_space
        cells = np.flatnonzero(find_facial_set(column_space, has_count))
        if len(cells) == len(has_count):
            return self.full_face
        return Face(cells, ColumnSpace(self.design.select_cells(cells), column_space.basis))

    def get_coefficient_names(self, axis_labels: AxisLabels) -> list[str]:
        """Return the names of all coefficients except the intercept. The most recent names are cached."""
        if self._cached_axis_labels != axis_labels:
            self._cached_names = self._build_coefficient_names(axis_labels)
            self._cached_axis_labels = axis_labels
        return self._cached_names

    def _build_coefficient_names(self, axis_labels: AxisLabels) -> list[str]:
        if not self.hierarchy:
            return [f"theta{index}" for index in range(1, self.coefficient_count)]
        if len(axis_labels) != len(self.hierarchy.level_counts):
            # The model has one variable, and the scaling has given it the shape of a table.
            axis_labels = [(None, [str(level + 1) for level in range(prod(self.shape))])]
        return self.hierarchy.build_coefficient_names(axis_labels)
