"""Any table of kernel names and durations, which includes the reports of `nsys stats`, nvprof and PIX."""

import re
from collections.abc import Iterator

import numpy as np

from wavesmith.tools.trace import events
from wavesmith.tools.trace.events import Array, Grain, Trace
from wavesmith.tools.trace.files.table import NANOSECONDS, Table, key, time_unit
from wavesmith.tools.trace.readers import columns

_NAME: tuple[str, ...] = (
    "kernelname",
    "kernel",
    "name",
    "kernels",
    "demangledname",
    "shader",
    "shadername",
    "eventname",
    "event",
)
_NAME += ("opname", "op", "operator", "operation", "function", "functionname", "pass", "label")
_CALLS = ("calls", "count", "instances", "invocations", "launches", "numcalls", "ofcalls", "callcount", "occurrences")
_UNIT = r"(?:in)?(?P<unit>(?:n|u|m|nano|micro|milli)?(?:s|secs?|seconds?))?"
_WHERE = r"(?:self)?(?:gpu|cuda|hip|device|kernel|exec|execution|eoptoeop)*"
_TIME = r"(?:duration|dur|time|elapsed|elapsedtime|latency|runtime)"
# By preference: a total, one call's time, then a mean.
_TOTAL = re.compile(rf"(?:(?:total|sum){_WHERE}{_TIME}?|{_WHERE}{_TIME}?(?:total|sum)){_UNIT}")
_EACH = re.compile(rf"{_WHERE}(?:{_TIME}|(?=[num]s$)){_UNIT}")
_MEAN = re.compile(rf"(?:(?:avg|average|mean){_WHERE}{_TIME}?|{_TIME}(?:avg|average|mean)){_UNIT}")
_START = re.compile(rf"(?:(?:start|begin)(?:time|timestamp|ts)?|ts|timestamp){_UNIT}")
_END = re.compile(rf"(?:end|stop)(?:time|timestamp|ts)?{_UNIT}")
_SUM_ROW = re.compile(r"(?:grand |sub)?totals?:?|", re.IGNORECASE)
_HOST_CALL = re.compile(r"(?:cuda|cu|hip)[A-Z]\w*")
_ASSUMED_UNIT = "us"


def recognises(table: Table) -> object:
    timed = any(_column(table, one) for one in (_TOTAL, _EACH, _MEAN)) or (
        _column(table, _START) and _column(table, _END)
    )
    return timed and table.find(*_NAME, "range")


def read(tables: Iterator[Table], trace: Trace) -> None:
    trace.whole_run = True
    for whole in tables:
        named = zip(whole.rows, whole.texts(*_NAME, "range"), strict=True)
        table = whole.with_rows([row for row, name in named if not _SUM_ROW.fullmatch(name)])
        table.units = whole.units
        names, calls = table.texts(*_NAME, "range"), table.ids(*_CALLS, default=1)
        total, each, mean, first, last = (_column(table, one) for one in (_TOTAL, _EACH, _MEAN, _START, _END))
        start = None
        if first and not table.find(*_CALLS):
            unit = _unit(table, first, trace, like=last or total or each)
            start = table.timestamps(first[0], unit=unit)
        # Beside a mean, a column called only Time is the total.
        if column := total or each or mean:
            summed = column is total or (column is each and not re.search("dur|latency", column[0])) or (each and mean)
            duration = _durations(table, column, trace) * (1 if summed else calls)
        elif start is not None and last:
            duration = events.elapsed(start, table.timestamps(last[0], unit=_unit(table, last, trace, like=first)))
        else:
            continue
        if column and column is each and not mean and calls.max(initial=0) > 1:
            meaning = "the total of a row's calls" if summed else "the time of one call"
            trace.warnings.append(f"{_heading(table, column)!r} was read as {meaning}. Call it total or mean if not.")
        trace.grain = Grain.SUMMED if start is None else Grain.TRACED
        place = {"device": table.ids(*columns.DEVICE[:-2]), "lane": table.ids(*columns.STREAM)}
        if all(re.fullmatch(r"\D{0,6}\d{1,3}|.*\(\d+\)", cell) for cell in set(table.texts("device", "gpu"))):
            place["device"] = np.array([int(re.findall(r"\d+", cell)[-1]) for cell in table.texts("device", "gpu")])
        trace.add(_kinds(table, names), names, start=start, duration=duration, calls=calls, **place)
        columns.warn_of_rounding(trace, table)


def _kinds(table: Table, names: list[str]) -> Array:
    if not table.find(*_NAME):
        return np.full(len(names), events.Kind.RANGE)
    on_host = [bool(table.find("numcalls") and _HOST_CALL.fullmatch(name)) for name in names]
    on_host = np.logical_or(on_host, [kind.lower() == "api calls" for kind in table.texts("type")]).tolist()
    return np.where(on_host, events.Kind.API, columns.gpu_kinds(names))


def _column(table: Table, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(key(heading)) for heading in table.headings)), None)


def _heading(table: Table, column: re.Match[str]) -> str:
    return next(heading for heading in table.headings if key(heading) == column[0])


def _durations(table: Table, column: re.Match[str], trace: Trace) -> Array:
    """A cell may carry a unit of its own, as in `1.2ms`."""
    cells = table.cells(column[0])
    suffixes = [table.quantity(cell)[1] for cell in cells] if any(cell.rstrip()[-1:] in "sS" for cell in cells) else []
    units = {suffix: time_unit(suffix) if suffix else None for suffix in set(suffixes)}
    values = table.numbers(column[0])
    own = np.array([units[suffix] for suffix in suffixes] if suffixes else [None] * len(cells), np.float64)
    if np.any(np.isnan(own) & ~np.isnan(values)):
        own[np.isnan(own)] = _unit(table, column, trace)
    return np.asarray(values * own)


def _unit(table: Table, column: re.Match[str], trace: Trace, like: re.Match[str] | None = None) -> float:
    heading = _heading(table, column)
    below = table.units[list(table.headings).index(heading)] if len(table.units) == len(table.headings) else ""
    for text in (column["unit"], below, trace.time_unit, like and like["unit"]):
        if text and (unit := time_unit(text)):
            return unit
    trace.warnings.append(f"{heading!r} names no unit, so microseconds are assumed. Give time_unit if that is wrong.")
    return NANOSECONDS[_ASSUMED_UNIT]
