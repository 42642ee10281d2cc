"""Tables of numbers that are converted to expressions lazily, so that large log-linear models load quickly."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from homotopy_ml.algebra.conversion import to_expression
from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.array_types import IndexArray, NumericArray
from homotopy_ml.models.expression_table import ExpressionTable

# The column indices and the values of the nonzero entries of one row.
SparseIntegerRow = tuple[IndexArray, NumericArray]

# Doubles represent every integer below this bound exactly.
_EXACT_INTEGER_BOUND = 2**53


class _CompressedRows(NamedTuple):
    """A matrix in compressed sparse row form. `row_ends` has the end offset of each row except the last."""

    row_ends: IndexArray
    column_indices: IndexArray
    values: NumericArray


def as_machine_array(nested_entries: Any) -> NumericArray | None:
    """Return a nonempty rectangular array of booleans, integers or floats, or None if there is no exact one."""
    if not isinstance(nested_entries, np.ndarray | list | tuple):
        return None
    try:
        array = np.asarray(nested_entries)
    except ValueError:
        return None
    if array.dtype.kind not in "biuf" or array.size == 0 or array.ndim == 0:
        return None
    was_converted_to_float = array.dtype.kind == "f" and array is not nested_entries
    if not was_converted_to_float:
        return array
    # The conversion of a list that mixes floats with large integers rounds the integers.
    return array if np.abs(array).max() < _EXACT_INTEGER_BOUND else None


class NumberTable(ExpressionTable):
    """A dense table of machine numbers. `array` holds them in row-major order."""

    def __init__(self, key: str, array: NumericArray, graph: Graph) -> None:
        self.key = key
        self.shape = array.shape
        self.array = array.ravel() + 0  # copies the array, and converts booleans to integers
        self.is_zero = (self.array == 0).tolist()
        self._graph = graph

    @cached_property
    def entries(self) -> list[Expr]:  # type: ignore[override]
        return [to_expression(value, self._graph) for value in self.array.tolist()]


class SparseTable(ExpressionTable):
    """A sparse integer matrix, stored by rows."""

    def __init__(self, key: str, shape: tuple[int, ...], rows: list[SparseIntegerRow], graph: Graph) -> None:
        self.key = key
        self.shape = shape
        self.rows = rows
        self._graph = graph

    @cached_property
    def entries(self) -> list[Expr]:  # type: ignore[override]
        return list(map(self._graph.make_number, self.to_integers()))

    def to_integers(self) -> list[int]:
        matrix = np.zeros((len(self.rows), self.shape[-1]), object)
        for dense_row, (column_indices, values) in zip(matrix, self.rows):
            dense_row[column_indices] = values.tolist()
        return matrix.ravel().tolist()


def build_sparse_table(key: str, matrix: Any, graph: Graph) -> SparseTable:
    """Convert a NumPy array, a SciPy sparse matrix or any input of `ExpressionTable` to a sparse integer matrix."""
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        shape = matrix.shape
        compressed = _CompressedRows(matrix.indptr[1:-1], matrix.indices, matrix.data)
    else:
        array = as_machine_array(matrix)
        if array is None or array.ndim > 2:
            return _parse_sparse_table(key, matrix, graph)
        shape = array.shape
        compressed = _compress_rows(np.atleast_2d(array))
    with np.errstate(invalid="ignore"):
        integer_values = compressed.values.real.astype(np.int64)
    if 0 in shape or not np.array_equal(integer_values, compressed.values):
        dense_matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        return _parse_sparse_table(key, dense_matrix, graph)
    columns_by_row = np.split(compressed.column_indices, compressed.row_ends)
    values_by_row = np.split(integer_values, compressed.row_ends)
    return SparseTable(key, shape, list(zip(columns_by_row, values_by_row)), graph)


def _parse_sparse_table(key: str, matrix: Any, graph: Graph) -> SparseTable:
    """Parse each entry as an expression. This slow path accepts text and big integers, and names invalid entries."""
    table = ExpressionTable(key, matrix, graph)
    dense_rows = np.array(table.to_integer_rows(), object)
    sparse_rows: list[SparseIntegerRow] = [(np.flatnonzero(row), row[row != 0]) for row in dense_rows]
    return SparseTable(key, table.shape, sparse_rows, graph)


def _compress_rows(matrix: NumericArray) -> _CompressedRows:
    """Extract the nonzero entries of a dense `matrix`, reading it in memory order."""
    row_count = len(matrix)
    if matrix.flags.f_contiguous:
        flat_indices = np.flatnonzero(matrix.T != 0)
        column_indices, row_indices = np.divmod(flat_indices, row_count)
        row_order = np.argsort(row_indices.astype(np.min_scalar_type(row_count)), kind="stable")
        row_ends = np.cumsum(np.bincount(row_indices, minlength=row_count))[:-1]
        return _CompressedRows(row_ends, column_indices[row_order], matrix.T.take(flat_indices)[row_order])
    columns_by_row = [np.flatnonzero(row != 0) for row in matrix]
    values = np.concatenate([row[columns] for row, columns in zip(matrix, columns_by_row)])
    row_ends = np.cumsum([len(columns) for columns in columns_by_row])[:-1]
    return _CompressedRows(row_ends, np.concatenate(columns_by_row), values)
