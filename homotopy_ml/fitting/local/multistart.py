"""Multistart local search, which also finds maxima on constraints, at singular points and at limits of parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
    Mask,
)
from homotopy_ml.fitting.general.candidates import (
    NOT_ATTAINED,
    UNBOUNDED,
    Candidate,
    deduplicate_candidates,
    evaluate_candidates,
)
from homotopy_ml.fitting.general.constraints import check_feasibility
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.local.barrier import maximize_with_barrier, project_onto_equations
from homotopy_ml.fitting.local.initial_points import sample_feasible_points
from homotopy_ml.fitting.local.options import DEFAULT_SEARCH, LocalSearchOptions
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.runtime.context import Context

# The coarse phase is restarted if it shrinks the objective's scale by this factor.
_RESTART_SCALE_RATIO = 1e-3

# A parameter diverges if the fine phase grows it by the first factor, to the second times its median initial size.
_DIVERGENCE_GROWTH = 3
_DIVERGENCE_SIZE_RATIO = 10
# Thresholds for the extra steps that test whether the best point is near a maximum.
_MAX_DIVERGENCE_TEST_STEPS = 30
_UNBOUNDED_VALUE_INCREASE = 1e-3
_UNBOUNDED_PARAMETER = 1e100
_NOT_ATTAINED_SIZE_RATIO = 1e5


class LocalSearch:
    """Runs the barrier method from random feasible points, for one data set.

    `pseudo_data` are the generic data that are mixed into `observed` in proportion to the barrier parameter. The rows
    of `scale_references` are points of the right order of magnitude, which need not be feasible.
    """

    def __init__(
        self,
        program: NonlinearProgram,
        observed: Observations,
        pseudo_data: FloatArray,
        context: Context,
        scale_references: FloatArray | None = None,
        options: LocalSearchOptions = DEFAULT_SEARCH,
    ) -> None:
        self.program = program
        self.observed = observed
        self.pseudo_data = pseudo_data
        self.context = context
        self._scale_references = np.zeros((0, len(program.variables))) if scale_references is None else scale_references
        self._options = options

    @cached_property
    def _random_starts(self) -> FloatArray:
        generator = self.context.generator
        return sample_feasible_points(self.program, self.observed, self._scale_references, self._options, generator)

    def _maximize_objective(
        self,
        data: ExpansionArray,
        points: FloatArray,
        initial_barrier: FloatArray | float,
        final_barrier: float,
        max_steps: int,
        pseudo_data: FloatArray | None = None,
    ) -> FloatArray:
        """Run the barrier method from `points`, by default with the shared pseudo-data."""
        if pseudo_data is None:
            pseudo_data = self.pseudo_data[None]
        poll_cancellation = self.context.executor.poll_cancellation
        return maximize_with_barrier(
            self.program, data, pseudo_data, points, initial_barrier, final_barrier, max_steps, poll_cancellation
        )

    def find_local_maxima(self, warm_starts: Sequence[FloatArray] = ()) -> tuple[list[Candidate], str | None]:
        """Return the local maxima by decreasing value, and a reason if the iteration suggests that none is global.

        `warm_starts` are additional initial points that are already near local maxima.
        """
        n = len(self.program.variables)
        starts = np.vstack([self._random_starts, *(point[:n] for point in warm_starts)])
        coarse_points = self._select_best_points(self._run_coarse_phase(starts, len(warm_starts)))
        coarse_points = self._restart_until_scaled(coarse_points, starts)
        points = self._maximize_objective(
            self.observed.data_vector,
            coarse_points,
            self._options.intermediate_barrier,
            self._options.final_barrier,
            self._options.max_fine_steps,
        )

        is_diverging = self._detect_divergence(coarse_points, points)
        maxima = self._build_feasible_candidates(points[~is_diverging])
        limits = self._build_feasible_candidates(points[is_diverging])
        maxima += [replace(candidate, is_limit=True) for candidate in limits]
        maxima = deduplicate_candidates(maxima, self.observed) or self._build_feasible_candidates(coarse_points)
        if self.observed.is_coercive or not maxima:
            return maxima, None
        return maxima, self._explain_divergence(maxima[0])

    def _run_coarse_phase(self, starts: FloatArray, warm_start_count: int) -> FloatArray:
        """Maximize from `starts`, whose last rows are warm starts. Each has its own pseudo-data, for diversity."""
        barriers = np.append(
            np.resize(self._options.initial_barriers, len(self._random_starts)),
            np.full(warm_start_count, self._options.intermediate_barrier),
        )
        samples = [self.observed.sample_pseudo_data(self.context.generator) for _ in starts]
        pseudo_data = np.reshape(samples, (-1, len(self.pseudo_data)))
        return self._maximize_objective(
            self.observed.data_vector,
            starts,
            barriers,
            self._options.intermediate_barrier,
            self._options.max_coarse_steps,
            pseudo_data,
        )

    def _select_best_points(self, points: FloatArray) -> FloatArray:
        """Return the distinct points that enter the fine phase."""
        candidates = deduplicate_candidates(evaluate_candidates(self.program, self.observed, points), self.observed)
        # With a penalty for equations, a point can have a high value by violating them, so no gap applies.
        if candidates and not self.program.equations:
            best_value = candidates[0].value
            threshold = best_value - self._options.selection_gap * max(1, -best_value)
            candidates = [candidate for candidate in candidates if candidate.value > threshold]
        rows = [candidate.unknowns for candidate in candidates[: self._options.max_refined_starts]]
        return np.reshape(rows, (len(rows), len(self.program.variables)))

    def _restart_until_scaled(self, points: FloatArray, starts: FloatArray) -> FloatArray:
        """Repeat the coarse phase while it shrinks the distance to the data, to which the barrier is scaled."""
        if not points.size:
            return points
        data = self.observed.data_vector
        for _ in range(self._options.max_restarts):
            final_scale = self.program.compute_objective_scales(data, points).min()
            initial_scale = np.median(self.program.compute_objective_scales(data, starts))
            if final_scale > _RESTART_SCALE_RATIO * initial_scale:
                break
            starts = points
            points = self._maximize_objective(
                data,
                starts,
                self._options.restart_barrier,
                self._options.intermediate_barrier,
                self._options.max_coarse_steps,
            )
        return points

    def _detect_divergence(self, coarse_points: FloatArray, fine_points: FloatArray) -> Mask:
        """Return a flag per point: whether a parameter appears to tend to infinity as the barrier vanishes."""
        thresholds = _DIVERGENCE_GROWTH * np.abs(coarse_points)
        if len(self._random_starts):
            typical_sizes = np.median(np.abs(self._random_starts), axis=0)
            thresholds = np.maximum(thresholds, _DIVERGENCE_SIZE_RATIO * typical_sizes)
        return np.asarray((np.abs(fine_points) > thresholds).any(axis=1))

    def _build_feasible_candidates(self, points: FloatArray) -> list[Candidate]:
        """Project `points` onto the equations, and return the distinct feasible results by decreasing value."""
        points = project_onto_equations(self.program, self.observed.data_vector, points)
        points = points[check_feasibility(self.program, self.observed, points, self._options.feasibility_tolerance)]
        return deduplicate_candidates(evaluate_candidates(self.program, self.observed, points), self.observed)

    def _explain_divergence(self, best: Candidate) -> str | None:
        """Return why there appears to be no maximum, or None.

        Near a maximum the barrier lowers the value by only a few times its parameter, so a smaller one gains little.
        """
        points = self._maximize_objective(
            self.observed.data_vector,
            best.unknowns[None],
            self._options.final_barrier,
            self._options.final_barrier / 1e2,
            _MAX_DIVERGENCE_TEST_STEPS,
        )
        (continued,) = evaluate_candidates(self.program, self.observed, points)
        has_bounded_value = continued.value < best.value + _UNBOUNDED_VALUE_INCREASE
        has_bounded_parameters = np.abs(points).max(initial=0) < _UNBOUNDED_PARAMETER
        if not (has_bounded_value and has_bounded_parameters):
            return UNBOUNDED
        if best.is_limit and np.abs(best.point).max() > _NOT_ATTAINED_SIZE_RATIO * self.observed.point_scales.max():
            return NOT_ATTAINED
        return None

    def find_nearest_parameters(
        self, targets: FloatArray, warm_starts: Sequence[FloatArray] = ()
    ) -> tuple[FloatArray, FloatArray]:
        """Find feasible parameters for points of the model, by fitting the model to each of `targets` as data.

        Return the parameters, of shape (targets, variables), and each image's distance from its target in data units.
        """
        program = self.program
        observed = self.observed
        n = len(program.variables)
        target_count = len(targets)
        starts = np.vstack([*warm_starts, self._random_starts])[: self._options.starts_per_target]
        if not observed.has_saturated_model or not len(starts):
            return np.full((target_count, n), np.nan), np.full(target_count, np.inf)

        data = np.array([observed.compute_data_vector(target) for target in targets], complex).repeat(
            len(starts), axis=0
        )
        maxima = self._maximize_objective(
            data[..., None],
            np.tile(starts, (target_count, 1)),
            self._options.target_barrier,
            self._options.final_barrier,
            self._options.max_coarse_steps,
        )
        points = np.concatenate([maxima.reshape(target_count, -1, n), np.tile(starts, (target_count, 1, 1))], axis=1)
        coordinates = program.evaluate_functions(
            observed.data_vector, points.reshape(-1, n), use_double_double=True
        ).coordinates
        images = program.model.reshape_coordinates(coordinates).reshape(target_count, -1, *targets.shape[1:])
        distances = (
            np.abs((images - targets[:, None]) / observed.point_scales).reshape(*points.shape[:2], -1).max(axis=2)
        )
        rows = np.arange(target_count)
        nearest_indices = np.nan_to_num(distances, nan=np.inf).argmin(axis=1)
        return points[rows, nearest_indices], distances[rows, nearest_indices]
