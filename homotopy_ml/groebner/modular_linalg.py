"""Dense linear algebra modulo a prime below 2^31. Converting to FLINT's matrices would cost more than the work."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.array_types import IntegerArray

# The estimated cost of one modular multiply-add.
SECONDS_PER_MULTIPLICATION = 5e-10


@register_jitable(_nrt=False)
def subtract_multiple(target: Any, factor: int, source: Any, prime_squared: int) -> None:
    """Subtract `factor * source` from `target`. Entries stay in [0, `prime_squared`), which needs no division."""
    for k in range(len(target)):
        difference = target[k] - np.int64(np.uint64(np.uint32(factor)) * np.uint64(np.uint32(source[k])))
        # The arithmetic shift gives all ones for a negative difference, and otherwise zero.
        target[k] = difference + ((difference >> 63) & prime_squared)


@Kernel
def _accumulate_product(result: IntegerArray, left: IntegerArray, right: IntegerArray, prime: int) -> None:
    for i in range(len(left)):
        for k in range(len(right)):
            if left[i, k] != 0:
                subtract_multiple(result[i], prime - left[i, k], right[k], prime * prime)


def multiply_matrices(left: IntegerArray, right: IntegerArray, prime: int) -> IntegerArray:
    """Return `left @ right` modulo `prime`, for entries in [0, `prime`). A sparse `left` and wide `right` are best."""
    result = np.zeros((len(left), right.shape[1]), np.int64)
    _accumulate_product.get_dispatcher()(result, np.ascontiguousarray(left), np.ascontiguousarray(right), prime)
    return result % prime


@Kernel
def _reduce_row(matrix: IntegerArray, pivot_columns: IntegerArray, row: int, start: int, stop: int, prime: int) -> None:
    """Eliminate the entries of `row` in the pivot columns of the rows `start:stop`, and reduce it modulo `prime`."""
    for pivot_row in range(start, stop):
        column = pivot_columns[pivot_row]
        factor = matrix[row, column] % prime
        if factor != 0:
            subtract_multiple(matrix[row, column:], factor, matrix[pivot_row, column:], prime * prime)
    for column in range(matrix.shape[1]):
        matrix[row, column] %= prime


class EchelonForm:
    """The row echelon form modulo `prime` of a matrix whose rows are added in batches."""

    def __init__(self, column_count: int, prime: int) -> None:
        self.prime = prime
        self.rank = 0
        self._rows = np.zeros((0, column_count), np.int64)
        self._pivot_columns = np.zeros(column_count, np.int64)

    def add_rows(self, rows: IntegerArray) -> IntegerArray:
        """Add `rows` to the matrix, and return the new rows of the echelon form."""
        previous_rank = self.rank
        reduce_row = _reduce_row.get_dispatcher()
        if previous_rank + len(rows) > len(self._rows):
            self._rows = np.resize(self._rows, (2 * previous_rank + len(rows), rows.shape[1]))
        for input_row in rows[rows.any(axis=1)]:
            row = self._rows[self.rank]
            row[:] = input_row
            reduce_row(self._rows, self._pivot_columns, self.rank, 0, self.rank, self.prime)
            nonzero_columns = row.nonzero()[0]
            if len(nonzero_columns):
                pivot_column = nonzero_columns[0]
                row *= pow(int(row[pivot_column]), -1, self.prime)
                row %= self.prime
                self._pivot_columns[self.rank] = pivot_column
                self.rank += 1
        return self._rows[previous_rank : self.rank]

    def compute_reduced_rows(self) -> IntegerArray:
        """Return the nonzero rows of the reduced row echelon form."""
        reduce_row = _reduce_row.get_dispatcher()
        for row in range(self.rank - 2, -1, -1):
            reduce_row(self._rows, self._pivot_columns, row, row + 1, self.rank, self.prime)
        return self._rows[np.argsort(self._pivot_columns[: self.rank])]

    def compute_null_vector(self, free_values: IntegerArray) -> IntegerArray:
        """Return the vector in the null space that equals `free_values` outside the pivot columns."""
        vector = free_values.copy()
        for row, column in zip(self._rows[: self.rank][::-1], self._pivot_columns[: self.rank][::-1]):
            vector[column] = (vector[column] - (row * vector % self.prime).sum()) % self.prime
        return vector
