import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bench.compare import samples
from tests.bench.compare.samples import compare, values
from wavesmith.tools.base.errors import WavesmithError

RECORDS = samples.llama_records()
TABLE = samples.llama_table(RECORDS)
BARE = re.sub(r"(?m)^\| | \|$", "", TABLE)
LLAMA_FORMS = {
    "json": json.dumps(RECORDS, indent=2),
    "json with trailing commas": json.dumps(RECORDS).replace("}", ",}"),
    "jsonl among logs": "loading {model}\n" + "\nwarming up\n".join(map(json.dumps, RECORDS)),
    "csv": samples.llama_csv(RECORDS),
    "csv from a German sheet": "Messung\n\n" + samples.llama_csv(RECORDS, ";").replace(".", ","),
    "sql": samples.llama_sql(RECORDS),
    "markdown": TABLE,
    "tabs": BARE.replace(" | ", "\t"),
    "semicolons and decimal commas": BARE.replace(" | ", ";").replace(".", ","),
    "commas": BARE.replace(" | ", ","),
    "single spaces": BARE.replace(" | ", " "),
    "quoted and bold": re.sub(r"(?m)^", "> ", TABLE).replace("150.25", "**150.25**"),
    "wrong encoding": TABLE.encode().decode("cp437"),
    "plus or minus": TABLE.replace("±", "+/-"),
    "entities": TABLE.replace("±", "&plusmn;").replace(" GiB", "&nbsp;GiB"),
    "one line": TABLE.replace("\n", " "),
    "no header": TABLE.split("\n", 2)[2],
    "old test names": TABLE.replace("pp5", "pp 5").replace("tg1", "tg 1"),
}
EVERY_FORM = [
    *LLAMA_FORMS.values(),
    samples.GOOGLE_CONSOLE,
    samples.google_json([5, 6, 7]),
    samples.SERVING_CONSOLE,
    json.dumps(samples.SERVING),
]


@pytest.mark.parametrize("form", LLAMA_FORMS)
def test_llama_bench_reads_alike_in_every_form(tmp_path, form):
    result = compare(tmp_path, LLAMA_FORMS[form])
    assert values(result) == {"pp512": 3000.5, "tg128": 150.25}
    assert result.rows[1].metrics["model_bytes"] == 4 << 30
    assert result.rows[1].samples == [5] and not result.errors


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(f"My results\n\n{text}".encode()),
    ],
)
def test_files_read_alike_however_they_were_saved(tmp_path, save):
    for form in EVERY_FORM:
        assert compare(tmp_path, save(form)).rows == compare(tmp_path, form).rows


def test_google_console(tmp_path):
    result = compare(tmp_path, samples.GOOGLE_CONSOLE)
    assert values(result) == {
        "copy/1024": 250e-9,
        "gemm<float, 4>/n:64": 10.2e-6,
        "running_mean": 2e-3,
        "open_device": None,
    }
    copy, gemm, waits, _ = result.rows
    assert (copy.metrics["bytes_per_second"], copy.metrics["hits"], copy.metrics["arg0"]) == (2 << 30, 1500, 1024)
    assert (gemm.samples, gemm.metrics["n"], waits.labels) == ([3], 64, ["waiting"])
    assert result.errors == ["open_device failed: no device"] and not result.warnings


def test_tabular_counters_do_not_split_a_run(tmp_path):
    result = compare(
        tmp_path,
        "Benchmark Time CPU Iterations Hits\na 1 ns 1 ns 9 2k\nBenchmark Time CPU Iterations Rate\nb 2 ns 2 ns 9 3M/s\n",
    )
    assert (result.inputs[0].tables, result.rows[0].metrics["Hits"], result.rows[1].metrics["Rate"]) == (1, 2e3, 3e6)


def test_aggregates_alone_carry_their_count(tmp_path):
    console = "a_mean 100 ns 100 ns 10\na_median 100 ns 100 ns 10\na_stddev 1.00 ns 1.00 ns 10\n"
    assert samples.verdicts(compare(tmp_path, console, console.replace("100", "200"))) == {"a": "slower"}
    document = json.loads(samples.google_json([10, 10, 10, 10]))
    del document["benchmarks"][:4]
    assert compare(tmp_path, json.dumps(document)).rows[0].samples == [4]


def test_google_json_has_a_unit_for_each_row_and_counts_no_aggregate(tmp_path):
    (row,) = compare(
        tmp_path, samples.google_json([2000, 2010, 1990]), samples.google_json([1, 1.005, 0.995], "us")
    ).rows
    assert (row.speedup, row.verdict, row.samples) == (2, "faster", [3, 3])


def test_benchmarks_of_one_name_are_kept_apart(tmp_path):
    rows = [
        row for times in ([1, 1, 1], [5, 5, 5]) for row in json.loads(samples.google_json(times, "s"))["benchmarks"]
    ]
    assert values(compare(tmp_path, json.dumps({"benchmarks": rows}))) == {"gemm/64": 1, "gemm/64 #2": 5}
    assert values(compare(tmp_path, "a 1 s 1 s 9\na 5 s 5 s 9\n")) == {"a": 1, "a #2": 5}


@pytest.mark.parametrize("form", ["json", "csv", "sql", "markdown"])
def test_a_cut_file_yields_its_finished_rows(tmp_path, form):
    content = LLAMA_FORMS[form]
    result = compare(tmp_path, content[: content.index("150.25") + 2] + "\nROCm error: out of memory\n")
    assert values(result) == {"pp512": 3000.5}
    assert "ROCm error: out of memory" in result.errors


def test_cut_google_json_yields_its_finished_rows(tmp_path):
    content = samples.google_json([4, 6, 100], "s")
    result = compare(tmp_path, content[: content.index('"repetition_index": 2')])
    assert values(result) == {"gemm/64": 5} and "cut short" in result.errors[0]


def test_serving_console_and_json_agree(tmp_path):
    result = compare(tmp_path, samples.SERVING_CONSOLE, json.dumps(samples.SERVING))
    names = (
        "output_throughput total_token_throughput request_throughput mean_e2el_ms mean_ttft_ms p99_ttft_ms mean_tpot_ms"
    )
    assert {row.name: (row.speedup, row.note) for row in result.rows} == dict.fromkeys(
        names.split(), (1, "too few samples")
    )
    assert result.rows[0].labels == ["decode-bound"]


def test_offline_results(tmp_path):
    console = (
        "Throughput: 2.50 requests/s, 900.00 total tokens/s, 300.00 output tokens/s\nTotal num prompt tokens:  2400\n"
    )
    saved = json.dumps(
        {"elapsed_time": 2.0, "num_requests": 10, "requests_per_second": 5.0, "tokens_per_second": 1800.0}
    )
    assert {row.name: row.speedup for row in compare(tmp_path, console, saved).rows} == {
        "total_token_throughput": 2,
        "request_throughput": 2,
        "output_throughput": None,
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"PK\3\4\0\0\1\2", "binary"),
        ("hello", "no benchmark result"),
        ('{"a": [1,', "cut short"),
        ("n_gen,avg_ts\n", "no finished result"),
        ("main: error: no model", "It says: main: error: no model"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, content, cause):
    with pytest.raises(WavesmithError, match=cause):
        compare(tmp_path, content)


PIECES = [
    "",
    "0",
    "-",
    "1e999",
    "1e-320",
    "NaN",
    "null",
    "[]",
    '"',
    "|",
    "\n",
    ",",
    ".",
    "\t",
    "{",
    "}",
    "\\ud800",
    "9" * 40,
    "_mean",
    "pp0",
    "²",
]


@settings(max_examples=200)
@given(
    st.sampled_from(EVERY_FORM),
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(PIECES)), min_size=1, max_size=4),
)
def test_damaged_files_give_sound_rows_or_a_clear_error(tmp_path_factory, form, edits):
    tokens = re.findall(r"[\w.]+|\s+|.", form)
    for place, piece in edits:
        tokens[place % len(tokens)] = piece
    folder = tmp_path_factory.getbasetemp()
    try:
        result = compare(folder, "".join(tokens), form, export=["html", "csv"])
    except WavesmithError as error:
        assert str(error).endswith(".")
        return
    json.dumps(result.model_dump(), allow_nan=False)
    assert len({row.name for row in result.rows}) == len(result.rows)
    assert all(row.interval[0] <= row.speedup <= row.interval[1] for row in result.rows if row.interval)
