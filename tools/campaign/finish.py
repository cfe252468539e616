"""The `finish_campaign` tool."""

from wavesmith.tools.base import store
from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.bench import tool as bench
from wavesmith.tools.campaign import candidates, ledger, referee, report, status
from wavesmith.tools.campaign.ledger import Campaign, Candidate


class Finished(Result):
    evidence: Evidence = "measured"
    campaign_id: str
    outcome: str
    winner: str | None = None
    speedup: float | None = None
    interval: list[float] | None = None
    patch_path: str
    report_path: str
    warnings: list[str]


def finish_campaign(campaign_id: candidates.CampaignId) -> Finished:
    """Time the best candidate afresh against the original, and write its patch (for `git apply`) and a report.

    Worktrees are removed, unless they hold edits that were never evaluated.
    """
    campaign = ledger.get(Campaign, campaign_id)
    patch_path, report_path = campaign.workspace / "best.patch", campaign.workspace / "report.md"
    result = Finished(
        campaign_id=campaign.id,
        outcome="No candidate was kept, so the patch is empty.",
        patch_path=str(patch_path),
        report_path=str(report_path),
        warnings=[],
    )
    nodes, patch = status.ranked(campaign), b""
    if winner := status.best(nodes):
        evaluation = ledger.latest_evaluation(ledger.get(Candidate, winner.candidate_id))
        assert evaluation
        comparison = referee.race(campaign, campaign.commit, evaluation.commit)
        result.winner, result.speedup = winner.candidate_id, round(comparison.judgement.speedup, 4)
        result.interval = [round(end, 4) for end in comparison.judgement.interval]
        result.outcome = (
            f"{winner.candidate_id} against the original: {candidates.describe(comparison)}, by {bench.measured_on()}."
        )
        if comparison.judgement.verdict != "faster":
            result.warnings.append("Timed afresh against the original, the gain was not confirmed.")
        patch = referee.repository(campaign).patch(campaign.commit, evaluation.commit)
    result.warnings += _remove_worktrees(campaign)
    store.write_atomically(patch_path, patch)
    store.write_atomically(report_path, report.markdown(campaign, nodes, " ".join([result.outcome, *result.warnings])))
    return result


def _remove_worktrees(campaign: Campaign) -> list[str]:
    git, warnings = referee.repository(campaign), []
    for candidate in ledger.owned_by(Candidate, campaign.id):
        if (tree := candidates.worktree(campaign, candidate)).is_dir():
            evaluation = ledger.latest_evaluation(candidate)
            recorded = evaluation.commit if evaluation else candidate.parent_commit
            if git.changed(recorded, candidates.commit_worktree(campaign, candidate)):
                warnings.append(f"{tree} was left in place: it holds edits that were never evaluated.")
            else:
                git.remove_worktree(tree)
    return warnings
