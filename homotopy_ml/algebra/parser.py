"""Parse text into expressions by the shunting-yard algorithm. The text is never evaluated as code."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from homotopy_ml.algebra.expression import RATIONAL, Expr, Graph
from homotopy_ml.errors import InputError

# Limits on one expression: its characters, its pending operators, and the digits or decimal exponent of a number.
MAX_LENGTH = 5_000_000
MAX_NESTING = 2_000
MAX_DIGITS = 4_000

# An error message quotes this many characters on each side of the error.
_EXCERPT_RADIUS = 40

_SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NAME_PATTERN = rf"[^\W\d{_SUPERSCRIPT_DIGITS}][^\W{_SUPERSCRIPT_DIGITS}]*(?:\[\s*\w+(?:\s*,\s*\w+)*\s*\])*"
NUMBER_PATTERN = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    | (?P<number>{NUMBER_PATTERN})
    | (?P<superscript>[⁻⁺]?[{_SUPERSCRIPT_DIGITS}]+)
    | (?P<name>{NAME_PATTERN})
    | (?P<operator>\*\*|[-+*/^()−–·⋅×∗÷])
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_EQUALS_SIGN = re.compile("==?")
_OPENING_PARENTHESIS = re.compile(r"\s*\(")
_ASCII_TRANSLATION = str.maketrans("−–⁻⁺·⋅×∗÷" + _SUPERSCRIPT_DIGITS, "---+****/0123456789")
# A name before a parenthesis is a factor, as in t(1-t), unless it is one of these. gamma is a common parameter name.
_FUNCTION_NAMES = {name for name in dir(math) if callable(getattr(math, name)) and name != "gamma"} | {
    *("ln", "lg", "abs", "sign", "min", "max", "sum", "det", "binomial", "choose", "logit", "expit", "sigmoid"),
    *("cot", "sec", "csc", "arcsin", "arccos", "arctan", "conj", "rational"),
}
TRANSCENDENTAL_FUNCTIONS = ("sqrt", "exp", "log", "ln", "sin", "cos", "tan")
# Mathematica writes arguments in brackets, which would otherwise be parsed as the index of a name.
_MATHEMATICA_FUNCTION_NAMES = {*TRANSCENDENTAL_FUNCTIONS, *map(str.capitalize, _FUNCTION_NAMES)} | {
    *("Power", "Times", "Plus", "Complex", "Re", "Im", "Conjugate", "CubeRoot", "Surd", "ArcSin", "ArcCos", "ArcTan"),
}
# Parentheses around one integer or name group nothing, so after a name they hold an index or an argument.
_SINGLE_ARGUMENT = re.compile(rf"\(\s*([0-9]+|{NAME_PATTERN})\s*\)")

_IMPLICIT_PRODUCT = "implicit product"
_NEGATE = "negate"
_LOG = "log"
_PRECEDENCE = {"(": 0, "+": 1, "-": 1, "*": 2, "/": 2, _IMPLICIT_PRODUCT: 2, _NEGATE: 3, "^": 4, _LOG: 5}
# Reducing to this precedence applies every operator back to the innermost open parenthesis.
_LOWEST_OPERATOR_PRECEDENCE = _PRECEDENCE["+"]


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


class SourceSpan(NamedTuple):
    """The slice `text[start:end]` of a source text. Errors report lines and columns of the entire text."""

    start: int
    end: int


# Maps a name to its expression in another program's format. Raises InputError if the name is undefined there.
NameResolver = Callable[[str], Expr]


def parse_expression(
    text: str,
    graph: Graph,
    allow_logarithms: bool = False,
    span: SourceSpan | None = None,
    resolve_name: NameResolver | None = None,
) -> Expr:
    """Parse `text`, or its slice `span`, into an expression of `graph`.

    Without `resolve_name`, the name I is the imaginary unit and every other name is a symbol. A syntax error raises
    InputError with its line and column.
    """
    span = span or SourceSpan(0, len(text))
    if span.end - span.start > MAX_LENGTH:
        raise InputError(f"the expression is over the limit of {MAX_LENGTH:,} characters")
    return _Parser(text, graph, allow_logarithms, span, resolve_name).parse_tokens()


def parse_equation(text: str, graph: Graph, span: SourceSpan | None = None) -> Expr:
    """Return left - right for the text "left = right", or the expression itself if there is no equals sign."""
    start, end = span or (0, len(text))
    equals_sign = _EQUALS_SIGN.search(text, start, end)
    if not equals_sign:
        return parse_expression(text, graph, span=span)
    left = parse_expression(text, graph, span=SourceSpan(start, equals_sign.start()))
    right = parse_expression(text, graph, span=SourceSpan(equals_sign.end(), end))
    return left - right


def normalize_name(text: str) -> str:
    """Remove whitespace and apply Unicode compatibility normalization."""
    return unicodedata.normalize("NFKC", "".join(text.split()))


def build_syntax_error(text: str, offset: int, cause: str) -> InputError:
    """Return an error with the line and column of `offset`, and an excerpt of `text` with a caret below it."""
    line_start = text.rfind("\n", 0, offset) + 1
    line_number = text.count("\n", 0, offset) + 1
    column_number = offset - line_start + 1
    excerpt_start = max(line_start, offset - _EXCERPT_RADIUS)
    excerpt = text[excerpt_start : offset + _EXCERPT_RADIUS].split("\n")[0]
    excerpt = "".join(character if character.isprintable() else " " for character in excerpt)
    caret_line = " " * (offset - excerpt_start) + "^"
    return InputError(f"line {line_number}, column {column_number}: {cause}\n  {excerpt}\n  {caret_line}")


class _Parser:
    """The state of one parse. Explicit stacks keep deep nesting from overflowing Python's call stack."""

    def __init__(
        self, text: str, graph: Graph, allow_logarithms: bool, span: SourceSpan, resolve_name: NameResolver | None
    ) -> None:
        self.text = text
        self.graph = graph
        self.allow_logarithms = allow_logarithms
        self.span = span
        self.resolve_name = resolve_name
        self.operand_stack: list[Expr] = []
        self.operator_stack: list[_Token] = []

    def build_error(self, cause: str, offset: int) -> InputError:
        return build_syntax_error(self.text, offset, cause)

    def iterate_tokens(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self.text, *self.span):
            kind = str(match.lastgroup)
            text = match.group().translate(_ASCII_TRANSLATION).replace("**", "^")
            if kind == "other":
                raise self.build_error(f"unexpected character {text!r}", match.start())
            if self.allow_logarithms and text.lower() in ("log", "ln"):
                if not _OPENING_PARENTHESIS.match(self.text, match.end()):
                    raise self.build_error(f"write {text}(...) with parentheses", match.start())
                yield _Token("function", _LOG, match.start())
            elif kind != "space":
                yield _Token(kind, text, match.start())

    def parse_tokens(self) -> Expr:
        previous_token: _Token | None = None
        ends_in_operand = False
        for token in self.iterate_tokens():
            begins_operand = token.kind in ("number", "name", "function") or token.text == "("
            if ends_in_operand and previous_token and begins_operand:
                self.push_implicit_product(previous_token, token)
                ends_in_operand = False
            if previous_token and previous_token.kind == token.kind == "superscript":
                raise self.build_error("an exponent in superscript must be one integer", token.offset)
            if ends_in_operand:
                ends_in_operand = self.consume_after_operand(token)
            else:
                ends_in_operand = self.consume_before_operand(token)
            previous_token = token
        if not ends_in_operand:
            cause = "the expression ends too early" if previous_token else "the expression is empty"
            raise self.build_error(cause, self.span.end)
        self.reduce_operators(_LOWEST_OPERATOR_PRECEDENCE)
        if self.operator_stack:
            raise self.build_error("this '(' is never closed", self.operator_stack[-1].offset)
        return self.operand_stack[0]

    def push_implicit_product(self, previous_token: _Token, token: _Token) -> None:
        """Insert a multiplication between two adjacent operands, as in 2x, unless that reading is ambiguous."""
        if token.kind == "number":
            raise self.build_error(f"an operator is missing before {token.text[:20]}", token.offset)
        if previous_token.kind == "name":
            self.reject_function_call(previous_token, token)
        elif previous_token.kind == "number" and re.match(r"_\d", token.text):
            cause = f"write {previous_token.text}{token.text[:20]} without underscores"
            raise self.build_error(cause, previous_token.offset)
        self.reduce_operators(_PRECEDENCE[_NEGATE])
        if self.operator_stack and self.operator_stack[-1].text == "/":
            raise self.build_error("a/bc is ambiguous: write a/(b*c) or (a/b)*c", token.offset)
        self.reduce_operators(_PRECEDENCE[_IMPLICIT_PRODUCT])
        self.push_operator(_Token("operator", _IMPLICIT_PRODUCT, token.offset))

    def reject_function_call(self, name: _Token, token: _Token) -> None:
        """Raise InputError if `name` followed by `token` is a function call or an index, and not a product."""
        if name.text.lower() in _FUNCTION_NAMES and token.text == "(":
            raise self.build_error(_describe_unsupported_function(f"{name.text}(...)"), name.offset)
        if name.text in TRANSCENDENTAL_FUNCTIONS and token.text not in TRANSCENDENTAL_FUNCTIONS:
            raise self.build_error(_describe_unsupported_function(name.text), name.offset)
        if argument := _SINGLE_ARGUMENT.match(self.text, token.offset, self.span.end):
            fix = f"write {name.text}[{argument[1]}] for an indexed name, or {name.text}*{argument[1]} for a product"
            raise self.build_error(f"{name.text}({argument[1]}) is ambiguous: {fix}", name.offset)

    def consume_before_operand(self, token: _Token) -> bool:
        """Consume an operand, a prefix operator or '('. Return whether the tokens now end in a complete operand."""
        if token.kind == "number":
            self.operand_stack.append(self.parse_number(token))
        elif token.kind == "name":
            self.operand_stack.append(self.parse_name(token))
        elif token.kind == "function" or token.text == "(":
            self.push_operator(token)
        elif token.text == "-":
            self.push_operator(_Token("operator", _NEGATE, token.offset))
        elif token.text != "+":
            raise self.build_error("expected a number, a name or '('", token.offset)
        return token.kind in ("number", "name")

    def consume_after_operand(self, token: _Token) -> bool:
        """Consume a superscript, an infix operator or ')'. Return whether the tokens now end in a complete operand."""
        if token.kind == "superscript":
            self.operand_stack.append(self.parse_number(token))
            self.apply_operator(_Token("operator", "^", token.offset))
            return True
        if token.text == ")":
            self.reduce_operators(_LOWEST_OPERATOR_PRECEDENCE)
            if not self.operator_stack:
                raise self.build_error("this ')' has no matching '('", token.offset)
            self.operator_stack.pop()
            self.reduce_operators(_PRECEDENCE[_LOG])
            return True
        min_precedence = _PRECEDENCE[token.text]
        if token.text == "^":
            min_precedence += 1  # exponentiation is right-associative
        self.reduce_operators(min_precedence)
        self.push_operator(token)
        return False

    def parse_name(self, token: _Token) -> Expr:
        name = normalize_name(token.text)
        if name != token.text:
            for character in token.text:
                if unicodedata.decomposition(character).startswith(("<fraction>", "<super>")):
                    raise self.build_error(f"unexpected character {character!r}: use / and ^", token.offset)
        if "[" in name and name.partition("[")[0] in _MATHEMATICA_FUNCTION_NAMES:
            if self.allow_logarithms and name.lower().startswith("log["):
                raise self.build_error(f"write {name} as log(...), with parentheses", token.offset)
            raise self.build_error(_describe_unsupported_function(name), token.offset)
        if not self.resolve_name:
            return self.graph.make_complex(1j) if name == "I" else self.graph.make_symbol(name)
        try:
            return self.resolve_name(name)
        except InputError as error:
            raise self.build_error(str(error), token.offset) from None

    def parse_number(self, token: _Token) -> Expr:
        exponent_text = token.text.lower().partition("e")[2] or "0"
        if len(token.text) > MAX_DIGITS or abs(int(exponent_text)) > MAX_DIGITS:
            raise self.build_error(f"this number is over the limit of {MAX_DIGITS:,} digits", token.offset)
        return self.graph.make_number(int(token.text) if token.text.isdigit() else Fraction(token.text))

    def push_operator(self, token: _Token) -> None:
        if len(self.operator_stack) >= MAX_NESTING:
            raise self.build_error(f"the nesting is over the limit of {MAX_NESTING:,} open operators", token.offset)
        self.operator_stack.append(token)

    def reduce_operators(self, min_precedence: int) -> None:
        """Pop and apply operators while their precedence is at least `min_precedence`."""
        while self.operator_stack and _PRECEDENCE[self.operator_stack[-1].text] >= min_precedence:
            self.apply_operator(self.operator_stack.pop())

    def apply_operator(self, operator: _Token) -> None:
        right = self.operand_stack.pop()
        is_unary = operator.text in (_NEGATE, _LOG)
        left = self.graph.zero if is_unary else self.operand_stack.pop()
        try:
            self.operand_stack.append(_combine_operands(operator.text, left, right))
        except InputError as error:
            raise self.build_error(str(error), operator.offset) from None


def _describe_unsupported_function(call: str) -> str:
    return f"{call} is a function, and expressions must be rational: use + - * / and integer powers"


def _combine_operands(operator: str, left: Expr, right: Expr) -> Expr:
    """Return `left operator right`. For a unary operator, `left` is zero."""
    if operator == _LOG:
        return right.log()
    if operator == "+":
        return left + right
    if operator in ("-", _NEGATE):
        return left - right
    if operator in ("*", _IMPLICIT_PRODUCT):
        return left * right
    if operator == "/":
        return left / right
    if right.op != RATIONAL or right.value.denominator != 1:
        raise InputError("an exponent must be an integer")
    return left**right.value
