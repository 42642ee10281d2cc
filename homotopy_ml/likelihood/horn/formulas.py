"""Format a Horn map as formulas, in the usual notation for the margins of a contingency table."""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd, prod

import numpy as np

from homotopy_ml.algebra.expression import Expr, Graph
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.array_types import Mask
from homotopy_ml.models.expression_table import format_cell_index


def format_estimator(
    matrix: Sequence[Sequence[int]], coefficients: Sequence[Fraction], shape: tuple[int, ...]
) -> list[str]:
    """Return one formula per cell. In it, n is the sum of the counts u, and an index + is the sum over that axis."""
    graph = Graph()
    cell_labels = [format_cell_index(index, shape) for index in range(len(coefficients))]
    is_in_support = np.reshape([coefficient != 0 for coefficient in coefficients], shape)
    forms = [_build_linear_form(graph, row, cell_labels, is_in_support) for row in matrix]
    estimates = [
        prod((form ** row[column] for form, row in zip(forms, matrix)), start=graph.make_number(coefficient))
        for column, coefficient in enumerate(coefficients)
    ]
    return [f"p[{label}] = {text}" for label, text in zip(cell_labels, as_text(estimates))]


def _build_linear_form(graph: Graph, row: Sequence[int], cell_labels: Sequence[str], is_in_support: Mask) -> Expr:
    """Return the dot product of `row` with the counts, as a multiple of one symbol if it is a marginal sum."""
    content = gcd(*row) * (1 if sum(row) > 0 else -1)
    table = np.reshape([entry // content for entry in row], is_in_support.shape)
    nonzero_levels = [np.unique(indices) for indices in np.nonzero(table)]
    margin = tuple(int(levels[0]) if len(levels) == 1 else slice(None) for levels in nonzero_levels)
    if np.array_equal(table[margin], is_in_support[margin]):
        subscripts = ["+" if isinstance(index, slice) else str(index + 1) for index in margin]
        name = "n" if np.array_equal(table, is_in_support) else f"u[{','.join(subscripts)}]"
        return graph.make_symbol(name).scale_by(content)
    terms = (
        graph.make_symbol(f"u[{label}]").scale_by(entry) for label, entry in zip(cell_labels, table.ravel().tolist())
    )
    return graph.make_sum(terms).scale_by(content)
