"""Precision levels: how each stores its numbers, and whether its kernels run compiled or interpreted.

Numbers pass between levels as expansions. An expansion represents a complex number as the exact sum of the complex
doubles along the last axis of an array, in order of decreasing magnitude.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from cmath import isnan
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from math import ceil
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.tape import ExactComplex, Tape
from homotopy_ml.arithmetic.doubles import Double, DoubleDouble
from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.arithmetic.jit.lowering import LaneArray
from homotopy_ml.arithmetic.jit.simd import LANE_COUNT, Lanes, Real
from homotopy_ml.arithmetic.multidoubles import OctoDouble, QuadDouble
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
    IndexArray,
    IntegerArray,
    Mask,
    NumericArray,
    ObjectArray,
)

# Further terms of the expansion of a number near 1 would underflow.
MAX_EXPANSION_TERMS = 18
_BITS_PER_TERM = 53
# About three decimal digits beyond the requested accuracy.
_GUARD_BITS = 10


def resize_expansions(expansions: NumericArray, term_count: int) -> ExpansionArray:
    """Return a copy of `expansions` that is truncated or zero-padded to `term_count` terms."""
    result = np.zeros((*expansions.shape[:-1], term_count), complex)
    result[..., : expansions.shape[-1]] = expansions[..., :term_count]
    return result


def concatenate_expansions(batches: Sequence[NumericArray], axis: int = 0) -> ExpansionArray:
    """Concatenate arrays of expansions along `axis`, padding all to the largest number of terms."""
    term_count = max(batch.shape[-1] for batch in batches)
    padded_batches = [
        batch if batch.shape[-1] == term_count else resize_expansions(batch, term_count) for batch in batches
    ]
    return np.concatenate(padded_batches, axis)


def assign_rows(expansions: ExpansionArray, rows: IndexArray | Mask, values: NumericArray) -> ExpansionArray:
    """Assign `values` to `expansions[rows]` and return the array, which is a copy only if `values` has more terms."""
    term_count = max(expansions.shape[-1], values.shape[-1])
    result = expansions if term_count == expansions.shape[-1] else resize_expansions(expansions, term_count)
    result[rows] = resize_expansions(values, term_count)
    return result


def split_into_expansions(numbers: ObjectArray, term_count: int) -> ExpansionArray:
    """Convert an array of mpmath or Arb numbers to expansions with `term_count` terms."""
    terms = []
    remainders = numbers
    for _ in range(term_count):
        terms.append(remainders.astype(complex))
        remainders = remainders - terms[-1].astype(object)
    return np.stack(terms, axis=-1)


def to_exact_complex(values: NumericArray) -> list[ExactComplex]:
    """Convert a vector of real or complex doubles to pairs of fractions, without rounding."""
    return [(Fraction(value.real), Fraction(value.imag)) for value in values.tolist()]


def exact_to_expansions(values: Sequence[ExactComplex]) -> ExpansionArray:
    """Convert `values` to expansions: with one term if all are doubles, and otherwise with the maximum number."""
    are_doubles = all(Fraction(_round_to_double(part)) == part for value in values for part in value)
    term_count = 1 if are_doubles else MAX_EXPANSION_TERMS
    return np.array([round_to_expansion(value, term_count) for value in values])


def _round_to_double(value: Rational) -> float:
    """Return the nearest double, or NaN on overflow."""
    try:
        return float(value)
    except OverflowError:
        return float("nan")


def round_to_expansion(value: ExactComplex, term_count: int) -> list[complex]:
    """Return the first `term_count` terms of the expansion of `value`, which are NaN if it overflows a double."""
    real, imag = value
    terms = []
    for index in range(term_count):
        term = complex(_round_to_double(real), _round_to_double(imag))
        terms.append(term)
        if index < term_count - 1 and not isnan(term):
            real = real - Fraction(term.real)
            imag = imag - Fraction(term.imag)
    return terms


class PrecisionLevel(ABC):
    """A number format with a precision of `bits`, and the conversions and storage that kernels need for it.

    An array in this format has the axes (row, column). A level in SIMD lanes adds a last axis for a number's fields.
    """

    lane_count: int
    bits: int

    def __init__(self) -> None:
        self._constants_by_tape: WeakKeyDictionary[Tape, NumericArray] = WeakKeyDictionary()

    def get_constants(self, tape: Tape) -> NumericArray:
        """Return the exact constants of `tape`, rounded to this level. The result is cached."""
        if tape not in self._constants_by_tape:
            self._constants_by_tape[tape] = self.from_exact(tape.constants)
        return self._constants_by_tape[tape]

    @property
    def roundoff(self) -> Any:
        """The unit roundoff, 2^-bits."""
        return 2.0**-self.bits

    @property
    def term_count(self) -> int:
        """The number of terms in the expansion of a number of this level."""
        return min(ceil(self.bits / _BITS_PER_TERM), MAX_EXPANSION_TERMS)

    @abstractmethod
    def from_exact(self, values: Sequence[ExactComplex]) -> NumericArray:
        """Round exact `values` to the format of this level."""

    @abstractmethod
    def from_expansions(self, expansions: NumericArray) -> NumericArray:
        """Convert `expansions` to the format of this level."""

    def to_expansions(self, numbers: NumericArray) -> ExpansionArray:
        """Convert `numbers` in the format of this level to expansions."""
        return numbers

    @abstractmethod
    def allocate_array(self, row_count: int, column_count: int) -> NumericArray:
        """Return an uninitialized array in the format of this level."""

    @abstractmethod
    def allocate_memory(self, tape: Tape, extra_slot_count: int = 0, shared_inputs: NumericArray | None = None) -> Any:
        """Return the slots of `tape` and `extra_slot_count` more, with the constants and the leading inputs loaded."""

    @abstractmethod
    def allocate_reals(self, slot_count: int) -> Any:
        """Return zero-initialized slots for real numbers."""

    @abstractmethod
    def as_packed(self, numbers: NumericArray) -> Any:
        """Return a flat view that a kernel can read and write, of floats or of numbers in the format of this level."""

    @abstractmethod
    def get_code(self, tape: Tape) -> Any:
        """Return the instructions of `tape` in the container that this level's kernels read."""

    @abstractmethod
    def get_kernel(self, kernel: Kernel) -> Callable:
        """Return the compiled or the interpreted form of `kernel`."""


def _allocate_aligned(slot_count: int, field_count: int) -> FloatArray:
    """Return zeros of shape (slots, fields, lanes), aligned because a vector across two cache lines costs two loads."""
    element_count = slot_count * field_count * LANE_COUNT
    buffer = np.zeros(element_count + LANE_COUNT)
    offset = -buffer.ctypes.data // buffer.itemsize % LANE_COUNT
    return buffer[offset : offset + element_count].reshape(slot_count, field_count, LANE_COUNT)


class LaneLevel(PrecisionLevel):
    """A level whose kernels run compiled, on SIMD lanes of `number_type`."""

    lane_count = LANE_COUNT

    def __init__(self, number_type: type[Lanes], bits: int) -> None:
        super().__init__()
        self.number_type = number_type
        self.bits = bits
        self.field_count = len(number_type.get_llvm_types())

    def __reduce__(self) -> tuple:
        """Pickle the level for a cluster without its cache of rounded constants."""
        return type(self), (self.number_type, self.bits)

    def from_exact(self, values: Sequence[ExactComplex]) -> NumericArray:
        term_count = self.term_count
        return np.array([round_to_expansion(value, term_count) for value in values], complex).reshape(-1, term_count)

    def from_expansions(self, expansions: NumericArray) -> NumericArray:
        return resize_expansions(expansions, self.term_count)

    def allocate_array(self, row_count: int, column_count: int) -> NumericArray:
        return np.empty((row_count, column_count, self.term_count), complex)

    def allocate_memory(
        self, tape: Tape, extra_slot_count: int = 0, shared_inputs: NumericArray | None = None
    ) -> LaneArray:
        slots = _allocate_aligned(tape.slot_count + extra_slot_count, self.field_count)
        constant_slot = tape.first_constant_slot
        slots[constant_slot : constant_slot + len(tape.constants)] = self.get_constants(tape).view(float)[..., None]
        if shared_inputs is not None:
            slots[tape.output_count : tape.output_count + len(shared_inputs)] = shared_inputs.view(float)[..., None]
        return LaneArray(slots, self.number_type, is_packed=False)

    def allocate_reals(self, slot_count: int) -> LaneArray:
        return LaneArray(_allocate_aligned(slot_count, 1), Real, is_packed=False)

    def as_packed(self, numbers: NumericArray) -> LaneArray:
        assert numbers.flags.c_contiguous
        assert numbers.ndim < 3 or numbers.view(float).shape[2] == self.field_count
        number_type = self.number_type if numbers.ndim == 3 else Real
        return LaneArray(numbers, number_type, is_packed=True)

    def get_code(self, tape: Tape) -> IntegerArray:
        return tape.code

    def get_kernel(self, kernel: Kernel) -> Callable:
        return kernel.get_dispatcher()


class ScalarLevel(PrecisionLevel):
    """A level whose kernels run interpreted, on one lane of Python objects."""

    lane_count = 1
    _code_by_tape: ClassVar[WeakKeyDictionary[Tape, list[list[int]]]] = WeakKeyDictionary()

    def allocate_array(self, row_count: int, column_count: int) -> ObjectArray:
        return np.empty((row_count, column_count), object)

    def allocate_memory(self, tape: Tape, extra_slot_count: int = 0, shared_inputs: NumericArray | None = None) -> list:
        (zero,) = self.from_exact([(0, 0)])
        slots = [zero] * (tape.slot_count + extra_slot_count)
        constant_slot = tape.first_constant_slot
        slots[constant_slot : constant_slot + len(tape.constants)] = self.get_constants(tape)
        if shared_inputs is not None:
            slots[tape.output_count : tape.output_count + len(shared_inputs)] = shared_inputs
        return slots

    def allocate_reals(self, slot_count: int) -> list[float]:
        return [0.0] * slot_count

    def as_packed(self, numbers: NumericArray) -> Any:
        flat_view = numbers.reshape(-1)
        return flat_view if flat_view.dtype == object else _PythonFloatView(flat_view)

    def get_code(self, tape: Tape) -> list[list[int]]:
        if tape not in self._code_by_tape:
            self._code_by_tape[tape] = tape.code.tolist()
        return self._code_by_tape[tape]

    def get_kernel(self, kernel: Kernel) -> Callable:
        return kernel.python_function


class _PythonFloatView:
    """An array that reads as Python floats, because an operation with a NumPy float turns mpmath numbers to arrays."""

    def __init__(self, array: FloatArray) -> None:
        self.array = array

    def __getitem__(self, index: int) -> float:
        return self.array.item(index)

    def __setitem__(self, index: int, value: Any) -> None:
        self.array[index] = float(value)


class MpmathLevel(ScalarLevel):
    """Arbitrary precision, in an mpmath `context` that belongs to this level alone."""

    def __init__(self, bits: int) -> None:
        import mpmath

        super().__init__()
        self.bits = bits
        self.context = mpmath.MPContext()
        self.context.prec = bits

    @property
    def roundoff(self) -> Any:
        return self.context.ldexp(1, -self.bits)

    def from_exact(self, values: Sequence[ExactComplex]) -> ObjectArray:
        numbers = []
        for value in values:
            real, imag = (self.context.mpf(part.numerator) / part.denominator for part in value)
            numbers.append(self.context.mpc(real, imag))
        return np.array(numbers, object)

    def from_expansions(self, expansions: NumericArray) -> ObjectArray:
        return np.frompyfunc(self.context.mpc, 1, 1)(expansions.astype(object)).sum(axis=-1)

    def to_expansions(self, numbers: ObjectArray) -> ExpansionArray:
        return split_into_expansions(numbers, self.term_count)


DOUBLE = LaneLevel(Double, 53)
DOUBLE_DOUBLE = LaneLevel(DoubleDouble, 104)
QUAD_DOUBLE = LaneLevel(QuadDouble, 200)
OCTO_DOUBLE = LaneLevel(OctoDouble, 400)
LANE_LEVELS = (DOUBLE, DOUBLE_DOUBLE, QUAD_DOUBLE, OCTO_DOUBLE)


@cache
def get_mpmath_level(bits: int) -> MpmathLevel:
    """Return the shared mpmath level with a precision of `bits`."""
    return MpmathLevel(bits)


def select_level_for_accuracy(accuracy: float) -> PrecisionLevel:
    """Return the cheapest level whose precision exceeds the relative `accuracy` by the guard bits."""
    required_bits = _GUARD_BITS - int(np.log2(accuracy))
    for level in LANE_LEVELS:
        if required_bits <= level.bits:
            return level
    return get_mpmath_level(required_bits + _BITS_PER_TERM)
