"""Read a result id or a file, whose format is recognised by its content."""

import re
from pathlib import Path

from wavesmith.tools.base import paths, text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import record
from wavesmith.tools.bench.compare.model import LLAMA, Results
from wavesmith.tools.bench.compare.readers import (
    documents,
    google_console,
    google_json,
    llama,
    llama_records,
    llama_table,
    logs,
    serving,
    stored,
)
from wavesmith.tools.trace.files.source import Source

_LARGEST = 256 << 20
_REPETITIONS = re.compile(r"llama-bench\b.* (?:-r|--repetitions) (\d{1,4})\b")


def load(given: str, repetitions: int | None = None) -> Results:
    identifier = given.strip().removeprefix("wavesmith://results/")
    looks_like_id = re.fullmatch(r"result-\w+", identifier) and not (paths.base_folder() / identifier).exists()
    if record.is_id(identifier) or looks_like_id:
        results = stored.read(record.load(identifier))
    else:
        results = _read_file(paths.existing(given, "file"), repetitions)
    if not results.measurements:
        cause = " ".join([*results.errors[:2], *results.warnings[:2]]) or "The run ended before its first result."
        raise WavesmithError(f"{results.source} ({results.format}) holds no finished result. {cause}")
    return results


def _read_file(path: Path, repetitions: int | None) -> Results:
    source = Source(path)
    content = _text(source)
    scan = documents.scan(content)
    results = (
        stored.read_json(scan.objects)
        or llama_records.read_json(scan.objects)
        or google_json.read(scan.objects)
        or serving.read_json(scan.objects)
    )
    lines = logs.lines(scan.rest if results else content)
    if results:
        results.errors += [*logs.failures(lines), *filter(None, [scan.damage])]
    elif results := llama_records.read_sql(content) or llama_records.read_csv(source):
        results.errors += logs.failures(lines)
    else:
        results = _read_console(lines)
    if not results:
        cause = " ".join([*filter(None, [scan.damage]), *(f"It says: {one}" for one in logs.failures(lines)[:1])])
        raise WavesmithError(
            f"{path} holds no benchmark result that Wavesmith knows. {cause}{' ' * bool(cause)}Give a result id, or "
            "the output of Google Benchmark (JSON, console), llama-bench (any format), vLLM or SGLang (JSON, console)."
        )
    if results.family == LLAMA:
        stated = {int(found[1]) for line in lines if (found := _REPETITIONS.search(line))}
        results.warnings += llama.assume_repetitions(results.measurements, repetitions or min(stated, default=None))
    if source.damage:
        results.errors.append(f"Decompression stopped early: {source.damage}.")
    results.source = str(path)
    return results


def _read_console(lines: list[str]) -> Results | None:
    readers = (llama_table.read, google_console.read, serving.read_console)
    found = sorted(filter(None, (read(lines) for read in readers)), key=lambda one: -len(one.measurements))
    for other in found[1:]:
        found[0].warnings.append(f"It also holds output of {other.family}, which was left out: give that its own file.")
    return found[0] if found else None


def _text(source: Source) -> str:
    content = bytearray()
    for chunk in source.chunks():
        content += chunk
        if len(content) > _LARGEST:
            raise WavesmithError(f"{source.path} is larger than the {_LARGEST >> 20} MiB limit. Give a part of it.")
    decoded = text.decode(bytes(content))
    if not decoded.strip():
        raise WavesmithError(f"{source.path} is empty. Check that the benchmark wrote its output there.")
    if text.is_binary(decoded[:100_000]):
        raise WavesmithError(f"{source.path} is a binary file. Give the benchmark's text output; save a sheet as CSV.")
    return decoded
