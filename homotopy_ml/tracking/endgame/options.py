"""The resolution, the termination criteria and the cost limits of the endgame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from homotopy_ml.runtime.budget import CostLimit

# Small enough that 10^-digits is within the range of doubles.
_MAX_RESOLUTION_DIGITS = 200


@dataclass(frozen=True)
class EndgameOptions:
    """The options of the endgame, and of the exact root count that checks its result. Costs are estimated seconds.

    Attributes
    ----------
    coefficient_digits
        The number of digits of the longest coefficient.
    resolution_digits
        The number of digits to which an apparent equality may hold without being exact.
    min_decades
        A path near a zero of a nonzero condition, or near infinity, is not discarded while t > 10^-min_decades.
    refine_early
        If False, Newton's method at t = 0 is deferred until twice `min_decades`.
    strict
        Never extrapolate growth rates: a path that stops before it is within the resolution of its predicted limit
        fails. Precision levels above double-doubles use conservative steps.
    use_cauchy
        Estimate the finite limits that the acceptance test does not accept by the Cauchy endgame.
    reserved_cost
        The part of the tracking budget that is reserved for paths that would otherwise fail. Only the remainder may be
        spent on confirming a classification.
    required_count_cost_limit
        The limit for an exact root count when nothing else can establish the result.
    is_retry
        Whether roots are known to be missing after an earlier attempt.
    is_zero_dimensional
        Whether the solution set is known to be finite, so that an apparent component is a cluster of roots.
    """

    coefficient_digits: float = 0.0
    resolution_digits: float = 10.0
    min_decades: float = 5.0
    refine_early: bool = True
    strict: bool = False
    use_cauchy: bool = False
    reserved_cost: float = CostLimit.LONG - CostLimit.SHORT
    required_count_cost_limit: float = CostLimit.LONG
    is_retry: bool = False
    is_zero_dimensional: bool = False

    @property
    def resolution(self) -> float:
        return 10**-self.resolution_digits

    @staticmethod
    def from_digits(equation_digits: Sequence[float]) -> EndgameOptions:
        """Return the options for a polynomial system, given the digits of the longest coefficient of each equation.

        The resolution covers their sum, which is about the number of digits of a determinant of coefficients.
        """
        max_digits = max(equation_digits, default=0)
        resolution_digits = 8 + max(2 * max_digits, sum(equation_digits))
        return EndgameOptions(max_digits, min(resolution_digits, _MAX_RESOLUTION_DIGITS), use_cauchy=True)

    def build_retry_options(self, is_zero_dimensional: bool) -> EndgameOptions:
        """Return options with the maximum resolution and a smaller reserve, for roots known to be missing."""
        return replace(
            self,
            resolution_digits=max(self.resolution_digits, _MAX_RESOLUTION_DIGITS),
            reserved_cost=CostLimit.LONG / 3,
            is_retry=True,
            is_zero_dimensional=is_zero_dimensional,
        )
