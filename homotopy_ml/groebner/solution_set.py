"""The solutions of rational equations outside given hypersurfaces, counted modulo a prime and enclosed on request."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpz_poly, nmod_poly

from homotopy_ml.algebra.expression import Expr, find_denominators, find_symbols, traverse_postorder
from homotopy_ml.algebra.polynomial import (
    MAX_TERMS,
    Polynomial,
    bound_term_count,
    expand_polynomials,
    has_real_coefficients,
)
from homotopy_ml.algebra.polynomial_form import build_polynomial_form
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import to_factored_rationals
from homotopy_ml.array_types import ObjectArray
from homotopy_ml.errors import InputError
from homotopy_ml.groebner.f4 import IdealGenerators
from homotopy_ml.groebner.ideal import Ideal
from homotopy_ml.groebner.quotient_ring import ModularPoints
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation, enclose_roots
from homotopy_ml.groebner.saturation import add_inverse_variables
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget

# Estimated seconds: to convert a term of an expansion, to rewrite a node of the graph, and for each pair of roots in
# all sweeps of Aberth's iteration.
_SECONDS_PER_TERM = 1e-5
_SECONDS_PER_NODE = 5e-5
_SECONDS_PER_ROOT_PAIR = 5e-5
# A Gröbner basis takes at least this times the cube of the number of variables.
_SECONDS_PER_VARIABLE_CUBED = 1e-6


class DegenerateError(Exception):
    """The prime, the data or the linear form was not generic, so the solutions are not simple and finitely many."""


# The failures after which a caller falls back to a numerical method. A denominator can vanish at the data, or modulo
# the prime.
EXACT_ALGEBRA_ERRORS = (BudgetExceededError, DegenerateError, ZeroDivisionError)


def expand_within_budget(polynomials: Sequence[Expr], unknowns: Sequence[Expr], budget: WorkBudget) -> list[Polynomial]:
    """Return `expand_polynomials(polynomials, unknowns)`, or raise BudgetExceededError beforehand."""
    term_count = bound_term_count(polynomials, unknowns)
    if term_count > MAX_TERMS:
        raise BudgetExceededError
    budget.spend(term_count * _SECONDS_PER_TERM)
    try:
        return expand_polynomials(polynomials, unknowns)
    except InputError:  # the degree is over the limit
        raise BudgetExceededError from None


class ExactSolutionSet:
    """The common zeros of `equations` in `unknowns` at which no pole and no pivot is zero.

    `points` holds them modulo a prime that is drawn from `seed`. Raises BudgetExceededError, or DegenerateError unless
    they are simple and finitely many. With `drop_multiple`, multiple solutions are omitted instead.
    """

    def __init__(
        self,
        equations: Sequence[Expr],
        unknowns: Sequence[Expr],
        poles: Sequence[Expr],
        pivots: Sequence[Expr],
        seed: int,
        budget: WorkBudget,
        *,
        drop_multiple: bool = False,
    ) -> None:
        self._budget = budget
        self._representation: RationalUnivariateRepresentation | None = None
        self._polynomials, variables = self._convert_to_polynomials(equations, unknowns, poles)
        self._generators = IdealGenerators.from_polynomials(self._polynomials, seed)
        if len(variables) == len(equations) == 1 and has_real_coefficients(poles):
            rows = self._compute_univariate_rows()
        else:
            rows = self._compute_multivariate_rows(variables, len(unknowns), [*poles, *pivots], seed)
        eliminant, weights, *numerators = rows
        inverse_weights = weights.xgcd(eliminant)[1]
        coordinates = {x.value: numerator * inverse_weights % eliminant for x, numerator in zip(unknowns, numerators)}
        try:
            points = ModularPoints(self._generators.field, eliminant, coordinates)
            self.points = points.select_nonzeros([*poles, *pivots], budget)
        except ZeroDivisionError:
            raise DegenerateError from None
        # The weight of a root is its multiplicity times the derivative of the eliminant.
        simple_part = self.points.eliminant.gcd(weights - eliminant.derivative())
        if simple_part.degree() < len(self.points) and not drop_multiple:
            raise DegenerateError
        self.points = replace(self.points, eliminant=simple_part)

    def estimate_enclosure_seconds(self) -> float:
        """Return the estimated cost of the first result of `iterate_enclosures`."""
        if self._representation is None:
            return _SECONDS_PER_ROOT_PAIR * len(self.points) ** 2
        digit_count = sum(polynomial.log10_height for polynomial in self._polynomials)
        lifting_seconds = self._representation.estimate_lifting_seconds(digit_count)
        return lifting_seconds + _SECONDS_PER_ROOT_PAIR * self._representation.distinct_root_count**2

    def iterate_enclosures(self, budget: WorkBudget) -> Iterator[tuple[int, ObjectArray]]:
        """Yield a precision in bits and rows of Arb boxes, doubling the precision each time, within `budget`.

        Every solution lies in one row. Other rows may lie on poles or pivots.
        """
        if self._representation is None:
            rows: Iterable = self._compute_integer_rows()
        else:
            rows = self._representation.compute_integer_rows(budget)
        for bits, boxes, multiplicities in enclose_roots(rows, 0, budget):
            yield bits, boxes[np.equal(multiplicities, 1)]

    def _convert_to_polynomials(
        self, equations: Sequence[Expr], unknowns: Sequence[Expr], poles: Sequence[Expr]
    ) -> tuple[list[Polynomial], Sequence[Expr]]:
        """Return the polynomials and their variables.

        A denominator that occurs in one equation is cleared. One that several equations share gets an inverse variable,
        because clearing it would add the zeros that it has in common with other denominators.
        """
        self._budget.spend(_SECONDS_PER_NODE * len(traverse_postorder(equations)))
        all_denominators: set[Expr] = set()
        shared_denominators: dict[Expr, None] = {}
        for equation in equations:
            equation_denominators = find_denominators([equation])
            shared_denominators |= dict.fromkeys(pole for pole in equation_denominators if pole in all_denominators)
            all_denominators.update(equation_denominators)
        self._inverted_denominators = set(shared_denominators)
        variable_count = len(unknowns) + len(shared_denominators)
        self._budget.require(_SECONDS_PER_VARIABLE_CUBED * (variable_count**3 + len(all_denominators) ** 2))
        form = build_polynomial_form(System(unknowns, (), equations, (), (), poles), list(shared_denominators))
        return expand_within_budget(form.polynomials, form.unknowns, self._budget), form.unknowns

    def _compute_univariate_rows(self) -> list[nmod_poly]:
        """Return the rows of the rational univariate representation of one polynomial, whose variable is the form."""
        if not self._generators.supports:  # the polynomial is zero
            raise DegenerateError
        field = self._generators.field
        coefficients = np.zeros(self._polynomials[0].degree + 1, np.int64)
        coefficients[self._generators.supports[0][:, 0]] = self._generators.compute_residues(field)
        polynomial = nmod_poly(coefficients.tolist(), field.prime)
        repeated_part = polynomial.gcd(polynomial.derivative())
        weights = polynomial.derivative() // repeated_part
        return [polynomial // repeated_part, weights, weights.left_shift(1)]

    def _compute_multivariate_rows(
        self, variables: Sequence[Expr], unknown_count: int, nonzero_conditions: Sequence[Expr], seed: int
    ) -> list[nmod_poly]:
        """Return the rows of the rational univariate representation, from a Gröbner basis.

        The caller removes isolated zeros of `nonzero_conditions`, so only a positive-dimensional set is saturated.
        """
        ideal = Ideal(self._generators, self._budget)
        if ideal.dimension > 0:
            self._polynomials = add_inverse_variables(
                self._polynomials, self._expand_nonzero_conditions(nonzero_conditions, variables)
            )
            self._generators = IdealGenerators.from_polynomials(self._polynomials, seed)
            ideal = Ideal(self._generators, self._budget)
            if ideal.dimension > 0:
                raise DegenerateError
        prime = self._generators.field.prime
        isolated_part = ideal.find_isolated_part(self._budget)
        if isolated_part is None:
            return [nmod_poly([1], prime)] * (unknown_count + 2)
        self._representation = isolated_part.build_representation(unknown_count, self._budget)
        return [nmod_poly(row, prime) for row in self._representation.compute_modular_rows(self._budget).tolist()]

    def _expand_nonzero_conditions(
        self, nonzero_conditions: Sequence[Expr], variables: Sequence[Expr]
    ) -> list[Polynomial]:
        """Return the factors of the nonzero conditions that have no inverse variable yet."""
        bases = dict.fromkeys(base for product in to_factored_rationals(nonzero_conditions) for base in product.powers)
        factors = [base for base in bases if base not in self._inverted_denominators and find_symbols([base])]
        return expand_within_budget(factors, variables, self._budget)

    def _compute_integer_rows(self) -> list[list[tuple[int, int]]]:
        """Return the rows over the integers for one polynomial in one variable.

        Its real and imaginary parts share the factors that do not depend on the data. Those may be repeated, so they
        are divided out.
        """
        (polynomial,) = self._polynomials
        coefficients = np.zeros((polynomial.degree + 1, 2), object)
        coefficients[polynomial.exponents[:, 0]] = polynomial.integer_coefficients
        real, imag = (fmpz_poly(part) for part in coefficients.T.tolist())
        common_factor = real.gcd(real.derivative() if imag.is_zero() else imag)
        parts = [real // common_factor, imag // common_factor]
        derivatives = [part.derivative() for part in parts]
        rows = [parts, derivatives, [derivative.left_shift(1) for derivative in derivatives]]
        return [[(real[k], imag[k]) for k in range(max(len(real), len(imag)))] for real, imag in rows]
