"""`nvidia-smi`: a CSV query with its header, `-q`, the default table, or `-L`."""

import re

from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import fields

QUERY = "--query-gpu=index,name,uuid,memory.total,compute_cap,pci.bus_id,mig.mode.current"
_TABLE_ROW = re.compile(
    r"^\| +\d+ +(?P<name>\S.{0,40}?) +(?:On|Off|WDDM|TCC) +\| +(?P<bus>[0-9A-Fa-f:.]+) .*\n"
    r"(?:.*/ *(?P<memory>\d+MiB) .*\n)?(?:.*?(?P<mig>Enabled))?",
    re.MULTILINE,
)


def read(report: str) -> list[Gpu]:
    entries = _query(report) or _long_form(report) or _table(report) or _list(report)
    return [_gpu(entry) for entry in entries]


def _query(report: str) -> list[dict[str, str]]:
    found = re.search(r"^((?:[\w. \[\]%]+, )*name(?:, [\w. \[\]%]+)+)\n((?:.+, .+\n?)+)", report, re.MULTILINE)
    if not found:
        return []
    header = [column.split(" [")[0] for column in found[1].split(", ")]
    rows = (row for line in found[2].splitlines() if len(row := line.strip().split(", ")) == len(header))
    return [dict(zip(header, row, strict=True)) for row in rows]


def _long_form(report: str) -> list[dict[str, str]]:
    report = re.sub(r"MIG Mode\n\s+Current", "mig.mode.current", report)
    report = re.sub(r"FB Memory Usage\n\s+Total", "memory.total", report)
    return [entry for entry in fields.blocks(report, r"GPU [0-9A-F]{4,8}:") if "product architecture" in entry]


def _table(report: str) -> list[dict[str, str]]:
    rows = (row.groupdict("") for row in _TABLE_ROW.finditer(report))
    return [
        {"name": row["name"], "bus id": row["bus"], "memory.total": row["memory"], "mig.mode.current": row["mig"]}
        for row in rows
    ]


def _list(report: str) -> list[dict[str, str]]:
    found = re.findall(r"^GPU \d+: (.+) \(UUID: (GPU-[\w-]+)\)(\s+MIG )?", report, re.MULTILINE)
    return [{"name": name, "uuid": uuid, "mig.mode.current": mig and "Enabled"} for name, uuid, mig in found]


def _gpu(entry: dict[str, str]) -> Gpu:
    capability, memory = fields.first(entry, "compute_cap"), entry.get("memory.total", "")
    return Gpu(
        name=fields.first(entry, "name", "product name"),
        vendor="NVIDIA",
        arch=f"sm_{capability.replace('.', '')}" if capability else None,
        wave_size=32,
        memory_gib=fields.gibibytes(memory + " MiB" if memory.isdigit() else memory),
        partition="MIG" if entry.get("mig.mode.current") == "Enabled" else None,
        pci_address=fields.pci_address(fields.first(entry, "pci.bus_id", "bus id")),
        uuid=fields.first(entry, "uuid", "gpu uuid") or None,
    )
