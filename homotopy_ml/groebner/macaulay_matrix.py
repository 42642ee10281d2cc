"""Macaulay matrices modulo a prime below 2^31. Rows are monomial multiples of polynomials, and columns are monomials.

A matrix stores the indices of its coefficients and not their values, so one matrix serves every prime. A monomial is a
row of exponents.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.array_types import IndexArray, IntegerArray, Mask
from homotopy_ml.groebner.modular_linalg import SECONDS_PER_MULTIPLICATION, subtract_multiple
from homotopy_ml.runtime.budget import WorkBudget

# The number of row combinations that are reduced together, in the innermost loop.
BATCH_SIZE = 32
# Estimated costs: of comparing two exponents, and of building a matrix, per entry and per matrix.
SECONDS_PER_COMPARISON = 4e-9
_SECONDS_PER_ENTRY = 1e-8
_SECONDS_PER_MATRIX = 3e-4

# The statuses of symbolic preprocessing. After an overflow it restarts with a capacity that is larger by this factor.
_SUCCESS, _ENTRY_OVERFLOW, _COLUMN_OVERFLOW = range(3)
_CAPACITY_GROWTH_FACTOR = 4


@cache
def _get_hash_weights(variable_count: int) -> IntegerArray:
    return np.random.default_rng(0).integers(-(2**63), 2**63, variable_count)


def hash_monomials(exponents: IntegerArray) -> IntegerArray:
    """Return random linear hashes modulo 2^64. The hash of a product is the sum of the hashes of its factors."""
    return exponents @ _get_hash_weights(exponents.shape[-1])


def argsort_monomials(exponents: IntegerArray) -> IndexArray:
    """Return the indices that sort the monomials in descending graded reverse lexicographic order."""
    return np.lexsort([*exponents.T, -exponents.sum(axis=1)])


@dataclass(frozen=True)
class SupportTable:
    """The monomials of a list of polynomials, in compressed sparse row format.

    Polynomial k has the terms `offsets[k]:offsets[k + 1]`, of which the first is the leading term. Term t has the
    monomial `exponents[monomial_indices[t]]`.
    """

    exponents: IntegerArray
    monomial_indices: IndexArray
    offsets: IndexArray

    @staticmethod
    def from_supports(supports: list[IntegerArray]) -> SupportTable:
        offsets = np.cumsum([0, *map(len, supports)])
        return SupportTable(np.vstack(supports).astype(np.int32), np.arange(offsets[-1]), offsets)

    def append_polynomials(self, monomials: IntegerArray, has_term: Mask) -> SupportTable:
        """Return a table with a further polynomial per row of `has_term`, which has one column per monomial."""
        return SupportTable(
            np.vstack([self.exponents, monomials]),
            np.append(self.monomial_indices, len(self.exponents) + np.nonzero(has_term)[1]),
            np.append(self.offsets, self.offsets[-1] + has_term.sum(axis=1).cumsum()),
        )

    @property
    def leading_monomials(self) -> IntegerArray:
        return self.exponents[self.monomial_indices[self.offsets[:-1]]]


@register_jitable(_nrt=False)
def is_divisor(divisors: IntegerArray, i: int, multiples: IntegerArray, j: int) -> bool:
    """Return whether the monomial `divisors[i]` divides `multiples[j]`. Further columns of `multiples` are ignored."""
    k = 0
    while k < divisors.shape[1] and divisors[i, k] <= multiples[j, k]:
        k += 1
    return k == divisors.shape[1]


@Kernel
def _run_symbolic_preprocessing(
    supports: tuple, basis: tuple, rows: tuple, row_count: int, columns: tuple, hash_table: IndexArray
) -> tuple[int, int, int]:
    """Fill in the columns of the first `row_count` rows, and add a reducer row for each reducible column, recursively.

    Returns a status and the final numbers of rows and columns. `hash_table` maps hashes to columns by linear probing.
    Its length is a power of two, and -1 marks an empty bucket.
    """
    exponents, monomial_hashes, monomial_indices, term_offsets = supports
    leading_monomials, leading_hashes, basis_indices = basis
    polynomial_indices, multipliers, multiplier_hashes, row_offsets, entry_columns = rows
    column_monomials, column_hashes, reducer_rows = columns
    variable_count = multipliers.shape[1]
    bucket_mask = len(hash_table) - 1
    row = 0
    column_count = 0
    entry_count = 0
    while row < row_count:
        term_start = term_offsets[polynomial_indices[row]]
        term_stop = term_offsets[polynomial_indices[row] + 1]
        if entry_count + term_stop - term_start > len(entry_columns):
            return _ENTRY_OVERFLOW, row_count, column_count
        if column_count + term_stop - term_start > len(column_monomials):
            return _COLUMN_OVERFLOW, row_count, column_count
        for term in range(term_start, term_stop):
            monomial = monomial_indices[term]
            column_hash = monomial_hashes[monomial] + multiplier_hashes[row]
            bucket = (column_hash >> 24) & bucket_mask
            while hash_table[bucket] >= 0 and column_hashes[hash_table[bucket]] != column_hash:
                bucket = (bucket + 1) & bucket_mask
            if hash_table[bucket] < 0:
                column = column_count
                column_count += 1
                hash_table[bucket] = column
                column_hashes[column] = column_hash
                reducer_rows[column] = -1
                for k in range(variable_count):
                    column_monomials[column, k] = exponents[monomial, k] + multipliers[row, k]
                for i in range(len(leading_monomials)):
                    if is_divisor(leading_monomials, i, column_monomials, column):
                        polynomial_indices[row_count] = basis_indices[i]
                        multiplier_hashes[row_count] = column_hash - leading_hashes[i]
                        for k in range(variable_count):
                            multipliers[row_count, k] = column_monomials[column, k] - leading_monomials[i, k]
                        reducer_rows[column] = row_count
                        row_count += 1
                        break
            entry_columns[entry_count] = hash_table[bucket]
            entry_count += 1
        row += 1
        row_offsets[row] = entry_count
    return _SUCCESS, row_count, column_count


@Kernel
def _reduce_combinations(
    sums: IntegerArray, weights: IntegerArray, rows: tuple, reducer_rows: Any, coefficients: Any, prime: int
) -> None:
    """Subtract the weighted input rows from `sums`, and then eliminate the reducible columns from left to right.

    `sums` has the shape (columns, combinations). `weights` has one row per input row, and a last row of work space.
    """
    coefficient_offsets, row_offsets, entry_columns = rows
    input_row_count = len(weights) - 1
    for step in range(input_row_count + len(sums)):
        if step < input_row_count:
            row = step
            factors = weights[step]
        else:
            column = step - input_row_count
            row = reducer_rows[column]
            factors = weights[input_row_count]
            for j in range(len(factors)):
                sums[column, j] %= prime
                factors[j] = sums[column, j]
        has_nonzero_factor = False
        for j in range(len(factors)):
            has_nonzero_factor |= factors[j] != 0
        if has_nonzero_factor and row >= 0:
            for k in range(row_offsets[row + 1] - row_offsets[row]):
                target = sums[entry_columns[row_offsets[row] + k]]
                subtract_multiple(target, coefficients[coefficient_offsets[row] + k], factors, prime * prime)


@dataclass(frozen=True)
class _SparsityPattern:
    """The result of symbolic preprocessing, with the columns in the order of their discovery.

    Row r is a multiple of the polynomial `polynomial_indices[r]`, and its entries are in the columns
    `entry_columns[row_offsets[r]:row_offsets[r + 1]]`. `reducer_rows` has -1 for a column without a reducer.
    """

    polynomial_indices: IndexArray
    row_offsets: IndexArray
    entry_columns: IndexArray
    column_monomials: IntegerArray
    reducer_rows: IndexArray


def _estimate_column_work(variable_count: int, basis_size: int) -> float:
    """Return the cost of one column, in entries: its exponents, and the search for a reducer in half of the basis."""
    return 3 * variable_count + basis_size / 2


def _compute_sparsity_pattern(
    supports: SupportTable,
    basis_indices: IndexArray,
    input_indices: IndexArray,
    input_multipliers: IntegerArray,
    budget: WorkBudget,
) -> _SparsityPattern:
    """Run symbolic preprocessing with growing arrays until they suffice, because a kernel cannot allocate."""
    input_row_count, variable_count = input_multipliers.shape
    leading_monomials = supports.leading_monomials[basis_indices]
    support_arrays = supports.exponents, hash_monomials(supports.exponents), supports.monomial_indices, supports.offsets
    basis_arrays = leading_monomials, hash_monomials(leading_monomials), basis_indices
    column_capacity = 2 ** max(12, len(supports.exponents).bit_length() + 2)
    entry_capacity = 2 ** max(16, len(supports.monomial_indices).bit_length() + 3)
    column_work = _estimate_column_work(variable_count, len(basis_indices))
    while True:
        # The previous capacity is known to be needed.
        min_work = (entry_capacity + column_capacity * column_work) / _CAPACITY_GROWTH_FACTOR
        memory_bytes = column_capacity * (50 + 8 * variable_count) + 4 * entry_capacity
        budget.require(min_work * _SECONDS_PER_ENTRY, memory_bytes)

        row_capacity = input_row_count + column_capacity
        polynomial_indices, multiplier_hashes, row_offsets = np.zeros((3, row_capacity + 1), np.int64)
        multipliers = np.zeros((row_capacity, variable_count), np.int32)
        entry_columns = np.zeros(entry_capacity, np.int32)
        polynomial_indices[:input_row_count] = input_indices
        multipliers[:input_row_count] = input_multipliers
        multiplier_hashes[:input_row_count] = hash_monomials(input_multipliers)
        column_monomials = np.zeros((column_capacity, variable_count), np.int32)
        column_hashes, reducer_rows = np.zeros((2, column_capacity), np.int64)
        status, row_count, column_count = _run_symbolic_preprocessing.get_dispatcher()(
            support_arrays,
            basis_arrays,
            (polynomial_indices, multipliers, multiplier_hashes, row_offsets, entry_columns),
            input_row_count,
            (column_monomials, column_hashes, reducer_rows),
            np.full(2 * column_capacity, -1, np.int32),
        )
        if status == _ENTRY_OVERFLOW:
            entry_capacity *= _CAPACITY_GROWTH_FACTOR
        elif status == _COLUMN_OVERFLOW:
            column_capacity *= _CAPACITY_GROWTH_FACTOR
        else:
            return _SparsityPattern(
                polynomial_indices=polynomial_indices[:row_count],
                row_offsets=row_offsets[: row_count + 1].copy(),
                entry_columns=entry_columns[: row_offsets[row_count]],
                column_monomials=column_monomials[:column_count],
                reducer_rows=reducer_rows[:column_count],
            )


class MacaulayMatrix:
    """Input rows, and the multiples of basis polynomials that reduce them to their normal forms.

    Input row r is the monomial `multipliers[r]` times the polynomial `polynomial_indices[r]` of `supports`. The
    polynomials at `basis_indices` must be monic. `remainder_monomials` lists, in descending order, the columns that no
    leading monomial divides. `seconds_per_remainder` is the estimated cost of reducing one combination of input rows.
    """

    def __init__(
        self,
        supports: SupportTable,
        basis_indices: IndexArray,
        polynomial_indices: IndexArray,
        multipliers: IntegerArray,
        budget: WorkBudget,
    ) -> None:
        self.input_row_count, variable_count = multipliers.shape
        pattern = _compute_sparsity_pattern(supports, basis_indices, polynomial_indices, multipliers, budget)
        entry_count = pattern.row_offsets[-1]
        column_count = len(pattern.column_monomials)
        work = entry_count + column_count * _estimate_column_work(variable_count, len(basis_indices))
        memory_bytes = 4 * (entry_count + column_count * (variable_count + 6))
        budget.spend(_SECONDS_PER_MATRIX + _SECONDS_PER_ENTRY * work, memory_bytes)

        column_order = argsort_monomials(pattern.column_monomials)
        sorted_column_indices = np.argsort(column_order).astype(np.int32)
        coefficient_offsets = supports.offsets[pattern.polynomial_indices]
        self._rows = coefficient_offsets, pattern.row_offsets, sorted_column_indices[pattern.entry_columns]
        self._reducer_rows = pattern.reducer_rows[column_order]
        self.remainder_monomials = pattern.column_monomials[column_order[self._reducer_rows < 0]]
        self.seconds_per_remainder = SECONDS_PER_MULTIPLICATION * (entry_count + 10 * column_count)

    def reduce_combinations(self, weights: IntegerArray, coefficients: IntegerArray, prime: int) -> IntegerArray:
        """Return the remainder of each linear combination of the input rows.

        `weights` has the shape (input rows, combinations), and the result (combinations, `remainder_monomials`).
        `coefficients` has one entry per term of the support table.
        """
        sums = np.zeros((len(self._reducer_rows), weights.shape[1]), np.int64)
        negated_weights = -weights % prime
        padded_weights = np.vstack([negated_weights, negated_weights[:1]])
        _reduce_combinations.get_dispatcher()(sums, padded_weights, self._rows, self._reducer_rows, coefficients, prime)
        return sums[self._reducer_rows < 0].T

    def reduce_rows(self, coefficients: IntegerArray, prime: int, budget: WorkBudget) -> IntegerArray:
        """Return the remainder of each input row, with the shape (input rows, `remainder_monomials`)."""
        batch_size = 2 * BATCH_SIZE
        batches = []
        for start in range(0, self.input_row_count, batch_size):
            budget.poll_cancellation()
            weights = np.eye(self.input_row_count, min(batch_size, self.input_row_count - start), -start, np.int64)
            batches.append(self.reduce_combinations(weights, coefficients, prime))
        return np.vstack(batches)
