"""Apply a patch as git wrote it, as an editor saved it, or as a model typed it, with wrong counts and in a fence."""

import re
from collections.abc import Iterator
from pathlib import Path

from wavesmith.tools.base import text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.campaign.contender import repository
from wavesmith.tools.campaign.records import Campaign
from wavesmith.tools.campaign.repository import GitFailed, place_in_users_repository

_BODY_LINE = re.compile(r"(?m)^(?!--- |\+\+\+ )([ +-].*?)[ \t]*$")


def apply(campaign: Campaign, tree: Path, given: bytes) -> None:
    tidied = re.sub(r"(?m)^```.*\n?", "", text.decode(given)).rstrip("\n") + "\n"
    tidied = re.sub(r"(?m)^((?:---|\+\+\+|diff --git) .*?) +$", r"\1", tidied)
    if not re.search(r"(?m)^(diff --git |\+\+\+ )", tidied):
        raise WavesmithError("The patch names no file. Give a unified diff, as `git diff` writes it.")
    depths, complaint = _depths(Path(campaign.path), tidied), ""
    for content, options in _readings(given, tidied):
        for depth in depths:
            try:
                return repository(campaign).apply(tree, content, f"-p{depth}", *options)
            except GitFailed as failure:
                complaint = failure.complaint if depth == depths[0] else complaint
    raise WavesmithError(f"The patch does not apply to the parent, so no candidate was made: {complaint}")


def _depths(project: Path, patch: str) -> list[int]:
    """How many folders to strip from its paths. They may start at the top of the user's own repository."""
    if not re.search(r"(?m)^(diff --git a/|--- a/|\+\+\+ b/)", patch):
        return [0, 1]
    inside = place_in_users_repository(project) if project.is_dir() else ""
    return [inside.count("/") + 2, 1] if inside and f" b/{inside}/" in patch else [1]


def _readings(given: bytes, tidied: str) -> Iterator[tuple[bytes, tuple[str, ...]]]:
    """The most literal first."""
    # A patch with CRLF throughout has most likely been converted, and its new lines must not bring those in.
    if not re.search(rb"(?m)^@@.*\r$", given):
        yield given, ()
    yield tidied.encode(errors="replace"), ()
    for version in (tidied, _BODY_LINE.sub(r"\1", tidied), _BODY_LINE.sub("\\1\r", tidied)):
        yield version.encode(errors="replace"), ("--recount",)
    yield tidied.encode(errors="replace"), ("--recount", "--ignore-whitespace")
