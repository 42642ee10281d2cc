"""Compare each precision level with exact arithmetic on pairs of a real and an imaginary fraction."""

from fractions import Fraction

import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.ball_precision import DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import DOUBLE, DOUBLE_DOUBLE, PrecisionLevel, get_mpmath_level

SAMPLE_COUNT = 150


def multiply_exactly(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def invert_exactly(a):
    squared_modulus = a[0] ** 2 + a[1] ** 2
    return a[0] / squared_modulus, -a[1] / squared_modulus


EXACT_OPERATIONS = {
    "x + y": lambda x, y: (x[0] + y[0], x[1] + y[1]),
    "x - y": lambda x, y: (x[0] - y[0], x[1] - y[1]),
    "x * y": multiply_exactly,
    "1 / x": lambda x, y: invert_exactly(x),
    "0.1 x / y": lambda x, y: multiply_exactly((x[0] / 10, x[1] / 10), invert_exactly(y)),
}


def sum_expansion(terms):
    return sum(map(Fraction, terms.real)), sum(map(Fraction, terms.imag))


def get_exact_centre(ball):
    return sum_expansion(ball[:-1].view(complex))


def get_boundary_point(ball, k):
    """Return a rational point on the boundary of the disc. The integer k determines its angle."""
    real, imag = get_exact_centre(ball)
    radius = Fraction(ball[-1])
    cosine = Fraction(1 - k * k, 1 + k * k) * (-1) ** k
    sine = Fraction(2 * k, 1 + k * k)
    return real + radius * cosine, imag + radius * sine


def compile_formula(formula):
    graph = Graph()
    return compile_tape([[graph.make_symbol("x"), graph.make_symbol("y")]], [parse_expression(formula, graph)])


def sample_points(seed, max_exponent):
    """Return pairs (x, y) of one-term expansions, scaled by 10^k for random |k| <= `max_exponent`."""
    rng = np.random.default_rng(seed)
    mantissas = rng.normal(size=(SAMPLE_COUNT, 2, 2))
    exponents = rng.integers(-max_exponent, max_exponent + 1, (SAMPLE_COUNT, 2, 1))
    return (mantissas * 10.0**exponents).view(complex)


@pytest.mark.parametrize("formula", EXACT_OPERATIONS)
@pytest.mark.parametrize("level", [DOUBLE, DOUBLE_DOUBLE, get_mpmath_level(210)], ids=lambda level: level.bits)
def test_each_level_reaches_its_precision(formula, level: PrecisionLevel):
    points = sample_points(1, 5)
    results = level.to_expansions(evaluate_tape(compile_formula(formula), level, level.from_expansions(points)))
    for (x, y), result in zip(points, results[:, 0]):
        expected = EXACT_OPERATIONS[formula](sum_expansion(x), sum_expansion(y))
        actual = sum_expansion(result)
        error = abs(actual[0] - expected[0]) + abs(actual[1] - expected[1])
        assert error <= Fraction(32, 2**level.bits) * sum(map(abs, expected))


@pytest.mark.parametrize("formula", EXACT_OPERATIONS)
@pytest.mark.parametrize(("max_exponent", "relative_radius"), [(0, 0.0), (30, 0.0), (200, 0.0), (3, 1e-15), (3, 0.3)])
@pytest.mark.parametrize("level", [DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS], ids=lambda level: level.bits)
def test_balls_enclose_the_exact_result(level: PrecisionLevel, formula, max_exponent, relative_radius):
    points = sample_points(2, max_exponent)
    # In every third pair, the leading terms cancel.
    points[::3, 1] = points[::3, 0] * np.resize([1, -1, 1j, 1 + 1e-15], (SAMPLE_COUNT // 3, 1))
    low_terms = points * sample_points(3, 0) * 3e-17
    balls = level.from_expansions(np.concatenate([points, low_terms], axis=-1))
    balls[..., -1] = relative_radius * np.abs(points[..., 0])
    results = evaluate_tape(compile_formula(formula), level, balls)[:, 0]
    finite_indices = np.flatnonzero(np.isfinite(results).all(axis=1)).tolist()
    assert len(finite_indices) > SAMPLE_COUNT // 3
    for index in finite_indices:
        # The error is largest on the boundaries of the discs.
        x, y = (get_boundary_point(ball, index) for ball in balls[index])
        real, imag = EXACT_OPERATIONS[formula](x, y)
        centre_real, centre_imag = get_exact_centre(results[index])
        assert (real - centre_real) ** 2 + (imag - centre_imag) ** 2 <= Fraction(results[index, -1]) ** 2


@pytest.mark.parametrize("level", [DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS], ids=lambda level: level.bits)
def test_the_inverse_of_a_ball_that_contains_zero_has_no_finite_radius(level: PrecisionLevel):
    balls = level.from_expansions(np.ones((1, 2, 1), complex))
    balls[..., -1] = 1
    assert not np.isfinite(evaluate_tape(compile_formula("1 / x"), level, balls)[0, 0, -1])
