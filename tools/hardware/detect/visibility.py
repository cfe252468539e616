"""Apply the `*_VISIBLE_DEVICES` variables as the runtimes do."""

from collections.abc import Mapping

from wavesmith.tools.hardware.detect.device import Gpu

VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


def apply(gpus: list[Gpu], environment: Mapping[str, str]) -> None:
    """ROCR's list comes first, and HIP's indexes what is left. HIP obeys CUDA's where it has none of its own."""
    rocr, hip, cuda = (environment.get(name) for name in VARIABLES)
    for vendor, lists in (("AMD", (rocr, cuda if hip is None else hip)), ("NVIDIA", (cuda,))):
        remaining = own = [gpu for gpu in gpus if gpu.vendor == vendor]
        for listed in lists:
            remaining = remaining if listed is None else _select(remaining, listed)
        for gpu in own:
            gpu.runtime_index = next((index for index, other in enumerate(remaining) if other is gpu), None)
            gpu.visible = gpu.runtime_index is not None


def _select(gpus: list[Gpu], listed: str) -> list[Gpu]:
    """The first entry that names no device ends the list."""
    chosen: dict[int, Gpu] = {}
    for entry in (part.strip().lower() for part in listed.split(",")):
        if entry.startswith("mig-"):
            return [gpu for gpu in gpus if gpu.partition == "MIG"]
        for index, gpu in enumerate(gpus):
            if entry == str(index) or (entry.startswith("gpu-") and (gpu.uuid or "").lower().startswith(entry)):
                chosen[index] = gpu
                break
        else:
            break
    return list(chosen.values())
