"""PyTorch functions and Triton kernels, in the user's own interpreter."""

import ast
import contextlib
import shutil
from pathlib import Path

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.backends import plan as plans
from wavesmith.tools.bench.workload import Workload


def plan(workload: Workload, folder: Path) -> plans.Plan:
    if not workload.kernel:
        raise WavesmithError("Name the function or Triton kernel to time as kernel.")
    keywords = {name: _value(text) for name, _, text in (define.partition("=") for define in workload.defines)}
    given = {"keywords": keywords, "has_grid": bool(workload.grid), "has_block": bool(workload.block)}
    made = plans.for_driver("torch", workload, workload.launch, folder, workload.python, **given)
    if workload.python and not shutil.which(workload.python):
        made.obstacle = f"There is no interpreter {workload.python!r}. Give one that has PyTorch as python."
    return made


def _value(text: str) -> object:
    with contextlib.suppress(ValueError, SyntaxError):
        if isinstance(value := ast.literal_eval(text or "True"), int | float | str):
            return value
    return text
