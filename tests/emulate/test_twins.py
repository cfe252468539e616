"""The emulator and the port against hardware: each program must print what its CUDA original printed on a GPU.

`record_twins` writes twins.json.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.emulate import random_programs
from wavesmith.tools.emulate.tool import emulate
from wavesmith.tools.port.tool import hipify

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "twins.json").read_text())["printed"]
BOTH_WAVE_SIZES = ["gfx942", "gfx1100"]


def without_label(line):
    """A value's label is its expression, which the port may have renamed."""
    return re.sub(r"^([0-9a-f]{8}) .*", r"\1", line).replace(" wavesmith_", " __")


def test_every_twin_was_recorded():
    names = {file.stem for file in HERE.glob("twins/*.cu")} | {f"random_{seed}" for seed in random_programs.SEEDS}
    assert {name for name, lines in RECORDED.items() if lines} == names


@pytest.mark.parametrize("arch", BOTH_WAVE_SIZES)
@pytest.mark.parametrize("name", RECORDED)
def test_the_port_prints_what_the_gpu_printed(tmp_path, name, arch):
    shutil.copytree(HERE / "twins", tmp_path / "cuda")
    if name.startswith("random_"):
        (tmp_path / f"cuda/{name}.cu").write_text(random_programs.program(int(name.removeprefix("random_"))))
    hipify(str(tmp_path / f"cuda/{name}.cu"), str(tmp_path / "hip"))
    result = emulate(str(tmp_path / f"hip/{name}.cu"), arch)
    assert result.faults == []
    assert list(map(without_label, result.stdout.splitlines())) == list(map(without_label, RECORDED[name]))
