"""The largest support of a nonnegative vector in the column space of an integer matrix, decided exactly.

By Stiemke's lemma, each row is positive in some nonnegative vector M z, or else in some nonnegative y with y M = 0.
"""

import numpy as np
from flint import fmpq_mat

from homotopy_ml.algebra.pivots import find_pivots
from homotopy_ml.arithmetic.conversions import to_fmpq_matrix
from homotopy_ml.array_types import FloatArray, Mask, ObjectArray
from homotopy_ml.fitting.exact_matrices import to_fmpz_matrix

# Up to this many entries, exact pivoting takes less time than a call of the linear programming solver.
_MAX_PIVOTING_ENTRIES = 300


def find_nonnegative_support(matrix: ObjectArray) -> Mask:
    """Return the mask of the rows that are positive in some nonnegative M z. `matrix` holds Python integers."""
    if matrix.size > _MAX_PIVOTING_ENTRIES:
        support = _solve_and_verify(matrix)
        if support is not None:
            return support
    return _solve_by_pivoting(matrix)


def _solve_and_verify(matrix: ObjectArray) -> Mask | None:
    """Solve the linear program in doubles. Return None unless its primal and dual solutions are verified exactly."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, eye_array, hstack

    row_count, column_count = matrix.shape
    row_scales = np.maximum(np.abs(matrix).max(axis=1), 1)
    scaled_matrix = csr_array((matrix / row_scales[:, None]).astype(float))
    # Maximise sum t subject to t <= M z and 0 <= t <= 1. Then t is 1 on the support, and the duals are >= 1 off it.
    result = linprog(
        np.concatenate([np.zeros(column_count), -np.ones(row_count)]),
        A_ub=hstack([-scaled_matrix, eye_array(row_count)]),
        b_ub=np.zeros(row_count),
        bounds=[(None, None)] * column_count + [(0, 1)] * row_count,
    )
    if not result.success:
        return None
    support = result.x[column_count:] > 0.5
    primal = _project_on_kernel(matrix[~support], result.x[:column_count])
    dual = _project_on_kernel(matrix[~support].T, -result.ineqlin.marginals[~support] * (1 / row_scales[~support]))
    values = (to_fmpz_matrix(matrix[support]) * primal).entries() + dual.entries()
    return support if all(value > 0 for value in values) else None


def _project_on_kernel(matrix: ObjectArray, guess: FloatArray) -> fmpq_mat:
    """Return the vector of the kernel that equals `guess` in the free columns of the echelon form."""
    vector = to_fmpq_matrix(guess[:, None])
    echelon, denominator, rank = to_fmpz_matrix(matrix).rref()
    residuals = echelon * vector
    for row, column in enumerate(find_pivots(echelon, rank)):
        vector[column, 0] -= residuals[row, 0] / denominator
    return vector


def _solve_by_pivoting(matrix: ObjectArray) -> Mask:
    """Run the simplex method with Bland's least-index rule, which terminates, for each undecided row in turn.

    The rows of `tableau` span the column space of `matrix`, and its columns `basis` form an identity matrix.
    """
    row_count = len(matrix)
    tableau, rank = fmpq_mat(to_fmpz_matrix(matrix.T)).rref()
    basis = find_pivots(tableau, rank)
    support = np.zeros(row_count, bool)
    is_decided = np.zeros(row_count, bool)

    def exchange_pivot(row: int, column: int) -> None:
        nonlocal tableau
        pivot = tableau[row, column]
        multipliers = [tableau[index, column] - (1 if index == row else 0) for index in range(tableau.nrows())]
        pivot_row = [tableau[row, index] / pivot for index in range(row_count)]
        tableau = tableau - fmpq_mat(len(multipliers), 1, multipliers) * fmpq_mat(1, row_count, pivot_row)
        basis[row] = column

    for target in range(row_count):
        nonzero_rows = [row for row in range(rank) if tableau[row, target] != 0]
        if is_decided[target] or not nonzero_rows:
            continue
        objective_row = nonzero_rows[0]
        exchange_pivot(objective_row, target)
        while not is_decided[target]:
            entering = next((column for column in range(row_count) if tableau[objective_row, column] < 0), None)
            if entering is None:  # the objective row is a nonnegative vector of the column space
                positive_columns = [column for column in range(row_count) if tableau[objective_row, column] > 0]
                support[positive_columns] = True
                is_decided[positive_columns] = True
                continue
            blocking_rows = [row for row in range(rank) if tableau[row, entering] > 0]
            if blocking_rows:
                exchange_pivot(min(blocking_rows, key=basis.__getitem__), entering)
            else:  # the entering column gives a nonnegative y with y M = 0
                basic_columns = [basis[row] for row in range(rank) if tableau[row, entering] < 0]
                is_decided[[entering, *basic_columns]] = True
    return support
