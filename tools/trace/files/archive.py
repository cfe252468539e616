"""Unpack a zip or tar archive of profiler output."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from wavesmith.tools.base import call
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace.files.source import Source, check_size
from wavesmith.tools.trace.inputs import MOST_FILES


def is_archive(source: Source) -> bool:
    return source.raw_head.startswith(b"PK\x03\x04") or source.raw_head[257:262] == b"ustar"


def unpack(source: Source, folder: Path) -> list[Path]:
    """Plain files only, and never outside `folder`."""
    files: list[Path] = []
    total = 0
    try:
        for name, size, content in _members(source):
            call.check_cancelled()
            check_size(source.path, source.size, total := total + size)
            parts = [part for part in PurePosixPath(name.replace("\\", "/")).parts if part not in ("/", "..")]
            if parts == ["[Content_Types].xml"]:
                raise WavesmithError(f"{source.path} is an Office document. Save the sheet as CSV.")
            if len(files) == MOST_FILES:
                raise WavesmithError(f"{source.path} holds over {MOST_FILES} files, the limit.")
            if parts and not any(part.startswith((".", "__MACOSX")) or ":" in part for part in parts):
                files.append(folder.joinpath(*parts))
                files[-1].parent.mkdir(parents=True, exist_ok=True)
                with files[-1].open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        raise WavesmithError(f"The archive {source.path} cannot be unpacked: {error}. Unpack it first.") from error
    return sorted(set(files))


def _members(source: Source) -> Iterator[tuple[str, int, IO[bytes]]]:
    if source.raw_head.startswith(b"PK"):
        with zipfile.ZipFile(source.path) as zipped:
            for entry in (entry for entry in zipped.infolist() if not entry.is_dir()):
                yield entry.filename, entry.file_size, zipped.open(entry)
    else:
        with tarfile.open(source.path) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content
