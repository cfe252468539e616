import re
import subprocess

import pytest

from wavesmith.knowledge import hardware
from wavesmith.tools.hardware import lookup
from wavesmith.tools.hardware.matrix import example, matrix_instructions


@pytest.mark.parametrize("family", ["CDNA1", "CDNA2", "CDNA3", "CDNA4", "RDNA3", "RDNA4"])
def test_every_builtin_compiles_to_its_instruction(toolchain, family):
    rows = [row for row in hardware.matrix_instructions() if row["family"] == family]
    source = "#define __device__ __attribute__((device, used))\n"
    source += "".join(f"namespace row{index} {{\n{example(row)}\n}}\n" for index, row in enumerate(rows))
    command = [toolchain.clang, "-xhip", "-O2", "-nogpulib", "-nogpuinc", "--offload-device-only", "-S", "-o-", "-"]
    built = subprocess.run(
        [*command, f"--offload-arch={lookup.target(family).name}"], input=source, capture_output=True, text=True
    )
    assert built.stderr == ""
    assert re.findall(r"^\s+(v_s?(?:mfma|wmma)c?_\w+)", built.stdout, re.MULTILINE) == [row["name"] for row in rows]


def test_choosing():
    assert matrix_instructions("MI300X", "fp16").instructions[0].name == "v_mfma_f32_16x16x16_f16"
    assert matrix_instructions("gfx942", "fp16", 32, 32, 8).instructions[0].name == "v_mfma_f32_32x32x8_f16"
    assert matrix_instructions("gfx950", "bf16", 64, 64, 64).instructions[0].name == "v_mfma_f32_16x16x32_bf16"
    assert matrix_instructions("gfx1151", "int8").instructions[0].builtin.endswith("iu8_w32")
    assert "FNUZ" in matrix_instructions("gfx942", "fp8").notes[0]


@pytest.mark.parametrize(
    ("arguments", "note"),
    [(("gfx1030",), "no matrix unit"), (("gfx1100", "fp8"), "no fp8"), (("gfx1100", "fp16", 8), "Pad it")],
)
def test_an_empty_answer_says_why(arguments, note):
    result = matrix_instructions(*arguments)
    assert result.instructions == [] and note in result.notes[0]
