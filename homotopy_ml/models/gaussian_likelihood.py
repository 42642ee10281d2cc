"""The log-likelihood of a normal distribution whose matrices are expressions."""

from collections.abc import Mapping, Sequence
from functools import partial

from homotopy_ml.algebra.derivatives import FunctionSpan, build_jacobian
from homotopy_ml.algebra.expression import Expr, find_symbols
from homotopy_ml.algebra.matrices import (
    Matrix,
    build_inverse,
    list_upper_triangle,
    mirror_upper_triangle,
    multiply_matrices,
    register_inverse_derivative_rules,
    transpose_matrix,
)
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.errors import InputError


class GaussianLikelihood:
    """The symbolic covariance, concentration and log-determinant of a Gaussian model.

    `matrices` maps the keys "covariance", "concentration", "regression" and "mean" to their rows. If `is_dual` is set,
    the covariance and the concentration exchange roles in the objective.

    Attributes
    ----------
    log_determinant : Expr
        The logarithm of the determinant of `concentration`, up to a constant.
    positivity_conditions : list of Expr
        Expressions that are all positive exactly where the matrices are positive definite.
    input_matrix : Matrix or None
        The covariance or concentration as the user gave it, if that one matrix determines the distribution.
    chart, coordinates : list of Expr
        The corresponding fields of `Problem`.
    """

    def __init__(self, matrices: Mapping[str, Matrix], is_dual: bool) -> None:
        first_matrix = next(iter(matrices.values()))
        n = len(first_matrix)
        self.graph = first_matrix[0][0].graph
        self._is_dual = is_dual
        self.mean = matrices["mean"][0] if "mean" in matrices else []
        self.covariance = [[self.graph.zero] * n for _ in range(n)]
        self.concentration = [[self.graph.zero] * n for _ in range(n)]
        self.log_determinant = self.graph.zero
        self.positivity_conditions: list[Expr] = []
        self._trace_test_span: FunctionSpan | None = None

        rows_by_key = self._partition_rows(matrices, n)
        for key, rows in rows_by_key.items():
            self._add_block(key, mirror_upper_triangle(matrices[key]), rows)
        first_key = next(iter(rows_by_key))
        self.input_matrix: Matrix | None = None
        if len(rows_by_key) == 1 and "regression" not in matrices:
            self.input_matrix = mirror_upper_triangle(matrices[first_key])
        self._input_acts_as_covariance = (first_key == "covariance") != is_dual
        if "regression" in matrices:
            self._apply_regression(matrices["regression"])
        self.chart = [*list_upper_triangle(self.input_matrix or self.concentration), *self.mean]
        self.coordinates = [*list_upper_triangle(self.covariance), *self.mean]
        if is_dual:
            self.covariance, self.concentration = self.concentration, self.covariance
            self.log_determinant = -self.log_determinant

    def _partition_rows(self, matrices: Mapping[str, Matrix], n: int) -> dict[str, list[int]]:
        """Return the indices of the rows that "covariance" defines, and of those that "concentration" defines."""
        keys = [key for key in ("covariance", "concentration") if key in matrices]
        if len(keys) == 1:
            return {keys[0]: list(range(n))}
        rows_by_key = {}
        for key in keys:
            rows_by_key[key] = [i for i in range(n) if any(entry is not self.graph.zero for entry in matrices[key][i])]
        if sorted(rows_by_key["covariance"] + rows_by_key["concentration"]) != list(range(n)):
            raise InputError(
                "give covariance or concentration, or both with each zero in the rows that the other covers"
            )
        return rows_by_key

    def _invert_factor(self, matrix: Matrix, description: str, power: int) -> tuple[Matrix, list[Expr]]:
        """Return the inverse and the pivots of `matrix`, and add `power` * log det `matrix` to `log_determinant`."""
        try:
            inverse, pivots = build_inverse(matrix)
        except ZeroDivisionError:
            raise InputError(f"{description} is singular for all parameters") from None
        logarithm = self.graph.make_sum(pivot.split_coefficient()[1].log() for pivot in pivots if find_symbols([pivot]))
        self.log_determinant += logarithm.scale_by(power)
        # Closed-form derivatives are used only if `matrix` acts as the concentration. If the objective contains the
        # inverse itself, the chain rule through the pivots is cheaper.
        concentration_power = -1 if self._is_dual else 1
        if power == concentration_power:
            self._trace_test_span = register_inverse_derivative_rules(matrix, mirror_upper_triangle(inverse), logarithm)
        return inverse, pivots

    def _add_block(self, key: str, matrix: Matrix, rows: Sequence[int]) -> None:
        """Copy the principal block `rows` of `matrix` into the matrix named `key`, and its inverse into the other."""
        if not rows:
            return
        if key == "covariance":
            block_target, inverse_target = self.covariance, self.concentration
            determinant_power = -1
        else:
            block_target, inverse_target = self.concentration, self.covariance
            determinant_power = 1
        block = [[matrix[i][j] for j in rows] for i in rows]
        inverse, pivots = self._invert_factor(block, key, determinant_power)
        # A matrix with a zero on its diagonal is never positive definite. Otherwise the signs of the pivots decide.
        self.positivity_conditions += pivots
        self.positivity_conditions += [row[k] for k, row in enumerate(block) if row[k] is self.graph.zero]
        for i, block_row, inverse_row in zip(rows, block, mirror_upper_triangle(inverse)):
            for j, entry, inverse_entry in zip(rows, block_row, inverse_row):
                block_target[i][j] = entry
                inverse_target[i][j] = inverse_entry

    def _apply_regression(self, regression: Matrix) -> None:
        """Transform the matrices of the errors e into those of X = L'X + e.

        With B = I - L, the concentration K becomes B K B', and the covariance C becomes B^-T C B^-1.
        """
        n = len(regression)
        identity = [[self.graph.one if i == j else self.graph.zero for j in range(n)] for i in range(n)]
        transform = [[identity[i][j] - regression[i][j] for j in range(n)] for i in range(n)]
        inverse, _ = self._invert_factor(transform, "the identity minus regression", power=2)
        self.concentration = mirror_upper_triangle(
            multiply_matrices(multiply_matrices(transform, self.concentration), transpose_matrix(transform))
        )
        self.covariance = mirror_upper_triangle(
            multiply_matrices(multiply_matrices(transpose_matrix(inverse), self.covariance), inverse)
        )

    def build_problem(
        self, unknowns: Sequence[Expr], second_moments: Matrix, sample_mean: Sequence[Expr], fixed: Mapping[str, int]
    ) -> Problem:
        """Return the problem with objective log det K - tr(S K), for the concentration K and sample covariance S.

        If the mean is modelled, `second_moments` are taken about zero, so that the objective is linear in the data.
        """
        objective = self.log_determinant - self._build_trace_term(second_moments, sample_mean)
        used_symbols = set(find_symbols([objective]))
        used_moments = [
            [moment if moment in used_symbols else self.graph.zero for moment in row] for row in second_moments
        ]
        trace_test_span = None
        build_polynomials = None
        if self.input_matrix and not self.mean:
            trace_test_span = self._trace_test_span
            build_polynomials = partial(self._build_cubic_equations, self.input_matrix, unknowns, used_moments)
        return Problem(
            unknowns=unknowns,
            data=[symbol for symbol in (*list_upper_triangle(used_moments), *sample_mean) if symbol in used_symbols],
            objective=objective,
            coordinates=self.coordinates,
            chart=self.chart,
            fixed_parameters=fixed,
            separating_functions=self.chart,
            trace_functions=trace_test_span,
            positivity_conditions=self.positivity_conditions,
            build_polynomial_equations=build_polynomials,
        )

    def _build_trace_term(self, second_moments: Matrix, sample_mean: Sequence[Expr]) -> Expr:
        """Return tr(S K), where S has the second moments about the mean of the model."""
        terms = []
        for i, row in enumerate(self.concentration):
            for j in range(i, len(row)):
                moment = second_moments[i][j]
                if self.mean:
                    moment += self.mean[i] * (self.mean[j] - sample_mean[j]) - sample_mean[i] * self.mean[j]
                terms.append((moment * row[j]).scale_by(_count_symmetric_copies(i, j)))
        return self.graph.make_sum(terms)

    def _build_cubic_equations(
        self, matrix: Matrix, unknowns: Sequence[Expr], second_moments: Matrix
    ) -> tuple[list[Expr], list[Expr]]:
        """Return auxiliary unknowns, and score equations without denominators.

        The auxiliary unknowns are the entries of a symmetric matrix N that is normal to the model at A = `matrix`.
        The equations are A - S = A N A if A acts as the covariance, and A = A (S + N) A otherwise.
        """
        graph = self.graph
        n = len(matrix)
        index_pairs = [(i, j) for i in range(n) for j in range(i, n)]
        jacobian_rows = build_jacobian(list_upper_triangle(matrix), unknowns)
        # Each tangent is a sparse column of the Jacobian, keyed by the index into `index_pairs`.
        tangents = []
        for column in range(len(unknowns)):
            tangents.append({k: row[column] for k, row in enumerate(jacobian_rows) if column in row})
        # If a parameter occurs in only one entry of A, then that entry of N is zero.
        normal_entries = list(graph.make_internal_symbols("normal", len(index_pairs)))
        for tangent in tangents:
            if len(tangent) == 1:
                (k,) = tangent
                normal_entries[k] = graph.zero
        entry_by_pair = dict(zip(index_pairs, normal_entries))
        normal = [[entry_by_pair[min(i, j), max(i, j)] for j in range(n)] for i in range(n)]

        if self._input_acts_as_covariance:
            middle_factor = normal
            left_sides = [matrix[i][j] - second_moments[i][j] for i, j in index_pairs]
        else:
            middle_factor = [[second_moments[i][j] + normal[i][j] for j in range(n)] for i in range(n)]
            left_sides = [matrix[i][j] for i, j in index_pairs]
        right_sides = list_upper_triangle(multiply_matrices(multiply_matrices(matrix, middle_factor), matrix))

        orthogonality_equations = []
        for tangent in tangents:
            if len(tangent) > 1:
                terms = (
                    (normal_entries[k] * derivative).scale_by(_count_symmetric_copies(*index_pairs[k]))
                    for k, derivative in tangent.items()
                )
                orthogonality_equations.append(graph.make_sum(terms))
        matrix_equations = [left - right for left, right in zip(left_sides, right_sides)]
        auxiliary_unknowns = [entry for entry in normal_entries if entry is not graph.zero]
        return auxiliary_unknowns, [*matrix_equations, *orthogonality_equations]


def _count_symmetric_copies(i: int, j: int) -> int:
    """Return how often the entry (i, j) of the upper triangle occurs in a symmetric matrix."""
    return 1 if i == j else 2
