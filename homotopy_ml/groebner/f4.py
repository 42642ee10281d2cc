"""Gröbner bases modulo a prime, by Faugère's F4 algorithm with the criteria of Gebauer and Möller.

A step reduces random combinations of its rows until one does not increase the rank (Monagan and Pearce 2017), which
fails with probability 1/prime. The steps that yield new polynomials are recorded. Replaying them gives the basis for
another prime with linear algebra alone. The monomial order is graded reverse lexicographic.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from flint import fmpz, nmod

from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.array_types import IndexArray, IntegerArray, Mask
from homotopy_ml.groebner.macaulay_matrix import (
    BATCH_SIZE,
    SECONDS_PER_COMPARISON,
    MacaulayMatrix,
    SupportTable,
    argsort_monomials,
    hash_monomials,
    is_divisor,
)
from homotopy_ml.groebner.modular_linalg import SECONDS_PER_MULTIPLICATION, EchelonForm
from homotopy_ml.runtime.budget import WorkBudget

# The range in which the search for a prime starts. The linear algebra needs primes below 2^31.
_PRIME_RANGE = (3 * 2**29, 2**31)
# Estimated costs: the overhead of adding a row to an echelon form, and reducing an integer modulo a prime.
_SECONDS_PER_ROW = 1.5e-5
_SECONDS_PER_RESIDUE = 3e-7


@dataclass(frozen=True)
class PrimeField:
    """The integers modulo `prime`, with the square root of -1 to which the imaginary unit is mapped."""

    prime: int
    imaginary_unit: int

    @property
    def conjugate(self) -> PrimeField:
        """The field with the other square root, in which a number reduces to the residue of its complex conjugate."""
        return PrimeField(self.prime, self.prime - self.imaginary_unit)

    def reduce_gaussian_integers(self, values: Sequence[tuple[int, int]]) -> list[int]:
        """Return the residue of each pair of a real and an imaginary part."""
        return [(real + self.imaginary_unit * imag) % self.prime for real, imag in values]


def iterate_prime_fields(max_prime: int) -> Iterator[PrimeField]:
    """Yield, in descending order from `max_prime`, the fields in which -1 is a square: primes that are 1 modulo 4."""
    candidates = count(max_prime - (max_prime - 1) % 4, -4)
    return map(_create_field, filter(_is_prime, candidates))


def _is_prime(candidate: int) -> bool:
    return bool(fmpz(candidate).is_prime())


def _create_field(prime: int) -> PrimeField:
    return PrimeField(prime, int(nmod(-1, prime).sqrt()))


@dataclass(frozen=True)
class IdealGenerators:
    """Polynomials that generate an ideal, in a form that can be reduced modulo any prime.

    Attributes
    ----------
    supports
        The exponents of each polynomial, with the shape (terms, variables).
    compute_residues
        Returns the concatenated coefficients of all polynomials in a field, or None if its prime is unlucky.
    is_real
        Whether the coefficients are real, so that conjugate fields give the same residues.
    field
        The field in which the Gröbner basis is computed.
    seconds_per_prime
        The estimated cost of one call of `compute_residues`.
    """

    supports: Sequence[IntegerArray]
    compute_residues: Callable[[PrimeField], Any]
    is_real: bool
    field: PrimeField
    seconds_per_prime: float

    @staticmethod
    def from_polynomials(polynomials: Sequence[Polynomial], seed: int) -> IdealGenerators:
        """Return the nonzero `polynomials` as generators, with a prime that divides no coefficient.

        The prime is drawn from a hash of `seed` and the coefficients. So no system is unlucky for all seeds, and no
        seed has a fixed prime that could be written into a system.
        """
        coefficients = [value for polynomial in polynomials for value in polynomial.integer_coefficients]

        def compute_residues(field: PrimeField) -> IntegerArray:
            return np.array(field.reduce_gaussian_integers(coefficients), np.int64)

        rng = random.Random(" ".join([str(seed), *(f"{real:x},{imag:x}" for real, imag in coefficients)]))
        candidate_fields = iterate_prime_fields(rng.randrange(*_PRIME_RANGE))
        return IdealGenerators(
            supports=[polynomial.exponents for polynomial in polynomials if len(polynomial)],
            compute_residues=compute_residues,
            is_real=not any(imag for _, imag in coefficients),
            field=next(field for field in candidate_fields if compute_residues(field).all()),
            seconds_per_prime=_SECONDS_PER_RESIDUE * len(coefficients),
        )

    @staticmethod
    def from_residues(supports: Sequence[IntegerArray], residues: IntegerArray, field: PrimeField) -> IdealGenerators:
        """Return generators that are defined only in `field`, so that their roots cannot be lifted."""

        def get_residues(requested_field: PrimeField) -> IntegerArray | None:
            return residues if requested_field == field else None

        return IdealGenerators(supports, get_residues, is_real=False, field=field, seconds_per_prime=0.0)

    @property
    def variable_count(self) -> int:
        return self.supports[0].shape[1]

    def reduce_on_supports(self, polynomials: Sequence[Polynomial]) -> IntegerArray | None:
        """Return the residues of other `polynomials` in the order of `supports`, with zeros for the missing terms.

        Returns None if a term is outside `supports`, or if the prime divides a coefficient.
        """
        if len(polynomials) != len(self.supports):
            return None
        residues = []
        for polynomial, support in zip(polynomials, self.supports):
            coefficients = self.field.reduce_gaussian_integers(polynomial.integer_coefficients)
            unmatched_terms = dict(zip(hash_monomials(polynomial.exponents).tolist(), coefficients))
            residues += [unmatched_terms.pop(monomial_hash, 0) for monomial_hash in hash_monomials(support).tolist()]
            if unmatched_terms or not all(coefficients):
                return None
        return np.array(residues, np.int64)


@Kernel
def _update_pairs(
    leading_monomials: IntegerArray,
    is_active: Mask,
    new_index: int,
    pairs: IntegerArray,
    pair_count: int,
    lcms: IntegerArray,
) -> int:
    """Add polynomial `new_index` to the basis by the Gebauer-Möller update, and return the new number of `pairs`.

    With n variables, a row of `pairs` holds the n exponents of the least common multiple of two leading monomials, and
    then the indices of the two polynomials. `lcms` is work space. Its row i receives that multiple for the polynomials
    i and `new_index`, then its degree, and then whether the two leading monomials are coprime.
    """
    n = leading_monomials.shape[1]
    degree_column = n
    coprime_column = n + 1
    for i in range(new_index):
        lcms[i, degree_column] = 0
        lcms[i, coprime_column] = 1
        for k in range(n):
            lcms[i, k] = max(leading_monomials[i, k], leading_monomials[new_index, k])
            lcms[i, degree_column] += lcms[i, k]
            lcms[i, coprime_column] &= min(leading_monomials[i, k], leading_monomials[new_index, k]) == 0

    # The chain criterion removes an old pair if its least common multiple is a proper multiple of those of the two new
    # pairs that replace it.
    retained_count = 0
    for pair in range(pair_count):
        if is_divisor(leading_monomials, new_index, pairs, pair):
            degree = 0
            for k in range(n):
                degree += pairs[pair, k]
            if degree != lcms[pairs[pair, n], degree_column] and degree != lcms[pairs[pair, n + 1], degree_column]:
                continue
        for k in range(n + 2):
            pairs[retained_count, k] = pairs[pair, k]
        retained_count += 1

    # A new pair is redundant if its leading monomials are coprime, or if the least common multiple of a preferred new
    # pair divides its own.
    for i in range(new_index):
        if not is_active[i] or lcms[i, coprime_column]:
            continue
        for j in range(new_index):
            if not is_active[j]:
                continue
            is_preferred = j < i or lcms[j, degree_column] < lcms[i, degree_column] or lcms[j, coprime_column] != 0
            if is_preferred and is_divisor(leading_monomials, j, lcms, i):
                break
        else:
            for k in range(n):
                pairs[retained_count, k] = lcms[i, k]
            pairs[retained_count, n] = i
            pairs[retained_count, n + 1] = new_index
            retained_count += 1

    for i in range(new_index):
        is_active[i] &= not is_divisor(leading_monomials, new_index, leading_monomials, i)
    is_active[new_index] = True
    return retained_count


@dataclass(frozen=True)
class _ReductionStep:
    """A recorded step of F4.

    The combinations `weights` of the input rows of `matrix` reduce to a basis of the new polynomials. `has_term` marks
    the nonzero entries of their reduced row echelon form.
    """

    matrix: MacaulayMatrix
    weights: IntegerArray
    has_term: Mask

    def has_same_pattern(self, rows: IntegerArray) -> bool:
        """Return whether the echelon form `rows` has the recorded pivots, and no terms beyond the recorded ones."""
        if len(rows) < len(self.has_term) or rows[~self.has_term].any():
            return False
        pivot_columns = self.has_term.argmax(axis=1)
        return bool(rows[np.arange(len(rows)), pivot_columns].all())


class GroebnerBasis:
    """A Gröbner basis of the ideal of `generators`, in their field.

    `supports` and `coefficients` hold every polynomial that the computation produced. The first two are not in the
    ideal: the constant 1 and a generic linear form, whose multiples callers can reduce with `build_matrix`.
    `seconds_per_prime` is the estimated cost of `compute_coefficients`.
    """

    ONE_INDEX = 0
    LINEAR_FORM_INDEX = 1
    _FIRST_GENERATOR_INDEX = 2

    def __init__(self, generators: IdealGenerators, budget: WorkBudget) -> None:
        n = generators.variable_count
        generator_count = len(generators.supports)
        self.generators = generators
        self.seconds_per_prime = generators.seconds_per_prime
        self._rng = np.random.default_rng(generators.field.prime)
        auxiliary_supports = [np.zeros((1, n), int), np.eye(n, dtype=int)]
        self._auxiliary_coefficients = np.append(1, self._rng.integers(1, 2**30, n))
        self.supports = SupportTable.from_supports([*auxiliary_supports, *generators.supports])
        self.coefficients = np.append(self._auxiliary_coefficients, generators.compute_residues(generators.field))
        self._steps: list[_ReductionStep] = []
        # Whether each polynomial belongs to the minimal basis.
        self._is_active = np.zeros(self._FIRST_GENERATOR_INDEX + generator_count, bool)
        # The critical pairs, in the layout of `_update_pairs`.
        self._pairs = np.zeros((0, n + 2), np.int32)

        generator_indices = self._FIRST_GENERATOR_INDEX + np.arange(generator_count)
        self._run_reduction_step(generator_indices, np.zeros((generator_count, n), np.int32), budget)
        while len(self._pairs) and not self._is_unit_ideal:
            polynomial_indices, multipliers = self._select_pairs()
            self._run_reduction_step(polynomial_indices, multipliers, budget)

    @property
    def leading_monomials(self) -> IntegerArray:
        """The exponents of the minimal generators of the initial ideal, with the shape (polynomials, variables)."""
        return self.supports.leading_monomials[self._is_active]

    @property
    def _is_unit_ideal(self) -> bool:
        return not self.leading_monomials.any(axis=1).all()

    def extract_generators(self) -> IdealGenerators:
        """Return the minimal Gröbner basis as generators, which are defined only in the field of this basis."""
        table = self.supports
        term_ranges = [slice(table.offsets[i], table.offsets[i + 1]) for i in np.flatnonzero(self._is_active)]
        supports = [table.exponents[table.monomial_indices[terms]] for terms in term_ranges]
        residues = np.concatenate([self.coefficients[terms] for terms in term_ranges])
        return IdealGenerators.from_residues(supports, residues, self.generators.field)

    def build_matrix(
        self, polynomial_indices: IndexArray, multipliers: IntegerArray, budget: WorkBudget
    ) -> MacaulayMatrix:
        """Return the matrix that reduces, by this basis, each of these polynomials times its monomial multiplier."""
        # Reducers with smaller leading monomials come first, because they give shorter rows.
        ascending_order = argsort_monomials(self.leading_monomials)[::-1]
        basis_indices = np.flatnonzero(self._is_active)[ascending_order]
        return MacaulayMatrix(self.supports, basis_indices, polynomial_indices, multipliers, budget)

    def _select_pairs(self) -> tuple[IndexArray, IntegerArray]:
        """Remove the pairs of minimal degree, and return their distinct halves as polynomials and multipliers."""
        n = self.generators.variable_count
        degrees = self._pairs[:, :n].sum(axis=1)
        is_selected = degrees == degrees.min()
        selected_pairs = self._pairs[is_selected]
        self._pairs = self._pairs[~is_selected]
        polynomial_indices = selected_pairs[:, n:].ravel()
        lcms = selected_pairs[:, :n].repeat(2, axis=0)
        multipliers = lcms - self.supports.leading_monomials[polynomial_indices]
        _, unique_rows = np.unique(hash_monomials(lcms) + polynomial_indices, return_index=True)
        return polynomial_indices[unique_rows], multipliers[unique_rows]

    def _run_reduction_step(
        self, polynomial_indices: IndexArray, multipliers: IntegerArray, budget: WorkBudget
    ) -> None:
        """Reduce these multiples of polynomials, and add the echelon form of the remainders to the basis."""
        prime = self.generators.field.prime
        matrix = self.build_matrix(polynomial_indices, multipliers, budget)
        row_count = matrix.input_row_count
        column_count = len(matrix.remainder_monomials)
        echelon = EchelonForm(column_count, prime)
        batch_size = min(row_count, BATCH_SIZE)
        weight_batches = []

        def estimate_row_seconds() -> float:
            elimination_seconds = 2 * SECONDS_PER_MULTIPLICATION * echelon.rank * column_count
            return _SECONDS_PER_ROW + matrix.seconds_per_remainder + elimination_seconds

        while echelon.rank < row_count:
            budget.spend(batch_size * estimate_row_seconds(), 8 * batch_size * (row_count + column_count))
            weights = self._rng.integers(prime, size=(row_count, batch_size))
            weight_batches.append(weights)
            new_rows = echelon.add_rows(matrix.reduce_combinations(weights, self.coefficients, prime))
            if len(new_rows) < batch_size:
                break
        if not echelon.rank:
            return
        rows = echelon.compute_reduced_rows()
        has_term = rows != 0
        self._steps.append(_ReductionStep(matrix, np.hstack(weight_batches)[:, : len(rows)].copy(), has_term))
        self.seconds_per_prime += (len(rows) + 2) * estimate_row_seconds()
        self.supports = self.supports.append_polynomials(matrix.remainder_monomials, has_term)
        self.coefficients = np.append(self.coefficients, rows[has_term])
        self._activate_polynomials(len(rows), budget)

    def _activate_polynomials(self, new_count: int, budget: WorkBudget) -> None:
        """Add the last `new_count` polynomials to the basis, and update the pairs.

        Their leading monomials are in descending order, so each deactivates all those that it divides.
        """
        n = self.generators.variable_count
        leading_monomials = self.supports.leading_monomials
        polynomial_count = len(leading_monomials)
        pair_count = len(self._pairs)
        self._is_active = np.append(self._is_active, np.zeros(new_count, bool))
        lcms = np.zeros((polynomial_count, n + 2), np.int32)
        for index in range(polynomial_count - new_count, polynomial_count):
            budget.spend(SECONDS_PER_COMPARISON * (pair_count + index * (n + 20)))
            max_pair_count = pair_count + index
            if max_pair_count > len(self._pairs):
                self._pairs = np.resize(self._pairs, (2 * max_pair_count, n + 2))
            update_pairs = _update_pairs.get_dispatcher()
            pair_count = update_pairs(leading_monomials, self._is_active, index, self._pairs, pair_count, lcms)
        self._pairs = self._pairs[:pair_count]

    def compute_coefficients(self, field: PrimeField) -> IntegerArray | None:
        """Return the `coefficients` in another `field`, or None if its prime is one of the few unlucky ones."""
        residues = self.generators.compute_residues(field)
        if residues is None:
            return None
        return self.replay_steps(residues, field.prime)

    def replay_steps(self, residues: IntegerArray, prime: int) -> IntegerArray | None:
        """Repeat the row reductions for generators with the coefficients `residues`, or return None if a pivot differs.

        The result holds the coefficients of polynomials in their ideal with the same leading monomials.
        """
        coefficients = np.append(self._auxiliary_coefficients, residues)
        for step in self._steps:
            echelon = EchelonForm(len(step.matrix.remainder_monomials), prime)
            echelon.add_rows(step.matrix.reduce_combinations(step.weights, coefficients, prime))
            rows = echelon.compute_reduced_rows()
            if not step.has_same_pattern(rows):
                return None
            coefficients = np.append(coefficients, rows[step.has_term])
        return coefficients
