"""Fit a linear concentration model with an affine `domain`, by a search over the faces of that polyhedron.

The log-likelihood is concave. If a maximum on the affine hull of a face violates some inequalities, then the maximum on
the face lies on the hyperplane of one of those. The search can be exponential, so it is limited to a few faces.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import Graph, Rational
from homotopy_ml.arithmetic.conversions import count_bits, to_arb, to_mpf, use_precision
from homotopy_ml.data import Sample
from homotopy_ml.fitting.estimate import Estimate, HighPrecisionEstimate
from homotopy_ml.fitting.exact_matrices import compute_echelon_form
from homotopy_ml.fitting.exponential.gaussian.affine_space import (
    LinearConcentration,
    SparseVector,
    combine_linearly,
    extract_affine_forms,
    get_linear_concentration,
)
from homotopy_ml.fitting.exponential.gaussian.fit import fit_if_feasible, round_to_double
from homotopy_ml.fitting.exponential.gaussian.precise_log_det import DeterminantProblem
from homotopy_ml.fitting.observations import GaussianObservations, Observations
from homotopy_ml.fitting.refinement import get_working_precision
from homotopy_ml.fitting.sample_moments import get_exact_scatter
from homotopy_ml.models.domain import parse_domain

_MAX_FACES = 32
# The digits to which the maxima of the faces are tested and compared.
_COMPARISON_DIGITS = 100


class _FaceMaximum(NamedTuple):
    """A feasible maximum on the affine hull of a face, which `substitution` parametrises."""

    objective: Fraction
    estimate: Estimate
    substitution: dict[str, SparseVector]
    parameters: dict[str, Fraction]


def fit_constrained_concentration(observations: Observations) -> Estimate | None:
    """Return the global maximum, or None for any other kind of model or if the search is inconclusive."""
    if not isinstance(observations, GaussianObservations):
        return None
    model = observations.model
    if not model.domain:
        return None
    space = get_linear_concentration(model)
    if space is None:
        return None
    domain = parse_domain(model.domain, space.parameter_names, Graph())
    inequalities = extract_affine_forms(domain.nonnegative)
    equations = extract_affine_forms(domain.zero)
    if inequalities is None or equations is None:
        return None
    maximum = _search_faces(space, observations.sample, equations, inequalities)
    if maximum is None:
        return None
    is_on_boundary = any(_evaluate_form(form, maximum.parameters) == 0 for form in inequalities)
    if not (is_on_boundary or equations):
        return maximum.estimate

    def refine_estimate(digits: int) -> HighPrecisionEstimate | None:
        refined = maximum.estimate.compute_digits(digits)
        if refined is None:
            return None
        context = get_working_precision(digits).context
        parameters = _expand_parameters(maximum.substitution, refined)
        return HighPrecisionEstimate(
            refined.point, {name: to_mpf(value, context) for name, value in parameters.items()}
        )

    affine_hull = space.substitute_parameters(_solve_equations(equations, space.parameter_names) or {})
    return Estimate(
        maximum.estimate.point,
        {name: round_to_double(value) for name, value in maximum.parameters.items()},
        len(affine_hull.get_chart(np.ones(space.size)).directions),
        maximum.estimate.method,
        evidence="the log-likelihood is concave, and its maxima on the faces of the domain were compared",
        on_boundary=is_on_boundary,
        compute_digits=refine_estimate,
    )


def _search_faces(
    space: LinearConcentration, sample: Sample, equations: list[SparseVector], inequalities: list[SparseVector]
) -> _FaceMaximum | None:
    """Search the active sets breadth first. Return the best feasible maximum, or None if that is inconclusive."""
    chart = space.model_chart
    problem = DeterminantProblem(chart.constant, chart.directions, get_exact_scatter(sample, space.mean))
    active_sets = [frozenset[int]()]
    candidates = []
    for active_set in active_sets:  # the list grows during the loop
        if len(active_sets) > _MAX_FACES:
            return None
        face_equations = [*equations, *(inequalities[index] for index in active_set)]
        substitution = _solve_equations(face_equations, space.parameter_names)
        if substitution is None:
            continue
        estimate = fit_if_feasible(space.substitute_parameters(substitution), sample)
        if estimate is None:
            continue
        refined = estimate.compute_digits(_COMPARISON_DIGITS)
        if refined is None:
            return None
        parameters = _expand_parameters(substitution, refined)
        violated = [index for index, form in enumerate(inequalities) if _evaluate_form(form, parameters) < 0]
        active_sets += [active_set | {index} for index in violated if active_set | {index} not in active_sets]
        if violated:
            continue
        objective = _compute_objective(problem, list(parameters.values()))
        if objective is None:
            return None
        candidates.append(_FaceMaximum(objective, estimate, substitution, parameters))
    return max(candidates, key=lambda candidate: candidate.objective, default=None)


def _solve_equations(equations: list[SparseVector], names: list[str]) -> dict[str, SparseVector] | None:
    """Return each parameter as an affine form in the free parameters, or None if there is no solution."""
    keys = [*names, None]
    matrix = np.array([[form.get(key, 0) for key in keys] for form in equations], object).reshape(-1, len(keys))
    substitution: dict[str, SparseVector] = {name: {name: 1} for name in names}
    for row, pivot in zip(*compute_echelon_form(matrix)):
        if pivot == len(names):
            return None
        substitution[names[pivot]] = combine_linearly([(1, {names[pivot]: 1}), (-1, dict(zip(keys, row)))])
    return substitution


def _evaluate_form(form: SparseVector, parameters: dict[str, Fraction]) -> Rational:
    return sum(weight if name is None else weight * parameters[name] for name, weight in form.items())


def _expand_parameters(substitution: dict[str, SparseVector], refined: HighPrecisionEstimate) -> dict[str, Fraction]:
    """Return all parameters in fractions, so that the equations that define `substitution` hold exactly."""
    free_parameters = {name: to_fraction(to_arb(value)) for name, value in refined.parameters.items()}
    return {name: Fraction(_evaluate_form(form, free_parameters)) for name, form in substitution.items()}


def _compute_objective(problem: DeterminantProblem, x: list[Fraction]) -> Fraction | None:
    """Return log det K - tr(S K) at `x`, or None if K is not shown to be positive definite."""
    with use_precision(count_bits(4 * _COMPARISON_DIGITS)):
        whitening = problem.compute_whitening(x)
        if whitening is None:
            return None
        return -2 * to_fraction(whitening.diagonal().prod().log()) - problem.compute_trace(x)
