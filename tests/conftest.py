import pytest

from homotopy_ml.runtime import context


@pytest.fixture(autouse=True, scope="session")
def _use_temporary_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOMOTOPY_ML_STORE", str(tmp_path_factory.mktemp("store") / "results.sqlite"))
        yield


@pytest.fixture
def expire_after(monkeypatch):
    """Stop the clock, and return a function that schedules one jump past the time limit.

    The clock jumps when the first call of the given method returns.
    """
    jumps = []
    monkeypatch.setattr(context, "perf_counter", lambda: 10_000.0 if jumps else 0.0)

    def schedule_jump(cls, method):
        def call_and_jump(*arguments, **keywords):
            result = method(*arguments, **keywords)
            jumps.append(method)
            return result

        monkeypatch.setattr(cls, method.__name__, call_and_jump)

    yield schedule_jump
    assert jumps, "the method was never called, so the time limit did not expire"
