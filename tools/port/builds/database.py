"""`compile_commands.json`: which files nvcc compiles, and with what."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from wavesmith.tools.base import text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.port.builds import flags

NAME = "compile_commands.json"


@dataclass(frozen=True)
class Unit:
    file: str
    """Relative to the project, as are `include_folders`."""
    include_folders: list[str]
    options: list[str]
    """Defines and the language standard."""
    is_cuda: bool
    command: list[str]
    directory: Path


def read(path: Path, root: Path) -> list[Unit]:
    try:
        entries = json.loads(text.read_text(path, max_bytes=1 << 30))
        units = [_unit(entry, path.parent, root) for entry in entries]
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise WavesmithError(
            f"{path} is not a compilation database ({error!r}). Regenerate it, or move it away."
        ) from error
    return [unit for unit in units if not unit.file.startswith("../")]


def translated(units: list[Unit], root: Path, output: Path) -> bytes:
    """The same commands for the port. hipcc takes its targets from the machine, or from HCC_AMDGPU_TARGET."""

    def moved(word: str) -> str:
        return word.replace(f"{root}/", f"{output}/") if word != str(root) else str(output)

    entries = []
    for unit in units:
        command = (
            ["hipcc", *shlex.split(flags.translate(shlex.join(unit.command[1:])))] if unit.is_cuda else unit.command
        )
        entries.append(
            {
                "directory": moved(str(unit.directory)),
                "file": str(output / unit.file),
                "arguments": [*map(moved, command)],
            }
        )
    return json.dumps(entries, indent=1).encode()


def _unit(entry: dict[str, str], folder: Path, root: Path) -> Unit:
    directory = folder / entry["directory"]
    command = [str(word) for word in entry["arguments"]] if "arguments" in entry else shlex.split(entry["command"])
    words = iter(command[1:])
    folders, options = [], []

    def relative(name: str) -> str:
        return Path(os.path.relpath(os.path.realpath(directory / name), root)).as_posix()

    for word in words:
        if option := next((one for one in ("-I", "-isystem", "-iquote") if word.startswith(one)), None):
            folders.append(relative(word.removeprefix(option).removeprefix("=") or next(words, "")))
        elif word.startswith(("-D", "-U", "-std=", "--std=")):
            options.append(word + next(words, "") if word in ("-D", "-U") else word.replace("--std", "-std"))
    is_cuda = "nvcc" in Path(command[0]).name and (entry["file"].endswith(".cu") or "-x cu" in " ".join(command))
    inside = [name for name in folders if not name.startswith("../")]
    return Unit(relative(entry["file"]), inside, options, is_cuda, command, directory)
