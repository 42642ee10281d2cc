"""A user-defined system of equations: the input of `solve` and the content of a system file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from homotopy_ml.algebra.ambiguous_names import locate_offset
from homotopy_ml.algebra.ambiguous_systems import find_ambiguities, find_markup
from homotopy_ml.algebra.conversion import to_equation, to_expression
from homotopy_ml.algebra.expression import (
    RATIONAL,
    SYMBOL,
    Expr,
    Graph,
    copy_into_graph,
    evaluate_in_ring,
    find_denominators,
    find_symbols,
)
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.natural_sort import compute_natural_sort_key
from homotopy_ml.algebra.parser import SourceSpan, build_syntax_error, parse_equation
from homotopy_ml.algebra.polynomial import build_exact_constant, expand_polynomials
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.errors import InputError, format_suggestion

MAX_UNKNOWNS = 1_000

# `repr` truncates a system to this many equations, and each equation to this many characters.
_MAX_DISPLAYED_EQUATIONS = 10
_MAX_DISPLAYED_LENGTH = 100

_LEADING_SIGN = re.compile(r"(?P<indent>[ \t]*)[-+−–](?P<space>[ \t]?)")
_LEADING_WHITESPACE = re.compile(r"\s*(?=\S)")
# Brackets, separators and line breaks. The first two alternatives consume a line break that continues the equation:
# one after an operator, and one before a binary operator.
_DELIMITER = re.compile(r"[-+*/^=−–·×]\s*(?=\n)\s*|\n\s*(?=[*/^=·×])|(?P<line_break>\n(?:\s*\n)?)|[][(),;]")


@dataclass(frozen=True, eq=False, repr=False)
class EquationSet:
    """A system of rational equations, as `read_system` returns it and `solve` accepts it.

    Attributes
    ----------
    unknowns : Sequence[Expr]
        The symbols to solve for. `variables` lists their names.
    equations : Sequence[Expr]
        The expressions that are zero at a solution.
    poles : Sequence[Expr]
        Every nonconstant denominator in the input, including those that cancel. None may be zero at a solution.
    data : Sequence[Expr]
        The symbols of the parameters. `parameters` lists their names.
    unchecked_text : str or None
        The source text of a system whose unknowns are not declared. `to_equation_set` checks it for ambiguous
        notation once the variables and parameters are known.
    """

    unknowns: Sequence[Expr]
    equations: Sequence[Expr]
    poles: Sequence[Expr] = ()
    data: Sequence[Expr] = ()
    unchecked_text: str | None = None

    @property
    def graph(self) -> Graph:
        return self.equations[0].graph

    @property
    def variables(self) -> list[str]:
        """The names of the unknowns."""
        return [symbol.value for symbol in self.unknowns]

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters."""
        return [symbol.value for symbol in self.data]

    def parse_parameter_values(self, values: Any) -> list[ExactComplex]:
        """Convert `values`, a mapping by name or a list in the order of `parameters`, to exact numbers."""
        names = self.parameters
        if isinstance(values, set | frozenset) and len(names) > 1:
            raise InputError(f"a set has no order: give the values of {', '.join(names)} as a list or a mapping")
        if hasattr(values, "keys"):
            ordered_values = _order_values_by_name(values, names)
        elif isinstance(values, Iterable) and not isinstance(values, str):
            ordered_values = list(values)
        else:
            ordered_values = [values]
        if len(ordered_values) != len(names):
            raise InputError(f"expected {len(names)} values, for {', '.join(names)}, not {len(ordered_values)}")
        return [_parse_parameter_value(name, value) for name, value in zip(names, ordered_values)]

    def substitute_exact_values(self, exact_values: Sequence[ExactComplex]) -> EquationSet:
        """Return this system in a new graph, with `exact_values` substituted for the parameters."""
        # Copying the reciprocals into the new graph preserves the denominators that cancel in the equations.
        reciprocals = [pole**-1 for pole in self.poles]
        unknowns, equations, _ = specialize_expressions(
            [self.unknowns, self.equations, reciprocals], self.data, exact_values
        )
        return assemble_equation_set(equations, unknowns)

    def substitute_parameters(self, values: Any) -> EquationSet:
        """Return this system with `values`, a mapping by name or a list, substituted for the parameters."""
        return self.substitute_exact_values(self.parse_parameter_values(values))

    def __repr__(self) -> str:
        equation_count = len(self.equations)
        noun = "equations" if equation_count > 1 else "equation"
        heading = f"{equation_count:,} {noun} in {', '.join(self.variables)}"
        if self.data:
            heading += f", with parameters {', '.join(self.parameters)}"
        lines = [heading]
        for text in as_text(self.equations[:_MAX_DISPLAYED_EQUATIONS]):
            ellipsis = " ..." if len(text) > _MAX_DISPLAYED_LENGTH else ""
            lines.append(f"  {text[:_MAX_DISPLAYED_LENGTH]}{ellipsis} = 0")
        if equation_count > _MAX_DISPLAYED_EQUATIONS:
            lines.append("  ...")
        return "\n".join(lines)


def _order_values_by_name(values: Mapping[Any, Any], names: Sequence[str]) -> list[Any]:
    """Return the value for each of `names`. Whitespace in the keys of `values` is ignored."""
    values_by_name = {"".join(str(name).split()): value for name, value in values.items()}
    if len(values_by_name) < len(values):
        raise InputError("a parameter is given more than one value")
    if unexpected_names := [name for name in values_by_name if name not in names]:
        raise InputError(f"unknown parameter {unexpected_names[0]!r}. {format_suggestion(unexpected_names[0], names)}")
    if missing_names := [name for name in names if name not in values_by_name]:
        raise InputError(f"no value is given for {', '.join(missing_names)}")
    return [values_by_name[name] for name in names]


def _parse_parameter_value(name: str, value: Any) -> ExactComplex:
    graph = Graph()
    try:
        expression = to_expression(value, graph)
        if find_symbols([expression]):
            raise InputError(f"{value!s:.40} is not a number")
        RandomPoint().evaluate_expressions([expression])  # raises on a complex denominator that is zero
    except (InputError, ZeroDivisionError) as error:
        raise InputError(f"the value of {name}: {str(error) or 'division by zero'}") from None
    if expression.op == RATIONAL:
        return expression.value, 0
    constant_polynomial = expand_polynomials([expression], [graph.make_symbol("x")])[0]
    return constant_polynomial.coefficients[0] if len(constant_polynomial) else (0, 0)


def specialize_expressions(
    expression_lists: Sequence[Sequence[Expr]], data: Sequence[Expr], values: Sequence[ExactComplex]
) -> list[list[Expr]]:
    """Copy `expression_lists` into one new graph, with `values` substituted for the symbols in `data`."""
    graph = Graph()
    assignments = {symbol: build_exact_constant(value, graph) for symbol, value in zip(data, values)}
    try:
        return [evaluate_in_ring(expressions, graph.copy_leaf, assignments) for expressions in expression_lists]
    except InputError as error:
        raise InputError(f"with these values of the parameters: {error}") from None


def mask_comments(text: str, comment_prefix: str) -> str:
    """Replace line comments by spaces, which preserves the offsets in `text`."""
    return re.sub(f"{comment_prefix}.*", lambda comment: " " * len(comment[0]), text)


def _is_continuation_line(text: str, equation_start: int, line_start: int, has_semicolon_terminators: bool) -> bool:
    """Return whether the line at `line_start` begins with a sign and continues the equation at `equation_start`.

    It does if semicolons terminate the equations, or if a space follows the sign and the line is indented further than
    the equation's first line.
    """
    sign = _LEADING_SIGN.match(text, line_start)
    if not sign:
        return False
    leading_whitespace = _LEADING_WHITESPACE.match(text, equation_start, line_start)
    if not leading_whitespace:
        return False
    if has_semicolon_terminators:
        return True
    equation_indent = leading_whitespace[0].rpartition("\n")[2]
    return bool(sign["space"]) and len(sign["indent"]) > len(equation_indent)


def _iterate_equation_spans(text: str) -> Iterator[SourceSpan]:
    """Split `text` at semicolons, and at line breaks and commas outside parentheses and brackets."""
    has_semicolon_terminators = len(re.findall(r";[ \t]*$", text, re.MULTILINE)) > 1
    nesting_depth = 0
    equation_start = 0
    for delimiter in _DELIMITER.finditer(text):
        if delimiter[0] in ("(", "["):
            nesting_depth += 1
        elif delimiter[0] in (")", "]"):
            nesting_depth -= 1
        if delimiter[0] == ",":
            # A decimal comma stays in the equation, so that the parser reports it.
            is_decimal_comma = re.fullmatch(r"\d,\d", text[delimiter.start() - 1 : delimiter.end() + 1])
            ends_equation = nesting_depth <= 0 and not is_decimal_comma
        elif delimiter["line_break"] and nesting_depth <= 0:
            line_start = delimiter.start() + 1
            ends_equation = not _is_continuation_line(text, equation_start, line_start, has_semicolon_terminators)
        else:
            ends_equation = delimiter[0] == ";"
        if ends_equation:
            if text[equation_start : delimiter.start()].strip():
                yield SourceSpan(equation_start, delimiter.start())
            nesting_depth = 0
            equation_start = delimiter.end()
    if text[equation_start:].strip():
        yield SourceSpan(equation_start, len(text))


def _strip_markup(text: str) -> str:
    """Mask the comments, and the brackets around the entire text, with which other programs print a list."""
    text = mask_comments(text, "#")
    content = text.strip()
    if content[:1] + content[-1:] in ("[]", "{}"):
        return re.sub(r"[\[{]", " ", text.rstrip()[:-1], count=1)
    return text


def _parse_equations(text: str, graph: Graph) -> list[Expr]:
    text = _strip_markup(text)
    equation_spans = list(_iterate_equation_spans(text))
    if markup := next(find_markup(text, equation_spans), None):
        raise build_syntax_error(text, markup.offset, markup.cause)
    return [parse_equation(text, graph, span) for span in equation_spans]


def parse_text_system(text: str) -> EquationSet:
    """Parse a system in the plain text format. `to_equation_set` may still declare its variables and parameters."""
    return replace(assemble_equation_set(_parse_equations(text, Graph())), unchecked_text=text)


def to_equation_set(source: Any, variables: Any = None, parameters: Any = None) -> EquationSet:
    """Convert text, a list of texts or expressions, or another EquationSet to a system in a new graph."""
    if isinstance(source, EquationSet):
        system = _copy_equation_set(source, variables, parameters)
        unchecked_source: str | list[Any] | None = source.unchecked_text
    elif isinstance(source, Mapping | bytes):
        raise InputError(f"expected equations as text or a list, not {type(source).__name__}")
    elif isinstance(source, str):
        system = assemble_equation_set(_parse_equations(source, Graph()), variables, parameters)
        unchecked_source = source
    else:
        is_collection = isinstance(source, Iterable) or getattr(source, "is_Matrix", False)
        unchecked_source = list(source) if is_collection else [source]
        system = assemble_equation_set(_convert_entries(unchecked_source, Graph()), variables, parameters)
    if unchecked_source is not None:
        _reject_ambiguities(unchecked_source, system, are_unknowns_declared=variables is not None)
    return system


def _copy_equation_set(source: EquationSet, variables: Any, parameters: Any) -> EquationSet:
    """Copy `source` into a new graph. `variables` and `parameters` override its own, unless they are None."""
    graph = Graph()
    # This preserves the symbols and denominators that cancel in the equations.
    copy_into_graph(graph, [*source.unknowns, *source.data, *(pole**-1 for pole in source.poles)])
    data = _parse_symbols("parameters", source.data if parameters is None else parameters, graph)
    if variables is None:
        variables = [
            symbol for symbol in copy_into_graph(graph, [*source.unknowns, *source.data]) if symbol not in data
        ]
    return assemble_equation_set(copy_into_graph(graph, source.equations), variables, data)


def _convert_entries(entries: Sequence[Any], graph: Graph) -> list[Expr]:
    """Convert a list of texts and expressions to equations. A text may contain several equations."""
    equations = []
    for entry_number, entry in enumerate(entries, 1):
        try:
            if isinstance(entry, str):
                # For a text without equations, `to_equation` raises the error.
                equations += _parse_equations(entry, graph) or [to_equation(entry, graph)]
            elif isinstance(entry, Expr):
                equations += copy_into_graph(graph, [entry])
            else:
                equations.append(to_equation(entry, graph))
        except InputError as error:
            raise InputError(f"equation {entry_number}: {error}") from None
    return equations


def _reject_ambiguities(source: str | Sequence[Any], system: EquationSet, are_unknowns_declared: bool) -> None:
    """Raise InputError if the `source` text of `system`, or a text among its entries, has another likely reading."""
    entries = [source] if isinstance(source, str) else source
    texts = [_strip_markup(entry) if isinstance(entry, str) else "" for entry in entries]
    joined_text = ";".join(texts)
    equation_spans = list(_iterate_equation_spans(joined_text))
    excess_equation_count = len(system.equations) - len(system.unknowns)
    ambiguities = find_ambiguities(
        joined_text, equation_spans, system.variables, excess_equation_count, are_unknowns_declared
    )
    if ambiguity := next(ambiguities, None):
        index, offset = locate_offset(texts, ambiguity.offset)
        error = build_syntax_error(texts[index], offset, ambiguity.cause)
        raise error if isinstance(source, str) else InputError(f"equation {index + 1}: {error}")


def assemble_equation_set(equations: Sequence[Expr], variables: Any = None, parameters: Any = None) -> EquationSet:
    """Validate `equations` with the declared `variables` and `parameters`, and return the system.

    Every symbol and denominator in the equations' graph counts, even if it cancels. Without `variables`, the unknowns
    are all symbols other than the parameters, in natural order.
    """
    if not equations:
        raise InputError("there are no equations")
    graph = equations[0].graph
    symbols = [node for node in graph.nodes.values() if node.op == SYMBOL]
    data = _parse_symbols("parameters", () if parameters is None else parameters, graph)
    for parameter in data:
        if parameter not in symbols:
            hint = format_suggestion(parameter.value, (symbol.value for symbol in symbols))
            raise InputError(f"the parameter {parameter.value} is not in the equations. {hint}")
    if variables is None:
        unknowns = [symbol for symbol in symbols if symbol not in data]
        unknowns.sort(key=lambda symbol: compute_natural_sort_key(symbol.value))
    else:
        unknowns = _parse_symbols("variables", variables, graph)
    _validate_unknowns(unknowns, data, symbols)
    poles = find_denominators(list(graph.nodes.values()))
    try:
        RandomPoint().evaluate_expressions([pole**-1 for pole in poles])
    except ZeroDivisionError:
        raise InputError("a denominator is identically zero") from None
    nonconstant_poles = [pole for pole in poles if find_symbols([pole])]
    return EquationSet(unknowns, equations, nonconstant_poles, data)


def _validate_unknowns(unknowns: Sequence[Expr], data: Sequence[Expr], symbols: Sequence[Expr]) -> None:
    """Check that each of `symbols` is in exactly one of `unknowns` and `data`, and check the number of unknowns."""
    if conflicting_names := [symbol.value for symbol in unknowns if symbol in data]:
        raise InputError(f"{conflicting_names[0]} is both a variable and a parameter")
    declared_symbols = {*unknowns, *data}
    if undeclared_names := [symbol.value for symbol in symbols if symbol not in declared_symbols]:
        raise InputError(f"{undeclared_names[0]} is in the equations but is not one of the variables")
    if not unknowns:
        raise InputError("the equations have no unknowns")
    if len(unknowns) > MAX_UNKNOWNS:
        raise InputError(f"{len(unknowns):,} unknowns are over the limit of {MAX_UNKNOWNS:,}")


def _parse_symbols(argument_name: str, names: Any, graph: Graph) -> list[Expr]:
    """Convert `names` (one symbol, a list, or text with commas or spaces between names) to distinct symbols."""
    if isinstance(names, str):
        names = re.findall(r"(?:[^\s,\[]|\[[^]]*\]?)+", names)
    elif not isinstance(names, Iterable):
        names = [names]
    symbols = []
    for name in names:
        try:
            symbol = copy_into_graph(graph, [name])[0] if isinstance(name, Expr) else to_expression(name, graph)
        except InputError:
            symbol = None
        if symbol is None or symbol.op != SYMBOL:
            raise InputError(f"{argument_name} must be names, not {name!r:.40}")
        if symbol in symbols:
            raise InputError(f"{symbol.value} is listed twice in the {argument_name}")
        symbols.append(symbol)
    return symbols
