import random
from itertools import combinations
from pathlib import Path

import networkx as nx
import pytest

import homotopy_ml as hml
from homotopy_ml import catalogue

EXAMPLES_DIRECTORY = Path(hml.__file__).parents[1] / "examples"


def compute_degrees(graph):
    runs = hml.sweep(list(graph), store=False, seed=1, threads=1)
    return {run.model: run.degree for run in runs if run.verified}


def test_default_graph_is_consistent_with_published_degrees():
    graph = catalogue.graph()
    checks = catalogue.check(graph, dict(graph.nodes(data="published")))
    assert not [check for check in checks if check.holds is False]
    assert len({check.relation for check in checks if check.holds}) == 6


def test_default_graph_is_a_new_copy():
    catalogue.graph().clear()
    assert len(catalogue.graph()) > 500


@pytest.mark.parametrize(
    ("source", "target", "expected_relations"),
    [
        ("rank:4,5,2", "rank:4,5,3", {"submodel-of", "ml-dual-of"}),
        ("rank:3,4,2", "rank:4,3,2", {"same-as"}),
        ("rank:3,4,2", "rank:3,5,2", set()),
        ("independence:3,3", "rank:3,3,2", {"submodel-of"}),
        ("hardy-weinberg", "binomial:2", {"same-as"}),
        ("twisted-cubic", "binomial:3", set()),
        ("binomial:3", "veronese:1,3,generic", {"special-scaling-of"}),
        ("segre:2,3", "segre:3,3", {"face-of"}),
        ("segre:2,4", "segre:3,3", set()),
        ("frets", "gaussian-cycle:4", {"submodel-of"}),
        ("gaussian-graph:13,14,23,24", "gaussian-cycle:4", {"same-as"}),
        ("covariance-graph:12,23,34,14", "gaussian-cycle:4", set()),
        ("covariance-graph:12,3", "gaussian-graph:12,3", {"same-as"}),
        ("toeplitz:3,dual", "toeplitz:3", set()),
        ("chy:7", "cegm:5,7", {"same-as"}),
    ],
)
def test_derived_relations_do_not_depend_on_insertion_order(source, target, expected_relations):
    for order in ([source, target], [target, source]):
        assert set(catalogue.graph(order).get_edge_data(source, target, default={})) == expected_relations


@pytest.mark.parametrize(
    ("model", "relation", "target"),
    [
        (hml.DiscreteModel(["s^3", "s^2 t", "s t^2", "t^3"]), "same-as", "twisted-cubic"),
        (hml.load_model(EXAMPLES_DIRECTORY / "twisted-cubic-ideal.toml"), "same-as", "twisted-cubic"),
        (hml.ToricModel([[0, 1, 2, 3]], [1, -1, -1, 1]), "special-scaling-of", "veronese:1,3,generic"),
        (hml.GaussianModel([["a", "b", 0], ["b", "a", "b"], [0, "b", "a"]]), "submodel-of", "toeplitz:3"),
        (hml.MasterModel(hml.load_model("chy:5").definition["factors"]), "same-as", "chy:5"),
    ],
)
def test_user_model_is_related_to_catalogue_model(model, relation, target):
    graph = catalogue.graph(["twisted-cubic", "veronese:1,3,generic", "toeplitz:3", "chy:5"])
    node = catalogue.add(graph, model, "mine")
    edges = catalogue.related(graph, node, relation)
    assert [(edge.relation, edge.target) for edge in edges] == [(relation, target)]
    assert not graph.has_edge("mine", "twisted-cubic", "same-as") or target == "twisted-cubic"


def test_component_of_reducible_variety_is_a_submodel():
    union = hml.DiscreteModel(coordinates=["a", "b", "c"], equations="(b^2 - 4 a c)(a - 2 c)", name="union")
    assert set(catalogue.graph(["binomial:2", union])["binomial:2"]["union"]) == {"submodel-of"}


def test_user_model_with_catalogue_name_has_no_published_degree():
    graph = catalogue.graph([hml.DiscreteModel(["1", "t"], name="chy:5")])
    assert "published" not in graph.nodes["chy:5 (own)"]
    with pytest.raises(hml.InputError, match="another model"):
        catalogue.add(graph, hml.DiscreteModel(["1", "t^2", "t"], name="chy:5"))


@pytest.mark.parametrize("seed", range(4))
def test_degrees_multiply_along_separators(seed):
    rng = random.Random(seed)
    if seed % 2:
        name = f"hierarchical:2x2x2x{rng.randint(2, 3)},12,13,23,{rng.choice(['14', '24,34', '124'])}"
    else:
        extra_edges = rng.sample([f"{a}{b}" for a, b in combinations(range(3, 7), 2)], 3)
        name = f"gaussian-graph:12,23,34,14,{','.join(extra_edges)}"
    graph = catalogue.select(catalogue.graph(name), name, relations=["product of"], steps=1)
    (check,) = catalogue.check(graph, compute_degrees(graph))
    assert check.holds
    assert not check.statement.startswith("degree 1 ")


def test_check_detects_false_relation():
    graph = catalogue.graph("chy:5..6")
    catalogue.relate(graph, "chy:6", "face-of", "chy:5")
    checks = catalogue.check(graph, compute_degrees(graph))
    assert [(check.statement, check.holds) for check in checks] == [("degree 6 <= 2", False)]
    assert isinstance(graph, nx.MultiDiGraph)
