import pytest


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    """Traces need no toolchain, so each test can start with nothing cached."""
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path_factory.mktemp("cache")))
