"""The rank of a parametrization's Jacobian: which parameters are redundant, and where the rank drops."""

import random
from collections.abc import Sequence

from flint import nmod

from homotopy_ml.algebra.derivatives import SparseRow, build_jacobian
from homotopy_ml.algebra.expression import RATIONAL, Expr
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.pivots import find_pivot_columns


def fix_redundant_parameters(
    coordinates: Sequence[Expr], parameters: Sequence[Expr], poles: Sequence[Expr] = ()
) -> dict[Expr, int]:
    """Return integer values for a maximal set of `parameters` that can be fixed without changing the image's closure.

    Any values are valid that preserve the Jacobian's rank and leave `coordinates` and `poles` finite and nonzero.
    Values are drawn at random from a range that grows after each failure, so small ones are preferred.
    """
    point = RandomPoint()
    rows = build_jacobian(coordinates, parameters)
    essential_columns = find_pivot_columns(point.evaluate_matrix(rows, len(parameters)))
    redundant_parameters = [x for column, x in enumerate(parameters) if column not in essential_columns]
    if not redundant_parameters:
        return {}
    essential_rows = [{column: row[column] for column in row if column in essential_columns} for row in rows]
    rng = random.Random(0)
    max_value = 1
    while True:
        values = {x: rng.randint(1, max_value) for x in redundant_parameters}
        residues = {x: point.evaluate_expressions([x.graph.make_number(value)])[0] for x, value in values.items()}
        max_value += 1 + max_value // 2
        try:
            has_same_rank = point.evaluate_matrix(essential_rows, len(parameters), residues).rank() == len(
                essential_columns
            )
            if has_same_rank and all(
                value != 0 for value in point.evaluate_expressions([*coordinates, *poles], residues)
            ):
                return values
        except ZeroDivisionError:
            continue


def build_fixed_parameter_maps(
    coordinates: Sequence[Expr], parameters: Sequence[Expr], poles: Sequence[Expr] = ()
) -> tuple[dict[Expr, Expr], dict[str, int]]:
    """Apply `fix_redundant_parameters` to those `coordinates` that are not identically zero.

    Return the values twice: as replacements of symbols by constants, and as integers by parameter name.
    """
    residues = RandomPoint().evaluate_expressions(coordinates)
    nonzero_coordinates = [coordinate for coordinate, residue in zip(coordinates, residues) if residue != 0]
    values = fix_redundant_parameters(nonzero_coordinates, parameters, poles)
    replacements = {x: x.graph.make_number(value) for x, value in values.items()}
    values_by_name = {x.value: value for x, value in values.items()}
    return replacements, values_by_name


def build_rank_pivots(coordinates: Sequence[Expr], parameters: Sequence[Expr]) -> list[Expr]:
    """Return expressions such that, where none is zero, the Jacobian of `coordinates` has full column rank.

    They are the nonconstant pivots of Gaussian elimination on one maximal minor. A critical point for generic data is
    a generic point of the parameter space, so it never lies where only this minor vanishes.
    """
    point = RandomPoint()
    rows = sorted(build_jacobian(coordinates, parameters), key=len)  # sparse rows cause the least fill-in
    rows = [rows[i] for i in find_pivot_columns(point.evaluate_matrix(rows, len(parameters)).transpose())]
    residues: dict[Expr, nmod] = {}
    pivots = []
    while rows:
        rows.sort(key=len)
        pivot_row = rows.pop(0)
        entries = list(pivot_row.values())
        residues.update(zip(entries, point.evaluate_expressions(entries, residues)))
        pivot_column = next(column for column, entry in pivot_row.items() if residues[entry] != 0)
        pivots.append(pivot_row[pivot_column])
        rows = [_eliminate_column(row, pivot_row, pivot_column) for row in rows]
    return [pivot for pivot in dict.fromkeys(pivots) if pivot.op != RATIONAL]


def _eliminate_column(row: SparseRow, pivot_row: SparseRow, pivot_column: int) -> SparseRow:
    """Return `row` minus the multiple of `pivot_row` that cancels its entry in `pivot_column`."""
    if pivot_column not in row:
        return row
    reduced_row = dict(row)
    multiplier = reduced_row.pop(pivot_column) / pivot_row[pivot_column]
    for column, entry in pivot_row.items():
        if column != pivot_column:
            reduced_row[column] = reduced_row.get(column, entry.graph.zero) - multiplier * entry
    return reduced_row
