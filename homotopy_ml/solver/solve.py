"""The entry point for solving a system of equations, and the assembly of its result."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from homotopy_ml.algebra.equation_set import EquationSet
from homotopy_ml.array_types import ComplexArray, IndexArray, Mask
from homotopy_ml.errors import InputError, validate_method
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.solver.back_substitution import solve_by_back_substitution
from homotopy_ml.solver.decomposition import Decomposition, find_components
from homotopy_ml.solver.endpoints import TrackingProblem
from homotopy_ml.solver.isolated import COMPLETE_BY_PATHS, IsolatedRoots, find_isolated_roots
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.solver.result import ENDING_KEYS, SolveResult
from homotopy_ml.solver.row_reduction import reduce_dependent_equations
from homotopy_ml.solver.setup import load_kernels
from homotopy_ml.solver.verification import verify_roots
from homotopy_ml.start_systems.selection import START_SYSTEM_NAMES
from homotopy_ml.system_formats.dispatch import load_equation_set
from homotopy_ml.tracking.complex_time_homotopy import START_T
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.options import TrackerOptions

SOLVE_METHODS = ("auto", *START_SYSTEM_NAMES)
_MAX_SAMPLED_PATHS = 200
_NO_COUNT_REASON = (
    "the system is too large for an exact count, and the paths alone do not exclude"
    " a far root, a cluster or a component"
)


def solve(
    equations: Any,
    variables: Any = None,
    *,
    method: str = "auto",
    components: bool | None = None,
    keep_paths: bool = False,
    time_limit: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: ProgressCallback = None,
) -> SolveResult:
    """Compute all isolated complex roots of polynomial or rational equations, with their multiplicities.

    Parameters
    ----------
    equations : str, path, or sequence of str or SymPy expressions
        One equation per item, one text with all equations, the path of a file, or the result of `read_system`.
    variables : str or sequence, optional
        The unknowns, in the order of the coordinates. By default, all names in the equations, in natural order.
    method : {"auto", "total-degree", "multihomogeneous", "polyhedral"}
        The start system. "auto" selects the cheapest.
    components : bool, optional
        Whether to list the components of positive dimension. By default they are listed, unless the exact root count
        has failed and no path indicates one.
    keep_paths : bool
        Whether to sample up to 200 paths for `plot_roots`.
    time_limit : float, optional
        The time in seconds after which the search stops. The result then has the roots and the components that were
        found so far, and a `reason`. Compiling the kernels does not count.
    seed : int, optional
        The seed of all random choices. By default a random one, which the result records.
    threads : int, optional
        The number of threads. By default, one per available core.
    progress : callable, optional
        Called periodically with a line of text.

    Returns
    -------
    SolveResult
        The roots, of which the simple ones are certified. If the list may be incomplete, `reason` says why.

    Raises
    ------
    InputError
        If an argument is invalid, the equations have parameters, or the system exceeds a size limit.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> result = hml.solve(["x^2 + y^2 - 5", "x*y - 2"], seed=1)
    >>> result.real_points.round(12).tolist()
    [[-2.0, -1.0], [-1.0, -2.0], [1.0, 2.0], [2.0, 1.0]]
    """
    validate_method(method, SOLVE_METHODS)
    with create_context(seed, threads, None, progress, time_limit) as context:
        load_kernels()
        context.start_clock(0)
        equation_set = load_equation_set(equations, variables)
        if equation_set.data:
            names = ", ".join(equation_set.parameters)
            raise InputError(f"the parameters {names} need values: use SystemFamily, or the option --at")
        return solve_equation_set(equation_set, method, context, components, keep_paths)


def solve_equation_set(
    equation_set: EquationSet, method: str, context: Context, components: bool | None, keep_paths: bool
) -> SolveResult:
    """Solve equations without parameters. At the time limit, return the result so far."""
    try:
        target, roots, options = _find_roots(equation_set, method, context)
    except TimeLimitExceeded as error:
        return build_empty_result(equation_set.variables, str(error), context)
    return build_solve_result(equation_set.variables, target, roots, options, context, components, keep_paths)


def _find_roots(
    equation_set: EquationSet, method: str, context: Context
) -> tuple[TargetSystem | None, IsolatedRoots, EndgameOptions]:
    """Solve by back substitution if it applies, else directly, else row-reduced.

    The target is None after back substitution, which leaves no component to search for.
    """
    context.check_time_limit()
    unscaled_target = TargetSystem.from_equation_set(equation_set)
    context.check_time_limit()
    options = EndgameOptions.from_digits(unscaled_target.coefficient_digits)
    context.check_time_limit()
    roots = solve_by_back_substitution(unscaled_target, method, options, context)
    if roots is not None:
        return None, roots, options

    target = unscaled_target.scale_system()
    context.check_time_limit()
    roots = find_isolated_roots(target, method, options, context)
    if roots.is_complete or roots.interruption:
        return target, roots, options
    reduced_target = reduce_dependent_equations(unscaled_target)
    if reduced_target is None:
        return target, roots, options
    with suppress(InputError):  # its coefficients or its number of paths may exceed the limits
        reduced_target = reduced_target.scale_system()
        reduced_options = EndgameOptions.from_digits(reduced_target.coefficient_digits)
        reduced_roots = find_isolated_roots(reduced_target, method, reduced_options, context)
        if reduced_roots.is_complete:
            return reduced_target, reduced_roots, options
        roots = replace(roots, interruption=reduced_roots.interruption)
    return target, roots, options


def build_empty_result(variables: list[str], reason: str, context: Context) -> SolveResult:
    """Return the result of a run that stopped for `reason` before it found a root."""
    return SolveResult(
        variables,
        points=np.zeros((0, len(variables)), complex),
        multiplicities=np.zeros(0, int),
        real=np.zeros(0, bool),
        certified=np.zeros(0, bool),
        positive_dimensional=False,
        components=[],
        squared_up=False,
        method="none",
        paths=0,
        failed=0,
        endings=dict.fromkeys(ENDING_KEYS, 0),
        completeness=None,
        reason=reason,
        seed=context.seed,
        seconds=context.elapsed_seconds,
    )


def build_solve_result(
    variables: list[str],
    target: TargetSystem | None,
    roots: IsolatedRoots,
    options: EndgameOptions,
    context: Context,
    components: bool | None,
    keep_paths: bool,
) -> SolveResult:
    """Verify `roots`, find the components of `target` unless it is None, and assemble the result."""
    roots = verify_roots(roots, options, context)
    decomposition = None
    if target and _needs_decomposition(target, roots, components):
        decomposition = find_components(target, _list_component_dimensions(target, roots), options, context)
    found_components = decomposition.components if decomposition else []
    has_no_components = decomposition is not None and _has_no_components(decomposition)

    endings = roots.endings.copy()
    reasons = []
    if has_no_components and roots.is_known_infinite:
        reasons.append("there is a component, which the search did not find")
    elif has_no_components or roots.is_known_finite:
        # These endpoints appeared not to be isolated, but there is no component that contains them.
        endings["failed"] += endings.pop("component", 0)
    reasons += _list_root_reasons(roots, endings)
    failed_path_count = endings["failed"]
    if decomposition:
        reasons += _list_component_reasons(decomposition)
        failed_path_count += decomposition.unresolved_path_count

    path_samples = None
    if keep_paths and roots.problem and not roots.interruption:
        with context.suspend_deadline():  # the number of steps is bounded
            path_samples = _sample_paths(roots.problem)

    in_range_indices = np.flatnonzero(np.isfinite(roots.values).all(axis=1))
    omitted_count = len(roots.values) - len(in_range_indices)
    if omitted_count:
        reasons.append(
            f"{omitted_count:,} of {len(roots.values):,} roots are omitted because a coordinate is beyond the range of"
            " doubles (1e-308 to 1e308); rescale the unknowns"
        )
    points = roots.values + 0j  # the sum has no negative zeros
    order = in_range_indices[_compute_display_order(points[in_range_indices], roots.is_real[in_range_indices])]
    return SolveResult(
        variables,
        points[order],
        roots.multiplicities[order],
        roots.is_real[order],
        roots.is_certified[order],
        positive_dimensional=bool(roots.is_known_infinite or endings["component"] or found_components),
        components=found_components,
        squared_up=bool(roots.problem and roots.problem.target.residual_equations),
        method=roots.method,
        paths=endings.total(),
        failed=failed_path_count,
        endings={key: endings[key] for key in ENDING_KEYS},
        completeness=None if reasons else roots.completeness,
        reason="; ".join(reasons) or None,
        seed=context.seed,
        seconds=context.elapsed_seconds,
        path_samples=path_samples,
    )


def _needs_decomposition(target: TargetSystem, roots: IsolatedRoots, requested: bool | None) -> bool:
    """Return False if no component exists, or if `roots` is incomplete and nothing indicates or requests one.

    `requested` is the argument `components` of `solve`.
    """
    if requested is False or roots.interruption or roots.is_known_finite or target.has_constant_equation():
        return False
    # Every solution is a limit of isolated roots of systems in the family of a start system. So no component exists
    # if every path ends at a regular root.
    if roots.completeness == COMPLETE_BY_PATHS and roots.endings.total():
        return False
    return bool(requested or roots.completeness or roots.is_known_infinite or roots.endings["component"])


def _list_component_dimensions(target: TargetSystem, roots: IsolatedRoots) -> range:
    """Return the positive dimensions that a component can have, in descending order."""
    unknown_count = len(target.unknowns)
    inverse_count = unknown_count - target.user_variable_count
    if roots.dimension:
        max_dimension = roots.dimension
    elif len(target.equations) > inverse_count:
        # Only the zero ideal vanishes on the whole space.
        max_dimension = target.user_variable_count - 1
    else:
        max_dimension = target.user_variable_count
    # No fibre of a polynomial map has a smaller dimension than the generic one.
    min_dimension = max(unknown_count - target.jacobian_rank, 1)
    return range(max_dimension, min_dimension - 1, -1)


def _has_no_components(decomposition: Decomposition) -> bool:
    """Return whether every dimension was searched to the end without finding a component."""
    if decomposition.interruption:
        return False
    return not any(part.components or part.unresolved_path_count or part.is_skipped for part in decomposition.parts)


def _list_root_reasons(roots: IsolatedRoots, endings: Counter[str]) -> list[str]:
    """Return the reasons why isolated roots may be missing."""
    if roots.interruption:
        return [roots.interruption]
    reasons = []
    if roots.mismatch:
        reasons.append(roots.mismatch)
    elif not roots.completeness:
        reasons.append(_NO_COUNT_REASON)
    if endings["failed"]:
        reasons.append(f"{endings['failed']:,} of {endings.total():,} paths failed, so roots may be missing")
    return reasons


def _list_component_reasons(decomposition: Decomposition) -> list[str]:
    """Return the reasons why components may be missing or wrong."""
    reasons = []
    if decomposition.interruption:
        reasons.append(f"the search for components {decomposition.interruption}")
    if decomposition.unresolved_path_count:
        reasons.append(f"{decomposition.unresolved_path_count:,} paths failed in the search for components")
    dimensions = ", ".join(str(part.dimension) for part in decomposition.parts if part.is_skipped)
    if dimensions:
        reasons.append(f"components of dimension {dimensions} need too many paths to find")
    dimensions = ", ".join(
        str(part.dimension) for part in decomposition.parts if not (part.is_exact or part.is_skipped)
    )
    if dimensions:
        reasons.append(
            f"components of dimension {dimensions} are too large to decompose exactly,"
            " so close ones may be merged and nearly reducible ones split"
        )
    return reasons


def _compute_display_order(points: ComplexArray, is_real: Mask) -> IndexArray:
    """Return the permutation that puts the real points first, and sorts each group lexicographically."""
    # The keys are in single precision, so that rounding errors do not decide the order.
    keys = np.ascontiguousarray(points).view(float).clip(-1e38, 1e38).astype(np.float32)
    return np.lexsort([points[:, 0].real, *keys.T[::-1], ~is_real])


def _sample_paths(problem: TrackingProblem) -> ComplexArray:
    """Return samples of some paths, of shape (paths, times, variables). They are NaN after a tracking failure."""
    stride = -(-len(problem.start_points) // _MAX_SAMPLED_PATHS)
    points = problem.start_points[::stride]
    times = [*np.linspace(START_T, 0.04, 160), *np.geomspace(0.035, 1e-7, 80)]
    samples = [points[..., 0]]
    for start_t, end_t in pairwise(times):
        results = problem.homotopy.track_paths(
            points, start_t, end_t, TrackerOptions(max_precision_level=1, max_steps=200)
        )
        points = np.where(results.success[:, None, None], results.points, np.nan)
        samples.append(points[..., 0])
    return problem.target.unscale_points(np.stack(samples, axis=1))
