"""Varieties for the Euclidean distance degree. Each family accepts the options `generic` and `weights`."""

from itertools import combinations
from math import prod

import numpy as np

from homotopy_ml.catalogue.arguments import VariableSet
from homotopy_ml.catalogue.families.builders import (
    build_generic_forms,
    build_nested_list,
    check_arguments,
    check_term_count,
    compute_minors,
    format_dot_product,
    format_product,
    make_names,
)
from homotopy_ml.catalogue.families.discrete import build_marginal_independence_table
from homotopy_ml.models.base import Model, check_parameter_count
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.expression_table import MAX_AXES


def ed_intersection(n: int, *degrees: int, cone: bool = False, draw: int = 0) -> Model:
    """The zeros of generic polynomials with these degrees in n unknowns. For the `cone` they are homogeneous."""
    max_equation_count = n - 1 if cone else n
    check_arguments(len(degrees) <= max_equation_count, "at most n degrees, and fewer for a cone")
    check_parameter_count(n)
    unknowns = make_names("x", n)
    variables = unknowns if cone else ["1", *unknowns]
    return DistanceModel(coordinates=unknowns, equations=build_generic_forms(variables, degrees, draw))


def ed_rank(m: int, n: int, r: int) -> Model:
    """The m x n matrices of rank at most r: the first r columns are free, and the others are combinations of them."""
    check_arguments(1 <= r <= min(m, n), "r from 1 to the smaller of m and n")
    check_parameter_count(r * (m + n - r))
    column_coefficients = [make_names(f"b{j}_", r) for j in range(r + 1, n + 1)]
    rows = []
    for i in range(1, m + 1):
        free_entries = make_names(f"a{i}_", r)
        dependent_entries = [format_dot_product(free_entries, coefficients) for coefficients in column_coefficients]
        rows.append(free_entries + dependent_entries)
    return DistanceModel(rows)


def ed_tensor(*sizes: int) -> Model:
    """The tensors of rank one with these sizes."""
    check_arguments(min(sizes) >= 1 and len(sizes) <= MAX_AXES, f"at most {MAX_AXES} sizes, each at least 1")
    check_parameter_count(sum(sizes) - len(sizes) + 1)
    check_term_count(prod(sizes) * len(sizes))

    def build_entry(cell: tuple[int, ...]) -> str:
        factors = [f"x{axis}_{index}" for axis, index in enumerate(cell, 1) if index > 0]
        return format_product(["s", *factors])

    return DistanceModel(build_nested_list(sizes, build_entry))


def ed_marginal_independence(*facets: VariableSet, cone: bool = False) -> Model:
    """The tables of a marginal independence model, or with `cone` all their multiples."""
    table = np.array(build_marginal_independence_table(facets), object)
    return DistanceModel("s * " + table if cone else table)


def ed_hurwitz(n: int, *, cone: bool = False) -> Model:
    """The boundary of the stable polynomials x_0 z^n + ... + x_n, where x_0 = 1 except for the `cone`."""
    check_arguments(2 <= n <= 9, "n from 2 to 9")
    coefficients = ["x0" if cone else "1", *make_names("x", n)]
    coefficient_by_index = dict(enumerate(coefficients))
    hurwitz_matrix = [[coefficient_by_index.get(2 * j - i, "0") for j in range(1, n)] for i in range(1, n)]
    coordinates = coefficients if cone else coefficients[1:]
    return DistanceModel(coordinates=coordinates, equations=compute_minors(hurwitz_matrix, n - 1))


def ed_multiview(cameras: int, *, draw: int = 0) -> Model:
    """The images of one point of space in generic pinhole cameras."""
    check_arguments(cameras >= 2, "at least 2 cameras")
    linear_forms = build_generic_forms(["1", "x", "y", "z"], [1] * (3 * cameras), draw)
    images = []
    for camera in range(cameras):
        u, v, depth = linear_forms[3 * camera : 3 * camera + 3]
        images.append([f"{u} / {depth}", f"{v} / {depth}"])
    return DistanceModel(images)


def ed_cayley_menger(n: int) -> Model:
    """The squared distances between n points on a line."""
    check_arguments(n >= 2, "n of at least 2")
    check_parameter_count(n - 1)
    positions = ["0", *make_names("z", n - 1)]
    return DistanceModel([f"({y} - {x})^2" for x, y in combinations(positions, 2)])
