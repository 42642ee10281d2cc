"""The result store, and the export of its runs as tables."""

import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

import homotopy_ml as hml
from homotopy_ml.persistence.run_record import Run, Runs

VERSION_1_STORE = Path(__file__).parents[1] / "cases" / "stores" / "version-1.sqlite"


@pytest.fixture(scope="module")
def result():
    return hml.ml_degree(hml.load_model("twisted-cubic"), seed=2**100)


@pytest.fixture
def store(tmp_path):
    return hml.ResultStore(tmp_path / "new directory" / "results.sqlite")


def test_recorded_run_round_trips(store, result):
    assert store.runs() == []
    assert not store.path.exists()
    run = store.record(result)
    assert store.runs() == [replace(run, stored=True)]
    assert (run.degree, run.completeness, run.seed, run.version) == (3, "proved", 2**100, hml.__version__)
    assert store.model(run.id).definition["probabilities"] == ["1", "t", "t^2", "t^3"]


def test_version_1_store_is_readable_and_writable(tmp_path, result):
    store = hml.ResultStore(shutil.copy(VERSION_1_STORE, tmp_path))
    store.record(result)
    assert [(run.model, run.degree) for run in store.runs()] == [("chy:5", 2), ("chy:6", 6), ("twisted-cubic", 3)]
    assert hml.ml_degree(store.model(2)).degree == 6


def test_filters_select_matching_runs(store, result):
    hml.sweep(["chy:5..7", "binomial:2"], store=store)
    store.record(result)
    store.record(replace(result, completeness="unknown", reason="stopped"))

    def query_degrees(*patterns, **filters):
        return [run.degree for run in store.runs(*patterns, **filters)]

    assert query_degrees("chy", min_degree=3) == query_degrees("chy:6..9") == [6, 24]
    assert query_degrees("*cubic", "binomial:2", max_degree=2) == [1]
    assert query_degrees(kind="master") == [2, 6, 24]
    assert [run.completeness for run in store.runs("twisted-cubic", best=True)] == ["proved"]
    assert query_degrees(since=date.today() + timedelta(2)) == query_degrees("'; DROP TABLE runs; --") == []
    assert len(query_degrees(since=date.today() - timedelta(2))) == 6


def test_concurrent_writers_create_and_fill_a_store(store, result):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: hml.ResultStore(store.path).record(result), range(40)))
    assert [run.id for run in store.runs()] == list(range(1, 41))


def test_killed_writer_leaves_the_store_consistent(store, result):
    store.record(result)
    # The large row makes SQLite write to the file itself before the commit.
    program = f"""import homotopy_ml as hml, time
with hml.ResultStore({str(store.path)!r})._open_transaction(write=True) as connection:
    connection.execute("DELETE FROM runs")
    connection.execute("INSERT INTO definitions VALUES (NULL, '', ?)", ["x" * 10**7])
    print(flush=True)
    time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        writer.kill()
    assert store.path.stat().st_size > 10**6
    assert [run.degree for run in store.runs()] == [3]


@pytest.mark.parametrize(
    ("statement", "message"), [("PRAGMA user_version = 2", "version 2"), ("PRAGMA application_id = 0", "another")]
)
def test_incompatible_database_is_not_modified(store, result, statement, message):
    store.record(result)
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute(statement)
    original_bytes = store.path.read_bytes()
    with pytest.raises(hml.InputError, match=message):
        store.record(result)
    assert store.path.read_bytes() == original_bytes


def test_markup_is_escaped_in_every_format():
    runs = Runs([Run("=a_b|\\input{x}\n<b>", 7, reason="stopped")])
    assert next(csv.DictReader(io.StringIO(runs.table("csv"))))["model"] == "'=a_b|\\input{x} <b>"
    assert r"| =a\_b\|\\input{x} \<b\> | at least 7 |" in runs.table("markdown")
    assert r"=a\_b\textbar{}\textbackslash{}input\{x\} \textless{}b\textgreater{} & at least 7" in runs.table("latex")


def test_greek_letters_are_commands_in_latex():
    assert r"$\beta$-model, $\Sigma$$\lambda$ & " in Runs([Run("β-model, Σλ", 7)]).table("latex")


def test_sqlite_options_are_passed_by_keyword(store, monkeypatch):
    """Python 3.15 accepts them only as keyword arguments."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, **options: connect(database, **options))
    assert store.runs() == []
