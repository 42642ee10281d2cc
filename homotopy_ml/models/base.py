"""The base class of all models: parsing their entries, and serialising their definition."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from time import perf_counter
from typing import Any, ClassVar, Self

from homotopy_ml.algebra.conversion import to_equation, to_expression
from homotopy_ml.algebra.expression import Expr, Graph, Rational, find_symbols
from homotopy_ml.algebra.natural_sort import compute_natural_sort_key
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.models.expression_table import EntryParser, ExpressionTable, format_shape

MAX_PARAMETERS = 500
# The keys of a definition that do not affect the critical points.
NON_IDENTITY_KEYS = ("name", "labels", "domain", "groups", "eliminated")
_MAX_PRINTED_PARAMETERS = 8


class ConstraintKind(Enum):
    """The inequalities that a model imposes on a fit, apart from its domain."""

    NONE = auto()
    NONNEGATIVE_CELLS = auto()
    POSITIVE_DEFINITE = auto()
    POSITIVE_LOG_ARGUMENTS = auto()


class Model(ABC):
    """A statistical model.

    The parameter names of each subclass constructor are the keys of its TOML file.

    Attributes
    ----------
    kind : str
        The value of the key `kind` in a model file.
    constraint_kind : ConstraintKind
        The inequalities that the points of the model satisfy.
    is_normalised : bool
        Whether the points are probabilities that sum to 1.
    distance_weights : sequence of Expr
        The weight of each coordinate if the objective is a squared distance. Empty for other models.
    name : str or None
        The name that results and plots show.
    labels : sequence or None
        The labels of the cells or variables.
    domain : sequence of str or None
        Inequalities in the parameters that constrain a fit. They do not affect the ML degree.
    graph : Graph
        The expression graph that contains the entries of `tables`.
    tables : dict of str to ExpressionTable
        The keys of the definition whose values are arrays of expressions.
    settings : dict
        The other keys of the definition, such as `groups` and `dual`.
    parse_seconds : float
        The time that parsing the definition took. Results include it in their run time.
    """

    kind: ClassVar[str]
    constraint_kind: ClassVar[ConstraintKind] = ConstraintKind.NONE
    is_normalised: ClassVar[bool] = False
    distance_weights: Sequence[Expr] = ()
    fixes_redundant_parameters = True

    def __init__(self, name: str | None, labels: Sequence[Any] | None, domain: str | Sequence[str] | None) -> None:
        if not isinstance(name, str | None):
            raise InputError(f"name must be text, not {name!r:.40}")
        if not isinstance(labels, list | tuple | None):
            raise InputError(f"labels must be a list, not {labels!r:.40}")
        self.name = name
        self.labels = labels
        self.domain = _validate_domain(domain)
        self.graph = Graph()
        self.tables: dict[str, ExpressionTable] = {}
        self.settings: dict[str, Any] = {}
        self.parse_seconds = 0.0

    def _add_table(self, key: str, entries: Any, parse_entry: EntryParser = to_expression) -> ExpressionTable:
        """Parse `entries`, store them as `tables[key]`, and check the limit on the number of parameters."""
        start_time = perf_counter()
        self.tables[key] = ExpressionTable(key, entries, self.graph, parse_entry)
        self.parse_seconds += perf_counter() - start_time
        check_parameter_count(len(self.parameters))
        return self.tables[key]

    def _add_equations(self, equations: Any) -> ExpressionTable:
        """Parse and store a list of equations, or a single equation as text or as a SymPy object."""
        is_sympy_scalar = hasattr(equations, "free_symbols") and not hasattr(equations, "tolist")
        if isinstance(equations, str) or is_sympy_scalar:
            equations = [equations]
        return self._add_table("equations", equations, to_equation)

    def list_expressions(self) -> Sequence[Expr]:
        """Return the expressions whose symbols are the parameters of the model."""
        return [entry for table in self.tables.values() for entry in table.entries]

    def find_unused_prefix(self, letter: str) -> str:
        """Return the shortest repetition of `letter` for which indexed names such as u[1] are not parameters."""
        used_prefixes = {name.partition("[")[0] for name in self.parameters if "[" in name}
        prefix = letter
        while prefix in used_prefixes:
            prefix += letter
        return prefix

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters, in natural sort order (t2 before t10)."""
        names = [symbol.value for symbol in find_symbols(self.list_expressions())]
        return sorted(names, key=compute_natural_sort_key)

    @property
    def definition(self) -> dict[str, Any]:
        """The keys and values of the model's file, with every expression as text."""
        definition: dict[str, Any] = {"kind": self.kind}
        definition |= {key: table.to_text() for key, table in self.tables.items()}
        definition |= self.settings
        optional_values = {"name": self.name, "labels": self.labels, "domain": self.domain}
        definition |= {key: value for key, value in optional_values.items() if value is not None}
        return definition

    @property
    def identity(self) -> dict[str, Any]:
        """The part of `definition` that determines the critical points."""
        return {key: value for key, value in self.definition.items() if key not in NON_IDENTITY_KEYS}

    @property
    def full_table_shape(self) -> tuple[int, ...] | None:
        """The shape of the table of probabilities, or None if there is none or it has a structural zero."""
        return None

    @property
    def diagonal_entries(self) -> list[Expr]:
        """The diagonal of the matrix that must be positive definite. Empty if there is none."""
        return []

    def select_concave_entries(self, problem: Problem) -> Sequence[Expr] | None:
        """Return the functions of `problem` in which the objective is concave, or None if none are known."""
        return None

    def copy_with_redundant_parameters(self) -> Self:
        """Return a shallow copy whose problem keeps redundant parameters, since fixing them can lose real points."""
        model = copy.copy(self)
        model.fixes_redundant_parameters = False
        return model

    def build_variety(self) -> Variety | None:
        """Return the variety of an implicit model in a new expression graph, or None for a parametric model."""
        return None

    @abstractmethod
    def build_problem(self, multiplier_count: int = 0) -> Problem:
        """Return the critical-point problem in a new expression graph.

        For an implicit model, `multiplier_count` must be the codimension of its variety. Other models ignore it.
        """

    @abstractmethod
    def reshape_coordinates(self, coordinates: NumericArray) -> NumericArray:
        """Convert problem `coordinates` of shape (points, coordinates) to shape (points, *shape of a model point)."""

    @abstractmethod
    def build_data_vector(self, data: Any) -> list[Rational]:
        """Convert the user's `data` to exact values for the data symbols of the problem."""

    def __repr__(self) -> str:
        parameters = self.parameters
        if len(parameters) > _MAX_PRINTED_PARAMETERS:
            parameters = [*parameters[:_MAX_PRINTED_PARAMETERS], "..."]
        parameter_text = ", ".join(parameters) or "none"
        shape_text = ", ".join(f"{format_shape(table.shape)} {key}" for key, table in self.tables.items())
        return f"{self.name or type(self).__name__}: {shape_text}; parameters {parameter_text}"


def require_model(model: object) -> None:
    """Raise `InputError` unless `model` is a `Model`."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a model, not {model!r:.60}. Use load_model for a name or file, or DiscreteModel for a list."
        )


def check_parameter_count(parameter_count: int) -> None:
    if parameter_count > MAX_PARAMETERS:
        raise InputError(f"the model has {parameter_count:,} parameters, over the limit of {MAX_PARAMETERS}")


def require_one_form(*forms: Mapping[str, Any]) -> None:
    """Raise `InputError` unless all arguments of exactly one form are given, and all other arguments are None.

    Each form maps the names of its constructor arguments to their values.
    """
    used_forms = [form for form in forms if any(value is not None for value in form.values())]
    if len(used_forms) != 1 or any(value is None for value in used_forms[0].values()):
        choices = [" and ".join(map(repr, form)) for form in forms]
        raise InputError(f"the model needs either {', or else '.join(choices)}")


def _validate_domain(domain: str | Sequence[str] | None) -> Sequence[str] | None:
    if domain is None:
        return None
    if isinstance(domain, str):
        return [domain]
    if not isinstance(domain, list | tuple) or not all(isinstance(entry, str) for entry in domain):
        raise InputError('domain must be a list of inequalities, such as ["0 <= w <= 1"]')
    return domain
