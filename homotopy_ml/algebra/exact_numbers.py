"""Exact conversions between Python's numbers and python-flint's."""

from fractions import Fraction
from typing import Any

from flint import arb, fmpq


def to_fmpq(value: Any) -> fmpq:
    """Convert an integer, a fraction or a double exactly."""
    if isinstance(value, fmpq):
        return value
    numerator, denominator = Fraction(value).as_integer_ratio()
    return fmpq(int(numerator), int(denominator))


def to_fraction(value: fmpq | arb) -> Fraction:
    """Convert a rational number, or the midpoint of a ball, exactly."""
    if isinstance(value, arb):
        mantissa, exponent = value.mid().man_exp()
        return int(mantissa) * Fraction(2) ** int(exponent)
    return Fraction(int(value.p), int(value.q))
