"""The fitting method "local", and the steps after a local search that the method "homotopy" shares."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from homotopy_ml.array_types import FloatArray
from homotopy_ml.fitting.estimate import Estimate
from homotopy_ml.fitting.general.candidates import UNBOUNDED, Candidate
from homotopy_ml.fitting.general.estimate_builder import build_estimate, build_unresolved_estimate, mark_timed_out
from homotopy_ml.fitting.general.information import classify_point
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import explain_perfect_fit, find_tied_maxima, get_enclosure, refine_candidates
from homotopy_ml.fitting.general.unboundedness import prove_unbounded
from homotopy_ml.fitting.local.multistart import LocalSearch
from homotopy_ml.fitting.local.options import CONCAVE_SEARCH, DEFAULT_SEARCH, SHORT_SEARCH, LocalSearchOptions
from homotopy_ml.fitting.local.standardized import StandardizedSearch
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.runtime.context import Context, TimeLimitExceeded

_UNBOUNDED_EVIDENCE = "it tends to infinity along an exact curve of feasible parameters"


def extend_search(
    objective: PreciseObjective,
    ranked: list[Candidate],
    divergence_reason: str | None,
    template: Estimate,
    context: Context,
    options: LocalSearchOptions = DEFAULT_SEARCH,
) -> tuple[list[Candidate], Estimate]:
    """Repeat the search in standardized coordinates where needed, and decide whether a maximum exists.

    `divergence_reason` says why the first search suggests that none exists. Return the new ranked candidates and the
    `template` for `build_estimate`. That has a `nonexistence_reason` if nonexistence is proved or still suspected.
    At the time limit it is marked as timed out, and TimeLimitExceeded is raised only if there is no candidate.
    """
    if explain_perfect_fit(objective, ranked):
        return ranked, template
    further_searches = StandardizedSearch(objective, context, options).improve_candidates(ranked, divergence_reason)
    try:
        for search_result in chain([(ranked, divergence_reason)], further_searches):
            ranked, divergence_reason = search_result
            may_diverge = not objective.observed.is_coercive and ranked and not ranked[0].is_precise
            if may_diverge and prove_unbounded(objective, ranked):
                unbounded = Estimate(
                    None, {}, template.dimension, template.method, _UNBOUNDED_EVIDENCE, nonexistence_reason=UNBOUNDED
                )
                return ranked, unbounded
    except TimeLimitExceeded as error:
        if not ranked:
            raise
        template = mark_timed_out(template, str(error))
    if divergence_reason and not (ranked and ranked[0].is_precise):
        return ranked, build_unresolved_estimate(template, divergence_reason)
    return ranked, template


def _has_kkt_point(ranked: Sequence[Candidate]) -> bool:
    """Return whether the best candidate satisfies the Karush-Kuhn-Tucker conditions."""
    return bool(ranked) and find_tied_maxima(ranked)[0].is_precise


def _find_local_maxima(
    objective: PreciseObjective, context: Context, options: LocalSearchOptions, warm_starts: Sequence[FloatArray] = ()
) -> tuple[list[Candidate], str | None]:
    """Return the result of `LocalSearch.find_local_maxima` for new pseudo-data."""
    pseudo_data = objective.observed.sample_pseudo_data(context.generator)
    search = LocalSearch(objective.program, objective.observed, pseudo_data, context, options=options)
    return search.find_local_maxima(warm_starts)


def estimate_at_time_limit(
    objective: PreciseObjective, context: Context, dimension: int, reason: str, warm_starts: Sequence[FloatArray] = ()
) -> Estimate:
    """Fit by a short local search after the time limit. `warm_starts` are the feasible points found before it."""
    template = mark_timed_out(Estimate(None, {}, dimension, "local"), reason)
    with context.suspend_deadline():
        local_maxima, divergence_reason = _find_local_maxima(objective, context, SHORT_SEARCH, warm_starts)
        ranked = refine_candidates(objective, local_maxima)
        ranked, template = extend_search(objective, ranked, divergence_reason, template, context, SHORT_SEARCH)
    return build_estimate(objective, ranked, [], template)


def estimate_locally(
    program: NonlinearProgram, observed: Observations, context: Context, dimension: int, is_concave: bool
) -> Estimate:
    """Fit by multistart local search. The result is global only for a concave objective or a perfect fit."""
    objective = PreciseObjective(program, observed)
    try:
        return _run_full_search(objective, context, dimension, is_concave)
    except TimeLimitExceeded as error:
        return estimate_at_time_limit(objective, context, dimension, str(error))


def _run_full_search(objective: PreciseObjective, context: Context, dimension: int, is_concave: bool) -> Estimate:
    program = objective.program
    observed = objective.observed
    options = CONCAVE_SEARCH if is_concave else DEFAULT_SEARCH
    local_maxima, divergence_reason = _find_local_maxima(objective, context, options)
    ranked = refine_candidates(objective, local_maxima)
    template = Estimate(None, {}, dimension, "local", not_global_reason="only a local search was run")
    if not (is_concave and _has_kkt_point(ranked)):
        ranked, template = extend_search(objective, ranked, divergence_reason, template, context, options)
    if template.nonexistence_reason or template.timed_out:
        return build_estimate(objective, ranked, [], template)

    may_have_continuum = (
        is_concave and _has_kkt_point(ranked) and not (observed.has_interior_maximum or program.equations)
    )
    if may_have_continuum and classify_point(objective, get_enclosure(ranked[0]), dimension) != "maximum":
        # On a continuum of maxima the pseudo-data determine the point, so a search with new pseudo-data reveals ties.
        local_maxima, _ = _find_local_maxima(objective, context, options)
        ranked = refine_candidates(objective, [*ranked, *local_maxima])

    evidence = explain_perfect_fit(objective, ranked)
    if not evidence and is_concave and _has_kkt_point(ranked):
        evidence = "the log-likelihood is concave"
    if evidence:
        template = replace(template, evidence=evidence, not_global_reason=None)
    return build_estimate(objective, ranked, [], template)
