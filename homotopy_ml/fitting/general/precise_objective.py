"""The objective for one exact data set, in a precision that follows from the heights of the data and the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from flint import arb, arb_mat

from homotopy_ml.algebra.derivatives import build_gradient
from homotopy_ml.algebra.expression import Expr, Graph, compute_height, copy_into_graph, substitute_expressions
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.array_types import (
    ObjectArray,
)
from homotopy_ml.fitting.general.enclosure import Enclosure, build_enclosure, get_max_modulus, get_midpoints, to_balls
from homotopy_ml.fitting.general.levenberg_marquardt import RealSystem
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.models.base import ConstraintKind

_MIN_ACCURACY_BITS = 128
# Data at both ends of the range of doubles have a height of about 2,100 bits.
_MAX_HEIGHT_BITS = 2_200
# Precisions are multiples of this, so that data sets share the rounded constants of the tapes.
_WORD_BITS = 64


@dataclass(frozen=True)
class LocalScales:
    """A change of about `variables[i]` in variable i changes the objective by about `magnitude`."""

    variables: ObjectArray
    magnitude: arb


def compute_working_bits(accuracy_bits: int) -> int:
    """Return the precision for results with `accuracy_bits`. Half of it absorbs cancellation and conditioning."""
    return _WORD_BITS * ceil(2 * accuracy_bits / _WORD_BITS + 1)


class PreciseObjective:
    """A `NonlinearProgram` with the exact data of `observed`, evaluated in Arb.

    Points are computed to `accuracy_bits` at a precision of `working_bits`. Values whose enclosures then overlap count
    as equal.
    """

    def __init__(self, program: NonlinearProgram, observed: Observations) -> None:
        self.program = program
        self.observed = observed
        self.data = observed.exact_data_vector
        data_bits = max((compute_height(value).bit_length() for value in self.data), default=1)
        self.height_bits = min(max(data_bits, program.height_bits), _MAX_HEIGHT_BITS)
        self.accuracy_bits = _MIN_ACCURACY_BITS + 2 * self.height_bits
        self.working_bits = compute_working_bits(self.accuracy_bits)
        self._lagrange_systems: dict[tuple[Expr, ...], RealSystem] = {}

    def prepend_data(self, point: ObjectArray) -> ObjectArray:
        """Return the inputs of the program's tapes: the data at the active precision, then `point`."""
        return np.concatenate([to_balls(self.data), point])

    def enclose_point(self, unknowns: ObjectArray, bits: int | None = None) -> Enclosure:
        """Enclose the program's values at the balls `unknowns`, at a precision of `bits` or else `working_bits`."""
        bits = bits or self.working_bits
        with use_precision(bits):
            inputs = self.prepend_data(unknowns[: len(self.program.variables)])
            return build_enclosure(unknowns, self.program.outputs.evaluate_balls(inputs), bits)

    def is_on_divisor(self, enclosure: Enclosure) -> bool:
        """Return whether a denominator may vanish at `enclosure`, in a model whose closure could not be computed."""
        divisors = self.program.closure.nonzero_divisors
        if not divisors:
            return False
        with use_precision(enclosure.bits):
            values, _ = self.linearize_functions(divisors, enclosure.unknowns[: len(self.program.variables)])
        return any(0 in value for value in values)

    @cached_property
    def _graph(self) -> Graph:
        return Graph()

    def substitute_data(self, expressions: Sequence[Expr]) -> list[Expr]:
        """Return copies of `expressions` with constant data, so that a zero count leaves no pole in the gradient."""
        graph = self._graph
        values = dict(zip(copy_into_graph(graph, self.program.problem.data), map(graph.make_number, self.data)))
        return substitute_expressions(copy_into_graph(graph, expressions), values)

    def get_lagrange_system(self, constraints: Sequence[Expr]) -> RealSystem:
        """Return the gradient of objective + sum multiplier * constraint, in the variables and the multipliers."""
        key = tuple(constraints)
        if key not in self._lagrange_systems:
            objective, *specialized_constraints = self.substitute_data([self.program.objective, *constraints])
            multipliers = self._graph.make_internal_symbols("multiplier", len(constraints))
            unknowns = [*self.substitute_data(self.program.variables), *multipliers]
            lagrangian = objective + self._graph.make_sum(
                y * constraint for y, constraint in zip(multipliers, specialized_constraints)
            )
            self._lagrange_systems[key] = RealSystem(build_gradient(lagrangian, unknowns), unknowns)
        return self._lagrange_systems[key]

    def linearize_functions(self, functions: Sequence[Expr], variables: ObjectArray) -> tuple[ObjectArray, ObjectArray]:
        """Return the values and the gradients of `functions` at `variables`, at the active precision."""
        matrix = self.program.get_linearization(functions).evaluate_balls(self.prepend_data(variables))
        return matrix[:, -1], matrix[:, :-1]

    def maximize_quadratic_part(self, variables: ObjectArray) -> ObjectArray:
        """Return the midpoints of `variables` after a Newton step in the program's `quadratic_indices`.

        The step makes those variables optimal for the others. It is rejected unless it increases the objective.
        """
        start = get_midpoints(variables)
        indices = self.program.quadratic_indices
        if not indices:
            return start
        system = self.get_lagrange_system(())
        with use_precision(2 * self.working_bits):
            (derivatives,) = system.residual.evaluate_balls(start)
            hessian_block = arb_mat(system.jacobian.evaluate_balls(start)[np.ix_(indices, indices)].tolist())
            step = hessian_block.solve(arb_mat(len(indices), 1, list(derivatives[indices])), nonstop=True)
            optimized = start.copy()
            optimized[indices] = get_midpoints(start[indices] - np.array(step.entries(), object))
        return optimized if self.enclose_point(optimized).value > self.enclose_point(start).value else start

    def compute_scales(self, enclosure: Enclosure) -> LocalScales:
        """Return scales from the Hessian's diagonal, which follow the units of the data and ignore their origin."""
        model = self.program.model
        variables = get_midpoints(enclosure.unknowns[: len(self.program.variables)])
        with use_precision(enclosure.bits):
            system = self.get_lagrange_system(())
            diagonal = np.abs(system.jacobian.evaluate_balls(variables).diagonal())
            max_scale = max(get_max_modulus(variables), arb(1))
            if model.distance_weights and not self.program.equations:
                (derivatives,) = system.residual.evaluate_balls(variables)
                newton_steps = [derivative / entry for derivative, entry in zip(derivatives, diagonal) if entry > 0]
                max_scale = max(max_scale, get_max_modulus(newton_steps))
            # A distance may be mostly constant, and a probability's parameter is dimensionless, so both are capped.
            is_capped = model.constraint_kind in (ConstraintKind.NONE, ConstraintKind.NONNEGATIVE_CELLS)
            scales = []
            objective_changes = []
            for entry in diagonal:
                if not entry > 0:
                    scales.append(max_scale)
                    continue
                scale = (enclosure.magnitude / entry).sqrt().mid()
                if is_capped:
                    scale = min(scale, max_scale)
                scales.append(scale)
                objective_changes.append(entry * scale**2)
            return LocalScales(np.array(scales, object), get_max_modulus(objective_changes or [enclosure.magnitude]))
