import random
from fractions import Fraction

import pytest

from homotopy_ml import InputError
from homotopy_ml.algebra.expression import Graph, evaluate_in_ring
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.printing import as_text


def evaluate_text(text):
    """Return the exact value of `text` with 3 substituted for every symbol."""
    return evaluate_in_ring(
        [parse_expression(text, Graph())], lambda leaf: Fraction(3 if isinstance(leaf.value, str) else leaf.value)
    )[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2t", 6),
        ("2(1−t)", -4),
        ("θ²·t", 27),
        ("-t^2", -9),
        ("2^3^2", 512),
        ("t**-2", Fraction(1, 9)),
        ("0.1", Fraction(1, 10)),
        ("1e-8 x[3]", Fraction(3, 10**8)),
        ("xy", 3),
    ],
)
def test_supported_notation_has_the_expected_value(text, expected):
    assert evaluate_text(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 +* t", "column 4"),
        ("exp(t)", "is a function"),
        ("log(t)", "is a function"),
        ("(1+t", "never closed"),
        ("t^0.5", "integer"),
        ("1/2t", "ambiguous"),
        ("t^9^9^9", "limit"),
        ("(" * 100_000, "nesting"),
        ("__import__('os')", "unexpected"),
    ],
    ids=lambda text: text[:12],
)
def test_syntax_errors_state_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_expression(text, Graph())


def test_logarithms_bind_before_powers():
    graph = Graph()
    x = graph.make_symbol("x")
    assert (
        parse_expression("2 log(x)^2 - ln(1 + x)", graph, allow_logarithms=True)
        is (x.log() ** 2).scale_by(2) - (graph.one + x).log()
    )


def draw_expression(rng, depth):
    """Return the text of a random expression in t, and its exact value at t = 3."""
    if depth == 0:
        number = rng.randint(1, 9)
        return rng.choice([("t", Fraction(3)), (str(number), Fraction(number))])
    left, a = draw_expression(rng, depth - 1)
    right, b = draw_expression(rng, rng.randrange(depth))
    choices = [
        (f"({left}+{right})", a + b),
        (f"({left}-{right})", a - b),
        (f"({left}*{right})", a * b),
        (f"(-{left}^2)", -a * a),
    ]
    if b != 0:
        choices.append((f"({left}/{right})", a / b))
    return rng.choice(choices)


def test_printing_and_parsing_preserve_the_value():
    rng = random.Random(1)
    for _ in range(300):
        text, expected = draw_expression(rng, 4)
        assert evaluate_text(text) == evaluate_text(as_text([parse_expression(text, Graph())])[0]) == expected
