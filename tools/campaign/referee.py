"""Build, check and time clean copies of commits, away from the worktrees that agents edit."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wavesmith.tools.base import call, settings, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import sampling
from wavesmith.tools.bench.command import Command, CommandFailed, exclusive_timing
from wavesmith.tools.campaign import protection
from wavesmith.tools.campaign.ledger import Campaign
from wavesmith.tools.campaign.repository import Repository


class Foul(WavesmithError):
    """A commit that breaks the campaign's contract."""


def repository(campaign: Campaign) -> Repository:
    return Repository(campaign.vault / "repository.git")


def link_inputs(campaign: Campaign, tree: Path) -> None:
    for name in campaign.linked:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(tree / name):
            (tree / name).symlink_to(Path(campaign.path) / name)


class Contender:
    """One commit, checked out afresh."""

    def __init__(self, campaign: Campaign, commit: str, tree: Path) -> None:
        self.campaign, self.tree = campaign, tree
        git = repository(campaign)
        git.export(commit, tree)
        link_inputs(campaign, tree)
        # Build outputs that the snapshot happens to hold must look older than what the candidate changed.
        long_ago, changed = time.time() - 3600, set(git.changed(campaign.commit, commit))
        files = git.files(commit)
        for name in set(files) - changed:
            os.utime(tree / name, (long_ago, long_ago), follow_symlinks=False)
        self._guarded = {name: self._digest(name) for name in files if protection.covers(campaign.protected, name)}

    def qualify(self) -> None:
        """Build and check."""
        if self.campaign.build:
            call.report("Building")
            self._run("build", self.campaign.build)
        self.check()

    def check(self) -> None:
        call.report("Checking")
        self._run("check", self.campaign.check)

    def seconds(self) -> float:
        return self._run("benchmark", self.campaign.benchmark)

    def _run(self, role: str, text: str) -> float:
        # A command that reached the original or a worktree by its absolute path would judge the wrong code.
        original = Path(self.campaign.path)
        tools = [path for path in (settings.cache(), Path(sys.prefix)) if path.is_relative_to(original)]
        readable = [*(original / name for name in self.campaign.linked), *tools]
        command = Command(
            role, text, self.tree, self.campaign.timeout_seconds, readable, [original, settings.workspace()]
        )
        seconds = command.seconds()
        if altered := [name for name, digest in self._guarded.items() if self._digest(name) != digest]:
            raise Foul(f"The {role} altered protected files: {', '.join(altered[:10])}.")
        return seconds

    def _digest(self, name: str) -> str | None:
        return store.file_digest(self.tree / name) if (self.tree / name).is_file() else None


@contextmanager
def arena(campaign: Campaign) -> Iterator[Path]:
    with store.scratch_folder(campaign.vault) as folder:
        yield folder


def race(campaign: Campaign, parent_commit: str, commit: str) -> sampling.Comparison:
    """Raises `Foul` where the challenger fails, and a plain error where its parent does."""
    with arena(campaign) as folder:
        # Paths of equal length, because their size shifts a program's stack.
        challenger = Contender(campaign, commit, folder / "b")
        try:
            challenger.qualify()
            parent = Contender(campaign, parent_commit, folder / "a")
            parent.qualify()
            with exclusive_timing():
                comparison = sampling.compare(parent.seconds, challenger.seconds, campaign.budget_seconds)
            challenger.check()
        except CommandFailed as failure:
            if failure.command.cwd == challenger.tree:
                raise Foul(str(failure)) from failure
            raise WavesmithError(f"The parent no longer passes, so nothing can be judged. {failure}") from failure
    return comparison
