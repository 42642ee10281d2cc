"""Read the sample of a Gaussian model, from observations or from a covariance matrix."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from math import lcm
from numbers import Real
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.array_types import FloatArray, IndexArray
from homotopy_ml.data.ambiguity import AmbiguityError, Reading
from homotopy_ml.data.count_column import reject_unused_weights
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.labels import (
    ModelLabels,
    casefold_label,
    find_label_indices,
    format_shape,
    normalize_label,
    normalize_unique_labels,
)
from homotopy_ml.data.locations import Location, SkippedRow
from homotopy_ml.data.numerals import (
    CellArray,
    describe_missing_value,
    get_resolution,
    is_numbering,
    is_numeral,
    to_rational,
)
from homotopy_ml.data.numeric_labels import promote_year_header, reject_numeric_header
from homotopy_ml.data.options import DEFAULT_OPTIONS, GRID, LONG, DataOptions
from homotopy_ml.data.sources import convert_array_to_frame, read_source
from homotopy_ml.data.summary_rows import find_summary_rows, reject_possible_summary_rows
from homotopy_ml.data.variable_columns import select_variable_columns
from homotopy_ml.errors import InputError
from homotopy_ml.models.gaussian import GaussianModel

# The asymmetry and negative eigenvalue that rounding in doubles can cause, on the scale of correlations.
_CORRELATION_TOLERANCE = 1e-10
# The largest asymmetry that is attributed to printing two equal entries with different numbers of decimals.
_MAX_PRINTED_ASYMMETRY = 1e-3
# A symmetric matrix is positive definite if its eigenvalues exceed this fraction of its largest entry.
_DEFINITENESS_TOLERANCE = 1e-12
# Conversion to doubles preserves twelve digits of a column's spread up to this ratio of offset to spread.
_MAX_OFFSET_RATIO = 1e4
# Products of two values must not overflow.
_MAX_MAGNITUDE = 1e150
_MAX_SAMPLE_SIZE = 1e300
# Doubles represent all smaller integers.
_MAX_EXACT_COUNT = 2**53
# Row names are read only from matrices with fewer rows.
_MAX_NAMED_ROWS = 10_000
# Labels that exclude the row below a covariance matrix from being the mean.
_NON_MEAN_LABEL = re.compile(r"n|s ?d|se|std.*|standard .*|var(iance)?|total|sum")
_to_rational_array = np.frompyfunc(to_rational, 1, 1)


@dataclass(frozen=True, eq=False)
class Sample:
    """The sufficient statistics of a Gaussian sample of n variables.

    Attributes
    ----------
    covariance
        The sample covariance, of shape (n, n), with the number of observations as divisor.
    mean
        The sample mean, of shape (n,), if known.
    observation_count
        The number of observations, if known.
    labels
        The name of each variable.
    to_rationals
        Returns the exact rows of the covariance, followed by the mean if the model has one.
    has_observations
        Whether the input consisted of observations, and not of a covariance matrix.
    skipped_rows
        The input rows that were not read as data.
    """

    covariance: FloatArray
    mean: FloatArray | None
    observation_count: int | None
    labels: list[str]
    to_rationals: Callable[[], list[list[Rational]]]
    has_observations: bool = False
    skipped_rows: Sequence[SkippedRow] = ()


def read_sample(
    source: Any,
    model: GaussianModel,
    covariance: bool = False,
    samples: int | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
) -> Sample:
    """Read one observation per row or, with `covariance`, the sample covariance of `samples` observations."""
    if samples is not None and (not isinstance(samples, Real) or not 1 <= samples < _MAX_SAMPLE_SIZE or samples % 1):
        raise InputError(f"the number of samples must be a positive integer, not {samples!r:.40}")
    variable_count = model.size
    variables = normalize_unique_labels(model.labels) if model.labels else None
    if variables and len(variables) != variable_count:
        raise InputError(f"the model has {variable_count} variables, but {len(variables)} labels")
    if covariance and (options.layout not in (None, GRID) or options.count_column is not None):
        raise InputError("a covariance matrix has the layout 'grid' and no count_column")
    if not covariance and options.layout == GRID:
        raise InputError("the layout 'grid' requires a covariance matrix: specify --covariance (covariance=True)")
    if options.layout == LONG and options.count_column is None:
        raise InputError("the layout 'long' of a Gaussian sample requires count_column")

    def read_table(data: Frame | CellArray, selected_options: DataOptions) -> Reading[Sample]:
        frame = _convert_to_frame(data, variable_count, covariance, selected_options)
        if covariance:
            sample = _read_covariance(frame, model, variables, None if samples is None else int(samples))
        else:
            sample = _read_observations(frame, model, variables)
        if samples not in (None, sample.observation_count):
            raise InputError(
                f"there are {sample.observation_count:,} observations, but the number of samples is given as {samples}"
            )
        return Reading(sample, np.append(sample.covariance, () if sample.mean is None else sample.mean))

    return read_source(source, ModelLabels((), variables), options, read_table)


def _convert_to_frame(data: Frame | CellArray, variable_count: int, is_covariance: bool, options: DataOptions) -> Frame:
    """Reshape a flat array to rows, and treat column numbers above a covariance matrix as its header."""
    n = variable_count
    if isinstance(data, Frame):
        may_have_header = is_covariance and data.may_start_with_header and len(data) > n and data.separator
        if may_have_header and is_numbering([column[0] for column in data.columns]):
            return data.promote_header()
        return data
    flat_lengths = (n * n, n * n + n) if is_covariance else (n,)
    if data.ndim == 1 and len(data) in flat_lengths:
        data = data.reshape(-1, n)
    if data.ndim > 2 or (data.ndim == 1 and n > 1):
        expected = f"a {n} x {n} matrix" if is_covariance else f"rows of {n}"
        raise InputError(f"the data have {format_shape(data.shape)} entries, but the model needs {expected}")
    return convert_array_to_frame(data, options)


def _validate_values(values: FloatArray, raw_values: CellArray, locate: Callable[[int, int], Location]) -> None:
    """Raise InputError if a value is missing or too large, or if all are zero."""
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise InputError(f"{locate(row, column)}: {describe_missing_value('value', raw_values[row, column])}")
    if not values.any():
        raise InputError("all the data are zero")
    if max(values.max(), -values.min()) > _MAX_MAGNITUDE:
        row, column = np.argwhere(np.abs(values) > _MAX_MAGNITUDE)[0]
        raise InputError(f"{locate(row, column)}: the value is over the limit of 1e150")


def _read_observations(frame: Frame, model: GaussianModel, variables: list[str] | None) -> Sample:
    frame = promote_year_header(frame)
    count_column = frame.find_count_column()
    if count_column is not None:
        frame = replace(frame, label_columns=frozenset([count_column]))
    columns, names = select_variable_columns(frame, model.size, variables)
    if count_column in columns:
        raise InputError(f"count_column is {frame.options.count_column!r}, which is a variable of the model")
    values, raw_values = frame.parse_columns(columns, is_count_data=False)
    summary_rows = find_summary_rows(frame, columns, values, raw_values)
    skipped_rows = [*frame.skipped_rows, *(SkippedRow(str(frame.locate_row(row)), "summary") for row in summary_rows)]
    if summary_rows:
        observation_rows = np.delete(np.arange(len(values)), summary_rows)
        frame = frame.select_rows(observation_rows)
        values = values[observation_rows]
        raw_values = raw_values[observation_rows]
    reject_possible_summary_rows(frame, columns, values, raw_values)
    _validate_values(values, raw_values, lambda i, j: frame.locate_cell(i, columns[j]))
    reject_numeric_header(frame, values)
    if frame.options.layout is None:
        _reject_covariance_as_observations(values)
    reject_unused_weights(frame, columns, None)
    counts = None if count_column is None else _read_row_counts(frame, count_column)
    covariance, mean = _compute_moments(values, raw_values, counts)
    if raw_values.dtype != object:
        raw_values = raw_values.copy()

    @cache
    def compute_rationals() -> list[list[Rational]]:
        exact_covariance, exact_mean = _compute_exact_moments(raw_values, counts)
        return [*exact_covariance, exact_mean] if "mean" in model.tables else exact_covariance

    observation_count = len(values) if counts is None else int(counts.sum())
    return Sample(
        covariance, mean, observation_count, names, compute_rationals, has_observations=True, skipped_rows=skipped_rows
    )


def _read_row_counts(frame: Frame, column: int) -> FloatArray:
    """Return the number of observations that each row stands for."""
    counts = frame.parse_columns([column], is_count_data=True)[0][:, 0]
    is_invalid = ~((counts >= 0) & (counts % 1 == 0))
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"{frame.locate_cell(row, column)}: the count of a Gaussian observation must be a nonnegative integer, "
            f"not {str(frame.columns[column][row])[:40]!r}"
        )
    if not 0 < counts.sum() < _MAX_EXACT_COUNT:
        raise InputError(f"the sum of the counts must be from 1 to 2^53, not {counts.sum():.15g}")
    return counts


def _reject_covariance_as_observations(values: FloatArray) -> None:
    """Raise if the observations form a symmetric positive definite matrix that is not diagonal."""
    is_symmetric = np.array_equal(values, values.T) and np.count_nonzero(values) > len(values)
    if is_symmetric and np.linalg.eigvalsh(values)[0] > _DEFINITENESS_TOLERANCE * np.abs(values).max():
        raise AmbiguityError(
            "the rows are read as observations, but they form a covariance matrix. "
            "Specify --covariance (covariance=True), or --layout 'observations' (layout='observations')."
        )


def _compute_moments(
    values: FloatArray, raw_values: CellArray, counts: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return the covariance and the mean, by the two-pass algorithm on data shifted by the first observation.

    A column with a large offset is shifted in exact arithmetic, to avoid cancellation. Row i occurs `counts[i]`
    times, or once if `counts` is None.
    """
    weights = np.ones(len(values)) if counts is None else counts
    observation_count = weights.sum()
    deviations = values - values[0]
    if raw_values.dtype.kind != "f":
        for j in np.flatnonzero(np.abs(values[0]) > _MAX_OFFSET_RATIO * np.abs(deviations).max(axis=0)):
            deviations[:, j] = _to_rational_array(raw_values[:, j]) - to_rational(raw_values[0, j])
    shifted_mean = weights @ deviations / observation_count
    deviations -= shifted_mean
    if counts is not None:
        deviations *= np.sqrt(counts)[:, None]
    return deviations.T @ deviations / observation_count, values[0] + shifted_mean


def _compute_exact_moments(
    raw_values: CellArray, counts: FloatArray | None
) -> tuple[list[list[Rational]], list[Rational]]:
    """Return the exact covariance and mean.

    Each column is scaled to integers first, because every sum of fractions costs a greatest common divisor.
    """
    observation_count, variable_count = raw_values.shape
    scales = []
    integer_columns = []
    for column in raw_values.T:
        rationals = list(map(to_rational, column))
        scale = lcm(*{value.denominator for value in rationals})
        scales.append(scale)
        integer_columns.append([value.numerator * (scale // value.denominator) for value in rationals])
    integers = np.array(integer_columns, object)
    weighted_integers = integers
    if counts is not None:
        observation_count = int(counts.sum())
        weighted_integers = integers * np.array(list(map(int, counts)), object)
    sums = weighted_integers.sum(axis=1)
    products = weighted_integers @ integers.T

    def compute_covariance(i: int, j: int) -> Rational:
        numerator = observation_count * products[i, j] - sums[i] * sums[j]
        return Fraction(numerator, observation_count**2 * scales[i] * scales[j])

    covariance = [[compute_covariance(i, j) for j in range(variable_count)] for i in range(variable_count)]
    return covariance, [Fraction(total, observation_count * scale) for total, scale in zip(sums, scales)]


def _read_covariance(
    frame: Frame, model: GaussianModel, variables: list[str] | None, observation_count: int | None
) -> Sample:
    """Read a full or triangular covariance matrix, optionally followed by a row that contains the mean."""
    n = model.size
    row_names = _read_row_names(frame)
    if row_names and not frame.names and len(frame.columns) > n and not is_numeral(row_names[0]):
        name_by_column = dict(zip(frame.find_numeric_columns(), row_names))
        frame = replace(frame, names=[name_by_column.get(j, "") for j in range(len(frame.columns))])
    model_columns, names = select_variable_columns(frame, n, variables)
    # A model with labels may select a submatrix by name.
    other_columns = frame.find_numeric_columns() if variables and frame.names else []
    matrix_columns = sorted({*model_columns, *other_columns})
    matrix_size = len(matrix_columns)
    if len(frame) not in (matrix_size, matrix_size + 1):
        raise _make_nonsquare_error(frame, matrix_size)
    has_mean_row = len(frame) > matrix_size
    row_order = _match_rows_to_columns(frame, matrix_columns, row_names)
    if has_mean_row:
        _validate_mean_row(frame, row_order[-1], row_names, model)
    elif (mean_table := model.tables.get("mean")) and not all(mean_table.is_zero):
        raise InputError("the model has a mean, so it needs observations, or the sample mean in a row below the matrix")

    values, raw_values = frame.parse_columns(matrix_columns, is_count_data=False)
    if frame.names and not row_names and not _is_symmetric(values[:matrix_size]):
        # The columns may have been permuted while the rows remained in label or alphabetical order.
        assumed_row_names = variables or sorted(map(frame.get_name, matrix_columns))
        permuted_order = _match_rows_to_columns(frame, matrix_columns, assumed_row_names)
        if _is_symmetric(values[permuted_order[:matrix_size]]):
            row_order = permuted_order

    # For each entry of the covariance and the mean, `flat_indices` holds its index in `values.flat`.
    flat_indices = _complete_triangle(np.arange(values.size).reshape(values.shape)[row_order], values.ravel())
    selected_indices = [matrix_columns.index(j) for j in model_columns]
    flat_indices = flat_indices[[*selected_indices, *range(matrix_size, len(frame))]][:, selected_indices]

    def locate(i: int, j: int) -> Location:
        row, column = divmod(int(flat_indices[i, j]), matrix_size)
        return frame.locate_cell(row, matrix_columns[column])

    _validate_values(values.flat[flat_indices], raw_values.flat[flat_indices], locate)
    _select_precise_entries(flat_indices[:n], values.ravel(), raw_values.ravel())
    _validate_covariance(values.flat[flat_indices[:n]], locate)
    # Mirroring the lower triangle makes the matrix exactly symmetric.
    flat_indices[:n] = np.where(np.tri(n, dtype=bool), flat_indices[:n], flat_indices[:n].T)

    def compute_rationals() -> list[list[Rational]]:
        rows = [list(map(to_rational, row)) for row in raw_values.flat[flat_indices]]
        if not model.tables.get("mean"):
            return rows[:n]
        return rows if has_mean_row else [*rows, [0] * n]

    covariance = values.flat[flat_indices[:n]]
    mean = values.flat[flat_indices[n]] if has_mean_row else None
    return Sample(covariance, mean, observation_count, names, compute_rationals, skipped_rows=frame.skipped_rows)


def _read_row_names(frame: Frame) -> list[str] | None:
    """Return the first column of labels, if there is one."""
    if len(frame) >= _MAX_NAMED_ROWS:
        return None
    numeric_columns = frame.find_numeric_columns()
    for j, column in enumerate(frame.columns):
        if j not in numeric_columns:
            return list(map(normalize_label, column))
    return None


def _is_symmetric(matrix: FloatArray) -> bool:
    return np.array_equal(matrix, matrix.T)


def _make_nonsquare_error(frame: Frame, column_count: int) -> InputError:
    return InputError(f"the covariance matrix has {len(frame):,} rows and {column_count} columns, but must be square")


def _validate_mean_row(frame: Frame, row: int, row_names: list[str] | None, model: GaussianModel) -> None:
    """Raise unless the extra `row` of a covariance matrix is labelled as the mean, or may be the model's mean."""
    name = row_names[row] if row_names else ""
    if not model.tables.get("mean") and casefold_label(name) not in ("mean", "means"):
        raise _make_nonsquare_error(frame, len(frame) - 1)
    if _NON_MEAN_LABEL.fullmatch(casefold_label(name)):
        raise InputError(
            f"{frame.locate_row(row)}: the row below the covariance matrix must hold the sample mean, not {name!r}"
        )


def _match_rows_to_columns(frame: Frame, columns: Sequence[int], row_names: list[str] | None) -> list[int]:
    """Return the row named like each column, followed by the remaining row. Without a full match, keep the order."""
    all_rows = list(range(len(frame)))
    if not row_names or not frame.names:
        return all_rows
    matches = find_label_indices([frame.get_name(j) for j in columns], row_names)
    matched_rows = [row for row in matches if row is not None]
    if len(set(matched_rows)) != len(columns):
        return all_rows
    return matched_rows + sorted(set(all_rows) - set(matched_rows))


def _complete_triangle(flat_indices: IndexArray, values: FloatArray) -> IndexArray:
    """Mirror `flat_indices` into `values` if only one triangle is present. An upper triangle may be left-aligned."""
    n = flat_indices.shape[1]
    matrix_indices = flat_indices[:n]
    is_missing = np.isnan(values[matrix_indices])
    is_below_diagonal = np.tri(n, k=-1, dtype=bool)
    if np.array_equal(is_missing, is_below_diagonal[:, ::-1]):
        matrix_indices = np.array([np.roll(row, shift) for shift, row in enumerate(matrix_indices)])
        is_missing = is_below_diagonal
    if np.array_equal(is_missing, is_below_diagonal) or np.array_equal(is_missing, is_below_diagonal.T):
        matrix_indices = np.where(is_missing, matrix_indices.T, matrix_indices)
    return np.vstack([matrix_indices, flat_indices[n:]])


def _select_precise_entries(flat_indices: IndexArray, values: FloatArray, raw_values: CellArray) -> None:
    """Replace each of `flat_indices` by its transpose if its value is that one's, rounded to fewer decimals."""
    matrix = values[flat_indices]
    deviations = np.sqrt(np.abs(matrix.diagonal()))
    differences = np.abs(matrix - matrix.T)
    is_candidate = (differences > 0) & (differences <= _MAX_PRINTED_ASYMMETRY * np.outer(deviations, deviations))
    for i, j in np.argwhere(is_candidate):
        resolution = get_resolution(raw_values[flat_indices[i, j]])
        other_resolution = get_resolution(raw_values[flat_indices[j, i]])
        if other_resolution < resolution and 2 * differences[i, j] < resolution + other_resolution:
            flat_indices[i, j] = flat_indices[j, i]


def _validate_covariance(matrix: FloatArray, locate: Callable[[int, int], Location]) -> None:
    """Raise InputError unless `matrix` is symmetric and positive semidefinite, up to `_CORRELATION_TOLERANCE`."""
    variances = matrix.diagonal()
    if (variances < 0).any():
        i = int(np.argmax(variances < 0))
        raise InputError(f"{locate(i, i)}: the variance {variances[i]:.15g} is negative")
    scales = np.outer(np.sqrt(variances), np.sqrt(variances))
    is_asymmetric = np.abs(matrix - matrix.T) > _CORRELATION_TOLERANCE * scales
    if is_asymmetric.any():
        i, j = np.argwhere(is_asymmetric)[0]
        raise InputError(
            f"{locate(i, j)}: the matrix is not symmetric, as {matrix[i, j]:.15g} differs from {matrix[j, i]:.15g} "
            f"at {locate(j, i)}"
        )
    message = "the matrix is not positive semidefinite"
    is_too_large = np.abs(matrix) > (1 + _CORRELATION_TOLERANCE) * scales
    if is_too_large.any():
        i, j = np.argwhere(is_too_large)[0]
        raise InputError(f"{locate(i, j)}: {message}, as {matrix[i, j]:.15g} is too large for the two variances")
    min_eigenvalue = np.linalg.eigvalsh(matrix / np.where(scales > 0, scales, 1))[0]
    if min_eigenvalue < -_CORRELATION_TOLERANCE:
        raise InputError(f"{message}: its correlations have the eigenvalue {min_eigenvalue:.3g}. Were they rounded?")
