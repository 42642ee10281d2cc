"""Build the `Estimate` from the best of the ranked candidates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from homotopy_ml.array_types import (
    FloatArray,
)
from homotopy_ml.certification.overlaps import find_matches
from homotopy_ml.fitting.estimate import CriticalPoint, Estimate, HighPrecisionEstimate
from homotopy_ml.fitting.general.candidates import NOT_ATTAINED, Candidate
from homotopy_ml.fitting.general.constraints import compute_constraint_slacks
from homotopy_ml.fitting.general.enclosure import Enclosure
from homotopy_ml.fitting.general.information import classify_point, compute_standard_errors, is_rank_deficient
from homotopy_ml.fitting.general.kkt import ACTIVE_DISTANCE, compute_digits
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import find_tied_maxima, get_enclosure
from homotopy_ml.fitting.observations import Observations

NO_FEASIBLE_POINT = "no point of the model gives these data a positive likelihood"
_UNSATURATED = (
    "the estimate has a zero probability, and may lie on a component of the equations that is not part of the model"
)
# The local search's final barrier parameter, 1e-12, leaves a zero probability at most this large.
_UNREFINED_PROBABILITY = 1e-10
_SAME_POINT_TOLERANCE = 1e-6


class _CriticalPointList(Sequence[CriticalPoint]):
    """Critical points stored compactly as arrays, because a caller may hold thousands of fits."""

    def __init__(self, program: NonlinearProgram, observed: Observations, candidates: Sequence[Candidate]) -> None:
        self._program = program
        self._observed = observed
        self._kinds = [str(candidate.kind) for candidate in candidates]
        self._points = np.array([candidate.point for candidate in candidates])
        self._values = np.array([candidate.value for candidate in candidates])
        self._variables = np.array([candidate.unknowns[: len(program.variables)] for candidate in candidates])

    def __len__(self) -> int:
        return len(self._kinds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        point = self._points[index]
        log_likelihood = self._observed.compute_log_likelihood(point, self._values[index])
        parameters = _build_parameter_dict(self._program, self._variables[index])
        return CriticalPoint(point, parameters, self._kinds[index], log_likelihood)


def _build_parameter_dict(program: NonlinearProgram, values: FloatArray) -> dict[str, float | None]:
    """Map each parameter's name to its value: None if that is not finite, and 0 if it is not a variable."""
    values_by_name = {
        variable.value: value if np.isfinite(value) else None
        for variable, value in zip(program.variables, values.tolist())
    }
    return {name: values_by_name.get(name, 0.0) for name in program.parameter_names}


def _attach_critical_points(
    objective: PreciseObjective, critical_points: Sequence[Candidate], template: Estimate
) -> Estimate:
    """Return `template` with `critical_points`, by decreasing value."""
    sorted_points = sorted(critical_points, key=lambda candidate: -candidate.value)
    return replace(template, critical_points=_CriticalPointList(objective.program, objective.observed, sorted_points))


def build_unresolved_estimate(template: Estimate, divergence_reason: str | None) -> Estimate:
    """Return an estimate with neither a point nor a proof that none exists.

    `divergence_reason` is what a local search suggests, or None if it found no feasible point.
    """
    summary = (
        f"a local search suggests that {divergence_reason}" if divergence_reason else "no feasible point was found"
    )
    reason = f"{summary}, but it is not proved that there is no maximum"
    if template.timed_out:
        reason = f"{template.not_global_reason}; {reason}"
    return replace(template, evidence="", not_global_reason=reason, nonexistence_reason=reason)


def mark_timed_out(template: Estimate, reason: str) -> Estimate:
    """Return `template` for a method that the time limit interrupted, without any claim about the maximum."""
    return replace(template, evidence="", not_global_reason=reason, nonexistence_reason=None, timed_out=True)


def build_estimate(
    objective: PreciseObjective, ranked: Sequence[Candidate], critical_points: Sequence[Candidate], template: Estimate
) -> Estimate:
    """Complete `template`, which holds the dimension, the method and the evidence, with the best of `ranked`.

    Each of `ranked` must have an enclosure.
    """
    program = objective.program
    observed = objective.observed
    dimension = template.dimension
    template = _attach_critical_points(objective, critical_points, template)
    if template.nonexistence_reason:
        return template
    if not ranked:
        return build_unresolved_estimate(template, None)
    best, *ties = find_tied_maxima(ranked)
    enclosure = get_enclosure(best)
    if not best.is_precise and observed.is_degenerate(best.point):
        return build_unresolved_estimate(template, f"{NOT_ATTAINED}: a singular covariance matrix")

    if _may_be_on_excluded_component(program, enclosure) and not template.timed_out:
        template = replace(template, evidence="", not_global_reason=_UNSATURATED)

    variables = best.unknowns[: len(program.variables)]
    point = best.point
    if program.problem.positivity_conditions is None and not best.is_precise:
        point = round_empty_cells(observed, point, _UNREFINED_PROBABILITY)
    on_boundary = _is_on_boundary(objective, best, point)
    if best.is_precise and variables.size and not (on_boundary or best.kind or program.equations):
        kind = classify_point(objective, enclosure, dimension)
        if is_rank_deficient(objective, enclosure, dimension):
            on_boundary = kind == "maximum"  # the parametrization folds at a boundary of the model
        else:
            best = replace(best, kind=kind)
            known_points = np.reshape([other.point for other in critical_points], (-1, point.size))
            query = point.reshape(1, -1)
            same_indices = find_matches(query, _SAME_POINT_TOLERANCE * np.abs(query), known_points)[:, 1]
            other_points = [other for index, other in enumerate(critical_points) if index not in same_indices]
            template = _attach_critical_points(objective, [best, *other_points], template)
    if best.is_precise and best.kind == "maximum" and not (on_boundary or best.is_limit):
        compute_errors = partial(_compute_standard_errors, program, observed, enclosure, dimension)
        template = replace(template, compute_standard_errors=compute_errors)
    return replace(
        template,
        point=point,
        parameters=_build_parameter_dict(program, variables),
        objective_value=best.value,
        limit=best.is_limit,
        on_boundary=on_boundary,
        tied_points=[tie.point for tie in ties],
        compute_digits=best.compute_digits or partial(_compute_digits, program, observed, enclosure),
    )


def _may_be_on_excluded_component(program: NonlinearProgram, enclosure: Enclosure) -> bool:
    """Return whether a probability may be zero, although components with zero probabilities were not removed."""
    if program.closure.is_saturated or not program.model.is_normalised:
        return False
    return not all(probability > 0 for probability in enclosure.coordinates)


def round_empty_cells(observed: Observations, probabilities: FloatArray, tolerance: float) -> FloatArray:
    """Set to zero each probability that is negative, or at most `tolerance` in a cell whose count is zero."""
    thresholds = np.where(observed.saturated_estimate == 0, tolerance, 0.0)
    return np.where(probabilities > thresholds, probabilities, 0.0)


def _is_on_boundary(objective: PreciseObjective, best: Candidate, point: FloatArray) -> bool:
    """Return whether `best`, reported as `point`, lies on the boundary of the model or of its domain."""
    program = objective.program
    observed = objective.observed
    if best.is_limit and not best.kind:
        return True
    if program.problem.positivity_conditions is None and not observed.compute_data_vector(point).all():
        return True
    if not program.domain or best.is_limit:
        return False
    if get_enclosure(best).is_on_domain_boundary:
        return True
    if best.is_precise:
        return False
    slacks = compute_constraint_slacks(program, observed, program.domain, best.unknowns[None, : len(program.variables)])
    return bool((slacks <= ACTIVE_DISTANCE).any())


# These two rebuild the `PreciseObjective` on demand, so that a stored result does not hold its large tapes.
def _compute_standard_errors(
    program: NonlinearProgram, observed: Observations, enclosure: Enclosure, dimension: int
) -> dict[str, float] | None:
    return compute_standard_errors(PreciseObjective(program, observed), enclosure, dimension)


def _compute_digits(
    program: NonlinearProgram, observed: Observations, enclosure: Enclosure, digits: int
) -> HighPrecisionEstimate | None:
    return compute_digits(PreciseObjective(program, observed), enclosure, digits)
