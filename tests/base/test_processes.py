import socket
import sys

import pytest

from wavesmith.tools.base import call, paths, process, sandbox, settings, text
from wavesmith.tools.base.errors import WavesmithError


def test_output_is_capped_and_keeps_both_ends():
    finished = process.run(sandbox.shell("echo first; yes | head -c 5000000; echo last"), timeout=60, output_cap=1000)
    assert finished.truncated and len(finished.stdout) < 1100
    assert finished.stdout.startswith("first") and finished.stdout.endswith("last\n")


def test_the_sandbox_confines_writes_and_has_no_network(tmp_path, optional):
    optional(sandbox.isolation() == "bubblewrap", "bubblewrap")
    (work := tmp_path / "work").mkdir()
    settings.vault().mkdir()
    (settings.vault() / "token").write_text("secret")

    def succeeds(*argv):
        return sandbox.run(argv, cwd=work, writable=[work], timeout=60).ok

    assert succeeds("touch", "inside") and (work / "inside").exists()
    assert not succeeds("touch", tmp_path / "outside")
    assert not succeeds("cat", settings.vault() / "token")
    with socket.create_server(("127.0.0.1", 0)) as own:
        connect = [sys.executable, "-c", f"import socket; socket.create_connection({own.getsockname()})"]
        assert process.run(connect, timeout=60).ok and not succeeds(*connect)


def test_without_the_sandbox_the_result_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_SANDBOX", "off")
    assert sandbox.isolation() == "none" and not sandbox.run(["true"], cwd=tmp_path, writable=[], timeout=60).sandboxed
    monkeypatch.setenv("WAVESMITH_SANDBOX", "of")
    with pytest.raises(WavesmithError, match="auto, off, require"):
        sandbox.isolation()


def test_the_vault_is_never_a_root_and_the_workspace_always_is(tmp_path):
    with call.inside(call.Call(roots=(settings.home(),))), pytest.raises(WavesmithError, match="own store"):
        paths.writable(settings.vault() / "ledger.sqlite")
    with call.inside(call.Call(roots=(tmp_path,))):
        assert paths.writable(settings.workspace() / "x") == settings.workspace() / "x"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    assert text.decode("Name: café\r\n\x1b[37mnext\x1b[0m\r".encode(encoding)) == "Name: café\nnext\n"
