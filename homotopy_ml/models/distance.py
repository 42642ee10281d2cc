"""Mean models with identity covariance, whose ML degree is the Euclidean distance degree."""

from collections.abc import Sequence
from typing import Any

from homotopy_ml.algebra.expression import Expr, Graph, Rational, copy_into_graph, find_symbols, substitute_expressions
from homotopy_ml.algebra.jacobian_rank import build_fixed_parameter_maps
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import Model, require_one_form
from homotopy_ml.models.expression_table import ExpressionTable, format_cell_index
from homotopy_ml.models.lagrangian import build_implicit_variety, build_lagrangian_problem, check_coordinate_names
from homotopy_ml.models.power_product import check_degree_limit


class DistanceModel(Model):
    """The problem of minimising the squared distance sum w_i (x_i - u_i)^2 from data u to a point x of a variety.

    Pass either `point`, or both `coordinates` and `equations`.

    Parameters
    ----------
    point : nested list of expressions, optional
        A rational parametrization of x.
    coordinates : nested list of str, optional
        A name for each x_i.
    equations : expression or list of expressions, optional
        Equations in the `coordinates`.
    weights : nested list of numbers, optional
        A nonzero w_i for each coordinate. The default is 1.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the coordinates.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit, such as "0 <= t <= 1".

    Raises
    ------
    InputError
        If an entry is invalid, the arguments are inconsistent, or the model exceeds a size limit.

    Examples
    --------
    >>> DistanceModel(["t", "t^2"])
    DistanceModel: 2 point; parameters t
    """

    kind = "distance"

    def __init__(
        self,
        point: Any = None,
        *,
        coordinates: Any = None,
        equations: Any = None,
        weights: Any = None,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        require_one_form({"point": point}, {"coordinates": coordinates, "equations": equations})
        if point is not None:
            self.point_table = self._add_table("point", point)
        else:
            self.point_table = self._add_table("coordinates", coordinates)
            check_coordinate_names(self.point_table, self._add_equations(equations))
        self.distance_weights = self._parse_weights(weights)

    def _parse_weights(self, weights: Any) -> list[Expr]:
        coordinate_count = len(self.point_table.entries)
        if weights is None:
            return [self.graph.one] * coordinate_count
        table = self._add_table("weights", weights)
        if len(table.entries) != coordinate_count or find_symbols(table.entries) or any(table.is_zero):
            raise InputError(f"weights must be {coordinate_count:,} nonzero numbers, one for each coordinate")
        return table.entries

    def select_concave_entries(self, problem: Problem) -> Sequence[Expr] | None:
        return problem.coordinates

    def build_variety(self) -> Variety | None:
        if "equations" not in self.tables:
            return None
        variety = build_implicit_variety(
            self.point_table.entries, self.tables["equations"].entries, (), on_simplex=False
        )
        # If every equation is identically zero, the coordinates parametrize the whole space.
        return variety if variety.equations else None

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        variety = self.build_variety()
        if variety is not None:
            data, objective = self._build_objective(variety.unknowns)
            return build_lagrangian_problem(variety, multiplier_count, objective, data)
        graph = Graph()
        point = copy_into_graph(graph, self.point_table.entries)
        parameters = list(map(graph.make_symbol, self.parameters))
        check_degree_limit(point, parameters)
        fixable_parameters = parameters if self.fixes_redundant_parameters else []
        replacements, fixed_by_name = build_fixed_parameter_maps(point, fixable_parameters)
        point = substitute_expressions(point, replacements)
        unknowns = [parameter for parameter in parameters if parameter not in replacements]
        data, objective = self._build_objective(point)
        return Problem(
            unknowns,
            data,
            objective,
            coordinates=point,
            chart=point,
            fixed_parameters=fixed_by_name,
            positivity_conditions=[],
        )

    def _build_objective(self, point: Sequence[Expr]) -> tuple[list[Expr], Expr]:
        """Return the data symbols u and sum w x (2 u - x): the negated squared distance, without its term in u^2."""
        graph = point[0].graph
        prefix = self.find_unused_prefix("u")
        data = [
            graph.make_symbol(f"{prefix}[{format_cell_index(index, self.point_table.shape)}]")
            for index in range(len(point))
        ]
        weights = copy_into_graph(graph, self.distance_weights)
        return data, graph.make_sum(w * x * (u.scale_by(2) - x) for w, x, u in zip(weights, point, data))

    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        return coordinates.reshape(-1, *self.point_table.shape)

    def build_data_vector(self, data: Any) -> list[Rational]:
        return ExpressionTable("data", data, Graph()).to_rationals(self.point_table.shape)
