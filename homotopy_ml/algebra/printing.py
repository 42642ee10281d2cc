"""Format expressions as text that the parser reads back, as source code for other programs, or as LaTeX."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpz

from homotopy_ml.algebra.expression import (
    ADD,
    COMPLEX,
    LOG,
    MUL,
    RATIONAL,
    SUB,
    SYMBOL,
    Expr,
    Rational,
    traverse_postorder,
)

# Precedence levels, from the loosest to the tightest.
_SUM, _PRODUCT, _ATOM = range(3)
_GREEK_ALPHABET = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK_NAMES = frozenset(_GREEK_ALPHABET.split())


@dataclass(frozen=True)
class _Fragment:
    """A formatted subexpression. Its divisors are stored separately, so that a product prints as one fraction."""

    numerator: str
    precedence: int
    divisors: tuple[str, ...] = ()


class TextPrinter:
    """A printer for the syntax of `parse_expression`. Subclasses override the notation."""

    multiplication_sign = "*"
    logarithm_name = "log"
    imaginary_unit = "I"

    def format_name(self, name: str) -> str:
        return name

    def format_rational(self, value: Rational) -> _Fragment:
        # FLINT prints integers of any length, whereas Python's `str` has a digit limit.
        numerator = str(fmpz(value.numerator))
        if value.denominator != 1:
            return _Fragment(numerator, _PRODUCT, (str(fmpz(value.denominator)),))
        return _Fragment(numerator, _PRODUCT if value < 0 else _ATOM)

    def add_parentheses(self, text: str) -> str:
        return f"({text})"

    def format_power(self, base: str, exponent: int) -> str:
        return f"{base}^{exponent}"

    def format_fraction(self, numerator: str, divisors: Sequence[str]) -> str:
        denominator = divisors[0] if len(divisors) == 1 else self.add_parentheses("*".join(divisors))
        return f"{numerator}/{denominator}"

    def render_fragment(self, fragment: _Fragment, min_precedence: int) -> str:
        """Return the text of `fragment`, in parentheses if its precedence is below `min_precedence`."""
        text = fragment.numerator
        if fragment.divisors:
            text = self.format_fraction(text, fragment.divisors)
        return text if fragment.precedence >= min_precedence else self.add_parentheses(text)

    def format_expressions(
        self, roots: Sequence[Expr], names: Mapping[Expr, str] | None = None, defined_node: Expr | None = None
    ) -> list[str]:
        """Return the text of each of `roots`. Nodes in `names`, except `defined_node`, are printed as those names."""
        names = names or {}
        fragments = {
            node: _Fragment(self.format_name(name), _ATOM) for node, name in names.items() if node is not defined_node
        }
        postorder = traverse_postorder(roots, fragments)
        remaining_uses = _count_uses(roots, postorder)
        for node in postorder:
            fragments[node] = self._format_node(node, [fragments[operand] for operand in node.operands])
            for operand in node.operands:
                remaining_uses[operand] -= 1
                if not remaining_uses[operand]:  # the partial sums of a long sum would take quadratic memory
                    del fragments[operand]
        return [self.render_fragment(fragments[root], _SUM) for root in roots]

    def _format_node(self, node: Expr, operands: list[_Fragment]) -> _Fragment:
        if node.op == SYMBOL:
            return _Fragment(self.format_name(node.value), _ATOM)
        if node.op == RATIONAL:
            return self.format_rational(node.value)
        if node.op == COMPLEX:
            return self._format_complex(node.value)
        if node.op == MUL:
            return self._format_product(*operands)
        if node.op in (ADD, SUB):
            left = self.render_fragment(operands[0], _SUM)
            if node.op == ADD:
                return _Fragment(f"{left} + {self.render_fragment(operands[1], _SUM)}", _SUM)
            return _Fragment(f"{left} - {self.render_fragment(operands[1], _PRODUCT)}", _SUM)
        if node.op == LOG:
            return _Fragment(self.logarithm_name + self.add_parentheses(self.render_fragment(operands[0], _SUM)), _ATOM)
        base = self.render_fragment(operands[0], _ATOM)
        power = base if node.value == -1 else self.format_power(base, abs(node.value))
        return _Fragment(power, _PRODUCT) if node.value > 0 else _Fragment("1", _PRODUCT, (power,))

    def _format_complex(self, value: complex) -> _Fragment:
        if value == 1j:
            return _Fragment(self.imaginary_unit, _ATOM)
        real_fragment = self.format_rational(Fraction(value.real))
        if not value.imag:
            return real_fragment
        real = self.render_fragment(real_fragment, _SUM)
        imag = self.render_fragment(self.format_rational(Fraction(value.imag)), _SUM)
        return _Fragment(f"{real} + {imag}{self.multiplication_sign}{self.imaginary_unit}".replace("+ -", "- "), _SUM)

    def _format_product(self, left: _Fragment, right: _Fragment) -> _Fragment:
        """Multiply the numerators, omitting factors of 1, and concatenate the divisors."""
        left_text = self.render_fragment(_Fragment(left.numerator, left.precedence), _PRODUCT)
        right_text = self.render_fragment(_Fragment(right.numerator, right.precedence), _PRODUCT)
        if right_text == "1":
            numerator = left_text
        elif left_text in ("1", "-1"):
            numerator = left_text.removesuffix("1") + right_text
        else:
            numerator = left_text + self.multiplication_sign + right_text
        return _Fragment(numerator, _PRODUCT, left.divisors + right.divisors)


class ProgramPrinter(TextPrinter):
    """A printer for another program, with its name for the imaginary unit and its operator for exact fractions."""

    def __init__(self, imaginary_unit: str, fraction_operator: str) -> None:
        self.imaginary_unit = imaginary_unit
        self.fraction_operator = fraction_operator

    def format_rational(self, value: Rational) -> _Fragment:
        fragment = super().format_rational(value)
        if not fragment.divisors:
            return fragment
        return _Fragment(f"({fragment.numerator}{self.fraction_operator}{fragment.divisors[0]})", _ATOM)


class LatexPrinter(TextPrinter):
    multiplication_sign = r" \, "
    logarithm_name = r"\log"

    def format_name(self, name: str) -> str:
        """Return `name` with its index as a subscript.

        Names contain only letters, digits, underscores, commas and brackets, so they cannot inject a LaTeX command.
        """
        stem_tail, suffix = re.split(r"(?=[_\[\d])|$", name[1:], maxsplit=1)
        stem = name[0] + stem_tail
        if stem in GREEK_NAMES:
            latex_stem = f"\\{stem}"
        elif len(stem) == 1:
            latex_stem = _to_latex_character(stem)
        else:
            latex_stem = rf"\mathit{{{''.join(map(_to_latex_character, stem))}}}"
        subscript = ",".join(re.findall(r"[^\W_]+", suffix))
        if not subscript:
            return latex_stem
        return f"{latex_stem}_{{{''.join(map(_to_latex_character, subscript))}}}"

    def add_parentheses(self, text: str) -> str:
        return rf"\left({text}\right)"

    def format_power(self, base: str, exponent: int) -> str:
        return f"{base}^{{{exponent}}}"

    def format_fraction(self, numerator: str, divisors: Sequence[str]) -> str:
        denominator = self.multiplication_sign.join(divisors)
        if len(divisors) == 1 and denominator.startswith(r"\left(") and denominator.endswith(r"\right)"):
            denominator = denominator.removeprefix(r"\left(").removesuffix(r"\right)")
        return rf"\frac{{{numerator}}}{{{denominator}}}"


def _to_latex_character(character: str) -> str:
    """Convert a Greek letter to its LaTeX command, and escape an underscore."""
    if match := re.fullmatch(r"GREEK (?:SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        letter_name = match[1].replace("LAMDA", "LAMBDA").lower()  # Unicode spells it without the B
        if character.isupper():
            letter_name = letter_name.title()
        if letter_name in GREEK_NAMES:
            return f"{{\\{letter_name}}}"
    return character.replace("_", r"\_")


def as_text(roots: Sequence[Expr]) -> list[str]:
    return TextPrinter().format_expressions(roots)


def _count_uses(roots: Sequence[Expr], postorder: Sequence[Expr]) -> Counter[Expr]:
    """Count how often each node occurs in `roots` or as an operand."""
    return Counter([*roots, *(operand for node in postorder for operand in node.operands)])


def find_common_subexpressions(roots: Sequence[Expr], max_inline_size: int) -> list[Expr]:
    """Return the repeated subexpressions of more than `max_inline_size` nodes, operands first.

    If these are printed by name, the length of the text is linear in the size of the graph.
    """
    postorder = traverse_postorder(roots)
    use_counts = _count_uses(roots, postorder)
    printed_sizes: dict[Expr, int] = {}
    subexpressions = []
    for node in postorder:
        printed_sizes[node] = 1 + sum(printed_sizes[operand] for operand in node.operands)
        if use_counts[node] > 1 and printed_sizes[node] > max_inline_size:
            subexpressions.append(node)
            printed_sizes[node] = 1
    return subexpressions
