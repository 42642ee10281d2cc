"""Models that are given directly by their log-likelihood."""

from collections.abc import Sequence
from typing import Any

from homotopy_ml.algebra.ambiguous_names import find_ambiguous_parameter
from homotopy_ml.algebra.conversion import to_expression
from homotopy_ml.algebra.derivatives import build_gradient, build_jacobian
from homotopy_ml.algebra.expression import (
    LOG,
    SYMBOL,
    Expr,
    Graph,
    Rational,
    copy_into_graph,
    find_denominators,
    find_symbols,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.jacobian_rank import build_fixed_parameter_maps
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.array_types import NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import ConstraintKind, Model
from homotopy_ml.models.expression_table import ExpressionTable


class ObjectiveModel(Model):
    """A log-likelihood that is a sum of rational terms and logarithms, and is affine in the data.

    Parameters
    ----------
    objective : expression or list of expressions
        The log-likelihood, or its terms. A logarithm may be multiplied only by numbers and data.
    data : nested list of str
        The names of the data. Every other name in `objective` is a parameter.
    point : nested list of expressions, optional
        Functions of the parameters. Critical points at which they agree count once. The default is the parameters.
    eliminated : int, default 0
        The number of further parameters over which `objective` is already maximised. AIC counts them.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the data.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit, such as "0 <= t <= 1".

    Raises
    ------
    InputError
        If an entry is invalid, or `objective` is not of the required form.

    Examples
    --------
    >>> ObjectiveModel("a log(t) + b log(1 - t) - c t^2", data=["a", "b", "c"])
    ObjectiveModel: 3 data; parameters t
    """

    kind = "objective"
    constraint_kind = ConstraintKind.POSITIVE_LOG_ARGUMENTS

    def __init__(
        self,
        objective: Any,
        data: Any,
        *,
        point: Any = None,
        eliminated: int = 0,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        is_list = isinstance(objective, list | tuple)
        terms = objective if is_list else [objective]
        self.objective = self._parse_terms(terms, is_list)
        self.settings["objective"] = as_text([self.objective])[0]
        # `_add_table` counts the parameters, so the data symbols must be known before it is called.
        self._data_symbols = ExpressionTable("data", data, self.graph).entries
        self._check_data_symbols(self._add_table("data", data))
        ambiguity = find_ambiguous_parameter(terms, has_weights=True, data_names=as_text(self._data_symbols))
        if ambiguity:
            term_index, message = ambiguity
            raise InputError(f"objective, term {term_index + 1}: {message}")
        if point is not None:
            point_symbols = find_symbols(self._add_table("point", point).entries)
            if not set(point_symbols) <= set(self.list_expressions()):
                raise InputError("point may use only the objective's parameters")
        self._check_objective_form()
        if type(eliminated) is not int or eliminated < 0:
            raise InputError(f"eliminated must be a nonnegative integer, not {eliminated!r:.40}")
        if eliminated:
            self.settings["eliminated"] = eliminated

    def _parse_terms(self, terms: Sequence[Any], is_list: bool) -> Expr:
        objective = self.graph.zero
        for number, term in enumerate(terms, 1):
            try:
                objective += to_expression(term, self.graph, allow_logarithms=True)
            except InputError as error:
                location = f"objective, term {number}" if is_list else "objective"
                raise InputError(f"{location}: {error}") from None
        return objective

    def _check_data_symbols(self, table: ExpressionTable) -> None:
        objective_symbols = set(find_symbols([self.objective]))
        for index, datum in enumerate(self._data_symbols):
            if datum.op != SYMBOL or datum not in objective_symbols or datum in self._data_symbols[:index]:
                location = table.format_location(index)
                raise InputError(f"{location}: expected a name that occurs in the objective, listed once")

    def list_expressions(self) -> Sequence[Expr]:
        return [symbol for symbol in find_symbols([self.objective]) if symbol not in self._data_symbols]

    def _check_objective_form(self) -> None:
        """Raise `InputError` unless the score equations are rational in the parameters and affine in the data."""
        data = self._data_symbols
        scores = build_gradient(self.objective, list(map(self.graph.make_symbol, self.parameters)))
        if any(node.op == LOG for node in traverse_postorder(scores)):
            raise InputError("objective: a logarithm may be multiplied only by numbers and data")
        for symbol in find_symbols(find_denominators([self.objective])):
            if symbol in data:
                raise InputError(
                    f"objective: it is not linear in the datum {symbol.value}, which occurs in a logarithm or a "
                    "denominator. Omit the terms that depend only on the data."
                )
        data_derivatives = [entry for row in build_jacobian(scores, data) for entry in row.values()]
        try:
            # Evaluating the reciprocal of a logarithm's argument detects an argument that is identically zero.
            reciprocals = [node.operands[0] ** -1 for node in traverse_postorder([self.objective]) if node.op == LOG]
            RandomPoint().evaluate_expressions([*scores, *reciprocals])
            second_derivatives = RandomPoint().evaluate_matrix(build_jacobian(data_derivatives, data), len(data))
        except ZeroDivisionError:
            raise InputError("objective: a denominator or a logarithm's argument is always zero") from None
        nonlinear_indices = find_pivot_columns(second_derivatives)
        if nonlinear_indices:
            raise InputError(f"objective: it is not linear in the datum {data[nonlinear_indices[0]].value}")

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        graph = Graph()
        (objective,) = copy_into_graph(graph, [self.objective])
        data = copy_into_graph(graph, self._data_symbols)
        parameters = list(map(graph.make_symbol, self.parameters))
        point = copy_into_graph(graph, self.tables["point"].entries) if "point" in self.tables else parameters
        if _compute_jacobian_rank(point, parameters) < _compute_jacobian_rank([*point, objective], parameters):
            raise InputError("point: the objective varies where point is constant, so point does not determine it")
        fixable_parameters = parameters if self.fixes_redundant_parameters else []
        replacements, fixed_by_name = build_fixed_parameter_maps(
            point, fixable_parameters, find_denominators([objective])
        )
        objective, *point = substitute_expressions([objective, *point], replacements)
        unknowns = [parameter for parameter in parameters if parameter not in replacements]
        data_coefficients = build_gradient(objective, data)
        determined_indices = find_pivot_columns(
            RandomPoint().evaluate_matrix(build_jacobian(data_coefficients, unknowns), len(unknowns))
        )
        if len(determined_indices) < len(unknowns) and self.fixes_redundant_parameters:
            name = next(unknown.value for index, unknown in enumerate(unknowns) if index not in determined_indices)
            raise InputError(
                f"objective: the terms that contain data do not determine the parameter {name}. "
                "Eliminate it, or if it is redundant, give the model's coordinates as 'point'."
            )
        return Problem(
            unknowns,
            data,
            objective,
            coordinates=point,
            chart=data_coefficients,
            fixed_parameters=fixed_by_name,
            positivity_conditions=[],
        )

    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        if "point" not in self.tables:
            return coordinates
        return coordinates.reshape(-1, *self.tables["point"].shape)

    def build_data_vector(self, data: Any) -> list[Rational]:
        return ExpressionTable("data", data, Graph()).to_rationals(self.tables["data"].shape)


def _compute_jacobian_rank(functions: Sequence[Expr], parameters: Sequence[Expr]) -> int:
    """Return the generic rank, by evaluation at a random point modulo a prime."""
    return RandomPoint().evaluate_matrix(build_jacobian(functions, parameters), len(parameters)).rank()
