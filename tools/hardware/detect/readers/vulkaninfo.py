"""`vulkaninfo`, with or without `--summary`."""

from wavesmith.tools.hardware.detect.device import VENDORS, Gpu, Kind
from wavesmith.tools.hardware.detect.readers import fields

_KINDS: dict[str, Kind] = {"DISCRETE_GPU": "discrete", "INTEGRATED_GPU": "integrated", "CPU": "cpu"}


def read(report: str) -> list[Gpu]:
    return [
        Gpu(
            name=device["devicename"],
            vendor=VENDORS.get(fields.integer(device.get("vendorid")) or 0, "other"),
            arch=fields.gfx(device["devicename"].lower()),
            kind=_KINDS.get(device.get("devicetype", "").removeprefix("PHYSICAL_DEVICE_TYPE_"), "unknown"),
            pci_id=fields.integer(device.get("deviceid")),
        )
        for device in fields.blocks(report, r"GPU\d+:", r"(\w+)\s*=(.*)")
        if "devicename" in device
    ]
