"""`clinfo`: the build that distributions ship, and the one in ROCm."""

from wavesmith.tools.hardware.detect.device import VENDORS, Gpu
from wavesmith.tools.hardware.detect.readers import fields


def read(report: str) -> list[Gpu]:
    common = fields.blocks(report, r"Device Name {2}", r"(\S+(?: \S+)*) {2,}(.*)")
    from_rocm = fields.blocks(report, r"Device Type:\s+CL_")
    return [_gpu(device) for device in (*common, *from_rocm) if "max compute units" in device]


def _gpu(device: dict[str, str]) -> Gpu:
    name = fields.first(device, "device name", "name")
    arch, units = fields.gfx(name), fields.integer(device["max compute units"])
    vendor = fields.integer(fields.first(device, "device vendor id", "vendor id").replace("1002h", "0x1002"))
    # AMD's own runtime, which names a device by its target, counts WGPs on RDNA.
    counts_wgps = name.startswith("gfx1")
    return Gpu(
        name=fields.first(device, "device board name (amd)", "board name") or name,
        vendor=VENDORS.get(vendor or 0, "other"),
        arch=arch,
        compute_units=units and units * (2 if counts_wgps else 1),
        kind="unknown" if "GPU" in device.get("device type", "GPU") else "cpu",
        memory_gib=fields.gibibytes(device.get("global memory size")),
    )
