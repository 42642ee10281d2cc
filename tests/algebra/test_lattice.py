import random
from itertools import combinations, product
from math import comb, factorial

import pytest

from homotopy_ml.algebra.lattice import compute_lattice_coordinates, compute_normalized_volume


def build_indicator_vector(indices, length):
    return [int(index in indices) for index in range(length)]


def compute_shuffled_volume(points):
    points = list(points)
    random.Random(0).shuffle(points)
    return compute_normalized_volume(compute_lattice_coordinates(points))


@pytest.mark.parametrize("n", range(1, 6))
def test_unit_cube_has_volume_n_factorial(n):
    assert compute_shuffled_volume(product([0, 1], repeat=n)) == factorial(n)


@pytest.mark.parametrize(("m", "n"), [(2, 2), (3, 4), (5, 5)])
def test_product_of_simplices_has_binomial_volume(m, n):
    points = [build_indicator_vector([i, m + j], m + n) for i, j in product(range(m), range(n))]
    assert compute_shuffled_volume(points) == comb(m + n - 2, m - 1)


@pytest.mark.parametrize("n", range(4, 8))
def test_second_hypersimplices_have_eulerian_volumes(n):
    points = [build_indicator_vector(pair, n) for pair in combinations(range(n), 2)]
    assert compute_shuffled_volume(points) == 2 ** (n - 1) - n


def test_volume_is_relative_to_the_difference_lattice():
    assert compute_shuffled_volume([[1], [3], [7]]) == 3
