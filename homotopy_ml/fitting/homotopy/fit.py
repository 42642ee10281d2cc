"""The fitting method "homotopy": compute all critical points, and add a local search where they may not suffice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
)
from homotopy_ml.fitting.estimate import Estimate
from homotopy_ml.fitting.general.candidates import (
    Candidate,
    build_candidate,
    classify_critical_points,
    deduplicate_candidates,
    evaluate_candidates,
)
from homotopy_ml.fitting.general.constraints import check_feasibility
from homotopy_ml.fitting.general.enclosure import DOUBLE_BITS, get_midpoints
from homotopy_ml.fitting.general.estimate_builder import NO_FEASIBLE_POINT, build_estimate, mark_timed_out
from homotopy_ml.fitting.general.information import classify_point
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import (
    explain_perfect_fit,
    find_tied_maxima,
    get_enclosure,
    have_equal_values,
    is_same_point,
    rank_candidates,
    refine_candidate,
    refine_candidates,
    select_near_best,
)
from homotopy_ml.fitting.homotopy.boundary_limits import MAX_PREIMAGE_DISTANCE, MAX_PREIMAGE_TARGETS, LimitFinder
from homotopy_ml.fitting.homotopy.endpoint_certifier import EndpointCertifier, RealEndpoint
from homotopy_ml.fitting.homotopy.exact_endpoints import solve_by_algebra
from homotopy_ml.fitting.homotopy.perturbation_bound import MAX_GAP, prove_small_gap
from homotopy_ml.fitting.homotopy.precise_continuation import TrackedPoints, needs_high_precision, track_precisely
from homotopy_ml.fitting.local.fit import estimate_at_time_limit, extend_search
from homotopy_ml.fitting.local.low_rank import LowRankSearch, build_low_rank_search
from homotopy_ml.fitting.local.multistart import LocalSearch
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.likelihood.data_homotopy import DataHomotopy
from homotopy_ml.likelihood.regularity import is_log_linear
from homotopy_ml.likelihood.singular_points import enclose_real_point
from homotopy_ml.likelihood.start_solutions import StartSolutions
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded

_MAX_PATHS_PER_BATCH = 12_000
_MAX_DATA_SETS_PER_BATCH = 256
# Critical points whose values are within this relative tolerance of a continuum of maxima belong to it.
_CONTINUUM_TOLERANCE = 1e-9


@dataclass
class _CertifiedSolutions:
    """The certified critical points for one data set.

    Attributes:
        real_endpoints: The real critical points for the data.
        is_complete: Whether all critical points were certified, for the data or else for perturbed data.
        perturbed: The points for the perturbed data, if only those are complete.
        perturbed_real_endpoints: The real critical points for the perturbed data.
    """

    real_endpoints: list[RealEndpoint]
    is_complete: bool
    perturbed: TrackedPoints | None = None
    perturbed_real_endpoints: list[RealEndpoint] = field(default_factory=list)


def _select_more_complete(first: _CertifiedSolutions, second: _CertifiedSolutions) -> _CertifiedSolutions:
    """Prefer a complete set, then the one with more real points, then `first`."""
    return max(first, second, key=lambda solutions: (solutions.is_complete, len(solutions.real_endpoints)))


class HomotopySearch:
    """Fits one model to batches of data sets, by a parameter homotopy from its start solutions."""

    def __init__(self, program: NonlinearProgram, start_solutions: StartSolutions, context: Context) -> None:
        self._program = program
        self._start_solutions = start_solutions
        self._context = context
        self._dimension = compute_dimension(start_solutions.problem, program)
        self._has_paths = bool(start_solutions.points.size) and not program.domain_equations

    @property
    def batch_size(self) -> int:
        """The number of data sets whose paths are tracked together."""
        path_count = max(1, len(self._start_solutions.points))
        return max(1, min(_MAX_DATA_SETS_PER_BATCH, _MAX_PATHS_PER_BATCH // path_count))

    @cached_property
    def _homotopy(self) -> DataHomotopy:
        return DataHomotopy(self._start_solutions, self._context)

    @cached_property
    def _limit_finder(self) -> LimitFinder:
        return LimitFinder(self._program, self._homotopy, self._dimension)

    @cached_property
    def _certifier(self) -> EndpointCertifier:
        return EndpointCertifier(self._program, self._start_solutions.problem, self._context)

    @cached_property
    def _low_rank_search(self) -> LowRankSearch | None:
        return build_low_rank_search(self._program.model, self._start_solutions)

    @cached_property
    def _is_log_linear(self) -> bool:
        return is_log_linear(self._program.model, self._start_solutions.problem)

    def compute_estimates(self, batch: Sequence[Observations]) -> Iterator[Estimate]:
        """Yield the estimate for each data set of `batch`, also for those that the time limit interrupts."""
        endpoints: dict[Observations, ExpansionArray] = {}
        completed_count = 0
        try:
            self._context.executor.poll_cancellation()
            if self._has_paths:
                mean_data = np.mean([observed.data_vector[:, 0] for observed in batch], axis=0)
                mean_scales = np.mean([observed.data_scales for observed in batch], axis=0)
                intermediate_data, points = self._homotopy.track_to_intermediate_data(mean_data, mean_scales)
                interior_data_sets = [observed for observed in batch if observed.has_interior_maximum]
                if interior_data_sets:
                    targets = [observed.data_vector for observed in interior_data_sets]
                    tracked_points = self._homotopy.track_to_data_sets(points, intermediate_data, targets)
                    endpoints = dict(zip(interior_data_sets, tracked_points))
            for observed in batch:
                if self._has_paths:
                    yield self._estimate_from_paths(observed, endpoints.get(observed), intermediate_data, points)
                else:
                    yield self._estimate_without_paths(observed)
                completed_count += 1
        except TimeLimitExceeded as error:
            for observed in batch[completed_count:]:
                warm_starts = self._select_warm_starts(observed, endpoints[observed]) if observed in endpoints else []
                objective = PreciseObjective(self._program, observed)
                yield estimate_at_time_limit(objective, self._context, self._dimension, str(error), warm_starts)

    def _select_warm_starts(self, observed: Observations, points: ExpansionArray) -> list[FloatArray]:
        """Return the variables of those uncertified critical `points` that are real and feasible."""
        real_indices, _ = self._limit_finder.select_real_points(observed, points)
        variables = self._limit_finder.complete_unknowns(points[real_indices]).real[:, : len(self._program.variables)]
        return list(variables[check_feasibility(self._program, observed, variables, tolerance=0.0)])

    def _estimate_from_paths(
        self,
        observed: Observations,
        endpoints: ExpansionArray | None,
        intermediate_data: ExpansionArray,
        intermediate_points: ExpansionArray,
    ) -> Estimate:
        """Fit from the `endpoints` for these data, and from limits of critical points if those are incomplete."""
        objective = PreciseObjective(self._program, observed)
        solutions = self._certify_solutions(objective, endpoints)
        pseudo_data = observed.sample_pseudo_data(self._context.generator)
        if endpoints is not None and solutions.is_complete and not solutions.perturbed:
            local_search = self._build_local_search(observed, pseudo_data, endpoints)
            return self._select_estimate(objective, solutions, local_search, [])
        points = self._limit_finder.track_to_perturbed_data(
            observed, pseudo_data, intermediate_data, intermediate_points
        )
        local_search = self._build_local_search(observed, pseudo_data, points)
        limits = self._limit_finder.find_limits(observed, points, local_search)
        return self._select_estimate(objective, solutions, local_search, limits)

    def _estimate_without_paths(self, observed: Observations) -> Estimate:
        """Fit a model that has no critical points, or whose domain has an equation."""
        solutions = _CertifiedSolutions([], is_complete=not self._program.domain_equations)
        local_search = LocalSearch(
            self._program, observed, observed.sample_pseudo_data(self._context.generator), self._context
        )
        return self._select_estimate(PreciseObjective(self._program, observed), solutions, local_search, [])

    def _build_local_search(
        self, observed: Observations, pseudo_data: FloatArray, points: ExpansionArray
    ) -> LocalSearch:
        """Return a local search whose initial points take their scales from the critical `points`."""
        scale_references = self._limit_finder.complete_unknowns(points).real[:, : len(self._program.variables)]
        return LocalSearch(self._program, observed, pseudo_data, self._context, scale_references)

    def _can_be_global(self, observed: Observations) -> bool:
        """Return whether a complete set of critical points would prove the global maximum."""
        start_solutions = self._start_solutions
        return (
            bool(start_solutions.regularity.evidence) and observed.is_coercive and not start_solutions.incomplete_reason
        )

    def _certify_solutions(self, objective: PreciseObjective, endpoints: ExpansionArray | None) -> _CertifiedSolutions:
        """Certify the batch's `endpoints`. If some are missing, try exact algebra and tracking in higher precision."""
        if endpoints is None:
            return _CertifiedSolutions([], is_complete=False)
        solutions = self._certify_points(objective, endpoints, objective.data)
        solutions = self._complete_by_algebra(objective, solutions, CostLimit.NEGLIGIBLE)
        if solutions.is_complete or not self._can_be_global(objective.observed):
            return solutions
        for tracked in track_precisely(self._homotopy, objective):
            solutions = _select_more_complete(
                solutions, self._certify_points(objective, tracked.points, objective.data)
            )
            if solutions.is_complete:
                break
            perturbed_solutions = self._certify_points(objective, tracked.perturbed_points, tracked.perturbed_data)
            if perturbed_solutions.is_complete:
                return _CertifiedSolutions(solutions.real_endpoints, True, tracked, perturbed_solutions.real_endpoints)
        return self._complete_by_algebra(objective, solutions, CostLimit.MODERATE)

    def _certify_points(
        self, objective: PreciseObjective, points: ExpansionArray, data: Sequence[Rational]
    ) -> _CertifiedSolutions:
        """Certify `points` as critical points for `data`. If no maximum can be global, only the real ones matter."""
        skipped_count = 0
        if not self._can_be_global(objective.observed):
            real_indices, _ = self._limit_finder.select_real_points(objective.observed, points)
            skipped_count = len(points) - len(real_indices)
            points = points[real_indices]
        certified = self._certifier.certify_points(points, data, objective.working_bits)
        is_complete = certified.count + skipped_count >= len(self._start_solutions.points)
        return _CertifiedSolutions(certified.real_endpoints, is_complete)

    def _complete_by_algebra(
        self, objective: PreciseObjective, solutions: _CertifiedSolutions, seconds: float
    ) -> _CertifiedSolutions:
        """Try to replace incomplete `solutions` for ill-conditioned input by exact algebra within `seconds`."""
        start_solutions = self._start_solutions
        if solutions.is_complete or not needs_high_precision(start_solutions, objective):
            return solutions
        for points in solve_by_algebra(start_solutions, objective.data, objective.working_bits, seconds, self._context):
            solutions = _select_more_complete(solutions, self._certify_points(objective, points, objective.data))
            if solutions.is_complete or not self._can_be_global(objective.observed):
                break
        return solutions

    def _collect_critical_points(
        self, objective: PreciseObjective, endpoints: Sequence[RealEndpoint], local_search: LocalSearch
    ) -> list[Candidate]:
        """Return the certified points that have real parameters in the domain, with their kinds."""
        observed = objective.observed
        feasible = []
        infeasible = []
        for endpoint in endpoints:
            candidate = build_candidate(self._program, observed, endpoint.enclosure, is_precise=True)
            if endpoint.has_real_parameters and endpoint.enclosure.is_feasible:
                feasible.append(candidate)
            else:
                infeasible.append(candidate)
        feasible += self._find_feasible_preimages(observed, infeasible, local_search)
        if not feasible:
            return []
        unknowns = np.array([candidate.unknowns for candidate in feasible])
        kinds = classify_critical_points(self._program, observed.data_vector, unknowns, self._dimension)
        for index, candidate in enumerate(feasible):
            if candidate.enclosure and candidate.enclosure.bits > DOUBLE_BITS:
                kinds[index] = classify_point(objective, candidate.enclosure, self._dimension)
        return [replace(candidate, kind=kind) for candidate, kind in zip(feasible, kinds)]

    def _find_feasible_preimages(
        self, observed: Observations, targets: Sequence[Candidate], local_search: LocalSearch
    ) -> list[Candidate]:
        """Find real, feasible parameters for `targets`, whose certified parameters are complex or infeasible."""
        if self._start_solutions.is_one_to_one or not targets:
            return []
        best_targets = sorted(targets, key=lambda target: -target.value)[:MAX_PREIMAGE_TARGETS]
        unknowns, distances = local_search.find_nearest_parameters(np.array([target.point for target in best_targets]))
        return evaluate_candidates(self._program, observed, unknowns[distances < MAX_PREIMAGE_DISTANCE])

    def _collect_perturbed_points(
        self, objective: PreciseObjective, solutions: _CertifiedSolutions, local_search: LocalSearch
    ) -> tuple[list[Candidate], list[Candidate]]:
        """Return candidates from the best critical points for the perturbed data, and those points at the exact data.

        The latter only approximate upper bounds. `_is_gap_proved_small` gives the proof.
        """
        assert solutions.perturbed
        observed = objective.observed
        endpoints = {
            build_candidate(self._program, observed, endpoint.enclosure, is_precise=False): endpoint
            for endpoint in solutions.perturbed_real_endpoints
        }
        candidates = []
        upper_bounds = []
        for candidate in select_near_best(list(endpoints)):
            endpoint = endpoints[candidate]
            unknowns = get_midpoints(endpoint.enclosure.unknowns)
            if endpoint.has_real_parameters and endpoint.enclosure.is_feasible:
                is_limit = bool(solutions.perturbed.is_diverging[endpoint.index])
                refined = refine_candidate(objective, replace(candidate, is_limit=is_limit), unknowns)
                if refined:
                    candidates.append(refined)
            else:
                candidates += self._find_feasible_preimages(observed, [candidate], local_search)
            if endpoint.has_real_parameters:
                enclosure = objective.enclose_point(unknowns)
                upper_bounds.append(build_candidate(self._program, observed, enclosure, is_precise=False))
            else:
                upper_bounds.append(candidate)
        return candidates, upper_bounds

    def _collect_singular_points(self, objective: PreciseObjective) -> tuple[list[Candidate], list[Candidate]]:
        """Return the feasible singular points, and all singular points of the model as upper bounds."""
        candidates = []
        upper_bounds = []
        for point in self._start_solutions.regularity.singular_points:
            with use_precision(objective.working_bits):
                variables = enclose_real_point(point)
                *_, residuals = self._program.outputs.evaluate_balls(objective.prepend_data(variables))
            enclosure = objective.enclose_point(variables)
            if enclosure.is_in_model and all(0 in residual for residual in residuals):
                candidate = build_candidate(self._program, objective.observed, enclosure, is_precise=True)
                upper_bounds.append(candidate)
                if enclosure.is_feasible and not objective.is_on_divisor(enclosure):
                    candidates.append(candidate)
        return candidates, upper_bounds

    def _select_estimate(
        self,
        objective: PreciseObjective,
        solutions: _CertifiedSolutions,
        local_search: LocalSearch,
        limits: list[Candidate],
    ) -> Estimate:
        """Rank all candidates, and run the local search unless the best is proved to be the global maximum."""
        observed = objective.observed
        critical_points = self._collect_critical_points(objective, solutions.real_endpoints, local_search)
        extra_candidates, upper_bounds = self._collect_singular_points(objective)
        for endpoint in solutions.real_endpoints:
            upper_bounds.append(build_candidate(self._program, observed, endpoint.enclosure, is_precise=True))
        if solutions.perturbed:
            perturbed_candidates, perturbed_bounds = self._collect_perturbed_points(objective, solutions, local_search)
            extra_candidates += perturbed_candidates
            upper_bounds += perturbed_bounds
        if extra_candidates or limits or not all(point.enclosure for point in critical_points):
            ranked = refine_candidates(objective, [*critical_points, *extra_candidates, *limits])
        else:
            ranked = rank_candidates(critical_points)
        if limits:
            distinct_points = deduplicate_candidates([*critical_points, *limits], observed)
            critical_points += [point for point in distinct_points if point.kind and point not in critical_points]

        template = self._assess_maximum(objective, solutions, ranked, upper_bounds)
        ties = find_tied_maxima(ranked)
        # A perturbation of the data breaks a continuum of maxima into critical points of several kinds.
        has_continuum = bool(limits) and len(ties) > 1 and any(tie.kind not in ("maximum", None) for tie in ties)
        if has_continuum:
            critical_points = _mark_continuum(critical_points, ties)
        if template.not_global_reason or has_continuum or (ties and not ties[0].is_precise and self._low_rank_search):
            try:
                local_maxima, divergence_reason = self._find_local_maxima(local_search, critical_points, limits)
            except TimeLimitExceeded as error:
                if not ranked or ranked[0].kind in ("saddle", "minimum"):
                    raise
                return build_estimate(objective, ranked, critical_points, mark_timed_out(template, str(error)))
            ranked = refine_candidates(objective, [*ranked, *local_maxima])
            if projected_maxima := _project_infeasible_optimum(objective, upper_bounds):
                ranked = rank_candidates([*ranked, *projected_maxima])
            template = self._assess_maximum(objective, solutions, ranked, upper_bounds)
            if template.not_global_reason and not (self._low_rank_search and ranked):
                ranked, template = extend_search(objective, ranked, divergence_reason, template, self._context)
                if not (template.nonexistence_reason or template.timed_out):
                    template = self._assess_maximum(objective, solutions, ranked, upper_bounds)
        return build_estimate(objective, ranked, critical_points, template)

    def _find_local_maxima(
        self, local_search: LocalSearch, critical_points: Sequence[Candidate], limits: Sequence[Candidate]
    ) -> tuple[list[Candidate], str | None]:
        """Return the result of `LocalSearch.find_local_maxima`, in the low-rank parametrization if there is one."""
        if self._low_rank_search:
            return self._low_rank_search.find_best_maxima(local_search, [*critical_points, *limits]), None
        return local_search.find_local_maxima([limit.unknowns for limit in limits])

    def _assess_maximum(
        self,
        objective: PreciseObjective,
        solutions: _CertifiedSolutions,
        ranked: Sequence[Candidate],
        upper_bounds: Sequence[Candidate],
    ) -> Estimate:
        """Return a template for `build_estimate` that says why the best point is global, or why it may not be."""
        template = Estimate(None, {}, self._dimension, "homotopy")
        not_global_reason = self._explain_not_global(objective, solutions, ranked, upper_bounds)
        evidence = explain_perfect_fit(objective, ranked)
        if not evidence and not_global_reason:
            evidence = self._explain_log_linear(ranked)
        if evidence:
            return replace(template, evidence=evidence)
        if not_global_reason:
            return replace(template, not_global_reason=not_global_reason)
        qualifier = f" for data within {solutions.perturbed.perturbation:g} of these" if solutions.perturbed else ""
        evidence = (
            f"every complex critical point was found{qualifier}, {len(self._start_solutions.points):,} in all, "
            f"and {self._start_solutions.regularity.evidence}"
        )
        if solutions.perturbed and ranked:
            evidence += f", so no log-likelihood is more than {MAX_GAP:g} higher"
        return replace(template, evidence=evidence, nonexistence_reason=None if ranked else NO_FEASIBLE_POINT)

    def _explain_log_linear(self, ranked: Sequence[Candidate]) -> str | None:
        """Return the evidence from Birch's theorem if the best point is a positive critical point of a toric model.

        A candidate with a `kind` is critical on the model itself, and has no zero coordinate.
        """
        if not ranked:
            return None
        best = ranked[0]
        if not best.is_precise or best.kind != "maximum" or best.is_limit:
            return None
        enclosure = get_enclosure(best)
        if all(x > 0 for x in (*enclosure.conditions, *enclosure.domain)) and self._is_log_linear:
            return "the model is log-linear, so its one positive critical point is the maximum"
        return None

    def _is_gap_proved_small(
        self, objective: PreciseObjective, solutions: _CertifiedSolutions, best: Candidate
    ) -> bool:
        """Return whether the critical points for the perturbed data prove `best` optimal to within `MAX_GAP`."""
        assert solutions.perturbed
        endpoints = solutions.perturbed_real_endpoints
        attained_values = [x.enclosure.value for x in endpoints if x.has_real_parameters and x.enclosure.is_in_model]
        maxima = [x.enclosure for x in endpoints if not any(x.enclosure.value < value for value in attained_values)]
        _, singular_points = self._collect_singular_points(objective)
        maxima += map(get_enclosure, singular_points)
        perturbed = solutions.perturbed
        return prove_small_gap(objective, get_enclosure(best), perturbed.perturbed_data, perturbed.perturbation, maxima)

    def _explain_not_global(
        self,
        objective: PreciseObjective,
        solutions: _CertifiedSolutions,
        ranked: Sequence[Candidate],
        upper_bounds: Sequence[Candidate],
    ) -> str | None:
        """Return why the critical points do not prove that the best candidate is global, or None if they do."""
        observed = objective.observed
        incomplete_reason = self._start_solutions.incomplete_reason
        if not observed.has_interior_maximum:
            return "with zero counts or a singular sample covariance, the maximum may lie on the model's boundary"
        if not (self._start_solutions.regularity.evidence and observed.is_coercive):
            suffix = ", and critical points may be missing" if incomplete_reason else ""
            return f"the maximum may lie at a singular point of the model or at a limit of its parameters{suffix}"
        if self._program.domain_equations:
            return "the domain has an equation, so only a local search was run"
        if incomplete_reason:
            return incomplete_reason
        if not solutions.is_complete:
            return "the data are not generic, and some critical points coincide or could not be certified"
        if not upper_bounds:
            return "a feasible point was found, but no real critical point" if ranked else None
        bound = max(upper_bounds, key=lambda candidate: get_enclosure(candidate).value.mid())
        if not (ranked and _reaches_bound(ranked[0], bound, self._start_solutions.is_one_to_one)):
            return "the variety's best point is outside the domain or needs complex parameters"
        best = ranked[0]
        if best.is_precise and bound.is_precise and get_enclosure(best).value > get_enclosure(bound).value:
            return "a feasible point has a higher likelihood than every critical point"
        if solutions.perturbed and not self._is_gap_proved_small(objective, solutions, best):
            return f"the data are not generic, and nearby data do not bound the maximum to within {MAX_GAP:g}"
        return None


def _mark_continuum(critical_points: Sequence[Candidate], ties: Sequence[Candidate]) -> list[Candidate]:
    """Return `critical_points`, with the kind "degenerate" for those whose values reach the tied maxima."""
    threshold = min(tie.value for tie in ties) - _CONTINUUM_TOLERANCE * (1 + abs(ties[0].value))
    return [replace(point, kind="degenerate") if point.value >= threshold else point for point in critical_points]


def _project_infeasible_optimum(objective: PreciseObjective, critical_points: Sequence[Candidate]) -> list[Candidate]:
    """Return the KKT point next to the projection of the highest critical point onto the domain, if there is one.

    This runs in Arb, so it also works where a constant term hides the objective's variation from a search in doubles.
    """
    candidate = max(critical_points, key=lambda point: get_enclosure(point).value.mid(), default=None)
    if candidate is None or not objective.program.domain_factor_count or get_enclosure(candidate).is_feasible:
        return []
    projection = refine_candidate(
        objective, candidate, get_midpoints(get_enclosure(candidate).unknowns), optimize=False
    )
    if projection is None:
        return []
    maximum = refine_candidate(objective, projection, get_midpoints(get_enclosure(projection).unknowns))
    return [maximum] if maximum and maximum.is_precise else []


def _reaches_bound(best: Candidate, bound: Candidate, is_one_to_one: bool) -> bool:
    """Return whether the value of `best` is at least that of `bound`."""
    if get_enclosure(best).value > get_enclosure(bound).value:
        return True
    if bound.is_precise and not best.is_precise and not get_enclosure(bound).is_feasible:
        # Nearly equal values prove nothing, because a constant term of the objective can dwarf their difference.
        # Only other parameters for the same point of the model can attain the value of an infeasible critical point.
        return not is_one_to_one and is_same_point(best, bound)
    if bound.is_precise and get_enclosure(bound).bits == DOUBLE_BITS:
        # An enclosure in doubles is too wide to establish a tie between different points.
        return is_same_point(best, bound)
    return have_equal_values(best, bound)


def compute_dimension(reduced_problem: Problem, program: NonlinearProgram) -> int:
    """Return the dimension of the model, less one for each equation of the domain."""
    return max(0, len(reduced_problem.variables) - reduced_problem.multiplier_count - len(program.domain_equations))
