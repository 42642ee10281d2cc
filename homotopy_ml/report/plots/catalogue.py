"""A drawing of a graph of models. Lengths are in inches, and y increases downwards."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx

from homotopy_ml import catalogue
from homotopy_ml.catalogue.relations.queries import related
from homotopy_ml.catalogue.relations.rules import (
    FACE_OF,
    ML_DUAL_OF,
    PRODUCT_OF,
    SAME_AS,
    SPECIAL_SCALING_OF,
    SUBMODEL_OF,
    SYMMETRIC_RELATIONS,
    Relation,
)
from homotopy_ml.errors import InputError
from homotopy_ml.extras import import_optional
from homotopy_ml.report.plots.figures import OutputPath, create_figure, escape_text, save_figure
from homotopy_ml.report.plots.layered_layout import compute_layered_layout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_NODES = 1_000
# Isolated nodes are drawn only in a graph with at most this many nodes.
_MAX_NODES_WITH_ISOLATED = 60
_MAX_LABEL_LENGTH = 60

# The character width is that of a monospaced font of this size in points.
_FONT_SIZE = 8
_CHARACTER_WIDTH = 0.067
_ROW_HEIGHT = 0.56
_BOX_HEIGHT = 0.43
_COLUMN_GAP = 0.55
_MARGIN = 0.3
_LEGEND_HEIGHT = 0.6
_ARROWHEAD_LENGTH = 0.09
_ARROWHEAD_HALF_WIDTH = 0.035
_MIN_FIGURE_WIDTH = 8.0
_MIN_SHELF_WIDTH = 9.0
# The ratio of width to height that the packing of the panels aims for.
_ASPECT_RATIO = 1.5


class _EdgeStyle(NamedTuple):
    colour: str
    linestyle: Any
    # Each relation type attaches to a box at its own offset from the centre, so that arrowheads do not overlap.
    y_offset: float


# The colours are distinguishable with colour blindness, and the line styles in greyscale.
_EDGE_STYLES = {
    SUBMODEL_OF: _EdgeStyle("#555555", "-", -0.02),
    SAME_AS: _EdgeStyle("#009E73", "-", -0.16),
    ML_DUAL_OF: _EdgeStyle("#D55E00", "--", 0.11),
    SPECIAL_SCALING_OF: _EdgeStyle("#0072B2", ":", -0.09),
    FACE_OF: _EdgeStyle("#E69F00", "-.", 0.05),
    PRODUCT_OF: _EdgeStyle("#CC79A7", (0, (6, 1.5)), 0.17),
}

_Point = tuple[float, float]


class _Box(NamedTuple):
    left: float
    right: float
    centre_y: float


@dataclass
class _Panel:
    """The layout of one connected component.

    `boxes` covers real and dummy nodes. Each item of `routes` has the nodes along a route, and the edges that use it.
    """

    boxes: dict[Hashable, _Box]
    routes: list[tuple[list[Hashable], list[Relation]]]

    @property
    def width(self) -> float:
        return max(box.right for box in self.boxes.values()) + 2 * _MARGIN

    @property
    def height(self) -> float:
        return max(box.centre_y for box in self.boxes.values()) + _ROW_HEIGHT + _MARGIN / 2


def plot_catalogue(graph: nx.MultiDiGraph | None = None, path: OutputPath = None) -> Figure:
    """Draw a graph of models in a layered layout.

    Edges that are implied by others are omitted. In a graph of more than 60 nodes, so are the isolated nodes.

    Parameters
    ----------
    graph : networkx.MultiDiGraph, optional
        A graph from `catalogue.graph`. The default is the whole catalogue. A node's attribute `degree` is shown
        instead of its attribute `published`.
    path : str or os.PathLike, optional
        The file in which to save the figure. Its suffix selects the format: png, pdf, svg, jpg, jpeg or eps.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `graph` is not a MultiDiGraph with 1 to 1,000 nodes, or the suffix of `path` is unsupported.
    """
    if graph is None:
        graph = catalogue.graph()
    if not isinstance(graph, nx.MultiDiGraph) or not 1 <= len(graph) <= MAX_NODES:
        raise InputError(f"expected a graph of 1 to {MAX_NODES:,} models from catalogue.graph, not {graph!s:.60}")
    edges = _remove_implied_edges([edge for edge in related(graph) if edge.source != edge.target])
    visible_graph = nx.Graph()
    if len(graph) <= _MAX_NODES_WITH_ISOLATED or not edges:
        visible_graph.add_nodes_from(graph)
    visible_graph.add_edges_from(map(_get_endpoints, edges))
    labels = {node: _format_label(node, graph.nodes[node]) for node in graph if node in visible_graph}

    panels = []
    for component in nx.connected_components(visible_graph):
        component_labels = {node: lines for node, lines in labels.items() if node in component}
        panels.append(_build_panel(component_labels, [edge for edge in edges if edge.source in component]))
    panels.sort(key=lambda panel: round(panel.height, 3), reverse=True)
    origins = _pack_panels(panels)

    width = max(_MIN_FIGURE_WIDTH, *(x + panel.width for (x, _), panel in zip(origins, panels)))
    height = max(y + panel.height for (_, y), panel in zip(origins, panels)) + _LEGEND_HEIGHT
    figure = create_figure(width, height)
    figure.set_layout_engine("none")
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(-_MARGIN, width - _MARGIN), ylim=(height - _LEGEND_HEIGHT, -_LEGEND_HEIGHT)
    )
    axes.set_axis_off()
    for panel, origin in zip(panels, origins):
        _draw_panel(axes, panel, origin, labels)
    if edges:
        _draw_legend(axes, edges, visible_count=len(visible_graph), hidden_count=len(graph) - len(visible_graph))
    save_figure(figure, path)
    return figure


def _get_endpoints(edge: Relation) -> tuple[str, str]:
    return edge.source, edge.target


def _format_label(name: str, attributes: Mapping[str, Any]) -> list[str]:
    """Return the lines in a node's box: its family, its arguments and its degree, where it has them."""
    lines = name.split(":", 1) if "family" in attributes else [name]
    if "degree" in attributes:
        lines.append(f"degree {attributes['degree']:,}")
    elif "published" in attributes:
        remark = " (disputed)" if "note" in attributes else ""
        lines.append(f"published {attributes['published']:,}{remark}")
    return [_truncate_line(line) for line in lines if line]


def _truncate_line(line: str) -> str:
    return shorten(line, _MAX_LABEL_LENGTH, placeholder="...") or line[:_MAX_LABEL_LENGTH]


def _remove_implied_edges(edges: Sequence[Relation]) -> list[Relation]:
    """Remove the edges that follow from transitivity, or from an edge of an equivalent ("same-as") model."""
    equivalence_edges = [edge for edge in edges if edge.relation == SAME_AS]
    # Each equivalence class is represented by its shortest name.
    representatives: dict[str, str] = {}
    for component in nx.connected_components(nx.Graph(map(_get_endpoints, equivalence_edges))):
        representatives |= dict.fromkeys(component, min(component, key=len))
    # Keep the edges at a representative, and then the edges at any node that those do not reach.
    retained_edges = [edge for edge in equivalence_edges if representatives[edge.source] in _get_endpoints(edge)]
    covered_nodes = {node for edge in retained_edges for node in _get_endpoints(edge)}
    retained_edges += [edge for edge in equivalence_edges if not covered_nodes.issuperset(_get_endpoints(edge))]
    for relation_type in (SUBMODEL_OF, FACE_OF, SPECIAL_SCALING_OF, ML_DUAL_OF, PRODUCT_OF):
        edges_of_type = [edge for edge in edges if edge.relation == relation_type]
        is_transitive = relation_type in (SUBMODEL_OF, FACE_OF)
        retained_edges += _reduce_between_classes(edges_of_type, representatives, is_transitive)
    # Symmetric edges come last, so that directed edges determine the order of the columns.
    return sorted(retained_edges, key=lambda edge: edge.relation in SYMMETRIC_RELATIONS)


def _reduce_between_classes(
    edges: Sequence[Relation], representatives: Mapping[str, str], is_transitive: bool
) -> list[Relation]:
    """Keep the edge with the shortest names for each pair of equivalence classes, then take a transitive reduction."""
    edge_by_classes: dict[tuple[str, str], Relation] = {}
    for edge in sorted(edges, key=lambda edge: len(edge.source + edge.target)):
        source_class = representatives.get(edge.source, edge.source)
        target_class = representatives.get(edge.target, edge.target)
        if source_class != target_class:
            edge_by_classes.setdefault((source_class, target_class), edge)
    quotient_graph = nx.DiGraph(list(edge_by_classes))
    if is_transitive and nx.is_directed_acyclic_graph(quotient_graph):
        quotient_graph = nx.transitive_reduction(quotient_graph)
    return [edge for classes, edge in edge_by_classes.items() if quotient_graph.has_edge(*classes)]


def _build_panel(labels: Mapping[str, list[str]], edges: Sequence[Relation]) -> _Panel:
    # Parallel edges share one route.
    edges_by_endpoints: dict[frozenset[str], list[Relation]] = {}
    for edge in edges:
        edges_by_endpoints.setdefault(frozenset(_get_endpoints(edge)), []).append(edge)
    edge_groups = list(edges_by_endpoints.values())
    positions, routes = compute_layered_layout(list(labels), [_get_endpoints(group[0]) for group in edge_groups])

    column_widths = [0.0] * (1 + max(position.column for position in positions.values()))
    for node, lines in labels.items():
        column = positions[node].column
        padded_length = max(map(len, lines), default=0) + 2
        column_widths[column] = max(column_widths[column], padded_length * _CHARACTER_WIDTH)
    column_lefts = [0.0, *accumulate(width + _COLUMN_GAP for width in column_widths)]
    boxes = {
        node: _Box(column_lefts[column], column_lefts[column] + column_widths[column], y * _ROW_HEIGHT)
        for node, (column, y) in positions.items()
    }
    return _Panel(boxes, list(zip(routes, edge_groups)))


def _pack_panels(panels: Sequence[_Panel]) -> list[_Point]:
    """Return the top left corner of each panel, by shelf packing. `panels` must be sorted by decreasing height.

    Within a shelf, short panels are stacked in columns.
    """
    total_area = sum(panel.width * panel.height for panel in panels)
    shelf_width = max(_MIN_SHELF_WIDTH, max(panel.width for panel in panels), (_ASPECT_RATIO * total_area) ** 0.5)
    origins = []
    x = y = 0.0
    shelf_top = shelf_bottom = used_width = 0.0
    for panel in panels:
        if y + panel.height > shelf_bottom or x + panel.width > shelf_width:  # start a new column
            x = used_width
            y = shelf_top
        if x + panel.width > shelf_width:  # start a new shelf
            x = used_width = 0.0
            y = shelf_top = shelf_bottom
        origins.append((x, y))
        y += panel.height
        used_width = max(used_width, x + panel.width)
        shelf_bottom = max(shelf_bottom, y)
    return origins


def _draw_panel(axes: Axes, panel: _Panel, origin: _Point, labels: Mapping[str, list[str]]) -> None:
    origin_x, origin_y = origin
    boxes = {
        node: _Box(box.left + origin_x, box.right + origin_x, box.centre_y + origin_y + _ROW_HEIGHT / 2)
        for node, box in panel.boxes.items()
    }
    for route, edges in panel.routes:
        for edge in edges:
            directed_route = route if route[0] == edge.source else route[::-1]
            _draw_edge(axes, edge, [boxes[node] for node in directed_route])
    for node, lines in labels.items():
        if node in boxes:
            _draw_node(axes, boxes[node], lines)


def _compute_waypoints(boxes: Sequence[_Box], y_offset: float, runs_rightwards: bool) -> list[_Point]:
    """Return the points at which an edge leaves its source, enters and leaves each dummy node, and meets its target."""
    waypoints = []
    for index, box in enumerate(boxes):
        # A dummy node has a quarter of the height of a real one.
        is_dummy = 0 < index < len(boxes) - 1
        y = box.centre_y + (y_offset / 4 if is_dummy else y_offset)
        entry_x, exit_x = (box.left, box.right) if runs_rightwards else (box.right, box.left)
        waypoints += [(entry_x, y), (exit_x, y)]
    return waypoints[1:-1]


def _draw_edge(axes: Axes, edge: Relation, boxes: Sequence[_Box]) -> None:
    """Draw `edge` through `boxes`, as cubic Bézier segments with horizontal tangents at the waypoints."""
    path_class = import_optional("matplotlib.path", "a plot").Path
    patches = import_optional("matplotlib.patches", "a plot")
    style = _EDGE_STYLES[edge.relation]
    runs_rightwards = boxes[0].left < boxes[-1].left
    waypoints = _compute_waypoints(boxes, style.y_offset, runs_rightwards)
    control_points = [waypoints[0]]
    for (x0, y0), (x1, y1) in pairwise(waypoints):
        middle_x = (x0 + x1) / 2
        control_points += [(middle_x, y0), (middle_x, y1), (x1, y1)]
    path_codes = [path_class.MOVETO] + [path_class.CURVE4] * (len(control_points) - 1)
    curve = path_class(control_points, path_codes)
    axes.add_artist(
        patches.PathPatch(curve, fill=False, edgecolor=style.colour, linestyle=style.linestyle, linewidth=1.1)
    )
    _draw_arrowhead(axes, waypoints[-1], runs_rightwards, style.colour)
    if edge.relation in SYMMETRIC_RELATIONS:
        _draw_arrowhead(axes, waypoints[0], not runs_rightwards, style.colour)
    if edge.power > 1:
        axes.text(*control_points[-2], f"×{edge.power}", color=style.colour, size=_FONT_SIZE, va="bottom")


def _draw_arrowhead(axes: Axes, tip: _Point, points_rightwards: bool, colour: str) -> None:
    x, y = tip
    base_x = x - _ARROWHEAD_LENGTH if points_rightwards else x + _ARROWHEAD_LENGTH
    vertices = [tip, (base_x, y - _ARROWHEAD_HALF_WIDTH), (base_x, y + _ARROWHEAD_HALF_WIDTH)]
    axes.add_artist(import_optional("matplotlib.patches", "a plot").Polygon(vertices, color=colour, linewidth=0))


def _draw_node(axes: Axes, box: _Box, lines: Sequence[str]) -> None:
    patches = import_optional("matplotlib.patches", "a plot")
    corner = (box.left, box.centre_y - _BOX_HEIGHT / 2)
    width = box.right - box.left
    axes.add_artist(
        patches.Rectangle(corner, width, _BOX_HEIGHT, facecolor="#F4F6F8", edgecolor="#9AA5B1", linewidth=0.7)
    )
    text = escape_text("\n".join(lines))
    centre = ((box.left + box.right) / 2, box.centre_y)
    axes.text(*centre, text, ha="center", va="center", size=_FONT_SIZE, family="monospace", linespacing=1.1)


def _draw_legend(axes: Axes, edges: Sequence[Relation], visible_count: int, hidden_count: int) -> None:
    drawn_types = {edge.relation for edge in edges}
    for relation_type, style in _EDGE_STYLES.items():
        if relation_type in drawn_types:
            label = relation_type.replace("-", " ").replace("ml", "ML")
            axes.plot([], [], color=style.colour, linestyle=style.linestyle, label=label)
    title = f"{visible_count} models"
    if hidden_count > 0:
        title += f"; {hidden_count} with no relation are not shown"
    axes.legend(
        loc="upper left", ncols=len(_EDGE_STYLES), frameon=False, fontsize=_FONT_SIZE, title=title, alignment="left"
    )
