import importlib.util
import shutil

import pytest

from tests.campaign.agent import SHELL, write
from wavesmith.tools.base import sandbox


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", SHELL)


@pytest.fixture(params=["sandboxed", "bare"])
def either_way(request, monkeypatch, optional):
    """Containers often cannot have the sandbox."""
    if request.param == "bare":
        monkeypatch.setenv("WAVESMITH_SANDBOX", "off")
    else:
        optional(sandbox.isolation() == "bubblewrap", "bubblewrap")


@pytest.fixture
def torch(optional):
    optional(importlib.util.find_spec("torch"), "PyTorch")


@pytest.fixture
def opencl(optional):
    optional(importlib.util.find_spec("pyopencl") and shutil.which("clinfo"), "pyopencl with PoCL")
