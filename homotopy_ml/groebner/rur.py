"""Rouillier's rational univariate representation of a finite set of roots, lifted from its images modulo many primes.

The values of a random linear form at the roots are the zeros of a squarefree polynomial p(T). A function f has the
numerator g_f(T), the sum over the roots of multiplicity * f * p(T) / (T - value). So at a root, f = g_f / g_1 and the
multiplicity is g_1 / p'. The "rows" of a representation are the coefficients of p, of g_1 and of each g_x for a
coordinate x, in ascending order of degree.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import product
from math import isqrt, prod
from typing import NamedTuple

import numpy as np
from flint import acb, acb_poly, arb, fmpz, fmpz_mat, fmpz_poly, nmod_mat, nmod_poly

from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.array_types import IntegerArray, ObjectArray
from homotopy_ml.groebner.aberth import compute_initial_roots, isolate_roots, refine_roots
from homotopy_ml.groebner.f4 import GroebnerBasis, PrimeField, iterate_prime_fields
from homotopy_ml.groebner.modular_linalg import multiply_matrices
from homotopy_ml.groebner.standard_monomials import index_monomials
from homotopy_ml.runtime.budget import WorkBudget

# Rational reconstruction accepts a fraction if its numerator times its denominator is below the modulus by this factor.
_RECONSTRUCTION_MARGIN = 2**64
# The size of the form's coefficients. It has equal values at two given roots with a probability of at most 2^-44.
_FORM_BITS = 44
_BITS_PER_PRIME = 31
_BITS_PER_DIGIT = 3.3
# The estimated cost of a characteristic polynomial is this times the cube of the matrix size.
_SECONDS_PER_SIZE_CUBED = 1e-9
# The relative accuracy of a nonzero coordinate, which is enough for the longest expansion.
_ACCURACY_BITS = 1_000
_INITIAL_PRECISION_BITS = 112


class _MultiplicationMatrices(NamedTuple):
    """Multiplication in the quotient ring. The matrices act on linear functionals, as row vectors, from the right."""

    by_variable: IntegerArray
    by_form: IntegerArray
    characteristic_polynomial: nmod_poly


class RationalUnivariateRepresentation:
    """The rational univariate representation of the zero-dimensional ideal of `basis`.

    The linear form and the numerators involve the first `coordinate_count` variables, which must separate the roots.
    `multiplicities` has one entry per distinct root, in ascending order.
    """

    def __init__(
        self, basis: GroebnerBasis, standard_monomials: IntegerArray, coordinate_count: int, budget: WorkBudget
    ) -> None:
        size, variable_count = standard_monomials.shape
        budget.require(_SECONDS_PER_SIZE_CUBED * size**3, memory_bytes=24 * (variable_count + 1) * size**2)
        self._basis = basis
        self._coordinate_count = coordinate_count
        prime = basis.generators.field.prime
        self._form = np.random.default_rng([prime, 1]).integers(2**_FORM_BITS, size=(1, coordinate_count))

        # The product of a standard monomial and a variable is either standard or a border monomial. The border
        # monomials are indexed after the standard ones.
        products = (standard_monomials[:, None] + np.eye(variable_count, dtype=np.int32)).reshape(-1, variable_count)
        self._product_indices = np.array(index_monomials(standard_monomials, products))
        unique_indices, first_occurrences = np.unique(self._product_indices, return_index=True)
        # A tree: each standard monomial except 1 is the product of an earlier one and a variable.
        self._parents = np.column_stack(np.divmod(first_occurrences[unique_indices < size], variable_count)).tolist()
        border_monomials = products[first_occurrences[unique_indices >= size]]
        border_size = len(border_monomials)
        self._border_matrix = basis.build_matrix(
            np.full(border_size, GroebnerBasis.ONE_INDEX), border_monomials, budget
        )
        self._remainder_indices = index_monomials(standard_monomials, self._border_matrix.remainder_monomials)
        # The estimated cost of `_compute_multiplication_matrices`.
        self._matrix_seconds = 2e-4 + 1e-8 * (variable_count + 10) * size**2 + _SECONDS_PER_SIZE_CUBED * size**3
        self._matrix_seconds += border_size * self._border_matrix.seconds_per_remainder

        matrices = self._compute_multiplication_matrices(basis.coefficients, prime, budget)
        _, squarefree_factors = matrices.characteristic_polynomial.factor_squarefree()
        self.multiplicities = sorted(power for factor, power in squarefree_factors for _ in range(factor.degree()))
        self.distinct_root_count = len(self.multiplicities)
        # These persist, so that lifting can resume with a larger budget after BudgetExceededError.
        self._images_by_prime: dict[int, IntegerArray] = {}
        self._unused_fields = iterate_prime_fields(prime)

    def estimate_lifting_seconds(self, digit_count: float) -> float:
        """Return the estimated cost of lifting, for equations whose coefficient sizes add up to `digit_count` digits.

        By the arithmetic Bézout bound, each root adds about that many digits to the coefficients of the rows. Rational
        reconstruction needs a modulus of twice their length.
        """
        prime_count = 8 + 2 * self.distinct_root_count * (_BITS_PER_DIGIT * digit_count + _FORM_BITS) / _BITS_PER_PRIME
        fields_per_prime = 1 if self._basis.generators.is_real else 2
        return prime_count * fields_per_prime * (self._basis.seconds_per_prime + 2 * self._matrix_seconds)

    @property
    def eliminant_seconds(self) -> float:
        """The estimated cost of one call of `compute_eliminant`."""
        return self._basis.seconds_per_prime + self._matrix_seconds

    def compute_eliminant(self, field: PrimeField, budget: WorkBudget) -> nmod_poly | None:
        """Return the characteristic polynomial of the linear form in `field`, or None if `field` is unlucky."""
        budget.spend(self._basis.seconds_per_prime)
        coefficients = self._basis.compute_coefficients(field)
        if coefficients is None:
            return None
        return self._compute_multiplication_matrices(coefficients, field.prime, budget).characteristic_polynomial

    def compute_modular_rows(self, budget: WorkBudget) -> IntegerArray:
        """Return the rows modulo the prime of the basis, with the shape (coordinates + 2, distinct roots + 1)."""
        return self._compute_rows(self._basis.coefficients, self._basis.generators.field.prime, budget)

    def compute_integer_rows(self, budget: WorkBudget) -> ObjectArray:
        """Return the rows over the integers, by Chinese remaindering and rational reconstruction.

        They are determined up to a common factor. A further last axis holds the real part and, unless the generators
        are real, the imaginary part.
        """
        integers = None
        while integers is None:
            self._add_images(budget)
            integers = reconstruct_integer_vector(self._images_by_prime, budget)
        return integers.reshape(-1, self._coordinate_count + 2, self.distinct_root_count + 1).transpose(1, 2, 0)

    def compute_roots(self, budget: WorkBudget) -> tuple[ObjectArray, list[int]]:
        """Return the distinct roots as rows of Arb boxes, and their multiplicities.

        A coordinate that is zero is exactly zero, and no other contains zero. A root is real if and only if all its
        imaginary parts are exactly zero.
        """
        rows = self.compute_integer_rows(budget)
        zero_counts = self._count_zero_coordinates(budget)
        # The common zeros of the real and imaginary parts of p are those whose conjugates are zeros too.
        conjugate_count = reduce(fmpz_poly.gcd, (fmpz_poly(list(part)) for part in rows[0].T)).degree()
        for _, points, multiplicities in enclose_roots(rows, _ACCURACY_BITS, budget):
            if all(map(_resolve_zeros, points.T, zero_counts)) and _resolve_real_roots(points, conjugate_count):
                return points, multiplicities
        raise AssertionError("enclose_roots is infinite")

    def _compute_multiplication_matrices(
        self, coefficients: IntegerArray, prime: int, budget: WorkBudget
    ) -> _MultiplicationMatrices:
        budget.spend(self._matrix_seconds)
        size = len(self._parents) + 1
        normal_forms = np.eye(size + self._border_matrix.input_row_count, size, dtype=np.int64)
        normal_forms[size:, self._remainder_indices] = self._border_matrix.reduce_rows(coefficients, prime, budget)
        by_variable = normal_forms[self._product_indices.reshape(size, -1).T].transpose(0, 2, 1).copy()
        by_coordinate = by_variable[: self._coordinate_count].reshape(self._coordinate_count, -1)
        by_form = multiply_matrices(self._form % prime, by_coordinate, prime).reshape(size, size)
        characteristic_polynomial = nmod_mat(size, size, by_form.ravel().tolist(), prime).charpoly()
        return _MultiplicationMatrices(by_variable, by_form, characteristic_polynomial)

    def _compute_rows(self, coefficients: IntegerArray, prime: int, budget: WorkBudget) -> IntegerArray:
        """Return the rows modulo `prime`, from the traces of each function times the powers of the form."""
        by_variable, by_form, characteristic_polynomial = self._compute_multiplication_matrices(
            coefficients, prime, budget
        )
        repeated_part = characteristic_polynomial.gcd(characteristic_polynomial.derivative())
        p = np.array(list(map(int, (characteristic_polynomial // repeated_part).coeffs())))
        degree = len(p) - 1
        size = len(by_form)
        budget.spend(self._matrix_seconds)
        # The trace as a linear functional, by Horner's rule on the tree of standard monomials.
        partial_traces = np.eye(size, dtype=np.int64)[:, None]
        for child, (parent, variable) in reversed(list(enumerate(self._parents, 1))):
            partial_traces[parent] += multiply_matrices(partial_traces[child] % prime, by_variable[variable], prime)
        # Entry k is the functional that maps f to the trace of f T^k.
        trace_functionals = [partial_traces[0] % prime]
        while len(trace_functionals) < degree:
            trace_functionals.append(multiply_matrices(trace_functionals[-1], by_form, prime))
        # The normal forms of 1 and of the coordinates.
        functions = np.vstack([np.eye(1, size, dtype=np.int64), by_variable[: self._coordinate_count, :, 0]])
        traces = multiply_matrices(functions, np.vstack(trace_functionals).T, prime)
        hankel_indices = np.arange(1, degree + 1)[:, None] + np.arange(degree + 1)
        hankel_matrix = np.append(p, np.zeros_like(p))[hankel_indices]
        return np.vstack([p, multiply_matrices(traces, hankel_matrix, prime)])

    def _compute_image(self, field: PrimeField, budget: WorkBudget) -> IntegerArray | None:
        """Return twice the real parts of the rows and then twice any imaginary parts, or None for an unlucky prime."""
        is_real = self._basis.generators.is_real
        rows_by_field = []
        for embedding in [field] if is_real else [field, field.conjugate]:
            budget.spend(self._basis.seconds_per_prime)
            coefficients = self._basis.compute_coefficients(embedding)
            if coefficients is None:
                return None
            rows = self._compute_rows(coefficients, field.prime, budget)
            if rows.shape[1] != self.distinct_root_count + 1:
                return None
            rows_by_field.append(rows)
        rows = rows_by_field[0]
        conjugate_rows = rows_by_field[-1]
        parts = [rows + conjugate_rows]
        if not is_real:
            parts.append((conjugate_rows - rows) * field.imaginary_unit)
        return np.ravel(parts) % field.prime

    def _add_images(self, budget: WorkBudget) -> None:
        """Increase the number of primes by a fifth, plus four."""
        target_count = 4 + len(self._images_by_prime) * 6 // 5
        while len(self._images_by_prime) < target_count:
            field = next(self._unused_fields)
            image = self._compute_image(field, budget)
            if image is not None:
                self._images_by_prime[field.prime] = image

    def _count_zero_coordinates(self, budget: WorkBudget) -> list[int]:
        """Return, for each coordinate, the number of distinct roots at which it is zero."""
        prime = self._basis.generators.field.prime
        p, _, *numerators = (nmod_poly(row, prime) for row in self.compute_modular_rows(budget).tolist())
        return [p.gcd(numerator).degree() for numerator in numerators]


def _resolve_zeros(boxes: ObjectArray, zero_count: int) -> bool:
    """If all but `zero_count` boxes are accurate and nonzero, set the others to zero in place and return True."""
    indices = [index for index, z in enumerate(boxes) if not z.rad() < abs(z.mid()) * arb(2) ** -_ACCURACY_BITS]
    if len(indices) != zero_count:
        return False
    boxes[indices] = acb(0)
    return True


def _resolve_real_roots(points: ObjectArray, conjugate_count: int) -> bool:
    """If the boxes determine which roots are real, set their imaginary parts to zero in place and return True.

    `conjugate_count` is the number of roots whose conjugate is a root.
    """
    rows = points.tolist()
    conjugates = [[z.conjugate(exact=True) for z in row] for row in rows]
    index_pairs = product(range(len(rows)), repeat=2)
    conjugate_pairs = [(i, j) for i, j in index_pairs if all(map(acb.overlaps, rows[i], conjugates[j]))]
    if len(conjugate_pairs) != conjugate_count:
        return False
    for i, j in conjugate_pairs:
        if i == j:
            points[i] = [acb(z.real) for z in rows[i]]
    return True


def enclose_roots(rows: Iterable, min_bits: int, budget: WorkBudget) -> Iterator[tuple[int, ObjectArray, list[int]]]:
    """Yield the precision, the boxes and the multiplicities of all roots, doubling the precision each time.

    `rows` has the layout of the result of `RationalUnivariateRepresentation.compute_integer_rows`. A precision is
    skipped if it is below `min_bits`, or too low to isolate the roots and determine their multiplicities.
    """
    bits = _INITIAL_PRECISION_BITS
    form_values: list[acb] = []
    while True:
        multiplicities = None
        with ArbLevel(bits).use_precision():
            # The unary plus rounds to the working precision.
            p, denominator, *numerators = (acb_poly([+acb(*parts) for parts in row]) for row in rows)
            form_values = refine_roots(p, form_values or compute_initial_roots(p), budget)
            form_boxes = isolate_roots(p, form_values) if bits >= min_bits else None
            if form_boxes:
                derivative = p.derivative()
                points = []
                multiplicities = []
                for z in form_boxes:
                    denominator_value = denominator(z)
                    points.append([numerator(z) / denominator_value for numerator in numerators])
                    multiplicities.append((denominator_value / derivative(z)).real.unique_fmpz())
        if multiplicities and all(multiplicities):
            yield bits, np.array(points), list(map(int, multiplicities))
        bits *= 2


def reconstruct_integer_vector(images_by_prime: dict[int, IntegerArray], budget: WorkBudget) -> ObjectArray | None:
    """Return the rational vector with these images times a common denominator, or None if it needs more primes."""
    primes = list(images_by_prime)
    images = np.array(list(images_by_prime.values()))
    budget.spend(5e-8 * len(primes) ** 2)
    modulus = fmpz(prod(primes))
    idempotents = _compute_idempotents(primes, modulus)
    # Reconstructing one random combination of the entries is a cheap test, and gives most of the denominator.
    weights = np.random.default_rng(0).integers(2**10, size=images.shape[1])
    combination = idempotents * fmpz_mat((images @ weights)[:, None].tolist())
    denominator = _reconstruct_denominator(combination[0, 0], modulus)
    if denominator is None:
        return None
    budget.spend(images.size * (1e-7 + 1e-9 * len(primes)))
    residues = (idempotents * fmpz_mat(images.tolist())).entries()
    # A factor of the denominator, or a large entry, can cancel in the combination.
    for residue in residues:
        if not _is_reconstructed(_reduce_symmetrically(residue * denominator, modulus), 1, modulus):
            factor = _reconstruct_denominator(residue * denominator, modulus)
            if factor is None:
                return None
            denominator *= factor
    integers = [_reduce_symmetrically(residue * denominator, modulus) for residue in residues]
    # A factor that was found later has also multiplied the earlier entries.
    if not _is_reconstructed(max(map(abs, integers)), 1, modulus):
        return None
    return np.array(integers)


def _compute_idempotents(primes: list[int], modulus: fmpz) -> fmpz_mat:
    """Return a row with, for each of `primes`, the integer that is 1 modulo it and 0 modulo the others."""
    idempotents = []
    for prime in primes:
        cofactor = modulus // prime
        idempotents.append(cofactor * pow(int(cofactor % prime), -1, prime))
    return fmpz_mat([idempotents])


def _reduce_symmetrically(residue: fmpz, modulus: fmpz) -> fmpz:
    """Return the representative of `residue` with the smallest absolute value."""
    return (residue + modulus // 2) % modulus - modulus // 2


def _is_reconstructed(numerator: fmpz, denominator: int, modulus: fmpz) -> bool:
    """Return whether the fraction is too small to have its residue by chance."""
    return bool(abs(numerator) * denominator * _RECONSTRUCTION_MARGIN < modulus)


def _reconstruct_denominator(residue: fmpz, modulus: fmpz) -> int | None:
    """Return the denominator of the rational reconstruction of `residue`, or None if reconstruction fails."""
    denominator = Fraction(int(residue % modulus), int(modulus)).limit_denominator(isqrt(int(modulus))).denominator
    numerator = _reduce_symmetrically(residue * denominator, modulus)
    return denominator if _is_reconstructed(numerator, denominator, modulus) else None
