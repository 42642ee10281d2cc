"""The text layout that the summaries of all results share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

# The label in a summary for each key of the `endings` of a result.
_ENDING_LABELS = {
    "regular": "regular",
    "repeat": "repeats",
    "singular": "singular",
    "component": "on components",
    "infinity": "at infinity",
    "pole": "at poles",
    "elsewhere": "off the other equations",
    "spare": "not needed",
    "failed": "failed",
    "failure": "failed",
}


def format_summary(title: str, rows: Iterable[tuple[str, object]], label_width: int) -> str:
    """Return `title`, and an indented line for each pair of a label and a value in `rows`."""
    return "\n".join([title, *(f"  {label:<{label_width}} {value}" for label, value in rows)])


def pad_columns(rows: Sequence[Sequence[str]], is_right_aligned: Sequence[bool], min_width: int = 0) -> list[list[str]]:
    """Pad each cell to the width of its column. A row may have fewer cells than `is_right_aligned` has entries."""
    widths = [max(min_width, *map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    justifiers = [str.rjust if is_right else str.ljust for is_right in is_right_aligned]
    return [[justify(text, width) for text, width, justify in zip(row, widths, justifiers)] for row in rows]


def format_endings(endings: Mapping[str, int], **custom_labels: str) -> str:
    """List the nonzero path counts in the order of `endings`. `custom_labels` replace the labels of those keys."""
    labels = _ENDING_LABELS | custom_labels
    return ", ".join(f"{path_count:,} {labels[key]}" for key, path_count in endings.items() if path_count)
