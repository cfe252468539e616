"""llama-bench's JSON, JSONL, CSV and SQL, which hold the same fields."""

import csv
import itertools
import math
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

from wavesmith.tools.bench.compare.model import LLAMA, Measurement, Results
from wavesmith.tools.bench.compare.readers import llama
from wavesmith.tools.bench.compare.readers.documents import Object
from wavesmith.tools.bench.compare.readers.numbers import number
from wavesmith.tools.trace.files import delimited
from wavesmith.tools.trace.files.source import Source
from wavesmith.tools.trace.files.table import Table, key

_AMOUNTS = ("model_size", "model_n_params", "n_prompt", "n_gen", "n_depth", "avg_ts", "stddev_ts")
_NOT_SETTINGS = {*_AMOUNTS, "avg_ns", "stddev_ns", "samples_ns", "samples_ts", "test_time", "build_number"}
# As the markdown table heads them, so that one format can be matched with another.
_HEADINGS = {"model_type": "model", "backends": "backend", "n_gpu_layers": "ngl", "n_threads": "threads"}
_HEADINGS |= {"flash_attn": "fa", "use_mmap": "mmap", "split_mode": "sm", "no_kv_offload": "nkvo", "devices": "dev"}
_HEADINGS |= {"tensor_split": "ts", "tensor_buft_overrides": "ot", "embeddings": "embd", "use_direct_io": "dio"}
_HEADINGS |= {"no_op_offload": "nopo", "build_commit": "build", "model_filename": "file"}
_OLD_BACKENDS = ("cuda", "vulkan", "metal", "sycl", "opencl", "kompute")
_FIELDS = {key(name): name for name in (*_NOT_SETTINGS, *_HEADINGS, "cpu_info", "gpu_info")}
_INSERT = re.compile(r"INSERT INTO \w+ ?\(([\w,\s]+)\)\s*VALUES ?\((.*)\);", re.IGNORECASE)


def read_json(objects: list[Object]) -> Results | None:
    records = [one for one in objects if "avg_ts" in one]
    builds = [list(run) for _, run in itertools.groupby(records, key=lambda one: one.get("build_commit"))]
    return _results("JSON", builds) if records else None


def read_sql(text: str) -> Results | None:
    if not re.search(r"\bavg_ts\b", text) or not re.search(r"CREATE TABLE|INSERT INTO", text, re.IGNORECASE):
        return None
    tables = [map(_inserted, _INSERT.findall(part)) for part in re.split("(?i)CREATE TABLE", text)]
    results = _results("SQL", tables)
    if lost := len(re.findall("(?i)INSERT INTO", text)) - len(_INSERT.findall(text)):
        results.errors.append(f"{lost} of the INSERT statements are cut short or damaged.")
    return results


def read_csv(source: Source) -> Results | None:
    def recognise(table: Table) -> object:
        return table.find("avgts")

    if not (header := delimited.find_header(source, recognise)):
        return None
    sheet = delimited.Sheet(source, header, recognise)
    results = _results("CSV", [[row for batch in table for row in _rows(batch)] for table in sheet.tables()])
    results.warnings += sheet.warnings
    return results


def _inserted(statement: tuple[str, str]) -> Object:
    columns, values = statement
    try:
        cells = next(csv.reader([values], quotechar="'", skipinitialspace=True), [])
    except csv.Error:
        return {}
    names = [name.strip() for name in columns.split(",")]
    return dict(zip(names, cells, strict=True)) if len(names) == len(cells) else {}


def _rows(table: Table) -> list[Object]:
    columns: dict[str, list[object]] = {}
    for heading in filter(key, table.headings):
        name = _FIELDS.get(key(heading), heading.strip().lower())
        if name in _AMOUNTS:
            columns[name] = [None if math.isnan(one) else one for one in table.numbers(key(heading)).tolist()]
        else:
            columns[name] = list(table.texts(key(heading)))
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _results(form: str, tables: Iterable[Iterable[Object]]) -> Results:
    results = Results(f"{LLAMA}, {form}", [])
    for table, records in enumerate(filter(None, map(list, tables)), 1):
        for place, record in enumerate(records, 1):
            if one := _measurement(record):
                one.table = table
                results.measurements.append(one)
            else:
                results.warnings.append(f"Row {place} lacks avg_ts, or both n_prompt and n_gen, and was left out.")
    cold = [one.name for one in results.measurements if len(one.samples) > 2 and _starts_cold(one.samples)]
    if cold:
        results.warnings.append(f"The first sample of {', '.join(cold[:5])} is cold, and lowers the mean.")
    return results


def _measurement(record: Object) -> Measurement | None:
    size, parameters, prompt, generated, depth, speed, deviation = (number(record.get(name)) for name in _AMOUNTS)
    if speed is None or not (prompt or generated):
        return None
    settings = {
        _HEADINGS.get(name, name): str(cell).strip()
        for name, cell in record.items()
        if name not in _NOT_SETTINGS and isinstance(cell, str | int | float)
    }
    if "file" in settings:
        settings["file"] = PureWindowsPath(settings["file"]).name
    if "backend" not in settings and settings.keys() & _OLD_BACKENDS:
        used = [name for name in _OLD_BACKENDS if settings.pop(name, "").lower() in ("1", "true")]
        settings["backend"] = ",".join(used).upper() or "CPU"
    one = llama.measurement(
        int(prompt or 0), int(generated or 0), int(depth or 0), settings, settings.get("gpu_info", "")
    )
    if one.device_kind == "cpu":
        one.device = settings.get("cpu_info", "")
    listed = record.get("samples_ts")
    if samples := [sample for cell in listed if (sample := number(cell))] if isinstance(listed, list) else []:
        one.take(samples)
    one.value, one.deviation = speed, abs(deviation or one.deviation)
    one.metrics |= {name: value for name, value in (("model_bytes", size), ("parameters", parameters)) if value}
    return one


def _starts_cold(speeds: list[float]) -> bool:
    return speeds[0] < 0.85 * min(speeds[1:])
