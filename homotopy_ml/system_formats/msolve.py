"""msolve's format: a line of unknowns, a line with the characteristic, and comma-separated expanded polynomials."""

import re
from math import lcm

from flint import fmpz

from homotopy_ml.algebra.equation_set import EquationSet, assemble_equation_set
from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.algebra.parser import NAME_PATTERN, SourceSpan, build_syntax_error, normalize_name, parse_expression
from homotopy_ml.algebra.polynomial import Polynomial, expand_polynomials
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.errors import InputError
from homotopy_ml.system_formats.text_export import NameTable, eliminate_denominators, format_terms, reject_parameters

MSOLVE_HEADER = re.compile(
    rf"\s*(?P<unknowns>{NAME_PATTERN}(?:[ \t]*,[ \t]*{NAME_PATTERN})*)[ \t,]*\r?\n"
    r"\s*(?P<characteristic>[0-9]{1,40})[ \t]*\r?\n"
)
_POLYNOMIAL = re.compile(r"(?:[^,\[]+|\[[^]]*\]?)++")  # up to a comma that is not in an index
_MISSING_COMMA = re.compile(r"[\w)\]][ \t\r]*\n\s*(?=[\w(])")
_VALID_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)


def parse_msolve(text: str) -> EquationSet:
    """Parse a system. Parentheses and repeated monomials, which msolve itself misreads, have their usual meaning."""
    header = MSOLVE_HEADER.match(text)
    if not header:
        raise InputError("an msolve file must begin with a line of unknowns and a line with the characteristic")
    characteristic = header["characteristic"]
    if int(characteristic) != 0:
        raise InputError(f"characteristic {characteristic} is not supported: roots are found over the complex numbers")
    if missing_comma := _MISSING_COMMA.search(text, header.end()):
        cause = "expected ',' or an operator between this line and the one above"
        raise build_syntax_error(text, missing_comma.end(), cause)
    graph = Graph()
    unknowns = [graph.make_symbol(normalize_name(name)) for name in re.findall(NAME_PATTERN, header["unknowns"])]

    def resolve_name(name: str) -> Expr:
        symbol = graph.make_symbol(name)
        if symbol not in unknowns:
            raise InputError(f"{name} is not among the unknowns on the first line")
        return symbol

    spans = [SourceSpan(*match.span()) for match in _POLYNOMIAL.finditer(text, header.end()) if match[0].strip()]
    equations = [parse_expression(text, graph, span=span, resolve_name=resolve_name) for span in spans]
    return assemble_equation_set(equations, unknowns)


def _format_polynomial(polynomial: Polynomial, names: list[str]) -> str:
    """Format `polynomial` times the least common denominator of its coefficients."""
    if any(imag for _, imag in polynomial.coefficients):
        raise InputError("msolve's format has no complex coefficients")
    common_denominator = lcm(*(real.denominator for real, _ in polynomial.coefficients))

    def format_coefficient(coefficient: ExactComplex) -> str:
        real, _ = coefficient
        return str(fmpz(int(real * common_denominator)))

    return "".join(format_terms(polynomial, names, format_coefficient)).removeprefix("+")


def format_msolve(system: EquationSet) -> str:
    reject_parameters(system, "msolve")
    system = eliminate_denominators(system)
    name_table = NameTable(_VALID_NAME.fullmatch, system)
    names = [name_table.names[symbol] for symbol in system.unknowns]
    polynomials = expand_polynomials(system.equations, system.unknowns)
    polynomial_texts = [_format_polynomial(polynomial, names) for polynomial in polynomials if len(polynomial)]
    return f"{','.join(names)}\n0\n" + ",\n".join(polynomial_texts or ["0"]) + "\n"
