import json

import pytest

from tests.bench.compare import samples
from tests.bench.compare.samples import compare, llama_records, llama_table, store, variant, verdicts
from wavesmith.resources import views
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.compare.tool import compare_results


def test_settings_are_matched_in_any_order_and_format(tmp_path):
    before = llama_table(llama_records() + llama_records(2, flash_attn=True))
    after = llama_records(2, flash_attn=True, backends="Vulkan") + llama_records(0.5, backends="Vulkan")
    result = compare(tmp_path, before, json.dumps(after), filter="PP512")
    assert verdicts(result) == {"pp512 [fa=0]": "slower", "pp512 [fa=1]": "same"}
    assert any("backend ROCm against Vulkan" in note for note in result.notes)


def test_a_setting_spelt_another_way_still_matches(tmp_path):
    before = llama_table(llama_records() + llama_records(0.5, backends="Vulkan"))
    assert [row.speedup for row in compare(tmp_path, before, before.replace("ROCm", "ROCM")).rows] == [1] * 4


def test_two_builds_in_one_file_are_compared(tmp_path):
    lines = "\n".join(map(json.dumps, llama_records() + llama_records(2, build_commit="def456")))
    assert compare(tmp_path, lines).verdicts == {"faster": 2}


def test_rows_on_one_side_are_reported(tmp_path):
    a, b, c = (llama_records(model_type=name)[:1] for name in "abc")
    result = compare(tmp_path, llama_table(a + b), llama_table(b + c))
    assert {row.name: row.note for row in result.rows} == {
        "pp512 [model=b]": None,
        "pp512 [model=a]": "only in the baseline",
        "pp512 [model=c]": "only in the candidate",
    }
    assert sum("Only in the" in warning for warning in result.warnings) == 2


def test_later_tables_are_compared_with_the_first(tmp_path):
    result = compare(tmp_path, "\n".join(llama_table(llama_records(scale)) for scale in (1, 2, 0.5)), filter="tg")
    assert verdicts(result) == {"tg128 (table 2 against 1)": "faster", "tg128 (table 3 against 1)": "slower"}


def test_a_table_without_deviations_may_be_single_runs(tmp_path):
    tables = [llama_table([one | {"stddev_ts": 0} for one in llama_records(scale)]) for scale in (1, 2)]
    assert compare(tmp_path, *tables).verdicts == {"inconclusive": 2}
    assert compare(tmp_path, *tables, repetitions=5).verdicts == {"faster": 2}


def serving(*runs):
    return "\n".join(json.dumps(samples.SERVING | run) for run in runs)


def test_pooled_serving_runs_get_a_verdict_in_each_direction(tmp_path):
    before, after = (
        serving(*({"output_throughput": level + step, "mean_ttft_ms": level + step} for step in range(3)))
        for level in (1000, 1500)
    )
    found = verdicts(compare(tmp_path, before, after, pool_repeats=True))
    assert (found["output_throughput"], found["mean_ttft_ms"], found["mean_tpot_ms"]) == ("faster", "slower", "same")


def test_a_serving_sweep_is_matched_by_load(tmp_path):
    low, high = {"max_concurrency": 1, "output_throughput": 100}, {"max_concurrency": 64}
    assert {row.speedup for row in compare(tmp_path, serving(low, high), serving(high, low)).rows} == {1}
    assert compare(tmp_path, serving(low, high)).verdicts == {"listed": 14}


def test_lost_requests_are_no_win(tmp_path):
    result = compare(tmp_path, serving({}), serving({"num_prompts": 50, "output_throughput": 9000}))
    assert result.errors == ["Candidate: Run 1 lost 10 requests"] and not any(row.speedup for row in result.rows)


def test_separate_stored_runs_need_a_large_gain():
    first, drifted, halved = (store(variant(name, centre)) for name, centre in (("a", 1), ("b", 0.83), ("c", 0.5)))
    result = compare_results(first, drifted)
    assert (result.rows[0].verdict, result.rows[0].note) == ("inconclusive", "within drift")
    assert any("run_benchmark with a baseline" in note for note in result.notes)
    assert verdicts(compare_results(first, drifted, drift_percent=5)) == {"b against a": "faster"}
    assert verdicts(compare_results(first, halved)) == {"c against a": "faster"}


def test_variants_of_one_record_are_paired():
    variants = [
        variant("a", 100),
        variant("b", 105),
        variant("wrong", 900, status="different"),
        variant("brief", 200, 5),
        variant("lone", 1, group="small"),
    ]
    result = compare_results(store(*variants, unit="GB/s", higher_is_better=True))
    assert verdicts(result) == {
        "b against a": "faster",
        "wrong against a": "inconclusive",
        "brief against a": "inconclusive",
        "lone": None,
    }
    assert result.errors == ["wrong gave a different result"]


def test_unlike_results_get_no_ratio(tmp_path):
    (row,) = compare_results(store(variant("a", 1)), store(variant("a", 2), unit="fps", higher_is_better=True)).rows
    assert row.speedup is None and "fps" in row.note
    with pytest.raises(WavesmithError, match="different things"):
        compare(tmp_path, samples.GOOGLE_CONSOLE, samples.SERVING_CONSOLE)
    with pytest.raises(WavesmithError, match="There is no result"):
        compare_results("result-12")


def test_results_are_resources_that_can_be_saved_and_compared(tmp_path):
    read = {view.uri: view.read for view in views.all_views()}
    identifier = store(variant("old", 2), variant("new", 1), has_baseline=True)
    assert [one["result_id"] for one in json.loads(read["wavesmith://results"]())["results"]] == [identifier]
    assert verdicts(compare(tmp_path, read["wavesmith://results/{result_id}"](identifier))) == {
        "new against old": "faster"
    }


@pytest.mark.parametrize(
    ("changes", "arguments", "bound"),
    [
        ({}, {}, 960e9 / 2**32),
        ({"gpu_info": "AMD Radeon RX 7900 XTX (RADV NAVI31)"}, {}, 960e9 / 2**32),
        ({"gpu_info": "Mystery 9000"}, {}, None),
        ({"gpu_info": "Mystery 9000"}, {"bandwidth_gbs": 100}, 100e9 / 2**32),
        ({"gpu_info": ""}, {"gpu": "8060S"}, 256e9 / 2**32),
        ({"n_gpu_layers": 0}, {}, None),
        ({"n_gpu_layers": 12}, {}, None),
        ({"model_type": "toymoe 7B.A0.7B Q4_0"}, {}, 9600e9 / 2**32),
        ({"model_type": "llama 8x1B Q4_0"}, {}, None),
        ({"model_type": "llama 8x1B Q4_0"}, {"active_parameters": 3.5e9}, 1920e9 / 2**32),
    ],
)
def test_the_decode_bound(tmp_path, changes, arguments, bound):
    prompt, decode = compare(tmp_path, json.dumps(llama_records(**changes)), **arguments).rows
    assert decode.metrics.get("bound_tokens_per_second") == (bound and pytest.approx(bound, rel=1e-5))
    assert "bandwidth_share" not in prompt.metrics


def test_formulas_and_thresholds(tmp_path):
    rules = {
        "formulas": ["work = 2 * n**3", "gflops = work / seconds / 1e9"],
        "thresholds": ["quick: gflops > 50", "waiting: cpu_seconds < 0"],
    }
    _, gemm, waits, _ = compare(tmp_path, samples.GOOGLE_CONSOLE, **rules).rows
    assert gemm.metrics["gflops"] == pytest.approx(2 * 64**3 / 10.2e3, rel=1e-5)
    assert (gemm.labels, waits.labels) == (["quick"], [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"formulas": ["x = secnds"]}, "Did you mean 'seconds'"),
        ({"formulas": ["x = open('f')"]}, "not a formula"),
        ({"formulas": ["x = seconds / 0"]}, "division by zero"),
        ({"formulas": ["seconds * 2"]}, "name = expression"),
        ({"thresholds": ["seconds > 2"]}, "label: condition"),
        ({"filter": "absent"}, "No row's name"),
    ],
)
def test_bad_arguments(tmp_path, arguments, cause):
    with pytest.raises(WavesmithError, match=cause):
        compare(tmp_path, samples.GOOGLE_CONSOLE, **arguments)


def test_pages_are_short_ranked_and_complete(tmp_path):
    sides = ["\n".join(f"case/{size} {1 + size * slope} ns 1 ns 9" for size in range(200)) for slope in (1, 0)]
    names, offset = [], 0
    while offset is not None:
        result = compare(tmp_path, *sides, offset=offset)
        assert len(json.dumps(result.as_json())) < 12_000
        names, offset = names + [row.name for row in result.rows], result.next_offset
    assert names == [f"case/{size}" for size in reversed(range(200))]
