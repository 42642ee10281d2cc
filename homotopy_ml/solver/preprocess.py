"""Preprocess the user's equations for the tracker: clear denominators, scale, and randomize to a square system."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.equation_set import EquationSet, specialize_expressions
from homotopy_ml.algebra.expression import (
    RATIONAL,
    Expr,
    compute_height,
    find_denominators,
    find_symbols,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.polynomial import Polynomial, expand_polynomials
from homotopy_ml.algebra.polynomial_form import minimize_bezout_number
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import compute_degree_bounds, introduce_inverse_variables, to_factored_rationals
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.array_types import ComplexArray, IntegerArray
from homotopy_ml.certification.certifier import Certifier
from homotopy_ml.errors import InputError
from homotopy_ml.groebner.saturation import add_inverse_variables
from homotopy_ml.solver.rounding import mark_out_of_range

# Scaling by at most this many bits has no benefit.
_MIN_SCALING_BITS = 5
# The tracker squares a complex number to invert it, so magnitudes of more bits than this overflow.
_MAX_RANGE_BITS = 480
# An equation whose largest coefficient is further from 1 than this many bits is expanded and normalized.
_MAX_UNNORMALIZED_BITS = 60


@dataclass(frozen=True, eq=False)
class TargetSystem:
    """A polynomial system to solve.

    Attributes
    ----------
    unknowns
        The user's variables, followed by any inverses of denominators.
    equations
        Nonzero polynomials that vanish at a root.
    poles
        Polynomials that must not vanish at a root.
    user_variable_count
        The number of the user's variables.
    scale_exponents
        Unknown i is the original variable divided by 2^scale_exponents[i].
    parameters
        The symbols that a family of systems depends on.
    residual_equations
        The equations that randomization has left out of the square system.
    slice_count
        The number of final equations that are random hyperplanes, and so need no randomization.
    rational_equations
        If denominators were cleared, a system equivalent to `equations` and `residual_equations` that still has them.
    """

    unknowns: Sequence[Expr]
    equations: Sequence[Expr]
    poles: Sequence[Expr]
    user_variable_count: int
    scale_exponents: IntegerArray
    parameters: Sequence[Expr] = ()
    residual_equations: Sequence[Expr] = ()
    slice_count: int = 0
    rational_equations: Sequence[Expr] = ()

    @staticmethod
    def from_equation_set(equation_set: EquationSet) -> TargetSystem:
        """Drop the equations that vanish identically, and clear the denominators of the others."""
        random_values = RandomPoint().evaluate_expressions(equation_set.equations)
        equations = [equation for equation, value in zip(equation_set.equations, random_values) if value != 0]
        unknowns = equation_set.unknowns
        rational_equations = []
        if equations and find_denominators(equations):
            form = minimize_bezout_number(System(unknowns, equation_set.data, equations, (), (), equation_set.poles))
            # The additional polynomials define the inverses that `form` has as unknowns.
            rational_equations = [*equations, *form.polynomials[len(equations) :]]
            unknowns = form.unknowns
            equations = list(form.polynomials)
        pole_factors = dict.fromkeys(base for pole in to_factored_rationals(equation_set.poles) for base in pole.powers)
        return TargetSystem(
            unknowns,
            equations,
            poles=[factor for factor in pole_factors if find_symbols([factor])],
            user_variable_count=len(equation_set.unknowns),
            scale_exponents=np.zeros(len(unknowns), int),
            parameters=equation_set.data,
            rational_equations=rational_equations,
        )

    @cached_property
    def polynomials(self) -> list[Polynomial]:
        """The expanded `equations`."""
        return expand_polynomials(self.equations, self.unknowns)

    @cached_property
    def system(self) -> System:
        """The equations with their Jacobian."""
        jacobian_rows = build_jacobian(self.equations, self.unknowns)
        return System(self.unknowns, self.parameters, self.equations, jacobian_rows, self.unknowns, ())

    @cached_property
    def variety(self) -> Variety:
        """The solution set of `equations` off the `poles`."""
        return Variety(self.unknowns, [], self.equations, self.poles)

    @cached_property
    def jacobian_rank(self) -> int:
        """The rank of the Jacobian at a generic point. No component has a larger codimension."""
        return RandomPoint().evaluate_matrix(self.system.jacobian, len(self.unknowns)).rank()

    @cached_property
    def certifier(self) -> Certifier:
        """A certifier that also encloses the unknowns, the poles and the residual equations, in this order."""
        return Certifier(self.system, (), [*self.unknowns, *self.poles, *self.residual_equations])

    @property
    def coefficient_digits(self) -> list[float]:
        """The number of digits of the longest coefficient of each equation."""
        return [polynomial.log10_height for polynomial in self.polynomials]

    def has_constant_equation(self) -> bool:
        """Return whether an equation is a nonzero constant, so that there is no solution."""
        return not all(polynomial.degree for polynomial in self.polynomials)

    def substitute_parameters(self, values: Sequence[ExactComplex]) -> TargetSystem:
        """Return the system at `values`, in a new expression graph so that the family's graph does not grow."""
        unknowns, equations, poles, residual_equations, rational_equations = specialize_expressions(
            [self.unknowns, self.equations, self.poles, self.residual_equations, self.rational_equations],
            self.parameters,
            values,
        )
        return TargetSystem(
            unknowns,
            equations,
            poles,
            self.user_variable_count,
            self.scale_exponents,
            residual_equations=residual_equations,
            rational_equations=rational_equations,
        )

    def drop_residual_equations(self) -> TargetSystem:
        """Return the square system without `residual_equations`."""
        if not self.residual_equations:
            return self
        return replace(self, residual_equations=(), rational_equations=())

    def expand_ideal(self) -> list[Polynomial]:
        """Return polynomials in `unknowns` and additional variables, whose zeros are the roots off the poles.

        Each denominator gets a variable for its inverse. Clearing it instead raises the degrees, which can make a
        Gröbner basis a hundred times slower.
        """
        if not self.rational_equations:
            polynomials = [*self.polynomials, *expand_polynomials(self.residual_equations, self.unknowns)]
            return add_inverse_variables(polynomials, expand_polynomials(self.poles, self.unknowns))
        inverted_denominators = find_denominators(self.rational_equations)
        equations, inverses = introduce_inverse_variables(
            self.rational_equations, inverted_denominators, "exact inverse"
        )
        inverted_factors = {base for product in to_factored_rationals(inverted_denominators) for base in product.powers}
        remaining_poles = [pole for pole in self.poles if pole not in inverted_factors]
        variables = [*self.unknowns, *inverses]
        return add_inverse_variables(
            expand_polynomials(equations, variables), expand_polynomials(remaining_poles, variables)
        )

    def scale_system(self) -> TargetSystem:
        """Return an equivalent system with coefficients balanced by powers of 2, and without terms that cancel.

        An equation stays unexpanded where possible, because a product loses fewer digits than its expansion.
        """
        if not self.equations:
            return self
        exponents = self._compute_scale_exponents()
        replacements = {x: x.scale_by(Fraction(2) ** k) for x, k in zip(self.unknowns, exponents.tolist()) if k}
        unexpanded_equations = substitute_expressions(self.equations, replacements) if replacements else self.equations
        bounds = compute_degree_bounds(unexpanded_equations, self.unknowns)
        equations = []
        for equation, polynomial, degree_bound in zip(unexpanded_equations, self.polynomials, bounds):
            log2_coefficients = polynomial.log2_magnitudes + polynomial.exponents @ exponents
            if np.ptp(log2_coefficients) > _MAX_RANGE_BITS:
                raise InputError(
                    f"one equation's coefficients differ by more than 1e{int(_MAX_RANGE_BITS * 0.301)} at any scale"
                )
            constant_bits = [
                compute_height(node.value).bit_length()
                for node in traverse_postorder([equation])
                if node.op == RATIONAL
            ]
            can_stay_unexpanded = (
                degree_bound == polynomial.degree
                and max(constant_bits, default=0) < _MAX_RANGE_BITS
                and abs(log2_coefficients.max()) < _MAX_UNNORMALIZED_BITS
            )
            if can_stay_unexpanded:
                equations.append(equation)
            else:
                equations.append(polynomial.scale_variables(exponents).to_expression(self.unknowns))
        if equations == list(self.equations):
            return self
        return replace(
            self,
            equations=equations,
            poles=substitute_expressions(self.poles, replacements),
            scale_exponents=exponents,
            residual_equations=substitute_expressions(self.residual_equations, replacements),
            rational_equations=substitute_expressions(self.rational_equations, replacements),
        )

    def _compute_scale_exponents(self) -> IntegerArray:
        """Return the exponents that minimize the variance of log2 |coefficient| within the equations.

        This is the least-squares scaling of Meintjes and Morgan (1987, citation unchecked). The exponents are all zero
        if the scaling is small or does not reduce the range of the coefficients.
        """
        centred_exponents = np.vstack([p.exponents - p.exponents.mean(axis=0) for p in self.polynomials])
        centred_logs = np.concatenate([p.log2_magnitudes - p.log2_magnitudes.mean() for p in self.polynomials])
        if np.abs(centred_logs).max() > _MIN_SCALING_BITS:
            exponents = np.linalg.lstsq(centred_exponents, -centred_logs, rcond=1e-6)[0].round().astype(int)
            scaled_logs = centred_logs + centred_exponents @ exponents
            if np.abs(exponents).max() > _MIN_SCALING_BITS and np.ptp(scaled_logs) < np.ptp(centred_logs):
                return exponents
        return np.zeros(len(self.unknowns), int)

    @np.errstate(over="ignore")
    def unscale_points(self, points: ComplexArray) -> ComplexArray:
        """Convert points of shape (..., unknowns) to the user's variables. NaN marks a coordinate out of range."""
        scaled_values = points[..., : self.user_variable_count]
        parts = np.ascontiguousarray(scaled_values).view(float)
        values = np.ldexp(parts, np.repeat(self.scale_exponents[: self.user_variable_count], 2)).view(complex)
        return mark_out_of_range(values, scaled_values != 0)

    def randomize_to_square(self) -> TargetSystem:
        """Return a square system that consists of random linear combinations of the equations, and the slices."""
        if len(self.equations) == len(self.unknowns):
            return self
        equation_count = len(self.equations) - self.slice_count
        equations = list(self.equations[:equation_count])
        if not self.parameters:
            equations = [
                f.scale_by(Fraction(2) ** -round(p.log2_magnitudes.max())) for f, p in zip(equations, self.polynomials)
            ]
        variety = Variety(self.unknowns, [], equations, [])
        combinations, residual_equations = variety.build_complete_intersection(len(self.unknowns) - self.slice_count)
        slices = self.equations[equation_count:]
        return replace(self, equations=[*combinations, *slices], residual_equations=residual_equations)
