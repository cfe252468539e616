"""How often `run_benchmark` calls noise a win, and how often it finds a true 5% gain.

A 50 ms program, the default budget, and another core loaded. Targets: at most 2 wins in 100 comparisons of the
program with itself, and the gain found at least 9 times in 10.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wavesmith.tools.bench.tool import run_benchmark

# A chain of dependent multiplications, so that its time is in proportion to its steps.
PROGRAM = """
#include <stdlib.h>
int main(int count, char** words) {
    unsigned long state = 1;
    for (long step = atol(words[1]); step; step--) state = (state ^ state >> 29) * 6364136223846793005ul + 1;
    return state == 0;
}
"""


@contextmanager
def loaded_machine() -> Iterator[Path]:
    """A folder for the run's own state, while one core spins."""
    with tempfile.TemporaryDirectory() as name, subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        os.environ["WAVESMITH_HOME"] = f"{name}/home"
        try:
            yield Path(name)
        finally:
            load.kill()


def steps_for(folder: Path, seconds: float) -> int:
    """Builds `work` in the folder, and finds the argument that makes it run so long."""
    subprocess.run(["cc", "-O2", "-xc", "-", "-o", folder / "work"], input=PROGRAM, text=True, check=True)
    started = time.perf_counter()
    subprocess.run([folder / "work", str(10**9)], check=True)
    return round(10**9 * seconds / (time.perf_counter() - started))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same", type=int, default=100, help="comparisons of the program with itself")
    parser.add_argument("--gain", type=int, default=30, help="comparisons with 5%% more work in the baseline")
    given = parser.parse_args()
    with loaded_machine() as folder:
        steps = steps_for(folder, 0.05)
        for label, count, factor in (("a 5% gain", given.gain, 1.05), ("itself", given.same, 1)):
            baseline, started = f"./work {round(steps * factor)}", time.monotonic()
            results = [
                run_benchmark(f"./work {steps}", cwd=str(folder), baseline_command=baseline) for _ in range(count)
            ]
            verdicts, seconds = (
                Counter(result.verdict for result in results),
                (time.monotonic() - started) / max(count, 1),
            )
            print(f"{label}: {dict(verdicts)}, in {seconds:.1f} s each", flush=True)


if __name__ == "__main__":
    main()
