"""Lattice points: coordinates in the lattice that their differences span, and the volume of their convex hull."""

from collections.abc import Sequence

import numpy as np
from flint import fmpq_mat, fmpz_mat

from homotopy_ml.algebra.pivots import find_pivot_columns

# The limit on the number of simplices times the entries of each one's matrix. It takes about two seconds to reach.
_MAX_TRIANGULATION_COST = 3_000_000


def compute_lattice_coordinates(points: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return `points` relative to the first, in the Hermite basis of the lattice that their differences span."""
    differences = [[a - b for a, b in zip(point, points[0])] for point in points]
    independent_axes = find_pivot_columns(fmpz_mat(differences))
    if not independent_axes:
        return [[] for _ in points]
    projections = fmpz_mat([[difference[axis] for axis in independent_axes] for difference in differences])
    basis = fmpq_mat(fmpz_mat(projections.hnf().tolist()[: len(independent_axes)]))
    coordinates, _ = (fmpq_mat(projections) * basis.inv()).numer_denom()
    return [list(map(int, row)) for row in coordinates.tolist()]


def compute_normalized_volume(points: Sequence[Sequence[int]]) -> int | None:
    """Return the volume of the convex hull of `points` in unit simplices, or None if that exceeds the cost limit.

    The points must span their space affinely. The method is a placing triangulation in integer arithmetic: each point
    in turn is joined to the boundary facets that are visible from it.
    """
    homogeneous_points = [[1, *point] for point in dict.fromkeys(map(tuple, points))]
    simplex_size = len(homogeneous_points[0])
    simplex_budget = _MAX_TRIANGULATION_COST // (simplex_size + 4) ** 2
    # The inner normal of each boundary facet. Its product with a point is the signed volume of their join.
    facet_normals: dict[frozenset[int], list[int]] = {}

    def add_simplex(simplex: list[int]) -> int:
        """Update the boundary and return the simplex's volume. A facet of two simplices leaves the boundary."""
        matrix = fmpz_mat([homogeneous_points[vertex] for vertex in simplex])
        vertices = frozenset(simplex)
        volume = abs(matrix.det())
        adjugate, _ = (matrix.inv() * volume).numer_denom()
        for vertex, normal in zip(simplex, adjugate.transpose().tolist()):
            facet = vertices - {vertex}
            if facet_normals.pop(facet, None) is None:
                facet_normals[facet] = list(map(int, normal))
        return int(volume)

    total_volume = add_simplex(find_pivot_columns(fmpz_mat(homogeneous_points).transpose()))
    for index, point in enumerate(homogeneous_points):
        support = np.flatnonzero(point).tolist()
        visible_facets = [
            facet for facet, normal in facet_normals.items() if sum([normal[i] * point[i] for i in support]) < 0
        ]
        visibility_test_cost = len(facet_normals) // (10 * simplex_size)  # in simplices
        simplex_budget -= len(visible_facets) + visibility_test_cost
        if simplex_budget < 0:
            return None
        total_volume += sum(add_simplex([*facet, index]) for facet in visible_facets)
    return total_volume
