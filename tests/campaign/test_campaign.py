import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from wavesmith.tools.base import sandbox
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.campaign.candidates import create_candidate, evaluate_candidate
from wavesmith.tools.campaign.finish import finish_campaign
from wavesmith.tools.campaign.start import start_campaign
from wavesmith.tools.campaign.status import campaign_status

FAST = "echo 42\n"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.STDOUT)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "work.sh").write_text("sleep 0.15\necho 42\n")
    (folder / "check.sh").write_text('test "$(sh program)" = 42\n')
    return folder


def start(project, **more):
    commands = {"build": "cp work.sh program", "check": "sh check.sh", "benchmark": "sh program"}
    return start_campaign(str(project), **commands | more)


def attempt(campaign, edits, hypothesis="faster", parent=None):
    created = create_candidate(campaign.campaign_id, hypothesis, parent)
    for name, content in edits.items():
        (Path(created.worktree) / name).write_text(content)
    return evaluate_candidate(created.candidate_id)


def test_from_snapshot_to_patch(project):
    (project / ".gitattributes").write_text("* text eol=lf\n")
    (project / "windows.txt").write_bytes(b"caf\xe9\r\n")
    (project / "vendor").mkdir()
    (project / "vendor/nested.txt").write_text("kept")
    git(project / "vendor", "init")
    (project / ".gitignore").write_text("*.log\n")
    (project / "tracked.log").write_text("kept")
    (project / "ignored.log").write_text("left out")
    git(project, "init")
    git(project, "add", "-f", "tracked.log")
    before = contents(project)

    campaign = start(project)
    assert campaign.protected == ["check.sh"]
    created = create_candidate(campaign.campaign_id, "no <b>sleep</b> | at all")
    tree = Path(created.worktree)
    assert (tree / "windows.txt").read_bytes() == b"caf\xe9\r\n"
    assert (tree / "vendor/nested.txt").exists() and (tree / "tracked.log").exists()
    assert not (tree / "ignored.log").exists()
    (tree / "work.sh").write_text(FAST)
    (tree / "program").write_text("a build output of the agent's own")
    assert git(tree, "diff", "--name-only") == "work.sh\n"
    kept = evaluate_candidate(created.candidate_id)
    assert (kept.verdict, kept.changed_files) == ("keep", ["work.sh"])

    slower = attempt(campaign, {"work.sh": "sleep 0.15\n" + FAST}, parent=kept.candidate_id)
    assert slower.verdict == "revert"
    unjudged = Path(create_candidate(campaign.campaign_id, "half done").worktree)
    (unjudged / "new.txt").write_text("not to be lost")
    status = campaign_status(campaign.campaign_id)
    assert (status.best, [node.verdict for node in status.candidates]) == (kept.candidate_id, ["keep", "revert", None])

    finished = finish_campaign(campaign.campaign_id)
    assert contents(project) == before
    assert not tree.exists() and (unjudged / "new.txt").exists()
    assert r"no \<b\>sleep\</b\> \| at all" in Path(finished.report_path).read_text()
    git(project, "apply", finished.patch_path)
    assert (project / "work.sh").read_text() == FAST


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ({}, "Nothing differs"),
        ({"work.sh": "echo 41"}, "The check `sh check.sh` exited with code 1"),
        ({"work.sh": "echo 41", "check.sh": "true"}, "Protected files were changed: check.sh"),
        ({"work.sh": "echo true > check.sh; echo 42"}, "altered protected files"),
        ({"work.sh": "test -e seen && echo 41 || echo 42; touch seen"}, "The check"),
        ({"work.sh": "sleep 60"}, "time limit"),
    ],
)
def test_fouls_are_invalid(project, edits, reason):
    campaign = start(project, timeout_seconds=3)
    judged = attempt(campaign, edits)
    assert judged.verdict == "invalid" and reason in judged.reasons[0]
    assert Path(finish_campaign(campaign.campaign_id).patch_path).read_bytes() == b""


def test_what_the_check_script_compares_with_is_protected(project):
    (project / "check.sh").write_text("sh work.sh | cmp - expected.txt")
    (project / "expected.txt").write_text("42\n")
    assert start(project).protected == ["check.sh", "expected.txt"]


def test_the_original_is_out_of_reach(project, optional):
    optional(sandbox.isolation() == "bubblewrap", "bubblewrap")
    with pytest.raises(WavesmithError, match="absolute path"):
        start(project, benchmark=f"sh '{project}/work.sh'")
    assert attempt(start(project), {"work.sh": f"sh '{project}/work.sh'"}).verdict == "invalid"


def test_a_stale_build_output_in_the_snapshot_is_rebuilt(project):
    (project / "Makefile").write_text("program: work.sh\n\tcp work.sh program\n")
    subprocess.run(["make"], cwd=project, check=True, capture_output=True)
    assert attempt(start(project, build="make"), {"work.sh": "echo 41"}).verdict == "invalid"


def test_ignored_data_can_be_linked_in(project, isolated_home):
    (project / ".gitignore").write_text("data/\n")
    (project / "data").mkdir()
    (project / "data/answer").write_text("42")
    (project / "work.sh").write_text("sleep 0.15; cat data/answer")
    with pytest.raises(WavesmithError, match=r"(?s)baseline must pass.*linked"):
        start(project)
    assert list((isolated_home / "vault/campaigns").iterdir()) == []
    judged = attempt(start(project, linked=["data"]), {"work.sh": "cat data/answer"})
    assert (judged.verdict, judged.changed_files) == ("keep", ["work.sh"])


def test_candidates_created_at_once(project):
    campaign = start(project)
    with ThreadPoolExecutor(8) as pool:
        created = list(pool.map(lambda n: create_candidate(campaign.campaign_id, f"idea {n}"), range(16)))
    assert all((Path(one.worktree) / "work.sh").exists() for one in created)
    assert campaign_status(campaign.campaign_id).total == 16


def test_unknown_ids_and_newer_ledgers_are_named(isolated_home):
    with pytest.raises(WavesmithError, match='no campaign "\'; DROP TABLE rows"'):
        campaign_status("'; DROP TABLE rows")
    sqlite3.connect(isolated_home / "vault/ledger.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(WavesmithError, match="newer Wavesmith"):
        campaign_status("any")
