"""The total-degree start system, gamma_i (x_i^d_i - r_i^d_i) = 0 with random complex gamma_i and r_i."""

from collections.abc import Sequence
from math import prod

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import ComplexArray, FloatArray, IndexArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.base import StartSystem, to_mixed_radix


class TotalDegreeStartSystem(StartSystem):
    """Equation i has the degree `degrees[i]`, and |gamma_i| is `magnitudes[i]`. All roots lie on the unit torus."""

    name = "total-degree"

    def __init__(
        self, unknowns: Sequence[Expr], degrees: Sequence[int], magnitudes: FloatArray, context: Context
    ) -> None:
        self.unknowns = unknowns
        self.degrees = degrees
        self.path_count = prod(degrees)
        self._gammas = context.sample_unit_circle(len(degrees)) * magnitudes
        # A start point near 1, -1, i or -i would often be near a pole, or delay the endgame at a multiple root. So the
        # argument of r_i^d_i is at least a quarter of a quadrant away from both axes.
        positive_degrees = np.maximum(degrees, 1)
        quadrants = context.generator.integers(4 * positive_degrees)
        quarter_turns = quadrants + context.generator.uniform(0.25, 0.75, len(degrees))
        self._base_roots = np.exp(0.5j * np.pi * quarter_turns / positive_degrees)

    def build_equations(self) -> list[Expr]:
        graph = self.unknowns[0].graph
        return [
            graph.make_complex(gamma) * (x**degree - graph.make_complex(base_root**degree))
            for gamma, base_root, x, degree in zip(self._gammas, self._base_roots, self.unknowns, self.degrees)
        ]

    def compute_roots(self, indices: IndexArray) -> ComplexArray:
        degrees = np.array(self.degrees)
        return self._base_roots * np.exp(2j * np.pi * to_mixed_radix(indices, degrees) / degrees)
