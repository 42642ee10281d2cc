"""Find all critical points for random data: directly, or by a homotopy from a model with generic coefficients.

The size of a rational coefficient is measured in digits, as log10 of its height.
"""

from dataclasses import replace

import numpy as np

from homotopy_ml.algebra.problem import MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS, Problem, ProblemTemplate
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.likelihood.direct_search import CriticalPointSolver, GenericSolutions, SearchOptions
from homotopy_ml.monodromy.witness_set import WitnessSet, compute_linear_slice
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.decomposition import Decomposition
from homotopy_ml.solver.specialization import (
    FINEST_RESOLUTION,
    MAX_COEFFICIENT_DIGITS,
    get_endgame_digits,
    specialize_solutions,
)
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

# With larger coefficients, monodromy loops can miss points, so the trace test always runs.
_MAX_UNVERIFIED_DIGITS = 2
# With larger coefficients, the search starts from a model with generic coefficients.
MAX_DIRECT_DIGITS = 5
# The value of `max_edges_no_progress` for a search that has a fallback.
FALLBACK_EDGE_LIMIT = 8


def find_generic_solutions(
    problem: Problem, context: Context, options: SearchOptions, decomposition: Decomposition | None = None
) -> GenericSolutions:
    """Find the critical points directly if the coefficients are small, with generic coefficients as the fallback.

    `problem` must have an unknown. With constraints it needs their `decomposition`, and without it must have a
    critical point. The choice of method affects only the cost, since each derives its precision from the problem.
    """
    if problem.log10_height <= max(1, MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS / problem.degree):
        direct_options = options
        if problem.log10_height > _MAX_UNVERIFIED_DIGITS:
            direct_options = replace(options, verify=True, max_edges_no_progress=FALLBACK_EDGE_LIMIT)
        solutions = search_directly(problem, context, direct_options, decomposition)
        if solutions:
            allows_fallback = problem.log10_height and direct_options.verify and not options.limit_trace_test
            is_final = solutions.evidence or solutions.timeout_reason or not allows_fallback
            if is_final or options.is_count_known(len(solutions.points)):
                return solutions
    return search_from_generic_coefficients(problem, context, options)


def search_directly(
    problem: Problem, context: Context, options: SearchOptions, decomposition: Decomposition | None
) -> GenericSolutions | None:
    """Solve with the problem's own coefficients. Return None if they are too large, or if no witness set was found."""
    if problem.log10_height > MAX_DIRECT_DIGITS:
        return None
    witness_set = decomposition.get_witness_set() if decomposition else None
    if decomposition and witness_set is None:
        return None
    return CriticalPointSolver(problem, context, options, witness_set).find_solutions()


def search_from_generic_coefficients(problem: Problem, context: Context, options: SearchOptions) -> GenericSolutions:
    """Solve by a coefficient homotopy, trying each template of `problem` until the solution set is complete."""
    digit_threshold = min(MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS / problem.degree, _MAX_UNVERIFIED_DIGITS)
    if problem.log10_height <= digit_threshold:
        digit_threshold = 0
    generic_options = replace(options, verify=True, expected_count=None, is_count_known=SearchOptions.is_count_known)
    # The fewer coefficients are made generic, the fewer excess paths the specialization has.
    for template in sorted(problem.templates, key=lambda template: len(template.find_constants(digit_threshold))):
        solutions = _solve_by_specialization(problem, template, context, generic_options, digit_threshold)
        if options.expected_count is None:
            is_complete = bool(solutions.evidence)
        else:
            is_complete = len(solutions.points) == options.expected_count
        if is_complete or options.limit_trace_test:
            break
    return solutions


def _solve_by_specialization(
    problem: Problem, template: ProblemTemplate, context: Context, options: SearchOptions, digit_threshold: float
) -> GenericSolutions:
    """Solve with random values for the coefficients above `digit_threshold`, and track to their true values."""
    large_coefficients = template.find_constants(digit_threshold)
    # On the unit circle, no power of a coefficient is small enough to make a point hard to find.
    generic_values = context.sample_unit_circle(len(large_coefficients))
    generic_problem = template.instantiate(
        dict(zip(large_coefficients, map(problem.graph.make_complex, generic_values)))
    )
    generic_problem = replace(generic_problem, degree_override=problem.degree)
    generic_options = replace(options, max_edges_no_progress=FALLBACK_EDGE_LIMIT) if digit_threshold else options
    generic = _find_all_solutions(generic_problem, context, generic_options)
    if generic.timeout_reason:
        # The points of a model with other coefficients are not a lower bound for `problem`.
        raise TimeLimitExceeded(generic.timeout_reason)
    if digit_threshold and not (generic.evidence or options.limit_trace_test):
        return _solve_by_specialization(problem, template, context, options, digit_threshold=0)

    family = ParameterHomotopy(problem.system, context, FINEST_RESOLUTION)
    value_pairs = {
        coefficient: (generic_value, (coefficient.value, 0))
        for coefficient, generic_value in zip(large_coefficients, generic_values)
    }
    digits = get_endgame_digits(problem)
    specialized = specialize_solutions(
        template, value_pairs, generic.points, family, generic.data[:, None], digits, options.limit_precision
    )
    point_count = len(specialized.points)
    path_statuses = None
    if generic.path_statuses is not None:
        # A path with a regular endpoint continues in the specialization, and gets its status there.
        final_statuses = generic.path_statuses[generic.path_statuses != PathStatus.REGULAR]
        path_statuses = np.concatenate([final_statuses, specialized.statuses])
    may_exceed_resolution = digits > MAX_COEFFICIENT_DIGITS and point_count < len(generic.points)
    may_have_lost_points = specialized.failed_path_count > 0 or may_exceed_resolution
    evidence = None
    if (generic.evidence and not may_have_lost_points) or point_count == problem.upper_bound:
        evidence = "every path from a complete set for generic coefficients is accounted for"
    fibre_size = int(specialized.fibre_sizes.max(initial=1))
    return GenericSolutions(
        family, generic.data, specialized.points, fibre_size, generic.method, evidence, path_statuses
    )


def _find_all_solutions(problem: Problem, context: Context, options: SearchOptions) -> GenericSolutions:
    """Find every solution of the square system, including those with equal images and those outside the model.

    Any of them can become a distinct critical point when the coefficients change.
    """
    if not problem.multiplier_count:
        unprojected_problem = replace(
            problem, coordinates=problem.unknowns, separating_functions=None, trace_functions=None
        )
        return CriticalPointSolver(unprojected_problem, context, options, None).find_solutions()
    variety = Variety(problem.variables, problem.equations[-problem.multiplier_count :], [], problem.poles)
    witness_set = WitnessSet(compute_linear_slice(variety, 0, context))
    return CriticalPointSolver(replace(problem, residual_equations=()), context, options, witness_set).find_solutions()
