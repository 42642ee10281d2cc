"""A set of critical points for one data vector, and its refinement to any precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log2

import numpy as np

from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape, evaluate_to_doubles
from homotopy_ml.arithmetic.precision import (
    DOUBLE_DOUBLE,
    exact_to_expansions,
    get_mpmath_level,
    select_level_for_accuracy,
)
from homotopy_ml.array_types import ComplexArray, ExpansionArray, NumericArray, ObjectArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.models.base import Model
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.validation import MAX_DIGITS, validate_integer
from homotopy_ml.tracking.adaptive_tracker import create_path_records, create_tracker
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.state import STATUS, STEP_LIMIT, SUCCESS

_MAX_NEWTON_STEPS = 50
# Each attempt doubles the number of guard bits.
_MAX_REFINEMENT_ATTEMPTS = 8


@dataclass(frozen=True)
class HighPrecisionPoints:
    """The result of `CriticalSet.refine`.

    Attributes
    ----------
    points : numpy.ndarray of mpmath.mpc
        The points of the model, in the layout of `CriticalSet.points`.
    parameters : dict of str to numpy.ndarray of mpmath.mpc
        The value of each parameter at each point.
    """

    points: ObjectArray
    parameters: dict[str, ObjectArray]


@dataclass(frozen=True, eq=False, repr=False)
class CriticalSet:
    """Distinct critical points of a model for one data vector. Its length is their number.

    Attributes
    ----------
    model : Model
        The model.
    problem : Problem
        The equations of the critical points.
    exact_data : sequence of pairs of rational numbers
        The real and imaginary part of each data value.
    solutions : numpy.ndarray of complex, shape (points, unknowns, terms)
        The unknowns of `problem` at each point. Each value is the exact sum along the last axis.
    """

    model: Model
    problem: Problem
    exact_data: Sequence[ExactComplex]
    solutions: ExpansionArray

    def __len__(self) -> int:
        return len(self.solutions)

    def __repr__(self) -> str:
        return f"{len(self):,} critical points of {self.model!r}"

    @property
    def data(self) -> ComplexArray:
        """The data vector, rounded to doubles."""
        return exact_to_expansions(self.exact_data)[:, 0]

    @cached_property
    def points(self) -> ComplexArray:
        """The points of the model along the first axis, each in the shape of the model's table."""
        term_count = self.solutions.shape[-1]
        level = DOUBLE_DOUBLE if term_count <= 2 else select_level_for_accuracy(2.0 ** (-53 * term_count))
        tape = compile_tape([self.problem.unknowns], self.problem.coordinates)
        return self.model.reshape_coordinates(evaluate_to_doubles(tape, level, self.solutions))

    @property
    def parameters(self) -> dict[str, ComplexArray]:
        """The value of each parameter at each point. If several values give the same point, this is one of them."""
        return self._to_parameter_dict(self.solutions[..., 0])

    def refine(self, digits: int) -> HighPrecisionPoints:
        """Refine the points and parameters by Newton's method.

        The working precision grows until two successive results agree to `digits` digits, or are both negligible.

        Parameters
        ----------
        digits : int
            The number of significant decimal digits, from 1 to 100,000.

        Returns
        -------
        HighPrecisionPoints
            The points and parameters as mpmath numbers.

        Raises
        ------
        InputError
            If `digits` is not an integer in that range.
        HomotopyError
            If Newton's method does not converge at some point.
        """
        digits = validate_integer("digits", digits, 1, MAX_DIGITS)
        bits = int(digits * log2(10)) + 4
        # This call gets its own expression graph, so that threads may share the set.
        problem = self.model.build_problem(self.problem.multiplier_count)
        tape = compile_tape([problem.unknowns], [*problem.unknowns, *problem.coordinates])
        min_guard_bits = 53 * self.solutions.shape[-1] + 32
        previous_values = None
        for attempt in range(_MAX_REFINEMENT_ATTEMPTS):
            level = get_mpmath_level(bits + min_guard_bits * 2**attempt)
            values = evaluate_tape(
                tape, level, self._run_newton(problem, level.bits, level.from_expansions(self.solutions))
            )
            tolerance = level.context.ldexp(1, -bits)
            if previous_values is not None and all(
                abs(value - previous_value) <= tolerance * (abs(value) + tolerance)
                for value, previous_value in zip(values.flat, previous_values.flat)
            ):
                parameters, coordinates = np.split(values, [len(problem.unknowns)], axis=1)
                return HighPrecisionPoints(
                    self.model.reshape_coordinates(coordinates), self._to_parameter_dict(parameters)
                )
            previous_values = values
        raise HomotopyError("Newton's method did not converge at every point")

    def _to_parameter_dict(self, values: NumericArray) -> dict[str, NumericArray]:
        """Map each parameter to its column of `values`, or else to its fixed value, or else to zero."""
        columns = {unknown.value: column for unknown, column in zip(self.problem.unknowns, values.T)}
        columns |= {
            name: np.full(len(values), value, values.dtype) for name, value in self.problem.fixed_parameters.items()
        }
        return {name: columns.get(name, np.zeros(len(values), values.dtype)) for name in self.model.parameters}

    def _run_newton(self, problem: Problem, bits: int, points: ObjectArray) -> ObjectArray:
        """Refine the mpmath `points` in place and return them. A point that does not converge becomes NaN."""
        if not points.size:
            return points
        level = get_mpmath_level(bits)
        records = create_path_records(len(points), 0.0, 0.0)
        records[:, STEP_LIMIT] = _MAX_NEWTON_STEPS
        # A constant parameter path: it starts and ends at the data, and has no quadratic term.
        parameter_path = level.from_exact([*self.exact_data, *self.exact_data, *[(0, 0)] * len(self.exact_data)])[None]
        with Context(seed=0) as context:
            homotopy = ParameterHomotopy(problem.system, context).homotopy
            create_tracker(context).track_at_level(
                level, homotopy, parameter_path, np.zeros(len(points), int), points, records, TrackerOptions()
            )
        points[records[:, STATUS] != SUCCESS] = level.context.mpc("nan")
        return points
