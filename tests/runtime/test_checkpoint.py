import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.tracking.options import TrackerOptions

VERSION_1_DIRECTORY = Path(__file__).parent.parent / "cases" / "checkpoint-version-1"


def compute_degree(directory, model_name="chy:7", **options):
    return hml.ml_degree(hml.load_model(model_name), checkpoint=directory, **options)


@pytest.mark.parametrize("method", ["monodromy", "total-degree"])
def test_a_finished_run_is_replayed_on_other_threads(tmp_path, method):
    first_run = compute_degree(tmp_path, "chy:6", method=method, threads=1)
    second_run = compute_degree(tmp_path, "chy:6", method=method, threads=2)
    assert (second_run.degree, second_run.certified, second_run.seed) == (6, 6, first_run.seed)
    assert second_run.paths < first_run.paths
    assert np.array_equal(first_run.critical_points, second_run.critical_points)


def test_batch_keys_do_not_depend_on_the_names_of_tracker_options(tmp_path, monkeypatch):
    first_run = compute_degree(tmp_path, "chy:6", seed=1)
    monkeypatch.setattr(TrackerOptions, "__repr__", lambda _: "RenamedOptions()")
    second_run = compute_degree(tmp_path, "chy:6", seed=1)
    assert first_run.paths > 0
    assert second_run.paths == 0


def test_a_killed_run_resumes(tmp_path):
    command = [sys.executable, "-m", "homotopy_ml", "degree", "chy:10", "--json", "--checkpoint", tmp_path]
    with subprocess.Popen([*command, "--threads", "1"], stdout=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("*.npz")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    resumed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (resumed["degree"], resumed["certified"]) == (5040, 5040)
    assert resumed["paths"] < hml.ml_degree(hml.load_model("chy:10"), seed=resumed["seed"]).paths


def test_corrupted_archives_do_not_change_the_result(tmp_path):
    compute_degree(tmp_path, seed=1)
    for path in tmp_path.iterdir():
        content = bytearray(path.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 50] = bytes(50)
        path.write_bytes(content)
    (tmp_path / "batches-0.npz").write_text("truncated")
    assert compute_degree(tmp_path, seed=1).certified == 24


def test_a_different_model_is_rejected(tmp_path):
    compute_degree(tmp_path)
    with pytest.raises(hml.InputError, match="different model"):
        compute_degree(tmp_path, "chy:6")


def test_only_a_corrupted_batch_is_tracked_again(tmp_path):
    first_run = compute_degree(tmp_path, seed=1)
    archive_path = min(tmp_path.iterdir(), key=lambda path: path.stat().st_mtime)
    with np.load(archive_path) as archive:
        stored_points = next(array for array in archive.values() if array.ndim == 3)
    point_bytes = stored_points.tobytes()
    archive_path.write_bytes(archive_path.read_bytes().replace(point_bytes, bytes(len(point_bytes)), 1))
    second_run = compute_degree(tmp_path, seed=1)
    assert 0 < second_run.paths < first_run.paths / 2
    assert np.array_equal(first_run.critical_points, second_run.critical_points)


@pytest.mark.parametrize("include_batches", [True, False])
def test_version_1_batches_replace_path_tracking(tmp_path, include_batches):
    """The header alone gives the same degree and seed, so only the path count shows that the batches were used."""
    for path in VERSION_1_DIRECTORY.iterdir():
        if include_batches:
            (tmp_path / path.name).write_bytes(path.read_bytes())
        else:
            with np.load(path) as archive:
                np.savez(tmp_path / path.name, header=archive["header"])
    result = compute_degree(tmp_path, "twisted-cubic")
    assert (result.degree, result.certified, result.seed) == (3, 3, 7)
    assert (result.paths == 0) == include_batches
