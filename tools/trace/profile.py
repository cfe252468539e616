"""A profile, read and linked: all that the analyses need, and small enough to cache."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from wavesmith.tools.trace.events import Counter, Detail, Device
from wavesmith.tools.trace.names import Label

NAME_COLUMNS = ("name", "operator_name", "collective_name", "step_name", "source", "blocker", "doing", "doing_in")
DETAIL_COLUMNS = ("detail", "operator_detail", "collective_detail")
ID_COLUMNS = ("operator", "step", "replay")
OTHER_COLUMNS = ("kind", "start", "end", "duration", "calls", "run", "device", "lane", "launch_start", "gap", "cause")


class Place(msgspec.Struct):
    """One device of one run."""

    label: str
    number: int
    rank: int | None
    world_size: int | None
    device: Device


class About(msgspec.Struct):
    formats: list[str]
    host_events: int
    serialised: bool
    warnings: list[str]
    names: list[str]
    labels: dict[int, Label]
    details: list[Detail]
    places: list[Place]
    counters: list[Counter]
    host_calls: list[tuple[str, int, float]]
    """Name, calls and nanoseconds."""
    frames: dict[str, list[list[float | None]]]
    """For each swap chain, the nanoseconds of every frame: whole, on the GPU and on the CPU."""


@dataclass
class Profile:
    gpu: pd.DataFrame
    """GPU work by device and start, in nanoseconds from the first; NaN where unknown.

    `NAME_COLUMNS` index `about.names` and `DETAIL_COLUMNS` `about.details`, where 0 is none. `ID_COLUMNS` number the
    operator call, step and graph replay that the work belongs to. `device` indexes `about.places`.
    """
    about: About

    def save(self, folder: Path) -> None:
        np.savez(folder / "gpu.npz", **{name: column.to_numpy() for name, column in self.gpu.items()})
        (folder / "about.json").write_bytes(msgspec.json.encode(self.about))

    @classmethod
    def open(cls, folder: Path) -> "Profile":
        with np.load(folder / "gpu.npz") as columns:
            gpu = pd.DataFrame(dict(columns))
        return cls(gpu, msgspec.json.decode((folder / "about.json").read_bytes(), type=About))
