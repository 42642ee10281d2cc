"""The critical-point problem of a product of powers, to which discrete models and master functions reduce."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import gcd

from flint import fmpz_mat

from homotopy_ml.algebra.expression import Expr, Graph, copy_into_graph, find_symbols, substitute_expressions
from homotopy_ml.algebra.factoring import factor_expressions
from homotopy_ml.algebra.jacobian_rank import fix_redundant_parameters
from homotopy_ml.algebra.problem import Problem, ProblemTemplate
from homotopy_ml.algebra.rational import FactoredRational, compute_degree_bounds
from homotopy_ml.errors import InputError

MAX_DEGREE = 10_000
# Coordinates with a larger exponent may overflow, so points are compared by monomials with reduced exponents.
_MAX_UNREDUCED_EXPONENT = 24
# The exponent lattice is reduced only for at most this many distinct factors.
_MAX_LATTICE_DIMENSION = 100

# The nonzero exponents of a monomial, by base.
_ExponentRow = dict[Expr, int]


def check_degree_limit(functions: Sequence[Expr], unknowns: Sequence[Expr]) -> None:
    if max(compute_degree_bounds(functions, unknowns)) > MAX_DEGREE:
        raise InputError(f"an expression's degree is over the limit of {MAX_DEGREE:,}")


def build_power_product_problem(
    functions: Sequence[Expr],
    parameter_names: Sequence[str],
    data_names: Sequence[str],
    *,
    normalise: bool,
    fixes_redundant_parameters: bool,
) -> Problem:
    """Return the problem with objective sum u_i log f_i. If `normalise` is set, the f_i are divided by their sum.

    The f_i are factored, and the objective has one logarithm per distinct factor (base), whose coefficient is an
    integer combination of the u_i.
    """
    graph = Graph()
    functions = copy_into_graph(graph, functions)
    unknowns = [graph.make_symbol(name) for name in parameter_names]
    check_degree_limit(functions, unknowns)
    products = _factor_functions(functions, normalise)
    fixable_parameters = unknowns if fixes_redundant_parameters else []
    fixed_parameters = fix_redundant_parameters([product.to_expression() for product in products], fixable_parameters)
    if fixed_parameters:
        unknowns = [unknown for unknown in unknowns if unknown not in fixed_parameters]
        replacements = {parameter: graph.make_number(value) for parameter, value in fixed_parameters.items()}
        products = factor_expressions(
            substitute_expressions([product.to_expression() for product in products], replacements)
        )
    fixed_by_name = {parameter.value: value for parameter, value in fixed_parameters.items()}

    data = [graph.make_symbol(name) for name in data_names]
    exponent_terms = _collect_exponent_terms(data, products)
    bases = list(exponent_terms)
    coordinates = [product.to_expression() for product in products]
    chart = _build_sparse_chart(products, graph)
    separating_functions = _build_separating_monomials(products, normalise)
    upper_bound = count_generic_critical_points(compute_degree_bounds(bases, unknowns), len(unknowns))
    exponents = [graph.make_sum(terms) for terms in exponent_terms.values()]

    def build_from_factors(bases_and_chart: Sequence[Expr]) -> Problem:
        new_bases = bases_and_chart[: len(bases)]
        return Problem(
            unknowns=unknowns,
            data=data,
            objective=graph.make_sum(exponent * base.log() for exponent, base in zip(exponents, new_bases)),
            coordinates=coordinates,
            chart=bases_and_chart[len(bases) :],
            fixed_parameters=fixed_by_name,
            upper_bound=upper_bound,
            separating_functions=separating_functions,
        )

    def build_from_unfactored(new_functions: Sequence[Expr]) -> Problem:
        """Keep one occurrence of each of the user's coefficients, which factoring may copy to several factors."""
        total = graph.make_sum(new_functions) if normalise else graph.one
        unnormalised_objective = graph.make_sum(u * f.split_coefficient()[1].log() for u, f in zip(data, new_functions))
        objective = unnormalised_objective - graph.make_sum(data) * total.log()
        quotients = [f / total for f in new_functions]
        return Problem(unknowns, data, objective, coordinates=quotients, chart=quotients, fixed_parameters={})

    templates = [ProblemTemplate([*bases, *chart], build_from_factors)]
    if not fixed_parameters:
        templates.insert(0, ProblemTemplate(functions, build_from_unfactored))
    return replace(build_from_factors([*bases, *chart]), model_templates=templates)


def _factor_functions(functions: Sequence[Expr], normalise: bool) -> list[FactoredRational]:
    if not normalise:
        return factor_expressions(functions)
    *products, total = factor_expressions([*functions, functions[0].graph.make_sum(functions)])
    return [product * total**-1 for product in products]


def _collect_exponent_terms(data: Sequence[Expr], products: Sequence[FactoredRational]) -> dict[Expr, list[Expr]]:
    """Return, for each base, the terms of its exponent in the product of all products[i]^data[i]."""
    terms_by_base: dict[Expr, list[Expr]] = {}
    for datum, product in zip(data, products):
        for base, exponent in product.powers.items():
            terms_by_base.setdefault(base, []).append(datum.scale_by(exponent))
    return terms_by_base


def _list_bases(products: Sequence[FactoredRational]) -> list[Expr]:
    return list(dict.fromkeys(base for product in products for base in product.powers))


def _build_sparse_chart(products: Sequence[FactoredRational], graph: Graph) -> list[Expr]:
    """Return sparse monomials in the bases whose Jacobian has the same rank as that of `products`.

    Their exponents are the rows of the reduced echelon form of the exponent matrix, by sparse fraction-free
    Gauss-Jordan elimination, and so span the same space over the rationals.
    """
    # A base with many parameters, such as the normalising sum, is eliminated first, so that few monomials contain it.
    bases = sorted(_list_bases(products), key=lambda base: -len(find_symbols([base])))
    column_by_base = {base: column for column, base in enumerate(bases)}

    def get_first_column(product: FactoredRational) -> int:
        return min((column_by_base[base] for base in product.powers), default=0)

    # No row contains the pivot of another, so the cost of reducing a product depends only on its own bases.
    row_by_pivot: dict[Expr, _ExponentRow] = {}
    # For each base, the pivots of the rows that contain it or once did.
    pivots_by_base: dict[Expr, list[Expr]] = {base: [] for base in bases}
    for product in sorted(products, key=get_first_column, reverse=True):
        row = product.powers
        for base in product.powers:
            if base in row_by_pivot:
                row = _eliminate_base(row, row_by_pivot[base], base)
        if not row:
            continue
        new_pivot = min(row, key=column_by_base.__getitem__)
        updated_rows = {}
        for pivot in pivots_by_base[new_pivot]:
            if new_pivot in row_by_pivot[pivot]:
                updated_rows[pivot] = _eliminate_base(row_by_pivot[pivot], row, new_pivot)
        updated_rows[new_pivot] = row
        for pivot, updated_row in updated_rows.items():
            for base in updated_row.keys() - row_by_pivot.get(pivot, {}).keys():
                pivots_by_base[base].append(pivot)
            row_by_pivot[pivot] = updated_row

    chart = []
    for pivot in sorted(row_by_pivot, key=column_by_base.__getitem__, reverse=True):
        row = row_by_pivot[pivot]
        chart.append(pivot if len(row) == 1 else graph.make_product(row))
    return chart


def _eliminate_base(row: _ExponentRow, pivot_row: _ExponentRow, pivot: Expr) -> _ExponentRow:
    """Return the primitive integer combination of `row` and `pivot_row` in which `pivot` has exponent zero."""
    ratio = Fraction(row[pivot], pivot_row[pivot])
    combination = {}
    for base in row | pivot_row:
        exponent = ratio.denominator * row.get(base, 0) - ratio.numerator * pivot_row.get(base, 0)
        if exponent != 0:
            combination[base] = exponent
    content = gcd(*combination.values())
    return {base: exponent // content for base, exponent in combination.items()}


def _build_separating_monomials(products: Sequence[FactoredRational], is_normalised: bool) -> list[Expr] | None:
    """Return monomials with small exponents that distinguish the same points as `products`, whose powers may overflow.

    The exponents are an LLL-reduced basis of the lattice that the exponents of `products` generate, or those of their
    ratios if `is_normalised` is set. Return None if the products themselves are to be used.
    """
    bases = _list_bases(products)
    if len(bases) > _MAX_LATTICE_DIMENSION:
        return None
    rows = [[product.powers.get(base, 0) for base in bases] for product in products]
    max_exponent = max((abs(exponent) for row in rows for exponent in row), default=0)
    if max_exponent <= _MAX_UNREDUCED_EXPONENT:
        return None
    if is_normalised:
        rows = [[a - b for a, b in zip(row, rows[0])] for row in rows]
    hermite_form = fmpz_mat(rows).hnf()
    rank = hermite_form.rank()
    if rank == 0:
        return None
    reduced_basis = fmpz_mat(hermite_form.tolist()[:rank]).lll().tolist()
    graph = bases[0].graph
    return [graph.make_product(dict(zip(bases, map(int, row)))) for row in reduced_basis]


def count_generic_critical_points(degrees: Sequence[int], dimension: int) -> int:
    """Return the maximum number of regular critical points of a product of powers of polynomials of these `degrees`.

    For d = `dimension` unknowns it is the coefficient of z^d in (1 - z)^d / prod (1 - b z), where b runs over the
    degrees: Catanese, Hosten, Khetan and Sturmfels, "The maximum likelihood degree" (2006), Theorem 1.
    """
    series = [1] + [0] * dimension
    for _ in range(dimension):  # multiply by 1 - z
        series = [coefficient - previous for coefficient, previous in zip(series, [0, *series])]
    return divide_power_series(series, degrees)[dimension]


def divide_power_series(series: Sequence[int], values: Sequence[int]) -> list[int]:
    """Return the coefficients of the truncated `series` divided by the product of 1 - b z over b in `values`."""
    coefficients = list(series)
    for value in values:
        for k in range(1, len(coefficients)):
            coefficients[k] += value * coefficients[k - 1]
    return coefficients
