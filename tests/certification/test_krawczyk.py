from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.problem import System
from homotopy_ml.arithmetic.ball_precision import DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS, ArbLevel, BallLevel
from homotopy_ml.arithmetic.precision import exact_to_expansions
from homotopy_ml.certification.certifier import Certifier

LEVELS = {
    "double": DOUBLE_BALLS,
    "double-double": DOUBLE_DOUBLE_BALLS,
    "arb-64": ArbLevel(64),
    "arb-300": ArbLevel(300),
}
at_each_level = pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)

EQUATIONS = ["(3*x - 1)*(9*x^2 + 4)", "7*x*y - 1"]
JACOBIAN = [["81*x^2 - 18*x + 12", "0"], ["7*y", "7*x"]]
# As pairs of a real and an imaginary part. No coordinate is representable in binary floating point.
ROOTS = [
    [(Fraction(1, 3), 0), (Fraction(3, 7), 0)],
    [(0, Fraction(2, 3)), (0, Fraction(-3, 14))],
    [(0, Fraction(-2, 3)), (0, Fraction(3, 14))],
]


def run_krawczyk(level: BallLevel | ArbLevel, equations, jacobian, points, guards=(), omitted_equations=()):
    graph = Graph()
    unknowns = [graph.make_symbol(name) for name in "xy"[: len(equations)]]

    def parse_all(texts):
        return [parse_expression(text, graph) for text in texts]

    rows = [dict(enumerate(parse_all(row))) for row in jacobian]
    system = System(
        unknowns, [], parse_all(equations), rows, unknowns, parse_all(guards), (), parse_all(omitted_equations)
    )
    expansions = exact_to_expansions([value for point in points for value in point]).reshape(
        len(points), len(unknowns), -1
    )
    with level.use_precision():
        return Certifier(system, []).enclose_zeros(level, level.from_expansions(expansions), False)


def to_fraction(value):
    mantissa, exponent = arb(value).man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def is_inside(value, ball):
    """Decide in rational arithmetic whether `value` lies in a SIMD disc or an Arb box."""
    if isinstance(ball, np.ndarray):
        offsets = [value[part] - sum(map(Fraction, ball[part:-1:2])) for part in range(2)]
        return offsets[0] ** 2 + offsets[1] ** 2 <= Fraction(ball[-1]) ** 2
    intervals = zip(value, (ball.real, ball.imag))
    return all(abs(part - to_fraction(interval.mid())) <= to_fraction(interval.rad()) for part, interval in intervals)


def get_radius(ball):
    return ball[-1] if isinstance(ball, np.ndarray) else float(ball.rad())


def shift_point(point, offset):
    return [(real + Fraction(offset), imag - Fraction(offset)) for real, imag in point]


@at_each_level
@pytest.mark.parametrize("error", [0, 1e-12, 1e-5])
def test_enclosures_are_tight_and_contain_the_exact_roots(level: BallLevel | ArbLevel, error):
    enclosures = run_krawczyk(level, EQUATIONS, JACOBIAN, [shift_point(root, error) for root in ROOTS])
    assert enclosures.proved.all()
    for root, box in zip(ROOTS, enclosures.boxes):
        assert all(map(is_inside, root, box))
        assert max(map(get_radius, box)) < 100 * error + 2.0 ** (14 - level.bits)


@at_each_level
def test_a_root_with_zero_coordinates_is_accepted(level: BallLevel | ArbLevel):
    origin = [(0, 0), (0, 0)]
    points = [origin, [(0, 0), (Fraction(1e-9), 0)]]
    enclosures = run_krawczyk(level, ["x + x*y", "y + x^2"], [["1 + y", "x"], ["2*x", "1"]], points)
    assert enclosures.proved.all()
    assert all(all(map(is_inside, origin, box)) for box in enclosures.boxes)


@at_each_level
def test_non_roots_are_rejected_independently_of_the_other_lanes(level: BallLevel | ArbLevel):
    # More points than lanes, so that the last batch is only partly filled.
    offsets = [0, 0.5, 0, 0, -2, 1e3, 0, 1e200, 0.25, 0, 7]
    points = [shift_point(ROOTS[index % 3], offset) for index, offset in enumerate(offsets)]
    assert run_krawczyk(level, EQUATIONS, JACOBIAN, points).proved.tolist() == [offset == 0 for offset in offsets]


@at_each_level
def test_a_small_residual_without_a_root_is_rejected(level: BallLevel | ArbLevel):
    points = [[(Fraction(10) ** exponent, 0)] for exponent in (0, 10, 40)]
    assert not run_krawczyk(level, ["1/x"], [["-1/x^2"]], points).proved.any()


@at_each_level
@pytest.mark.parametrize(
    ("equations", "jacobian"),
    [
        (["(x - 1)^2", "y - x"], [["2*(x - 1)", "0"], ["-1", "1"]]),
        (["x*y - 1", "x + y - 2"], [["y", "x"], ["1", "1"]]),
        (["x - y", "x^2 - y^2"], [["1", "-1"], ["2*x", "-2*y"]]),
    ],
    ids=["double root", "tangent curves", "line of roots"],
)
def test_singular_roots_are_rejected(level: BallLevel | ArbLevel, equations, jacobian):
    points = [shift_point([(1, 0), (1, 0)], error) for error in (0, 1e-60, 1e-25, 1e-14, 1e-8, 1e-3)]
    assert not run_krawczyk(level, equations, jacobian, points).proved.any()


@at_each_level
@pytest.mark.parametrize("exponent", [3, 12, 30])
def test_two_close_roots_are_accepted_only_with_enough_precision(level: BallLevel | ArbLevel, exponent):
    distance = Fraction(1, 10**exponent)
    roots = [[(Fraction(1, 3) + sign * distance, 0)] for sign in (1, -1)]
    enclosures = run_krawczyk(level, [f"x^2 - 2*x/3 + 1/9 - 1/10^{2 * exponent}"], [["2*x - 2/3"]], roots)
    # The roots can be separated only if the squared distance exceeds the rounding error of the polynomial.
    is_resolvable = distance**2 > Fraction(1, 2**level.bits)
    assert enclosures.proved.tolist() == [is_resolvable] * 2
    if is_resolvable:
        for (root,), (other_root,), (ball,) in zip(roots, roots[::-1], enclosures.boxes):
            assert is_inside(root, ball)
            assert not is_inside(other_root, ball)


@at_each_level
def test_guards_must_exclude_zero_and_omitted_equations_must_contain_it(level: BallLevel | ArbLevel):
    with_guard = run_krawczyk(level, EQUATIONS, JACOBIAN, ROOTS, guards=["3*x - 1"])
    assert with_guard.proved.tolist() == [False, True, True]
    with_omitted_equation = run_krawczyk(level, EQUATIONS, JACOBIAN, ROOTS, omitted_equations=["3*x - 1"])
    assert with_omitted_equation.proved.tolist() == [True, False, False]
