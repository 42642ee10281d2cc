"""Format a fit as text: a title, labelled lines, and tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from homotopy_ml.array_types import NumericArray
from homotopy_ml.fitting.observations import GaussianObservations
from homotopy_ml.summaries import format_summary, pad_columns

if TYPE_CHECKING:
    from homotopy_ml.fitting.result import FitResult

Rows: TypeAlias = list[list[str]]

# Longer output is truncated.
_MAX_ROWS = 32
_MAX_COLUMNS = 14
_MAX_CRITICAL_POINTS = 8
_MAX_SKIPPED_ROWS = 8
_PLURALS = {"maximum": "maxima", "saddle": "saddles", "minimum": "minima", "degenerate": "degenerate"}


def format_fit(fit: FitResult) -> str:
    """Return the text that `repr` and the `fit` command show."""
    title = "Maximum likelihood estimate" if fit.exists else "No maximum likelihood estimate"
    if fit.exists is None:
        title += " was found"
    if fit.model.name:
        title += f" for {fit.model.name}"
    lines = [format_summary(title, _generate_details(fit), label_width=15)]
    for heading, rows in _generate_tables(fit):
        lines += ["", heading, *_format_table(rows)]
    return "\n".join(lines)


def _generate_details(fit: FitResult) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line below the title."""
    if fit.exists:
        yield from _generate_maximum_details(fit)
    else:
        yield "reason", str(fit.reason)
    kind_counts = Counter(critical_point.kind for critical_point in fit.critical_points)
    if kind_counts:
        descriptions = [f"{count} {kind if count == 1 else _PLURALS[kind]}" for kind, count in kind_counts.items()]
        yield "critical points", f"real and feasible: {', '.join(descriptions)}"
    yield "data", _describe_data(fit)
    if fit.skipped_rows:
        yield "skipped", _describe_skipped_rows(fit.skipped_rows)
    yield "run", f"{fit.method}, seed {fit.seed}, {fit.seconds:.2f} s"


def _generate_maximum_details(fit: FitResult) -> Iterator[tuple[str, str]]:
    yield "maximum", f"{fit.maximum}: {fit.reason or fit.evidence}"
    yield "log-likelihood", f"{fit.log_likelihood:.12g}"
    if fit.ties:
        yield "ties", f"{fit.ties} other {'point reaches' if fit.ties == 1 else 'points reach'} the same maximum"
    locations = []
    if fit.on_boundary:
        locations.append("on the boundary")
    if fit.limit:
        locations.append("at a limit of the parameters")
    if locations:
        yield "location", ", ".join(locations)
    if fit.deviance is not None:
        noun = "degree" if fit.degrees_of_freedom == 1 else "degrees"
        yield "deviance", f"{fit.deviance:.6f} on {fit.degrees_of_freedom:,} {noun} of freedom"
    if fit.aic is not None:
        label = "AIC" if fit.bic is None else "AIC, BIC"
        yield label, ", ".join(f"{value:.4f}" for value in (fit.aic, fit.bic) if value is not None)
    if fit.digits and not fit.exact:
        yield "digits", "not available, since the maximum is singular or a limit"


def _describe_data(fit: FitResult) -> str:
    shape = " x ".join(f"{length:,}" for length in fit.data_shape)
    sample_size = "not given" if fit.sample_size is None else f"{fit.sample_size:,.15g}"
    if isinstance(fit.observations, GaussianObservations):
        content = "observations by variables" if fit.observations.sample.has_observations else "covariance matrix"
        return f"{shape} {content}, sample size {sample_size}"
    if fit.sample_size is None:
        return f"{shape} values"
    return f"{shape} counts, sample size {sample_size}"


def _describe_skipped_rows(rows: Sequence[dict[str, str]]) -> str:
    descriptions = [f"{row['location']} ({row['reason']})" for row in rows[:_MAX_SKIPPED_ROWS]]
    if len(rows) > _MAX_SKIPPED_ROWS:
        descriptions.append(f"and {len(rows) - _MAX_SKIPPED_ROWS:,} more")
    return ", ".join(descriptions)


def _generate_tables(fit: FitResult) -> Iterator[tuple[str, Rows]]:
    """Yield the heading and the rows of each table."""
    if fit.estimate is not None:
        if fit.parameters:
            yield "Parameters", _build_parameter_rows(fit)
        if fit.fitted is not None:
            yield "Fitted counts", _build_array_rows(fit.fitted, _get_axis_levels(fit))
        if fit.fitted is None or fit.exact:
            estimate = np.array(fit.exact["estimate"]) if fit.exact else fit.estimate
            rows = _build_array_rows(estimate, _get_axis_levels(fit))
            if fit.mean is not None:
                rows.append(["mean", *map(_format_number, fit.mean)][: len(rows[0])])
            yield _get_estimate_heading(fit), rows
    critical_points = fit.critical_points
    if len(critical_points) > 1:
        rows = [["", "log-likelihood"]]
        rows += [[point.kind, f"{point.log_likelihood:.10g}"] for point in critical_points[:_MAX_CRITICAL_POINTS]]
        if len(critical_points) > _MAX_CRITICAL_POINTS:
            rows.append(["...", ""])
        yield "Critical points", rows


def _get_estimate_heading(fit: FitResult) -> str:
    if fit.model.kind == "gaussian":
        return "Covariance"
    return "Estimate" if fit.fitted is None else "Probabilities"


def _get_axis_levels(fit: FitResult) -> list[Sequence[str]]:
    """Return the labels along each axis of the estimate, or an empty list if it has none."""
    labels: list[Any] = fit.labels
    if fit.model.kind == "gaussian":
        return [labels, labels]
    if fit.model.kind == "objective":  # its labels are those of the data
        return []
    return [axis["levels"] for axis in labels]


def _build_parameter_rows(fit: FitResult) -> Rows:
    exact_values = fit.exact["parameters"] if fit.exact else {}
    standard_errors = fit.standard_errors or {}
    rows = [["", "estimate", "standard error" if standard_errors else "", "exact" if exact_values else ""]]
    for name, value in islice(fit.parameters.items(), _MAX_ROWS + 1):
        standard_error = standard_errors.get(name)
        error_text = "" if standard_error is None else f"{standard_error:.4g}"
        rows.append([name, _format_number(value), error_text, exact_values.get(name, "")])
    return rows


def _format_number(value: float | str | None) -> str:
    if value is None:
        return "not finite"
    if isinstance(value, str):
        return value
    return f"{value:.8g}"


def _build_array_rows(array: NumericArray, axis_levels: Sequence[Sequence[str]]) -> Rows:
    """Lay out `array` with its last axis as columns, or as one column if it is a vector.

    The levels are numbered if `axis_levels` does not match its shape. More than _MAX_ROWS rows signal truncation.
    """
    if tuple(map(len, axis_levels)) != array.shape:
        axis_levels = [[str(level + 1) for level in range(length)] for length in array.shape]
    if array.ndim == 1:
        entries = zip(axis_levels[0], array.tolist())
        return [[label, _format_number(value)] for label, value in islice(entries, _MAX_ROWS + 1)]
    rows = [["", *axis_levels[-1][:_MAX_COLUMNS]]]
    labelled_rows = zip(product(*axis_levels[:-1]), array.reshape(-1, array.shape[-1]))
    for levels, values in islice(labelled_rows, _MAX_ROWS + 1):
        rows.append([" ".join(levels), *map(_format_number, values[:_MAX_COLUMNS].tolist())])
    if array.shape[-1] > _MAX_COLUMNS:
        return [[*row, "..."] for row in rows]
    return rows


def _format_table(rows: Rows) -> list[str]:
    """Return indented lines with the first column aligned left and the other columns aligned right."""
    is_right_aligned = [column > 0 for column in range(max(map(len, rows)))]
    lines = [("  " + "  ".join(cells)).rstrip() for cells in pad_columns(rows, is_right_aligned)[:_MAX_ROWS]]
    if len(rows) > _MAX_ROWS:
        lines.append("  ...")
    return lines
