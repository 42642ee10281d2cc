import pytest

from homotopy_ml.solver.root_count import ExactRootCount


@pytest.fixture
def without_root_count(monkeypatch):
    """Disable the exact root count, as if the system were too large for it."""
    monkeypatch.setattr(ExactRootCount, ExactRootCount._try_count.__name__, lambda *_: None)
