"""Steps that the exporters for other programs share: valid identifiers, and equations without denominators."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from homotopy_ml.algebra.equation_set import EquationSet
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.algebra.printing import TextPrinter, find_common_subexpressions
from homotopy_ml.algebra.rational import introduce_inverse_variables
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.errors import InputError

# A repeated subexpression with more nodes than this, about one line of text, is defined once under a name.
MAX_INLINE_SUBEXPRESSION_SIZE = 40

# The prefix of the symbols that `introduce_inverse_variables` creates. An index follows it.
_INVERSE_PREFIX = "inverse#"
_MAX_TRANSLITERATION_LENGTH = 40


class NameTable:
    """Assigns the symbols of a system distinct names that a target program accepts.

    `is_valid_name` must accept every name that consists of an x, letters, and final digits.
    """

    def __init__(self, is_valid_name: Callable[[str], object], system: EquationSet) -> None:
        symbols = [*system.unknowns, *system.data]
        self._is_valid_name = is_valid_name
        self._used_names = {symbol.value for symbol in symbols}
        self.names: dict[Expr, str] = {}
        for symbol in symbols:
            name = symbol.value
            self.names[symbol] = name if is_valid_name(name) else self.allocate_name(_transliterate_name(name))

    def allocate_name(self, preferred_name: str) -> str:
        """Reserve and return `preferred_name`, or a numbered variant if it is in use or invalid."""
        separator = "v" if preferred_name[-1].isdigit() else ""
        name = preferred_name
        variant_number = 0
        while name in self._used_names or not self._is_valid_name(name):
            variant_number += 1
            name = f"{preferred_name}{separator}{variant_number}"
            if not self._is_valid_name(name):
                name = f"x{name}"
        self._used_names.add(name)
        return name

    def join_names(self, symbols: Sequence[Expr], separator: str = ", ") -> str:
        return separator.join(self.names[symbol] for symbol in symbols)

    def describe_renamings(self) -> Iterator[str]:
        """Yield the text of comments that list the inverse variables and the renamed user-defined symbols."""
        inverse_names = []
        renamings = []
        for symbol, name in self.names.items():
            if symbol.value.startswith(_INVERSE_PREFIX):
                inverse_names.append(name)
            elif name != symbol.value and "#" not in symbol.value:
                renamings.append(f"{name} is {symbol.value}")
        if inverse_names:
            yield f"inverses of the denominators: {', '.join(inverse_names)}"
        if renamings:
            yield f"renamed: {', '.join(renamings)}"


def _transliterate_name(name: str) -> str:
    """Return ASCII letters and digits that begin with a letter: theta1 for θ[1], and w1 for the first inverse."""
    if name.startswith(_INVERSE_PREFIX):
        return f"w{int(name.removeprefix(_INVERSE_PREFIX)) + 1}"
    transliteration = "".join(map(_transliterate_character, name))
    identifier = re.sub("[^A-Za-z0-9]", "", transliteration)[:_MAX_TRANSLITERATION_LENGTH]
    return identifier if identifier[:1].isalpha() else f"x{identifier}"


def _transliterate_character(character: str) -> str:
    """Replace a non-ASCII character by the last word of its Unicode name."""
    if character.isascii():
        return character
    return unicodedata.name(character, "").rpartition(" ")[2].lower()


def eliminate_denominators(system: EquationSet) -> EquationSet:
    """Replace the reciprocal of each denominator by a new unknown. Unlike clearing it, this adds no spurious roots."""
    equations, inverses = introduce_inverse_variables(system.equations, system.poles)
    return replace(system, unknowns=[*system.unknowns, *inverses], equations=equations, poles=())


def reject_parameters(system: EquationSet, program_name: str) -> None:
    if system.data:
        parameter_names = ", ".join(system.parameters)
        raise InputError(f"{program_name}'s format has no parameters, so give values to {parameter_names}")


def format_with_definitions(
    equations: Sequence[Expr], name_table: NameTable, printer: TextPrinter
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return (name, text) for each long repeated subexpression, and the texts of `equations` that use those names."""
    subexpressions = find_common_subexpressions(equations, MAX_INLINE_SUBEXPRESSION_SIZE)
    subexpression_names = {node: name_table.allocate_name(f"g{k}") for k, node in enumerate(subexpressions, 1)}
    names = name_table.names | subexpression_names
    definitions = [
        (name, printer.format_expressions([node], names, defined_node=node)[0])
        for node, name in subexpression_names.items()
    ]
    return definitions, printer.format_expressions(equations, names)


def format_terms(
    polynomial: Polynomial, names: Sequence[str], format_coefficient: Callable[[ExactComplex], str]
) -> list[str]:
    """Return the text of each term with a leading sign. `format_coefficient` begins a negative number with "-"."""
    terms = []
    for exponents, coefficient in zip(polynomial.exponents.tolist(), polynomial.coefficients):
        factors = []
        for name, exponent in zip(names, exponents):
            if exponent:
                factors.append(name if exponent == 1 else f"{name}^{exponent}")
        coefficient_text = format_coefficient(coefficient)
        sign = "-" if coefficient_text.startswith("-") else "+"
        magnitude_text = coefficient_text.removeprefix("-")
        if magnitude_text != "1" or not factors:
            factors.insert(0, magnitude_text)
        terms.append(sign + "*".join(factors))
    return terms
