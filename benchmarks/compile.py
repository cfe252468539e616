"""`compile_hip` against bare clang doing the same passes. Targets: uncached within 1.2x, cached at least 20x faster."""

import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wavesmith.tools.compile.tool import compile_hip
from wavesmith.tools.toolchain import select

SOURCE = """#include <hip/hip_runtime.h>
__global__ void saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }
"""
ROUNDS = 15


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    toolchain = select.ensure()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "saxpy.hip"
        clang = [toolchain.clang, *toolchain.hip_flags(), "-O3", "--offload-arch=gfx942", "-c", file, "-o", f"{file}.o"]
        for label, host_pass, only in (("device pass", False, ["--offload-device-only"]), ("both passes", True, [])):
            ours, rounds = partial(compile_hip, str(file), ["gfx942"], host_pass=host_pass), []
            for _ in range(ROUNDS):
                file.write_text(f"// {uuid.uuid4()}\n{SOURCE}")
                rounds.append(
                    (seconds(partial(subprocess.run, clang + only, check=True)), seconds(ours), seconds(ours))
                )
            uncached = statistics.median(first / bare for bare, first, _ in rounds)
            cached = statistics.median(bare / second for bare, _, second in rounds)
            bare = statistics.median(row[0] for row in rounds)
            print(f"{label}: clang {bare:.2f} s; uncached {uncached:.2f}x of that; cached {cached:.0f}x faster")


if __name__ == "__main__":
    main()
