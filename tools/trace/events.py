"""The event table that every reader fills."""

import enum
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from wavesmith.tools.base.errors import WavesmithError

Value = TypeVar("Value", bound=Hashable)
Array = NDArray[Any]

NO_TIME = np.iinfo(np.int64).min
NONE = -1
MOST_EVENTS = 50_000_000
COLUMNS: dict[str, tuple[type[np.generic], float]] = {
    "kind": (np.int8, 0),
    "name": (np.int32, 0),  # Into `Pools.names`.
    "start": (np.int64, NO_TIME),  # Nanoseconds, as is the duration.
    "duration": (np.float64, np.nan),
    "calls": (np.int64, 1),  # Over 1 where a row sums several.
    "process": (np.int32, 0),
    "device": (np.int32, 0),
    "lane": (np.int64, 0),  # A stream, or a host thread.
    "correlation": (np.int64, NONE),  # Shared by GPU work and the call that launched it.
    "external": (np.int64, NONE),  # Shared by GPU work and its operator or step.
    "detail": (np.int32, 0),  # Into `Pools.details`.
}


class Kind(enum.IntEnum):
    KERNEL = 0
    COPY = 1
    FILL = 2
    API = 3
    OPERATOR = 4
    RANGE = 5
    PYTHON = 6
    FRAME = 7
    FRAME_GPU = 8
    FRAME_CPU = 9


class Grain(enum.IntEnum):
    """How well a file shows the run. Where files of one run overlap, the lowest is used."""

    TRACED = 0
    SERIALISED = 1
    """Collecting counters runs one kernel at a time, so the gaps are the profiler's."""
    SUMMED = 2


class Detail(msgspec.Struct, frozen=True, omit_defaults=True):
    """What only some events have. Few are distinct, so events refer to them by number."""

    workgroups: int | None = None
    workgroup_size: int | None = None
    vgprs: int | None = None
    agprs: int | None = None
    sgprs: int | None = None
    lds_bytes: int | None = None
    scratch_bytes: int | None = None
    wave_size: int | None = None
    occupancy: float | None = None
    bytes: float | None = None
    flops: float | None = None
    dtype: str | None = None
    collective: str | None = None
    group: str | None = None
    group_size: int | None = None
    # An operator's arguments, each as a JSON list.
    dims: str | None = None
    types: str | None = None
    scalars: str | None = None
    strides: str | None = None


class Device(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str = ""
    arch: str | None = None
    compute_units: int | None = None
    memory_bytes: int | None = None


class Counter(msgspec.Struct, array_like=True):
    """One hardware counter of one kernel, summed over its dispatches."""

    kernel: str
    name: str
    total: float
    dispatches: int
    nanoseconds: float | None


class Pool(dict[Value, int], Generic[Value]):
    """Numbers each distinct value. The first is 0."""

    def __missing__(self, value: Value) -> int:
        self[value] = len(self)
        return self[value]

    def codes(self, values: Iterable[Value]) -> Array:
        return np.fromiter(map(self.__getitem__, values), np.int32)


@dataclass
class Pools:
    """Shared by the files of one profile, so that their tables can be joined as they are."""

    names: Pool[str] = field(default_factory=lambda: Pool({"": 0}))
    details: Pool[Detail] = field(default_factory=lambda: Pool({Detail(): 0}))


@dataclass
class Trace:
    """What one file holds."""

    path: Path
    pools: Pools
    format: str = ""
    time_unit: str | None = None
    """The caller's word on times whose unit the file does not state."""
    grain: Grain = Grain.TRACED
    whole_run: bool = False
    """No other file can be another part of the same recording."""
    foreign: bool = False
    """In no profiler's own format. Beside one that is, it is most likely a report made from it."""
    rank: int | None = None
    world_size: int | None = None
    epoch: int = 0
    """Added to each start to compare it with another file's."""
    devices: dict[int, Device] = field(default_factory=dict)
    """`NONE` describes every device that has no entry."""
    counters: list[Counter] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _batches: list[dict[str, Array]] = field(default_factory=list)
    _size: int = 0

    def add(self, kind: Kind | Array, names: Sequence[str], **columns: ArrayLike | None) -> None:
        """Append events. A column is an array, or one value for all."""
        self._size += len(names)
        if self._size > MOST_EVENTS:
            raise WavesmithError(f"{self.path} has over {MOST_EVENTS:,} events, the limit. Profile fewer steps.")
        given = {key: value for key, value in columns.items() if value is not None}
        given |= {"kind": kind, "name": self.pools.names.codes(names)}
        self._batches.append(
            {
                column: np.broadcast_to(np.asarray(given.get(column, default), dtype), len(names))
                for column, (dtype, default) in COLUMNS.items()
            }
        )

    def column(self, name: str) -> Array:
        return np.concatenate([np.empty(0, COLUMNS[name][0]), *(batch[name] for batch in self._batches)])

    def replace_column(self, name: str, values: Array) -> None:
        ends = np.cumsum([len(batch[name]) for batch in self._batches])
        for batch, part in zip(self._batches, np.split(values, ends), strict=False):
            batch[name] = part

    def take_events(self) -> pd.DataFrame:
        """The table. The batches are released, so that a large trace is held once."""
        events = pd.DataFrame({name: self.column(name) for name in COLUMNS}, copy=False)
        self._batches.clear()
        return events


def nanoseconds(values: Array, per_unit: float) -> Array:
    """Timestamps as integers. Whole and fraction are scaled apart: an epoch in nanoseconds overflows a double."""
    known = np.abs(values) < 9e18 / per_unit
    whole, fraction = np.divmod(np.where(known, values, 0), 1)
    scaled = whole.astype(np.int64) * int(per_unit) + np.rint(fraction * per_unit).astype(np.int64)
    return np.where(known, scaled, NO_TIME)


def elapsed(start: Array, end: Array) -> Array:
    return np.where((start == NO_TIME) | (end == NO_TIME), np.nan, end - start)
