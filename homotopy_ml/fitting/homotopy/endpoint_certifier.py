"""Certify the endpoints of a homotopy for one data set, and enclose the likelihood at the real ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from flint import acb, acb_mat, arb

from homotopy_ml.algebra.expression import Expr, Rational, copy_into_graph, substitute_expressions
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex, Tape, compile_tape
from homotopy_ml.arithmetic.ball_precision import DOUBLE_DOUBLE_BALLS, ArbLevel
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.array_types import ExpansionArray, IndexArray, NumericArray, ObjectArray
from homotopy_ml.certification.certifier import PROJECTION_COUNT, Certifier
from homotopy_ml.certification.driver import DOUBLE_ACCURACY, DOUBLE_STAGE, PrecisionStage, certify_until_decided
from homotopy_ml.certification.solution_set import PROVED_FALSE, PROVED_TRUE, SolutionCertifier
from homotopy_ml.fitting.general.enclosure import DOUBLE_BITS, Enclosure, build_enclosure
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.runtime.context import Context

# The relative radius up to which enclosures in doubles are reported. Actual errors are about 1,000 times smaller.
_MAX_RELATIVE_RADIUS = 1e-9
_MAX_NEWTON_STEPS = 16
# Arb runs at the working precision and then at this multiple of it, for points that lie very near a pole.
_PRECISION_FACTORS = (1, 4)


@dataclass(frozen=True)
class RealEndpoint:
    """A critical point whose image is not proved complex, and at which no condition of the model is negative.

    With `has_real_parameters` it is proved real. `index` is its row in the points that were certified.
    """

    index: int
    enclosure: Enclosure
    has_real_parameters: bool


@dataclass(frozen=True)
class CertifiedEndpoints:
    """`count` points are proved to be regular critical points with distinct images. `real_endpoints` are among them."""

    count: int
    real_endpoints: list[RealEndpoint]


class EndpointCertifier:
    """Krawczyk's test for the critical points of `problem`, which also encloses the values of `program` there."""

    def __init__(self, program: NonlinearProgram, problem: Problem, context: Context) -> None:
        graph = problem.graph
        fixed_values = {
            graph.make_symbol(name): graph.make_number(value) for name, value in problem.fixed_parameters.items()
        }

        def copy_functions(functions: Sequence[Expr]) -> list[Expr]:
            return substitute_expressions(copy_into_graph(graph, functions), fixed_values)

        *objective_groups, coordinates, conditions, domain, _ = map(copy_functions, program.groups)
        other_groups = [domain, copy_functions(program.problem.unknowns), *objective_groups]
        other_functions = [function for group in other_groups for function in group]
        self._group_offsets = np.cumsum([0, *map(len, [coordinates, conditions, *other_groups])]).tolist()
        self._problem = problem
        self._context = context
        self._certifier = Certifier(problem.system, [], coordinates, conditions, other_functions)

    @cached_property
    def _newton_tape(self) -> Tape:
        """The equations, then their Jacobian by rows."""
        problem = self._problem
        matrix = [row.get(k, problem.graph.zero) for row in problem.hessian for k in range(len(problem.unknowns))]
        return compile_tape([problem.data, problem.unknowns], [*problem.equations, *matrix])

    def certify_points(self, points: ExpansionArray, data: Sequence[Rational], bits: int) -> CertifiedEndpoints:
        """Certify `points`, of shape (points, unknowns, terms), as critical points for `data`.

        Points that the SIMD ball arithmetic does not decide are refined and tested in Arb, with at least `bits` bits.
        """
        certifier = self._certifier.copy_with_data([(value, 0) for value in data])
        solutions = SolutionCertifier(certifier, self._context, points, has_real_data=True, reports_progress=False)
        real_endpoints: dict[int, RealEndpoint] = {}
        diverged_indices: list[int] = []
        bits += DOUBLE_BITS * (points.shape[-1] - 1)
        # The lanes test the points as they are, and Newton's method in Arb reaches the precision of the level.
        stages = [DOUBLE_STAGE, PrecisionStage(DOUBLE_DOUBLE_BALLS, DOUBLE_ACCURACY)]
        stages += [PrecisionStage(ArbLevel(factor * bits), accuracy=0.0) for factor in _PRECISION_FACTORS]

        def find_undecided(stage: PrecisionStage) -> IndexArray:
            inaccurate_indices = _find_inaccurate_endpoints(real_endpoints, is_last_stage=stage is stages[-1])
            undecided_indices = {*solutions.find_unresolved().tolist(), *inaccurate_indices}
            return np.array(sorted(undecided_indices.difference(diverged_indices)), int)

        def refine_points(indices: IndexArray, stage: PrecisionStage) -> NumericArray:
            if not isinstance(stage.level, ArbLevel):
                return points[indices]
            return np.array([self._refine_in_arb(stage.level, point, certifier.data) for point in points[indices]])

        def certify(indices: IndexArray, centres: NumericArray, stage: PrecisionStage) -> None:
            solutions.discard_proofs(indices)
            for index in real_endpoints.keys() & set(indices.tolist()):
                del real_endpoints[index]
            if isinstance(stage.level, ArbLevel):
                for index, centre in zip(indices.tolist(), centres):
                    if all(z.is_finite() for z in centre):
                        solutions.certify_arb_centre(stage.level, index, centre)
                    else:
                        diverged_indices.append(index)
            else:
                solutions.certify_refined(indices, centres, stage)
            may_be_feasible = solutions.is_proved[indices] & (solutions.positivity[indices] != PROVED_FALSE)
            for index in indices[may_be_feasible].tolist():
                if endpoint := self._build_real_endpoint(solutions, index, stage):
                    real_endpoints[index] = endpoint

        certify_until_decided(stages, find_undecided, refine_points, certify)
        is_distinct = solutions.select_distinct()
        distinct_endpoints = [real_endpoints[index] for index in sorted(real_endpoints) if is_distinct[index]]
        return CertifiedEndpoints(int(is_distinct.sum()), distinct_endpoints)

    def _build_real_endpoint(
        self, solutions: SolutionCertifier, index: int, stage: PrecisionStage
    ) -> RealEndpoint | None:
        """Return the point at `index`, just proved at `stage`, unless its Arb boxes show it complex or infeasible."""
        bits = stage.level.bits if isinstance(stage.level, ArbLevel) else DOUBLE_BITS
        with use_precision(bits):
            if isinstance(stage.level, ArbLevel):
                boxes = solutions.arb_values[index][PROJECTION_COUNT:]
                if not all(0 in z.imag for z in boxes[: self._certifier.coordinate_count]):
                    return None
                balls = np.array([z.real for z in boxes], object)
            else:
                discs = solutions.output_discs[index].tolist()
                balls = np.array([arb(centre, radius) for centre, _, radius in discs], object)
            coordinates, conditions, domain, unknowns, *objective_groups = (
                balls[start:stop] for start, stop in pairwise(self._group_offsets)
            )
            if any(x < 0 for x in conditions):
                return None
            enclosure = build_enclosure(unknowns, [*objective_groups, coordinates, conditions, domain], bits)
        return RealEndpoint(index, enclosure, bool(solutions.realness[index] == PROVED_TRUE))

    def _refine_in_arb(self, level: ArbLevel, point: ExpansionArray, data: Sequence[ExactComplex]) -> ObjectArray:
        """Return the limit of Newton's method, made real if it is nearly real, or NaN if it does not converge."""
        self._context.executor.poll_cancellation()
        with level.use_precision():
            centre = self._run_newton(level, level.from_expansions(point), level.from_exact(data))
            if centre is None:
                return np.full(len(point), acb("nan"), object)
            tolerance = arb(2) ** (-level.bits // 4)
            modulus_floor = tolerance * max(abs(z).mid() for z in centre)
            if all(abs(z.imag) <= tolerance * (abs(z) + modulus_floor) for z in centre):
                return np.array([acb(z.real) for z in centre], object)
            return centre

    def _run_newton(self, level: ArbLevel, point: ObjectArray, data: ObjectArray) -> ObjectArray | None:
        """Iterate until the residual is no larger than its rounding error. Return None if that does not happen."""
        size = len(point)
        for _ in range(_MAX_NEWTON_STEPS):
            modulus_floor = level.roundoff * max(abs(z).mid() for z in point)
            radii = [level.roundoff * 4 * (abs(z) + modulus_floor) for z in point]
            error = np.array([acb(arb(0, radius), arb(0, radius)) for radius in radii])
            values = evaluate_tape(self._newton_tape, level, (point + error)[None], data)[0]
            if not all(z.is_finite() for z in values):
                return None
            if all(0 in z for z in values[:size]):
                return point
            matrix = acb_mat(size, size, list(values[size:])).mid()
            step = matrix.solve(acb_mat(size, 1, list(values[:size])).mid(), nonstop=True, algorithm="approx")
            point = np.array([(z - dz).mid() for z, dz in zip(point, step.entries())], object)
        return None


def _find_inaccurate_endpoints(endpoints: Mapping[int, RealEndpoint], is_last_stage: bool) -> set[int]:
    """Return the indices of the `endpoints` whose enclosures are too wide to select and report the maximum.

    Values that still overlap before the last stage count as ties, and are not refined further.
    """
    indices = {index for index, endpoint in endpoints.items() if not endpoint.enclosure.value.is_finite()}
    if is_last_stage or not endpoints:
        return indices
    indices |= {index for index, endpoint in endpoints.items() if not _has_definite_signs(endpoint.enclosure)}
    feasible_endpoints = [endpoint for endpoint in endpoints.values() if endpoint.enclosure.is_feasible]
    best = max(feasible_endpoints or endpoints.values(), key=lambda endpoint: endpoint.enclosure.value.mid())
    if not _is_accurate_in_doubles(best.enclosure):
        return set(endpoints)
    ties = {index for index, endpoint in endpoints.items() if endpoint.enclosure.value.overlaps(best.enclosure.value)}
    if len(ties) > 1 or not best.has_real_parameters:
        return indices | ties
    return indices


def _has_definite_signs(enclosure: Enclosure) -> bool:
    return all(x > 0 or x < 0 for x in (*enclosure.conditions, *enclosure.domain))


def _is_accurate_in_doubles(enclosure: Enclosure) -> bool:
    """Return whether `enclosure` was computed in doubles and is narrow enough to be reported."""
    if enclosure.bits > DOUBLE_BITS or not enclosure.value.rad() <= _MAX_RELATIVE_RADIUS * enclosure.magnitude:
        return False
    # A structural zero has a radius that only covers underflow.
    return all(x.rad() <= _MAX_RELATIVE_RADIUS * abs(x.mid()) or x.rad() < 1e-290 for x in enclosure.coordinates)
