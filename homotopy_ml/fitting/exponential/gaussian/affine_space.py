"""A Gaussian model whose concentration matrix is affine in the parameters, in exact numbers and in doubles."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from flint import fmpq, fmpq_mat

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import RATIONAL, SYMBOL, Expr, Rational, evaluate_in_ring
from homotopy_ml.algebra.matrices import list_upper_triangle
from homotopy_ml.array_types import FloatArray
from homotopy_ml.errors import InputError
from homotopy_ml.fitting.exponential.gaussian.log_det import Pencil
from homotopy_ml.models.gaussian import GaussianModel

# The indices (row, column) of a matrix entry, with row <= column.
Position = tuple[int, int]
# Nonzero entries by key. A symmetric matrix has positions as keys. An affine form has parameter names as keys, and None
# for its constant term.
SparseVector = dict[Any, Rational]

# A coefficient must fit in a double.
_MAX_COEFFICIENT = 1e300
_SPACE_CACHE: WeakKeyDictionary[GaussianModel, "LinearConcentration | None"] = WeakKeyDictionary()


class _NotAffineError(Exception):
    """An expression is not affine in the parameters."""


def combine_linearly(terms: Sequence[tuple[Rational, SparseVector]]) -> SparseVector:
    """Return the sum of weight * vector over `terms`, without zero entries."""
    total: SparseVector = {}
    for weight, vector in terms:
        if not weight:
            continue
        for key, value in vector.items():
            total[key] = total.get(key, 0) + weight * value
    return {key: value for key, value in total.items() if value}


@dataclass(frozen=True)
class _AffineForm:
    """An affine form with arithmetic operators, which raise _NotAffineError for a result that is not affine."""

    coefficients: SparseVector

    @staticmethod
    def from_leaf(leaf: Expr) -> "_AffineForm":
        if leaf.op == RATIONAL:
            return _AffineForm({None: leaf.value})
        if leaf.op == SYMBOL:
            return _AffineForm({leaf.value: 1})
        raise _NotAffineError

    @property
    def is_constant(self) -> bool:
        return self.coefficients.keys() <= {None}

    def as_constant(self) -> Rational:
        if not self.is_constant:
            raise _NotAffineError
        return self.coefficients.get(None, 0)

    def __add__(self, other: "_AffineForm") -> "_AffineForm":
        return _AffineForm(combine_linearly([(1, self.coefficients), (1, other.coefficients)]))

    def __sub__(self, other: "_AffineForm") -> "_AffineForm":
        return _AffineForm(combine_linearly([(1, self.coefficients), (-1, other.coefficients)]))

    def __mul__(self, other: "_AffineForm") -> "_AffineForm":
        if self.is_constant:
            return _AffineForm(combine_linearly([(self.as_constant(), other.coefficients)]))
        return _AffineForm(combine_linearly([(other.as_constant(), self.coefficients)]))

    def __pow__(self, exponent: int) -> "_AffineForm":
        return _AffineForm({None: Fraction(self.as_constant()) ** exponent})


def extract_affine_forms(expressions: Sequence[Expr]) -> list[SparseVector] | None:
    """Return the coefficients of each expression, or None if one of them is not affine."""
    try:
        return [form.coefficients for form in evaluate_in_ring(expressions, _AffineForm.from_leaf)]
    except _NotAffineError:
        return None


def get_linear_concentration(model: GaussianModel) -> "LinearConcentration | None":
    """Return the cached affine space of the model's concentration matrices.

    Return None unless that matrix is written as affine in the parameters, and the mean is free or constant.
    """
    if model not in _SPACE_CACHE:
        _SPACE_CACHE[model] = _build_linear_concentration(model)
    return _SPACE_CACHE[model]


def _build_linear_concentration(model: GaussianModel) -> "LinearConcentration | None":
    tables = model.tables
    if model.is_dual or not tables.keys() <= {"concentration", "mean"}:
        return None
    concentration = tables["concentration"]
    expressions = list_upper_triangle(concentration.nest_values(concentration.entries))
    positions = combinations_with_replacement(range(model.size), 2)
    mean = None
    try:
        entries = dict(zip(positions, evaluate_in_ring(expressions, _AffineForm.from_leaf)))
        if "mean" in tables:
            mean = [form.as_constant() for form in evaluate_in_ring(tables["mean"].entries, _AffineForm.from_leaf)]
    except _NotAffineError:
        return None
    return LinearConcentration(model.size, model.parameters, entries, mean)


@dataclass(frozen=True, eq=False)
class Chart:
    """Coordinates x on the space of matrices `constant` + sum x_i `directions[i]`, which have `size` rows.

    The model's parameters at x are `parameter_origin` + sum x_i `parameter_directions[i]`. `identifiable_names` lists
    the parameters that the matrix determines.
    """

    size: int
    constant: SparseVector
    directions: list[SparseVector]
    parameter_origin: SparseVector
    parameter_directions: list[SparseVector]
    identifiable_names: list[str]

    @cached_property
    def pencil(self) -> Pencil:
        """The constant and the directions as dense matrices of doubles."""
        matrices = np.zeros((1 + len(self.directions), self.size, self.size))
        for matrix, entries in zip(matrices, [self.constant, *self.directions]):
            for (i, j), value in entries.items():
                if not -_MAX_COEFFICIENT <= value <= _MAX_COEFFICIENT:
                    raise InputError(f"concentration, entry {i + 1},{j + 1}: a coefficient is over {_MAX_COEFFICIENT}")
                matrix[i, j] = matrix[j, i] = value
        return Pencil(matrices[0], matrices[1:])

    def compute_parameters(self, x: Sequence[Rational]) -> SparseVector:
        """Return the nonzero parameters of the model at the coordinates `x`."""
        return combine_linearly([(1, self.parameter_origin), *zip(x, self.parameter_directions)])


class LinearConcentration:
    """An affine space of concentration matrices with `size` rows, and a constant `mean`, which is None if it is free.

    `model_chart` has the model's parameters as coordinates, so its directions may be linearly dependent.
    """

    def __init__(
        self, size: int, parameter_names: list[str], entries: dict[Position, _AffineForm], mean: list[Rational] | None
    ) -> None:
        self.size = size
        self.parameter_names = parameter_names
        self.mean = mean
        self._entries = entries

        matrices: dict[str | None, SparseVector] = {name: {} for name in [None, *parameter_names]}
        for position, form in entries.items():
            for name, value in form.coefficients.items():
                if value:
                    matrices[name][position] = value
        directions = [matrices[name] for name in parameter_names]
        unit_vectors: list[SparseVector] = [{name: 1} for name in parameter_names]
        self.model_chart = Chart(size, matrices[None], directions, {}, unit_vectors, parameter_names)

        self._nonzero_positions = [position for position, form in entries.items() if any(form.coefficients.values())]
        has_disjoint_supports = sum(map(len, matrices.values())) == len(self._nonzero_positions)
        self._is_echelon_form = all(directions) and has_disjoint_supports
        self._chart_cache: dict[tuple[float, ...], Chart] = {}

    def substitute_parameters(self, substitution: dict[str, SparseVector]) -> "LinearConcentration":
        """Return the submodel in which each parameter is an affine form in some of the parameters."""
        replacements: dict[str | None, SparseVector] = {None: {None: 1}}
        replacements.update(substitution.items())
        entries = {}
        for position, form in self._entries.items():
            terms = [(weight, replacements[name]) for name, weight in form.coefficients.items()]
            entries[position] = _AffineForm(combine_linearly(terms))
        free_names = [name for name in self.parameter_names if name in substitution[name]]
        return LinearConcentration(self.size, free_names, entries, self.mean)

    def get_chart(self, variable_scales: FloatArray) -> Chart:
        """Return a chart with independent directions in echelon form. The most recent chart is cached.

        To avoid cancellation, the pivots are the entries that are smallest for variables divided by `variable_scales`.
        """
        if self._is_echelon_form:
            return self.model_chart
        log_scales = tuple(np.round(np.log10(variable_scales / variable_scales.max()) / 2))
        if log_scales not in self._chart_cache:
            positions = sorted(self._nonzero_positions, key=lambda pair: -log_scales[pair[0]] - log_scales[pair[1]])
            self._chart_cache = {log_scales: self._build_echelon_chart(positions)}
        return self._chart_cache[log_scales]

    def _build_echelon_chart(self, positions: list[Position]) -> Chart:
        """Row-reduce the directions, each augmented by its parameter, with pivots in the order of `positions`."""
        model_chart = self.model_chart
        keys = [*positions, *self.parameter_names[::-1]]
        column_of = {key: column for column, key in enumerate(keys)}
        matrix = fmpq_mat(len(self.parameter_names), len(keys))
        for index, direction in enumerate(model_chart.directions):
            for key, value in (direction | model_chart.parameter_directions[index]).items():
                matrix[index, column_of[key]] = fmpq(value.numerator, value.denominator)

        directions: list[SparseVector] = []
        parameter_directions: list[SparseVector] = []
        redundant_names: set[str] = set()
        for row in matrix.rref()[0].tolist():
            entries: SparseVector = {key: to_fraction(value) for key, value in zip(keys, row) if value}
            direction = {key: value for key, value in entries.items() if isinstance(key, tuple)}
            parameter_direction = {key: value for key, value in entries.items() if isinstance(key, str)}
            if direction:
                directions.append(direction)
                parameter_directions.append(parameter_direction)
            else:
                redundant_names.update(parameter_direction)

        # Move the origin so that the constant is zero at each pivot, which is the first key of its direction.
        weights = [-model_chart.constant.get(next(iter(direction)), 0) for direction in directions]
        constant = combine_linearly([(1, model_chart.constant), *zip(weights, directions)])
        parameter_origin = combine_linearly([*zip(weights, parameter_directions)])
        identifiable_names = [name for name in self.parameter_names if name not in redundant_names]
        return Chart(self.size, constant, directions, parameter_origin, parameter_directions, identifiable_names)

    @cached_property
    def edges(self) -> list[Position] | None:
        """The edges of a graphical model, in which each entry is free or an off-diagonal zero, or else None."""
        chart = self.get_chart(np.ones(self.size))
        positions = [position for direction in chart.directions for position in direction]
        edges = [(i, j) for i, j in positions if i != j]
        is_graphical = len(positions) == len(chart.directions) == len(edges) + self.size and not chart.constant
        return edges if is_graphical else None
