"""HIP on AMD GPUs. CUDA source is ported first."""

import os
import re
from dataclasses import replace
from pathlib import Path

from wavesmith.tools.base import text
from wavesmith.tools.bench.backends import device_code, gpus
from wavesmith.tools.bench.backends.plan import Plan
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.port.cached import as_hip
from wavesmith.tools.toolchain import rocm

_LIBRARIES = ("hipblas", "hipblaslt", "rocblas", "hiprand", "hipfft", "hipsparse", "hipsolver")


def plan(workload: Workload, folder: Path) -> Plan:
    assert workload.source
    ported = as_hip(workload.source)
    made, unit = device_code.plan(replace(workload, source=ported), folder)
    gpu, installed = gpus.assign(made, workload, "AMD"), rocm.find()
    made.compiler = workload.compiler or (str(installed.clang) if installed else "amdclang++")
    command = [made.compiler, *(installed.hip_flags() if installed else []), "-O3", "-std=c++17", "--hip-link"]
    command += [
        f"--offload-arch={_target(workload, gpu.arch if gpu else None)}",
        "-iquote",
        str(workload.source.parent),
    ]
    command += ["-include", "hip/hip_runtime.h", "-x", "hip", str(unit), "-x", "none", *workload.compiler_words]
    source = text.read_text(ported)
    command += [f"-l{name}" for name in _LIBRARIES if re.search(rf"include\s*[<\"][\w/]*{name}\.h", source)]
    if installed:
        command += [f"-L{installed.root / 'lib'}", f"-Wl,-rpath,{installed.root / 'lib'}"]
    made.build = [[*command, "-o", str(folder / "program")]]
    if not (made.obstacle or installed):
        made.obstacle = "Running HIP needs ROCm's runtime, and no ROCm was found. Install it, or set ROCM_PATH."
    return made


def _target(workload: Workload, arch: str | None) -> str:
    """An overridden GPU loads only the code of the target that it poses as."""
    override = (os.environ | workload.env).get("HSA_OVERRIDE_GFX_VERSION", "")
    if version := re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", override):
        return f"gfx{version[1]}{int(version[2]):x}{int(version[3]):x}"
    return arch or "gfx942"
