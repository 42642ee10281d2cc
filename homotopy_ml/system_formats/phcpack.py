"""PHCpack's format: the numbers of polynomials and unknowns, polynomials that end in semicolons, and then free text."""

import re
from collections.abc import Sequence
from decimal import Context, Decimal

from homotopy_ml.algebra.ambiguous_names import NameOccurrences
from homotopy_ml.algebra.equation_set import EquationSet, assemble_equation_set
from homotopy_ml.algebra.expression import SYMBOL, Expr, Graph, Rational, compute_height
from homotopy_ml.algebra.parser import SourceSpan, build_syntax_error, parse_expression
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.errors import InputError
from homotopy_ml.system_formats.text_export import NameTable, eliminate_denominators, format_terms, reject_parameters

PHCPACK_HEADER = re.compile(r"\s*(?P<polynomial_count>[0-9]{1,9})(?:[ \t]+(?P<unknown_count>[0-9]{1,9}))?[ \t]*\r?\n")
_TERMINATED_POLYNOMIAL = re.compile(r"\s*+([-+*/^().\w\s]++);")
_VALID_NAME = re.compile(r"(?![eEiI])[A-Za-z]\w{0,60}", re.ASCII)
# A rational number below this height is written exactly, and any other as a decimal.
_MAX_EXACT_HEIGHT = 10**9
# The precision of PHCpack's quad-double arithmetic.
_SIGNIFICANT_DIGITS = 64
_DECIMAL_CONTEXT = Context(prec=_SIGNIFICANT_DIGITS)


def parse_phcpack(text: str) -> EquationSet:
    """Parse a system. As in PHCpack, the unknowns are in order of first occurrence, and i is the imaginary unit."""
    header = PHCPACK_HEADER.match(text)
    if not header:
        raise InputError("the first line of a PHCpack file must be the number of polynomials")
    polynomial_count = int(header["polynomial_count"])
    unknown_count = int(header["unknown_count"] or polynomial_count)
    graph = Graph()

    def resolve_name(name: str) -> Expr:
        return graph.make_complex(1j) if name in ("i", "I") else graph.make_symbol(name)

    equations: list[Expr] = []
    start = header.end()
    while len(equations) < polynomial_count:
        end = text.find(";", start)
        if end < 0:
            raise InputError(
                f"read as PHCpack's format, the first line declares {polynomial_count} polynomials, "
                f"but only {len(equations)} end in a semicolon"
            )
        equations.append(parse_expression(text, graph, span=SourceSpan(start, end), resolve_name=resolve_name))
        start = end + 1
    unknowns = [node for node in graph.nodes.values() if node.op == SYMBOL]
    if equations and len(unknowns) != unknown_count:
        names = ", ".join(symbol.value for symbol in unknowns[:20])
        raise InputError(
            f"the first line declares {unknown_count} unknowns, but there are {len(unknowns)}: {names}. In PHCpack's "
            "format i is the imaginary unit, and a second number on the first line counts the unknowns."
        )
    _reject_additional_polynomial(text, start, unknowns)
    return assemble_equation_set(equations, unknowns)


def _reject_additional_polynomial(text: str, start: int, unknowns: Sequence[Expr]) -> None:
    """Raise InputError if the free text at `start` begins with a polynomial in `unknowns`, which would be ignored."""
    polynomial = _TERMINATED_POLYNOMIAL.match(text, start)
    if not polynomial:
        return
    names = set(NameOccurrences(polynomial[1]).spans) - {"i", "I"}
    if names and names <= {symbol.value for symbol in unknowns}:
        cause = "this polynomial is beyond the count on the first line. Correct the count, or delete the polynomial"
        raise build_syntax_error(text, polynomial.start(1), cause)


def _format_real(value: Rational) -> str:
    if compute_height(value) < _MAX_EXACT_HEIGHT:
        return str(value)
    decimal = _DECIMAL_CONTEXT.divide(Decimal(value.numerator), Decimal(value.denominator))
    return re.sub(r"0*E", "0E", f"{decimal:.{_SIGNIFICANT_DIGITS - 1}E}")  # the mantissa keeps one trailing zero


def _format_complex(value: ExactComplex) -> str:
    real, imag = value
    if not imag:
        return _format_real(real)
    return f"({_format_real(real)} + {_format_real(imag)}*i)".replace("+ -", "- ")


def format_phcpack(system: EquationSet) -> str:
    reject_parameters(system, "PHCpack")
    system = eliminate_denominators(system)
    name_table = NameTable(_VALID_NAME.fullmatch, system)
    names = [name_table.names[symbol] for symbol in system.unknowns]
    polynomials = expand_polynomials(system.equations, system.unknowns)
    term_lists = [format_terms(polynomial, names, _format_complex) or ["0"] for polynomial in polynomials]
    # PHCpack orders the unknowns by first occurrence, so leading terms that cancel fix the order.
    term_lists[0] = [f"+{name} -{name}" for name in names] + term_lists[0]
    header = str(len(polynomials))
    if len(names) != len(polynomials):
        header += f" {len(names)}"
    lines = [header]
    lines += [f" {' '.join(terms).removeprefix('+')};" for terms in term_lists]
    lines += [f"\n{note}" for note in name_table.describe_renamings()]
    return "\n".join(lines) + "\n"
