"""Check the order of labelled counts, which are assigned by position to the cells of a model without labels."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from homotopy_ml.array_types import NumericArray
from homotopy_ml.data.labels import casefold_label, format_names
from homotopy_ml.data.long_table import Factor, LevelOrder, LongTable, encode_level_combinations
from homotopy_ml.errors import InputError

_ORDINAL_SCALES = (
    "none low medium mid middle moderate high",
    "small medium large",
    "none mild moderate severe",
    "never rarely sometimes often always",
    "bad poor fair average good excellent",
    "negative neutral positive",
    "disagree neutral agree",
    "none zero one two both three four five six",
    "first second third fourth fifth",
)
_ORDER_HINT = "List them in the model's labels, or give the counts without labels in the order of the model's cells."


def _is_monotone(keys: Sequence) -> bool:
    return list(keys) in (sorted(keys), sorted(keys, reverse=True))


def is_sorted_by_count(values: NumericArray) -> bool:
    """Return whether `values` decrease, as after value_counts() in pandas or count(sort = TRUE) in R."""
    return len(values) > 2 and values[0] > values[-1] and bool((np.diff(values) <= 0).all())


def is_product_order(factors: Sequence[Factor]) -> bool:
    """Return whether the entries are in lexicographic order of their levels, by the first or by the last factor."""
    entry_count = len(factors[0].codes)
    return any((np.diff(encode_level_combinations(order, entry_count)) > 0).all() for order in (factors, factors[::-1]))


def are_codes(levels: Sequence[str]) -> bool:
    """Return whether `levels` have equal lengths and few distinct characters, as AA, Aa and aa do."""
    return len(set(map(len, levels))) == 1 and len(set("".join(levels).casefold())) <= len(levels)


def _find_heterozygote(levels: Sequence[str]) -> int | None:
    """Return the index of the heterozygote if `levels` are three genotypes, and otherwise None."""
    if len(levels) != 3:
        return None
    allele_pairs = [re.sub(r"[/| ]", "", level) for level in levels]
    if {len(pair) for pair in allele_pairs} == {2} and len(set("".join(allele_pairs))) == 2:
        is_heterozygous = [pair[0] != pair[1] for pair in allele_pairs]
    else:
        is_heterozygous = [casefold_label(level).startswith("het") for level in levels]
    return is_heterozygous.index(True) if sum(is_heterozygous) == 1 else None


def find_ordinal_ranks(levels: Sequence[str]) -> list[int] | None:
    """Return the rank of each level if all are words of one ordinal scale, such as low, medium, high, or else None."""
    names = list(map(casefold_label, levels))
    for scale in map(str.split, _ORDINAL_SCALES):
        if set(names) <= set(scale):
            return list(map(scale.index, names))
    return None


def _is_in_natural_order(levels: Sequence[str]) -> bool | None:
    """Return whether genotypes, ordinal words or numbered labels are in order or reversed, or None for other labels."""
    heterozygote_index = _find_heterozygote(levels)
    if heterozygote_index is not None:
        return heterozygote_index == 1
    names = list(map(casefold_label, levels))
    if ranks := find_ordinal_ranks(levels):
        return _is_monotone(ranks)
    numerals_by_level = [re.findall(r"(?:^-)?\d+(?:\.\d+)?", name) for name in names]
    if all(numerals_by_level):
        if _is_monotone([list(map(float, numerals)) for numerals in numerals_by_level]):
            return True
        prefixes = {re.sub(r"[\W\d]", "", name)[:3] for name in names}
        # Labels such as p11, p21, p12, p22 are the cells of a table, which may be in column-major order.
        if len(prefixes) == 1 and any(len(numerals[0]) != 2 for numerals in numerals_by_level):
            return False
    if are_codes(levels) and _is_monotone(list(zip(names, levels))):
        return True
    return None


def require_deliberate_order(table: LongTable, factor: Factor) -> None:
    """Raise if the levels of a model's only axis are out of their natural order, or were sorted by a program."""
    levels = factor.levels
    if not factor.has_labels or len(levels) < 3:
        return
    is_natural = _is_in_natural_order(levels)
    if is_natural:
        return
    may_be_exported = factor.name is not None and factor.order is LevelOrder.FIRST_OCCURRENCE
    if is_natural is False:
        cause = "are not in their natural order"
    elif may_be_exported and is_sorted_by_count(table.values):
        cause = "are sorted by count"
    elif may_be_exported and levels == sorted(levels, key=casefold_label) and min(map(len, levels)) > 2:
        cause = "are sorted alphabetically"
    else:
        return
    raise InputError(
        f"{table.locate_entry(0, factor.column)}: the levels {format_names(levels)} {cause}, and the model has no "
        f"labels that give their cells. {_ORDER_HINT}"
    )


def require_row_major_labels(table: LongTable, factor: Factor, shape: tuple[int, ...]) -> None:
    """Raise if labels such as p21, HT or male.no index the axes of `shape`, and are not in row-major order."""
    if set(map(casefold_label, factor.levels)) == {"tp", "fn", "fp", "tn"}:
        return  # the letters of a confusion matrix are not its indices
    # A label is split into words if each has one word per axis, and otherwise into characters.
    words = [re.findall(r"[^\W_]+", level) for level in factor.levels]
    tokens: Sequence[Sequence[str]] = words if set(map(len, words)) == {len(shape)} else factor.levels
    if not factor.has_labels or len(set(map(len, tokens))) > 1:
        return
    varying_columns = [column for column in zip(*tokens) if len(set(column)) > 1]
    axis_levels = [list(dict.fromkeys(column)) for column in varying_columns]
    if tuple(map(len, axis_levels)) == shape and list(zip(*varying_columns)) != list(product(*axis_levels)):
        raise InputError(
            f"{table.locate_entry(0, factor.column)}: the labels {format_names(factor.levels)} name the cells of a "
            f"table, but are not in row-major order, and the model has no labels that give their cells. {_ORDER_HINT}"
        )


def require_deliberate_rows(table: LongTable, factors: Sequence[Factor]) -> None:
    """Raise if the rows of a table of several variables, which are a flat model's cells, were sorted by count."""
    if is_sorted_by_count(table.values) and not is_product_order(factors):
        raise InputError(
            f"{table.locate_entry(0)}: the rows are sorted by count, from {table.values[0]:.15g} down, and the model "
            f"has no labels that give the cells of their levels. {_ORDER_HINT}"
        )
