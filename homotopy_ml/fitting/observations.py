"""The data of a fit, with one class per kind of model.

A point is a value of the model: a table of probabilities, a covariance matrix (with the mean as one more row), or a
point in space. The data vector holds the values of the data symbols in the model's likelihood equations.
"""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from math import inf, isnan, log, nan, pi

import numpy as np
from flint import arb

from homotopy_ml.algebra.expression import RATIONAL, Rational
from homotopy_ml.arithmetic.conversions import compute_whitening, to_arb_array, to_fmpq_matrix
from homotopy_ml.arithmetic.precision import exact_to_expansions
from homotopy_ml.array_types import ExpansionArray, FloatArray, NumericArray, ObjectArray
from homotopy_ml.data import Counts, Sample, read_counts, read_numbers, read_sample
from homotopy_ml.data.options import DEFAULT_OPTIONS, DataOptions
from homotopy_ml.errors import InputError
from homotopy_ml.fitting.sample_moments import get_exact_covariance, has_full_rank, is_well_conditioned, prepare_sample
from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.groups import get_group_slices

# Moments about zero lose digits to a large mean. From this ratio of mean to standard deviation they are double-doubles.
_MAX_MEAN_RATIO_IN_DOUBLES = 30
# A covariance matrix counts as singular below this eigenvalue, in units of the sample's standard deviations.
_SINGULAR_EIGENVALUE = 1e-8
# The square of this length does not underflow.
_MIN_LENGTH_SCALE = 1e-100
# A smaller distance weight may round to zero in doubles, and its inverse may overflow.
_MIN_WEIGHT = 1e-300


class Observations(ABC):
    """The interface between a data set and the fitting algorithms.

    Attributes
    ----------
    saturated_estimate
        The point that fits the data perfectly.
    log_likelihood_factor
        The factor that converts the problem's objective to a log-likelihood. None if the sample size is unknown.
    sample_size
        The number of observations, or None.
    objective_scale
        The unit of the objective, so that the values of a model with tiny coordinates do not all tie.
    is_coercive
        Whether the likelihood attains a maximum on every closed model.
    has_interior_maximum
        Whether the data keep the maximum off the boundary of the simplex or of the positive definite cone.
    has_saturated_model
        Whether each point of the model is the maximum for the data whose saturated estimate it is.
    """

    model: Model
    saturated_estimate: FloatArray
    log_likelihood_factor: float | None
    sample_size: float | None = None
    objective_scale = 1.0
    is_coercive = True
    has_interior_maximum = True
    has_saturated_model = True

    def compute_data_vector(self, point: NumericArray) -> NumericArray:
        """Return the data vector of a sample whose saturated estimate is `point`."""
        return point.ravel()

    @abstractmethod
    def compute_exact_saturated_estimate(self) -> ObjectArray:
        """Return the saturated estimate in rational numbers."""

    @abstractmethod
    def sample_pseudo_data(self, generator: np.random.Generator) -> FloatArray:
        """Return a random, generic, real data vector on the scale of these data."""

    @abstractmethod
    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        """Return the log-likelihood at `point`. A user-defined objective needs its value `objective` there."""

    def compute_objective_difference(self, point: FloatArray, reference_point: FloatArray) -> float:
        """Return the objective at `point` minus that at `reference_point`, in units of `objective_scale`."""
        # Without a sample size, the Gaussian log-likelihood is that of one observation, whose factor is 1/2.
        return (self.compute_log_likelihood(point) - self.compute_log_likelihood(reference_point)) / (
            self.log_likelihood_factor or 0.5
        )

    def enclose_divergence(self, data: ObjectArray, coordinates: ObjectArray) -> arb:
        """Enclose the log-likelihood of the saturated model minus that at `coordinates`, for the data vector `data`.

        Both arguments are balls, and the sample size is that of these observations. The result is NaN unless there is a
        saturated model, `data` are proved to be interior, and `coordinates` are proved to have a finite likelihood.
        """
        return arb("nan")

    @property
    def exact_data_vector(self) -> list[Rational]:
        """The data vector in rational numbers."""
        return self.compute_data_vector(self.compute_exact_saturated_estimate()).tolist()

    @property
    def data_vector(self) -> ExpansionArray:
        """The data vector, with shape (data count, term count)."""
        return self.compute_data_vector(self.saturated_estimate).astype(complex)[:, None]

    @property
    def point_scales(self) -> FloatArray:
        """The typical magnitude of each entry of a point, against which changes are measured."""
        return np.full(self.saturated_estimate.shape, np.abs(self.saturated_estimate).max() or 1.0)

    @property
    def data_scales(self) -> FloatArray:
        """The typical magnitude of each entry of the data vector."""
        return self.compute_data_vector(self.point_scales)

    @property
    def saturated_dimension(self) -> int:
        """The dimension of the model against which the deviance is measured."""
        return self.saturated_estimate.size

    def is_degenerate(self, point: FloatArray) -> bool:
        """Return whether `point` is a limit of the model's distributions that is not a distribution itself."""
        return False


class CountObservations(Observations):
    """Counts for a discrete model.

    `group_slices` holds the cells of each multinomial sample. A point sums to 1, and each group has the same total.
    """

    model: PowerProductModel
    sample_size: float

    def __init__(self, model: PowerProductModel, counts: Counts) -> None:
        self.model = model
        self.counts = counts
        self.is_coercive = model.is_normalised
        self.has_saturated_model = model.is_normalised
        self.sample_size = float(counts.values.sum())
        self.log_likelihood_factor = self.sample_size
        self.group_slices = get_group_slices(model.settings.get("groups", [counts.values.size]))

    def compute_fitted_counts(self, point: FloatArray) -> FloatArray:
        """Return the expected counts at `point`, with the observed total in each group."""
        counts = self.counts.values.ravel()
        group_count = len(self.group_slices)
        fitted = [point.ravel()[cells] * (group_count * counts[cells].sum()) for cells in self.group_slices]
        return np.concatenate(fitted).reshape(point.shape)

    @property
    def saturated_dimension(self) -> int:
        counts = self.counts.values.ravel()
        return sum(self.model.is_zero[cells].count(False) - 1 for cells in self.group_slices if counts[cells].any())

    @property
    def saturated_estimate(self) -> FloatArray:  # type: ignore[override]
        return self.counts.values / self.counts.values.sum()

    @property
    def has_interior_maximum(self) -> bool:  # type: ignore[override]
        return bool(self.compute_data_vector(self.counts.values).all())

    def compute_data_vector(self, point: NumericArray) -> NumericArray:
        return point.ravel()[self.model.support_indices]

    def compute_exact_saturated_estimate(self) -> ObjectArray:
        counts = self.counts.to_rationals()
        total = Fraction(sum(counts))
        return np.array([count / total for count in counts], object).reshape(self.model.shape)

    @property
    def point_scales(self) -> FloatArray:
        """The mean of the observed frequencies and the uniform distribution, which is positive in every cell."""
        return (self.saturated_estimate + 1 / self.saturated_estimate.size) / 2

    def sample_pseudo_data(self, generator: np.random.Generator) -> FloatArray:
        return self.data_scales * generator.uniform(0.5, 1.5, len(self.data_scales))

    def enclose_divergence(self, data: ObjectArray, coordinates: ObjectArray) -> arb:
        if not (self.has_saturated_model and all(value > 0 for value in (*data, *coordinates))):
            return arb("nan")
        total = data.sum()
        return self.sample_size * sum(u * (u / (total * p)).log() for u, p in zip(data, coordinates))

    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        has_count = self.counts.values > 0
        with np.errstate(divide="ignore"):
            return float(self.counts.values[has_count] @ np.log(point[has_count] * len(self.group_slices)))


class GaussianObservations(Observations):
    """The sample moments for a Gaussian model. A point has the mean as one more row if the model restricts it."""

    model: GaussianModel

    def __init__(self, model: GaussianModel, sample: Sample) -> None:
        sample = prepare_sample(sample, model.settings.get("groups"))
        self.model = model
        self.sample = sample
        self.sample_size = sample.observation_count
        self.log_likelihood_factor = sample.observation_count / 2 if sample.observation_count else None
        self.saturated_estimate = sample.covariance
        if "mean" in model.tables:
            mean = np.zeros(model.size) if sample.mean is None else sample.mean
            self.saturated_estimate = np.vstack([sample.covariance, mean])
        variances = np.diag(sample.covariance)
        self._deviations = np.sqrt(np.where(variances > 0, variances, variances.max() or 1.0))
        self.is_coercive = has_full_rank(sample)
        self.has_interior_maximum = self.is_coercive

    @property
    def saturated_dimension(self) -> int:
        group_sizes = self.model.settings.get("groups", [self.model.size])
        mean_count = self.model.size if "mean" in self.model.tables else 0
        return mean_count + sum(size * (size + 1) // 2 for size in group_sizes)

    def compute_data_vector(self, point: NumericArray) -> NumericArray:
        return self.model.compute_moments(point)

    def compute_exact_saturated_estimate(self) -> ObjectArray:
        return np.array(self.sample.to_rationals(), object)

    @cached_property
    def data_vector(self) -> ExpansionArray:
        """The moments about zero, as double-doubles if the mean is large and otherwise as doubles."""
        mean_rows = self.saturated_estimate[self.model.size :]
        if (np.abs(mean_rows) < _MAX_MEAN_RATIO_IN_DOUBLES * self._deviations).all():
            return super().data_vector
        return exact_to_expansions([(value, 0) for value in self.exact_data_vector])[:, :2]

    @property
    def point_scales(self) -> FloatArray:
        return np.vstack([np.outer(self._deviations, self._deviations), self._deviations])[
            : len(self.saturated_estimate)
        ]

    def sample_pseudo_data(self, generator: np.random.Generator) -> FloatArray:
        n = self.model.size
        draws = generator.normal(size=(4 * n + 1, n)) * self._deviations
        mean_rows = self.saturated_estimate[n:] + draws[-1]
        return self.compute_data_vector(np.vstack([draws.T @ draws / len(draws), mean_rows]))

    def is_degenerate(self, point: FloatArray) -> bool:
        if self.is_coercive:
            return False
        min_eigenvalue = float(np.linalg.eigvalsh((point / self.point_scales)[: self.model.size])[0])
        return not min_eigenvalue > _SINGULAR_EIGENVALUE

    def enclose_divergence(self, data: ObjectArray, coordinates: ObjectArray) -> arb:
        n = self.model.size
        sample = self.model.replace_moments(to_arb_array(self.compute_exact_saturated_estimate()), data)
        point = self.model.reshape_coordinates(coordinates[None])[0]
        whitening = compute_whitening(point[:n])
        sample_whitening = compute_whitening(sample[:n])
        if whitening is None or sample_whitening is None:
            return arb("nan")
        mean_differences = point[n:] - sample[n:]
        scatter = sample[:n] + mean_differences.T @ mean_differences
        log_determinant_ratio = 2 * (sample_whitening.diagonal() / whitening.diagonal()).prod().log()
        return (self.sample_size or 1) * (((whitening @ scatter) * whitening).sum() + log_determinant_ratio - n) / 2

    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        n = self.model.size
        sample_size = self.sample_size or 1
        if self.is_coercive and np.array_equal(point, self.saturated_estimate) and not is_well_conditioned(self.sample):
            determinant = to_fmpq_matrix(get_exact_covariance(self.sample)).det()
            log_determinant = log(int(determinant.p)) - log(int(determinant.q))
            return -sample_size / 2 * (n * log(2 * pi) + log_determinant + n)
        if not (point.diagonal() > 0).all():
            return -inf
        deviations = np.sqrt(point.diagonal())
        entry_scales = np.outer(deviations, deviations)
        mean_differences = point[n:] - self.saturated_estimate[n:]
        scatter = (self.saturated_estimate[:n] + mean_differences.T @ mean_differences) / entry_scales
        eigenvalues, eigenvectors = np.linalg.eigh(point[:n] / entry_scales)
        if eigenvalues[0] <= 0:
            return -inf
        log_determinant = np.log(eigenvalues).sum() + 2 * np.log(deviations).sum()
        trace = ((eigenvectors.T @ scatter @ eigenvectors).diagonal() / eigenvalues).sum()
        return float(-sample_size / 2 * (n * log(2 * pi) + log_determinant + trace))


class ObjectiveObservations(Observations):
    """The data of a user-defined objective, whose value the fitting algorithm must supply."""

    log_likelihood_factor = 1.0
    is_coercive = False
    has_saturated_model = False

    def __init__(self, model: Model, numbers: Counts) -> None:
        self.model = model
        self.counts = numbers
        self.saturated_estimate = numbers.values

    def compute_exact_saturated_estimate(self) -> ObjectArray:
        return np.array(self.counts.to_rationals(), object).reshape(self.saturated_estimate.shape)

    @property
    def data_scales(self) -> FloatArray:
        return np.where(
            self.saturated_estimate.ravel() == 0, super().data_scales, np.abs(self.saturated_estimate.ravel())
        )

    def sample_pseudo_data(self, generator: np.random.Generator) -> FloatArray:
        return self.saturated_estimate.ravel() + self.data_scales * generator.uniform(
            0.1, 0.5, self.saturated_estimate.size
        )

    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        return float(objective)


class DistanceObservations(ObjectiveObservations):
    """The data point of a distance model, as one Gaussian observation with the precisions `distance_weights`."""

    model: DistanceModel
    log_likelihood_factor = 0.5
    is_coercive = True
    has_saturated_model = True

    def __init__(self, model: DistanceModel, numbers: Counts) -> None:
        super().__init__(model, numbers)
        for number, entry in enumerate(model.distance_weights, 1):
            if entry.op != RATIONAL or not _MIN_WEIGHT <= entry.value <= 1 / _MIN_WEIGHT:
                raise InputError(
                    f"weights, entry {number}: a nearest point needs positive weights, from {_MIN_WEIGHT:g} to "
                    f"{1 / _MIN_WEIGHT:g}"
                )
        self.distance_weights = np.array([float(entry.value) for entry in model.distance_weights])
        self.objective_scale = float(np.clip(self.point_scales.max(), _MIN_LENGTH_SCALE, 1)) ** 2

    @property
    def data_scales(self) -> FloatArray:
        return self.point_scales.ravel()

    def compute_objective_difference(self, point: FloatArray, reference_point: FloatArray) -> float:
        return (
            self.compute_squared_distance(reference_point) - self.compute_squared_distance(point)
        ) / self.objective_scale

    def enclose_divergence(self, data: ObjectArray, coordinates: ObjectArray) -> arb:
        weights = to_arb_array([weight.value for weight in self.model.distance_weights])
        differences = coordinates - data
        return (weights * differences * differences).sum() / 2

    def compute_squared_distance(self, point: FloatArray, objective: float = nan) -> float:
        """Return the weighted squared distance from the data to `point`.

        `objective` is used unless it is NaN, since a point far from the origin has lost digits.
        """
        if not isnan(objective):
            return abs(float(objective)) * self.objective_scale
        return float(self.distance_weights @ (point - self.saturated_estimate).ravel() ** 2)

    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        log_normalization = np.log(self.distance_weights / (2 * pi)).sum()
        return float(log_normalization - self.compute_squared_distance(point, objective)) / 2


def read_observations(
    model: Model, data: object, covariance: bool, samples: int | None, options: DataOptions = DEFAULT_OPTIONS
) -> Observations:
    """Read and validate `data` for `model`. The other arguments are those of `fit`."""
    if isinstance(model, GaussianModel):
        if model.is_dual:
            raise InputError("a dual model has no likelihood to fit. Fit the model itself.")
        return GaussianObservations(model, read_sample(data, model, covariance, samples, options))
    if covariance or samples is not None:
        raise InputError("covariance and samples are for Gaussian models")
    if isinstance(model, PowerProductModel):
        return CountObservations(model, read_counts(data, model, options))
    if isinstance(model, DistanceModel):
        names = model.tables["coordinates"].to_text() if "coordinates" in model.tables else None
        return DistanceObservations(model, read_numbers(data, model.point_table.shape, model.labels or names, options))
    data_symbols = model.tables["data"]
    return ObjectiveObservations(
        model, read_numbers(data, data_symbols.shape, model.labels or data_symbols.to_text(), options)
    )
