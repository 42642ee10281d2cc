"""The acceptance test that needs no certificate, at exact roots of polynomials in one unknown."""

import numpy as np
import pytest

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.runtime.executor import BatchExecutor
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.acceptance import accept_well_conditioned


@pytest.mark.parametrize(
    ("equation", "root", "is_regular"),
    [
        ("x^2 - 9", 3, True),
        ("x^2 - x", 0, True),
        ("(x - 3)*(x - 3 - 1/10^18)", 3, True),
        ("x^2 - 6x + 9", 3, False),
        ("x^3 - 9x^2 + 27x - 27", 3, False),
    ],
)
def test_only_simple_roots_are_accepted(equation, root, is_regular):
    graph = Graph()
    polynomial = parse_expression(equation, graph)
    with BatchExecutor() as executor:
        homotopy = ComplexTimeHomotopy(lambda t: [polynomial + t], [graph.make_symbol("x")])
        homotopy = homotopy.bind(AdaptivePrecisionTracker(executor))
        assert accept_well_conditioned(homotopy, np.full((1, 1, 1), root, complex), 1).tolist() == [is_regular]


def test_a_root_whose_coordinates_differ_in_scale_is_accepted():
    graph = Graph()
    equations = [parse_expression(text, graph) for text in ("x^2 - 9", "1/y - 2^150")]
    unknowns = [graph.make_symbol(name) for name in "xy"]
    with BatchExecutor() as executor:
        homotopy = ComplexTimeHomotopy(lambda t: [f + t for f in equations], unknowns, weight_floor_bits=np.inf)
        homotopy = homotopy.bind(AdaptivePrecisionTracker(executor))
        assert accept_well_conditioned(homotopy, np.array([[[3], [2.0**-150]]], complex), 1).all()
