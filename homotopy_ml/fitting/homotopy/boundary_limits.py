"""Limits of critical points as generic data tend to non-generic data. They are uncertified candidates in doubles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from homotopy_ml.algebra.tape import Tape, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE, DOUBLE_DOUBLE, concatenate_expansions, resize_expansions
from homotopy_ml.array_types import (
    ComplexArray,
    ExpansionArray,
    FloatArray,
    IndexArray,
)
from homotopy_ml.fitting.general.candidates import Candidate, classify_critical_points, evaluate_candidates
from homotopy_ml.fitting.general.constraints import check_feasibility
from homotopy_ml.fitting.general.estimate_builder import round_empty_cells
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.local.barrier import mix_pseudo_data
from homotopy_ml.fitting.local.multistart import LocalSearch
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.likelihood.data_homotopy import DataHomotopy
from homotopy_ml.tracking.options import BOUNDED

# Limits of the search for real, feasible parameters: the number of points, and the accepted distance in data units.
MAX_PREIMAGE_TARGETS = 40
MAX_PREIMAGE_DISTANCE = 1e-7


@dataclass(frozen=True)
class LimitOptions:
    """The sample points and tolerances for limits of critical points.

    Attributes
    ----------
    sample_weights
        The weights of the pseudo-data at which paths are sampled. All paths are tracked to the first. At the last, the
        error in the likelihood is about 1e-11. A path that ends before the last gets its limit from a Cauchy integral.
    limit_tolerance
        The largest error bound of such a limit, in the units of the data.
    divergence_ratio
        A path diverges if its largest parameter grows by this factor between the last two samples.
    imaginary_tolerance
        The relative imaginary part of a real point. It can be loose: the real part is feasible in any case, and its
        value differs by about the square.
    modulus_floor
        The fraction of the typical size that is added to each modulus, so that a relative test also applies near zero.
    feasibility_tolerance
        The accepted violation of the domain's constraints.
    zero_probability, min_interior_probability
        For a cell with a zero count: the limiting probability that counts as zero, and the least in the interior.
    """

    sample_weights: tuple[float, ...] = (1e-2, 1e-3, 1e-4, 1e-5, 1e-8, 1e-12)
    limit_tolerance: float = 1e-7
    divergence_ratio: float = 2
    imaginary_tolerance: float = 1e-7
    modulus_floor: float = 1e-3
    feasibility_tolerance: float = 1e-13
    zero_probability: float = 1e-9
    min_interior_probability: float = 1e-4


LIMIT_OPTIONS = LimitOptions()


class PathSamples(NamedTuple):
    """The `points` of one path, of shape (samples, unknowns, terms), at decreasing `weights` of the pseudo-data."""

    weights: FloatArray
    points: ExpansionArray

    @property
    def ends_early(self) -> bool:
        return len(self.weights) < len(LIMIT_OPTIONS.sample_weights)


class LimitFinder:
    """Follows real critical points for perturbed data as the perturbation tends to zero."""

    def __init__(self, program: NonlinearProgram, homotopy: DataHomotopy, dimension: int) -> None:
        self._program = program
        self._homotopy = homotopy
        self._start_solutions = homotopy.start_solutions
        self._dimension = dimension
        self._has_probabilities = program.problem.positivity_conditions is None
        problem = self._start_solutions.problem
        self._coordinate_count = len(problem.coordinates)
        self._image_tape = compile_tape(
            [problem.unknowns], [*problem.coordinates, *(problem.positivity_conditions or ())]
        )
        names = [unknown.value for unknown in problem.unknowns] + list(problem.fixed_parameters)
        self._unknown_columns = [names.index(unknown.value) for unknown in program.problem.unknowns]

    def complete_unknowns(self, points: ExpansionArray) -> ComplexArray:
        """Return the program's unknowns for `points` of the reduced problem, by inserting the fixed parameters."""
        fixed_values = np.tile(list(self._start_solutions.problem.fixed_parameters.values()), (len(points), 1))
        return np.hstack([points[..., 0], fixed_values])[:, self._unknown_columns]

    def select_real_points(self, observed: Observations, points: ExpansionArray) -> tuple[IndexArray, FloatArray]:
        """Return the indices of the `points` whose images are real and meet the model's conditions, and the images."""
        level = DOUBLE_DOUBLE if points[..., 1:].any() else DOUBLE
        coordinates, conditions = np.split(
            evaluate_to_doubles(self._image_tape, level, points), [self._coordinate_count], axis=1
        )
        if self._start_solutions.problem.positivity_conditions is None:
            conditions = coordinates
        images = self._program.model.reshape_coordinates(coordinates)
        units = observed.point_scales if observed.has_saturated_model else 1
        moduli = np.abs(images) + units * LIMIT_OPTIONS.modulus_floor
        is_real = (np.abs(images.imag) <= LIMIT_OPTIONS.imaginary_tolerance * moduli).all(
            axis=tuple(range(1, images.ndim))
        )
        indices = np.flatnonzero(is_real & (conditions.real > 0).all(axis=1))
        return indices, images[indices].real

    def track_to_perturbed_data(
        self, observed: Observations, pseudo_data: FloatArray, start_data: ExpansionArray, points: ExpansionArray
    ) -> ExpansionArray:
        """Return the critical points for `observed` mixed with `pseudo_data` at the first of the sample weights."""
        target_data = mix_pseudo_data(observed.data_vector, pseudo_data, LIMIT_OPTIONS.sample_weights[0])
        return self._homotopy.track_to_data_sets(points, start_data, [target_data])[0]

    def find_limits(self, observed: Observations, points: ExpansionArray, local_search: LocalSearch) -> list[Candidate]:
        """Return the limits of the real ones among `points`, which are critical for perturbed data.

        A limit may lie on the boundary, at a singular point, or outside the chart of the parametrization.
        """
        real_indices, _ = self.select_real_points(observed, points)
        pseudo_data = local_search.pseudo_data
        paths = []
        endpoints = []
        for path in self._sample_paths(observed, pseudo_data, points[real_indices]):
            for endpoint in self._build_feasible_candidates(observed, path.points[-1:], local_search):
                paths.append(path)
                endpoints.append(endpoint)
        images = self._integrate_images(observed, pseudo_data, paths)
        return [
            self._compute_limit(observed, pseudo_data, endpoint, path, images.get(index))
            for index, (endpoint, path) in enumerate(zip(endpoints, paths))
        ]

    def _sample_paths(
        self, observed: Observations, pseudo_data: FloatArray, points: ExpansionArray
    ) -> list[PathSamples]:
        """Track real `points` along the line of real data towards `observed`, and sample them at the sample weights."""
        tracker = self._homotopy.tracker
        data = resize_expansions(observed.data_vector, 2)
        vertices = [mix_pseudo_data(data, pseudo_data, weight) for weight in LIMIT_OPTIONS.sample_weights]
        samples = [[point[None]] for point in points]
        for segment_endpoints in tracker.lifted_tracker.track_segments(
            tracker.lift_points(points), vertices, BOUNDED, self._homotopy.context, along_arcs=False
        ):
            for index, point in zip(segment_endpoints.path_indices, segment_endpoints.points):
                samples[index].append(point[None, : points.shape[1]])
        return [
            PathSamples(np.array(LIMIT_OPTIONS.sample_weights[: len(path)]), concatenate_expansions(path))
            for path in samples
        ]

    def _build_feasible_candidates(
        self, observed: Observations, points: ExpansionArray, local_search: LocalSearch
    ) -> list[Candidate]:
        """Return the critical `points` that have real parameters in the domain, to double precision."""
        program = self._program
        real_indices, images = self.select_real_points(observed, points)
        complex_unknowns = self.complete_unknowns(points[real_indices])
        moduli = np.abs(complex_unknowns)
        moduli = moduli + LIMIT_OPTIONS.modulus_floor * moduli.max(axis=1, keepdims=True, initial=0)
        is_feasible = (np.abs(complex_unknowns.imag) <= 10 * LIMIT_OPTIONS.imaginary_tolerance * moduli).all(axis=1)
        unknowns = complex_unknowns.real
        if program.domain or not observed.has_saturated_model:
            variables = unknowns[:, : len(program.variables)]
            is_feasible &= check_feasibility(program, observed, variables, LIMIT_OPTIONS.feasibility_tolerance)
        if not is_feasible.all() and not self._start_solutions.is_one_to_one:
            target_indices = np.flatnonzero(~is_feasible)[:MAX_PREIMAGE_TARGETS]
            unknowns[target_indices], distances = local_search.find_nearest_parameters(images[target_indices])
            is_feasible[target_indices] = distances < MAX_PREIMAGE_DISTANCE
        candidates = evaluate_candidates(program, observed, unknowns[is_feasible])
        kinds = classify_critical_points(program, observed.data_vector, unknowns[is_feasible], self._dimension)
        return [replace(candidate, kind=kind) for candidate, kind in zip(candidates, kinds)]

    def _compute_limit(
        self,
        observed: Observations,
        pseudo_data: FloatArray,
        endpoint: Candidate,
        path: PathSamples,
        point: FloatArray | None,
    ) -> Candidate:
        """Return the limit of `path`, whose last sample is `endpoint`. Only an interior limit has a kind.

        `point` is the limit in the model from `_integrate_images`, if there is one.
        """
        norms = np.abs(path.points[..., 0]).max(axis=1)
        is_diverging = len(norms) > 1 and bool(norms[-1] > LIMIT_OPTIONS.divergence_ratio * norms[-2])
        limit = replace(endpoint, is_limit=is_diverging)
        if path.ends_early:
            if point is None or observed.is_degenerate(point):
                return replace(limit, kind=None)
            if self._has_probabilities:
                point = round_empty_cells(observed, point, LIMIT_OPTIONS.zero_probability)
            limit = replace(
                limit, point=point, value=limit.value + observed.compute_objective_difference(point, limit.point)
            )
        if not self._is_interior(observed, limit.point):
            return replace(limit, kind=None)
        if is_diverging:
            # The Hessian in the chart is inaccurate at the end of the path, so the first sample is classified.
            data = mix_pseudo_data(observed.data_vector, pseudo_data, path.weights[0])
            first_unknowns = self.complete_unknowns(path.points[:1]).real
            (kind,) = classify_critical_points(self._program, data, first_unknowns, self._dimension)
            return replace(limit, kind=kind)
        return limit

    def _integrate_images(
        self, observed: Observations, pseudo_data: FloatArray, paths: Sequence[PathSamples]
    ) -> dict[int, FloatArray]:
        """Return the point of the model at weight 0 for the index of each of `paths` that ends early and has a limit.

        That point is analytic in the weight where the variety is regular, even if the parameters diverge.
        """
        images: dict[int, FloatArray] = {}
        if not observed.has_saturated_model:
            return images
        tracker = self._homotopy.tracker
        reshape_coordinates = self._program.model.reshape_coordinates
        data = resize_expansions(observed.data_vector, 2)
        pending = [index for index, path in enumerate(paths) if path.ends_early]
        for sample, weight in enumerate(LIMIT_OPTIONS.sample_weights):
            pending = [index for index in pending if index not in images and sample < len(paths[index].weights)]
            if not pending:
                break
            points = concatenate_expansions([paths[index].points[sample : sample + 1] for index in pending])
            limits, errors = tracker.lifted_tracker.compute_limits(
                self._lifted_coordinate_tape,
                tracker.lift_points(points),
                mix_pseudo_data(data, pseudo_data, weight),
                data,
                self._homotopy.context,
            )
            for index, image, error in zip(pending, reshape_coordinates(limits.real), reshape_coordinates(errors)):
                if (error < LIMIT_OPTIONS.limit_tolerance * observed.point_scales).all():
                    images[index] = image
        return images

    @cached_property
    def _lifted_coordinate_tape(self) -> Tape:
        unknowns = self._homotopy.tracker.lifted_tracker.system.unknowns
        return compile_tape([unknowns], self._start_solutions.problem.coordinates)

    def _is_interior(self, observed: Observations, point: FloatArray) -> bool:
        if self._has_probabilities:
            return bool(
                observed.compute_data_vector(
                    (point > LIMIT_OPTIONS.min_interior_probability) | (observed.saturated_estimate > 0)
                ).all()
            )
        return not observed.is_degenerate(point)
