"""Verify the codimension and the reducedness that a certificate claims for a model given by equations."""

from collections.abc import Callable

from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.errors import HomotopyError
from homotopy_ml.groebner.membership import add_membership_conditions
from homotopy_ml.groebner.solution_set import DegenerateError
from homotopy_ml.groebner.variety import iterate_components
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget

# The limit on the estimated cost of the exact check.
_BUDGET_SECONDS = 300.0


class ModelClaimError(HomotopyError):
    """The number of multipliers is wrong for the model, or could not be verified."""


def verify_model_claims(
    problem: Problem, variety: Variety, seed: int, progress: Callable[[str], None] | None = None
) -> Problem:
    """Check that the multipliers of `problem` match the codimension of `variety`, modulo a prime drawn from `seed`.

    Returns `problem` with the membership conditions, which prove that a certified point satisfies every equation.
    """

    def report_progress() -> None:
        if progress:
            progress("Checking the codimension of the model")

    codimension = problem.multiplier_count - len(variety.ambient_equations)
    # With at most one equation, a regular point already proves the codimension.
    if len(variety.equations) <= 1:
        return problem
    budget = WorkBudget(_BUDGET_SECONDS, report_progress)
    try:
        components_by_dimension = iterate_components(variety, seed, budget)
        top_components = next((components for _, components in components_by_dimension if components), None)
        if top_components is None:
            raise ModelClaimError("the model is empty")
        actual_codimension = variety.ambient_dimension - top_components[0].dimension
        if actual_codimension != codimension:
            raise ModelClaimError(f"the model has codimension {actual_codimension}, and not {codimension}")
        if any(component.multiplicity > 1 for component in top_components):
            raise ModelClaimError("the equations of the model are not reduced")
        if not problem.residual_equations:
            return problem
        return add_membership_conditions(problem, variety, seed, budget)
    except (BudgetExceededError, DegenerateError):
        raise ModelClaimError(
            "the equations of the model are too large for an exact check of its codimension"
        ) from None
