"""The exceptions of the package. A failed path is reported as data and does not raise."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class HomotopyError(Exception):
    """Base class of every exception that the package raises deliberately."""


class InputError(HomotopyError, ValueError):
    """A model, file or option is invalid. The message names the cause and its location.

    Examples
    --------
    >>> issubclass(InputError, ValueError)
    True
    """


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the choice closest to the unknown `name`, or lists all if none is close."""
    valid_names = list(choices)
    close_matches = get_close_matches(name.lower(), valid_names, n=1)
    if close_matches:
        return f"Did you mean '{close_matches[0]}'?"
    return f"The choices are {', '.join(valid_names)}."


def validate_method(method: str, choices: Collection[str], qualifier: str = "") -> None:
    """Raise InputError unless `method` is in `choices`. `qualifier` follows the method's name in the message."""
    if method not in choices:
        raise InputError(f"unknown method '{method!s:.40}'{qualifier}. {format_suggestion(str(method), choices)}")
