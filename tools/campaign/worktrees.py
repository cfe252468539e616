"""The folders that agents edit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wavesmith.tools.base import store, text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.campaign import arena, choices, kinds
from wavesmith.tools.campaign.contender import repository
from wavesmith.tools.campaign.records import Campaign, Candidate
from wavesmith.tools.campaign.repository import GitFailed


def folder(campaign: Campaign, candidate: Candidate) -> Path:
    return campaign.workspace / candidate.id


def existing(campaign: Campaign, candidate: Candidate) -> Path:
    if not (tree := folder(campaign, candidate)).is_dir():
        raise WavesmithError(f"The worktree {tree} is gone. Call create_candidate for a new one.")
    return tree


@contextmanager
def held(campaign: Campaign, candidate: Candidate) -> Iterator[None]:
    with store.locked(campaign.vault / f"{candidate.id}.lock", "another evaluation of this candidate"):
        yield


def commit(campaign: Campaign, candidate: Candidate) -> str:
    """Without what the commands generate. Where there is a build, new compiled files are its products."""
    tree, git = existing(campaign, candidate), repository(campaign)
    inherited = set(git.files(candidate.parent_commit))
    added = {*git.unignored_files(tree), choices.FILE} - {*campaign.generated, *campaign.linked} - inherited
    added = {name for name in added if not (campaign.build and kinds.is_compiled(tree / name))}
    parents = filter(None, (candidate.parent_commit, candidate.merged_commit))
    return git.commit(tree, inherited | added, candidate.hypothesis, *parents)


def merge(campaign: Campaign, tree: Path, parent_commit: str, other_commit: str) -> list[str]:
    """The conflicts. Settings merge by name, since by line they would always clash."""
    git = repository(campaign)
    conflicts = git.merge_into(tree, other_commit)
    if choices.FILE not in conflicts:
        return conflicts
    versions = []
    with arena.opened() as scratch:
        for one in (git.common_ancestor(parent_commit, other_commit), parent_commit, other_commit):
            git.export(one, place := arena.new_place(scratch))
            versions.append(choices.read(place))
    together, clashes = choices.merged(*versions)
    choices.write(tree, together)
    return [name for name in conflicts if name != choices.FILE] + [f"{choices.FILE}: {name}" for name in clashes]


def apply_patch(campaign: Campaign, tree: Path, given: bytes) -> None:
    """As git or diff wrote it, as an editor saved it, or as a model typed it, with wrong counts and in a fence."""
    tidied = re.sub(r"(?m)^```.*\n?", "", text.decode(given)).rstrip("\n") + "\n"
    if not re.search(r"(?m)^(diff --git |\+\+\+ )", tidied):
        raise WavesmithError("The patch names no file. Give a unified diff, as `git diff` writes it.")
    strips = ("-p1", "-p0") if re.search(r"(?m)^(diff --git a/|--- a/|\+\+\+ b/)", tidied) else ("-p0", "-p1")
    loose = [
        (tidied.encode(errors="replace"), (strip, *more))
        for more in ((), ("--recount", "--ignore-whitespace"))
        for strip in strips
    ]
    # A patch with CRLF throughout has most likely been converted, and its new lines must not bring those in.
    exact = [(given, (strips[0],))] if not re.search(rb"(?m)^@@.*\r$", given) else []
    complaints = []
    for content, options in exact + loose:
        try:
            return repository(campaign).apply(tree, content, *options)
        except GitFailed as failure:
            complaints.append(failure.complaint)
    raise WavesmithError(f"The patch does not apply to the parent, so no candidate was made: {complaints[-2]}")
