"""Matrices of expressions. An inverse is built by symbolic elimination, so it has O(n^3) nodes."""

import cmath
import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import combinations_with_replacement

from flint import nmod

from homotopy_ml.algebra.derivatives import FunctionSpan
from homotopy_ml.algebra.expression import RATIONAL, Expr, traverse_postorder
from homotopy_ml.algebra.modular import RandomPoint

Matrix = list[list[Expr]]


def transpose_matrix(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix)]


def multiply_matrices(left: Matrix, right: Matrix) -> Matrix:
    graph = left[0][0].graph
    columns = transpose_matrix(right)
    return [[graph.make_sum(a * b for a, b in zip(row, column)) for column in columns] for row in left]


def mirror_upper_triangle(matrix: Matrix) -> Matrix:
    """Return the symmetric matrix with the upper triangle of `matrix`, so that each entry is computed once."""
    n = len(matrix)
    return [[matrix[min(i, j)][max(i, j)] for j in range(n)] for i in range(n)]


def list_upper_triangle(matrix: Matrix) -> list[Expr]:
    """Return the entries on and above the diagonal, in row-major order."""
    return [entry for i, row in enumerate(matrix) for entry in row[i:]]


def build_inverse(matrix: Matrix) -> tuple[Matrix, list[Expr]]:
    """Return the inverse, and pivots whose product is the determinant up to sign.

    The method is Gauss-Jordan exchange. A copy of the tableau at a random point modulo a prime identifies the zero
    entries. Raise ZeroDivisionError if the determinant is identically zero.
    """
    n = len(matrix)
    point = RandomPoint()
    tableau = [list(row) for row in matrix]
    residues = [point.evaluate_expressions(row) for row in matrix]
    remaining_rows = list(range(n))
    remaining_columns = list(range(n))
    pivot_row_of_column = {}
    pivots = []
    while remaining_rows:
        remaining_rows.sort(key=lambda i: sum(residues[i][j] != 0 for j in remaining_columns))
        row, column = _select_pivot(residues, remaining_rows, remaining_columns)
        pivots.append(tableau[row][column])
        _apply_exchange_step(tableau, residues, row, column)
        pivot_row_of_column[column] = row
        remaining_rows.remove(row)
        remaining_columns.remove(column)
    pivot_column_of_row = {row: column for column, row in pivot_row_of_column.items()}
    inverse = [[tableau[pivot_row_of_column[i]][pivot_column_of_row[j]] for j in range(n)] for i in range(n)]
    return inverse, pivots


def _select_pivot(residues: list[list[nmod]], rows: list[int], columns: list[int]) -> tuple[int, int]:
    """Return the indices of a nonzero entry, on the diagonal if possible. `rows` lists the sparsest row first."""
    diagonal_indices = [(i, i) for i in rows if i in columns]
    sparsest_row_indices = [(rows[0], j) for j in columns]
    for i, j in diagonal_indices + sparsest_row_indices:
        if residues[i][j] != 0:
            return i, j
    raise ZeroDivisionError


def _apply_exchange_step(tableau: Matrix, residues: list[list[nmod]], row: int, column: int) -> None:
    """Pivot `tableau` and its `residues` in place on the entry at (`row`, `column`)."""
    n = len(tableau)
    reciprocal = tableau[row][column] ** -1
    reciprocal_residue = 1 / residues[row][column]
    affected_rows = [i for i in range(n) if i != row and residues[i][column] != 0]
    affected_columns = [j for j in range(n) if j != column and residues[row][j] != 0]
    for i in affected_rows:
        for j in affected_columns:
            residues[i][j] -= residues[i][column] * reciprocal_residue * residues[row][j]
            if residues[i][j] == 0:
                tableau[i][j] = reciprocal.graph.zero
                continue
            # With the factors in a fixed order, entries (i, j) and (j, i) of a symmetric matrix become one node.
            first, second = sorted(
                (tableau[i][column], tableau[row][j]), key=lambda entry: entry.split_coefficient()[1].index
            )
            tableau[i][j] = tableau[i][j] - first * reciprocal * second
    for k in range(n):
        tableau[k][column] = tableau[k][column] * reciprocal
        residues[k][column] = residues[k][column] * reciprocal_residue
        tableau[row][k] = -tableau[row][k] * reciprocal
        residues[row][k] = -residues[row][k] * reciprocal_residue
    tableau[row][column] = reciprocal
    residues[row][column] = reciprocal_residue


def register_inverse_derivative_rules(matrix: Matrix, inverse: Matrix, log_determinant: Expr) -> FunctionSpan:
    """Register d log det A = tr(B dA) and dB = -B dA B as derivative rules, for a symmetric A with inverse B.

    These rules avoid differentiating through the elimination. Return the span of the entries of B v for a fixed
    generic vector v. Its linear combinations get a derivative rule too.
    """
    graph = log_determinant.graph
    n = len(matrix)
    index_pairs = list(combinations_with_replacement(range(n), 2))
    nonconstant_indices = [(a, b) for a, b in index_pairs if matrix[a][b].op != RATIONAL]
    max_entry_index = max((matrix[a][b].index for a, b in nonconstant_indices), default=0)

    def register_rule(function: Expr, differentiate_by_entry: Callable[[int, int], Expr]) -> None:
        function_coefficient, node = function.split_coefficient()
        descendants = set(traverse_postorder([node]))

        def build_partials() -> dict[Expr, Expr]:
            partials: dict[Expr, Expr] = {}
            for a, b in nonconstant_indices:
                entry_coefficient, entry = matrix[a][b].split_coefficient()
                derivative = differentiate_by_entry(a, b)
                if a != b:
                    derivative = derivative + differentiate_by_entry(b, a)
                derivative = derivative.scale_by(Fraction(entry_coefficient) / function_coefficient)
                partials[entry] = partials.get(entry, graph.zero) + derivative
            return partials

        # The chain rule visits nodes in the order of their creation, and only descendants of its roots.
        if node.index > max_entry_index and all(
            matrix[a][b].split_coefficient()[1] in descendants for a, b in nonconstant_indices
        ):
            graph.custom_derivative_rules[node] = cache(build_partials)

    def differentiate_inverse_entry(i: int, j: int, a: int, b: int) -> Expr:
        return -(inverse[i][a] * inverse[b][j])

    rng = random.Random(0)
    generic_vector = [cmath.exp(7j * rng.random()) for _ in range(n)]  # angles up to 7 cover the unit circle
    right_product = [graph.make_linear_combination(generic_vector, row) for row in inverse]

    def build_combination(weights: Sequence[Expr]) -> Expr:
        """Return w^T B v. Its rule is valid for derivatives with respect to the parameters of A, not to `weights`."""
        combination = FunctionSpan.from_functions(right_product).build_combination(weights)
        left_product = [FunctionSpan.from_functions(row).build_combination(weights) for row in inverse]
        register_rule(combination, lambda a, b: -(left_product[a] * right_product[b]))
        return combination

    register_rule(log_determinant, lambda a, b: inverse[a][b])
    for i, j in index_pairs:
        register_rule(inverse[i][j], partial(differentiate_inverse_entry, i, j))
    return FunctionSpan(right_product, build_combination)


def build_determinant(matrix: Sequence[Sequence[Expr]]) -> Expr:
    """Return the determinant by Laplace expansion, which needs no division but 2^n minors."""
    graph = matrix[0][0].graph

    @cache
    def build_minor(columns: tuple[int, ...]) -> Expr:
        """Return the minor of `columns` and as many of the last rows."""
        if not columns:
            return graph.one
        row = matrix[len(matrix) - len(columns)]
        minor = graph.zero
        for k, column in enumerate(columns):
            term = row[column] * build_minor(columns[:k] + columns[k + 1 :])
            minor = minor + term.scale_by((-1) ** k)
        return minor

    return build_minor(tuple(range(len(matrix))))
