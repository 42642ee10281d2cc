"""Parameter homotopies: track solutions from one data vector to another, and validate and hash the endpoints."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.precision import assign_rows, concatenate_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray, Mask, NumericArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.executor import ArrayTuple, group_by_output
from homotopy_ml.tracking.adaptive_tracker import PathResults, create_tracker
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.sensitivity import estimate_sensitivity
from homotopy_ml.tracking.unique_points import KEY_LENGTH, KEY_TOLERANCE

# The relative distance at which a point is first tested for a nearby zero of a function.
_INITIAL_RADIUS = 1e-8
# A function whose relative change within the radius exceeds this is taken to have a zero or a pole nearby.
_NEAR_ZERO_SENSITIVITY = 0.1


@dataclass(frozen=True)
class Endpoints:
    """The valid endpoints of a batch of paths, with the index of each one's path and its key for `UniquePoints`."""

    path_indices: IndexArray
    points: ExpansionArray
    keys: FloatArray


def build_quadratic_paths(
    start: NumericArray, end: NumericArray, quadratic_coefficient: NumericArray
) -> ExpansionArray:
    """Return the parameter rows of the paths (1 - t) `start` + t `end` + t (1 - t) `quadratic_coefficient`.

    Each argument is a vector of doubles, or a matrix with one row per path. They are broadcast together.
    """
    return np.atleast_2d(np.concatenate(np.broadcast_arrays(start, end, quadratic_coefficient), axis=-1))[..., None]


def build_quadratic_path_expressions(time: Expr, dimension: int) -> tuple[list[Expr], list[Expr]]:
    """Return the symbols for a row of `build_quadratic_paths`, and the path in a form that is exact at `time` = 1."""
    graph = time.graph
    start = graph.make_internal_symbols("start", dimension)
    end = graph.make_internal_symbols("end", dimension)
    quadratic_coefficient = graph.make_internal_symbols("quadratic", dimension)
    remaining_time = graph.one - time
    path = [b + remaining_time * ((a - b) + time * c) for a, b, c in zip(start, end, quadratic_coefficient)]
    return start + end + quadratic_coefficient, path


def build_data_homotopy(system: System) -> Homotopy:
    """Return the homotopy in which the data of `system` follow a path of `build_quadratic_paths`."""
    time = system.unknowns[0].graph.make_symbol("time#")
    parameters, data_path = build_quadratic_path_expressions(time, len(system.data))
    equations, jacobian_rows = system.substitute_data(data_path)
    return Homotopy(
        equations, system.unknowns, time, parameters, jacobian_rows, may_be_zero=system.allows_zero_unknowns
    )


class ParameterHomotopy:
    """A system whose data are parameters. Data have shape (datum, term), and points (point, unknown, term).

    A point within `resolution` of a zero of a nonzero condition violates that condition. `monitor_tape` evaluates the
    image of a point, followed by the nonzero conditions.
    """

    def __init__(self, system: System, context: Context, resolution: float = 1e-20) -> None:
        self.system = system
        self.context = context
        self.resolution = resolution
        self.tracker = create_tracker(context)
        self.homotopy = build_data_homotopy(system)
        self.monitor_tape = compile_tape([system.unknowns], [*system.image, *system.nonzero_conditions])
        self._residual_tape = compile_tape([system.unknowns], system.residual_equations)
        # The last row gives two columns of a key: the real and the imaginary part of a combination of phases.
        image_size = len(system.image)
        self._key_weights = context.generator.normal(size=(KEY_LENGTH - 1, image_size)) / image_size**0.5

    def __getstate__(self) -> dict[str, Any]:
        """Omit the expression graph and the context, since tracking on a cluster needs only the tapes."""
        return {name: value for name, value in vars(self).items() if name not in ("system", "context")}

    def track_paths(
        self,
        points: ExpansionArray,
        parameter_paths: ExpansionArray,
        parameter_rows: IndexArray,
        target_data: ExpansionArray,
        options: TrackerOptions,
    ) -> Endpoints:
        """Track point k along `parameter_paths[parameter_rows[k]]`. All those paths must end at `target_data`."""
        job = partial(self._track_batch, parameter_paths, target_data, options)
        cache_inputs = (parameter_paths, target_data, self._key_weights, self.resolution)
        batch_results = list(
            self.tracker.map_tracking_job(job, self.homotopy, points, parameter_rows, options, (0.0, 1.0), cache_inputs)
        )
        index_batches, point_batches, key_batches = group_by_output(batch_results)
        path_indices = [first_row + indices for (first_row, _), indices in zip(batch_results, index_batches)]
        return Endpoints(
            np.concatenate(path_indices), concatenate_expansions(point_batches), np.concatenate(key_batches)
        )

    def _track_batch(
        self,
        parameter_paths: ExpansionArray,
        target_data: ExpansionArray,
        options: TrackerOptions,
        points: ExpansionArray,
        parameter_rows: IndexArray,
    ) -> ArrayTuple:
        paths = self.tracker.track_paths(self.homotopy, parameter_paths, points, options, parameter_rows=parameter_rows)
        successful = np.flatnonzero(paths.success)
        endpoints = self.validate_and_hash_endpoints(paths.points[successful], paths.errors[successful], target_data)
        return successful[endpoints.path_indices], endpoints.points, endpoints.keys

    def refine_points(
        self,
        points: ExpansionArray,
        data: ExpansionArray,
        options: TrackerOptions,
        target_data: ExpansionArray | None = None,
    ) -> PathResults:
        """Refine `points` by Newton's method at `data`, starting at the precision that the endpoint tolerance needs.

        The velocities of the result are the derivatives of the points in the direction `target_data` - `data`.
        """
        if target_data is None:
            target_data = data
        parameter_path = concatenate_expansions([data, target_data, np.zeros_like(data)])[None]
        options = replace(options, min_precision_level=self.tracker.select_precision_level(options.endpoint_tolerance))
        return self.tracker.refine_points(self.homotopy, parameter_path, points, options, time=0.0)

    def satisfies_residual_equations(self, points: ExpansionArray, radius: float = _INITIAL_RADIUS) -> Mask:
        """Mark the points within `radius` of a zero of each equation that the square system omits."""
        if not self._residual_tape.output_count:
            return np.ones(len(points), bool)
        _, sensitivity = estimate_sensitivity(self._residual_tape, points, radius, relative=True)
        return sensitivity.min(axis=1) > _NEAR_ZERO_SENSITIVITY

    def validate_and_hash_endpoints(
        self, points: ExpansionArray, errors: FloatArray, data: ExpansionArray, radius: float = _INITIAL_RADIUS
    ) -> Endpoints:
        """Discard the points that violate a nonzero condition or a residual equation, and hash the others' images.

        If a point's relative error in `errors` is too large to decide, or a zero lies within `radius`, the point is
        refined and tested again with the square of the radius, down to the resolution.
        """
        values, sensitivity = estimate_sensitivity(self.monitor_tape, points, radius, relative=True)
        with np.errstate(all="ignore"):
            keys = self._compute_keys(values[:, : self._key_weights.shape[1]])
            max_sensitivity = sensitivity.max(axis=1)
            key_errors = max_sensitivity * np.maximum(errors / radius, 1e-8)
            has_accurate_key = (key_errors < KEY_TOLERANCE / 100) & np.isfinite(keys).all(axis=1)
            is_resolved = (max_sensitivity < _NEAR_ZERO_SENSITIVITY) & has_accurate_key
        is_on_model = self.satisfies_residual_equations(points, radius)
        is_valid = is_resolved & is_on_model
        unresolved = np.flatnonzero(~is_resolved & is_on_model)
        if len(unresolved) and radius > self.resolution * 1.01:
            radius = max(radius**2, self.resolution)
            paths = self.refine_points(points[unresolved], data, TrackerOptions(endpoint_tolerance=radius / 100))
            refined = self.validate_and_hash_endpoints(
                paths.points[paths.success], paths.errors[paths.success], data, radius
            )
            accepted = unresolved[paths.success][refined.path_indices]
            points = assign_rows(points, accepted, refined.points)
            keys[accepted] = refined.keys
            is_valid[accepted] = True
        return Endpoints(np.flatnonzero(is_valid), points[is_valid], keys[is_valid])

    def _compute_keys(self, images: ComplexArray) -> FloatArray:
        """Return random linear combinations of the log-moduli and of the phases of each row of `images`."""
        moduli = np.abs(images)
        modulus_keys = np.einsum("pk,jk->pj", np.log(moduli), self._key_weights[:-1])
        phase_keys = np.einsum("pk,k->p", images / moduli, self._key_weights[-1])
        return np.column_stack([modulus_keys, phase_keys.real, phase_keys.imag])
