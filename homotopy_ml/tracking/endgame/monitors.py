"""The functions that the endgame monitors along a path, and their growth rates.

Near t = 0, each coordinate and each nonzero condition behaves as a power of t. A path diverges if a coordinate grows,
ends at a pole if a pole function decays, and is singular if a pivot function decays.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray, IntegerArray, Mask
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.sensitivity import estimate_sensitivity

# The squares of the terms of an equation must stay within the range of doubles.
_MAX_LOG10_TERM = 130
# Points are tested for a nearby zero at this distance first, because a finer one needs more than doubles.
_INITIAL_RESOLUTION = 1e-10
# A growth rate is significant if it exceeds the first value, and the second times the fastest decay of a condition.
_MIN_GROWTH_RATE = 0.015
_MIN_RELATIVE_GROWTH_RATE = 0.02
# A smaller coordinate may be the rounding error of a zero.
_MIN_GROWING_COORDINATE = 1e-3
# Bounds on the relative change of a growth rate per stage: for a constant rate, and for a roughly constant one.
STABLE_RATE_CHANGE = 0.1
RELAXED_RATE_CHANGE = 0.35


class MonitoredValues(NamedTuple):
    """The monitored functions at some points, with one row per point.

    `is_near_boundary` marks the points within the resolution of infinity, or of a zero of a nonzero condition.
    `overflows` marks those at which the equations are about to leave the range of doubles.
    """

    values: ComplexArray
    is_near_boundary: Mask
    overflows: Mask


class Monitor(Protocol):
    """Monitored functions. `limit_statuses` holds, for each, the status of a path on which it degenerates.

    The affine coordinates, with the status AT_INFINITY, come first. The others are nonzero conditions.
    """

    limit_statuses: IntegerArray

    def evaluate(self, points: ExpansionArray) -> MonitoredValues: ...


class PolynomialMonitor:
    """Monitors the unknowns of expanded `polynomials`, which may grow until a term overflows."""

    def __init__(self, polynomials: Sequence[Polynomial]) -> None:
        self._exponents = np.vstack([polynomial.exponents for polynomial in polynomials])
        log2_coefficients = np.concatenate([polynomial.log2_magnitudes for polynomial in polynomials])
        self._log10_coefficients = log2_coefficients * np.log10(2)
        self.limit_statuses = np.full(self._exponents.shape[1], PathStatus.AT_INFINITY)

    def evaluate(self, points: ExpansionArray) -> MonitoredValues:
        coordinates = points[..., 0]
        log10_terms = np.log10(np.abs(coordinates) + 1e-300) @ self._exponents.T + self._log10_coefficients
        return MonitoredValues(coordinates, np.zeros(len(points), bool), log10_terms.max(axis=1) > _MAX_LOG10_TERM)


class RationalMonitor:
    """Monitors affine `coordinates`, `poles` and `pivots`, which are unexpanded expressions in `unknowns`."""

    def __init__(
        self,
        unknowns: Sequence[Expr],
        coordinates: Sequence[Expr],
        poles: Sequence[Expr],
        pivots: Sequence[Expr],
        resolution: float = _INITIAL_RESOLUTION,
    ) -> None:
        self._tape = compile_tape([unknowns], [*coordinates, *poles, *pivots])
        self._coordinate_count = len(coordinates)
        self._resolution = resolution
        self.limit_statuses = np.repeat(
            [PathStatus.AT_INFINITY, PathStatus.AT_POLE, PathStatus.SINGULAR],
            [len(coordinates), len(poles), len(pivots)],
        )

    def evaluate(self, points: ExpansionArray) -> MonitoredValues:
        count = self._coordinate_count
        values, sensitivity = estimate_sensitivity(self._tape, points, _INITIAL_RESOLUTION, relative=False)
        near_zero = np.flatnonzero(sensitivity[:, count:].max(axis=1, initial=0) > 0.1)
        if len(near_zero) and self._resolution < _INITIAL_RESOLUTION:
            values[near_zero], sensitivity[near_zero] = estimate_sensitivity(
                self._tape, points[near_zero], self._resolution, relative=False
            )
        is_near_zero = (sensitivity[:, count:] > 1).any(axis=1)
        is_bounded = np.abs(np.hstack([values[:, :count], points[..., 0]])).max(axis=1) * self._resolution < 1
        return MonitoredValues(values, is_near_zero | ~is_bounded, np.zeros(len(points), bool))


class GrowthRates:
    """Estimates r in |f| ~ t^-r for each coordinate f and for the reciprocal f of each nonzero condition.

    Attributes
    ----------
    values
        The monitored functions at the end of each path's last stage.
    rate_changes
        For each path, the smallest relative change of a significant rate during that stage, or infinity.
    stable_decades
        The value of -log10(t) up to which the rates are predicted to stay constant. A root of large norm perturbs them
        long before the path converges to it.
    """

    def __init__(self, limit_statuses: IntegerArray, initial_values: ComplexArray) -> None:
        self._limit_statuses = limit_statuses
        self._is_coordinate = limit_statuses == PathStatus.AT_INFINITY
        self._rates = np.zeros(initial_values.shape)
        self._is_growing = np.zeros(initial_values.shape, bool)
        self._is_growing_steadily = self._is_growing.copy()
        self.values = initial_values.copy()
        self.rate_changes = np.full(len(initial_values), np.inf)
        self.stable_decades = np.zeros(len(initial_values))

    def record_stage(self, paths: IndexArray, values: ComplexArray, start_decades: float, end_decades: float) -> None:
        """Update the rates by a difference quotient over a stage, given the `values` at its end."""
        rates = np.log10(np.abs(values / self.values[paths])) / (end_decades - start_decades)
        rates[:, ~self._is_coordinate] *= -1
        max_decay = np.nan_to_num(rates[:, ~self._is_coordinate]).max(axis=1, initial=0, keepdims=True)
        is_growing = rates > np.maximum(_MIN_GROWTH_RATE, _MIN_RELATIVE_GROWTH_RATE * max_decay)
        is_growing &= ~self._is_coordinate | (np.abs(values) > _MIN_GROWING_COORDINATE)
        changes = np.nan_to_num(np.abs(1 - self._rates[paths] / rates), nan=np.inf)
        self.values[paths] = values
        self._rates[paths] = rates
        self._is_growing[paths] = is_growing
        self._is_growing_steadily[paths] = is_growing & (changes < RELAXED_RATE_CHANGE)
        self.rate_changes[paths] = changes.min(axis=1, where=is_growing, initial=np.inf)
        max_changes = changes.max(axis=1, where=is_growing, initial=1e-13)
        self.stable_decades[paths] = end_decades - np.log10(max_changes).clip(max=0)

    def predict_statuses(self, paths: IndexArray, is_near_boundary: Mask) -> IntegerArray:
        """Return the status of the first function that grows on each path, or FAILED.

        Unless the path is near the boundary, only a roughly constant rate counts.
        """
        is_growing = np.where(is_near_boundary[:, None], self._is_growing[paths], self._is_growing_steadily[paths])
        return np.where(is_growing.any(axis=1), self._limit_statuses[is_growing.argmax(axis=1)], PathStatus.FAILED)

    def compute_relative_changes(self, paths: IndexArray, values: ComplexArray, include_pivots: bool) -> FloatArray:
        """Return the largest change from the recorded values to `values`: normwise, or else for a single condition."""
        differences = np.abs(values - self.values[paths])
        scales = np.abs(self.values[paths])
        scales[:, self._is_coordinate] = 1 + np.abs(values[:, self._is_coordinate]).max(axis=1, keepdims=True)
        is_included = include_pivots | (self._limit_statuses != PathStatus.SINGULAR)
        return (differences / scales)[:, is_included].max(axis=1)
