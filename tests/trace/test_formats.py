"""Each format, from a small file of the project's own."""

import json

import pytest
from pytest import approx

from tests.trace.samples import KERNEL_TRACE, analyse, database, saved

AGENTS = "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Name,Product_Name\n0,0,CPU,64,EPYC,EPYC\n2,2,GPU,304,gfx942,AMD Instinct MI300X\n"
STATISTICS = 'Name,Calls,TotalDurationNs,AverageNs\n"void add<float>(float*, int)",2,30001,15000.5\n"mul(float*) [clone .kd]",1,5000,5000\n'
COUNTERS = "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n"


def totals(found):
    return {row.name: (row.count, row.total_us) for row in found.kernels}


def test_a_rocprofv3_folder_counts_each_kernel_once(tmp_path):
    add = '"void add<float>(float*, int)"'
    files = {
        "7_kernel_trace.csv": KERNEL_TRACE,
        "7_kernel_stats.csv": STATISTICS,
        "7_agent_info.csv": AGENTS,
        "7_hip_api_trace.csv": "Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        "HIP_RUNTIME_API,hipMalloc,7,9,9007199254790000,9007199255780000\nHIP_RUNTIME_API,hipLaunchKernel,7,3,9007199255781000,9007199255785000\n",
        "7_memory_copy_trace.csv": "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp\n"
        "MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,Agent 0,Agent 2,9007199254730001,9007199254740001\n",
        "pmc_1/8_counter_collection.csv": COUNTERS
        + f"1,2,{add},FETCH_SIZE,1.0e+04,5000,15000\n1,2,{add},TCC_HIT_sum,30,5000,15000\n1,2,{add},TCC_MISS_sum,10,5000,15000\n",
        "pmc_2/9_counter_collection.csv": COUNTERS + f"1,2,{add},WRITE_SIZE,10000,7000,17000\n",
        "notes.txt": "run on Tuesday",
    }
    for name, content in files.items():
        saved(tmp_path, content, name)
    found = analyse(tmp_path, limit=9)
    assert totals(found) == {"add<float>": (2, 30.001), "mul": (1, 5)}
    assert (found.gpu, found.timeline.total_ms, found.timeline.exposed_memcpy_ms) == ("MI300X", 1.065001, 0.01)
    assert (found.kernels[0].occupancy, found.kernels[0].limiter, found.gaps[0].host) == (0.5, "vgprs", "hipMalloc")
    assert (found.counters[0].bandwidth_gbs, found.counters[0].l2_hit_rate) == (2048, 0.75)
    alone = analyse(tmp_path / "7_kernel_trace.csv", view="kernels")
    assert (alone.gpu, alone.kernels[0].workgroups) == ("MI300X", 16)
    counted = analyse(tmp_path / "pmc_1")
    assert (counted.kernel_count, counted.kernel_ms) == (1, 0.01)


def test_statistics_of_api_calls_are_not_kernels(tmp_path):
    found = analyse(saved(tmp_path, "Name,Calls,TotalDurationNs\nhipMalloc,2,900\nhipLaunchKernel,4,100\n"))
    assert found.kernel_count == 0 and found.host_calls[0].name == "hipMalloc" and "no GPU work" in found.warnings[0]
    summed = analyse(saved(tmp_path, STATISTICS))
    assert (summed.kernel_count, summed.timeline.idle_ms, summed.kernels[0].total_us) == (3, None, 30.001)


@pytest.mark.parametrize("sort_keys", [False, True])
def test_rocprofv3_json(tmp_path, sort_keys):
    def record(start, end, **more):
        return {
            "size": 1,
            "thread_id": 7,
            "correlation_id": {"internal": 1},
            "start_timestamp": start,
            "end_timestamp": end,
            **more,
        }

    launch = {
        "agent_id": {"handle": 99},
        "kernel_id": 5,
        "workgroup_size": {"x": 256, "y": 1, "z": 1},
        "grid_size": {"x": 1024, "y": 1, "z": 1},
    }
    process = {
        "agents": [
            {
                "id": {"handle": 99},
                "type": 2,
                "cu_count": 304,
                "name": "gfx942",
                "product_name": "AMD Instinct MI300X",
                "logical_node_id": 2,
            }
        ],
        "counters": [{"id": {"handle": 3}, "name": "FETCH_SIZE"}],
        "strings": {
            "buffer_records": [{"operations": ["hipLaunchKernel", "MEMORY_COPY_HOST_TO_DEVICE"]}],
            "marker_api": [{"key": 1, "value": "decode"}],
        },
        "kernel_symbols": [{"kernel_id": 5, "formatted_kernel_name": "add(float*)", "arch_vgpr_count": 256}],
        "callback_records": {
            "counter_collection": [
                {
                    "dispatch_data": record(5000, 7000, dispatch_info=launch),
                    "records": [{"counter_id": {"handle": 3}, "value": 1}] * 2,
                }
            ]
        },
        "buffer_records": {
            "kernel_dispatch": [record(5000, 7000, dispatch_info=launch)],
            "hip_api": [record(4000, 4500)],
            "marker_api": [record(3000, 4800)],
            "memory_copy": [record(7000, 8000, operation=1, dst_agent_id={"handle": 99}, bytes=5000)],
        },
    }
    found = analyse(saved(tmp_path, json.dumps({"rocprofiler-sdk-tool": [process]}, sort_keys=sort_keys)))
    assert totals(found) == {"add": (1, 2)} and found.kernels[0].occupancy == 0.25
    assert (found.timeline.exposed_memcpy_ms, found.phases[0].name, found.counters[0].read_bytes) == (
        0.001,
        "decode",
        2048,
    )


def test_rocpd(tmp_path):
    script = """
    CREATE TABLE dispatch_1 (guid, kernel_id, pid, name, agent_abs_index, stream_id, start, "end", grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, stack_id);
    INSERT INTO dispatch_1 VALUES ('g', 1, 7, 'add(float*)', 2, 0, 5000, 7000, 512, 1, 1, 256, 1, 1, 11), ('g', 1, 7, 'add(float*)', 2, 0, 9000, 9500, 512, 1, 1, 256, 1, 1, 12);
    CREATE VIEW kernels AS SELECT * FROM dispatch_1;
    CREATE VIEW rocpd_info_kernel_symbol AS SELECT 1 id, 'g' guid, 128 arch_vgpr_count, 0 accum_vgpr_count, 16 sgpr_count;
    CREATE VIEW rocpd_info_agent AS SELECT 'GPU' type, 2 absolute_index, 'gfx942' name, 'AMD Instinct MI300X' product_name, '{"cu_count": 304}' extdata;
    CREATE VIEW memory_copies AS SELECT 'MEMORY_COPY_DEVICE_TO_HOST' name, 7 pid, 9500 start, 9900 "end", 800 size, 2 src_agent_abs_index, 0 dst_agent_abs_index;
    CREATE VIEW regions AS SELECT 'HIP_RUNTIME_API' category, 'hipLaunchKernel' name, 7 pid, 7 tid, 4000 start, 4500 "end", 11 stack_id, '{}' extdata
        UNION SELECT 'MARKER_CORE_RANGE_API', 'roctxThreadRangeA', 7, 7, 3000, 4900, 10, '{"message": "prefill"}';
    """
    found = analyse(database(tmp_path / "results.txt", script))
    assert (found.format, found.gpu, totals(found), found.kernels[0].occupancy) == (
        "rocpd",
        "MI300X",
        {"add": (2, 2.5)},
        0.5,
    )
    assert (found.timeline.idle_ms, found.phases[0].name, found.phases[0].kernel_count) == (0.002, "prefill", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["results.txt"]


RPD = """
CREATE TABLE rocpd_string (id, string); INSERT INTO rocpd_string VALUES (1, ''), (2, 'add'), (3, 'KernelExecution'), (4, 'CopyHostToDevice');
CREATE TABLE rocpd_op (id, gpuId, queueId, start, "end", description_id, opType_id); INSERT INTO rocpd_op VALUES (1, 2, 0, 5000, 7000, 2, 3), (2, 2, 0, 7000, 8000, 1, 4);
CREATE TABLE rocpd_api (id, apiName_id); CREATE TABLE rocpd_api_ops (api_id, op_id); CREATE TABLE rocpd_copyapi (api_ptr_id, size);
CREATE TABLE rocpd_kernelapi (api_ptr_id, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize, kernelName_id);
"""
NSYS = """
CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'add(float *)');
CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 5000 start, 7000 "end", 0 deviceId, 7 streamId, 1 correlationId, 1 demangledName, 0 globalPid, 32 registersPerThread,
    0 staticSharedMemory, 0 dynamicSharedMemory, 128 blockX, 1 blockY, 1 blockZ, 4 gridX, 1 gridY, 1 gridZ;
CREATE VIEW CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT 7000 start, 8000 "end", 0 deviceId, 7 streamId, 0 globalPid, 64 bytes, 1 copyKind;
"""
LEGACY = """
CREATE VIEW OPS AS SELECT 5000 BeginNs, 7000 EndNs, 2 "dev-id", 'add' Name, 1 "Index";
CREATE VIEW "COPY" AS SELECT 7000 BeginNs, 8000 EndNs, 2 "dev-id", 'CopyHostToDevice' Name, 2 "Index";
"""


@pytest.mark.parametrize(("name", "script"), [("RPD", RPD), ("nsys", NSYS), ("legacy rocprof", LEGACY)])
def test_databases_are_told_apart_by_their_tables(tmp_path, name, script):
    found = analyse(database(tmp_path / "a #1?.db", script))
    assert (found.format, totals(found), found.timeline.exposed_memcpy_ms) == (name, {"add": (1, 2)}, 0.001)


def test_legacy_rocprof_and_rocprof_compute(tmp_path):
    event = {
        "ph": "X",
        "name": "add",
        "ts": "5",
        "dur": "2",
        "args": {"BeginNs": "5100", "EndNs": "7600", "dev-id": "2", "Name": "add"},
    }
    table = "Index,KernelName,gpu-id,grd,wgr,DispatchNs,BeginNs,EndNs,CompleteNs\n0,add.kd,2,512,256,1,5100,7600,9999\n"
    script = """CREATE VIEW compute_kernel AS SELECT 1 kernel_uuid, 'add' kernel_name;
    CREATE VIEW compute_dispatch AS SELECT 1 kernel_uuid, 2 gpu_id, 5100 start_timestamp, 7600 end_timestamp;"""
    for path in (
        saved(tmp_path, json.dumps({"traceEvents": [{}, event]}), "a"),
        saved(tmp_path, table, "b"),
        database(tmp_path / "c", script),
    ):
        assert totals(analyse(path)) == {"add": (1, 2.5)}
    saved(tmp_path, "gpu_model,gpu_arch,cu_per_gpu\nMI300X_A1,gfx942,304\n", "w/sysinfo.csv")
    counters = "TCC_EA0_RDREQ_sum,TCC_EA0_RDREQ_32B_sum,TCC_BUBBLE_sum,TCC_EA0_WRREQ_sum,TCC_EA0_WRREQ_64B_sum"
    saved(
        tmp_path,
        f"GPU_ID,Grid_Size,LDS_Per_Workgroup,Kernel_Name,{counters},Start_Timestamp,End_Timestamp\n2,64,0,add,10,2,3,5,4,1000.5,1100.5\n",
        "w/pmc_perf.csv",
    )
    row = analyse(tmp_path / "w").counters[0]
    assert (row.read_bytes, row.written_bytes, row.bandwidth_share) == (
        2 * 32 + 3 * 128 + 5 * 64,
        4 * 64 + 32,
        approx(10.56 / 5300, rel=0.01),
    )


VULKAN = """\
ggml_vulkan: 0 = AMD Radeon 8060S Graphics (RADV GFX1151) (radv) | uma: 1 | fp16: 1 | warp size: 64
----------------
Vulkan Timings:
MUL_MAT q4_K m=4096 n=512 k=4096: 100 x 12000 us = 1.2e+06 us (1431.66 GFLOPS/s)
FLASH_ATTN_EXT dst(128,32,512,1),  q(128,512,32,1): 2 x 100 us = 200 us (50 GFLOPS/s)
Total time: 1.2002e+06 us.
load: something else: 12 x faster
----------------
Vulkan Timings:
MUL_MAT_ADD MUL_MAT_VEC q8_0 m=4096 n=1 k=4096: 10 x 139.5 us (240.5 GFLOPS/s)
RMS_NORM_MUL RMS_NORM(4096,1,1,1): 5 x 0.002 ms
Total time: 1405 us.
"""


def test_vulkan_log(tmp_path):
    path = saved(tmp_path, VULKAN)
    found = analyse(path)
    assert (found.gpu, found.kernel_count, found.kernel_ms, found.timeline.idle_ms) == (
        "Radeon 8060S",
        117,
        1201.605,
        None,
    )
    assert [(row.name, row.tokens, row.busy_ms) for row in found.phases] == [
        ("prefill", 512, 1200.2),
        ("decode", None, 1.405),
    ]
    decode = analyse(path, phase="decode").operators[0]
    assert (decode.count, decode.bound, decode.roofline_share) == (10, "memory", approx(0.5, abs=0.01))
    assert [row.category for row in found.kernels] == ["gemm", "gemm", "attention", "norm"]


@pytest.mark.parametrize(
    "columns", ["msBetweenPresents,msGPUActive", "FrameTime,GPUBusy", "MsBetweenPresents,MsGPUBusy"]
)
def test_presentmon(tmp_path, columns):
    rows = "game.exe,0x1,NA,NA\ngame.exe,0x1,10,9.5\ngame.exe,0x1,30,29.5\ndwm.exe,0x2,16,1\n"
    game, desktop = analyse(saved(tmp_path, f"Application,SwapChainAddress,{columns}\n{rows}")).frames
    assert (game.frames, game.fps, game.bound, desktop.bound) == (2, 50, "gpu", "not gpu")


@pytest.mark.parametrize(
    "table",
    [
        "kernel,duration_us\nadd,1000\nadd,500\nmul,250\n",
        "Name,Count,Avg (ms)\nadd,2,0.75\nmul,1,0.25\nTotal,3,1\n",
        "shader;calls;GPU Time Total (µs)\nadd;2;1.500,0\nmul;1;250,0\n",
        "op\tduration\nadd\t1ms\nadd\t500 us\nmul\t0.00025s\n",
        "name,start_us,end_us\nadd,0,1000\nadd,2000,2500\nmul,3000,3250\n",
        "| Kernel | Time (ns) |\n|---|---|\n| add | 1,000,000 |\n| add | 500,000 |\n| mul | 250,000 |\n",
        '"Type","Time(%)","Time","Calls","Avg","Name"\n,%,ms,,us,\n"GPU activities",85,1.5,2,750,"add"\n"GPU activities",15,0.25,1,250,"mul"\n"API calls",99,80,1,80000,"cudaMalloc"\n',
        "Processing [report.sqlite]...\nTime (%),Total Time (ns),Instances,Avg (ns),Style,Range\n100,9000000,1,9000000,PushPop,step\n\n"
        "Time (%),Total Time (ns),Instances,Avg (ns),Name\n85.7,1500000,2,750000.0,add\n14.3,250000,1,250000.0,mul\n",
    ],
)
def test_plain_tables(tmp_path, table):
    found = analyse(saved(tmp_path, table))
    assert totals(found) == {"add": (2, 1500), "mul": (1, 250)}
    assert [warning for warning in found.warnings if "no timestamps" not in warning] == []


def test_a_missing_unit_is_never_guessed_in_silence(tmp_path):
    path = saved(tmp_path, "name,duration\nadd,3\n")
    assert "names no unit" in analyse(path).warnings[0]
    told = analyse(path, time_unit="ms")
    assert told.kernel_ms == 3 and "unit" not in " ".join(told.warnings)
