import json
import re
from pathlib import Path

import networkx as nx
import pytest
from click.testing import CliRunner

from homotopy_ml.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_every_degree_run_is_computed_and_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("HOMOTOPY_ML_STORE", str(tmp_path / "store"))
    seeds = [json.loads(run_command("degree", EXAMPLES / "cardioid.toml", "--json").stdout)["seed"] for _ in range(2)]
    run_command("degree", "chy:5", "--no-store")
    records = json.loads(run_command("results", "list", "--json").stdout)
    assert [(row["degree"], row["seed"]) for row in records] == [(3, seed) for seed in seeds] and len(set(seeds)) == 2
    assert 'kind = "distance"' in run_command("results", "show", 1).stdout


@pytest.mark.parametrize("model", ["chy:6", "chy:5..6"])
@pytest.mark.parametrize("store", ["notes.txt", "notes.txt/below", "."])
def test_the_result_is_printed_when_the_store_is_invalid(model, store, tmp_path, caplog):
    (tmp_path / "notes.txt").write_text("my notes")
    result = run_command("degree", model, "--json", "--store", tmp_path / store)
    assert result.exit_code == 0 and '"degree": 6' in result.stdout and "not being stored" in caplog.text
    assert (tmp_path / "notes.txt").read_text() == "my notes"


def test_a_sweep_exports_as_a_table(tmp_path):
    store = ("--store", tmp_path / "store")
    assert run_command("degree", "chy:3..6", *store).exit_code == 3
    assert run_command("degree", "chy:2..3", *store).exit_code == 2
    run_command("results", "export", "chy:5..6", "--columns", "model,degree", "-o", tmp_path / "table.tex", *store)
    assert "chy:5 &      2 \\\\\nchy:6 &      6 \\\\" in (tmp_path / "table.tex").read_text()
    assert run_command("results", "export", "-o", tmp_path / "store", *store).exit_code == 2
    assert run_command("results", "list", "--store", tmp_path / "absent").exit_code == 2


def test_list_and_show():
    assert len(json.loads(run_command("catalogue", "list", "--json").stdout)) >= 30
    assert "Hauenstein" in run_command("catalogue", "show", "rank").stdout
    record = json.loads(run_command("catalogue", "show", "rank:4,4,2", "--json").stdout)
    assert record["published"] == 191 and "ml-dual-of" in [edge["relation"] for edge in record["relations"]]


@pytest.mark.parametrize("file_format", ["graphml", "json"])
def test_an_exported_graph_reads_back(file_format, tmp_path):
    path = tmp_path / f"graph.{file_format}"
    result = run_command(
        "catalogue", "graph", "rank:4,4,2..3", "segre", "--add", EXAMPLES / "scaled-segre.toml", "-o", path
    )
    assert result.exit_code == 0
    graph = (
        nx.read_graphml(path)
        if file_format == "graphml"
        else nx.node_link_graph(json.loads(path.read_text()), edges="edges")
    )
    relations = {edge["relation"] for edge in graph["rank:4,4,2"]["rank:4,4,3"].values()}
    assert relations == {"submodel-of", "ml-dual-of"} and graph.nodes["rank:4,4,2"]["published"] == 191
    assert any(
        "definition" in values and graph.has_edge(node, "segre:2,3,generic") for node, values in graph.nodes.items()
    )


@pytest.mark.parametrize("options", [(), ("--dual",)])
def test_the_lines_of_a_sweep_are_aligned(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.toml").write_text('Name = "longer than any of the arguments"\nkind = "gaussian"\ncovariance = [["a"]]')
    Path("broken.toml").write_text("name =")
    lines = run_command("degree", "toeplitz:2", "a.toml", "broken.toml", "--no-store", *options).stdout.splitlines()
    assert len(lines) == 3 and len({re.search("proved|tested|failed", line).start() for line in lines}) == 1


def test_a_count_of_one_has_a_singular_noun():
    assert run_command("catalogue", "graph", "rank:3,3,1..2").stdout.endswith("2 models, 1 relation\n")
