"""Rings for `evaluate_in_ring`: rational functions over FLINT's polynomials, and power series modulo a prime."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq_mpoly, nmod_mpoly, nmod_poly

FlintPolynomial: TypeAlias = fmpq_mpoly | nmod_mpoly

# The default limit on the product of the term counts of two factors, which bounds the cost of multiplying them.
_MAX_TERM_PRODUCTS = 2_000_000


class ExpansionTooLarge(ArithmeticError):
    """A product of polynomials has too many terms to expand."""


def multiply_within_limit(
    left: FlintPolynomial, right: FlintPolynomial, max_term_products: int = _MAX_TERM_PRODUCTS
) -> FlintPolynomial:
    """Return the product, or raise ExpansionTooLarge if the term counts multiply to more than `max_term_products`."""
    if len(left) * len(right) > max_term_products:
        raise ExpansionTooLarge
    return left * right


@dataclass(frozen=True)
class RationalFunction:
    """A rational function in lowest terms. Its arithmetic raises ExpansionTooLarge if a product exceeds the limit."""

    numerator: FlintPolynomial
    denominator: FlintPolynomial

    @staticmethod
    def from_polynomial(polynomial: FlintPolynomial) -> RationalFunction:
        return RationalFunction(polynomial, polynomial.context().constant(1))

    def __add__(self, other: RationalFunction) -> RationalFunction:
        denominator_gcd = self.denominator.gcd(other.denominator)
        left_term = multiply_within_limit(self.numerator, other.denominator / denominator_gcd)
        right_term = multiply_within_limit(other.numerator, self.denominator / denominator_gcd)
        numerator = left_term + right_term
        common_factor = numerator.gcd(denominator_gcd)
        denominator = multiply_within_limit(self.denominator / denominator_gcd, other.denominator / common_factor)
        return RationalFunction(numerator / common_factor, denominator)

    def __sub__(self, other: RationalFunction) -> RationalFunction:
        return self + RationalFunction(-other.numerator, other.denominator)

    def __mul__(self, other: RationalFunction) -> RationalFunction:
        first_gcd = self.numerator.gcd(other.denominator)
        second_gcd = other.numerator.gcd(self.denominator)
        numerator = multiply_within_limit(self.numerator / first_gcd, other.numerator / second_gcd)
        denominator = multiply_within_limit(self.denominator / second_gcd, other.denominator / first_gcd)
        return RationalFunction(numerator, denominator)

    def __pow__(self, exponent: int) -> RationalFunction:
        """Raise to a nonzero power by repeated squaring."""
        if exponent < 0:
            if self.numerator.is_zero():
                raise ZeroDivisionError
            return RationalFunction(self.denominator, self.numerator) ** -exponent
        if exponent == 1:
            return self
        half_power = self ** (exponent // 2)
        square = RationalFunction(
            multiply_within_limit(half_power.numerator, half_power.numerator),
            multiply_within_limit(half_power.denominator, half_power.denominator),
        )
        return square * self if exponent % 2 else square


@dataclass(frozen=True)
class TruncatedSeries:
    """The first `length` terms of a power series."""

    terms: nmod_poly
    length: int

    def __add__(self, other: TruncatedSeries) -> TruncatedSeries:
        return TruncatedSeries(self.terms + other.terms, self.length)

    def __sub__(self, other: TruncatedSeries) -> TruncatedSeries:
        return TruncatedSeries(self.terms - other.terms, self.length)

    def __mul__(self, other: TruncatedSeries) -> TruncatedSeries:
        return TruncatedSeries(self.terms.mul_low(other.terms, self.length), self.length)

    def __pow__(self, exponent: int) -> TruncatedSeries:
        base = self.terms.inverse_series_trunc(self.length) if exponent < 0 else self.terms
        return TruncatedSeries(base.pow_trunc(abs(exponent), self.length), self.length)
