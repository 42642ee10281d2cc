"""The components of a variety, and points on them, modulo a prime."""

import random
from collections.abc import Iterator
from dataclasses import replace

from homotopy_ml.algebra.expression import Graph, copy_into_graph
from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.groebner.decomposition import IrreducibleComponent, decompose_polynomials
from homotopy_ml.groebner.quotient_ring import ModularPoints
from homotopy_ml.groebner.solution_set import ExactSolutionSet, expand_within_budget
from homotopy_ml.runtime.budget import WorkBudget


class ModularVariety:
    """A `variety` to be decomposed modulo a prime that is drawn from `seed`. Its equations are expanded only once.

    Degrees refer to the first `coordinate_count` unknowns, by default all, which must determine the others.
    """

    def __init__(self, variety: Variety, seed: int, coordinate_count: int | None = None) -> None:
        self._variety = variety
        self._seed = seed
        self._coordinate_count = coordinate_count
        self._polynomials: list[Polynomial] | None = None

    def find_components(self, dimension: int, budget: WorkBudget) -> list[IrreducibleComponent]:
        """Return the components of `dimension` by descending degree, or raise BudgetExceededError."""
        variety = self._variety
        equations = [*variety.ambient_equations, *variety.equations]
        if not equations:
            return [IrreducibleComponent(dimension, 1, 1)] if dimension == len(variety.unknowns) else []
        if self._polynomials is None:
            expressions = [*equations, *variety.poles, *variety.divisors]
            self._polynomials = expand_within_budget(expressions, variety.unknowns, budget)
        # The Gröbner bases of one dimension are freed before the next, so only their time is charged to `budget`.
        dimension_budget = replace(budget)
        try:
            return decompose_polynomials(
                self._polynomials[: len(equations)],
                self._polynomials[len(equations) :],
                self._seed,
                dimension_budget,
                min_dimension=dimension,
                max_dimension=dimension,
                coordinate_count=self._coordinate_count,
            )
        finally:
            budget.spend(budget.seconds - dimension_budget.seconds)


def list_possible_dimensions(variety: Variety) -> range:
    """Return the dimensions that the number of equations allows for a component, in descending order."""
    max_dimension = variety.ambient_dimension - min(1, len(variety.equations))
    min_dimension = max(0, variety.ambient_dimension - len(variety.equations))
    return range(max_dimension, min_dimension - 1, -1)


def iterate_components(
    variety: Variety, seed: int, budget: WorkBudget
) -> Iterator[tuple[int, list[IrreducibleComponent]]]:
    """Yield each dimension that a component can have, in descending order, with the components of that dimension."""
    modular_variety = ModularVariety(variety, seed)
    for dimension in list_possible_dimensions(variety):
        yield dimension, modular_variety.find_components(dimension, budget)


def compute_witness_points(variety: Variety, dimension: int, seed: int, budget: WorkBudget) -> ModularPoints:
    """Intersect `variety` with `dimension` random hyperplanes. `dimension` must be that of its largest component."""
    graph = Graph()
    rng = random.Random(seed)
    unknowns = copy_into_graph(graph, variety.unknowns)
    hyperplanes = [
        graph.make_sum(term.scale_by(rng.randrange(1, 2**31)) for term in [graph.one, *unknowns])
        for _ in range(dimension)
    ]
    equations = copy_into_graph(graph, [*variety.ambient_equations, *variety.equations])
    poles = copy_into_graph(graph, [*variety.poles, *variety.divisors])
    return ExactSolutionSet([*equations, *hyperplanes], unknowns, poles, (), seed, budget).points
