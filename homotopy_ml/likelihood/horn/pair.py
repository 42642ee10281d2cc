"""The Horn pair of a discrete model of ML degree 1."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import Any

from flint import fmpq_mat, fmpq_mpoly_ctx, fmpz_mat

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.exact_numbers import to_fmpq, to_fraction
from homotopy_ml.algebra.expression import (
    COMPLEX,
    Expr,
    evaluate_in_ring,
    find_symbols,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rings import ExpansionTooLarge, RationalFunction
from homotopy_ml.errors import HomotopyError, InputError
from homotopy_ml.likelihood.critical_points import critical_points
from homotopy_ml.likelihood.degree import ml_degree
from homotopy_ml.likelihood.horn.formulas import format_estimator
from homotopy_ml.likelihood.horn.matrix import compute_horn_matrix
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.models.horn import build_horn_map
from homotopy_ml.runtime.validation import ProgressCallback

# The values of `HornResult.verified`.
_VERIFIED_SYMBOLICALLY = "as an identity of rational functions"
_VERIFIED_AT_RANDOM_POINTS = "at random points modulo a prime"


@dataclass(frozen=True, repr=False)
class HornResult:
    """The result of `horn`.

    For counts u, cell j has the estimate coefficients[j] times the product of (h . u)^h_j over the rows h of `matrix`.

    Attributes
    ----------
    matrix : list of list of int
        The Horn matrix, with one column per cell.
    coefficients : list of fractions.Fraction
        The coefficient of each cell.
    estimator : list of str
        The formula for each cell.
    verified : str
        How the formulas were verified.
    """

    matrix: list[list[int]]
    coefficients: list[Fraction]
    estimator: list[str]
    verified: str

    def as_dict(self) -> dict[str, Any]:
        """Return the result as the JSON document of the command line, in which a fraction is a string."""
        return {
            "degree": 1,
            "matrix": self.matrix,
            "coefficients": [int(value) if value.denominator == 1 else str(value) for value in self.coefficients],
            "estimator": self.estimator,
            "verified": self.verified,
        }

    def __repr__(self) -> str:
        width = max((len(str(entry)) for row in self.matrix for entry in row), default=0)
        lines = [f"ML degree 1. The estimate, verified {self.verified}:", *(f"  {line}" for line in self.estimator)]
        lines += ["Horn matrix:", *("  " + " ".join(f"{entry:>{width}}" for entry in row) for row in self.matrix)]
        return "\n".join([*lines, f"Coefficients: {', '.join(map(str, self.coefficients))}"])


def horn(
    model: Model, *, seed: int | None = None, threads: int | None = None, progress: ProgressCallback = None
) -> HornResult:
    """Compute the maximum likelihood estimate of a discrete model of ML degree 1, as a formula in the counts.

    Parameters
    ----------
    model : Model
        A discrete model with rational coefficients.
    seed : int, optional
        The seed of all random choices. By default a random one.
    threads : int, optional
        The number of threads. By default, one per available core.
    progress : callable, optional
        Called periodically with a line of text.

    Returns
    -------
    HornResult
        The Horn pair and its formulas.

    Raises
    ------
    InputError
        If the model is not discrete, has complex coefficients, or has an ML degree other than 1.
    HomotopyError
        If no Horn pair is found that gives the model's estimate.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> hml.horn(hml.load_model("independence:2,3")).estimator[0]
    'p[1,1] = u[1,+]*u[+,1]/n^2'
    """
    require_model(model)
    if not isinstance(model, PowerProductModel) or not model.is_normalised:
        raise InputError(f"a Horn pair belongs to a discrete model, not to one of kind '{model.kind}'")
    result = ml_degree(model, seed=seed, threads=threads, progress=progress)
    if result.degree > 1 or (result.degree == 0 and not result.reason):
        degree_text = f"at least {result.degree}" if result.reason else str(result.degree)
        raise InputError(f"the ML degree is {degree_text}, and a Horn pair needs 1")
    problem = result.solutions.problem
    if any(
        node.op == COMPLEX and node.value.imag for node in traverse_postorder([*problem.coordinates, problem.objective])
    ):
        raise InputError("the model has complex coefficients, and a Horn pair is found only for rational ones")

    if problem.multiplier_count:
        critical_pair = _reconstruct_critical_pair(model, problem, result.seed)
    else:
        critical_pair = _sample_critical_pair(problem)
    residues = RandomPoint().evaluate_expressions(
        [problem.graph.make_number(value) for value in critical_pair.values()]
    )
    matrix = compute_horn_matrix(problem, dict(zip(critical_pair, residues))) if problem.unknowns else []
    if matrix is None:
        raise HomotopyError("the estimate does not have Horn's form, so the ML degree of 1 may be wrong")
    monomials = build_horn_map(matrix, [problem.graph.one] * len(problem.data), problem.data)
    ratios = [coordinate / monomial for coordinate, monomial in zip(problem.coordinates, monomials)]
    coefficients = _evaluate_exactly(ratios, critical_pair)
    estimate = [monomial.scale_by(coefficient) for monomial, coefficient in zip(monomials, coefficients)]
    verification = _verify_horn_map(problem, matrix, estimate)

    matrix = [_insert_structural_zeros(model, row, 0) for row in matrix]
    coefficients = _insert_structural_zeros(model, coefficients, Fraction(0))
    return HornResult(matrix, coefficients, format_estimator(matrix, coefficients, model.shape), verification)


def _insert_structural_zeros(model: PowerProductModel, values: Sequence[Any], zero: int | Fraction) -> list:
    """Extend `values`, which has one entry per cell in `model.support_indices`, to all cells of the table."""
    values_by_cell = dict(zip(model.support_indices, values))
    return [values_by_cell.get(cell, zero) for cell in range(prod(model.shape))]


def _evaluate_exactly(functions: Sequence[Expr], symbol_values: Mapping[Expr, Fraction]) -> list[Fraction]:
    return evaluate_in_ring(functions, lambda constant: Fraction(constant.value.real), symbol_values)


def _solve_score_equations(
    problem: Problem, symbol_values: dict[Expr, Fraction], linear_symbols: Sequence[Expr]
) -> dict[Expr, Fraction]:
    """Return `symbol_values` with some of `linear_symbols` changed so that the score equations hold.

    The equations are linear in these symbols, so one Newton step on a maximal regular submatrix solves them.
    """
    equations = problem.equations[: len(problem.variables)]
    jacobian_rows = build_jacobian(equations, linear_symbols)
    modular_jacobian = RandomPoint().evaluate_matrix(jacobian_rows, len(linear_symbols))
    columns = find_pivot_columns(modular_jacobian)
    rows = find_pivot_columns(modular_jacobian.transpose())
    solution = dict(symbol_values)
    if not rows:
        return solution
    submatrix = [jacobian_rows[row].get(column, problem.graph.zero) for row in rows for column in columns]
    entries = list(map(to_fmpq, _evaluate_exactly(submatrix, symbol_values)))
    residuals = list(map(to_fmpq, _evaluate_exactly([equations[row] for row in rows], symbol_values)))
    steps = fmpq_mat(len(rows), len(rows), entries).solve(fmpq_mat(len(rows), 1, residuals)).entries()
    for column, step in zip(columns, steps):
        solution[linear_symbols[column]] -= to_fraction(step)
    return solution


def _sample_critical_pair(problem: Problem) -> dict[Expr, Fraction]:
    """Return random rational parameters of a parametric model, with rational data for which they are critical."""
    rng = random.Random(0)
    symbol_values = {symbol: Fraction(rng.randrange(10**5, 10**6)) for symbol in (*problem.unknowns, *problem.data)}
    return _solve_score_equations(problem, symbol_values, problem.data)


def _reconstruct_critical_pair(model: PowerProductModel, problem: Problem, seed: int) -> dict[Expr, Fraction]:
    """Return random integer counts for an implicit model, with their estimate and its Lagrange multipliers.

    Equations provide no rational point to start from. But the estimate is rational, so enough digits determine it.
    """
    rng = random.Random(0)
    variable_count = len(problem.variables)
    counts = [0 if is_zero else rng.randrange(10**3, 10**4) for is_zero in model.is_zero]
    points = critical_points(model, counts, seed=seed)
    if len(points) == 1:
        for digits in (100, 1_000, 10_000):
            estimate = points.refine(digits + 20).points[0].ravel()[model.support_indices]
            symbol_values = dict.fromkeys(problem.unknowns, Fraction(0))
            for variable, value in zip(problem.variables, estimate):
                decimal_value = Fraction(int(value.real * 10**digits), 10**digits)
                symbol_values[variable] = decimal_value.limit_denominator(10 ** (digits // 3))
            symbol_values |= {
                symbol: Fraction(counts[cell]) for symbol, cell in zip(problem.data, model.support_indices)
            }
            if not any(_evaluate_exactly(problem.equations[variable_count:], symbol_values)):
                return _solve_score_equations(problem, symbol_values, problem.unknowns[variable_count:])
    raise HomotopyError("the estimate for random counts could not be recognised as a rational point")


def _verify_horn_map(problem: Problem, matrix: Sequence[Sequence[int]], estimate: Sequence[Expr]) -> str:
    """Verify that `estimate` is the model's estimator and return how, or raise HomotopyError.

    A Horn map whose entries sum to 1 is the estimator of its own image, so that image must be the model.
    """
    graph = problem.graph
    variable_count = len(problem.variables)
    # Data that are supported on a basis of the columns give every value of the linear forms, with far fewer terms.
    basis = find_pivot_columns(fmpz_mat(matrix))
    zero_data = {symbol: graph.zero for index, symbol in enumerate(problem.data) if index not in basis}
    restricted_estimate = substitute_expressions(estimate, zero_data)
    identities = [graph.make_sum(restricted_estimate) - graph.one]
    if problem.multiplier_count:
        model_equations = [*problem.equations[variable_count:], *problem.residual_equations]
        identities += substitute_expressions(model_equations, dict(zip(problem.variables, restricted_estimate)))
    else:
        fitted_point = substitute_expressions(estimate, dict(zip(problem.data, problem.coordinates)))
        identities += [fitted - coordinate for fitted, coordinate in zip(fitted_point, problem.coordinates)]

    image_dimension = RandomPoint().evaluate_matrix(build_jacobian(estimate, problem.data), len(problem.data)).rank()
    if image_dimension == variable_count - problem.multiplier_count and not any(
        RandomPoint().evaluate_expressions(identities)
    ):
        try:
            if _are_identically_zero(identities):
                return _VERIFIED_SYMBOLICALLY
        except ExpansionTooLarge:
            return _VERIFIED_AT_RANDOM_POINTS
    raise HomotopyError("the Horn pair that was found does not give the model's estimate")


def _are_identically_zero(functions: Sequence[Expr]) -> bool:
    """Expand `functions` as quotients of polynomials. Raises an exception if they exceed the size limit."""
    symbols = find_symbols(functions)
    ring = fmpq_mpoly_ctx.get(("x", len(symbols)), "lex")
    generators = dict(zip(symbols, map(RationalFunction.from_polynomial, ring.gens())))
    values: list[RationalFunction] = evaluate_in_ring(
        functions,
        lambda constant: RationalFunction.from_polynomial(ring.constant(to_fmpq(constant.value.real))),
        generators,
    )
    return all(value.numerator.is_zero() for value in values)
