"""Detect text that parses as a system of equations, but has another likely reading.

Headers, labels, units, wrapped lines and other programs' constants all parse. Each adds an equation or an unknown, so
the misread system can have any shape. Strong evidence therefore always counts, and weak evidence counts only if the
system has an excess of what the misreading would add.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from homotopy_ml.algebra.ambiguous_names import (
    Ambiguity,
    NameOccurrences,
    find_misused_names,
    find_names_from_other_notations,
    is_word,
)
from homotopy_ml.algebra.parser import NAME_PATTERN, NUMBER_PATTERN, SourceSpan, normalize_name
from homotopy_ml.algebra.printing import GREEK_NAMES

_DECLARATION_HINT = "If it is an unknown, list the unknowns with --variables (in Python, variables=)"
# A text with a longer line was not wrapped, unless it has too many equations.
_MAX_WRAP_WIDTH = 132
_NAMES_ONLY = re.compile(rf"\s*(?>{NAME_PATTERN})(?:[ \t]+(?>{NAME_PATTERN}))*\s*")
# A line of names, optionally followed by a line with an integer, such as the characteristic in msolve's format.
_NAME_LIST_HEADER = re.compile(
    rf"\s*(?P<names>(?>{NAME_PATTERN})(?:[ \t,]+(?>{NAME_PATTERN}))*)[ \t,;]*\r?\n(?P<integer>\s*[0-9]+[ \t\r]*\n)?"
)
_ASSIGNMENT = re.compile(rf"\s*({NAME_PATTERN})\s*=(?!=)")
# The left side of an equation such as y = x^2 is an unknown, and not a label, if it has one of these stems.
_COORDINATE_STEMS = frozenset("xyzuvwXYZUVW")
_GENERIC_STEMS = frozenset("xyzw")
# The symbol of a common unit, or any word.
_UNIT = r"(?:[ck]?m[23]|[^\W\d_]{2,}|[msghlLNVAWJKFCTHΩ])"
# These symbols are rare as names, so they are reported at any position.
_PREFIXED_UNIT = re.compile(r"[kcmnμ]m|[kmμ]g|[mnμ]s|m[lLAV]|k[NVWJ]|[kM]?(?:Pa|Hz)|mol")
_UNIT_POWER = r"(?:(?:\^|\*\*)-?\d|[⁻¹²³]*)"
_SHORT_KEYWORD = re.compile(r"or|in|[eE]qn?\d*|(?:QQ|RR|CC)\[.*")
_UNSPACED_SUM = re.compile(r"(?=.+[-+])-?\w[^()]*(?<=\w)")
_FINAL_CONSTANT_TERM = re.compile(rf"[\w)\]] *(?<!\d[eE])[-+−–] *{NUMBER_PATTERN}(?:/\d+)?\Z")
_COLUMN_GAP = re.compile(r"(?<=[\w)])(?:\t|  | \t)[ \t]*(?=[\w(])")
_BULLET = re.compile(r"\s*(?P<bullet>[-–]) ")
_LINE_TERMINATOR = re.compile(r"[,;][ \t\r]*\n")
_DASH_COMMENT = re.compile(r"(?<!\S)--+(?=\s|[A-Za-z]{3})")
# A number before an equation, as in "(1) x = 2" or "1. x = 2", and one after it, as in "x = 2 (1)".
_EQUATION_NUMBER_PATTERNS = (
    re.compile(r"\A\s*(?:\((\d{1,4})\)\s|(\d{1,4})(?:\.\s|\t|  ))\s*(?=[-\w(])"),
    re.compile(r"(?<=[\w)\]])\s+\((\d{1,4})\)\s*\Z"),
)

# Context patterns, in which "@" stands for a name.
# In parentheses before or after an entire equation, as in "(a) x = 1" or "x = 1 (line)".
_AS_PARENTHESIZED_LABEL = r"(?:^|[;,\n])\s*\(\d*@\)[ \t]+[\w(]|[\w)\]][ \t]+\(\d*@\)[ \t\r]*(?:[;,\n]|$)"
# Not after an operator, and before a space and an operand, as in "syms x".
_AS_KEYWORD = r"(?:^|[\w)\];,\n])[ \t]*@[ \t]+[\w(]"
# After a number that is no exponent, and after any other factors of a compound unit, as in "9.81 m/s^2".
_AS_UNIT = rf"(?<![\w.^])(?<!\*\*)(?:10\^-?)?{NUMBER_PATTERN}(?:[ \t]+\(?)?(?:{_UNIT}{_UNIT_POWER}[ */·]\(?)*@"
_AS_TRAILING_UNIT = rf"@{_UNIT_POWER}(?:[ */·]\(?{_UNIT}{_UNIT_POWER})*[) \t\r]*(?:[;,\n]|$)"
_AS_UNIT_OF_RIGHT_SIDE = rf"=[ \t]*-?{NUMBER_PATTERN}[ \t]+{_AS_TRAILING_UNIT}"


def find_markup(text: str, equation_spans: Sequence[SourceSpan]) -> Iterator[Ambiguity]:
    """Yield comments, horizontal rules, bullets and equation numbers that would be parsed as terms or factors."""
    if dashes := _DASH_COMMENT.search(text):
        yield Ambiguity(dashes.start(), "'--' may begin a comment. Begin comments with #, and write + for two signs")
    if len(equation_spans) > 1:
        bullets = [_BULLET.match(text, *span) for span in equation_spans]
        if bullets[0] and all(bullets) and not _LINE_TERMINATOR.search(text):
            cause = "'- ' may be the bullet of a list. Delete the bullets, or the space after each minus sign"
            yield Ambiguity(bullets[0].start("bullet"), cause)
        for pattern in _EQUATION_NUMBER_PATTERNS:
            yield from _find_equation_numbers(text, equation_spans, pattern)


def _find_equation_numbers(
    text: str, equation_spans: Sequence[SourceSpan], pattern: re.Pattern[str]
) -> Iterator[Ambiguity]:
    """Yield the first number if `pattern` matches a number in every equation, and the numbers are consecutive."""
    numbers = []
    offsets = []
    for start, end in equation_spans:
        match = pattern.search(text[start:end])
        if not match:
            return
        group = match.lastindex or 0
        numbers.append(int(match[group]))
        offsets.append(start + match.start(group))
    if all(number == previous_number + 1 for previous_number, number in pairwise(numbers)):
        fix = "Delete the numbers, or write * for a factor"
        yield Ambiguity(offsets[0], f"{numbers[0]} may number the equation. {fix}")


def find_ambiguities(
    text: str,
    equation_spans: Sequence[SourceSpan],
    unknowns: Sequence[str],
    excess_equation_count: int,
    are_unknowns_declared: bool,
) -> Iterator[Ambiguity]:
    """Yield the ambiguities in the layout of `text`, and in its names unless the user declared the unknowns.

    `excess_equation_count` is the number of equations minus the number of `unknowns`.
    """
    is_overdetermined = excess_equation_count > 0
    is_underdetermined = excess_equation_count < 0
    if is_overdetermined:
        yield from _find_header(text, equation_spans, unknowns)
        yield from _find_trailing_unknowns(text, equation_spans, unknowns)
    yield from _find_wrapped_lines(text, equation_spans, excess_equation_count)
    if is_underdetermined:
        yield from _find_space_separated_equations(text, equation_spans)
    if are_unknowns_declared:
        return
    occurrences = NameOccurrences(text)
    names = [name for name in unknowns if name in occurrences.spans]
    yield from find_misused_names(occurrences, names)
    shared_names = [] if is_underdetermined else _select_shared_letters(occurrences, equation_spans, names)
    ambiguities = chain(
        _find_keywords(occurrences, equation_spans, names),
        _find_parenthesized_labels(occurrences, names),
        _find_assigned_labels(occurrences, equation_spans, names) if is_underdetermined else (),
        find_names_from_other_notations(
            occurrences, [name for name in names if name not in shared_names], is_underdetermined
        ),
        _find_units(occurrences, names, is_underdetermined),
    )
    for offset, cause in ambiguities:
        yield Ambiguity(offset, f"{cause}. {_DECLARATION_HINT}")
    if is_overdetermined and "I" in occurrences.spans and any(re.fullmatch("[A-Z]", name) for name in names):
        fix = "If it is an unknown, rename it. Otherwise list the unknowns with --variables (in Python, variables=)"
        cause = f"I is the imaginary unit, which leaves more equations than unknowns. {fix}"
        yield occurrences.build_ambiguity("I", cause)


def _select_shared_letters(
    occurrences: NameOccurrences, equation_spans: Sequence[SourceSpan], names: Sequence[str]
) -> list[str]:
    """Return the one-letter `names` that occur in several equations or are the only name, and are no number's suffix.

    In a system that is not underdetermined these are unknowns, as i is in an epidemic model in s, i and r. If i were
    the imaginary unit, that system would be overdetermined, which is only plausible in the generic unknowns x, y, z, w.
    """
    if any(_get_stem(name).lower() in _GENERIC_STEMS for name in names):
        return []
    min_equation_count = min(2, len(names))
    equation_starts = [span.start for span in equation_spans]
    return [
        name
        for name in names
        if re.fullmatch("[a-z]", name)
        and len({bisect_right(equation_starts, start) for start, _ in occurrences.spans[name]}) >= min_equation_count
        and not occurrences.is_always_in_context(name, r"[\d.]@")
    ]


def _extract_names(text: str) -> list[str]:
    return [normalize_name(name) for name in re.findall(NAME_PATTERN, text)]


def _find_header(text: str, equation_spans: Sequence[SourceSpan], unknowns: Sequence[str]) -> Iterator[Ambiguity]:
    """Yield a first line that lists the unknowns or counts the equations."""
    if count := re.match(r"\s*([0-9]+)[ \t\r]*\n", text):
        fix = "Delete it, or delete the lines above it to read PHCpack's format"
        yield Ambiguity(count.start(1), f"{count[1]} may be a header, and not the equation {count[1]} = 0. {fix}")
    header = _NAME_LIST_HEADER.match(text)
    if not header:
        return
    names = _extract_names(header["names"])
    later_equation_count = sum(span.end > header.end() for span in equation_spans)
    if sorted(names) == sorted(unknowns) and (header["integer"] or 1 < len(names) <= later_equation_count):
        fix = "Delete the header, or write '= 0' after each equation on this line"
        cause = f"{header['names'][:40]!r} may be a header that lists the unknowns. {fix}"
        yield Ambiguity(header.start("names"), cause)


def _find_trailing_unknowns(
    text: str, equation_spans: Sequence[SourceSpan], unknowns: Sequence[str]
) -> Iterator[Ambiguity]:
    """Yield a last line that lists the unknowns, below enough equations to determine them."""
    line_start = text.rstrip().rfind("\n") + 1
    line = text[line_start:].strip()
    if line_start == 0 or not _NAME_LIST_HEADER.fullmatch(f"{line}\n"):
        return
    names = _extract_names(line)
    earlier_equation_count = sum(span.end < line_start for span in equation_spans)
    if sorted(names) == sorted(unknowns) and 1 < len(names) <= earlier_equation_count:
        fix = "Delete it, or write '= 0' after each equation on this line"
        yield Ambiguity(text.index(line, line_start), f"{line[:40]!r} may be a list of the unknowns. {fix}")


def _measure_indent(equation: str) -> int:
    leading_whitespace = equation.removesuffix(equation.lstrip())
    return len(leading_whitespace.rpartition("\n")[2])


def _find_wrapped_lines(
    text: str, equation_spans: Sequence[SourceSpan], excess_equation_count: int
) -> Iterator[Ambiguity]:
    """Yield lines that begin with a sign, and may be terms of the preceding equation instead of equations."""
    equations = [text[start:end].strip() for start, end in equation_spans]
    separators = [text[span.end : span.end + 1] for span in equation_spans[:-1]]
    signed_indices = [
        index for index, separator in enumerate(separators, 1) if separator == "\n" and equations[index][0] in "+-−–"
    ]
    indents = [_measure_indent(text[start:end]) for start, end in equation_spans]
    has_terminators = bool(_LINE_TERMINATOR.search(text))
    has_punctuation = "," in separators or ";" in separators
    is_square_if_joined = 0 < excess_equation_count <= len(signed_indices)
    is_unwrapped = excess_equation_count <= 0 and max(map(len, text.splitlines()), default=0) > _MAX_WRAP_WIDTH
    for index in signed_indices:
        line = equations[index]
        previous_line = equations[index - 1]
        if "=" in line and "=" in previous_line:
            continue
        sign = line[0]
        has_infix_sign = (sign == "+" or (line[1:2].isspace() and not is_unwrapped)) and sign != equations[0][0]
        is_single_term = not re.search(r"[-+−–=]", line[1:])
        # Where infix signs have spaces around them, a sign without a space is a prefix.
        has_spaced_signs = bool(re.search(r"\S [-+−–] ", f"{previous_line}\n{line}"))
        completes_equation = "=" in line
        # A constant is conventionally the last term of a polynomial.
        is_after_final_term = bool(_FINAL_CONSTANT_TERM.search(previous_line[-_MAX_WRAP_WIDTH:]))
        has_prefix_sign = has_spaced_signs and not line[1:2].isspace()
        starts_equation = excess_equation_count == 0 and sign != "+" and (is_after_final_term or has_prefix_sign)
        resembles_term = (has_infix_sign or is_single_term) and not starts_equation
        has_strong_evidence = resembles_term or has_terminators or indents[index] > indents[index - 1]
        if has_spaced_signs:
            has_weak_evidence = excess_equation_count > 0 and (completes_equation or has_punctuation)
        else:
            has_weak_evidence = completes_equation or is_square_if_joined
        if has_strong_evidence or has_weak_evidence:
            fix = "Move the sign to the end of that line, or end that line with ';' if it is a whole equation"
            offset = text.index(sign, equation_spans[index].start)
            yield Ambiguity(offset, f"{line[:20]!r} may continue the line above. {fix}")


def _find_space_separated_equations(text: str, equation_spans: Sequence[SourceSpan]) -> Iterator[Ambiguity]:
    """Yield equations that only whitespace separates: columns, or unspaced sums as in Matlab's [x^2-1 y-2]."""
    for start, end in equation_spans:
        if gap := _COLUMN_GAP.search(text, start, end):
            yield Ambiguity(gap.end(), "another equation may begin here. Write ',' before it, or * for a product")
        fields = text[start:end].split()
        if len(fields) > 1 and all(map(_is_unspaced_sum, fields)):
            first_field_end = text.index(fields[0], start) + len(fields[0])
            cause = f"{fields[1][:20]!r} may be another equation. Write ',' before it, or * for a product"
            yield Ambiguity(text.index(fields[1], first_field_end), cause)


def _is_unspaced_sum(text: str) -> bool:
    """Return whether `text` is a sum, if each parenthesized group counts as one operand."""
    return bool(_UNSPACED_SUM.fullmatch(re.sub(r"\([^()]*\)", "x", text)))


def _find_keywords(
    occurrences: NameOccurrences, equation_spans: Sequence[SourceSpan], names: Sequence[str]
) -> Iterator[Ambiguity]:
    """Yield words that are never the operand of an operator, as in a title, `syms x y` or `poly f = x - 1`."""
    prose_spans = [span for span in equation_spans if _NAMES_ONLY.fullmatch(occurrences.text, *span)]

    def is_in_prose(offset: int) -> bool:
        return any(span.start <= offset < span.end for span in prose_spans)

    for name in names:
        if not (is_word(name, 3) or _SHORT_KEYWORD.fullmatch(name)):
            continue
        contexts = zip(occurrences.match_contexts(name, _AS_KEYWORD), occurrences.spans[name])
        if all(is_keyword or is_in_prose(start) for is_keyword, (start, _) in contexts):
            cause = f"{name} may be a keyword or a title. Delete it, or begin its line with #"
            yield occurrences.build_ambiguity(name, cause)


def _find_parenthesized_labels(occurrences: NameOccurrences, names: Sequence[str]) -> Iterator[Ambiguity]:
    """Yield names that occur only in parentheses before or after an equation."""
    for name in names:
        if occurrences.is_always_in_context(name, _AS_PARENTHESIZED_LABEL):
            cause = f"({name}) may label the equation. Delete it, or write * for a factor"
            yield occurrences.build_ambiguity(name, cause)


def _get_stem(name: str) -> str:
    """Return `name` without its index."""
    return re.split(r"(?<=.)[\d_\[]", name)[0]


def _find_assigned_labels(
    occurrences: NameOccurrences, equation_spans: Sequence[SourceSpan], names: Sequence[str]
) -> Iterator[Ambiguity]:
    """Yield names that occur only on the left of assignments of nonconstant expressions, as in `h1 = x^2 - 2`.

    A name with the stem of a coordinate or of another unknown is valid, unless the system is square without the labels.
    """
    text = occurrences.text
    assignment_counts: Counter[str] = Counter()
    for start, end in equation_spans:
        assignment = _ASSIGNMENT.match(text, start, end)
        if assignment and NameOccurrences(text[assignment.end() : end]).spans:
            assignment_counts[normalize_name(assignment[1])] += 1
    labels = [name for name in names if assignment_counts[name] == len(occurrences.spans[name])]
    is_square_without_labels = 1 < len(labels) == len(equation_spans) == len(names) - len(labels)
    unknown_stems = _COORDINATE_STEMS | {_get_stem(name) for name in names if name not in labels}
    for name in labels:
        if is_square_without_labels or _get_stem(name) not in unknown_stems:
            yield occurrences.build_ambiguity(name, f"{name} may be the name of an equation. Delete '{name} ='")


def _find_units(occurrences: NameOccurrences, names: Sequence[str], is_underdetermined: bool) -> Iterator[Ambiguity]:
    """Yield words and unit symbols that only follow numbers and that end an equation, as in `x*y = 6 m^2`.

    Unless `is_underdetermined`, every occurrence must end an equation, and the text must have right sides. If all
    `names` are of this form, as in `10 = 2L + 2W`, only the unit of a number on the right side counts.
    """
    candidates = [
        name
        for name in names
        if re.fullmatch(_UNIT, name) and name not in GREEK_NAMES and occurrences.is_always_in_context(name, _AS_UNIT)
    ]
    pattern = _AS_TRAILING_UNIT if len(candidates) < len(names) else _AS_UNIT_OF_RIGHT_SIDE
    quantifier = any if is_underdetermined else all
    may_have_units = is_underdetermined or "=" in occurrences.text
    for name in candidates:
        is_trailing = may_have_units and quantifier(occurrences.match_contexts(name, pattern))
        if is_trailing or _PREFIXED_UNIT.fullmatch(name):
            yield occurrences.build_ambiguity(name, f"{name} may be a unit. Delete the units")
