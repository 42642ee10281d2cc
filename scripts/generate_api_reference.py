"""Write docs/api.md from the signatures and NumPy-style docstrings of the public API.

python scripts/generate_api_reference.py
"""

from pathlib import Path

import griffe

import homotopy_ml as hml
from homotopy_ml.models.base import Model

ROOT = Path(__file__).resolve().parent.parent
OUTPUT_PATH = ROOT / "docs" / "api.md"
HEADER = """# API reference

`python scripts/generate_api_reference.py` generates this page from the docstrings.
[Python](python.md) is an overview."""
# The classes of returned objects, which are not exported.
RESULT_CLASSES = [
    "likelihood.result.DegreeResult",
    "likelihood.critical_set.CriticalSet",
    "likelihood.critical_points.DataCriticalSet",
    "likelihood.euler.EulerResult",
    "likelihood.horn.pair.HornResult",
    "certification.certificate.CheckResult",
    "fitting.result.FitResult",
    "solver.result.SolveResult",
    "persistence.run_record.Run",
    "persistence.run_record.Runs",
]
TABLE_HEADINGS = {"parameters": "parameter", "attributes": "attribute", "returns": "returns", "raises": "raises"}


def format_cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def format_table(heading, entries):
    lines = [f"| {heading} | description |", "|---|---|"]
    for entry in entries:
        label = getattr(entry, "name", None) or entry.annotation
        lines.append(f"| `{format_cell(label)}` | {format_cell(entry.description)} |")
    return "\n".join(lines)


def format_docstring(docstring):
    """Return the paragraphs of Markdown for a docstring."""
    paragraphs = []
    for section in docstring.parse("numpy", warnings=False):
        kind = section.kind.value
        if kind == "text":
            paragraphs.append(section.value.strip())
        elif kind == "examples":
            for part_kind, text in section.value:
                paragraphs.append(f"```pycon\n{text}\n\n```" if part_kind.value == "examples" else text)
        elif kind in TABLE_HEADINGS:
            paragraphs.append(format_table(TABLE_HEADINGS[kind], section.value))
        else:
            paragraphs.append(section.value.description)
    return paragraphs


def resolve_default(default, module):
    """Replace the name of a constant by its value."""
    if isinstance(default, griffe.ExprName):
        return module[default.name].value
    return default


def format_properties(class_):
    rows = []
    for name, member in class_.members.items():
        if "property" in member.labels and member.docstring and not name.startswith("_"):
            rows.append(f"| `{name}` | {format_cell(member.docstring.value)} |")
    if not rows:
        return []
    return ["\n".join(["| property | description |", "|---|---|", *rows])]


def format_signature(name, function):
    parameters = []
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        kind = parameter.kind
        if kind is griffe.ParameterKind.keyword_only and not any(text.startswith("*") for text in parameters):
            parameters.append("*")
        prefix = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}.get(kind, "")
        text = f"{prefix}{parameter.name}: {parameter.annotation}"
        if parameter.default is not None and not prefix:
            text += f" = {resolve_default(parameter.default, function.module)}"
        parameters.append(text)
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    signature = f"{name}({', '.join(parameters)}){returns}"
    if len(signature) > 100:
        signature = "\n".join([f"{name}(", *(f"    {text}," for text in parameters), f"){returns}"])
    return f"```python\n{signature}\n```"


def format_function(name, function, heading):
    return [f"{heading} {name}", format_signature(name, function), *format_docstring(function.docstring)]


def format_class(name, class_, is_exported):
    paragraphs = [f"### {name}"]
    if is_exported and "__init__" in class_.all_members:
        paragraphs.append(format_signature(name, class_.all_members["__init__"]))
    paragraphs += format_docstring(class_.docstring)
    if issubclass(getattr(hml, name, object), Model):
        return paragraphs  # the methods of a model are the solver's interface
    paragraphs += format_properties(class_)
    for member_name, member in class_.members.items():
        if member.is_function and member.docstring and not member_name.startswith("_"):
            paragraphs += format_function(f"{name}.{member_name}", member, "####")
    return paragraphs


def get_definition(package, public_object):
    """Return Griffe's description of an object, from the module that defines it."""
    module_path = public_object.__module__.removeprefix("homotopy_ml.")
    return package[f"{module_path}.{public_object.__name__}"]


def generate_reference():
    package = griffe.load("homotopy_ml", search_paths=[ROOT])
    exported = {name: getattr(hml, name) for name in hml.__all__}
    exported |= {f"catalogue.{name}": getattr(hml.catalogue, name) for name in hml.catalogue.__all__}
    functions = []
    classes = []
    for name, public_object in sorted(exported.items()):
        if isinstance(public_object, type):
            classes += format_class(name, get_definition(package, public_object), is_exported=True)
        elif callable(public_object):
            functions += format_function(name, get_definition(package, public_object), "###")
    results = []
    for path in RESULT_CLASSES:
        results += format_class(package[path].name, package[path], is_exported=False)
    return "\n\n".join([HEADER, "## Functions", *functions, "## Classes", *classes, "## Results", *results]) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_reference(), "utf-8")
