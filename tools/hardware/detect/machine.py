"""Run the probes that this machine has, and see which backends it can use."""

import os
import re
import shutil

from wavesmith.tools.base import executor, process, sandbox
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Result
from wavesmith.tools.hardware.detect import traps, visibility
from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import nvidia_smi
from wavesmith.tools.toolchain import managed, rocm, select

PROBE_SECONDS = 20.0
_ARGUMENTS = {
    "rocminfo": [],
    "hipInfo": [],
    "amd-smi": ["static", "--json"],
    "rocm-smi": ["--showid", "--showproductname", "--showbus", "--showmeminfo", "vram", "--json"],
    "nvidia-smi": [nvidia_smi.QUERY, "--format=csv"],
    "vulkaninfo": ["--summary"],
    "clinfo": [],
}


class Backend(Result):
    name: str
    usable: bool
    detail: str
    """What it is, or how to get it."""


def run_probes(*only: str) -> dict[str, process.Finished]:
    """Without the variables that hide or disguise devices, so that the real ones are seen."""
    folders = [os.environ.get("PATH", os.defpath), *(str(root / "bin") for root in rocm.roots())]
    programs = {
        name: path for name in only or _ARGUMENTS if (path := shutil.which(name, path=os.pathsep.join(folders)))
    }
    unset = dict.fromkeys(name for name in os.environ if name.startswith((traps.OVERRIDE, *visibility.VARIABLES)))

    def run(name: str) -> process.Finished:
        try:
            return process.run([programs[name], *_ARGUMENTS[name]], timeout=PROBE_SECONDS, env=unset)
        except WavesmithError as error:
            return process.Finished(exit_code=127, stdout="", stderr=str(error), seconds=0)

    return dict(zip(programs, executor.map_parallel(run, list(programs), label="Probing devices"), strict=True))


def rocblas_targets() -> set[str]:
    files = (file for root in rocm.roots() for file in root.glob("lib*/rocblas/library/*gfx*"))
    return {name for file in files for name in re.findall(r"gfx[0-9a-f]+", file.name)}


def backends(gpus: list[Gpu], sightings: dict[str, list[Gpu]]) -> list[Backend]:
    def backend(name: str, found: object, otherwise: str) -> Backend:
        return Backend(name=name, usable=bool(found), detail=str(found or otherwise))

    def names(probe: str) -> str:
        return ", ".join(device.name for device in sightings.get(probe, []))

    def usable(vendor: str) -> bool:
        return any(gpu.visible and gpu.vendor == vendor for gpu in gpus)

    toolchain, installed = select.present(), rocm.find()
    setup = managed.unsupported_reason() or "Installs itself on first use, or with `wavesmith setup`."
    bubblewrap = sandbox.isolation() == "bubblewrap" and "bubblewrap"
    return [
        backend("hip_compile", toolchain and toolchain.description, setup),
        backend("hip_run", usable("AMD") and installed and installed.description, "Needs an AMD GPU and ROCm."),
        backend("cuda_run", usable("NVIDIA") and shutil.which("nvcc"), "Needs an NVIDIA GPU, and nvcc on PATH."),
        backend("cpu", next(filter(None, map(shutil.which, ("c++", "g++", "clang++"))), None), "apt install g++"),
        backend("vulkan", names("vulkaninfo"), "apt install vulkan-tools mesa-vulkan-drivers"),
        backend("opencl", names("clinfo"), "apt install clinfo pocl-opencl-icd, or the GPU maker's runtime"),
        backend("sandbox", bubblewrap, "apt install bubblewrap, and allow user namespaces"),
    ]
