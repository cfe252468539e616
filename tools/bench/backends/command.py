"""Any command, script or built program, timed whole."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.backends import gpus
from wavesmith.tools.bench.backends.plan import Plan
from wavesmith.tools.bench.command import shell
from wavesmith.tools.bench.workload import Workload, as_variables


def plan(workload: Workload, _folder: Path) -> Plan:
    """Defines become environment variables; `compiler` and `flags` become CC, CXX, CFLAGS and CXXFLAGS."""
    made = Plan(run=_text(workload))
    made.env = as_variables(workload.defines)
    made.env |= dict.fromkeys(("CC", "CXX"), workload.compiler) if workload.compiler else {}
    made.env |= dict.fromkeys(("CFLAGS", "CXXFLAGS"), " ".join(workload.flags)) if workload.flags else {}
    if workload.cpus:
        made.run = shlex.join(["taskset", "-c", ",".join(map(str, workload.cpus)), *shell(str(made.run))])
        made.obstacle = None if shutil.which("taskset") else "cpus needs taskset. Install util-linux."
    if workload.device and workload.device != "cpu":
        gpus.assign(made, workload, "AMD", "NVIDIA")
    return made


def _text(workload: Workload) -> str:
    if not workload.source:
        return " ".join([workload.command or "", *map(shlex.quote, workload.args)])
    if workload.source.suffix == ".py":
        return shlex.join([workload.python or sys.executable, str(workload.source), *workload.args])
    if not os.access(workload.source, os.X_OK):
        raise WavesmithError(f"{workload.source} is not executable. Build it, name its backend, or give its command.")
    return shlex.join([str(workload.source), *workload.args])
