"""Track all paths of a start system through the endgame, with retries, and classify every endpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from homotopy_ml.arithmetic.precision import concatenate_expansions
from homotopy_ml.array_types import ExpansionArray, IndexArray, IntegerArray
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.duplicates import find_representatives
from homotopy_ml.tracking.endgame.acceptance import accept_well_conditioned
from homotopy_ml.tracking.endgame.monitors import Monitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.endgame.tracker import EndgameTracker
from homotopy_ml.tracking.options import TrackerOptions, build_retry_schedule
from homotopy_ml.tracking.parameter_homotopy import Endpoints, ParameterHomotopy
from homotopy_ml.tracking.sensitivity import estimate_sensitivity

_PATHS_PER_BATCH = 4096


@dataclass(frozen=True)
class TrackingAttempt:
    """One formulation of a set of paths, with its tracker options.

    `get_start_points` maps path indices to points at t = 1, and `convert_endpoints` maps endpoints to the unknowns of
    the target system. A path that ends with one of the `inconclusive_statuses` counts as failed.
    """

    homotopy: ComplexTimeHomotopy
    monitor: Monitor
    get_start_points: Callable[[IndexArray], ExpansionArray]
    convert_endpoints: Callable[[ExpansionArray], ExpansionArray]
    tracker_options: TrackerOptions
    inconclusive_statuses: tuple[PathStatus, ...] = ()


class ClassifiedPaths(NamedTuple):
    """The distinct regular endpoints that satisfy the nonzero conditions, and the `PathStatus` of each path.

    `image_representatives` holds, for each endpoint, the index of the first endpoint with the same image.
    If `has_tracking_failure`, some path stopped for lack of precision or of steps, and may lead to a solution.
    """

    endpoints: Endpoints
    image_representatives: IndexArray
    statuses: IntegerArray
    has_tracking_failure: bool


def track_and_classify_paths(
    attempts: Sequence[TrackingAttempt],
    path_count: int,
    family: ParameterHomotopy,
    data: ExpansionArray,
    options: EndgameOptions,
) -> ClassifiedPaths:
    """Track `path_count` paths to their endpoints.

    All `attempts` describe the same paths, which end at solutions of `family` for `data`. A path that fails in one
    attempt is restarted in the next.
    """
    family.context.activity = f"Tracking {path_count:,} start points"
    statuses, points, has_tracking_failure = _run_attempts(attempts, np.arange(path_count), family, options)
    indices = np.flatnonzero(statuses == PathStatus.REGULAR)
    schedules = [build_retry_schedule(attempt.tracker_options)[1:] for attempt in attempts]
    for retry_options in [*zip(*schedules), None]:
        refined = family.refine_points(points, data, TrackerOptions())
        statuses[indices[~refined.success]] = PathStatus.FAILED
        indices = indices[refined.success]
        points = refined.points[refined.success]
        errors = refined.errors[refined.success]
        representatives = find_representatives(family, family.system.unknowns, points, data)
        is_duplicate = representatives != np.arange(len(representatives))
        if retry_options is None or not is_duplicate.any():
            break
        # A regular solution is the endpoint of only one path, so one of these paths jumped or was refined too early.
        needs_retry = np.isin(representatives, representatives[is_duplicate])
        retried = indices[needs_retry]
        attempts = [replace(attempt, tracker_options=tighter) for attempt, tighter in zip(attempts, retry_options)]
        statuses[retried], retried_points, has_failed_retry = _run_attempts(
            attempts, retried, family, replace(options, refine_early=False)
        )
        has_tracking_failure |= has_failed_retry
        indices = np.concatenate([indices[~needs_retry], retried[statuses[retried] == PathStatus.REGULAR]])
        points = concatenate_expansions([points[~needs_retry], retried_points])
    statuses[indices[is_duplicate]] = PathStatus.FAILED
    indices = indices[~is_duplicate]
    points = points[~is_duplicate]
    endpoints = family.validate_and_hash_endpoints(points, errors[~is_duplicate], data)
    rejected = np.setdiff1d(np.arange(len(indices)), endpoints.path_indices)
    statuses[indices[rejected]] = _classify_rejected_points(family, points[rejected], data)
    image_representatives = find_representatives(family, family.system.image, endpoints.points, data)
    is_repeated = image_representatives != np.arange(len(image_representatives))
    statuses[indices[endpoints.path_indices[is_repeated]]] = PathStatus.REPEATED_IMAGE
    return ClassifiedPaths(endpoints, image_representatives, statuses, has_tracking_failure)


def _run_attempts(
    attempts: Sequence[TrackingAttempt], paths: IndexArray, family: ParameterHomotopy, options: EndgameOptions
) -> tuple[IntegerArray, ExpansionArray, bool]:
    """Return the status of each of `paths`, the endpoints of the regular ones in order, and whether tracking failed."""
    statuses = np.empty(len(paths), np.int8)
    row_batches = []
    endpoint_batches = []
    has_tracking_failure = False
    for pending in np.split(np.arange(len(paths)), range(_PATHS_PER_BATCH, len(paths), _PATHS_PER_BATCH)):
        for attempt in attempts:
            result = EndgameTracker(
                attempt.homotopy,
                attempt.get_start_points(paths[pending]),
                1.0,
                attempt.monitor,
                partial(accept_well_conditioned, attempt.homotopy),
                options,
                attempt.tracker_options,
                family.context.create_budget(inf),
            ).track_paths()
            has_tracking_failure |= bool(result.has_tracking_failure.any())
            is_regular = result.statuses == PathStatus.REGULAR
            row_batches.append(pending[is_regular])
            endpoint_batches.append(attempt.convert_endpoints(result.points[is_regular]))
            is_inconclusive = np.isin(result.statuses, attempt.inconclusive_statuses)
            statuses[pending] = np.where(is_inconclusive, PathStatus.FAILED, result.statuses)
            pending = pending[statuses[pending] == PathStatus.FAILED]
            if not len(pending):
                break
    order = np.argsort(np.concatenate(row_batches))
    return statuses, concatenate_expansions(endpoint_batches)[order], has_tracking_failure


def _classify_rejected_points(family: ParameterHomotopy, points: ExpansionArray, data: ExpansionArray) -> IntegerArray:
    """Return the status of each point that failed validation.

    A point that cannot be refined has not been shown to violate a nonzero condition, so its path counts as failed.
    """
    system = family.system
    is_refined = family.refine_points(points, data, TrackerOptions(endpoint_tolerance=family.resolution / 100)).success
    _, sensitivity = estimate_sensitivity(family.monitor_tape, points, 1e-8, relative=False)
    pole_sensitivity = sensitivity[:, len(system.image) : len(system.image) + len(system.poles)]
    is_at_pole = (pole_sensitivity > 0.1).any(axis=1)
    return np.select(
        [~family.satisfies_residual_equations(points), ~is_refined, is_at_pole],
        [PathStatus.EXCESS_SOLUTION, PathStatus.FAILED, PathStatus.AT_POLE],
        PathStatus.SINGULAR,
    )
