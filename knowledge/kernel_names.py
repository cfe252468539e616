"""Load the patterns that tell a kernel's category and library from its name."""

import functools
import re
import tomllib
from typing import Literal

from wavesmith.knowledge.hardware import DATA


@functools.cache
def patterns(table: Literal["categories", "libraries"]) -> list[tuple[str, re.Pattern[str]]]:
    listed = tomllib.loads((DATA / "kernel_names.toml").read_text(encoding="utf-8"))[table]
    return [(label, re.compile(pattern, re.IGNORECASE)) for label, pattern in listed]
