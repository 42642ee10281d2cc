"""The precision levels of ball arithmetic: discs in SIMD lanes, and Arb's boxes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
from flint import acb, arb, ctx, fmpq

from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.arithmetic.balls import UNIT_ROUNDOFF, Ball
from homotopy_ml.arithmetic.double_double_balls import DoubleDoubleBall
from homotopy_ml.arithmetic.precision import LaneLevel, ScalarLevel, round_to_expansion, split_into_expansions
from homotopy_ml.array_types import ExpansionArray, FloatArray, NumericArray, ObjectArray

_ARB_PRECISION_LOCK = threading.RLock()
# A radius that is computed in doubles is multiplied by the first to cover its rounding errors, and the second is added
# to cover underflow.
_ROUND_UP_FACTOR = 1 + 8 * UNIT_ROUNDOFF
_UNDERFLOW_BOUND = 2.0**-1000


class BallLevel(LaneLevel):
    """Balls in SIMD lanes. The last axis of an array holds floats: the fields of the centre, and then the radius."""

    def use_precision(self) -> AbstractContextManager:
        """Do nothing. Callers can treat this class and `ArbLevel` alike."""
        return nullcontext()

    def from_exact(self, values: Sequence[ExactComplex]) -> NumericArray:
        centres = super().from_exact(values)
        rounding_errors = np.abs([round_to_expansion(value, self.term_count + 1)[-1] for value in values])
        return np.column_stack([centres.view(float), rounding_errors * _ROUND_UP_FACTOR + _UNDERFLOW_BOUND])

    def from_expansions(self, expansions: NumericArray) -> NumericArray:
        centres = super().from_expansions(expansions).view(float)
        radii = np.zeros((*centres.shape[:-1], 1))
        return np.concatenate([centres, radii], axis=-1)

    def allocate_array(self, row_count: int, column_count: int) -> NumericArray:
        return np.empty((row_count, column_count, self.field_count))

    def to_discs(self, balls: NumericArray) -> FloatArray:
        """Return double-precision discs that contain the `balls`, with (real, imag, radius) on the last axis."""
        radii = np.abs(balls[..., 2:]).sum(axis=-1, keepdims=True)
        if self.term_count > 1:
            radii = radii * _ROUND_UP_FACTOR
        return np.concatenate([balls[..., :2], radii], axis=-1)


class ArbLevel(ScalarLevel):
    """Arb's complex boxes. python-flint has one precision per process, so use this only inside `use_precision()`."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.bits = bits

    @contextmanager
    def use_precision(self) -> Iterator[None]:
        """Set Arb's working precision to `bits`, and block other threads from changing it."""
        with _ARB_PRECISION_LOCK, ctx.workprec(self.bits):
            yield

    @property
    def roundoff(self) -> arb:
        return arb(2) ** -self.bits

    def from_exact(self, values: Sequence[ExactComplex]) -> ObjectArray:
        return np.array([_to_box(value) for value in values], object)

    def from_expansions(self, expansions: NumericArray) -> ObjectArray:
        sums = np.frompyfunc(acb, 1, 1)(expansions.astype(object)).sum(axis=-1)
        return np.frompyfunc(acb.mid, 1, 1)(sums)

    def to_expansions(self, numbers: ObjectArray) -> ExpansionArray:
        """Return the expansions of the centres. A real or imaginary interval that contains zero becomes zero."""
        return split_into_expansions(np.frompyfunc(_snap_centre_to_axes, 1, 1)(numbers), self.term_count)

    def to_discs(self, boxes: ObjectArray) -> FloatArray:
        """Return double-precision discs that contain the `boxes`, with (real, imag, radius) on a new last axis."""
        discs = np.empty((boxes.size, 3))
        for index, box in enumerate(boxes.flat):
            centre = complex(box)
            radius = float((box - acb(centre)).abs_upper()) * _ROUND_UP_FACTOR + _UNDERFLOW_BOUND
            discs[index] = centre.real, centre.imag, radius
        return discs.reshape(*boxes.shape, 3)


def _to_box(value: ExactComplex) -> acb:
    return acb(*(arb(fmpq(part.numerator, part.denominator)) for part in value))


def _snap_centre_to_axes(box: acb) -> acb:
    return acb(*(0 if 0 in part else part.mid() for part in (box.real, box.imag)))


DOUBLE_BALLS = BallLevel(Ball, 53)
DOUBLE_DOUBLE_BALLS = BallLevel(DoubleDoubleBall, 104)
