"""The result types that all fitting methods share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from homotopy_ml.array_types import (
    FloatArray,
    ObjectArray,
)


@dataclass(frozen=True, eq=False)
class CriticalPoint:
    """A real, feasible critical point of the likelihood.

    Attributes
    ----------
    point : ndarray
        The point of the model, in the shape of the estimate.
    parameters : dict of str to float or None
        The value of each parameter, or None for a parameter that has no finite value.
    kind : {"maximum", "saddle", "minimum", "degenerate"}
        The type of the critical point.
    log_likelihood : float
        The log-likelihood at `point`, or NaN if it has not been computed.
    """

    point: FloatArray
    parameters: dict[str, float | None]
    kind: str
    log_likelihood: float = float("nan")


@dataclass(frozen=True)
class HighPrecisionEstimate:
    """An estimate in arbitrary precision or in exact fractions.

    Attributes
    ----------
    point : ndarray of mpmath.mpf or Fraction
        The point of the model, in the shape of the estimate.
    parameters : dict of str to mpmath.mpf or Fraction
        The parameters whose values are known in the same number type.
    """

    point: ObjectArray
    parameters: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The output of a fitting method, from which a `FitResult` is built.

    Attributes:
        point: The maximum in the shape that the model gives its points, or None if there is none.
        parameters: The parameter values. A parameter that has no finite value is None.
        dimension: The dimension of the model.
        method: The name of the fitting method.
        evidence: Why the result is global.
        not_global_reason: Why the result may not be global.
        nonexistence_reason: Why `point` is None.
        timed_out: Whether the time limit interrupted the method.
        on_boundary: Whether `point` lies on the boundary of the model or of its domain.
        limit: Whether the parameters reach `point` only in a limit.
        objective_value: The value of the problem's objective at `point`.
        cell_count: The number of cells that count toward the degrees of freedom, or None for all cells of the model.
        tied_points: Other points with the same likelihood as `point`.
        critical_points: The real, feasible critical points that were found.
        compute_standard_errors: Returns the standard error of each parameter.
        compute_digits: Returns the estimate to a given number of digits.
        compute_fractions: Returns the estimate in exact fractions.
    """

    point: FloatArray | None
    parameters: dict[str, float | None]
    dimension: int
    method: str
    evidence: str = ""
    not_global_reason: str | None = None
    nonexistence_reason: str | None = None
    timed_out: bool = False
    on_boundary: bool = False
    limit: bool = False
    objective_value: float = float("nan")
    cell_count: int | None = None
    tied_points: Sequence[FloatArray] = ()
    critical_points: Sequence[CriticalPoint] = ()
    # These are expensive, so they run on demand. Each returns None if it has no valid result.
    compute_standard_errors: Callable[[], dict[str, float] | None] = field(default=lambda: None)
    compute_digits: Callable[[int], HighPrecisionEstimate | None] = field(default=lambda digits: None)
    compute_fractions: Callable[[], HighPrecisionEstimate | None] = field(default=lambda: None)
