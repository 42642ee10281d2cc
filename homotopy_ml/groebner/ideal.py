"""From generators to roots: a Gröbner basis, the dimension, the isolated part and its univariate representation."""

from dataclasses import dataclass

from homotopy_ml.array_types import IntegerArray
from homotopy_ml.groebner.f4 import GroebnerBasis, IdealGenerators
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation
from homotopy_ml.groebner.standard_monomials import compute_dimension, compute_standard_monomials
from homotopy_ml.groebner.torsion import compute_isolated_part
from homotopy_ml.runtime.budget import WorkBudget


@dataclass(frozen=True)
class IsolatedPart:
    """The zero-dimensional ideal of the isolated roots. `basis` may have one more variable than the original ideal."""

    basis: GroebnerBasis
    standard_monomials: IntegerArray

    @property
    def root_count(self) -> int:
        """The number of roots with multiplicity."""
        return len(self.standard_monomials)

    def build_representation(self, coordinate_count: int, budget: WorkBudget) -> RationalUnivariateRepresentation:
        """Represent the first `coordinate_count` variables."""
        return RationalUnivariateRepresentation(self.basis, self.standard_monomials, coordinate_count, budget)


class Ideal:
    """An ideal modulo a prime, with its Gröbner `basis` and the `dimension` of its variety, which is -1 if empty.

    Each step raises BudgetExceededError if its estimated cost exceeds the budget that it is given.
    """

    def __init__(self, generators: IdealGenerators, budget: WorkBudget) -> None:
        self.basis = GroebnerBasis(generators, budget)
        self.dimension = compute_dimension(self.basis.leading_monomials, budget)

    def find_isolated_part(self, budget: WorkBudget) -> IsolatedPart | None:
        """Return the ideal of the isolated roots, or None if there are none."""
        basis = self.basis
        if self.dimension > 0:
            isolated_generators = compute_isolated_part(basis, budget)
            if isolated_generators is None:
                return None
            basis = GroebnerBasis(isolated_generators, budget)
        standard_monomials = compute_standard_monomials(basis.leading_monomials, budget)
        return IsolatedPart(basis, standard_monomials) if len(standard_monomials) else None
