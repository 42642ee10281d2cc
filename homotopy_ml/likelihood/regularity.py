"""Sufficient conditions for the maximum to be a critical point or a known singular point. See docs/fitting.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter

import numpy as np

from homotopy_ml.algebra import smoothness
from homotopy_ml.algebra.expression import Expr, copy_into_graph, substitute_expressions
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.likelihood.singular_points import SingularLocus, find_smoothness_reason
from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.runtime.budget import BudgetExceededError
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.decomposition import Decomposition

# The limit of the search for singular points. A singular locus with this Bézout number takes a few seconds.
_MAX_BEZOUT_NUMBER = 3_000

_SMOOTH_EVIDENCE = "the model is smooth"
_BOUNDED_RANK_EVIDENCE = "no matrix of lower rank is a maximum"
_SINGULAR_POINTS_EVIDENCE = "the model's singular points were compared too"


@dataclass(frozen=True)
class Regularity:
    """If `evidence` is set, each maximum for interior data is a critical point or one of the real `singular_points`."""

    evidence: str | None
    singular_points: list[list[Fraction]] = field(default_factory=list)


def analyze_regularity(
    model: Model, problem: Problem, decomposition: Decomposition | None, context: Context
) -> Regularity:
    """Try to prove that `model` has no maximum at an unknown singular point or at a limit of its parameters."""
    if decomposition:
        return _analyze_implicit_model(decomposition, context)
    return Regularity(_find_parametric_evidence(model, problem))


def _find_parametric_evidence(model: Model, problem: Problem) -> str | None:
    unknowns = problem.unknowns
    coordinates = problem.coordinates
    n = len(unknowns)
    is_smooth = False
    if isinstance(model, GaussianModel):
        entries = _find_identifiable_entries(model, problem)
        is_smooth = bool(entries) and _is_closed_and_smooth(entries, unknowns)
    elif isinstance(model, DistanceModel):
        if smoothness.find_determinantal_flattening(coordinates, model.point_table.shape, n):
            return _BOUNDED_RANK_EVIDENCE
        is_smooth = _is_closed_and_smooth(coordinates, unknowns)
    elif isinstance(model, PowerProductModel) and model.is_normalised:
        if not any(model.is_zero) and smoothness.find_determinantal_flattening(coordinates, model.shape, n + 1):
            return _BOUNDED_RANK_EVIDENCE
        is_smooth = (
            is_log_linear(model, problem)
            or smoothness.is_linear(coordinates, n)
            or smoothness.is_embedded(coordinates, unknowns)
        )
    return _SMOOTH_EVIDENCE if is_smooth else None


def is_log_linear(model: Model, problem: Problem) -> bool:
    """Return whether parametrized probabilities fill a torus coset, whose positive part is an exponential family."""
    if not (isinstance(model, PowerProductModel) and model.is_normalised) or model.build_variety():
        return False
    return smoothness.is_toric([p / problem.coordinates[0] for p in problem.coordinates], problem.unknowns)


def _is_closed_and_smooth(entries: Sequence[Expr], unknowns: Sequence[Expr]) -> bool:
    return smoothness.is_linear(entries, len(unknowns)) or smoothness.is_embedded(
        entries, unknowns, allow_negative_exponents=False
    )


def _find_identifiable_entries(model: GaussianModel, problem: Problem) -> list[Expr]:
    """Return the entries of the model's matrices if they are smooth functions of the distribution, or else [].

    For acyclic regressions with independent errors, that follows from the Cholesky factorization.
    """
    n = model.size
    regression = model.tables.get("regression")
    if regression:
        error_tables = [table for key, table in model.tables.items() if key in ("covariance", "concentration")]
        adjacency = ~np.reshape(regression.is_zero, (n, n))
        error_support = np.any([~np.reshape(table.is_zero, (n, n)) for table in error_tables], axis=0)
        has_correlated_error = (error_support & ~np.eye(n, dtype=bool)).any(axis=0)
        # Errors may be correlated only between variables that have no parent.
        if adjacency[:, has_correlated_error].any():
            return []
        try:
            TopologicalSorter({j: np.flatnonzero(adjacency[:, j]).tolist() for j in range(n)}).prepare()
        except CycleError:
            return []
    graph = problem.graph
    fixed_values = {
        graph.make_symbol(name): graph.make_number(value) for name, value in problem.fixed_parameters.items()
    }
    return list(dict.fromkeys(substitute_expressions(copy_into_graph(graph, model.list_expressions()), fixed_values)))


def _analyze_implicit_model(decomposition: Decomposition, context: Context) -> Regularity:
    """Recognize linear and binomial equations as smooth, or else solve for the singular points by exact algebra."""
    if find_smoothness_reason(decomposition.variety):
        return Regularity(_SMOOTH_EVIDENCE)
    locus = SingularLocus.from_decomposition(decomposition, context)
    if locus is None or locus.bezout_number > _MAX_BEZOUT_NUMBER:
        return Regularity(None)
    try:
        real_points, is_finite = locus.find_real_points()
    except BudgetExceededError:
        return Regularity(None)
    if not is_finite or decomposition.lower_dimensions or decomposition.min_searched_dimension:
        return Regularity(None, real_points)
    return Regularity(_SINGULAR_POINTS_EVIDENCE if real_points else _SMOOTH_EVIDENCE, real_points)
