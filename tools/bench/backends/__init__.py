"""One module for each way to run a workload. Each has `plan(workload, folder)`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from wavesmith.tools.bench.backends.plan import Plan
    from wavesmith.tools.bench.workload import Workload

Name = Literal["command", "cpp", "hip", "cuda", "torch", "triton", "opencl", "vulkan"]
BY_SUFFIX: dict[str, Name] = {".c": "cpp", ".cc": "cpp", ".cpp": "cpp", ".cxx": "cpp", ".hip": "hip", ".cu": "cuda"}
BY_SUFFIX |= {".py": "torch", ".cl": "opencl", ".comp": "vulkan", ".glsl": "vulkan", ".spv": "vulkan"}


def name_for(workload: "Workload") -> str:
    """HIP and CUDA source both run on either maker's GPU, so the one that is present decides."""
    from wavesmith.tools.base import text
    from wavesmith.tools.bench.backends import gpus

    if workload.backend or not workload.source:
        return {"triton": "torch"}.get(workload.backend or "", workload.backend or "command")
    name = BY_SUFFIX.get(workload.source.suffix.lower(), "command")
    if name == "cpp" and "__global__" in (source := text.read_text(workload.source)):
        name = "hip" if "hip/" in source else "cuda"
    if name in ("hip", "cuda") and not gpus.choose(workload.device, "AMD" if name == "hip" else "NVIDIA"):
        other = gpus.choose(workload.device, "AMD", "NVIDIA")
        return name if not other else "hip" if other.vendor == "AMD" else "cuda"
    return "command" if name == "torch" and not workload.kernel else name


def plan_for(workload: "Workload", folder: Path) -> "Plan":
    made: Plan = importlib.import_module(f"{__name__}.{name_for(workload)}").plan(workload, folder)
    made.env |= workload.env
    return made
