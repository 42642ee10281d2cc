"""The common representation of all table layouts: a list of values, each with one level of every factor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import compress
from math import prod

import numpy as np

from homotopy_ml.array_types import IndexArray, Mask, NumericArray
from homotopy_ml.data.frame import Frame
from homotopy_ml.data.labels import find_label_indices, normalize_label
from homotopy_ml.data.locations import Location
from homotopy_ml.data.numerals import CellArray


class LevelOrder(Enum):
    """The origin of the order of a factor's levels."""

    EXPLICIT = auto()  # set by the user, as in a grid or a categorical column
    FIRST_OCCURRENCE = auto()  # the order of the rows, which may be deliberate
    ARBITRARY = auto()  # carries no information


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical variable.

    Attributes
    ----------
    codes
        The index in `levels` of each entry's level.
    has_labels
        False if the levels are only the positions 1, 2, ... along an axis.
    column
        The index of the frame's column that contains the labels, or None if there is no such column.
    """

    name: str | None
    levels: list[str]
    codes: IndexArray
    order: LevelOrder = LevelOrder.EXPLICIT
    has_labels: bool = True
    column: int | None = None

    @classmethod
    def from_positions(cls, level_count: int, codes: IndexArray) -> "Factor":
        """Return a factor without labels."""
        return cls(None, [str(index + 1) for index in range(level_count)], codes, has_labels=False)

    @classmethod
    def from_cells(
        cls, cells: CellArray, name: str = "", order: LevelOrder = LevelOrder.EXPLICIT, column: int | None = None
    ) -> "Factor":
        """Encode `cells`, with the levels in order of first occurrence."""
        if cells.dtype.kind == "f":
            cells = np.where(np.isnan(cells), "", cells.astype(object))
        cell_values = cells.tolist()
        code_by_value = {value: code for code, value in enumerate(dict.fromkeys(cell_values))}
        codes = np.fromiter(map(code_by_value.__getitem__, cell_values), np.intp, len(cell_values))
        levels = list(map(normalize_label, code_by_value))
        return cls(name or None, levels, codes, order, column=column).merge_levels(levels)

    @classmethod
    def from_column(cls, frame: Frame, column: int, order: LevelOrder) -> "Factor":
        """Encode a column of `frame`. A level order that the frame declares overrides `order`."""
        factor = cls.from_cells(frame.columns[column], frame.get_name(column), order, column)
        if column not in frame.level_orders:
            return factor
        levels = list(dict.fromkeys([*frame.level_orders[column], *factor.levels]))
        return replace(factor.reorder_levels(levels), order=LevelOrder.EXPLICIT)

    def recode(self, new_levels: list[str], new_codes: Sequence[int | None]) -> "Factor":
        """Return the factor with level k mapped to index `new_codes[k]` of `new_levels`. None becomes the code -1."""
        code_map = np.array([-1 if code is None else code for code in new_codes])
        return replace(self, levels=new_levels, codes=code_map[self.codes])

    def reorder_levels(self, new_levels: list[str]) -> "Factor":
        """Return the factor with `new_levels`, which contain its levels in any order."""
        return self.recode(new_levels, find_label_indices(self.levels, new_levels))

    def merge_levels(self, keys: Sequence[str]) -> "Factor":
        """Merge the levels with equal `keys` into the first of them."""
        level_by_key: dict[str, str] = {}
        for key, level in zip(keys, self.levels):
            level_by_key.setdefault(key, level)
        code_by_key = {key: code for code, key in enumerate(level_by_key)}
        return self.recode(list(level_by_key.values()), [code_by_key[key] for key in keys])

    def find_first_entry(self, code: int) -> int:
        """Return the index of the first entry with this level."""
        return int(np.argmax(self.codes == code))

    def __str__(self) -> str:
        if self.name:
            return repr(self.name)
        return "the table" if self.column is None else f"column {self.column + 1}"


def count_levels(factors: Sequence[Factor]) -> tuple[int, ...]:
    return tuple(len(factor.levels) for factor in factors)


def encode_level_combinations(factors: Sequence[Factor], entry_count: int) -> IndexArray:
    """Return an integer per entry that identifies its combination of levels and preserves their lexicographic order.

    The integers are below 4 * entry_count, so that `np.bincount` can be applied to them.
    """
    keys = np.zeros(entry_count, np.intp)
    key_bound = 1
    for factor in factors:
        keys = keys * len(factor.levels) + factor.codes
        key_bound *= len(factor.levels)
        if key_bound > 4 * entry_count:
            keys = np.unique(keys, return_inverse=True)[1]
            key_bound = entry_count
    return keys


def has_unique_combinations(factors: Sequence[Factor], entry_count: int) -> bool:
    """Return whether no two entries have the same level of every factor."""
    return bool(np.bincount(encode_level_combinations(factors, entry_count)).max() == 1)


def is_reshapable(table_shape: Sequence[int], model_shape: tuple[int, ...]) -> bool:
    """Return whether a table fills the model in row-major order, by splitting its axes or by flattening all of them."""
    if prod(table_shape) != prod(model_shape):
        return False
    return len(model_shape) == 1 or _compute_prefix_products(table_shape) <= _compute_prefix_products(model_shape)


def _compute_prefix_products(shape: Sequence[int]) -> set[int]:
    return {prod(shape[:axis_count]) for axis_count in range(len(shape) + 1)}


@dataclass(frozen=True, eq=False)
class LongTable:
    """A table in long format. Each entry has a value and one level of every factor.

    Attributes
    ----------
    values
        The value of each entry, or NaN if it is missing.
    raw_values
        The values in a form that `to_rational` converts exactly.
    source_indices
        The index of each entry before any entries were removed.
    locate_source
        Maps a source index and a label column to the location of that label, or of the value if the column is None.
    is_grid
        Whether the input was an array or a cross-tabulation, and not a list of rows with labels.
    count_column
        The index of the frame's column that contains the values, if there is only one.
    keep_rows
        The numbers of the input rows that are known to be data.
    """

    factors: list[Factor]
    values: NumericArray
    raw_values: CellArray
    source_indices: IndexArray
    locate_source: Callable[[int, int | None], Location]
    is_grid: bool
    count_column: int | None = None
    keep_rows: frozenset[int | str] = frozenset()

    def locate_entry(self, entry: int, column: int | None = None) -> Location:
        """Return the input location of the entry's value, or of its label in `column`."""
        return self.locate_source(int(self.source_indices[entry]), column)

    def describe_entry(self, entry: int) -> str:
        """Return the entry's location and levels, such as "line 2, column 3 (a, n)"."""
        levels = [factor.levels[factor.codes[entry]][:30] for factor in self.factors if factor.has_labels]
        if not any(levels):
            return str(self.locate_entry(entry))
        return f"{self.locate_entry(entry)} ({', '.join(filter(None, levels))})"

    def is_kept_level(self, factor: Factor, code: int) -> bool:
        """Return whether every entry with this level of `factor` is in one of `keep_rows`."""
        if not self.keep_rows:
            return False
        return all(
            self.locate_entry(int(entry)).row in self.keep_rows for entry in np.flatnonzero(factor.codes == code)
        )

    def matches_shape(self, shape: tuple[int, ...]) -> bool:
        """Return whether the table can be reshaped or transposed to `shape`."""
        level_counts = count_levels(self.factors)
        return is_reshapable(level_counts, shape) or sorted(level_counts) == sorted(shape)

    def select_entries(self, is_selected: Mask) -> "LongTable":
        """Return a table of the selected entries. A level is dropped if it had entries and none is selected."""
        factors = []
        for factor in self.factors:
            selected_codes = factor.codes[is_selected]
            was_unused = np.bincount(factor.codes, minlength=len(factor.levels)) == 0
            is_retained = was_unused | (np.bincount(selected_codes, minlength=len(factor.levels)) > 0)
            new_codes = np.cumsum(is_retained) - 1
            levels = list(compress(factor.levels, is_retained))
            factors.append(replace(factor, levels=levels, codes=new_codes[selected_codes]))
        return replace(
            self,
            factors=factors,
            values=self.values[is_selected],
            raw_values=self.raw_values[is_selected],
            source_indices=self.source_indices[is_selected],
        )
