"""Detect rows of totals, means and other statistics among the observations of a Gaussian sample.

A row is skipped if its label names a statistic, and either its values are that statistic of other rows or it follows
such a row at the end. If only the label or only the values indicate a statistic, the row is an observation when that
may be due to chance, and an error otherwise.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from homotopy_ml.array_types import FloatArray, IndexArray
from homotopy_ml.data.ambiguity import make_row_error
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.numerals import CellArray, get_resolution, is_numbering, is_numeral
from homotopy_ml.data.row_statistics import (
    ALL_STATISTICS,
    MIN_ROWS_FOR_OUTLIER_TEST,
    MOMENTS,
    RELATIVE_TOLERANCE,
    Statistics,
    estimate_chance_match,
    find_outlying_cells,
    identify_statistic,
    select_statistics,
)
from homotopy_ml.data.statistic_labels import (
    RATING,
    STATISTIC_IF_OUTLIER,
    STATISTIC_OR_RATING,
    LabelKind,
    PatternMatch,
    classify_label,
    match_label_pattern,
)
from homotopy_ml.errors import InputError

# The numbers of final rows that are searched for statistics with a label, and for a block of them without one.
_MAX_LABELLED_ROWS = 20_000
_MAX_UNLABELLED_ROWS = 8
_MAX_CANDIDATES = 2_000
# The number of initial rows that are searched for a block of statistics without a label.
_MAX_LEADING_ROWS = 3
_LEADING_STATISTICS = [(name, function) for name, function in MOMENTS if name in ("total", "mean", "sample size")]
# The numbers of other rows with which the label and the number of decimals of a row are compared.
_LABEL_WINDOW = 20
_DECIMALS_WINDOW = 50
# A match is significant if its probability by chance is below this.
_CHANCE_THRESHOLD = 0.02
# A labelled statistic may come from unrounded data, so it may differ by this fraction of a standard deviation.
_LABELLED_TOLERANCE = 0.1
_MIN_ROWS_ABOVE_TOTAL = 6
_MIN_ROWS_ABOVE_STATISTIC = 3
_AMBIGUOUS_LABEL_MESSAGE = "may label a summary row or an observation"


@np.errstate(all="ignore")
def find_summary_rows(frame: Frame, columns: Sequence[int], values: FloatArray, raw_values: CellArray) -> list[int]:
    """Return the indices of the rows to skip, or raise InputError for an ambiguous row.

    `values` and `raw_values` have shape (len(frame), len(columns)), and contain the `columns` that are variables.
    """
    detector = _SummaryRowDetector(frame, columns, values, raw_values)
    if summary_rows := detector.find_labelled_rows():
        return summary_rows
    return [len(values) - 1] if detector.has_final_total() else []


@np.errstate(all="ignore")
def reject_possible_summary_rows(
    frame: Frame, columns: Sequence[int], values: FloatArray, raw_values: CellArray
) -> None:
    """Raise InputError if a row that `find_summary_rows` retained may be a statistic. The arguments are the same."""
    detector = _SummaryRowDetector(frame, columns, values, raw_values)
    # A numeric array is the output of a program, where a chance match would interrupt a simulation. A few rows of
    # inline text are typically a constructed example, such as an arithmetic progression.
    is_long_text = raw_values.dtype == object and len(values) > _MIN_ROWS_ABOVE_TOTAL
    if frame.names or frame.line_numbers or is_long_text:
        detector.reject_unlabelled_statistics()
    detector.reject_unverified_rows()


class _Candidate(NamedTuple):
    """A label that may name a statistic. `row_count` rows have it. If `is_ambiguous`, it is also a name or a level."""

    label: str
    is_ambiguous: bool
    row_count: int


class _SummaryRowDetector:
    """Tests for summary rows. In each method, `reference` holds the rows from which statistics are computed."""

    def __init__(self, frame: Frame, columns: Sequence[int], values: FloatArray, raw_values: CellArray) -> None:
        self.frame = frame
        self.values = values
        self.raw_values = raw_values
        self.label_columns: list[tuple[str, CellArray]] = []
        for j, cells in enumerate(frame.columns):
            name = frame.get_name(j)
            if j not in columns and (cells.dtype == object or name.lower() == "id"):
                self.label_columns.append((name, cells if cells.dtype == object else cells.astype(str)))

    def get_resolutions(self, row: int) -> FloatArray:
        return np.array(list(map(get_resolution, self.raw_values[row])))

    def identify_statistic(self, row: int, reference: FloatArray, statistics: Statistics) -> str | None:
        """Return the name of the first of `statistics` that the row equals to its last digit in every column."""
        if len(reference) < 2:
            return None
        return identify_statistic(self.values[row], self.get_resolutions(row) / 2, reference, statistics)

    def is_label_confirmed(self, row: int, candidate: _Candidate, reference: FloatArray) -> bool:
        """Return whether the row contains statistics. An ambiguous label allows only its own, to the last digit."""
        if candidate.is_ambiguous or not len(reference):
            return self.identify_statistic(row, reference, select_statistics(candidate.label)) is not None
        statistics = ALL_STATISTICS if len(reference) > 1 else select_statistics("total")
        tolerances = np.fmax(self.get_resolutions(row) / 2, _LABELLED_TOLERANCE * reference.std(axis=0))
        return all(
            identify_statistic(self.values[row, [j]], tolerances[[j]], reference[:, [j]], statistics)
            for j in range(len(tolerances))
        )

    def find_candidates(self) -> dict[int, _Candidate]:
        """Return the labels that may name a statistic, by increasing row index."""
        candidates: dict[int, _Candidate] = {}
        first_row = max(0, len(self.values) - _MAX_LABELLED_ROWS)
        for _, column in self.label_columns:
            rows_by_label = defaultdict(list)
            for row, label in enumerate(column[first_row:], first_row):
                rows_by_label[label.strip()].append(row)
            for label, rows in rows_by_label.items():
                kind = classify_label(label)
                if kind is LabelKind.OTHER or 2 * len(rows) > len(column) - first_row:
                    continue
                may_be_rating = bool(STATISTIC_OR_RATING.fullmatch(label.casefold()))
                if may_be_rating and any(RATING.fullmatch(other.casefold()) for other in rows_by_label):
                    continue
                is_ambiguous = kind is LabelKind.POSSIBLE_STATISTIC or (may_be_rating and len(rows) > 1)
                for row in rows:
                    if (row not in candidates or not is_ambiguous) and not self.frame.is_kept(row):
                        candidates[row] = _Candidate(label, is_ambiguous, len(rows))
        return dict(sorted(candidates.items())[-_MAX_CANDIDATES:])

    def find_unconfirmed_labels(self, candidates: dict[int, _Candidate]) -> set[str]:
        """Return the labels whose rows are not a statistic of their group, or of all rows above or below."""
        observation_rows = np.setdiff1d(np.arange(len(self.values)), list(candidates))
        chance_by_confirmed_row: dict[int, float] = {}
        unconfirmed_labels: set[str] = set()
        is_observation = np.ones(len(self.values), bool)
        group_start = 0
        for row, candidate in candidates.items():
            is_after_summary = row - 1 in chance_by_confirmed_row
            if chance_by_confirmed_row and not is_after_summary:
                group_start = max(chance_by_confirmed_row) + 1
            if candidate.label in unconfirmed_labels:
                continue
            is_at_end = row > observation_rows.max(initial=-1)
            chance = 0.0
            if not (is_after_summary and is_at_end and candidate.row_count == 1):
                rows_above = np.flatnonzero(is_observation[:row])
                row_sets = (
                    [rows_above[rows_above >= group_start], rows_above] if len(rows_above) else [observation_rows]
                )
                reference = self.find_confirming_reference(row, candidate, row_sets)
                if reference is None:
                    unconfirmed_labels.add(candidate.label)
                    continue
                if candidate.is_ambiguous and not is_after_summary:
                    chance = self.estimate_chance_match(row, reference)
            chance_by_confirmed_row[row] = chance
            is_observation[row] = False
        return unconfirmed_labels or self.find_chance_matches(candidates, chance_by_confirmed_row)

    def find_confirming_reference(
        self, row: int, candidate: _Candidate, row_sets: Sequence[IndexArray]
    ) -> FloatArray | None:
        """Return the values of the first of `row_sets` whose statistics the row contains, or None."""
        for rows in row_sets:
            reference = self.values[rows]
            if self.is_label_confirmed(row, candidate, reference):
                return reference
        return None

    def find_chance_matches(self, candidates: dict[int, _Candidate], chance_by_row: dict[int, float]) -> set[str]:
        """Return the ambiguous labels whose rows may match by chance. Raise if that applies to the last row."""
        chance_by_label: dict[str, float] = defaultdict(lambda: 1.0)
        for row, chance in chance_by_row.items():
            candidate = candidates[row]
            pattern_matches = self.match_label_patterns(row) if row > 0 and chance != 0 else set()
            if pattern_matches == {PatternMatch.CONTINUES}:
                continue
            is_before_summary = row + 1 in candidates and candidates[row + 1].row_count == 1
            is_corroborated = pattern_matches == {PatternMatch.BREAKS} or is_before_summary
            chance_by_label[candidate.label] *= 0.0 if is_corroborated and candidate.row_count == 1 else chance
        labels = {candidate.label for candidate in candidates.values()}
        chance_labels = {label for label in labels if chance_by_label[label] > _CHANCE_THRESHOLD}
        last_row = len(self.values) - 1
        last = candidates.get(last_row)
        if last and last.label in chance_labels and last.row_count == 1 and chance_by_label[last.label] < 1:
            raise self.make_label_error(last_row, last.label, _AMBIGUOUS_LABEL_MESSAGE)
        return chance_labels

    def make_label_error(self, row: int, label: str, cause: str) -> InputError:
        return make_row_error(self.frame.locate_row(row), f"{label[:40]!r} {cause}")

    def find_labelled_rows(self) -> list[int]:
        """Return the rows whose label names a statistic, and whose values or neighbours confirm that."""
        candidates = self.find_candidates()
        while candidates:
            unconfirmed_labels = self.find_unconfirmed_labels(candidates)
            if not unconfirmed_labels:
                break
            self.reject_mismatched_rows(candidates, unconfirmed_labels)
            # Treating these rows as observations changes the statistics that the other candidates must match.
            candidates = {
                row: candidate for row, candidate in candidates.items() if candidate.label not in unconfirmed_labels
            }
        rows = list(candidates)
        if rows and len(rows) <= rows[-1]:
            for row in range(rows[-1] + 1, len(self.values)):
                if not self.frame.is_kept(row):
                    cause = f"this row follows the summary row {candidates[rows[-1]].label!r}"
                    raise make_row_error(self.frame.locate_row(row), cause)
        return rows

    def reject_mismatched_rows(self, candidates: dict[int, _Candidate], unconfirmed_labels: set[str]) -> None:
        """Raise for an unambiguous but unconfirmed label, unless it occurs once and between observations."""
        observation_rows = np.setdiff1d(np.arange(len(self.values)), list(candidates))
        for row, candidate in candidates.items():
            if candidate.label not in unconfirmed_labels or candidate.is_ambiguous:
                continue
            is_between_observations = (observation_rows < row).any() and (observation_rows > row).any()
            if candidate.row_count > 1 or not is_between_observations:
                raise self.make_label_error(row, candidate.label, "labels a summary row, but its values do not match")

    def match_label_patterns(self, row: int) -> set[PatternMatch]:
        """Compare the row's label in each label column with the labels above it, or below the first row."""
        pattern_matches = set()
        for name, column in self.label_columns:
            neighbours = column[max(0, row - _LABEL_WINDOW) : row] if row else column[1:_LABEL_WINDOW]
            pattern_match = match_label_pattern(column[row], list(neighbours))
            # R and pandas number every appended row, including a summary row.
            if pattern_match is PatternMatch.CONTINUES and not name and is_numeral(column[row]):
                pattern_match = PatternMatch.UNKNOWN
            pattern_matches.add(pattern_match)
        return pattern_matches

    def has_final_total(self) -> bool:
        """Return whether the last row is the sum of the others, and also an outlier, which excludes a chance match."""
        reference = self.values[:-1]
        last_row = self.values[-1]
        if len(reference) < _MIN_ROWS_ABOVE_TOTAL or self.frame.is_kept(len(reference)):
            return False
        if not np.allclose(reference.sum(axis=0), last_row, rtol=RELATIVE_TOLERANCE, atol=0):
            return False
        return bool(find_outlying_cells(last_row, reference).any())

    def estimate_chance_match(self, row: int, reference: FloatArray, is_exact: bool = False) -> float:
        """Estimate the probability that a random observation agrees with fixed values to the digits of this row.

        With `is_exact` the values are not rounded, so an observation must agree to the digits of its own column.
        """
        resolutions = self.get_resolutions(row)
        if is_exact:
            resolutions = np.minimum(resolutions, self.get_column_resolutions(row))
        return estimate_chance_match(self.values[row], resolutions, reference)

    def get_column_resolutions(self, excluded_row: int) -> FloatArray:
        """Return the finest resolution of each column among the first rows other than `excluded_row`."""
        rows = [row for row in range(min(len(self.values), _DECIMALS_WINDOW)) if row != excluded_row]
        return np.min([self.get_resolutions(row) for row in rows], axis=0)

    def reject_unverified_rows(self) -> None:
        """Raise if the label of the first or a final row indicates a statistic that this module does not compute.

        Such a label is a word below row numbers, or an abbreviation such as CV on an outlier in every column.
        """
        last_row = len(self.values) - 1
        if last_row < MIN_ROWS_FOR_OUTLIER_TEST:
            return
        end_rows = sorted({0, *range(max(0, last_row - _MAX_UNLABELLED_ROWS), last_row + 1)})
        for _, column in self.label_columns:
            labels = {row: column[row].strip() for row in end_rows}
            rows = [row for row in end_rows if STATISTIC_IF_OUTLIER.fullmatch(labels[row].casefold())]
            rows = [row for row in rows if np.count_nonzero(column == column[row]) == 1]
            rows = self.select_outliers(rows)
            last_label = labels[last_row]
            is_word = any(map(str.isalpha, last_label)) and not last_label.startswith(
                (str(last_row), str(last_row + 1))
            )
            if is_word and is_numbering(column[:last_row]):
                rows.append(last_row)
            rows = [row for row in rows if not self.frame.is_kept(row)]
            if rows:
                raise self.make_label_error(rows[0], labels[rows[0]], _AMBIGUOUS_LABEL_MESSAGE)

    def select_outliers(self, rows: list[int]) -> list[int]:
        """Return those of `rows` that are outliers in every column, relative to the other rows."""
        if not rows:
            return []
        reference = np.delete(self.values, rows, axis=0)
        return [row for row in rows if find_outlying_cells(self.values[row], reference).all()]

    def reject_unlabelled_statistics(self) -> None:
        """Raise if rows contain statistics of the other rows, and that is unlikely to be due to chance.

        The candidates are a block of rows at either end, and the single rows nearest to the mean and the sample size.
        """
        row_count = len(self.values)
        block_lengths = range(min(_MAX_UNLABELLED_ROWS, row_count - _MIN_ROWS_ABOVE_STATISTIC), 0, -1)
        for length in block_lengths:
            self.reject_statistic_block(range(row_count - length, row_count), self.values[:-length], 1)
        for length in block_lengths[-_MAX_LEADING_ROWS:]:
            # The first rows of a sorted sample are small, as deviations are, so these do not start a leading block.
            if self.identify_statistic(0, self.values[length:], _LEADING_STATISTICS):
                self.reject_statistic_block(range(length), self.values[length:], 1)
        if not block_lengths:
            return
        scales = self.values.std(axis=0)
        for expected in (self.values.mean(axis=0), row_count - 1):
            row = int(np.nan_to_num(np.abs(self.values - expected) / scales).max(axis=1).argmin())
            self.reject_statistic_block([row], np.delete(self.values, row, axis=0), row_count)

    def reject_statistic_block(self, rows: Sequence[int], reference: FloatArray, trial_count: int) -> None:
        """Raise if the first of `rows` contains a statistic of `reference`, and the block is unlikely to be data.

        The block was selected from `trial_count` possible ones, which multiplies the probability of a chance match.
        """
        first_row = rows[0]
        if np.isnan(self.values[first_row]).any() or self.frame.is_kept(first_row):
            return
        # An observation often equals an order statistic, so those count only next to other statistics.
        statistics = MOMENTS if len(rows) == 1 else ALL_STATISTICS
        first_name = self.identify_statistic(first_row, reference, statistics)
        if first_name is None:
            return
        chance_by_name: dict[str, float] = {}
        for row in rows:
            unused_statistics = [(name, function) for name, function in statistics if name not in chance_by_name]
            name = self.identify_statistic(row, reference, unused_statistics)
            if name is None:
                trial_count *= _MAX_UNLABELLED_ROWS
                break
            chance_by_name[name] = self.estimate_chance_match(row, reference, is_exact=name == "sample size")
        if len(rows) > 1:
            trial_count *= len(statistics)

        pattern_matches = self.match_label_patterns(first_row)
        is_set_apart = PatternMatch.BREAKS in pattern_matches or self.frame.is_after_blank_line(first_row)
        if len(chance_by_name) == 1:
            if first_name not in dict(MOMENTS) or (PatternMatch.CONTINUES in pattern_matches and not is_set_apart):
                return
            is_set_apart |= bool((self.get_resolutions(first_row) < self.get_column_resolutions(first_row)).all())
        is_final_block = rows[-1] == len(self.values) - 1
        if (is_set_apart and is_final_block) or trial_count * prod(chance_by_name.values()) < _CHANCE_THRESHOLD:
            raise make_row_error(
                self.frame.locate_row(first_row),
                f"{self.values[first_row, 0]:.15g} and the rest of this row are the {first_name} of the other rows",
            )
