import json

import pytest

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.tool import run_benchmark


def test_runs_are_interleaved_and_stored(tmp_path, isolated_home):
    result = run_benchmark(
        "printf c >> order; echo 1", cwd=str(tmp_path), baseline_command="printf b >> order; echo 2; sleep 0.2"
    )
    order = (tmp_path / "order").read_text()
    assert {order[at : at + 2] for at in range(0, len(order), 2)} <= {"bc", "cb"}
    assert result.verdict == "faster" and result.interval[0] <= result.speedup <= result.interval[1]
    assert any("print different things" in warning for warning in result.warnings)
    stored = json.loads((isolated_home / f"vault/results/{result.result_id}.json").read_text())
    assert len(stored["seconds"]) == len(stored["baseline"]["seconds"]) == result.runs


def test_a_program_alone_has_no_verdict(tmp_path):
    program = tmp_path / "my program"
    program.write_text("#!/bin/sh\necho hello")
    with pytest.raises(WavesmithError, match="not executable"):
        run_benchmark(path=str(program))
    program.chmod(0o755)
    result = run_benchmark(path=str(program), cwd=str(tmp_path), runs=3)
    assert (result.runs, result.verdict, result.output) == (3, None, "hello")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo oops >&2; exit 3", "code 3:\noops"),
        ("sleep 30", "time limit"),
        ("kill -SEGV $$", "SIGSEGV"),
        (" ", "empty"),
    ],
)
def test_a_failed_run_is_never_a_timing(tmp_path, command, message):
    with pytest.raises(WavesmithError, match=message):
        run_benchmark(command, cwd=str(tmp_path), baseline_command="true", timeout_seconds=1)
