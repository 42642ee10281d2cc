"""Format tables as plain text, CSV, Markdown and LaTeX. Cells are escaped, so that text is never read as markup."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.summaries import pad_columns

# The header followed by the data rows.
Rows = Sequence[Sequence[object]]

# The special characters that LaTeX does not escape with a backslash.
_LATEX_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_MIN_COLUMN_WIDTH = 3


def _format_cell(cell: object) -> str:
    """Return the cell as a single line of printable characters."""
    if cell is None:
        return ""
    text = f"{cell:.2f}" if isinstance(cell, float) else str(cell)
    return "".join(character if character.isprintable() else " " for character in text)


def _flag_numeric_columns(rows: Rows) -> list[bool]:
    return [any(isinstance(cell, int | float) for cell in column) for column in zip(*rows)]


def _pad_cells(rows: Rows, escape: Callable[[str], str] = str) -> list[list[str]]:
    """Format and escape each cell, and pad it to the width of its column. Numeric columns are right-aligned."""
    text_rows = [[escape(_format_cell(cell)) for cell in row] for row in rows]
    return pad_columns(text_rows, _flag_numeric_columns(rows), _MIN_COLUMN_WIDTH)


def _format_text(rows: Rows) -> str:
    return "\n".join("  ".join(row).rstrip() for row in _pad_cells(rows))


def _convert_csv_cell(cell: object) -> object:
    if isinstance(cell, str):
        # A leading apostrophe prevents a spreadsheet from evaluating the text as a formula.
        return re.sub(r"^(?=\s*[-=+@])", "'", _format_cell(cell))
    return round(cell, 4) if isinstance(cell, float) else cell


def _format_csv(rows: Rows) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_convert_csv_cell, row) for row in rows)
    return output.getvalue().removesuffix("\n")


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def _format_markdown(rows: Rows) -> str:
    header, *body = _pad_cells(rows, _escape_markdown)
    delimiter_row = [
        "-" * (len(title) - 1) + (":" if is_numeric else "-")
        for title, is_numeric in zip(header, _flag_numeric_columns(rows))
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, delimiter_row, *body))


def _escape_latex_character(match: re.Match[str]) -> str:
    character = match[0]
    if character in _LATEX_COMMANDS:
        return f"\\{_LATEX_COMMANDS[character]}{{}}"
    return f"\\{character}"


def _escape_greek_letter(match: re.Match[str]) -> str:
    """Return the letter as a command in math mode, because pdfLaTeX fails on Greek letters in text."""
    from homotopy_ml.algebra.printing import LatexPrinter

    return f"${LatexPrinter().format_name(match[0]).strip('{}')}$"


def _escape_latex(text: str) -> str:
    text = re.sub(r"[\\~^<>|&%$#_{}]", _escape_latex_character, text)
    text = re.sub("[α-ξπρσ-ωΓΔΘΛΞΠΣΥΦΨΩ]", _escape_greek_letter, text)
    # LaTeX would parse a leading [ or * as an argument of the \\ that ends the previous row.
    return re.sub(r"^(?=\s*[\[*])", "{}", text)


def _format_latex(rows: Rows) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in _pad_cells(rows, _escape_latex))
    alignments = "".join("r" if is_numeric else "l" for is_numeric in _flag_numeric_columns(rows))
    return "\n".join([rf"\begin{{tabular}}{{{alignments}}}", header, r"\hline", *body, r"\end{tabular}"])


_FORMATTERS = {"text": _format_text, "csv": _format_csv, "markdown": _format_markdown, "latex": _format_latex}


def format_table(
    columns: Sequence[str],
    records: Sequence[Mapping[str, object]],
    format_name: str = "text",
    valid_columns: Sequence[str] = (),
) -> str:
    """Return a table with one row per record. If `valid_columns` is given, any other column raises InputError."""
    if format_name not in _FORMATTERS:
        raise InputError(f"unknown format {format_name!r:.40}. {format_suggestion(str(format_name), _FORMATTERS)}")
    for column in columns:
        if valid_columns and column not in valid_columns:
            raise InputError(f"unknown column {column!r:.40}. {format_suggestion(str(column), valid_columns)}")
    body = [[record.get(column) for column in columns] for record in records]
    return _FORMATTERS[format_name]([columns, *body])
