"""The interface of a start system."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import ComplexArray, IndexArray, IntegerArray

# This many paths take hours if most of them end at singular points.
MAX_PATHS = 2_000_000


class StartSystem(ABC):
    """A polynomial system with `path_count` known regular roots, from a family that contains the target system.

    `path_count` is available without computing the roots. `name` is the value of `method` that selects the system.
    """

    name: str
    path_count: int

    @abstractmethod
    def build_equations(self) -> list[Expr]:
        """Return the polynomials. Each has about the magnitude of its target, so neither dominates the homotopy."""

    @abstractmethod
    def compute_roots(self, indices: IndexArray) -> ComplexArray:
        """Return the roots at `indices`, with shape (root, unknown)."""

    def add_to_targets(self, targets: Sequence[Expr], weight: Expr) -> list[Expr]:
        """Return `targets` plus `weight` times the start equations."""
        return [target + weight * equation for target, equation in zip(targets, self.build_equations())]


def format_path_count(path_count: int) -> str:
    """Format with thousands separators, or in scientific notation from 10^30."""
    return f"{path_count:,}" if path_count < 10**30 else f"{Decimal(path_count):.2e}"


def to_mixed_radix(values: IntegerArray, radices: IntegerArray) -> IntegerArray:
    """Return the digits of each value, least significant first. `radices` is one row, or one row per value."""
    digit_weights = np.cumprod(radices, axis=-1) // radices
    return values[:, None] // digit_weights % radices
