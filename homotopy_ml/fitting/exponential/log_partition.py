"""The log-partition function of a log-linear or a linear concentration model."""

from collections.abc import Mapping, Sequence
from math import log, pi
from typing import NamedTuple, TypeAlias

import numpy as np

from homotopy_ml.array_types import FloatArray, NumericArray
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.fitting.exponential.gaussian.affine_space import LinearConcentration, get_linear_concentration
from homotopy_ml.fitting.exponential.gaussian.log_det import compute_inverse_root
from homotopy_ml.fitting.exponential.log_linear.family import ToricFamily, get_family, has_positive_scaling
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.toric import ToricModel

# The `parameters` of a fit have the value None where they are not finite, which `log_partition` rejects.
ParameterValues: TypeAlias = Mapping[str, float | None] | Sequence[float] | NumericArray

# The number of names that are compared with an unknown name to suggest a correction.
_MAX_SUGGESTION_CANDIDATES = 50


class LogPartition(NamedTuple):
    """The log-partition function and its first two derivatives at one parameter vector.

    Attributes
    ----------
    value : float
        The logarithm of the normalising constant.
    gradient : ndarray of shape (parameter_count,)
        The mean of the sufficient statistics of one observation.
    hessian : ndarray of shape (parameter_count, parameter_count)
        The covariance of those statistics.
    """

    value: float
    gradient: FloatArray
    hessian: FloatArray

    def __repr__(self) -> str:
        gradient = np.array2string(self.gradient, precision=6, threshold=8)
        size = len(self.gradient)
        return f"log-partition  {self.value:.10g}\ngradient       {gradient}\nhessian        {size} x {size}"


def log_partition(model: Model, parameters: ParameterValues) -> LogPartition:
    """Compute the logarithm of the normalising constant of an exponential family, with its first two derivatives.

    For a toric model it is log sum_j h_j exp(theta . a_j), with a parameter for each row of the matrix or for each
    coefficient of a hierarchical model. For a Gaussian model whose concentration K is affine in its parameters it is
    (n log(2 pi) - log det K) / 2, and the statistic of a parameter with the matrix B is -x'Bx / 2, for centred x.

    Parameters
    ----------
    model : Model
        A toric model with a positive scaling, or a Gaussian model with an affine concentration matrix and a free or
        constant mean.
    parameters : sequence or mapping of float
        The natural parameters, in the model's order or by name, such as the `parameters` of a fit.

    Returns
    -------
    LogPartition
        The value, the gradient and the Hessian.

    Raises
    ------
    InputError
        If the model is of another kind, if a parameter is missing, unknown or not a finite real number, or if the
        concentration matrix is not positive definite.

    Examples
    --------
    >>> log_partition(ToricModel([[0, 1, 2]], scaling=[1, 2, 1]), [0])
    log-partition  1.386294361
    gradient       [1.]
    hessian        1 x 1
    """
    require_model(model)
    if isinstance(model, ToricModel) and has_positive_scaling(model):
        family = get_family(model)
        return _evaluate_log_linear(family, _read_coefficients(family, parameters))
    if isinstance(model, GaussianModel):
        space = get_linear_concentration(model)
        if space is not None:
            return _evaluate_gaussian(space, _read_parameter_vector(parameters, space.parameter_names))
    raise InputError(
        "log_partition needs a toric model with a positive scaling, or a Gaussian model whose concentration matrix is "
        "affine in its parameters and whose mean is free or constant"
    )


def _read_coefficients(family: ToricFamily, parameters: ParameterValues) -> FloatArray:
    if not family.hierarchy:
        return _read_parameter_vector(parameters, family.get_coefficient_names([]))
    axis_labels = [(None, [str(level + 1) for level in range(length)]) for length in family.shape]
    names = family.get_coefficient_names(axis_labels)
    if isinstance(parameters, Mapping) and parameters.keys() != set(names):
        # A fit names its coefficients by the labels of its data, and has them in the same order.
        return _read_parameter_vector(list(parameters.values()), names)
    return _read_parameter_vector(parameters, names)


def _read_parameter_vector(parameters: object, names: list[str]) -> FloatArray:
    """Validate `parameters`, and return their values in the order of `names`."""
    if isinstance(parameters, Mapping):
        unknown_names = parameters.keys() - set(names)
        if unknown_names:
            name = next(iter(unknown_names))
            hint = format_suggestion(str(name), names[:_MAX_SUGGESTION_CANDIDATES])
            raise InputError(f"the model has no parameter {name!r:.40}. {hint}")
        parameters = [parameters.get(name) for name in names]
    try:
        vector = np.atleast_1d(np.array(parameters, float))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the parameters must be real numbers, not {parameters!r:.60}") from None
    if vector.shape != (len(names),):
        raise InputError(f"expected a list of {len(names):,} parameters, not {parameters!r:.60}")
    nonfinite_indices = np.flatnonzero(~np.isfinite(vector))
    if nonfinite_indices.size:
        raise InputError(f"the parameter {names[nonfinite_indices[0]]} needs a finite value")
    return vector


def _evaluate_log_linear(family: ToricFamily, theta: FloatArray) -> LogPartition:
    design = family.design
    log_weights = family.offset + design.multiply(np.append(0, theta))
    weights = np.exp(log_weights - log_weights.max())
    value = log_weights.max() + log(weights.sum()) + theta @ family.row_shifts
    probabilities = weights / weights.sum()
    mean = design.compute_statistics(probabilities)[1:]
    if design.dense is None:
        covariance = design.compute_gram(probabilities)[1:, 1:] - np.outer(mean, mean)
    else:  # centring first keeps small variances accurate
        covariance_root = (design.dense[:, 1:] - mean).T * np.sqrt(probabilities)
        covariance = covariance_root @ covariance_root.T
    return LogPartition(float(value), mean + family.row_shifts, covariance)


def _evaluate_gaussian(space: LinearConcentration, theta: FloatArray) -> LogPartition:
    pencil = space.model_chart.pencil
    covariance_root = compute_inverse_root(pencil.evaluate(theta))
    if covariance_root is None:
        raise InputError("the concentration matrix is not positive definite at these parameters")
    value = space.size * log(2 * pi) / 2 + np.log(covariance_root.diagonal()).sum()
    gradient = -pencil.basis_rows @ (covariance_root @ covariance_root.T).ravel() / 2
    whitened_basis = pencil.whiten_basis(covariance_root)
    return LogPartition(float(value), gradient, whitened_basis @ whitened_basis.T / 2)
