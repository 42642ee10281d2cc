"""Finitely many points modulo a prime, as the ring F_p[T] / (P) of functions on them, with P squarefree.

A point is a root of P over the algebraic closure. So a function vanishes at the roots of its gcd with P, and no root
needs to be computed.
"""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpz_mod_poly_ctx, nmod, nmod_poly

from homotopy_ml.algebra.expression import RATIONAL, Expr, evaluate_in_ring, traverse_postorder
from homotopy_ml.groebner.f4 import PrimeField
from homotopy_ml.runtime.budget import WorkBudget

# The estimated cost of one product in the ring: a fixed part, and a part per point.
_PRODUCT_SECONDS = 3e-6
_PRODUCT_SECONDS_PER_POINT = 2e-7


@dataclass
class _Modulus:
    """The polynomial P of one evaluation. It loses the roots at which a denominator vanishes."""

    polynomial: nmod_poly


@dataclass(frozen=True)
class _RingElement:
    """A function on the points, as a polynomial in T modulo P."""

    polynomial: nmod_poly
    modulus: _Modulus

    def __add__(self, other: _RingElement) -> _RingElement:
        return _RingElement(self.polynomial + other.polynomial, self.modulus)

    def __sub__(self, other: _RingElement) -> _RingElement:
        return _RingElement(self.polynomial - other.polynomial, self.modulus)

    def __mul__(self, other: _RingElement) -> _RingElement:
        return _RingElement(self.polynomial * other.polynomial % self.modulus.polynomial, self.modulus)

    def __pow__(self, exponent: int) -> _RingElement:
        base = self.polynomial
        if exponent < 0:
            self.modulus.polynomial //= base.gcd(self.modulus.polynomial)
            base = base.xgcd(self.modulus.polynomial)[1]
        if self.modulus.polynomial.is_constant():
            return _RingElement(base * 0, self.modulus)
        return _RingElement(base.pow_mod(abs(exponent), self.modulus.polynomial), self.modulus)


@dataclass(frozen=True)
class ModularPoints:
    """The roots of the squarefree `eliminant`. `coordinates` gives each unknown, by name, as a polynomial in T."""

    field: PrimeField
    eliminant: nmod_poly
    coordinates: Mapping[str, nmod_poly]

    def __len__(self) -> int:
        return self.eliminant.degree()

    def select_zeros(self, function: Expr, budget: WorkBudget) -> ModularPoints:
        """Return the points at which `function` is defined and zero."""
        eliminant, (value,) = self._evaluate_functions([function], budget)
        return ModularPoints(self.field, eliminant.gcd(value), self.coordinates)

    def select_nonzeros(self, functions: Sequence[Expr], budget: WorkBudget) -> ModularPoints:
        """Return the points at which all `functions` are defined and nonzero."""
        eliminant, values = self._evaluate_functions(functions, budget)
        for value in values:
            eliminant //= eliminant.gcd(value)
        return ModularPoints(self.field, eliminant, self.coordinates)

    def count_images(self, functions: Sequence[Expr], budget: WorkBudget) -> int:
        """Return the number of distinct values of a random combination of `functions`, which must be defined.

        That is the degree of its minimal polynomial, which a random linear functional of its powers determines.
        """
        prime = self.field.prime
        rng = random.Random(prime)
        budget.spend(2 * len(self) * self._product_seconds)
        _, values = self._evaluate_functions(functions, budget)
        combination = sum(value * rng.randrange(prime) for value in values)
        power = nmod_poly([rng.randrange(prime) for _ in range(len(self))], prime)
        sequence = []
        for _ in range(2 * len(self)):
            sequence.append(int(power[len(self) - 1]))
            power = power * combination % self.eliminant
            budget.poll_cancellation()
        return fmpz_mod_poly_ctx(prime).minpoly(sequence).degree()

    @property
    def _product_seconds(self) -> float:
        return _PRODUCT_SECONDS + _PRODUCT_SECONDS_PER_POINT * len(self)

    def _evaluate_functions(self, functions: Sequence[Expr], budget: WorkBudget) -> tuple[nmod_poly, list[nmod_poly]]:
        """Return the factor of the eliminant on which all `functions` are defined, and their values."""
        budget.spend(len(traverse_postorder(functions)) * self._product_seconds)
        modulus = _Modulus(self.eliminant)

        def evaluate_leaf(leaf: Expr) -> _RingElement:
            if isinstance(leaf.value, str):
                return _RingElement(self.coordinates[leaf.value], modulus)
            return _RingElement(nmod_poly([reduce_constant(leaf, self.field)], self.field.prime), modulus)

        results = evaluate_in_ring(functions, evaluate_leaf)
        return modulus.polynomial, [result.polynomial for result in results]


def reduce_constant(leaf: Expr, field: PrimeField) -> nmod:
    """Return the residue of the constant `leaf` in `field`.

    Raises ZeroDivisionError if the prime divides the numerator or the denominator of a nonzero constant.
    """
    parts = (leaf.value, 0) if leaf.op == RATIONAL else (leaf.value.real, leaf.value.imag)
    real, imag = (nmod(part.numerator, field.prime) / part.denominator for part in map(Fraction, parts))
    residue = real + imag * field.imaginary_unit
    if residue == 0 and leaf.value != 0:
        raise ZeroDivisionError
    return residue
