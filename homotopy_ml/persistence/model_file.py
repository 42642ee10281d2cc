"""Read and write model files, in TOML."""

import inspect
import json
import os
import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from homotopy_ml import catalogue
from homotopy_ml.documents import read_document
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.models.base import Model
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.registry import MODEL_CLASSES
from homotopy_ml.storage import prefix_errors_with_path

MAX_MEGABYTES = 20
# A dotted key of over 100 parts. tomllib's time and memory are quadratic in the number of parts.
_LONG_DOTTED_KEY = re.compile(r"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""", re.MULTILINE)


def load_model(source: str | os.PathLike[str]) -> Model:
    """Load a model from a TOML file or from the catalogue.

    Parameters
    ----------
    source : str or os.PathLike
        The path of a model file, or a catalogue name such as "rank:4,4,2". A string is a path if it has an alphabetic
        suffix or a directory, or if that file exists.

    Returns
    -------
    Model
        An instance of the class that the file's key `kind` or the catalogue family selects.

    Raises
    ------
    InputError
        If the file cannot be read, the name is unknown, or the definition is invalid.

    Examples
    --------
    >>> load_model("independence:2,3")
    independence:2,3: 2 x 3 probabilities; parameters a1, b1, b2
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a catalogue name or the path of a model file, not {source!r:.60}")
    path = Path(source)
    has_path_syntax = path.suffix[1:].isalpha() or len(path.parts) > 1
    if isinstance(source, str) and not has_path_syntax and not os.path.isfile(source):  # noqa: PTH113, it never raises
        return catalogue.build(source)
    with prefix_errors_with_path(path):
        return build_model_from_definition(_read_definition(path))


def read_model_name(source: str) -> str:
    """Return the key `name` of a model file without building the model, or "" if the key or the file is missing."""
    path = Path(source)
    try:
        if not path.is_file():  # a pipe can be read only once
            return ""
        definition = _read_definition(path)
    except (InputError, OSError):
        return ""
    return next((str(value) for key, value in definition.items() if key.strip().lower() == "name"), "")


def _read_definition(path: Path) -> dict[str, Any]:
    return read_document(path, _parse_toml, "TOML", MAX_MEGABYTES)


def _parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML with floats as exact decimals."""
    if match := _LONG_DOTTED_KEY.search(text):
        line_number = text.count("\n", 0, match.start()) + 1
        raise ValueError(f"the key on line {line_number} is nested too deeply")
    return tomllib.loads(text, parse_float=_parse_decimal)


def _parse_decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ValueError(f"the exponent of {text:.40} is too large") from None


def resolve_model(source: str | os.PathLike[str] | Model, dual: bool) -> Model:
    """Load `source` unless it is a model. With `dual`, return the dual model, which requires a Gaussian model."""
    model = source if isinstance(source, Model) else load_model(source)
    if not dual:
        return model
    if not isinstance(model, GaussianModel):
        raise InputError("--dual is for Gaussian models")
    return model.dual()


def build_model_from_definition(definition: Mapping[str, Any]) -> Model:
    """Build a model from the case-insensitive keys of its file: `kind` and the arguments of its constructor."""
    arguments = {key.strip().lower(): value for key, value in definition.items()}
    if len(arguments) < len(definition):
        raise InputError("a key is given twice, in different letter case")
    if "kind" not in arguments:
        contents = f"It has {', '.join(map(repr, list(arguments)[:5]))}." if arguments else "The file is empty."
        raise InputError(f"the key 'kind' is missing. {contents} Begin with a line such as: kind = \"discrete\"")
    kind = str(arguments.pop("kind")).strip().lower()
    if kind not in MODEL_CLASSES:
        raise InputError(f"unknown kind '{kind:.60}'. {format_suggestion(kind, MODEL_CLASSES)}")
    parameters = inspect.signature(MODEL_CLASSES[kind]).parameters
    for key in arguments:
        if key not in parameters:
            raise InputError(f"unknown key '{key:.60}' for kind '{kind}'. {format_suggestion(key, parameters)}")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"a model of kind '{kind}' needs the key '{key}'")
    return MODEL_CLASSES[kind](**arguments)


def format_model_file(definition: Mapping[str, Any]) -> str:
    """Return the text of the model file for `definition`."""
    return "\n".join(f"{key} = {_to_toml(value)}" for key, value in definition.items())


def _to_toml(value: object) -> str:
    """Format a TOML value. Strings and integers are as in JSON. Other scalars, such as dates, become strings."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_to_toml(str(key))} = {_to_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_to_toml, value))}]"
    text = json.dumps(value if isinstance(value, int) else str(value), ensure_ascii=False)
    return text.replace("\x7f", r"\u007f")  # TOML, unlike JSON, requires DEL to be escaped
