"""The multiprojective trace test, reduced to a plane curve. docs/evidence.md derives it.

Over the line of data u + s v, the critical points form an irreducible curve. A function h that separates the critical
points maps it to a plane curve in (s, h). Summing over the critical points at s = 0 and over the slice points at h = c,

    sum of (dh/ds) / (h - c)^2  =  sum of (ds/dh) / s^2

holds if both sets are complete, and otherwise fails for generic u and c.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import fsum

import numpy as np

from homotopy_ml.algebra.derivatives import FunctionSpan, build_gradient, build_jacobian
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape, evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE, concatenate_expansions, select_level_for_accuracy
from homotopy_ml.array_types import ComplexArray, ExpansionArray
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.unique_points import UniquePoints

# The accuracies at which the sums are evaluated, in order. The first is cheap and can only make the test fail.
_DOUBLE_DOUBLE_ACCURACY = 1e-20
_QUAD_DOUBLE_ACCURACY = 1e-45
_MULTIPRECISION_ACCURACY = 1e-100
_ACCURACIES = (1e-10, _DOUBLE_DOUBLE_ACCURACY, _QUAD_DOUBLE_ACCURACY, _MULTIPRECISION_ACCURACY, 1e-200)
# A missing point at a distance 10^-d from a pole or another point, or of norm 10^d, can have a term as small as 10^-2d.
# So the test cannot pass if d may be larger than this.
MAX_SEPARATION_DIGITS = 100
# The relative error of a term is assumed to be at most this multiple of the relative error of its point.
_ERROR_AMPLIFICATION = 1e4
# The smallest term must exceed the error bound by this factor, and so must a residual that counts as a failure.
_SAFETY_FACTOR = 1e3
# About half a second in quad-doubles.
_MAX_CHEAP_OPERATIONS = 10_000_000
_POINTS_PER_BLOCK = 2**15
# The number of critical points from which the magnitudes of the functions in h are estimated.
_SCALE_SAMPLE_SIZE = 256

# The two sides of the trace identity.
_CRITICAL_SIDE = 0
_SLICE_SIDE = 1

Points = ExpansionArray | UniquePoints


@dataclass(frozen=True)
class _TraceSum:
    """A sum of terms, represented exactly by the doubles `summands`, with an error bound and the smallest modulus."""

    summands: ComplexArray
    error_bound: float
    smallest_term: float


@dataclass(frozen=True)
class TraceTestResult:
    """`residual` is the modulus of the difference of the two sides, and `error_bound` its estimated error."""

    passed: bool
    residual: float
    error_bound: float
    smallest_term: float


def _build_slice_system(system: System, h: Expr, weights: Sequence[Expr]) -> System:
    """Return `system` at the data u + s v, with the additional unknown s and the equation h = c.

    The data of the result are u, v, the `weights` that occur in h, and c.
    """
    graph = h.graph
    n = len(system.unknowns)
    direction = graph.make_internal_symbols("direction", len(system.data))
    s = graph.make_symbol("shift#")
    c = graph.make_symbol("level#")
    equations, jacobian_rows = system.substitute_data([u + s * v for u, v in zip(system.data, direction)])
    extended_rows = []
    for row, s_derivative in zip(jacobian_rows, build_jacobian(equations, [s])):
        s_entry = {n: s_derivative[0]} if s_derivative else {}
        extended_rows.append(row | s_entry)
    return replace(
        system,
        unknowns=[*system.unknowns, s],
        data=[*system.data, *direction, *weights, c],
        equations=[*equations, h - c],
        jacobian=[*extended_rows, dict(enumerate(build_gradient(h, system.unknowns)))],
        image=[*system.image, s],
    )


class TraceTest:
    """A completeness test for the solutions of `critical_graph`.

    `slice_graph` finds the points at h = c, where h is a multiple of `projection`, or by default a random linear
    combination of functions. Its loops vary all data of the slice: with v fixed, some draws leave clusters of points
    that few loops reach.
    """

    def __init__(self, critical_graph: MonodromyGraph, projection: Expr | None = None) -> None:
        self.critical_graph = critical_graph
        system = critical_graph.family.system
        context = critical_graph.context
        data_count = len(system.data)
        h = self._build_slice_function(projection)
        slice_system = _build_slice_system(system, h, self._weights)
        slice_data = np.concatenate(
            [critical_graph.data[0], context.sample_complex_normal(len(slice_system.data) - data_count)]
        )
        coefficient_homotopy = None
        if critical_graph.coefficient_homotopy:
            coefficient_homotopy = critical_graph.coefficient_homotopy.transform_system(
                lambda coefficient_system: _build_slice_system(coefficient_system, h, self._weights)
            )
        self.slice_graph = MonodromyGraph(
            ParameterHomotopy(slice_system, context),
            self._sample_start_pairs,
            slice_data,
            "points for the trace test",
            coefficient_homotopy,
        )

        # Critical points are differentiated in the direction v of the data, and slice points with respect to c.
        v = slice_data[data_count : 2 * data_count]
        c_direction = np.eye(1, len(slice_data), len(slice_data) - 1)[0]
        self._data_directions = (v, c_direction)
        graph = h.graph
        n = len(system.unknowns)
        s = slice_system.unknowns[-1]
        c = slice_system.data[-1]
        velocities = graph.make_internal_symbols("rate", n + 1)
        h_gradient = slice_system.jacobian[-1].values()
        h_velocity = graph.make_sum(derivative * velocity for derivative, velocity in zip(h_gradient, velocities))
        # The terms of the slice side are negated, so that the total is zero.
        self._term_tapes = (
            compile_tape([slice_system.data, [*system.unknowns, *velocities[:n]]], [h_velocity * (h - c) ** -2]),
            compile_tape([slice_system.data, [*slice_system.unknowns, *velocities]], [-velocities[n] * s**-2]),
        )
        self._block_sum_cache: dict[tuple[int, int, float], _TraceSum] = {}

    def _build_slice_function(self, projection: Expr | None) -> Expr:
        """Return h, and store the tape, the scales and the symbolic weights of the functions that it combines."""
        system = self.critical_graph.family.system
        graph = system.unknowns[0].graph
        functions = (
            [projection]
            if projection
            else (system.trace_functions or FunctionSpan.from_functions(system.image)).functions
        )
        self._function_tape = compile_tape([system.unknowns], functions)
        # Powers of two give all functions about the same weight in h, whatever their magnitudes.
        samples = evaluate_to_doubles(self._function_tape, DOUBLE, self.critical_graph.points[:_SCALE_SAMPLE_SIZE])
        magnitudes = np.median(np.abs(samples), axis=0)
        log2_scales = np.nan_to_num(-np.log2(magnitudes * len(magnitudes) ** 0.5), posinf=0, neginf=0)
        self._scales = 2.0 ** np.round(log2_scales)
        self._weights: list[Expr] = []
        if projection:
            return graph.one.scale_by(Fraction(self._scales[0])) * projection
        self._weights = graph.make_internal_symbols("weight", len(functions))
        scaled_weights = [weight.scale_by(Fraction(scale)) for weight, scale in zip(self._weights, self._scales)]
        return (system.trace_functions or FunctionSpan.from_functions(system.image)).build_combination(scaled_weights)

    def _sample_start_pairs(self, count: int, log10_std: float) -> tuple[ComplexArray, ComplexArray]:
        """Extend start pairs of the critical equations by random s, v and weights, and solve for u and c."""
        points, data = self.critical_graph.sample_start_pairs(count, log10_std)
        context = self.critical_graph.context
        s = context.sample_complex_normal(len(points), 1)
        v = context.sample_complex_normal(*data.shape)
        weights = context.sample_complex_normal(len(points), len(self._weights))
        with np.errstate(all="ignore"):
            terms = evaluate_to_doubles(self._function_tape, DOUBLE, points[..., None]) * self._scales
            if self._weights:
                terms = terms * weights
            c = terms.sum(axis=1, keepdims=True)
        return np.hstack([points, s]), np.hstack([data - s * v, v, weights, c])

    def evaluate_trace(
        self,
        critical_points: Points,
        slice_points: Points,
        separation_digits: float = 0,
        prefer_high_precision: bool = False,
        is_last_slice: bool = True,
    ) -> TraceTestResult:
        """Evaluate the trace identity in increasing precision until the result is conclusive.

        The test fails if the residual is well above its error bound. It passes if the residual is below the bound and
        every term is well above it, at an accuracy of at least 10^(-2 `separation_digits`), whatever that costs. With
        `prefer_high_precision` it also requires quad-doubles where they are cheap. Precision that is neither required
        nor cheap is used only if `is_last_slice`, since another slice will rarely need it.
        """
        operation_count = (len(critical_points) + len(slice_points)) * self.slice_graph.family.homotopy.operation_count
        is_cheap = operation_count < _MAX_CHEAP_OPERATIONS
        base_accuracy = _QUAD_DOUBLE_ACCURACY if prefer_high_precision and is_cheap else _DOUBLE_DOUBLE_ACCURACY
        required_accuracy = min(base_accuracy, 10 ** (-2 * separation_digits))
        optional_accuracy = _MULTIPRECISION_ACCURACY if is_last_slice or is_cheap else _DOUBLE_DOUBLE_ACCURACY
        for accuracy in _ACCURACIES:
            critical_sum = self._sum_terms(_CRITICAL_SIDE, critical_points, accuracy)
            slice_sum = self._sum_terms(_SLICE_SIDE, slice_points, accuracy)
            summands = np.concatenate([critical_sum.summands, slice_sum.summands])
            residual = abs(complex(fsum(summands.real), fsum(summands.imag)))
            error_bound = critical_sum.error_bound + slice_sum.error_bound
            smallest_term = min(critical_sum.smallest_term, slice_sum.smallest_term)
            passed = (
                accuracy <= required_accuracy
                and len(critical_points) > 0
                and residual <= error_bound < smallest_term / _SAFETY_FACTOR
            )
            has_failed = residual > _SAFETY_FACTOR * error_bound
            if passed or has_failed or accuracy <= min(required_accuracy, optional_accuracy):
                break
        return TraceTestResult(passed, residual, error_bound, smallest_term)

    def _sum_terms(self, side: int, points: Points, accuracy: float) -> _TraceSum:
        """Sum the terms of one side in cached blocks, so that the full blocks of a growing set are refined once."""
        block_sums = []
        for start in range(0, len(points), _POINTS_PER_BLOCK):
            block = points[start : start + _POINTS_PER_BLOCK]
            cache_key = (side, hash(block.tobytes()), accuracy)
            if cache_key not in self._block_sum_cache:
                self._block_sum_cache[cache_key] = self._sum_block(side, block, accuracy)
            block_sums.append(self._block_sum_cache[cache_key])
        return _TraceSum(
            summands=np.concatenate([np.zeros(0), *(block_sum.summands for block_sum in block_sums)]),
            error_bound=sum(block_sum.error_bound for block_sum in block_sums),
            smallest_term=min((block_sum.smallest_term for block_sum in block_sums), default=np.inf),
        )

    def _sum_block(self, side: int, points: ExpansionArray, accuracy: float) -> _TraceSum:
        """Refine `points` to `accuracy` and evaluate their terms. The error bound is infinite if a point fails."""
        search = self.critical_graph if side == _CRITICAL_SIDE else self.slice_graph
        data = search.data[0][:, None]
        level = select_level_for_accuracy(accuracy * 1e-6)
        paths = search.family.refine_points(
            points, data, TrackerOptions(endpoint_tolerance=accuracy), data + self._data_directions[side][:, None]
        )
        inputs = level.from_expansions(concatenate_expansions([paths.points, paths.velocities], axis=1))
        slice_data = level.from_expansions(self.slice_graph.data[0][:, None])
        terms = level.to_expansions(evaluate_tape(self._term_tapes[side], level, inputs, slice_data))
        magnitudes = np.abs(terms[:, 0, 0])
        if not (paths.success.all() and np.isfinite(magnitudes).all()):
            return _TraceSum(np.zeros(0, complex), error_bound=np.inf, smallest_term=0.0)
        relative_errors = np.maximum(paths.errors, max(float(level.roundoff), accuracy * 1e-16))
        error_bound = _ERROR_AMPLIFICATION * float((magnitudes * relative_errors).sum())
        return _TraceSum(terms.ravel(), error_bound, magnitudes.min(initial=np.inf))
