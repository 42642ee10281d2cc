"""Find the critical points of a problem for generic data, by monodromy or a start system, and test completeness."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial_form import PolynomialForm, build_model_supplied_form, minimize_bezout_number
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IntegerArray
from homotopy_ml.likelihood.start_pairs import LinearStartPairSampler
from homotopy_ml.monodromy.coefficient_loops import build_coefficient_homotopy
from homotopy_ml.monodromy.driver import MonodromyOptions, MonodromyStatus, StopRule, solve_by_monodromy
from homotopy_ml.monodromy.fibre import compute_fibre_size
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.monodromy.separation import is_separating, supports_separation_test
from homotopy_ml.monodromy.trace_projections import select_projections
from homotopy_ml.monodromy.trace_test import MAX_SEPARATION_DIGITS
from homotopy_ml.monodromy.witness_set import WitnessSet
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.start_systems.projective import build_projective_attempts
from homotopy_ml.start_systems.selection import START_SYSTEM_NAMES
from homotopy_ml.tracking.endgame.path_solver import track_and_classify_paths
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.endgame.tracker import EndgameOptions
from homotopy_ml.tracking.options import BOUNDED
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

AUTO = "auto"
TOTAL_DEGREE = "total-degree"
MONODROMY = "monodromy"
METHODS = (AUTO, *START_SYSTEM_NAMES, MONODROMY)
UPPER_BOUND_EVIDENCE = "the count meets an exact upper bound"

# The largest problem for which the method "auto" uses the total-degree start system.
_MAX_TOTAL_DEGREE_UNKNOWNS = 2
_MAX_TOTAL_DEGREE_POLES = 12
_MAX_TOTAL_DEGREE_PATHS = 100
# A trace test that has not passed after this many edges without a new point is unlikely to pass soon.
_STAGNANT_EDGE_COUNT = 8
# The path limit of `limit_trace_test`. A trace test usually passes within 10 paths per critical point.
_TRACE_TEST_BASE_PATHS = 10_000
_TRACE_TEST_PATHS_PER_POINT = 15
# Products of coefficients as small as 8 can make one point a million times larger than the others.
_MAX_WELL_SCALED_DIGITS = 0.5
# The budget of the separation test in estimated seconds: a constant, plus a fraction of the time per critical point
# that a slice in a single function saves.
_SEPARATION_SECONDS = 0.015
_SEPARATION_SECONDS_PER_POINT = 1e-5
# The first slices of the trace test may use a single function. The last uses a random combination.
_MAX_PROJECTION_ATTEMPTS = 2
# Additional start pairs to find more pairs of solutions in one fibre.
_FIBRE_START_PAIR_COUNT = 64


@dataclass(frozen=True)
class SearchOptions:
    """Options of the search for critical points.

    Attributes
    ----------
    method
        One of `METHODS`.
    verify
        Whether to run the trace test.
    max_edges_no_progress
        The search is abandoned after more monodromy edges than this without a new solution.
    limit_trace_test
        Also abandon a trace test that takes many paths, and do not restart the search.
    expected_count
        If given, run no trace test and stop at this number of points.
    data
        The data vector, by default a random one.
    limit_precision
        Let paths from generic coefficients fail if they need more than double-doubles.
    iterate_stored_points
        Takes the number of unknowns, and yields batches of points that may solve the equations for this seed's data.
    is_count_known
        A stagnant trace test calls this with the number of points found, and stops if the result is True.
    """

    method: str
    verify: bool
    max_edges_no_progress: int = 24
    limit_trace_test: bool = False
    expected_count: int | None = None
    data: ComplexArray | None = None
    limit_precision: bool = False
    iterate_stored_points: Callable[[int], Iterable[ExpansionArray]] | None = None
    is_count_known: Callable[[int], bool] = lambda point_count: False


@dataclass(frozen=True)
class GenericSolutions:
    """One solution for each critical point at `data`. Each point is the image of `fibre_size` solutions.

    `evidence` states why no point is missing, and is None if that has not been shown. `path_statuses` holds the
    `PathStatus` of each path of a start system. `timeout_reason` is set if the time limit interrupted the search.
    """

    family: ParameterHomotopy
    data: ComplexArray
    points: ExpansionArray
    fibre_size: int
    method: str
    evidence: str | None
    path_statuses: IntegerArray | None = None
    timeout_reason: str | None = None


class CriticalPointSolver:
    """Solves `problem` with its own coefficients. A problem with constraints needs a `witness_set` of their zeros."""

    def __init__(
        self, problem: Problem, context: Context, options: SearchOptions, witness_set: WitnessSet | None
    ) -> None:
        self.problem = problem
        self.context = context
        self.options = options
        self.witness_set = witness_set
        # Differentiating and compiling a large model takes seconds, and neither polls the time limit.
        context.check_time_limit()
        self.family = ParameterHomotopy(problem.system, context)
        context.check_time_limit()
        self.data = context.sample_complex_normal(len(problem.data)) if options.data is None else options.data
        sampler = LinearStartPairSampler(problem, context, witness_set)
        coefficient_homotopy = build_coefficient_homotopy(problem, context)
        self.monodromy = MonodromyGraph(self.family, sampler, self.data, "critical points", coefficient_homotopy)
        self._components_without_points = set(sampler.components)
        self._upper_bound = problem.upper_bound
        self._upper_bound_evidence = UPPER_BOUND_EVIDENCE
        if witness_set and not witness_set.dimension:
            self._upper_bound = len(witness_set.points)
            self._upper_bound_evidence = "every point of a finite model is critical"
        elif not sampler.components:
            self._upper_bound = 0
            self._upper_bound_evidence = "the Hessian is singular at random critical points of each component"

    def find_solutions(self) -> GenericSolutions:
        """Run the search. Raises TimeLimitExceeded if the time limit passes before any point is found."""
        polynomial_form = self._select_polynomial_form()
        if not polynomial_form:
            method = MONODROMY
        elif self.options.method == AUTO:
            method = TOTAL_DEGREE
        else:
            method = self.options.method
        path_statuses = None
        all_paths_classified = False
        # After a timeout here, the driver returns the points that were added.
        with suppress(TimeLimitExceeded):
            self._add_stored_points()
            if polynomial_form:
                path_statuses, all_paths_classified = self._track_start_system(polynomial_form, method)
        result = solve_by_monodromy(self.monodromy, self._build_monodromy_options(all_paths_classified))
        timeout_reason = None
        if result.status is MonodromyStatus.TIMEOUT:
            timeout_reason = self.context.describe_timeout()
            if not len(result.points):
                raise TimeLimitExceeded(timeout_reason)
        evidence = None
        if len(result.points) == self._upper_bound:
            evidence = self._upper_bound_evidence
        elif result.status is MonodromyStatus.TRACE_TEST_PASSED:
            evidence = "the trace test passed"
        fibre_size = self._compute_fibre_size(method)
        return GenericSolutions(
            self.family, result.data, result.points, fibre_size, method, evidence, path_statuses, timeout_reason
        )

    def _build_monodromy_options(self, all_paths_classified: bool) -> MonodromyOptions:
        problem = self.problem
        options = self.options
        is_finite_model = self.witness_set is not None and not self.witness_set.dimension
        if options.expected_count is not None or is_finite_model:
            stop_rule = StopRule.TARGET_COUNT
        elif options.verify and problem.separation_digits <= MAX_SEPARATION_DIGITS:
            stop_rule = StopRule.TRACE_TEST
        elif options.verify or all_paths_classified:
            stop_rule = StopRule.FIRST_SOLUTIONS
        else:
            stop_rule = StopRule.STAGNATION
        known_counts = [count for count in (self._upper_bound, options.expected_count) if count is not None]
        return MonodromyOptions(
            stop_rule,
            target_count=min(known_counts, default=None),
            max_edges_no_progress=options.max_edges_no_progress,
            suspect_incomplete=problem.log10_height > _MAX_WELL_SCALED_DIGITS or options.expected_count is not None,
            may_change_data=options.data is None,
            separation_digits=problem.separation_digits,
            prefer_high_precision=problem.log10_height > 0,
            select_projection=self._select_projection,
            should_abandon_trace_test=self._should_abandon_trace_test,
            has_all_components=self._has_points_on_all_components,
        )

    def _add_stored_points(self) -> None:
        """Add each stored batch to the node whose data it solves, as Newton's method on its first point shows."""
        if self.options.iterate_stored_points is None:
            return
        for points in self.options.iterate_stored_points(len(self.problem.unknowns)):
            for node, node_data in enumerate(self.monodromy.data):
                data = node_data[:, None]
                sample = self.family.refine_points(points[:1], data, BOUNDED)
                if sample.success[0] and np.allclose(sample.points[..., 0], points[:1, :, 0]):
                    paths = self.family.refine_points(points, data, BOUNDED)
                    endpoints = self.family.validate_and_hash_endpoints(
                        paths.points[paths.success], paths.errors[paths.success], data
                    )
                    self.monodromy.add_solutions(node, endpoints)

    def _compute_fibre_size(self, method: str) -> int:
        if self.witness_set:
            return 1
        with self.context.suspend_deadline():
            if self.monodromy.fibre_pairs and method == MONODROMY:
                self.monodromy.add_start_pairs(log10_std=1.0, count=_FIBRE_START_PAIR_COUNT)
            return compute_fibre_size(self.problem.system, self.monodromy.fibre_pairs, self.context)

    def _select_polynomial_form(self) -> PolynomialForm | None:
        """Return the polynomial system for a start system, or None to use monodromy alone.

        The method "auto" uses total degree for a small problem without a trace test, since it needs no stopping rule.
        """
        problem = self.problem
        method = self.options.method
        is_small = len(problem.unknowns) <= _MAX_TOTAL_DEGREE_UNKNOWNS and len(problem.poles) <= _MAX_TOTAL_DEGREE_POLES
        if method == MONODROMY or (method == AUTO and (self.options.verify or not is_small)):
            return None
        candidates = filter(None, [minimize_bezout_number(problem.system), build_model_supplied_form(problem)])
        form = min(candidates, key=lambda form: form.bezout_number)
        return form if method in START_SYSTEM_NAMES or form.bezout_number <= _MAX_TOTAL_DEGREE_PATHS else None

    def _track_start_system(self, form: PolynomialForm, method: str) -> tuple[IntegerArray, bool]:
        """Add the endpoints to the first node. Return the path statuses, and whether every path was classified.

        A path that exhausted its precision may end at a solution, so it does not count as classified.
        """
        attempts, path_count = build_projective_attempts(self.problem.system, form, self.data, self.context, method)
        paths = track_and_classify_paths(attempts, path_count, self.family, self.data[:, None], EndgameOptions())
        self.monodromy.add_solutions(0, paths.endpoints)
        return paths.statuses, not paths.has_tracking_failure and PathStatus.FAILED not in paths.statuses

    def _has_points_on_all_components(self, graph: MonodromyGraph) -> bool:
        points = graph.points
        if self._components_without_points and len(points):
            if self.witness_set:
                components = self.witness_set.find_component_indices(points[:][:, : len(self.problem.variables)])
                self._components_without_points -= set(components.tolist())
            else:
                self._components_without_points.discard(0)
        return not self._components_without_points

    def _should_abandon_trace_test(self, graph: MonodromyGraph) -> bool:
        point_count = len(graph.points)
        if graph.edges_without_progress > _STAGNANT_EDGE_COUNT and self.options.is_count_known(point_count):
            return True
        path_limit = _TRACE_TEST_BASE_PATHS + _TRACE_TEST_PATHS_PER_POINT * point_count
        return self.options.limit_trace_test and self.context.executor.path_count > path_limit

    def _select_projection(self, graph: MonodromyGraph, attempt: int) -> Expr | None:
        """Return a single function that provably separates the critical points, or None for a random combination."""
        if attempt >= _MAX_PROJECTION_ATTEMPTS or not supports_separation_test(self.problem):
            return None
        projections = select_projections(graph)
        if attempt >= len(projections):
            return None
        seconds = _SEPARATION_SECONDS + _SEPARATION_SECONDS_PER_POINT * len(graph.points)
        budget = self.context.create_budget(seconds)
        if is_separating(self.problem, projections[attempt], self.context.seed, budget):
            return projections[attempt]
        return None
