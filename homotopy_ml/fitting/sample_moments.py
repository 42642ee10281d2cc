"""The sufficient statistics of a Gaussian sample: their rounding error in doubles, and their exact rank."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.arithmetic.conversions import EPSILON
from homotopy_ml.array_types import FloatArray, ObjectArray
from homotopy_ml.data import Sample
from homotopy_ml.errors import InputError
from homotopy_ml.fitting.exact_matrices import is_positive_definite
from homotopy_ml.models.groups import get_group_slices

# Above this ratio of mean to standard deviation, the moments are rounded from their exact values.
_MAX_OFFSET_RATIO = 1e4
# Below this variance, products of deviations underflow and the concentration overflows.
_MIN_VARIANCE = 1e-290
# Above this eigenvalue of the correlation matrix, its inverse and determinant keep ten digits in doubles.
_MIN_EIGENVALUE = 1e-6


def prepare_sample(sample: Sample, group_sizes: list[int] | None = None) -> Sample:
    """Return the sample with doubles that are accurate at any origin, and with no covariance between groups."""
    size = len(sample.covariance)
    is_within_group = np.zeros((size, size), bool)
    for group in get_group_slices(group_sizes or [size]):
        is_within_group[group, group] = True

    @cache
    def compute_exact_rows() -> list[list[Rational]]:
        rows = np.array(sample.to_rationals(), object)
        rows[:size][~is_within_group] = 0
        return rows.tolist()

    prepared_sample = replace(
        sample, covariance=np.where(is_within_group, sample.covariance, 0), to_rationals=compute_exact_rows
    )
    has_safe_variances = sample.covariance.diagonal().min() >= _MIN_VARIANCE
    if has_safe_variances and _compute_offset_ratio(sample) <= _MAX_OFFSET_RATIO:
        return prepared_sample
    exact_covariance = get_exact_covariance(prepared_sample)
    for label, variance in zip(sample.labels, exact_covariance.diagonal()):
        if 0 < variance < _MIN_VARIANCE:
            raise InputError(f"the variance of variable {label} is below the limit of {_MIN_VARIANCE}. Rescale it.")
    return replace(prepared_sample, covariance=exact_covariance.astype(float))


def get_exact_covariance(sample: Sample) -> ObjectArray:
    return np.array(sample.to_rationals()[: len(sample.covariance)], object)


def get_exact_scatter(sample: Sample, centre: Sequence[Rational] | None) -> ObjectArray:
    """Return the exact second moments about `centre`, or about the sample mean if that is None."""
    covariance = get_exact_covariance(sample)
    if centre is None:
        return covariance
    difference = np.array(sample.to_rationals()[-1], object) - np.array(centre, object)
    return covariance + np.outer(difference, difference)


def compute_scatter(sample: Sample, centre: Sequence[Rational] | None) -> tuple[FloatArray, float]:
    """Return `get_exact_scatter` in doubles, and its error as in `estimate_rounding_error`."""
    if centre is None or sample.mean is None:
        return sample.covariance, estimate_rounding_error(sample)
    difference = sample.mean - np.array(centre, float)
    scatter = sample.covariance + np.outer(difference, difference)
    deviations = np.sqrt(scatter.diagonal())
    if not (np.abs(sample.mean) < _MAX_OFFSET_RATIO * deviations).all():
        return get_exact_scatter(sample, centre).astype(float), EPSILON
    return scatter, estimate_rounding_error(sample) + EPSILON * float((np.abs(sample.mean) / deviations).max())


def _compute_offset_ratio(sample: Sample) -> float:
    """Return the factor by which centring has amplified the rounding errors of the observations."""
    if not sample.has_observations or sample.mean is None:
        return 0.0
    deviations = np.sqrt(sample.covariance.diagonal())
    return float((np.abs(sample.mean) / np.where(deviations > 0, deviations, np.inf)).max())


def estimate_rounding_error(sample: Sample) -> float:
    """Return the error of an entry of a prepared sample's covariance, relative to the two standard deviations."""
    offset_ratio = _compute_offset_ratio(sample)
    if offset_ratio > _MAX_OFFSET_RATIO:
        return EPSILON
    return EPSILON * (1 + offset_ratio)


def compute_min_eigenvalue(covariance: FloatArray) -> float:
    """Return the least eigenvalue of the correlation matrix, or 0 if a variance is not positive."""
    if not (covariance.diagonal() > 0).all():
        return 0.0
    deviations = np.sqrt(covariance.diagonal())
    return float(np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[0])


def is_well_conditioned(sample: Sample) -> bool:
    """Return whether doubles show that the covariance is positive definite, with a margin above every rounding error.

    By Weyl's inequality an eigenvalue moves by at most the matrix size times the largest error of an entry.
    """
    summand_count = (sample.observation_count or 0) if sample.has_observations else 0
    entry_error = 8 * estimate_rounding_error(sample) + EPSILON * summand_count
    margin = max(_MIN_EIGENVALUE, len(sample.covariance) * entry_error)
    return compute_min_eigenvalue(sample.covariance) > margin


def has_full_rank(sample: Sample) -> bool:
    """Return whether the exact sample covariance is positive definite."""
    if is_well_conditioned(sample):
        return True
    return is_positive_definite(get_exact_covariance(sample))
