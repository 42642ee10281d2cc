"""Discrete families of counts and tables: binomials, low rank, mixtures, marginal independence and missing data."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations_with_replacement
from math import comb, factorial, prod

from homotopy_ml.catalogue.arguments import IntegerTuple, VariableSet
from homotopy_ml.catalogue.families.builders import (
    build_nested_list,
    build_probability_vector,
    build_symmetric_matrix,
    check_arguments,
    check_term_count,
    compute_minors,
    format_dot_product,
    format_nonnegativity_constraints,
    format_product,
    format_sum,
    make_names,
)
from homotopy_ml.models.base import Model, check_parameter_count
from homotopy_ml.models.discrete import DiscreteModel
from homotopy_ml.models.expression_table import MAX_AXES
from homotopy_ml.models.power_product import MAX_DEGREE

_MAX_TOSSES = MAX_DEGREE // 10


def _build_hankel_model(scales: Sequence[int], max_rank: int) -> Model:
    """Return the implicit model in which the Hankel matrix of the p_k / scales[k] has rank at most `max_rank`."""
    coordinates = [f"p{k}" for k in range(len(scales))]
    entries = [f"{p} / {scale}" for p, scale in zip(coordinates, scales)]
    column_count = len(scales) - max_rank
    matrix = [entries[i : i + column_count] for i in range(max_rank + 1)]
    equations = compute_minors(matrix, max_rank + 1) if column_count > max_rank else ["0"]
    return DiscreteModel(coordinates=coordinates, equations=equations)


def twisted_cubic(*, implicit: bool = False) -> Model:
    """Probabilities proportional to 1, t, t^2 and t^3."""
    if implicit:
        return _build_hankel_model([1, 1, 1, 1], max_rank=1)
    return DiscreteModel(["1", "t", "t^2", "t^3"])


def _list_binomial_coefficients(n: int) -> list[int]:
    check_arguments(1 <= n <= _MAX_TOSSES, f"n from 1 to {_MAX_TOSSES:,}")
    return [comb(n, k) for k in range(n + 1)]


def binomial(n: int, *, implicit: bool = False) -> Model:
    """The number of heads in n tosses of one coin."""
    coefficients = _list_binomial_coefficients(n)
    if implicit:
        return _build_hankel_model(coefficients, max_rank=1)
    return DiscreteModel([f"{coefficient} * t^{k} * (1 - t)^{n - k}" for k, coefficient in enumerate(coefficients)])


def binomial_mixture(coins: int, n: int, *, implicit: bool = False) -> Model:
    """The number of heads in n tosses of a coin that is drawn from several.

    Coin k has weight w_k, and shows heads with probability t_k.
    """
    check_arguments(coins >= 1, "at least one coin")
    check_parameter_count(2 * coins - 1)
    check_term_count(coins * n)
    coefficients = _list_binomial_coefficients(n)
    if implicit:
        return _build_hankel_model(coefficients, max_rank=coins)
    weights = build_probability_vector("w", coins)
    biases = make_names("t", coins)
    probabilities = []
    for k, coefficient in enumerate(coefficients):
        mixture = format_sum(f"{w} * {t}^{k} * (1 - {t})^{n - k}" for w, t in zip(weights, biases))
        probabilities.append(f"{coefficient} * {mixture}")
    domain = format_nonnegativity_constraints(weights) + [f"0 <= {t} <= 1" for t in biases]
    return DiscreteModel(probabilities, domain=domain)


def multinomial_mixture(dice: int, sides: int, n: int) -> Model:
    """The faces in n throws of a die that is drawn from several: symmetric tensors of low rank."""
    check_arguments(min(dice, sides, n) >= 1 and n <= 100, "arguments of at least 1, and n of at most 100")
    check_parameter_count(dice * sides - 1)
    check_term_count(comb(sides + n - 1, n) * dice * min(n, sides))
    weights = build_probability_vector("w", dice)
    components = [build_probability_vector(f"t{k}_", sides) for k in range(1, dice + 1)]
    probabilities = []
    for outcome in combinations_with_replacement(range(sides), n):
        count_by_side = Counter(outcome)
        multinomial_coefficient = factorial(n) // prod(map(factorial, count_by_side.values()))
        terms = []
        for weight, component in zip(weights, components):
            powers = [f"{component[side]}^{count}" for side, count in count_by_side.items()]
            terms.append(format_product([weight, *powers]))
        probabilities.append(f"{multinomial_coefficient} * {format_sum(terms)}")
    return DiscreteModel(probabilities, domain=format_nonnegativity_constraints(weights, *components))


def _build_determinantal_model(m: int, n: int, max_rank: int) -> Model:
    """Return the implicit model of m x n tables whose minors of size `max_rank` + 1 vanish."""
    check_parameter_count(m * n)
    coordinates = [make_names(f"p{i}_", n) for i in range(1, m + 1)]
    equations = compute_minors(coordinates, max_rank + 1) if max_rank < min(m, n) else ["0"]
    return DiscreteModel(coordinates=coordinates, equations=equations)


def independence(m: int, n: int, *, implicit: bool = False) -> Model:
    """Two independent variables with m and n states."""
    check_arguments(min(m, n) >= 1, "m and n of at least 1")
    check_parameter_count(m + n - 2)
    if implicit:
        return _build_determinantal_model(m, n, max_rank=1)
    row_margin = build_probability_vector("a", m)
    column_margin = build_probability_vector("b", n)
    return DiscreteModel([[f"{a} * {b}" for b in column_margin] for a in row_margin])


def rank(m: int, n: int, r: int, *, implicit: bool = False) -> Model:
    """Tables with m rows, n columns and rank at most r.

    Column j has total c_j. Given the column, the first r distributions are free and the others are mixtures of them.
    """
    check_arguments(1 <= r <= min(m, n), "r from 1 to the smaller of m and n")
    check_parameter_count(r * (m + n - r) - 1)
    if implicit:
        return _build_determinantal_model(m, n, max_rank=r)
    free_columns = [build_probability_vector(f"a{k}_", m) for k in range(1, r + 1)]
    columns = list(free_columns)
    for j in range(r + 1, n + 1):
        weights = build_probability_vector(f"b{j}_", r)
        columns.append([format_dot_product(weights, row) for row in zip(*free_columns)])
    column_margin = build_probability_vector("c", n)
    return DiscreteModel([[f"{c} * {column[i]}" for c, column in zip(column_margin, columns)] for i in range(m)])


def _build_implicit_symmetric_rank_model(n: int, max_rank: int) -> Model:
    matrix = build_symmetric_matrix(n, lambda i, j: f"{2 if i == j else 1} * p{i}_{j}")
    coordinates = [f"p{i}_{j}" for i, j in combinations_with_replacement(range(1, n + 1), 2)]
    equations = list(dict.fromkeys(compute_minors(matrix, max_rank + 1))) if max_rank < n else ["0"]
    return DiscreteModel(coordinates=coordinates, equations=equations)


def symmetric_rank(n: int, r: int, *, implicit: bool = False) -> Model:
    """Unordered pairs of n states, whose symmetric matrix with diagonal 2 p_ii has rank at most r.

    The matrix is L A L', where A is its first r rows and columns, and L is the identity above a free block.
    """
    check_arguments(1 <= r <= n, "r from 1 to n")
    check_parameter_count(n * (n + 1) // 2 if implicit else r * (r + 1) // 2 + r * (n - r) - 1)
    check_term_count(n * n * r * r // 2)
    if implicit:
        return _build_implicit_symmetric_rank_model(n, max_rank=r)
    leading_block = build_symmetric_matrix(r, lambda i, j: f"a{i}_{j}" if j > 1 else "1")
    free_rows = {j: make_names(f"b{j + 1}_", r) for j in range(r, n)}
    # The columns of A L', which is the first r rows of the matrix.
    columns = list(leading_block)
    for j in range(r, n):
        columns.append([format_dot_product(free_rows[j], row) for row in leading_block])
    probabilities = []
    for i, j in combinations_with_replacement(range(n), 2):
        entry = columns[j][i] if i < r else format_dot_product(free_rows[i], columns[j])
        divisor = 2 if i == j else 1
        probabilities.append(f"{entry} / {divisor}")
    return DiscreteModel(probabilities)


def tensor_rank(levels: IntegerTuple, r: int) -> Model:
    """Tables of nonnegative rank at most r: the variables are independent given a hidden class with r states."""
    check_arguments(
        min(*levels, r) >= 1 and len(levels) <= MAX_AXES, f"sizes of at least 1, and at most {MAX_AXES} variables"
    )
    check_parameter_count(r * (sum(levels) - len(levels) + 1) - 1)
    check_term_count(r * prod(levels) * len(levels))
    weights = build_probability_vector("w", r)
    margins_by_class = [
        [build_probability_vector(f"t{k}_{variable}_", size) for variable, size in enumerate(levels, 1)]
        for k in range(1, r + 1)
    ]

    def build_probability(cell: tuple[int, ...]) -> str:
        terms = []
        for weight, margins in zip(weights, margins_by_class):
            factors = [margin[level] for margin, level in zip(margins, cell)]
            terms.append(format_product([weight, *factors]))
        return format_sum(terms)

    domain = format_nonnegativity_constraints(weights, *chain.from_iterable(margins_by_class))
    return DiscreteModel(build_nested_list(levels, build_probability), domain=domain)


def build_marginal_independence_table(facets: Sequence[VariableSet]) -> list:
    """Return the 2 x ... x 2 table of probabilities, by inclusion-exclusion.

    The terms are the probabilities that all variables of a set A are in their first state. That is the product of the
    margins m_v if A lies in one of the `facets`, and otherwise a free parameter j_A.
    """
    variable_count = max(map(max, facets))
    check_arguments(variable_count <= 8, "at most 8 variables")

    def build_probability(cell: tuple[int, ...], in_first_state: tuple[int, ...] = (), variable: int = 1) -> str:
        """Return the probability that `in_first_state` holds, and that `cell` holds from `variable` onwards."""
        if variable > variable_count:
            is_independent = len(in_first_state) < 2 or any(set(in_first_state) <= set(facet) for facet in facets)
            if is_independent:
                return format_product(f"m{k}" for k in in_first_state)
            return f"j{VariableSet(in_first_state)}"
        first_state_probability = build_probability(cell, (*in_first_state, variable), variable + 1)
        if cell[variable - 1] == 0:
            return first_state_probability
        any_state_probability = build_probability(cell, in_first_state, variable + 1)
        return f"({any_state_probability} - {first_state_probability})"

    return build_nested_list([2] * variable_count, build_probability)


def marginal_independence(*facets: VariableSet) -> Model:
    """Binary variables, of which those in each facet are mutually independent."""
    return DiscreteModel(build_marginal_independence_table(facets))


def missing_table(m: int, n: int) -> Model:
    """An m x n table with further counts of the row alone and of the column alone.

    The cells come first, row by row, and then the row totals and the column totals: three multinomial samples.
    """
    check_arguments(min(m, n) >= 1, "m and n of at least 1")
    check_parameter_count(m * n - 1)
    row_margin = build_probability_vector("r", m)
    rows = []
    for i, row_total in enumerate(row_margin, 1):
        rows.append([f"{row_total} * {conditional}" for conditional in build_probability_vector(f"c{i}_", n)])
    column_margin = [format_sum(column) for column in zip(*rows)]
    return DiscreteModel([*chain.from_iterable(rows), *row_margin, *column_margin], groups=[m * n, m, n])
