"""Small profiles whose right answers can be worked out by hand."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from wavesmith.tools.trace.tool import analyze_trace

RECORDED = Path(__file__).with_name("recorded")
MI300X = {
    "name": "AMD Instinct MI300X",
    "computeMajor": 9,
    "computeMinor": 4,
    "numSms": 304,
    "warpSize": 64,
    "totalGlobalMem": 192 << 30,
}
EPOCH = 4_000_000_000_000


def analyse(path, **arguments):
    return analyze_trace(str(path), **arguments)


def saved(folder, content, name="profile"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


class Kineto:
    """Times are microseconds."""

    def __init__(self, device=MI300X, **top):
        self.top, self.events, self.ids = {"deviceProperties": [device], **top}, [], 0

    def span(self, cat, name, start, duration, tid=1, **args):
        self.events.append(
            {
                "ph": "X",
                "cat": cat,
                "name": name,
                "pid": 1,
                "tid": tid,
                "ts": EPOCH + start,
                "dur": duration,
                "args": args,
            }
        )
        return self

    def kernel(self, name, start, duration, launched=None, stream=0, cat="kernel", call="hipLaunchKernel", **args):
        self.ids += 1
        if launched is not None:
            self.span("cuda_runtime", call, launched, 2, correlation=self.ids)
        return self.span(cat, name, start, duration, stream, device=0, stream=stream, correlation=self.ids, **args)

    def operator(self, name, dims, start, duration, scalars=(), dtype="c10::BFloat16", kernel="work"):
        inputs = {
            "Input Dims": dims,
            "Input type": [dtype if shape else "Scalar" for shape in dims],
            "Concrete Inputs": list(scalars),
        }
        return self.span("cpu_op", name, start - 5, 4, **inputs).kernel(kernel, start, duration, launched=start - 4)

    def text(self, **options):
        return json.dumps(self.top | {"traceEvents": self.events}, **options)

    def save(self, folder, name="trace.json"):
        return saved(folder, self.text(), name)


def overlapping():
    """Compute 0-100 and 400-450, a collective 50-200, a copy 150-300."""
    trace = Kineto().operator(
        "aten::mm", [[1024, 512], [512, 2048]], 0, 100, kernel="Cijk_Alik_Bljk_BBS_BH_Bias_MT256x128x64_MI16x16x1_SN"
    )
    trace.kernel("ncclDevKernel_Generic", 50, 150, launched=10, stream=1)
    trace.kernel(
        "Memcpy HtoD (Host -> Device)",
        150,
        150,
        launched=20,
        stream=2,
        cat="gpu_memcpy",
        call="hipMemcpyAsync",
        bytes=3_000_000,
    )
    trace.span("python_function", "train.py(7): load", 290, 100).span("gpu_user_annotation", "no work", 0, 9000)
    return trace.kernel("void scale<float>(float*, int)", 400, 50, launched=395)


KERNEL_TRACE = """\
"Kind","Agent_Id","Queue_Id","Stream_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 2",1,1,"void add<float>(float*, int)",1,9007199254740001,9007199254750001,0,0,128,0,16,256,1,1,1024,4,1
"KERNEL_DISPATCH","Agent 2",1,1,"void add<float>(float*, int)",2,9007199254760001,9007199254780002,0,0,128,0,16,256,1,1,1024,4,1
"KERNEL_DISPATCH","Agent 2",1,1,"mul(float*) [clone .kd]",3,9007199255790002,9007199255795002,0,0,8,0,16,64,1,1,64,1,1
"""
