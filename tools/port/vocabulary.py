"""What a port does with each CUDA name and header."""

import functools
import re
from collections import Counter
from dataclasses import dataclass

from wavesmith.knowledge import porting

RUNTIME = "runtime"
_HEADER_SUFFIX = re.compile(r"\.(h|hpp|cuh)$")


@dataclass(frozen=True)
class Meaning:
    library: str
    replacement: str | None
    """`None` where AMD has no counterpart."""
    part: str | None = None
    """The compatibility header that it needs."""
    rule: str | None = None
    message: str | None = None
    is_guard: bool = False
    is_newer: bool = False


@functools.lru_cache(maxsize=1 << 18)
def meaning(name: str) -> Meaning | None:
    """`None` for a name that is not CUDA's, or that needs nothing."""
    facts, listed = porting.facts(), porting.names().get(name)
    if name in facts["guards"]:
        replacement = facts["guards"][name]
        return Meaning(
            "guards", replacement, "compat.h" if replacement.startswith("WAVESMITH") else None, is_guard=True
        )
    if name in facts["renames"]:
        return Meaning("other", facts["renames"][name], "compat_warp.h" if name == "CUB_PTX_WARP_THREADS" else None)
    library = listed.library if listed else "device"
    if (found := _parts().fullmatch(name)) and found.lastgroup:
        role, _, index = found.lastgroup.partition("_")
        part = facts["part"][int(index)]
        spelling = {"widens": f"{name}32", "replaces": f"wavesmith{name[1:]}"}.get(role, name)
        if role == "serves":
            return Meaning(library, (listed and listed.hip) or name, part["file"])
        return Meaning(library, spelling, part["file"], part.get("rule"), part.get("message"))
    return Meaning(library, listed.hip or None, is_newer=listed.is_newer) if listed and listed.hip != name else None


def translation(name: str) -> str | None:
    """What `name` becomes in a port that compiles."""
    if found := meaning(name):
        return found.replacement
    return name if name in porting.names() else None


@functools.lru_cache(maxsize=1 << 14)
def header(name: str) -> str | None:
    stem = _HEADER_SUFFIX.sub("", name)
    if stem == name and not name.startswith("cuda/"):
        return None
    for pattern, replacement in porting.facts()["headers"].items():
        if found := re.fullmatch(pattern, stem):
            return found.expand(replacement)
    return None


@functools.lru_cache(maxsize=1 << 14)
def remedy_for_missing_header(name: str) -> str | None:
    stem = _HEADER_SUFFIX.sub("", name)
    return next(
        (one["remedy"] for one in porting.facts()["missing_header"] if re.fullmatch(one["pattern"], stem)), None
    )


def coverage() -> dict[str, dict[str, int]]:
    """For each library, how many of its names are known, and how many of those a port handles."""
    known = Counter(name.library for name in porting.names().values())
    ported = Counter(listed.library for name, listed in porting.names().items() if translation(name))
    return {library: {"names": count, "ported": ported[library]} for library, count in known.items()}


@functools.cache
def _parts() -> re.Pattern[str]:
    parts = enumerate(porting.facts()["part"])
    roles = ("widens", "replaces", "supplies", "serves")
    return re.compile(
        "|".join(f"(?P<{role}_{at}>{part[role]})" for at, part in parts for role in roles if role in part)
    )
