"""A device as the probes describe it."""

from typing import Literal

from pydantic import Field

from wavesmith.tools.base.results import Result

VENDORS = {0x1002: "AMD", 0x10DE: "NVIDIA", 0x8086: "Intel", 0x106B: "Apple"}
Kind = Literal["discrete", "integrated", "cpu", "unknown"]


class Gpu(Result):
    """`None` is unknown. `inferred` names the fields that come from Wavesmith's tables instead of a probe."""

    name: str = ""
    vendor: str = "AMD"
    arch: str | None = None
    compute_units: int | None = None
    wave_size: int | None = None
    kind: Kind = "unknown"
    product: str | None = None
    memory_gib: float | None = None
    partition: str | None = None
    pci_address: str | None = None
    visible: bool = True
    runtime_index: int | None = None
    probes: list[str] = Field(default_factory=list)
    inferred: list[str] = Field(default_factory=list)

    pci_id: int | None = Field(default=None, exclude=True)
    uuid: str | None = Field(default=None, exclude=True)
