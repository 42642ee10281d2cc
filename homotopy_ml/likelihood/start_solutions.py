"""Start solutions for parameter homotopies: a model's critical points for generic data, cached on disk."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from homotopy_ml.algebra.problem import Problem
from homotopy_ml.arithmetic.jit.compiler import get_cache_directory
from homotopy_ml.array_types import (
    ComplexArray,
    ExpansionArray,
)
from homotopy_ml.errors import InputError
from homotopy_ml.likelihood.degree import build_problem, compute_degree
from homotopy_ml.likelihood.direct_search import AUTO, SearchOptions
from homotopy_ml.likelihood.regularity import Regularity, analyze_regularity
from homotopy_ml.models.base import Model
from homotopy_ml.runtime.context import Context
from homotopy_ml.storage import ARCHIVE_READ_ERRORS, write_atomically
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.version import __version__

_CACHE_FORMAT_VERSION = 4
# Cached points are rejected if Newton's method moves them by more than these tolerances.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class StartSolutions:
    """The critical points of `problem` for the generic complex `data`.

    Attributes:
        points: The solutions, of shape (solutions, unknowns, terms).
        regularity: Whether the maximum must be a critical point.
        is_one_to_one: Whether a generic point of the model has only one parameter vector.
        incomplete_reason: Why solutions may be missing, or None if `points` is complete.
        has_membership_conditions: Whether `add_membership_conditions` succeeds for `problem` with seed 0.
    """

    problem: Problem
    data: ComplexArray
    points: ExpansionArray
    regularity: Regularity
    is_one_to_one: bool
    incomplete_reason: str | None = None
    has_membership_conditions: bool = False


def load_start_solutions(model: Model, context: Context, require_trace_test: bool = False) -> StartSolutions:
    """Read the start solutions of `model` from the cache, or compute and store them.

    They are computed with seed 0 for every seed of `context`, so that no result depends on the state of the cache.
    Without regularity no maximum is reported as global, so the trace test is limited unless `require_trace_test`.
    Raises TimeLimitExceeded if the time limit expires first.
    """

    def limits_trace_test(regularity: Regularity) -> bool:
        return not (require_trace_test or regularity.evidence)

    for is_limited in (False, True):
        cached_solutions = _read_cache_file(_compute_key(model, is_limited), model, context.copy_with_seed(0))
        if cached_solutions and limits_trace_test(cached_solutions.regularity) == is_limited:
            return cached_solutions

    solutions = _compute_start_solutions(model, context.copy_with_seed(0), limits_trace_test)
    is_limited = limits_trace_test(solutions.regularity)
    if is_limited or not solutions.incomplete_reason:
        with suppress(OSError, InputError):  # a failed write only costs a recomputation
            _write_cache_file(_compute_key(model, is_limited), solutions)
    return solutions


def _compute_key(model: Model, limits_trace_test: bool) -> str:
    identity = json.dumps([_CACHE_FORMAT_VERSION, __version__, model.identity, limits_trace_test], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()


def _get_cache_path(key: str) -> Path | None:
    """Return the path of the file for `key`, or None if there is no cache directory."""
    kernel_directory = get_cache_directory()
    return kernel_directory.parent / "start-sets" / f"{key[:32]}.npz" if kernel_directory else None


def _compute_start_solutions(
    model: Model, context: Context, limits_trace_test: Callable[[Regularity], bool]
) -> StartSolutions:
    problem, decomposition = build_problem(model, context)
    regularity = analyze_regularity(model, problem, decomposition, context)
    options = SearchOptions(AUTO, verify=True, limit_trace_test=limits_trace_test(regularity))
    count = compute_degree(model, problem, decomposition, context, options)
    if count.reason:
        context.check_time_limit()  # an interrupted count must not be stored
    generic_solutions = count.solutions
    return StartSolutions(
        # Rebuild the problem as `_read_cache_file` does, so that sums are rounded in the same order.
        model.build_problem(problem.multiplier_count),
        generic_solutions.data,
        generic_solutions.solutions,
        regularity,
        is_one_to_one=count.fibre == 1,
        incomplete_reason=count.reason,
        has_membership_conditions=generic_solutions.problem.membership_conditions is not None,
    )


def _write_cache_file(key: str, solutions: StartSolutions) -> None:
    path = _get_cache_path(key)
    if path is None:
        return
    path.parent.mkdir(exist_ok=True)
    metadata = {
        "key": key,
        "multipliers": solutions.problem.multiplier_count,
        "evidence": solutions.regularity.evidence,
        "one_to_one": solutions.is_one_to_one,
        "incomplete_reason": solutions.incomplete_reason,
        "membership": solutions.has_membership_conditions,
        "singular": [[x.as_integer_ratio() for x in point] for point in solutions.regularity.singular_points],
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, notes=json.dumps(metadata), data=solutions.data, points=solutions.points)


def _read_cache_file(key: str, model: Model, context: Context) -> StartSolutions | None:
    """Return the cached solutions, or None if the file is missing, corrupt or stale.

    The archive's checksums detect corruption, and Newton's method detects points that do not solve the equations.
    """
    path = _get_cache_path(key)
    if path is None:
        return None
    try:
        with path.open("rb") as file, np.load(file) as archive:
            metadata = json.loads(str(archive["notes"]))
            data = archive["data"]
            points = archive["points"]
            singular_points = [[Fraction(*ratio) for ratio in point] for point in metadata["singular"]]
            regularity = Regularity(metadata["evidence"], singular_points)
            multiplier_count = metadata["multipliers"]
            is_one_to_one = metadata["one_to_one"]
            incomplete_reason = metadata["incomplete_reason"]
            has_membership_conditions = metadata["membership"]
            if metadata["key"] != key:
                return None
    except ARCHIVE_READ_ERRORS:
        return None
    problem = model.build_problem(multiplier_count)
    if data.shape != (len(problem.data),) or points.shape[1:2] != (len(problem.unknowns),):
        return None
    if points.size:
        refined = ParameterHomotopy(problem.system, context).refine_points(points, data[:, None], TrackerOptions())
        if not refined.success.all():
            return None
        if not np.allclose(refined.points[..., 0], points[..., 0], _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE):
            return None
    return StartSolutions(
        problem, data, points, regularity, is_one_to_one, incomplete_reason, has_membership_conditions
    )
