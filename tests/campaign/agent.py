"""What the campaign tests do in an agent's place."""

import subprocess
from pathlib import Path

from wavesmith.tools.campaign.candidates import create_candidate, evaluate_candidate
from wavesmith.tools.campaign.start import start_campaign

SLOW, FAST = "sleep 0.1\necho 42\n", "echo 42\n"
SHELL = {"work.sh": SLOW, "check.sh": 'test "$(sh program)" = 42\n'}
COMMANDS = {"build": "cp work.sh program", "check": "sh check.sh", "benchmark": "sh program"}


def write(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return Path(folder)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.STDOUT)


def start(project, **more):
    return start_campaign(str(project), **COMMANDS | {"budget_seconds": 10} | more)


def start_on(folder, files, **contract):
    return start_campaign(str(write(folder / "project", files)), **{"budget_seconds": 10} | contract)


def attempt(campaign, edits, hypothesis="faster", parent=None, opportunity=None, **settings):
    created = create_candidate(campaign.campaign_id, hypothesis, parent, opportunity=opportunity)
    write(created.worktree, edits)
    return evaluate_candidate(created.candidate_id, **settings)


def refused(judged, *words, verdict="invalid"):
    assert judged.verdict == verdict and all(word in judged.reasons[0] for word in words), judged.reasons
    return True
