"""vLLM's and SGLang's serving, offline and latency results. Each run is a table, and each of its figures a row."""

import re

from wavesmith.tools.bench.compare.model import SERVING, Measurement, Results
from wavesmith.tools.bench.compare.readers import logs
from wavesmith.tools.bench.compare.readers.documents import Object
from wavesmith.tools.bench.compare.readers.numbers import PRINTED, identifier, number

_RATES = {"output_throughput": "tokens/s", "total_token_throughput": "tokens/s", "request_throughput": "requests/s"}
_RATES |= {"request_goodput": "requests/s"}
_RATES |= dict.fromkeys(("input_throughput", "prefill_throughput", "median_decode_throughput"), "tokens/s")
_LATENCY_MS = re.compile(r"(?:mean|median|p[\d._]+)_(?:ttft|tpot|itl|e2el)_ms")
_LATENCY_S = ("avg_latency", "prefill_latency", "median_decode_latency")
_SETTINGS = {"model_id": "model", "model": "model", "backend": "backend", "endpoint_type": "backend"}
_SETTINGS |= {"request_rate": "rate", "max_concurrency": "concurrency", "batch_size": "batch", "label": "label"}
_SETTINGS |= {"random_input_len": "input", "input_len": "input", "random_output_len": "output", "output_len": "output"}
_SETTINGS |= {"dataset_name": "dataset", "tag": "label", "run_name": "label"}
_SYNONYMS = {
    "total_token_throughput": ("total_throughput", "tokens_per_second", "overall_throughput"),
    "request_throughput": ("requests_per_second",),
    "output_throughput": ("output_token_throughput",),
    "input_throughput": ("input_token_throughput",),
    "completed": ("successful_requests", "num_requests"),
    "failed": ("failed_requests",),
    "duration": ("benchmark_duration", "elapsed_time", "total_latency"),
    "total_input_tokens": ("total_num_prompt_tokens",),
    "total_output_tokens": ("total_generated_tokens", "total_num_output_tokens"),
    "request_rate": ("traffic_request_rate", "request_rate_configured"),
    "max_concurrency": ("max_request_concurrency", "maximum_request_concurrency"),
}
_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_BANNER = re.compile(r"=+ ?[A-Za-z ]*Benchmark Result ?=+")
_FIGURE = re.compile(r"([A-Za-z][\w .-]{0,60}?) ?(?:\((ms|s|req/s|tok/s|RPS)\))?: ?(\S.{0,80})")
_OFFLINE = re.compile(rf"({PRINTED}) (requests|total tokens|output tokens|tokens)/s")
_OFFLINE_NAMES = {"requests": "request_throughput", "output tokens": "output_throughput"}


def read_json(objects: list[Object]) -> Results | None:
    return _results("JSON", [{_name(key): cell for key, cell in one.items()} for one in objects])


def read_console(lines: list[str]) -> Results | None:
    runs: list[Object] = [{}]
    for printed in lines:
        line = " ".join(printed.split())
        if _BANNER.search(line):
            runs.append({})
        elif line.startswith("Throughput:") and (rates := _OFFLINE.findall(line)):
            runs.append({_OFFLINE_NAMES.get(what, "total_token_throughput"): rate for rate, what in rates})
        elif figure := _FIGURE.fullmatch(line):
            name = _name(figure[1].lower().replace(" ", "_") + "_ms" * (figure[2] == "ms"))
            if name in runs[-1] and (name == "completed" or _unit(name)):
                runs.append({})
            runs[-1].setdefault(name, figure[3].removesuffix(" seconds"))
    if results := _results("console", runs):
        results.errors[:0] = logs.failures(lines)
    return results


def _name(key: str) -> str:
    return _NAMES.get(key, key).replace("e2e_latency", "e2el")


def _unit(name: str) -> str | None:
    return _RATES.get(name) or ("ms" if _LATENCY_MS.fullmatch(name) else "s" if name in _LATENCY_S else None)


def _results(form: str, runs: list[Object]) -> Results | None:
    results = Results(f"{SERVING}, {form}", [])
    timed = [run for run in runs if any(_unit(name) and number(cell) is not None for name, cell in run.items())]
    for table, run in enumerate(timed, 1):
        figures = {name: value for name, cell in run.items() if (value := number(cell)) is not None}
        lost = figures.get("failed") or figures.get("num_prompts", 0) - figures.get("completed", float("inf"))
        failure = f"lost {lost:g} requests" if lost > 0 else None
        failure = "completed no request" if figures.get("completed") == 0 else failure
        settings, workload = _settings(run), _workload(run, figures)
        names = [name for name in _RATES if name in figures] + sorted(figures.keys() - _RATES.keys())
        rows = [
            Measurement(
                name, unit, name in _RATES, figures[name], settings=settings, workload=workload, failure=failure
            )
            for name in names
            if (unit := _unit(name))
        ]
        rows[0].metrics = {identifier(name): value for name, value in figures.items() if name not in ("date", "label")}
        for row in rows:
            row.table = table
        results.measurements += rows
    return results if timed else None


def _settings(run: Object) -> dict[str, str]:
    given = {name: run[key] for key, name in _SETTINGS.items() if run.get(key) not in (None, "not set")}
    return {name: f"{number(cell):g}" if number(cell) else str(cell)[:100] for name, cell in given.items()}


def _workload(run: Object, figures: dict[str, float]) -> dict[str, float]:
    workload = {name: value for name, value in figures.items() if name in ("batch_size", "input_len", "output_len")}
    # No limit is a load of its own, unlike a limit that was not recorded.
    workload |= {name: figures.get(name, float("inf")) for name in ("request_rate", "max_concurrency") if name in run}
    if requests := figures.get("completed"):
        totals = {"input": "total_input_tokens", "output": "total_output_tokens", "all": "total_num_tokens"}
        workload |= {
            f"{what} tokens a request": figures[key] / requests for what, key in totals.items() if key in figures
        }
    return workload
