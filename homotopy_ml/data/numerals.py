"""Parse numbers written with fractions, decimal commas or thousands separators."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.array_types import FloatArray, ObjectArray
from homotopy_ml.data.ambiguity import Choice, make_ambiguity_error
from homotopy_ml.data.locations import Location
from homotopy_ml.errors import InputError

# Input cells: real numbers in a numeric dtype, or strings in dtype object.
CellArray: TypeAlias = NDArray[Any]

# Maps the index of a cell to its location in the input, such as "line 3, column 2".
Locator: TypeAlias = Callable[[int], Location]

# The placeholder for a workbook formula that has no stored value.
UNCOMPUTED_FORMULA = "#uncomputed"
_MISSING_MARKERS = frozenset(
    {UNCOMPUTED_FORMULA, "", "na", "n/a", "#n/a", "nan", "<na>", "null", "missing", "?", ".", "-", "--", "–", "—"}
)
_NUMERAL = re.compile(r"[-+−–]?(?:\d+(?:[.,'’\s]\d+)*\.?|[.,]\d+)(?:[eE][-+−]?\d+)?(?:\s*/\s*\d+)?")
# An integer with thousands separators. Format it with the pattern of the separator.
_GROUPED_INTEGER = r"^[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+"
_MAX_INSPECTED_CELLS = 100
_MAX_FRACTION_LENGTH = 4000


def is_numeral(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text.strip()))


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING_MARKERS


def describe_missing_value(noun: str, raw_value: object) -> str:
    """Return the error text for a missing value, which the text calls `noun`."""
    if raw_value == UNCOMPUTED_FORMULA:
        return "the formula has no stored value. Open the workbook in a spreadsheet program and save it."
    return f"the {noun} is missing"


def is_numeric_column(column: CellArray) -> bool:
    """Return whether at least half of a sample of the non-missing cells are numbers.

    With this threshold, a stray word is reported as an error and does not turn a column of counts into labels.
    """
    if column.dtype != object:
        return True
    stride = len(column) // _MAX_INSPECTED_CELLS + 1
    present_cells = [text for text in column[::stride] if not is_missing(text)]
    return 2 * sum(map(is_numeral, present_cells)) >= len(present_cells)


def is_numbering(cells: Sequence[object] | CellArray) -> bool:
    """Return whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    first_cell = str(cells[0]).strip() if len(cells) else ""
    if first_cell not in ("0", "1"):
        return False
    return all(str(cell).strip() == str(number) for number, cell in enumerate(cells, int(first_cell)))


def to_rational(raw_value: object) -> Rational:
    """Convert a number, decimal string or fraction string exactly. A float means the decimal that it prints as."""
    numerator, _, denominator = str(raw_value).partition("/")
    if not denominator and not float(numerator):  # also avoids expanding 1e-999999999
        return 0
    value = Fraction(Decimal(numerator))
    if denominator:
        value /= Fraction(Decimal(denominator))
    return value.numerator if value.denominator == 1 else value


def get_resolution(raw_value: object) -> float:
    """Return the unit of the last digit of a number as written, at most 1. Return 0 if it is not a finite decimal."""
    try:
        exponent = Decimal(str(raw_value).strip().removesuffix(".0")).as_tuple().exponent
    except InvalidOperation:
        return 0.0
    return 10.0 ** min(exponent, 0) if isinstance(exponent, int) else 0.0


def parse_numerals(
    cells: CellArray, locate: Locator, separator: str | None, is_count_data: bool, decimal_mark: str | None
) -> tuple[FloatArray, CellArray]:
    """Parse a flat array of cells. Return the values, with NaN if missing, and the raw values for `to_rational`.

    `separator` is the field separator if the cells come from a text file. `decimal_mark` is inferred if None.
    """
    raw_values = cells
    if cells.dtype != object:
        values = cells.astype(float, copy=False)
    elif decimal_mark:
        raw_values = _normalize_numerals(cells, locate, separator, is_count_data, decimal_mark)
        values = _convert_to_floats(raw_values, cells, locate)
    else:
        try:
            values = cells.astype(float)
        except ValueError:
            raw_values = _normalize_numerals(cells, locate, separator, is_count_data, None)
            values = _convert_to_floats(raw_values, cells, locate)
        if separator and (is_count_data or separator in ";\t"):
            reject_periods_as_thousands_separators(
                cells, locate, requires_integer_cell=separator == "\t" and not is_count_data
            )
    is_infinite = np.isinf(values)
    if is_infinite.any():
        index = int(is_infinite.argmax())
        raise InputError(f"{locate(index)}: {str(raw_values[index]).strip():.40} is not a finite number")
    return values, raw_values


def _convert_to_floats(cells: ObjectArray, original_cells: ObjectArray, locate: Locator) -> FloatArray:
    """Convert normalized `cells`, with NaN for a missing value. Errors quote `original_cells`."""
    with suppress(ValueError):
        return cells.astype(float)
    values = np.full(len(cells), np.nan)
    for index, text in enumerate(cells):
        try:
            is_fraction = "/" in text and is_numeral(text) and len(text) < _MAX_FRACTION_LENGTH
            values[index] = float(to_rational(text) if is_fraction else text)
        except (ValueError, ArithmeticError):
            if not is_missing(text):
                original_text = original_cells[index].strip()
                raise InputError(f"{locate(index)}: expected a number, not {original_text[:40]!r}") from None
    return values


def _normalize_numerals(
    cells: ObjectArray, locate: Locator, separator: str | None, is_count_data: bool, decimal_mark: str | None
) -> ObjectArray:
    """Rewrite the cells with a decimal point and no thousands separators. A comma means the same in all cells."""
    text = "\n".join([cell.strip().replace("\n", " ") for cell in cells])
    if not text.isascii():
        # A superscript digit (Unicode category No) marks a footnote, and must not become a digit of the number.
        replacements = {
            character: unicodedata.normalize("NFKC", character)
            for character in set(text)
            if unicodedata.category(character) != "No"
        }
        text = text.translate(str.maketrans(replacements | {"−": "-", "–": "-", "’": "'"}))
    if " " in text or "'" in text:
        text = _remove_thousands_separators(text, " '")
    if decimal_mark is None and "," in text:
        decimal_mark = "," if _is_comma_decimal(text, locate, separator, is_count_data) else "."
    if decimal_mark == ",":
        text = _remove_thousands_separators(text, ".")
        if match := re.search(r"^.*\d\.\d.*", text, re.M):
            location = locate(text.count("\n", 0, match.start()))
            raise InputError(f"{location}: {match[0]:.40} has a decimal point, but the decimal mark is a comma")
        text = text.replace(",", ".")
    elif "," in text:
        text = _remove_thousands_separators(text, ",")
    return np.array(text.split("\n"), object)


def _remove_thousands_separators(text: str, separators: str) -> str:
    """Remove `separators` from each line of `text` in which they delimit groups of three digits."""
    pattern = _GROUPED_INTEGER.format(f"[{separators}]") + r"(?=[.,]\d+$|$)"
    return re.sub(pattern, lambda number: re.sub(f"[{separators}]", "", number[0]), text, flags=re.M)


def _has_decimal_mark(text: str, mark_pattern: str) -> bool:
    """Return whether a line of `text` is a number in which the mark cannot be a thousands separator."""
    grouped_integer = _GROUPED_INTEGER.format(mark_pattern)
    return bool(re.search(rf"^(?!{grouped_integer}$)[-+]?[\d.,]*{mark_pattern}\d+(?:[eE][-+]?\d+)?$", text, re.M))


def _is_comma_decimal(text: str, locate: Locator, separator: str | None, is_count_data: bool) -> bool:
    """Return whether commas are decimal marks in `text`, which has one cell per line. Raise if that is ambiguous."""
    has_decimal_comma = _has_decimal_mark(text, ",")
    has_decimal_point = "." in text and _has_decimal_mark(text, "[.]")
    if has_decimal_comma != has_decimal_point:
        return has_decimal_comma
    has_both_marks = has_decimal_comma
    match = re.search(r"^[-+]?\d+,\d+$" if has_both_marks else r"^[-+]?\d{1,3},\d{3}$", text, re.M)
    if not match:
        return False
    location = locate(text.count("\n", 0, match.start()))
    if has_both_marks:
        raise InputError(f"{location}: {match[0]} has a decimal comma, but other numbers have a decimal point")
    if re.search(r",\d{3},", text) or (separator == "," and is_count_data):
        return False
    if separator == ";" and not is_count_data:
        return True
    raise _make_mark_error(location, match[0])


def reject_periods_as_thousands_separators(
    cells: ObjectArray, locate: Locator, requires_integer_cell: bool = False
) -> None:
    """Raise InputError if every point in the `cells` may be a thousands separator, as in 1.343.

    With `requires_integer_cell`, raise only if some cell is an integer, so three decimals in every cell are accepted.
    """
    first_ambiguous_index = None
    has_integer = False
    for index, text in enumerate(cells):
        if "." not in text and "," not in text:
            has_integer = True
        elif not re.fullmatch(_GROUPED_INTEGER.format("[.]"), text.strip()):
            return
        elif first_ambiguous_index is None:
            first_ambiguous_index = index
    if first_ambiguous_index is not None and (has_integer or not requires_integer_cell):
        raise _make_mark_error(locate(first_ambiguous_index), cells[first_ambiguous_index].strip())


def _make_mark_error(location: Location, number: str) -> InputError:
    mark = "," if "," in number else "."
    return make_ambiguity_error(
        location,
        f"{number} is ambiguous",
        Choice("thousands", mark, f"for {number.replace(mark, '')}"),
        Choice("decimal", mark, "for a decimal fraction"),
    )
