"""Port a folder, and count the CUDA files that then compile (host and device passes) with no edit by hand.

With --peer, another porting tool is measured on the same files. It gets each file's path, and prints the port.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from wavesmith.tools.compile.tool import compile_hip
from wavesmith.tools.port.porter import SOURCE_SUFFIXES
from wavesmith.tools.port.tool import hipify


def compiles(port: Path, name: Path, archs: list[str], given: argparse.Namespace) -> str | None:
    """The first error, if any."""
    flags = [*given.flag, *(f"-I{port / folder}" for folder in given.include)]
    result = compile_hip(str(port / name), archs, flags)
    if result.ok:
        return None
    error = result.diagnostics[0]
    return f"{Path(error.file or '').name}:{error.line}: {error.message[:160]}"


def port_with_peer(command: str, folder: Path, port: Path) -> None:
    shutil.copytree(folder, port, ignore=shutil.ignore_patterns(".git"))
    for file in port.rglob("*"):
        if file.suffix in SOURCE_SUFFIXES:
            file.write_bytes(subprocess.run([*shlex.split(command), file], capture_output=True, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", nargs="+", default=["**/*.cu"], help="globs of the files to compile")
    parser.add_argument("--archs", nargs="+", default=["gfx942"])
    parser.add_argument("--texture-arch", help="the target for files that fail only for lack of a texture unit")
    parser.add_argument("--include", nargs="*", default=[], help="include folders, relative to the project")
    parser.add_argument("--flag", action="append", default=[], help="a further compiler flag, as --flag=-DX")
    parser.add_argument("--peer", help="a command to port with instead")
    given = parser.parse_args()
    names = sorted({file.relative_to(given.folder) for pattern in given.files for file in given.folder.glob(pattern)})
    with tempfile.TemporaryDirectory() as scratch:
        port, findings = Path(scratch) / "port", []
        if given.peer:
            port_with_peer(given.peer, given.folder, port)
        else:
            findings = [one for one in hipify(str(given.folder), str(port), limit=10**6).findings if not one.fixed]
        passed = 0
        for name in names:
            error, note = compiles(port, name, given.archs, given), ""
            if error and given.texture_arch and re.search(r"texture|surf[123]D", error):
                error, note = compiles(port, name, [given.texture_arch], given), f" (for {given.texture_arch})"
            passed += not error
            near = sorted({one.rule for one in findings if Path(one.file).parent == name.parent})
            print(
                f"FAIL {name}: {error}; open findings beside it: {near}" if error else f"ok   {name}{note}", flush=True
            )
    print(f"{passed} of {len(names)} compile for {', '.join(given.archs)}")


if __name__ == "__main__":
    main()
