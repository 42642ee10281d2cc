"""Patterns that match several catalogue names: ranges such as `rank:3,3..8,2`, families and wildcards."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from itertools import product
from math import prod

from homotopy_ml.catalogue.arguments import parse_integer
from homotopy_ml.catalogue.names import normalize_name
from homotopy_ml.errors import InputError

MAX_EXPANDED_NAMES = 10_000
_RANGE_PATTERN = re.compile(r"([0-9]+)\.\.([0-9]+)")
# A file path may contain ".." too, but it has a slash, or no colon except after a drive letter.
_NAME_PATTERN = re.compile(r"[\w-]{2,}:[^/\\]*")


def has_range(pattern: str) -> bool:
    """Return whether `pattern` is a catalogue name that contains a range such as 3..8."""
    normalized_pattern = normalize_name(pattern)
    return bool(_NAME_PATTERN.fullmatch(normalized_pattern) and _RANGE_PATTERN.search(normalized_pattern))


def expand_ranges(pattern: str) -> list[str]:
    """Return the names in the Cartesian product of the ranges in `pattern`. The last range varies fastest.

    >>> expand_ranges("rank:3,3..4,1..2")
    ['rank:3,3,1', 'rank:3,3,2', 'rank:3,4,1', 'rank:3,4,2']
    """
    if not has_range(pattern):
        return [pattern]
    tokens = _RANGE_PATTERN.split(normalize_name(pattern))  # literal, first, last, literal, first, last, ..., literal
    *literals, suffix = tokens[::3]
    ranges = [range(parse_integer(first), parse_integer(last) + 1) for first, last in zip(tokens[1::3], tokens[2::3])]
    name_count = prod(map(len, ranges))
    if name_count == 0:
        raise InputError(f"'{pattern:.200}' has an empty range. Write the smaller number first, as in 3..8")
    if name_count > MAX_EXPANDED_NAMES:
        raise InputError(f"'{pattern:.200}' is over the limit of {MAX_EXPANDED_NAMES:,} models")
    names = []
    for values in product(*ranges):
        names.append("".join(f"{literal}{value}" for literal, value in zip(literals, values)) + suffix)
    return names


def build_name_matcher(patterns: Iterable[str]) -> Callable[[object], bool]:
    """Return a predicate that tests whether a name matches one of `patterns`. With no patterns, every name matches."""
    expanded_patterns = {normalize_name(name) for pattern in patterns for name in expand_ranges(pattern)}
    wildcard_patterns = [pattern for pattern in expanded_patterns if "*" in pattern or "?" in pattern]

    def is_match(candidate: object) -> bool:
        if not expanded_patterns:
            return True
        name = normalize_name(str(candidate))
        family = name.partition(":")[0]
        if name in expanded_patterns or family in expanded_patterns:
            return True
        return any(fnmatchcase(name, pattern) for pattern in wildcard_patterns)

    return is_match
