"""Find the paths by which code could reach outside its own tree."""

import os
import re
import sys
from collections import Counter
from pathlib import Path, PurePosixPath

from wavesmith.tools.base import sandbox, settings
from wavesmith.tools.campaign.contender import CACHES
from wavesmith.tools.campaign.guards import protection
from wavesmith.tools.campaign.records import Campaign

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/etc", "/proc", "/sys", "/dev", "/nix")
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
_PATH = re.compile(r"(?:(?<![\w./}):*<~-])|(?<=-[IL])|(?<=[\w}]:)(?!//))(?:~|\$HOME|\$\{HOME\})?(?:/+[\w.+@-]+)+")
_HOME = re.compile(r"Path\.home\(|expanduser|XDG_\w+_HOME|[\"']HOME[\"']")
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))(?:#|//) .*|^[ \t]*\"\"\"(?s:.*?)\"\"\"$")


def added(campaign: Campaign, old: str, new: str) -> str | None:
    """The first that an edit brings in."""
    old, new = (_COMMENT.sub("", text) for text in (old, new))
    lines = "\n".join(Counter(new.splitlines()) - Counter(old.splitlines()))
    found = [into_original(campaign, lines), *(path for path in _PATH.findall(lines) if _is_foreign(campaign, path))]
    found += [name for name in CACHES if name in lines]
    found += _HOME.findall(lines) if sandbox.isolation() == "none" else []
    return next((one for one in found if one and new.count(one) > old.count(one)), None)


def into_original(campaign: Campaign, text: str) -> str | None:
    """The first that leads into the user's folder, apart from what is linked in."""
    pattern = rf"(?<![\w./-]){re.escape(campaign.path)}(?![\w.-])/?([^\s;&|<>()'\"]*)"
    for found in re.finditer(pattern, _COMMENT.sub("", text)):
        if not (protection.covers(campaign.linked, found[1] or ".") or is_own(Path(campaign.path), Path(found[0]))):
            return found[0]
    return None


def by_link(tree: Path, name: str) -> str | None:
    if not (tree / name).is_symlink():
        return None
    target = os.path.normpath(PurePosixPath(name).parent / (tree / name).readlink())
    return target if target.startswith(("/", "..")) and not _is_system(Path(target)) else None


def is_own(project: Path, path: Path) -> bool:
    """Wavesmith's own folders may lie inside the project."""
    return any(own.is_relative_to(project) and path.is_relative_to(own) for own in (settings.home(), settings.cache()))


def _is_foreign(campaign: Campaign, written: str) -> bool:
    path = Path(os.path.normpath(re.sub(r"^(~|\$\{?HOME\}?)", lambda _: str(Path.home()), written).replace("//", "/")))
    project = Path(campaign.path)
    tools = (Path(sys.prefix), settings.cache() / "toolchain", *(project / name for name in campaign.linked))
    if any(map(path.is_relative_to, tools)):
        return False
    if any(map(path.is_relative_to, (project, settings.home(), settings.cache()))):
        return True
    if scratch := next((Path(one) for one in _SCRATCH if path.is_relative_to(one)), None):
        # In the sandbox it is emptied after every run, and only what exists outside can be reached through it.
        entry = path.parts[len(scratch.parts) :][:1]
        return sandbox.isolation() == "none" or (bool(entry) and _is_folder(scratch.joinpath(*entry)))
    known = _is_system(path) or any(written in command for command in campaign.commands)
    return not known and len(path.parts) > 2 and _is_folder(Path(*path.parts[:2]))


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))


def _is_folder(path: Path) -> bool:
    """`Path.is_dir` raises for a name that is too long."""
    return os.path.isdir(path)  # noqa: PTH112
