"""Rectangular arrays of expressions, parsed from nested lists."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

from homotopy_ml.algebra.ambiguous_names import find_ambiguous_parameter
from homotopy_ml.algebra.conversion import to_expression
from homotopy_ml.algebra.expression import RATIONAL, Expr, Graph, Rational
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.errors import InputError

MAX_ENTRIES = 200_000
MAX_AXES = 30
# The symbols of these tables are declared, so they are not checked for ambiguous parameter names.
_KEYS_WITH_DECLARED_NAMES = ("coordinates", "equations", "data")
# These tables contain no mixture weights, so a factor `pi` in them probably means the constant.
_GEOMETRIC_KEYS = ("point", "factors")

EntryParser = Callable[[Any, Graph], Expr]


def format_cell_index(index: int, shape: Sequence[int]) -> str:
    """Return the 1-based subscripts of the row-major `index` in an array of this `shape`, such as "2,3"."""
    subscripts = []
    for length in reversed(shape):
        index, remainder = divmod(index, length)
        subscripts.append(remainder + 1)
    return ",".join(map(str, reversed(subscripts)))


def format_shape(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


class ExpressionTable:
    """The value of one key of a model definition, as a rectangular array of expressions.

    Attributes
    ----------
    key : str
        The name of the table in error messages.
    shape : tuple of int
    entries : list of Expr
        The expressions in row-major order.
    is_zero : list of bool
        Whether each entry is identically zero, by evaluation at a random point modulo a prime.
    """

    def __init__(self, key: str, nested_entries: Any, graph: Graph, parse_entry: EntryParser = to_expression) -> None:
        if key == "data":
            _require_sorted_pandas_index(nested_entries)
        self.key = key
        self.shape, raw_entries = _flatten_entries(key, nested_entries)
        self.entries: list[Expr] = []
        for index, raw_entry in enumerate(raw_entries):
            try:
                self.entries.append(parse_entry(raw_entry, graph))
            except InputError as error:
                raise InputError(f"{self.format_location(index)}: {error}") from None
        if key not in _KEYS_WITH_DECLARED_NAMES:
            self._reject_ambiguous_names(raw_entries)
        self.is_zero = self._find_zero_entries()

    def _reject_ambiguous_names(self, raw_entries: Sequence[Any]) -> None:
        ambiguity = find_ambiguous_parameter(raw_entries, has_weights=self.key not in _GEOMETRIC_KEYS)
        if ambiguity:
            index, message = ambiguity
            raise InputError(f"{self.format_location(index)}: {message}")

    def _find_zero_entries(self) -> list[bool]:
        point = RandomPoint()
        try:
            return [residue == 0 for residue in point.evaluate_expressions(self.entries)]
        except ZeroDivisionError:
            # Evaluate the entries one at a time, so that the message can name the invalid one.
            for index, entry in enumerate(self.entries):
                try:
                    point.evaluate_expressions([entry])
                except ZeroDivisionError:
                    location = self.format_location(index)
                    raise InputError(f"{location}: it divides by an expression that is always zero") from None
            raise

    def format_location(self, index: int) -> str:
        """Return the prefix for an error in the entry at the row-major `index`, such as "matrix, entry 2,3"."""
        return f"{self.key}, entry {format_cell_index(index, self.shape)}"

    def nest_values(self, values: Sequence[Any]) -> list:
        """Return the row-major `values` as nested lists with the shape of this table."""
        rows = list(values)
        for length in reversed(self.shape[1:]):
            rows = [rows[start : start + length] for start in range(0, len(rows), length)]
        return rows

    def to_rationals(self, expected_shape: tuple[int, ...] | None = None) -> list[Rational]:
        """Return the entries as rational numbers. A flat list of the same size also matches `expected_shape`."""
        if expected_shape and self.shape not in (expected_shape, (prod(expected_shape),)):
            raise InputError(
                f"the {self.key} have {format_shape(self.shape)} entries, "
                f"but the model needs {format_shape(expected_shape)}"
            )
        for index, entry in enumerate(self.entries):
            if entry.op != RATIONAL:
                entry_text = as_text([entry])[0]
                raise InputError(f"{self.format_location(index)}: expected a real number, not {entry_text:.40}")
        return [entry.value for entry in self.entries]

    def to_integers(self) -> list[int]:
        """Return the entries as integers, in row-major order."""
        for index, value in enumerate(self.to_rationals()):
            if value.denominator != 1:
                raise InputError(f"{self.format_location(index)}: expected an integer, not {value}")
        return [entry.value for entry in self.entries]

    def to_integer_rows(self) -> list[list[int]]:
        """Return the rows of an integer matrix. A flat list is one row."""
        if len(self.shape) > 2:
            raise InputError(f"{self.key} must be a list of rows")
        if len(self.shape) == 2:
            return self.nest_values(self.to_integers())
        return [self.to_integers()]

    def to_text(self) -> list:
        """Return the entries as nested lists of strings."""
        return self.nest_values(as_text(self.entries))


def _require_sorted_pandas_index(data: Any) -> None:
    if hasattr(data, "iloc") and not data.index.is_monotonic_increasing:
        raise InputError(
            f"the data are taken by position, but their index is not sorted: {list(data.index[:8])}. "
            "Pass a list in the order of the model's cells."
        )


def _convert_sequence_to_list(value: Any) -> Any:
    """Return an array, tuple, range or iterator as a list, and any other value unchanged."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, tuple | range | Iterator):
        return list(value)
    return value


def _flatten_entries(key: str, nested_entries: Any) -> tuple[tuple[int, ...], list]:
    """Return the shape of `nested_entries` and its row-major entries, by removing one axis per iteration."""
    items = [_convert_sequence_to_list(nested_entries)]
    if not isinstance(items[0], list):
        raise InputError(f'{key} must be a list, such as ["1", "t", "t^2"], not {nested_entries!r:.40}')
    shape: list[int] = []
    while any(isinstance(item, list) for item in items):
        lengths = [len(item) if isinstance(item, list) else None for item in items]
        for number, length in enumerate(lengths, 1):
            if length != lengths[0]:
                raise InputError(
                    f"{key} is not rectangular: at depth {len(shape)}, item {number} differs in length from item 1"
                )
        if not items[0]:
            raise InputError(f"{key} is empty")
        shape.append(len(items[0]))
        if len(shape) > MAX_AXES or len(items) * shape[-1] > MAX_ENTRIES:
            raise InputError(f"{key} is over the limit of {MAX_ENTRIES:,} entries or {MAX_AXES} axes")
        items = [_convert_sequence_to_list(child) for item in items for child in item]
    return tuple(shape), items
