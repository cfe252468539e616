"""Kills, full disks and crowds lose no verdict and no edit."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.campaign.agent import FAST, attempt, git, start, write
from wavesmith.tools.base import sandbox
from wavesmith.tools.campaign.candidates import create_candidate, evaluate_candidate
from wavesmith.tools.campaign.finish import finish_campaign
from wavesmith.tools.campaign.status import campaign_status

BUSY_AGENT = """
import sys
from pathlib import Path
from wavesmith.tools.campaign.candidates import create_candidate, evaluate_candidate
from wavesmith.tools.campaign.finish import finish_campaign
print("ready", flush=True)
while True:
    made = create_candidate(sys.argv[1], "idea")
    Path(made.worktree, "work.sh").write_text(f"echo {made.candidate_id}")
    print("edited", made.candidate_id, flush=True)
    evaluate_candidate(made.candidate_id)
    print("judged", made.candidate_id, flush=True)
    finish_campaign(sys.argv[1])
"""
FILLING_AGENT = """
import json, os, shutil, sys
from pathlib import Path
from tests.campaign.agent import FAST, attempt, start, write
from wavesmith.server import registry
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.campaign.candidates import create_candidate

def call(tool, **arguments):
    try:
        return registry.find(tool).run(arguments)
    except WavesmithError as error:
        return {"error": str(error)}

campaign = start(sys.argv[1], build="head -c 1500000 /dev/zero > scratch && rm scratch && cp work.sh program")
kept, edited = attempt(campaign, {"work.sh": FAST}), create_candidate(campaign.campaign_id, "edited")
write(edited.worktree, {"work.sh": ":\\n" + FAST})
filler, answers = Path(sys.argv[2], "filler"), []
for room in (0, 4096, 12288, 24576, 49152, 98304, 1200000):
    filler.unlink(missing_ok=True)
    filler.write_bytes(bytes(shutil.disk_usage(sys.argv[2]).free - room))
    answers += [call("evaluate_candidate", candidate_id=one.candidate_id) for one in (kept, edited)]
    call("create_candidate", campaign_id=campaign.campaign_id, hypothesis="more")
    assert "error" in call("finish_campaign", campaign_id=campaign.campaign_id)
    assert call("campaign_status", campaign_id=campaign.campaign_id)["best"] == kept.candidate_id
filler.unlink()
print(json.dumps([answers, call("evaluate_candidate", candidate_id=edited.candidate_id), call("finish_campaign", campaign_id=campaign.campaign_id)]))
"""


def test_kills_at_random_moments(project, isolated_home):
    campaign, rng, said = start(project), random.Random(0), []
    for kill in range(int(os.environ.get("KILLS", "12"))):
        with subprocess.Popen(
            [sys.executable, "-c", BUSY_AGENT, campaign.campaign_id], stdout=subprocess.PIPE, text=True
        ) as agent:
            assert agent.stdout.readline() == "ready\n"
            # Into creating, judging or finishing, by turns.
            said += [agent.stdout.readline().split() for _ in range(kill % 3)]
            time.sleep(rng.uniform(0, 0.4))
            assert agent.poll() is None
            agent.kill()
            said += [line.split() for line in agent.stdout]
    nodes = {one.candidate_id: one for one in campaign_status(campaign.campaign_id, limit=10_000).candidates}
    assert {kind for kind, _ in said} == {"edited", "judged"}
    for kind, name in said:
        if kind == "judged":
            assert nodes[name].verdict == "invalid"
        elif not nodes[name].verdict:
            assert Path(nodes[name].worktree, "work.sh").read_text() == f"echo {name}"
            assert evaluate_candidate(name).verdict == "invalid"
    kept = attempt(campaign, {"work.sh": FAST})
    assert finish_campaign(campaign.campaign_id).winner == kept.candidate_id
    assert not list((isolated_home / "workspace" / campaign.campaign_id).glob("*candidate*"))


def test_a_half_written_worktree_entry_blocks_nothing(project, isolated_home):
    campaign = start(project)
    repository = isolated_home / "vault/campaigns" / campaign.campaign_id / "repository.git"
    write(
        repository / "worktrees/candidate-killed",
        {"gitdir": "nowhere/.git", "commondir": "", "HEAD": "", "locked": "initializing"},
    )
    worktree = Path(create_candidate(campaign.campaign_id, "next").worktree)
    assert git(worktree, "status", "--short") == ""
    orphan = write(worktree.with_name("candidate-0123abcd"), {"work.sh": ""})
    finish_campaign(campaign.campaign_id)
    assert not orphan.exists()


def test_a_full_disk(project, tmp_path, optional):
    optional(sandbox.isolation() == "bubblewrap", "bubblewrap")
    (disk := tmp_path / "disk").mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", disk]
    environment = os.environ | {
        "WAVESMITH_HOME": f"{disk}/home",
        "WAVESMITH_CACHE": f"{disk}/cache",
        "WAVESMITH_SANDBOX": "off",
    }
    command = [*small_disk, sys.executable, "-c", FILLING_AGENT, project, disk]
    while_full, afterwards, finished = json.loads(
        subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2])
    )
    assert all("space" in one["error"] for one in while_full), while_full
    assert afterwards["verdict"] == "keep" and finished["winner"]


async def test_fifty_candidates_at_once_from_two_servers(project):
    campaign = start(project)
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "wavesmith", "serve"], cwd=project, env=dict(os.environ)
    )
    async with Client(server) as one, Client(server) as other:
        patch = "--- /dev/null\n+++ b/idea\n@@ -0,0 +1 @@\n+{}\n"
        calls = (
            (one, other)[n % 2].call_tool(
                "create_candidate",
                {"campaign_id": campaign.campaign_id, "hypothesis": str(n), "patch": patch.format(n)},
            )
            for n in range(50)
        )
        assert not any(answer.is_error for answer in await asyncio.gather(*calls))
    nodes = campaign_status(campaign.campaign_id, limit=100).candidates
    assert len(nodes) == 50 and all(Path(node.worktree, "idea").read_text() == f"{node.hypothesis}\n" for node in nodes)
    assert all(git(node.worktree, "status", "--short") == "?? idea\n" for node in nodes)
