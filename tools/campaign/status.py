"""The `campaign_status` tool."""

import statistics

from wavesmith.tools.base.results import Evidence, Limit, Offset, Result
from wavesmith.tools.campaign import ledger
from wavesmith.tools.campaign.candidates import CampaignId, worktree
from wavesmith.tools.campaign.ledger import Campaign, Candidate


class Node(Result):
    candidate_id: str
    parent: str
    hypothesis: str
    verdict: ledger.Verdict | None
    speedup: float | None
    """Over its parent."""
    total_speedup: float | None
    """Over the baseline: the product along its path, not a measurement of its own."""
    reason: str | None
    worktree: str | None


class Status(Result):
    evidence: Evidence = "measured"
    campaign_id: str
    path: str
    build: str | None
    check: str
    benchmark: str
    protected: list[str]
    baseline_seconds: float
    best: str | None
    total: int
    candidates: list[Node]


def campaign_status(campaign_id: CampaignId, limit: Limit = 20, offset: Offset = 0) -> Status:
    """A campaign's rules and its candidates, best first, with their verdicts."""
    campaign = ledger.get(Campaign, campaign_id)
    nodes = ranked(campaign)
    return Status(
        campaign_id=campaign.id,
        baseline_seconds=round(statistics.median(campaign.seconds), 6),
        best=winner.candidate_id if (winner := best(nodes)) else None,
        total=len(nodes),
        candidates=nodes[offset : offset + limit],
        **campaign.model_dump(include=set(Status.model_fields)),
    )


def ranked(campaign: Campaign) -> list[Node]:
    nodes, totals = [], {campaign.commit: 1.0}
    for candidate in ledger.owned_by(Candidate, campaign.id):
        evaluations = ledger.owned_by(ledger.Evaluation, candidate.id)
        totals |= {one.commit: totals[candidate.parent_commit] * one.speedup for one in evaluations if one.speedup}
        last = evaluations[-1] if evaluations else None
        tree = worktree(campaign, candidate)
        nodes.append(
            Node(
                candidate_id=candidate.id,
                parent=candidate.parent,
                hypothesis=candidate.hypothesis,
                verdict=last.verdict if last else None,
                speedup=last.speedup if last else None,
                total_speedup=round(totals[last.commit], 4) if last and last.speedup else None,
                reason=last.reasons[0][:300] if last else None,
                worktree=str(tree) if tree.is_dir() else None,
            )
        )
    return sorted(nodes, key=lambda node: (node.verdict != "keep", -(node.total_speedup or 0)))


def best(nodes: list[Node]) -> Node | None:
    return next((node for node in nodes if node.verdict == "keep" and (node.total_speedup or 0) > 1), None)
