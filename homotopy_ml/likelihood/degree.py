"""Compute the ML degree of a model, with the evidence that no critical point is missing."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from homotopy_ml.algebra.problem import Problem
from homotopy_ml.arithmetic.precision import to_exact_complex
from homotopy_ml.errors import validate_method
from homotopy_ml.groebner.membership import add_membership_conditions
from homotopy_ml.groebner.solution_set import DegenerateError
from homotopy_ml.likelihood.component_counts import count_by_component
from homotopy_ml.likelihood.count import ALGEBRA_METHOD, count_critical_points
from homotopy_ml.likelihood.critical_set import CriticalSet
from homotopy_ml.likelihood.direct_search import AUTO, METHODS, UPPER_BOUND_EVIDENCE, SearchOptions
from homotopy_ml.likelihood.result import ENDING_KEYS, PROVED, TESTED, UNKNOWN, DegreeResult
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.discrete import MasterModel
from homotopy_ml.models.lagrangian import create_empty_model_error
from homotopy_ml.runtime.budget import BudgetExceededError, CostLimit
from homotopy_ml.runtime.checkpoint import Checkpoint
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.solver.decomposition import Decomposition, decompose_variety
from homotopy_ml.solver.setup import load_kernels
from homotopy_ml.tracking.endgame.status import count_endings


def ml_degree(
    model: Model,
    *,
    method: str = AUTO,
    verify: bool = True,
    digits: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    progress: ProgressCallback = None,
) -> DegreeResult:
    """Count the regular points of a model that are critical for the likelihood of generic complex data.

    Parameters
    ----------
    model : Model
        The model, from a model class or from `load_model`.
    method : {"auto", "monodromy", "total-degree", "multihomogeneous", "polyhedral"}
        Monodromy, or the start system to use.
    verify : bool
        If False, no point is certified and no claim of completeness is made.
    digits : int, optional
        Track in mpmath with this many digits from the start. By default the precision is adaptive.
    seed : int, optional
        The seed of all random choices. The same seed gives the same result on any number of threads.
    threads : int, optional
        The number of threads. By default, one per available core.
    time_limit : float, optional
        After this many seconds, set-up and exact algebra included, the search stops. Its points are certified as a
        lower bound.
    checkpoint : str or path, optional
        A directory in which the run saves its work, and from which it resumes.
    scheduler : str or distributed.Client, optional
        A Dask client, or the address of a Dask scheduler.
    progress : callable, optional
        Called periodically with a line of text.

    Returns
    -------
    DegreeResult
        The degree, the critical points and the evidence. If points may be missing, `reason` says why.

    Raises
    ------
    InputError
        If an argument is invalid or the model is empty.
    HomotopyError
        If `time_limit` expires before any point is found.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> result = hml.ml_degree(hml.DiscreteModel(["1", "t", "t^2", "t^3"]), seed=1)
    >>> result.degree, result.certified, result.completeness
    (3, 3, 'proved')
    """
    require_model(model)
    validate_method(method, METHODS)
    batch_cache = None if checkpoint is None else Checkpoint(checkpoint, model.identity)
    if batch_cache and seed is None:
        seed = batch_cache.seed
    with (
        create_context(seed, threads, digits, progress, time_limit, scheduler, batch_cache) as context,
        ExitStack() as stack,
    ):
        load_kernels()
        context.start_clock(model.parse_seconds)
        options = SearchOptions(method, verify)
        if batch_cache:
            if batch_cache.other_release_archives:
                options = replace(options, iterate_stored_points=batch_cache.iterate_other_release_points)
            stack.enter_context(batch_cache.record_run(context.seed))
        problem, decomposition = build_problem(model, context)
        return compute_degree(model, problem, decomposition, context, options)


def build_problem(model: Model, context: Context) -> tuple[Problem, Decomposition | None]:
    """Return the critical point problem of `model`, and the decomposition of its variety if it is implicit.

    The codimension of the variety determines the number of Lagrange multipliers. Raises InputError if it is empty.
    """
    context.check_time_limit()
    variety = model.build_variety()
    if not variety:
        return model.build_problem(), None
    decomposition = decompose_variety(variety, context)
    if not decomposition:
        raise create_empty_model_error(on_simplex=bool(variety.poles))
    return model.build_problem(len(variety.ambient_equations) + decomposition.codimension), decomposition


def compute_degree(
    model: Model, problem: Problem, decomposition: Decomposition | None, context: Context, options: SearchOptions
) -> DegreeResult:
    """Return the ML degree of `model`, given the `problem` and `decomposition` from `build_problem`."""
    context.check_time_limit()
    if decomposition or (problem.unknowns and problem.has_critical_points()):
        result = _count_by_search(model, problem, decomposition, context, options)
    else:
        method = ALGEBRA_METHOD if options.method == AUTO else options.method
        result = _count_trivial_model(model, problem, context, method)
    return replace(
        result,
        paths=context.executor.path_count - context.executor.cached_row_count,
        seed=context.seed,
        seconds=context.elapsed_seconds,
    )


def _count_by_search(
    model: Model, problem: Problem, decomposition: Decomposition | None, context: Context, options: SearchOptions
) -> DegreeResult:
    if decomposition and decomposition.is_exact and problem.residual_equations and options.verify:
        budget = context.create_budget(CostLimit.MODERATE)
        with suppress(BudgetExceededError, DegenerateError):
            problem = add_membership_conditions(problem, decomposition.variety, context.seed, budget)
    count = count_critical_points(problem, decomposition, context, options)

    is_membership_proved = not decomposition or (
        decomposition.is_exact and (problem.membership_conditions or not problem.residual_equations)
    )
    if count.meets_upper_bound and is_membership_proved:
        completeness = PROVED
    elif count.evidence:
        completeness = TESTED
    else:
        completeness = UNKNOWN
    endings = None
    if count.path_statuses is not None:
        path_counts = count_endings(count.path_statuses, "failure")
        endings = {key: path_counts[key] for key in ENDING_KEYS}
    result = DegreeResult(
        solutions=CriticalSet(model, problem, to_exact_complex(count.data), count.points),
        certified=count.certified_count,
        completeness=completeness,
        evidence=count.evidence or "not verified",
        fibre=None if problem.fixed_parameters else count.fibre_size,
        method=count.method,
        endings=endings,
        reason=count.reason,
    )
    if not decomposition:
        return result
    with context.suspend_deadline():
        components = count_by_component(count, decomposition, context)
    return replace(
        result,
        components=components,
        lower_dimensions=decomposition.lower_dimensions,
        lowest_searched=decomposition.min_searched_dimension,
    )


def _count_trivial_model(model: Model, problem: Problem, context: Context, method: str) -> DegreeResult:
    """Return degree 1 for a model that is a single point, and degree 0 for one whose Hessian is always singular."""
    unknown_count = len(problem.unknowns)
    degree = 0 if unknown_count else 1
    completeness = PROVED
    if not unknown_count:
        evidence = "the model is a single point"
    elif problem.upper_bound == 0:
        evidence = UPPER_BOUND_EVIDENCE
    elif isinstance(model, MasterModel) and len(problem.data) == unknown_count:
        evidence = "the factors are independent, and points where their Jacobian drops rank do not count"
    else:
        completeness = TESTED
        evidence = "the Hessian is singular at a random critical point modulo a prime"
    data = to_exact_complex(context.sample_complex_normal(len(problem.data)))
    solutions = CriticalSet(model, problem, data, np.zeros((degree, unknown_count, 1), complex))
    return DegreeResult(solutions, degree, completeness, evidence, None if problem.fixed_parameters else 1, method)
