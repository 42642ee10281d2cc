"""Limits on the estimated time and memory of work that has no useful a priori bound."""

from collections.abc import Callable
from dataclasses import dataclass


class CostLimit:
    """The sizes of a `WorkBudget`, in estimated seconds. They decide which method is used, and never its result."""

    # For a shortcut that is tried on every input.
    NEGLIGIBLE = 0.1
    # For a method that is tried first on inputs that look difficult.
    SHORT = 1.0
    # For a check that strengthens the evidence, or a method with a slower alternative.
    MODERATE = 5.0
    # For work without which the result is partial.
    LONG = 30.0
    # For the last method that can complete a result.
    EXHAUSTIVE = 120.0


class BudgetExceededError(Exception):
    """The estimated time or memory of a computation exceeds its `WorkBudget`."""


def _skip_polling() -> None:
    pass


@dataclass
class WorkBudget:
    """The remaining time and memory of a computation.

    Costs are estimated from operation counts and never read from a clock, so runs are reproducible.
    `poll_cancellation` is called regularly, so that it can report progress or raise on Ctrl-C.
    """

    seconds: float
    poll_cancellation: Callable[[], object] = _skip_polling
    memory_bytes: float = 1e9

    def require(self, seconds: float, memory_bytes: float = 0) -> None:
        """Raise BudgetExceededError unless this much time and memory remain. Nothing is deducted."""
        if seconds > self.seconds or memory_bytes > self.memory_bytes:
            raise BudgetExceededError

    def spend(self, seconds: float, memory_bytes: float = 0) -> None:
        """Poll for cancellation, and then deduct this much time and memory or raise BudgetExceededError."""
        self.poll_cancellation()
        self.require(seconds, memory_bytes)
        self.seconds -= seconds
        self.memory_bytes -= memory_bytes

    def refund(self, seconds: float) -> None:
        """Add back `seconds` that were spent in advance and not used."""
        self.seconds += seconds
