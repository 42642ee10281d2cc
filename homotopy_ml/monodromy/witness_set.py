"""Witness sets: the intersection of a random linear space with the components of one dimension of a variety."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.polynomial_form import PolynomialForm
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import compute_exact_degrees
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray, Mask
from homotopy_ml.monodromy.loops import StagnationCounter, track_through_vertices
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.projective import build_projective_attempts
from homotopy_ml.tracking.endgame.path_solver import track_and_classify_paths
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.endgame.tracker import EndgameOptions
from homotopy_ml.tracking.options import BOUNDED, TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import Endpoints, ParameterHomotopy, build_quadratic_paths
from homotopy_ml.tracking.unique_points import UniquePoints

_TRACKER_OPTIONS = replace(BOUNDED, max_precision_level=2).tighten_tolerances()
_MAX_LOOPS_WITHOUT_PROGRESS = 60
_MAX_MEMBERSHIP_ATTEMPTS = 4
# The points of the linear trace test are refined to this accuracy.
_TRACE_ACCURACY = 1e-26


def count_slice_paths(variety: Variety, codimension: int) -> int:
    """Return the number of total-degree paths that `compute_linear_slice` tracks."""
    ambient_degrees = compute_exact_degrees(variety.ambient_equations, variety.unknowns)
    equation_degrees = list(variety.equation_degrees.values())[:codimension]
    return prod(ambient_degrees) * prod(equation_degrees)


@dataclass(frozen=True)
class LinearSlice:
    """The regular `points` in which a linear space meets the components of this `dimension`.

    `data` concatenates the rows (a, b) of the linear equations a x = b, which are the data of `family`.
    `singular_path_count` counts the paths that ended at a singular point or failed.
    """

    family: ParameterHomotopy
    data: ComplexArray
    points: UniquePoints
    singular_path_count: int
    dimension: int


def build_slice_homotopy(
    variety: Variety, codimension: int, context: Context, sliced_unknown_count: int
) -> ParameterHomotopy:
    """Return the parameter homotopy of the slices of `variety` that are linear in the first unknowns."""
    graph = variety.graph
    unknowns = variety.unknowns
    constraints, residual_equations = variety.build_complete_intersection(codimension)
    row_length = sliced_unknown_count + 1
    coefficients = graph.make_internal_symbols("slice", (len(unknowns) - len(constraints)) * row_length)
    equations = list(constraints)
    for start in range(0, len(coefficients), row_length):
        *normal, constant = coefficients[start : start + row_length]
        equations.append(graph.make_sum(a * x for a, x in zip(normal, unknowns)) - constant)
    system = System(
        unknowns,
        coefficients,
        equations,
        build_jacobian(equations, unknowns),
        variety.separating_functions,
        variety.poles,
        variety.divisors,
        residual_equations,
        allows_zero_unknowns=True,
    )
    return ParameterHomotopy(system, context)


def compute_linear_slice(variety: Variety, codimension: int, context: Context) -> LinearSlice:
    """Intersect the components of `codimension` with a random linear space, by the total-degree homotopy."""
    n = len(variety.unknowns)
    family = build_slice_homotopy(variety, codimension, context, n)
    system = family.system
    data = context.sample_complex_normal(len(system.data))
    form = PolynomialForm(system.unknowns, system.equations, compute_exact_degrees(system.equations, system.unknowns))
    attempts, path_count = build_projective_attempts(system, form, data, context)
    paths = track_and_classify_paths(attempts, path_count, family, data[:, None], EndgameOptions())
    points = UniquePoints(n)
    points.add_points(paths.endpoints.points, paths.endpoints.keys)
    singular_path_count = int(np.isin(paths.statuses, (PathStatus.SINGULAR, PathStatus.FAILED)).sum())
    return LinearSlice(family, data, points, singular_path_count, dimension=len(data) // (n + 1))


class WitnessSet:
    """The points of a linear slice, grouped into irreducible components by monodromy and the linear trace test.

    `labels` holds the component index of each point. If `is_irreducible`, the slice is known to consist of all points
    of one component, and no loops are tracked.
    """

    def __init__(self, linear_slice: LinearSlice, is_irreducible: bool = False) -> None:
        self.family = linear_slice.family
        self.context = linear_slice.family.context
        self.data = linear_slice.data
        self.points = linear_slice.points
        self.dimension = linear_slice.dimension
        self.labels = np.arange(len(self.points))
        if is_irreducible:
            self.labels[:] = 0
        elif self.dimension:
            self._group_by_monodromy()
        _, self.labels = np.unique(self.labels, return_inverse=True)

    @property
    def degrees(self) -> list[int]:
        """The degree of each component, which is its number of witness points."""
        return np.bincount(self.labels).tolist()

    def sample_points(self, count: int, log10_std: float, components: Sequence[int]) -> ComplexArray:
        """Return about `count` random points on `components`. At least two paths are tracked on each component."""
        sampled_components = np.resize(components, max(count, 2 * len(components)))
        degrees = np.array(self.degrees)
        indices_by_component = np.argsort(self.labels, kind="stable")
        last_positions = np.cumsum(degrees)[sampled_components] - 1
        positions = last_positions - self.context.generator.integers(degrees[sampled_components])
        start_points = self.points[:][indices_by_component[positions]]
        vertices = [self.data, self._sample_scaled_slices(len(start_points), log10_std)]
        points = track_through_vertices(self.family.homotopy, start_points, vertices, self.context, [BOUNDED]).points
        return points[self.family.satisfies_residual_equations(points), :, 0]

    def find_component_indices(self, points: ExpansionArray) -> IndexArray:
        """Return the component index of each regular point of the variety, or -1 if all its paths failed.

        Each point is tracked from a random slice through it to a witness point.
        """
        if len(self.degrees) == 1:
            return np.zeros(len(points), int)
        witness_indices = np.full(len(points), -1)
        for _ in range(_MAX_MEMBERSHIP_ATTEMPTS):
            pending = np.flatnonzero(witness_indices < 0)
            if not len(pending):
                break
            start_slices = self._sample_slices_through(points[pending, :, 0])
            endpoints = self._track_through_slices(points[pending], [start_slices, self.data])
            witness_indices[pending[endpoints.path_indices]] = self._add_points(endpoints)
        return np.where(witness_indices < 0, -1, self.labels[witness_indices])

    def _track_through_slices(self, points: ExpansionArray, slices: Sequence[ComplexArray]) -> Endpoints:
        """Track along random quadratic paths. The first of `slices` may have one row per point."""
        segment_options = [_TRACKER_OPTIONS] * (len(slices) - 1)
        tracked = track_through_vertices(
            self.family.homotopy, points, slices, self.context, segment_options, quadratic_scale=1.0
        )
        return tracked.validate_endpoints(self.family, slices[-1])

    def _add_points(self, endpoints: Endpoints) -> IndexArray:
        """Return the index of each endpoint. A new witness point forms its own group until a loop merges it."""
        indices = self.points.add_points(endpoints.points, endpoints.keys)
        new_labels = self.labels.max() + 1 + np.arange(len(self.points) - len(self.labels))
        self.labels = np.concatenate([self.labels, new_labels])
        return indices

    def _group_by_monodromy(self) -> None:
        """Merge the groups of points that random loops connect, until each group passes the linear trace test."""
        # Progress is a decrease in the number of groups.
        stagnation = StagnationCounter(-len(self.labels))
        loop_index = 0
        while stagnation.work_without_progress < _MAX_LOOPS_WITHOUT_PROGRESS:
            if loop_index % 2 == 0 and not self._find_incomplete_groups().any():
                return
            if loop_index % 3 == 2:
                log10_std = 0.05 * min(loop_index, _MAX_LOOPS_WITHOUT_PROGRESS)
                intermediate_slice = self._sample_scaled_slices(1, log10_std)[0]
            else:
                intermediate_slice = self.context.sample_complex_normal(len(self.data))
            endpoints = self._track_through_slices(self.points[:], [self.data, intermediate_slice, self.data])
            for source, target in zip(endpoints.path_indices, self._add_points(endpoints)):
                self.labels[self.labels == self.labels[target]] = self.labels[source]
            stagnation.record_iteration(-len(np.unique(self.labels)))
            loop_index += 1
        # The remaining incomplete groups are merged, which at worst reports several components as one.
        is_incomplete = self._find_incomplete_groups()
        self.labels[is_incomplete] = self.labels[is_incomplete].min(initial=self.labels.max() + 1)

    def _find_incomplete_groups(self) -> Mask:
        """Mark the points whose group fails the linear trace test.

        When the slice is translated, the sum of all witness points of a component has constant velocity. The test
        compares the velocities on two parallel slices.
        """
        direction = np.eye(1, len(self.data), len(self.data) - 1)[0]
        parallel_slice = self.data + direction * self.context.sample_complex_normal(1)
        parameter_path = build_quadratic_paths(self.data, parallel_slice, np.zeros(1))
        parameter_rows = np.zeros(len(self.points), np.int64)
        translated = self.family.track_paths(
            self.points[:], parameter_path, parameter_rows, parallel_slice[:, None], _TRACKER_OPTIONS
        )
        velocities = self._compute_velocities(self.points[:], self.data, direction)
        translated_velocities = self._compute_velocities(translated.points, parallel_slice, direction)
        # A failed path leaves NaN, so its group fails.
        velocity_changes = np.full(velocities.shape[:2], np.nan, complex)
        velocity_changes[translated.path_indices] = (translated_velocities - velocities[translated.path_indices]).sum(
            axis=-1
        )
        group_sums = np.zeros((self.labels.max() + 1, velocities.shape[1]), complex)
        np.add.at(group_sums, self.labels, velocity_changes)
        # The rounding error of each change in doubles, plus the error of the refined velocity.
        point_errors = (1e-14 * np.abs(velocity_changes) + 1e-23 * np.abs(velocities[..., 0])).max(axis=1)
        is_complete_group = np.abs(group_sums).max(axis=1) <= np.bincount(self.labels, point_errors)
        return ~is_complete_group[self.labels]

    def _compute_velocities(self, points: ExpansionArray, data: ComplexArray, direction: FloatArray) -> ExpansionArray:
        """Return the derivatives of `points` as the slice `data` moves in `direction`, in double-doubles."""
        paths = self.family.refine_points(
            points, data[:, None], TrackerOptions(endpoint_tolerance=_TRACE_ACCURACY), (data + direction)[:, None]
        )
        return paths.velocities[..., :2]

    def _sample_slices_through(self, points: ComplexArray, scales: FloatArray | float = 1.0) -> ComplexArray:
        """Return a random slice through each point. Its coefficients are multiplied by `scales`."""
        normals = self.context.sample_complex_normal(len(points), self.dimension, points.shape[1]) * scales
        constants = np.einsum("pij,pj->pi", normals, points)
        return np.concatenate([normals, constants[..., None]], axis=2).reshape(len(points), len(self.data))

    def _sample_scaled_slices(self, count: int, log10_std: float) -> ComplexArray:
        """Return slices whose coefficients differ in magnitude.

        They meet the variety near the coordinate hyperplanes and at large distances from the origin.
        """
        if self.dimension:
            sliced_unknown_count = len(self.data) // self.dimension - 1
        else:
            sliced_unknown_count = len(self.family.system.unknowns)
        points = self.context.sample_log_normal(count, sliced_unknown_count, log10_std)
        return self._sample_slices_through(points, 1 / np.abs(points[:, None]))
