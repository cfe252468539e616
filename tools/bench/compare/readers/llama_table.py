"""llama-bench's markdown table, and what forums and spreadsheets make of it."""

import csv
import re

from wavesmith.tools.bench.compare.model import LLAMA, Measurement, Results
from wavesmith.tools.bench.compare.readers import llama, logs
from wavesmith.tools.bench.compare.readers.numbers import PRINTED, number, rounding

_TEST = r"(?:pp ?\d{1,9}(?: ?\+ ?tg ?\d{1,9})?|tg ?\d{1,9})(?: ?@ ?d ?\d{1,9})?"
# The sign is one of the first things that a wrong encoding destroys.
_SPEED = rf"({PRINTED})(?: ?(?:\+/?-|[^\s\d.,eE|][^\s\d|]{{0,5}}) ?({PRINTED}))?"
_UNSPLIT = re.compile(
    rf"(?P<model>.+?) (?P<size>{PRINTED} ?[GM]i?B) (?P<params>{PRINTED} ?[BM]) (?P<settings>.*?) ?"
    rf"(?P<test>{_TEST}) (?P<speed>{_SPEED})"
)
_GPU = re.compile(r"Device \d+: ([^,]+),|ggml_vulkan: \d+ = ([^|]+)\||GPU name: +(.+)")
_SCALES = {"gib": 2**30, "mib": 2**20, "gb": 1e9, "mb": 1e6, "b": 1e9, "m": 1e6}


def read(lines: list[str]) -> Results | None:
    results = Results(f"{LLAMA}, table", [])
    headings: list[str] = []
    gpus: list[str] = []
    others: list[str] = []
    table, listing_gpus = 1, False
    for place, line in _unjoined(lines):
        if gpu := _GPU.search(line):
            gpus, listing_gpus = [*(gpus if listing_gpus else []), next(filter(None, gpu.groups())).strip()], True
        elif found := _headings(line):
            headings, listing_gpus = found, False
            table += bool(results.measurements and results.measurements[-1].table == table)
        elif one := _measurement(_cells(line, headings), ", ".join(gpus)):
            one.table, listing_gpus = table, False
            results.measurements.append(one)
        elif headings and re.search(rf"[\s|;,]{_TEST}\s*[|\t;,]|{PRINTED} [GM]iB\W+{PRINTED} [BM]\b", line):
            results.warnings.append(f"Line {place} is cut short or damaged, and was left out.")
        else:
            others.append(line)
    results.errors = logs.failures(others)
    return results if headings or results.measurements else None


def _unjoined(lines: list[str]) -> list[tuple[int, str]]:
    """Some forums run a table's rows together on one line."""
    rows = []
    for place, line in enumerate(lines, 1):
        line = re.sub("[\N{BOX DRAWINGS LIGHT VERTICAL}\N{BOX DRAWINGS HEAVY VERTICAL}]|\\\\\\|", "|", line)
        joined = len(re.findall(rf"\| *(?:{_TEST}|test) *\|", line)) > 1
        rows += [(place, row) for row in (re.split(r"(?<=\|) ?(?=\|)", line) if joined else [line])]
    return rows


def _splits(line: str) -> list[list[str]]:
    """Each way of cutting the line into cells."""
    ways = [line.strip("|").split("|")] * ("|" in line)
    ways += [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in "\t;," if mark in line]
    ways.append(re.split(r"\s{2,}", line))
    return [[" ".join(cell.split()) for cell in way] for way in ways]


def _headings(line: str) -> list[str] | None:
    if "t/s" not in line.lower():
        return None
    return next((way for way in [*_splits(line.lower()), line.lower().split()] if {"test", "t/s"} <= set(way)), None)


def _cells(line: str, headings: list[str]) -> dict[str, str]:
    if not re.search(_TEST, line):
        return {}
    # A row that stops inside its last cell has lost digits.
    if line.startswith("|") and not line.endswith("|") and not re.search(r"\d[^\d.,|]+\d+[.,]\d\d$", line):
        return {}
    for way in _splits(line):
        if len(way) == len(headings):
            cells = dict(zip(headings, way, strict=True))
            if re.fullmatch(_TEST, cells["test"]):
                return cells
    if not (row := _UNSPLIT.fullmatch(" ".join(line.replace("|", " ").split()))):
        return {}
    values = row["settings"].split()
    names = [name for name in headings if name not in ("model", "size", "params", "test", "t/s")]
    if len(names) != len(values):
        names = ["backend", *(f"column {index + 5}" for index in range(len(values) - 1))]
    known = {name: row[name] for name in ("model", "size", "params", "test")}
    return known | dict(zip(names, values, strict=False)) | {"t/s": row["speed"]}


def _measurement(cells: dict[str, str], gpus: str) -> Measurement | None:
    speed = re.fullmatch(_SPEED, cells.pop("t/s", ""))
    if not speed or (value := number(speed[1])) is None:
        return None
    tokens = {kind: int(count) for kind, count in re.findall(r"(pp|tg|d) ?(\d+)", cells.pop("test"))}
    amounts = {"model_bytes": _amount(cells.pop("size", "")), "parameters": _amount(cells.pop("params", ""))}
    one = llama.measurement(tokens.get("pp", 0), tokens.get("tg", 0), tokens.get("d", 0), cells, gpus)
    one.value, one.deviation, one.rounding = value, number(speed[2]) or 0, rounding(speed[1])
    one.metrics |= {name: amount for name, amount in amounts.items() if amount}
    return one if one.name else None


def _amount(cell: str) -> float | None:
    parts = re.fullmatch(rf"({PRINTED}) ?([a-z]+)", cell.lower())
    return (number(parts[1]) or 0) * _SCALES.get(parts[2], 0) if parts else None
