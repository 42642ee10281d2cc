"""Recognize the labels that spreadsheets and statistics programs give to summary rows, in several languages."""

import re
from collections.abc import Sequence
from enum import Enum

_TOTAL_PATTERN = (
    "totals?|sums?|tot|subtotals?|gesamt|gesamtergebnis|gesamtsumme|insgesamt|summe|totale|totales|totaal|totalt|"
    "eindtotaal|somme|somma|suma|soma|summa|razem|ogółem|celkem|összesen|yhteensä|toplam|итого|всего|сумма|"
    "合計|合计|总计|総計|합계"
)
TOTAL_LABEL = re.compile(
    rf"((grand|row|col|column|marginal) ?)?({_TOTAL_PATTERN}|margins?)( général| general| geral| \(?n\)?)?:?"
    "|all|overall|[σ∑]"
)
# These are also levels of a rating, as in poor, average, good.
STATISTIC_OR_RATING = re.compile(
    "average|moyenne|media|média|mittel|promedio|durchschnitt|gemiddelde|среднее|平均|평균|minimum|maximum|mediana?"
)
RATING = re.compile("(very )?(poor|bad|fair|good|low|high)|excellent|(above|below) average|gut|hoch|alta|baja|bonne")
_STATISTIC_WORD = re.compile(
    f"{_TOTAL_PATTERN}|{STATISTIC_OR_RATING.pattern}|means?|avg|mittelwert|średnia|médiane|std|stdev|stddev|"
    "deviation|stabw|standardabweichung|écart|desviación|variance|varianz|percent|percentage|prozent|skew|skewness|"
    "kurtosis|correlation|covariance|iqr|ø|medelvärde|gennemsnit|gjennomsnitt|keskiarvo|průměr|átlag|ortalama|"
    "mediaan|откл|отклонение|標準偏差|标准差|最大値?|最小値?"
)
# These are also names of people and regions, such as Max, and SD for South Dakota.
_ABBREVIATION = re.compile(
    "sd|se|sem|s|m|mw|n|cv|var|dev|min|max|lowest|highest|smallest|largest|maximal|minimal|count|range|q|qu|mdn|all|overall|σ|∑|%|"
    "m[aá]ximo|massimo|m[ií]nimo|anzahl|nombre|recuento|conteggio|aantal|spannweite|étendue|rango"
)
_MODIFIER = re.compile(
    "grand|standard|sample|column|col|arithmetic|st|rd|error|of|type|général|general|estándar|"
    "geometric|harmonic|trimmed|weighted|pooled|squares|coefficient|excess|values?"
)
_WORD = re.compile(r"[^\W\d_]+|[∑%]")
# Labels that mark a statistic if the row is also an outlier. Some are also names, and their values cannot be verified.
STATISTIC_IF_OUTLIER = re.compile(
    rf"(\d+ ?% ?)?({_ABBREVIATION.pattern}|ci|moe|mad|ss|df|r|corr|cov|rsd|missing|valid|obs|"
    r"coefficient of variation|confidence (interval|level).*|interquartile range)( ?\(?%\)?)?[.:]?"
)


class LabelKind(Enum):
    """Whether the label of a row names a statistic."""

    OTHER = "other"
    POSSIBLE_STATISTIC = "possible statistic"  # such as "Max" or "North total"
    STATISTIC = "statistic"  # such as "Mean" or "Std. Deviation"


class PatternMatch(Enum):
    """Whether a label continues the pattern of its neighbours, such as a, b, c or S1, S2, S3."""

    CONTINUES = "continues"
    BREAKS = "breaks"
    UNKNOWN = "unknown"


def classify_label(label: str) -> LabelKind:
    """Classify `label` by its words, ignoring modifiers such as "grand" and "standard"."""
    if label.isdigit():
        return LabelKind.OTHER
    if label in ("x̄", "X̄"):  # the combining macron is not a word character
        return LabelKind.STATISTIC
    words = [word for word in _WORD.findall(label.casefold()) if not _MODIFIER.fullmatch(word)]
    other_words = [word for word in words if not _STATISTIC_WORD.fullmatch(word)]
    are_abbreviations = all(map(_ABBREVIATION.fullmatch, other_words))
    if len(other_words) < len(words):
        return LabelKind.STATISTIC if are_abbreviations else LabelKind.POSSIBLE_STATISTIC
    # An abbreviation with digits is an identifier such as S1, unless it names a quantile.
    if words and are_abbreviations and re.fullmatch(r"\D*|[qQ][13]|\d\d?%|(1st|3rd) Qu\.?", label.strip()):
        return LabelKind.POSSIBLE_STATISTIC
    return LabelKind.OTHER


def match_label_pattern(label: str, neighbours: Sequence[str]) -> PatternMatch:
    """Compare `label` with the labels of the neighbouring rows."""
    patterns = set(map(_extract_pattern, neighbours))
    if not label.strip():
        return PatternMatch.UNKNOWN if "" in patterns else PatternMatch.BREAKS
    is_repeated = label in neighbours
    if len(patterns) > 1:
        return PatternMatch.CONTINUES if is_repeated else PatternMatch.UNKNOWN
    pattern = _extract_pattern(neighbours[0])
    distinct_count = len(set(neighbours))
    if distinct_count == 1 and len(pattern) > 1 and not is_repeated:
        return PatternMatch.UNKNOWN
    are_unique = distinct_count == len(neighbours) > 1
    if _extract_pattern(label) != pattern or (is_repeated and are_unique):
        return PatternMatch.BREAKS
    if len(label) == len(neighbours[0]) == len(neighbours[-1]) == 1 and label.isalpha() and not is_repeated:
        is_adjacent_letter = ord(label) in (ord(neighbours[0]) - 1, ord(neighbours[-1]) + 1)
        return PatternMatch.CONTINUES if is_adjacent_letter else PatternMatch.UNKNOWN
    return PatternMatch.CONTINUES


def _extract_pattern(label: str) -> str:
    """Replace each number in `label` by 9 and each single letter by a."""
    return re.sub(r"\b[^\W\d]\b", "a", re.sub(r"\d+(?:[.,]\d+)?", "9", label.strip()))
