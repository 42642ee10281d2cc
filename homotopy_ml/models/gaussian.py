"""Gaussian models, whose covariance or concentration matrix is rational in the parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from flint import nmod_mat

from homotopy_ml.algebra.expression import Expr, Graph, Rational, copy_into_graph, substitute_expressions
from homotopy_ml.algebra.jacobian_rank import build_fixed_parameter_maps
from homotopy_ml.algebra.matrices import Matrix
from homotopy_ml.algebra.modular import PRIME, RandomPoint
from homotopy_ml.algebra.problem import Problem, ProblemTemplate
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.array_types import NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.base import ConstraintKind, Model
from homotopy_ml.models.expression_table import ExpressionTable, format_shape
from homotopy_ml.models.gaussian_likelihood import GaussianLikelihood
from homotopy_ml.models.groups import validate_variable_groups
from homotopy_ml.models.power_product import check_degree_limit

MAX_MATRIX_SIZE = 60


class GaussianModel(Model):
    """A family of multivariate normal distributions.

    Pass `covariance` or `concentration`, or both if each is zero in the rows in which the other is not.

    Parameters
    ----------
    covariance : symmetric matrix of expressions, optional
        The covariance matrix, as rational functions of the parameters.
    concentration : symmetric matrix of expressions, optional
        The inverse of the covariance matrix.
    mean : list of expressions, optional
        The mean vector. By default the mean is unconstrained.
    regression : matrix of expressions, optional
        The matrix L of the structural equations X = L'X + e. `covariance` and `concentration` then describe the
        errors e.
    dual : bool, default False
        Exchange the roles of the covariance and its inverse, which gives the dual (reciprocal) ML degree.
        It cannot be combined with `mean`.
    groups : sequence of int, optional
        The sizes of runs of consecutive variables that are independent samples of equal size.
    name : str, optional
        The name that results show.
    labels : sequence, optional
        The labels of the variables.
    domain : str or sequence of str, optional
        Inequalities that constrain a fit, such as "0 <= r <= 1".

    Attributes
    ----------
    size : int
        The number of variables.
    is_dual : bool
        The value of `dual`.

    Raises
    ------
    InputError
        If an entry is invalid, a matrix has the wrong shape or is asymmetric or identically singular, or the model
        exceeds a size limit.

    Examples
    --------
    >>> GaussianModel(covariance=[["1", "r"], ["r", "1"]])
    GaussianModel: 2 x 2 covariance; parameters r
    """

    kind = "gaussian"
    constraint_kind = ConstraintKind.POSITIVE_DEFINITE

    def __init__(
        self,
        covariance: Any = None,
        *,
        concentration: Any = None,
        mean: Any = None,
        regression: Any = None,
        dual: bool = False,
        groups: Sequence[int] | None = None,
        name: str | None = None,
        labels: Sequence[Any] | None = None,
        domain: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(name, labels, domain)
        if covariance is None and concentration is None:
            raise InputError("a Gaussian model needs 'covariance' or 'concentration'")
        if not isinstance(dual, bool) or (dual and mean is not None):
            raise InputError("dual must be true or false, and a model with a mean has no dual")
        arguments = {"covariance": covariance, "concentration": concentration, "regression": regression, "mean": mean}
        tables = [self._add_table(key, entries) for key, entries in arguments.items() if entries is not None]
        self.size = tables[0].shape[0]
        self.is_dual = dual
        if dual:
            self.settings["dual"] = True
        if self.size > MAX_MATRIX_SIZE:
            raise InputError(f"{tables[0].key} has {self.size:,} rows, over the limit of {MAX_MATRIX_SIZE}")
        for table in tables:
            self._check_shape_and_symmetry(table)
        matrices = [table for table in tables if table.key != "mean"]
        self._require_nonsingular(matrices)
        if groups is not None:
            self.settings["groups"] = validate_variable_groups(groups, matrices)

    def _check_shape_and_symmetry(self, table: ExpressionTable) -> None:
        n = self.size
        if table.key == "mean":
            if table.shape not in ((n,), (n, 1)):
                raise InputError(f"mean must have {n} entries, not {format_shape(table.shape)}")
            return
        if table.shape != (n, n):
            raise InputError(f"{table.key} must be a square matrix with {n} rows, not {format_shape(table.shape)}")
        if table.key == "regression":
            return
        asymmetric_entry = _find_asymmetric_entry(RandomPoint().evaluate_expressions(table.entries), n)
        if asymmetric_entry is not None:
            i, j = asymmetric_entry
            location = table.format_location(i * n + j)
            raise InputError(f"{location}: it differs from entry {j + 1},{i + 1}, but must be symmetric")

    def _require_nonsingular(self, matrices: Sequence[ExpressionTable]) -> None:
        if len(matrices) > 1:
            self._build_likelihood(self.list_expressions())  # raises InputError for a singular block
            return
        # A rank test modulo a prime avoids the symbolic inverse, which is slow for a large matrix.
        residues = RandomPoint().evaluate_expressions(matrices[0].entries)
        if nmod_mat(self.size, self.size, residues, PRIME).rank() < self.size:
            raise InputError(f"{matrices[0].key} is singular for all parameters")

    @cached_property
    def _chart(self) -> list[Expr]:
        return self._build_likelihood(self.list_expressions()).chart

    @property
    def diagonal_entries(self) -> list[Expr]:
        tables = [table for key, table in self.tables.items() if key in ("covariance", "concentration")]
        diagonals = [table.entries[:: self.size + 1] for table in tables]
        return [self.graph.make_sum(entries) for entries in zip(*diagonals)]  # only one table is nonzero in each row

    def select_concave_entries(self, problem: Problem) -> Sequence[Expr] | None:
        return problem.chart if set(self.tables) == {"concentration"} else None

    def dual(self) -> "GaussianModel":
        """Return the model whose ML degree is the dual (reciprocal) ML degree of this one.

        Returns
        -------
        GaussianModel
            A model with the same matrices and the opposite value of `dual`.

        Raises
        ------
        InputError
            If the model has a `mean`.
        """
        arguments = self.definition
        del arguments["kind"]
        arguments["dual"] = not self.is_dual
        if self.name:
            arguments["name"] = f"the dual of {self.name}"
        return GaussianModel(**arguments)

    def _build_likelihood(self, entries: Sequence[Expr]) -> GaussianLikelihood:
        """Return the likelihood with `entries` substituted for the concatenated entries of all tables."""
        entry_iterator = iter(entries)
        matrices = {}
        for key, table in self.tables.items():
            row_count = len(table.entries) // self.size
            matrices[key] = [[next(entry_iterator) for _ in range(self.size)] for _ in range(row_count)]
        return GaussianLikelihood(matrices, self.is_dual)

    def build_problem(self, multiplier_count: int = 0) -> Problem:
        graph = Graph()
        entries = copy_into_graph(graph, self.list_expressions())
        parameters = list(map(graph.make_symbol, self.parameters))
        check_degree_limit(entries, parameters)
        fixable_parameters = parameters if self.fixes_redundant_parameters else []
        replacements, fixed_by_name = build_fixed_parameter_maps(
            copy_into_graph(graph, self._chart), fixable_parameters
        )
        unknowns = [parameter for parameter in parameters if parameter not in replacements]
        entries = substitute_expressions(entries, replacements)
        second_moments, sample_mean = self._build_data_symbols(graph)

        def build_from_entries(matrix_entries: Sequence[Expr]) -> Problem:
            likelihood = self._build_likelihood(matrix_entries)
            problem = likelihood.build_problem(unknowns, second_moments, sample_mean, fixed_by_name)
            determinant_degree = self.size * max(1, *compute_degree_bounds(matrix_entries, unknowns))
            return replace(problem, degree_override=determinant_degree)

        return replace(build_from_entries(entries), model_templates=[ProblemTemplate(entries, build_from_entries)])

    def _build_data_symbols(self, graph: Graph) -> tuple[Matrix, list[Expr]]:
        """Return the symmetric matrix s[i,j] of second moments, and the sample mean m[i] if the mean is modelled."""
        subscripts = range(1, self.size + 1)
        moment_prefix = self.find_unused_prefix("s")
        mean_prefix = self.find_unused_prefix("m")
        second_moments = [
            [graph.make_symbol(f"{moment_prefix}[{min(i, j)},{max(i, j)}]") for j in subscripts] for i in subscripts
        ]
        if "mean" not in self.tables:
            return second_moments, []
        return second_moments, [graph.make_symbol(f"{mean_prefix}[{i}]") for i in subscripts]

    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        """Return each point as its covariance matrix, with the mean as a further row if the mean is modelled."""
        rows, columns = np.triu_indices(self.size)
        covariance_indices = np.zeros((self.size, self.size), int)
        covariance_indices[rows, columns] = np.arange(len(rows))
        covariance_indices[columns, rows] = np.arange(len(rows))
        mean_indices = np.arange(len(rows), coordinates.shape[1]).reshape(-1, self.size)
        return coordinates[:, np.vstack([covariance_indices, mean_indices])]

    def build_data_vector(self, data: Any) -> list[Rational]:
        """Convert the sample covariance, with the sample mean as a further row if the mean is modelled."""
        n = self.size
        row_count = n + 1 if "mean" in self.tables else n
        values = ExpressionTable("data", data, Graph()).to_rationals((row_count, n))
        if _find_asymmetric_entry(values, n) is not None:
            raise InputError("the data must be a symmetric matrix")
        return self.compute_moments(np.array(values, object).reshape(-1, n)).tolist()

    def compute_moments(self, point: NumericArray) -> NumericArray:
        """Return the values of the problem's data symbols for a sample, in the dtype of `point`.

        `point` has the sample covariance in its first n rows, and optionally the sample mean in row n. With a mean,
        the second moments are taken about zero.
        """
        n = self.size
        second_moments = point[:n]
        if len(point) > n:
            second_moments = second_moments + np.outer(point[n], point[n])
        return np.vstack([second_moments, point[n:]]).ravel()[self._data_indices]

    def replace_moments(self, point: NumericArray, moments: NumericArray) -> NumericArray:
        """Return the sample whose `compute_moments` are `moments`, and whose other moments are those of `point`."""
        n = self.size
        entries = point.copy()
        if len(point) > n:
            entries[:n] += np.outer(point[n], point[n])
        for index, value in zip(self._data_indices, moments):
            row, column = divmod(index, n)
            entries[row, column] = value
            if row < n:
                entries[column, row] = value
        if len(point) > n:
            entries[:n] -= np.outer(entries[n], entries[n])
        return entries

    @cached_property
    def _data_indices(self) -> list[int]:
        """The index of each data symbol of the problem in the flattened second moments and sample mean."""
        second_moments, sample_mean = self._build_data_symbols(Graph())
        index_by_name = {symbol.value: index for index, symbol in enumerate(chain(*second_moments, sample_mean))}
        return [index_by_name[symbol.value] for symbol in self.build_problem().data]


def _find_asymmetric_entry(values: Sequence[Any], n: int) -> tuple[int, int] | None:
    """Return the first (i, j) with i > j at which the row-major n x n matrix `values` differs from its transpose."""
    for i in range(n):
        for j in range(i):
            if values[i * n + j] != values[j * n + i]:
                return i, j
    return None
