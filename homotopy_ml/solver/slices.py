"""Witness points by path tracking: the isolated points of a variety on a random linear space."""

from dataclasses import dataclass, replace

import numpy as np

from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import ComplexArray, ExpansionArray
from homotopy_ml.monodromy.witness_set import LinearSlice, build_slice_homotopy, compute_linear_slice, count_slice_paths
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.isolated import find_isolated_roots
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.start_systems.base import MAX_PATHS
from homotopy_ml.start_systems.selection import TooManyPathsError
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.unique_points import UniquePoints

# The relative error that is assumed when witness points are matched.
_WITNESS_POINT_ERROR = 1e-14


@dataclass(frozen=True)
class WitnessPoints:
    """The points in which a random linear space meets the components of one dimension.

    Attributes
    ----------
    regular_slice
        The regular points that monodromy can start from, or None if there are none.
    multiplicities
        The multiplicity of each point that was found.
    unresolved_path_count
        The number of paths that may lead to further points.
    is_complete
        Whether it has been shown that no point is missing.
    """

    regular_slice: LinearSlice | None
    multiplicities: list[int]
    unresolved_path_count: int
    is_complete: bool


def find_regular_witness_points(variety: Variety, dimension: int, context: Context) -> WitnessPoints:
    """Track the total-degree homotopy on the unexpanded equations. A path to a singular point stays unresolved."""
    codimension = variety.ambient_dimension - dimension
    path_count = count_slice_paths(variety, codimension)
    if path_count > MAX_PATHS:
        raise TooManyPathsError(
            f"finding points on the variety needs {path_count:,} paths, over the limit of {MAX_PATHS:,}"
        )
    linear_slice = compute_linear_slice(variety, codimension, context)
    point_count = len(linear_slice.points)
    return WitnessPoints(
        linear_slice if point_count else None, [1] * point_count, linear_slice.singular_path_count, is_complete=False
    )


def find_all_witness_points(
    target: TargetSystem, dimension: int, options: EndgameOptions, context: Context
) -> WitnessPoints:
    """Solve the sliced `target` for its isolated roots, including multiple ones and beside larger components."""
    graph = target.unknowns[0].graph
    variables = target.unknowns[: target.user_variable_count]
    coefficients = context.sample_complex_normal(dimension, len(variables) + 1)
    hyperplanes = [graph.make_linear_combination(row, [*variables, -graph.one]) for row in coefficients]
    sliced_target = replace(
        target, equations=[*target.equations, *hyperplanes], slice_count=dimension, rational_equations=()
    )
    # Witness points are checked to many digits, so a slice needs no optional work to exclude approximate solutions.
    options = replace(options, reserved_cost=CostLimit.LONG, required_count_cost_limit=0.0)
    roots = find_isolated_roots(sliced_target, "auto", options, context, MAX_PATHS // 10)
    if roots.interruption:
        raise TimeLimitExceeded(roots.interruption)
    unresolved_path_count = roots.endings["failed"]
    if roots.mismatch:
        unresolved_path_count = max(unresolved_path_count, 1)
    regular_slice = _build_regular_slice(target, coefficients, roots.points[roots.multiplicities == 1], context)
    return WitnessPoints(regular_slice, roots.multiplicities.tolist(), unresolved_path_count, roots.is_complete)


def _build_regular_slice(
    target: TargetSystem, coefficients: ComplexArray, points: ExpansionArray, context: Context
) -> LinearSlice | None:
    """Return those `points` on the hyperplanes `coefficients` that the slice homotopy accepts, or None if none is."""
    if not len(points):
        return None
    dimension = len(coefficients)
    homotopy = build_slice_homotopy(
        target.variety, len(target.unknowns) - dimension, context, target.user_variable_count
    )
    errors = np.full(len(points), _WITNESS_POINT_ERROR)
    endpoints = homotopy.validate_and_hash_endpoints(points, errors, coefficients.reshape(-1, 1))
    unique_points = UniquePoints(points.shape[1])
    unique_points.add_points(endpoints.points, endpoints.keys)
    return LinearSlice(homotopy, coefficients.ravel(), unique_points, 0, dimension) if len(unique_points) else None
