"""The folders in which clean copies are built and run."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wavesmith.tools.base import settings, store


def root() -> Path:
    """Among the artefacts, which compilers may read and no tool's arguments can change."""
    return settings.artefacts() / "arenas"


@contextmanager
def opened() -> Iterator[Path]:
    _remove_abandoned()
    folder = root() / uuid.uuid4().hex[:12]
    with store.locked(folder.with_suffix(".lock"), "a folder to work in"):
        try:
            folder.mkdir()
            yield folder
        finally:
            _remove(folder)


def new_place(folder: Path) -> Path:
    """Names of equal length, because a path's size shifts a program's stack. None can guess another's."""
    return folder / uuid.uuid4().hex[:8]


def _remove_abandoned() -> None:
    """Those of processes that were killed."""
    import filelock

    for folder in filter(Path.is_dir, root().glob("*")):
        try:
            with filelock.FileLock(folder.with_suffix(".lock"), timeout=0):
                _remove(folder)
        except filelock.Timeout:
            continue


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
