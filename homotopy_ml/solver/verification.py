"""Establish by exact algebra what a complete list of roots asserts beyond its enclosures, or recompute the list."""

from dataclasses import replace

from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.equalities import find_unproved_equality
from homotopy_ml.solver.isolated import IsolatedRoots, solve_by_algebra, solve_tracking_problem
from homotopy_ml.solver.root_count import ExactRootCount
from homotopy_ml.tracking.endgame.options import EndgameOptions

# If exact algebra is slow, roots are first refined as if coefficients had this many digits.
_MAX_DIGITS = 100


def verify_roots(roots: IsolatedRoots, options: EndgameOptions, context: Context) -> IsolatedRoots:
    """Return `roots` if every equality holds exactly, or else the roots from exact algebra, or else set `mismatch`.

    At the time limit, return the certified roots with `interruption` set.
    """
    try:
        return _verify_or_recompute(roots, options, context)
    except TimeLimitExceeded as error:
        return roots.mark_interrupted(str(error))


def _verify_or_recompute(roots: IsolatedRoots, options: EndgameOptions, context: Context) -> IsolatedRoots:
    exact_count = roots.exact_count
    if exact_count is None or roots.is_exact or not roots.is_complete or not len(roots.points):
        return roots
    mismatch = _find_unproved_claim(roots, exact_count, options, context)
    if mismatch is None:
        return roots
    exact_count.compute_required_count()
    can_refine = options.coefficient_digits < _MAX_DIGITS
    if roots.problem and can_refine and exact_count.estimate_solve_cost() > CostLimit.SHORT:
        # `coefficient_digits` sets the accuracy of a coordinate near zero, and retracking is cheaper than algebra.
        options = replace(options, coefficient_digits=_MAX_DIGITS)
        refined_roots = solve_tracking_problem(
            replace(roots.problem, options=options), roots.method, exact_count, context
        )
        if refined_roots.is_complete:
            return _verify_or_recompute(refined_roots, options, context)
    return solve_by_algebra(replace(roots, mismatch=mismatch), exact_count, CostLimit.EXHAUSTIVE, context)


def _find_unproved_claim(
    roots: IsolatedRoots, exact_count: ExactRootCount, options: EndgameOptions, context: Context
) -> str | None:
    """Describe a property of `roots` that could not be established exactly, or return None."""
    if roots.has_undecided_enclosure:
        return "an enclosure does not show whether a coordinate is zero or real"
    if not _are_residual_equations_exact(roots, exact_count, options, context):
        return "the equations beyond the number of unknowns were shown to hold only numerically"
    # The scaled coordinates are in the range of doubles, even where the user's are not.
    values = roots.points[:, : exact_count.target.user_variable_count, 0]
    algebra_budget = context.create_budget(options.required_count_cost_limit)
    return find_unproved_equality(exact_count, values, roots.multiplicities, roots.is_real, algebra_budget)


def _are_residual_equations_exact(
    roots: IsolatedRoots, exact_count: ExactRootCount, options: EndgameOptions, context: Context
) -> bool:
    """Return whether the residual equations are proved to hold exactly at `roots`.

    The count of the full system proves this only if no root of the squared-up system was missed. Otherwise an
    endpoint that nearly satisfies the residual equations could be counted in place of a missed root.
    """
    endpoint_count = roots.endings["regular"] + roots.endings["singular"] + roots.endings["elsewhere"]
    if not exact_count.target.residual_equations or endpoint_count == roots.endings.total():
        return True
    # If this count fails, the roots are recomputed by algebra, so it is worth a fraction of that cost.
    cost_limit = min(exact_count.estimate_solve_cost() / 4, options.required_count_cost_limit)
    square_system = exact_count.target.drop_residual_equations()
    square_count = ExactRootCount(square_system, replace(options, required_count_cost_limit=cost_limit), context)
    square_count.compute_required_count()
    return square_count.count == endpoint_count
