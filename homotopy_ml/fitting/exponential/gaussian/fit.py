"""The maximum likelihood estimate of a linear concentration model.

It is the unique positive definite matrix of the model whose inverse has the sample's sufficient statistics. Newton's
method runs in doubles, and continues in ball arithmetic if their rounding errors are too large.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from math import isfinite, sqrt
from typing import Any, NamedTuple, SupportsFloat

import numpy as np

from homotopy_ml.arithmetic.conversions import to_mpf, to_mpf_array
from homotopy_ml.array_types import FloatArray, NumericArray, ObjectArray
from homotopy_ml.data import Sample
from homotopy_ml.errors import InputError, validate_method
from homotopy_ml.fitting.estimate import CriticalPoint, Estimate, HighPrecisionEstimate
from homotopy_ml.fitting.exact_matrices import invert_exactly, is_positive_definite
from homotopy_ml.fitting.exponential.gaussian.affine_space import LinearConcentration
from homotopy_ml.fitting.exponential.gaussian.existence import (
    find_exact_definite_point,
    find_recession_support,
    find_recession_support_from_doubles,
    find_singular_clique,
)
from homotopy_ml.fitting.exponential.gaussian.graphical import compute_chordal_concentration, run_covariance_scaling
from homotopy_ml.fitting.exponential.gaussian.log_det import (
    NewtonIterate,
    compute_inverse_root,
    estimate_error,
    find_positive_definite_point,
    generate_newton_iterates,
    maximize_log_det,
)
from homotopy_ml.fitting.exponential.gaussian.precise_log_det import (
    DeterminantProblem,
    compute_standard_deviations,
    is_certified_bounded,
    is_certified_definite,
    maximize_precisely,
)
from homotopy_ml.fitting.exponential.log_linear.fit import METHODS, describe_method
from homotopy_ml.fitting.refinement import get_working_precision
from homotopy_ml.fitting.sample_moments import compute_scatter, get_exact_scatter, is_well_conditioned

# The largest estimated relative error with which a result in doubles is accepted. The estimate would have to be too
# small by a factor of 10^9 for the true Newton decrement to reach 1, below which it proves that a maximum exists.
_MAX_ERROR = 1e-9
# Digits that ball arithmetic resolves beyond those requested. They exceed the 16 of a double.
_GUARD_DIGITS = 20
# The number of variables that a message lists.
_MAX_NAMED_VARIABLES = 8


def fit_concentration(space: LinearConcentration, sample: Sample, method: str = "auto") -> Estimate:
    """Fit a sample from `prepare_sample`. The point is the covariance matrix, with a constant mean as one more row."""
    estimate = fit_if_feasible(space, sample, method)
    if estimate is not None:
        return estimate
    dimension = len(space.get_chart(np.ones(space.size)).directions)
    initial_method = "scaling" if method == "scaling" else "newton"
    return Estimate(
        None, {}, dimension, initial_method, nonexistence_reason="the model contains no positive definite matrix"
    )


@np.errstate(all="ignore")
def fit_if_feasible(space: LinearConcentration, sample: Sample, method: str = "auto") -> Estimate | None:
    """Fit as `fit_concentration` does, but return None if `space` contains no positive definite matrix."""
    validate_method(method, METHODS, " for this model")
    if method == "scaling" and space.edges is None:
        raise InputError("iterative scaling needs a graphical model: each entry of the concentration is free or zero")
    problem = _ConcentrationProblem(space, sample)
    dimension = len(problem.chart.directions)
    initial_method = "scaling" if method == "scaling" else "newton"
    if problem.start is None and problem.exact_start is None:
        return None
    if support := problem.find_recession_heuristically():
        return Estimate(None, {}, dimension, initial_method, nonexistence_reason=_describe_recession(sample, support))

    iterate, has_used_newton = problem.maximize_in_doubles(method)
    solution: _RoundedSolution | _PreciseSolution
    if iterate is not None and problem.is_accurate(iterate):
        solution = _RoundedSolution(problem, iterate)
    else:
        has_used_newton = True
        start = problem.select_precise_start(iterate)
        if start is None:
            return None
        if support := problem.find_recession_exactly(start):
            return Estimate(
                None, {}, dimension, initial_method, nonexistence_reason=_describe_recession(sample, support)
            )
        solution = _PreciseSolution(problem, start)

    point = problem.append_mean(solution.covariance, float)
    parameters = problem.compute_parameters(solution.coordinates, round_to_double)
    return Estimate(
        point,
        parameters,
        dimension,
        describe_method(method, has_used_newton),
        evidence="the log-likelihood is concave, and the fit has the sample's sufficient statistics",
        critical_points=(CriticalPoint(point, parameters, "maximum"),),
        compute_standard_errors=lambda: problem.compute_standard_errors(solution.compute_standard_deviations),
        compute_digits=lambda digits: problem.refine_estimate(solution.coordinates, digits),
        compute_fractions=problem.compute_fractions,
    )


def round_to_double(value: SupportsFloat) -> float | None:
    """Return the nearest double, or None if that is not finite."""
    with suppress(OverflowError):
        if isfinite(value):
            return float(value)
    return None


def _describe_recession(sample: Sample, support: Sequence[int]) -> str:
    names = [sample.labels[variable] for variable in support[:_MAX_NAMED_VARIABLES]]
    if len(support) > _MAX_NAMED_VARIABLES:
        names.append("...")
    noun = "variable" if len(support) == 1 else "variables"
    return (
        f"the sample covariance is singular (in the {noun} {', '.join(names)}), and the model's concentration matrix "
        "can diverge in its null space, so the likelihood grows without bound"
    )


class _ChordalEstimate(NamedTuple):
    """The estimate of a chordal graph in fractions: the concentration matrix and its coordinates in the chart."""

    concentration: ObjectArray
    coordinates: list[Fraction]


class _ConcentrationProblem:
    """A space and a sample, in exact numbers (`chart`, `exact_problem`) and in doubles (`pencil`, `correlations`).

    The doubles are for variables divided by `variable_scales`, and for directions divided by `basis_scales`.
    """

    def __init__(self, space: LinearConcentration, sample: Sample) -> None:
        self.space = space
        self.sample = sample
        scatter, self.scatter_error = compute_scatter(sample, space.mean)
        deviations = np.sqrt(scatter.diagonal())
        default_scale = deviations[deviations > 0].min() if deviations.any() else 1
        self.variable_scales = np.where(deviations > 0, deviations, default_scale)
        self.correlations = scatter / np.outer(self.variable_scales, self.variable_scales)
        self.chart = space.get_chart(self.variable_scales)
        self.pencil, self.basis_scales = self.chart.pencil.rescale(self.variable_scales)

    @cached_property
    def exact_problem(self) -> DeterminantProblem:
        scatter = get_exact_scatter(self.sample, self.space.mean)
        return DeterminantProblem(self.chart.constant, self.chart.directions, scatter)

    @cached_property
    def has_full_rank(self) -> bool:
        return is_well_conditioned(self.sample) or is_positive_definite(self.exact_problem.scatter)

    @cached_property
    def start(self) -> FloatArray | None:
        """A positive definite point of `pencil`, from a search in the data's units or else in the model's units."""
        with suppress(np.linalg.LinAlgError):
            start = find_positive_definite_point(self.pencil)
            if start is not None:
                return start
            model_pencil, model_scales = self.chart.pencil.rescale(np.ones(self.chart.size))
            start = find_positive_definite_point(model_pencil)
            if start is not None:
                return start / model_scales * self.basis_scales
        return None

    @cached_property
    def exact_start(self) -> list[Fraction] | None:
        """A positive definite point of `chart`, or None if there is none."""
        return self._convert_definite_point(self.start) or find_exact_definite_point(self.chart)

    def convert_point(self, x: FloatArray) -> list[Fraction]:
        """Convert a point of `pencil` to a point of `chart`."""
        return [Fraction(value) / Fraction(scale) for value, scale in zip(x.tolist(), self.basis_scales.tolist())]

    def _convert_definite_point(self, x: FloatArray | None) -> list[Fraction] | None:
        """Convert as `convert_point` does. Return None unless the matrix at `x` is proved to be positive definite."""
        if x is None or not np.isfinite(x).all():
            return None
        if not (np.isfinite(self.basis_scales).all() and self.basis_scales.all()):
            return None
        point = self.convert_point(x)
        return point if is_certified_definite(self.exact_problem, point) else None

    def find_recession_heuristically(self) -> list[int] | None:
        """Return the support of a proved recession direction. None does not show that there is none."""
        if self.has_full_rank:
            return None
        scatter = self.exact_problem.scatter
        if clique := find_singular_clique(self.chart, scatter, self.correlations):
            return clique
        with suppress(np.linalg.LinAlgError):
            return find_recession_support_from_doubles(
                self.chart, scatter, self.variable_scales, self.pencil, self.correlations
            )
        return None

    def find_recession_exactly(self, start: list[Fraction]) -> list[int] | None:
        """Return the support of a recession direction, or None if there is none."""
        if self.has_full_rank or is_certified_bounded(self.exact_problem, start):
            return None
        return find_recession_support(
            self.chart, self.exact_problem.scatter, self.variable_scales, list(range(self.chart.size))
        )

    def maximize_in_doubles(self, method: str) -> tuple[NewtonIterate | None, bool]:
        """Return the converged iterate or None, and whether Newton's method was used."""
        start = self.start
        if start is None:
            return None, True
        with suppress(np.linalg.LinAlgError):
            if method == "scaling":
                covariance, has_converged = run_covariance_scaling(self.space.edges or [], self.correlations)
                # The basis of a graphical model is orthogonal, so each coordinate is a projection.
                rows = self.pencil.basis_rows
                x = rows @ np.linalg.inv(covariance).ravel() / (rows**2).sum(axis=1)
                if self._is_definite(x):
                    start = x
                    iterate = next(generate_newton_iterates(self.pencil, self.correlations, x), None)
                    if has_converged and iterate is not None and self.is_accurate(iterate):
                        return iterate, False
            if self._is_definite(start):
                return maximize_log_det(self.pencil, self.correlations, start), True
        return None, True

    def _is_definite(self, x: FloatArray) -> bool:
        return compute_inverse_root(self.pencil.evaluate(x)) is not None

    def is_accurate(self, iterate: NewtonIterate) -> bool:
        with suppress(np.linalg.LinAlgError):
            return estimate_error(self.pencil, self.correlations, self.scatter_error, iterate) <= _MAX_ERROR
        return False

    def select_precise_start(self, iterate: NewtonIterate | None) -> list[Fraction] | None:
        """Return the best known positive definite point of `chart`, or None if there is none."""
        if self._chordal_estimate is not None:
            return self._chordal_estimate.coordinates
        if iterate is None:
            return self.exact_start
        return self._convert_definite_point(iterate.x) or self.exact_start

    @cached_property
    def _chordal_estimate(self) -> _ChordalEstimate | None:
        """The closed form, or None unless the model is a chordal graph. No clique may be singular."""
        if self.space.edges is None:
            return None
        concentration = compute_chordal_concentration(self.space.edges, lambda: self.exact_problem.scatter)
        if concentration is None:
            return None
        entries = (entry for direction in self.chart.directions for entry in direction.items())
        coordinates = [Fraction(concentration.item(position)) / value for position, value in entries]
        return _ChordalEstimate(concentration, coordinates)

    def append_mean(self, covariance: NumericArray, convert: Callable[[Any], Any]) -> NumericArray:
        """Append a constant mean as one more row, in the number type that `convert` returns."""
        if self.space.mean is None:
            return covariance
        return np.vstack([covariance, np.array([convert(value) for value in self.space.mean])])

    def compute_parameters(self, coordinates: Sequence[Fraction], convert: Callable[[Any], Any]) -> dict[str, Any]:
        """Return the model's parameters at a point of `chart`, in the number type that `convert` returns."""
        values = self.chart.compute_parameters(coordinates)
        return {name: convert(values.get(name, 0)) for name in self.space.parameter_names}

    def compute_standard_errors(
        self, compute_standard_deviations: Callable[[ObjectArray], FloatArray]
    ) -> dict[str, float] | None:
        """Return the standard errors of the identifiable parameters, or None if the sample size is unknown."""
        names = self.chart.identifiable_names
        if self.sample.observation_count is None or not names:
            return None
        rows = [[direction.get(name, 0) for name in names] for direction in self.chart.parameter_directions]
        standard_errors = compute_standard_deviations(np.array(rows, object)) * sqrt(2 / self.sample.observation_count)
        return dict(zip(names, standard_errors.tolist()))

    def refine_estimate(self, coordinates: Sequence[Fraction], digits: int) -> HighPrecisionEstimate:
        """Refine the maximum at `coordinates` to `digits` digits."""
        context = get_working_precision(digits).context
        convert = partial(to_mpf, context=context)
        iterate = maximize_precisely(self.exact_problem, coordinates, digits + _GUARD_DIGITS)
        point = self.append_mean(to_mpf_array(iterate.covariance, context), convert)
        return HighPrecisionEstimate(point, self.compute_parameters(list(iterate.x), convert))

    def compute_fractions(self) -> HighPrecisionEstimate | None:
        """Return the estimate in fractions, or None unless the model is a chordal graph."""
        if self._chordal_estimate is None:
            return None
        concentration, coordinates = self._chordal_estimate
        point = self.append_mean(invert_exactly(concentration), Fraction)
        return HighPrecisionEstimate(point, self.compute_parameters(coordinates, Fraction))


class _RoundedSolution:
    """The maximum in doubles: its `covariance` matrix, and its `coordinates` in the problem's chart."""

    def __init__(self, problem: _ConcentrationProblem, iterate: NewtonIterate) -> None:
        root = iterate.covariance_root
        self.covariance = root @ root.T * np.outer(problem.variable_scales, problem.variable_scales)
        self.coordinates = problem.convert_point(iterate.x)
        self._information = iterate.information
        self._basis_scales = problem.basis_scales

    def compute_standard_deviations(self, gradients: ObjectArray) -> FloatArray:
        """Return sqrt(diag(C' H^-1 C)) for minus the Hessian H. C is `gradients`, with one column per parameter."""
        return self._information.compute_standard_deviations(gradients.astype(float) / self._basis_scales[:, None])


class _PreciseSolution:
    """The maximum from ball arithmetic, with the interface of `_RoundedSolution`."""

    def __init__(self, problem: _ConcentrationProblem, start: list[Fraction]) -> None:
        self._problem = problem.exact_problem
        self._iterate = maximize_precisely(problem.exact_problem, start, _GUARD_DIGITS)
        self.covariance = self._iterate.covariance.astype(float)
        self.coordinates = list(self._iterate.x)

    def compute_standard_deviations(self, gradients: ObjectArray) -> FloatArray:
        return compute_standard_deviations(self._problem, self._iterate, gradients)
