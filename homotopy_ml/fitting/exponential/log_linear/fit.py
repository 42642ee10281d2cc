"""The maximum likelihood estimate of a log-linear model.

By Birch's theorem it is the unique point of the model's closure that has the data's sufficient statistics. It is
computed in closed form, by iterative proportional fitting (IPF), or by Newton's method on the facial set.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from homotopy_ml.arithmetic.conversions import EPSILON
from homotopy_ml.array_types import FloatArray
from homotopy_ml.data import Counts
from homotopy_ml.errors import HomotopyError, validate_method
from homotopy_ml.fitting.estimate import CriticalPoint, Estimate
from homotopy_ml.fitting.exponential.log_linear.design import MAX_COLUMNS, SMALL_GRAM_MULTIPLICATIONS
from homotopy_ml.fitting.exponential.log_linear.family import ToricFamily, get_family, has_positive_scaling
from homotopy_ml.fitting.exponential.log_linear.hierarchical import Hierarchy
from homotopy_ml.fitting.exponential.log_linear.ipf import (
    Targets,
    compute_margin_error,
    compute_target_margins,
    run_ipf,
)
from homotopy_ml.fitting.exponential.log_linear.newton import maximize_poisson_likelihood
from homotopy_ml.fitting.exponential.log_linear.solution import MAX_ERROR, LogLinearSolution
from homotopy_ml.fitting.exponential.log_linear.zero_margins import fit_zero_margin_face
from homotopy_ml.models.toric import ToricModel

__all__ = ["fit_log_linear", "has_positive_scaling"]

METHODS = ("auto", "scaling", "newton")
# With more coefficients than this, the face of the zero margins is tested before the full Gram matrix is built.
_MAX_DIRECT_GRAM_COEFFICIENTS = 200
# Where counts differ by more than this factor, margins that match in doubles can hide errors in the small cells.
_MAX_DYNAMIC_RANGE = 1e7
# The error above which a fit is reported as best-found, if its table is too large for ball arithmetic.
_MAX_UNCORRECTED_ERROR = 1e-4
# The budget of cell updates if IPF is the main method. Each margin is charged the second value beyond its cells.
_MAX_CELL_UPDATES = 10**9
_MARGIN_OVERHEAD_CELLS = 5000
_UNPROVED_FACE_REASON = (
    "some cells without counts have fitted values too small to be proved positive, so the estimate may be zero there, "
    "with fewer degrees of freedom"
)


class _TableFit(NamedTuple):
    """A fit in doubles. `dimension` and `face_size` are the dimension and the number of cells of its face."""

    fitted: FloatArray
    coefficients: FloatArray
    dimension: int
    face_size: int
    has_used_newton: bool = False
    is_face_proved: bool = True


def describe_method(requested_method: str, has_used_newton: bool) -> str:
    """Return the `method` that the result of an exponential family reports."""
    if not has_used_newton:
        return "scaling"
    return "scaling, then newton" if requested_method == "scaling" else "newton"


@np.errstate(all="ignore")
def fit_log_linear(model: ToricModel, counts: Counts, method: str = "auto") -> Estimate:
    """Fit a toric model with a positive scaling.

    On the boundary the result is the extended estimate, with the dimension and the number of cells of its face.
    """
    validate_method(method, METHODS, " for a log-linear model")
    family = get_family(model)
    hierarchy = family.hierarchy
    flat_counts = counts.values.ravel()
    has_closed_form = hierarchy and hierarchy.junction_order and not family.scaling and method != "newton"
    if hierarchy and has_closed_form:
        fit = _fit_in_closed_form(hierarchy, flat_counts)
    else:
        # A positive count must not underflow, since the face depends on which counts are zero.
        frequencies = np.where(flat_counts > 0, np.maximum(flat_counts / flat_counts.sum(), np.finfo(float).tiny), 0)
        fit = _fit_iteratively(family, frequencies, method)
        fit = fit._replace(fitted=fit.fitted / fit.fitted.sum())

    names = family.get_coefficient_names(counts.axes if hierarchy else ())
    possible_cell_count = len(flat_counts) if family.is_complete else len(family.cells)
    is_on_boundary = fit.face_size < possible_cell_count
    coefficients = fit.coefficients
    has_used_newton = fit.has_used_newton
    # Fitted values may underflow, and then only the coefficients determine them.
    solution = LogLinearSolution(family, counts, fit.fitted, None if is_on_boundary else coefficients, names)
    inaccuracy_reason = None if fit.is_face_proved else _UNPROVED_FACE_REASON
    if not has_closed_form and fit.is_face_proved and (has_used_newton or _has_small_fitted_cells(fit)):
        error = solution.estimate_error()
        if error > MAX_ERROR and solution.supports_ball_arithmetic:
            solution, coefficients = solution.recompute_precisely()
            has_used_newton = True
        elif error > _MAX_UNCORRECTED_ERROR:
            inaccuracy_reason = _describe_inaccuracy(error, fit.fitted)

    point = solution.fitted.reshape(family.shape)
    finite_coefficients = np.where(np.isfinite(coefficients), coefficients, np.array(None))
    parameters = dict(zip(names, finite_coefficients[1:].tolist()))
    return Estimate(
        point,
        parameters,
        fit.dimension,
        describe_method(method, has_used_newton),
        evidence="the log-likelihood is concave, and the fit has the data's sufficient statistics",
        not_global_reason=inaccuracy_reason,
        on_boundary=is_on_boundary,
        cell_count=fit.face_size if is_on_boundary else None,
        critical_points=() if is_on_boundary else (CriticalPoint(point, parameters, "maximum"),),
        compute_standard_errors=(lambda: None) if is_on_boundary else solution.compute_standard_errors,
        compute_digits=solution.refine_estimate,
        compute_fractions=solution.compute_fractions,
    )


def _has_small_fitted_cells(fit: _TableFit) -> bool:
    """Return whether a cell of the face is so small that margins which match in doubles may not determine it."""
    return int(np.count_nonzero(fit.fitted > fit.fitted.max() / _MAX_DYNAMIC_RANGE)) < fit.face_size


def _has_small_frequencies(frequencies: FloatArray) -> bool:
    return bool(((frequencies > 0) & (frequencies < frequencies.max() / _MAX_DYNAMIC_RANGE)).any())


def _describe_inaccuracy(error: float, fitted: FloatArray) -> str:
    """Return the reason why a fit is only best-found. Raise HomotopyError if `fitted` is not finite."""
    cause = "the counts or the matrix span too many orders of magnitude for a table of this size"
    if not np.isfinite(fitted).all():
        raise HomotopyError(f"Newton's method did not converge: {cause}")
    return f"the logarithms of the smallest fitted counts may have errors of {error:.1g}, because {cause}"


def _fit_in_closed_form(hierarchy: Hierarchy, counts: FloatArray) -> _TableFit:
    fitted, coefficients, dimension = hierarchy.fit_decomposable(counts)
    has_full_dimension = dimension == hierarchy.coefficient_count - 1
    face_size = len(counts) if has_full_dimension else int(np.count_nonzero(fitted))
    return _TableFit(fitted, coefficients, dimension, face_size)


def _fit_iteratively(family: ToricFamily, frequencies: FloatArray, method: str) -> _TableFit:
    """Run IPF within its budget, and then Newton's method if necessary. The fitted table is not normalised."""
    max_sweeps = _select_max_sweeps(family, method)
    if not max_sweeps:
        return _fit_on_facial_set(family, frequencies, None)
    needs_newton = family.coefficient_count <= MAX_COLUMNS and _has_small_frequencies(frequencies)
    table: FloatArray = np.zeros(len(frequencies))
    table[family.cells] = np.exp(family.offset - family.offset.max()) if family.scaling else 1
    targets = compute_target_margins(family.margins, frequencies)
    if family.hierarchy and family.is_complete and not needs_newton:
        # The facial set is expensive, and often follows from IPF on the entire table.
        table, has_converged = run_ipf(table, family.margins, targets, max_sweeps)
        if has_converged:
            fit = _infer_face_from_ipf(family.hierarchy, frequencies, table, family.offset, targets)
            if fit is not None:
                return fit
    return _fit_on_facial_set(family, frequencies, _IpfStage(table, targets, max_sweeps, needs_newton))


def _infer_face_from_ipf(
    hierarchy: Hierarchy, frequencies: FloatArray, table: FloatArray, offset: FloatArray, targets: Targets
) -> _TableFit | None:
    """Return the fit if the converged `table` shows that its positive cells are the facial set, and otherwise None.

    If the model is too large for the linear program, the fit is also returned without that proof, and is marked so.
    """
    # If the face were proper, a function between 0 and 1 would be 1 on an empty cell and 0 on those with counts.
    # Its contrasts of order k are below 2^k, which bounds that cell's fitted value by the error of the margins.
    # Both tables have the total 1, so the rounding error of a margin is bounded by the number of terms in its sums.
    term_counts = [len(table) // prod(hierarchy.level_counts[axis] for axis in facet) for facet in hierarchy.facets]
    margin_error = compute_margin_error(table, hierarchy.margins, targets) + 2 * EPSILON * sum(term_counts)
    max_value_outside_face = 3 ** max(map(len, hierarchy.facets)) * margin_error
    if (table > np.where(frequencies == 0, max_value_outside_face, 0)).all():
        coefficients = hierarchy.compute_coefficients(table, offset)
        return _TableFit(table, coefficients, hierarchy.coefficient_count - 1, len(table))
    if hierarchy.coefficient_count <= _MAX_DIRECT_GRAM_COEFFICIENTS:
        return None
    face_fit = fit_zero_margin_face(hierarchy, frequencies, table, offset)
    if face_fit is None or (not face_fit.is_facial_set and hierarchy.coefficient_count <= MAX_COLUMNS):
        return None
    face_size = int(np.count_nonzero(table))
    return _TableFit(table, face_fit.coefficients, face_fit.dimension, face_size, is_face_proved=face_fit.is_facial_set)


class _IpfStage(NamedTuple):
    """The arguments of IPF on the facial set, and whether Newton's method must follow even if it converges."""

    start_table: FloatArray
    targets: Targets
    max_sweeps: int
    needs_newton: bool


def _fit_on_facial_set(family: ToricFamily, frequencies: FloatArray, ipf: _IpfStage | None) -> _TableFit:
    """Find the facial set, and fit on it by IPF (unless `ipf` is None) and then Newton's method if necessary."""
    face = family.get_face(frequencies[family.cells] > 0)
    cells = family.cells[face.cells]
    offset = family.offset[face.cells]
    fitted: FloatArray = np.zeros(len(frequencies))
    coefficients = None
    needs_newton = True
    if ipf is not None:
        fitted[cells] = ipf.start_table[cells]
        fitted, has_converged = run_ipf(fitted, family.margins, ipf.targets, ipf.max_sweeps)
        needs_newton = ipf.needs_newton or not has_converged
        log_fitted = np.log(fitted[cells])
        if np.isfinite(log_fitted).all():
            coefficients = face.column_space.compute_coefficients(log_fitted - offset)
    if coefficients is None or needs_newton:
        needs_newton = True
        fitted[cells], coefficients = maximize_poisson_likelihood(
            face.column_space, offset, frequencies[cells], coefficients
        )
    if face is not family.full_face:
        coefficients[face.is_undetermined] = np.nan
    return _TableFit(fitted, coefficients, len(face.column_space.basis) - 1, len(cells), has_used_newton=needs_newton)


def _select_max_sweeps(family: ToricFamily, method: str) -> int:
    """Return the number of IPF sweeps before Newton's method takes over. For "auto" they cost about as much as it."""
    if method == "newton":
        return 0
    cell_count = len(family.cells)
    column_count = family.coefficient_count
    margin_count = len(family.margins)
    if method == "scaling" or column_count > MAX_COLUMNS:
        sweep_cost = margin_count * (cell_count + _MARGIN_OVERHEAD_CELLS)
        return int(np.clip(_MAX_CELL_UPDATES / sweep_cost, 1000, 50_000))
    if cell_count * column_count**2 < SMALL_GRAM_MULTIPLICATIONS or not family.has_binary_design:
        return 0
    # The cost of building and factorising a few Gram matrices, in passes over the cells.
    block_count = len(family.hierarchy.faces) if family.hierarchy else len(family.design.blocks)
    gram_cost = 3 * min(column_count**2 / 100, block_count**2)
    factorization_cost = column_count**3 / (50 * cell_count)
    return int(np.clip((gram_cost + factorization_cost) / margin_count, 30, 5000))
