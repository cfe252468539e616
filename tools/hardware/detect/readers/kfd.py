"""The kernel driver's topology: one `properties` file per node."""

import contextlib
import re
from pathlib import Path

from wavesmith.tools.base import paths, text
from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import fields

TOPOLOGY = Path("/sys/devices/virtual/kfd/kfd/topology")
_PROPERTY = r"(?:\S*:)?(\w+)\s+(\d+)$"


def read(report: str) -> list[Gpu]:
    """Nodes printed one after another, with `cat` or `grep`."""
    nodes = fields.blocks(report, r"(?:\S*:)?cpu_cores_count\b", _PROPERTY)
    return [gpu for node in nodes if (gpu := from_properties(node))]


def read_folder(folder: Path, *, confined: bool) -> list[Gpu]:
    """`folder` is a node, or up to three levels above the nodes."""
    files = (file for depth in range(4) for file in folder.glob("*/" * depth + "properties"))
    nodes = [file.parent for file in files if file.parent.parent.name not in ("mem_banks", "caches", "io_links")]
    gpus = []
    for node in sorted(nodes, key=lambda node: fields.integer(node.name) or 0):
        # A container may not open the nodes of devices that it was not given.
        with contextlib.suppress(OSError):
            own, *banks = (
                text.read_text(paths.existing(file, "file") if confined else file)
                for file in (node / "properties", *node.glob("mem_banks/*/properties"))
            )
            for gpu in read(own):
                sizes = re.findall(r"size_in_bytes (\d{1,20})", "\n".join(banks))
                gpu.memory_gib = fields.gibibytes(str(sum(map(int, sizes)))) or gpu.memory_gib
                gpus.append(gpu)
    return gpus


def from_properties(node: dict[str, str]) -> Gpu | None:
    number = {key: fields.integer(value) for key, value in node.items()}
    simds, per_cu, version = (number.get(key) for key in ("simd_count", "simd_per_cu", "gfx_target_version"))
    if not (simds or version):
        return None
    return Gpu(
        arch=f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None,
        compute_units=simds // per_cu if simds and per_cu else None,
        wave_size=number.get("wave_front_size"),
        kind="integrated" if number.get("cpu_cores_count") else "unknown",
        memory_gib=fields.gibibytes(node.get("local_mem_size")),
        pci_address=fields.pci_location(number.get("location_id"), number.get("domain")),
        pci_id=number.get("device_id"),
        uuid=f"GPU-{unique:016x}" if (unique := number.get("unique_id")) else None,
    )
