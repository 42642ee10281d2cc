"""The natural order of names and labels, in which runs of digits compare by value."""

import re
from typing import Any


def compute_natural_sort_key(name: str) -> list[Any]:
    """Return a sort key that orders x2 before x10."""
    segments = re.split(r"(\d+)", name)  # the digit runs are at the odd indices
    return [(len(segment), segment) if index % 2 else segment for index, segment in enumerate(segments)]
