"""Exact one-sided limits of the objective along a rational curve in the parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from flint import arb, fmpq, fmpq_poly

from homotopy_ml.algebra.expression import MUL, POW, Expr, Rational, evaluate_in_ring, traverse_postorder
from homotopy_ml.algebra.rings import RationalFunction
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.array_types import (
    ObjectArray,
)
from homotopy_ml.fitting.general.enclosure import Enclosure, build_enclosure
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.models.base import ConstraintKind

_ONE = fmpq_poly([1])
PARAMETER = RationalFunction(fmpq_poly([0, 1]), _ONE)


def build_constant(value: Rational) -> RationalFunction:
    """Return `value` as a rational function of the curve's parameter."""
    return RationalFunction(fmpq_poly([fmpq(value.numerator, value.denominator)]), _ONE)


def find_real_roots(factor: fmpq_poly) -> list[arb]:
    """Return the real roots of the irreducible `factor` in increasing order, at the active precision."""
    return sorted((root.real for root, _ in factor.numer().complex_roots() if root.imag.is_zero()), key=arb.mid)


@dataclass(frozen=True)
class LimitPoint:
    """A one-sided limit of the curve's parameter.

    The parameter tends to real root number `index` of the irreducible `factor`, from above if `side` is 1 and from
    below if it is -1. If `factor` is None, it tends to `side` times infinity.
    """

    factor: fmpq_poly | None
    index: int
    side: int


@dataclass(frozen=True)
class LeadingTerm:
    """`coefficient` times e^`order`, as the distance e to the limit point tends to 0. Zero has the order infinity."""

    order: float
    coefficient: arb

    def __mul__(self, other: LeadingTerm) -> LeadingTerm:
        return LeadingTerm(self.order + other.order, self.coefficient * other.coefficient)

    def __pow__(self, exponent: int) -> LeadingTerm:
        if self.order == inf and exponent < 0:
            raise ZeroDivisionError
        return LeadingTerm(self.order * exponent, self.coefficient**exponent)

    @property
    def limit(self) -> arb:
        if self.order > 0:
            return arb(0)
        if self.order == 0:
            return self.coefficient
        return arb("inf") if self.coefficient > 0 else arb("-inf")


@dataclass(frozen=True)
class Limit:
    """A feasible limit with a positive likelihood. It is a point of the model only if `is_attained`."""

    enclosure: Enclosure
    is_attained: bool

    @property
    def is_unbounded(self) -> bool:
        return not self.enclosure.value.is_finite()


class _PrecisionError(ArithmeticError):
    """A leading coefficient is less accurate than requested."""


class CurveRestriction:
    """The functions of `program` for exact `data`, with the variables replaced by the rational functions `curve`."""

    def __init__(self, program: NonlinearProgram, data: Sequence[Rational], curve: Sequence[RationalFunction]) -> None:
        self._program = program
        self._substitutions: Mapping[Expr, RationalFunction] = dict(
            zip(program.inputs, [*map(build_constant, data), *curve])
        )
        weights = self.restrict_functions(program.log_coefficients)
        self._log_weights = [weight.numerator[0] / weight.denominator[0] for weight in weights]
        self._functions = [entry for group in program.groups for entry in group]
        bases = _find_bases(self._functions)
        self._bases = dict(zip(bases, self.restrict_functions(bases)))
        self._roots: dict[tuple[str, int], list[arb]] = {}

    def restrict_functions(self, functions: Sequence[Expr]) -> list[RationalFunction]:
        """Return `functions` as rational functions of the curve's parameter."""
        return evaluate_in_ring(functions, lambda leaf: build_constant(leaf.value), self._substitutions)

    def get_roots(self, factor: fmpq_poly, bits: int) -> list[arb]:
        """Return the real roots of `factor` at a precision of `bits`. The result is cached."""
        key = (str(factor), bits)
        if key not in self._roots:
            with use_precision(bits):
                self._roots[key] = find_real_roots(factor)
        return self._roots[key]

    def get_root(self, limit_point: LimitPoint, bits: int) -> arb:
        """Return the value to which the parameter tends, which may be infinite."""
        if limit_point.factor is None:
            return arb("inf") * limit_point.side
        return self.get_roots(limit_point.factor, bits)[limit_point.index]

    def expand_quotients(
        self, quotients: Sequence[RationalFunction], limit_point: LimitPoint, accuracy_bits: int
    ) -> tuple[list[LeadingTerm], int]:
        """Return the leading terms with a relative accuracy of `accuracy_bits`, and the precision that was needed."""
        bits = 2 * accuracy_bits
        while True:
            root = self.get_root(limit_point, bits)
            try:
                with use_precision(bits):
                    terms = [_expand_quotient(quotient, limit_point, root, accuracy_bits) for quotient in quotients]
            except _PrecisionError:
                bits *= 2
            else:
                return terms, bits

    def compute_limit(self, limit_point: LimitPoint, accuracy_bits: int) -> Limit | None:
        """Return the limit at `limit_point`, or None if it is infeasible or the likelihood tends to zero."""
        base_terms, bits = self.expand_quotients(list(self._bases.values()), limit_point, accuracy_bits)
        with use_precision(bits):
            terms = iter(evaluate_in_ring(self._functions, lambda leaf: None, dict(zip(self._bases, base_terms))))
            groups = [[next(terms) for _ in group] for group in self._program.groups]
            (rational_part,), _, log_arguments, coordinates, conditions, domain, equations = groups
            divergence = self._find_divergence(rational_part, log_arguments)
            if divergence < 0:
                return None
            root = np.array([self.get_root(limit_point, bits)], object)
            enclosure = build_enclosure(root, _evaluate_limits(groups, is_unbounded=divergence > 0), bits)

        is_in_model_nearby = all(term.coefficient > 0 for term in conditions)
        are_equations_zero = all(term.order == inf for term in equations)
        is_in_domain_nearby = are_equations_zero and all(term.coefficient >= 0 for term in domain)
        is_attained = divergence == 0 and all(term.order >= 0 for term in coordinates)
        if self._program.model.constraint_kind is ConstraintKind.POSITIVE_DEFINITE:
            # There is no density if a pivot of the matrix tends to 0 or infinity.
            is_attained = is_attained and all(term.order == 0 for term in conditions)
        if not is_attained:
            return Limit(enclosure, is_attained=False) if is_in_model_nearby and is_in_domain_nearby else None

        # An isolated point can be feasible, as t = 0 is for t^2 <= 0.
        is_root_in_domain = (
            limit_point.factor is not None
            and all(term.order > 0 or (term.order == 0 and term.coefficient > 0) for term in domain)
            and all(term.order > 0 for term in equations)
        )
        is_in_simplex = self._program.problem.positivity_conditions is None and all(
            term.limit >= 0 for term in conditions
        )
        if (is_in_domain_nearby or is_root_in_domain) and (is_in_model_nearby or is_in_simplex):
            return Limit(enclosure, is_attained=True)
        return None

    def _find_divergence(self, rational_part: LeadingTerm, log_arguments: Sequence[LeadingTerm]) -> int:
        """Return 1 or -1 if the objective tends to plus or minus infinity, and 0 if its limit is finite."""
        weighted_orders = [
            (weight, term.order) for weight, term in zip(self._log_weights, log_arguments) if weight != 0
        ]
        if any(order == inf for _, order in weighted_orders):
            return -1
        if rational_part.order < 0:
            return 1 if rational_part.coefficient > 0 else -1
        total_order = sum((weight * int(order) for weight, order in weighted_orders), fmpq(0))
        if total_order == 0:
            return 0
        return 1 if total_order < 0 else -1


def _evaluate_limits(groups: Sequence[Sequence[LeadingTerm]], is_unbounded: bool) -> list[ObjectArray]:
    """Return the limits of `NonlinearProgram.groups` from their leading terms, as input for `build_enclosure`."""
    limits = [np.array([term.limit for term in group], object) for group in groups]
    rational_part, log_coefficients, _, *remaining_groups = limits
    if is_unbounded:
        no_terms = np.array([], object)
        return [np.array([arb("inf")], object), no_terms, no_terms, *remaining_groups]
    # For a finite limit the weighted orders of the logarithms cancel, so only the leading coefficients contribute.
    log_arguments = np.array([term.coefficient for term in groups[2]], object)
    return [rational_part, log_coefficients, log_arguments, *remaining_groups]


def _find_bases(functions: Sequence[Expr]) -> list[Expr]:
    """Return the sums and leaves of which `functions` are products of powers. Only those need to be expanded."""
    bases = [node for node in traverse_postorder(functions) if node.op not in (MUL, POW)]
    operands = [operand for node in traverse_postorder(functions, stop=bases) for operand in node.operands]
    return [node for node in dict.fromkeys([*functions, *operands]) if node.op not in (MUL, POW)]


def _expand_quotient(quotient: RationalFunction, limit_point: LimitPoint, root: arb, accuracy_bits: int) -> LeadingTerm:
    numerator_term = _expand_polynomial(quotient.numerator, limit_point, root, accuracy_bits)
    denominator_term = _expand_polynomial(quotient.denominator, limit_point, root, accuracy_bits)
    return numerator_term * denominator_term**-1


def _expand_polynomial(polynomial: fmpq_poly, limit_point: LimitPoint, root: arb, accuracy_bits: int) -> LeadingTerm:
    """Return the leading term of `polynomial` at `limit_point`, whose value is `root`.

    The order is exact: it is the multiplicity of the irreducible factor, or minus the degree at infinity.
    """
    if polynomial.is_zero():
        return LeadingTerm(inf, arb(0))
    if limit_point.factor is None:
        degree = polynomial.degree()
        return LeadingTerm(-degree, arb(polynomial[degree]) * limit_point.side**degree)
    order = 0
    while 0 in (coefficient := _evaluate_polynomial(polynomial, root)):
        polynomial, remainder = divmod(polynomial, limit_point.factor)
        if not remainder.is_zero():
            raise _PrecisionError
        order += 1
    if order:
        coefficient *= (_evaluate_polynomial(limit_point.factor.derivative(), root) * limit_point.side) ** order
    if coefficient.rel_accuracy_bits() < accuracy_bits:
        raise _PrecisionError
    return LeadingTerm(order, coefficient)


def _evaluate_polynomial(polynomial: fmpq_poly, point: arb) -> arb:
    return polynomial.numer()(point) / polynomial.denom()
