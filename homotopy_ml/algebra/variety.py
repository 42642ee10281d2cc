"""Affine varieties given by equations, and complete intersections that define them locally."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.algebra.problem import compute_max_log10_height, estimate_separation_digits
from homotopy_ml.algebra.rational import compute_exact_degrees


def shift_away_from_zero(functions: Sequence[Expr], poles: Sequence[Expr] = ()) -> list[Expr]:
    """Add a random nonreal constant to each function that is not in `poles`, and could therefore be zero.

    Points are compared by the logarithms of these functions, which requires nonzero values.
    """
    rng = random.Random(0)
    shifted_functions = []
    for function in functions:
        if function in poles:
            shifted_functions.append(function)
        else:
            shift = complex(rng.random(), 1 + rng.random())
            shifted_functions.append(function + function.graph.make_complex(shift))
    return shifted_functions


@dataclass(frozen=True, eq=False)
class Variety:
    """The common zeros of `ambient_equations` and `equations` at which no element of `poles` is zero.

    `ambient_equations` must define a complete intersection, such as the hyperplane on which probabilities sum to 1.
    """

    unknowns: Sequence[Expr]
    ambient_equations: Sequence[Expr]
    equations: Sequence[Expr]
    poles: Sequence[Expr]
    # Polynomials that the equations were divided by. A component inside their zero set is not part of the variety.
    divisors: Sequence[Expr] = ()

    @property
    def graph(self) -> Graph:
        return self.unknowns[0].graph

    @property
    def ambient_dimension(self) -> int:
        return len(self.unknowns) - len(self.ambient_equations)

    @cached_property
    def equation_degrees(self) -> dict[Expr, int]:
        """The degree of each of `equations`, in descending order of degree."""
        pairs = zip(self.equations, compute_exact_degrees(self.equations, self.unknowns))
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    @property
    def separation_digits(self) -> float:
        """The result of `estimate_separation_digits` for the coefficients and degrees of `equations`."""
        max_degree = max(self.equation_degrees.values(), default=1)
        return estimate_separation_digits(compute_max_log10_height(self.equations), max_degree)

    @property
    def separating_functions(self) -> list[Expr]:
        """Nonzero functions whose values distinguish the points."""
        return shift_away_from_zero(self.unknowns, self.poles)

    def build_complete_intersection(self, codimension: int) -> tuple[list[Expr], list[Expr]]:
        """Return a complete intersection that contains the variety, and the residual equations to check separately.

        The first list holds `ambient_equations` and `codimension` linear combinations of `equations`. By Bertini's
        theorem, it is regular at a generic point of each reduced component of this codimension, and everywhere off
        the variety. The coefficients are real and the same on every run.
        """
        sorted_equations = list(self.equation_degrees)
        residual_equations = sorted_equations[codimension:]
        combinations = [
            equation + self.graph.make_linear_combination(coefficients, residual_equations)
            for equation, coefficients in zip(sorted_equations, self.build_mixing_matrix(codimension))
        ]
        return [*self.ambient_equations, *combinations], residual_equations

    def build_mixing_matrix(self, codimension: int) -> list[list[float]]:
        """Return the multiples of the residual equations that `build_complete_intersection` adds to each other one.

        The entries are multiples of 2^-16 with modulus in [1/2, 2]. Stored certificates depend on these values.
        """
        rng = random.Random(0)
        residual_count = len(self.equation_degrees) - codimension

        def draw_coefficient() -> float:
            return rng.choice([-1, 1]) * rng.randint(2**15, 2**17) / 2**16

        return [[draw_coefficient() for _ in range(residual_count)] for _ in range(codimension)]
