"""Nsight Systems' SQLite export."""

import re
from collections.abc import Iterator

from wavesmith.tools.trace.events import Array, Detail, Device, Kind, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.files.table import Table
from wavesmith.tools.trace.readers import columns

_KERNELS, _GRAPHS = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_ID_BITS = 24
_DIRECTIONS = {1: "HtoD", 2: "DtoH", 8: "DtoD", 9: "HtoH", 10: "PtoP"}
_PAGEABLE = 0
# As `torch.autograd.profiler.emit_nvtx` labels a range.
_SUFFIXES = re.compile(r", (?:seq|op_id|sizes|input_op_ids) = .*", re.DOTALL)
_SIZES = re.compile(r", sizes = (\[[\[\]\d, ]*\])")


def recognises(database: Database) -> bool:
    return database.has("StringIds")


def read(database: Database, trace: Trace) -> None:
    trace.whole_run = True
    for table in _named(database, _KERNELS, "demangledName", "shortName"):
        columns.add(trace, table, Kind.KERNEL, table.texts("label"), detail=_launches(table, trace), **_ids(table))
    for table in _named(database, _GRAPHS):
        columns.add(trace, table, Kind.KERNEL, [f"CUDA graph {one}" for one in table.texts("graphid")], **_ids(table))
        trace.warnings.append(
            "Each graph replay counts as one kernel. For its kernels, give nsys --cuda-graph-trace=node."
        )
    for table in _named(database, "CUPTI_ACTIVITY_KIND_MEMCPY"):
        pageable = (table.ids("srckind", default=1) == _PAGEABLE) | (table.ids("dstkind", default=1) == _PAGEABLE)
        names = [
            f"Memcpy {_DIRECTIONS.get(kind, 'other')}{' (Pageable)' * paged}"
            for kind, paged in zip(table.ids("copykind").tolist(), pageable.tolist(), strict=True)
        ]
        columns.add(trace, table, Kind.COPY, names, **_ids(table))
    for table in _named(database, "CUPTI_ACTIVITY_KIND_MEMSET"):
        columns.add(trace, table, Kind.FILL, ["Memset"] * len(table), **_ids(table))
    for table in _named(database, "CUPTI_ACTIVITY_KIND_RUNTIME", "nameId"):
        names = [re.sub(r"_v\d{4,}$", "", name) for name in table.texts("label")]
        columns.add(trace, table, Kind.API, names, **_ids(table))
    for table in _named(database, "NVTX_EVENTS", "textId"):
        labels = [own or shared for own, shared in zip(table.texts("text"), table.texts("label"), strict=True)]
        names = [_SUFFIXES.sub("", label) for label in labels]
        shapes = trace.pools.details.codes(
            Detail(dims=match[1] if match else None) for match in map(_SIZES.search, labels)
        )
        columns.add(trace, table, columns.range_kinds(names), names, detail=shapes, **_ids(table))
    for table in database.tables("SELECT * FROM TARGET_INFO_GPU", "TARGET_INFO_GPU"):
        facts = map(table.counts, ("computemajor", "computeminor", "smcount", "totalmemory"))
        for number, name, major, minor, units, memory in zip(
            table.ids("cudevice", "id").tolist(), table.texts("name"), *facts, strict=True
        ):
            trace.devices[number] = Device(name, f"sm_{major}{minor}" if major else None, units, memory)


def _named(database: Database, table: str, *string_ids: str) -> Iterator[Table]:
    """Its spans, each with a `label`. Columns come and go between versions, so none but `end` is required."""
    labelled = f"LEFT JOIN StringIds S ON S.id = {database.column(table, *string_ids)}"
    return database.tables(f'SELECT T.*, S.value AS label FROM {table} T {labelled} WHERE T."end" IS NOT NULL', table)


def _ids(table: Table) -> dict[str, Array]:
    """A global id packs the process above the thread."""
    packed, mask = table.ids("globalpid", "globaltid"), (1 << _ID_BITS) - 1
    return {"process": packed >> _ID_BITS & mask} | ({"lane": packed & mask} if table.find("globaltid") else {})


def _launches(table: Table, trace: Trace) -> Array:
    facts = {
        "workgroups": columns.volume(table, "grid"),
        "workgroup_size": columns.volume(table, "block"),
        "vgprs": table.numbers("registersperthread"),
        "lds_bytes": table.numbers("staticsharedmemory") + table.numbers("dynamicsharedmemory"),
    }
    return columns.detail_codes(trace, facts)
