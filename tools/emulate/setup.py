"""`wavesmith setup`."""

from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.emulate import engine
from wavesmith.tools.toolchain import managed, select


class Setup(Result):
    evidence: Evidence = "detected"
    toolchain: str
    managed_toolchain: str
    folder: str
    missing_libraries: list[str]
    warnings: list[str]


def setup() -> Setup:
    """Install the managed toolchain and build the emulator, ahead of need."""
    own, warnings = managed.install()
    engine.ensure()
    used = select.ensure()
    return Setup(
        toolchain=used.description,
        managed_toolchain=own.description,
        folder=str(managed.folder()),
        missing_libraries=used.missing_libraries(),
        warnings=warnings,
    )
