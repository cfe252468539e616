import csv
import dataclasses
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavesmith.knowledge import hardware
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.hardware.occupancy import occupancy
from wavesmith.tools.hardware.residency import Footprint


def oracle(shared, name, cu_mode):
    with (shared / "hardware" / name).open() as file:
        for row in csv.DictReader(file):
            arch, expected = row.pop("arch"), int(row.pop("waves_per_simd"))
            yield expected, occupancy(arch, cu_mode=cu_mode, **{key: int(value) for key, value in row.items()})


def test_the_compiler_figure_equals_every_oracle_row(shared):
    rows = [*oracle(shared, "occupancy_oracle.csv", False), *oracle(shared, "occupancy_oracle_cumode.csv", True)]
    assert len(rows) == 6746
    assert [result for expected, result in rows if result.compiler_waves_per_simd != expected] == []


def test_the_estimate_is_never_above_the_compiler(shared):
    gaps = [expected - result.waves_per_simd for expected, result in oracle(shared, "occupancy_oracle.csv", False)]
    assert min(gaps) == 0
    assert (sum(gap > 0 for gap in gaps), sum(gap >= 1 for gap in gaps)) == (1463, 803)


@pytest.mark.parametrize("arch", hardware.targets())
def test_every_target_agrees_with_the_real_compiler(toolchain, arch):
    counts = (25, 65, 97, 130, 200)
    bounds = "__attribute__((amdgpu_flat_work_group_size(256, 256)))"
    source = "".join(f'kernel {bounds} void k{n}() {{ __asm volatile("" ::: "v{n - 1}"); }}\n' for n in counts)
    command = [toolchain.clang, "-xcl", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-S", "-o-", "-"]
    listing = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    printed = [int(waves) for waves in re.findall(r"Occupancy: (\d+)", listing)]
    assert printed == [occupancy(arch, n, 256).compiler_waves_per_simd for n in counts]


@pytest.mark.parametrize(
    ("arguments", "compiler", "estimate", "limiter"),
    [
        ({"arch": "gfx942", "vgprs": 96, "workgroup_size": 1024}, 5, 4, "vgprs"),
        ({"arch": "MI355X", "vgprs": 8, "workgroup_size": 256, "lds_bytes": 32768}, 5, 4, "lds"),
        ({"arch": "cdna 3", "vgprs": 8, "workgroup_size": 256, "sgprs": 92}, 8, 7, "sgprs"),
        ({"arch": "gfx942:xnack-", "vgprs": 8, "workgroup_size": 64, "lds_bytes": 65536}, 1, 0.25, "lds"),
        ({"arch": "AMD Instinct MI100", "vgprs": 24, "workgroup_size": 256}, 10, 8, "wave_slots"),
        ({"arch": "rx7900xtx", "vgprs": 24, "workgroup_size": 768}, 12, 12, "workgroup_size"),
    ],
)
def test_where_hardware_differs(arguments, compiler, estimate, limiter):
    result = occupancy(**arguments)
    assert (result.compiler_waves_per_simd, result.waves_per_simd, result.limiter) == (compiler, estimate, limiter)


def test_the_next_step_is_named():
    assert occupancy("gfx942", 170, 256).next_wave == "At most 168 VGPRs gives 3 waves per SIMD."
    assert occupancy("gfx942", 32, 256).next_wave is None
    assert "gfx1102" in occupancy("RDNA3", 32, 256).notes[0]


@given(
    st.sampled_from(list(hardware.targets().values())),
    st.integers(1, 1024),
    st.integers(1, 256),
    st.integers(0, 108),
    st.integers(0, 65536),
)
def test_the_allowance_is_exactly_what_gains_a_workgroup(target, threads, vgprs, sgprs, lds):
    footprint = Footprint(target, target.wave_size, threads, vgprs, sgprs=sgprs, lds_bytes=lds)
    fields = {"vgprs": "vgprs", "sgprs": "sgprs", "lds": "lds_bytes"}
    if set(footprint.limiters()) <= set(fields):
        cuts = {fields[name]: footprint.allowance(name, footprint.workgroups() + 1) for name in footprint.limiters()}
        assert dataclasses.replace(footprint, **cuts).waves() > footprint.waves()
        for field, value in cuts.items():
            assert dataclasses.replace(footprint, **cuts | {field: value + 1}).waves() == footprint.waves()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arch": "gfx924"}, "Did you mean 'gfx942'"),
        ({"arch": "H100"}, "NVIDIA"),
        ({"arch": "gfx942", "wave_size": 32}, "no wave32"),
        ({"arch": "gfx1100", "agprs": 4}, "no AGPRs"),
        ({"arch": "gfx942", "lds_bytes": 65540}, "cannot launch"),
    ],
)
def test_impossible_kernels_are_refused(arguments, message):
    with pytest.raises(WavesmithError, match=message):
        occupancy(vgprs=32, workgroup_size=64, **arguments)
