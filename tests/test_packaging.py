import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("knowledge", "prompts", "resources", "server", "tools")


def test_the_wheel_holds_every_file_and_runs_the_demo(tmp_path, toolchain):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        shipped = set(wheel.namelist())
    files = (file for folder in FOLDERS for file in (source / folder).rglob("*") if file.is_file())
    assert {f"wavesmith/{file.relative_to(source)}" for file in files} <= shipped
    assert {name.split("/")[0].split("-")[0] for name in shipped} == {"wavesmith"}

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    script = "import wavesmith.server.cli as cli; print(cli.__file__); raise SystemExit(cli.main(['demo']))"
    demo = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.startswith(str(tmp_path / "installed"))
    patch = Path(next(line for line in demo.stdout.splitlines() if line.startswith("patch path")).split(maxsplit=2)[2])
    assert "+#include <unordered_map>" in patch.read_text()


def test_the_server_starts_without_heavy_or_linux_only_modules():
    script = (
        "import sys; from wavesmith.server import app, registry\n"
        "[tool.input_schema for tool in registry.TOOLS.values()]\n"
        "print(*{'pandas', 'numpy', 'git', 'rattler', 'psutil', 'pty', 'resource'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
