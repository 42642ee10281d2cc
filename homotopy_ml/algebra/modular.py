"""Zero tests, constant tests and ranks by evaluation at a random point modulo a prime.

A nonzero result is certain. A zero result is wrong with probability at most degree / 2^61 (Schwartz-Zippel lemma).

Each process draws its own prime. Models are reduced before any seed is known, and a predictable prime would be unlucky
for some coefficients on every run. Callers may depend on whether residues are equal, never on their values.
"""

import random
import secrets
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from flint import fmpz, nmod, nmod_mat

from homotopy_ml.algebra.derivatives import SparseRow
from homotopy_ml.algebra.expression import COMPLEX, RATIONAL, Expr, Rational, evaluate_in_ring


def draw_prime() -> int:
    """Return a uniformly random 62-bit prime that is 1 modulo 4, so that -1 has a square root."""
    while True:
        candidate = 2**61 + 4 * secrets.randbits(59) + 1
        if fmpz(candidate).is_prime():
            return candidate


PRIME = draw_prime()
IMAGINARY_UNIT = nmod(-1, PRIME).sqrt()


def _to_residue(value: Rational) -> nmod:
    return nmod(value.numerator, PRIME) / value.denominator


class RandomPoint:
    """A random residue for every symbol, drawn at the symbol's first use from a generator with the given `seed`."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = random.Random(seed)
        self._symbol_residues: dict[Expr, nmod] = {}

    def draw_residue(self) -> nmod:
        """Return a uniformly random nonzero residue."""
        return nmod(self._rng.randrange(1, PRIME), PRIME)

    def _evaluate_leaf(self, leaf: Expr) -> nmod:
        if leaf.op == RATIONAL:
            return _to_residue(leaf.value)
        if leaf.op == COMPLEX:
            return _to_residue(Fraction(leaf.value.real)) + IMAGINARY_UNIT * _to_residue(Fraction(leaf.value.imag))
        if leaf not in self._symbol_residues:
            self._symbol_residues[leaf] = self.draw_residue()
        return self._symbol_residues[leaf]

    def evaluate_expressions(
        self, expressions: Sequence[Expr], assignments: Mapping[Expr, Any] | None = None
    ) -> list[Any]:
        """Evaluate `expressions` at this point. Nodes in `assignments` take the assigned value instead.

        Raise ZeroDivisionError if a denominator vanishes.
        """
        return evaluate_in_ring(expressions, self._evaluate_leaf, assignments)

    def evaluate_matrix(
        self, rows: Sequence[SparseRow], column_count: int, assignments: Mapping[Expr, Any] | None = None
    ) -> nmod_mat:
        """Evaluate the sparse matrix `rows` like `evaluate_expressions`, and return it as a dense matrix."""
        matrix = nmod_mat(len(rows), column_count, PRIME)
        values = iter(self.evaluate_expressions([entry for row in rows for entry in row.values()], assignments))
        for i, row in enumerate(rows):
            for j in row:
                matrix[i, j] = next(values)
        return matrix


def find_constants(expressions: Sequence[Expr]) -> set[Expr]:
    """Return the `expressions` that have equal residues at two random points."""
    first_residues = RandomPoint(0).evaluate_expressions(expressions)
    second_residues = RandomPoint(1).evaluate_expressions(expressions)
    samples = zip(expressions, first_residues, second_residues)
    return {expression for expression, first, second in samples if first == second}
