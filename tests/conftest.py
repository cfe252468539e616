import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from wavesmith.tools.toolchain import managed

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch):
    """Each test has its own stored state. The cache is shared, because it holds the toolchain."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("WAVESMITH_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def shared():
    """Other people's files, which are kept beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the outside test files in ../shared are absent")
    return SHARED


@pytest.fixture(scope="session")
def optional():
    """`optional(present, what)` skips a test whose backend is missing, except in CI, where that is a failure."""

    def require(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")

    return require


@pytest.fixture(scope="session")
def toolchain():
    return managed.ensure()
