"""Conditions under which a zero of a squared-up system lies on the variety.

The variety has equations g_1, ..., g_k, and the squared-up system omits the vector r of the last k - c. An exact
syzygy, sum s_i g_i = 0, is a linear relation among the entries of r wherever the c mixed equations hold. With k - c of
them T r = 0, so r is zero wherever the pivots of T are not. On a further component of the squared-up system r is not
zero, so T is singular there, however close that component is to the variety.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from homotopy_ml.algebra.expression import Expr, copy_into_graph
from homotopy_ml.algebra.polynomial import Polynomial, build_exact_constant, build_polynomial_expression
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rational import compute_degree_bounds, homogenize_polynomials
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import IntegerArray
from homotopy_ml.groebner.solution_set import expand_within_budget
from homotopy_ml.groebner.variety import compute_witness_points
from homotopy_ml.runtime.budget import WorkBudget

# Estimated seconds: for each multiplication in a null space, and to build a node of the graph.
_SECONDS_PER_OPERATION = 2e-9
_SECONDS_PER_NODE = 1e-5
# The bound on the integer weights of a random combination of syzygies.
_MAX_WEIGHT = 2**10


def add_membership_conditions(problem: Problem, variety: Variety, seed: int, budget: WorkBudget) -> Problem:
    """Return `problem` with the pivots of T, for syzygies of the lowest degree that works on every component.

    The problem must omit some equations. The components of its codimension must be reduced, and none may be
    larger. Raises BudgetExceededError or DegenerateError.
    """
    codimension = problem.multiplier_count - len(variety.ambient_equations)
    witness_points = compute_witness_points(variety, variety.ambient_dimension - codimension, seed, budget)
    polynomials = expand_within_budget(_get_generators(variety), variety.unknowns, budget)
    degree = min(polynomial.degree for polynomial in polynomials)
    while True:
        syzygies = _draw_syzygies(polynomials, variety.unknowns, degree, len(polynomials) - codimension, budget)
        relation_matrix = _build_relation_matrix(syzygies, variety.build_mixing_matrix(codimension))
        pivots = _compute_pivots(relation_matrix, budget)
        if pivots is not None and len(witness_points.select_nonzeros(pivots, budget)) == len(witness_points):
            return replace(problem, membership_conditions=copy_into_graph(problem.graph, pivots))
        degree += 1


def _get_generators(variety: Variety) -> list[Expr]:
    """Return the equations. On the simplex they are homogenized by the sum, so syzygies need no ambient equation."""
    equations = list(variety.equation_degrees)
    if not variety.ambient_equations:
        return equations
    degrees = compute_degree_bounds(equations, variety.unknowns)
    return homogenize_polynomials(equations, variety.unknowns, variety.graph.make_sum(variety.unknowns), degrees)


def _draw_syzygies(
    polynomials: Sequence[Polynomial], unknowns: Sequence[Expr], degree: int, syzygy_count: int, budget: WorkBudget
) -> list[list[Expr]]:
    """Return random syzygies whose products s_i g_i have at most this `degree`, or none if only zero is one."""
    graph = unknowns[0].graph
    cofactor_degrees = [degree - polynomial.degree for polynomial in polynomials]
    column_count = sum(comb(len(unknowns) + d, len(unknowns)) for d in cofactor_degrees if d >= 0)
    budget.require(_SECONDS_PER_OPERATION * column_count**3)
    supports = [_list_monomials(len(unknowns), cofactor_degree) for cofactor_degree in cofactor_degrees]
    basis = _compute_null_space(polynomials, supports, budget)
    if not basis.nrows():
        return []
    budget.spend(_SECONDS_PER_NODE * syzygy_count * column_count)
    rng = random.Random(0)
    weights = fmpz_mat(
        [[rng.randint(-_MAX_WEIGHT, _MAX_WEIGHT) for _ in range(basis.nrows())] for _ in range(syzygy_count)]
    )
    syzygies = []
    for vector in (weights * basis).tolist():
        scale = 2 ** max(abs(int(entry)) for entry in vector).bit_length()
        entries = [Fraction(int(entry), scale) for entry in vector]
        real_parts = entries[:column_count]
        imaginary_parts = entries[column_count:] or [Fraction(0)] * column_count
        coefficients = iter([build_exact_constant(value, graph) for value in zip(real_parts, imaginary_parts)])
        syzygies.append(
            [
                build_polynomial_expression([next(coefficients) for _ in support], support, unknowns)
                for support in supports
            ]
        )
    return syzygies


def _list_monomials(variable_count: int, max_degree: int) -> IntegerArray:
    """Return the exponents of all monomials up to `max_degree`, with the shape (monomials, variables)."""
    if max_degree < 0:
        return np.zeros((0, variable_count), int)
    choices = combinations_with_replacement(range(variable_count + 1), max_degree)
    return np.array([np.bincount(np.array(choice, int), minlength=variable_count + 1)[1:] for choice in choices])


def _compute_null_space(
    polynomials: Sequence[Polynomial], supports: Sequence[IntegerArray], budget: WorkBudget
) -> fmpz_mat:
    """Return a basis, as rows, of the linear relations among the products of each polynomial with its `supports`.

    With complex coefficients, a row holds the real parts of a relation and then its imaginary parts.
    """
    products = [
        (polynomial, multiplier) for polynomial, support in zip(polynomials, supports) for multiplier in support
    ]
    is_complex = any(imag for polynomial in polynomials for _, imag in polynomial.coefficients)
    row_indices: dict[tuple, int] = {}
    entries = {}
    for column, (polynomial, multiplier) in enumerate(products):
        budget.spend(_SECONDS_PER_NODE * len(polynomial))
        for monomial, (real, imag) in zip((polynomial.exponents + multiplier).tolist(), polynomial.coefficients):
            real_row = row_indices.setdefault((0, *monomial), len(row_indices))
            entries[real_row, column] = real
            if is_complex:
                imag_row = row_indices.setdefault((1, *monomial), len(row_indices))
                entries[imag_row, column] = imag
                entries[real_row, len(products) + column] = -imag
                entries[imag_row, len(products) + column] = real
    column_count = len(products) * (2 if is_complex else 1)
    budget.spend(_SECONDS_PER_OPERATION * len(row_indices) * column_count**2)
    matrix = fmpq_mat(len(row_indices), column_count)
    for position, value in entries.items():
        matrix[position] = fmpq(value.numerator, value.denominator)
    null_vectors, nullity = matrix.numer_denom()[0].nullspace()
    if not nullity:
        return fmpz_mat(0, column_count)
    return fmpz_mat(null_vectors.transpose().tolist()[:nullity])


def _build_relation_matrix(syzygies: Sequence[Sequence[Expr]], mixing: Sequence[Sequence[float]]) -> list[list[Expr]]:
    """Return T. Where the mixed equations hold, the first equations are minus `mixing` times the others."""
    rows = []
    for syzygy in syzygies:
        graph = syzygy[0].graph
        omitted_terms = zip(syzygy[len(mixing) :], zip(*mixing))
        rows.append([entry - graph.make_linear_combination(column, syzygy) for entry, column in omitted_terms])
    return rows


def _compute_pivots(matrix: list[list[Expr]], budget: WorkBudget) -> list[Expr] | None:
    """Return the pivots of Gaussian elimination, or None if one is zero or `matrix` is empty.

    No row exchanges are needed, because the rows are random combinations.
    """
    budget.spend(_SECONDS_PER_NODE * len(matrix) ** 3)
    pivots = []
    while matrix:
        (pivot, *pivot_row), *rows = matrix
        if pivot is pivot.graph.zero:
            return None
        pivots.append(pivot)
        matrix = []
        for leading_entry, *row in rows:
            matrix.append([a - leading_entry / pivot * b for a, b in zip(row, pivot_row)])
    return pivots or None
