"""LaTeX fractions keep the parentheses that their divisors need."""

import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.printing import LatexPrinter


@pytest.mark.parametrize(
    ("text", "expected_divisor"),
    [
        ("1/(a+b)", "a + b"),
        ("1/((a+b)*(c+d))", r"\left(a + b\right) \, \left(c + d\right)"),
        ("1/(a+b)/(c+d)", r"\left(a + b\right) \, \left(c + d\right)"),
        ("1/(a+b)^2", r"\left(a + b\right)^{2}"),
    ],
)
def test_latex_divisor_has_balanced_parentheses(text, expected_divisor):
    expression = parse_expression(text, Graph())
    assert LatexPrinter().format_expressions([expression]) == [rf"\frac{{1}}{{{expected_divisor}}}"]
