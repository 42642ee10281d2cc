"""Register the SIMD number types with Numba.

Numba types and lowers an operation by tracing: it runs the operation's Python formula on `Lanes` objects, whose
operators emit LLVM instructions.
"""

import inspect
import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import NativeValue, lower_builtin, models, register_model, typeof_impl, unbox

from homotopy_ml.arithmetic.jit.fingerprint import compute_fingerprint
from homotopy_ml.arithmetic.jit.simd import Lanes, Pointer, Real
from homotopy_ml.array_types import NumericArray

_ADDRESS_TYPE = ir.DoubleType().as_pointer()
_SCALAR_LLVM_TYPES = {types.int64: ir.IntType(64), types.float64: ir.DoubleType()}


class LaneArray:
    """A contiguous NumPy array that a kernel receives as a `Pointer`."""

    def __init__(self, array: NumericArray, number_type: type[Lanes], is_packed: bool) -> None:
        self.array = array
        self.address = array.ctypes.data
        self.numba_type = _get_pointer_type(number_type, is_packed)  # type: ignore[arg-type]


class _LanesType(types.Type):
    def __init__(self, number_type: type[Lanes]) -> None:
        self.number_type = number_type
        super().__init__(number_type.__name__)


class _PointerType(types.Type):
    """Numba compares types by name, so the fingerprint in the name keys cached code by the number type's sources."""

    def __init__(self, number_type: type[Lanes], is_packed: bool) -> None:
        self.number_type = number_type
        self.is_packed = is_packed
        layout = "Packed" if is_packed else "Memory"
        fingerprint = compute_fingerprint(Path(inspect.getfile(number_type)))
        super().__init__(f"{layout}{number_type.__name__}_{fingerprint}")


_get_pointer_type = cache(_PointerType)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(manager, numba_type, _get_llvm_type(numba_type))


@register_model(_PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _PointerType) -> None:
        super().__init__(manager, numba_type, _ADDRESS_TYPE)


@typeof_impl.register(LaneArray)
def _get_numba_type(array: LaneArray, _: Any) -> _PointerType:
    return array.numba_type


@unbox(_PointerType)
def _unbox_array(_: _PointerType, array: ir.Value, context: Any) -> NativeValue:
    address = context.pyapi.object_getattr_string(array, "address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(context.builder.bitcast(pointer, _ADDRESS_TYPE))


def _get_llvm_type(numba_type: types.Type) -> ir.Type:
    if isinstance(numba_type, _LanesType):
        return ir.LiteralStructType(numba_type.number_type.get_llvm_types())
    return _SCALAR_LLVM_TYPES.get(numba_type, _ADDRESS_TYPE)


def _wrap_value(builder: ir.IRBuilder, numba_type: types.Type, value: ir.Value) -> Any:
    """Convert an LLVM value to the object that a formula operates on."""
    if isinstance(numba_type, _LanesType):
        return numba_type.number_type.from_struct(builder, value)
    if isinstance(numba_type, _PointerType):
        return Pointer(builder, value, numba_type.number_type, numba_type.is_packed)
    if numba_type == types.float64:
        return Real.broadcast(builder, value)
    return value


@cache
def _infer_signature(formula: Callable, argument_types: tuple[types.Type, ...]) -> Signature:
    """Find the return type of `formula` by tracing it into a scratch function."""
    argument_types = tuple(
        types.int64 if isinstance(numba_type, types.Integer) else numba_type for numba_type in argument_types
    )
    scratch_function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "scratch")
    builder = ir.IRBuilder(scratch_function.append_basic_block())
    arguments = [
        _wrap_value(builder, numba_type, _get_llvm_type(numba_type)(ir.Undefined)) for numba_type in argument_types
    ]
    result = formula(*arguments)
    if isinstance(result, Lanes):
        return _LanesType(type(result))(*argument_types)
    return_type = types.none if result is None else types.int64
    return return_type(*argument_types)


def register_lowering(formula: Callable, *type_patterns: tuple) -> None:
    """Make `formula` callable on lanes in compiled kernels. A float argument is broadcast to all lanes.

    Each of `type_patterns` is a tuple of Numba argument types to lower. By default all are lowered.
    """

    class TypingTemplate(AbstractTemplate):
        key = formula

        def generic(self, argument_types: tuple, _: dict) -> Signature | None:
            if not any(isinstance(numba_type, _LanesType | _PointerType) for numba_type in argument_types):
                return None
            return _infer_signature(formula, tuple(map(types.unliteral, argument_types)))

    def emit_formula(context: Any, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]) -> ir.Value:
        arguments = [_wrap_value(builder, numba_type, value) for numba_type, value in zip(signature.args, values)]
        result = formula(*arguments)
        if result is None:
            return context.get_dummy_value()
        if isinstance(result, Lanes):
            return result.to_struct(builder)
        return result

    infer_global(formula, types.Function(TypingTemplate))
    for pattern in type_patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(formula, *pattern)(emit_formula)


_BINARY_TYPE_PATTERNS = [(_LanesType, _LanesType), (_LanesType, types.Float), (types.Float, _LanesType)]
for _operator_name in ("add", "sub", "mul", "lt", "le", "gt", "ge", "and_", "or_"):
    register_lowering(getattr(operator, _operator_name), *_BINARY_TYPE_PATTERNS)
register_lowering(operator.getitem, (_PointerType, types.Integer))
register_lowering(operator.setitem, (_PointerType, types.Integer, _LanesType))
