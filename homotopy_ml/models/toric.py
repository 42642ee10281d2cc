"""Toric (log-linear) models, from a matrix or from the facets of a hierarchical model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from math import prod
from time import perf_counter
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import Expr, find_symbols
from homotopy_ml.algebra.lattice import compute_lattice_coordinates, compute_normalized_volume
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import check_parameter_count, require_one_form
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.models.expression_table import MAX_AXES, MAX_ENTRIES, ExpressionTable
from homotopy_ml.models.numeric_tables import NumberTable, as_machine_array, build_sparse_table

# The limits for fitting. Operations that build expressions have the lower limits MAX_ENTRIES and MAX_PARAMETERS.
MAX_CELLS = 5_000_000
MAX_COEFFICIENTS = 1_000_000


class ToricModel(PowerProductModel):
    """A log-linear model: the probability of cell j is proportional to h_j t^a_j, for a column a_j of a matrix.

    Pass either `matrix`, or both `facets` and `levels`. Expressions are built lazily, so large models can be fitted.

    Parameters
    ----------
    matrix : nested list, NumPy array or SciPy sparse matrix of int, optional
        The exponents, with one column per cell. A row of ones is implied, and rows may be linearly dependent.
    scaling : nested list or array of numbers, optional
        The coefficients h_j. The default is 1, and a zero makes the cell a structural zero.
    facets : list of lists of int, optional
        The sets of interacting variables of a hierarchical model. Variables are numbered from 1.
    levels : list of int, optional
        The number of levels of each variable of a hierarchical model.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the cells.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit.

    Attributes
    ----------
    shape : tuple of int
        The shape of the table of cells.

    Raises
    ------
    InputError
        If an entry is invalid, the arguments are inconsistent, or the model exceeds a size limit.

    Examples
    --------
    >>> ToricModel([[0, 1, 2]], scaling=[1, 2, 1])
    ToricModel: 1 x 3 matrix, 3 scaling; parameters t1
    >>> ToricModel(facets=[[1, 2], [2, 3]], levels=[2, 3, 2]).shape
    (2, 3, 2)
    """

    kind = "toric"

    def __init__(
        self,
        matrix: Any = None,
        scaling: Any = None,
        *,
        facets: Any = None,
        levels: Any = None,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        start_time = perf_counter()
        require_one_form({"matrix": matrix}, {"facets": facets, "levels": levels})
        if matrix is not None:
            self.tables["matrix"] = build_sparse_table("matrix", matrix, self.graph)
            self.shape = self.tables["matrix"].shape[-1:]
        else:
            self.tables["levels"] = ExpressionTable("levels", levels, self.graph)
            self.shape = _validate_levels(self.tables["levels"])
            self.settings["facets"] = _validate_facets(facets, len(self.shape))
        self.is_zero = [False] * prod(self.shape)
        if scaling is not None:
            self._set_scaling(scaling)
        self.parse_seconds = perf_counter() - start_time

    def _set_scaling(self, scaling: Any) -> None:
        array = as_machine_array(scaling)
        table: ExpressionTable
        if array is not None and np.isfinite(array).all() and array.min() >= 0:
            table = NumberTable("scaling", array, self.graph)
        else:
            table = ExpressionTable("scaling", scaling, self.graph)
        is_nonnegative_array = isinstance(table, NumberTable)
        cell_count = len(self.is_zero)
        if prod(table.shape) != cell_count or (not is_nonnegative_array and find_symbols(table.entries)):
            raise InputError(f"scaling must be {cell_count:,} numbers, one for each cell")
        self.tables["scaling"] = table
        self.is_zero = table.is_zero
        if len(self.shape) == 1:
            self.shape = table.shape
        if all(self.is_zero):
            raise InputError("scaling is zero in every cell")
        # The probabilities can sum to zero identically only if the scaling does, which requires mixed signs.
        if not is_nonnegative_array and sum(RandomPoint().evaluate_expressions(table.entries)) == 0:
            self._require_nonzero_sum()

    @cached_property
    def faces(self) -> list[tuple[int, ...]]:
        """The nonempty sets of interacting axes of a hierarchical model, from 0. Axes with one level are omitted."""
        levels = self.tables["levels"].to_integers()
        faces: dict[tuple[int, ...], None] = {}
        coefficient_count = 0
        for facet in self.settings["facets"]:
            axes = [variable - 1 for variable in facet if levels[variable - 1] > 1]
            for face in _iterate_nonempty_subsets(axes):
                if face in faces:
                    continue
                faces[face] = None
                coefficient_count += _count_coefficients([face], levels)
                if coefficient_count > MAX_COEFFICIENTS:
                    raise InputError(f"the model has more than the limit of {MAX_COEFFICIENTS:,} parameters")
        return list(faces)

    @cached_property
    def exponents(self) -> list[list[int]]:
        """The exponent vector of each cell in the support, in a basis of the lattice of their differences."""
        if "matrix" in self.tables:
            if prod(self.tables["matrix"].shape) > MAX_ENTRIES:
                raise InputError(f"except for fitting, matrix is over the limit of {MAX_ENTRIES:,} entries")
            columns = list(zip(*self.tables["matrix"].to_integer_rows()))
        else:
            columns = _build_design_columns(self.faces, self.tables["levels"].to_integers())
        return compute_lattice_coordinates([columns[index] for index in self.support_indices])

    @cached_property
    def functions(self) -> list[Expr]:  # type: ignore[override]
        """The scaled monomial of each cell."""
        check_parameter_count(len(self.exponents[0]))
        if "scaling" in self.tables:
            functions = list(self.tables["scaling"].entries)
        else:
            functions = [self.graph.one] * len(self.is_zero)
        parameters = list(map(self.graph.make_symbol, self.parameters))
        for index, exponents in zip(self.support_indices, self.exponents):
            powers = {parameter: exponent for parameter, exponent in zip(parameters, exponents) if exponent != 0}
            functions[index] *= self.graph.make_product(powers)
        return functions

    @property
    def parameters(self) -> list[str]:
        """The names t1, t2, ... of the coordinates on the model's torus. The parametrization by them is injective."""
        if "levels" in self.tables and not any(self.is_zero):
            dimension = _count_coefficients(self.faces, self.tables["levels"].to_integers())
        else:
            dimension = len(self.exponents[0])
        return [f"t{k + 1}" for k in range(dimension)]

    def __repr__(self) -> str:
        try:
            return super().__repr__()
        except InputError:  # the model is too large for exact lattice coordinates
            return f"{self.name or type(self).__name__}: {len(self.is_zero):,} cells"

    @cached_property
    def volume(self) -> int | None:
        """The normalised volume of the convex hull of `exponents`, or None if the polytope is too large to compute."""
        return compute_normalized_volume(self.exponents)

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        problem = super().build_problem()
        bounds = [bound for bound in (problem.upper_bound, self.volume) if bound is not None]
        return replace(problem, upper_bound=min(bounds))


def _validate_levels(table: ExpressionTable) -> tuple[int, ...]:
    levels = table.to_integers()
    if len(table.shape) > 1 or min(levels) < 1 or len(levels) > MAX_AXES or prod(levels) > MAX_CELLS:
        raise InputError(
            f"levels must list up to {MAX_AXES} positive integers, with a product of at most {MAX_CELLS:,}"
        )
    return tuple(levels)


def _validate_facets(facets: Any, variable_count: int) -> list[list[int]]:
    if not isinstance(facets, list | tuple):
        raise InputError(f"facets must be a list of lists, such as [[1, 2], [2, 3]], not {facets!r:.40}")
    valid_variables = range(1, variable_count + 1)
    for number, facet in enumerate(facets, 1):
        is_collection = isinstance(facet, list | tuple | set | frozenset)
        if not is_collection or any(variable not in valid_variables for variable in facet):
            raise InputError(
                f"facets, entry {number}: expected a list of variables from 1 to {variable_count}, not {facet!r:.40}"
            )
    return [sorted(set(map(int, facet))) for facet in facets]


def _iterate_nonempty_subsets(axes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    for size in range(1, len(axes) + 1):
        yield from combinations(axes, size)


def _count_coefficients(faces: Iterable[Sequence[int]], levels: Sequence[int]) -> int:
    """Return the number of log-linear coefficients of `faces`, with the first level of each axis as the reference."""
    return sum(prod(levels[axis] - 1 for axis in face) for face in faces)


def _build_design_columns(faces: Sequence[Sequence[int]], levels: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the indicator column of each cell of a hierarchical model.

    Each face has one row per combination of non-reference levels of its axes. A leading zero keeps the columns
    nonempty if there are no faces.
    """
    if prod(levels) > MAX_ENTRIES:
        raise InputError(f"except for fitting, the product of the levels must be at most {MAX_ENTRIES:,}")
    check_parameter_count(_count_coefficients(faces, levels))
    interactions = []
    for face in faces:
        for face_levels in product(*(range(1, levels[axis]) for axis in face)):
            interactions.append(tuple(zip(face, face_levels)))
    columns = []
    for cell in product(*map(range, levels)):
        indicators = [int(all(cell[axis] == level for axis, level in interaction)) for interaction in interactions]
        columns.append((0, *indicators))
    return columns
