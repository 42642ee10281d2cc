"""The design matrix of a log-linear model. It has one row per cell, and its first column is all ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from homotopy_ml.array_types import FloatArray, IndexArray, NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.numeric_tables import SparseIntegerRow

# A Gram matrix with this many columns takes about a gigabyte.
MAX_COLUMNS = 12_000
# A Gram matrix that takes fewer multiplications than this is always computed from the dense design.
SMALL_GRAM_MULTIPLICATIONS = 10**6
# The entries of a dense design that is cached, or of one batch of its rows.
_MAX_DENSE_ENTRIES = 4_000_000
# The entries of a dense design that is built for one QR factorisation.
_MAX_ROOT_ENTRIES = 10**8
# A pair of column blocks costs one pass over the cells. In that time BLAS multiplies about this many columns squared.
_BREAK_EVEN_BLOCK_WIDTH = 10


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """`width` adjacent columns of a design matrix, with at most one nonzero entry per cell.

    `column_indices` holds the column of each cell's entry, or `width` if it has none. `values` holds those entries,
    which are nonnegative integers. It is None if all are 0 or 1.
    """

    width: int
    column_indices: IndexArray
    values: NumericArray | None = None

    def multiply_by_values(self, weights: NumericArray) -> NumericArray:
        """Multiply each cell's weight by its entry. The weights are doubles or Python objects."""
        if self.values is None:
            return weights
        return weights * self.values.astype(object if weights.dtype == object else float)

    def select_cells(self, cells: IndexArray | slice) -> "ColumnBlock":
        values = None if self.values is None else self.values[cells]
        return ColumnBlock(self.width, self.column_indices[cells], values)


def sum_by_index(indices: IndexArray, weights: NumericArray, size: int) -> NumericArray:
    """Return the sum of the `weights` at each index below `size`. They may be doubles, fractions or mpmath numbers."""
    if weights.dtype != object:
        return np.bincount(indices, weights, size)
    totals = np.zeros(size, object)
    np.add.at(totals, indices, weights)
    return totals


def build_column_blocks(rows: Sequence[SparseIntegerRow], cell_count: int) -> tuple[list[ColumnBlock], FloatArray]:
    """Group the sparse rows of a toric model's matrix, which are the design's columns, into blocks.

    Return the blocks, and the minimum of each row, which has been subtracted from it.
    """
    blocks = []
    shifts = []
    # The block under construction. The index -1 marks a cell that has no entry yet.
    width = 0
    column_indices = np.full(cell_count, -1)
    values = None
    for cells, entries in rows:
        shift = int(entries.min()) if len(cells) == cell_count else int(entries.min(initial=0))
        if shift:
            dense_row = np.zeros(cell_count, entries.dtype)
            dense_row[cells] = entries
            cells = np.flatnonzero(dense_row != shift)
            entries = dense_row[cells] - shift
        overlaps_block = column_indices[cells].max(initial=-1) >= 0
        if overlaps_block:
            blocks.append(ColumnBlock(width, np.where(column_indices < 0, width, column_indices), values))
            width = 0
            column_indices = np.full(cell_count, -1)
            values = None
        if values is None and entries.max(initial=1) > 1:
            values = np.where(column_indices >= 0, 1, 0).astype(entries.dtype)
        if values is not None:
            values[cells] = entries
        column_indices[cells] = width
        width += 1
        shifts.append(shift)
    blocks.append(ColumnBlock(width, np.where(column_indices < 0, width, column_indices), values))
    return blocks, np.array(shifts, float)


class DesignMatrix:
    """The matrix X of shape (`cell_count`, `column_count`): a column of ones, followed by `blocks`."""

    def __init__(self, blocks: Sequence[ColumnBlock], cell_count: int) -> None:
        self.blocks = blocks
        self.cell_count = cell_count
        block_boundaries = list(accumulate((block.width for block in blocks), initial=1))
        self._block_starts = block_boundaries[:-1]
        self.column_count = block_boundaries[-1]
        self.is_binary = all(block.values is None for block in blocks)
        has_narrow_blocks = self.column_count <= _BREAK_EVEN_BLOCK_WIDTH * len(blocks)
        self._is_dense_faster = has_narrow_blocks or cell_count * self.column_count**2 < SMALL_GRAM_MULTIPLICATIONS

    def select_cells(self, cells: IndexArray) -> "DesignMatrix":
        """Return the rows of `cells`, which must be strictly increasing."""
        if len(cells) == self.cell_count:
            return self
        return DesignMatrix([block.select_cells(cells) for block in self.blocks], len(cells))

    def to_dense(self, cells: slice = slice(None), dtype: type = float) -> NumericArray:
        """Return the rows of `cells` as a dense array."""
        ones: NumericArray = np.ones(len(range(self.cell_count)[cells]), dtype)
        columns: NumericArray = np.zeros((self.column_count, len(ones)), dtype)
        columns[0] = ones
        for start, full_block in zip(self._block_starts, self.blocks):
            block = full_block.select_cells(cells)
            indicators = block.column_indices == np.arange(block.width)[:, None]
            columns[start : start + block.width] = np.where(indicators, block.multiply_by_values(ones), 0)
        return columns.T

    @cached_property
    def dense(self) -> FloatArray | None:
        """The dense matrix, or None if it is too large or the blocks are faster."""
        if self._is_dense_faster and self.cell_count * self.column_count <= _MAX_DENSE_ENTRIES:
            return self.to_dense()
        return None

    def multiply(self, coefficients: NumericArray) -> NumericArray:
        """Return the linear predictor X `coefficients`, with one entry per cell."""
        if self.dense is not None and coefficients.dtype != object:
            return self.dense @ coefficients
        predictor = np.full(self.cell_count, coefficients[0], coefficients.dtype)
        for start, block in zip(self._block_starts, self.blocks):
            padded_coefficients = np.append(coefficients[start : start + block.width], 0)
            predictor += block.multiply_by_values(padded_coefficients[block.column_indices])
        return predictor

    def compute_statistics(self, table: NumericArray) -> NumericArray:
        """Return the sufficient statistics X' `table`, with one entry per column."""
        if self.dense is not None and table.dtype != object:
            return table @ self.dense
        block_statistics = [
            sum_by_index(block.column_indices, block.multiply_by_values(table), block.width + 1)[:-1]
            for block in self.blocks
        ]
        return np.concatenate([[table.sum()], *block_statistics])

    def compute_gram(self, weights: FloatArray) -> FloatArray:
        """Return X' diag(`weights`) X. Raise InputError if it has more than MAX_COLUMNS columns."""
        if self.dense is not None:
            root = self.dense.T * np.sqrt(weights)
            return root @ root.T
        if self.column_count > MAX_COLUMNS:
            raise InputError(
                f"the model has {self.column_count - 1:,} parameters, and these data or options need a dense matrix of "
                f"that size. The limit is {MAX_COLUMNS:,}."
            )
        if self._is_dense_faster:
            return self._compute_gram_by_batches(weights)
        return self._compute_gram_by_blocks(weights)

    def _compute_gram_by_batches(self, weights: FloatArray) -> FloatArray:
        gram = np.zeros((self.column_count, self.column_count))
        batch_size = _MAX_DENSE_ENTRIES // self.column_count
        for first_cell in range(0, self.cell_count, batch_size):
            cells = slice(first_cell, first_cell + batch_size)
            root = self.to_dense(cells).T * np.sqrt(weights[cells])
            gram += root @ root.T
        return gram

    def _compute_gram_by_blocks(self, weights: FloatArray) -> FloatArray:
        """Compute the product of each pair of blocks as a weighted cross-tabulation of their column indices."""
        gram = np.zeros((self.column_count, self.column_count))
        gram[0] = gram[:, 0] = self.compute_statistics(weights)
        for block_index, (start, block) in enumerate(zip(self._block_starts, self.blocks)):
            block_weights = block.multiply_by_values(weights)
            diagonal = np.arange(start, start + block.width)
            squares = block.multiply_by_values(block_weights)
            gram[diagonal, diagonal] = np.bincount(block.column_indices, squares, block.width + 1)[:-1]
            rows = slice(start, start + block.width)
            for other_start, other in zip(self._block_starts[:block_index], self.blocks):
                pair_indices = np.multiply(block.column_indices, other.width + 1, dtype=np.intp) + other.column_indices
                pair_count = (block.width + 1) * (other.width + 1)
                pair_sums = np.bincount(pair_indices, other.multiply_by_values(block_weights), pair_count)
                columns = slice(other_start, other_start + other.width)
                gram[rows, columns] = pair_sums.reshape(block.width + 1, -1)[:-1, :-1]
                gram[columns, rows] = gram[rows, columns].T
        return gram

    def compute_gram_root(self, weights: FloatArray, columns: IndexArray) -> FloatArray | None:
        """Return the `columns` of diag(`weights`)^(1/2) X, or None if the dense matrix is too large."""
        if self.cell_count * self.column_count > _MAX_ROOT_ENTRIES:
            return None
        return self.to_dense()[:, columns] * np.sqrt(weights)[:, None]
