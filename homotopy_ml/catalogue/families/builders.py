"""Building blocks for the families: argument checks, and the text of sums, products, minors and generic forms."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Any

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.matrices import build_determinant
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.errors import InputError
from homotopy_ml.models.gaussian import MAX_MATRIX_SIZE

# A model with more terms than this takes seconds to build, and far too long to solve.
MAX_TERMS = 100_000
_MAX_MINOR_SIZE = 8
# The nonzero fractions of one-digit integers between -2 and 2. Changing this list changes every generic model.
_SMALL_FRACTIONS = sorted({Fraction(a, b) for b in range(1, 10) for a in range(-9, 10) if 0 < abs(a) < 2 * b})


def check_arguments(is_valid: bool, requirement: str) -> None:
    """Raise `InputError` that states the family's `requirement` unless `is_valid`."""
    if not is_valid:
        raise InputError(f"the family requires {requirement}")


def check_term_count(term_count: int) -> None:
    if term_count > MAX_TERMS:
        raise InputError(f"the model's definition exceeds the limit of {MAX_TERMS:,} terms")


def format_sum(terms: Iterable[str]) -> str:
    return f"({' + '.join(terms) or 0})"


def format_product(factors: Iterable[str]) -> str:
    return " * ".join(factors) or "1"


def format_dot_product(left: Iterable[str], right: Iterable[str]) -> str:
    return format_sum(f"{a} * {b}" for a, b in zip(left, right))


def make_names(prefix: str, count: int) -> list[str]:
    """Return `prefix` followed by each number from 1 to `count`."""
    return [f"{prefix}{k}" for k in range(1, count + 1)]


def build_probability_vector(prefix: str, size: int) -> list[str]:
    """Return `size` - 1 parameters, followed by 1 minus their sum."""
    parameters = make_names(prefix, size - 1)
    return [*parameters, f"({' - '.join(['1', *parameters])})"]


def format_nonnegativity_constraints(*probability_vectors: Sequence[str]) -> list[str]:
    """Return "entry >= 0" for each entry, except in vectors of length 1, which are constant."""
    constraints = []
    for vector in probability_vectors:
        if len(vector) > 1:
            constraints += [f"{entry} >= 0" for entry in vector]
    return constraints


def build_nested_list(
    shape: Sequence[int], build_entry: Callable[[tuple[int, ...]], str], index_prefix: tuple[int, ...] = ()
) -> Any:
    """Return nested lists of this `shape` whose entry at each 0-based index is `build_entry(index)`."""
    axis = len(index_prefix)
    if axis == len(shape):
        return build_entry(index_prefix)
    return [build_nested_list(shape, build_entry, (*index_prefix, k)) for k in range(shape[axis])]


def build_symmetric_matrix(n: int, build_entry: Callable[[int, int], str]) -> list[list[str]]:
    """Return a symmetric n x n matrix. `build_entry(i, j)` is called once for each 1 <= i <= j <= n, row by row."""
    check_arguments(1 <= n <= MAX_MATRIX_SIZE, f"a matrix with 1 to {MAX_MATRIX_SIZE} rows")
    subscripts = range(1, n + 1)
    upper_triangle = {(i, j): build_entry(i, j) for i, j in combinations_with_replacement(subscripts, 2)}
    return [[upper_triangle[min(i, j), max(i, j)] for j in subscripts] for i in subscripts]


def compute_minors(matrix: Sequence[Sequence[str]], *sizes: int, principal: bool = False) -> list[str]:
    """Return the text of all minors of `matrix` with these `sizes`, or of the `principal` minors only."""
    row_count = len(matrix)
    column_count = len(matrix[0])
    check_arguments(max(sizes) <= _MAX_MINOR_SIZE, f"minors of at most {_MAX_MINOR_SIZE} rows")
    submatrix_entry_count = 0
    for size in sizes:
        column_choice_count = 1 if principal else comb(column_count, size)
        submatrix_entry_count += comb(row_count, size) * column_choice_count * size * size
    check_term_count(submatrix_entry_count // 4)

    graph = Graph()
    entries = [[parse_expression(entry, graph) for entry in row] for row in matrix]
    determinants = []
    for size in sizes:
        for rows in combinations(range(row_count), size):
            column_choices = [rows] if principal else combinations(range(column_count), size)
            for columns in column_choices:
                determinants.append(build_determinant([[entries[i][j] for j in columns] for i in rows]))
    texts = as_text(determinants)
    # Minors share subexpressions but their texts do not, and parsing the texts dominates the time.
    check_term_count(sum(text.count("*") for text in texts) // 4)
    return texts


def generate_generic_numbers(draw: int, stream: str = "coefficients") -> Iterator[str]:
    """Yield complex numbers of modulus near 1 that depend only on `draw` and `stream`, in every version of Python.

    Both parts are fractions of one-digit integers. There are over 5,000 such values, so an accidental relation is
    rare, and no numeral is long enough to be treated as a coefficient that requires high precision.
    """
    rng = random.Random(f"{stream} {draw}")
    while True:
        real_part = _SMALL_FRACTIONS[int(rng.random() * len(_SMALL_FRACTIONS))]
        imaginary_part = _SMALL_FRACTIONS[int(rng.random() * len(_SMALL_FRACTIONS))]
        yield f"({real_part} + {imaginary_part} * I)"


def build_generic_form(variables: Sequence[str], degree: int, coefficients: Iterator[str]) -> str:
    """Return a dense homogeneous polynomial. With "1" among the `variables`, it is a dense polynomial in the others."""
    check_arguments(degree >= 1, "degrees of at least 1")
    check_term_count(comb(len(variables) + degree - 1, degree) * degree)
    monomials = combinations_with_replacement(variables, degree)
    return format_sum(format_product([next(coefficients), *monomial]) for monomial in monomials)


def build_generic_forms(variables: Sequence[str], degrees: Sequence[int], draw: int) -> list[str]:
    """Return one dense homogeneous polynomial for each of the `degrees`, with the generic coefficients of `draw`."""
    check_term_count(comb(len(variables) + max(degrees) - 1, max(degrees)) * sum(degrees))
    coefficients = generate_generic_numbers(draw)
    return [build_generic_form(variables, degree, coefficients) for degree in degrees]
