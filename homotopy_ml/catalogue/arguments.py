"""The argument types of catalogue names. Their syntax has no spaces or brackets, so names need no shell quoting."""

import re
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from homotopy_ml.errors import InputError, format_suggestion

MAX_INTEGER_ARGUMENT = 10_000
# Longer numerals are rejected before conversion, since `int` raises ValueError for very long ones.
_MAX_NUMERAL_LENGTH = 18


def parse_integer(text: str) -> int:
    """Return the value of a decimal numeral from 0 to MAX_INTEGER_ARGUMENT."""
    if not re.fullmatch("[0-9]+", text):
        hint = ". A range makes a sweep, which is not one model" if ".." in text else ""
        raise InputError(f"'{text:.40}' is not a nonnegative integer{hint}")
    if len(text) > _MAX_NUMERAL_LENGTH or int(text) > MAX_INTEGER_ARGUMENT:
        raise InputError(f"{text:.40} is over the limit of {MAX_INTEGER_ARGUMENT:,}")
    return int(text)


class IntegerTuple(tuple[int, ...]):
    """Integers that are separated by x, such as the table shape `4x4x2`."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(map(parse_integer, re.split("[x×]", text)))

    def __str__(self) -> str:
        return "x".join(map(str, self))


class VariableSet(tuple[int, ...]):
    """A sorted set of variables: one digit each as in `123`, or with hyphens as in `1-2-10` and `10-`."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        if not re.fullmatch("[1-9]+|([1-9][0-9]*-)+([1-9][0-9]*)?", text):
            raise InputError(f"'{text:.40}' is not a set of variables, such as 123 or 1-2-10. They are numbered from 1")
        numerals = text.rstrip("-").split("-") if "-" in text else list(text)
        variables = sorted(map(parse_integer, numerals))
        if len(set(variables)) < len(variables):
            raise InputError(f"'{text:.40}' has a variable twice. Past 9, write hyphens, as in 1-11 or 11-")
        return cls(variables)

    def __str__(self) -> str:
        if self[-1] <= 9:
            return "".join(map(str, self))
        if len(self) == 1:
            return f"{self[0]}-"
        return "-".join(map(str, self))


class ColourClass(tuple[VariableSet, ...]):
    """Nodes such as `1=2`, or edges such as `14=23`, that share a parameter."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        members = cls(sorted(map(VariableSet.from_text, text.split("="))))
        member_sizes = {len(member) for member in members}
        if member_sizes not in ({1}, {2}):
            raise InputError(f"'{text:.40}' is neither nodes, such as 1=2, nor edges, such as 14=23")
        return members

    def __str__(self) -> str:
        return "=".join(map(str, self))


class MixedEdge(NamedTuple):
    """A directed edge `1to2`, a bidirected edge `1bi2`, or an undirected edge `1-2`."""

    source: int
    kind: str
    target: int

    @classmethod
    def from_text(cls, text: str) -> "MixedEdge":
        match = re.fullmatch("(?P<source>[1-9][0-9]*)(?P<kind>to|bi|-)(?P<target>[1-9][0-9]*)", text)
        if not match or match["source"] == match["target"]:
            raise InputError(f"'{text:.40}' is not an edge between two nodes, such as 1to2, 1bi2 or 1-2")
        return cls(parse_integer(match["source"]), match["kind"], parse_integer(match["target"]))

    def __str__(self) -> str:
        return f"{self.source}{self.kind}{self.target}"


def parse_argument(annotation: Any, text: str) -> Any:
    """Parse `text` as the type that the `annotation` of a family's parameter names."""
    if get_origin(annotation) is Literal:
        choices = get_args(annotation)
        if text not in choices:
            raise InputError(f"unknown choice '{text:.40}'. {format_suggestion(text, choices)}")
        return text
    if annotation is int:
        return parse_integer(text)
    return annotation.from_text(text)
