"""rocprofv3's CSV files: dispatches, copies, API calls, markers, counters, statistics and agents."""

import re
from collections.abc import Iterator

import numpy as np

from wavesmith.tools.trace.events import Device, Grain, Kind, Trace
from wavesmith.tools.trace.files.table import Table
from wavesmith.tools.trace.readers import columns

_API = re.compile(r"_*(?:hip|cuda|cu|nccl|roctx)[A-Z]\w*|hsa_\w+")
_DOMAIN = re.compile(r"[A-Z_]+_API|KERNEL_DISPATCH|MEMORY_(?:COPY|ALLOCATION)|SCRATCH_MEMORY")


def is_kernel_trace(table: Table) -> object:
    return table.find("agentid") and table.find("kernelname") and table.find("starttimestamp")


def read_kernel_trace(tables: Iterator[Table], trace: Trace) -> None:
    for table in tables:
        columns.add_kernels(trace, table)


def is_copy_trace(table: Table) -> object:
    return table.find("direction") and table.find("sourceagentid")


def read_copy_trace(tables: Iterator[Table], trace: Trace) -> None:
    for table in tables:
        names = table.texts("direction")
        inbound = ["HOST_TO_" in name.upper() for name in names]
        device = np.where(inbound, table.ids("destinationagentid"), table.ids("sourceagentid"))
        columns.add(trace, table, Kind.COPY, names, device=device)


def is_api_trace(table: Table) -> object:
    return table.find("domain") and table.find("function")


def read_api_trace(tables: Iterator[Table], trace: Trace) -> None:
    for table in tables:
        names = table.texts("function")
        marker = ["MARKER" in domain.upper() for domain in table.texts("domain")]
        columns.add(trace, table, np.where(marker, columns.range_kinds(names), Kind.API), names)


def is_counter_collection(table: Table) -> object:
    return table.find("countername") and table.find("countervalue") and table.find("kernelname")


def is_statistics(table: Table) -> object:
    return table.find("name") and table.find("calls") and table.find("totaldurationns")


def read_statistics(tables: Iterator[Table], trace: Trace) -> None:
    """Every domain's statistics have one header, in legacy rocprof too, so the rows must tell which these are."""
    trace.grain = Grain.SUMMED
    for table in tables:
        names = table.texts("name")
        if "marker" in trace.path.name.lower() or all(map(_DOMAIN.fullmatch, names)):
            kind = np.full(len(names), Kind.RANGE)
        elif 2 * sum(bool(_API.fullmatch(name)) for name in names) > len(names):
            kind = np.full(len(names), Kind.API)
        else:
            kind = columns.gpu_kinds(names)
        trace.add(kind, names, duration=table.numbers("totaldurationns"), calls=table.ids("calls", default=1))


def is_agent_info(table: Table) -> object:
    return table.find("agenttype") and table.find("cucount")


def read_agent_info(tables: Iterator[Table], trace: Trace) -> None:
    for table in tables:
        facts = (table.texts("productname"), table.texts("name"), table.counts("cucount"))
        numbers = table.ids("logicalnodeid", "nodeid").tolist()
        for number, kind, name, arch, units in zip(numbers, table.texts("agenttype"), *facts, strict=True):
            if kind.upper() == "GPU":
                trace.devices[number] = Device(name, arch, units)
