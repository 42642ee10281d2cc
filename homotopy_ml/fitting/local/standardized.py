"""Local searches in coordinates that are centred and scaled exactly, so that units and origins cause no rounding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import islice
from math import nan
from typing import Any

import numpy as np
from flint import arb

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import RATIONAL, Expr, Rational, substitute_expressions, traverse_postorder
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.arithmetic.precision import LANE_LEVELS, resize_expansions
from homotopy_ml.array_types import ExpansionArray, FloatArray, NumericArray, ObjectArray
from homotopy_ml.fitting.general.candidates import UNBOUNDED, Candidate
from homotopy_ml.fitting.general.enclosure import build_enclosure, get_max_modulus, to_balls
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import (
    MAX_OPTIMIZED_CANDIDATES,
    get_enclosure,
    may_reach_value,
    rank_candidates,
    refine_candidate,
)
from homotopy_ml.fitting.local.multistart import LocalSearch
from homotopy_ml.fitting.local.options import LocalSearchOptions
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.models.base import Model
from homotopy_ml.models.domain import Domain
from homotopy_ml.runtime.context import Context

# A search covers maxima whose scales are within this factor of its frame's, and whose offsets are below it.
_MAX_SCALE_RATIO = 1_000
# A variable is centred if it is this many of its own scales away from zero.
_MIN_OFFSET = 30
_MAX_RETRIES = 2
_MAX_ROUNDING_ERROR = 1e-13
# The number of the domain's constants that are tried as scales.
_MAX_DOMAIN_SCALES = 4
# A restart shrinks the scales of the quadratic variables by this factor, so that all starts share their values.
_RESTART_SCALE = Fraction(1, 2**40)


@dataclass(frozen=True)
class CoordinateFrame:
    """Affine coordinates y, in which variable i is centre[i] + scales[i] y[i].

    `reference` is the point in y at which the objective and the constraints are normalized.
    """

    centre: tuple[Fraction, ...]
    scales: tuple[Fraction, ...]
    reference: tuple[Fraction, ...]

    def to_variables(self, point: Sequence[Fraction | float]) -> list[Fraction]:
        return [centre + scale * Fraction(y) for centre, scale, y in zip(self.centre, self.scales, point)]

    def to_coordinates(self, variables: Sequence[Fraction]) -> tuple[Fraction, ...]:
        return tuple((x - centre) / scale for centre, scale, x in zip(self.centre, self.scales, variables))

    def resolves_frame(self, other: "CoordinateFrame") -> bool:
        """Return whether a search in this frame resolves the region around the reference point of `other`."""
        variables = other.to_variables(other.reference)
        return all(
            max(other_scale / scale, scale / other_scale, abs(x - centre) / other_scale) <= _MAX_SCALE_RATIO
            for x, centre, scale, other_scale in zip(variables, self.centre, self.scales, other.scales)
        )


class _StandardizedModel(Model):
    """An objective without data, whose only constraints are the `domain` argument of its `NonlinearProgram`."""

    kind = "objective"

    def __init__(self, problem: Problem) -> None:
        super().__init__(None, None, None)
        self._problem = problem

    def list_expressions(self) -> Sequence[Expr]:
        return self._problem.unknowns

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        return self._problem

    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        return coordinates

    def build_data_vector(self, data: Any) -> list[Rational]:
        return [1]


class _UnitData(Observations):
    """One unused datum. The length of its expansion selects the precision in which the program is evaluated."""

    log_likelihood_factor = 1.0
    has_saturated_model = False

    def __init__(self, term_count: int, coercive: bool) -> None:
        self.saturated_estimate = np.ones(1)
        self.is_coercive = coercive
        self._term_count = term_count

    @property
    def data_vector(self) -> ExpansionArray:
        return resize_expansions(np.ones((1, 1)), self._term_count)

    def compute_exact_saturated_estimate(self) -> ObjectArray:
        return np.array([1], object)

    def sample_pseudo_data(self, generator: np.random.Generator) -> FloatArray:
        return self.saturated_estimate

    def compute_log_likelihood(self, point: FloatArray, objective: float = nan) -> float:
        return objective


class StandardizedSearch:
    """Repeats a local search in the frame of the best point, until that point lies in a frame that was searched."""

    def __init__(self, objective: PreciseObjective, context: Context, options: LocalSearchOptions) -> None:
        self._objective = objective
        self._program = objective.program
        self._context = context
        self._options = options
        self._variable_count = len(self._program.variables)

    def improve_candidates(
        self, ranked: list[Candidate], divergence_reason: str | None
    ) -> Iterator[tuple[list[Candidate], str | None]]:
        """After each further search, yield the ranked candidates and why it suggests that no maximum exists.

        `ranked` and `divergence_reason` are the results of the first search, in the original coordinates.
        """
        if not self._variable_count:
            return
        zeros = (Fraction(0),) * self._variable_count
        ones = (Fraction(1),) * self._variable_count
        guesses = self._guess_frames(self._build_frame(zeros, ones))
        searched_frames = [CoordinateFrame(centre=zeros, scales=ones, reference=zeros)]
        if ranked and self._is_badly_scaled(ranked[0]):
            searched_frames = []
        retries = islice(guesses, _MAX_RETRIES)
        for search_count in range(self._options.max_frames):
            frame = None
            if not ranked or self._is_stalled(ranked[0]):
                frame = next(guesses, None)
            if ranked and frame is None:
                frame = self._build_local_frame(ranked[0])
                if any(other.resolves_frame(frame) for other in searched_frames):
                    # A badly scaled point that is not stationary may be an artefact of the first search's rounding.
                    frame = next(retries, None) if search_count and not ranked[0].is_precise else None
            if frame is None:
                return
            searched_frames.append(frame)
            maxima, new_divergence_reason = self._search_frame(frame)
            if ranked and self._program.quadratic_indices and not any(maximum.is_precise for maximum in maxima):
                restart_maxima, _ = self._search_frame(self._build_restart_frame(frame))
                maxima += restart_maxima
            if maxima:
                ranked = rank_candidates([*ranked, *maxima])
                divergence_reason = new_divergence_reason
                yield ranked, divergence_reason
        if ranked and not self._objective.observed.is_coercive:  # the best point has left every searched frame
            yield ranked, divergence_reason or UNBOUNDED

    def _is_stalled(self, best: Candidate) -> bool:
        """Return whether the value is lower than logarithms of doubles can make it, so that `best` is badly scaled."""
        enclosure = get_enclosure(best)
        is_low = enclosure.value < -_MAX_SCALE_RATIO * enclosure.magnitude
        return bool(self._program.log_coefficients) and is_low and not best.is_precise

    def _is_badly_scaled(self, best: Candidate) -> bool:
        """Return whether the objective is too far from the order of 1, or too nearly constant, for the first search."""
        enclosure = get_enclosure(best)
        magnitude = float(enclosure.magnitude)
        if self._objective.observed.has_saturated_model:
            return abs(float(enclosure.value)) > _MAX_SCALE_RATIO * magnitude
        has_moderate_magnitude = 1 / _MAX_SCALE_RATIO < magnitude < _MAX_SCALE_RATIO
        return not has_moderate_magnitude or abs(best.value) > _MAX_SCALE_RATIO * magnitude

    @cached_property
    def _bounds(self) -> list[tuple[Fraction | None, Fraction | None]]:
        """For each variable, the bounds that the domain gives in affine inequalities of that variable alone."""
        program = self._program
        zeros = dict.fromkeys(program.variables, program.problem.graph.zero)
        lower_bounds: list[list[Fraction]] = [[] for _ in program.variables]
        upper_bounds: list[list[Fraction]] = [[] for _ in program.variables]
        for inequality, row in zip(program.domain, build_jacobian(program.domain, program.variables)):
            if len(row) != 1:
                continue
            ((index, coefficient),) = row.items()
            if coefficient.op != RATIONAL:
                continue
            bound = -Fraction(substitute_expressions([inequality], zeros)[0].value) / coefficient.value
            if coefficient.value > 0:
                lower_bounds[index].append(bound)
            else:
                upper_bounds[index].append(bound)
        return [(max(low, default=None), min(high, default=None)) for low, high in zip(lower_bounds, upper_bounds)]

    def _build_frame(
        self, point: Sequence[Fraction], scales: Sequence[Fraction], is_guess: bool = True
    ) -> CoordinateFrame:
        """Return a frame around `point`, narrowed to the domain's bounds.

        Its reference is a generic point if `is_guess`, and otherwise `point` itself.
        """
        centre = []
        narrowed_scales = []
        for index, (x, scale, (low, high)) in enumerate(zip(point, scales, self._bounds)):
            if low is not None and high is not None and 0 < high - low < scale:
                centre.append(low)
                narrowed_scales.append(high - low)
            else:
                is_centred = abs(x) > _MIN_OFFSET * scale or index in self._program.quadratic_indices
                centre.append(x if is_centred else Fraction(0))
                narrowed_scales.append(scale)
        generic_point = tuple(map(Fraction, np.random.default_rng(0).uniform(0.3, 0.7, len(centre)).tolist()))
        frame = CoordinateFrame(tuple(centre), tuple(narrowed_scales), generic_point)
        return frame if is_guess else replace(frame, reference=frame.to_coordinates(point))

    def _build_local_frame(self, best: Candidate) -> CoordinateFrame:
        """Return the frame around `best`, with scales from the Hessian there."""
        enclosure = get_enclosure(best)
        variables = enclosure.unknowns[: self._variable_count]
        if not best.is_precise:
            variables = self._objective.maximize_quadratic_part(variables)
        scales = self._objective.compute_scales(self._objective.enclose_point(variables)).variables
        point = [to_fraction(x) if 0 not in x else Fraction(0) for x in variables]
        return self._build_frame(point, list(map(_round_to_power_of_two, scales)), is_guess=False)

    def _build_restart_frame(self, frame: CoordinateFrame) -> CoordinateFrame:
        """Return a frame whose starts keep the quadratic variables of `frame` and range widely in the others.

        While a mean is far from the data, a covariance matrix becomes nearly singular, and a search stalls there.
        """
        point = frame.to_variables(frame.reference)
        scales = [max(abs(x), scale) for x, scale in zip(point, frame.scales)]
        for index in self._program.quadratic_indices:
            scales[index] = frame.scales[index] * _RESTART_SCALE
        return self._build_frame(point, scales)

    def _guess_frames(self, identity_frame: CoordinateFrame) -> Iterator[CoordinateFrame]:
        """Yield frames in which to look for a feasible point: from the bounds, the data and the domain's constants."""
        origin = [Fraction(0)] * self._variable_count
        bounds = [next((bound for bound in pair if bound), Fraction(0)) for pair in self._bounds]
        if any(bounds):
            yield self._build_frame(origin, [2 * abs(bound) or Fraction(1) for bound in bounds])
        with use_precision(self._objective.working_bits):
            generic_point = to_balls(identity_frame.to_variables(identity_frame.reference))
        optimum = self._objective.maximize_quadratic_part(generic_point)
        centre = list(origin)
        for index in self._program.quadratic_indices:
            centre[index] = to_fraction(optimum[index])
        yield self._build_frame(centre, identity_frame.scales)
        data = list(map(Fraction, self._objective.data))
        if self._program.model.distance_weights and self._program.problem.multiplier_count:
            yield self._build_frame(data, identity_frame.scales)
        data_scale = max(map(abs, data)) or Fraction(1)
        for uniform_scale in (data_scale, 1 / data_scale):  # as for covariances and for concentrations
            yield self._build_frame(centre, [uniform_scale] * self._variable_count)
        constraints = [*self._program.domain, *self._program.equations]
        constants = {
            abs(Fraction(node.value)) for node in traverse_postorder(constraints) if node.op == RATIONAL and node.value
        }
        extreme_constants = sorted(constants, key=lambda value: -max(value, 1 / value))[:_MAX_DOMAIN_SCALES]
        for constant in to_balls(extreme_constants):
            for scale in (constant, constant.sqrt()):
                yield self._build_frame(origin, [_round_to_power_of_two(scale)] * self._variable_count)

    def _search_frame(self, frame: CoordinateFrame) -> tuple[list[Candidate], str | None]:
        """Return the refined best local maxima in `frame`, and why the search suggests that none is global."""
        objective = self._objective
        program = self._standardize_program(frame)
        if not program:
            return [], None
        reference = np.array([frame.reference], float)
        data = _UnitData(program.term_count, objective.observed.is_coercive)
        search = LocalSearch(program, data, data.saturated_estimate, self._context, reference, self._options)
        is_interior = (program.evaluate_functions(data.data_vector, reference).domain > 0).all(axis=1)
        maxima, divergence_reason = search.find_local_maxima(list(reference[is_interior]))
        refined_maxima: list[Candidate] = []
        for maximum in maxima[:MAX_OPTIMIZED_CANDIDATES]:
            if refined_maxima and not may_reach_value(maximum, maxima[0].value):
                break
            with use_precision(objective.working_bits):
                variables = to_balls(frame.to_variables(maximum.unknowns.tolist()))
            refined = refine_candidate(objective, maximum, variables)
            if refined:
                refined_maxima.append(refined)
        return refined_maxima, divergence_reason

    def _standardize_program(self, frame: CoordinateFrame) -> NonlinearProgram | None:
        """Return the program in the coordinates of `frame`, with all functions of the order of 1, or None at a pole."""
        objective = self._objective
        program = self._program
        variables = objective.substitute_data(program.variables)
        graph = variables[0].graph
        substitutions = {
            x: graph.make_number(centre) + x.scale_by(scale)
            for x, centre, scale in zip(variables, frame.centre, frame.scales)
        }
        with use_precision(objective.working_bits):
            point = to_balls(frame.to_variables(frame.reference))
            scales = to_balls(frame.scales)

            def normalize_functions(functions: Sequence[Expr], is_centred: bool) -> list[Expr]:
                normalized = []
                transformed = substitute_expressions(objective.substitute_data(functions), substitutions)
                for function, value, gradient in zip(transformed, *objective.linearize_functions(functions, point)):
                    if is_centred and value.is_finite():
                        function -= graph.make_number(to_fraction(value))
                    size = get_max_modulus([*(gradient * scales), arb(0) if is_centred else value])
                    normalized.append(function.scale_by(1 / _round_to_power_of_two(size)))
                return normalized

            reference = objective.enclose_point(point)
            if not reference.value.is_finite():
                return None
            (function,) = substitute_expressions(objective.substitute_data([program.objective]), substitutions)
            magnitude = objective.compute_scales(reference).magnitude
            # A distance can be mostly constant. Logarithms fix the magnitude, and a large value is then a poor point.
            if not program.log_coefficients and abs(reference.value) > _MAX_SCALE_RATIO * magnitude:
                function -= graph.make_number(to_fraction(reference.value))
            function = function.scale_by(1 / _round_to_power_of_two(magnitude))
            coordinates = normalize_functions(program.problem.coordinates, is_centred=True)
            inequalities = normalize_functions([*program.conditions, *program.domain], is_centred=False)
            equations = normalize_functions(program.equations, is_centred=False)
        problem = Problem(
            variables,
            graph.make_internal_symbols("unused", 1),
            function,
            coordinates,
            coordinates,
            {},
            positivity_conditions=[],
        )
        inequalities = [entry for entry in inequalities if entry.op != RATIONAL]
        standardized = NonlinearProgram(_StandardizedModel(problem), problem, Domain(inequalities, equations))
        standardized.term_count = _select_term_count(standardized, frame.reference)
        return standardized


def _round_to_power_of_two(value: arb) -> Fraction:
    """Return a power of two within a factor of 2 of `value`, or 1 if `value` is not positive and finite."""
    if not (value.is_finite() and value.mid() > 0):
        return Fraction(1)
    mantissa, exponent = value.mid().man_exp()
    return Fraction(2) ** (int(exponent) + int(mantissa).bit_length())


def _select_term_count(program: NonlinearProgram, point: Sequence[Fraction]) -> int:
    """Return the length of the shortest expansions in which the rounding errors at `point` are negligible."""
    for level in LANE_LEVELS:
        with use_precision(level.bits):
            inputs = to_balls([1, *point])
            groups = program.outputs.evaluate_balls(inputs)
            values = [build_enclosure(inputs, groups, level.bits).value, *np.concatenate(groups[3:])]
        if all(value.rad() <= _MAX_ROUNDING_ERROR for value in values):
            break
    return level.term_count
