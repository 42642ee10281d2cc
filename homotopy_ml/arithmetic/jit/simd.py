"""SIMD values with one number per lane, represented as LLVM vectors.

Instances of these classes exist only while Numba generates code, and an operator on them emits instructions. So a
number type is written as ordinary Python formulas, and its SIMD code does not depend on the auto-vectorizer.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Self

from llvmlite import ir
from numba.core import cgutils

# Eight doubles fill one AVX-512 register. LLVM splits a vector to fit AVX2 or NEON.
LANE_COUNT = 8
_DOUBLE_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_LANE_INDEX = ir.IntType(32)


class Lanes:
    """The base class of SIMD number types. A subclass is a dataclass whose fields are all of type `Real`."""

    @classmethod
    def get_llvm_types(cls) -> list[ir.Type]:
        """Return the LLVM type of each field."""
        return [_DOUBLE_VECTOR] * len(fields(cls))  # type: ignore[arg-type]

    @classmethod
    def from_vectors(cls, builder: ir.IRBuilder, vectors: list[ir.Value]) -> Self:
        return cls(*(Real(builder, vector) for vector in vectors))

    def to_vectors(self) -> list[ir.Value]:
        return [component.vector for component in vars(self).values()]

    @classmethod
    def from_struct(cls, builder: ir.IRBuilder, struct: ir.Value) -> Self:
        """Unpack an LLVM struct with one member per field."""
        return cls.from_vectors(builder, [builder.extract_value(struct, k) for k in range(len(struct.type))])

    def to_struct(self, builder: ir.IRBuilder) -> ir.Value:
        """Pack the fields into an LLVM struct."""
        struct = ir.LiteralStructType(self.get_llvm_types())(ir.Undefined)
        for index, vector in enumerate(self.to_vectors()):
            struct = builder.insert_value(struct, vector, index)
        return struct


@dataclass(frozen=True)
class _SingleVector(Lanes):
    builder: ir.IRBuilder
    vector: ir.Value

    @classmethod
    def from_vectors(cls, builder: ir.IRBuilder, vectors: list[ir.Value]) -> Self:
        return cls(builder, *vectors)

    def to_vectors(self) -> list[ir.Value]:
        return [self.vector]


class LaneMask(_SingleVector):
    """One boolean per lane."""

    @classmethod
    def get_llvm_types(cls) -> list[ir.Type]:
        return [ir.VectorType(ir.IntType(1), LANE_COUNT)]

    def __and__(self, other: LaneMask) -> LaneMask:
        return LaneMask(self.builder, self.builder.and_(self.vector, other.vector))

    def __or__(self, other: LaneMask) -> LaneMask:
        return LaneMask(self.builder, self.builder.or_(self.vector, other.vector))


class Real(_SingleVector):
    """One double per lane. Each operation rounds once, to nearest, and is neither contracted nor reordered."""

    @classmethod
    def get_llvm_types(cls) -> list[ir.Type]:
        return [_DOUBLE_VECTOR]

    @staticmethod
    def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> Real:
        """Copy the run-time value `scalar` to all lanes."""
        vector = builder.insert_element(ir.Constant(_DOUBLE_VECTOR, ir.Undefined), scalar, _LANE_INDEX(0))
        zero_indices = ir.Constant(ir.VectorType(_LANE_INDEX, LANE_COUNT), None)
        return Real(builder, builder.shuffle_vector(vector, vector, zero_indices))

    def make_constant(self, value: float) -> Real:
        """Return the compile-time constant `value` in all lanes."""
        return Real(self.builder, ir.Constant(_DOUBLE_VECTOR, [float(value)] * LANE_COUNT))

    def call_intrinsic(self, name: str, *other_arguments: Real) -> Real:
        """Emit a call of the LLVM intrinsic `name`, with `self` as its first argument."""
        arguments = [argument.vector for argument in (self, *other_arguments)]
        signature = ir.FunctionType(_DOUBLE_VECTOR, [_DOUBLE_VECTOR] * len(arguments))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{LANE_COUNT}f64")
        return Real(self.builder, self.builder.call(function, arguments))

    def _emit_binary_operation(self, instruction: str, other: Real | float) -> Real:
        operand = other if isinstance(other, Real) else self.make_constant(other)
        return Real(self.builder, getattr(self.builder, instruction)(self.vector, operand.vector))

    def __add__(self, other: Real | float) -> Real:
        return self._emit_binary_operation("fadd", other)

    def __sub__(self, other: Real | float) -> Real:
        return self._emit_binary_operation("fsub", other)

    def __mul__(self, other: Real | float) -> Real:
        return self._emit_binary_operation("fmul", other)

    def __truediv__(self, other: Real | float) -> Real:
        return self._emit_binary_operation("fdiv", other)

    def __neg__(self) -> Real:
        return Real(self.builder, self.builder.fneg(self.vector))

    def __abs__(self) -> Real:
        return self.call_intrinsic("fabs")

    # The comparisons are ordered: a comparison with NaN is false.
    def __lt__(self, other: Real) -> LaneMask:
        return LaneMask(self.builder, self.builder.fcmp_ordered("<", self.vector, other.vector))

    def __le__(self, other: Real) -> LaneMask:
        return LaneMask(self.builder, self.builder.fcmp_ordered("<=", self.vector, other.vector))


@dataclass(frozen=True)
class Pointer:
    """An array of `number_type`.

    An element holds one number per lane. If `is_packed`, it holds a single number, which a load copies to all lanes.
    """

    builder: ir.IRBuilder
    address: ir.Value
    number_type: type[Lanes]
    is_packed: bool

    def get_field_addresses(self, index: ir.Value) -> list[ir.Value]:
        """Return the address of each field of the element at `index`."""
        builder = self.builder
        field_count = len(self.number_type.get_llvm_types())
        field_type = ir.DoubleType() if self.is_packed else _DOUBLE_VECTOR
        base_address = builder.bitcast(self.address, field_type.as_pointer())
        offset = builder.mul(index, index.type(field_count))
        return [builder.gep(base_address, [builder.add(offset, index.type(k))]) for k in range(field_count)]

    def __getitem__(self, index: ir.Value) -> Any:
        field_values = [self.builder.load(address, align=8) for address in self.get_field_addresses(index)]
        if self.is_packed:
            field_values = [Real.broadcast(self.builder, scalar).vector for scalar in field_values]
        return self.number_type.from_vectors(self.builder, field_values)

    def __setitem__(self, index: ir.Value, value: Lanes) -> None:
        if self.is_packed:
            raise TypeError("cannot store all lanes in a packed array; use extract_lane")
        if type(value) is not self.number_type:
            raise TypeError(f"cannot store {type(value).__name__} in an array of {self.number_type.__name__}")
        for address, vector in zip(self.get_field_addresses(index), value.to_vectors()):
            self.builder.store(vector, address, align=8)
