"""Prove that approximate solutions lie near regular zeros of a system, and that those zeros are distinct points."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.problem import Problem, System
from homotopy_ml.algebra.tape import ExactComplex, compile_tape
from homotopy_ml.arithmetic.ball_precision import ArbLevel, BallLevel
from homotopy_ml.array_types import FloatArray, IndexArray, Mask, NumericArray, ObjectArray
from homotopy_ml.certification.krawczyk import run_krawczyk_test
from homotopy_ml.certification.overlaps import are_disjoint, find_overlapping_discs

# The number of random linear forms of a point's image. Points are compared by these instead of by all coordinates.
PROJECTION_COUNT = 2


@dataclass(frozen=True)
class Enclosures:
    """The result of Krawczyk's test, with one row per point. Balls are in the number format of the level.

    Attributes
    ----------
    proved
        Whether the box contains exactly one zero, which is regular, all nonzero conditions hold on the box, and
        the equations that were omitted from the square system have values that contain zero.
    boxes
        One ball per unknown.
    values
        Enclosures of the linear forms on the box, followed by those of the output functions if they were requested.
    """

    proved: Mask
    boxes: NumericArray
    values: NumericArray


class Certifier:
    """Krawczyk's test for the equations of `problem` at the exact `data`.

    The output functions are evaluated on each enclosure: the coordinates, the conditions and `other_functions`, in
    this order. The coordinates depend only on the point of the model, whereas the rest may differ between the parameter
    values of one point. A `Problem` has its own coordinates and conditions, and a `System` takes them as arguments.

    `condition_columns` selects the output functions that are positive at a positive point.
    """

    def __init__(
        self,
        problem: Problem | System,
        data: Sequence[ExactComplex],
        coordinates: Sequence[Expr] = (),
        conditions: Sequence[Expr] | None = None,
        other_functions: Sequence[Expr] = (),
    ) -> None:
        if isinstance(problem, Problem):
            system = problem.system
            nonzero_conditions = [*system.nonzero_conditions, *(problem.membership_conditions or ())]
            coordinates = problem.coordinates
            conditions = problem.positivity_conditions
        else:
            system = problem
            nonzero_conditions = system.nonzero_conditions
        output_functions = [*coordinates, *(conditions or ()), *other_functions]
        self.coordinate_count = len(coordinates)
        if conditions is None:
            self.condition_columns = slice(len(coordinates))
        else:
            self.condition_columns = slice(len(coordinates), len(coordinates) + len(conditions))
        n = len(system.unknowns)
        self.data = data
        self.n = n
        self.output_count = len(output_functions)
        self._nonzero_condition_count = len(nonzero_conditions)
        self._residual_count = len(system.residual_equations)

        graph = system.unknowns[0].graph
        form_coefficients = np.exp(2j * np.pi * np.random.default_rng(0).random((PROJECTION_COUNT, len(system.image))))
        forms = [graph.make_linear_combination(row, system.image) for row in form_coefficients]
        jacobian_entries = [row.get(j, graph.zero) for row in system.jacobian for j in range(n)]
        self._tape = compile_tape(
            [system.data, system.unknowns],
            [
                *system.equations,
                *jacobian_entries,
                *nonzero_conditions,
                *system.residual_equations,
                *forms,
                *output_functions,
            ],
        )
        # A rough cost per point: two evaluations, a matrix inverse and a matrix product, and a fixed overhead.
        self.operation_count = 2 * len(self._tape.code) + 2 * n**3 + 100

    def copy_with_data(self, data: Sequence[ExactComplex]) -> Self:
        """Return a certifier for other `data` that shares the compiled tapes."""
        certifier = copy(self)
        certifier.data = data
        return certifier

    def select_point_values(self, values: NumericArray) -> NumericArray:
        """Return the columns of `Enclosures.values` that can distinguish points: the forms and the coordinates."""
        return values[..., : PROJECTION_COUNT + self.coordinate_count]

    def enclose_zeros(self, level: BallLevel | ArbLevel, centres: NumericArray, include_outputs: bool) -> Enclosures:
        """Run Krawczyk's test at each row of `centres`, which are balls of radius zero in the format of `level`.

        `include_outputs` requests the values of the output functions. Call this inside `level.use_precision()`.
        """
        tape = self._tape
        n = self.n
        value_count = self._residual_count + PROJECTION_COUNT
        if include_outputs:
            value_count += self.output_count
        boxes = centres.copy()
        values = level.allocate_array(len(centres), value_count)
        proved = np.zeros(len(centres), bool)
        point_slot = tape.first_constant_slot - n
        work_slot = tape.slot_count
        level.get_kernel(run_krawczyk_test)(
            level.get_code(tape),
            level.allocate_memory(tape, 2 * n * n, level.from_exact(self.data)),
            level.allocate_reals(2 * n),
            level.lane_count,
            (n, self._nonzero_condition_count, value_count, point_slot, work_slot),
            level.roundoff,
            level.as_packed(boxes),
            level.as_packed(values),
            proved,
        )
        residuals = level.to_discs(values[:, : self._residual_count])
        contains_zero = np.isfinite(residuals).all(axis=2) & ~are_disjoint(residuals, np.zeros(3))
        proved &= contains_zero.all(axis=1)
        return Enclosures(proved, boxes, values[:, self._residual_count :])


def find_unseparated_pairs(level: ArbLevel, values: Sequence[ObjectArray]) -> list[tuple[int, int]]:
    """Return the index pairs (i, j), i < j, of the rows from `select_point_values` that are not proved distinct."""
    form_discs = np.reshape([level.to_discs(row[:PROJECTION_COUNT]) for row in values], (-1, PROJECTION_COUNT, 3))
    pairs = find_overlapping_pairs(np.arange(len(values)), form_discs, dict(enumerate(values)))
    return [(first, second) for first, second in np.sort(pairs).tolist()]


def find_overlapping_pairs(
    indices: IndexArray, form_discs: FloatArray, arb_values: Mapping[int, ObjectArray]
) -> IndexArray:
    """Return the pairs of `indices` that neither `form_discs` nor any boxes in `arb_values` separate."""

    def are_separated(first: int, second: int) -> bool:
        if first not in arb_values or second not in arb_values:
            return False
        return _has_disjoint_box(arb_values[first], arb_values[second])

    pairs = indices[find_overlapping_discs(form_discs[indices])]
    return pairs[[not are_separated(first, second) for first, second in pairs.tolist()]]


def _has_disjoint_box(first: ObjectArray, second: ObjectArray) -> bool:
    """Return whether two rows of Arb boxes are provably disjoint in some column."""
    return any(a.is_finite() and b.is_finite() and not a.overlaps(b) for a, b in zip(first, second))
