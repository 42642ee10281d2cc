"""The score equations of a model, as text, as LaTeX, or as input for another solver."""

import random
from collections.abc import Sequence
from typing import Any

from homotopy_ml.algebra.equation_set import EquationSet
from homotopy_ml.algebra.printing import LatexPrinter, TextPrinter, find_common_subexpressions
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.system_formats.dispatch import SYSTEM_FORMATTERS
from homotopy_ml.system_formats.text_export import MAX_INLINE_SUBEXPRESSION_SIZE

FORMATS = ("latex", *SYSTEM_FORMATTERS)
_HUMAN_READABLE_FORMATS = ("text", "latex")
# These formats keep the data as symbols unless `data` is given.
_SYMBOLIC_DATA_FORMATS = ("text", "latex", "julia")
# Exact solvers accept more equations than unknowns.
_OVERDETERMINED_FORMATS = ("msolve", "macaulay2")
_COMMENT_PREFIXES = {"text": "#", "julia": "#", "latex": "%", "bertini": "%", "macaulay2": "--"}
_MAX_RANDOM_DATUM = 9_999


def equations(model: Model, format: str = "text", *, data: Any = None, seed: int = 0) -> str:
    """Return the score equations: the derivative of the log-likelihood by each parameter, set to zero.

    Parameters
    ----------
    model : Model
        For an implicit model, the unknowns are its coordinates and the Lagrange multipliers.
    format : str, default "text"
        "text", "latex", or another format of `write_system`.
    data : array_like, optional
        Values for the data, in the shape of the model. By default the data are symbols such as u[i], numbered like the
        cells, except that PHCpack, Bertini, msolve and Macaulay2 get random integers.
    seed : int, default 0
        The seed of those random integers.

    Returns
    -------
    str
        The equations, with comments on the data and on fixed parameters if the format allows them.

    Raises
    ------
    InputError
        If an argument is invalid, or a solver's format is requested for a model without unknowns.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> print(equations(hml.MasterModel(["x", "x - 1"])))
    # unknowns: x
    # data: u[1], u[2]
    u[2]/(x - 1) + u[1]/x = 0
    """
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}. {format_suggestion(str(format), FORMATS)}")
    require_model(model)
    problem = _build_problem(model)
    is_human_readable = format in _HUMAN_READABLE_FORMATS
    if not problem.unknowns and not is_human_readable:
        raise InputError("the model is a single point, so it has no score equations")
    expressions = list(problem.equations)
    if format in _OVERDETERMINED_FORMATS:
        expressions += problem.residual_equations
    system = EquationSet(problem.unknowns, expressions, problem.poles, problem.data)

    comments = []
    if is_human_readable:
        comments.append(f"unknowns: {', '.join(system.variables) or 'none'}")
    data_values: list[Any] = system.parameters
    if problem.unknowns and data is not None:
        data_values = model.build_data_vector(data)
        system = system.substitute_parameters(data_values)
    elif problem.unknowns and format not in _SYMBOLIC_DATA_FORMATS:
        rng = random.Random(seed)
        data_values = [rng.randint(1, _MAX_RANDOM_DATUM) for _ in system.parameters]
        system = system.substitute_parameters(data_values)
    comments.append(f"data: {', '.join(map(str, data_values)) or 'none'}")
    if problem.fixed_parameters:
        assignments = [f"{name} = {value}" for name, value in problem.fixed_parameters.items()]
        comments.append(f"redundant, so fixed: {', '.join(assignments)}")
    if problem.residual_equations and format not in _OVERDETERMINED_FORMATS:
        comments.append("squared up: solutions at which the model's own equations fail are not on the model")

    if is_human_readable:
        body = _format_with_subexpressions(system, model.find_unused_prefix("g"), format)
    else:
        body = SYSTEM_FORMATTERS[format](system).rstrip()
    return _attach_comments(body, comments, format)


def _build_problem(model: Model) -> Problem:
    """Return the problem of `model`. Only an implicit model loads the path tracker, to compute its dimension."""
    if model.build_variety() is None:
        return model.build_problem()
    from homotopy_ml.likelihood.degree import build_problem
    from homotopy_ml.runtime.validation import create_context
    from homotopy_ml.solver.setup import load_kernels

    with create_context(0, None, None, None) as context:
        load_kernels()
        problem, _components = build_problem(model, context)
    return problem


def _attach_comments(body: str, comments: Sequence[str], format: str) -> str:
    if format in _COMMENT_PREFIXES:
        comment_lines = [f"{_COMMENT_PREFIXES[format]} {comment}" for comment in comments]
        return "\n".join([*comment_lines, body]).rstrip()
    if format == "phcpack":  # PHCpack ignores the text after the last equation
        return "\n\n".join([body, *comments])
    return body


def _format_with_subexpressions(system: EquationSet, prefix: str, format: str) -> str:
    """Format `system` as text or LaTeX, after definitions prefix[k] = ... of its large common subexpressions."""
    style = LatexPrinter() if format == "latex" else TextPrinter()
    subexpressions = find_common_subexpressions(system.equations, MAX_INLINE_SUBEXPRESSION_SIZE)
    names = {subexpression: f"{prefix}[{k}]" for k, subexpression in enumerate(subexpressions, 1)}
    equation_sides = []
    for subexpression, name in names.items():
        equation_sides.append(
            (style.format_name(name), style.format_expressions([subexpression], names, defined_node=subexpression)[0])
        )
    equation_sides += [(text, "0") for text in style.format_expressions(system.equations, names)]
    if format == "text":
        return "\n".join(f"{left} = {right}" for left, right in equation_sides)
    body = " \\\\\n".join(f"  {left} &= {right}" for left, right in equation_sides)
    return "\n".join([r"\begin{align*}", body, r"\end{align*}"])
