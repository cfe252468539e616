"""OpenCL kernels, through pyopencl."""

import importlib.util
from pathlib import Path

from wavesmith.tools.bench.backends import plan as plans
from wavesmith.tools.bench.workload import Workload


def plan(workload: Workload, folder: Path) -> plans.Plan:
    made = plans.for_driver("opencl", workload, workload.complete_launch(), folder, options=workload.compiler_words)
    if not importlib.util.find_spec("pyopencl"):
        made.obstacle = "The OpenCL backend needs pyopencl. Install Wavesmith's `opencl` extra."
    return made
