"""Complex quad-doubles (60 digits) and octo-doubles (120 digits) in SIMD lanes, after Hida, Li and Bailey 2001.

A real part is an unevaluated sum of doubles. Its term of order k is about 2^(-53 k) times the term of order 0.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from functools import wraps

from llvmlite import ir

from homotopy_ml.arithmetic.doubles import Double, two_sum
from homotopy_ml.arithmetic.jit.simd import Lanes, Real
from homotopy_ml.arithmetic.primitives import cast_like, invert


def _renormalize(addends_by_order: list[list[Real]]) -> list[Real]:
    """Sum the addends to one term per order, consuming the lists. Rounding errors carry to the next order."""
    last_order = len(addends_by_order) - 1
    terms = []
    for order, addends in enumerate(addends_by_order):
        while len(addends) > 1:
            if order == last_order:
                addends.append(addends.pop(0) + addends.pop(0))
            else:
                total, error = two_sum(addends.pop(0), addends.pop(0))
                addends.append(total)
                addends_by_order[order + 1].append(error)
        terms.append(addends[0])
    # Leading terms may have cancelled. Each sweep moves the remaining terms one index towards the front.
    full_sweeps = [0] * last_order
    for first_order in (*full_sweeps, *range(1, last_order)):
        for k in reversed(range(first_order, last_order)):
            terms[k], terms[k + 1] = two_sum(terms[k], terms[k + 1])
    return terms


def _add_terms(x: list[Real], y: list[Real]) -> list[Real]:
    return _renormalize([list(addends) for addends in zip(x, y)])


def _sum_products(*factor_pairs: tuple[list[Real], list[Real]]) -> list[Real]:
    """Return the sum of x y over the pairs (x, y), omitting partial products beyond the last order."""
    term_count = len(factor_pairs[0][0])
    addends_by_order: list[list[Real]] = [[] for _ in range(term_count)]
    for x, y in factor_pairs:
        for i in range(term_count):
            for j in range(term_count - i):
                product = x[i] * y[j]
                addends_by_order[i + j].append(product)
                if i + j < term_count - 1:
                    rounding_error = x[i].call_intrinsic("fma", y[j], -product)
                    addends_by_order[i + j + 1].append(rounding_error)
    return _renormalize(addends_by_order)


def _define_llvm_function(module: ir.Module, name: str, formula: Callable, number_type: type[Lanes]) -> ir.Function:
    """Add a function to `module` that takes the fields of two numbers and returns their `formula` as a struct."""
    field_types = number_type.get_llvm_types()
    function = ir.Function(module, ir.FunctionType(ir.LiteralStructType(field_types), 2 * field_types), name)
    function.linkage = "linkonce_odr"
    function.calling_convention = "fastcc"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    left = number_type.from_vectors(builder, function.args[: len(field_types)])
    right = number_type.from_vectors(builder, function.args[len(field_types) :])
    builder.ret(formula(left, right).to_struct(builder))
    return function


def _disable_inlining(formula: Callable[[MultiDouble, MultiDouble], MultiDouble]) -> Callable:
    """Emit `formula`, which has hundreds of instructions, once per module so that a kernel compiles in seconds."""

    @wraps(formula)
    def emit_call(left: MultiDouble, right: MultiDouble) -> MultiDouble:
        builder = left.real.builder
        name = type(left).__name__ + formula.__name__
        function = builder.module.globals.get(name)
        if function is None:
            function = _define_llvm_function(builder.module, name, formula, type(left))
        return left.from_struct(builder, builder.call(function, [*left.to_vectors(), *right.to_vectors()]))

    return emit_call


@dataclass(frozen=True)
class MultiDouble(Lanes):
    """A complex number with the fields of order 0. A subclass adds a real and an imaginary field per further order."""

    real: Real
    imag: Real

    @classmethod
    def from_parts(cls, real_terms: list[Real], imag_terms: list[Real]) -> MultiDouble:
        return cls(*(term for pair in zip(real_terms, imag_terms) for term in pair))

    def to_parts(self) -> tuple[list[Real], list[Real]]:
        """Return the terms of the real part and those of the imaginary part."""
        terms = list(vars(self).values())
        return terms[::2], terms[1::2]

    @_disable_inlining
    def __add__(self, other: MultiDouble) -> MultiDouble:
        return self.from_parts(*map(_add_terms, self.to_parts(), other.to_parts()))

    def __sub__(self, other: MultiDouble) -> MultiDouble:
        return self + type(self)(*(-term for term in vars(other).values()))

    def __mul__(self, other: MultiDouble | Real) -> MultiDouble:
        return self._multiply_complex(cast_like(self, other) if isinstance(other, Real) else other)

    @_disable_inlining
    def _multiply_complex(self, other: MultiDouble) -> MultiDouble:
        """Return (a + bi)(c + di) = (ac - bd) + (ad + bc)i."""
        a, b = self.to_parts()
        c, d = other.to_parts()
        minus_b = [-term for term in b]
        return self.from_parts(_sum_products((a, c), (minus_b, d)), _sum_products((a, d), (b, c)))


@invert.register
def _(z: MultiDouble) -> MultiDouble:
    """Return g (1 + e)(1 + e^2)(1 + e^4)..., where g is the double-precision inverse and e = 1 - z g."""
    term_count = len(z.get_llvm_types()) // 2
    double_inverse = invert(Double(z.real, z.imag))
    zero_terms = [z.real.make_constant(0)] * (term_count - 1)
    result = z.from_parts([double_inverse.real, *zero_terms], [double_inverse.imag, *zero_terms])
    one = cast_like(z, z.real.make_constant(1))
    error = one - z * result
    # Each factor doubles the number of correct terms.
    for factor_index in range(term_count.bit_length() - 1):
        if factor_index > 0:
            error = error * error
        result = result * (one + error)
    return result


def _define_number_type(name: str, term_count: int) -> type[MultiDouble]:
    extra_fields = [(f"{part}_{order}", Real) for order in range(1, term_count) for part in ("real", "imag")]
    number_type = make_dataclass(name, extra_fields, bases=(MultiDouble,), frozen=True)
    number_type.__module__ = __name__  # Numba's cache pickles a class by its module and name
    return number_type


QuadDouble = _define_number_type("QuadDouble", 4)
OctoDouble = _define_number_type("OctoDouble", 8)
