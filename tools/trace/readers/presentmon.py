"""PresentMon's CSV of frames, in its three generations of column names."""

from collections.abc import Iterator

from wavesmith.tools.trace.events import Grain, Kind, Trace
from wavesmith.tools.trace.files.table import Table

_MILLISECONDS = {
    Kind.FRAME: ("msbetweenpresents", "frametime"),
    Kind.FRAME_GPU: ("msgpubusy", "gpubusy", "msgpuactive"),
    Kind.FRAME_CPU: ("mscpubusy", "cpubusy"),
}


def recognises(table: Table) -> object:
    return table.find("application") and table.find(*_MILLISECONDS[Kind.FRAME])


def read(tables: Iterator[Table], trace: Trace) -> None:
    trace.grain, trace.whole_run = Grain.SUMMED, True
    for table in tables:
        pairs = zip(table.texts("application"), table.texts("swapchainaddress"), strict=True)
        names = [f"{application}\n{chain}" for application, chain in pairs]
        for kind, keys in _MILLISECONDS.items():
            trace.add(kind, names, duration=table.numbers(*keys) * 1e6)
