"""Google Benchmark's console table."""

import re
from dataclasses import dataclass

from wavesmith.tools.bench.compare.model import GOOGLE, Results
from wavesmith.tools.bench.compare.readers import logs
from wavesmith.tools.bench.compare.readers.google import SECONDS, Benchmark, Line
from wavesmith.tools.bench.compare.readers.numbers import PRINTED, identifier, number, rounding

_TIME = rf"({PRINTED}) ?([num]?s|%)"
_ROW = re.compile(rf"(\S.*?) {_TIME} {_TIME} (\d{{1,18}})(?: (.*))?")
_CUT_ROW = re.compile(rf"\S+ {PRINTED}(?: ?[num]?s?(?: .*)?)?")
_COMPLEXITY = re.compile(r"\S.*_(?:BigO|RMS) ")
_FAILED = re.compile(r"(\S.*?) (ERROR OCCURRED|SKIPPED): ?'?(.*?)'?")
_HEADER = re.compile(r"Benchmark Time CPU Iterations(.*)")
_AMOUNT = re.compile(rf"(-?{PRINTED})([kKMGTPE]i?|[munpf]|)(B?)(/s|s|%|)")
_PREFIXES = {"": 1.0, "k": 1e3} | {prefix: 1e3**power for power, prefix in enumerate("KMGTPE", 1)}
_PREFIXES |= {f"{prefix}i": 1024.0**power for power, each in enumerate(("kK", *"MGTPE"), 1) for prefix in each}
_PREFIXES |= {prefix: 1e-3**power for power, prefix in enumerate("munpf", 1)}


@dataclass
class _Row:
    name: str
    line: Line
    iterations: int = 0


def read(lines: list[str]) -> Results | None:
    tables: list[list[_Row]] = [[]]
    names: set[str] = set()
    columns: list[str] = []
    others, lost = [], []
    headed = after_header = False
    for place, printed in enumerate(lines, 1):
        line = " ".join(re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s", "us", printed).split()).strip("| ")
        line = line.replace(" | ", " ")
        if header := _HEADER.fullmatch(line):
            columns, headed, after_header = header[1].replace("UserCounters...", "").split(), True, True
        elif line.startswith("Run on ("):
            tables, names = [*tables, []], set()
        elif row := _row(line, columns):
            # The header is also printed again within one run, whenever tabular counters change.
            if after_header and row.name in names:
                tables, names = [*tables, []], set()
            tables[-1].append(row)
            names.add(row.name)
            after_header = False
        elif names and _CUT_ROW.fullmatch(line) and not _COMPLEXITY.match(line) and not logs.failures([line]):
            lost.append(f"Line {place} is cut short or damaged, and was left out: {line[:120]}")
        else:
            others.append(printed)
    if not (headed or any(tables)):
        return None
    benchmarks = [one for table, rows in enumerate(filter(None, tables), 1) for one in _gather(rows, table)]
    warnings = [line.partition("WARNING")[2].strip("* ")[:200] for line in others if re.match(r"\*+WARNING\*", line)]
    measurements = [one.measurement() for one in benchmarks]
    return Results(f"{GOOGLE}, console", measurements, errors=logs.failures(others), warnings=warnings + lost[:3])


def _row(line: str, columns: list[str]) -> _Row | None:
    if failed := _FAILED.fullmatch(line):
        cause = "was skipped" if failed[2] == "SKIPPED" else "failed"
        return _Row(failed[1], Line(None, failure=f"{cause}: {failed[3]}"))
    if not (row := _ROW.fullmatch(line)):
        return None
    name, real, real_unit, cpu, cpu_unit, iterations, rest = row.groups("")
    time, cpu_time = number(real), number(cpu)
    if "%" in (real_unit, cpu_unit):
        return _Row(name, Line(None), int(iterations))
    if time is None or cpu_time is None:
        return None
    metrics = _counters(rest, columns) | {"cpu_seconds": cpu_time * SECONDS[cpu_unit]}
    return _Row(name, Line(time * SECONDS[real_unit], metrics, rounding(real) * SECONDS[real_unit]), int(iterations))


def _counters(printed: str, columns: list[str]) -> dict[str, float]:
    cells = printed.replace(" items/s", "/s").split()
    counters = {}
    for index, cell in enumerate(cells):
        name, _, amount = cell.rpartition("=")
        if not (parts := _AMOUNT.fullmatch(amount)) or (value := number(parts[1])) is None:
            continue
        prefix = parts[2]
        if not name and index < len(columns):
            name = columns[index]
        elif not name and parts[4] == "/s":
            name = "bytes_per_second" if parts[3] else "items_per_second"
        # Before `Gi` was printed, bytes were counted in powers of 1024 all the same.
        if name == "bytes_per_second" and f"{prefix}i" in _PREFIXES:
            prefix += "i"
        if name:
            counters[identifier(name)] = value * _PREFIXES[prefix]
    return counters


def _gather(rows: list[_Row], table: int) -> list[Benchmark]:
    """Rows of one name are repetitions only where aggregates follow them."""
    names = {row.name for row in rows}
    benchmarks: list[Benchmark] = []
    for row in rows:
        stem, last = row.name.removesuffix("_mean"), benchmarks[-1] if benchmarks else None
        repeated = last and last.name == stem and not last.aggregates and len(benchmarks) > 1
        if stem != row.name and (f"{stem}_stddev" in names or (repeated and benchmarks[-2].name == stem)):
            runs: list[Line] = []
            while benchmarks and benchmarks[-1].name == stem and not benchmarks[-1].aggregates:
                runs[:0] = benchmarks.pop().runs
            benchmarks.append(Benchmark(stem, table, runs, {"mean": row.line}, row.iterations))
        elif last and last.aggregates and row.name.startswith(f"{last.name}_") and row.iterations == last.repetitions:
            last.aggregates[row.name.removeprefix(f"{last.name}_")] = row.line
        elif row.line.seconds is not None or row.line.failure:
            benchmarks.append(Benchmark(row.name, table, [row.line]))
    return benchmarks
