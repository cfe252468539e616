import csv
import json
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client
from pytest import approx

from tests.trace.samples import MI300X, Kineto, analyse, overlapping
from wavesmith.server.app import Server
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace import intervals, loading, names
from wavesmith.tools.trace.nesting import Nest


def test_the_timeline_gaps_and_window(tmp_path):
    path = overlapping().save(tmp_path)
    found = analyse(path)
    assert list(found.timeline.model_dump().values()) == [0.45, 0.35, 0.1, 0.15, 0.1, 0.1, 0.15, 0.15]
    assert (found.gaps[0].start_ms, found.gaps[0].cause, found.gaps[0].host) == (0.3, "host", "in train.py(7): load")
    assert analyse(path, view="copies").copies[0].bandwidth_gbs == 20
    window = analyse(path, start_ms=0.075, end_ms=0.25)
    assert list(window.timeline.model_dump().values())[:6] == [0.175, 0.175, 0, 0.025, 0.1, 0.05]
    assert window.operators == []
    listed = analyse(path, view="events", offset=1, limit=2)
    assert ([row.start_ms for row in listed.events], listed.rows["events"]) == ([0.05, 0.15], 4)
    with pytest.raises(WavesmithError, match=r"from 0 to 0\.450 ms"):
        analyse(path, start_ms=5)


SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 15)), max_size=12)


@given(SPANS)
def test_the_union_is_the_covered_time(spans):
    frame = pd.DataFrame([(start, start + length) for start, length in spans], columns=["start", "end"], dtype=float)
    assert intervals.union(frame) == len({tick for start, length in spans for tick in range(start, start + length)})


@given(SPANS, st.integers(0, 55))
def test_the_innermost_span_is_the_last_to_start_among_those_that_hold_the_time(spans, time):
    rows = [(index % 2, start, start + length) for index, (start, length) in enumerate(spans)]
    nest = Nest(pd.DataFrame(rows, columns=["thread", "start", "end"], dtype=float))
    holding = [(start, -end) for thread, start, end in rows if thread == 1 and start <= time <= end]
    found = nest.innermost(np.array([1]), np.array([float(time)]))[0]
    assert (nest.start[found], -nest.end[found]) == max(holding) if holding else found == -1


@pytest.mark.parametrize(
    ("name", "dims", "scalars", "flops", "elements"),
    [
        ("aten::mm", [[4, 5], [5, 6]], [], 240, 20 + 30 + 24),
        ("aten::baddbmm", [[6], [2, 4, 5], [2, 5, 6]], [], 480 + 48, 6 + 40 + 60 + 48),
        (
            "aten::_scaled_dot_product_flash_attention",
            [[1, 4, 10, 8], [1, 2, 10, 8], [1, 2, 10, 8], [], []],
            ["", "", "", "0.", "True"],
            6400,
            960,
        ),
        (
            "flash_attn::_flash_attn_forward",
            [[1, 10, 4, 8], [1, 20, 4, 8], [1, 20, 4, 8], [], []],
            ["", "", "", "0.", "False"],
            25600,
            1920,
        ),
        (
            "aten::convolution",
            [[1, 4, 8, 8], [6, 2, 3, 3], *[[]] * 7],
            ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "2"],
            2 * 16 * 108,
            256 + 108 + 96,
        ),
        (
            "aten::convolution",
            [[1, 4, 8], [4, 3, 2], *[[]] * 7],
            ["", "", "", "[2]", "[0]", "[1]", "True", "[0]", "1"],
            2 * 8 * 24,
            32 + 24 + 48,
        ),
        ("aten::native_layer_norm", [[4, 8], [], [8], [8]], [], 160, 80),
        ("aten::sum", [[4, 8], []], ["", "[-1]"], 32, 36),
        ("aten::add", [[4, 8], [8]], [], 32, 72),
        ("aten::copy_", [[4, 8], [4, 8]], [], 0, 64),
        ("aten::mm", [[4, 5], [7, 6]], [], None, None),
    ],
)
def test_work_of_operators(tmp_path, name, dims, scalars, flops, elements):
    row = analyse(Kineto().operator(name, dims, 10, 10, scalars).save(tmp_path)).operators[0]
    assert (row.flops, row.bytes_moved) == (flops, elements and elements * 2)


@pytest.mark.parametrize(
    ("change", "gpu"),
    [
        ({}, "MI300X"),
        ({"name": ""}, "MI300X"),
        ({"name": "", "totalGlobalMem": 256 << 30}, "MI325X"),
        ({"name": "Mystery 9000"}, None),
        ({"numSms": 38, "totalGlobalMem": 24 << 30}, None),
    ],
)
def test_only_an_identified_gpu_has_a_roof(tmp_path, change, gpu):
    path = Kineto(MI300X | change).operator("aten::mm", [[8192, 8192], [8192, 8192]], 10, 3364).save(tmp_path)
    found = analyse(path)
    if gpu:
        assert (found.gpu, found.operators[0].roofline_share, found.opportunities[0].max_saving_ms) == (
            gpu,
            0.25,
            approx(2.523),
        )
    else:
        assert found.operators[0].roofline_share is None and "no roofline" in found.warnings[0]
        assert analyse(path, peak_tflops=653.7, bandwidth_gbs=5000).operators[0].roofline_share == 0.5


@pytest.mark.parametrize(
    ("full", "expected"),
    [
        (
            "Cijk_Ailk_Bjlk_HHS_BH_Bias_MT128x64x32_MI32x32x1_SN_K1",
            ("Cijk_Ailk_Bjlk_HHS_BH_MT128x64x32", "gemm", "Tensile", "128x64x32, NT fp16, matrix instruction 32x32"),
        ),
        (
            "_ZN7ck_tile6kentryILi1ENS_13FmhaFwdKernelIDF16bEEEEvv",
            ("ck_tile::kentry<FmhaFwdKernel>", "attention", "CK", None),
        ),
        ("_ZN5aiter14rmsnorm_kernelIDF16bLi256EEEvv.kd", ("aiter::rmsnorm_kernel", "norm", "AITER", None)),
        (
            "triton_poi_fused_addmm_convolution_0",
            ("triton_poi_fused_addmm_convolution_0", "elementwise", "Triton", None),
        ),
        ("void mul_mat_vec_q<(ggml_type)12, 1>(void const*)", ("mul_mat_vec_q<q4_K, 1>", "gemm", "ggml", None)),
        ("naive_conv_fwd_nchw", ("naive_conv_fwd_nchw", "convolution", "MIOpen", None)),
        ("convert_units(Convolution*)", ("convert_units", "other", None, None)),
    ],
)
def test_names(full, expected):
    label = names.label(full)
    assert (label.short, label.category, label.library, label.tile) == expected


def test_launch_bound_stretches_synchronisation_and_queued_work(tmp_path):
    trace = Kineto()
    for index in range(20):
        trace.kernel("tiny", index * 30, 3, launched=index * 30 - 4)
    trace.kernel("long", 600, 400, launched=590).kernel("queued", 1002, 98, launched=595)
    trace.span("cuda_runtime", "hipStreamSynchronize", 600, 502).kernel("next", 1400, 10, launched=1395)
    found = analyse(trace.save(tmp_path))
    assert found.idle_ms_by_cause == {"launch": 0.54, "sync": 0.3, "queued": 0.002}
    assert [(one.kind, one.max_saving_ms) for one in found.opportunities if one.kind != "hot_kernel"] == [
        ("launch_bound", 0.54),
        ("host_stall", 0.3),
    ]
    assert found.stretches[0].kernel_count >= 20 and found.short_kernels == 20


def test_graphs_and_phases(tmp_path):
    trace = Kineto().span("user_annotation", "step[EXTEND bs=1 toks=512]", 0, 20).kernel("big", 30, 500, launched=5)
    for step in (1000, 2000):
        trace.span("user_annotation", "step[DECODE bs=4]", step, 20).span(
            "cuda_runtime", "hipGraphLaunch", step + 1, 9, correlation=step
        )
        for index, name in enumerate(("gemv", "norm", "gemv")):
            trace.span("kernel", name, step + 30 + index * 20, 10, device=0, stream=0, correlation=step)
    trace.span("user_annotation", "step[EXTEND bs=1 toks=8]", 1400, 20).kernel("big", 1430, 100, launched=1405)
    found = analyse(path := trace.save(tmp_path))
    assert [(row.name, row.steps, row.tokens, row.busy_ms) for row in found.phases] == [
        ("prefill", 2, 520, 0.6),
        ("decode", 2, 8, 0.06),
    ]
    assert [(row.replays, row.kernels_per_replay, row.name, row.count) for row in found.graphs] == [
        (2, 3, "gemv", 4),
        (2, 3, "norm", 2),
    ]
    decode = analyse(path, phase="decode")
    assert (decode.kernel_count, decode.timeline.total_ms, decode.timeline.idle_ms) == (6, 0.1, 0.04)


@pytest.mark.parametrize("clock_error", [0, 700, 10**9])
def test_the_straggler_is_found_whatever_the_clocks(tmp_path, clock_error):
    message = {
        "Collective name": "allreduce",
        "In msg nelems": 10**6,
        "Out msg nelems": 10**6,
        "Group size": 4,
        "dtype": "Float",
    }
    for rank in range(4):
        trace = Kineto(distributedInfo={"rank": rank, "world_size": 4})
        for step in range(5):
            start, computing = step * 1000 + rank * clock_error, 900 if rank == 2 else 600
            trace.kernel("gemm", start, computing).kernel(
                "ncclDevKernel_Generic", start + computing, 1000 - computing, **message
            )
        trace.save(tmp_path, f"worker{rank}.json")
    found = analyse(tmp_path)
    row = found.collectives[0]
    assert (found.straggler, row.name, row.matched, row.mean_skew_us, row.algorithm_gbs, row.bus_gbs) == (
        "rank 2, GPU 0",
        "all_reduce",
        5,
        300,
        40,
        60,
    )
    assert next(one for one in found.opportunities if one.kind == "straggler").max_saving_ms == 1.5
    assert [device.exposed_comm_ms for device in found.devices] == [2, 2, 0.5, 2]
    assert analyse(tmp_path, rank=2).timeline.compute_ms == 4.5


def test_a_diff_scales_by_steps_and_tells_more_calls_from_slower_ones(tmp_path):
    def trace(steps, gemm, adds):
        made = Kineto()
        for step in range(steps):
            made.span("user_annotation", f"ProfilerStep#{step}", step * 1000, 900).kernel(
                "gemm", step * 1000 + 10, gemm, launched=step * 1000 + 1
            )
            for index in range(adds):
                made.kernel("add", step * 1000 + 500 + index * 20, 10, launched=step * 1000 + 5)
        return made

    before, after = trace(1, 100, 1).save(tmp_path, "a"), trace(2, 300, 3).save(tmp_path, "b")
    rows = [
        (row.name, row.change_ms, row.cause)
        for row in analyse(after, baseline=str(before)).changes
        if row.level == "kernel"
    ]
    assert rows == [("gemm", 0.4, "100 to 300 us a call"), ("add", 0.04, "2 to 6 calls, 10 to 10 us a call")]


def test_names_stay_text_in_exports_and_pictures(tmp_path):
    hostile = '=HYPERLINK("x") <script>&'
    trace = overlapping().operator("aten::bmm", [[2, 8, 8], [2, 8, 8]], 500, 9, kernel=hostile)
    files = {
        Path(file).name: Path(file)
        for file in analyse(trace.save(tmp_path), plot=True, export=True, output_dir=str(tmp_path / "out")).files
    }
    rows = list(csv.DictReader(files["kernels.csv"].read_text("utf-8-sig").splitlines()))
    assert rows[-1]["name"].startswith("'=") and rows[-1]["full_name"] == f"'{hostile}"
    for picture, words in (("timeline.svg", "communication"), ("roofline.svg", "aten::mm 1024x512")):
        assert words in "".join(ET.parse(files[picture]).getroot().itertext())


def test_the_cache_answers_until_the_file_changes(tmp_path, monkeypatch):
    loads = []
    monkeypatch.setattr(loading, "load", lambda inputs, load=loading.load: loads.append(1) or load(inputs))
    first = analyse(path := overlapping().save(tmp_path))
    assert analyse(path) == first and analyse(path, start_ms=0.35).kernel_count == 1 and len(loads) == 1
    overlapping().kernel("more", 600, 1).save(tmp_path)
    assert analyse(path).kernel_count == 4


async def test_over_mcp_a_huge_answer_stays_short(tmp_path):
    for rank in range(12):
        trace = Kineto(distributedInfo={"rank": rank})
        for index in range(60):
            trace.operator(
                f"custom::{'x' * 300}{index}", [[10**6] * 6] * 9, index * 500, 90, kernel=f"{'k' * 5000}{index}"
            )
        trace.save(tmp_path, f"{rank}.json")
    async with Client(Server([tmp_path])) as client:
        for view in ("summary", "kernels", "operators"):
            answer = (await client.call_tool("analyze_trace", {"path": ".", "view": view})).structured_content
            assert (
                answer["kernel_count"] == 720
                and "truncated" not in answer
                and len(json.dumps(answer, indent=2)) < 12_000
            )


@pytest.mark.parametrize(("operator", "chains"), [("aten::zero_", 1), ("aten::mm", 0)])
def test_a_gemms_own_memset_is_no_part_of_a_fusable_chain(tmp_path, operator, chains):
    trace = Kineto().kernel("rmsnorm", 100, 500, launched=10).span("cpu_op", operator, 20, 10)
    trace.kernel("Memset (Device)", 600, 2, launched=22, cat="gpu_memset", call="hipMemsetAsync")
    assert [one.kind for one in analyse(trace.save(tmp_path)).opportunities].count("fusable_chain") == chains
