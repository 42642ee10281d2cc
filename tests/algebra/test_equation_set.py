import pytest

from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.parser import parse_expression


@pytest.mark.parametrize(
    "text",
    [
        "x^2 - 5\n-y + 1",
        "  x^2 - 5\n  -y + 1\n",
        "x^2\n   - 5\n-y + 1",
        "x^2\n-5;\n-y\n+1;",
        "x^2 =\n5  # one; two\n\n(1\n- y)",
        "[x^2 - 5,\n -y + 1]",
        "{x^2 == 5, 1 = y}\n",
    ],
)
def test_text_is_split_into_equations(text):
    system = to_equation_set(text)
    point = RandomPoint()
    expected = [parse_expression(equation, system.graph) for equation in ("x^2 - 5", "1 - y")]
    assert point.evaluate_expressions(system.equations) == point.evaluate_expressions(expected)


def test_cancelled_symbols_and_denominators_are_retained():
    system = to_equation_set("x10^2 + x2 - x2 + 0/(y - 1)")
    assert system.variables == ["x2", "x10", "y"]
    assert len(system.poles) == 1
