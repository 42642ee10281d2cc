"""Exact proofs that a linear concentration model has no maximum likelihood estimate.

There is none if the model contains no positive definite matrix, or if it has a recession direction: a nonzero positive
semidefinite V in the span of its directions with tr(S V) <= 0. Doubles only select the variables that are tried first.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np
from flint import fmpq_mat

from homotopy_ml.arithmetic.conversions import compute_whitening, to_arb_array, to_fmpq_matrix, use_precision
from homotopy_ml.array_types import FloatArray, IndexArray, ObjectArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.fitting.exact_matrices import (
    clear_denominators,
    compute_echelon_form,
    compute_kernel,
    find_independent_rows,
    is_positive_definite,
    is_positive_semidefinite,
    to_fmpz_matrix,
)
from homotopy_ml.fitting.exponential.gaussian.affine_space import Chart, Position, SparseVector, combine_linearly
from homotopy_ml.fitting.exponential.gaussian.log_det import Pencil, guess_recession_direction
from homotopy_ml.fitting.exponential.gaussian.precise_log_det import evaluate_combination
from homotopy_ml.fitting.exponential.gaussian.semidefinite import (
    combine_matrices,
    find_definite_combination,
    find_semidefinite_matrix,
)

# A graph can have exponentially many maximal cliques, so only this many are tested.
_MAX_CLIQUES = 2_000
# The entries of a dense array of fractions. With more, the exact test takes minutes.
_MAX_ENTRIES = 100_000
# In correlations and in a guessed direction, doubles resolve relative values above this.
_RESOLUTION = 1e-6
# Enough for the Cholesky factorisation of a matrix that doubles have found to be positive definite.
_BALL_BITS = 512


def _build_matrices(forms: Sequence[SparseVector], size: int) -> ObjectArray:
    """Return the sparse symmetric matrices `forms` as a dense array of shape (len(forms), size, size)."""
    _require_small_array(len(forms), size)
    matrices = np.zeros((len(forms), size, size), object)
    for matrix, form in zip(matrices, forms):
        for (row, column), value in form.items():
            matrix[row, column] = matrix[column, row] = value
    return matrices


def _require_small_array(matrix_count: int, size: int) -> None:
    if matrix_count * size**2 > _MAX_ENTRIES:
        raise HomotopyError(
            f"the existence of the estimate is undecided: the exact test needs {matrix_count:,} matrices of size "
            f"{size}, which is over the limit of {_MAX_ENTRIES:,} entries"
        )


def _compute_scales(variable_scales: FloatArray) -> ObjectArray:
    """Return a typical diagonal of a concentration matrix, and 1 for an appended entry."""
    _, exponents = np.frexp(variable_scales)
    return np.array([*(Fraction(4) ** -int(exponent) for exponent in exponents), Fraction(1)], object)


def find_exact_definite_point(chart: Chart) -> list[Fraction] | None:
    """Return coordinates of a positive definite matrix of the model, or None if there is none.

    The constant becomes one more direction, whose weight is an appended diagonal entry. That linear space contains no
    positive definite matrix if and only if its orthogonal complement contains a nonzero positive semidefinite one.
    """
    size = chart.size
    for index in range(size):
        position = (index, index)
        if chart.constant.get(position, 0) <= 0 and not any(position in form for form in chart.directions):
            return None
    matrices = _build_matrices([*chart.directions, chart.constant | {(size, size): 1}], size + 1)
    rows, columns = np.triu_indices(size + 1)
    _require_small_array(len(rows) - len(matrices), size + 1)
    # An off-diagonal entry occurs twice in the trace inner product.
    multiplicities = np.where(rows == columns, 1, 2).astype(object)
    normals, _ = compute_kernel(matrices[:, rows, columns] * multiplicities)
    complement = np.zeros((len(normals), size + 1, size + 1), object)
    complement[:, rows, columns] = complement[:, columns, rows] = normals
    scales = np.full(size + 1, Fraction(1))
    if find_semidefinite_matrix(complement, scales) is not None:
        return None
    weights = find_definite_combination(matrices, scales)
    return list(weights[:-1] / weights[-1])


def find_recession_support(
    chart: Chart, scatter: ObjectArray, variable_scales: FloatArray, variables: Sequence[int]
) -> list[int] | None:
    """Return the variables of a recession direction that involves only `variables`, or None if there is none."""
    size = len(variables)
    forms = _restrict_directions(chart.directions, variables)
    if not forms:
        return None
    block = scatter[np.ix_(variables, variables)]
    if is_positive_semidefinite(block):  # then tr(S V) <= 0 means V S = 0
        equations = _build_equations(forms, block)[0]
        if len(find_independent_rows(equations)) == len(forms):
            return None
        matrices = _build_matrices(forms, size + 1)
        matrices = combine_matrices(compute_kernel(equations)[0], matrices)
    else:  # a rounded covariance matrix can have a slightly negative eigenvalue
        matrices = _build_matrices(forms, size + 1)
        matrices[:, size, size] = [-(matrix[:size, :size] * block).sum() for matrix in matrices]
    direction = find_semidefinite_matrix(matrices, _compute_scales(variable_scales[variables]))
    if direction is None:
        return None
    return [variable for variable, entry in zip(variables, direction.diagonal()) if entry]


def _restrict_directions(directions: Sequence[SparseVector], variables: Sequence[int]) -> list[SparseVector]:
    """Return a basis of the directions that are zero outside the sorted `variables`, indexed by those."""
    index_of = {variable: index for index, variable in enumerate(variables)}
    inside_forms = []
    outside_forms = []
    outside_positions: set[Position] = set()
    outside_entry_count = 0
    for form in directions:
        positions = {(i, j) for i, j in form if i not in index_of or j not in index_of}
        if positions:
            outside_forms.append(form)
            outside_positions.update(positions)
            outside_entry_count += len(positions)
        else:
            inside_forms.append(form)
    if len(outside_positions) < outside_entry_count:  # otherwise no entries can cancel
        equations = [[form.get(position, 0) for form in outside_forms] for position in outside_positions]
        kernel, _ = compute_kernel(np.array(equations, object))
        inside_forms += [combine_linearly(list(zip(weights, outside_forms))) for weights in kernel]
    return [{(index_of[i], index_of[j]): value for (i, j), value in form.items()} for form in inside_forms]


def _build_equations(forms: Sequence[SparseVector], block: ObjectArray) -> tuple[ObjectArray, IndexArray]:
    """Return V S = 0 as integer equations in the weights of `forms`, and the pivot columns of S, which is `block`."""
    row_basis, pivots = compute_echelon_form(block)
    equations = np.zeros((len(block), len(row_basis), len(forms)), object)
    for index, form in enumerate(forms):
        for (row, column), value in form.items():
            equations[row, :, index] += value * row_basis[:, column]
            if row != column:
                equations[column, :, index] += value * row_basis[:, row]
    return clear_denominators(equations.reshape(len(block) * len(row_basis), len(forms))), pivots


def _confirm_direction(
    chart: Chart, scatter: ObjectArray, variable_scales: FloatArray, variables: list[int], direction: FloatArray
) -> bool:
    """Return whether a recession direction of maximal rank on `variables` is proved to lie near `direction`.

    Some weights keep their guessed values, and V S = 0 is solved exactly for the others. Such a V is semidefinite if it
    is positive definite off the pivot columns of S, which is checked in balls.
    """
    from scipy.linalg import qr

    forms = _restrict_directions(chart.directions, variables)
    equations, pivots = _build_equations(forms, scatter[np.ix_(variables, variables)])
    independent_rows = find_independent_rows(equations)
    if len(independent_rows) == len(forms) or len(pivots) == len(variables):
        return False
    pencil, basis_scales = Chart(len(variables), {}, forms, {}, [], []).pencil.rescale(variable_scales[variables])
    guess = np.linalg.lstsq(pencil.basis_rows.T, direction[np.ix_(variables, variables)].ravel())[0] / basis_scales
    if not np.isfinite(guess).all():
        return False
    weights = to_fmpq_matrix(guess[:, None])
    if independent_rows:
        # Pivoted QR selects a well-conditioned square system, whose solution stays near the guess.
        system = equations[independent_rows]
        scaled_system = (system / np.abs(system).max(axis=1)[:, None]).astype(float) / basis_scales
        equilibrated_system = np.nan_to_num(scaled_system / np.abs(scaled_system).max(axis=1)[:, None])
        _, column_order = qr(equilibrated_system, mode="r", pivoting=True)
        columns = column_order[: len(independent_rows)].tolist()
        try:
            correction = fmpq_mat(to_fmpz_matrix(system[:, columns])).solve(to_fmpz_matrix(system) * weights)
        except ZeroDivisionError:
            return False
        for column, change in zip(columns, correction.entries()):
            weights[column, 0] -= change
    integer_weights = weights.numer_denom()[0]
    if not (to_fmpz_matrix(equations) * integer_weights).is_zero():
        return False
    free_columns = np.delete(np.arange(len(variables)), pivots)
    with use_precision(_BALL_BITS):
        matrix = evaluate_combination(forms, to_arb_array(integer_weights.entries()), len(variables))
        return compute_whitening(matrix[np.ix_(free_columns, free_columns)]) is not None


def find_singular_clique(chart: Chart, scatter: ObjectArray, correlations: FloatArray) -> list[int] | None:
    """Return a minimal set of variables on which K is unconstrained and S is not positive definite, if one is found."""
    import networkx

    free_positions = [position for form in chart.directions if len(form) == 1 for position in form]
    graph = networkx.Graph(free_positions).subgraph(row for row, column in free_positions if row == column)

    def is_singular(variables: list[int]) -> bool:
        block = np.ix_(variables, variables)
        if not variables or np.linalg.eigvalsh(correlations[block])[0] > _RESOLUTION:
            return False
        return not is_positive_definite(scatter[block])

    for clique in map(sorted, islice(networkx.find_cliques(graph), _MAX_CLIQUES)):
        if is_singular(clique):
            return _shrink_support(clique, lambda variables: variables if is_singular(variables) else None)
    return None


def find_recession_support_from_doubles(
    chart: Chart, scatter: ObjectArray, variable_scales: FloatArray, pencil: Pencil, correlations: FloatArray
) -> list[int] | None:
    """Return the variables of a recession direction that doubles suggest and exact arithmetic confirms, or None.

    `pencil` and `correlations` are `chart` and `scatter` in doubles, for variables divided by `variable_scales`.
    """
    direction_by_support = {}

    def guess_support(variables: list[int]) -> list[int] | None:
        # A positive variance added to the other variables excludes them from every recession direction.
        penalty = np.ones(len(correlations))
        penalty[variables] = 0
        direction = guess_recession_direction(pencil, correlations + np.diag(penalty))
        if direction is None:
            return None
        diagonal = direction.diagonal()
        support = [variable for variable in variables if diagonal[variable] > _RESOLUTION * diagonal.max()]
        direction_by_support[tuple(support)] = direction
        return support

    support = guess_support(list(range(chart.size)))
    if not support:
        return None
    if _confirm_direction(chart, scatter, variable_scales, support, direction_by_support[tuple(support)]):
        return support
    support = _shrink_support(support, guess_support)
    if _confirm_direction(chart, scatter, variable_scales, support, direction_by_support[tuple(support)]):
        return support
    return find_recession_support(chart, scatter, variable_scales, support)


def _shrink_support(support: list[int], find_subset: Callable[[list[int]], list[int] | None]) -> list[int]:
    """Remove runs of variables, halving their length, as long as `find_subset` finds a support among the others."""
    run_length = len(support)
    while run_length > 1:
        run_length = (run_length + 1) // 2
        runs = [set(support[start : start + run_length]) for start in range(0, len(support), run_length)]
        for run in reversed(runs):
            if not run.isdisjoint(support):
                support = find_subset([variable for variable in support if variable not in run]) or support
    return support
