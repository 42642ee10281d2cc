"""Reject data that have two readings which fit the model and differ, and name the option that selects each.

If an option changes the shape of the table, `select_reading` reads the data under it to decide whether it fits. A
summary row or a column of weights leaves the fit possible, so its reader calls `make_ambiguity_error` directly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from homotopy_ml.array_types import NumericArray
from homotopy_ml.data.locations import Location
from homotopy_ml.data.options import DataOptions
from homotopy_ml.errors import InputError

Data = TypeVar("Data")


class AmbiguityError(InputError):
    """The data have several readings, and the options select none of them."""


class Choice(NamedTuple):
    """A value of a field of `DataOptions`, and a phrase such as "if it is data" that says when it is correct."""

    option: str
    value: Any
    condition: str

    def __str__(self) -> str:
        flag = self.option.replace("_", "-")
        if isinstance(self.value, bool):
            argument = f"--{flag}" if self.value else f"--no-{flag}"
        else:
            argument = f"--{flag} {self.value!r}"
        return f"{argument} ({self.option}={self.value!r}) {self.condition}"


class Ambiguity(NamedTuple):
    """A part of the input that the inferred reading treats as `default` does, and `alternatives` treat differently."""

    location: Location
    cause: str
    default: Choice
    alternatives: Sequence[Choice]


@dataclass(frozen=True)
class Reading(Generic[Data]):
    """One interpretation of a data set that fits the model.

    Attributes
    ----------
    statistics
        The numbers on which the fit depends. Two readings are equivalent if these are equal.
    is_confirmed
        Whether the input has correct totals, which show that its fields were split correctly.
    """

    data: Data
    statistics: NumericArray
    is_confirmed: bool = False


def make_ambiguity_error(location: Location, cause: str, *choices: Choice) -> AmbiguityError:
    """Return the error that states `cause`, and lists the options that resolve it."""
    return AmbiguityError(f"{location}: {cause}. Specify {', or '.join(map(str, choices))}.")


def make_row_error(location: Location, cause: str) -> AmbiguityError:
    """Return the error for the row at `location`, which may be data or a summary of other rows."""
    skip = Choice("skip_rows", location.row, "if the row is a summary")
    return make_ambiguity_error(location, cause, skip, Choice("keep_rows", location.row, "if it is data"))


def select_reading(
    read: Callable[[DataOptions], Reading[Data]], options: DataOptions, ambiguity: Ambiguity | None
) -> Data:
    """Return the data of `read(options)`. Raise if an alternative to it also fits the model, and gives other data.

    An alternative is never selected, even if only it fits: the data may instead be of the wrong shape.
    """
    try:
        reading = read(options)
    except InputError as error:
        if ambiguity and (choices := _find_fitting_choices(read, options, ambiguity, None)):
            hint = make_ambiguity_error(ambiguity.location, ambiguity.cause, *choices)
            raise InputError(f"{str(error).removesuffix('.')}. See {hint}") from None
        raise
    if ambiguity is None or reading.is_confirmed:
        return reading.data
    if choices := _find_fitting_choices(read, options, ambiguity, reading.statistics):
        raise make_ambiguity_error(ambiguity.location, ambiguity.cause, *choices, ambiguity.default)
    return reading.data


def _find_fitting_choices(
    read: Callable[[DataOptions], Reading[Data]],
    options: DataOptions,
    ambiguity: Ambiguity,
    default_statistics: NumericArray | None,
) -> list[Choice]:
    """Return the alternatives under which the data fit the model and differ from `default_statistics`."""
    choices = []
    for choice in ambiguity.alternatives:
        try:
            statistics = read(replace(options, **{choice.option: choice.value})).statistics
        except AmbiguityError:
            choices.append(choice)  # it has several readings itself, so it cannot be excluded
        except InputError:
            continue
        else:
            if default_statistics is None or not np.array_equal(statistics, default_statistics):
                choices.append(choice)
    return choices
