"""Frame times for each swap chain."""

import numpy as np

from wavesmith.tools.trace import names
from wavesmith.tools.trace.results import FrameRow
from wavesmith.tools.trace.scope import Scope

_GPU_BOUND = 0.9


def by_swap_chain(scope: Scope) -> list[FrameRow]:
    rows = []
    for name, columns in scope.about.frames.items():
        whole, on_gpu, on_cpu = (np.array(column, np.float64) / 1e6 for column in columns)
        # A chain's first frame has nothing before it.
        if not (valid := whole > 0).any():
            continue
        mean = float(whole[valid].mean())
        gpu, cpu = (
            round(float(np.nanmean(one[valid])), 3) if np.isfinite(one[valid]).any() else None
            for one in (on_gpu, on_cpu)
        )
        application, _, chain = name.rpartition("\n")
        row = FrameRow(
            name=names.clip(application),
            swap_chain=names.clip(chain) or None,
            frames=int(valid.sum()),
            fps=round(1e3 / mean, 2),
            mean_ms=round(mean, 3),
            p99_ms=round(float(np.percentile(whole[valid], 99)), 3),
            gpu_busy_ms=gpu,
            cpu_busy_ms=cpu,
            bound=None if gpu is None else "gpu" if gpu >= _GPU_BOUND * mean else "not gpu",
        )
        rows.append(row)
    return sorted(rows, key=lambda row: -row.frames)
