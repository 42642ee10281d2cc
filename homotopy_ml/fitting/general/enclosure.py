"""Real ball arithmetic for fits: tape evaluation in Arb, and enclosures of the objective and constraints at a point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from flint import arb, ctx

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.tape import ExactComplex, Tape
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.conversions import to_arb
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.array_types import (
    FloatArray,
    ObjectArray,
)

DOUBLE_BITS = 53


class _RealArbLevel(ArbLevel):
    """An Arb precision level whose constants are real balls."""

    def from_exact(self, values: Sequence[ExactComplex]) -> ObjectArray:
        return to_balls(real for real, _ in values)


_get_real_level = cache(_RealArbLevel)


def to_balls(values: Iterable[Rational | float]) -> ObjectArray:
    """Return balls that contain `values`, at the active precision."""
    return np.array(list(map(to_arb, values)), object)


def to_floats(balls: Iterable[arb]) -> FloatArray:
    """Return the midpoints as doubles, with 0 for a finite ball that contains zero."""
    return np.array([0.0 if ball.is_finite() and 0 in ball else float(ball) for ball in balls])


def get_midpoints(balls: Iterable[arb]) -> ObjectArray:
    """Return the midpoints as balls of radius zero."""
    return np.array([ball.mid() for ball in balls], object)


def get_max_modulus(balls: Iterable[arb]) -> arb:
    """Return the largest absolute value of a midpoint, or 0 if `balls` is empty."""
    return max((abs(ball.mid()).mid() for ball in balls), default=arb(0))


def evaluate_balls(tape: Tape, inputs: Sequence[arb] | ObjectArray) -> ObjectArray:
    """Return the outputs of a tape with real coefficients at one point, at the active precision."""
    return evaluate_tape(tape, _get_real_level(ctx.prec), np.array([list(inputs)], object))[0]


@dataclass(frozen=True, eq=False)
class Enclosure:
    """Balls that contain the values of a `NonlinearProgram` at one real point.

    Attributes:
        unknowns: The variables, followed by the problem's Lagrange multipliers if those are known.
        coordinates: The point of the model, flattened.
        conditions: The values of the model's intrinsic inequalities.
        domain: The values of the domain's inequalities.
        value: The objective.
        magnitude: The size of a large change in `value`, which scales comparisons with inexact points.
        bits: The precision in which the balls were computed.
    """

    unknowns: ObjectArray
    coordinates: ObjectArray
    conditions: ObjectArray
    domain: ObjectArray
    value: arb
    magnitude: arb
    bits: int

    @property
    def is_in_model(self) -> bool:
        """Whether the likelihood is defined and positive here, whatever the domain."""
        has_finite_values = self.value.is_finite() and all(x.is_finite() for x in self.coordinates)
        return has_finite_values and not any(x < 0 for x in self.conditions)

    @property
    def is_feasible(self) -> bool:
        return self.is_in_model and not any(x < 0 for x in self.domain)

    @property
    def is_on_domain_boundary(self) -> bool:
        return any(not x > 0 for x in self.domain)

    def overlaps(self, other: Enclosure) -> bool:
        """Return whether the two enclosures may contain the same point of the model."""
        return all(x.overlaps(y) for x, y in zip(self.coordinates, other.coordinates))


def build_enclosure(unknowns: ObjectArray, groups: Sequence[ObjectArray], bits: int) -> Enclosure:
    """Return the enclosure for `groups`, the values of `NonlinearProgram.groups` at `unknowns`.

    Arb's active precision must be `bits`.
    """
    (rational_part,), weights, arguments, coordinates, conditions, domain = groups[:6]
    log_terms = [(weight, x) for weight, x in zip(weights, arguments) if 0 not in weight]
    value = sum((weight * abs(x).log() for weight, x in log_terms), rational_part)
    magnitude = sum((abs(weight) for weight, _ in log_terms), arb(0)) if log_terms else abs(value)
    magnitude = magnitude.mid() if magnitude > 0 else arb(1)
    return Enclosure(unknowns, coordinates, conditions, domain, value, magnitude, bits)
