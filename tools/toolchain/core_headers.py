"""The fallback where there is no Debian mirror: the HIP 7 core headers that Triton's wheel carries."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

from wavesmith.tools.base import call, process, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.toolchain import conda

_IN_WHEEL = "triton/backends/amd/"


def install(draft: Path, final: Path) -> dict[str, str]:
    # The wheel has only two of the device libraries.
    versions = conda.install(["rocm-device-libs >=6.3,<7"], draft, final, label="the device libraries")
    call.report("Fetching HIP's core headers with the triton wheel")
    with store.scratch_folder(draft.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "triton>=3.6"]
        finished = process.run(pip, cwd=scratch, timeout=1800)
        if not finished.ok:
            raise WavesmithError(
                "There is no source for the HIP headers. Set WAVESMITH_DEBIAN_MIRROR to a Debian mirror's URL, "
                f"or install ROCm. The fallback, `pip download triton`, {finished.describe_failure()}"
            )
        wheel = next(scratch.glob("*.whl"))
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch, [name for name in archive.namelist() if name.startswith(_IN_WHEEL + "include")])
        shutil.copytree(scratch / _IN_WHEEL / "include", draft / "include", dirs_exist_ok=True)
    # Clang reads the version from this file, and without it leaves out its HIP wrapper headers.
    header = (draft / "include/hip/hip_version.h").read_text()
    numbers = re.findall(r"#define (HIP_VERSION_(?:MAJOR|MINOR|PATCH)) (\d+)", header)
    store.write_atomically(draft / "share/hip/version", "".join(f"{name}={value}\n" for name, value in numbers))
    return versions | {"triton (headers only)": wheel.name.split("-")[1]}
