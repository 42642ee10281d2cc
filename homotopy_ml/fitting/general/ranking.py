"""Rank candidates by enclosures of their likelihoods, after checking in Arb that they are feasible."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.array_types import (
    ObjectArray,
)
from homotopy_ml.certification.overlaps import find_matches
from homotopy_ml.fitting.general.candidates import (
    UNREFINED_POINT_ERROR,
    Candidate,
    build_candidate,
    deduplicate_candidates,
)
from homotopy_ml.fitting.general.enclosure import DOUBLE_BITS, Enclosure, to_balls
from homotopy_ml.fitting.general.kkt import ActiveSetSolver
from homotopy_ml.fitting.general.precise_objective import PreciseObjective

# The error in the value of a point that could not be refined, relative to the enclosure's magnitude.
_UNREFINED_VALUE_ERROR = 1e-9
_ROUNDING_ERROR = 1e-15
# Candidates whose values in doubles are within this relative gap of the best are compared in Arb.
_SELECTION_GAP = 1e-8
# Errors in the points can change the order of enclosed candidates whose values are within this relative gap.
_NEAR_BEST_GAP = 1e-6
# The numbers of candidates that are refined to KKT points, and that are checked for feasibility.
MAX_OPTIMIZED_CANDIDATES = 6
_MAX_VERIFIED_CANDIDATES = 24


def get_enclosure(candidate: Candidate) -> Enclosure:
    """Return the enclosure of a candidate that must have one."""
    assert candidate.enclosure
    return candidate.enclosure


def refine_candidate(
    objective: PreciseObjective, candidate: Candidate, unknowns: ObjectArray, optimize: bool = True
) -> Candidate | None:
    """Return a feasible candidate with an enclosure near the balls `unknowns`, or None.

    With `optimize`, first try to find a Karush-Kuhn-Tucker point. Otherwise only project onto the constraints.
    """
    if not all(x.is_finite() for x in unknowns):
        return None
    solver = ActiveSetSolver(objective, objective.enclose_point(unknowns))
    kkt_point = solver.find_kkt_point() if optimize else None
    if kkt_point and not objective.is_on_divisor(kkt_point.enclosure):
        refined = build_candidate(objective.program, objective.observed, kkt_point.enclosure, is_precise=True)
        return replace(refined, kind=candidate.kind if kkt_point.is_near_start else None)
    enclosure = solver.project_start()
    if not enclosure or objective.is_on_divisor(enclosure):
        return None
    projected = build_candidate(objective.program, objective.observed, enclosure, is_precise=False)
    # A limit's point was extrapolated, and is more accurate than the image of its parameters.
    point = candidate.point if candidate.is_limit and candidate.kind else projected.point
    return replace(projected, point=point, kind=candidate.kind, is_limit=candidate.is_limit)


def _has_arb_enclosure(candidate: Candidate) -> bool:
    """Return whether `candidate` has an enclosure in more than double precision."""
    return candidate.enclosure is not None and candidate.enclosure.bits > DOUBLE_BITS


def may_reach_value(candidate: Candidate, value: float) -> bool:
    """Return whether refinement in Arb could raise the value of `candidate` to `value`."""
    return candidate.value >= value - _SELECTION_GAP * (1 + abs(candidate.value))


def refine_candidates(objective: PreciseObjective, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Refine the best of `candidates` in Arb, and rank them together with those that already have enclosures."""
    best_value = max((candidate.value for candidate in candidates if candidate.enclosure), default=-np.inf)
    enclosed = [candidate for candidate in candidates if _has_arb_enclosure(candidate)]
    pending = [candidate for candidate in candidates if not _has_arb_enclosure(candidate)]
    for index, candidate in enumerate(deduplicate_candidates(pending, objective.observed)):
        refined = None
        if index < _MAX_VERIFIED_CANDIDATES and may_reach_value(candidate, best_value):
            unknowns = to_balls(candidate.unknowns.tolist())
            refined = refine_candidate(objective, candidate, unknowns, optimize=index < MAX_OPTIMIZED_CANDIDATES)
        if refined:
            best_value = max(best_value, refined.value)
            enclosed.append(refined)
        if candidate.enclosure and not (refined and refined.is_precise):
            enclosed.append(candidate)
    return rank_candidates(enclosed)


def _compute_value_gap(first: Candidate, second: Candidate) -> float:
    """Return the value of `first` minus that of `second`, relative to the larger magnitude of their enclosures."""
    first_enclosure = get_enclosure(first)
    second_enclosure = get_enclosure(second)
    with use_precision(DOUBLE_BITS):
        magnitude = first_enclosure.magnitude.max(second_enclosure.magnitude)
        return float((first_enclosure.value - second_enclosure.value) / magnitude)


def _sort_by_value(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return `candidates` by decreasing midpoint of the enclosed value."""
    return sorted(candidates, key=lambda candidate: get_enclosure(candidate).value.mid(), reverse=True)


def select_near_best(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the best `candidates`, as far as errors in the points could reorder them. All must have enclosures."""
    leading = _sort_by_value(candidates)[:_MAX_VERIFIED_CANDIDATES]
    return [candidate for candidate in leading if _compute_value_gap(leading[0], candidate) <= _NEAR_BEST_GAP]


def have_equal_values(first: Candidate, second: Candidate) -> bool:
    """Return whether the enclosed values overlap, or differ by no more than the error of an unrefined point."""
    if get_enclosure(first).value.overlaps(get_enclosure(second).value):
        return True
    if first.is_precise and second.is_precise:
        return False
    return abs(_compute_value_gap(first, second)) <= _UNREFINED_VALUE_ERROR


def is_same_point(first: Candidate, second: Candidate) -> bool:
    """Return whether two enclosed candidates are the same point of the model, within their accuracy."""
    if not have_equal_values(first, second):
        return False
    if first.is_precise and second.is_precise:
        return get_enclosure(first).overlaps(get_enclosure(second))
    max_modulus = max(np.abs(first.point).max(), np.abs(second.point).max())
    tolerance = UNREFINED_POINT_ERROR * max(max_modulus, float(get_enclosure(first).magnitude) ** 0.5)
    return len(find_matches(first.point.reshape(1, -1), tolerance, second.point.reshape(1, -1))) > 0


def rank_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return one candidate per point, by decreasing value. All `candidates` must have enclosures."""

    def get_priority(candidate: Candidate) -> tuple[bool, bool, bool]:
        """Among duplicates, prefer a precise point, then one with finite parameters, then a critical point."""
        return not candidate.is_precise, candidate.is_limit, not candidate.kind

    retained: list[Candidate] = []
    for candidate in sorted(_sort_by_value(candidates), key=get_priority):
        if not any(is_same_point(other, candidate) for other in retained):
            retained.append(candidate)
    return _sort_by_value(retained)


def find_tied_maxima(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that tie for the highest value, with the one to report first."""
    ties = [candidate for candidate in ranked if candidate is ranked[0] or have_equal_values(ranked[0], candidate)]
    if len(ties) < 2:
        return ties

    def get_priority(candidate: Candidate) -> tuple[bool, bool, bool]:
        """Prefer finite parameters, then a value within rounding error of the best, then a precise point."""
        return candidate.is_limit, _compute_value_gap(ranked[0], candidate) > _ROUNDING_ERROR, not candidate.is_precise

    return sorted(ties, key=get_priority)


def explain_perfect_fit(objective: PreciseObjective, ranked: Sequence[Candidate]) -> str | None:
    """Return the evidence if the best point is the saturated estimate, which no point of any model exceeds."""
    observed = objective.observed
    if not (ranked and ranked[0].is_precise and observed.has_saturated_model and observed.is_coercive):
        return None
    enclosure = get_enclosure(ranked[0])
    if enclosure.bits == DOUBLE_BITS:
        return None
    with use_precision(enclosure.bits):
        fitted_point = objective.program.model.reshape_coordinates(enclosure.coordinates[None])[0]
        saturated_point = to_balls(observed.compute_exact_saturated_estimate().flat)
        is_perfect = all(x.overlaps(y) for x, y in zip(saturated_point, fitted_point.flat))
    return "the data lie on the model" if is_perfect else None
