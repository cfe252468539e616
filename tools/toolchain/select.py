"""Choose the toolchain: an installed ROCm wins over the managed one."""

from wavesmith.tools.base import settings
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.toolchain import managed, rocm
from wavesmith.tools.toolchain.toolchain import Toolchain


class Setup(Result):
    evidence: Evidence = "detected"
    toolchain: str
    managed_toolchain: str
    folder: str
    missing_libraries: list[str]
    warnings: list[str]


def present() -> Toolchain | None:
    """The toolchain that compiling would use, if nothing has to be installed first."""
    mode = settings.toolchain_mode()
    found = rocm.find() if mode != "managed" else None
    return found or (managed.installed() if mode != "rocm" else None)


def ensure() -> Toolchain:
    if found := present():
        return found
    if settings.toolchain_mode() == "rocm":
        raise WavesmithError(
            "WAVESMITH_TOOLCHAIN is 'rocm', but no ROCm with a compiler and the HIP headers was found. "
            "Set ROCM_PATH to it, or unset WAVESMITH_TOOLCHAIN to use the managed toolchain."
        )
    return managed.ensure()


def setup() -> Setup:
    """Install the managed toolchain (clang and the HIP headers) ahead of need."""
    own, warnings = managed.install()
    used = ensure()
    return Setup(
        toolchain=used.description,
        managed_toolchain=own.description,
        folder=str(managed.folder()),
        missing_libraries=used.missing_libraries(),
        warnings=warnings,
    )
