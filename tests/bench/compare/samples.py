"""Small results in every format, and a way to compare them."""

import csv
import io
import json
import random

from wavesmith.tools.bench import record
from wavesmith.tools.bench.compare.tool import compare_results

GOOGLE_CONSOLE = """\
Running ./bench
Run on (8 X 3000 MHz CPU s)
---------------------------------------------------------------------
Benchmark                   Time             CPU   Iterations UserCounters...
---------------------------------------------------------------------
copy/1024                 250 ns          249 ns      2800000 bytes_per_second=2Gi/s hits=1.5k
gemm<float, 4>/n:64      10.0 us         9.90 us        70000
gemm<float, 4>/n:64      10.2 us         10.1 us        70000
gemm<float, 4>/n:64      10.4 us         10.3 us        70000
gemm<float, 4>/n:64_mean   10.2 us       10.1 us            3
gemm<float, 4>/n:64_median 10.2 us       10.1 us            3
gemm<float, 4>/n:64_stddev 0.200 us     0.200 us            3
gemm<float, 4>/n:64_cv     1.96 %        1.98 %             3
gemm<float, 4>/n:64_max    10.4 us       10.3 us            3
running_mean             2.00 ms        0.100 ms          350
sort_BigO                1.25 NlgN       1.24 NlgN
sort_RMS                    3 %             3 %
open_device         ERROR OCCURRED: 'no device'
"""
SERVING_CONSOLE = """\
============ Serving Benchmark Result ============
Backend:                                 sglang
Traffic request rate:                    inf
Max request concurrency:                 8
Successful requests:                     40
Benchmark duration (s):                  8.00
Total input tokens:                      4000
Total generated tokens:                  8000
Request throughput (req/s):              5.00
Output token throughput (tok/s):         1000.00
Peak output token throughput (tok/s):    1500.00
Total Token throughput (tok/s):          1500.00
----------------End-to-End Latency----------------
Mean E2E Latency (ms):                   1600.00
---------------Time to First Token----------------
Mean TTFT (ms):                          50.00
P99 TTFT (ms):                           90.00
Mean TPOT (ms):                          8.00
==================================================
"""
SERVING = {"backend": "sglang", "request_rate": float("inf"), "max_concurrency": 8, "completed": 40, "duration": 8.0}
SERVING |= {"total_input_tokens": 4000, "total_output_tokens": 8000, "request_throughput": 5.0}
SERVING |= {"output_throughput": 1000.0, "total_throughput": 1500.0, "mean_e2e_latency_ms": 1600.0}
SERVING |= {"mean_ttft_ms": 50.0, "std_ttft_ms": 4.0, "p99_ttft_ms": 90.0, "mean_tpot_ms": 8.0}


def google_json(times, unit="ns", name="gemm/64"):
    common = {"run_name": name, "repetitions": len(times), "iterations": 100, "time_unit": unit}
    rows = [
        common | {"name": name, "run_type": "iteration", "repetition_index": index, "real_time": time, "cpu_time": time}
        for index, time in enumerate(times)
    ]
    for aggregate, value in (("mean", sum(times) / len(times)), ("stddev", times[0] / 200)) if len(times) > 1 else ():
        rows.append(
            common
            | {
                "name": f"{name}_{aggregate}",
                "run_type": "aggregate",
                "aggregate_name": aggregate,
                "real_time": value,
                "cpu_time": value,
            }
        )
    return json.dumps({"context": {"num_cpus": 8}, "benchmarks": rows}, indent=2)


def llama_records(scale=1.0, **changes):
    common = {
        "build_commit": "abc123",
        "gpu_info": "AMD Radeon RX 7900 XTX",
        "backends": "ROCm",
        "model_type": "toy 7B Q4_0",
    }
    common |= {
        "model_size": 4 << 30,
        "model_n_params": 7_000_000_000,
        "n_gpu_layers": 99,
        "flash_attn": False,
    } | changes
    tests = ((512, 0, 3000.5, 12.25), (0, 128, 150.25, 0.5))
    return [
        common | {"n_prompt": prompt, "n_gen": generated, "avg_ts": speed * scale, "stddev_ts": deviation}
        for prompt, generated, speed, deviation in tests
    ]


def llama_csv(records, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]), delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


def llama_sql(records):
    inserts = [
        f"INSERT INTO llama_bench ({', '.join(one)}) VALUES ({', '.join(repr(str(cell)) for cell in one.values())});"
        for one in records
    ]
    return "\n".join(["CREATE TABLE IF NOT EXISTS llama_bench (\n  avg_ts REAL,\n  stddev_ts REAL\n);\n", *inserts])


def llama_table(records):
    lines = [
        "| model | size | params | backend | ngl | fa | test | t/s |",
        "| --- | --: | --: | --- | --: | -: | --: | --: |",
    ]
    for one in records:
        test = f"pp{one['n_prompt']}" if one["n_prompt"] else f"tg{one['n_gen']}"
        lines.append(
            f"| {one['model_type']} | 4.00 GiB | 7.00 B | {one['backends']} | {one['n_gpu_layers']} | {int(one['flash_attn'])} | {test} | {one['avg_ts']:.2f} ± {one['stddev_ts']:.2f} |"
        )
    return "\n".join(lines) + "\n"


def variant(name, centre, count=40, **fields):
    noise = random.Random(name)
    return record.Variant(name=name, samples=[centre * noise.gauss(1, 0.003) for _ in range(count)], **fields)


def store(*variants, **fields):
    stored = record.Record(backend="command", machine="a test machine", variants=list(variants), **fields)
    record.save(stored)
    return stored.id


def compare(folder, *contents, **arguments):
    files = [folder / f"input{index}" for index in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return compare_results(*map(str, files), **arguments)


def values(result):
    return {row.name: row.baseline for row in result.rows}


def verdicts(result):
    return {row.name: row.verdict for row in result.rows}
