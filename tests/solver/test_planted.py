"""Seeded near-degenerate systems whose answers are known by construction."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

import homotopy_ml as hml


def draw_epsilon(rng):
    return Fraction(rng.randint(1, 9), rng.choice([3, 10]) ** rng.choice([15, 40, 110]))


@pytest.mark.parametrize("seed", range(10))
def test_large_clustered_and_small_roots(seed):
    """Two products of lines, whose roots Cramer's rule gives. The lines are nearly parallel, equal or concurrent."""
    rng = random.Random(seed)
    epsilon = draw_epsilon(rng)
    slope = rng.randint(2, 9)
    offset = rng.randint(1, 9)
    # The multiplicity of each line y = a x + b, by (a, b).
    first = {(slope, offset): rng.randint(1, 2), (slope, offset + rng.choice([20, epsilon])): 1}
    second = {(slope + rng.choice([1, epsilon]), -offset): 1, (-1, offset + rng.choice([0, 2 * epsilon])): 1}
    expected = []
    for (a, b), (c, d) in itertools.product(first, second):
        x = Fraction(d - b) / (a - c)
        expected.append((float(x), float(a * x + b), first[a, b]))
    equations = ["*".join(f"(y - ({a})*x - ({b}))^{k}" for (a, b), k in lines.items()) for lines in (first, second)]
    result = hml.solve(equations, seed=seed, threads=1)
    assert result.reason is None and result.real.all()
    actual = np.column_stack([result.real_points, result.multiplicities])
    np.testing.assert_allclose(np.sort(actual, axis=0), np.sort(expected, axis=0), rtol=1e-11)


@pytest.mark.parametrize("seed", range(10))
def test_close_and_nearly_split_components(seed):
    """A product of lines in general position plus a constant is irreducible. The other equations are linear."""
    rng = random.Random(seed)
    epsilon = draw_epsilon(rng)
    degrees = sorted((rng.randint(2, 3) for _ in range(2)), reverse=True)
    lines = [f"(y - {k}*x - {k * k})" for k in rng.sample(range(1, 9), 3)]
    factors = [f"({'*'.join(lines[:degree])} + {k + 1}*{epsilon})" for k, degree in enumerate(degrees)]
    graphs = [f"z{k} - {rng.randint(1, 9)}*x - y" for k in range(rng.randint(1, 3))]
    result = hml.solve([f"{'*'.join(factors)} + x*({graphs[0]})", *graphs], seed=seed, threads=1)
    assert result.reason is None
    assert [(c.dimension, c.degree) for c in result.components] == [(1, degree) for degree in degrees]


@pytest.mark.parametrize("seed", range(6))
def test_components_of_a_member(seed):
    """At a = 3 b, the first two equations vanish on x = c, over which the third has `degree` parallel lines."""
    rng = random.Random(seed)
    c = rng.randint(2, 9)
    degree = rng.randint(1, 3)
    equations = [f"(x - {c})*(x - 1)", f"(a - 3*b)*(x - 1) + (x - {c})*(y - b)", f"z^{degree} - x - b"]
    family = hml.SystemFamily(equations, "a b", method=rng.choice(["auto", "monodromy"]), seed=seed, threads=1)
    value = Fraction(rng.randrange(10**18), 10**18)
    special, near = family.solve_many([[3 * value, value], [3 * value + draw_epsilon(rng), value]])
    assert [(part.dimension, part.degree) for part in special.components] == [(1, 1)] * degree
    assert not near.positive_dimensional
    for member in (special, near):
        assert (len(member), member.reason) == (degree, None)
        np.testing.assert_allclose(member.points[:, 2] ** degree, 1 + float(value), rtol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_monodromy_on_a_product_of_factors(seed):
    rng = random.Random(seed)
    degrees = [[rng.randint(1, 3) for _ in range(2)] for _ in "xy"]
    equations = [
        f"({v}^{first} - {k + 2})*({v}^{second} - a*b)" for k, (v, (first, second)) in enumerate(zip("xy", degrees))
    ]
    family = hml.SystemFamily(equations, "a b", method="monodromy", seed=seed, threads=1)
    assert (family.degree, family.reason) == (math.prod(map(sum, degrees)), None)
