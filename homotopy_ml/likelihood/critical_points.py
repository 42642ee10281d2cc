"""Compute the critical points for given data, by a parameter homotopy from those for generic data."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log10
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import RATIONAL, compute_height
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.algebra.variety import shift_away_from_zero
from homotopy_ml.arithmetic.precision import exact_to_expansions, to_exact_complex
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IntegerArray
from homotopy_ml.certification.solution_set import PROVED_FALSE, PROVED_TRUE, UNDECIDED
from homotopy_ml.errors import InputError
from homotopy_ml.groebner.membership import add_membership_conditions
from homotopy_ml.likelihood.certify import CertificationResult, certify_critical_points
from homotopy_ml.likelihood.critical_set import CriticalSet
from homotopy_ml.likelihood.data_homotopy import DataHomotopy, compute_data_scales
from homotopy_ml.likelihood.exact_count import ExactCount, compute_exact_count
from homotopy_ml.likelihood.limits_outside_chart import find_limits_outside_chart
from homotopy_ml.likelihood.start_solutions import StartSolutions, load_start_solutions
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.solver.setup import load_kernels
from homotopy_ml.solver.specialization import (
    FINEST_RESOLUTION,
    SpecializedSolutions,
    get_endgame_digits,
    specialize_solutions,
)
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

# If all inputs have fewer digits than this, an equality that holds to the eight digits of a limit is taken as exact.
_SHORT_INPUT_DIGITS = 4


@dataclass(frozen=True, eq=False, repr=False)
class DataCriticalSet(CriticalSet):
    """The result of `critical_points`: certified points, with the positive ones first and then the other real ones.

    Attributes
    ----------
    real : list of bool or None
        Whether each point is real. None means that the test did not decide.
    positive : list of bool or None
        Whether each point is real and satisfies the model's inequalities. None means that the test did not decide.
    degree : int or None
        The number of critical points for generic data. None means that the time limit expired before it was known.
    reason : str or None
        Why points may be missing.
    seed : int
        The seed that reproduces the result.
    outside : numpy.ndarray of complex
        Further points of the model, in the layout of `points`. They are limits of critical points that have no regular
        parameters, and they are not certified.
    """

    real: list[bool | None]
    positive: list[bool | None]
    degree: int | None
    reason: str | None
    seed: int
    outside: ComplexArray

    def __repr__(self) -> str:
        text = "1 certified critical point" if len(self) == 1 else f"{len(self)} certified critical points"
        text += f", {self.real.count(True)} real, {self.positive.count(True)} positive"
        if None in self.real:
            text += f", {self.real.count(None)} not decided"
        if len(self.outside):
            text += (
                f". {len(self.outside)} more, not certified, where the parametrization is singular or does not reach"
            )
        if self.reason or self.degree is None:
            return f"{text}. There may be more: {self.reason}."
        if len(self) + len(self.outside) < self.degree:
            return f"{text}. These data are special: of the {self.degree} for generic data, some met or left the model."
        return f"{text}. The ML degree is {self.degree}."


@dataclass(frozen=True)
class _Outcome:
    """The regular points, the model coordinates of the limits outside the chart, and why points may be missing."""

    regular_points: CertificationResult
    outside_points: ComplexArray = field(default_factory=lambda: np.zeros(0, complex))
    reason: str | None = None


def critical_points(
    model: Model,
    data: Any,
    *,
    seed: int | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: ProgressCallback = None,
) -> DataCriticalSet:
    """Compute and certify the regular critical points of the likelihood for real data.

    The critical points for generic data are cached on disk, so a further call for the same model is faster.

    Parameters
    ----------
    model : Model
        The model, from a model class or from `load_model`.
    data : array_like
        The data in the shape of the model's table, such as counts or a sample covariance matrix. Strings such as
        "3/2" are read exactly.
    seed : int, optional
        The seed of all random choices. By default a random one, which the result records.
    threads : int, optional
        The number of threads. By default, one per available core.
    time_limit : float, optional
        After this many seconds, including the set-up, the points certified so far are returned with a `reason`.
    progress : callable, optional
        Called periodically with a line of text.

    Returns
    -------
    DataCriticalSet
        The points, with proofs of which are real and which are positive.

    Raises
    ------
    InputError
        If an argument is invalid or the model is empty.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> points = hml.critical_points(hml.load_model("binomial:2"), [8, 6, 5], seed=1)
    >>> print(points.refine(20).parameters["t"][0].real * 19)  # doctest: +ELLIPSIS
    8.0...
    """
    require_model(model)
    data_vector = model.build_data_vector(data)
    exact_data = [(value, 0) for value in data_vector]
    for index, value in enumerate(data_vector):
        if not -sys.float_info.max <= value <= sys.float_info.max:
            raise InputError(f"entry {index + 1} of the data vector is beyond the range of doubles (1e308); rescale it")
    with create_context(seed, threads, None, progress, time_limit) as context:
        load_kernels()
        try:
            start_solutions = load_start_solutions(model, context, require_trace_test=True)
            problem = _restore_membership_conditions(model, start_solutions, context)
        except TimeLimitExceeded as error:
            variety = model.build_variety()
            problem = model.build_problem(len(variety.ambient_equations) if variety else 0)
            degree = None
            outcome = _Outcome(_create_empty_result(problem), reason=str(error))
        else:
            degree = len(start_solutions.points)
            if start_solutions.points.size:
                outcome = _DataSolver(problem, start_solutions, exact_data, context).find_points()
            else:
                outcome = _Outcome(_classify_trivial_model(problem, start_solutions.points))
            outcome = replace(outcome, reason=outcome.reason or start_solutions.incomplete_reason)
    result = outcome.regular_points
    order = np.lexsort((-result.realness, -result.positivity))
    order = order[result.is_certified[order]]
    return DataCriticalSet(
        model,
        problem,
        exact_data,
        result.points[order],
        real=_to_optional_booleans(result.realness[order]),
        positive=_to_optional_booleans(result.positivity[order]),
        degree=degree,
        reason=outcome.reason,
        seed=context.seed,
        outside=model.reshape_coordinates(np.reshape(outcome.outside_points, (-1, len(problem.coordinates)))),
    )


def _restore_membership_conditions(model: Model, start_solutions: StartSolutions, context: Context) -> Problem:
    """Return the problem with the conditions under which its square system implies the model's other equations."""
    variety = model.build_variety() if start_solutions.has_membership_conditions else None
    if variety is None:
        return start_solutions.problem
    return add_membership_conditions(start_solutions.problem, variety, 0, context.create_budget(CostLimit.LONG))


def _create_empty_result(problem: Problem) -> CertificationResult:
    points = np.zeros((0, len(problem.unknowns), 1), complex)
    return CertificationResult(points, np.zeros(0, bool), np.zeros(0, int), np.zeros(0, int))


def _to_optional_booleans(decisions: IntegerArray) -> list[bool | None]:
    return [None if decision == UNDECIDED else decision == PROVED_TRUE for decision in decisions.tolist()]


def _classify_trivial_model(problem: Problem, points: ExpansionArray) -> CertificationResult:
    """Return the result for a model that has no critical point, or that is a single point with constant coordinates."""
    is_real = False
    if not problem.unknowns:
        constants = expand_polynomials(problem.coordinates, problem.graph.make_internal_symbols("unused", 1))
        is_real = not any(imag for constant in constants for _, imag in constant.coefficients)
    conditions = problem.coordinates if problem.positivity_conditions is None else problem.positivity_conditions
    is_positive = is_real and all(condition.op == RATIONAL and condition.value > 0 for condition in conditions)
    return CertificationResult(
        points,
        np.ones(len(points), bool),
        realness=np.full(len(points), PROVED_TRUE if is_real else PROVED_FALSE),
        positivity=np.full(len(points), PROVED_TRUE if is_positive else PROVED_FALSE),
    )


class _DataSolver:
    """Tracks the start solutions of `problem` to the user's `data`."""

    def __init__(
        self, problem: Problem, start_solutions: StartSolutions, data: Sequence[ExactComplex], context: Context
    ) -> None:
        self._problem = problem
        self._start_solutions = start_solutions
        self._degree = len(start_solutions.points)
        # What a time limit returns: the most points certified together, or else the endpoints of the first pass.
        self._best_result = _create_empty_result(problem)
        self._uncertified_points = self._best_result.points
        self._data = data
        self._context = context
        self._input_digits = max([get_endgame_digits(problem), *(log10(compute_height(value)) for value, _ in data)])
        image = problem.image if problem.positivity_conditions is None else shift_away_from_zero(problem.image)
        self._homotopy = ParameterHomotopy(replace(problem.system, image=image), context, FINEST_RESOLUTION)
        self._data_homotopy = DataHomotopy(start_solutions, context)

    def find_points(self) -> _Outcome:
        """Return the critical points, or those certified so far if the time limit expires."""
        try:
            result, outside_points, missing_count = self._find_all_points()
        except TimeLimitExceeded as error:
            if len(self._uncertified_points) > self._best_result.certified_count:
                self._certify_points(self._problem, self._uncertified_points)
            return _Outcome(self._best_result, reason=str(error))
        reason = f"{missing_count} paths failed or ended at points that could not be certified"
        return _Outcome(result, outside_points, reason if missing_count else None)

    def _find_all_points(self) -> tuple[CertificationResult, ComplexArray, int]:
        """Return the regular points, the limits outside the chart, and the number of points that may be missing.

        A path that leaves the chart would take minutes in high precision, so its limit is computed first.
        """
        points = self._track_without_endgame(exact_to_expansions(self._data)[:, :2])
        if len(points) == self._degree:
            result = self._certify_points(self._problem, points)
            if result.certified_count == self._degree:
                return result, np.zeros(0, complex), 0
        self._uncertified_points = points

        result, missing_count = self._track_and_certify(limit_precision=True)
        outside_points, have_all_limits = self._find_outside_points(result)
        if not missing_count:
            return result, outside_points, 0
        if have_all_limits and self._input_digits < _SHORT_INPUT_DIGITS and not self._count_missing_points(result):
            return result, outside_points, 0

        precise_result, missing_count = self._track_and_certify(limit_precision=False)
        if precise_result.certified_count != result.certified_count:
            outside_points, _ = self._find_outside_points(precise_result)
        if precise_result.certified_count + len(outside_points) >= self._degree:
            missing_count = self._count_missing_points(precise_result)
        return precise_result, outside_points, missing_count

    @cached_property
    def _exact_count(self) -> ExactCount | None:
        """The count that distinguishes a path that leaves the model from one that ends close to its boundary."""
        return compute_exact_count(
            self._problem.randomize_chart(), self._data, CostLimit.MODERATE, self._context, is_generic=False
        )

    def _track_without_endgame(self, data: ExpansionArray) -> ExpansionArray:
        """Return the regular endpoints that need at most double-doubles. For generic `data` these are all."""
        homotopy = self._data_homotopy
        intermediate_data, points = homotopy.track_to_intermediate_data(data[:, 0], compute_data_scales(data[:, 0]))
        return homotopy.track_to_data_sets(points, intermediate_data, [data], may_retry=False)[0]

    def _solve_for_nearby_data(self, data: ComplexArray) -> ExpansionArray:
        points = self._track_without_endgame(data[:, None])
        return points if len(points) == self._degree else self._track_with_endgame(to_exact_complex(data)).points

    def _track_with_endgame(self, data: Sequence[ExactComplex], limit_precision: bool = False) -> SpecializedSolutions:
        parameter_paths = dict(zip(self._problem.data, zip(self._start_solutions.data, data)))
        return specialize_solutions(
            self._problem.objective_template,
            parameter_paths,
            self._start_solutions.points,
            self._homotopy,
            exact_to_expansions(data),
            self._input_digits,
            limit_precision,
        )

    def _track_and_certify(self, limit_precision: bool) -> tuple[CertificationResult, int]:
        """Return the points, from algebra if the paths give too few, and the number of points that may be missing."""
        endpoints = self._track_with_endgame(self._data, limit_precision)
        result = self._certify_points(self._problem, endpoints.points)
        tracked_count = result.certified_count
        failed_count = endpoints.failed_path_count + len(result.points) - tracked_count
        exact_count = self._exact_count if tracked_count < self._degree else None
        if exact_count is None or exact_count.count <= tracked_count:
            return result, failed_count
        exact_points = exact_count.find_certified_points(CostLimit.LONG, self._context)
        if exact_points is not None:
            exact_result = self._certify_points(exact_count.problem, exact_points)
            if exact_result.certified_count > tracked_count:
                result = exact_result
        recovered_count = result.certified_count - tracked_count
        return result, max(failed_count, exact_count.count - tracked_count) - recovered_count

    def _certify_points(self, problem: Problem, points: ExpansionArray) -> CertificationResult:
        is_complete = not self._start_solutions.incomplete_reason and len(points) == self._degree
        with self._context.suspend_deadline():
            result = certify_critical_points(problem, self._homotopy, self._data, points, is_complete)
        if result.certified_count >= self._best_result.certified_count:
            self._best_result = result
        return result

    def _count_missing_points(self, result: CertificationResult) -> int:
        """Return by how much the exact count exceeds the number of certified points, or 0 if there is no count."""
        if result.certified_count == self._degree or self._exact_count is None:
            return 0
        return max(0, self._exact_count.count - result.certified_count)

    def _find_outside_points(self, result: CertificationResult) -> tuple[ComplexArray, bool]:
        """Return the limits outside the chart, and whether every path has a known limit."""
        if result.certified_count == self._degree:
            return np.zeros((0, len(self._problem.coordinates)), complex), True
        limits, converged_count = find_limits_outside_chart(
            self._problem,
            self._homotopy,
            self._data_homotopy.tracker,
            exact_to_expansions(self._data)[:, 0],
            result.points[result.is_certified],
            self._solve_for_nearby_data,
        )
        return limits, converged_count == self._degree
