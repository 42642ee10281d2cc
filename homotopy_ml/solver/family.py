"""Families of systems, solved once for generic parameter values and then by a parameter homotopy for any others.

The method is that of Morgan and Sommese (1989, citation unchecked). A member is the system for one vector of values.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import log10
from typing import Any

import numpy as np

from homotopy_ml.algebra.expression import compute_height
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.arithmetic.precision import exact_to_expansions, to_exact_complex
from homotopy_ml.array_types import ComplexArray
from homotopy_ml.errors import InputError, validate_method
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.solver.endpoints import TrackingProblem
from homotopy_ml.solver.isolated import (
    COMPLETE_BY_COUNT,
    COMPLETE_BY_PATHS,
    IsolatedRoots,
    compare_with_count,
    find_isolated_roots,
    solve_tracking_problem,
)
from homotopy_ml.solver.monodromy_roots import find_roots_by_monodromy
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.solver.result import SolveResult
from homotopy_ml.solver.root_count import ExactRootCount
from homotopy_ml.solver.setup import load_kernels
from homotopy_ml.solver.solve import SOLVE_METHODS, build_empty_result, build_solve_result, solve_equation_set
from homotopy_ml.solver.verification import verify_roots
from homotopy_ml.start_systems.selection import TooManyPathsError
from homotopy_ml.system_formats.dispatch import load_equation_set
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.parameter_tracker import ParameterTracker

_MONODROMY_METHOD = "monodromy"
# The `method` of a result from the parameter homotopy.
_PARAMETER_METHOD = "parameter"
# A value with more digits may be outside the range of doubles, so its member is scaled and solved from a start system.
_MAX_VALUE_DIGITS = 300


class SystemFamily:
    """A system of equations with parameters, to be solved for many parameter values.

    The constructor solves the system for random complex values. Each call of `solve` then tracks one path per root.

    Parameters
    ----------
    equations : str, path, or sequence of str or SymPy expressions
        The equations, in any form that `solve` accepts.
    parameters : str or sequence, optional
        The names of the parameters. They may be omitted if `equations` declares them.
    variables : str or sequence, optional
        The unknowns, in the order of the coordinates. By default, all other names, in natural order.
    method : {"auto", "total-degree", "multihomogeneous", "polyhedral", "monodromy"}
        How to find the generic roots. Use "monodromy" if every start system has too many paths.
    start : tuple, optional
        For "monodromy", one root and its parameter values.
    seed : int, optional
        The seed of all random choices. By default a random one.
    threads : int, optional
        The number of threads. By default, one per available core.
    time_limit : float, optional
        The limit in seconds for the constructor, and for each later call. When it expires, a result holds the roots
        found so far and a `reason`.
    progress : callable, optional
        Called periodically with a line of text.

    Attributes
    ----------
    variables, parameters : list of str
        The names of the unknowns and of the parameters.
    degree : int
        The number of isolated roots for generic parameter values.
    generic : SolveResult
        The roots for the random parameter values.
    reason : str or None
        Why generic roots may be missing.
    method : str
        The argument `method`.
    seed : int
        The seed that reproduces the results.

    Raises
    ------
    InputError
        If an argument is invalid, there are no parameters, or monodromy finds no regular root.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> family = hml.SystemFamily(["x^2 + y^2 - r", "x*y - s"], parameters=["r", "s"], seed=1)
    >>> family.degree, family.solve({"r": 2, "s": 1}).multiplicities.tolist()
    (4, [2, 2])
    """

    def __init__(
        self,
        equations: Any,
        parameters: Any = None,
        variables: Any = None,
        *,
        method: str = "auto",
        start: tuple[Any, Any] | None = None,
        seed: int | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
        progress: ProgressCallback = None,
    ) -> None:
        validate_method(method, (*SOLVE_METHODS, _MONODROMY_METHOD))
        self._equation_set = load_equation_set(equations, variables, parameters)
        if not self._equation_set.data:
            raise InputError("a family needs parameters: name them, as in parameters=['a', 'b']")
        if start is not None and method != _MONODROMY_METHOD:
            raise InputError(f"start requires method='monodromy', not {method!r}")
        self.variables = self._equation_set.variables
        self.parameters = self._equation_set.parameters
        self.method = method
        self._threads = threads
        self._time_limit = time_limit
        self._progress = progress
        # None unless the generic roots are all regular. Each member is then solved from a start system.
        self._tracker: ParameterTracker | None = None
        # The evidence that `_start_points` holds all generic roots, as in `IsolatedRoots`.
        self._completeness: str | None = None
        with create_context(seed, threads, None, progress, time_limit) as context:
            load_kernels()
            self.seed = context.seed
            self._generic_values = context.sample_complex_normal(len(self.parameters))
            try:
                self._set_up_homotopy(context, start)
            except TimeLimitExceeded as error:
                self.generic = build_empty_result(self.variables, str(error), context)
            else:
                self.generic = self._solve_member(
                    to_exact_complex(self._generic_values), context, components=None, keep_paths=False
                )
        self.degree = len(self.generic)
        self.reason = self.generic.reason

    def __repr__(self) -> str:
        count = "1 isolated root" if self.degree == 1 else f"{self.degree:,} isolated roots"
        if self.generic.reason:
            count = f"at least {count}"
        return f"A family in {', '.join(self.variables)} with {count} for general {', '.join(self.parameters)}"

    def solve(
        self, values: Any, *, components: bool | None = None, keep_paths: bool = False, time_limit: float | None = None
    ) -> SolveResult:
        """Solve the system for one vector of parameter values.

        Parameters
        ----------
        values : mapping or sequence
            The values by name, or in the order of `parameters`.
        components : bool, optional
            Whether to list the components of positive dimension, as in `homotopy_ml.solve`.
        keep_paths : bool
            Whether to sample paths for `plot_roots`.
        time_limit : float, optional
            The limit in seconds for this call. By default, that of the family.

        Returns
        -------
        SolveResult
            The roots for these values.

        Raises
        ------
        InputError
            If a value is missing or not a finite number, or makes a denominator vanish identically.
        """
        return self.solve_many([values], components=components, keep_paths=keep_paths, time_limit=time_limit)[0]

    def solve_many(
        self, rows: Any, *, components: bool | None = None, keep_paths: bool = False, time_limit: float | None = None
    ) -> list[SolveResult]:
        """Solve the system for each row of parameter values.

        Parameters
        ----------
        rows : iterable, array or pandas.DataFrame
            Each row is an argument `values` of `solve`. A data frame has one column per parameter.
        components : bool, optional
            Whether to list the components of positive dimension, as in `homotopy_ml.solve`.
        keep_paths : bool
            Whether to sample paths for `plot_roots`.
        time_limit : float, optional
            The limit in seconds for this call. By default, that of the family.

        Returns
        -------
        list of SolveResult
            One result per row. None depends on the other rows.

        Raises
        ------
        InputError
            If `rows` is not a table of values, or a row is invalid.
        """
        if hasattr(rows, "columns"):
            if len(set(rows.columns)) < len(rows.columns):
                raise InputError("two columns of the table of values have the same name")
            rows = rows.to_dict("records")
        if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
            raise InputError("expected a list with one row of values for each system")
        exact_rows = [self._equation_set.parse_parameter_values(row) for row in rows]
        if time_limit is None:
            time_limit = self._time_limit
        results = []
        with create_context(self.seed, self._threads, None, self._progress, time_limit) as context:
            load_kernels()
            for row in exact_rows:
                start_seconds = context.elapsed_seconds
                result = self._solve_member(row, context, components, keep_paths)
                results.append(replace(result, seconds=context.elapsed_seconds - start_seconds))
        return results

    def _set_up_homotopy(self, context: Context, start: tuple[Any, Any] | None) -> None:
        """Solve the generic member, and set `_tracker` if its roots can serve as start points."""
        target = TargetSystem.from_equation_set(self._equation_set)
        if len(target.equations) < len(target.unknowns) or target.jacobian_rank < len(target.unknowns):
            if self.method == _MONODROMY_METHOD:
                raise InputError("monodromy needs isolated roots, and these equations have none")
            return
        self._square_system = target.randomize_to_square()
        # Measure the coefficients with all parameters set to 1, because the digits of random values need no resolving.
        unit_member = replace(target, rational_equations=()).substitute_parameters([(1, 0)] * len(self.parameters))
        self._coefficient_digits = unit_member.coefficient_digits
        self._generic_member = self._square_system.substitute_parameters(to_exact_complex(self._generic_values))
        if self.method == _MONODROMY_METHOD:
            has_start_points = self._solve_by_monodromy(start, context)
        else:
            has_start_points = self._solve_by_start_system(context)
        if not has_start_points:
            return
        magnitudes = np.abs(self._start_points[..., 0])
        has_zero_coordinate = bool((magnitudes <= 1e-12 * (1 + magnitudes.max(axis=1, keepdims=True))).any())
        self._tracker = ParameterTracker(replace(self._square_system.system, allows_zero_unknowns=has_zero_coordinate))

    def _solve_by_start_system(self, context: Context) -> bool:
        """Set the start points and return True, unless a generic root is missing or not regular."""
        scaled_member = self._generic_member.scale_system()
        options = EndgameOptions.from_digits(self._coefficient_digits)
        roots = find_isolated_roots(scaled_member, self.method, options, context)
        if scaled_member.residual_equations:
            # An equation that holds at a generic root holds along its path, so no member needs this check.
            roots = verify_roots(roots, options, context)
        has_component = roots.is_known_infinite or roots.endings["component"]
        if roots.interruption or roots.mismatch or has_component or roots.endings["failed"] or not roots.exact_count:
            return False
        if not len(roots.points) or not roots.is_certified.all():
            return False
        self._start_points = roots.points * 2.0 ** scaled_member.scale_exponents[:, None]
        self._completeness = roots.completeness
        self._generic_count = roots.exact_count
        return True

    def _solve_by_monodromy(self, start: tuple[Any, Any] | None, context: Context) -> bool:
        """Set the start points by monodromy, or by `_solve_by_start_system` if they are fewer than the exact count."""
        start_pair = None if start is None else self._parse_start_pair(start)
        # Monodromy finds the roots of the square system, so these are counted.
        square_member = self._generic_member.drop_residual_equations()
        self._generic_count = ExactRootCount(
            square_member, EndgameOptions.from_digits(self._coefficient_digits), context
        )
        self._generic_count.compute_required_count()
        root_count = self._generic_count.count
        self._start_points = find_roots_by_monodromy(
            self._square_system, self._generic_values, start_pair, root_count, context
        )
        if len(self._start_points) == root_count:
            self._completeness = COMPLETE_BY_COUNT
        elif root_count is not None:
            with suppress(TooManyPathsError):
                return self._solve_by_start_system(context)
        return True

    def _parse_start_pair(self, start: tuple[Any, Any]) -> ComplexArray:
        """Return the coordinates of the root in `start`, followed by its parameter values."""
        try:
            point, values = start
            root = np.array(point, complex).reshape(len(self.variables))
        except (TypeError, ValueError):
            raise InputError(f"start must be a pair: {len(self.variables)} numbers, and parameter values") from None
        return np.concatenate([root, exact_to_expansions(self._equation_set.parse_parameter_values(values))[:, 0]])

    def _solve_member(
        self, values: list[ExactComplex], context: Context, components: bool | None, keep_paths: bool
    ) -> SolveResult:
        """Solve one member by the parameter homotopy, or from a start system if that is unavailable or incomplete."""
        context.generator = np.random.default_rng([self.seed, 1])  # so that no result depends on the rows before it
        try:
            context.check_time_limit()
            member = self._square_system.substitute_parameters(values) if self._tracker else None
            value_digits = max(log10(compute_height(part)) for value in values for part in value)
            if member is None or value_digits >= _MAX_VALUE_DIGITS or not all(map(len, member.polynomials)):
                equation_set = self._equation_set.substitute_exact_values(values)
                return solve_equation_set(equation_set, self.method, context, components, keep_paths)
            digits = [*self._coefficient_digits, value_digits + max(self._coefficient_digits)]
            options = EndgameOptions.from_digits(digits)
            if not self._completeness and self._generic_count.count is None:
                # The count of the generic member has already exceeded its limit.
                options = replace(options, required_count_cost_limit=CostLimit.SHORT)
            roots = self._track_to_member(member, values, components, options, context)
        except TimeLimitExceeded as error:
            return build_empty_result(self.variables, str(error), context)
        return self._complete_member(roots, values, options, context, components, keep_paths)

    def _complete_member(
        self,
        roots: IsolatedRoots,
        values: list[ExactComplex],
        options: EndgameOptions,
        context: Context,
        components: bool | None,
        keep_paths: bool,
    ) -> SolveResult:
        """Return the result for the tracked `roots`, after a search for any missing roots and components."""
        agrees_with_count = roots.is_known_finite and not roots.mismatch and not roots.endings["failed"]
        if roots.interruption or roots.completeness == COMPLETE_BY_PATHS or agrees_with_count:
            return build_solve_result(self.variables, None, roots, options, context, components, keep_paths)

        equation_set = self._equation_set.substitute_exact_values(values)
        if roots.mismatch or (roots.endings["failed"] and self.method != _MONODROMY_METHOD):
            try:
                with suppress(TooManyPathsError):
                    result = solve_equation_set(equation_set, self.method, context, components, keep_paths)
                    if result.reason and len(result) < roots.is_certified.sum():
                        context.check_time_limit()
                    return result
            except TimeLimitExceeded as error:
                roots = roots.mark_interrupted(str(error))
                return build_solve_result(self.variables, None, roots, options, context, components, keep_paths)
        target = TargetSystem.from_equation_set(equation_set)
        result = build_solve_result(self.variables, target, roots, options, context, components, keep_paths)
        if self.method == _MONODROMY_METHOD and not roots.completeness:
            return replace(result, reason=f"{result.reason}; monodromy can miss roots of a reducible family")
        return result

    def _track_to_member(
        self,
        member: TargetSystem,
        values: list[ExactComplex],
        components: bool | None,
        options: EndgameOptions,
        context: Context,
    ) -> IsolatedRoots:
        """Track the generic roots to `member`.

        If they all reach distinct regular roots, there is no other isolated root, but there may still be a component.
        """
        assert self._tracker
        certifier = self._square_system.certifier.copy_with_data(values)
        homotopy = self._tracker.bind_line(self._generic_values[:, None], exact_to_expansions(values), context)
        member_count = ExactRootCount(member, options, context)
        problem = TrackingProblem(homotopy, self._start_points, member, certifier, options)
        roots = solve_tracking_problem(problem, _PARAMETER_METHOD, member_count, context)
        if roots.completeness != COMPLETE_BY_PATHS:
            return roots
        try:
            return self._exclude_components(roots, member, member_count, components)
        except TimeLimitExceeded as error:
            return roots.mark_interrupted(str(error))

    def _exclude_components(
        self, roots: IsolatedRoots, member: TargetSystem, member_count: ExactRootCount, components: bool | None
    ) -> IsolatedRoots:
        """Return the distinct regular `roots` of all paths, with the evidence that `member` has no other solution."""
        if self._completeness and not member.residual_equations:
            if self._completeness == COMPLETE_BY_PATHS and self._has_generic_supports(member):
                return roots  # the root count of the start system is attained
            if components is False:
                return replace(roots, completeness=self._completeness, dimension=0)
            if self._generic_count.is_upper_bound_for(member_count):
                return replace(roots, completeness=COMPLETE_BY_COUNT, dimension=0)
        member_count.compute_required_count(len(roots.points))
        return compare_with_count(replace(roots, completeness=None), member_count)

    def _has_generic_supports(self, member: TargetSystem) -> bool:
        return list(map(len, member.polynomials)) == list(map(len, self._generic_member.polynomials))
