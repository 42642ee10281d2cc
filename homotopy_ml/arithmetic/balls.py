"""Complex ball arithmetic: discs with double-precision centres in SIMD lanes, and the primitives for Arb's boxes.

The section "Rounding" of docs/evidence.md derives the error bounds and their multiples of `UNIT_ROUNDOFF`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from flint import acb, arb

from homotopy_ml.arithmetic.doubles import Double
from homotopy_ml.arithmetic.jit.simd import Lanes, Real
from homotopy_ml.arithmetic.primitives import abs1, define_primitive, invert, sqrt, where

UNIT_ROUNDOFF = 2.0**-53
# Covers every underflow in one operation, and keeps products of radii above the slow subnormal range.
_MIN_RADIUS = 2.0**-500
# Between these moduli, the squared modulus in an inverse neither underflows nor overflows.
_MIN_INVERTIBLE_MODULUS = 2.0**-480
_MAX_INVERTIBLE_MODULUS = 2.0**480


def round_up(value: Real) -> Real:
    """Return an upper bound for a sum of products of nonnegative numbers, computed as `value` in up to 13 roundings."""
    return value * (1 + 16 * UNIT_ROUNDOFF) + _MIN_RADIUS


def _bound_centre_modulus(z: Ball) -> Real:
    """Return an upper bound that is tighter than `abs1`, whose overestimate would compound over a long product."""
    return round_up(sqrt(z.real * z.real + z.imag * z.imag))


@dataclass(frozen=True)
class Ball(Lanes):
    """A disc in the complex plane. After an overflow the radius is infinite or NaN, and every later test fails."""

    real: Real
    imag: Real
    radius: Real

    @property
    def centre(self) -> Double:
        return Double(self.real, self.imag)

    def __add__(self, other: Ball) -> Ball:
        centre = self.centre + other.centre
        return Ball(centre.real, centre.imag, round_up(self.radius + other.radius + abs1(centre) * UNIT_ROUNDOFF))

    def __sub__(self, other: Ball) -> Ball:
        return self + Ball(-other.real, -other.imag, other.radius)

    def __mul__(self, other: Ball) -> Ball:
        centre = self.centre * other.centre
        modulus = _bound_centre_modulus(self)
        other_modulus = _bound_centre_modulus(other)
        propagated_error = modulus * other.radius + self.radius * (other_modulus + other.radius)
        rounding_error = modulus * other_modulus * (4 * UNIT_ROUNDOFF)
        return Ball(centre.real, centre.imag, round_up(propagated_error + rounding_error))


@invert.register
def _(z: Ball) -> Ball:
    """Use |1/w - 1/c| <= r / (|c| (|c| - r)) for w in the disc with centre c and radius r."""
    modulus_lower_bound = sqrt(z.real * z.real + z.imag * z.imag) * (1 - 8 * UNIT_ROUNDOFF)
    distance_from_zero = modulus_lower_bound - z.radius
    centre = invert(z.centre)
    radius = round_up(z.radius / distance_from_zero / modulus_lower_bound + abs1(centre) * (8 * UNIT_ROUNDOFF))
    make_constant = z.real.make_constant
    is_invertible = (
        (make_constant(0) < distance_from_zero)
        & (make_constant(_MIN_INVERTIBLE_MODULUS) < modulus_lower_bound)
        & (modulus_lower_bound < make_constant(_MAX_INVERTIBLE_MODULUS))
    )
    return Ball(centre.real, centre.imag, where(is_invertible, radius, make_constant(float("inf"))))


@invert.register
def _(z: acb) -> acb:
    return 1 / z


@abs1.register
def _(z: acb) -> arb:
    return z.mid().abs_upper()


@define_primitive
def bound_modulus(z: Any) -> Any:
    """Return an upper bound for the modulus of every number in the ball z."""
    return z.abs_upper()


@bound_modulus.register
def _(z: Ball) -> Real:
    return round_up(_bound_centre_modulus(z) + z.radius)


@define_primitive
def replace_radius(z: Any, radius: Any) -> Any:
    """Return a ball that contains the disc with this `radius` about the centre of z."""
    return acb(arb(z.real.mid(), radius), arb(z.imag.mid(), radius))


@replace_radius.register
def _(z: Ball, radius: Real) -> Ball:
    return Ball(z.real, z.imag, radius)


@define_primitive
def get_midpoint(x: Any) -> Any:
    """Return the real number x without its error radius, so that comparisons with it are decidable."""
    return x.mid()


@get_midpoint.register
def _(x: Real) -> Real:
    return x
