import pytest

from homotopy_ml.likelihood import count
from homotopy_ml.likelihood.exact_count import compute_exact_count


@pytest.fixture
def without_exact_count(monkeypatch):
    """Disable the exact count. It is too expensive for large models, so the numerical evidence must suffice."""
    monkeypatch.setattr(count, compute_exact_count.__name__, lambda *_: None)
