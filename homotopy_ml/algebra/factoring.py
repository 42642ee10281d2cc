"""Factor rational functions over a common set of polynomials, so that the logarithm of each factor is taken once.

A polynomial is expanded only to find its factors, and only within size limits. An irreducible polynomial keeps its
original form, unless the expansion is shorter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from homotopy_ml.algebra.exact_numbers import to_fmpq, to_fraction
from homotopy_ml.algebra.expression import (
    RATIONAL,
    Expr,
    evaluate_in_ring,
    find_symbols,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.modular import find_constants
from homotopy_ml.algebra.rational import FactoredRational, to_factored_rationals
from homotopy_ml.algebra.rings import ExpansionTooLarge, multiply_within_limit

# FLINT factors a polynomial within these limits in milliseconds.
MAX_TERMS = 2_000
MAX_DEGREE = 200
# A product or power is not attempted if it could have more terms than this before like terms are collected.
_MAX_UNCOLLECTED_TERMS = 20 * MAX_TERMS


@dataclass(frozen=True)
class _BoundedPolynomial:
    """An expanded polynomial, or None if it or one of its subexpressions exceeds the size limits."""

    polynomial: fmpq_mpoly | None

    @staticmethod
    def from_polynomial(polynomial: fmpq_mpoly) -> _BoundedPolynomial:
        if len(polynomial) > MAX_TERMS or polynomial.total_degree() > MAX_DEGREE:
            return _OVERSIZED
        return _BoundedPolynomial(polynomial)

    def __add__(self, other: _BoundedPolynomial) -> _BoundedPolynomial:
        if self.polynomial is None or other.polynomial is None:
            return _OVERSIZED
        return self.from_polynomial(self.polynomial + other.polynomial)

    def __sub__(self, other: _BoundedPolynomial) -> _BoundedPolynomial:
        if self.polynomial is None or other.polynomial is None:
            return _OVERSIZED
        return self.from_polynomial(self.polynomial - other.polynomial)

    def __mul__(self, other: _BoundedPolynomial) -> _BoundedPolynomial:
        if self.polynomial is None or other.polynomial is None:
            return _OVERSIZED
        try:
            product = multiply_within_limit(self.polynomial, other.polynomial, _MAX_UNCOLLECTED_TERMS)
        except ExpansionTooLarge:
            return _OVERSIZED
        return self.from_polynomial(product)

    def __pow__(self, exponent: int) -> _BoundedPolynomial:
        if self.polynomial is None or exponent > MAX_DEGREE:
            return _OVERSIZED
        if comb(len(self.polynomial) + exponent - 1, exponent) > _MAX_UNCOLLECTED_TERMS:
            return _OVERSIZED
        return self.from_polynomial(self.polynomial**exponent)


_OVERSIZED = _BoundedPolynomial(None)


class _Factorizer:
    """Factors polynomials so that equal factors are the same node. FLINT treats a complex constant as a variable."""

    def __init__(self, polynomials: Sequence[Expr]) -> None:
        self.variables = [node for node in traverse_postorder(polynomials) if not node.operands and node.op != RATIONAL]
        context = fmpq_mpoly_ctx.get(("x", len(self.variables)), "deglex")
        generators = {node: _BoundedPolynomial(x) for node, x in zip(self.variables, context.gens())}

        def convert_rational(leaf: Expr) -> _BoundedPolynomial:
            return _BoundedPolynomial(context.constant(to_fmpq(leaf.value)))

        self.expanded_forms = dict(zip(polynomials, evaluate_in_ring(polynomials, convert_rational, generators)))
        # The irreducible factors so far, by FLINT's text for them.
        self.factor_cache: dict[str, FactoredRational] = {}

    def factor_polynomial(self, expression: Expr) -> FactoredRational:
        """Factor one of the constructor's `polynomials`. One that exceeds the size limits is its own only factor."""
        graph = expression.graph
        polynomial = self.expanded_forms[expression].polynomial
        if polynomial is None:
            return FactoredRational(graph.one, {expression: 1})
        if expression.operands:
            content, factors = polynomial.factor()
        else:
            content = fmpq(1)
            factors = [(polynomial, 1)]
        factorization = FactoredRational(graph.make_number(to_fraction(content)), {})
        is_irreducible = len(factors) == 1 and factors[0][1] == 1
        for factor, exponent in factors:
            key = str(factor)
            if key not in self.factor_cache:
                expanded_node_count = 2 * len(factor) * factor.total_degree() + 2  # an estimate
                if is_irreducible and expanded_node_count >= len(traverse_postorder([expression])):
                    self.factor_cache[key] = FactoredRational(factorization.constant**-1, {expression: 1})
                else:
                    self.factor_cache[key] = FactoredRational(graph.one, {self.to_expression(factor): 1})
            factorization = factorization * self.factor_cache[key] ** int(exponent)
        return factorization

    def to_expression(self, polynomial: fmpq_mpoly) -> Expr:
        graph = self.variables[0].graph
        expression = graph.zero
        for exponents, coefficient in polynomial.terms():
            powers = {x: int(exponent) for x, exponent in zip(self.variables, exponents) if exponent}
            expression = expression + graph.make_product(powers).scale_by(to_fraction(coefficient))
        return expression


def factor_expressions(expressions: Sequence[Expr]) -> list[FactoredRational]:
    """Write each nonzero expression as a constant times powers of nonconstant polynomials from one common set."""
    products = to_factored_rationals(expressions)
    unfactored_bases = _collect_bases(products)
    factorizer = _Factorizer(unfactored_bases)
    products = _replace_bases(products, {base: factorizer.factor_polynomial(base) for base in unfactored_bases})
    return _replace_bases(products, _find_constant_bases(_collect_bases(products)))


def _collect_bases(products: Sequence[FactoredRational]) -> list[Expr]:
    return list(dict.fromkeys(base for product in products for base in product.powers))


def _find_constant_bases(bases: Sequence[Expr]) -> dict[Expr, FactoredRational]:
    """Return the value of each base that is constant."""
    values = {}
    for base in sorted(find_constants(bases), key=lambda base: base.index):  # a fixed order of node creation
        origin = dict.fromkeys(find_symbols([base]), base.graph.zero)
        values[base] = FactoredRational(substitute_expressions([base], origin)[0], {})
    return values


def _replace_bases(
    products: Sequence[FactoredRational], replacements: dict[Expr, FactoredRational]
) -> list[FactoredRational]:
    new_products = []
    for product in products:
        unchanged_powers = {base: exponent for base, exponent in product.powers.items() if base not in replacements}
        new_product = FactoredRational(product.constant, unchanged_powers)
        for base, exponent in product.powers.items():
            if base in replacements:
                new_product = new_product * replacements[base] ** exponent
        new_products.append(new_product)
    return new_products
