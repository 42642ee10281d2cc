"""An exact test that one function h takes different values at all critical points, including those not found.

Let A(x) be the derivative of the score equations by the data. If two critical points x and y had the same h for
generic data, the gradient w of h with respect to the data would be the same for both, and it lies in the row space of
A at each. So y would solve h(y) = h(x) and A(y)^T m = w for some vector m. The test builds that system at a random
critical pair modulo a prime, and passes if its Gröbner basis leaves x as the only solution. Products, fibre products
and symmetries that preserve h all give a second solution.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from flint import nmod, nmod_mat

from homotopy_ml.algebra.derivatives import SparseRow, build_gradient
from homotopy_ml.algebra.expression import Expr, Graph, copy_into_graph, evaluate_in_ring
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rational import to_factored_rationals
from homotopy_ml.groebner.f4 import GroebnerBasis, IdealGenerators, PrimeField, iterate_prime_fields
from homotopy_ml.groebner.quotient_ring import reduce_constant
from homotopy_ml.groebner.solution_set import expand_within_budget
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget


def supports_separation_test(problem: Problem) -> bool:
    """Return whether the test applies: its system must be overdetermined, and the model must be parametrized.

    The test needs a random point modulo a prime, which is not available for an implicit model.
    """
    return not problem.multiplier_count and len(problem.data) >= 2 * len(problem.unknowns)


def is_separating(problem: Problem, function: Expr, seed: int, budget: WorkBudget) -> bool:
    """Return True if `function` separates the critical points, and False if that was not shown within `budget`.

    `problem` must satisfy `supports_separation_test`.
    """
    generator = random.Random(seed)
    field = next(iterate_prime_fields(generator.randrange(3 * 2**29, 2**31)))
    try:
        function_value, data_gradient = _sample_critical_pair(problem, function, field, generator)
        equations, unknowns = _build_equations(problem, function, function_value, data_gradient)
        generators = IdealGenerators.from_polynomials(expand_within_budget(equations, unknowns, budget), seed)
        leading_monomials = GroebnerBasis(replace(generators, field=field), budget).leading_monomials
    except (BudgetExceededError, ZeroDivisionError):
        return False
    # The solution is unique and simple if the leading monomials are exactly the unknowns.
    return len(leading_monomials) == len(unknowns) and bool((leading_monomials.sum(axis=1) == 1).all())


def _sample_critical_pair(
    problem: Problem, function: Expr, field: PrimeField, generator: random.Random
) -> tuple[int, list[int]]:
    """Return the value of `function` and its gradient with respect to the data, up to sign, at a random start pair."""
    unknown_count = len(problem.unknowns)
    values = {
        symbol: nmod(generator.randrange(field.prime), field.prime) for symbol in [*problem.unknowns, *problem.data]
    }

    def evaluate_expressions(expressions: Sequence[Expr]) -> list[nmod]:
        return evaluate_in_ring(expressions, lambda leaf: reduce_constant(leaf, field), values)

    def evaluate_matrix(rows: Sequence[SparseRow]) -> nmod_mat:
        entries = [row.get(column, problem.graph.zero) for row in rows for column in range(unknown_count)]
        return nmod_mat(len(rows), unknown_count, evaluate_expressions(entries), field.prime)

    data_matrix = evaluate_matrix(problem.data_coefficient_rows)
    pivots = find_pivot_columns(data_matrix.transpose())
    square_matrix = evaluate_matrix([problem.data_coefficient_rows[index] for index in pivots]).transpose()
    if len(pivots) < unknown_count:
        raise ZeroDivisionError  # as for a singular Hessian below: the point or the prime is degenerate
    corrections = square_matrix.solve(nmod_mat(unknown_count, 1, evaluate_expressions(problem.equations), field.prime))
    for index, correction in zip(pivots, corrections.entries()):
        values[problem.data[index]] -= correction
    function_value, *function_gradient = evaluate_expressions([function, *build_gradient(function, problem.unknowns)])
    multipliers = evaluate_matrix(problem.hessian).solve(nmod_mat(unknown_count, 1, function_gradient, field.prime))
    return int(function_value), [int(entry) for entry in (data_matrix * multipliers).entries()]


def _build_equations(
    problem: Problem, function: Expr, function_value: int, data_gradient: Sequence[int]
) -> tuple[list[Expr], list[Expr]]:
    """Return the numerators of the system and its unknowns, in a new graph."""
    graph = Graph()
    multipliers = graph.make_internal_symbols("multiplier", len(problem.unknowns))
    equations = [copy_into_graph(graph, [function])[0] - graph.make_number(function_value)]
    for row, value in zip(problem.data_coefficient_rows, data_gradient):
        entries = copy_into_graph(graph, list(row.values()))
        combination = graph.make_sum(multipliers[column] * entry for column, entry in zip(row, entries))
        equations.append(combination - graph.make_number(value))
    numerators = [product.build_numerator() for product in to_factored_rationals(equations)]
    return numerators, [*multipliers, *copy_into_graph(graph, problem.unknowns)]
