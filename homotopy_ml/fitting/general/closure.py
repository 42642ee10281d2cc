"""Equations for the Zariski closure of a variety minus the zeros of its denominators and of some coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import fmpz_mpoly, fmpz_mpoly_ctx, fmpz_mpoly_vec

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.groebner.solution_set import expand_within_budget
from homotopy_ml.runtime.budget import BudgetExceededError, CostLimit, WorkBudget

# Buchberger's algorithm stops at this number of polynomials, of terms in one, or of bits in a coefficient.
_BASIS_LIMITS = (150, 2_000, 20_000)


@dataclass(frozen=True)
class Closure:
    """A zero of the cleared equations is in the closure if all `equations` and no `nonzero_divisors` vanish there.

    `is_saturated` is False if the saturation exceeded its limits. Components on which a coordinate is zero may then
    remain. Otherwise `nonzero_divisors` is empty.
    """

    equations: Sequence[Expr] = ()
    nonzero_divisors: Sequence[Expr] = ()
    is_saturated: bool = True


def compute_closure(
    equations: Sequence[Expr], divisors: Sequence[Expr], poles: Sequence[Expr], variables: Sequence[Expr]
) -> Closure:
    """Saturate `equations` by each of `divisors` and `poles`, which removes the components inside their zeros."""
    if not (divisors or poles):
        return Closure()
    try:
        expanded = expand_within_budget([*equations, *divisors, *poles], variables, WorkBudget(CostLimit.SHORT))
    except BudgetExceededError:
        return Closure(nonzero_divisors=divisors, is_saturated=False)
    context = fmpz_mpoly_ctx.get(("x", len(variables) + 2), "degrevlex")
    polynomials = [_convert_to_flint(polynomial, context) for polynomial in expanded]
    new_equations: list[fmpz_mpoly] = []
    is_saturated = True
    try:
        basis = _compute_groebner_basis(polynomials[: len(equations)], context)
        for divisor in polynomials[len(equations) :]:
            generators = _saturate_ideal(basis, divisor)
            new_generators = [p for p in generators if not p.reduction_primitive_part(basis).is_zero()]
            if new_generators:
                new_equations += new_generators
                basis = _compute_groebner_basis([*basis, *new_generators], context)
    except BudgetExceededError:
        is_saturated = False
    expressions = [_convert_to_expression(polynomial, variables) for polynomial in new_equations]
    return Closure(expressions, () if is_saturated else divisors, is_saturated)


def _compute_groebner_basis(polynomials: Sequence[fmpz_mpoly], context: fmpz_mpoly_ctx) -> fmpz_mpoly_vec:
    """Return a reduced Gröbner basis by Buchberger's algorithm, or raise an exception at `_BASIS_LIMITS`."""
    basis, is_complete = fmpz_mpoly_vec(list(polynomials), context).buchberger_naive(limits=_BASIS_LIMITS)
    if not is_complete:
        raise BudgetExceededError
    return basis.autoreduction()


def _saturate_ideal(basis: fmpz_mpoly_vec, divisor: fmpz_mpoly) -> list[fmpz_mpoly]:
    """Return polynomials that, with `basis`, generate its saturation by `divisor`.

    `divisor` becomes the last variable of a homogeneous ideal. A Gröbner basis in the reverse lexicographic order then
    generates the saturation once each element is divided by its highest power of that variable.
    """
    context = divisor.context()
    *variables, _, last_variable = context.gens()
    quotients = []
    for element in _compute_groebner_basis(
        [_homogenize_polynomial(p) for p in (*basis, divisor - last_variable)], context
    ):
        power = min(exponents[-1] for exponents in element.monoms())
        if power:
            quotients.append((element / last_variable**power).compose(*variables, context.constant(1), divisor))
    return quotients


def _homogenize_polynomial(polynomial: fmpz_mpoly) -> fmpz_mpoly:
    """Homogenize with the second last variable, which must not occur in `polynomial`."""
    degree = polynomial.total_degree()
    terms = {(*row[:-2], degree - sum(row), row[-1]): coefficient for row, coefficient in polynomial.terms()}
    return polynomial.context().from_dict(terms)


def _convert_to_flint(polynomial: Polynomial, context: fmpz_mpoly_ctx) -> fmpz_mpoly:
    """Convert `polynomial` to `context`, whose last two variables are auxiliary and do not occur."""
    terms = zip(polynomial.exponents.tolist(), polynomial.integer_coefficients)
    return context.from_dict({(*row, 0, 0): real for row, (real, _) in terms})


def _convert_to_expression(polynomial: fmpz_mpoly, variables: Sequence[Expr]) -> Expr:
    graph = variables[0].graph
    return graph.make_sum(
        graph.make_product({x: int(power) for x, power in zip(variables, exponents) if power}).scale_by(
            int(coefficient)
        )
        for exponents, coefficient in polynomial.terms()
    )
