"""Prove that the likelihood is unbounded, by an exact curve of feasible points along which it tends to infinity."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.rings import RationalFunction
from homotopy_ml.fitting.general.candidates import Candidate
from homotopy_ml.fitting.general.exact_limits import PARAMETER, CurveRestriction, LimitPoint, build_constant
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.ranking import get_enclosure

_MAX_CANDIDATES = 3
# A curve must meet the pole exactly, so the point that a search reached is rounded to simple fractions.
_ROUNDING_TOLERANCES = (1e-2, 1e-4, 1e-7, 1e-10, 1e-14)
# Only the signs of the leading coefficients matter, so a low accuracy suffices.
_SIGN_BITS = 64
_TO_INFINITY = LimitPoint(None, 0, 1)


def prove_unbounded(objective: PreciseObjective, ranked: Sequence[Candidate]) -> bool:
    """Return whether the likelihood is proved unbounded along a curve through one of the best `ranked` points.

    The curves are guessed, and each is checked in exact arithmetic.
    """
    variable_count = len(objective.program.variables)
    for candidate in ranked[:_MAX_CANDIDATES]:
        variables = objective.maximize_quadratic_part(get_enclosure(candidate).unknowns[:variable_count])
        point = list(map(to_fraction, variables))
        for index in objective.program.quadratic_indices:
            point[index] = point[index].limit_denominator(2**objective.accuracy_bits)
        for curve in _guess_curves(point):
            try:
                restriction = CurveRestriction(objective.program, objective.data, curve)
                limit = restriction.compute_limit(_TO_INFINITY, _SIGN_BITS)
            except ZeroDivisionError:
                continue
            if limit and limit.is_unbounded:
                return True
    return False


def _guess_curves(point: Sequence[Fraction]) -> Iterator[list[RationalFunction]]:
    """Yield curves through `point` at t = 1, which tend to a rounded point or to infinity in a rounded direction."""
    max_modulus = max(map(abs, point), default=0)
    if not max_modulus:
        return
    previous_guesses = set()
    for tolerance in _ROUNDING_TOLERANCES:
        directions = tuple(max_modulus * _round_to_simple_fraction(x / max_modulus, tolerance) for x in point)
        targets = tuple(_round_to_simple_fraction(x, tolerance * min(1, float(max_modulus))) for x in point)
        # An entry (base, step, power) stands for the coordinate base + step * t^power.
        guesses: list[list[tuple[Rational, Rational, int]]] = [
            # A ray, a line to a finite point, and a line to a point that keeps only the largest entry as it is.
            [(x - direction, direction, 1) for x, direction in zip(point, directions)],
            [(target, x - target, -1) for x, target in zip(point, targets)],
            [(target, x - target, -1) for x, target in zip(point, directions)],
            # Only the entries that tend to zero move.
            [(x, 0, -1) if target else (0, x, -1) for x, target in zip(point, targets)],
            [(target, 0, -1) if target else (0, x, -1) for x, target in zip(point, targets)],
        ]
        for guess in map(tuple, guesses):
            if guess not in previous_guesses:
                previous_guesses.add(guess)
                yield [build_constant(base) + build_constant(step) * PARAMETER**power for base, step, power in guess]


def _round_to_simple_fraction(value: Fraction, tolerance: float) -> Fraction:
    """Return a fraction with a small denominator within `tolerance` of `value`."""
    for exponent in range(int(-np.log2(max(tolerance, 1e-300))) + 2):
        approximation = value.limit_denominator(2**exponent)
        if abs(approximation - value) <= tolerance:
            return approximation
    return value
