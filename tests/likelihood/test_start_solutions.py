"""The disk cache of start solutions."""

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.likelihood import start_solutions

TABLE = [[7, 1, 3], [2, 6, 2], [4, 5, 9]]


def fit_table():
    return hml.fit(hml.load_model("rank:3,3,2"), TABLE, seed=1)


def shift_points(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {"points": arrays["points"] + 0.01})


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(start_solutions, "get_cache_directory", lambda: tmp_path / "kernels")
    return tmp_path / "start-sets"


def test_cached_solutions_are_reused_and_give_the_same_estimate(cache_directory, monkeypatch):
    expected = fit_table().estimate.tolist()
    monkeypatch.setattr(start_solutions, "_compute_start_solutions", None)
    assert fit_table().estimate.tolist() == expected


@pytest.mark.parametrize("corrupt_file", [shift_points, flip_bit, truncate_file])
def test_a_corrupt_cache_file_is_rebuilt(cache_directory, corrupt_file):
    expected_estimate = fit_table().estimate.tolist()
    (path,) = cache_directory.iterdir()
    expected_points = np.load(path)["points"]
    corrupt_file(path)
    assert fit_table().estimate.tolist() == expected_estimate
    assert np.array_equal(np.load(path)["points"], expected_points)


def test_the_trace_test_is_limited_only_if_no_maximum_can_be_global(cache_directory, monkeypatch):
    monkeypatch.setattr("homotopy_ml.likelihood.direct_search._TRACE_TEST_BASE_PATHS", -(10**6))
    assert fit_table().maximum == "global"
    for _ in range(2):  # the second fit reads the cache
        result = hml.fit(hml.load_model("binomial-mixture:2,4"), [35, 20, 15, 20, 30], seed=1)
        assert result.maximum == "best-found"
        assert "critical points may be missing" in result.reason
