"""The registry of model families. A family builds its model from text, as a user would, and has no stored degree.

A family is a public function of one of the modules below whose return annotation is `Model`. Its Python name and its
parameter names are its catalogue name and options, and its docstring is the description that users see.
"""

import inspect
from collections.abc import Callable

from homotopy_ml.catalogue.families import (
    discrete,
    distance,
    examples,
    gaussian,
    geometric,
    random_effects,
    toric,
    trees,
)
from homotopy_ml.models.base import Model


def _collect_families() -> dict[str, Callable[..., Model]]:
    families = {}
    for module in (discrete, toric, geometric, gaussian, random_effects, trees, distance, examples):
        for name, member in vars(module).items():
            is_public_function = inspect.isfunction(member) and not name.startswith("_")
            if is_public_function and member.__annotations__.get("return") is Model:
                families[name.replace("_", "-")] = member
    return families


FAMILIES = _collect_families()
