"""Export a system as a script for HomotopyContinuation.jl or Macaulay2."""

import re

from homotopy_ml.algebra.equation_set import EquationSet
from homotopy_ml.algebra.polynomial import has_real_coefficients
from homotopy_ml.algebra.printing import ProgramPrinter
from homotopy_ml.system_formats.text_export import NameTable, eliminate_denominators, format_with_definitions

# Julia's keywords, and the names that the script itself uses.
_JULIA_RESERVED_WORDS = (
    "baremodule begin break catch const continue do else elseif end export false finally for function global if "
    "import in isa let local macro module quote return struct true try using where while "
    "im F result solve monodromy_solve println System Expression HomotopyContinuation Base Core Main"
)
# Macaulay2 protects thousands of words, so a name must be one letter or end in a digit. The lookahead excludes the
# protected words of that form and the names that the script uses.
_VALID_MACAULAY2_NAME = re.compile(r"(?!(?:[RI]|atan2|expm1|utf8|ii0)$)[A-Za-z](?:[A-Za-z0-9]*[0-9])?")


def _is_valid_julia_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)) and name not in _JULIA_RESERVED_WORDS.split()


def format_julia(system: EquationSet) -> str:
    """Return a script that calls `monodromy_solve` if `system` has parameters, and otherwise `solve`."""
    if system.data:
        solver_name = "monodromy_solve"
    else:
        solver_name = "solve"
        system = eliminate_denominators(system)  # unlike monodromy, the start systems need polynomial equations
    name_table = NameTable(_is_valid_julia_name, system)
    definitions, equation_texts = format_with_definitions(system.equations, name_table, ProgramPrinter("im", "//"))
    keyword_arguments = f"variables = [{name_table.join_names(system.unknowns)}]"
    if system.data:
        keyword_arguments += f", parameters = [{name_table.join_names(system.data)}]"
    lines = [
        *(f"# {note}" for note in name_table.describe_renamings()),
        "using HomotopyContinuation",
        f"@var {name_table.join_names([*system.unknowns, *system.data], ' ')}",
        *(f"{name} = {text}" for name, text in definitions),
        "F = System(Expression[",
        *(f"    {text}," for text in equation_texts),
        f"]; {keyword_arguments})",
        f"result = {solver_name}(F)",
        "println(result)",
    ]
    return "\n".join(lines) + "\n"


def format_macaulay2(system: EquationSet) -> str:
    """Return a script that prints the dimension and degree of the ideal.

    With real coefficients, the parameters are in the coefficient field. Otherwise they are variables of the ring.
    """
    system = eliminate_denominators(system)
    name_table = NameTable(_VALID_MACAULAY2_NAME.fullmatch, system)
    definitions, equation_texts = format_with_definitions(system.equations, name_table, ProgramPrinter("ii0", "/"))
    ring_variables = list(system.unknowns)
    if not has_real_coefficients(system.equations):
        field = "(toField(QQ[ii0]/(ii0^2 + 1)))"
        ring_variables += system.data
    elif system.data:
        field = f"(frac(QQ[{name_table.join_names(system.data)}]))"
    else:
        field = "QQ"
    lines = [
        *(f"-- {note}" for note in name_table.describe_renamings()),
        f"R = {field}[{name_table.join_names(ring_variables)}];",
        *(f"{name} = {text};" for name, text in definitions),
        "I = ideal matrix(R, {{",
        ",\n".join(f"    {text}" for text in equation_texts),
        "}});",
        'print("dimension " | toString dim I | ", degree " | toString degree I)',
    ]
    return "\n".join(lines) + "\n"
