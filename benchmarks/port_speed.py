"""`hipify`'s throughput on a folder's sources, with all findings on.

Targets: at least 15x the peer's, and linear time on a tree ten times the size.
"""

import argparse
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wavesmith.tools.port.porter import SOURCE_SUFFIXES


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", help="a command that ports, in place, all the files named after it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        once = scratch / "tenfold/0"
        for file in (file for file in given.folder.rglob("*") if file.suffix in SOURCE_SUFFIXES):
            (copy := once / file.relative_to(given.folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        for index in range(1, 10):
            shutil.copytree(once, once.with_name(str(index)))
        files = [file for file in once.rglob("*") if file.is_file()]
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        # As a command, so that start-up counts, as it does for the peer.
        hipify = [sys.executable, "-m", "wavesmith", "hipify", "--json"]
        # One short run can fall wholly within a noisy moment; the long ones average over such moments.
        ours = statistics.median(seconds(*hipify, once, scratch / f"port-{run}") for run in range(7))
        tenfold = seconds(*hipify, once.parent, scratch / "tenfold-port")
        print(
            f"{len(files)} files, {megabytes:.1f} MB: {megabytes / ours:.2f} MB/s; "
            f"ten times the tree takes {tenfold / ours:.1f}x"
        )
        if given.peer:
            theirs = seconds(*shlex.split(given.peer), *files)
            print(f"peer: {megabytes / theirs:.2f} MB/s, so hipify is {theirs / ours:.1f}x as fast")


if __name__ == "__main__":
    main()
