"""Reject a table of counts that has the model's shape only because it includes rows or columns of statistics."""

import re

import numpy as np

from homotopy_ml.array_types import FloatArray, Mask
from homotopy_ml.data.ambiguity import AmbiguityError, make_row_error
from homotopy_ml.data.labels import ModelLabels, casefold_label
from homotopy_ml.data.level_order import find_ordinal_ranks
from homotopy_ml.data.long_table import Factor, LongTable, encode_level_combinations
from homotopy_ml.data.row_statistics import (
    ALL_STATISTICS,
    Statistics,
    estimate_chance_match,
    identify_statistic,
    select_statistics,
)
from homotopy_ml.data.statistic_labels import (
    STATISTIC_OR_RATING,
    LabelKind,
    PatternMatch,
    classify_label,
    match_label_pattern,
)
from homotopy_ml.errors import InputError

_NON_COUNT_NAME = re.compile(r"\D*%\D*|(.* )?(percent|pct|proportion|expected count|residual)( .*)?")
_TRIAL_COUNT_NAME = re.compile(
    r"n|((n|no|num|number( of)?)[ ._]*)?(trials|attempts|at[ ._]risk)|sample[ ._]size|out of"
)
# A level that equals a statistic of the others is a summary if the probability of a chance match is below this.
_CHANCE_THRESHOLD = 1e-3
# The same for a level whose label does not continue the pattern of the others, such as a, b, c.
_ODD_LABEL_CHANCE_THRESHOLD = 0.05
_MAX_INSPECTED_LEVELS = 1000
# Sums of integers are exact in doubles if twice the total is below 2^53.
_MAX_EXACT_TOTAL = 2**52


def reject_statistic_levels(table: LongTable, labels: ModelLabels, is_file: bool) -> None:
    """Raise if the label or the values of a level indicate totals, means or percentages."""
    chance_probabilities = []
    for factor in table.factors:
        if factor.has_labels:
            _reject_statistic_labels(table, factor, labels)
            if table.is_grid and factor.column is None:
                _reject_trial_column(table, factor, labels)
            _reject_statistic_values(table, factor, labels)
        else:
            is_kept = table.is_kept_level(factor, len(factor.levels) - 1)
            chance_probabilities.append(_estimate_chance_total(table, factor, -1) if is_file and not is_kept else 1.0)
    # Without labels, a single row of sums may belong to a table of low rank, so both margins are required.
    if len(chance_probabilities) > 1 and max(chance_probabilities) < _CHANCE_THRESHOLD:
        raise make_row_error(
            table.locate_entry(len(table.values) - 1),
            f"{table.values[-1]:.15g} ends a last row and column that hold the totals of the others",
        )


def _is_known_level(table: LongTable, factor: Factor, code: int, labels: ModelLabels) -> bool:
    return labels.has_level(factor.levels[code]) or table.is_kept_level(factor, code)


def _reject_statistic_labels(table: LongTable, factor: Factor, labels: ModelLabels) -> None:
    level_count = len(factor.levels)
    for code in range(max(0, level_count - _MAX_INSPECTED_LEVELS), level_count):
        if _is_named_as_statistic(table, factor, code) and not _is_known_level(table, factor, code, labels):
            raise _make_level_error(table, factor, code, "names a statistic")


def _reject_statistic_values(table: LongTable, factor: Factor, labels: ModelLabels) -> None:
    """Raise if the first or last level contains a statistic of the others, or only the last contains fractions."""
    if not 1 < len(factor.levels) <= _MAX_INSPECTED_LEVELS or find_ordinal_ranks(factor.levels):
        return
    threshold_by_code = {}
    for code in (len(factor.levels) - 1, 0):
        level = factor.levels[code]
        pattern_match = match_label_pattern(level, [other for other in factor.levels if other != level])
        if pattern_match is PatternMatch.CONTINUES or _is_known_level(table, factor, code, labels):
            continue
        if _estimate_chance_total(table, factor, code) < _CHANCE_THRESHOLD:
            raise _make_level_error(table, factor, code, "holds the totals of the other levels")
        if code > 0 and _are_fractions_confined_to(table, factor.codes == code):
            raise _make_level_error(table, factor, code, "holds fractions, but all others integers")
        is_odd_label = pattern_match is PatternMatch.BREAKS
        threshold_by_code[code] = _ODD_LABEL_CHANCE_THRESHOLD if is_odd_label else _CHANCE_THRESHOLD
    for code, threshold in threshold_by_code.items():
        name, chance = _match_statistic(table, factor, code, ALL_STATISTICS)
        if chance < threshold:
            raise _make_level_error(table, factor, code, f"holds the {name} of the other levels")


def _reject_trial_column(table: LongTable, column_factor: Factor, labels: ModelLabels) -> None:
    """Raise for a column that includes the counts next to it, as in "events, trials"."""
    names = list(map(casefold_label, column_factor.levels))
    for code, name in enumerate(names):
        if not _TRIAL_COUNT_NAME.fullmatch(name) or labels.has_level(column_factor.levels[code]):
            continue
        if name == "n" and any(len(other) < 3 and other not in ("n", "k", "r", "x") for other in names):
            continue  # a level code, as in Y, N
        counts = _tabulate_by_level(table, column_factor)
        if (2 * counts[code] >= counts.sum(axis=0)).all():
            location = table.locate_entry(column_factor.find_first_entry(code))
            raise InputError(
                f"{location}: the column {column_factor.levels[code][:40]!r} may be the number of trials, which "
                "includes the counts beside it. Replace it by the number of failures, or rename it if it is a level."
            )


def _make_level_error(table: LongTable, factor: Factor, code: int, cause: str) -> InputError:
    locations = [table.locate_entry(entry) for entry in np.flatnonzero(factor.codes == code)[:2]]
    cause = f"{factor.levels[code][:40]!r} {cause}"
    if locations[0].row == locations[-1].row and not (table.is_grid and factor.column is None):
        return make_row_error(locations[0], cause)
    return AmbiguityError(f"{locations[0]}: {cause}. Delete it, or list it in the model's labels if it is a level.")


def _tabulate_by_level(table: LongTable, factor: Factor) -> FloatArray:
    """Return the counts, with a row per level of `factor` and a column per combination of the other factors."""
    other_factors = [other for other in table.factors if other is not factor]
    column_indices = np.unique(encode_level_combinations(other_factors, len(table.values)), return_inverse=True)[1]
    counts = np.zeros((len(factor.levels), column_indices.max() + 1))
    np.add.at(counts, (factor.codes, column_indices), np.nan_to_num(table.values))
    return counts


def _is_named_as_statistic(table: LongTable, factor: Factor, code: int) -> bool:
    """Return whether a level names a statistic. A label such as "Max" or "Average" does only if its values agree."""
    name = casefold_label(factor.levels[code])
    if _NON_COUNT_NAME.fullmatch(name):
        return True
    kind = classify_label(name)
    may_be_rating = bool(STATISTIC_OR_RATING.fullmatch(name))
    if kind is not LabelKind.POSSIBLE_STATISTIC and not may_be_rating:
        return kind is LabelKind.STATISTIC
    # The middle level of a scale, such as poor, average, good or S, M, L, is often close to the mean.
    if (may_be_rating or len(name) == 1) and code < len(factor.levels) - 1:
        return False
    if name in ("max", "maximum") and len(table.factors) > 1 and 1 < code == len(factor.levels) - 1:
        counts = _tabulate_by_level(table, factor)
        return bool((counts[-1] >= counts).all())  # also true for the maximum that is possible
    return _match_statistic(table, factor, code, select_statistics(name))[0] is not None


def _match_statistic(table: LongTable, factor: Factor, code: int, statistics: Statistics) -> tuple[str | None, float]:
    """Return which of `statistics` of the other levels this level contains, and the probability of that by chance."""
    if len(factor.levels) < 3 or not (table.is_grid or table.count_column is not None):
        return None, 1.0
    counts = _tabulate_by_level(table, factor)
    row = counts[code]
    reference = np.delete(counts, code, axis=0)
    with np.errstate(all="ignore"):
        resolutions = np.full(len(row), 1.0 if reference.max() > 1 else 0.0)
        name = identify_statistic(row, resolutions / 2, reference, statistics)
        # A repeated row, or a single number, is often an order statistic of the others.
        if name is None or len(row) == 1 or not resolutions.any() or (reference == row).all(axis=1).any():
            return name, 1.0
        return name, estimate_chance_match(row, resolutions, reference)


def _are_fractions_confined_to(table: LongTable, is_selected: Mask) -> bool:
    """Return whether most of several selected entries are non-integers, as means are, and no other entry is."""
    is_fraction = table.values % 1 > 0
    return bool(is_selected.sum() > 1 and is_fraction[is_selected].mean() > 0.5 and not is_fraction[~is_selected].any())


def _estimate_chance_total(table: LongTable, factor: Factor, code: int) -> float:
    """Estimate the probability that level `code` is the sum of the others by chance. Return 1 if it is not that sum."""
    level_sums = np.bincount(factor.codes, np.nan_to_num(table.values), len(factor.levels))
    if len(level_sums) < 3 or not np.isclose(level_sums.sum(), 2 * level_sums[code], rtol=1e-12, atol=0):
        return 1.0
    counts = _tabulate_by_level(table, factor)
    totals = counts[code]
    if (counts % 1).any() or not 0 < totals.max() < _MAX_EXACT_TOTAL:
        return 1.0
    if not np.array_equal(counts.sum(axis=0), 2 * totals):
        return 1.0
    if np.linalg.matrix_rank(counts) == 1:  # if the columns are proportional, one sum implies the others
        counts = counts[:, [totals.argmax()]]
    common_divisor = np.gcd.reduce(counts.astype(np.int64), axis=None)
    return float((common_divisor / np.maximum(counts[code], common_divisor)).prod())
