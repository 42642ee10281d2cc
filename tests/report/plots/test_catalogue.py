import random
from itertools import combinations, pairwise

import pytest

import homotopy_ml as hml
from homotopy_ml.report.plots.layered_layout import compute_layered_layout


@pytest.mark.parametrize("seed", range(10))
def test_no_edge_skips_a_column_and_no_nodes_overlap(seed):
    rng = random.Random(seed)
    nodes = list("abcdefghij")
    node_pairs = rng.sample(list(combinations(nodes, 2)), 16)
    edges = [tuple(rng.sample(pair, 2)) for pair in node_pairs]
    positions, routes = compute_layered_layout(nodes, edges)
    for route in routes:
        assert all(abs(positions[a].column - positions[b].column) == 1 for a, b in pairwise(route))
    for a, b in combinations(nodes, 2):
        assert positions[a].column != positions[b].column or abs(positions[a].y - positions[b].y) > 0.999


def test_every_node_has_a_label_and_no_labels_overlap(tmp_path):
    user_model = hml.DiscreteModel(["1", "t", "t^2", "t^3"], name=r"$\bad{ price$")
    graph = hml.catalogue.graph(["rank:3,3,1..2", "segre:2..3,3", "twisted-cubic", "chy:5", user_model])
    figure = hml.plot_catalogue(graph, tmp_path / "graph.png")
    label_boxes = [text.get_window_extent() for text in figure.axes[0].texts if "×" not in text.get_text()]
    assert len(label_boxes) == len(graph)
    assert not any(a.overlaps(b) for a, b in combinations(label_boxes, 2))
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
