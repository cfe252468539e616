"""The rocpd database, rocprofv3's default since ROCm 7. Its tables carry a suffix per run, so the views are read."""

import json

import numpy as np

from wavesmith.tools.trace.events import Device, Grain, Kind, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.files.table import NANOSECONDS
from wavesmith.tools.trace.readers import columns

_SYMBOLS = "rocpd_info_kernel_symbol"


def recognises(database: Database) -> bool:
    return any(map(database.has, ("kernels", "rocpd_kernel_dispatch", "top_kernels", "counters_collection")))


def read(database: Database, trace: Trace) -> None:
    if dispatches := next(filter(database.has, ("kernels", "rocpd_kernel_dispatch")), None):
        for table in database.tables(_with_symbols(database, dispatches)):
            columns.add_kernels(trace, table, process=table.ids("pid"))
    elif not database.has("counters_collection"):
        trace.grain = Grain.SUMMED
        for table in database.tables("SELECT * FROM top_kernels"):
            time = table.numbers("totalduration") * NANOSECONDS["us"]
            trace.add(Kind.KERNEL, table.texts("name"), duration=time, calls=table.ids("totalcalls", default=1))
    for table in database.tables("SELECT * FROM memory_copies", "memory_copies"):
        names = table.texts("name")
        inbound = ["HOST_TO_" in name for name in names]
        device = np.where(inbound, table.ids("dstagentabsindex"), table.ids("srcagentabsindex"))
        columns.add(trace, table, Kind.COPY, names, device=device, process=table.ids("pid"))
    for table in database.tables("SELECT * FROM regions", "regions"):
        marker = ["MARKER" in category for category in table.texts("category")]
        rows = zip(marker, table.texts("name"), table.texts("extdata"), strict=True)
        names = [_fields(extra).get("message") or name if is_marker else name for is_marker, name, extra in rows]
        kinds = np.where(marker, columns.range_kinds(names), Kind.API)
        columns.add(trace, table, kinds, names, process=table.ids("pid"))
    counters = database.tables("SELECT * FROM counters_collection", "counters_collection")
    columns.read_counter_rows(counters, trace, as_kernels=not dispatches)
    kind = database.column("rocpd_info_agent", "type", absent="'GPU'")
    for table in database.tables(f"SELECT * FROM rocpd_info_agent WHERE {kind} = 'GPU'", "rocpd_info_agent"):
        facts = (table.texts("productname"), table.texts("name"), table.texts("extdata"))
        for number, name, arch, extra in zip(table.ids("absoluteindex", "id").tolist(), *facts, strict=True):
            units = _fields(extra).get("cu_count", "")
            trace.devices[number] = Device(name, arch, int(units) if units.isdecimal() else None)


def _with_symbols(database: Database, dispatches: str) -> str:
    """The table beneath `kernels` has no names, and older versions of that view have no registers."""
    if not (database.has_column(dispatches, "kernel_id") and database.has_column(_SYMBOLS, "id")):
        return f"SELECT * FROM {dispatches}"
    name = database.column(_SYMBOLS, "display_name", "kernel_name")
    added = [] if database.has_column(dispatches, "name") else [f"{name} AS name"]
    registers = ("arch_vgpr_count", "accum_vgpr_count", "sgpr_count")
    added += [f"S.{column}" for column in registers if database.has_column(_SYMBOLS, column)]
    of_one_run = " AND S.guid = K.guid" * all(database.has_column(one, "guid") for one in (dispatches, _SYMBOLS))
    joined = f"{dispatches} K LEFT JOIN {_SYMBOLS} S ON S.id = K.kernel_id{of_one_run}"
    return f"SELECT {', '.join(['K.*', *added])} FROM {joined}"


def _fields(extra: str) -> dict[str, str]:
    try:
        return {key: str(value) for key, value in json.loads(extra).items()}
    except (ValueError, AttributeError):
        return {}
