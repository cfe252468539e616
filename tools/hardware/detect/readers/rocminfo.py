"""`rocminfo`, whole, cut short, or passed through grep."""

import re

from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import fields

_AGENT = r"Agent \d+|Name:(?![ \t]*amdgcn)"
_KEYS_OF_OTHER_PROBES = {"pcibusid", "gcnarchname", "multiprocessorcount", "device opencl c version"}


def read(report: str) -> list[Gpu]:
    # The instruction sets are listed under the same key as the agent's name.
    report = re.sub(r"Name:(?=[ \t]*amdgcn)", "ISA name:", report)
    return [gpu for agent in fields.blocks(report, _AGENT) if (gpu := _gpu(agent))]


def cpu_name(report: str) -> str | None:
    agents = (agent for agent in fields.blocks(report, _AGENT) if agent.get("device type") == "CPU")
    return next((fields.first(agent, "marketing name", "name") for agent in agents), None)


def _gpu(agent: dict[str, str]) -> Gpu | None:
    arch = fields.gfx(agent.get("name")) or fields.gfx(agent.get("isa name"))
    is_gpu = agent.get("device type", "GPU") == "GPU" and (arch or "wavefront size" in agent)
    if not is_gpu or _KEYS_OF_OTHER_PROBES & agent.keys():
        return None
    return Gpu(
        name=agent.get("marketing name", ""),
        arch=arch,
        compute_units=fields.integer(agent.get("compute unit")),
        wave_size=fields.integer(agent.get("wavefront size")),
        kind="integrated" if "APU" in agent.get("memory properties", "") else "unknown",
        memory_gib=fields.gibibytes(agent.get("size")) if "GLOBAL" in agent.get("segment", "") else None,
        pci_address=fields.pci_location(fields.integer(agent.get("bdfid"))),
        pci_id=fields.integer(agent.get("chip id")),
        uuid=agent.get("uuid"),
    )
