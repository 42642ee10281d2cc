"""Diverse, strictly feasible initial points for a local search, from random sampling and an evolutionary search."""

import numpy as np

from homotopy_ml.algebra.expression import find_symbols
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
)
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.local.options import LocalSearchOptions
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.models.base import ConstraintKind

# The search for feasible points.
_MAX_FEASIBILITY_GENERATIONS = 80
# The search for high values. It runs only if a data scale is more than this many decades from 1.
_MAX_WELL_SCALED_DECADES = 2
_MAX_GENERATIONS = 400
_MAX_GENERATIONS_NO_PROGRESS = 6
_RANDOM_WALK_STEPS = 12


@np.errstate(all="ignore")
def sample_feasible_points(
    program: NonlinearProgram,
    observed: Observations,
    scale_references: FloatArray,
    options: LocalSearchOptions,
    generator: np.random.Generator,
) -> FloatArray:
    """Return up to `options.start_count` strictly feasible points, with the shape (points, variables).

    The rows of `scale_references` are points of the right order of magnitude, which need not be feasible.
    """
    count = options.start_count
    size = options.population_size
    data = observed.data_vector
    data_decades = np.abs(np.log10(observed.data_scales)).max()
    population = _sample_population(len(program.variables), scale_references, 1 + data_decades, size, generator)
    if program.model.constraint_kind is ConstraintKind.POSITIVE_DEFINITE:
        population = np.vstack([population, _sample_nearly_diagonal(program, size // 8, generator)])
    population, values = _search_feasible_points(program, data, population, options, generator)
    if len(population) and data_decades > _MAX_WELL_SCALED_DECADES:
        population, values = _evolve_population(program, data, population, values, size, generator)

    # The points with the highest values are correctly scaled, and the random ones keep the search diverse.
    order = np.argsort(-values)
    best_indices = order[: count // 4]
    random_indices = generator.permutation(order[count // 4 : max(count, 3 * len(order) // 4)])
    points = generator.permutation(population[np.concatenate([best_indices, random_indices])[:count]])
    _apply_random_walk(program, data, points[1::2], generator)
    return points


def _search_feasible_points(
    program: NonlinearProgram,
    data: ExpansionArray,
    population: FloatArray,
    options: LocalSearchOptions,
    generator: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Mutate the least infeasible points until enough are feasible. Return the feasible points and their values."""
    for _ in range(_MAX_FEASIBILITY_GENERATIONS):
        violations, _ = _evaluate_population(program, data, population)
        feasible_count = np.count_nonzero(violations == 0)
        if feasible_count >= options.start_count:
            break
        parents = population[
            np.argsort(violations, kind="stable")[: max(options.population_size // 20, feasible_count)]
        ]
        population = np.vstack([parents, _sample_offspring(parents, options.population_size, generator)])
    violations, values = _evaluate_population(program, data, population)
    is_feasible = violations == 0
    return population[is_feasible], values[is_feasible]


def _evolve_population(
    program: NonlinearProgram,
    data: ExpansionArray,
    population: FloatArray,
    values: FloatArray,
    population_size: int,
    generator: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return `population` and its `values`, extended by the elite of an evolutionary search for high values.

    Mutation finds the order of magnitude of each parameter, for which Newton's method would need many steps.
    """
    elite = population
    elite_values = values
    history = [-np.inf] * _MAX_GENERATIONS_NO_PROGRESS
    while len(history) < _MAX_GENERATIONS and elite_values.max() > history[-_MAX_GENERATIONS_NO_PROGRESS] + 1:
        history.append(elite_values.max())
        offspring = _sample_offspring(elite, population_size, generator)
        violations, offspring_values = _evaluate_population(program, data, offspring)
        is_feasible = violations == 0
        elite = np.vstack([elite, offspring[is_feasible]])
        elite_values = np.append(elite_values, offspring_values[is_feasible])
        best_indices = np.argsort(-elite_values)[: population_size // 40]
        elite = elite[best_indices]
        elite_values = elite_values[best_indices]
    return np.vstack([population, elite]), np.append(values, elite_values)


def _apply_random_walk(
    program: NonlinearProgram, data: ExpansionArray, points: FloatArray, generator: np.random.Generator
) -> None:
    """Mutate `points` in place several times, and reject each move that is infeasible."""
    if not len(points):
        return
    for _ in range(_RANDOM_WALK_STEPS):
        proposals = _mutate_points(points, generator)
        violations, _ = _evaluate_population(program, data, proposals)
        is_feasible = violations == 0
        points[is_feasible] = proposals[is_feasible]


def _evaluate_population(
    program: NonlinearProgram, data: ExpansionArray, points: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the constraint violation and the objective value of each point.

    The violation is zero at a strictly feasible point, and grows with the number and the size of the violations.
    """
    evaluation = program.evaluate_functions(data, points)
    inequalities = np.nan_to_num(evaluation.inequalities, nan=-1e300)
    violations = np.where(inequalities > 0, 0, 0.1 + np.log1p(np.abs(inequalities))).sum(axis=1)
    if program.model.constraint_kind is ConstraintKind.POSITIVE_DEFINITE:
        # Positive definiteness is hard to regain, so it has priority over the domain.
        is_definite = (evaluation.conditions > 0).all(axis=1)
        violations[~is_definite] += len(program.domain)
    violations[~np.isfinite(evaluation.objective)] += 1
    return violations, evaluation.objective


def _sample_population(
    variable_count: int,
    scale_references: FloatArray,
    decades: float,
    population_size: int,
    generator: np.random.Generator,
) -> FloatArray:
    """Sample points from several distributions, one of which ranges from 10^-decades to 10^decades."""
    sample_count = population_size // 8
    shape = (sample_count, variable_count)
    column_shape = (sample_count, 1)
    uniform = generator.random(shape)
    near_simplex = generator.random(shape) / generator.uniform(1, variable_count + 1, column_shape)
    near_corners = generator.beta(0.4, 0.4, shape)
    normal = generator.normal(size=shape)
    cauchy = generator.standard_cauchy(shape)
    log_normal = generator.lognormal(0, 2, shape)
    multiscale = generator.lognormal(0, 1, shape) * 10 ** generator.uniform(-decades, decades, column_shape)
    samples: list[FloatArray] = [uniform, near_simplex, near_corners, normal, cauchy, log_normal, multiscale]

    references = scale_references[np.isfinite(scale_references).all(axis=1)]
    if len(references):
        offspring = _sample_offspring(references, population_size // 4, generator)
        magnitudes = np.median(np.abs(references), axis=0)
        samples += [references[:population_size], offspring, magnitudes * normal, magnitudes * log_normal]
    return np.vstack(samples)


def _sample_nearly_diagonal(program: NonlinearProgram, sample_count: int, generator: np.random.Generator) -> FloatArray:
    """Sample points at which only the diagonal's parameters are large, since few other matrices are definite."""
    diagonal_entries = program.model.diagonal_entries
    diagonal_names = {symbol.value for symbol in find_symbols(diagonal_entries)}
    is_on_diagonal = [variable.value in diagonal_names for variable in program.variables]
    shape = (sample_count, len(program.variables))
    column_shape = (sample_count, 1)
    # The off-diagonal parameters of a point are all positive, of both signs, or all negative.
    signed_values = generator.random(shape) - generator.integers(3, size=column_shape) / 2
    off_diagonal_values = signed_values * generator.random(column_shape) / len(diagonal_entries)
    return np.where(is_on_diagonal, generator.uniform(1, 2, shape), off_diagonal_values)


def _sample_offspring(parents: FloatArray, count: int, generator: np.random.Generator) -> FloatArray:
    """Return mutations of `count` random rows of `parents`."""
    return _mutate_points(parents[generator.integers(len(parents), size=count)], generator)


def _mutate_points(points: FloatArray, generator: np.random.Generator) -> FloatArray:
    """Return copies in which random coordinates are scaled, reflected or shifted, with a step size per point."""
    count, n = points.shape
    step_sizes = 10 ** generator.uniform(-2, 0.3, (count, 1))
    uniform = generator.random((count, n))
    mutation_rates = np.maximum(generator.random((count, 1)) ** 2, 1 / max(n, 1))
    noise = step_sizes * generator.normal(size=(count, n))
    differences = generator.permutation(points) - points
    moves = [points * np.exp(2 * noise), points * (1 + 2 * noise), points + noise, points + noise * differences]
    proposals = np.choose(generator.integers(len(moves), size=(count, 1)), moves)
    return np.where(uniform < mutation_rates, proposals, points)
