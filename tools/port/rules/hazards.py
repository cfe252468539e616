"""Report what a port cannot fix for certain. `porting.toml` lists the kinds."""

import functools
import re

from wavesmith.knowledge import porting
from wavesmith.tools.port.project import Project
from wavesmith.tools.port.source import Source

_STATIC_SHARED = re.compile(r"\b__shared__\s+([\w \t]{1,60}?)\s*\w+\s*((?:\[[\d\s*]{1,40}\]\s*){1,4});")
_SIZES = {"double": 8, "float": 4, "int": 4, "unsigned": 4, "half": 2, "__half": 2, "short": 2, "char": 1, "float4": 16}
_LDS_BYTES = 65536


def apply(source: Source, project: Project) -> None:
    if project.is_hip(source):
        return
    named = {word: index for word in source.words if (index := _hazard_named(word)) is not None}
    hazards = porting.facts()["hazard"]
    places = [(found.start(), hazards[named[found[0]]]) for found in source.occurrences(set(named))]
    for hazard in hazards:
        if "code" in hazard and hazard["needs"] in source.words and project.uses_cuda(source):
            places += [(found.start(), hazard) for found in re.finditer(hazard["code"], source.code)]
    for offset, hazard in places:
        source.report(offset, hazard["rule"], hazard["message"], hazard["remedy"])
    if "__shared__" in source.words:
        _oversized_arrays(source)


def _oversized_arrays(source: Source) -> None:
    """Only sizes written as numbers. compile_hip finds the rest."""
    for found in _STATIC_SHARED.finditer(source.code):
        size = _SIZES.get(found[1].split()[-1] if found[1].split() else "", 1)
        for factor in re.findall(r"\d+", found[2]):
            size *= int(factor)
        if size > _LDS_BYTES:
            message = f"This array takes {size} bytes, and a workgroup gets 64 KiB of LDS (160 KiB on gfx950)."
            source.report(found.start(), "lds_limit", message, "Use smaller tiles.")


@functools.lru_cache(maxsize=1 << 18)
def _hazard_named(word: str) -> int | None:
    found = _names().fullmatch(word)
    return int(found.lastgroup[1:]) if found and found.lastgroup else None


@functools.cache
def _names() -> re.Pattern[str]:
    hazards = enumerate(porting.facts()["hazard"])
    return re.compile("|".join(f"(?P<h{index}>{hazard['names']})" for index, hazard in hazards if "names" in hazard))
