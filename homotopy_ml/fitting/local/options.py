"""The options of the multistart local search, and their presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LocalSearchOptions:
    """The effort and the thresholds of a multistart local search.

    Attributes
    ----------
    start_count
        The number of random, strictly feasible initial points.
    population_size
        The number of points in each generation of the evolutionary search that selects them.
    initial_barriers
        The starts cycle through these barrier parameters, because a large one smooths small maxima away and a small one
        lets the iteration jam at a constraint.
    intermediate_barrier, final_barrier
        The barrier parameters at which the coarse phase and the fine phase end.
    restart_barrier
        The initial barrier parameter of a repeated coarse phase.
    target_barrier, starts_per_target
        The initial barrier parameter and the number of starts in a search for the parameters of a given point.
    max_coarse_steps, max_fine_steps
        The numbers of Newton steps in the two phases.
    selection_gap, max_refined_starts
        At most `max_refined_starts` points, with values within this relative gap of the best, enter the fine phase.
    max_restarts
        The largest number of repetitions of the coarse phase, while it shrinks the scale of the objective.
    max_frames
        The largest number of searches in standardized coordinates. Each gains about ten decades of an offset, and more
        of a scale.
    feasibility_tolerance
        The violation of an inequality that counts as rounding error.
    """

    start_count: int = 192
    population_size: int = 2_000
    initial_barriers: tuple[float, ...] = (0.5, 1e-1, 1e-3, 1e-5)
    intermediate_barrier: float = 1e-6
    final_barrier: float = 1e-12
    restart_barrier: float = 1e-2
    target_barrier: float = 1e-3
    starts_per_target: int = 16
    max_coarse_steps: int = 80
    max_fine_steps: int = 200
    selection_gap: float = 1e-2
    max_refined_starts: int = 24
    max_restarts: int = 4
    max_frames: int = 16
    feasibility_tolerance: float = 1e-11


DEFAULT_SEARCH = LocalSearchOptions()
# Every local maximum of a concave objective is global, so few starts suffice.
CONCAVE_SEARCH = LocalSearchOptions(start_count=12)
# For an estimate after the time limit has passed.
SHORT_SEARCH = LocalSearchOptions(
    start_count=12, max_coarse_steps=50, max_fine_steps=40, max_refined_starts=2, max_frames=3
)
