"""See which files of a tree the commands read and write, from the files' own times."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

Stamp = tuple[int, int, int]
_LONG_AGO_NS = 10**9


def stamps(tree: Path) -> dict[str, Stamp]:
    """Any write changes a stamp, because no program can set a file's change time."""
    return {name: (one.st_size, one.st_mtime_ns, one.st_ctime_ns) for name, one in _statuses(tree)}


def forget_reads(tree: Path) -> None:
    """Even under `relatime`, the next read then sets the access time. This changes the stamps."""
    for name, status in _statuses(tree):
        os.utime(tree / name, ns=(_LONG_AGO_NS, status.st_mtime_ns), follow_symlinks=False)


def reads(tree: Path) -> set[str]:
    """Since `forget_reads`, with the files made since. Python reads a module's bytecode in the module's place."""
    used = (name for name, status in _statuses(tree) if status.st_atime_ns != _LONG_AGO_NS)
    return {re.sub(r"__pycache__/([^/.]+)\.[^/]*pyc$", r"\1.py", name) for name in used}


def shows_reads(folder: Path) -> bool:
    """Not under `noatime`."""
    (probe := folder / "probe").write_text("probe")
    os.utime(probe, ns=(_LONG_AGO_NS, probe.stat().st_mtime_ns))
    probe.read_bytes()
    return probe.stat().st_atime_ns != _LONG_AGO_NS


def _statuses(tree: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(tree / prefix) as entries:
        for entry in list(entries):
            if entry.is_dir(follow_symlinks=False):
                yield from _statuses(tree, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.stat(follow_symlinks=False)
