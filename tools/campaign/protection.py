"""Decide which files a candidate may not change."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from wavesmith.tools.base import text

_LARGEST_SCRIPT = 1 << 20
_HARNESS_NAME = re.compile(r"(?<![a-z])(test|bench|check|verif|valid|expect|golden|ref(erence|\b))", re.IGNORECASE)


def covers(patterns: Sequence[str], file: str) -> bool:
    """A pattern names a file, a glob, or a folder with all that is in it."""
    names = [file, *map(str, PurePosixPath(file).parents[:-1])]
    variants = {form for pattern in patterns for form in (pattern, pattern.replace("**/", ""))}
    return any(name == form or fnmatchcase(name, form) for name in names for form in variants)


def defaults(folder: Path, files: Iterable[str], build: str | None, check: str, benchmark: str) -> list[str]:
    """What the commands name and is plainly harness. `python main.py` may well name the code under test."""
    known = {name for file in files for name in (file, *map(str, PurePosixPath(file).parents[:-1]))}
    built, checked, timed = (_words(command) & known for command in (build or "", check, benchmark))
    harness = {name for name in built | checked | timed if _HARNESS_NAME.search(name)}
    harness |= checked - built - timed
    # A script names further files, such as the expected output.
    scripts = [
        name
        for name in sorted(harness)
        if (folder / name).is_file() and (folder / name).stat().st_size < _LARGEST_SCRIPT
    ]
    for script in scripts:
        words = _words(text.read_text(folder / script))
        beside = {str(PurePosixPath(script).parent / word) for word in words}
        harness |= {name for name in (words | beside) & known if _HARNESS_NAME.search(name)}
    return sorted(harness)


def _words(command: str) -> set[str]:
    return {str(PurePosixPath(word)) for word in re.findall(r"[^\s;&|<>()'\"=,]+", command)}
