"""Discrete models and master functions."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import Expr, Graph, Rational
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import ConstraintKind, Model, require_one_form
from homotopy_ml.models.expression_table import ExpressionTable, format_cell_index
from homotopy_ml.models.groups import validate_cell_groups
from homotopy_ml.models.lagrangian import build_implicit_variety, build_lagrangian_problem, check_coordinate_names
from homotopy_ml.models.power_product import build_power_product_problem


class PowerProductModel(Model):
    """A model whose likelihood is the product of f_i^u_i over the cells i of a table.

    Attributes
    ----------
    functions : sequence of Expr
        The f_i, in row-major order.
    shape : tuple of int
        The shape of the table.
    is_zero : sequence of bool
        Whether each cell is a structural zero.
    is_normalised : bool
        Whether the f_i are divided by their sum.
    """

    functions: Sequence[Expr]
    shape: tuple[int, ...]
    is_zero: Sequence[bool]
    is_normalised = True
    constraint_kind = ConstraintKind.NONNEGATIVE_CELLS

    def _set_cells(self, table: ExpressionTable) -> None:
        self.functions = table.entries
        self.shape = table.shape
        self.is_zero = table.is_zero

    def _require_nonzero_sum(self) -> None:
        if sum(RandomPoint().evaluate_expressions(self.functions)) == 0:
            raise InputError("the probabilities sum to zero for all parameters, so they cannot be divided by their sum")

    @property
    def support_indices(self) -> list[int]:
        """The row-major indices of the cells that are not structural zeros."""
        return [index for index, is_zero in enumerate(self.is_zero) if not is_zero]

    @property
    def data_names(self) -> list[str]:
        """The names of the counts of the cells in the support, such as u[2,3]."""
        prefix = self.find_unused_prefix("u")
        return [f"{prefix}[{format_cell_index(index, self.shape)}]" for index in self.support_indices]

    @property
    def full_table_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.is_normalised and not any(self.is_zero) else None

    def select_concave_entries(self, problem: Problem) -> Sequence[Expr] | None:
        return problem.coordinates

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        return build_power_product_problem(
            [self.functions[index] for index in self.support_indices],
            self.parameters,
            self.data_names,
            normalise=self.is_normalised,
            fixes_redundant_parameters=self.fixes_redundant_parameters,
        )

    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        points = np.zeros((len(coordinates), prod(self.shape)), coordinates.dtype)
        points[:, self.support_indices] = coordinates
        return points.reshape(-1, *self.shape)

    def build_data_vector(self, data: Any) -> list[Rational]:
        table = ExpressionTable("data", data, Graph())
        counts = table.to_rationals(self.shape)
        for index, count in enumerate(counts):
            if count != 0 and self.is_zero[index]:
                location = table.format_location(index)
                raise InputError(f"{location}: the model gives this cell probability zero, so its count must be 0")
        return [counts[index] for index in self.support_indices]


class DiscreteModel(PowerProductModel):
    """A family of distributions on the cells of a table, given by a parametrization or by equations.

    Pass either `probabilities`, or both `coordinates` and `equations`.

    Parameters
    ----------
    probabilities : nested list of expressions, optional
        Rational functions of the parameters, to which the probabilities are proportional. The nesting gives the shape
        of the table. An entry that is identically zero is a structural zero.
    coordinates : nested list of str, optional
        A name for the probability of each cell.
    equations : expression or list of expressions, optional
        Equations in the `coordinates`. A coordinate that is itself one of the equations is a structural zero.
    groups : sequence of int, optional
        The sizes of runs of consecutive cells that are independent multinomial samples. The `probabilities` of each
        group must sum to 1.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the cells.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit, such as "0 <= w <= 1".

    Raises
    ------
    InputError
        If an entry is invalid, the arguments are inconsistent, or the model exceeds a size limit.

    Examples
    --------
    >>> DiscreteModel(["1", "t", "t^2", "t^3"])
    DiscreteModel: 4 probabilities; parameters t
    >>> DiscreteModel(coordinates=["p0", "p1", "p2"], equations=["p1^2 = 4 p0 p2"])
    DiscreteModel: 3 coordinates, 1 equations; parameters p0, p1, p2
    """

    kind = "discrete"

    def __init__(
        self,
        probabilities: Any = None,
        *,
        coordinates: Any = None,
        equations: Any = None,
        groups: Sequence[int] | None = None,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        require_one_form({"probabilities": probabilities}, {"coordinates": coordinates, "equations": equations})
        if probabilities is not None:
            self._set_cells(self._add_table("probabilities", probabilities))
            self._require_nonzero_sum()
        else:
            self._parse_implicit_form(coordinates, equations)
        if groups is not None:
            self.settings["groups"] = validate_cell_groups(groups, self.tables.get("probabilities"))

    def _parse_implicit_form(self, coordinates: Any, equations: Any) -> None:
        coordinate_table = self._add_table("coordinates", coordinates)
        self._set_cells(coordinate_table)
        equation_table = self._add_equations(equations)
        check_coordinate_names(coordinate_table, equation_table)
        unscaled_equations = {equation.split_coefficient()[1] for equation in equation_table.entries}
        self.is_zero = [coordinate in unscaled_equations for coordinate in self.functions]
        if not self.support_indices:
            raise InputError("the equations make every coordinate zero, so the model is empty")

    def build_variety(self) -> Variety | None:
        if "equations" not in self.tables:
            return None
        support_coordinates = [self.functions[index] for index in self.support_indices]
        zero_coordinates = [coordinate for coordinate, is_zero in zip(self.functions, self.is_zero) if is_zero]
        equations = self.tables["equations"].entries
        return build_implicit_variety(support_coordinates, equations, zero_coordinates, on_simplex=True)

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        variety = self.build_variety()
        if variety is None:
            return super().build_problem()
        data = list(map(variety.graph.make_symbol, self.data_names))
        objective = variety.graph.make_sum(u * p.log() for u, p in zip(data, variety.unknowns))
        return build_lagrangian_problem(variety, multiplier_count, objective, data)


class MasterModel(PowerProductModel):
    """A master function: the product of f_i^u_i, with no normalisation.

    Parameters
    ----------
    factors : nested list of expressions
        The f_i, as rational functions of the parameters.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the factors.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit, such as "0 <= x <= 1".

    Raises
    ------
    InputError
        If a factor is invalid or identically zero, or the model exceeds a size limit.

    Examples
    --------
    >>> MasterModel(["x", "y", "1 - x - y"])
    MasterModel: 3 factors; parameters x, y
    """

    kind = "master"
    is_normalised = False

    def __init__(
        self,
        factors: Any,
        *,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        table = self._add_table("factors", factors)
        self._set_cells(table)
        if any(self.is_zero):
            raise InputError(f"{table.format_location(table.is_zero.index(True))}: the factor is always zero")
