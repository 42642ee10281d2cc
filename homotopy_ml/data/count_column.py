"""Identify the count column and the variables of data that have one row per cell or per observation.

Throughout, `variable_columns` are the indices of the columns that the model's labels name as variables.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from math import prod

import numpy as np

from homotopy_ml.data.ambiguity import Choice, make_ambiguity_error
from homotopy_ml.data.frame import COUNT_NAME, Frame
from homotopy_ml.data.labels import ModelLabels, casefold_label, format_names, is_row_id_name, normalize_label
from homotopy_ml.data.long_table import Factor, count_levels, encode_level_combinations, has_unique_combinations
from homotopy_ml.data.numerals import is_numbering
from homotopy_ml.data.options import OBSERVATIONS
from homotopy_ml.errors import InputError

# These may name a count column, but also a column of a grid, as n does next to y.
POSSIBLE_COUNT_NAME = re.compile(r"n|cases|observed|total|proportion|number( of .*)?")
# The casefolded names of columns that may state how many observations each row stands for.
_WEIGHT_NAME = re.compile(
    rf".*(weight|wgt|wght|gewicht|poids|pond[eé]ra|peso).*|(.* )?(w|wt\w*|\w*wt\d*|{COUNT_NAME.pattern})( .*)?|"
    r"n|n ?obs|n .*|num(ber)?( .*)?|cases|observed|people|persons|patients|individuals|subjects|respondents|"
    "multiplicity|occurrences|replicates|times"
)
# The names of columns that are computed from the counts.
DERIVED_COLUMN_NAME = re.compile(
    r".*(%|percent).*|(pct|prop(ortion)?|share|exp|expected|fitted|residuals?|cum(ulative)?)(\b|_).*"
)
# Fewer unlabelled numbers than this are more likely to be a table of the wrong size than observations.
MIN_OBSERVATION_COUNT = 20
_ANNOTATED_NUMBER = re.compile(r"(?:[nN] ?=|ca?\.)?\W*\d(?!\d*-\d)")
# Rows are accepted as a sparse table if their factors span at most this many cells per row.
_MAX_CELLS_PER_ROW = 4
# Limits the search over subsets of factors, which is exponential.
_MAX_SEARCHED_FACTORS = 12
_OBSERVATIONS_CHOICE = Choice("layout", OBSERVATIONS, "if each row is one observation")


def find_columns_by_name(
    pattern: re.Pattern[str], frame: Frame, variable_columns: Sequence[int], labels: ModelLabels
) -> list[int]:
    """Return the non-index columns whose casefolded name matches `pattern` and is no variable or level of the model."""
    columns = []
    for column in range(frame.index_column_count, len(frame.columns)):
        name = frame.get_name(column)
        if column not in variable_columns and pattern.fullmatch(casefold_label(name)) and not labels.has_level(name):
            columns.append(column)
    return columns


def select_informative_factors(
    factors: Sequence[Factor], variable_columns: Sequence[int], labels: ModelLabels, row_count: int
) -> list[Factor]:
    """Drop row names, row numbers and constant columns, unless too few factors would remain for the model's axes."""

    def is_uninformative(factor: Factor) -> bool:
        level_count = len(factor.levels)
        if level_count == row_count > 1:
            is_row_id = factor.column == 0 and (is_row_id_name(factor.name or "") or factor.name == "X")
            return level_count > max(labels.shape) + 1 or (is_row_id and is_numbering(factor.levels))
        return level_count == 1 and 1 not in labels.shape and not labels.has_level(factor.levels[0])

    axis_count = len(labels.shape)
    selected = [factor for factor in factors if factor.column in variable_columns or not is_uninformative(factor)]
    has_one_cell_per_row = count_levels(selected) == (row_count,)
    if len(selected) < axis_count <= len(factors) and not has_one_cell_per_row:
        return list(factors[-axis_count:])
    return selected or sorted(factors, key=lambda factor: -len(factor.levels))[:1]


def select_key_factors(factors: list[Factor], labels: ModelLabels, row_count: int) -> list[Factor]:
    """Return a subset of `factors` that has the model's shape and identifies every row, or all if there is none."""
    shape = labels.shape
    if len(shape) < len(factors) <= _MAX_SEARCHED_FACTORS and row_count == prod(shape):
        for subset in combinations(factors, len(shape)):
            if sorted(count_levels(subset)) == sorted(shape) and has_unique_combinations(subset, row_count):
                return list(subset)
    return factors


def infer_count_column(
    frame: Frame, factors: Sequence[Factor], variable_columns: Sequence[int], labels: ModelLabels
) -> int | None:
    """Return a numeric column such that the other columns identify every row, or None. Raise if it is ambiguous."""
    row_count = len(frame)
    axis_count = len(labels.shape)
    numeric_columns = [j for j in frame.find_numeric_columns() if j not in variable_columns]
    name_matches = find_columns_by_name(POSSIBLE_COUNT_NAME, frame, variable_columns, labels)
    likely_columns = [j for j in name_matches if j in numeric_columns]
    for column in likely_columns:
        if casefold_label(frame.get_name(column)) != "n" or len(factors) <= axis_count:
            continue
        # A constant column n next to other counts is the sample size.
        if not _is_constant(frame, column) or len(numeric_columns) == 1 or len(factors) == axis_count + 1:
            return column

    def select_other_factors(column: int) -> list[Factor]:
        other_factors = [factor for factor in factors if factor.column != column]
        return select_informative_factors(other_factors, variable_columns, labels, row_count)

    def is_count_column(column: int) -> bool:
        other_factors = select_other_factors(column)
        if not other_factors or not has_unique_combinations(other_factors, row_count):
            return False
        first_name = other_factors[0].name
        if len(other_factors) == 1 and row_count > prod(labels.shape) + 1:
            # The rows are either numbered observations, or a table with too many rows.
            are_observations = row_count >= MIN_OBSERVATION_COUNT or is_row_id_name(first_name or "")
            return column in likely_columns or not are_observations
        if len(other_factors) > axis_count:
            return prod(count_levels(other_factors)) <= _MAX_CELLS_PER_ROW * row_count
        return len(other_factors) == axis_count or (
            len(other_factors) == 1 and not _is_named_as_row_id(other_factors[0])
        )

    ranked_columns = sorted(
        numeric_columns, key=lambda j: (j not in likely_columns, is_numbering(frame.columns[j]), -j)
    )
    best_column = next(filter(is_count_column, ranked_columns), None)
    if best_column is None or not frame.names:
        return best_column
    # Any other numeric column that is not required as a variable could also contain the counts.
    key_factors = select_key_factors(select_other_factors(best_column), labels, row_count)
    used_columns = {best_column, *(factor.column for factor in key_factors)}
    unused_columns = [j for j in ranked_columns if j not in used_columns and _may_contain_counts(frame, j)]
    return _select_count_column(frame, [best_column, *filter(is_count_column, unused_columns)], likely_columns)


def _select_count_column(frame: Frame, candidates: list[int], likely_columns: Sequence[int]) -> int:
    """Narrow the `candidates` by a sequence of preferences. Raise InputError if several remain."""
    preferences: list[Callable[[int], bool]] = [
        lambda j: not DERIVED_COLUMN_NAME.fullmatch(casefold_label(frame.get_name(j))),
        lambda j: not _is_constant(frame, j),
        # The names "cases" and "total" also occur next to other counts, such as "controls".
        lambda j: j in likely_columns and casefold_label(frame.get_name(j)) not in ("cases", "total"),
        lambda j: _has_only_integers(frame, j),
    ]
    for is_preferred in preferences:
        candidates = list(filter(is_preferred, candidates)) or candidates
    if len(candidates) > 1:
        raise make_count_column_error(frame, sorted(candidates))
    return candidates[0]


def make_count_choice(frame: Frame, column: int, condition: str) -> Choice:
    """Return the option that selects `column` as the count column, by its name if that is unique or else by number."""
    name = frame.get_name(column)
    is_identified_by_name = name and (frame.names or []).count(name) == 1
    return Choice("count_column", name if is_identified_by_name else column + 1, condition)


def make_count_column_error(frame: Frame, columns: Sequence[int]) -> InputError:
    """Return the error for several `columns` that may each contain the counts."""
    names = format_names([frame.get_name(j) or str(j + 1) for j in columns])
    return make_ambiguity_error(
        frame.locate_row(0),
        f"any of the columns {names} may hold the counts",
        make_count_choice(frame, columns[0], "or the name of another column"),
    )


def reject_unused_weights(frame: Frame, used_columns: Collection[int | None], count_column: int | None) -> None:
    """Raise if a column other than `used_columns` and `count_column` may contain weights that change the data."""
    if frame.options.count_column is not None or frame.options.layout == OBSERVATIONS:
        return
    for column in frame.find_numeric_columns():
        name = frame.get_name(column)
        if column in (*used_columns, count_column) or not _WEIGHT_NAME.fullmatch(casefold_label(name)):
            continue
        weights = set(map(normalize_label, set(frame.columns[column])))
        is_sample_size = count_column is not None and len(weights) == 1
        if weights == {"1"} or is_sample_size or any(re.match(r"-[.\d]", weight) for weight in weights):
            continue
        raise make_ambiguity_error(
            frame.locate_cell(0, column),
            f"the column {name!r} may hold the count or weight of each row",
            make_count_choice(frame, column, "if it does"),
            _OBSERVATIONS_CHOICE if count_column is None else make_count_choice(frame, count_column, "to ignore it"),
        )


def _is_named_as_row_id(factor: Factor) -> bool:
    """Return whether `factor` has the name of a row identifier, and digits. The name "no" may also be a level."""
    return factor.name is not None and is_row_id_name(factor.name) and any(map(str.isdigit, factor.levels[0]))


def _is_constant(frame: Frame, column: int) -> bool:
    return len(set(frame.columns[column])) == 1


def _has_only_integers(frame: Frame, column: int) -> bool:
    return all(str(cell).strip().removesuffix(".0").isdigit() for cell in frame.columns[column])


def _may_contain_counts(frame: Frame, column: int) -> bool:
    """Return False for row numbers and constants. The name "obs" is allowed, as it may abbreviate "observed"."""
    name = casefold_label(frame.get_name(column))
    if name != "obs" and is_row_id_name(name):
        return False
    return not is_numbering(frame.columns[column]) and not _is_constant(frame, column)


def find_annotated_count_column(
    frame: Frame, factors: Sequence[Factor], variable_columns: Sequence[int], labels: ModelLabels
) -> int | None:
    """Return a column of text such as "20 (10%)" or "20 plants" in a frame with one row per cell, or None.

    Parsing that column as counts raises an error. Otherwise the rows would be observations, and every count would be 1.
    """
    row_count = len(frame)
    for factor in reversed(factors[1:]):
        if factor.column in variable_columns or any(map(labels.has_level, factor.levels)):
            continue
        if 2 * sum(bool(_ANNOTATED_NUMBER.match(level)) for level in factor.levels) <= len(factor.levels):
            continue
        other_factors = [other for other in factors if other is not factor]
        other_factors = select_informative_factors(other_factors, variable_columns, labels, row_count)
        level_counts = count_levels(other_factors)
        if len(other_factors) == 1:
            is_table = 0 <= row_count - prod(labels.shape) <= 1 and not _is_named_as_row_id(other_factors[0])
        else:
            is_table = (
                len(other_factors) >= len(labels.shape)
                and max(level_counts) < row_count
                and prod(level_counts) <= _MAX_CELLS_PER_ROW * row_count
            )
        if is_table and has_unique_combinations(other_factors, row_count):
            return factor.column
    return None


def reject_table_without_counts(
    frame: Frame, factors: Sequence[Factor], variable_columns: Sequence[int], labels: ModelLabels
) -> None:
    """Raise if the rows of a file or a data frame list the cells of a table, and so are unlikely to be observations.

    They do if each cell occurs once, or if each occurs equally often next to an unused column of integers.
    """
    cell_count = prod(labels.shape)
    factors = [factor for factor in factors if factor.column in variable_columns] or factors
    frequencies = np.unique(encode_level_combinations(factors, len(frame)), return_counts=True)[1]
    if not (frame.line_numbers or frame.names) or len(frequencies) < max(3, cell_count) or np.ptp(frequencies):
        return
    used_columns = {factor.column for factor in factors}
    unused_columns = [
        j
        for j in frame.find_numeric_columns()
        if j not in used_columns and not is_row_id_name(frame.get_name(j)) and not is_numbering(frame.columns[j])
    ]
    if len(unused_columns) == 1 and _has_only_integers(frame, unused_columns[0]):
        raise make_ambiguity_error(
            frame.locate_cell(0, unused_columns[0]),
            "every cell has the same number of rows, so this column may hold counts",
            make_count_choice(frame, unused_columns[0], "if it does"),
            _OBSERVATIONS_CHOICE,
        )
    if frequencies[0] == 1 and len(frequencies) == cell_count:
        raise make_ambiguity_error(
            frame.locate_row(0),
            f"each of the {len(frame):,} cells has one row, with no known column of counts as plain numbers",
            _OBSERVATIONS_CHOICE,
        )
