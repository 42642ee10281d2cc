"""Compute isolated roots by path tracking, compare them with an exact count, and use algebra if the two differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from flint import arb

from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import concatenate_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IntegerArray, Mask
from homotopy_ml.certification.driver import compute_precision_bits
from homotopy_ml.certification.solution_set import SolutionCertifier, may_contain_zero
from homotopy_ml.runtime.budget import CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.endpoints import MAX_UNRESOLVED_ENDPOINTS, EndgamePass, EndpointClassifier, TrackingProblem
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.solver.regular_roots import refine_regular_roots, reject_invalid_endpoints
from homotopy_ml.solver.root_count import ExactRootCount
from homotopy_ml.solver.rounding import round_boxes
from homotopy_ml.start_systems.base import MAX_PATHS
from homotopy_ml.start_systems.selection import TooManyPathsError, select_start_system
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.options import DEFAULT, build_retry_schedule

# The values of `completeness`: every path ends at a distinct regular root, or an exact count agrees.
COMPLETE_BY_PATHS = "paths"
COMPLETE_BY_COUNT = "counted"

# The typical number of steps of one path in the endgame, for cost estimates.
_STEPS_PER_ENDGAME = 200
# The number of failed paths that a partial endgame tracks for each missing root.
_PATHS_PER_MISSING_ROOT = 8
# Another random start system gives other paths, so a tracking failure is unlikely to repeat.
_START_SYSTEM_COUNT = 2
# The step limit applies to each stage of the endgame.
_ENDGAME_TRACKER_OPTIONS = replace(DEFAULT, max_steps=3_000)
# The best relative accuracy that an expansion can hold.
_EXPANSION_ACCURACY = 1e-270


@dataclass(frozen=True)
class IsolatedRoots:
    """The isolated roots of a target system, with the evidence for their completeness.

    Attributes
    ----------
    points
        The roots in the target's scaled unknowns, of shape (roots, unknowns, terms).
    values
        The roots in the user's variables. NaN marks a coordinate beyond the range of doubles.
    endings
        The number of paths of each status, under the keys of `SolveResult.endings`.
    completeness
        `COMPLETE_BY_PATHS`, `COMPLETE_BY_COUNT`, or None if nothing has shown that no root is missing.
    dimension
        The dimension of the solution set, if it is known.
    mismatch
        A description of how the roots disagree with exact algebra, if they do.
    is_exact
        Whether the roots were computed by exact algebra.
    has_undecided_enclosure
        Whether an enclosure is too wide to show if a coordinate is zero or a root is real.
    interruption
        The message of TimeLimitExceeded, if the time limit stopped the search. The roots are those certified by then.
    """

    points: ExpansionArray
    values: ComplexArray
    multiplicities: IntegerArray
    is_real: Mask
    is_certified: Mask
    endings: Counter[str] = field(default_factory=Counter)
    method: str = "algebra"
    problem: TrackingProblem | None = None
    completeness: str | None = COMPLETE_BY_PATHS
    dimension: int | None = None
    mismatch: str | None = None
    exact_count: ExactRootCount | None = None
    is_exact: bool = False
    has_undecided_enclosure: bool = False
    interruption: str | None = None

    @staticmethod
    def create_empty(
        target: TargetSystem, completeness: str = COMPLETE_BY_PATHS, dimension: int | None = None
    ) -> IsolatedRoots:
        return IsolatedRoots(
            points=np.zeros((0, len(target.unknowns), 1), complex),
            values=np.zeros((0, target.user_variable_count), complex),
            multiplicities=np.zeros(0, int),
            is_real=np.zeros(0, bool),
            is_certified=np.zeros(0, bool),
            completeness=completeness,
            dimension=dimension,
        )

    def mark_interrupted(self, message: str) -> IsolatedRoots:
        """Return only the certified roots, without a claim of completeness.

        A certificate does not cover the residual equations, so with those only roots from exact algebra remain.
        """
        has_unproved_equations = self.problem and self.problem.target.residual_equations and not self.is_exact
        indices = np.flatnonzero(self.is_certified & (not has_unproved_equations))
        return replace(
            self,
            points=self.points[indices],
            values=self.values[indices],
            multiplicities=self.multiplicities[indices],
            is_real=self.is_real[indices],
            is_certified=self.is_certified[indices],
            completeness=None,
            interruption=message,
        )

    @property
    def is_known_finite(self) -> bool:
        """Whether the solution set has been shown to be finite."""
        return self.dimension is not None and self.dimension <= 0

    @property
    def is_known_infinite(self) -> bool:
        """Whether the solution set has been shown to have positive dimension."""
        return self.dimension is not None and self.dimension > 0

    @property
    def is_complete(self) -> bool:
        """Whether it has been shown that no isolated root is missing."""
        return self.completeness is not None and not self.mismatch

    @property
    def is_entire_solution_set(self) -> bool:
        """Whether it has been shown that the equations have no other solution, isolated or not."""
        if not self.is_complete:
            return False
        if self.dimension is None:
            return self.endings["regular"] + self.endings["singular"] == self.endings.total()
        return self.is_known_finite


def find_isolated_roots(
    target: TargetSystem, method: str, options: EndgameOptions, context: Context, max_paths: int = MAX_PATHS
) -> IsolatedRoots:
    """Return the isolated roots of `target`, from the start system that `method` names.

    At the time limit, return the certified roots with `interruption` set. Raises TooManyPathsError if the start system
    has over `max_paths` paths and exact algebra finds no root.
    """
    roots = IsolatedRoots.create_empty(target)
    try:
        for roots in _iterate_improvements(target, method, options, context, max_paths):
            if roots.interruption:
                break
    except TimeLimitExceeded as error:
        return roots.mark_interrupted(str(error))
    return roots


def _iterate_improvements(
    target: TargetSystem, method: str, options: EndgameOptions, context: Context, max_paths: int
) -> Iterator[IsolatedRoots]:
    """Yield the best roots so far: after each start system, and last after exact algebra."""
    if not target.equations or target.has_constant_equation():
        yield IsolatedRoots.create_empty(target, dimension=-1 if target.equations else target.user_variable_count)
        return
    is_rank_deficient = target.jacobian_rank < len(target.unknowns)
    square_system = target if is_rank_deficient else target.randomize_to_square()
    exact_count = ExactRootCount(square_system, options, context)
    if is_rank_deficient or target.slice_count:  # most slices are empty
        exact_count.compute_optional_count()
    if is_rank_deficient or exact_count.count == 0:
        yield IsolatedRoots.create_empty(target, COMPLETE_BY_COUNT, exact_count.dimension)
        return

    attempts = []
    for _ in range(_START_SYSTEM_COUNT):
        budget = context.create_budget(CostLimit.LONG)
        try:
            attempt = _solve_from_start_system(square_system, method, options, exact_count, context, max_paths, budget)
        except TooManyPathsError:
            # A slice is dense, so a sliced system can have far more paths than the original one.
            roots = compare_with_count(IsolatedRoots.create_empty(square_system), exact_count)
            roots = solve_by_algebra(roots, exact_count, CostLimit.EXHAUSTIVE, context)
            if not len(roots.points):
                raise
            yield roots
            return
        attempts.append(attempt)
        if attempt.interruption:
            yield max((roots.mark_interrupted(attempt.interruption) for roots in attempts), key=_count_points)
            return
        roots = min(attempts, key=_rank_attempt)
        yield roots
        failed_count = roots.endings["failed"]
        if roots.mismatch and failed_count <= MAX_UNRESOLVED_ENDPOINTS:
            options = options.build_retry_options(roots.is_known_finite)
        elif not 0 < failed_count <= MAX_UNRESOLVED_ENDPOINTS or budget.seconds < CostLimit.LONG / 2:
            break
    yield solve_by_algebra(roots, exact_count, CostLimit.EXHAUSTIVE, context)


def _count_points(roots: IsolatedRoots) -> int:
    return len(roots.points)


def _rank_attempt(roots: IsolatedRoots) -> tuple[bool, bool, int]:
    """Return a sort key that is smaller for a better result."""
    return bool(roots.mismatch), roots.endings["failed"] > 0, -len(roots.points)


def _solve_from_start_system(
    target: TargetSystem,
    method: str,
    options: EndgameOptions,
    exact_count: ExactRootCount,
    context: Context,
    max_paths: int,
    budget: WorkBudget,
) -> IsolatedRoots:
    """Solve the square system F by the homotopy F + t / (1 - t) G, where G is a random start system."""
    start_system = select_start_system(method, target.unknowns, target.polynomials, context, max_paths)
    if not start_system.path_count:
        return IsolatedRoots.create_empty(target)
    one = target.unknowns[0].graph.one
    homotopy = ComplexTimeHomotopy(
        lambda t: start_system.add_to_targets(target.equations, t / (one - t)), target.unknowns
    )
    homotopy = homotopy.bind(create_tracker(context))
    start_points = start_system.compute_roots(np.arange(start_system.path_count))[..., None]
    if max(polynomial.degree for polynomial in target.polynomials) == 1:
        # A linear system of full rank has a root, however large, so its path never counts as diverging.
        options = replace(options, resolution_digits=np.inf)
    problem = TrackingProblem(homotopy, start_points, target, target.certifier, options)
    return solve_tracking_problem(problem, start_system.name, exact_count, context, budget)


def solve_tracking_problem(
    problem: TrackingProblem,
    method: str,
    exact_count: ExactRootCount,
    context: Context,
    budget: WorkBudget | None = None,
) -> IsolatedRoots:
    """Track the paths of `problem`, with the endgame and the exact count only where they are needed.

    `budget` limits the tracking above double-doubles. At the time limit, return the certified roots with
    `interruption` set.
    """
    classifier = EndpointClassifier(problem, context)
    try:
        return _track_and_count(
            classifier, method, exact_count, context, budget or context.create_budget(CostLimit.LONG)
        )
    except TimeLimitExceeded as error:
        with context.suspend_deadline():
            reject_invalid_endpoints(classifier)
            classifier.discard_duplicates()
            return _collect_roots(classifier, method).mark_interrupted(str(error))


def _track_and_count(
    classifier: EndpointClassifier, method: str, exact_count: ExactRootCount, context: Context, budget: WorkBudget
) -> IsolatedRoots:
    problem = classifier.problem
    classifier.track_without_endgame()
    reject_invalid_endpoints(classifier)
    # Only exact algebra proves that a residual equation or a denominator is zero.
    has_unproved_zero = classifier.count_paths(PathStatus.AT_POLE) or (
        problem.target.residual_equations and classifier.count_paths(PathStatus.REGULAR)
    )
    if classifier.are_all_regular() and not has_unproved_zero:
        return replace(_collect_roots(classifier, method), exact_count=exact_count, completeness=COMPLETE_BY_PATHS)

    # Escalate until the root count is met, or until so many paths have failed that no further pass would help.
    for endgame_pass in _plan_endgame_passes(classifier, exact_count, context, budget):
        classifier.run_endgame(endgame_pass)
        reject_invalid_endpoints(classifier)
        has_too_many_failures = classifier.count_paths(PathStatus.FAILED) > MAX_UNRESOLVED_ENDPOINTS
        if _matches_exact_count(classifier, exact_count) or (
            has_too_many_failures and endgame_pass.max_path_count is None
        ):
            break
    classifier.discard_duplicates()
    roots = _collect_roots(classifier, method)
    # The paths that failed at first may all have reached distinct regular roots in the endgame.
    if roots.endings["regular"] == roots.endings.total() and not problem.target.residual_equations:
        roots = replace(roots, completeness=COMPLETE_BY_PATHS)
    else:
        exact_count.compute_required_count(len(roots.points))
    roots = compare_with_count(roots, exact_count)
    return solve_by_algebra(roots, exact_count, CostLimit.MODERATE, context)


def _matches_exact_count(classifier: EndpointClassifier, exact_count: ExactRootCount) -> bool:
    return exact_count.count is not None and classifier.count_roots() == exact_count.count


def _plan_endgame_passes(
    classifier: EndpointClassifier, exact_count: ExactRootCount, context: Context, budget: WorkBudget
) -> list[EndgamePass]:
    """Try to count the roots, and return the passes of the endgame in order of cost, or none if the count is met.

    If few roots are missing, the failed paths of smallest norm usually lead to them. These are tried first: in
    double-doubles, and then with a fifth of the estimated cost for all failed paths to spend on higher precision.
    """
    options = classifier.problem.options
    failed_count = classifier.count_paths(PathStatus.FAILED)
    endgame_cost = classifier.homotopy.estimate_cost(1, failed_count, _STEPS_PER_ENDGAME)
    exact_count.compute_optional_count(endgame_cost, classifier.count_paths(PathStatus.REGULAR))
    if _matches_exact_count(classifier, exact_count):
        return []
    schedule = build_retry_schedule(_ENDGAME_TRACKER_OPTIONS)
    passes = []
    if exact_count.count is not None:
        path_count = _PATHS_PER_MISSING_ROOT * (exact_count.count - classifier.count_roots())
        if 0 < path_count < failed_count / 3:
            partial_options = replace(options, reserved_cost=0.0)
            for cost_limit in (0.0, endgame_cost / 5):
                passes.append(EndgamePass(partial_options, schedule[0], context.create_budget(cost_limit), path_count))
        if not options.is_retry:  # the count will show whether a retry with a larger budget is needed
            budget = context.create_budget(min(budget.seconds, exact_count.estimate_solve_cost()))
            options = replace(options, reserved_cost=budget.seconds)
    return passes + [EndgamePass(options, tracker_options, budget) for tracker_options in schedule]


def _collect_roots(classifier: EndpointClassifier, method: str) -> IsolatedRoots:
    """Return the regular roots followed by the singular ones, without a claim of completeness."""
    target = classifier.target
    regular_roots = refine_regular_roots(classifier, classifier.select_paths(PathStatus.REGULAR))
    regular_count = len(regular_roots.points)
    singular_roots = list(classifier.singular_roots.values())
    points = concatenate_expansions([regular_roots.points, *(root.point[None] for root in singular_roots)])
    is_singular_root_real = [not root.point[: target.user_variable_count].imag.any() for root in singular_roots]
    return IsolatedRoots(
        points=points,
        values=target.unscale_points(points[..., 0]),
        multiplicities=np.array([1] * regular_count + [root.multiplicity for root in singular_roots], int),
        is_real=np.array([*regular_roots.is_real, *is_singular_root_real], bool),
        is_certified=np.arange(len(points)) < regular_count,
        endings=classifier.count_endings(),
        method=method,
        problem=classifier.problem,
        completeness=None,
        has_undecided_enclosure=regular_roots.has_undecided_enclosure,
    )


def compare_with_count(roots: IsolatedRoots, exact_count: ExactRootCount) -> IsolatedRoots:
    """Return `roots` with the result of the comparison. If the count agrees, unresolved paths are not failures."""
    is_conclusive, mismatch = exact_count.compare_multiplicities(roots.multiplicities)
    roots = replace(roots, dimension=exact_count.dimension, mismatch=mismatch, exact_count=exact_count)
    if not is_conclusive or mismatch or not roots.problem:
        return roots
    endings = roots.endings.copy()
    unresolved_count = endings.pop("failed", 0)
    if roots.is_known_finite:
        unresolved_count += endings.pop("component", 0)
    target = roots.problem.target
    has_only_roots = roots.is_known_finite and not target.poles and not target.residual_equations
    if has_only_roots and endings["regular"] + endings["singular"] == exact_count.count:
        endings["infinity"] += unresolved_count
    else:
        endings["spare"] += unresolved_count
    return replace(roots, endings=endings, completeness=COMPLETE_BY_COUNT)


@np.errstate(all="ignore")
def solve_by_algebra(
    roots: IsolatedRoots, exact_count: ExactRootCount, cost_limit: float, context: Context
) -> IsolatedRoots:
    """Replace `roots` by the roots from exact algebra, if there is a mismatch and `cost_limit` suffices."""
    if not roots.mismatch or exact_count.count is None:
        return roots
    exact_roots = exact_count.compute_roots(cost_limit)
    if exact_roots is None:
        return roots
    target = exact_count.target
    boxes = exact_roots[0]
    multiplicities = np.array(exact_roots[1], int)
    user_boxes = boxes[:, : target.user_variable_count]
    is_real = np.array([all(box.imag.is_zero() for box in row) for row in user_boxes], bool)
    # In a cluster, evaluating the equations loses several times the digits that separate its roots.
    level = ArbLevel(3 * compute_precision_bits(_EXPANSION_ACCURACY))
    with level.use_precision():
        points = level.to_expansions(boxes)
        scales = [arb(2) ** exponent for exponent in target.scale_exponents[: target.user_variable_count].tolist()]
        values = round_boxes(user_boxes * scales, level)

    certifier = roots.problem.certifier if roots.problem else target.certifier
    solutions = SolutionCertifier(certifier, context, points, has_real_data=False, may_be_zero=True)
    is_finite = np.isfinite(points).all(axis=(1, 2))
    solutions.certify_points(level, np.flatnonzero(is_finite & (multiplicities == 1)), _EXPANSION_ACCURACY)
    unknown_count = len(target.unknowns)
    pole_discs = solutions.output_discs[:, unknown_count : unknown_count + len(target.poles)]
    is_certified = solutions.is_proved & ~may_contain_zero(pole_discs).any(axis=1)
    is_certified[solutions.find_overlaps().ravel()] = False

    # The mismatch has shown that the classification of the other paths is unreliable.
    regular_count = roots.endings["regular"]
    return IsolatedRoots(
        points,
        values,
        multiplicities,
        is_real,
        is_certified,
        endings=Counter(regular=regular_count, spare=roots.endings.total() - regular_count),
        method=f"{roots.method} and algebra",
        problem=roots.problem,
        completeness=COMPLETE_BY_COUNT,
        dimension=exact_count.dimension,
        exact_count=exact_count,
        is_exact=True,
    )
