"""Name this machine's CPU."""

import contextlib
import platform
import re
from pathlib import Path

from wavesmith.tools.base import executor


def describe() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            name = found[1]
    return f"{name}, {executor.core_count()} usable cores"
