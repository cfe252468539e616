"""C and C++ programs, built with gcc or clang."""

import re
import shlex
import shutil
from pathlib import Path

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.backends.plan import HARNESS, REPORT, Plan
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.toolchain import managed


def plan(workload: Workload, folder: Path) -> Plan:
    if workload.kernel or workload.kernel_args or workload.device not in (None, "cpu"):
        raise WavesmithError(
            "A C or C++ program runs whole, on the CPU. For a GPU kernel, name the hip or cuda backend."
        )
    compiler, program, launcher = _compiler(workload), str(folder / "program"), str(folder / "launcher")
    cpus = ",".join(map(str, workload.cpus))
    return Plan(
        build=[
            [*_compilation(compiler, workload), "-o", program, "-lm"],
            [compiler, "-O1", "-x", "c", str(HARNESS / "launcher.c"), "-o", launcher],
        ],
        run=shlex.join([launcher, str(folder / REPORT), cpus, program, *workload.args]),
        compiler=compiler,
        obstacle=None
        if shutil.which(compiler)
        else f"The compiler {compiler!r} is not installed. Install it, or name another.",
    )


def ir_command(workload: Workload, output: Path) -> list[str]:
    """Only clang has LLVM IR, so it is used whichever compiler is timed."""
    clang = _compiler(workload) if "clang" in (workload.compiler or "") else _clang(_is_c(workload))
    return [*_compilation(clang, workload), "-Qunused-arguments", "-S", "-emit-llvm", "-o", str(output)]


def _compilation(compiler: str, workload: Workload) -> list[str]:
    return [
        compiler,
        "-O2",
        "-x",
        "c" if _is_c(workload) else "c++",
        str(workload.source),
        "-x",
        "none",
        *workload.compiler_words,
    ]


def _is_c(workload: Workload) -> bool:
    return bool(workload.source and workload.source.suffix == ".c")


def _compiler(workload: Workload) -> str:
    """`gcc` and `clang` stand for their C++ drivers too, so that one sweep serves both languages."""
    is_c = _is_c(workload)
    name = workload.compiler or ("gcc" if shutil.which("gcc" if is_c else "g++") else "clang")
    if name in ("clang", "clang++"):
        return _clang(is_c)
    return name if is_c else re.sub(r"^(?:(g)cc|(clang))(?=-\d+$|$)", r"\1\2++", name)


def _clang(is_c: bool) -> str:
    return shutil.which("clang" if is_c else "clang++") or str(managed.ensure().clang)
