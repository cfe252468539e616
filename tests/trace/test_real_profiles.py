"""Other people's profiles, against TraceLens' figures and the profilers' own sums."""

import json
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from tests.trace.samples import RECORDED, analyse
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace import tensors, work
from wavesmith.tools.trace.events import Detail

TIMELINE = {"total_ms": "total_time", "busy_ms": "busy_time", "idle_ms": "idle_time", "compute_ms": "computation_time"}
TIMELINE |= {
    "exposed_comm_ms": "exposed_comm_time",
    "exposed_memcpy_ms": "exposed_memcpy_time",
    "total_comm_ms": "total_comm_time",
}


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.mark.parametrize("folder", ["kineto_amd", "kineto_nvidia"])
def test_timelines_kernels_and_flops_match_tracelens(data, folder):
    traces = {
        name: one
        for name, one in json.loads((data / "expected.json").read_bytes())["traces"].items()
        if name.startswith(folder)
    }
    assert len(traces) == len(list((data / folder).iterdir()))
    for name, expected in traces.items():
        found = analyse(data / name, limit=10_000)
        for ours, theirs in TIMELINE.items():
            assert getattr(found.timeline, ours) == approx(
                expected["timeline_ms_all_gpu_events"][theirs], rel=1e-3, abs=1e-5
            ), (name, ours)
        assert found.kernel_count == expected["kernel_count"]

        for ours, theirs in zip(found.kernels[:5], expected["top5_kernels"], strict=True):
            assert (ours.count, ours.total_us) == (theirs["count"], approx(theirs["total_us"], rel=1e-3)), name
        for operator in (one for one in expected["ops"] if "GFLOPS" in one):
            dims, types, scalars = (
                json.dumps(operator[key]) for key in ("input_dims", "input_type", "concrete_inputs")
            )
            detail = Detail(dims=dims, types=types, scalars=scalars)
            shapes = tensors.describe(tensors.arguments(detail))
            rows = [
                row for row in found.operators if row.name == operator["op"] and (row.shapes or "").startswith(shapes)
            ]
            assert approx(operator["GFLOPS"] * 1e9, rel=1e-9) in [row.flops for row in rows], (
                name,
                operator["op"],
                shapes,
            )
            assert work.of(operator["op"], detail).bytes == approx(operator["Data Moved (MB)"] * 2**20, rel=1e-3)


def test_rocprofv3_json(data):
    expected = json.loads((data / "expected.json").read_bytes())["rocprofv3_json/908_results.json.gz"]
    found = analyse(data / "rocprofv3_json/908_results.json.gz")
    assert (found.gpu, found.kernel_count) == ("MI350X", expected["dispatches"])
    assert (found.timeline.busy_ms, found.kernel_ms) == approx((expected["own_union_ms"], expected["own_sum_ms"]))


@pytest.mark.parametrize(
    "folder",
    ["kineto_amd", "kineto_nvidia", "nsys", "presentmon", "rocprof_compute", "rocprof_legacy", "rocprofv3_csv", "rpd"],
)
def test_every_profile_gives_an_answer_or_names_what_it_lacks(data, folder):
    for path in [*sorted((data / folder).iterdir()), data / folder]:
        if path.name.endswith("roofline.csv"):
            with pytest.raises(WavesmithError, match="no profile"):
                analyse(path)
            continue
        found = analyse(path)
        assert found.timeline.total_ms or found.warnings, path
        assert len(json.dumps(found.as_json(), indent=2)) < 12_000


@pytest.mark.parametrize(
    ("file", "query"),
    [
        ("rpd/matmul_large.rpd", "SELECT count(*), sum(duration) FROM kernel"),
        ("nsys/mfu_2gpu_before.sqlite", "SELECT count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL"),
        ("rocprof_legacy/blog_HIP_trace_results.db", "SELECT count(*), sum(DurationNs) FROM OPS"),
    ],
)
def test_databases_agree_with_their_own_sums(data, file, query):
    with closing(sqlite3.connect(f"{(data / file).as_uri()}?immutable=1", uri=True)) as connection:
        count, nanoseconds = connection.execute(query).fetchone()
    found = analyse(data / file)
    assert (found.kernel_count, found.kernel_ms) == (count, approx(nanoseconds / 1e6))


@pytest.mark.parametrize(("gpu", "read"), [("MI200", 8), ("MI300A_A1", 8), ("MI300X_A1", 8), ("MI350", None)])
def test_counters_give_the_bytes_that_a_copy_of_8_mib_reads(data, gpu, read):
    found = analyse(data / f"rocprof_compute/{gpu}_pmc_perf.csv")
    assert found.counters[0].read_bytes == (read and approx(read << 20, rel=0.01))
    assert (found.counters[0].mean_us is None) == ("MI300" in gpu) == any("rounded" in one for one in found.warnings)


def test_traps_in_real_files(data):
    assert (
        analyse(data / "kineto_amd/mi300_qwen05b.json.gz", view="kernels", filter="MT256x128x64").kernels[0].workgroups
        == 280
    )
    assert analyse(data / "kineto_amd/vllm_decode_graph.json.gz").phases[0].name == "decode"
    assert analyse(data / "kineto_amd/vllm_piecewise_graph.json.gz").phases[0].name == "mixed"
    assert analyse(data / "rocprofv3_csv/llamacpp_prefill_kernel_trace.csv").phases[0].name.startswith("prefill")
    assert analyse(data / "rocprofv3_csv/llamacpp_decode_kernel_trace.csv").phases[0].name.startswith("decode")
    assert "reads zero" in " ".join(analyse(data / "rocprofv3_csv/gfx1201_counter_collection.csv").warnings)
    assert analyse(data / "nsys/mfu_2gpu_before.sqlite", view="collectives").collectives[0].matched > 30


def test_planted_faults_are_ranked_first_and_the_diff_finds_them_gone():
    before = analyse(RECORDED / "before.json.gz", limit=50)
    assert {one.kind for one in before.opportunities[:3]} == {"exposed_copy", "host_stall", "launch_bound"}
    assert "sleep" in next(one.name for one in before.opportunities if one.kind == "host_stall")
    chain = next(one for one in before.opportunities if one.kind == "fusable_chain")
    assert chain.name == "copy_ > pow > mean > add > rsqrt > mul > copy_"
    after = analyse(RECORDED / "after.json.gz", baseline=str(RECORDED / "before.json.gz"), limit=50)
    fused = next(row for row in after.operators if "rms_norm" in row.name)
    assert 0.5 < chain.max_saving_ms / (0.6949 - fused.total_us / 1e3) < 1.5
    total, *parts = (row.change_ms for row in after.changes if row.level == "timeline")
    assert total == approx(sum(parts), abs=1e-4) and total < -40
    assert (after.changes[5].name, after.changes[5].cause) == ("copy", "gone")
    assert all(0 < row.roofline_share <= 1 for row in before.operators if row.category in work.MATRIX_CATEGORIES)


@pytest.mark.parametrize("page", ["full", "raw", "summary"])
def test_ncu(page):
    found = analyse(RECORDED / f"ncu_{page}.csv.gz", filter="saxpy")
    kernel, counted = found.kernels[0], found.counters[0]
    assert (kernel.mean_us, kernel.occupancy, kernel.vgprs) == (approx(246, rel=0.02), 1, 16)
    assert counted.bandwidth_share == approx(0.66, abs=0.02) and found.timeline.idle_ms is None
