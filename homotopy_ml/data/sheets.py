"""Split a delimited text file or a workbook into rows of text cells, with their line numbers."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from homotopy_ml.data.numerals import UNCOMPUTED_FORMULA, is_numeral
from homotopy_ml.documents import read_document
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.extras import import_optional

MAX_MEGABYTES = 500
MAX_CELLS = 50_000_000
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNSUPPORTED_SUFFIXES = (
    ".xls",
    ".ods",
    ".numbers",
    ".rds",
    ".rda",
    ".rdata",
    ".npy",
    ".npz",
    ".parquet",
    ".json",
    ".gz",
)
_AMBIGUOUS_NUMERAL = re.compile(r"\s*\d{1,3}\.\d{3}\s*")
# Comments, code fences and horizontal rules. "#1" is a label and "#N/A" a missing value, so neither matches.
_IGNORED_LINE = re.compile(r'^[ \t]*(?:"?#(?!\d|N/A|[A-Z/0]+[!?]).*|```.*|[|:+ ]*[-=]{3}[-=|:+ ]*)$', re.M)
_TRAILING_COMMENT = re.compile(r'(?<=\d)[ \t]+# [^"\n]*$', re.M)
# The notices of omitted rows in a printed tibble, Julia DataFrame, R data frame or data.table.
_TRUNCATION_NOTICE = re.compile(
    r"\d (?:more rows?|rows? omitted)\b|-- omitted \d+ (?:rows?|entries)|(?<!-)--- *\n *\d+: "
)
# A quoted field, or an index of a printed R matrix, whose commas are not separators.
_ATOMIC_FIELD = re.compile(r'"[^"]*"|\[,\d+\]|\[\d+,\]')
# The number of final characters that are searched for such a notice.
_FOOTER_LENGTH = 2000
# The format of a file is inferred from at most this many initial characters and rows.
_MAX_INSPECTED_CHARACTERS = 100_000
_MAX_INSPECTED_ROWS = 200
# Denotes columns that are aligned with two or more spaces, so that a cell may contain single spaces.
_ALIGNMENT_SEPARATOR = "  "


@dataclass(frozen=True)
class Sheet:
    """Rows of text cells, before any header is identified.

    Attributes
    ----------
    line_numbers
        The one-based position of each row in the input.
    is_text
        Whether the input is delimited text, and not a workbook or nested lists.
    separator
        The field separator. It is set only if the numbers were stored as text, and so depend on a locale.
    comment_fields
        The fields of the last comment above the table, which may be its header.
    comment_lines
        The line numbers of all comments.
    may_split_numbers
        Whether the separator was inferred, and occurs between digits where it may be part of a number.
    text
        The text that was split, if the separator may have to be changed.
    """

    rows: Sequence[Sequence[str]]
    line_numbers: Sequence[int]
    is_text: bool = False
    separator: str | None = None
    comment_fields: Sequence[str] = ()
    comment_lines: Sequence[int] = ()
    may_split_numbers: bool = False
    text: str = ""

    @property
    def row_noun(self) -> str:
        """The word for a row in error messages."""
        return "line" if self.is_text else "row"


def format_cell(value: object) -> str:
    return "" if value is None else str(value)


def read_sheet(path: Path, sheet_name: str | None, separator: str | None) -> Sheet:
    """Read a workbook or a delimited text file, depending on the suffix of `path`."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        return _read_workbook(path, sheet_name)
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path.suffix} files cannot be read. Save the data as CSV or xlsx.")
    return parse_delimited_text(read_document(path, str, "text", MAX_MEGABYTES), separator)


def parse_delimited_text(text: str, separator: str | None) -> Sheet:
    """Split `text` into cells. If `separator` is None, it is read from a first line such as "sep=;", or inferred."""
    _reject_binary_or_truncated_text(text)
    original_text = text
    declaration = re.match(r'"?sep=(.)"?[,;\t]*$', text, re.M | re.I)
    if declaration:
        text = text[declaration.end() :]
        separator = separator or declaration[1]
    leading_comments = re.match(r"(?:\s*#(.*)\n)+", text)
    text, comment_lines = _remove_comments(text)

    if separator in (None, " ") and len(text) <= _MAX_INSPECTED_CHARACTERS and (rows := _split_flat_table(text)):
        return Sheet(rows, range(1, len(rows) + 1), is_text=True, separator=" ", comment_lines=comment_lines)

    prefix = text[:_MAX_INSPECTED_CHARACTERS]
    unquoted_lines = _ATOMIC_FIELD.sub("x", prefix).split("\n")[:_MAX_INSPECTED_ROWS]
    may_split_numbers = False
    if separator is None:
        separator = _infer_separator([line for line in unquoted_lines if line.strip()])
        may_split_numbers = _may_split_numbers(prefix, separator)
    if separator == _ALIGNMENT_SEPARATOR:
        separator = "\t"
        text = re.sub(r"[ \t]{2,}", separator, re.sub(r"^[ \t]+", "", text, flags=re.M))
    elif separator == " ":
        text = "\n".join([line.strip() for line in text.replace("\t", " ").split("\n")])

    fields, line_numbers = _split_fields(text, separator)
    comment_fields: list[str] = []
    if leading_comments:
        comment_fields = leading_comments[1].strip().split(None if separator == " " else separator)
    return Sheet(
        fields,
        line_numbers,
        is_text=True,
        separator=separator,
        comment_fields=comment_fields,
        comment_lines=comment_lines,
        may_split_numbers=may_split_numbers,
        text=original_text if may_split_numbers else "",
    )


def _split_flat_table(text: str) -> list[list[str]] | None:
    """Split a printed R ftable or pandas crosstab with several row variables, or return None for other text.

    Its first line names the column variable and its levels. The second names the row variables, and so gives the
    offsets of the label columns, in which repeated labels are blank. The result has one row per line.
    """
    lines = text.split("\n")
    indices = [index for index, line in enumerate(lines) if line.strip()]
    if len(indices) < 4 or re.search('[\t;|,"]', text):
        return None
    column_levels = lines[indices[0]].split()[1:]
    row_variables = list(re.finditer(r"\S+", lines[indices[1]]))
    if len(column_levels) < 2 or len(row_variables) < 2 or any(is_numeral(name[0]) for name in row_variables):
        return None
    offsets = [name.start() for name in row_variables]
    rows: list[list[str]] = [[] for _ in lines]
    rows[indices[1]] = [*(name[0] for name in row_variables), *column_levels]
    for index in indices[2:]:
        label_text, *counts = lines[index].rsplit(maxsplit=len(column_levels))
        row_labels = [label_text[start:end].strip() for start, end in zip(offsets, [*offsets[1:], None])]
        is_aligned = " ".join(row_labels).split() == label_text.split() and row_labels[-1]
        if not is_aligned or len(counts) < len(column_levels) or not all(map(is_numeral, counts)):
            return None
        rows[index] = row_labels + counts
    return rows if any(not rows[index][0] for index in indices[2:]) else None


def _may_split_numbers(text: str, separator: str) -> bool:
    """Return whether `separator` occurs between digits, unless R's quotes or an indented header mark row names."""
    if re.search(r'^"\d+"', text, re.M):
        return False
    if separator == " ":
        return bool(re.search(r"\d \d{3}", text)) and not re.match(r"\s*^ +\S.*\n\S", text, re.M)
    return separator == "," and bool(re.search(r"\d,\d", text))


def _reject_binary_or_truncated_text(text: str) -> None:
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line_number} holds a NUL character. Save the file as UTF-8 text.")
    if notice := _TRUNCATION_NOTICE.search(text, max(0, len(text) - _FOOTER_LENGTH)):
        line_number = text.count("\n", 0, notice.start()) + 1
        raise InputError(
            f"line {line_number} says that rows are omitted. Save the whole table as CSV, or delete this line."
        )


def _remove_comments(text: str) -> tuple[str, list[int]]:
    """Blank out comments, code fences and rules. Return the text and the numbers of the comment lines."""
    if not any(marker in text for marker in ("#", "```", "---", "===")):
        return text, []
    comment_lines = [
        line_number for line_number, line in enumerate(text.split("\n"), 1) if "#" in line and _IGNORED_LINE.match(line)
    ]
    return _TRAILING_COMMENT.sub("", _IGNORED_LINE.sub("", text)), comment_lines


def _split_fields(text: str, separator: str) -> tuple[list[tuple[str, ...]], list[int]]:
    """Return the CSV rows of `text` and the first line number of each. Raise InputError for an unclosed quote."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    line_numbers = []
    line_number = 1
    try:
        for row in reader:
            rows.append(tuple(row))  # the garbage collector stops tracking a tuple of strings
            spans_lines = reader.line_num > line_number
            if spans_lines and re.search(rf"{re.escape(separator)} *[-+]?[\d.]+\n", "\0".join(row)):
                raise InputError(f"line {line_number}: a quote joins this line to line {reader.line_num}. Close it.")
            line_numbers.append(line_number)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line_number} cannot be split into fields ({error}). Is a quote left open?") from None
    if text.count('"') % 2 and rows and rows[-1] and "\n" in rows[-1][-1]:
        raise InputError(f"line {line_numbers[-1]}: a quote is never closed")
    return rows, line_numbers


def _infer_separator(lines: Sequence[str]) -> str:
    """Return the first of tab, semicolon, bar and comma that most `lines` contain, or else a whitespace separator.

    A title may contain any character, so only the lines with digits are used if they are at least half of all.
    """
    body_lines = lines[1:]
    lines_with_digits = [line for line in lines if re.search(r"\d", line)]
    if 2 * len(lines_with_digits) >= len(lines):
        lines = lines_with_digits
    for separator in "\t;|,":
        has_separator = [separator in line.strip(" ").rstrip(separator) for line in lines]
        is_tie = 2 * sum(has_separator) == len(lines) > 0
        if 2 * sum(has_separator) > len(lines) or (is_tie and has_separator[-1]):
            return separator

    word_counts = {len(line.split()) for line in body_lines}
    aligned_field_counts = {len(re.split(r"[ \t]{2,}", line.strip())) for line in body_lines}
    if len(aligned_field_counts) == 1 and aligned_field_counts != {1} and len(word_counts) > 1:
        return _ALIGNMENT_SEPARATOR
    multiword_lines = [line for line in lines if len(line.split()) > 1]
    numeric_ending_count = sum(is_numeral(line.split()[-1]) for line in multiword_lines)
    is_rectangular = len(multiword_lines) == len(lines) and len(word_counts) == 1
    if multiword_lines and (2 * numeric_ending_count >= len(lines) or is_rectangular):
        return " "
    for separator in "\t;":
        if any(line.endswith(separator) for line in lines):
            return separator
    return ","


def _read_workbook(path: Path, sheet_name: str | None) -> Sheet:
    openpyxl = import_optional("openpyxl", "reading a workbook")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            return _select_worksheet(openpyxl, file, sheet_name)
        except InputError:
            raise
        except Exception as error:  # openpyxl propagates the exceptions of its zip and XML readers
            raise InputError(f"the file is not a valid xlsx workbook: {error}") from None


def _select_worksheet(openpyxl: ModuleType, file: IO[bytes], sheet_name: str | None) -> Sheet:
    """Read the sheet `sheet_name`. The default is the first visible sheet with a table, or else with any row."""
    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_MEGABYTES * 10**6:
        raise InputError(f"the unpacked workbook is over the limit of {MAX_MEGABYTES} MB")
    worksheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    if sheet_name:
        candidates = [worksheet for worksheet in worksheets if worksheet.title.lower() == sheet_name.lower()]
        if not candidates:
            titles = [worksheet.title for worksheet in worksheets]
            raise InputError(f"there is no sheet '{sheet_name}'. {format_suggestion(sheet_name, titles)}")
    else:
        candidates = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    fallback_sheet = Sheet([], [])
    for worksheet in candidates:
        sheet = _read_worksheet(openpyxl, file, worksheet)
        if _has_table(sheet.rows):
            return sheet
        if not fallback_sheet.rows:
            fallback_sheet = sheet
    return fallback_sheet


def _read_worksheet(openpyxl: ModuleType, file: IO[bytes], worksheet: Any) -> Sheet:
    """Read the stored values, with `UNCOMPUTED_FORMULA` for each formula that has none."""
    # XlsxWriter stores 0 for every formula, and requests a recalculation on loading.
    has_placeholders = b'fullCalcOnLoad="1"' in zipfile.ZipFile(file).read("xl/workbook.xml")
    worksheet.reset_dimensions()  # some programs write incorrect dimensions
    rows: list[list[str]] = []
    unset_coordinates = set()
    cell_count = 0
    has_text_numerals = False
    for row in worksheet.iter_rows():
        for cell in row:
            if cell.data_type == "s":
                has_text_numerals |= bool(_AMBIGUOUS_NUMERAL.fullmatch(format_cell(cell.value)))
            is_unset = cell.value is None or (has_placeholders and cell.value == 0)
            if is_unset and cell.data_type == "n" and hasattr(cell, "coordinate"):
                unset_coordinates.add(cell.coordinate)
        rows.append([format_cell(cell.value) for cell in row])
        cell_count += len(row)
        if cell_count > MAX_CELLS:
            raise InputError(f"the sheet is over the limit of {MAX_CELLS:,} cells")
    if unset_coordinates:
        formula_sheet = openpyxl.load_workbook(file, read_only=True)[worksheet.title]
        formula_sheet.reset_dimensions()
        for cell in chain.from_iterable(formula_sheet.iter_rows()):
            if cell.data_type == "f" and cell.coordinate in unset_coordinates:
                rows[cell.row - 1][cell.column - 1] = UNCOMPUTED_FORMULA
    return Sheet(rows, range(1, len(rows) + 1), separator="\t" if has_text_numerals else None)


def _has_table(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the rows have several numbers or mostly repeated cells, unlike a sheet of notes."""
    cells = list(filter(str.strip, chain.from_iterable(rows[:_MAX_INSPECTED_ROWS])))
    return sum(map(is_numeral, cells)) > 1 or 2 * len(set(cells)) < len(cells)
