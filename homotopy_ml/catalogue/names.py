"""Parsing of catalogue names such as `rank:4,4,2` and `segre:3,3,generic`, and construction of their models."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from math import prod
from typing import Any

from homotopy_ml.catalogue.arguments import IntegerTuple, parse_argument
from homotopy_ml.catalogue.families import FAMILIES
from homotopy_ml.catalogue.families.builders import check_arguments, generate_generic_numbers
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.models.base import Model
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.toric import ToricModel

MAX_ARGUMENTS = 600
# The types of the options that apply to a kind of model, and so to all of its families.
_KIND_OPTION_TYPES = {"dual": bool, "generic": bool, "scaling": IntegerTuple, "weights": IntegerTuple, "draw": int}
# Variadic parameters that accept zero arguments: a tree with no inner edge is a star.
_OPTIONAL_VARIADIC_PARAMETERS = ("clades", "splits")


@dataclass(frozen=True)
class CatalogueName:
    """A parsed catalogue name. `str` gives its canonical spelling."""

    family: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def __str__(self) -> str:
        tokens = [str(argument) for argument in self.arguments]
        tokens += [key if value is True else f"{key}={value}" for key, value in sorted(self.options.items())]
        return _format_name(self.family, tokens)


def _format_name(family: str, tokens: Sequence[str]) -> str:
    return f"{family}:{','.join(tokens)}" if tokens else family


def _get_positional_parameters(family: str) -> list[inspect.Parameter]:
    parameters = inspect.signature(FAMILIES[family]).parameters.values()
    return [parameter for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]


def _get_option_types(family: str) -> dict[str, Any]:
    parameters = inspect.signature(FAMILIES[family]).parameters.values()
    return {
        parameter.name: parameter.annotation for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY
    }


def usage(family: str) -> str:
    """Return the syntax of the names of a family.

    Parameters
    ----------
    family : str
        A key of `FAMILIES`.

    Returns
    -------
    str
        The family and its argument names. A variadic argument ends in "...". Options are not listed.

    Examples
    --------
    >>> usage("hierarchical")
    'hierarchical:levels,facets...'
    """
    if family not in FAMILIES:
        raise InputError(f"'{family:.200}' is not a catalogue family. {format_suggestion(family, FAMILIES)}")
    tokens = []
    for parameter in _get_positional_parameters(family):
        is_variadic = parameter.kind is parameter.VAR_POSITIONAL
        tokens.append(f"{parameter.name}..." if is_variadic else parameter.name)
    return _format_name(family, tokens)


def list_family_options(family: str) -> list[str]:
    """Return the options in the signature of `family`, without those that apply to its whole kind of model."""
    return list(_get_option_types(family))


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without whitespace, and with hyphens for underscores."""
    return re.sub(r"\s", "", name).lower().replace("_", "-")


def parse_name(name: str) -> CatalogueName:
    """Parse `name`. The values of its arguments are validated only when the model is built."""
    family, _, argument_text = normalize_name(name).partition(":")
    if family not in FAMILIES:
        if get_close_matches(family, FAMILIES, n=1):
            hint = format_suggestion(family, FAMILIES)
        else:
            hint = "The command 'catalogue list' gives the names."
        raise InputError(f"'{name:.200}' is neither a file nor a catalogue name. {hint}")
    tokens = argument_text.split(",") if argument_text else []
    try:
        return _parse_tokens(family, tokens)
    except InputError as error:
        raise InputError(f"'{name:.200}' must have the form {usage(family)}: {error}") from None


def _parse_tokens(family: str, tokens: Sequence[str]) -> CatalogueName:
    """Parse the comma-separated `tokens` of a name: its positional arguments, followed by its options."""
    if len(tokens) > MAX_ARGUMENTS:
        raise InputError(f"it is over the limit of {MAX_ARGUMENTS} arguments")
    parameters = _get_positional_parameters(family)
    is_variadic = bool(parameters) and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL
    required_count = len(parameters)
    if is_variadic and parameters[-1].name in _OPTIONAL_VARIADIC_PARAMETERS:
        required_count -= 1
    argument_tokens, options = _split_options(tokens, required_count, _get_option_types(family) | _KIND_OPTION_TYPES)
    argument_count = len(argument_tokens)
    if argument_count < required_count or (argument_count > required_count and not is_variadic):
        noun = "argument" if argument_count == 1 else "arguments"
        raise InputError(f"it has {argument_count} {noun}")
    arguments = []
    for index, token in enumerate(argument_tokens):
        parameter = parameters[min(index, len(parameters) - 1)]
        arguments.append(parse_argument(parameter.annotation, token))
    return CatalogueName(family, tuple(arguments), options)


def _split_options(
    tokens: Sequence[str], required_count: int, option_types: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """Return the positional tokens, and the options that are parsed from the trailing tokens."""
    argument_tokens = list(tokens)
    options: dict[str, Any] = {}
    while argument_tokens and argument_tokens[-1][:1].isalpha():
        key, separator, value = argument_tokens[-1].partition("=")
        if key not in option_types:
            if len(argument_tokens) <= required_count:
                break  # a required argument may start with a letter, as "jc" does
            raise InputError(f"unknown option '{key:.40}'. {format_suggestion(key, option_types)}")
        is_flag = option_types[key] is bool
        has_value = bool(separator)
        if key in options or has_value == is_flag:
            raise InputError(f"give the option {key} once, with {'no' if is_flag else 'a'} value")
        options[key] = True if is_flag else parse_argument(option_types[key], value)
        argument_tokens.pop()
    return argument_tokens, options


def build(name: str) -> Model:
    """Build the model with a catalogue name.

    Parameters
    ----------
    name : str
        A family, a colon, and comma-separated arguments and options. Letter case and whitespace are ignored.

    Returns
    -------
    Model
        A new model, whose `name` is the canonical spelling of `name`.

    Raises
    ------
    InputError
        If the family is unknown, an argument or option is invalid, or the model exceeds a size limit.

    Examples
    --------
    >>> build("hierarchical:4x4x2,12,13,23").shape
    (4, 4, 2)
    """
    parsed_name = parse_name(name)
    family_option_names = list_family_options(parsed_name.family)
    family_options = {key: value for key, value in parsed_name.options.items() if key in family_option_names}
    kind_options = {key: value for key, value in parsed_name.options.items() if key not in family_option_names}
    try:
        model = FAMILIES[parsed_name.family](*parsed_name.arguments, **family_options)
        if kind_options:
            model = _apply_kind_options(model, kind_options, draw=parsed_name.options.get("draw", 0))
    except InputError as error:
        raise InputError(f"{name:.200}: {error}") from None
    model.name = str(parsed_name)
    return model


def _apply_kind_options(model: Model, options: Mapping[str, Any], draw: int) -> Model:
    """Return the dual of a Gaussian model, a toric model with a scaling, or a distance model with weights."""
    if isinstance(model, ToricModel):
        return _set_cell_coefficients(model, "scaling", prod(model.shape), options, draw)
    if isinstance(model, DistanceModel):
        return _set_cell_coefficients(model, "weights", prod(model.point_table.shape), options, draw)
    unsupported_options = set(options)
    if isinstance(model, GaussianModel):
        unsupported_options.discard("dual")
        if not unsupported_options:
            return model.dual()
    raise InputError(f"this family has no option {min(unsupported_options)}")


def _set_cell_coefficients(model: Model, key: str, cell_count: int, options: Mapping[str, Any], draw: int) -> Model:
    """Return a copy of `model` whose constructor argument `key` is `options[key]`, or else generic numbers."""
    is_valid = set(options) in ({key}, {"generic"}, {"generic", "draw"})
    check_arguments(is_valid, f"either {key}=... or generic, if any option")
    arguments = model.definition
    del arguments["kind"]
    if key in options:
        arguments[key] = options[key]
    else:
        # A separate stream keeps these numbers independent of the generic coefficients in the model's equations.
        arguments[key] = list(islice(generate_generic_numbers(draw, stream=key), cell_count))
    return type(model)(**arguments)
