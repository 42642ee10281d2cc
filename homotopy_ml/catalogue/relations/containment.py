"""A probabilistic test of whether one model is contained in another, from their definitions alone.

A random point of the first model, modulo a prime, is substituted into the equations of the second. Those are available
for implicit models, toric models and linear spaces. A negative answer is certain, and a positive answer is wrong with
probability about degree / 2^61.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import comb, prod

from flint import fmpz_mat, nmod, nmod_mat

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Expr, find_symbols
from homotopy_ml.algebra.modular import PRIME, RandomPoint
from homotopy_ml.algebra.rational import compute_degree_bounds
from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import DiscreteModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.toric import ToricModel

# The cost of finding the binomials of a toric model is cubic in its number of cells.
MAX_COORDINATES = 400


class EmbeddedModel:
    """A model as a subvariety of its ambient space.

    Points are sampled from `model`. The equations are those of `build_implicit_model()` if that is given, which is
    called only when they are needed.

    Attributes
    ----------
    ambient_space : tuple or None
        A key that is equal for models that can be compared, and None for a model that cannot be. Equal varieties in
        one ambient space have equal ML degrees.
    shape : tuple of int
        The shape of a point.
    has_parametrization : bool
        Whether points can be sampled.
    """

    def __init__(self, model: Model, build_implicit_model: Callable[[], Model] | None = None) -> None:
        self.model = model
        self._build_implicit_model = build_implicit_model
        self.shape: tuple[int, ...] = ()
        self._coordinates: Sequence[Expr] = ()
        space_type: tuple | None = None
        if isinstance(model, DiscreteModel | ToricModel) and not any(model.is_zero):
            space_type = ("simplex",)
            self.shape = model.shape
            total = model.graph.make_sum(model.functions)
            self._coordinates = [function / total for function in model.functions]
        elif isinstance(model, DistanceModel):
            weights = model.tables["weights"].to_text() if "weights" in model.tables else None
            space_type = ("distance", str(weights))
            self.shape = model.point_table.shape
            self._coordinates = model.point_table.entries
        elif isinstance(model, GaussianModel) and len(model.tables) == 1:
            (table,) = model.tables.values()
            space_type = ("gaussian", model.is_dual)
            self.shape = table.shape
            self._coordinates = table.entries
        self.ambient_space: tuple | None = None
        if space_type is not None and len(self._coordinates) <= MAX_COORDINATES:
            self.ambient_space = (*space_type, len(self._coordinates))
        self.has_parametrization = self.ambient_space is not None and "equations" not in model.tables

    @cached_property
    def _sample_points(self) -> list[list[nmod]]:
        """Two independent random points of the model."""
        return [RandomPoint(label).evaluate_expressions(self._coordinates) for label in range(2)]

    @cached_property
    def _inverse_sample_point(self) -> list[nmod]:
        """The matrix inverse of the first sample point of a Gaussian model."""
        return nmod_mat(*self.shape, self._sample_points[0], PRIME).inv().entries()

    @cached_property
    def _jacobian(self) -> nmod_mat:
        """The Jacobian of the parametrization at a random point."""
        parameters = find_symbols(self._coordinates)
        return RandomPoint().evaluate_matrix(build_jacobian(self._coordinates, parameters), len(parameters))

    @cached_property
    def dimension(self) -> int | None:
        """The dimension, or None if the model has no parametrization."""
        return self._jacobian.rank() if self.has_parametrization else None

    @property
    def is_saturated(self) -> bool:
        """Whether the model has the dimension of its ambient space."""
        if isinstance(self.model, GaussianModel):
            return self.dimension == comb(self.model.size + 1, 2)
        if isinstance(self.model, DiscreteModel | ToricModel):
            return self.dimension == len(self._coordinates) - 1
        return self.dimension == len(self._coordinates)

    @cached_property
    def _normal_vectors(self) -> nmod_mat | None:
        """Rows that span the orthogonal complement of an affine-linear model, or None for a nonlinear model."""
        if max(compute_degree_bounds(self._coordinates, find_symbols(self._coordinates))) > 1:
            return None
        return self._jacobian.transpose().nullspace()[0].transpose()

    @cached_property
    def _lattice_relations(self) -> list[list[tuple[int, int]]]:
        """A basis of the integer affine relations between a toric model's columns, as (cell, exponent) pairs."""
        assert isinstance(self.model, ToricModel)
        exponents = self.model.exponents
        _hermite_form, transform = fmpz_mat([[1, *column] for column in exponents]).hnf(transform=True)
        rank = len(exponents[0]) + 1
        relations = []
        for row in transform.tolist()[rank:]:
            relations.append([(cell, int(exponent)) for cell, exponent in enumerate(row) if exponent])
        return relations

    def _compute_torus_invariants(self, point: Sequence[nmod]) -> list[nmod]:
        """Return the Laurent monomials in `point` that are constant on each scaling of this toric model."""
        return [prod(point[cell] ** exponent for cell, exponent in relation) for relation in self._lattice_relations]

    @cached_property
    def _implicit_form(self) -> tuple[Sequence[Expr], Sequence[Expr]] | None:
        """The coordinates and the equations, if they are available."""
        model = self._build_implicit_model() if self._build_implicit_model else self.model
        if "equations" not in model.tables:
            return None
        return model.tables["coordinates"].entries, model.tables["equations"].entries

    def _can_test_points_of(self, other: "EmbeddedModel") -> bool:
        # A flat list of cells matches a table of any shape.
        has_compatible_shape = self.shape == other.shape or 1 in (len(self.shape), len(other.shape))
        return other.has_parametrization and self.ambient_space == other.ambient_space and has_compatible_shape

    def is_scaling_of(self, other: "EmbeddedModel") -> bool:
        """Return whether this model is the toric model `other` with some scaling."""
        if not isinstance(other.model, ToricModel) or not other._can_test_points_of(self):
            return False
        if self.dimension != other.dimension:
            return False
        first_point, second_point = self._sample_points
        return other._compute_torus_invariants(first_point) == other._compute_torus_invariants(second_point)

    def compute_codimension_of(self, other: "EmbeddedModel") -> int | None:
        """Return the codimension of `other` in this model's tangent space at a random point of `other`.

        Return None if `other` is not contained in this model, or if containment cannot be tested.
        """
        if not self._can_test_points_of(other):
            return None
        other_dimension = other.dimension or 0
        if self.dimension is not None and self.dimension < other_dimension:
            return None
        try:
            local_dimension = self._compute_dimension_at_sample_of(other)
        except ZeroDivisionError:
            return None
        if local_dimension is None:
            return None
        return local_dimension - other_dimension

    def _compute_dimension_at_sample_of(self, other: "EmbeddedModel") -> int | None:
        """Return the dimension of this model at a random point of `other`, or None if it is not shown to lie on it."""
        if self.is_saturated:
            return self.dimension
        # If one Gaussian model gives the covariance and the other the concentration, the point must be inverted.
        needs_inverse = isinstance(self.model, GaussianModel) and self.model.tables.keys() != other.model.tables.keys()
        point = other._inverse_sample_point if needs_inverse else other._sample_points[0]
        if isinstance(self.model, ToricModel):
            expected_invariants = self._compute_torus_invariants(self._sample_points[0])
            is_on_model = self._compute_torus_invariants(point) == expected_invariants
            return self.dimension if is_on_model else None
        if self._implicit_form is not None:
            return self._compute_dimension_from_equations(*self._implicit_form, point)
        if self._normal_vectors is None:
            return None
        displacement = nmod_mat(len(point), 1, [a - b for a, b in zip(point, self._sample_points[0])], PRIME)
        is_on_model = all(value == 0 for value in (self._normal_vectors * displacement).entries())
        return self.dimension if is_on_model else None

    def _compute_dimension_from_equations(
        self, coordinates: Sequence[Expr], equations: Sequence[Expr], point: Sequence[nmod]
    ) -> int | None:
        """Return the dimension of this model at `point`, or None if `point` does not satisfy the `equations`."""
        assignment = dict(zip(coordinates, point))
        evaluator = RandomPoint()
        if any(residue != 0 for residue in evaluator.evaluate_expressions(equations, assignment)):
            return None
        if self.has_parametrization:
            return self.dimension
        constraints = list(equations)
        if isinstance(self.model, DiscreteModel):
            constraints.append(self.model.graph.make_sum(coordinates))
        return (
            len(point)
            - evaluator.evaluate_matrix(build_jacobian(constraints, coordinates), len(point), assignment).rank()
        )
