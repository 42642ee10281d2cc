"""Quantities that are derived from a log-linear fit on demand: its error, standard errors, digits and fractions."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import inf

import numpy as np

from homotopy_ml.arithmetic.conversions import EPSILON, to_mpf_array
from homotopy_ml.array_types import FloatArray, IndexArray, Mask, ObjectArray
from homotopy_ml.data import Counts
from homotopy_ml.fitting.estimate import HighPrecisionEstimate
from homotopy_ml.fitting.exponential.cholesky import CholeskyFactor, factorize_gram, invert_lower_triangle
from homotopy_ml.fitting.exponential.log_linear.design import MAX_COLUMNS, DesignMatrix
from homotopy_ml.fitting.exponential.log_linear.facial_set import Face
from homotopy_ml.fitting.exponential.log_linear.family import ToricFamily
from homotopy_ml.fitting.exponential.log_linear.ipf import compute_margin_error, compute_target_margins, run_ipf_sweep
from homotopy_ml.fitting.exponential.log_linear.precise_newton import PreciseFit, PreciseLogLinear, is_within_size_limit
from homotopy_ml.fitting.refinement import get_working_precision, refine_zero

# The largest estimated relative error with which a result in doubles is accepted, if ball arithmetic is available.
MAX_ERROR = 1e-9
# Otherwise standard errors are given up to this estimated relative error.
_MAX_STANDARD_ERROR_INACCURACY = 1e-3
# Digits that ball arithmetic resolves beyond those requested. They exceed the 16 of a double.
_GUARD_DIGITS = 20
# A model with more coefficients than this is refined only if its estimate is rational.
_MAX_REFINED_COEFFICIENTS = 2_000
# An IPF sweep in fractions takes about a second on this many cells.
_MAX_EXACT_SWEEP_CELLS = 20_000
# That sweep is tried only if a sweep in doubles reproduces the fit to this relative tolerance.
_SINGLE_SWEEP_TOLERANCE = 1e-7
# The absolute ridge term of `factorize_gram` would distort a sufficient statistic below this value.
_MIN_STATISTIC = 1e-270


def _has_underflow(statistics: FloatArray) -> bool:
    return bool(statistics.min() < _MIN_STATISTIC)


def _factorize_information(design: DesignMatrix, basis: IndexArray, fitted: FloatArray) -> CholeskyFactor:
    return factorize_gram(design.compute_gram(fitted)[basis][:, basis], lambda: design.compute_gram_root(fitted, basis))


@dataclass(frozen=True, eq=False)
class LogLinearSolution:
    """A fit of `counts` in doubles.

    `fitted` holds the probabilities of all cells as a flat array. `coefficients` is None if they must be computed from
    those. `coefficient_names` omits the intercept.
    """

    family: ToricFamily
    counts: Counts
    fitted: FloatArray
    coefficients: FloatArray | None
    coefficient_names: list[str]

    @cached_property
    def _face(self) -> Face:
        return self.family.get_face(self.counts.values.ravel()[self.family.cells] > 0)

    @cached_property
    def _face_cells(self) -> IndexArray:
        """The cells of the facial set, as flat indices of the table."""
        return self.family.cells[self._face.cells]

    @property
    def supports_ball_arithmetic(self) -> bool:
        return is_within_size_limit(len(self.family.cells), self.family.coefficient_count)

    def estimate_error(self) -> float:
        """Return the next Newton step for the cells' logarithms, plus a first-order bound on its rounding error."""
        if self.family.coefficient_count > MAX_COLUMNS:
            return EPSILON / self.fitted[self.fitted > 0].min()
        design = self._face.column_space.design
        basis = self._face.column_space.basis
        fitted = self.fitted[self._face_cells]
        frequencies = self.counts.values.ravel()[self._face_cells] / self.counts.values.sum()
        if not np.isfinite(fitted).all() or _has_underflow(design.compute_statistics(fitted)[basis]):
            return inf
        try:
            inverse_root = invert_lower_triangle(_factorize_information(design, basis, fitted).lower)
        except np.linalg.LinAlgError:
            return inf
        inverse = inverse_root.T @ inverse_root
        step = np.zeros(design.column_count)
        step[basis] = inverse @ design.compute_statistics(frequencies - fitted)[basis]
        step_error = np.zeros(design.column_count)
        step_error[basis] = np.abs(inverse) @ design.compute_statistics(EPSILON * (frequencies + fitted))[basis]
        error = (np.abs(design.multiply(step)) + design.multiply(step_error)).max()
        return float(error) if error < inf else inf

    @cached_property
    def _precise_problem(self) -> PreciseLogLinear:
        column_space = self._face.column_space
        rows = column_space.design.to_dense(dtype=object)[:, column_space.basis]
        scaling = self._get_exact_scaling()[self._face_cells]
        return PreciseLogLinear(rows, scaling, self._compute_exact_frequencies()[self._face_cells])

    @np.errstate(all="ignore")
    def _compute_basis_coefficients(self) -> FloatArray:
        """Return the coefficients of the basis columns of the face."""
        column_space = self._face.column_space
        if self.coefficients is not None:
            return self.coefficients[column_space.basis]
        log_fitted = np.log(np.fmax(self.fitted[self._face_cells], np.finfo(float).tiny))
        return column_space.compute_coefficients(log_fitted - self.family.offset[self._face.cells])[column_space.basis]

    def _maximize_precisely(self, digits: int) -> PreciseFit:
        return self._precise_problem.maximize_likelihood(self._compute_basis_coefficients(), digits + _GUARD_DIGITS)

    def recompute_precisely(self) -> tuple["LogLinearSolution", FloatArray]:
        """Return the solution from ball arithmetic, and its coefficients with NaN for those that are not finite."""
        precise_fit = self._maximize_precisely(0)
        fitted = np.zeros(len(self.fitted))
        fitted[self._face_cells] = precise_fit.probabilities.astype(float)
        coefficients = np.zeros(self.family.coefficient_count)
        coefficients[self._face.column_space.basis] = precise_fit.coefficients.astype(float)
        solution = replace(self, fitted=fitted, coefficients=coefficients)
        return solution, np.where(self._get_undetermined_mask(), np.nan, coefficients)

    def _get_undetermined_mask(self) -> Mask:
        if self._face is self.family.full_face:
            return np.zeros(self.family.coefficient_count, bool)
        return self._face.is_undetermined

    def compute_standard_errors(self) -> dict[str, float] | None:
        """Return standard errors from the Fisher information at an interior maximum.

        Return None if the model is too large to compute them accurately.
        """
        family = self.family
        if family.coefficient_count > MAX_COLUMNS:
            return None
        has_full_rank = family.hierarchy and family.is_complete
        basis = np.arange(family.coefficient_count) if has_full_rank else family.full_face.column_space.basis
        fitted = self.fitted[family.cells]
        information = _factorize_information(family.design, basis, fitted)
        # The bound grows with the square of the size, and rounding errors in practice do not.
        relative_error = information.bound_error() / len(basis) ** 2
        if _has_underflow(family.design.compute_statistics(fitted)[basis]):
            relative_error = inf
        if relative_error > MAX_ERROR and self.supports_ball_arithmetic:
            deviations = self._precise_problem.compute_standard_deviations(self._maximize_precisely(0))
        elif relative_error < _MAX_STANDARD_ERROR_INACCURACY:
            deviations = information.compute_standard_deviations()
        else:
            return None
        standard_errors = (deviations / np.sqrt(self.counts.values.sum())).tolist()
        return {self.coefficient_names[column - 1]: error for column, error in zip(basis[1:], standard_errors[1:])}

    def _compute_exact_frequencies(self) -> ObjectArray:
        counts = np.array(self.counts.to_rationals(), object)
        return counts / Fraction(counts.sum())

    def _get_exact_scaling(self) -> ObjectArray:
        scaling = self.family.scaling
        return np.array(scaling.to_rationals(), object) if scaling else np.ones(len(self.fitted), object)

    def refine_estimate(self, digits: int) -> HighPrecisionEstimate | None:
        """Return the probabilities and the finite coefficients to `digits` digits, or None if that fails."""
        family = self.family
        context = get_working_precision(digits).context
        if family.coefficient_count > _MAX_REFINED_COEFFICIENTS:
            exact_table = self._compute_exact_table()
            if exact_table is None:
                return None
            return HighPrecisionEstimate(to_mpf_array(exact_table, context).reshape(family.shape), {})

        if self.supports_ball_arithmetic:
            precise_fit = self._maximize_precisely(digits)
            basis_coefficients = to_mpf_array(precise_fit.coefficients, context)
            probabilities = to_mpf_array(precise_fit.probabilities, context)
        else:
            refinement = self._refine_with_fixed_jacobian(digits)
            if refinement is None:
                return None
            basis_coefficients, probabilities = refinement
        coefficients = np.full(family.coefficient_count, context.zero, object)
        coefficients[self._face.column_space.basis] = basis_coefficients
        point = np.full(len(self.fitted), context.zero, object)
        point[self._face_cells] = probabilities
        entries = zip(self.coefficient_names, coefficients[1:], self._get_undetermined_mask()[1:])
        parameters = {name: value for name, value, is_undetermined in entries if not is_undetermined}
        return HighPrecisionEstimate(point.reshape(family.shape), parameters)

    def _refine_with_fixed_jacobian(self, digits: int) -> tuple[ObjectArray, ObjectArray] | None:
        """Return the basis coefficients and the face's probabilities in mpmath, using a Jacobian in doubles."""
        context = get_working_precision(digits).context
        design = self._face.column_space.design
        basis = self._face.column_space.basis
        scaling = to_mpf_array(self._get_exact_scaling()[self._face_cells], context)
        frequencies = to_mpf_array(self._compute_exact_frequencies()[self._face_cells], context)
        statistics = design.compute_statistics(frequencies)

        def compute_table(basis_coefficients: ObjectArray) -> ObjectArray:
            coefficients = np.full(design.column_count, context.zero, object)
            coefficients[basis] = basis_coefficients
            return scaling * np.array([context.exp(value) for value in design.multiply(coefficients)], object)

        def compute_residual(basis_coefficients: ObjectArray) -> ObjectArray:
            return (design.compute_statistics(compute_table(basis_coefficients)) - statistics)[basis]

        jacobian = design.compute_gram(self.fitted[self._face_cells])[basis][:, basis]
        root = refine_zero(compute_residual, jacobian, self._compute_basis_coefficients(), digits)
        if root is None:
            return None
        return root, compute_table(root)

    def compute_fractions(self) -> HighPrecisionEstimate | None:
        """Return the probabilities in fractions, or None. The coefficients are logarithms, and so are omitted."""
        exact_table = self._compute_exact_table()
        if exact_table is None:
            return None
        return HighPrecisionEstimate(
            np.array([Fraction(value) for value in exact_table]).reshape(self.family.shape), {}
        )

    @np.errstate(all="ignore")
    def _compute_exact_table(self) -> ObjectArray | None:
        """Return the closed form of a decomposable model, or one IPF sweep in fractions if it matches every margin."""
        family = self.family
        hierarchy = family.hierarchy
        margins = family.margins
        if hierarchy and hierarchy.junction_order and not family.scaling:
            factors = hierarchy.compute_junction_factors(np.array(self.counts.to_rationals(), object))
            return hierarchy.multiply_factors(factors, Fraction(1))
        if not family.has_binary_design or len(self.fitted) > _MAX_EXACT_SWEEP_CELLS:
            return None
        start = np.zeros(len(self.fitted))
        start[family.cells] = np.exp(family.offset - family.offset.max())
        rounded_table, _ = run_ipf_sweep(start, margins, compute_target_margins(margins, self.fitted))
        if not np.allclose(rounded_table, self.fitted, rtol=_SINGLE_SWEEP_TOLERANCE, atol=0):
            return None
        targets = compute_target_margins(margins, self._compute_exact_frequencies())
        exact_table, _ = run_ipf_sweep(self._get_exact_scaling() * Fraction(1), margins, targets)
        return exact_table if compute_margin_error(exact_table, margins, targets) == 0 else None
