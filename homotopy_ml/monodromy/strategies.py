"""The loop strategies of a monodromy search, in the order in which an iteration tries them."""

from homotopy_ml.monodromy.graph import MIN_START_PAIRS, LoopStrategy, MonodromyGraph
from homotopy_ml.monodromy.loops import track_through_vertices

_MAX_START_PAIRS = 2_000
# This bounds the memory of a coefficient loop.
_MAX_COEFFICIENT_PATHS = 2**17


def track_coefficient_loop(graph: MonodromyGraph) -> None:
    """Track the solutions around a loop that also varies the coefficients, if the graph has such a homotopy."""
    if not graph.coefficient_homotopy or not len(graph.points):
        return
    data = graph.data[0]
    tracked = graph.coefficient_homotopy.track_loop(graph.points[:_MAX_COEFFICIENT_PATHS], data, graph.standard_options)
    if tracked is not None:
        graph.add_solutions(0, tracked.validate_endpoints(graph.family, data))


def _choose_start_pair_count(graph: MonodromyGraph) -> int:
    """Return a count that costs a fraction of an edge, and that grows while the search stagnates."""
    pair_count = max(graph.total_solution_count // 12, MIN_START_PAIRS * (1 + graph.edges_without_progress // 2))
    return min(pair_count, _MAX_START_PAIRS)


def track_start_pairs(graph: MonodromyGraph) -> None:
    """Track random start pairs of three spreads of magnitude. The largest cycles from 1 to 4.5 decades."""
    pair_count = _choose_start_pair_count(graph)
    for log10_std in (0.25, 0.5, 0.5 * (2 + graph.iteration_count % 8)):
        graph.add_start_pairs(log10_std, pair_count)


def track_triangle_loops(graph: MonodromyGraph) -> None:
    """Track random solutions around random triangles of data, with scales from 1 up to 10, 100 or 1,000.

    An edge of such a scale would go out and return along nearly the same path.
    """
    if not len(graph.points):
        return
    context = graph.context
    data = graph.data[0]
    loop_count = 4 * _choose_start_pair_count(graph)
    max_log10_scale = context.generator.choice([1.0, 2.0, 3.0])
    points = graph.points[context.generator.integers(len(graph.points), size=loop_count)]
    unscaled_vertices = context.sample_complex_normal(2, loop_count, len(data))
    scales = 10 ** (max_log10_scale * context.generator.random((loop_count, 1)))
    vertices = [data, *(unscaled_vertices * scales), data]
    segment_options = [graph.fast_options, graph.fast_options, graph.standard_options]
    tracked = track_through_vertices(graph.family.homotopy, points, vertices, context, segment_options)
    graph.add_solutions(0, tracked.validate_endpoints(graph.family, data))


DEFAULT_STRATEGIES = (
    LoopStrategy(track_coefficient_loop),
    LoopStrategy(track_start_pairs, min_edges_no_progress=4),
    LoopStrategy(track_triangle_loops),
    LoopStrategy(MonodromyGraph.add_edges, min_edges_no_progress=0),
)
