"""The rocpd database, rocprofv3's default since ROCm 7. Its tables carry a suffix per run, so the views are read."""

import json

import numpy as np

from wavesmith.tools.trace.events import Device, Kind, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.readers import columns


def recognises(database: Database) -> bool:
    return database.has("kernels") and not database.has("rocpd_op")


def read(database: Database, trace: Trace) -> None:
    # Older `kernels` views leave the registers in the symbol table.
    registers = "SELECT K.*, S.arch_vgpr_count AS vgpr_count, S.accum_vgpr_count, S.sgpr_count FROM kernels K"
    joined = f"{registers} LEFT JOIN rocpd_info_kernel_symbol S ON S.id = K.kernel_id AND S.guid = K.guid"
    complete = database.has_column("kernels", "vgpr_count") or not database.has("rocpd_info_kernel_symbol")
    for table in database.tables("SELECT * FROM kernels" if complete else joined):
        columns.add_kernels(trace, table, process=table.ids("pid"))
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
    columns.read_counter_rows(counters, trace, as_kernels=False)
    for table in database.tables("SELECT * FROM rocpd_info_agent WHERE type = 'GPU'", "rocpd_info_agent"):
        facts = (table.texts("productname"), table.texts("name"), table.texts("extdata"))
        for number, name, arch, extra in zip(table.ids("absoluteindex").tolist(), *facts, strict=True):
            units = _fields(extra).get("cu_count", "")
            trace.devices[number] = Device(name, arch, int(units) if units.isdecimal() else None)


def _fields(extra: str) -> dict[str, str]:
    try:
        return {key: str(value) for key, value in json.loads(extra).items()}
    except (ValueError, AttributeError):
        return {}
