"""Build the emulator's own native parts, once for each version of their sources and each kind of CPU."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from wavesmith.tools.base import executor, process, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.toolchain import managed
from wavesmith.tools.toolchain.toolchain import Toolchain

HERE = Path(__file__).parent
NATIVE = ("-march=native", "-mcx16")


@dataclass(frozen=True)
class Engine:
    toolchain: Toolchain
    folder: Path

    @property
    def lower(self) -> Path:
        return self.folder / "lower"

    @property
    def device_library(self) -> Path:
        return self.folder / "device.bc"

    @property
    def runtime(self) -> list[Path]:
        return [self.folder / "core.o", self.folder / "api.o", self.folder / "blas.o"]

    @property
    def one_kernel(self) -> list[Path]:
        return [self.folder / "core.o", self.folder / "one_kernel.o"]

    @functools.cached_property
    def symbols(self) -> set[str]:
        return set((self.folder / "symbols.txt").read_text().split())


def ensure() -> Engine:
    """The managed clang is used even where ROCm is installed, because the lowering depends on its IR."""
    toolchain = managed.ensure()
    engine = Engine(toolchain, managed.folder() / f"emulator-{store.digest(_sources_digest(), toolchain.fingerprint)[:12]}")
    if not engine.folder.exists():
        llvm_headers = managed.llvm_headers()
        with store.locked(managed.folder() / "install.lock", "another process that is building the emulator"):
            if not engine.folder.exists():
                with store.scratch_folder(managed.folder()) as draft:
                    _build(toolchain, llvm_headers, draft)
                    store.publish(draft, engine.folder)
    return engine


@functools.cache
def _sources_digest() -> str:
    features = re.search(r"^flags.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    files = sorted([*HERE.glob("*/*.cpp"), *HERE.glob("*/*.h"), Path(__file__)])
    return store.digest([store.file_digest(file) for file in files], features and features[0])


def _build(toolchain: Toolchain, llvm_headers: Path, draft: Path) -> None:
    def units(*patterns: str, without: str = "$^") -> list[Path]:
        return [file for pattern in patterns for file in sorted(HERE.glob(pattern)) if not re.search(without, file.name)]

    native = ["-O2", *NATIVE, "-c"]
    api = [*native, f"-isystem{toolchain.include}", "-Wno-deprecated-declarations"]
    parts = {
        "lower": (units("lower/*.cpp"), ["-O1", f"-isystem{llvm_headers}", "-lLLVM-21", "-fuse-ld=lld"]),
        "core.o": (units("runtime/*.cpp", without="^api|^one_"), native),
        "api.o": (units("runtime/api_*.cpp", without="blas"), api),
        "blas.o": (units("runtime/api_blas.cpp"), api),
        "one_kernel.o": (units("runtime/one_kernel.cpp"), native),
        # Not vectorised, so that the kernels that it is inlined into still can be.
        "device.bc": (units("device/*.cpp"), [*native, "-emit-llvm", "-fno-math-errno", "-ffp-contract=off", "-fno-vectorize", "-fno-slp-vectorize", "-fno-exceptions"]),
    }

    def run(*command: str | Path) -> str:
        with executor.core():
            finished = process.run(command, cwd=draft, timeout=900)
        if not finished.ok:
            raise WavesmithError(f"Building the emulator {finished.describe_failure()}\nCheck the free disk space and memory.")
        return finished.stdout

    def build(name: str) -> None:
        # One translation unit for each part, so that the large headers are read once.
        files, options = parts[name]
        (draft / f"{name}.cpp").write_text("".join(f'#include "{file}"\n' for file in files))
        run(toolchain.clang, "-std=c++20", "-w", f"{name}.cpp", *options, "-o", name)

    executor.map_parallel(build, list(parts), label="Building the emulator, once")
    defined = run(toolchain.tool("llvm-nm"), "--defined-only", "--extern-only", "--just-symbol-name", "core.o", "api.o", "blas.o")
    (draft / "symbols.txt").write_text(defined)
    draft.chmod(0o755)
