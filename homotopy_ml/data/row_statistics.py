"""The statistics that a summary row may contain, and the tests that compare a row with other rows.

Throughout, `reference` has shape (row_count, column_count), and holds the rows from which statistics are computed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from homotopy_ml.array_types import FloatArray, Mask

Statistics = list[tuple[str, Callable[[FloatArray], Any]]]
MOMENTS: Statistics = [
    ("total", np.sum),
    ("mean", np.mean),
    ("standard deviation", np.std),
    ("standard deviation", lambda column: np.std(column, ddof=1)),
    ("variance", np.var),
    ("variance", lambda column: np.var(column, ddof=1)),
    ("standard error", lambda column: np.std(column, ddof=1) / len(column) ** 0.5),
    ("sample size", len),
]
ORDER_STATISTICS: Statistics = [
    ("median", np.median),
    ("minimum", np.min),
    ("maximum", np.max),
    ("range", np.ptp),
    ("quartile", lambda column: np.quantile(column, 0.25)),
    ("quartile", lambda column: np.quantile(column, 0.75)),
]
ALL_STATISTICS = MOMENTS + ORDER_STATISTICS
_STATISTIC_BY_ABBREVIATION = {
    "total": "total",
    "m": "mean",
    "average": "mean",
    "s": "standard deviation",
    "sd": "standard deviation",
    "se": "standard error",
    "var": "variance",
    "min": "minimum",
    "max": "maximum",
    "lowest": "minimum",
    "highest": "maximum",
    "smallest": "minimum",
    "largest": "maximum",
    "n": "sample size",
}
# The relative floating-point error that is allowed in a statistic.
RELATIVE_TOLERANCE = 1e-12
MIN_ROWS_FOR_OUTLIER_TEST = 4
_OUTLIER_DEVIATIONS = 3


def select_statistics(label: str) -> Statistics:
    """Return the statistics that `label` abbreviates, or all if it is not a known abbreviation."""
    expected_name = _STATISTIC_BY_ABBREVIATION.get(label.casefold().strip(" .:"))
    return [(name, statistic) for name, statistic in ALL_STATISTICS if expected_name in (name, None)]


def identify_statistic(
    row: FloatArray, tolerances: FloatArray, reference: FloatArray, statistics: Statistics
) -> str | None:
    """Return the name of the first of `statistics` that `row` equals in each column that is not NaN, or None."""
    columns = np.flatnonzero(~np.isnan(row))
    for name, statistic in statistics:
        errors = (abs(row[j] - statistic(reference[:, j])) - RELATIVE_TOLERANCE * abs(row[j]) for j in columns)
        if all(error <= tolerances[j] for j, error in zip(columns, errors)):
            return name
    return None


def estimate_chance_match(row: FloatArray, widths: FloatArray, reference: FloatArray) -> float:
    """Estimate the probability that another row like `reference` lies in given intervals of these `widths` at `row`.

    The density is that of a Cauchy distribution without its normalizing factor, so the estimate is conservative.
    """
    deviations = reference.std(axis=0)
    distances = row - reference.mean(axis=0)
    with np.errstate(all="ignore"):
        densities = deviations / (deviations**2 + distances**2)
        probabilities = (widths + RELATIVE_TOLERANCE * np.abs(row)) * densities
    return float(np.fmin(1, probabilities[deviations > 0]).prod())


def find_outlying_cells(row: FloatArray, reference: FloatArray) -> Mask:
    """Return which cells of `row` are over three standard deviations from the mean. None is, if rows are too few."""
    if len(reference) < MIN_ROWS_FOR_OUTLIER_TEST:
        return np.zeros(len(row), bool)
    return np.abs(row - reference.mean(axis=0)) > _OUTLIER_DEVIATIONS * reference.std(axis=0, ddof=1)
