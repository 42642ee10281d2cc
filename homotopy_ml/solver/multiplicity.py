"""Multiplicities of singular roots by the local dual space, and their refinement by deflation.

The multiplicity is the dimension of the dual space: the differential functionals at the point that vanish on the ideal.
Each is found by integrating those already known (Mourrain 1997, citation unchecked). At a point that is not isolated,
the process does not terminate. With the pivots and zero decisions of that elimination fixed, the entries that should
vanish form a deflated system in the point alone, on which Newton's method converges quadratically (Mantzaflaris,
Mourrain and Szanto 2020, citation unchecked).

Every number is a truncated series a + b e in Arb, where b is its first-order change when the point is perturbed by its
error bound. The number counts as zero unless |a| > 10 |b|, so no threshold depends on the scale.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import log2

import numpy as np
from flint import acb, acb_mat, acb_series, arb

from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import MAX_EXPANSION_TERMS, split_into_expansions
from homotopy_ml.array_types import ExpansionArray, FloatArray, ObjectArray

_MAX_NEWTON_STEPS = 24
# Rational points with denominators up to this value are tested before Newton's method runs.
_MAX_DENOMINATOR = 10_000

RowKey = tuple[int, ...]
# A sparse column of the elimination. Row (e,) is equation e, and rows of three indices are commutation conditions.
Column = dict[RowKey, acb_series]
# A functional L at the point p is given by the weights w[i, j] in L((x_i - p_i) g) = sum over j of w[i, j] L_j(g).
Weights = dict[RowKey, acb_series]
# The values of one functional on the monomials. An entry may be None, which stands for zero.
MonomialValues = list[acb_series]


@dataclass(frozen=True)
class RefinedRoot:
    """An isolated root. In `point`, every real or imaginary part that is below the accuracy is exactly zero."""

    point: ExpansionArray
    multiplicity: int


def _is_zero(value: acb_series) -> bool:
    return not abs(value[0]) > 10 * abs(value[1])


def _round_to_fraction(value: float) -> Fraction:
    return Fraction(value).limit_denominator(_MAX_DENOMINATOR)


def _scale_entries(factor: acb_series, entries: Column) -> Column:
    return {key: factor * entry for key, entry in entries.items()}


class _PivotSequence:
    """Records the pivots and zero decisions of one elimination, or replays those of `recording`.

    A replay collects the entries that were declared zero in `residuals`. They are the values of the deflated system.
    """

    def __init__(self, recording: _PivotSequence | None = None) -> None:
        self.decisions: list[bool | RowKey | None] = []
        self.residuals: list[acb_series] = []
        self._replay: Iterator | None = iter(recording.decisions) if recording else None

    def decide_zero(self, value: acb_series) -> bool:
        """Return whether the elimination treats `value` as zero."""
        if self._replay is None:
            is_zero = _is_zero(value)
            self.decisions.append(is_zero)
            return is_zero
        is_zero = next(self._replay)
        if is_zero:
            self.residuals.append(value)
        return is_zero

    def select_pivot(self, column: Column) -> RowKey | None:
        """Return the key of the entry of largest modulus, or None if `column` is zero."""
        if self._replay is not None:
            return next(self._replay)
        pivot_key = max(column, key=lambda key: abs(column[key][0]).mid(), default=None)
        self.decisions.append(pivot_key)
        return pivot_key

    def subtract_multiple(self, target: Column, factor: acb_series, source: Column) -> None:
        """Subtract `factor` times `source` from `target` in place, and delete the entries that cancel."""
        for key, entry in source.items():
            if key not in target:
                target[key] = -factor * entry
                continue
            difference = target[key] - factor * entry
            if self.decide_zero(difference):
                del target[key]
            else:
                target[key] = difference


class DualSpace:
    """Computes the local dual space of `polynomials` at approximate points.

    Refined roots have the relative `accuracy`, and roots that are closer together count as one multiple root. In all
    public methods, `point` has shape (unknowns, terms), and `errors` bounds the error of each coordinate.
    """

    def __init__(self, polynomials: Sequence[Polynomial], accuracy: float) -> None:
        self._accuracy = accuracy
        self._level = ArbLevel(int(-3 * log2(accuracy)))
        self._unknown_count = polynomials[0].exponents.shape[1]
        # Monomial 0 is 1. Entry k is (parent, i), where monomial k + 1 is monomial `parent` times unknown i.
        self._monomial_factors: list[tuple[int, int]] = []
        self._monomial_indices = {(0,) * self._unknown_count: 0}
        # For each polynomial, the pairs of a monomial index and a coefficient.
        self._terms: list[list[tuple[int, acb]]] = []
        with self._level.use_precision():
            for polynomial in polynomials:
                monomials = map(self._register_monomial, polynomial.exponents.tolist())
                self._terms.append(list(zip(monomials, self._level.from_exact(polynomial.coefficients))))

    def compute_error_bounds(self, point: ExpansionArray) -> FloatArray:
        """Return the error bound of each coordinate of a refined point."""
        magnitudes = np.abs(point[:, 0])
        return self._accuracy * (magnitudes + 1e-10 * magnitudes.max() + 1e-20)

    def has_vanishing_polynomial(self, point: ExpansionArray, errors: FloatArray) -> bool:
        """Return whether at least one of the polynomials has a zero within `errors` of `point`."""
        with self._level.use_precision():
            monomial_values = self._evaluate_monomials(self._perturb_point(point, errors))
            return any(map(_is_zero, self._apply_functional(monomial_values)))

    def compute_multiplicity(self, point: ExpansionArray, errors: FloatArray, max_multiplicity: int) -> int:
        """Return the multiplicity of the root within `errors` of `point`, or 0 if there is no root.

        The result is `max_multiplicity + 1` if the multiplicity is larger or the root is not isolated.
        """
        with self._level.use_precision():
            return self._compute_dimension(self._perturb_point(point, errors), max_multiplicity, _PivotSequence())

    def refine_root(self, point: ExpansionArray, errors: FloatArray, max_multiplicity: int) -> RefinedRoot | None:
        """Return the isolated root within `errors` of `point`, or None if refinement finds no single such root."""
        with self._level.use_precision():
            pivots = _PivotSequence()
            multiplicity = self._compute_dimension(self._perturb_point(point, errors), max_multiplicity, pivots)
            if not 0 < multiplicity <= max_multiplicity:
                return None
            for centre in self._iterate_candidates(point, errors, pivots):
                refined_errors = self.compute_error_bounds(centre.astype(complex)[:, None])
                candidate = self._to_expansion(centre, refined_errors / 10)
                if self.compute_multiplicity(candidate, refined_errors, max_multiplicity) == multiplicity:
                    return RefinedRoot(candidate, multiplicity)
        return None

    def _register_monomial(self, exponents: list[int]) -> int:
        """Return the index of a monomial. It is added if it is new, together with the divisors that lead to it."""
        divisor = [0] * self._unknown_count
        index = 0
        for i, exponent in enumerate(exponents):
            for power in range(1, exponent + 1):
                divisor[i] = power
                parent = index
                index = self._monomial_indices.setdefault(tuple(divisor), len(self._monomial_indices))
                if index > len(self._monomial_factors):
                    self._monomial_factors.append((parent, i))
        return index

    def _perturb_point(self, point: ExpansionArray, errors: FloatArray) -> list[acb_series]:
        """Return the series z + b e for each coordinate z. |b| is its error, and the phases of b are irregular."""
        offsets = errors * np.exp(2.4j * np.arange(1, len(errors) + 1) ** 1.3)
        return [
            acb_series([z, offset], prec=2) for z, offset in zip(self._level.from_expansions(point), offsets.tolist())
        ]

    def _iterate_candidates(
        self, point: ExpansionArray, errors: FloatArray, pivots: _PivotSequence
    ) -> Iterator[ObjectArray]:
        """Yield a point with small denominators if one is within `errors`, and then the limit of Newton's method."""
        coordinates = point.sum(axis=1)
        fractions = [(_round_to_fraction(z.real), _round_to_fraction(z.imag)) for z in coordinates.tolist()]
        distances = np.abs([complex(*pair) for pair in fractions] - coordinates)
        if (distances <= errors + 1e-15 * np.abs(coordinates)).all():
            yield self._level.from_exact(fractions)
        newton_limit = self._solve_deflated_system(point, errors, pivots)
        if newton_limit is not None:
            yield newton_limit

    def _solve_deflated_system(
        self, point: ExpansionArray, errors: FloatArray, pivots: _PivotSequence
    ) -> ObjectArray | None:
        """Run the Gauss-Newton method from `point`. Return None unless each step is at most a quarter of the last."""
        centre = self._level.from_expansions(point)
        max_first_step = 1e3 * errors.max()
        max_step = max_first_step
        pseudoinverse = None
        for _ in range(_MAX_NEWTON_STEPS):
            if pseudoinverse is None:
                pseudoinverse = self._compute_pseudoinverse(centre, pivots)
            residuals = acb_mat([[value[0]] for value in self._evaluate_deflated_system(centre, None, pivots)])
            step = np.array((pseudoinverse * residuals).entries(), object)
            step_sizes = np.abs(step.astype(complex))
            if not step_sizes.max() <= max_step:
                return None
            # Reuse the Jacobian after the first step, and for as long as each step gains 12 digits.
            if not (step_sizes.max() < 1e-12 * max_step or max_step == max_first_step):
                pseudoinverse = None
            centre = np.frompyfunc(acb.mid, 1, 1)(centre - step)
            max_step = step_sizes.max() / 4
            if (step_sizes < self.compute_error_bounds(centre.astype(complex)[:, None]) / 1e3).all():
                return centre
        return None

    def _to_expansion(self, centre: ObjectArray, thresholds: FloatArray) -> ExpansionArray:
        """Convert Arb numbers to expansions, with zero for each real or imaginary part within its threshold."""
        coordinates = []
        for z, threshold in zip(centre, thresholds):
            real, imag = (part if abs(part) > threshold else arb(0) for part in (z.real, z.imag))
            coordinates.append(acb(real, imag))
        term_count = min(2 + int(-log2(self._accuracy)) // 53, MAX_EXPANSION_TERMS)
        return split_into_expansions(np.array(coordinates, object), term_count)

    def _evaluate_deflated_system(
        self, centre: ObjectArray, unknown_index: int | None, pivots: _PivotSequence
    ) -> list[acb_series]:
        """Return the values of the deflated system, each with its derivative by the unknown `unknown_index`."""
        replay = _PivotSequence(pivots)
        point = [acb_series([z, int(i == unknown_index)], prec=2) for i, z in enumerate(centre)]
        self._compute_dimension(point, len(pivots.decisions), replay)
        return replay.residuals

    def _compute_pseudoinverse(self, centre: ObjectArray, pivots: _PivotSequence) -> acb_mat:
        """Return the pseudoinverse of the deflated system's Jacobian, by the normal equations."""
        columns = [self._evaluate_deflated_system(centre, i, pivots) for i in range(self._unknown_count)]
        transposed_jacobian = acb_mat([[value[1] for value in column] for column in columns])
        adjoint = transposed_jacobian.conjugate()
        return (adjoint * transposed_jacobian.transpose()).solve(adjoint, nonstop=True, algorithm="approx")

    def _evaluate_monomials(self, point: list[acb_series]) -> MonomialValues:
        values = [acb_series([1], prec=2)]
        for parent, i in self._monomial_factors:
            values.append(values[parent] * point[i])
        return values

    def _apply_functional(self, values: MonomialValues) -> list[acb_series]:
        """Return the values of a functional on the polynomials, given its `values` on the monomials."""
        zero = acb_series([], prec=2)
        return [
            sum((values[index] * coefficient for index, coefficient in terms if values[index] is not None), zero)
            for terms in self._terms
        ]

    def _integrate_functionals(
        self, weights: Weights, basis_values: list[MonomialValues], point: list[acb_series]
    ) -> MonomialValues:
        """Return the values of the functional with these `weights`, where `basis_values[j]` are those of L_j."""
        terms_by_unknown: list[list[tuple[MonomialValues, acb_series]]] = [[] for _ in point]
        for (i, j), weight in weights.items():
            terms_by_unknown[i].append((basis_values[j], weight))
        values: MonomialValues = [None]
        for parent, i in self._monomial_factors:
            total = None if values[parent] is None else values[parent] * point[i]
            for lower_values, weight in terms_by_unknown[i]:
                if lower_values[parent] is not None:
                    term = weight * lower_values[parent]
                    total = term if total is None else total + term
            values.append(total)
        return values

    def _compute_dimension(self, point: list[acb_series], max_dimension: int, pivots: _PivotSequence) -> int:
        """Return the dimension of the dual space at `point`, or `max_dimension + 1` if it is larger.

        Each pair of a basis functional and an unknown gives one column of a Gaussian elimination. The column holds the
        values of the functional's integral on the polynomials, and its terms in the conditions that mixed derivatives
        commute. A combination of columns that vanishes gives a new basis functional.
        """
        basis_values = [self._evaluate_monomials(point)]
        if not all(map(pivots.decide_zero, self._apply_functional(basis_values[0]))):
            return 0
        one = acb_series([1], prec=2)
        # The first functional is evaluation at the point. The list grows while the loop iterates over it.
        basis_weights = [Weights()]
        pivot_columns: list[tuple[RowKey, Column, Weights]] = []
        for j, functional in enumerate(basis_weights):
            for i in range(self._unknown_count):
                weights: Weights = {(i, j): one}
                values = self._apply_functional(self._integrate_functionals(weights, basis_values, point))
                column: Column = {(row,): value for row, value in enumerate(values) if not pivots.decide_zero(value)}
                column |= _build_commutation_entries(functional, i)
                for key, pivot_column, pivot_weights in pivot_columns:
                    factor = column.pop(key, None)
                    if factor is not None:
                        pivots.subtract_multiple(column, factor, pivot_column)
                        pivots.subtract_multiple(weights, factor, pivot_weights)
                pivot_key = pivots.select_pivot(column)
                if pivot_key is not None:
                    inverse = one / column.pop(pivot_key)
                    pivot_columns.append((pivot_key, _scale_entries(inverse, column), _scale_entries(inverse, weights)))
                    continue
                basis_weights.append(weights)
                if len(basis_weights) > max_dimension:
                    return len(basis_weights)
                basis_values.append(self._integrate_functionals(weights, basis_values, point))
        return len(basis_weights)


def _build_commutation_entries(functional: Weights, i: int) -> Column:
    """Return the terms that the integral of `functional` by unknown `i` adds to the commutation conditions.

    Row (i, k, m), with i < k, is the coefficient of basis functional m in the commutator of unknowns i and k.
    """
    entries: Column = {}
    for (k, m), weight in functional.items():
        if i < k:
            entries[i, k, m] = weight
        elif k < i:
            entries[k, i, m] = -weight
    return entries
