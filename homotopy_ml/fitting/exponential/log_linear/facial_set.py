"""The facial set of a log-linear model: the cells of the smallest face of the marginal polytope that contains the data.

The extended estimate is positive exactly on those cells. A cell is outside the facial set if some linear combination of
the design's columns is zero on the cells with positive counts, nonnegative everywhere, and positive on that cell.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.pivots import find_pivots
from homotopy_ml.arithmetic.conversions import to_object_array
from homotopy_ml.array_types import FloatArray, IndexArray, IntegerArray, Mask, NumericArray, ObjectArray
from homotopy_ml.fitting.exact_matrices import to_fmpz_matrix
from homotopy_ml.fitting.exponential.cholesky import CholeskyFactor, factorize_gram, find_independent_columns
from homotopy_ml.fitting.exponential.log_linear.design import DesignMatrix
from homotopy_ml.fitting.exponential.log_linear.ipf import LARGE_TABLE_CELLS
from homotopy_ml.fitting.exponential.log_linear.nonnegative_support import find_nonnegative_support

# A linear program with more matrix entries than this is first reduced by Newton's method.
_LARGE_PROGRAM_ENTRIES = 50_000
# Doubles represent all integers below this value.
_MAX_EXACT_DOUBLE = 2**53
# An error bound below 1 proves that the factorised columns are independent. This value leaves a safety margin.
_MAX_FACTORIZATION_ERROR = 0.1
# A kernel from doubles is rounded to fractions within these limits, and is then checked exactly.
_MAX_DENOMINATOR = 10**4
_ROUNDING_TOLERANCE = 1e-6
# Each of these random combinations of the kernel is zero by accident with a probability of at most 2^-20.
_PROBE_COUNT = 3
_PROBE_RANGE = 2**20
# The attempts to find the rank on a random subset of the cells, before all cells are used.
_MAX_SAMPLING_ROUNDS = 3

# Limits for the Newton iteration that finds cells of the facial set. Changes are those of a cell's logarithm.
_MAX_NEWTON_STEPS = 40
_MAX_LOG_INCREASE = 2
_MAX_LOG_DECREASE = 30
_CONVERGED_CHANGE = 0.05
# The logarithm of a cell outside the facial set decreases by about 1 per step. This is halfway to that change.
_DIVERGING_CHANGE = -0.5


class ColumnSpace:
    """The span of some `columns` of a design matrix, with an exact basis and kernel.

    `basis` holds the leftmost of those columns that span the others. Each row of `kernel` holds the integer
    coefficients, one per column of `design`, of a combination that vanishes on all cells.
    """

    def __init__(self, design: DesignMatrix, columns: IndexArray) -> None:
        self.design = design
        self._columns = columns
        sample_size = 8 * len(columns) + 500
        if design.cell_count > LARGE_TABLE_CELLS and design.is_binary and design.cell_count > 4 * sample_size:
            # A random subset of the cells usually has the same rank. Cells on which its kernel is nonzero are added.
            generator = np.random.default_rng(0)
            cells = np.unique(generator.integers(design.cell_count, size=sample_size))
            for _ in range(_MAX_SAMPLING_ROUNDS):
                self._factorize_cells(cells)
                missed_cells = self.find_cells_outside(design)
                if not missed_cells.size:
                    return
                cells = np.union1d(cells, generator.permutation(missed_cells)[:sample_size])
        self._factorize_cells(np.arange(design.cell_count))

    def _factorize_cells(self, cells: IndexArray) -> None:
        """Compute `basis`, `kernel` and the Cholesky factor of the basis from the rows of `cells`."""
        design = self.design.select_cells(cells)
        columns = self._columns
        ones = np.ones(len(cells))
        gram = design.compute_gram(ones)
        if len(columns) != design.column_count:
            gram = gram[columns][:, columns]
        factorization = find_verified_kernel(gram)
        kernel: NumericArray
        if factorization is not None:
            independent, self._factor, kernel = factorization
        else:
            independent, kernel = _compute_exact_kernel(gram, design, columns)
            self._factor = factorize_gram(
                gram[independent][:, independent], lambda: design.compute_gram_root(ones, columns[independent])
            )
        self._factorized_cells = cells
        self._factorized_design = design
        self.basis: IndexArray = columns[independent]
        self.kernel: NumericArray = np.zeros((len(kernel), design.column_count), kernel.dtype)
        self.kernel[:, columns] = kernel

    def find_cells_outside(self, design: DesignMatrix) -> IndexArray:
        """Return the cells of `design` on which a kernel vector is nonzero, tested by random combinations."""
        is_outside = np.zeros(design.cell_count, bool)
        if len(self.kernel):
            weights = draw_probe_weights(len(self.kernel))
            if self.kernel.dtype == object or not (weights @ np.abs(self.kernel)).max() < _MAX_EXACT_DOUBLE:
                probes = weights.astype(object) @ _to_integers(self.kernel)
            else:
                probes = weights @ self.kernel
            for probe in probes:
                is_outside |= _multiply_exactly(design, probe) != 0
        return np.flatnonzero(is_outside)

    def compute_coefficients(self, values: FloatArray) -> FloatArray:
        """Return the coefficients of a vector in the span, by the normal equations and one refinement step."""
        design = self._factorized_design
        values = values[self._factorized_cells]
        coefficients = np.zeros(design.column_count)
        for _ in range(2):
            residual = design.compute_statistics(values - design.multiply(coefficients))
            coefficients[self.basis] += self._factor.solve(residual[self.basis])
        return coefficients


def draw_probe_weights(vector_count: int) -> IntegerArray:
    """Return rows of random integer weights, for combinations that reveal the support of `vector_count` vectors."""
    return np.random.default_rng(0).integers(_PROBE_RANGE, size=(_PROBE_COUNT, vector_count))


def find_verified_kernel(gram: FloatArray) -> tuple[IndexArray, CholeskyFactor, FloatArray] | None:
    """Return the leftmost independent columns of the integer matrix `gram`, their Cholesky factor, and the kernel.

    An error bound proves the independence, and the kernel is checked exactly. Return None if doubles do not suffice.
    """
    if not gram.max(initial=0) < _MAX_EXACT_DOUBLE:
        return None
    independent, factor = find_independent_columns(gram)
    if not factor.bound_error() < _MAX_FACTORIZATION_ERROR:
        return None
    dependent = np.delete(np.arange(len(gram)), independent)
    kernel = _round_kernel(gram, independent, factor.solve(gram[:, dependent][independent]))
    return None if kernel is None else (independent, factor, kernel)


def _to_integers(values: NumericArray) -> ObjectArray:
    """Convert doubles that hold integers, or python-flint integers, to Python integers."""
    return np.asarray(np.frompyfunc(int, 1, 1)(values))


def _assemble_kernel(independent: IndexArray, numerators: NumericArray, denominator: int) -> NumericArray:
    """Return a kernel basis in rows.

    Each column of `numerators` / `denominator` expresses a dependent column in terms of the `independent` ones.
    """
    column_count = sum(numerators.shape)
    dependent = np.delete(np.arange(column_count), independent)
    kernel = np.zeros((len(dependent), column_count), numerators.dtype)
    kernel[:, independent] = -numerators.T
    kernel[np.arange(len(dependent)), dependent] = denominator
    return kernel


def _round_kernel(gram: FloatArray, independent: IndexArray, weights: FloatArray) -> FloatArray | None:
    """Return the kernel as integers in doubles, or None unless the rounded `weights` give it exactly."""
    denominator = 1
    while True:
        numerators = weights * denominator
        is_fractional = np.abs(numerators - np.rint(numerators)) > _ROUNDING_TOLERANCE
        if not is_fractional.any():
            break
        factor = Fraction(numerators[is_fractional][0]).limit_denominator(_MAX_DENOMINATOR).denominator
        denominator *= factor
        if factor == 1 or denominator > _MAX_DENOMINATOR:
            return None
    kernel = _assemble_kernel(independent, np.rint(numerators), denominator)
    is_product_exact = np.abs(kernel).sum(axis=1).max(initial=0) * gram.max(initial=0) < _MAX_EXACT_DOUBLE
    return kernel if is_product_exact and not (kernel @ gram).any() else None


def _compute_exact_kernel(
    gram: FloatArray, design: DesignMatrix, columns: IndexArray
) -> tuple[IndexArray, ObjectArray]:
    """Return the leftmost independent columns, and the kernel in Python integers."""
    if gram.max() < _MAX_EXACT_DOUBLE:
        integer_gram = to_fmpz_matrix(gram.astype(np.int64))
    else:
        rows = to_fmpz_matrix(design.to_dense(dtype=object)[:, columns])
        integer_gram = rows.transpose() * rows
    echelon, denominator, rank = integer_gram.rref()
    independent = np.array(find_pivots(echelon, rank), np.intp)
    numerators = _to_integers(np.delete(to_object_array(echelon)[:rank], independent, axis=1))
    kernel = _assemble_kernel(independent, numerators, int(denominator))
    if len(kernel):
        kernel = kernel // np.gcd.reduce(kernel, axis=1)[:, None]
    return independent, kernel


def _multiply_exactly(design: DesignMatrix, coefficients: NumericArray) -> NumericArray:
    """Return `design` times integer `coefficients`: in doubles if those are exact, and otherwise in Python integers."""
    if np.abs(coefficients).sum() < _MAX_EXACT_DOUBLE:
        doubles = coefficients.astype(float)
        if design.is_binary or design.multiply(np.abs(doubles)).max(initial=0) < _MAX_EXACT_DOUBLE:
            return design.multiply(doubles)
    return design.multiply(_to_integers(coefficients))


@dataclass(frozen=True, eq=False)
class Face:
    """A facial set. `cells` indexes the rows of the model's design, and `column_space` is restricted to those rows."""

    cells: IndexArray
    column_space: ColumnSpace

    @cached_property
    def is_undetermined(self) -> Mask:
        """For each coefficient, whether it has no finite value on this face."""
        return np.count_nonzero(self.column_space.kernel, axis=0) > 0


def find_facial_set(column_space: ColumnSpace, has_count: Mask) -> Mask:
    """Return the mask of the facial set, given the model's `column_space` and the cells with positive counts."""
    design = column_space.design
    is_candidate = _exclude_zero_margins(design, has_count)
    is_proved_inside = has_count
    for is_first_attempt in (True, False):
        undecided_cells = np.flatnonzero(is_candidate & ~is_proved_inside)
        if not undecided_cells.size:
            break
        inside_space = ColumnSpace(design.select_cells(np.flatnonzero(is_proved_inside)), column_space.basis)
        undecided_design = design.select_cells(undecided_cells)
        # Usually the rows of the cells with counts span all other rows, and no linear program is needed.
        if not inside_space.find_cells_outside(undecided_design).size:
            break
        if is_first_attempt and len(undecided_cells) * len(inside_space.kernel) > _LARGE_PROGRAM_ENTRIES:
            cells = np.flatnonzero(is_candidate)
            is_proved_inside = has_count.copy()
            is_proved_inside[cells] = _prove_cells_in_face(
                design.select_cells(cells), column_space.basis, has_count[cells]
            )
            continue
        sparse_vectors: list[tuple[IndexArray, NumericArray]] = []
        for kernel_vector in inside_space.kernel:
            values = _multiply_exactly(undecided_design, kernel_vector)
            indices = np.flatnonzero(values)
            if indices.size:
                sparse_vectors.append((indices, values[indices]))
        is_outside = _find_sparse_nonnegative_support(sparse_vectors, len(undecided_cells))
        is_candidate[undecided_cells[is_outside]] = False
        break
    return is_candidate


def _prove_cells_in_face(design: DesignMatrix, columns: IndexArray, has_count: Mask) -> Mask:
    """Return cells that Newton's method proves to be in the facial set, which reduces the linear program.

    If Newton's step for the logarithms of a positive table m is c, then m (1 + c) has the data's statistics. So if
    c > -1 everywhere, all cells are in the facial set. Otherwise the test is repeated on the cells that have converged.
    """
    basis = ColumnSpace(design, columns).basis
    table = np.full(design.cell_count, has_count.mean())
    for _ in range(_MAX_NEWTON_STEPS):
        change, is_positive = _compute_newton_change(design, basis, table, has_count)
        if is_positive:
            return np.ones(design.cell_count, bool)
        damped_change = change / max(1, change.max() / _MAX_LOG_INCREASE)
        table *= np.exp(np.maximum(damped_change, -_MAX_LOG_DECREASE))
        has_converged = np.abs(change) < _CONVERGED_CHANGE
        if (has_converged | (change < _DIVERGING_CHANGE)).all():
            cells = np.flatnonzero(has_converged | has_count)
            subdesign = design.select_cells(cells)
            subdesign_basis = ColumnSpace(subdesign, basis).basis
            _, is_positive = _compute_newton_change(subdesign, subdesign_basis, table[cells], has_count[cells])
            if is_positive:
                return has_converged | has_count
    return has_count


def _compute_newton_change(
    design: DesignMatrix, basis: IndexArray, table: FloatArray, counts: NumericArray
) -> tuple[FloatArray, bool]:
    """Return Newton's step for log(`table`), and whether it is above -1/2 with a rounding error below 1/4."""
    factor = factorize_gram(design.compute_gram(table)[basis][:, basis], lambda: None)
    step = np.zeros(design.column_count)
    step[basis] = factor.solve(design.compute_statistics(counts - table)[basis])
    change = design.multiply(step)
    if not change.min() > _DIVERGING_CHANGE:
        return change, False
    # The error is bounded in the norm with the weights `table`, so the smallest cell has the largest error.
    norm = np.sqrt(table @ change**2 + (counts + table).sum())
    return change, factor.bound_error() * norm < np.sqrt(table.min()) / 4


def _exclude_zero_margins(design: DesignMatrix, has_count: Mask) -> Mask:
    """Return the mask of the cells that lie in no zero margin."""
    is_candidate = np.ones(design.cell_count, bool)
    positive_cells = np.flatnonzero(has_count)
    for block in design.blocks:
        is_margin_positive = np.zeros(block.width + 1, bool)
        is_margin_positive[block.column_indices[positive_cells]] = True
        if block.values is not None:  # the cells without an entry form a margin only in a binary block
            is_margin_positive[-1] = True
        if not is_margin_positive.all():
            is_candidate &= is_margin_positive[block.column_indices]
    return is_candidate


def _find_sparse_nonnegative_support(vectors: list[tuple[IndexArray, NumericArray]], size: int) -> Mask:
    """Return the largest support of a nonnegative combination of sparse `vectors`, each a pair (indices, values).

    Entries that are known to be in the support impose no constraint: adding a large multiple of the combination that
    shows this makes any other combination positive on them. Vectors of one sign are therefore eliminated first.
    """
    support = np.zeros(size, bool)
    previous_support_size = -1
    while support.sum() > previous_support_size:
        previous_support_size = int(support.sum())
        for indices, values in vectors:
            is_positive = values[~support[indices]] > 0
            if is_positive.all() or not is_positive.any():
                support[indices] = True

    remaining_vectors = [(indices, values) for indices, values in vectors if not support[indices].all()]
    if not remaining_vectors:
        return support
    rows = np.unique(np.concatenate([indices[~support[indices]] for indices, _ in remaining_vectors]))
    matrix = np.zeros((len(rows), len(remaining_vectors)), object)
    for column, (indices, values) in enumerate(remaining_vectors):
        is_undecided = ~support[indices]
        matrix[np.searchsorted(rows, indices[is_undecided]), column] = _to_integers(values[is_undecided])
    support[rows] = find_nonnegative_support(matrix)
    return support
