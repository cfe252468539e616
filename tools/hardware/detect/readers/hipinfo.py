"""`hipInfo`, the only AMD probe on Windows."""

from wavesmith.tools.hardware.detect.device import Gpu, Kind
from wavesmith.tools.hardware.detect.readers import fields

_KINDS: dict[str | None, Kind] = {"0": "discrete", "1": "integrated"}


def read(report: str) -> list[Gpu]:
    devices = fields.blocks(report, r"device#\s|Name:")
    return [_gpu(device) for device in devices if device.keys() & {"gcnarchname", "multiprocessorcount"}]


def _gpu(device: dict[str, str]) -> Gpu:
    processors, wave_size = fields.integer(device.get("multiprocessorcount")), fields.integer(device.get("warpsize"))
    arch, name = fields.gfx(device.get("gcnarchname")), device.get("name", "")
    vendor = "NVIDIA" if "NVIDIA" in name else "AMD"
    counts_wgps = len(arch) == len("gfx1100") if arch else wave_size == 32 and vendor == "AMD"
    bus = fields.integer(device.get("pcibusid"))
    return Gpu(
        name=name,
        vendor=vendor,
        arch=arch,
        compute_units=processors and processors * (2 if counts_wgps else 1),
        wave_size=wave_size,
        kind=_KINDS.get(device.get("isintegrated"), "unknown"),
        memory_gib=fields.gibibytes(device.get("totalglobalmem")),
        pci_address=fields.pci_location(bus and bus << 8 | (fields.integer(device.get("pcideviceid")) or 0) << 3),
    )
