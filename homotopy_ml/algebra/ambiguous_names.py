"""Detect names that parse as unknowns or parameters, but whose use indicates another meaning.

Any name is valid, so a constant, a function, a keyword or a product in another program's notation would silently
become an additional variable. These checks need the entire input, which the parser of one expression does not see.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from string import digits
from typing import Any, NamedTuple

from homotopy_ml.algebra.parser import (
    NAME_PATTERN,
    NUMBER_PATTERN,
    TRANSCENDENTAL_FUNCTIONS,
    build_syntax_error,
    normalize_name,
)
from homotopy_ml.algebra.printing import GREEK_NAMES
from homotopy_ml.errors import InputError

_PI_NAMES = ("pi", "Pi", "PI", "π")
_IMAGINARY_UNIT_NAMES = ("i", "j", "im", "ii")
_NONFINITE_NAMES = ("inf", "Inf", "Infinity", "infinity", "oo", "nan", "NaN")
# These constants are also common names of unknowns, such as the concentration of an enzyme.
_WEAK_CONSTANT_NAMES = ("e", "E", "eps")
_CONSTANT_NAME = re.compile(rf"EulerGamma|GoldenRatio|Degree|(?:{'|'.join(TRANSCENDENTAL_FUNCTIONS)})[\d_]*")
# A function with a one-letter argument, as in sinx.
_UNSPACED_CALL = re.compile(rf"(?:{'|'.join(TRANSCENDENTAL_FUNCTIONS)})(?P<argument>[^\W\d_]\d*)")
# The suffix of a literal in Fortran (1.5d0, 1.5D-3), Julia (1.5f0), Macaulay2 (1.5p53), Maxima (1.5b0) or R (2L).
_LITERAL_SUFFIX = re.compile(r"[dD]\d*|f\d*|p\d\d+(?:e\d*)?|b0|L")
_CYRILLIC_HOMOGLYPHS = str.maketrans("аеорсухАВЕКМНОРСТХ", "aeopcyxABEKMHOPCTX")
# As in x^1/2, which is x/2.
_FRACTIONAL_EXPONENT = re.compile(r"(?:\^|\*\*)1/\d+")
_NAME_OR_NUMBER = re.compile(rf"{NUMBER_PATTERN}|({NAME_PATTERN})")
# A product with nothing between its factors: 2x, (1-a)b or a(1-b).
_UNSPACED_PRODUCT = re.compile(rf"(?<![\w.])(?>{NUMBER_PATTERN})[^\W\d]|\)[^\W\d]|(?<!log)(?<!ln)(?<=[^\W\d])\(")
# A monomial as Singular prints it, such as x2y. It writes no exponent 0 or 1.
_SHORT_MONOMIAL = re.compile(r"(?:[A-Za-z](?:[2-9]|[1-9][0-9])?)+")
# A longer name without digits is more likely a word than a monomial.
_MAX_SQUARE_FREE_MONOMIAL_LENGTH = 4
# A product of two names with a space or an asterisk between them.
_SEPARATED_PRODUCT = re.compile(r"[^\W\d](?: +| *\* *)(?!log\()[^\W\d]")
# A number with an integer mantissa other than 1, such as 2e-1 or 2e1, which could also be a product with e or e1.
_INTEGER_WITH_EXPONENT = re.compile(
    r"(?<![\w.])(?!1[eE])(?P<mantissa>\d+)(?P<suffix>(?P<marker>[eE])(?P<sign>[-+]?)\d+)"
)

# Context patterns, for `NameOccurrences.match_contexts`. They see this many characters on each side of the name.
_CONTEXT_LENGTH = 40
_BEFORE_PARENTHESIS = r"@\("
_AFTER_DIGIT = r"\d@"
# As in 3x10^5.
_AS_POWER_OF_TEN = r"\d ?@ ?[\^⁻⁰¹²³⁴-⁹]"
# As in 2*pi or pi/4, but not 2*pi^2.
_SCALED_BY_NUMBER = r"(?<![\w^])[\d.]+[ *]*@(?! *(?:\^|\*\*))|@ */ *\d"
_AS_FACTOR = r"[*/] *@|@ *(?:[*/(]|\w)"


class Ambiguity(NamedTuple):
    """An ambiguous piece of text. `offset` is an index into the checked text, and `cause` includes the fix."""

    offset: int
    cause: str


class NameOccurrences:
    """An index of a text: `spans` maps each normalized name to the (start, end) offsets of its occurrences."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Singular's short notation, as in x2y, has no multiplication or power operators.
        self.has_product_operators = bool(re.search(r"[*^²³·⋅×]", text))
        self.has_separated_product = bool(_SEPARATED_PRODUCT.search(text))
        spans_by_spelling: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for match in _NAME_OR_NUMBER.finditer(text):
            if match[1]:
                spans_by_spelling[match[1]].append(match.span())
        self.spans: dict[str, list[tuple[int, int]]] = {}
        for spelling, spans in spans_by_spelling.items():
            self.spans.setdefault(normalize_name(spelling), []).extend(spans)

    def build_ambiguity(self, name: str, cause: str) -> Ambiguity:
        """Return an ambiguity at the first occurrence of `name`."""
        start, _ = self.spans[name][0]
        return Ambiguity(start, cause)

    def match_contexts(self, name: str, pattern: str) -> Iterator[bool]:
        """Yield for each occurrence whether `pattern` matches in the surrounding text, where "@" replaces `name`."""
        for start, end in self.spans[name]:
            prefix = self.text[max(0, start - _CONTEXT_LENGTH) : start]
            suffix = self.text[end : end + _CONTEXT_LENGTH]
            yield bool(re.search(pattern, f"{prefix}@{suffix}"))

    def is_always_in_context(self, name: str, pattern: str) -> bool:
        return all(self.match_contexts(name, pattern))


def locate_offset(texts: Sequence[str], offset: int) -> tuple[int, int]:
    """Convert an `offset` in `texts` joined by one-character separators to the index of a text and an offset in it."""
    index = 0
    while offset > len(texts[index]):
        offset -= len(texts[index]) + 1
        index += 1
    return index, offset


def is_word(name: str, min_length: int) -> bool:
    """Return whether `name` consists of at least `min_length` ASCII letters and does not spell a Greek letter."""
    return len(name) >= min_length and name.isascii() and name.isalpha() and name not in GREEK_NAMES


def find_misused_names(occurrences: NameOccurrences, names: Collection[str]) -> Iterator[Ambiguity]:
    """Yield the `names` that are ambiguous in any input: function calls, nonfinite values, homoglyphs and exponents."""
    for name in names:
        if name in _NONFINITE_NAMES:
            yield occurrences.build_ambiguity(name, f"{name} is not a finite number. If it is a variable, rename it")
        if _is_unknown_function(name, occurrences):
            cause = f"{name}(...) is not a known function. For a product, write {name}*(...)"
            yield occurrences.build_ambiguity(name, cause)
        if _is_power_of_ten(name, occurrences):
            cause = f"{name} is a name, but may mean a power of ten. Write numbers as in 1.5e-3"
            yield occurrences.build_ambiguity(name, cause)
        latin_name = name.translate(_CYRILLIC_HOMOGLYPHS)
        if latin_name != name and latin_name in occurrences.spans:
            cause = f"{name} has a Cyrillic letter, so it differs from {latin_name}. Retype or rename it"
            yield occurrences.build_ambiguity(name, cause)
    if root := _FRACTIONAL_EXPONENT.search(occurrences.text):
        yield Ambiguity(root.start(), f"{root[0]} may mean a root, but an exponent must be an integer")
    if any(re.fullmatch(r"[eE]\d*", name) for name in occurrences.spans):
        yield from _find_ambiguous_exponents(occurrences)


def _is_unknown_function(name: str, occurrences: NameOccurrences) -> bool:
    if not is_word(name, 2) or name.lower() in ("log", "ln"):
        return False
    return occurrences.is_always_in_context(name, _BEFORE_PARENTHESIS)


def _is_power_of_ten(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether `name` is x10 as in 3x10^5, and not the successor of a variable x9."""
    if name not in ("x10", "X10") or f"{name[0]}9" in occurrences.spans:
        return False
    return occurrences.is_always_in_context(name, _AS_POWER_OF_TEN)


def _find_ambiguous_exponents(occurrences: NameOccurrences) -> Iterator[Ambiguity]:
    """Yield numbers such as 2e-1 if e is a variable, and such as 2e1 if e1 is."""
    for match in _INTEGER_WITH_EXPONENT.finditer(occurrences.text):
        name = match["marker"] if match["sign"] else match["suffix"]
        if name in occurrences.spans:
            mantissa, suffix = match.group("mantissa", "suffix")
            fix = f"Write {mantissa}.0{suffix} for the number, or {mantissa}*{suffix}"
            yield Ambiguity(match.start(), f"{match[0]} is ambiguous, since {name} is a variable. {fix}")


def is_constant_name(name: str, names: Collection[str]) -> bool:
    """Return whether `name` is a constant such as pi or i, and the other `names` do not show it to be a variable."""
    if _is_in_alphabetical_run(name, names) or (name == "im" and "re" in names):
        return False
    call = _UNSPACED_CALL.fullmatch(name)
    # Words such as cost and tank are calls only if their last letter is a variable, or conventionally one.
    if call and (call["argument"] in names or call["argument"][0] in "xyz"):
        return True
    return name in _IMAGINARY_UNIT_NAMES or name in _PI_NAMES or bool(_CONSTANT_NAME.fullmatch(name))


def find_names_from_other_notations(
    occurrences: NameOccurrences, names: Collection[str], is_underdetermined: bool
) -> Iterator[Ambiguity]:
    """Yield the `names` that are constants, calls, literal suffixes or products in other notations.

    A square system is no evidence for a name, since one misread name makes an overdetermined system square. Only the
    forms that are also common as names, such as E, or AB in a text that writes A*B, require `is_underdetermined`.
    """
    for name in names:
        if _is_in_alphabetical_run(name, occurrences.spans):
            continue
        is_constant = is_constant_name(name, occurrences.spans)
        if is_constant and name in _IMAGINARY_UNIT_NAMES:
            cause = f"{name} may be the imaginary unit, which is written I, as in 3 + 4*I"
        elif is_constant or (is_underdetermined and name in _WEAK_CONSTANT_NAMES):
            cause = f"{name} may be a constant or a function. Write its value as a decimal"
        elif _has_variable_index(name, occurrences):
            cause = f"{name} may be a function call in Mathematica's notation. Write it out"
        elif _is_literal_suffix(name, occurrences) and (is_underdetermined or _follows_decimal(name, occurrences)):
            cause = f"{name} may be part of the number before it. Write numbers as in 1.5e-3"
        elif product := _find_intended_product(name, occurrences, is_underdetermined):
            cause = f"{name} is one name, but may mean a product. For that, write {product}"
        else:
            continue
        yield occurrences.build_ambiguity(name, cause)


def _follows_decimal(name: str, occurrences: NameOccurrences) -> bool:
    return occurrences.is_always_in_context(name, r"\.\d*@")


def _find_intended_product(name: str, occurrences: NameOccurrences, is_underdetermined: bool) -> str | None:
    """Return the product that `name` may mean in a system of equations, or None."""
    if (is_underdetermined or not occurrences.has_product_operators) and _is_short_monomial(name, occurrences):
        return _expand_short_monomial(name)
    if is_underdetermined or not occurrences.has_separated_product:
        return _rewrite_as_product(name, occurrences)
    return None


def _has_variable_index(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether an index in brackets is pi or another name of the text, as in f[x]."""
    indices = re.findall(r"(?<=[\[,])\w+", name)
    return any(index in occurrences.spans or index in _PI_NAMES for index in indices)


def _has_other_unspaced_factor(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether a name other than `name` directly follows a number, as k does in 2i + 3k."""
    other_names = [other_name for other_name in occurrences.spans if other_name != name]
    return any(any(occurrences.match_contexts(other_name, _AFTER_DIGIT)) for other_name in other_names)


def find_ambiguous_parameter(
    entries: Sequence[Any], has_weights: bool, data_names: Collection[str] = ()
) -> tuple[int, InputError] | None:
    """Return the index of the first of a model's `entries` with an ambiguous name, and the error for it, or None.

    A model does not declare its parameters, so a name is reported only on evidence from its occurrences. If
    `has_weights`, the expressions may contain mixture weights or variances, for which pi is a usual name even as a
    plain factor. `data_names` are declared, and are never reported.
    """
    texts = [entry if isinstance(entry, str) else "" for entry in entries]
    ambiguity = next(_find_parameter_ambiguities(";".join(texts), has_weights, data_names), None)
    if ambiguity is None:
        return None
    index, offset = locate_offset(texts, ambiguity.offset)
    return index, build_syntax_error(texts[index], offset, ambiguity.cause)


def _find_parameter_ambiguities(text: str, has_weights: bool, data_names: Collection[str]) -> Iterator[Ambiguity]:
    occurrences = NameOccurrences(text)
    names = [name for name in occurrences.spans if name not in data_names]
    yield from find_misused_names(occurrences, names)
    has_separated_product = occurrences.has_separated_product
    omits_operators = not has_separated_product and bool(_UNSPACED_PRODUCT.search(text))
    after_coefficient = _AFTER_DIGIT if has_separated_product else r"\d[ *]*@"
    pi_as_constant = _SCALED_BY_NUMBER if has_weights else f"{_SCALED_BY_NUMBER}|{_AS_FACTOR}"
    for name in names:
        cause = None
        if name in _PI_NAMES and occurrences.is_always_in_context(name, pi_as_constant):
            fix = "Write its value as a decimal, or rename the parameter"
            cause = f"{name} would be a parameter, but is used like the constant. {fix}"
        elif name in _IMAGINARY_UNIT_NAMES and not _is_in_alphabetical_run(name, occurrences.spans):
            as_imaginary_unit = r"\d\*?@" if len(name) > 1 else _AFTER_DIGIT
            if occurrences.is_always_in_context(name, as_imaginary_unit):
                fix = "Write I for that, or rename the parameter"
                cause = f"{name} would be a parameter, but is used like the imaginary unit. {fix}"
        elif _is_decimal_exponent_marker(name, occurrences):
            fix = f"Write numbers as in 1.5e-3, and products as in 1.5*{name}"
            cause = f"{name} may be part of the number before it. {fix}"
        else:
            product = _rewrite_as_product(name, occurrences)
            if product and (omits_operators or occurrences.is_always_in_context(name, after_coefficient)):
                fix = f"Write {product} for that, or rename the parameter"
                cause = f"{name} is one name, but may mean a product. {fix}"
        if cause:
            yield occurrences.build_ambiguity(name, cause)


def _is_decimal_exponent_marker(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether `name` always ends a number with a decimal point, as in 2.5d0, 2.5f0 or 2.5D-3."""
    if not re.fullmatch(r"[dD]0*|f0", name):
        return False
    return occurrences.is_always_in_context(name, r"\.\d*@" if len(name) > 1 else r"\.\d*@[-+]\d")


def _is_literal_suffix(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether `name` is the suffix of a numeric literal in another language, and always follows a number."""
    if not _LITERAL_SUFFIX.fullmatch(name):
        return False
    if name == "L" and _has_other_unspaced_factor(name, occurrences):
        return False  # R has no products such as the 2W of 2L + 2W
    # An exponent marker without digits, such as the D of 1.5D-3, must be followed by a signed exponent.
    is_bare_marker = name in ("d", "D", "f")
    return occurrences.is_always_in_context(name, r"[\d.]@[-+]\d" if is_bare_marker else r"[\d.]@")


def _is_in_alphabetical_run(name: str, names: Collection[str]) -> bool:
    """Return whether `name` is one of three consecutive letters that are all in `names`, as e is in c, d, e."""
    if len(name) != 1 or not name.isascii():
        return False
    is_present = [chr(ord(name) + step) in names for step in range(-2, 3)]
    return any(all(is_present[start : start + 3]) for start in range(3))


def _rewrite_as_product(name: str, occurrences: NameOccurrences) -> str | None:
    """Return `name` as a product of other names, or None: x*y for xy, x1*x2 for x1x2, x^2*y for Singular's x2y."""
    factors: list[str] = re.findall(r"[^\W\d_]_?\d*", name)
    if "".join(factors) != name or name in GREEK_NAMES:
        return None
    if len(factors) > 1 and all(factor in occurrences.spans for factor in factors):
        return "*".join(factors)
    if occurrences.has_product_operators or not _is_short_monomial(name, occurrences):
        return None
    has_bare_letters = all(factor[0] in occurrences.spans for factor in factors)
    return _expand_short_monomial(name) if has_bare_letters else None


def _split_short_monomial(name: str) -> dict[str, str]:
    """Return the exponent's text for each letter, or an empty dict if `name` is not in Singular's short notation."""
    if name.rstrip(digits) in GREEK_NAMES or not _SHORT_MONOMIAL.fullmatch(name):
        return {}
    powers = re.findall(r"(\D)(\d*)", name)
    exponents = dict(powers)
    return exponents if len(exponents) == len(powers) else {}


def _expand_short_monomial(name: str) -> str:
    exponents = _split_short_monomial(name)
    return "*".join(f"{letter}^{exponent}" if exponent else letter for letter, exponent in exponents.items())


def _is_short_monomial(name: str, occurrences: NameOccurrences) -> bool:
    """Return whether `name` is a monomial such as x2, x2y or xy, and the other names are consistent with that.

    Digits are an index if the letter also occurs with a suffix that is no exponent, as in x1, x0 or x_1, or if they
    are pairs, as in k12 and k21. In a text with product operators, each letter must also occur alone. A name without
    digits must share each of its letters with another monomial.
    """
    exponents = _split_short_monomial(name)
    if len(name) == 1 or not exponents:
        return False
    other_names = [other_name for other_name in occurrences.spans if other_name != name]
    stem = name.rstrip(digits)
    index_pattern = re.compile(rf"(?:{'|'.join([stem, *exponents])})(?:0\d*|1|11|[_\[].*)")
    if any(map(index_pattern.fullmatch, occurrences.spans)):
        return False
    if occurrences.has_product_operators:
        return all(letter in occurrences.spans for letter in exponents)
    if any(exponents.values()):
        double_index_pattern = re.compile(rf"{name[0]}\d\d")
        has_double_index = double_index_pattern.fullmatch(name) and any(
            map(double_index_pattern.fullmatch, other_names)
        )
        return not has_double_index or name[0] in other_names
    short_names = [other_name for other_name in other_names if len(other_name) <= _MAX_SQUARE_FREE_MONOMIAL_LENGTH]
    shared_letters = {letter for other_name in short_names for letter in _split_short_monomial(other_name)}
    return name.islower() and len(name) <= _MAX_SQUARE_FREE_MONOMIAL_LENGTH and shared_letters.issuperset(exponents)
