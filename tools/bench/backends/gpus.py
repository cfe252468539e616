"""Choose the GPU for a HIP or CUDA program."""

import functools
import os

from wavesmith.tools.bench.backends.plan import Plan
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.hardware.detect import tool as detect
from wavesmith.tools.hardware.detect.device import Gpu

_VARIABLES = {"AMD": "HIP_VISIBLE_DEVICES", "NVIDIA": "CUDA_VISIBLE_DEVICES"}


@functools.cache
def present() -> list[Gpu]:
    """Discrete ones first."""
    return sorted(detect.compute_gpus(), key=lambda gpu: gpu.kind == "integrated")


def choose(device: str | None, *vendors: str) -> Gpu | None:
    """`device` is the runtime's index, or part of a name or target."""
    wanted = (device or "gpu").lower().removeprefix("cuda:")
    for gpu in (gpu for gpu in present() if gpu.vendor in vendors):
        if (
            wanted == str(gpu.runtime_index)
            if wanted.isdecimal() and len(wanted) < 3
            else wanted in f"gpu cuda {gpu.name} {gpu.arch}".lower()
        ):
            return gpu
    return None


def assign(plan: Plan, workload: Workload, *vendors: str) -> Gpu | None:
    """Makes the chosen GPU the only one that the program sees."""
    if not (gpu := choose(workload.device, *vendors)):
        found = ", ".join(f"{one.runtime_index}: {one.name}" for one in present()) or "none"
        asked = f" that matches {workload.device!r}" if workload.device else ""
        plan.obstacle = (
            f"There is no {' or '.join(vendors)} GPU{asked} here (GPUs: {found}), and nothing is timed on the CPU "
            "in its place. Without one, emulate and verify_kernel check results, and compile_hip gives resources."
        )
        return None
    variable, index = _VARIABLES[gpu.vendor], gpu.runtime_index or 0
    inherited = os.environ.get(variable) or os.environ.get("CUDA_VISIBLE_DEVICES")
    plan.env |= {variable: inherited.split(",")[index] if inherited else str(index), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    plan.device, plan.device_kind = gpu.name, "gpu"
    return gpu
