"""Each package imports only from the packages before it, through any form of import."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import homotopy_ml

PACKAGE = "homotopy_ml"
ROOT = Path(homotopy_ml.__file__).parent
LAYERS = [
    "version",
    "array_types",
    "errors",
    "extras",
    "storage",
    "documents",
    "summaries",
    "algebra",
    "system_formats",
    "arithmetic",
    "runtime",
    "groebner",
    "certification",
    "tracking",
    "start_systems",
    "monodromy",
    "solver",
    "models",
    "likelihood",
    "data",
    "fitting",
    "catalogue",
    "persistence",
    "report",
    "__init__",
    "cli",
    "__main__",
]
# A model is algebra alone, so that it loads without Numba.
FORBIDDEN = {"models": LAYERS[LAYERS.index("arithmetic") : LAYERS.index("models")]}


def find_imported_modules(source, package):
    """Return the absolute names in import statements at any depth, and in calls that import by name."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and re.search(r"(import_module|__import__)$", ast.unparse(node.func)):
            names.append(resolve_import_argument(node.args[0], package))
    return names


def resolve_import_argument(argument, package):
    """Return the name that a call imports. A computed name can be any module, unless it starts with `__name__`."""
    if isinstance(argument, ast.Constant):
        return resolve_name(argument.value, package)
    if ast.unparse(argument).startswith("f'{__name__}."):
        return package
    return PACKAGE


def find_imported_layers(source, package):
    """Return the imported layers. The top-level package exports all of them, so it counts as `__init__`."""
    layers = set()
    for name in find_imported_modules(source, package):
        root, _, remainder = name.partition(".")
        layer = remainder.partition(".")[0]
        if root == PACKAGE:
            layers.add(layer if layer in LAYERS else "__init__")
    return layers


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import homotopy_ml.catalogue.literature", "catalogue"),
        ("import numpy, homotopy_ml.catalogue as c", "catalogue"),
        ("from homotopy_ml import errors, catalogue", "catalogue"),
        ("from homotopy_ml.catalogue.literature import *", "catalogue"),
        ("from ...catalogue import literature", "catalogue"),
        ("from ... import catalogue", "catalogue"),
        ("def f():\n    from homotopy_ml.catalogue import published", "catalogue"),
        ("importlib.import_module('homotopy_ml.catalogue')", "catalogue"),
        ("__import__('homotopy_ml.catalogue')", "catalogue"),
        ("import_module(name)", "__init__"),
        ("import homotopy_ml as hml", "__init__"),
        ("from homotopy_ml import load_model", "__init__"),
    ],
)
def test_each_form_of_import_is_detected(source, expected):
    assert expected in find_imported_layers(source, "homotopy_ml.fitting.general")


def test_imports_go_one_way():
    violations = []
    for path in sorted([*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]):
        parts = path.relative_to(ROOT).with_suffix("").parts
        layer = parts[0]
        if layer == "extras":  # it imports optional third-party packages by name
            continue
        allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - set(FORBIDDEN.get(layer, ()))
        imported = find_imported_layers(path.read_text("utf-8"), ".".join([PACKAGE, *parts[:-1]]))
        violations += [f"{path.relative_to(ROOT)} imports {name}" for name in sorted(imported - allowed)]
    assert violations == []
