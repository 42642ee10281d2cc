import random
from fractions import Fraction
from math import prod

import pytest
import sympy

from homotopy_ml.algebra.derivatives import build_gradient, build_jacobian
from homotopy_ml.algebra.expression import Graph, evaluate_in_ring
from homotopy_ml.algebra.matrices import (
    build_determinant,
    build_inverse,
    mirror_upper_triangle,
    register_inverse_derivative_rules,
)
from homotopy_ml.algebra.parser import parse_expression


def evaluate_exactly(expressions, point):
    return evaluate_in_ring(expressions, lambda leaf: Fraction(point.get(leaf.value, leaf.value)))


@pytest.mark.parametrize("seed", range(20))
def test_inverse_and_determinant_agree_with_sympy(seed):
    rng = random.Random(seed)
    graph = Graph()
    sympy_matrix = sympy.Matrix(4, 4, lambda i, j: rng.choice([0, 0, 1, -2, 3, 5]))
    matrix = [[graph.make_symbol("t").scale_by(int(entry)) for entry in row] for row in sympy_matrix.tolist()]
    assert evaluate_exactly([build_determinant(matrix)], {"t": 1}) == [sympy_matrix.det()]
    if not sympy_matrix.det():
        with pytest.raises(ZeroDivisionError):
            build_inverse(matrix)
        return
    inverse, pivots = build_inverse(matrix)
    assert [evaluate_exactly(row, {"t": 1}) for row in inverse] == sympy_matrix.inv().tolist()
    assert abs(prod(evaluate_exactly(pivots, {"t": 1}))) == abs(sympy_matrix.det())


def test_custom_derivative_rules_give_the_hessian_of_the_log_determinant():
    graph = Graph()
    entry_texts = [["2*a", "b", "a*c"], ["b", "c+1", "-3*b"], ["a*c", "-3*b", "a"]]
    point = {"a": 2, "b": 3, "c": 7}
    matrix = [[parse_expression(entry, graph) for entry in row] for row in entry_texts]
    unknowns = [graph.make_symbol(name) for name in point]
    inverse, pivots = build_inverse(matrix)
    log_determinant = graph.make_sum(pivot.log() for pivot in pivots)
    register_inverse_derivative_rules(matrix, mirror_upper_triangle(inverse), log_determinant)
    assert log_determinant in graph.custom_derivative_rules
    hessian_rows = build_jacobian(build_gradient(log_determinant, unknowns), unknowns)
    hessian = [evaluate_exactly([row[column] for column in range(3)], point) for row in hessian_rows]
    expected = sympy.hessian(sympy.log(sympy.Matrix(entry_texts).det()), sympy.symbols("a b c")).subs(point)
    assert hessian == expected.tolist()
