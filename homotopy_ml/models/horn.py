"""The model of a Horn pair, whose maximum likelihood estimate is a rational function of the data."""

from collections.abc import Sequence
from typing import Any

from flint import fmpz_mat

from homotopy_ml.algebra.expression import Expr, find_symbols
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.errors import InputError
from homotopy_ml.models.discrete import PowerProductModel


def build_horn_map(matrix: Sequence[Sequence[int]], coefficients: Sequence[Expr], data: Sequence[Expr]) -> list[Expr]:
    """Return the Horn map at `data` u: entry j is coefficients[j] times the product of (h . u)^h[j] over the rows h."""
    graph = data[0].graph
    linear_forms = [graph.make_sum(u.scale_by(h) for h, u in zip(row, data) if h) for row in matrix]
    entries = []
    for j, coefficient in enumerate(coefficients):
        powers = [linear_form ** row[j] for linear_form, row in zip(linear_forms, matrix) if row[j]]
        entry = coefficient
        for power in powers:
            entry = entry * power
        entries.append(entry)
    return entries


class HornModel(PowerProductModel):
    """The discrete model whose maximum likelihood estimate is the Horn map of `matrix` and `coefficients`.

    Parameters
    ----------
    matrix : matrix of int
        The Horn matrix, with one column per cell. Each column must sum to zero.
    coefficients : nested list of numbers
        One number per column, such that the entries of the Horn map sum to 1.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the cells.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit.

    Raises
    ------
    InputError
        If `matrix` and `coefficients` are not a Horn pair.

    Examples
    --------
    >>> HornModel([[2, 1, 0], [0, 1, 2], [-2, -2, -2]], [1, 2, 1])
    HornModel: 3 x 3 matrix, 3 coefficients; parameters v1
    """

    kind = "horn"

    def __init__(
        self,
        matrix: Any,
        coefficients: Any,
        *,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        self.functions = ()  # `_add_table` counts the parameters before the Horn map exists
        rows = self._add_table("matrix", matrix).to_integer_rows()
        coefficient_table = self._add_table("coefficients", coefficients)
        self._set_cells(coefficient_table)
        column_count = len(rows[0])
        if len(coefficient_table.entries) != column_count or find_symbols(coefficient_table.entries):
            raise InputError(f"coefficients must be {column_count:,} numbers, one for each column of the matrix")
        for number, column in enumerate(zip(*rows), 1):
            if sum(column) != 0:
                raise InputError(
                    f"matrix: column {number} sums to {sum(column)}, but each column of a Horn matrix sums to 0"
                )
        self.functions = build_horn_map(rows, coefficient_table.entries, self._parametrize_data(rows))
        if sum(RandomPoint().evaluate_expressions(self.functions)) != 1:
            raise InputError("matrix and coefficients are not a Horn pair: the entries of their map do not sum to 1")

    def _parametrize_data(self, rows: list[list[int]]) -> list[Expr]:
        """Return a data vector that is 1, v1, v2, ... on a basis of the columns, and zero elsewhere.

        Data on a basis attain every value of the linear forms, and the Horn map is invariant under scaling the data.
        """
        data = [self.graph.zero] * len(rows[0])
        basis_columns = find_pivot_columns(fmpz_mat(rows))
        for k, column in enumerate(basis_columns):
            data[column] = self.graph.one if k == 0 else self.graph.make_symbol(f"v{k}")
        return data

    def list_expressions(self) -> Sequence[Expr]:
        return self.functions
