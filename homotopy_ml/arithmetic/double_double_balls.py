"""Discs with double-double centres in SIMD lanes, for points that are too ill-conditioned for double precision.

The section "Rounding" of docs/evidence.md derives the error bounds and their factors 16 and 128.
"""

from __future__ import annotations

from dataclasses import dataclass

from homotopy_ml.arithmetic.balls import UNIT_ROUNDOFF, Ball, bound_modulus, replace_radius, round_up
from homotopy_ml.arithmetic.doubles import DoubleDouble
from homotopy_ml.arithmetic.jit.simd import Lanes, Real
from homotopy_ml.arithmetic.primitives import abs1, cast_like, invert, where


@dataclass(frozen=True)
class DoubleDoubleBall(Lanes):
    real: Real
    imag: Real
    real_low: Real
    imag_low: Real
    radius: Real

    @staticmethod
    def from_centre(centre: DoubleDouble, radius: Real) -> DoubleDoubleBall:
        return DoubleDoubleBall(centre.real, centre.imag, centre.real_low, centre.imag_low, radius)

    @property
    def centre(self) -> DoubleDouble:
        return DoubleDouble(self.real, self.imag, self.real_low, self.imag_low)

    @property
    def centre_modulus(self) -> Real:
        """An upper bound for the modulus of the centre."""
        return bound_modulus(Ball(self.real, self.imag, abs(self.real_low) + abs(self.imag_low)))

    @property
    def low_order_magnitude(self) -> Real:
        """The scale of the low-order terms. Double-double formulas round only small multiples of it."""
        return abs1(self) * UNIT_ROUNDOFF + abs(self.real_low) + abs(self.imag_low)

    def __add__(self, other: DoubleDoubleBall) -> DoubleDoubleBall:
        rounding_error = (self.low_order_magnitude + other.low_order_magnitude) * (16 * UNIT_ROUNDOFF)
        return self.from_centre(self.centre + other.centre, round_up(self.radius + other.radius + rounding_error))

    def __sub__(self, other: DoubleDoubleBall) -> DoubleDoubleBall:
        return self + DoubleDoubleBall(-other.real, -other.imag, -other.real_low, -other.imag_low, other.radius)

    def __mul__(self, other: DoubleDoubleBall) -> DoubleDoubleBall:
        propagated_error = self.centre_modulus * other.radius + self.radius * (other.centre_modulus + other.radius)
        rounding_error = self.low_order_magnitude * other.low_order_magnitude * 128
        return self.from_centre(self.centre * other.centre, round_up(propagated_error + rounding_error))


@invert.register
def _(z: DoubleDoubleBall) -> DoubleDoubleBall:
    """Use that |1 - z y| <= r < 1 implies |1/z - y| <= |y| r / (1 - r), for any estimate y."""
    one = z.real.make_constant(1)
    estimate = DoubleDoubleBall.from_centre(invert(z.centre), z.real.make_constant(0))
    residual = bound_modulus(cast_like(z, one) - z * estimate)
    radius = round_up(estimate.centre_modulus * residual / (one - residual))
    return replace_radius(estimate, where(residual < one, radius, one.make_constant(float("inf"))))


@bound_modulus.register
def _(z: DoubleDoubleBall) -> Real:
    return round_up(z.centre_modulus + z.radius)


@replace_radius.register
def _(z: DoubleDoubleBall, radius: Real) -> DoubleDoubleBall:
    return DoubleDoubleBall.from_centre(z.centre, radius)
