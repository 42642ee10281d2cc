"""Exact root counts from a Gröbner basis modulo a prime.

No finite precision distinguishes a diverging path from a path to a very large root, or a multiple root from a cluster
of simple roots. The count does.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.array_types import IntegerArray, ObjectArray
from homotopy_ml.errors import InputError
from homotopy_ml.groebner.f4 import IdealGenerators
from homotopy_ml.groebner.ideal import Ideal, IsolatedPart
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation
from homotopy_ml.runtime.budget import BudgetExceededError, CostLimit, WorkBudget
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.tracking.endgame.options import EndgameOptions

# No count gets a larger limit than this.
_MAX_COUNT_COST_LIMIT = 2 * CostLimit.LONG
# In bytes, as `WorkBudget` estimates them.
_MEMORY_LIMIT = 2e9
# With more roots than these, an optional or a required count gets a tenth of its limit: it is feasible only for a
# system with special structure, and is then fast.
_MAX_ROOTS_FOR_OPTIONAL_COUNT = 2_000
_MAX_ROOTS_FOR_REQUIRED_COUNT = 10_000


class ExactRootCount:
    """The exact algebra for one target system, computed on request and within a budget.

    Attributes
    ----------
    dimension
        The dimension of the solution set, or None if it is not known.
    count
        The number of isolated roots with multiplicity, or None if it is not known.
    """

    def __init__(self, target: TargetSystem, options: EndgameOptions, context: Context) -> None:
        self.target = target
        self.dimension: int | None = None
        self.count: int | None = None
        self._options = options
        self._context = context
        self._remaining_memory_bytes = _MEMORY_LIMIT
        self._failed_cost_limit = 0.0
        self._isolated_part: IsolatedPart | None = None
        self._representation: RationalUnivariateRepresentation | None = None

    def compute_optional_count(self, saved_cost: float = 0.0, known_root_count: int = 0) -> None:
        """Try to count the roots. The cost limit is increased by `saved_cost`, the tracking that a count can avoid."""
        cost_limit = 2 * CostLimit.SHORT
        if known_root_count > _MAX_ROOTS_FOR_OPTIONAL_COUNT:
            cost_limit /= 10
        self._try_count(cost_limit + saved_cost)

    def compute_required_count(self, known_root_count: int = 0) -> None:
        """Try to count the roots, with the larger limit for a count without which the result is incomplete."""
        cost_limit = self._options.required_count_cost_limit
        if known_root_count > _MAX_ROOTS_FOR_REQUIRED_COUNT:
            cost_limit /= 10
        self._try_count(cost_limit)

    def build_generators(self) -> IdealGenerators:
        """Return generators of the ideal of the counted roots, or of all solutions if there is no count."""
        if self._isolated_part:
            return self._isolated_part.basis.generators
        return IdealGenerators.from_polynomials(self._polynomials, self._context.seed)

    def is_upper_bound_for(self, member: ExactRootCount) -> bool:
        """Return whether `member`, which has other coefficients, is shown to have at most `count` solutions in all.

        Replaying the row reductions is several times faster than a new Gröbner basis. If the same leading monomials
        appear, the quotient ring of `member` has at most the same dimension.
        """
        if self.dimension != 0 or self._isolated_part is None:
            return False
        basis = self._isolated_part.basis
        generators = basis.generators
        residues = generators.reduce_on_supports(member._polynomials)
        return residues is not None and basis.replay_steps(residues, generators.field.prime) is not None

    def estimate_solve_cost(self) -> float:
        """Return the estimated cost of `compute_roots`, or infinity if no estimate is cheaply available."""
        representation = self._compute_representation(CostLimit.NEGLIGIBLE)
        if representation is None:
            return np.inf
        return representation.estimate_lifting_seconds(sum(self.target.coefficient_digits))

    def compare_multiplicities(self, multiplicities: IntegerArray) -> tuple[bool, str | None]:
        """Return whether the comparison with the exact multiplicities is conclusive, and any mismatch as text."""
        if self.count is None:
            return False, None
        if multiplicities.sum() != self.count:
            return True, f"an exact count gives {self.count:,} roots with multiplicity"
        if len(multiplicities) == self.count:
            return True, None
        representation = self._compute_representation(2 * CostLimit.MODERATE)
        if representation is None:
            return False, None
        if representation.distinct_root_count != len(multiplicities):
            return True, f"an exact count gives {representation.distinct_root_count:,} different roots"
        if representation.multiplicities != sorted(multiplicities):
            return True, "an exact count gives other multiplicities"
        return True, None

    def compute_roots(self, cost_limit: float) -> tuple[ObjectArray, list[int]] | None:
        """Return the counted roots as rows of Arb boxes and their multiplicities, or None if over `cost_limit`."""
        if not self.count:
            return np.zeros((0, len(self.target.unknowns)), object), []
        self._context.activity = f"Finding {self.count:,} roots by exact algebra"
        representation = self._compute_representation(cost_limit / 10)
        if representation is not None and self.estimate_solve_cost() < 2 * cost_limit:
            with suppress(BudgetExceededError):
                return representation.compute_roots(self._create_budget(cost_limit))
        return None

    @cached_property
    def _polynomials(self) -> list[Polynomial]:
        return self.target.expand_ideal()

    def _create_budget(self, cost_limit: float) -> WorkBudget:
        """Return a budget of `cost_limit` seconds, and of the memory that a stored Gröbner basis leaves."""
        return replace(self._context.create_budget(cost_limit), memory_bytes=self._remaining_memory_bytes)

    def _try_count(self, cost_limit: float) -> None:
        """Count the roots within `cost_limit`. A failed count is repeated only with at least twice its limit."""
        cost_limit = min(cost_limit, _MAX_COUNT_COST_LIMIT)
        if self.count is not None or cost_limit < 2 * self._failed_cost_limit:
            return
        self._context.activity = "Counting the roots modulo a prime"
        try:
            self._compute_count(self._create_budget(cost_limit))
        except (BudgetExceededError, InputError):  # the latter if a denominator is too large to expand
            self._failed_cost_limit = cost_limit

    def _compute_count(self, budget: WorkBudget) -> None:
        """Set `dimension`, and set `count` to the number of standard monomials of the zero-dimensional part."""
        ideal = Ideal(self.build_generators(), budget)
        self.dimension = ideal.dimension
        if self.dimension <= 0 or self.target.jacobian_rank >= len(self.target.unknowns):
            self._isolated_part = ideal.find_isolated_part(budget)
        self.count = self._isolated_part.root_count if self._isolated_part else 0
        self._remaining_memory_bytes = budget.memory_bytes

    def _compute_representation(self, cost_limit: float) -> RationalUnivariateRepresentation | None:
        """Return the cached rational univariate representation, or None if it cannot be built within `cost_limit`."""
        if self._isolated_part and self._representation is None:
            with suppress(BudgetExceededError):
                self._representation = self._isolated_part.build_representation(
                    len(self.target.unknowns), self._create_budget(cost_limit)
                )
        return self._representation
