"""Nsight Compute's CSV: a row for each metric, the per-kernel summary, or the raw page with a column for each."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from wavesmith.tools.trace.events import NONE, Counter, Detail, Device, Grain, Kind, Trace
from wavesmith.tools.trace.files.table import Table, key, time_unit

# Each metric's name on the details page, and on the raw page.
_METRICS = {
    "Duration": "gpu__time_duration.sum",
    "Block Size": "launch__block_size",
    "Grid Size": "launch__grid_size",
    "Registers Per Thread": "launch__registers_per_thread",
    "Static Shared Memory Per Block": "launch__shared_mem_per_block_static",
    "Dynamic Shared Memory Per Block": "launch__shared_mem_per_block_dynamic",
    "Theoretical Occupancy": "sm__maximum_warps_per_active_cycle_pct",
    "Achieved Occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "Memory Throughput": "dram__bytes.sum.per_second",
    "DRAM Throughput": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "Compute (SM) Throughput": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "L2 Hit Rate": "lts__t_sector_hit_rate.pct",
    "Bytes Read": "dram__bytes_read.sum",
    "Bytes Written": "dram__bytes_write.sum",
}
_RAW_NAMES = {key(name): raw for pair in _METRICS.items() for name in pair for raw in pair[1:]}
_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
Launch = tuple[str, str, int]
"""What tells it from others, its kernel, and how many invocations it stands for."""


def recognises(table: Table) -> object:
    return table.find("kernelname") and table.find("metricname", *map(key, _METRICS.values()))


def read(tables: Iterator[Table], trace: Trace) -> None:
    trace.grain, trace.whole_run = Grain.SUMMED, True
    launches: defaultdict[Launch, dict[str, float]] = defaultdict(dict)
    for table in tables:
        identity = map("|".join, zip(*map(table.texts, ("id", "processid", "blocksize", "gridsize")), strict=True))
        rows = list(zip(identity, table.texts("kernelname"), table.ids("invocations", default=1).tolist(), strict=True))
        for launch, metric, unit, value in _measurements(table, rows):
            raw, metrics = _RAW_NAMES.get(key(metric), ""), launches[launch]
            # The details page has a second Memory Throughput, in per cent.
            if raw and math.isfinite(value) and not (raw.endswith("per_second") and unit == "%"):
                metrics[raw] = value * _scale(unit)
        if rows:
            name, capability = table.texts("deviceattributedisplayname")[0], re.sub(r"\D", "", table.texts("cc")[0])
            trace.devices[NONE] = Device(name, f"sm_{capability}" if capability else None)
    _record(launches, trace)


def _measurements(table: Table, rows: list[Launch]) -> Iterator[tuple[Launch, str, str, float]]:
    if table.find("metricname"):
        values = table.numbers("metricvalue", "average").tolist()
        yield from zip(rows, table.texts("metricname"), table.texts("metricunit"), values, strict=True)
        return
    for heading, unit in zip(table.headings, table.units or [""] * len(table.headings), strict=False):
        if "__" in heading and key(heading) in _RAW_NAMES:
            values = table.numbers(key(heading)).tolist()
            yield from ((launch, heading, unit, value) for launch, value in zip(rows, values, strict=True))


def _scale(unit: str) -> float:
    """To nanoseconds, bytes, and bytes a second."""
    if prefixed := re.match(r"([kmgt])byte", unit.lower()):
        return _SCALES[prefixed[1]]
    return time_unit(unit) or 1.0


def _record(launches: dict[Launch, dict[str, float]], trace: Trace) -> None:
    details, durations = [], []
    counters: dict[tuple[str, str], Counter] = {}
    for (_, kernel, calls), metrics in launches.items():
        named = {name: metrics[raw] for name, raw in _METRICS.items() if raw in metrics}
        whole = {name: round(value) for name, value in named.items()}
        shared = [size for name, size in whole.items() if "Shared" in name]
        detail = Detail(
            workgroups=whole.get("Grid Size"),
            workgroup_size=whole.get("Block Size"),
            vgprs=whole.get("Registers Per Thread"),
            lds_bytes=sum(shared) if shared else None,
            occupancy=named["Theoretical Occupancy"] / 100 if "Theoretical Occupancy" in named else None,
        )
        details.append(detail)
        durations.append(time := named.get("Duration", math.nan) * calls)
        for raw, value in metrics.items():
            counter = counters.setdefault((kernel, raw), Counter(kernel, raw, 0, 0, 0))
            counter.total += value * calls
            counter.dispatches += calls
            known = time > 0 and counter.nanoseconds is not None
            counter.nanoseconds = (counter.nanoseconds or 0) + time if known else None
    trace.counters += counters.values()
    names, counts = [launch[1] for launch in launches], [launch[2] for launch in launches]
    trace.add(Kind.KERNEL, names, duration=durations, calls=counts, detail=trace.pools.details.codes(details))
    trace.warnings.append("ncu runs kernels one at a time, by default with cold caches and a fixed clock.")
