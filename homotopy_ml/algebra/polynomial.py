"""Expanded polynomials with exact complex coefficients, for start systems, singular roots and export."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from math import comb, lcm, log2, log10

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from homotopy_ml.algebra.exact_numbers import to_fmpq, to_fraction
from homotopy_ml.algebra.expression import (
    COMPLEX,
    RATIONAL,
    Expr,
    Graph,
    Rational,
    evaluate_in_ring,
    traverse_postorder,
)
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.algebra.rings import ExpansionTooLarge, multiply_within_limit
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.array_types import FloatArray, IntegerArray
from homotopy_ml.errors import InputError

# Limits on one expanded polynomial.
MAX_TERMS = 200_000
MAX_DEGREE = 100_000
# The limit on the product of the term counts of two factors, which bounds the cost of multiplying them.
_MAX_TERM_PRODUCTS = 20_000_000


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A sparse polynomial. `exponents` has shape (terms, unknowns), and each coefficient is (real, imaginary)."""

    exponents: IntegerArray
    coefficients: Sequence[ExactComplex]

    def __len__(self) -> int:
        return len(self.coefficients)

    @cached_property
    def degree(self) -> int:
        return int(self.exponents.sum(axis=1).max(initial=0))

    @cached_property
    def log2_magnitudes(self) -> FloatArray:
        """log2 of max(|real|, |imaginary|) for each coefficient, which itself may be outside the range of doubles."""
        magnitudes = (max(real, -real, imag, -imag) for real, imag in self.coefficients)
        return np.array([log2(magnitude.numerator) - log2(magnitude.denominator) for magnitude in magnitudes])

    @cached_property
    def _common_denominator(self) -> int:
        return lcm(*(part.denominator for coefficient in self.coefficients for part in coefficient))

    @property
    def integer_coefficients(self) -> list[tuple[int, int]]:
        """The coefficients times their least common denominator."""
        denominator = self._common_denominator
        return [(int(real * denominator), int(imag * denominator)) for real, imag in self.coefficients]

    @property
    def log10_height(self) -> float:
        """An estimate of log10 of the largest of `integer_coefficients`."""
        return self.log2_magnitudes.max(initial=0) * log10(2) + log10(self._common_denominator)

    def scale_variables(self, log2_scales: IntegerArray) -> Polynomial:
        """Scale unknown i by 2^log2_scales[i], and divide by a power of 2 so the largest coefficient is near 1."""
        term_exponents = self.exponents @ log2_scales
        normalizing_exponent = round((term_exponents + self.log2_magnitudes).max())
        factors = (Fraction(2) ** int(exponent) for exponent in term_exponents - normalizing_exponent)
        coefficients = [(real * factor, imag * factor) for (real, imag), factor in zip(self.coefficients, factors)]
        return Polynomial(self.exponents, coefficients)

    def build_coefficients(self, graph: Graph) -> list[Expr]:
        """Return the coefficients as constants of `graph`."""
        return [build_exact_constant(value, graph) for value in self.coefficients]

    def to_expression(self, unknowns: Sequence[Expr]) -> Expr:
        return build_polynomial_expression(self.build_coefficients(unknowns[0].graph), self.exponents, unknowns)


def has_real_coefficients(expressions: Sequence[Expr]) -> bool:
    return all(node.op != COMPLEX or not node.value.imag for node in traverse_postorder(expressions))


def build_exact_constant(value: ExactComplex, graph: Graph) -> Expr:
    """Return the exact complex number `value` as an expression of `graph`."""
    real, imag = value
    if not imag:
        return graph.make_number(real)
    return graph.make_number(real) + graph.make_complex(1j).scale_by(imag)


def build_monomials(exponents: IntegerArray, unknowns: Sequence[Expr]) -> list[Expr]:
    """Return one monomial per row of `exponents`, which has shape (terms, unknowns)."""
    return [_build_monomial(row, unknowns) for row in exponents.tolist()]


def _build_monomial(exponents: Sequence[int], unknowns: Sequence[Expr]) -> Expr:
    return unknowns[0].graph.make_product({x: exponent for x, exponent in zip(unknowns, exponents) if exponent})


def build_polynomial_expression(
    coefficients: Iterable[Expr], exponents: IntegerArray, unknowns: Sequence[Expr]
) -> Expr:
    """Return the sum of `coefficients` times the monomials in the rows of `exponents`."""
    terms = zip(coefficients, build_monomials(exponents, unknowns))
    return unknowns[0].graph.make_sum(coefficient * monomial for coefficient, monomial in terms)


@dataclass(frozen=True)
class _ComplexPolynomial:
    """A polynomial over the Gaussian rationals, as its real and imaginary parts."""

    real: fmpq_mpoly
    imag: fmpq_mpoly

    def __add__(self, other: _ComplexPolynomial) -> _ComplexPolynomial:
        return _ComplexPolynomial(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: _ComplexPolynomial) -> _ComplexPolynomial:
        return _ComplexPolynomial(self.real - other.real, self.imag - other.imag)

    def __len__(self) -> int:
        return max(len(self.real), len(self.imag))

    def __mul__(self, other: _ComplexPolynomial) -> _ComplexPolynomial:
        if max(len(self), len(other)) > MAX_TERMS:
            raise ExpansionTooLarge
        multiply = partial(multiply_within_limit, max_term_products=_MAX_TERM_PRODUCTS)
        if self.imag.is_zero() and other.imag.is_zero():
            return _ComplexPolynomial(multiply(self.real, other.real), self.imag)
        real = multiply(self.real, other.real) - multiply(self.imag, other.imag)
        imag = multiply(self.real, other.imag) + multiply(self.imag, other.real)
        return _ComplexPolynomial(real, imag)

    def __pow__(self, exponent: int) -> _ComplexPolynomial:
        """Raise to a nonzero power by repeated squaring. `exponent` may be negative only for a constant."""
        if exponent < 0:
            squared_modulus = self.real**2 + self.imag**2
            return _ComplexPolynomial(self.real / squared_modulus, -self.imag / squared_modulus) ** -exponent
        if exponent == 1:
            return self
        half_power = self ** (exponent // 2)
        square = half_power * half_power
        return square * self if exponent % 2 else square

    def to_sparse(self, unknown_count: int) -> Polynomial:
        if len(self) > MAX_TERMS:
            raise ExpansionTooLarge
        real_terms = {row: _to_rational(coefficient) for row, coefficient in self.real.terms()}
        imag_terms = {row: _to_rational(coefficient) for row, coefficient in self.imag.terms()}
        rows = list(real_terms | imag_terms)
        exponents = np.array([list(map(int, row)) for row in rows], np.int64).reshape(len(rows), unknown_count)
        return Polynomial(exponents, [(real_terms.get(row, 0), imag_terms.get(row, 0)) for row in rows])


def expand_polynomials(polynomials: Sequence[Expr], unknowns: Sequence[Expr]) -> list[Polynomial]:
    """Expand `polynomials`, whose symbols must all be in `unknowns`. Raise InputError if one exceeds the limits."""
    if max(compute_degree_bounds(polynomials, unknowns), default=0) > MAX_DEGREE:
        raise InputError(f"an equation's degree is over the limit of {MAX_DEGREE:,}")
    context = fmpq_mpoly_ctx.get(("x", len(unknowns)), "deglex")
    zero = context.constant(0)

    def convert_real(value: Rational | float) -> fmpq_mpoly:
        return context.constant(to_fmpq(value))

    def convert_constant(leaf: Expr) -> _ComplexPolynomial:
        if leaf.op == RATIONAL:
            return _ComplexPolynomial(convert_real(leaf.value), zero)
        return _ComplexPolynomial(convert_real(leaf.value.real), convert_real(leaf.value.imag))

    generators = {x: _ComplexPolynomial(generator, zero) for x, generator in zip(unknowns, context.gens())}
    try:
        expansions = evaluate_in_ring(polynomials, convert_constant, generators)
        return [expansion.to_sparse(len(unknowns)) for expansion in expansions]
    except ExpansionTooLarge:
        raise InputError(f"expanded, an equation is over the limit of {MAX_TERMS:,} terms") from None


@dataclass(frozen=True)
class _TermBound:
    """Upper bounds on a polynomial's term count and degree. `variable_mask` has a bit for each variable in it."""

    term_count: int
    degree: int
    variable_mask: int

    def cap_term_count(self) -> _TermBound:
        """Limit `term_count` to the number of monomials of at most this degree in these variables."""
        monomial_count = comb(self.variable_mask.bit_count() + self.degree, self.degree)
        return _TermBound(min(self.term_count, monomial_count), self.degree, self.variable_mask)

    def __add__(self, other: _TermBound) -> _TermBound:
        term_count = self.term_count + other.term_count
        degree = max(self.degree, other.degree)
        return _TermBound(term_count, degree, self.variable_mask | other.variable_mask).cap_term_count()

    __sub__ = __add__

    def __mul__(self, other: _TermBound) -> _TermBound:
        term_count = self.term_count * other.term_count
        degree = self.degree + other.degree
        return _TermBound(term_count, degree, self.variable_mask | other.variable_mask).cap_term_count()

    def __pow__(self, exponent: int) -> _TermBound:
        term_count = comb(self.term_count + abs(exponent) - 1, abs(exponent))
        return _TermBound(term_count, self.degree * abs(exponent), self.variable_mask).cap_term_count()


def bound_term_count(polynomials: Sequence[Expr], unknowns: Sequence[Expr]) -> int:
    """Return an upper bound on the total number of terms that `expand_polynomials` would produce."""
    variable_bounds = {x: _TermBound(1, 1, 1 << index) for index, x in enumerate(unknowns)}
    return sum(
        bound.term_count for bound in evaluate_in_ring(polynomials, lambda _: _TermBound(1, 0, 0), variable_bounds)
    )


def _to_rational(value: fmpq) -> Rational:
    return int(value.p) if value.q == 1 else to_fraction(value)
