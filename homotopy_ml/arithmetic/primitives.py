"""The operations that a kernel may use besides `+ - *`, comparisons and indexing.

The default implementation of each serves mpmath and Arb, which have one lane. A number type registers an overload
where it differs. Kernels call nothing else, so the same source runs compiled and interpreted.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

from llvmlite import ir
from numba.extending import register_jitable

from homotopy_ml.arithmetic.jit.lowering import register_lowering
from homotopy_ml.arithmetic.jit.simd import LANE_COUNT, LaneMask, Lanes, Pointer, Real

# The decorator for subroutines of kernels. They allocate nothing, so they need no reference counting.
jitable = register_jitable(_nrt=False, error_model="numpy")


def define_primitive(default_implementation: Callable) -> Any:
    """Return a function that dispatches on the type of its first argument, and that kernels can call."""
    generic_function = singledispatch(default_implementation)
    register_lowering(generic_function)
    return generic_function


@define_primitive
def abs1(z: Any) -> Any:
    """Return |Re z| + |Im z|, which is within a factor of sqrt(2) of the modulus and needs no squares to overflow."""
    return abs(z.real) + abs(z.imag)


@define_primitive
def invert(z: Any) -> Any:
    """Return 1 / z. The result is not finite if z is zero, and no exception is raised."""
    return 1 / z if z != 0 else z + float("nan")


@invert.register
def _(x: Real) -> Real:
    return x.make_constant(1) / x


@define_primitive
def sqrt(x: Any) -> Any:
    """Return the square root of the real number x."""
    return x**0.5


@sqrt.register
def _(x: Real) -> Real:
    return x.call_intrinsic("sqrt")


@define_primitive
def add_product(a: Any, b: Any, c: Any) -> Any:
    return c + a * b


@define_primitive
def subtract_product(a: Any, b: Any, c: Any) -> Any:
    return c - a * b


@define_primitive
def cast_like(prototype: Any, x: Any) -> Any:
    """Convert the real number x to the number type of `prototype`."""
    return type(prototype)(x)


@cast_like.register
def _(prototype: Lanes, x: Real) -> Lanes:
    zero_fields = [x.make_constant(0).vector] * (len(prototype.get_llvm_types()) - 1)
    return prototype.from_vectors(x.builder, [x.vector, *zero_fields])


@define_primitive
def where(mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select between two values in each lane."""
    return if_true if mask else if_false


@where.register
def _(mask: LaneMask, if_true: Lanes, if_false: Lanes) -> Lanes:
    field_pairs = zip(if_true.to_vectors(), if_false.to_vectors(), strict=True)
    return if_true.from_vectors(mask.builder, [mask.builder.select(mask.vector, *pair) for pair in field_pairs])


@define_primitive
def maximum(x: Any, y: Any) -> Any:
    """Return the maximum of x and y, or y if either is NaN."""
    return where(y < x, x, y)


@define_primitive
def minimum(x: Any, y: Any) -> Any:
    """Return the minimum of x and y, or y if either is NaN."""
    return where(x < y, x, y)


@define_primitive
def logical_not(mask: Any) -> Any:
    return not mask


@logical_not.register
def _(mask: LaneMask) -> LaneMask:
    return LaneMask(mask.builder, mask.builder.not_(mask.vector))


@define_primitive
def to_bitmask(mask: Any) -> Any:
    """Return an integer whose bit k is the value of `mask` in lane k."""
    return int(mask)


@to_bitmask.register
def _(mask: LaneMask) -> ir.Value:
    return mask.builder.zext(mask.builder.bitcast(mask.vector, ir.IntType(LANE_COUNT)), ir.IntType(64))


@define_primitive
def insert_lane(memory: Any, slot: Any, lane: Any, value: Any) -> None:
    """Write `value`, which must be the same in all lanes, to one `lane` of `memory[slot]`."""
    memory[slot] = value


@insert_lane.register
def _(memory: Pointer, slot: ir.Value, lane: ir.Value, value: Lanes) -> None:
    builder = memory.builder
    for address, vector in zip(memory.get_field_addresses(slot), value.to_vectors(), strict=True):
        scalar_address = builder.bitcast(address, ir.DoubleType().as_pointer())
        builder.store(builder.extract_element(vector, lane.type(0)), builder.gep(scalar_address, [lane]))


@define_primitive
def extract_lane(packed_array: Any, index: Any, value: Any, lane: Any) -> None:
    """Write one `lane` of `value` to `packed_array[index]`."""
    packed_array[index] = value


@extract_lane.register
def _(packed_array: Pointer, index: ir.Value, value: Lanes, lane: ir.Value) -> None:
    builder = packed_array.builder
    for address, vector in zip(packed_array.get_field_addresses(index), value.to_vectors(), strict=True):
        builder.store(builder.extract_element(vector, lane), address)
