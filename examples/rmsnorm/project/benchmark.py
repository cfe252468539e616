"""Times a stack of residual blocks: `benchmark.py DEVICE ROWS`. With a third argument, it writes a profile there."""

import statistics
import sys
import time
from pathlib import Path

import torch
from ops import rmsnorm

WIDTH, RANK, LAYERS, STEPS = 1024, 64, 4, 9
device, rows = sys.argv[1], int(sys.argv[2])
torch.manual_seed(0)
torch.set_num_threads(1)
weight, tokens = torch.rand(WIDTH).to(device), torch.randn(rows, WIDTH).to(device)
down, up = (torch.randn(shape).to(device) / 32 for shape in ((WIDTH, RANK), (RANK, WIDTH)))


def step() -> float:
    """Reading the result waits for the device."""
    x = tokens
    for _ in range(LAYERS):
        x = torch.addmm(x, torch.relu(rmsnorm(x, weight) @ down), up)
    return x[-1].abs().sum().item()


def write_profile(path: Path) -> None:
    with torch.profiler.profile(record_shapes=True) as recorder:
        for _ in range(STEPS):
            step()
    if device != "cpu":
        return recorder.export_chrome_trace(str(path))
    # A CPU has no kernels, so its operators stand in for them.
    lines = (f"{one.name},{one.cpu_time_total}\n" for one in recorder.events() if not one.cpu_parent)
    path.write_text("kernel,duration_us\n" + "".join(lines))
    return None


print(f"checksum {step():.5g}")
if len(sys.argv) > 3:
    write_profile(Path(sys.argv[3]))
times = []
for _ in range(STEPS):
    started = time.perf_counter()
    step()
    times.append(time.perf_counter() - started)
print(f"step: {statistics.median(times) * 1e3:.4f} ms")
