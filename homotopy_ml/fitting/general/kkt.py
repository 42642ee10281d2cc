"""Refine an approximate maximum to any accuracy, by an active-set method on the KKT conditions in Arb."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2, prod
from typing import Any

import numpy as np
from flint import arb

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.arithmetic.conversions import to_mpf, use_precision
from homotopy_ml.array_types import (
    FloatArray,
    ObjectArray,
)
from homotopy_ml.fitting.estimate import HighPrecisionEstimate
from homotopy_ml.fitting.general.enclosure import Enclosure, get_max_modulus, get_midpoints
from homotopy_ml.fitting.general.levenberg_marquardt import RealSystem, find_zero
from homotopy_ml.fitting.general.precise_objective import PreciseObjective, compute_working_bits
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.refinement import REGULAR_REDUCTION, SINGULAR_REDUCTION, get_working_precision

# Distances in local units that give the first guesses of the active set. A barrier parameter of 1e-12 leaves a point
# about 1e-12 from a constraint with a positive multiplier, 1e-6 from one with a zero multiplier, and further from one
# at the end of a flat valley.
ACTIVE_DISTANCE = 1e-9
_WEAK_DISTANCE = 3e-5
_VALLEY_DISTANCE = 3e-2
_MAX_VALLEY_CONSTRAINTS = 3
_INDEPENDENCE_TOLERANCE = 1e-4
_MAX_EXTRA_EXCHANGES = 4
# A slightly infeasible start may have a higher value than the maximum, so a step of up to this length in local units is
# accepted even if the value decreases.
_SHORT_STEP = 1e-3
# At a singular point of the equations each step gains one bit.
_PROJECTION_BITS = 80


@dataclass(frozen=True)
class KKTPoint:
    """A feasible point that satisfies the Karush-Kuhn-Tucker conditions to the accuracy of its `enclosure`."""

    enclosure: Enclosure
    is_near_start: bool


class ActiveSetSolver:
    """Refines `start` to `accuracy_bits`, which by default are those of `objective`.

    The constraints are the program's `factors` and not its inequalities, because a product such as t^2 (1 - s) has a
    zero gradient at t = 0. An active set is a list of indices into `factors`.
    """

    def __init__(self, objective: PreciseObjective, start: Enclosure, accuracy_bits: int | None = None) -> None:
        self._objective = objective
        self._program = objective.program
        self._start = start
        self._variables = get_midpoints(start.unknowns[: len(self._program.variables)])
        self._accuracy_bits = accuracy_bits or objective.accuracy_bits
        bits = max(start.bits, objective.working_bits)
        self._scales = objective.compute_scales(objective.enclose_point(self._variables, bits))
        # A point that is many local units from the origin needs log2(offset) more bits.
        offset = get_max_modulus(self._variables / self._scales.variables) + 1
        self._bits = compute_working_bits(self._accuracy_bits + ceil(float(offset.log()) * log2(np.e)))
        with use_precision(self._bits):
            self._tolerance = arb(2) ** -self._accuracy_bits
            values, gradients = objective.linearize_functions(self._program.factors, self._variables)
            self._factor_gradients, self._factor_norms = self._normalize_gradients(gradients)
            self._factor_distances = np.nan_to_num(np.abs((values / self._factor_norms).astype(float)), nan=np.inf)
            self._factor_signs = _find_required_signs(self._program, values)
            _, gradients = objective.linearize_functions(self._program.equations, self._variables)
            self._equation_gradients, self._equation_norms = self._normalize_gradients(gradients)

    def _normalize_gradients(self, gradients: ObjectArray) -> tuple[FloatArray, ObjectArray]:
        """Return `gradients` in local units as doubles with a maximum norm of 1, and their original norms."""
        scaled_gradients = gradients * self._scales.variables
        norms = np.array([norm if norm > 0 else arb(1) for norm in map(get_max_modulus, scaled_gradients)], object)
        return np.nan_to_num((scaled_gradients / norms[:, None]).astype(float)), norms

    def _enclose_point(self, variables: ObjectArray) -> Enclosure:
        unknowns = np.concatenate([variables, self._start.unknowns[len(variables) :]])
        return replace(self._objective.enclose_point(unknowns, self._bits), magnitude=self._scales.magnitude)

    def find_kkt_point(self) -> KKTPoint | None:
        """Return a KKT point that is near the start or has at least its value, or None if none is found."""
        with use_precision(self._bits):
            attempted_sets: set[tuple[int, ...]] = set()
            for nearby_indices in self._guess_active_sets():
                kkt_point = self._exchange_constraints(nearby_indices, attempted_sets)
                if kkt_point and (kkt_point.is_near_start or not kkt_point.enclosure.value < self._start.value):
                    return kkt_point
        return None

    def project_start(self) -> Enclosure | None:
        """Return a feasible point near the start, or None. Each violated inequality is imposed as an equation."""
        constraints = list(self._program.equations)
        variables = self._variables
        with use_precision(self._bits):
            for _ in range(len(variables) + 1):
                if constraints:
                    projection = self._project_point(variables, constraints)
                    if projection is None:
                        return None
                    variables = projection
                enclosure = self._enclose_point(variables)
                if enclosure.is_feasible:
                    return enclosure
                violated_index = self._find_violated_factor(variables)
                if violated_index is None:
                    return None
                constraints.append(self._program.factors[violated_index])
        return None

    def _project_point(self, variables: ObjectArray, equations: Sequence[Expr]) -> ObjectArray | None:
        """Return a zero of `equations` near `variables`, or None."""
        objective = self._objective
        system = RealSystem(objective.substitute_data(equations), objective.substitute_data(self._program.variables))
        step_tolerance = arb(2) ** -_PROJECTION_BITS
        return find_zero(system, variables, self._scales.variables, self._tolerance, step_tolerance, SINGULAR_REDUCTION)

    def _guess_active_sets(self) -> Iterator[list[int]]:
        """Yield the factors within several distances of the start: those of the domain first, then by distance."""
        distances = self._factor_distances
        is_domain_factor = np.arange(len(distances)) < self._program.domain_factor_count
        indices = np.lexsort((distances, ~is_domain_factor))
        indices = indices[self._program.is_numerator_factor[indices]]
        is_in_valley = (distances > _WEAK_DISTANCE) & (distances < _VALLEY_DISTANCE)
        valley_distances = np.sort(distances[is_in_valley])[:_MAX_VALLEY_CONSTRAINTS]
        for threshold in [ACTIVE_DISTANCE, _WEAK_DISTANCE, -1, *valley_distances]:  # -1 gives the empty set
            yield indices[distances[indices] <= threshold].tolist()

    def _select_independent_factors(self, required: list[int], optional: list[int]) -> list[int]:
        """Return the `required` factors, and each of `optional` whose gradient is independent of those before it."""
        selected = list(required)
        for index in optional:
            rows = np.vstack([self._equation_gradients, self._factor_gradients[selected]])
            factor_gradient = self._factor_gradients[index]
            coefficients = np.linalg.lstsq(rows.T, factor_gradient, _INDEPENDENCE_TOLERANCE**2)[0]
            remainder = factor_gradient - rows.T @ coefficients
            if np.abs(remainder).max(initial=0) > _INDEPENDENCE_TOLERANCE:
                selected.append(index)
        return selected

    def _exchange_constraints(self, nearby_indices: list[int], attempted_sets: set[tuple[int, ...]]) -> KKTPoint | None:
        """Add the most violated inequality or drop one with a negative multiplier, until there is neither."""
        required: list[int] = []
        variable_count = len(self._variables)
        for _ in range(2 * variable_count + _MAX_EXTRA_EXCHANGES):
            active = sorted(self._select_independent_factors(required, nearby_indices))
            if tuple(active) in attempted_sets:
                return None
            attempted_sets.add(tuple(active))
            solution = self._solve_lagrange_conditions(active)
            if solution is None:
                return None
            variables = solution[:variable_count]
            enclosure = self._enclose_point(variables)
            if not enclosure.is_feasible:
                violated_index = self._find_violated_factor(variables)
                if violated_index is None:
                    return None
                required.append(violated_index)
                continue
            active_multipliers = solution[len(solution) - len(active) :]
            multipliers = active_multipliers * self._factor_norms[active] * self._factor_signs[active]
            negative_multipliers = [(y.mid(), index) for y, index in zip(multipliers, active) if y < 0]
            if not negative_multipliers:
                step = get_max_modulus((variables - self._variables) / self._scales.variables)
                return KKTPoint(enclosure, is_near_start=step <= _SHORT_STEP)
            dropped_index = min(negative_multipliers)[1]
            required = [index for index in required if index != dropped_index]
            nearby_indices = [index for index in nearby_indices if index != dropped_index]
        return None

    def _solve_lagrange_conditions(self, active: list[int]) -> ObjectArray | None:
        """Return the variables, then the multipliers of the equations and of the `active` factors, or None.

        The initial multipliers are their least-squares estimates at the start.
        """
        program = self._program
        scales = self._scales
        (gradient,) = self._objective.get_lagrange_system(()).residual.evaluate_balls(self._variables)
        gradient = gradient * scales.variables
        gradient_norm = max(get_max_modulus(gradient), scales.magnitude)
        scaled_gradient = (gradient / gradient_norm).astype(float)
        if not np.isfinite(scaled_gradient).all():
            return None
        constraint_gradients = np.vstack([self._equation_gradients, self._factor_gradients[active]])
        multiplier_scales = gradient_norm / np.concatenate([self._equation_norms, self._factor_norms[active]])
        multipliers = multiplier_scales * np.linalg.lstsq(constraint_gradients.T, -scaled_gradient)[0].astype(object)
        system = self._objective.get_lagrange_system([*program.equations, *(program.factors[k] for k in active)])
        start = np.concatenate([self._variables, multipliers])
        unknown_scales = np.concatenate([scales.variables, multiplier_scales])
        return find_zero(system, start, unknown_scales, self._tolerance, self._tolerance, REGULAR_REDUCTION)

    def _find_violated_factor(self, variables: ObjectArray) -> int | None:
        """Return the index of the most violated factor at `variables`, or None if none is violated."""
        values, _ = self._objective.linearize_functions(self._program.factors, variables)
        slacks = values / self._factor_norms * self._factor_signs
        violations = [(slack.mid(), index) for index, slack in enumerate(slacks) if slack < 0]
        return min(violations)[1] if violations else None


def _get_sign(ball: arb) -> int:
    """Return 1 or -1, or 0 if `ball` contains zero."""
    if ball > 0:
        return 1
    return -1 if ball < 0 else 0


def _find_required_signs(program: NonlinearProgram, values: ObjectArray) -> ObjectArray:
    """Return the sign that each factor must have near the point where the factors take `values`. 0 allows both."""
    signs = dict(zip(program.factors, map(_get_sign, values)))
    required_signs = dict.fromkeys(program.factors, 0)
    for product in program.factored_inequalities:
        for factor, power in product.powers.items():
            if power > 0 and power % 2 and not required_signs[factor]:
                other_signs = (signs[base] ** abs(k) for base, k in product.powers.items() if base is not factor)
                required_signs[factor] = prod(other_signs, start=-1 if product.constant.value < 0 else 1)
    return np.array(list(required_signs.values()), object)


def compute_digits(objective: PreciseObjective, start: Enclosure, digits: int) -> HighPrecisionEstimate | None:
    """Return the maximum at `start` to `digits` digits, or None if it is singular or a limit."""
    if not all(x.is_finite() for x in start.unknowns):
        return None
    accuracy_bits = objective.accuracy_bits + get_working_precision(digits).bits
    kkt_point = ActiveSetSolver(objective, start, accuracy_bits).find_kkt_point()
    if not (kkt_point and kkt_point.is_near_start):
        return None
    return convert_to_digits(objective.program, kkt_point.enclosure, digits)


def convert_to_digits(program: NonlinearProgram, enclosure: Enclosure, digits: int) -> HighPrecisionEstimate:
    """Return `enclosure` as mpmath numbers. All parameters are omitted if one of them is not finite."""
    context = get_working_precision(digits).context

    def convert_balls(balls: Sequence[arb] | ObjectArray) -> list[Any]:
        return [context.zero if 0 in x else to_mpf(x, context) for x in balls]

    point = program.model.reshape_coordinates(np.array([convert_balls(enclosure.coordinates)], object))[0]
    if not all(x.is_finite() for x in enclosure.unknowns):
        return HighPrecisionEstimate(point, {})
    values_by_name = {x.value: value for x, value in zip(program.variables, convert_balls(enclosure.unknowns))}
    return HighPrecisionEstimate(
        point, {name: values_by_name.get(name, context.zero) for name in program.parameter_names}
    )
