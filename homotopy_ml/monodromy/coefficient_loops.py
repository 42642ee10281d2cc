"""Monodromy loops that vary a model's coefficients as well as its data.

If some coefficients nearly coincide, one solution stays near that location for all data, and loops in the data alone
rarely reach it. For generic coefficients, that solution is as easy to reach as the others.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.expression import COMPLEX, Expr, traverse_postorder
from homotopy_ml.algebra.problem import Problem, System
from homotopy_ml.array_types import ComplexArray, ExpansionArray
from homotopy_ml.monodromy.loops import TrackedPoints, track_through_vertices
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import build_data_homotopy

_MIN_COEFFICIENT_COUNT = 3
# The coefficients are considered generic if this fraction of the trial paths completes a loop.
_TRIAL_PATH_COUNT = 16
_MIN_SUCCESS_FRACTION = 0.75


class CoefficientHomotopy:
    """A parameter homotopy in the data and the coefficients, compiled at its first use.

    `build_system` returns a system with symbols for the coefficients, and `coefficients` maps those to their values.
    """

    def __init__(self, build_system: Callable[[], System], coefficients: dict[Expr, complex], context: Context) -> None:
        self.context = context
        self._build_system = build_system
        self._coefficients = coefficients
        self._is_generic: bool | None = None

    def transform_system(self, transform: Callable[[System], System]) -> "CoefficientHomotopy | None":
        """Return the homotopy of the transformed system, or None if the coefficients are known to be special."""
        if self._is_generic is False:
            return None
        return CoefficientHomotopy(lambda: transform(self._build_system()), self._coefficients, self.context)

    @cached_property
    def _homotopy(self) -> Homotopy:
        system = self._build_system()
        return build_data_homotopy(replace(system, data=[*system.data, *self._coefficients]))

    def track_loop(self, points: ExpansionArray, data: ComplexArray, options: TrackerOptions) -> TrackedPoints | None:
        """Track `points` around a random loop. Return None if the coefficients are special, so that many paths fail."""
        if self._is_generic is None:
            trial_points = points[:_TRIAL_PATH_COUNT]
            tracked = self._track_random_loop(trial_points, data, replace(options, max_precision_level=0))
            self._is_generic = len(tracked.points) >= _MIN_SUCCESS_FRACTION * len(trial_points)
        return self._track_random_loop(points, data, options) if self._is_generic else None

    def _track_random_loop(self, points: ExpansionArray, data: ComplexArray, options: TrackerOptions) -> TrackedPoints:
        """Track to random parameters of the same magnitudes and back."""
        coefficient_values = np.array(list(self._coefficients.values()), complex)
        base_parameters = np.concatenate([data, coefficient_values])
        scales = np.concatenate([np.ones(len(data)), np.abs(coefficient_values)])
        random_parameters = scales * self.context.sample_complex_normal(len(scales))
        vertices = [base_parameters, random_parameters, base_parameters]
        return track_through_vertices(self._homotopy, points, vertices, self.context, [options] * 2, 2 * scales)


def build_coefficient_homotopy(problem: Problem, context: Context) -> CoefficientHomotopy | None:
    """Return a homotopy in the complex constants of `problem`, or in its rational ones if it has none.

    Return None if there are too few such constants, or if the problem has residual equations.
    """
    template = min(problem.templates, key=lambda template: len(template.find_constants(0)))
    complex_constants = [
        node for node in traverse_postorder(template.expressions) if node.op == COMPLEX and node.value != 1j
    ]
    constants = complex_constants or template.find_constants(0)
    if len(constants) < _MIN_COEFFICIENT_COUNT or problem.residual_equations:
        return None
    symbols = problem.graph.make_internal_symbols("coefficient", len(constants))
    values = {symbol: complex(constant.value) for symbol, constant in zip(symbols, constants)}
    return CoefficientHomotopy(lambda: template.instantiate(dict(zip(constants, symbols))).system, values, context)
