"""Devices that other programs mention: profilers' agent tables, llama.cpp's start-up, a bare list of targets."""

import csv
import re

from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import fields, kfd

_LLAMA = re.compile(r"Device \d+: (.+), (gfx\w+)\S* \(0x\w+\),.*Wave Size: (\d\d)(?:, VRAM: (\d+ MiB))?")


def read(report: str) -> list[Gpu]:
    return _profiler_table(report) or _llama_cpp(report) or _bare_targets(report)


def _profiler_table(report: str) -> list[Gpu]:
    header = re.search(r'(?im)^.{0,4000}[,;\t][ "]*(?:gfx.target.version|cu.per.gpu)[ "]*[,;\t]', report)
    if not header:
        return []
    lines = (line[:10_000] for line in report[header.start() :].split("\n"))
    gpus = []
    for row in csv.DictReader(lines, delimiter=max(",;\t", key=header[0].count), skipinitialspace=True):
        agent = {key.strip().lower().replace(" ", "_"): str(value) for key, value in row.items() if key}
        if agent.get("agent_type", "GPU").strip() != "GPU":
            continue
        if gpu := kfd.from_properties(agent):
            gpu.name = agent.get("product_name", "")
            gpus.append(gpu)
        elif arch := fields.gfx(agent.get("gpu_arch")):
            units, wave_size = fields.integer(agent.get("cu_per_gpu")), fields.integer(agent.get("wave_size"))
            name = agent.get("gpu_model", "").split("_")[0]
            gpus.append(Gpu(name=name, arch=arch, compute_units=units, wave_size=wave_size))
    return gpus


def _llama_cpp(report: str) -> list[Gpu]:
    # A log of several runs repeats its devices.
    found = {line[0]: line for line in _LLAMA.finditer(report)}.values()
    return [Gpu(name=at[1], arch=at[2], wave_size=int(at[3]), memory_gib=fields.gibibytes(at[4])) for at in found]


def _bare_targets(report: str) -> list[Gpu]:
    """`rocm_agent_enumerator` and `amdgpu-arch` print one per device; rocBLAS names the one that it lacks."""
    listed = re.findall(r"^[ \t]*(gfx\w+)(?::\S+)?[ \t]*$", report, re.MULTILINE)
    names = listed or dict.fromkeys(re.findall(r"for GPU arch : (gfx\w+)", report))
    return [Gpu(arch=arch) for name in names if (arch := fields.gfx(name))]
