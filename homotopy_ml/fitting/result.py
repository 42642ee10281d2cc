"""The result of a fit: the maximum likelihood estimate and the statistics that are derived from it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import compute_height
from homotopy_ml.array_types import FloatArray, NumericArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.fitting.estimate import CriticalPoint, Estimate, HighPrecisionEstimate
from homotopy_ml.fitting.goodness_of_fit import GoodnessOfFit, compute_goodness_of_fit
from homotopy_ml.fitting.observations import (
    CountObservations,
    DistanceObservations,
    GaussianObservations,
    ObjectiveObservations,
    Observations,
)
from homotopy_ml.fitting.refinement import reconstruct_fractions
from homotopy_ml.fitting.summary import format_fit
from homotopy_ml.models.base import Model
from homotopy_ml.runtime.validation import MAX_DIGITS, validate_integer

# The attributes that `as_dict` returns, in order. They are the documented JSON keys.
_JSON_KEYS = (
    "exists estimate parameters log_likelihood ties on_boundary maximum reason evidence critical_points limit tied "
    "standard_errors fitted labels mean squared_distance deviance degrees_of_freedom dimension aic bic sample_size "
    "data_shape skipped_rows exact method seed seconds"
)
# Rational reconstruction costs more than the fit if the estimate is large or the data have many digits. These limit the
# number of entries times the dimension, and the digits that are computed.
_MAX_RECONSTRUCTION_SIZE = 2_000
_MAX_RECONSTRUCTION_DIGITS = 400


class FitResult:
    """A maximum likelihood estimate, as `fit` and `fit_many` return it.

    The estimate and its statistics are properties, and the expensive ones are computed at their first use. Those that
    depend on the estimate are None or empty if there is none. The `repr` is a summary in text.

    Attributes
    ----------
    model : Model
        The fitted model.
    digits : int or None
        The number of digits that were requested for `exact`.
    seed : int
        The random seed, which reproduces the fit.
    seconds : float
        The time that the fit took.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> result = hml.fit(hml.ToricModel(facets=[[1], [2]], levels=[2, 2]), [[45, 15], [30, 30]])
    >>> result.fitted.tolist(), result.degrees_of_freedom
    ([[37.5, 22.5], [37.5, 22.5]], 1)
    """

    def __init__(
        self, observations: Observations, estimate: Estimate, digits: int | None, seed: int, seconds: float
    ) -> None:
        self.model: Model = observations.model
        self.observations = observations
        self.digits = digits
        self.seed = seed
        self.seconds = seconds
        self._estimate = estimate

    def _to_public_point(self, point: NumericArray) -> NumericArray:
        """Drop the mean row of a Gaussian point, or rescale grouped probabilities so that each group sums to 1."""
        if isinstance(self.observations, GaussianObservations):
            return point[: self.observations.model.size]
        if "groups" in self.model.settings:
            return point * self._group_count
        return point

    @property
    def _group_count(self) -> int:
        return len(self.model.settings.get("groups", ())) or 1

    @cached_property
    def _goodness_of_fit(self) -> GoodnessOfFit | None:
        estimate = self._estimate
        if estimate.point is None:
            return None
        return compute_goodness_of_fit(
            self.observations, estimate.point, estimate.objective_value, estimate.compute_digits
        )

    @property
    def exists(self) -> bool | None:
        """True if a maximum was found, False if it is proved that there is none, and otherwise None."""
        if self._estimate.point is None and self._estimate.not_global_reason:
            return None
        return self._estimate.point is not None

    @property
    def estimate(self) -> FloatArray | None:
        """The probabilities, the covariance matrix or the nearest point."""
        point = self._estimate.point
        return None if point is None else self._to_public_point(point)

    @property
    def parameters(self) -> dict[str, float | None]:
        """Parameter values that give the estimate, by name. A parameter that has no finite value is None."""
        return self._estimate.parameters

    @property
    def on_boundary(self) -> bool:
        """Whether the estimate is on the boundary of the model, as with a zero probability or an active inequality."""
        return self._estimate.on_boundary

    @property
    def limit(self) -> bool:
        """Whether no finite parameters give the estimate, so that `parameters` only approximate it or are None."""
        return self._estimate.limit

    @property
    def dimension(self) -> int:
        """The dimension of the model, or of the face that contains an extended log-linear estimate."""
        return self._estimate.dimension

    @property
    def method(self) -> str:
        """The algorithm that produced the estimate."""
        return self._estimate.method

    @property
    def log_likelihood(self) -> float | None:
        """The log-likelihood at the estimate.

        For counts u it is sum u log p. For a Gaussian model it is the full log-density, of one observation if the
        sample size is unknown. For a distance model it is that of one observation.
        """
        return None if self._goodness_of_fit is None else self._goodness_of_fit.log_likelihood

    @property
    def ties(self) -> int:
        """The number of points in `tied`."""
        return len(self._estimate.tied_points)

    @property
    def tied(self) -> list[FloatArray]:
        """The other points that were found with the same likelihood. Of a continuum, only some are listed."""
        return [self._to_public_point(point) for point in self._estimate.tied_points]

    @property
    def maximum(self) -> str:
        """Either "global", as `evidence` explains, or "best-found", as `reason` explains."""
        return "best-found" if self._estimate.not_global_reason else "global"

    @property
    def reason(self) -> str | None:
        """Why there is no estimate, or why the maximum may not be global."""
        return self._estimate.nonexistence_reason or self._estimate.not_global_reason

    @property
    def timed_out(self) -> bool:
        """Whether `time_limit` interrupted the fit. The estimate is then the best that was found."""
        return self._estimate.timed_out

    @property
    def evidence(self) -> str | None:
        """Why the maximum is global."""
        return self._estimate.evidence or None

    @property
    def critical_points(self) -> Sequence[CriticalPoint]:
        """The real, feasible critical points, in order of decreasing log-likelihood."""
        return [
            replace(
                critical_point,
                point=self._to_public_point(critical_point.point),
                log_likelihood=self._compute_log_likelihood(critical_point),
            )
            for critical_point in self._estimate.critical_points
        ]

    def _compute_log_likelihood(self, critical_point: CriticalPoint) -> float:
        maximizer = self._estimate.point
        goodness_of_fit = self._goodness_of_fit
        if goodness_of_fit is not None and maximizer is not None and np.array_equal(critical_point.point, maximizer):
            return goodness_of_fit.log_likelihood
        if np.isnan(critical_point.log_likelihood):
            return self.observations.compute_log_likelihood(critical_point.point)
        return critical_point.log_likelihood

    @cached_property
    def standard_errors(self) -> dict[str, float] | None:
        """The standard errors of the parameters, from the observed information.

        None on a boundary, with redundant parameters, with singular information, or if the sample size is unknown.
        """
        return self._estimate.compute_standard_errors()

    @property
    def sample_size(self) -> float | None:
        """The total count or the number of observations, or None if that is unknown."""
        size = self.observations.sample_size
        if size is not None and float(size).is_integer():
            return int(size)
        return size

    @property
    def data_shape(self) -> list[int]:
        """The shape of the table that was read: the counts, observations by variables, or the covariance matrix."""
        if not isinstance(self.observations, GaussianObservations):
            return list(self.observations.saturated_estimate.shape)
        sample = self.observations.sample
        size = self.observations.model.size
        if sample.has_observations and sample.observation_count is not None:
            return [sample.observation_count, size]
        return [size, size]

    @property
    def skipped_rows(self) -> list[dict[str, str]]:
        """The `location` of each input row that was not read as data, and the `reason`."""
        if isinstance(self.observations, GaussianObservations):
            rows = self.observations.sample.skipped_rows
        else:
            assert isinstance(self.observations, CountObservations | ObjectiveObservations)
            rows = self.observations.counts.skipped_rows
        return [{"location": row.location, "reason": row.reason} for row in rows]

    @property
    def fitted(self) -> FloatArray | None:
        """The expected counts of a discrete model. None for other models."""
        point = self._estimate.point
        if point is None or not isinstance(self.observations, CountObservations) or not self.model.is_normalised:
            return None
        return self.observations.compute_fitted_counts(point)

    @property
    def labels(self) -> list[str] | list[dict[str, Any]]:
        """The variables of a Gaussian model, or else the `name` and the `levels` of each axis of the data."""
        if isinstance(self.observations, GaussianObservations):
            return self.observations.sample.labels
        assert isinstance(self.observations, CountObservations | ObjectiveObservations)
        return [{"name": name, "levels": levels} for name, levels in self.observations.counts.axes]

    @property
    def mean(self) -> FloatArray | None:
        """The fitted mean of a Gaussian model. None for other models, or if the data do not give it."""
        if not isinstance(self.observations, GaussianObservations) or self._estimate.point is None:
            return None
        return self._estimate.point[-1] if "mean" in self.model.tables else self.observations.sample.mean

    @property
    def squared_distance(self) -> float | None:
        """The weighted squared distance from the data to the estimate of a distance model. None for other models."""
        point = self._estimate.point
        if point is None or not isinstance(self.observations, DistanceObservations):
            return None
        return self.observations.compute_squared_distance(point, self._estimate.objective_value)

    @property
    def deviance(self) -> float | None:
        """Twice the log-likelihood ratio of the saturated model to the estimate. None if that is not defined."""
        return None if self._goodness_of_fit is None else self._goodness_of_fit.deviance

    @property
    def degrees_of_freedom(self) -> int | None:
        """The dimension of the saturated model minus `dimension`. None if there is no saturated model."""
        if not self.exists or not self.observations.has_saturated_model:
            return None
        face_size = self._estimate.cell_count
        saturated_dimension = face_size - 1 if face_size else self.observations.saturated_dimension
        return max(0, saturated_dimension - self.dimension)

    def _compute_information_criterion(self, penalty_per_parameter: float) -> float | None:
        log_likelihood = self.log_likelihood
        if log_likelihood is None or self.observations.log_likelihood_factor is None:
            return None
        if isinstance(self.observations, CountObservations) and not self.model.is_normalised:
            return None
        parameter_count = self.dimension + self.model.settings.get("eliminated", 0)
        if isinstance(self.observations, GaussianObservations) and "mean" not in self.model.tables:
            parameter_count += self.observations.model.size
        return penalty_per_parameter * parameter_count - 2 * log_likelihood

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion. The parameter count includes a free Gaussian mean."""
        return self._compute_information_criterion(2)

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, with the parameter count of `aic`. None without a sample size."""
        observation_count = self.observations.sample_size
        if not observation_count:
            return None
        if isinstance(self.observations, GaussianObservations):
            observation_count *= self._group_count
        return self._compute_information_criterion(log(observation_count))

    def refine(self, digits: int) -> HighPrecisionEstimate:
        """Compute the estimate and its parameters in high precision.

        Parameters
        ----------
        digits : int
            The number of correct decimal digits.

        Returns
        -------
        HighPrecisionEstimate
            The `point` and the `parameters` as mpmath numbers.

        Raises
        ------
        InputError
            If `digits` is not an integer in the supported range.
        HomotopyError
            If the maximum is singular, is a limit, or does not exist.
        """
        refined = self._try_refine(validate_integer("digits", digits, 1, MAX_DIGITS))
        if refined is None:
            raise HomotopyError("the estimate cannot be refined: the maximum is singular, a limit, or does not exist")
        return refined

    def _try_refine(self, digits: int) -> HighPrecisionEstimate | None:
        refined = self._estimate.compute_digits(digits) if self.exists else None
        if refined is None:
            return None
        return replace(refined, point=self._to_public_point(refined.point))

    @cached_property
    def fractions(self) -> HighPrecisionEstimate | None:
        """The `point` and the rational `parameters` in fractions, or None if no rational estimate is found."""
        estimate = self._estimate
        if estimate.point is None:
            return None
        fractions = estimate.compute_fractions()
        if fractions is None and estimate.point.size * estimate.dimension <= _MAX_RECONSTRUCTION_SIZE:
            data_digits = max(len(str(compute_height(value))) for value in self.observations.exact_data_vector)
            digits = min(data_digits * (estimate.dimension + 2) + 10, _MAX_RECONSTRUCTION_DIGITS)
            fractions = reconstruct_fractions(estimate.compute_digits, digits)
        if fractions is None:
            return None
        return replace(fractions, point=self._to_public_point(fractions.point))

    @cached_property
    def exact(self) -> dict[str, Any] | None:
        """The `estimate` and the `parameters` as strings: fractions, or else the requested `digits`, or else None."""
        numbers = self.fractions
        if numbers is None and self.digits:
            numbers = self._try_refine(self.digits)
        if numbers is None:
            return None

        def format_number(value: Any) -> str:
            if self.fractions is not None:
                return str(value)
            return value.context.nstr(value, self.digits, strip_zeros=False)

        parameters = {name: format_number(value) for name, value in numbers.parameters.items() if value is not None}
        return {"estimate": np.frompyfunc(format_number, 1, 1)(numbers.point).tolist(), "parameters": parameters}

    def as_dict(self) -> dict[str, Any]:
        """Convert the result to built-in types.

        Returns
        -------
        dict
            The model's name and the attributes of the result, with the keys of the command's JSON output.
        """
        return {"model": self.model.name} | {key: _to_builtin(getattr(self, key)) for key in _JSON_KEYS.split()}

    def __repr__(self) -> str:
        return format_fit(self)


def _to_builtin(value: object) -> object:
    """Convert critical points to dictionaries, and NumPy values to lists and Python numbers."""
    if isinstance(value, CriticalPoint):
        return {
            "point": _to_builtin(value.point),
            "parameters": value.parameters,
            "kind": value.kind,
            "log_likelihood": _to_builtin(value.log_likelihood),
        }
    if isinstance(value, list):
        return [_to_builtin(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value
