import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import OCTO_DOUBLE, QUAD_DOUBLE, LaneLevel, get_mpmath_level

GROUP_SIZE = 40


def sample_expansion_pairs(term_count):
    """Return random pairs (x, y) of expansions. In group k, x and y have the same first k terms."""
    shape = (GROUP_SIZE * term_count, 2, term_count, 2)
    mantissas = np.random.default_rng(0).normal(size=shape).view(complex)[..., 0]
    pairs = mantissas * 2.0 ** (-55 * np.arange(term_count))
    for k in range(1, term_count):
        group = pairs[GROUP_SIZE * k : GROUP_SIZE * (k + 1)]
        group[:, 1, :k] = group[:, 0, :k]
    return pairs


@pytest.mark.parametrize("level", [QUAD_DOUBLE, OCTO_DOUBLE])
def test_each_operation_is_accurate_after_cancellation_of_leading_terms(level: LaneLevel):
    graph = Graph()
    formulas = ["x + y", "x*y", "1/x", "x - y", "(x - y)^2", "1/(x - y)"]
    tape = compile_tape(
        [[graph.make_symbol("x"), graph.make_symbol("y")]], [parse_expression(formula, graph) for formula in formulas]
    )
    points = sample_expansion_pairs(level.term_count)
    reference_level = get_mpmath_level(900)
    actual = reference_level.from_expansions(evaluate_tape(tape, level, points))
    expected = evaluate_tape(tape, reference_level, reference_level.from_expansions(points))
    relative_errors = np.abs((actual - expected).astype(complex) / expected.astype(complex))
    assert relative_errors[:, :3].max() < level.roundoff
    # The condition number of the remaining formulas is about 1 / |x - y|.
    distances = np.abs(expected[:, 3].astype(complex))
    assert (relative_errors[:, 3:].max(axis=1) * distances).max() < level.roundoff
