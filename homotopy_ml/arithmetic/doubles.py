"""Complex doubles and complex double-doubles in SIMD lanes."""

from __future__ import annotations

from dataclasses import dataclass

from homotopy_ml.arithmetic.jit.simd import Lanes, Real
from homotopy_ml.arithmetic.primitives import add_product, cast_like, invert, subtract_product

# A real double-double: its high part and its low part.
_HighLow = tuple[Real, Real]


def _multiply_add(a: Real, b: Real, c: Real) -> Real:
    """Return a b + c, as a fused multiply-add if the processor has one."""
    return a.call_intrinsic("fmuladd", b, c)


@dataclass(frozen=True)
class Double(Lanes):
    """A complex number in double precision."""

    real: Real
    imag: Real

    def __add__(self, other: Double) -> Double:
        return Double(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Double) -> Double:
        return Double(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Double | Real) -> Double:
        if isinstance(other, Real):
            return Double(self.real * other, self.imag * other)
        return Double(
            _multiply_add(-self.imag, other.imag, self.real * other.real),
            _multiply_add(self.imag, other.real, self.real * other.imag),
        )


@add_product.register
def _add_product(a: Double, b: Double | Real, c: Double) -> Double:
    if isinstance(b, Real):
        return Double(_multiply_add(a.real, b, c.real), _multiply_add(a.imag, b, c.imag))
    return Double(
        _multiply_add(-a.imag, b.imag, _multiply_add(a.real, b.real, c.real)),
        _multiply_add(a.imag, b.real, _multiply_add(a.real, b.imag, c.imag)),
    )


@subtract_product.register
def _(a: Double, b: Double, c: Double) -> Double:
    return _add_product(Double(-a.real, -a.imag), b, c)


@invert.register
def _(z: Double) -> Double:
    """Return conj(z) / |z|^2, or NaN if |z|^2 overflows. A zero result would look like a converged Newton step."""
    squared_modulus = _multiply_add(z.real, z.real, z.imag * z.imag)
    # x * 0 + x is NaN for infinite x, and x otherwise.
    denominator = _multiply_add(squared_modulus, squared_modulus.make_constant(0), squared_modulus)
    return Double(z.real, -z.imag) * invert(denominator)


def two_sum(a: Real, b: Real) -> tuple[Real, Real]:
    """Return the rounded sum of a and b and its exact rounding error, by Knuth's TwoSum."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)


def _add_double_doubles(x: _HighLow, y: _HighLow) -> _HighLow:
    """Add the high parts without error, add the low parts to the error term, and renormalize."""
    total, error = two_sum(x[0], y[0])
    low = error + (x[1] + y[1])
    high = total + low
    return high, low - (high - total)


def _multiply_double_doubles(x: _HighLow, y: _HighLow) -> _HighLow:
    high = x[0] * y[0]
    # Unlike `fmuladd`, `fma` is always fused, so it gives the rounding error of the product exactly.
    error = x[0].call_intrinsic("fma", y[0], -high)
    return high, _multiply_add(x[1], y[0], _multiply_add(x[0], y[1], error))


@dataclass(frozen=True)
class DoubleDouble(Lanes):
    """A complex number whose parts are unevaluated sums of two doubles, with about 31 digits (Dekker 1971)."""

    real: Real
    imag: Real
    real_low: Real
    imag_low: Real

    @staticmethod
    def from_parts(real: _HighLow, imag: _HighLow) -> DoubleDouble:
        return DoubleDouble(real[0], imag[0], real[1], imag[1])

    def to_parts(self) -> tuple[_HighLow, _HighLow]:
        """Return the real part and the imaginary part."""
        return (self.real, self.real_low), (self.imag, self.imag_low)

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        return self.from_parts(*map(_add_double_doubles, self.to_parts(), other.to_parts()))

    def __sub__(self, other: DoubleDouble) -> DoubleDouble:
        return self + DoubleDouble(-other.real, -other.imag, -other.real_low, -other.imag_low)

    def __mul__(self, other: DoubleDouble | Real) -> DoubleDouble:
        """Return (a + bi)(c + di) = (ac - bd) + (ad + bc)i."""
        factor = cast_like(self, other) if isinstance(other, Real) else other
        a, b = self.to_parts()
        c, d = factor.to_parts()
        return self.from_parts(
            _add_double_doubles(_multiply_double_doubles(a, c), _multiply_double_doubles((-b[0], -b[1]), d)),
            _add_double_doubles(_multiply_double_doubles(a, d), _multiply_double_doubles(b, c)),
        )


@invert.register
def _(z: DoubleDouble) -> DoubleDouble:
    """Refine the double-precision inverse by one Newton step."""
    double_inverse = invert(Double(z.real, z.imag))
    zero = z.real.make_constant(0)
    estimate = DoubleDouble(double_inverse.real, double_inverse.imag, zero, zero)
    return estimate + estimate * (cast_like(z, zero.make_constant(1)) - z * estimate)
