"""Irreducible decomposition, one dimension at a time: modulo a prime, or from a witness set if that exceeds its budget.

`find_components` lists every component of positive dimension of a system. `decompose_variety` finds the components of
the highest dimension of an implicit model, and only looks briefly for smaller ones.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from homotopy_ml.algebra.problem import MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.errors import HomotopyError, InputError
from homotopy_ml.groebner.variety import ModularVariety, list_possible_dimensions
from homotopy_ml.monodromy.witness_set import WitnessSet
from homotopy_ml.runtime.budget import BudgetExceededError, CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.solver.slices import WitnessPoints, find_all_witness_points, find_regular_witness_points
from homotopy_ml.start_systems.selection import TooManyPathsError
from homotopy_ml.tracking.endgame.options import EndgameOptions


@dataclass(frozen=True)
class DecompositionOptions:
    """The cost limits of exact algebra, in estimated seconds. Each is shared by all dimensions.

    Attributes
    ----------
    cost_limit
        The limit if witness sets would give only a partial result, or none.
    replaceable_cost_limit
        The limit if a witness set is enough to find the dimension and the degree of a model.
    lower_dimension_cost_limit
        The limit for the components of a model below its dimension, which do not contribute to its ML degree.
    """

    cost_limit: float = CostLimit.EXHAUSTIVE
    replaceable_cost_limit: float = CostLimit.MODERATE
    lower_dimension_cost_limit: float = CostLimit.SHORT / 4


_OPTIONS = DecompositionOptions()


@dataclass(frozen=True, eq=False)
class Component:
    """An irreducible component of positive dimension.

    Attributes
    ----------
    dimension : int
        The complex dimension.
    degree : int
        The number of points in which a generic linear space of complementary dimension meets the component.
    reduced : bool
        Whether the equations have multiplicity 1 along the component.
    """

    dimension: int
    degree: int
    reduced: bool

    def __repr__(self) -> str:
        text = f"dimension {self.dimension}, degree {self.degree}"
        return text if self.reduced else f"{text}, not reduced"


@dataclass(frozen=True)
class EquidimensionalPart:
    """The `components` of one `dimension`.

    Attributes
    ----------
    is_exact
        Whether `components` is free of numerical decisions.
    is_skipped
        Whether the search was abandoned because it needs too many paths.
    unresolved_path_count
        The number of paths that may lead to further components.
    witness_set
        The regular witness points, if paths were tracked to find them.
    """

    dimension: int
    components: Sequence[Component] = ()
    is_exact: bool = True
    is_skipped: bool = False
    unresolved_path_count: int = 0
    witness_set: WitnessSet | None = None


@dataclass(frozen=True)
class Decomposition:
    """The `parts` of `variety` for each dimension that was searched, in descending order.

    `interruption` is the message of TimeLimitExceeded, if the time limit stopped the search. The properties from
    `dimension` on describe the largest components, and require that there is one.
    """

    variety: Variety
    parts: Sequence[EquidimensionalPart]
    context: Context
    interruption: str | None = None

    @property
    def components(self) -> list[Component]:
        """All components, by descending dimension and degree."""
        components = [component for part in self.parts for component in part.components]
        return sorted(components, key=lambda component: (-component.dimension, -component.degree))

    @property
    def unresolved_path_count(self) -> int:
        return sum(part.unresolved_path_count for part in self.parts)

    @property
    def dimension(self) -> int:
        return self._top_part.dimension

    @property
    def codimension(self) -> int:
        return self.variety.ambient_dimension - self.dimension

    @property
    def degrees(self) -> list[int]:
        """The degree of each component of the highest dimension."""
        return [component.degree for component in self._top_part.components]

    @property
    def is_exact(self) -> bool:
        """Whether `dimension` and `degrees` are free of numerical decisions."""
        return all(part.is_exact for part in self.parts if part.dimension >= self.dimension)

    @property
    def lower_dimensions(self) -> list[int]:
        """The dimensions of the smaller components, down to `min_searched_dimension`."""
        return [part.dimension for part in self.parts if part.components and part.dimension < self.dimension]

    @property
    def min_searched_dimension(self) -> int:
        """The lowest dimension that was searched, or 0 if no component can have a lower one."""
        dimension = self.parts[-1].dimension
        return dimension if dimension - 1 in list_possible_dimensions(self.variety) else 0

    def get_witness_set(self) -> WitnessSet | None:
        """Return a witness set with sum(`degrees`) points, or None if paths failed. The first call may track paths."""
        return self._top_part.witness_set or self._exact_part_witness_set

    @property
    def _top_part(self) -> EquidimensionalPart:
        return next(part for part in self.parts if part.components)

    @cached_property
    def _exact_part_witness_set(self) -> WitnessSet | None:
        regular_slice = find_regular_witness_points(self.variety, self.dimension, self.context).regular_slice
        degree = sum(self.degrees)
        if regular_slice is None or len(regular_slice.points) > degree:
            return None
        # Monodromy can recover the points whose paths failed.
        witness_set = WitnessSet(regular_slice, is_irreducible=[len(regular_slice.points)] == self.degrees)
        return witness_set if sum(witness_set.degrees) == degree else None


def find_components(
    target: TargetSystem, dimensions: range, options: EndgameOptions, context: Context
) -> Decomposition:
    """Return the components of `target` with the descending `dimensions`, or those found within the time limit."""
    variety = ModularVariety(target.variety, context.seed, target.user_variable_count)
    find_witness_points = partial(find_all_witness_points, target, options=options, context=context)
    budget = context.create_budget(_OPTIONS.cost_limit)
    parts = []
    for dimension in dimensions:
        try:
            parts.append(_find_part(variety, dimension, budget, find_witness_points, context))
        except TooManyPathsError:
            parts.append(EquidimensionalPart(dimension, is_exact=False, is_skipped=True))
        except TimeLimitExceeded as error:
            return Decomposition(target.variety, parts, context, interruption=str(error))
    return Decomposition(target.variety, parts, context)


def decompose_variety(variety: Variety, context: Context) -> Decomposition | None:
    """Return the decomposition of an implicit model's `variety`, or None if it is empty.

    Raises InputError unless the equations are reduced on the components of the highest dimension.
    """
    can_track_paths = variety.separation_digits <= MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS

    def find_witness_points(dimension: int) -> WitnessPoints:
        if not can_track_paths:
            raise HomotopyError(
                "the dimension of the variety could not be found: the exact computation exceeds its budget, and with "
                "these coefficients and degrees path tracking could miss a component. Give a parametrization."
            )
        return find_regular_witness_points(variety, dimension, context)

    modular_variety = ModularVariety(variety, context.seed)
    budget = context.create_budget(_OPTIONS.replaceable_cost_limit if can_track_paths else _OPTIONS.cost_limit)
    remaining_dimensions = iter(list_possible_dimensions(variety))
    parts = []
    for dimension in remaining_dimensions:
        part = _find_part(modular_variety, dimension, budget, find_witness_points, context)
        if part.unresolved_path_count or not all(component.reduced for component in part.components):
            raise InputError(
                "the equations are not reduced: their Jacobian is rank-deficient on a component of dimension "
                f"{dimension}. Give generators of the radical ideal, or a parametrization."
            )
        parts.append(part)
        if part.components:
            break
    else:
        return None
    budget = context.create_budget(_OPTIONS.lower_dimension_cost_limit)
    with suppress(BudgetExceededError):
        for dimension in remaining_dimensions:
            parts.append(_find_exact_part(modular_variety, dimension, budget, context))
    return Decomposition(variety, parts, context)


def _find_part(
    variety: ModularVariety,
    dimension: int,
    budget: WorkBudget,
    find_witness_points: Callable[[int], WitnessPoints],
    context: Context,
) -> EquidimensionalPart:
    """Find the components of `dimension` exactly if `budget` suffices, and otherwise from their witness points."""
    with suppress(BudgetExceededError):
        return _find_exact_part(variety, dimension, budget, context)
    return _group_witness_points(find_witness_points(dimension), dimension)


def _find_exact_part(
    variety: ModularVariety, dimension: int, budget: WorkBudget, context: Context
) -> EquidimensionalPart:
    context.activity = f"Finding the components of dimension {dimension} modulo a prime"
    components = [
        Component(dimension, component.degree, reduced=component.multiplicity == 1)
        for component in variety.find_components(dimension, budget)
    ]
    return EquidimensionalPart(dimension, components)


def _group_witness_points(points: WitnessPoints, dimension: int) -> EquidimensionalPart:
    """Group the regular points by monodromy, and the singular ones only by their multiplicity."""
    witness_set = WitnessSet(points.regular_slice) if points.regular_slice else None
    reduced_degrees = list(witness_set.degrees) if witness_set else []
    count_by_multiplicity = Counter(points.multiplicities)
    # The regular points that monodromy cannot use form one group.
    ungrouped_count = count_by_multiplicity.pop(1, 0) - sum(reduced_degrees)
    if ungrouped_count > 0:
        reduced_degrees.append(ungrouped_count)
    components = [Component(dimension, degree, reduced=True) for degree in reduced_degrees]
    components += [Component(dimension, degree, reduced=False) for degree in count_by_multiplicity.values()]
    return EquidimensionalPart(
        dimension,
        components,
        is_exact=points.is_complete and not components,
        unresolved_path_count=points.unresolved_path_count,
        witness_set=witness_set,
    )
