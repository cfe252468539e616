import json
import os
import pty
import subprocess
import sys

import pytest

from wavesmith.server import options, registry, transports
from wavesmith.tools.base.errors import WavesmithError

WAVESMITH = [sys.executable, "-m", "wavesmith"]


def run(*words, **more):
    return subprocess.run([*WAVESMITH, *words], capture_output=True, text=True, check=False, **more)


def test_json_and_tables():
    words = ["roofline", "MI300X", "--flops", "1e12", "--bytes-moved", "1e10"]
    assert json.loads(run(*words, "--json").stdout)["attainable_tflops"] == 530
    assert ["attainable", "tflops", "530"] in [line.split() for line in run(*words).stdout.splitlines()]
    assert "v_wmma_f32_16x16x16_f16" in run("matrix-instructions", "gfx1100").stdout


@pytest.mark.parametrize("name", registry.TOOLS)
def test_every_tool_has_help(name, capsys):
    with pytest.raises(SystemExit):
        options.parse(registry.find(name), ["--help"])
    assert f"wavesmith {name}" in capsys.readouterr().out


def test_lists_and_values_that_start_with_a_dash():
    words = [
        "k.hip",
        "--flags",
        "-O2",
        "-I",
        "inc",
        "--arch",
        "gfx90a",
        "--archs",
        "gfx942",
        "gfx950",
        "--no-host-pass",
    ]
    assert options.parse(registry.find("compile_hip"), words)[0] == {
        "path": "k.hip",
        "flags": ["-O2", "-I", "inc"],
        "archs": ["gfx90a", "gfx942", "gfx950"],
        "host_pass": False,
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hipfy"], "Did you mean 'hipify'"),
        (["occupancy", "gfx942", "32", "64", "--lds", "1"], "unrecognized arguments: --lds"),
        (["roofline", "MI300X", "--flops", "nan", "--bytes-moved", "1"], "flops cannot be nan"),
        (["serve", "--root", "missing"], "not a folder"),
    ],
)
def test_bad_input_exits_with_two(words, message):
    finished = run(*words)
    assert finished.returncode == 2 and message in finished.stderr and "Traceback" not in finished.stderr


def test_no_auth_is_only_for_loopback(tmp_path):
    with pytest.raises(WavesmithError, match="only for loopback"):
        transports.serve_http([tmp_path], "not-loopback.invalid", 0, authenticate=False)


def test_a_terminal_gets_a_progress_bar_and_text_stays_text(tmp_path):
    screen, terminal = pty.openpty()
    command = [*WAVESMITH, "run_benchmark", r"sleep 0.2; printf '[red]x\033[2J'", "--runs", "3"]
    shown = b""
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(screen, 4096)
    assert "━".encode() in shown and b"[red]x?[2J" in shown
