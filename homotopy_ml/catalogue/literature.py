"""ML degrees from the literature. They are for comparison only: no solver layer may import this module."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class PublishedDegree(NamedTuple):
    """A degree from the literature.

    Attributes
    ----------
    name : str
        The catalogue name of the model.
    value : int
        The published degree.
    table : str
        The identifier of the group of values that it belongs to.
    source : str
        The citation. Theorem numbers may be unchecked, whatever the value of `checked`.
    checked : str
        "value seen" or "formula seen" if that was compared with the source, "paper seen" if only the paper's title
        and number were, and otherwise "unchecked".
    note : str
        A warning if computation does not confirm the value, and otherwise empty.
    """

    name: str
    value: int
    table: str
    source: str
    checked: str
    note: str


@cache
def _load_published_degrees() -> list[PublishedDegree]:
    text = files(__package__).joinpath("published.csv").read_text("utf-8")
    _header, *rows = csv.reader(text.splitlines())
    return [PublishedDegree(name, int(value), *other_fields) for name, value, *other_fields in rows]


def published() -> dict[str, PublishedDegree]:
    """Return the published degrees.

    Returns
    -------
    dict of str to PublishedDegree
        A new dictionary, keyed by catalogue name.

    Examples
    --------
    >>> published()["rank:3,3,2"].value
    10
    """
    return {entry.name: entry for entry in _load_published_degrees()}
