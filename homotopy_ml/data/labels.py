"""Parse a model's `labels`, and match names in the data to them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from homotopy_ml.errors import InputError

_MAX_LISTED_NAMES = 8


def normalize_label(label: object) -> str:
    """Return the label as text in Unicode NFC with single spaces. An integral float such as 2.0 becomes "2"."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    if re.fullmatch(r"-?\d{1,15}(\.0*|(\.\d+)?[eE][-+]\d\d?)", text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def normalize_unique_labels(labels: Iterable[object]) -> list[str]:
    """Normalize a model's labels. Raise InputError if two of them are then equal."""
    names: dict[str, None] = {}
    for name in map(normalize_label, labels):
        if name in names:
            raise InputError(f"the model's labels hold {name[:40]!r} twice")
        names[name] = None
    return list(names)


def casefold_label(label: str) -> str:
    """Return a comparison key that ignores letter case, and treats dots and underscores between words as spaces."""
    return re.sub(r"(?<=\w)[ ._]+(?=[^\W\d])|[ .]+$", " ", unicodedata.normalize("NFKC", label)).strip().casefold()


def find_label_indices(names: Sequence[str], labels: Sequence[str]) -> list[int | None]:
    """Return the index of each name in `labels`, or None if it is absent.

    A name without an exact match is compared case-insensitively, unless that is ambiguous as in AA, Aa and aa.
    """
    index_by_label = {label: index for index, label in enumerate(labels)}
    if all(name in index_by_label for name in names):
        return [index_by_label[name] for name in names]
    index_by_key: dict[str, int | None] = {}
    for index, key in enumerate(map(casefold_label, labels)):
        index_by_key[key] = None if key in index_by_key else index
    return [index_by_label.get(name, index_by_key.get(casefold_label(name))) for name in names]


def are_default_names(names: Iterable[str]) -> bool:
    """Return whether every name is a number or a generated name such as V1, col2 or [,3]."""
    return all(re.fullmatch(r"(v|x|var|col|column)?[ _]?\d+|\[,\d+\]|\[\d+,\]", name, re.I) for name in names)


def is_row_id_name(name: str) -> bool:
    """Return whether `name` is empty or a usual name for a column of row numbers."""
    pattern = r"|id|.* id|no|nr|obs|index|row|rownames|case|subject|unnamed: 0"
    return bool(re.fullmatch(pattern, casefold_label(name)))


def format_names(names: Sequence[str]) -> str:
    """Return the first names, quoted and truncated, for an error message."""
    quoted_names = [repr(name[:30]) for name in names[:_MAX_LISTED_NAMES]]
    if len(names) > _MAX_LISTED_NAMES:
        quoted_names.append("...")
    return ", ".join(quoted_names)


def format_shape(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape))


@dataclass(frozen=True, eq=False)
class ModelLabels:
    """The names that a model gives to the axes and cells of its table.

    A 2 x 2 nested list can mean either `levels` or `cells`. Both are then set, and the data select one.

    Attributes
    ----------
    shape
        The model's shape or, for a flat model with `levels`, the shape of the table that they define.
    variables
        The name of each axis.
    levels
        The names of the levels of each axis.
    cells
        The name of each cell, in row-major order.
    coordinates
        The coordinates of an implicit model without labels, for data that use them as cell names.
    """

    shape: tuple[int, ...]
    variables: list[str] | None = None
    levels: list[list[str]] | None = None
    cells: list[str] | None = None
    coordinates: list[str] | None = None

    @cached_property
    def level_names(self) -> list[str]:
        """The distinct names of all levels and cells."""
        name_lists = [*(self.levels or ()), self.cells or ()]
        return list(dict.fromkeys(name for names in name_lists for name in names))

    @cached_property
    def _level_keys(self) -> set[str]:
        return set(map(casefold_label, self.level_names))

    def has_level(self, name: str) -> bool:
        """Return whether `name` is a level or a cell, ignoring letter case."""
        return casefold_label(normalize_label(name)) in self._level_keys


def parse_model_labels(labels: Sequence[Any] | None, shape: tuple[int, ...]) -> ModelLabels:
    """Interpret `labels` as cell names, axis names, lists of levels, or mappings from an axis name to its levels."""
    if not labels:
        return ModelLabels(shape)
    variables = None
    if all(isinstance(axis, Mapping) for axis in labels):
        variables = [normalize_label(name) for axis in labels for name in axis]
        labels = [levels for axis in labels for levels in axis.values()]
    is_nested = [np.iterable(label) and not isinstance(label, str) for label in labels]
    model_labels = None
    if not any(is_nested):
        model_labels = _parse_flat_labels([] if variables else normalize_unique_labels(labels), shape)
    elif all(is_nested):
        model_labels = _parse_nested_labels(labels, shape, variables)
    if model_labels is None:
        raise InputError(
            f"the model's labels do not fit its {format_shape(shape)} cells. Give a label for each cell, a name for "
            "each axis, or a list of levels for each axis."
        )
    return model_labels


def _parse_flat_labels(names: list[str], shape: tuple[int, ...]) -> ModelLabels | None:
    """Interpret `names` as cells or as variables. Return None if their number fits neither."""
    cell_count = prod(shape)
    if len(names) == cell_count:
        return ModelLabels(shape, cells=names)
    # The cells of a flat model may be a table of variables with at least two levels each.
    may_be_flattened_table = len(shape) == 1 and 2 ** len(names) <= cell_count
    if names and (len(names) == len(shape) or may_be_flattened_table):
        return ModelLabels(shape, variables=names)
    return None


def _parse_nested_labels(
    labels: Sequence[Any], shape: tuple[int, ...], variables: list[str] | None
) -> ModelLabels | None:
    """Interpret nested lists as the levels of each axis or as cells. Return None if their lengths fit neither."""
    cell_count = prod(shape)
    label_array = np.array([list(axis) for axis in labels], object)
    level_counts = tuple(len(axis) for axis in labels)
    cells = None
    if label_array.shape == shape and not variables:
        cells = list(map(normalize_label, label_array.flat))
    is_flattened_table = len(shape) == 1 and prod(level_counts) == cell_count
    if label_array.ndim <= 2 and (level_counts == shape or is_flattened_table):
        unique_cells = cells if cells and len(set(cells)) == cell_count else None
        return ModelLabels(level_counts, variables, [normalize_unique_labels(axis) for axis in labels], unique_cells)
    if cells:
        return ModelLabels(shape, cells=normalize_unique_labels(cells))
    return None
