"""The number of critical points modulo a prime, and the points themselves from their eliminant.

No fixed precision distinguishes a path that leaves the model from one that ends close to its boundary. This count does.
It is wrong only if the prime or the data are special, with a probability of about the discriminant's degree over 2^30.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import acb

from homotopy_ml.algebra.equation_set import specialize_expressions
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import MAX_EXPANSION_TERMS, resize_expansions, split_into_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, ObjectArray
from homotopy_ml.certification.certifier import Certifier, find_unseparated_pairs
from homotopy_ml.groebner.solution_set import EXACT_ALGEBRA_ERRORS, ExactSolutionSet
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget
from homotopy_ml.runtime.context import Context

# The data are multiples of this. More bits make lifting the eliminant slower, and fewer make the data less generic.
_DATA_GRID_SPACING = 2.0**-16
# Estimated seconds for one operation of Krawczyk's test in Arb: a constant, and a term per bit.
_ARB_SECONDS = 5e-7
_ARB_SECONDS_PER_BIT = 5e-10


def sample_grid_data(size: int, seed: int) -> ComplexArray:
    """Return complex normal numbers on a coarse grid. They do not consume a context's random generator."""
    generator = np.random.default_rng([seed, size])
    grid_coordinates = generator.normal(scale=0.5**0.5 / _DATA_GRID_SPACING, size=(size, 2))
    return (grid_coordinates.round() * _DATA_GRID_SPACING).view(complex)[:, 0]


@dataclass(frozen=True)
class ExactCount:
    """For these `data` the model has `count` critical points, each the image of `fibre_size` of the `solutions`."""

    problem: Problem
    data: Sequence[ExactComplex]
    solutions: ExactSolutionSet
    count: int
    fibre_size: int

    def find_certified_points(self, seconds: float, context: Context) -> ExpansionArray | None:
        """Return one solution for each critical point, as expansions, or None if that takes more than `seconds`.

        Krawczyk's test has proved them regular and distinct, at the precision that this required. The expansions may
        have a lower precision.
        """
        if not self.count:
            return np.zeros((0, len(self.problem.unknowns), 1), complex)
        if self.solutions.estimate_enclosure_seconds() > seconds:
            return None
        context.activity = f"Finding {self.count:,} critical points by exact algebra"
        budget = context.create_budget(4 * seconds)
        certifier = Certifier(self.problem, self.data)
        try:
            for bits, boxes in self.solutions.iterate_enclosures(budget):
                level = ArbLevel(bits)
                with level.use_precision():
                    midpoints = np.frompyfunc(acb.mid, 1, 1)(boxes)
                    centres = self._select_certified_centres(certifier, level, midpoints, budget)
                    if len(centres) == self.count:
                        return self._round_to_expansions(certifier, level, centres, budget)
        except BudgetExceededError:
            pass
        return None

    def _select_certified_centres(
        self, certifier: Certifier, level: ArbLevel, centres: ObjectArray, budget: WorkBudget
    ) -> ObjectArray:
        """Return the `centres` that pass Krawczyk's test, and of those with overlapping images only the first."""
        proved_indices = []
        values = []
        for index in range(len(centres)):
            budget.spend(certifier.operation_count * (_ARB_SECONDS + _ARB_SECONDS_PER_BIT * level.bits))
            enclosures = certifier.enclose_zeros(level, centres[index : index + 1], include_outputs=True)
            if enclosures.proved[0]:
                proved_indices.append(index)
                values.append(certifier.select_point_values(enclosures.values[0]))
        duplicates = [second for _, second in find_unseparated_pairs(level, values)]
        return centres[np.delete(np.array(proved_indices, int), duplicates)]

    @np.errstate(all="ignore")
    def _round_to_expansions(
        self, certifier: Certifier, level: ArbLevel, centres: ObjectArray, budget: WorkBudget
    ) -> ExpansionArray:
        """Round each centre to twice the terms that Krawczyk's test needs, since more would slow down tracking."""
        points = split_into_expansions(centres, MAX_EXPANSION_TERMS)
        for point in points:
            budget.poll_cancellation()
            term_count = 1
            while 2 * term_count < MAX_EXPANSION_TERMS:
                rounded = level.from_expansions(point[None, :, :term_count])
                term_count *= 2
                if certifier.enclose_zeros(level, rounded, include_outputs=False).proved[0]:
                    point[:, term_count:] = 0
                    break
        last_nonzero_term = int(np.flatnonzero(points.any(axis=(0, 1))).max(initial=0))
        return resize_expansions(points, last_nonzero_term + 1)


def compute_exact_solutions(
    problem: Problem, data: Sequence[ExactComplex], seed: int, budget: WorkBudget, is_generic: bool = True
) -> tuple[ExactSolutionSet, Sequence[Expr]]:
    """Return the solutions of the critical equations for `data`, and the functions that map them to the model.

    There are no functions if distinct solutions are always distinct points of the model. Raises one of
    `EXACT_ALGEBRA_ERRORS` if the solutions cannot be computed.
    """
    system = problem.system
    groups = [
        [*system.equations, *system.residual_equations],
        system.unknowns,
        system.poles,
        system.pivots,
        system.image,
    ]
    equations, unknowns, poles, pivots, image = specialize_expressions(groups, system.data, data)
    solutions = ExactSolutionSet(equations, unknowns, poles, pivots, seed, budget, drop_multiple=not is_generic)
    # A point of an implicit model determines its multipliers.
    is_injective = problem.multiplier_count or set(unknowns) <= set(image)
    return solutions, [] if is_injective else image


def compute_exact_count(
    problem: Problem, data: Sequence[ExactComplex], seconds: float, context: Context, is_generic: bool = True
) -> ExactCount | None:
    """Count the critical points for `data` by a Gröbner basis modulo a prime.

    Return None if the estimated cost exceeds `seconds`, or if the random choices were degenerate. Unless `is_generic`,
    there may be solutions of higher multiplicity, which are not counted, and fibres of different sizes.
    """
    context.activity = "Counting the critical points modulo a prime"
    budget = context.create_budget(seconds)
    try:
        solutions, image = compute_exact_solutions(problem, data, context.seed, budget, is_generic)
        solution_count = len(solutions.points)
        count = solution_count
        if solution_count and image:
            count = solutions.points.count_images(image, budget)
    except EXACT_ALGEBRA_ERRORS:
        return None
    fibre_size, remainder = divmod(solution_count, count) if count else (1, 0)
    if remainder and is_generic:
        return None
    return ExactCount(problem, data, solutions, count, fibre_size)
