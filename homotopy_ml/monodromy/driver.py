"""The monodromy driver: run loop strategies on a graph until a stop rule holds or the time limit passes."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import ComplexArray, ExpansionArray
from homotopy_ml.monodromy.graph import LoopStrategy, MonodromyGraph
from homotopy_ml.monodromy.strategies import DEFAULT_STRATEGIES
from homotopy_ml.monodromy.trace_test import TraceTest
from homotopy_ml.runtime.context import TimeLimitExceeded


class StopRule(Enum):
    """When a search ends before its edge limit and its target count. Each rule needs a solution on every component."""

    # As soon as that holds.
    FIRST_SOLUTIONS = auto()
    # After a few edges and paths without a new solution.
    STAGNATION = auto()
    # When the trace test passes. The data must enter the equations linearly.
    TRACE_TEST = auto()
    # Never.
    TARGET_COUNT = auto()


class MonodromyStatus(Enum):
    """Why a search ended."""

    TARGET_COUNT_REACHED = auto()
    TRACE_TEST_PASSED = auto()
    # By a rule or a limit that gives no evidence of completeness.
    STOPPED = auto()
    TIMEOUT = auto()


@dataclass(frozen=True)
class MonodromyOptions:
    """The strategies, the stop rule and the limits of `solve_by_monodromy`.

    Attributes
    ----------
    stop_rule
        See `StopRule`.
    target_count
        The search ends at this number of solutions, under every rule.
    max_edges_no_progress
        The search is abandoned after more edges than this without a new solution.
    strategies
        The loop strategies, in the order in which each iteration tries them.
    suspect_incomplete
        Use all strategies without waiting for stagnation. A failed trace test has the same effect.
    may_change_data
        After a timeout, return the solutions at the graph's second node if there are more of them.
    stagnation_edges, stagnation_paths
        The edges and paths without a new solution that `StopRule.STAGNATION` requires.
    separation_digits, prefer_high_precision
        See `TraceTest.evaluate_trace`.
    select_projection
        Takes the index of a slice of the trace test. Returns its function, or None for a random combination.
    should_abandon_trace_test
        Called before each slice and after each failed evaluation.
    has_all_components
        Returns whether each component has a solution. Loops and the trace test cover only those that do.
    """

    stop_rule: StopRule
    target_count: int | None = None
    max_edges_no_progress: int = 12
    strategies: tuple[LoopStrategy, ...] = DEFAULT_STRATEGIES
    suspect_incomplete: bool = False
    may_change_data: bool = False
    stagnation_edges: int = 3
    stagnation_paths: int = 256
    separation_digits: float = 0
    prefer_high_precision: bool = False
    select_projection: Callable[[MonodromyGraph, int], Expr | None] = lambda graph, slice_index: None
    should_abandon_trace_test: Callable[[MonodromyGraph], bool] = lambda graph: False
    has_all_components: Callable[[MonodromyGraph], bool] = lambda graph: len(graph.points) > 0


@dataclass(frozen=True)
class MonodromyResult:
    """The solutions `points` at `data`, which are those of the graph's first node unless `may_change_data` is set."""

    status: MonodromyStatus
    data: ComplexArray
    points: ExpansionArray


def solve_by_monodromy(graph: MonodromyGraph, options: MonodromyOptions) -> MonodromyResult:
    """Extend the solutions in `graph`, which may be empty. Past the time limit, return those found so far."""
    try:
        status = _run_search(graph, options)
    except TimeLimitExceeded:
        node = 1 if options.may_change_data and len(graph.nodes[1]) > len(graph.nodes[0]) else 0
        return MonodromyResult(MonodromyStatus.TIMEOUT, graph.data[node], graph.nodes[node][:])
    return MonodromyResult(status, graph.data[0], graph.points[:])


def _run_search(graph: MonodromyGraph, options: MonodromyOptions) -> MonodromyStatus:
    if not _has_target_count(graph, options):
        graph.context.check_time_limit()
    while not (_has_target_count(graph, options) or _should_stop_loops(graph, options)):
        graph.run_iteration(options.strategies, options.suspect_incomplete)
    if options.stop_rule is StopRule.TRACE_TEST and _run_trace_test(graph, options):
        return MonodromyStatus.TRACE_TEST_PASSED
    return MonodromyStatus.TARGET_COUNT_REACHED if _has_target_count(graph, options) else MonodromyStatus.STOPPED


def _has_target_count(graph: MonodromyGraph, options: MonodromyOptions) -> bool:
    return options.target_count is not None and len(graph.points) >= options.target_count


def _should_stop_loops(graph: MonodromyGraph, options: MonodromyOptions) -> bool:
    max_edges = options.max_edges_no_progress
    # An iteration with few solutions adds many edges, but samples start pairs of only one large spread.
    if graph.edges_without_progress > max_edges and graph.iteration_count > max_edges // 2:
        return True
    if options.stop_rule is StopRule.TARGET_COUNT:
        return False
    is_stagnant = (
        graph.edges_without_progress >= options.stagnation_edges
        and graph.paths_without_progress >= options.stagnation_paths
        and graph.is_balanced
    )
    return (is_stagnant or options.stop_rule is not StopRule.STAGNATION) and options.has_all_components(graph)


def _run_trace_test(graph: MonodromyGraph, options: MonodromyOptions) -> bool:
    """Try up to three slices with increasing edge limits, and return whether the trace test passed on one.

    A slice can have a point that loops rarely reach, and a new slice costs less than searching for that point.
    """
    edge_limits = (1, options.max_edges_no_progress // 8, options.max_edges_no_progress)
    for slice_index, edge_limit in enumerate(edge_limits):
        if _should_stop_trace_test(graph, options) or not options.has_all_components(graph):
            break
        trace_test = TraceTest(graph, options.select_projection(graph, slice_index))
        if _complete_slice(trace_test, options, edge_limit):
            return True
    return False


def _should_stop_trace_test(graph: MonodromyGraph, options: MonodromyOptions) -> bool:
    return _has_target_count(graph, options) or options.should_abandon_trace_test(graph)


def _complete_slice(trace_test: TraceTest, options: MonodromyOptions, edge_limit: int) -> bool:
    """Extend the solutions and the points of the slice until `trace_test` passes. Return whether it did."""
    graph = trace_test.critical_graph
    slice_graph = trace_test.slice_graph
    slice_graph.run_iteration(options.strategies)
    while True:
        result = trace_test.evaluate_trace(
            graph.points,
            slice_graph.points,
            options.separation_digits,
            options.prefer_high_precision,
            is_last_slice=edge_limit == options.max_edges_no_progress,
        )
        if result.passed:
            return True
        # Continue the search that made progress more recently, or on a tie the one whose nodes differ in size.
        next_graph = min(graph, slice_graph, key=lambda search: (search.edges_without_progress, search.is_balanced))
        if next_graph.edges_without_progress > edge_limit or _should_stop_trace_test(graph, options):
            return False
        next_graph.run_iteration(options.strategies, suspect_incomplete=True)
