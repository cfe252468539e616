"""Any table of kernel names and durations, which includes the reports of `nsys stats`, nvprof and PIX."""

import re
from collections.abc import Iterator

import numpy as np

from wavesmith.tools.trace import events
from wavesmith.tools.trace.events import Array, Device, Grain, Kind, Trace
from wavesmith.tools.trace.files.table import NANOSECONDS, Table, time_unit
from wavesmith.tools.trace.readers import columns
from wavesmith.tools.trace.readers.plain_headings import CALLS, Column, Layout, layout

_SUM_ROW = re.compile(r"(?:grand |sub)?totals?:?|", re.IGNORECASE)
_HOST_CALL = re.compile(r"(?:cuda|hip)[A-Z]\w*|cu(?:Launch|Mem|Stream|Event|Ctx|Module|Graph|Library)\w*")
_TYPES = {"api calls": Kind.API, "memcpy": Kind.COPY, "gpu_memcpy": Kind.COPY, "copy": Kind.COPY}
_TYPES |= {"memset": Kind.FILL, "gpu_memset": Kind.FILL}
_NUMBERED_DEVICE = re.compile(r"\D{0,6}(\d{1,3})|(.*?) ?\((\d{1,3})\)")
_ASSUMED_UNIT = "us"


def recognises(table: Table) -> object:
    return layout(table)


def read(tables: Iterator[Table], trace: Trace) -> None:
    trace.foreign = True
    for whole in tables:
        if not (found := layout(whole)):
            continue
        named = zip(whole.rows, whole.texts(found.name), strict=True)
        table = whole.with_rows([row for row, name in named if not _SUM_ROW.fullmatch(name)])
        table.units = whole.units
        names, calls = table.texts(found.name), table.ids(*CALLS, default=1)
        start, duration = _times(table, found, calls, trace)
        trace.grain = Grain.SUMMED if start is None else Grain.TRACED
        trace.add(
            _kinds(table, found, names),
            names,
            start=start,
            duration=duration,
            calls=calls,
            device=_devices(table, trace),
            lane=table.ids(*columns.STREAM),
            detail=_nsys_details(table, trace) if table.find("grdx") else None,
        )
        columns.warn_of_rounding(trace, table)


def _times(table: Table, found: Layout, calls: Array, trace: Trace) -> tuple[Array | None, Array]:
    """A row that stands for several calls has no one start."""
    single, start = calls.max(initial=0) <= 1, None
    if found.start and (single or not found.duration):
        start = table.timestamps(found.start.key, unit=_unit(table, found.start, trace, found.end or found.duration))
    if not found.duration:
        assert start is not None and found.end
        end = table.timestamps(found.end.key, unit=_unit(table, found.end, trace, found.start))
        return start if single else None, events.elapsed(start, end)
    if found.guessed:
        trace.warnings.append(f"{found.duration.heading!r} was read as the duration. Call another duration if not.")
    if found.unsure_if_summed and not single:
        meaning = "the total of a row's calls" if found.summed else "the time of one call"
        trace.warnings.append(f"{found.duration.heading!r} was read as {meaning}. Call it total or mean if not.")
    return start, _durations(table, found.duration, trace) * (1 if found.summed else calls)


def _kinds(table: Table, found: Layout, names: list[str]) -> Array | Kind:
    """nsys reports ranges and host calls under the same headings as kernels, but for a column or two."""
    if found.name == "range" or table.find("rangeid", "rangestack", "durchildns"):
        return Kind.RANGE
    if table.find("numcalls") and table.find("medns", "minimum"):
        return Kind.API
    stated = [_TYPES.get(kind.lower(), -1) for kind in table.texts("type", "kind", "cat")]
    on_host = {name for name in set(names) if _HOST_CALL.fullmatch(name)}
    by_name = np.where([name in on_host for name in names], Kind.API, columns.gpu_kinds(names))
    return np.where(np.array(stated) < 0, by_name, stated)


def _devices(table: Table, trace: Trace) -> Array:
    """Cells such as `1`, `cuda:1` and nsys' `NVIDIA H100 (1)`."""
    cells, numbers = table.texts("device", "gpu"), {}
    for cell in set(cells):
        if not (match := _NUMBERED_DEVICE.fullmatch(cell)):
            return table.ids(*columns.DEVICE[:-2])
        numbers[cell] = int(match[1] or match[3])
        if match[2]:
            trace.devices[numbers[cell]] = Device(match[2])
    return np.array([numbers[cell] for cell in cells])


def _nsys_details(table: Table, trace: Trace) -> Array:
    facts = {
        "workgroups": columns.volume(table, "grd"),
        "workgroup_size": columns.volume(table, "blk"),
        "vgprs": table.numbers("regtrd"),
        "lds_bytes": np.rint((table.numbers("stcsmemmb") + table.numbers("dymsmemmb")) * 1e6),
        "bytes": np.rint(table.numbers("bytesmb") * 1e6),
    }
    return columns.detail_codes(trace, facts)


def _durations(table: Table, column: Column, trace: Trace) -> Array:
    """A cell may carry a unit of its own, as in `1.2ms`."""
    cells = table.cells(column.key)
    suffixes = [table.quantity(cell)[1] for cell in cells] if any(cell.rstrip()[-1:] in "sS" for cell in cells) else []
    units = {suffix: time_unit(suffix) if suffix else None for suffix in set(suffixes)}
    values = table.numbers(column.key)
    own = np.array([units[suffix] for suffix in suffixes] if suffixes else [None] * len(cells), np.float64)
    if np.any(np.isnan(own) & ~np.isnan(values)):
        own[np.isnan(own)] = _unit(table, column, trace)
    return np.asarray(values * own)


def _unit(table: Table, column: Column, trace: Trace, like: Column | None = None) -> float:
    below = dict(zip(table.headings, table.units, strict=False)).get(column.heading)
    for text in (column.unit, below, trace.time_unit, like.unit if like else None):
        if text and (unit := time_unit(text)):
            return unit
    trace.warnings.append(
        f"{column.heading!r} names no unit, so microseconds are assumed. Give time_unit if that is wrong."
    )
    return NANOSECONDS[_ASSUMED_UNIT]
