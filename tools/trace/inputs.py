"""Which files a path stands for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wavesmith.tools.base import paths
from wavesmith.tools.base.errors import WavesmithError

MOST_FILES = 4096
_DEEPEST_FOLDER = 4
_PART = re.compile(
    r"[._]?(?:(?:kernel|memory_copy|[a-z]{3,6}_api|domain|hip|hsa|copy)_(?:trace|stats)|counter_collection|agent_info"
    r"|(?:cuda|nvtx|osrt)(?:_[a-z]+){0,3}_(?:sum|trace)|results|stats|pmc_perf(?:_\d+)?|timestamps|sysinfo)(?=\.|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Inputs:
    path: Path
    files: list[Path]
    device_files: list[Path]
    """Beside a lone file, the profiler's description of the GPU."""
    time_unit: str | None

    def fingerprint(self) -> list[object]:
        stats = ((file, file.stat()) for file in (*self.files, *self.device_files))
        return [self.time_unit, *((file, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for file, one in stats)]


def find(given: str, time_unit: str | None) -> Inputs:
    path = paths.existing(given)
    if path.is_dir():
        return Inputs(path, _walk(path), [], time_unit)
    stem = _PART.split(path.name)[0]
    beside = (
        path.with_name(f"{stem}{'_' * bool(stem)}{name}.csv") for name in ("agent_info", "sysinfo") if len(stem) < 200
    )
    return Inputs(path, [path], [file for file in beside if file != path and _readable(file)], time_unit)


def run_prefix(path: Path) -> Path:
    """What the files of one rocprof or nsys run share: `out/4242_kernel_trace.csv` gives `out/4242`."""
    name = re.sub(r"(\.(csv|json|db|txt|gz|zst|xz|bz2))+$", "", path.name, flags=re.IGNORECASE)
    prefix, *rest = _PART.split(name)
    number = rest[-1] if rest and re.search(r"\d", rest[-1]) else ""  # As in `results.3.csv`.
    return path.parent / f"{prefix or 'results'}{number}".lower()


def _walk(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        deep = len(Path(parent).relative_to(folder).parts) >= _DEEPEST_FOLDER
        folders[:] = [] if deep else [name for name in folders if not name.startswith((".", "__"))]
        files += (file for name in names if not name.startswith(".") and _readable(file := Path(parent, name)))
        if len(files) > MOST_FILES:
            raise WavesmithError(f"{folder} holds over {MOST_FILES} files, the limit. Give the profiler's own folder.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(9), str(file)))


def _readable(file: Path) -> bool:
    """A link may lead out of the allowed roots."""
    return file.is_file() and paths.may_read(file.resolve())
