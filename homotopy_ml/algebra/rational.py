"""Rational functions as products of powers of polynomials, homogenization, and degrees, all without expanding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from flint import nmod_poly

from homotopy_ml.algebra.expression import (
    RATIONAL,
    Expr,
    evaluate_in_ring,
    is_negative_power,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.modular import PRIME, RandomPoint

# The nonzero exponent of each base.
Powers = dict[Expr, int]


def _multiply_powers(left: Mapping[Expr, int], right: Mapping[Expr, int], right_exponent: int = 1) -> Powers:
    """Return the powers of left * right^right_exponent."""
    powers = dict(left)
    for base, exponent in right.items():
        powers[base] = powers.get(base, 0) + right_exponent * exponent
        if not powers[base]:
            del powers[base]
    return powers


@dataclass(frozen=True)
class FactoredRational:
    """A rational function as a constant times positive and negative powers of polynomials."""

    constant: Expr
    powers: Powers

    def __mul__(self, other: FactoredRational) -> FactoredRational:
        return FactoredRational(self.constant * other.constant, _multiply_powers(self.powers, other.powers))

    def __pow__(self, exponent: int) -> FactoredRational:
        return FactoredRational(self.constant**exponent, _multiply_powers({}, self.powers, exponent))

    def __sub__(self, other: FactoredRational) -> FactoredRational:
        return self + FactoredRational(-other.constant, other.powers)

    def __add__(self, other: FactoredRational) -> FactoredRational:
        """Factor out the lowest power of each base. The sum of the two cofactors becomes a new base."""
        graph = self.constant.graph
        if self.constant is graph.zero:
            return other
        if other.constant is graph.zero:
            return self
        common_powers = {}
        for base in self.powers | other.powers:
            exponent = min(self.powers.get(base, 0), other.powers.get(base, 0))
            if exponent:
                common_powers[base] = exponent
        left = FactoredRational(self.constant, _multiply_powers(self.powers, common_powers, -1)).to_expression()
        right = FactoredRational(other.constant, _multiply_powers(other.powers, common_powers, -1)).to_expression()
        coefficient, new_base = (left + right).split_coefficient()
        if coefficient == 0:
            return FactoredRational(graph.zero, {})
        if new_base is graph.one:
            return FactoredRational(graph.make_number(coefficient), common_powers)
        return FactoredRational(graph.make_number(coefficient), _multiply_powers(common_powers, {new_base: 1}))

    def to_expression(self) -> Expr:
        return self.constant * self.constant.graph.make_product(self.powers)

    def build_numerator(self) -> Expr:
        """Return the constant times the positive powers."""
        positive_powers = {base: exponent for base, exponent in self.powers.items() if exponent > 0}
        return FactoredRational(self.constant, positive_powers).to_expression()


def to_factored_rationals(expressions: Sequence[Expr]) -> list[FactoredRational]:
    """Put each expression over its least common denominator, and extract the factors that are explicit in it."""

    def convert_leaf(leaf: Expr) -> FactoredRational:
        return FactoredRational(leaf, {}) if leaf.op == RATIONAL else FactoredRational(leaf.graph.one, {leaf: 1})

    return evaluate_in_ring(expressions, convert_leaf)


def introduce_inverse_variables(
    expressions: Sequence[Expr], denominators: Sequence[Expr], role: str = "inverse"
) -> tuple[list[Expr], list[Expr]]:
    """Replace 1/g by a new unknown y, for each g in `denominators`. `role` is the prefix of the new names.

    Return the rewritten `expressions` followed by each y g - 1, and the new unknowns.
    """
    graph = expressions[0].graph
    inverses = dict(zip(denominators, graph.make_internal_symbols(role, len(denominators))))
    replacements = {}
    for node in traverse_postorder(expressions):
        if is_negative_power(node) and node.operands[0] in inverses:
            replacements[node] = inverses[node.operands[0]] ** -node.value
    inverse_equations = [y * g - graph.one for g, y in inverses.items()]
    return substitute_expressions([*expressions, *inverse_equations], replacements), list(inverses.values())


@dataclass(frozen=True)
class _HomogeneousForm:
    """A homogeneous polynomial. Addition multiplies the term of lower degree by a power of `homogenizing_variable`."""

    expression: Expr
    degree: int
    homogenizing_variable: Expr

    def raise_to_degree(self, degree: int) -> Expr:
        return self.expression * self.homogenizing_variable ** (degree - self.degree)

    def __add__(self, other: _HomogeneousForm) -> _HomogeneousForm:
        degree = max(self.degree, other.degree)
        total = self.raise_to_degree(degree) + other.raise_to_degree(degree)
        return _HomogeneousForm(total, degree, self.homogenizing_variable)

    def __sub__(self, other: _HomogeneousForm) -> _HomogeneousForm:
        return self + _HomogeneousForm(-other.expression, other.degree, self.homogenizing_variable)

    def __mul__(self, other: _HomogeneousForm) -> _HomogeneousForm:
        product = self.expression * other.expression
        return _HomogeneousForm(product, self.degree + other.degree, self.homogenizing_variable)

    def __pow__(self, exponent: int) -> _HomogeneousForm:
        return _HomogeneousForm(self.expression**exponent, self.degree * exponent, self.homogenizing_variable)


def homogenize_polynomials(
    polynomials: Sequence[Expr], variables: Iterable[Expr], homogenizing_variable: Expr, degrees: Sequence[int]
) -> list[Expr]:
    """Return `polynomials` made homogeneous of `degrees` in `variables` and `homogenizing_variable`."""
    linear_forms = {x: _HomogeneousForm(x, 1, homogenizing_variable) for x in variables}
    forms = evaluate_in_ring(polynomials, lambda leaf: _HomogeneousForm(leaf, 0, homogenizing_variable), linear_forms)
    return [form.raise_to_degree(degree) for form, degree in zip(forms, degrees)]


@dataclass(frozen=True)
class _DegreeBound:
    """An upper bound on the degree, with the arithmetic of the expressions that it bounds."""

    value: int

    def __add__(self, other: _DegreeBound) -> _DegreeBound:
        return self if self.value > other.value else other

    __sub__ = __add__

    def __mul__(self, other: _DegreeBound) -> _DegreeBound:
        return _DegreeBound(self.value + other.value)

    def __pow__(self, exponent: int) -> _DegreeBound:
        return _DegreeBound(self.value * abs(exponent))

    def log(self) -> _DegreeBound:
        return self


def compute_degree_bounds(polynomials: Sequence[Expr], variables: Iterable[Expr]) -> list[int]:
    """Return rigorous upper bounds on the degrees in `variables`, which are attained if no leading terms cancel.

    A logarithm counts as its argument.
    """
    constant_bound = _DegreeBound(0)
    bounds = evaluate_in_ring(polynomials, lambda _: constant_bound, dict.fromkeys(variables, _DegreeBound(1)))
    return [bound.value for bound in bounds]


def compute_exact_degrees(polynomials: Sequence[Expr], variables: Iterable[Expr]) -> list[int]:
    """Return the degrees in `variables` after cancellation, by restriction to a random line modulo a prime."""
    point = RandomPoint()
    line = {x: nmod_poly([point.draw_residue(), point.draw_residue()], PRIME) for x in variables}
    zero = nmod_poly([], PRIME)  # adding it converts a constant to a polynomial
    return [(zero + restriction).degree() for restriction in point.evaluate_expressions(polynomials, line)]
