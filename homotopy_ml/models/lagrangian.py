"""The reduction of an implicit model, which is given by equations, to the critical points of a Lagrangian."""

from collections.abc import Sequence
from math import prod

from flint import nmod

from homotopy_ml.algebra.expression import (
    SYMBOL,
    Expr,
    Graph,
    copy_into_graph,
    find_denominators,
    find_symbols,
    substitute_expressions,
)
from homotopy_ml.algebra.factoring import factor_expressions
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.models.expression_table import ExpressionTable
from homotopy_ml.models.power_product import check_degree_limit, divide_power_series

_MAX_SUGGESTED_NAMES = 40


def check_coordinate_names(coordinates: ExpressionTable, equations: ExpressionTable) -> None:
    """Raise `InputError` unless `coordinates` are distinct symbols, and `equations` contain no other symbol."""
    name_by_symbol: dict[Expr, str] = {}
    for index, entry in enumerate(coordinates.entries):
        if entry.op != SYMBOL:
            raise InputError(f"{coordinates.format_location(index)}: a coordinate must be a name")
        if entry in name_by_symbol:
            raise InputError(f"{coordinates.format_location(index)}: the name {entry.value} is given twice")
        name_by_symbol[entry] = entry.value
    for index, equation in enumerate(equations.entries):
        for symbol in find_symbols([equation]):
            if symbol not in name_by_symbol:
                location = equations.format_location(index)
                hint = format_suggestion(symbol.value, list(name_by_symbol.values())[:_MAX_SUGGESTED_NAMES])
                raise InputError(f"{location}: {symbol.value} is not one of the coordinates. {hint}")


def create_empty_model_error(on_simplex: bool) -> InputError:
    """Return the error for equations that have no solution, in the open simplex if `on_simplex` is set."""
    qualifier = " with every coordinate and their sum nonzero" if on_simplex else ""
    return InputError(f"the equations have no solution{qualifier}, so the model is empty")


class _RandomAmbientPoint:
    """A random point modulo a prime. If `on_simplex` is set, its coordinates `unknowns` sum to 1."""

    def __init__(self, label: int, unknowns: Sequence[Expr], on_simplex: bool) -> None:
        self._point = RandomPoint(label)
        self._assigned_values = {}
        if on_simplex:
            self._assigned_values[unknowns[0]] = 1 - sum(self._point.evaluate_expressions(unknowns[1:]))

    def evaluate(self, expressions: Sequence[Expr]) -> list[nmod]:
        return self._point.evaluate_expressions(expressions, self._assigned_values)


def build_implicit_variety(
    coordinates: Sequence[Expr], equations: Sequence[Expr], zero_coordinates: Sequence[Expr], on_simplex: bool
) -> Variety:
    """Return the variety of `equations` in a new expression graph, after setting `zero_coordinates` to zero.

    If `on_simplex` is set, the coordinates sum to 1 and none is zero. Each equation is replaced by its square-free
    part, which has the same zeros.
    """
    graph = Graph()
    unknowns = copy_into_graph(graph, coordinates)
    equations = copy_into_graph(graph, equations)
    zeros = dict.fromkeys(copy_into_graph(graph, zero_coordinates), graph.zero)
    # A numerator that is set to zero would remove its denominator.
    input_denominators = substitute_expressions(find_denominators(equations), zeros)
    equations = substitute_expressions(equations, zeros)
    check_degree_limit([*equations, *input_denominators], unknowns)
    points = [_RandomAmbientPoint(label, unknowns, on_simplex) for label in range(2)]
    try:
        residues = points[0].evaluate(equations)
        points[0].evaluate([denominator**-1 for denominator in input_denominators])
    except ZeroDivisionError:
        raise InputError("equations: a denominator is zero wherever the coordinates sum to 1") from None
    nontrivial_equations = [equation for equation, residue in zip(equations, residues) if residue != 0]
    poles = unknowns if on_simplex else []
    square_free_equations = _compute_square_free_parts(nontrivial_equations, poles, points)
    ambient_equations = [graph.make_sum(unknowns) - graph.one] if on_simplex else []
    if graph.one in square_free_equations:
        raise create_empty_model_error(on_simplex)
    distinct_equations = list(dict.fromkeys(square_free_equations))
    divisors = [factor for factor in _find_distinct_factors(input_denominators) if factor not in poles]
    return Variety(unknowns, ambient_equations, distinct_equations, poles, divisors)


def _compute_square_free_parts(
    equations: Sequence[Expr], poles: Sequence[Expr], points: Sequence[_RandomAmbientPoint]
) -> list[Expr]:
    """Return the product of the distinct numerator factors of each equation, except those that cannot vanish.

    A factor cannot vanish if it is one of the `poles`, or is constant on the ambient space. It is taken to be
    constant if it has the same value at the two random `points`.
    """
    if not equations:
        return []
    graph = equations[0].graph
    square_free_parts = []
    for product in factor_expressions(equations):
        factors = [base for base, exponent in product.powers.items() if exponent > 0 and base not in poles]
        first_values, second_values = (point.evaluate(factors) for point in points)
        exponents = {factor: 1 for factor, a, b in zip(factors, first_values, second_values) if a != b}
        square_free_parts.append(graph.make_product(exponents))
    return square_free_parts


def _find_distinct_factors(expressions: Sequence[Expr]) -> list[Expr]:
    if not expressions:
        return []
    return list(dict.fromkeys(base for product in factor_expressions(expressions) for base in product.powers))


def build_lagrangian_problem(variety: Variety, multiplier_count: int, objective: Expr, data: Sequence[Expr]) -> Problem:
    """Return the Lagrange conditions for `objective` on the regular locus of `variety`.

    They describe the components of codimension `multiplier_count`.
    """
    graph = variety.graph
    constraints, residual_equations = variety.build_complete_intersection(
        multiplier_count - len(variety.ambient_equations)
    )
    prefix = "lambda"
    while any(unknown.value.startswith(f"{prefix}[") for unknown in variety.unknowns):
        prefix += "_"
    multipliers = [graph.make_symbol(f"{prefix}[{k}]") for k in range(1, multiplier_count + 1)]
    upper_bound = _count_complete_intersection_critical_points(
        compute_degree_bounds(constraints, variety.unknowns),
        dimension=len(variety.unknowns) - multiplier_count,
        on_simplex=bool(variety.poles),
    )
    constraint_terms = (multiplier * constraint for multiplier, constraint in zip(multipliers, constraints))
    return Problem(
        unknowns=[*variety.unknowns, *multipliers],
        data=data,
        objective=objective + graph.make_sum(constraint_terms),
        coordinates=variety.unknowns,
        chart=variety.unknowns,
        fixed_parameters={},
        upper_bound=upper_bound,
        separating_functions=variety.separating_functions,
        positivity_conditions=None if variety.poles else [],
        multiplier_count=multiplier_count,
        residual_equations=residual_equations,
        divisors=variety.divisors,
    )


def _count_complete_intersection_critical_points(degrees: Sequence[int], dimension: int, on_simplex: bool) -> int:
    """Return the ML or ED degree of a generic complete intersection, which bounds that of any with these `degrees`.

    It is the product of the degrees times the sum of all monomials of degree at most `dimension` in values b_i.
    On the simplex the b_i are the degrees without the first, which belongs to the sum of the coordinates. For the
    Euclidean distance they are the degrees minus 1. docs/evidence.md gives the sources.
    """
    values = degrees[1:] if on_simplex else [degree - 1 for degree in degrees]
    constant_series = [1] + [0] * dimension
    return prod(degrees) * sum(divide_power_series(constant_series, values))
