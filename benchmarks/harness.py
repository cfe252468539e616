"""The kernel harness against `triton.testing.do_bench` and ncu, on an NVIDIA GPU with nvcc, PyTorch, Triton and CuPy.

Targets: within 5% of both, on a memory-bound and a compute-bound kernel; and no gain from a side stream.
"""

import importlib
import sys
from pathlib import Path

import torch
from triton.testing import do_bench

from wavesmith.tools.bench.tool import run_benchmark
from wavesmith.tools.trace.tool import analyze_trace

SOURCE = Path(__file__).with_name("harness_kernels.cu")
FUNCTIONS = str(SOURCE.with_suffix(".py"))


def buffers(count: int) -> list[str]:
    return [f"buffer:float:read:{count}"] * 2 + [f"buffer:float:write:{count}"]


def report(name: str, ours: float, others: dict[str, float]) -> None:
    rivals = "; ".join(f"{tool} {seconds * 1e6:.1f} us ({ours / seconds - 1:+.1%})" for tool, seconds in others.items())
    print(f"{name}: {ours * 1e6:.1f} us; {rivals}", flush=True)


def main() -> None:
    sys.path.insert(0, str(SOURCE.parent))
    kernels = importlib.import_module(SOURCE.stem)
    print(torch.cuda.get_device_name())
    for name, count, blocks in (("triad", 1 << 27, 1 << 17), ("polynomial", 1 << 22, 1 << 14)):
        launch = {"kernel": name, "grid": [blocks], "block": [256], "kernel_args": buffers(count)}
        ours = run_benchmark(path=str(SOURCE), profile=True, **launch)
        tensors = [torch.rand(count, device="cuda") * 2 - 1 for _ in range(3)]
        theirs = do_bench(lambda: kernels.launch_cuda(name, blocks, *tensors))  # noqa: B023
        profiled = analyze_trace(ours.trace_path, filter=name).kernels[0].mean_us
        report(name, ours.median_seconds, {"do_bench": theirs / 1e3, "ncu": profiled / 1e6})

    count = 1 << 26
    ours = run_benchmark(
        path=FUNCTIONS, kernel="triton_triad", grid=[count // 1024], defines=["BLOCK=1024"], kernel_args=buffers(count)
    )
    tensors = [torch.rand(count, device="cuda") for _ in range(3)]
    theirs = do_bench(lambda: kernels.triton_triad[(count // 1024,)](*tensors, BLOCK=1024))
    report("Triton triad", ours.median_seconds, {"do_bench": theirs / 1e3})

    for count in (1 << 26, 1 << 22):
        rivals = ["kernel=honest,side_stream,side_stream_joined,tenth_on_a_side_stream"]
        result = run_benchmark(path=FUNCTIONS, sweep=rivals, kernel_args=buffers(count), budget_seconds=3)
        for row in result.variants:
            print(
                f"{count} floats, {row.name}: rank {row.rank}, {row.median} s, speedup {row.speedup} {row.reason or ''}"
            )
        tensors = [torch.rand(count, device="cuda") for _ in range(3)]
        fooled = do_bench(lambda: kernels.honest(*tensors)) / do_bench(lambda: kernels.side_stream(*tensors))  # noqa: B023
        print(f"do_bench gives the side stream a speedup of {fooled:.1f}", *result.warnings, sep="\n", flush=True)


if __name__ == "__main__":
    main()
