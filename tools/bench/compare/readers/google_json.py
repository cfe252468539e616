"""Google Benchmark's JSON."""

import re

from wavesmith.tools.bench.compare.model import GOOGLE, Results
from wavesmith.tools.bench.compare.readers.documents import Object
from wavesmith.tools.bench.compare.readers.google import SECONDS, Benchmark, Line
from wavesmith.tools.bench.compare.readers.numbers import identifier, number

_BOOKKEEPING = {"name", "run_name", "label", "family_index", "per_family_instance_index", "repetitions"}
_BOOKKEEPING |= {"repetition_index", "real_time", "cpu_time", "iterations"}
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv)", re.DOTALL)


def read(objects: list[Object]) -> Results | None:
    tables: list[list[Object]] = []
    warnings = []
    for one in objects:
        if isinstance(one.get("benchmarks"), list):
            tables.append([])
        elif "name" in one and ("real_time" in one or "error_occurred" in one):
            tables = tables or [[]]
            tables[-1].append(one)
        if one.get("cpu_scaling_enabled") is True:
            warnings.append("CPU scaling was enabled, so times may be noisy.")
        if one.get("library_build_type") == "debug":
            warnings.append("The library was a debug build, so times may be affected.")
    if not tables:
        return None
    benchmarks = [one for table, rows in enumerate(filter(None, tables), 1) for one in _gather(rows, table)]
    return Results(f"{GOOGLE}, JSON", [one.measurement() for one in benchmarks], warnings=warnings)


def _gather(rows: list[Object], table: int) -> list[Benchmark]:
    names = {str(row["name"]) for row in rows}
    benchmarks: list[Benchmark] = []
    latest: dict[tuple[str, ...], tuple[Benchmark, set[str]]] = {}
    for row in rows:
        name, aggregate = _identify(row, names)
        key = (name, str(row.get("family_index")), str(row.get("per_family_instance_index")))
        # A repetition or an aggregate that comes again belongs to another benchmark of the same name.
        slot = aggregate or str(row.get("repetition_index", ""))
        if key not in latest or (slot and slot in latest[key][1]):
            benchmarks.append(Benchmark(name, table))
            latest[key] = benchmarks[-1], set()
        benchmark, slots = latest[key]
        slots.add(slot)
        if aggregate:
            benchmark.aggregates[aggregate] = _line(row)
            benchmark.repetitions = int(number(row.get("repetitions")) or number(row.get("iterations")) or 1)
        else:
            benchmark.runs.append(_line(row))
    return benchmarks


def _identify(row: Object, names: set[str]) -> tuple[str, str | None]:
    """The benchmark's name, and which aggregate the row is, if any."""
    name = str(row["name"])
    suffixed = _AGGREGATE.fullmatch(name)
    if row.get("run_type") == "aggregate":
        aggregate = str(row.get("aggregate_name") or (suffixed[2] if suffixed else "mean"))
        return str(row.get("run_name") or name.removesuffix(f"_{aggregate}")), aggregate
    if suffixed and "run_type" not in row and {f"{suffixed[1]}_mean", f"{suffixed[1]}_stddev"} <= names:
        return suffixed[1], suffixed[2]
    return name, None


def _line(row: Object) -> Line:
    if row.get("error_occurred") or row.get("skipped"):
        cause = "failed" if row.get("error_occurred") else "was skipped"
        return Line(None, failure=f"{cause}: {row.get('error_message') or row.get('skip_message') or 'no message'}")
    scale = SECONDS.get(str(row.get("time_unit", "ns")))
    real, cpu = number(row.get("real_time")), number(row.get("cpu_time"))
    if scale is None or real is None:
        return Line(None, failure=f"has no usable time: {row.get('real_time')} {row.get('time_unit', 'ns')}")
    counters = {identifier(key): number(cell) for key, cell in row.items() if key not in _BOOKKEEPING}
    counters["cpu_seconds"] = None if cpu is None else cpu * scale
    return Line(real * scale, {key: value for key, value in counters.items() if value is not None})
