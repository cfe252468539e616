"""The `start_campaign` tool."""

import re
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field

from wavesmith.tools.base import call, paths, sandbox, settings
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.bench import sampling, stats
from wavesmith.tools.bench import tool as bench
from wavesmith.tools.bench.command import CommandFailed, exclusive_timing
from wavesmith.tools.campaign import ledger, protection, referee
from wavesmith.tools.campaign.ledger import Campaign
from wavesmith.tools.campaign.repository import Repository, tracked_by_user

_BASELINE_RUNS = 5
_LARGEST_SNAPSHOT = 2 << 30


class Started(Result):
    evidence: Evidence = "measured"
    campaign_id: str
    files: int
    protected: list[str]
    baseline_seconds: float
    noise: float
    measured_on: str
    sandbox: sandbox.Isolation
    warnings: list[str]


def start_campaign(
    path: Annotated[str, Field(description="Project folder. It is snapshotted, and never changed.")],
    check: Annotated[str, Field(description="Shell command that exits 0 only if the results are right.")],
    benchmark: Annotated[str, Field(description="Shell command whose wall time is to be cut.")],
    build: Annotated[str | None, Field(description="Shell command to run first.")] = None,
    protected: Annotated[Sequence[str], Field(description="Globs that candidates may not change.")] = (),
    linked: Annotated[Sequence[str], Field(description="Git-ignored or large paths to link in, read-only.")] = (),
    budget_seconds: bench.Budget = 60,
    timeout_seconds: bench.Timeout = 1800,
) -> Started:
    """Fix an optimisation's rules and prove that the baseline passes. Commands run in copies: use relative paths."""
    folder = paths.existing(path, "folder")
    campaign = Campaign(
        id=ledger.new_id(Campaign),
        path=str(folder),
        build=build,
        check=check,
        benchmark=benchmark,
        protected=[_relative(folder, pattern) for pattern in protected],
        linked=[_relative(folder, name) for name in linked],
        timeout_seconds=timeout_seconds,
        budget_seconds=budget_seconds,
    )
    for name in campaign.linked:
        paths.existing(folder / name)
    _refuse_absolute_paths(campaign)
    try:
        files = _snapshot(campaign)
        unmatched = [one for one in campaign.protected if not any(protection.covers([one], file) for file in files)]
        campaign.protected = sorted({*campaign.protected, *protection.defaults(folder, files, build, check, benchmark)})
        _prove_baseline(campaign, files)
        ledger.add(campaign)
    except BaseException:
        shutil.rmtree(campaign.vault, ignore_errors=True)
        raise
    warnings = [f"The protected pattern {pattern!r} matches no file." for pattern in unmatched]
    if not campaign.protected:
        warnings.append(
            "No file is protected, so a candidate could edit the check itself. Name its files in protected."
        )
    return Started(
        campaign_id=campaign.id,
        files=len(files),
        protected=campaign.protected,
        baseline_seconds=round(statistics.median(campaign.seconds), 6),
        noise=round(stats.noise(campaign.seconds), 4),
        measured_on=bench.measured_on(),
        sandbox=sandbox.isolation(),
        warnings=warnings + bench.short_run_warning(campaign.seconds),
    )


def _relative(folder: Path, name: str) -> str:
    inside = PurePosixPath(name.removeprefix(f"{folder}/"))
    if inside.is_absolute() or ".." in inside.parts or not inside.parts:
        raise WavesmithError(f"{name!r} is not inside {folder}. Give a path relative to it.")
    return str(inside)


def _refuse_absolute_paths(campaign: Campaign) -> None:
    for command in filter(None, (campaign.build, campaign.check, campaign.benchmark)):
        for found in re.finditer(rf"(?<![\w./-]){re.escape(campaign.path)}(?![\w.-])/?([^\s;&|<>()'\"]*)", command):
            if not (
                protection.covers(campaign.linked, found[1] or ".") or _is_own(Path(campaign.path), Path(found[0]))
            ):
                raise WavesmithError(
                    f"`{command[:200]}` names {found[0]} by its absolute path, so every candidate would run the "
                    "original. Use a path relative to the project, or list data and environments in linked."
                )


def _is_own(project: Path, path: Path) -> bool:
    """Wavesmith's own folders may lie inside the project."""
    return any(own.is_relative_to(project) and path.is_relative_to(own) for own in (settings.home(), settings.cache()))


def _snapshot(campaign: Campaign) -> list[str]:
    call.report("Taking a snapshot")
    folder, git = Path(campaign.path), Repository.create(referee.repository(campaign).folder)
    found = {*git.unignored_files(folder), *tracked_by_user(folder)}
    files = [name for name in found if not (protection.covers(campaign.linked, name) or _is_own(folder, folder / name))]
    sizes = {name: (folder / name).lstat().st_size for name in files if (folder / name).exists()}
    if not sizes:
        raise WavesmithError(f"{folder} holds no file that git would keep. Check the path and its .gitignore.")
    if sum(sizes.values()) > _LARGEST_SNAPSHOT:
        largest = ", ".join(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])
        raise WavesmithError(f"{folder} holds over 2 GiB to copy. List large data, such as {largest}, in linked.")
    campaign.commit = git.commit(folder, files, "Baseline")
    return git.files(campaign.commit)


def _prove_baseline(campaign: Campaign, files: list[str]) -> None:
    with referee.arena(campaign) as folder:
        baseline = referee.Contender(campaign, campaign.commit, folder / "a")
        try:
            baseline.qualify()
            with exclusive_timing():
                campaign.seconds = sampling.sample(baseline.seconds, _BASELINE_RUNS)
        except CommandFailed as failure:
            raise WavesmithError(
                f"The baseline must pass before it can be improved. {failure}\n"
                "It ran in a copy without git-ignored files; list any that it needs in linked."
            ) from failure
        campaign.generated = sorted({*referee.repository(campaign).unignored_files(baseline.tree)} - {*files})
