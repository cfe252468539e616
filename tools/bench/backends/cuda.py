"""CUDA on NVIDIA GPUs; and HIP source on them, through headers that rename it."""

import re
import shutil
from pathlib import Path

from wavesmith.tools.base import text
from wavesmith.tools.bench.backends import device_code, gpus, hip_on_cuda
from wavesmith.tools.bench.backends.plan import Plan
from wavesmith.tools.bench.workload import Workload

_LIBRARIES = ("blas", "rand", "fft", "sparse", "solver")


def nvcc() -> str | None:
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def plan(workload: Workload, folder: Path) -> Plan:
    assert workload.source
    made, unit = device_code.plan(workload, folder)
    gpu = gpus.assign(made, workload, "NVIDIA")
    source = text.read_text(workload.source)
    is_hip = workload.source.suffix == ".hip" or bool(re.search(r"include\s*[<\"]hip|\bhip[A-Z]", source))
    made.files |= {f"include/{name}": content for name, content in hip_on_cuda.headers().items()}
    made.compiler = workload.compiler or nvcc() or "nvcc"
    words = workload.compiler_words
    chosen = any(word.startswith(("-arch", "-gencode", "--gpu-arch", "--generate-code")) for word in words)
    command = [made.compiler, "-O3", "-std=c++17", *[f"-arch={gpu.arch if gpu else 'sm_90'}"] * (not chosen)]
    command += [f"-I{folder / 'include'}", *["-include", "hip/hip_runtime.h"] * is_hip, "-x", "cu", str(unit), *words]
    libraries = [f"-lcu{name}" for name in _LIBRARIES if re.search(rf"include\s*[<\"][\w/]*(cu|hip){name}", source)]
    made.build = [[*command, *libraries, "-o", str(folder / "program")]]
    if not (made.obstacle or shutil.which(made.compiler)):
        made.obstacle = f"{made.compiler} is not on PATH. Install the CUDA toolkit, or name it as compiler."
    return made
