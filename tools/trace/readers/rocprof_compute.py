"""rocprof-compute's sysinfo.csv and analysis database. Its pmc_perf.csv is in legacy rocprof's format."""

import re
from collections.abc import Iterator

from wavesmith.tools.trace.events import NONE, Device, Grain, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.files.table import Table
from wavesmith.tools.trace.readers import columns, rocprof_legacy


def is_counters(table: Table) -> object:
    return rocprof_legacy.is_csv(table) and table.find("ldsperworkgroup")


def is_system_info(table: Table) -> object:
    return table.find("gpumodel") and table.find("cupergpu")


def read_system_info(tables: Iterator[Table], trace: Trace) -> None:
    for table in tables:
        for model, arch, units in zip(
            table.texts("gpumodel"), table.texts("gpuarch"), table.counts("cupergpu"), strict=True
        ):
            # MI200, MI300 and MI350 name a series, which leaves the product to be found by its size.
            name = "" if re.fullmatch(r"MI[23]\d0", model) and model not in ("MI210", "MI250") else model
            trace.devices[NONE] = Device(re.sub(r"_A\d$", "", name), arch, units)


def is_database(database: Database) -> bool:
    return database.has("compute_dispatch")


def read_database(database: Database, trace: Trace) -> None:
    trace.grain = Grain.SERIALISED
    named = database.has_column("compute_dispatch", "kernel_name")
    joined = "SELECT D.*, K.kernel_name FROM compute_dispatch D JOIN compute_kernel K USING (kernel_uuid)"
    for table in database.tables("SELECT * FROM compute_dispatch" if named else joined):
        columns.add_kernels(trace, table)
    trace.warnings.append("The analysis database holds no raw counters. Give the workload's folder for those.")
