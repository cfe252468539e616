"""Choose the toolchain: an installed ROCm wins over the managed one."""

from wavesmith.tools.base import settings
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.toolchain import managed, rocm
from wavesmith.tools.toolchain.toolchain import Toolchain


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
