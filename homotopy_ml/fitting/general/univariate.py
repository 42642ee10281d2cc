"""Exact maximization for models with one parameter.

Between the real roots of a few exact polynomials, the likelihood is monotone and feasibility does not change. So the
supremum is a limit at one of those roots or at infinity, for any data, cusps and domain.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import pairwise

from flint import arb, fmpq_poly

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import find_denominators
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.algebra.rings import RationalFunction
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.fitting.estimate import Estimate, HighPrecisionEstimate
from homotopy_ml.fitting.general.candidates import NOT_ATTAINED, UNBOUNDED, Candidate, build_candidate
from homotopy_ml.fitting.general.estimate_builder import NO_FEASIBLE_POINT, build_estimate
from homotopy_ml.fitting.general.exact_limits import (
    PARAMETER,
    CurveRestriction,
    Limit,
    LimitPoint,
    build_constant,
    find_real_roots,
)
from homotopy_ml.fitting.general.kkt import convert_to_digits
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import get_enclosure, rank_candidates
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.fitting.refinement import get_working_precision

# Isolating the roots of a polynomial of this degree takes about a second.
_MAX_SCORE_DEGREE = 300
_MAX_FUNCTION_DEGREE = 10 * _MAX_SCORE_DEGREE
_EVIDENCE = "every real root of the exact score, end of the domain and limit was compared"


def supports_univariate_method(program: NonlinearProgram) -> bool:
    """Return whether `program` has one unknown, and degrees low enough for exact root isolation."""
    problem = program.problem
    if len(problem.unknowns) != 1 or problem.multiplier_count:
        return False
    functions = [*problem.poles, *program.domain, *program.domain_equations, *problem.image]
    degrees = compute_degree_bounds(functions, problem.unknowns)
    score_degree = sum(degrees[: len(problem.poles)])
    return score_degree <= _MAX_SCORE_DEGREE and max(degrees, default=0) <= _MAX_FUNCTION_DEGREE


class UnivariateMaximizer:
    """Compares the one-sided limits of the objective at the roots of the score, at the breakpoints and at infinity.

    The breakpoints are the real zeros and poles of the constraints and of the problem's `poles`.
    """

    def __init__(self, program: NonlinearProgram) -> None:
        self._program = program
        problem = program.problem
        restriction = CurveRestriction(program, [1] * len(problem.data), [PARAMETER])
        constraints = [*program.domain, *program.domain_equations]
        quotients = restriction.restrict_functions([*problem.poles, *constraints, *find_denominators(constraints)])
        polynomials = [
            polynomial for quotient in quotients for polynomial in (quotient.numerator, quotient.denominator)
        ]
        self._breakpoint_factors = _find_irreducible_factors(polynomials)

        # The parametrization's derivative vanishes at the roots of this polynomial, which is zero for a constant model.
        self._cusp_polynomial = fmpq_poly([])
        derivatives = [row[0] for row in build_jacobian(problem.chart, problem.unknowns) if row]
        for derivative in restriction.restrict_functions(derivatives):
            self._cusp_polynomial = self._cusp_polynomial.gcd(derivative.numerator)
        self._dimension = 0 if self._cusp_polynomial.is_zero() else 1

    def compute_estimate(self, observed: Observations) -> Estimate:
        """Return the global maximum for `observed`, or the reason why none exists."""
        objective = PreciseObjective(self._program, observed)
        accuracy_bits = objective.accuracy_bits
        restriction = CurveRestriction(self._program, objective.data, [PARAMETER])
        (score,) = restriction.restrict_functions(self._program.problem.equations)
        score_factors = _find_irreducible_factors([score.numerator])
        stationary_factors = {
            key: factor for key, factor in score_factors.items() if key not in self._breakpoint_factors
        }

        candidates: list[Candidate] = []
        unattained_limits: list[tuple[Limit, LimitPoint]] = []
        for limit_point in self._list_limit_points(restriction, score, stationary_factors, accuracy_bits):
            limit = restriction.compute_limit(limit_point, accuracy_bits)
            if not limit:
                continue
            if not limit.is_attained:
                unattained_limits.append((limit, limit_point))
                continue
            factor = limit_point.factor
            kind = None
            if str(factor) in stationary_factors and not (self._cusp_polynomial % factor).is_zero():
                kind = _classify_root(restriction, score, limit_point, accuracy_bits)
            candidate = build_candidate(self._program, observed, limit.enclosure, is_precise=True)
            compute_digits = partial(self._compute_digits, observed, limit_point)
            candidates.append(replace(candidate, kind=kind, is_limit=factor is None, compute_digits=compute_digits))

        ranked = rank_candidates(candidates)
        nonexistence_reason = self._explain_nonexistence(ranked, unattained_limits)
        template = Estimate(None, {}, self._dimension, "algebra", _EVIDENCE, nonexistence_reason=nonexistence_reason)
        return build_estimate(objective, ranked, [candidate for candidate in ranked if candidate.kind], template)

    def _list_limit_points(
        self,
        restriction: CurveRestriction,
        score: RationalFunction,
        stationary_factors: dict[str, fmpq_poly],
        accuracy_bits: int,
    ) -> list[LimitPoint]:
        """Return both infinities, both sides of each breakpoint, and one side of each stationary point."""
        limit_points = [LimitPoint(None, 0, side) for side in (-1, 1)]
        if score.numerator.is_zero():  # a constant likelihood is maximal on every feasible interval
            limit_points += [LimitPoint(factor, 0, 1) for factor in self._separate_breakpoints(accuracy_bits)]
        for factor in [*self._breakpoint_factors.values(), *stationary_factors.values()]:
            sides = (1,) if str(factor) in stationary_factors else (-1, 1)
            root_count = len(restriction.get_roots(factor, 2 * accuracy_bits))
            limit_points += [LimitPoint(factor, index, side) for index in range(root_count) for side in sides]
        return limit_points

    def _separate_breakpoints(self, bits: int) -> list[fmpq_poly]:
        """Return a linear polynomial with a root in each of the intervals into which the breakpoints cut the line."""
        factors = self._breakpoint_factors.values()
        with use_precision(bits):
            roots = [to_fraction(root) for factor in factors for root in find_real_roots(factor)]
        bound = 2 * (1 + max(map(abs, roots), default=Fraction(0)))
        midpoints = [(low + high) / 2 for low, high in pairwise([-bound, *sorted(roots), bound])]
        return [(PARAMETER - build_constant(midpoint)).numerator for midpoint in midpoints]

    def _explain_nonexistence(
        self, ranked: Sequence[Candidate], unattained_limits: Sequence[tuple[Limit, LimitPoint]]
    ) -> str | None:
        """Return why there is no maximum, or None if no unattained limit exceeds the best candidate."""
        if not unattained_limits:
            return None if ranked else NO_FEASIBLE_POINT
        limit, limit_point = max(unattained_limits, key=lambda pair: pair[0].enclosure.value.mid())
        if ranked and not limit.enclosure.value > get_enclosure(ranked[0]).value:
            return None
        if limit_point.factor is None:
            target = "infinity" if limit_point.side > 0 else "minus infinity"
        else:
            target = f"{float(limit.enclosure.unknowns[0]):.10g}"
        location = f"as {self._program.parameter_names[0]} tends to {target}"
        return f"{UNBOUNDED} {location}" if limit.is_unbounded else f"{NOT_ATTAINED}, {location}"

    def _compute_digits(self, observed: Observations, limit_point: LimitPoint, digits: int) -> HighPrecisionEstimate:
        restriction = CurveRestriction(self._program, observed.exact_data_vector, [PARAMETER])
        limit = restriction.compute_limit(limit_point, get_working_precision(digits).bits)
        assert limit
        return convert_to_digits(self._program, limit.enclosure, digits)


def _find_irreducible_factors(polynomials: Sequence[fmpq_poly]) -> dict[str, fmpq_poly]:
    """Return the distinct irreducible factors of `polynomials`, keyed by their text."""
    factors = {}
    for polynomial in polynomials:
        if polynomial.degree() > 0:
            for factor, _ in polynomial.factor()[1]:
                factors[str(factor)] = factor
    return factors


def _classify_root(
    restriction: CurveRestriction, score: RationalFunction, limit_point: LimitPoint, accuracy_bits: int
) -> str:
    """Return the kind of a root of `score`, from its multiplicity and the sign of `score` to its right."""
    (leading_term,), _ = restriction.expand_quotients([score], limit_point, accuracy_bits)
    if leading_term.order % 2 == 0:
        return "saddle"
    return "maximum" if leading_term.coefficient < arb(0) else "minimum"
