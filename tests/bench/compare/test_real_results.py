import pytest

from wavesmith.tools.bench.compare.tool import compare_results


@pytest.fixture
def compare(shared):
    return lambda *files, **arguments: compare_results(*(str(shared / "data" / file) for file in files), **arguments)


def test_the_aborted_log(compare):
    result = compare("pasted/hgemm_gfx1151_aborted.txt")
    assert len(result.rows) == 48 and result.rows[-1].metrics["TFLOPS"] == 43.7682
    assert result.errors[0].startswith("rocBLAS error") and "gfx1151" in result.errors[0]


def test_the_tuned_kernel(compare):
    result = compare("pasted/hgemm_gfx1103_default.txt", "pasted/hgemm_gfx1103_tuned.txt")
    (row,) = (row for row in result.rows if "wmma_opt_2,m:4096" in row.name)
    assert row.speedup == pytest.approx(11, abs=0.1) and row.note == "too few samples"


def test_repeated_names_are_kept_apart(compare):
    rows = compare("pasted/llama_bench_gfx1151.md", filter="pp4096").rows
    assert {row.name: row.baseline for row in rows} == {"pp4096": 166.67, "pp4096 #2": 166.53}


def test_two_tables_of_one_paste_have_no_winner(compare):
    result = compare("pasted/llama_bench_tabs_two_runs.txt")
    assert (result.inputs[0].tables, result.total_rows, set(result.verdicts)) == (2, 17, {"same", "inconclusive"})


def test_decode_against_the_bandwidth_of_the_gpu_in_the_log(compare):
    decode = compare("llama_bench/strix_halo_markdown.txt").rows[1]
    assert decode.metrics["bandwidth_share"] == pytest.approx(0.643, abs=0.001) and decode.labels == ["memory-bound"]


def test_a_cold_sample_and_unlike_workloads_are_pointed_out(compare):
    assert "cold" in compare("llama_bench/strix_halo_prefill.json").warnings[0]
    assert "workloads differ" in compare("serving/dstack_1p3d.json", "serving/dstack_2p2d.json").warnings[0]


def test_google_json(compare):
    rows = compare("google_benchmark/handmade_test1_run1.json").rows
    assert len(rows) == 14 and {row.name: row.baseline for row in rows}["BM_NotBadTimeUnit"] == 0.4
