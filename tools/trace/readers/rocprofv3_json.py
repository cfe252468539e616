"""rocprofv3's results.json. Its records refer by number to tables that may come before or after them."""

import re
from collections import defaultdict
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from wavesmith.tools.trace.events import NONE, Detail, Device, Grain, Kind, Pool, Trace
from wavesmith.tools.trace.files.json_stream import JsonStream
from wavesmith.tools.trace.readers import columns

_ARRAYS = re.compile(
    rb'"(agents|counters|buffer_records|kernel_symbols|counter_collection|kernel_dispatch|memory_copy|hip_api'
    rb'|marker_api)"\s*:\s*\['
)
_END = re.compile(rb"\]\s*\}\s*$")
_GPU_AGENT = 2


class _Handle(msgspec.Struct, frozen=True, gc=False):
    handle: int = 0
    internal: int = NONE


class _Size(msgspec.Struct, frozen=True, gc=False):
    x: int = 1
    y: int = 1
    z: int = 1


class _Launch(msgspec.Struct, frozen=True, gc=False):
    agent_id: _Handle = _Handle()
    kernel_id: int = 0
    private_segment_size: int | None = None
    group_segment_size: int | None = None
    workgroup_size: _Size = _Size()
    grid_size: _Size = _Size()


class _Record(msgspec.Struct, gc=False):
    start_timestamp: int = 0
    end_timestamp: int = 0
    kind: int = 0
    operation: int = 0
    thread_id: int = 0
    correlation_id: _Handle = _Handle()
    stream_id: _Handle = _Handle()
    dispatch_info: _Launch = _Launch()
    src_agent_id: _Handle = _Handle()
    dst_agent_id: _Handle = _Handle()
    bytes: int | None = None
    # The text of a marker, listed under the same key as the markers themselves.
    key: int | None = None
    value: str = ""


class _Sample(msgspec.Struct, gc=False):
    counter_id: _Handle
    value: float


class _Collection(msgspec.Struct):
    dispatch_data: _Record
    records: list[_Sample]


class _Symbol(msgspec.Struct, gc=False):
    kernel_id: int = 0
    kernel_name: str = ""
    formatted_kernel_name: str = ""
    arch_vgpr_count: int | None = None
    accum_vgpr_count: int | None = None
    sgpr_count: int | None = None


def recognises(head: str) -> bool:
    return '"rocprofiler-sdk-tool"' in head


def read(stream: JsonStream, trace: Trace) -> None:
    process = _Process(trace, 0)
    while match := stream.seek(_ARRAYS):
        if match[1] == b"agents" and process.agents:
            process.finish()
            process = _Process(trace, process.number + 1)
        process.take(match[1].decode(), stream)
    process.finish()
    stream.expect_end(_END)


class _Process:
    def __init__(self, trace: Trace, number: int) -> None:
        self.number = number
        self.agents: dict[int, dict[str, Any]] = {}
        self._trace = trace
        self._symbols: dict[int, _Symbol] = {}
        self._counters: dict[int, str] = {}
        self._operations: list[list[str]] = []
        self._marks: dict[int, str] = {}
        self._samples: list[tuple[int, int, int, float, float]] = []
        self._subjects: Pool[Any] = Pool()
        self._rows: defaultdict[str, list[Any]] = defaultdict(list)

    def take(self, key: str, stream: JsonStream) -> None:
        if key == "kernel_symbols":
            self._symbols |= {one.kernel_id: one for batch in stream.batches(_Symbol) for one in batch}
        elif key == "counter_collection":
            for collections in stream.batches(_Collection):
                self._keep(key, [one.dispatch_data for one in collections])
                for one in collections:
                    data, dispatch = one.dispatch_data, len(self._samples)
                    kernel, time = data.dispatch_info.kernel_id, data.end_timestamp - data.start_timestamp
                    self._samples += [(kernel, row.counter_id.handle, dispatch, row.value, time) for row in one.records]
        elif key in ("agents", "counters", "buffer_records"):
            self._learn(key, [one for batch in stream.batches(dict[str, Any]) for one in batch])
        else:
            for records in stream.batches(_Record):
                self._marks |= {one.key: one.value for one in records if one.key is not None}
                self._keep(key, [one for one in records if one.key is None])

    def _learn(self, key: str, entries: list[dict[str, Any]]) -> None:
        by_handle = {one["id"].get("handle"): one for one in entries if isinstance(one.get("id"), dict)}
        if key == "agents":
            self.agents = by_handle
        elif key == "counters":
            self._counters |= {handle: str(one.get("name")) for handle, one in by_handle.items()}
        else:
            self._operations = [one.get("operations", []) for one in entries]

    def _keep(self, key: str, records: list[_Record]) -> None:
        """As numbers, with what many records share numbered once."""
        on_host = key.endswith("_api")
        rows = [
            (
                self._subjects[
                    one.dispatch_info, one.kind, one.operation, one.src_agent_id, one.dst_agent_id, one.bytes
                ],
                one.start_timestamp % 2**63,
                one.end_timestamp % 2**63,
                (one.thread_id if on_host else one.stream_id.handle) % 2**63,
                min(one.correlation_id.internal, 2**62),
            )
            for one in records
        ]
        if rows:
            self._rows[key].append(np.array(rows, np.int64))

    def finish(self) -> None:
        if "kernel_dispatch" in self._rows:
            self._rows.pop("counter_collection", None)
        subjects = list(self._subjects)
        for key, batches in self._rows.items():
            subject, start, end, lane, correlation = np.concatenate(batches).T
            distinct, inverse = np.unique(subject, return_inverse=True)
            described = (self._describe(key, *subjects[code]) for code in distinct)
            names, device, detail = (np.array(one, object)[inverse] for one in zip(*described, strict=True))
            kind: Any = {"memory_copy": Kind.COPY, "hip_api": Kind.API}.get(key, Kind.KERNEL)
            if key == "marker_api":
                names = np.array([self._marks.get(*pair) for pair in zip(correlation, names, strict=True)], object)
                kind = columns.range_kinds(names.tolist())
            found = {"start": start, "duration": end - start, "lane": lane, "correlation": correlation}
            self._trace.add(kind, names.tolist(), process=self.number, device=device, detail=detail, **found)
        for handle, agent in self.agents.items():
            if agent.get("type") == _GPU_AGENT and isinstance(units := agent.get("cu_count"), int):
                described_as = Device(str(agent.get("product_name", "")), str(agent.get("name")), units)
                self._trace.devices[self._device(_Handle(handle))] = described_as
        if self._samples:
            samples = pd.DataFrame(self._samples, columns=["kernel", "counter", "dispatch", "value", "duration"])
            samples["kernel"] = samples.kernel.map(self._kernel_name)
            samples["counter"] = samples.counter.map(self._counters)
            self._trace.counters += columns.counter_totals([samples])
            self._trace.grain = Grain.SERIALISED

    def _describe(
        self, key: str, launch: _Launch, kind: int, operation: int, source: _Handle, target: _Handle, size: int | None
    ) -> tuple[str, int, int]:
        """A name, a device and a detail."""
        details = self._trace.pools.details
        if key in ("kernel_dispatch", "counter_collection"):
            symbol, grid, block = (
                self._symbols.get(launch.kernel_id, _Symbol()),
                launch.grid_size,
                launch.workgroup_size,
            )
            threads = block.x * block.y * block.z
            detail = Detail(
                workgroups=-(-grid.x * grid.y * grid.z // threads) if threads else None,
                workgroup_size=threads,
                vgprs=symbol.arch_vgpr_count,
                agprs=symbol.accum_vgpr_count,
                sgprs=symbol.sgpr_count,
                lds_bytes=launch.group_segment_size,
                scratch_bytes=launch.private_segment_size,
            )
            return self._kernel_name(launch.kernel_id), self._device(launch.agent_id), details[detail]
        known = self._operations[kind] if 0 <= kind < len(self._operations) else []
        name = known[operation] if 0 <= operation < len(known) else f"{key} {operation}"
        return name, self._device(target if "HOST_TO_" in name else source), details[Detail(bytes=size)]

    def _kernel_name(self, number: int) -> str:
        symbol = self._symbols.get(number, _Symbol())
        return symbol.formatted_kernel_name or symbol.kernel_name or f"kernel {number}"

    def _device(self, agent: _Handle) -> int:
        number = self.agents.get(agent.handle, {}).get("logical_node_id")
        return (number if isinstance(number, int) else agent.handle) % 2**31
