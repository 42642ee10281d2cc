"""The singular locus of an implicit model: its dimension, and its isolated real points."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import prod

import numpy as np
from flint import arb

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.rational import compute_exact_degrees
from homotopy_ml.algebra.smoothness import build_singular_locus, is_binomial
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.arithmetic.conversions import to_arb
from homotopy_ml.array_types import ObjectArray
from homotopy_ml.groebner.f4 import IdealGenerators
from homotopy_ml.groebner.ideal import Ideal
from homotopy_ml.groebner.solution_set import expand_within_budget
from homotopy_ml.groebner.variety import iterate_components
from homotopy_ml.runtime.budget import CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.decomposition import Decomposition

# The roots of a rational univariate representation have relative errors below 2^-_ACCURACY_BITS in each coordinate.
_ACCURACY_BITS = 999


@dataclass(frozen=True)
class SingularLocus:
    """The subvariety `locus` on which the Jacobian of a model's equations drops rank.

    Its methods compute modulo a prime that is drawn from `seed`, and raise BudgetExceededError beyond `budget`.
    """

    locus: Variety
    seed: int
    budget: WorkBudget

    @staticmethod
    def from_decomposition(decomposition: Decomposition, context: Context) -> SingularLocus | None:
        """Return the singular locus of the largest components, or None if its minors exceed the size limit."""
        context.activity = "Finding the singular locus modulo a prime"
        locus = build_singular_locus(decomposition.variety, decomposition.codimension)
        return SingularLocus(locus, context.seed, context.create_budget(CostLimit.LONG)) if locus else None

    @property
    def bezout_number(self) -> int:
        """The product of the largest degrees, one for each unknown."""
        unknowns = self.locus.unknowns
        return prod(sorted(compute_exact_degrees(self._equations, unknowns))[-len(unknowns) :])

    def compute_dimension(self) -> int:
        """Return the dimension off the poles, or -1 if no point is off the poles.

        Slices of descending dimension reach a large component far sooner than a Gröbner basis of the whole locus.
        """
        components_by_dimension = iterate_components(self.locus, self.seed, self.budget)
        return next((dimension for dimension, components in components_by_dimension if components), -1)

    def find_real_points(self) -> tuple[list[list[Fraction]], bool]:
        """Return approximations of the isolated real points, also on the poles, and whether the locus is finite."""
        unknowns = self.locus.unknowns
        polynomials = expand_within_budget(self._equations, unknowns, self.budget)
        ideal = Ideal(IdealGenerators.from_polynomials(polynomials, self.seed), self.budget)
        is_finite = ideal.dimension <= 0
        isolated_part = ideal.find_isolated_part(self.budget)
        if isolated_part is None:
            return [], is_finite
        boxes, _ = isolated_part.build_representation(len(unknowns), self.budget).compute_roots(self.budget)
        real_boxes = [row for row in boxes if all(z.imag.is_zero() for z in row)]
        return [[to_fraction(z.real) for z in row] for row in real_boxes], is_finite

    @property
    def _equations(self) -> list[Expr]:
        return [*self.locus.ambient_equations, *self.locus.equations]


def find_smoothness_reason(variety: Variety) -> str | None:
    """Return why the form of its equations makes `variety` smooth off its poles, or None if it does not."""
    if max(variety.equation_degrees.values(), default=1) == 1:
        return "it is linear"
    # The poles of a model, if it has any, are the coordinate hyperplanes.
    if variety.poles and all(is_binomial(equation, variety.unknowns) for equation in variety.equations):
        return "binomials cut out an open part of a torus"
    return None


def enclose_real_point(point: list[Fraction]) -> ObjectArray:
    """Return balls at the active precision that contain the point that `find_real_points` approximated by `point`."""
    factor = arb(1, arb(2) ** -_ACCURACY_BITS)
    return np.array([to_arb(x) * factor for x in point], object)
