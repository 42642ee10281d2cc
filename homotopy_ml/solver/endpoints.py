"""Track every path of a polynomial homotopy, and classify its endpoint.

All paths are first tracked to t = 0 in double precision, and an endpoint that passes the Krawczyk test is a regular
root. Only the other paths are restarted with the endgame.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.polynomial import expand_polynomials, has_real_coefficients
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE_DOUBLE, concatenate_expansions
from homotopy_ml.array_types import ExpansionArray, FloatArray, IndexArray, Mask
from homotopy_ml.certification.certifier import Certifier
from homotopy_ml.certification.driver import (
    ARB_STAGES,
    DOUBLE_STAGE,
    REFINEMENT_ACCURACIES,
    PrecisionStage,
    build_arb_stage,
    certify_until_decided,
)
from homotopy_ml.certification.overlaps import find_matches, group_points, subtract_expansions
from homotopy_ml.certification.solution_set import SolutionCertifier, may_contain_zero
from homotopy_ml.runtime.budget import WorkBudget
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.multiplicity import DualSpace, RefinedRoot
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.tracking.complex_time_homotopy import START_T, ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.monitors import PolynomialMonitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus, count_endings
from homotopy_ml.tracking.endgame.tracker import EndgameResult, EndgameTracker
from homotopy_ml.tracking.options import BOUNDED, FAST, TrackerOptions, build_retry_schedule

# Large steps are safe, because every endpoint is certified and two paths with the same endpoint are both retracked.
_DIRECT_OPTIONS = replace(FAST, may_be_zero=True)
# Few steps, because a path that needs more is cheaper in the endgame.
_DIRECT_RETRY_OPTIONS = replace(BOUNDED, may_be_zero=True, max_steps=300)
# Paths are tracked and certified in blocks, so that some roots are known when the time limit passes.
_MIN_PATHS_PER_BLOCK = 1_024
_MAX_BLOCK_COUNT = 32
# A Cauchy estimate with a larger relative error in some coordinate does not identify a point.
_MAX_CLUSTER_ERROR = 1e-2
# At most this many failed paths are assumed to end at any one singular root.
_MAX_MISSING_PATHS = 20
# Once paths have failed, each singular endpoint takes up to a second in Arb. Above this number, they count as failed.
MAX_UNRESOLVED_ENDPOINTS = 2_000
# The number of digits to which doubles resolve a singular value.
_SVD_DIGITS = 13
# A path approaches a regular root that is numerically singular in doubles only beyond this value of -log10(t).
_ILL_CONDITIONED_DECADES = 8


@dataclass(frozen=True)
class TrackingProblem:
    """A homotopy that equals the square system `target` at t = 0, and its solutions at `START_T`."""

    homotopy: ComplexTimeHomotopy
    start_points: ExpansionArray
    target: TargetSystem
    certifier: Certifier
    options: EndgameOptions


@dataclass(frozen=True)
class EndgamePass:
    """One run of the endgame. With `max_path_count`, it tracks only that many failed paths, those of smallest norm."""

    options: EndgameOptions
    tracker_options: TrackerOptions
    budget: WorkBudget
    max_path_count: int | None = None


class EndpointClassifier:
    """Tracks the paths of a problem and records what each converges to.

    Attributes
    ----------
    statuses
        The `PathStatus` of each path, which is FAILED until the path is classified.
    solutions
        The endpoint of each path, with the enclosures of the regular ones.
    singular_roots
        The other isolated roots, each under the index of the first path that converges to it.
    """

    def __init__(self, problem: TrackingProblem, context: Context) -> None:
        self.problem = problem
        self.target = problem.target
        self.homotopy = problem.homotopy
        self._context = context
        self.statuses = np.full(len(problem.start_points), PathStatus.FAILED, np.int8)
        self.singular_roots: dict[int, RefinedRoot] = {}
        self._is_real = has_real_coefficients([*self.target.equations, *self.target.residual_equations])
        self.solutions = self._create_solutions(problem.start_points)
        self._singular_accuracy = 10 ** -min(max(100, 2 * problem.options.resolution_digits), 240)

    @cached_property
    def _square_dual_space(self) -> DualSpace:
        return DualSpace(self.target.polynomials, self._singular_accuracy)

    @cached_property
    def _overdetermined_dual_space(self) -> DualSpace:
        residual_polynomials = expand_polynomials(self.target.residual_equations, self.target.unknowns)
        return DualSpace([*self.target.polynomials, *residual_polynomials], self._singular_accuracy)

    @cached_property
    def _pole_dual_space(self) -> DualSpace:
        return DualSpace(expand_polynomials(self.target.poles, self.target.unknowns), self._singular_accuracy)

    def are_all_regular(self) -> bool:
        """Return whether the endpoints are certified as distinct regular roots of the square system."""
        return bool(self.solutions.is_proved.all()) and not len(self.solutions.find_overlaps())

    def select_paths(self, status: PathStatus) -> IndexArray:
        """Return the indices of the paths with this `status`."""
        return np.flatnonzero(self.statuses == status)

    def count_paths(self, status: PathStatus) -> int:
        return int(np.count_nonzero(self.statuses == status))

    def count_endings(self) -> Counter[str]:
        """Return the number of paths of each status, under the keys of `SolveResult.endings`."""
        return count_endings(self.statuses, "failed")

    def count_roots(self) -> int:
        """Return the total multiplicity of the distinct roots. Overlapping endpoints are refined first."""
        regular_paths = np.setdiff1d(self.select_paths(PathStatus.REGULAR), self._find_duplicate_pairs().max(axis=1))
        return len(regular_paths) + sum(root.multiplicity for root in self.singular_roots.values())

    def track_without_endgame(self) -> None:
        """Track all paths directly to t = 0, and retry those with duplicate endpoints or occasional failures."""
        path_count = len(self.statuses)
        block_count = min(max(path_count // _MIN_PATHS_PER_BLOCK, 1), _MAX_BLOCK_COUNT)
        for paths in np.array_split(np.arange(path_count), block_count):
            self._track_and_certify(paths, _DIRECT_OPTIONS)
        if self.are_all_regular():
            return
        for options in build_retry_schedule(_DIRECT_RETRY_OPTIONS)[:2]:
            failed_paths = self.select_paths(PathStatus.FAILED)
            # Failures on 5% of the paths or more indicate singular or infinite endpoints, not tracking errors.
            if 20 * len(failed_paths) >= path_count:
                failed_paths = failed_paths[:0]
            self._track_and_certify(np.union1d(self.solutions.find_overlaps(), failed_paths), options)

    def run_endgame(self, endgame_pass: EndgamePass) -> None:
        """Restart the unresolved paths with the endgame, or as many of the failed paths as `endgame_pass` allows."""
        failed_paths = self.select_paths(PathStatus.FAILED)
        if endgame_pass.max_path_count is None:
            # The paths to a singular point permute in the Cauchy loops, so a failed one needs the others retracked too.
            may_be_singular = ~self.solutions.is_proved & (self.statuses != PathStatus.AT_INFINITY)
            retracked_paths = np.flatnonzero(may_be_singular) if len(failed_paths) else failed_paths
            self._track_with_endgame(np.union1d(retracked_paths, self._find_duplicate_pairs()), endgame_pass)
            return
        norms = np.abs(self.solutions.points[failed_paths, :, 0]).max(axis=1)
        paths = failed_paths[np.argsort(norms, kind="stable")[: endgame_pass.max_path_count]]
        self._track_with_endgame(paths, endgame_pass)
        # Only regular endpoints are reliable, because other paths to a singular one may have been omitted.
        self.statuses[paths[~self.solutions.is_proved[paths]]] = PathStatus.FAILED
        self.singular_roots = {}

    def reject_endpoints(self, paths: IndexArray, status: PathStatus) -> None:
        """Give `status` to regular endpoints that are not roots of the user's system."""
        self.statuses[paths] = status

    def discard_duplicates(self) -> None:
        """Mark the later path of each pair with the same regular endpoint as failed."""
        duplicate_paths = self._find_duplicate_pairs().max(axis=1)
        self.statuses[duplicate_paths] = PathStatus.FAILED
        self.solutions.discard_proofs(duplicate_paths)

    def get_coordinate_discs(self, paths: IndexArray) -> FloatArray:
        """Return the enclosures of the endpoints, as (real, imag, radius) for each path and unknown."""
        return self.solutions.output_discs[paths, : len(self.target.unknowns)]

    def refine_endpoints(self, paths: IndexArray, accuracy: float) -> ExpansionArray:
        """Refine regular endpoints to the relative `accuracy` by Newton's method, and return them."""
        level = self.homotopy.tracker.select_precision_level(accuracy)
        has_zero = may_contain_zero(self.get_coordinate_discs(paths)).any(axis=1)
        # The error of a zero coordinate is measured against a small fraction of the largest coordinate.
        for selected_paths, options in (
            (paths[~has_zero], TrackerOptions(endpoint_tolerance=accuracy)),
            (paths[has_zero], TrackerOptions(endpoint_tolerance=accuracy**0.75, may_be_zero=True)),
        ):
            if len(selected_paths):
                level_options = replace(
                    options, min_precision_level=level, max_precision_level=max(level, min(level + 1, 3))
                )
                results = self.homotopy.refine_points(self.solutions.points[selected_paths], level_options)
                self.solutions.update_points(selected_paths[results.success], results.points[results.success])
        return self.solutions.points[paths]

    def tighten_enclosures(self, find_undecided: Callable[[PrecisionStage], IndexArray]) -> None:
        """Refine and certify regular endpoints in Arb at increasing precision, until `find_undecided` returns none."""
        certify_until_decided(
            ARB_STAGES,
            find_undecided,
            lambda paths, stage: self.refine_endpoints(paths, stage.accuracy),
            self.solutions.certify_refined,
        )

    def _create_solutions(self, points: ExpansionArray) -> SolutionCertifier:
        return SolutionCertifier(self.problem.certifier, self._context, points, self._is_real, may_be_zero=True)

    def _track_and_certify(self, paths: IndexArray, options: TrackerOptions) -> None:
        if not len(paths):
            return
        self._context.activity = f"Tracking {len(self.statuses):,} paths"
        results = self.homotopy.track_paths(self.problem.start_points[paths], START_T, 0, options)
        self.statuses[paths] = PathStatus.FAILED
        self.solutions.replace_points(paths, results.points)
        self.solutions.certify_points(DOUBLE_STAGE.level, paths[results.success], DOUBLE_STAGE.accuracy)
        self.statuses[paths[self.solutions.is_proved[paths]]] = PathStatus.REGULAR

    def _find_duplicate_pairs(self) -> IndexArray:
        """Return the pairs of paths whose enclosures still overlap after refinement to the resolution."""

        def find_unresolved_overlaps(stage: PrecisionStage) -> IndexArray:
            paths = np.unique(self.solutions.find_overlaps())
            discs = self.get_coordinate_discs(paths)
            max_radii = self.problem.options.resolution * np.abs(discs).max(axis=(1, 2))
            is_resolved = stage is not ARB_STAGES[0] and (discs[..., 2].max(axis=1) < max_radii).all()
            return paths[:0] if is_resolved else paths

        self.tighten_enclosures(find_unresolved_overlaps)
        return self.solutions.find_overlaps()

    def _accept_certified(self, points: ExpansionArray, level: int) -> Mask:
        """The acceptance test of the endgame. It stores nothing."""
        return _certify_points(self._create_solutions(points), np.arange(len(points)), _get_level_accuracy(level))

    def _certify_endpoints(self, paths: IndexArray, points: ExpansionArray, accuracy: float) -> Mask:
        """Store `points` as the endpoints of `paths`, and return which are certified."""
        self.solutions.replace_points(paths, points)
        return _certify_points(self.solutions, paths, accuracy)

    def _track_with_endgame(self, paths: IndexArray, endgame_pass: EndgamePass) -> None:
        """Restart `paths` with the endgame, and resume it for as long as a Cauchy estimate is inconclusive."""
        if not len(paths):
            return
        self.statuses[paths] = PathStatus.FAILED
        self.solutions.discard_proofs(paths)
        for path in self.singular_roots.keys() & set(paths.tolist()):
            del self.singular_roots[path]

        endgame = EndgameTracker(
            self.homotopy,
            self.problem.start_points[paths],
            START_T,
            PolynomialMonitor(self.target.polynomials),
            self._accept_certified,
            endgame_pass.options,
            endgame_pass.tracker_options,
            endgame_pass.budget,
        )
        while True:
            self._context.activity = f"Running the endgame on {len(paths):,} paths"
            result = endgame.track_paths()
            self.statuses[paths[result.statuses == PathStatus.AT_INFINITY]] = PathStatus.AT_INFINITY
            self._record_regular_endpoints(result, paths)
            unresolved_clusters = self._classify_cauchy_estimates(endgame, result, paths)
            if not unresolved_clusters:
                return
            for cluster in unresolved_clusters:
                endgame.resume_paths(cluster)

    def _record_regular_endpoints(self, result: EndgameResult, paths: IndexArray) -> None:
        is_new = (result.statuses == PathStatus.REGULAR) & (self.statuses[paths] == PathStatus.FAILED)
        for level in np.unique(result.precision_levels[is_new]).tolist():
            indices = np.flatnonzero(is_new & (result.precision_levels == level))
            is_certified = self._certify_endpoints(paths[indices], result.points[indices], _get_level_accuracy(level))
            self.statuses[paths[indices[is_certified]]] = PathStatus.REGULAR

    def _classify_cauchy_estimates(
        self, endgame: EndgameTracker, result: EndgameResult, paths: IndexArray
    ) -> list[IndexArray]:
        """Classify the new estimates in `result`, and return the clusters to resume, as indices into `paths`."""
        has_estimate = result.statuses == PathStatus.SINGULAR
        indices = np.flatnonzero(has_estimate & (self.statuses[paths] == PathStatus.FAILED))
        missing_count = min(int((result.statuses == PathStatus.FAILED).sum()), _MAX_MISSING_PATHS)
        clusters = [indices[rows] for rows in group_points(result.points[indices], result.errors[indices])]
        if not clusters or (missing_count and len(clusters) > MAX_UNRESOLVED_ENDPOINTS):
            return []

        resolution_digits = self.problem.options.resolution_digits
        can_resume = endgame.can_resume(indices, resolution_digits - 12)
        are_doubles_decisive = resolution_digits < _SVD_DIGITS or not can_resume
        if are_doubles_decisive and not missing_count and not self.target.poles:
            # A singular endpoint of a single path is not isolated. Thousands of them would be slow to test in Arb.
            singletons = np.array([cluster[0] for cluster in clusters if len(cluster) == 1], int)
            singletons = singletons[result.decades[singletons] < _ILL_CONDITIONED_DECADES]
            is_singular = self._has_singular_jacobian(result.points[singletons])
            self.statuses[paths[singletons[is_singular]]] = PathStatus.POSITIVE_DIMENSIONAL

        unresolved_clusters: list[IndexArray] = []
        for cluster in clusters:
            if self.statuses[paths[cluster[0]]] != PathStatus.FAILED:
                continue
            status = self._classify_cluster(result, cluster, paths[cluster], missing_count, can_resume)
            if status is None:
                unresolved_clusters.append(cluster)
            else:
                self.statuses[paths[cluster]] = status
        return unresolved_clusters

    @np.errstate(all="ignore")
    def _has_singular_jacobian(self, points: ExpansionArray) -> Mask:
        """Return for each point whether the Jacobian is singular in doubles, after row and column equilibration."""
        n = len(self.target.unknowns)
        zero = self.target.unknowns[0].graph.zero
        entries = [row.get(column, zero) for row in self.target.system.jacobian for column in range(n)]
        matrices = evaluate_to_doubles(compile_tape([self.target.unknowns], entries), DOUBLE_DOUBLE, points).reshape(
            -1, n, n
        )
        return np.linalg.svd(equilibrate(matrices).matrices, compute_uv=False)[:, -1] < 10.0**-_SVD_DIGITS

    def _classify_cluster(
        self, result: EndgameResult, cluster: IndexArray, paths: IndexArray, missing_count: int, can_resume: bool
    ) -> PathStatus | None:
        """Return the status of the common limit of `paths`, or None if they must be tracked further.

        `cluster` holds their indices in `result`, and `missing_count` failed paths may have the same limit. The number
        of paths to an isolated root equals its multiplicity, so a point with a larger multiplicity is not isolated.
        """
        self._context.executor.poll_cancellation()
        best_index = cluster[result.errors[cluster].max(axis=1).argmin()]
        limit = result.points[best_index]
        errors = result.errors[best_index]
        # One large coordinate can satisfy the endgame's normwise test while the others have no correct digit. Unrelated
        # paths then form one cluster, and the dual space would grow until it has their number as its dimension.
        if (result.errors[cluster] > _MAX_CLUSTER_ERROR * (1 + np.abs(result.points[cluster, :, 0]))).any():
            return None
        max_multiplicity = len(cluster) + missing_count
        is_inaccurate = errors.max() > self.problem.options.resolution * (1 + np.abs(limit).max())
        should_resume = is_inaccurate and can_resume

        if self.target.poles and self._pole_dual_space.has_vanishing_polynomial(limit, errors):
            return None if should_resume else PathStatus.AT_POLE
        multiplicity = self._square_dual_space.compute_multiplicity(limit, errors, max_multiplicity)
        may_be_ill_conditioned = result.decades[best_index] >= _ILL_CONDITIONED_DECADES
        may_be_regular = len(cluster) == 1 and (multiplicity == 1 or (multiplicity > 1 and may_be_ill_conditioned))
        if may_be_regular and self._certify_limit(paths, limit, errors):
            return PathStatus.REGULAR
        if multiplicity > max_multiplicity:
            return None if should_resume else PathStatus.POSITIVE_DIMENSIONAL

        root = self._square_dual_space.refine_root(limit, errors, max_multiplicity)
        if root is None or root.multiplicity < len(cluster):
            return None
        if root.multiplicity == 1 and self._certify_endpoints(paths, root.point[None], self._singular_accuracy)[0]:
            return PathStatus.REGULAR
        return self._record_singular_root(root, int(paths[0]))

    def _certify_limit(self, paths: IndexArray, limit: ExpansionArray, errors: FloatArray) -> bool:
        """Return whether Newton's method converges to a certified root near the Cauchy estimate of a single path."""
        accuracy = REFINEMENT_ACCURACIES[0]
        results = self.homotopy.refine_points(
            limit[None],
            TrackerOptions(endpoint_tolerance=accuracy, min_precision_level=1, max_precision_level=3, may_be_zero=True),
        )
        is_near = (
            results.success[0] and np.abs(subtract_expansions(results.points[0], limit)).max() <= 1e3 * errors.max()
        )
        return bool(is_near and self._certify_endpoints(paths, results.points, accuracy)[0])

    def _record_singular_root(self, root: RefinedRoot, path: int) -> PathStatus:
        """Store a root of the square system, unless it violates the residual equations, and return its status."""
        multiplicity = root.multiplicity
        errors = self._square_dual_space.compute_error_bounds(root.point)
        if self.target.residual_equations:
            multiplicity = self._overdetermined_dual_space.compute_multiplicity(root.point, errors, multiplicity)
        if not multiplicity:
            return PathStatus.EXCESS_SOLUTION
        # A path that failed in an earlier pass may reach a root that other paths have already found.
        if not self._is_recorded(root.point, errors):
            self.singular_roots[path] = RefinedRoot(root.point, multiplicity)
        return PathStatus.SINGULAR

    def _is_recorded(self, point: ExpansionArray, errors: FloatArray) -> bool:
        recorded_points = [root.point[None] for root in self.singular_roots.values()]
        if not recorded_points:
            return False
        return len(find_matches(point[None], errors, concatenate_expansions(recorded_points))) > 0


def _get_level_accuracy(level: int) -> float:
    """Return the relative accuracy of a limit of Newton's method at a precision `level` of at least 1."""
    return REFINEMENT_ACCURACIES[min(level, len(REFINEMENT_ACCURACIES)) - 1]


def _certify_points(solutions: SolutionCertifier, indices: IndexArray, accuracy: float) -> Mask:
    """Test the points at `indices` in doubles or else in Arb, and return which are certified."""
    certify_until_decided(
        (DOUBLE_STAGE, build_arb_stage(accuracy)),
        lambda _: indices[~solutions.is_proved[indices]],
        lambda undecided, _: solutions.points[undecided],
        solutions.certify_refined,
    )
    return solutions.is_proved[indices]
