"""Nsight Systems' SQLite export."""

import re

import numpy as np

from wavesmith.tools.trace.events import Detail, Device, Kind, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.readers import columns

_KERNELS = """
SELECT K.start, K."end", deviceId, streamId, correlationId, S.value AS name, (globalPid >> 24) & 0xFFFFFF AS pid,
    registersPerThread, staticSharedMemory + dynamicSharedMemory AS lds_size,
    blockX * blockY * blockZ AS workgroup_size, gridX * gridY * gridZ * blockX * blockY * blockZ AS grid_size
FROM CUPTI_ACTIVITY_KIND_KERNEL K LEFT JOIN StringIds S ON S.id = demangledName
"""
_TRANSFERS = "SELECT *, (globalPid >> 24) & 0xFFFFFF AS pid FROM CUPTI_ACTIVITY_KIND_{}"
_THREAD = "(globalTid >> 24) & 0xFFFFFF AS pid, globalTid & 0xFFFFFF AS tid"
_CALLS = f"""
SELECT start, "end", correlationId, value AS name, {_THREAD}
FROM CUPTI_ACTIVITY_KIND_RUNTIME LEFT JOIN StringIds S ON S.id = nameId
"""
_RANGES = f"""
SELECT start, "end", coalesce(text, value) AS name, {_THREAD}
FROM NVTX_EVENTS LEFT JOIN StringIds S ON S.id = textId WHERE "end" IS NOT NULL
"""
_DIRECTIONS = {1: "HtoD", 2: "DtoH", 8: "DtoD", 9: "HtoH", 10: "PtoP"}
_PAGEABLE = 0
# As `torch.autograd.profiler.emit_nvtx` labels a range.
_SUFFIXES = re.compile(r", (?:seq|op_id|sizes|input_op_ids) = .*", re.DOTALL)
_SIZES = re.compile(r", sizes = (\[[\[\]\d, ]*\])")


def recognises(database: Database) -> bool:
    return database.has("StringIds")


def read(database: Database, trace: Trace) -> None:
    trace.whole_run = True
    for table in database.tables(_KERNELS, "CUPTI_ACTIVITY_KIND_KERNEL"):
        columns.add(trace, table, Kind.KERNEL, table.texts("name"), process=table.ids("pid"))
    for table in database.tables(_TRANSFERS.format("MEMCPY"), "CUPTI_ACTIVITY_KIND_MEMCPY"):
        pageable = (table.ids("srckind", default=1) == _PAGEABLE) | (table.ids("dstkind", default=1) == _PAGEABLE)
        names = [
            f"Memcpy {_DIRECTIONS.get(kind, 'other')}{' (Pageable)' * paged}"
            for kind, paged in zip(table.ids("copykind").tolist(), pageable.tolist(), strict=True)
        ]
        columns.add(trace, table, Kind.COPY, names, process=table.ids("pid"))
    for table in database.tables(_TRANSFERS.format("MEMSET"), "CUPTI_ACTIVITY_KIND_MEMSET"):
        columns.add(trace, table, Kind.FILL, ["Memset"] * len(table), process=table.ids("pid"))
    for table in database.tables(_CALLS, "CUPTI_ACTIVITY_KIND_RUNTIME"):
        names = [re.sub(r"_v\d{4,}$", "", name) for name in table.texts("name")]
        columns.add(trace, table, Kind.API, names, process=table.ids("pid"))
    for table in database.tables(_RANGES, "NVTX_EVENTS"):
        labels = table.texts("name")
        names = [_SUFFIXES.sub("", label) for label in labels]
        shapes = trace.pools.details.codes(
            Detail(dims=match[1] if match else None) for match in map(_SIZES.search, labels)
        )
        kinds = np.asarray(columns.range_kinds(names))
        columns.add(trace, table, kinds, names, process=table.ids("pid"), detail=shapes)
    for table in database.tables("SELECT * FROM TARGET_INFO_GPU", "TARGET_INFO_GPU"):
        facts = map(table.counts, ("computemajor", "computeminor", "smcount", "totalmemory"))
        for number, name, major, minor, units, memory in zip(
            table.ids("cudevice", "id").tolist(), table.texts("name"), *facts, strict=True
        ):
            trace.devices[number] = Device(name, f"sm_{major}{minor}" if major else None, units, memory)
