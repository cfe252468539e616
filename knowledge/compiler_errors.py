"""Remedies for known compiler errors."""

import functools
import re
import tomllib

from wavesmith.knowledge.hardware import DATA


def remedy(message: str) -> str | None:
    return next((entry["remedy"] for entry in _entries() if re.search(entry["pattern"], message)), None)


@functools.cache
def _entries() -> list[dict[str, str]]:
    return list(tomllib.loads((DATA / "compiler_errors.toml").read_text(encoding="utf-8"))["error"])
