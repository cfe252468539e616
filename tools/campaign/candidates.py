"""The `create_candidate` and `evaluate_candidate` tools."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from wavesmith.tools.base import sandbox, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.bench import sampling, stats
from wavesmith.tools.bench import tool as bench
from wavesmith.tools.campaign import ledger, protection, referee
from wavesmith.tools.campaign.ledger import BASELINE, Campaign, Candidate, Evaluation

CampaignId = Annotated[str, Field(description="From start_campaign.")]
_VERDICTS: dict[stats.Verdict, tuple[ledger.Verdict, str]] = {
    "faster": ("keep", "Faster than its parent"),
    "slower": ("revert", "Slower than its parent"),
    "same": ("revert", "Within 2% of its parent"),
    "inconclusive": ("inconclusive", "Any change is lost in the noise"),
}


class Created(Result):
    evidence: Evidence = "detected"
    candidate_id: str
    worktree: str
    parent: str
    protected: list[str]


class Judged(Result):
    evidence: Evidence
    candidate_id: str
    verdict: ledger.Verdict
    reasons: list[str]
    speedup: float | None
    interval: list[float] | None
    changed_files: list[str]
    measured_on: str | None
    sandbox: sandbox.Isolation


def create_candidate(
    campaign_id: CampaignId,
    hypothesis: Annotated[str, Field(min_length=1, max_length=2000, description="What will be faster, and why.")],
    parent: Annotated[str | None, Field(description="A candidate to build on. Default: the baseline.")] = None,
) -> Created:
    """Open a git worktree for one idea. Edit the files there, then call evaluate_candidate."""
    campaign = ledger.get(Campaign, campaign_id)
    parent = parent or BASELINE
    commit = campaign.commit if parent == BASELINE else _commit_to_build_on(campaign, parent)
    candidate = Candidate(
        id=ledger.new_id(Candidate), owner=campaign.id, hypothesis=hypothesis, parent=parent, parent_commit=commit
    )
    tree = worktree(campaign, candidate)
    referee.repository(campaign).add_worktree(tree, commit)
    referee.link_inputs(campaign, tree)
    ledger.add(candidate)
    return Created(candidate_id=candidate.id, worktree=str(tree), parent=parent, protected=campaign.protected)


def evaluate_candidate(candidate_id: Annotated[str, Field(description="From create_candidate.")]) -> Judged:
    """Judge a clean copy of the worktree: protected files, build, check, then timing interleaved with its parent.

    `invalid` broke a rule or failed; `revert` is no faster. Edit and call again at will.
    """
    candidate = ledger.get(Candidate, candidate_id)
    campaign = ledger.get(Campaign, candidate.owner)
    with store.locked(campaign.vault / f"{candidate.id}.lock", "another evaluation of this candidate"):
        evaluation = _evaluate(campaign, candidate)
        ledger.add(evaluation)
    return Judged(
        evidence="measured" if evaluation.speedup else "detected",
        candidate_id=candidate.id,
        sandbox=sandbox.isolation(),
        **evaluation.model_dump(include=set(Judged.model_fields)),
    )


def worktree(campaign: Campaign, candidate: Candidate) -> Path:
    return campaign.workspace / candidate.id


def commit_worktree(campaign: Campaign, candidate: Candidate) -> str:
    tree, git = worktree(campaign, candidate), referee.repository(campaign)
    if not tree.is_dir():
        raise WavesmithError(f"The worktree {tree} is gone. Call create_candidate for a new one.")
    added = {*git.unignored_files(tree)} - {*campaign.generated, *campaign.linked}
    files = {*git.files(candidate.parent_commit), *added}
    return git.commit(tree, files, candidate.hypothesis, candidate.parent_commit)


def describe(comparison: sampling.Comparison) -> str:
    low, high = comparison.judgement.interval
    interval = f"{stats.CONFIDENCE:.0%} interval {low:.3f} to {high:.3f}"
    return f"{comparison.judgement.speedup:.3f}x ({interval}, {len(comparison.baseline)} interleaved pairs)"


def _commit_to_build_on(campaign: Campaign, parent_id: str) -> str:
    parent = ledger.get(Candidate, parent_id)
    if parent.owner != campaign.id:
        raise WavesmithError(f"{parent_id} belongs to {parent.owner}. Choose a parent from {campaign.id}.")
    evaluation = ledger.latest_evaluation(parent)
    if not evaluation or evaluation.verdict == "invalid":
        state = "is invalid" if evaluation else "has not been evaluated"
        raise WavesmithError(f"{parent_id} {state}. A parent must have passed evaluate_candidate's check.")
    return evaluation.commit


def _evaluate(campaign: Campaign, candidate: Candidate) -> Evaluation:
    commit = commit_worktree(campaign, candidate)
    changed = referee.repository(campaign).changed(candidate.parent_commit, commit)
    evaluation = Evaluation(
        id=ledger.new_id(Evaluation),
        owner=candidate.id,
        commit=commit,
        verdict="invalid",
        reasons=[],
        changed_files=[name.encode(errors="replace").decode() for name in changed],
    )
    try:
        if not changed:
            raise referee.Foul(f"Nothing differs from the parent. Edit the files in {worktree(campaign, candidate)}.")
        if touched := [name for name in changed if protection.covers([*campaign.protected, *campaign.linked], name)]:
            raise referee.Foul(f"Protected files were changed: {', '.join(touched[:10])}. Restore them.")
        comparison = referee.race(campaign, candidate.parent_commit, commit)
    except referee.Foul as foul:
        evaluation.reasons = [str(foul)]
        return evaluation
    evaluation.verdict, reason = _VERDICTS[comparison.judgement.verdict]
    evaluation.reasons = [f"{reason}: {describe(comparison)}.", "The check passed before and after timing."]
    evaluation.reasons += bench.short_run_warning(comparison.baseline)
    evaluation.speedup = round(comparison.judgement.speedup, 4)
    evaluation.interval = [round(end, 4) for end in comparison.judgement.interval]
    evaluation.measured_on = bench.measured_on()
    evaluation.parent_seconds, evaluation.seconds = comparison.baseline, comparison.candidate
    return evaluation
