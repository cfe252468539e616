"""What to try next in a campaign, and when to stop."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from wavesmith.tools.base.results import Result
from wavesmith.tools.bench import stats
from wavesmith.tools.campaign import ledger, seeding, worktrees
from wavesmith.tools.campaign.guards import bounds
from wavesmith.tools.campaign.records import BASELINE, Finish, Tuning
from wavesmith.tools.campaign.tree import Tree

_NEAR_THE_BOUND = 0.85
_DRY_SPELL = 6
_TRIES_AT_AN_OPPORTUNITY = 3
_MOST_STEPS = 5


class Stop(NamedTuple):
    kind: Literal["finished", "time_exhausted", "budget_exhausted", "target_reached", "global_converged"]
    why: str


class Step(Result):
    tool: Literal["create_candidate", "evaluate_candidate", "autotune", "finish_campaign"]
    why: str
    candidate_id: str | None = None
    parent: str | None = None
    merge: str | None = None
    opportunity: str | None = None


def minutes_left(tree: Tree) -> float | None:
    campaign = tree.campaign
    used = (datetime.now(UTC) - datetime.fromisoformat(campaign.time)).total_seconds() / 60
    return campaign.max_minutes and max(campaign.max_minutes - used, 0)


def candidates_left(tree: Tree) -> int | None:
    return tree.campaign.max_candidates and max(tree.campaign.max_candidates - len(tree.branches), 0)


def budget_spent(tree: Tree) -> str | None:
    if candidates_left(tree) == 0:
        return f"The budget of {tree.campaign.max_candidates} candidates is spent."
    return f"The budget of {tree.campaign.max_minutes:g} minutes is spent." if minutes_left(tree) == 0 else None


def openings(tree: Tree) -> list[seeding.Opening]:
    """The opportunities that are neither won nor given up, untried ones first."""
    found = []
    for one in tree.campaign.opportunities:
        tries = [branch for branch in tree.branches.values() if branch.candidate.opportunity == one.id]
        if len(tries) < _TRIES_AT_AN_OPPORTUNITY and not any(branch.kept for branch in tries):
            found.append(seeding.opening(one, len(tries)))
    return sorted(found, key=lambda one: -one.share / (1 + one.attempts))


def finished(tree: Tree) -> Stop | None:
    """If nothing has happened since."""
    for one in ledger.owned_by(Finish, tree.campaign.id)[-1:]:
        if (one.candidates, one.evaluations) == (len(tree.branches), len(tree.evaluations)):
            return Stop("finished", f"It is finished. {one.outcome}")
    return None


def reason_to_stop(tree: Tree) -> Stop | None:
    campaign, best = tree.campaign, tree.best()
    total = (best and tree.total_of(best)) or 1
    if spent := budget_spent(tree):
        return Stop("time_exhausted" if minutes_left(tree) == 0 else "budget_exhausted", spent)
    if campaign.target_speedup and total >= campaign.target_speedup:
        return Stop("target_reached", f"The target of {campaign.target_speedup:g}x is reached.")
    share = bounds.roof_share(campaign.roof, best.kept.seconds if best and best.kept else campaign.seconds)
    if share and share >= _NEAR_THE_BOUND:
        return Stop("global_converged", f"The best is at {share:.0%} of the roofline.")
    if campaign.share and not campaign.kernel and (limit := bounds.amdahl(campaign.share)) / total < bounds.SLACK:
        return Stop("global_converged", f"Amdahl's bound is {limit:.3f}x, and the best is at {total:.3f}x.")
    since_a_win = itertools.takewhile(lambda one: one.verdict != "keep", reversed(tree.evaluations))
    dry = {one.owner for one in since_a_win if one.speedup}
    if len(dry) >= _DRY_SPELL and all(one.attempts for one in openings(tree)):
        return Stop("global_converged", f"The last {len(dry)} candidates that were timed gained nothing.")
    return None


def next_steps(tree: Tree, stop: Stop | None) -> list[Step]:
    waiting = [
        Step(tool="evaluate_candidate", candidate_id=one.id, why="It has no verdict yet. Its worktree may hold edits.")
        for one in tree.branches.values()
        if not one.latest and worktrees.folder(tree.campaign, one.candidate).is_dir()
    ]
    if stop:
        return waiting[: _MOST_STEPS - 1] + [Step(tool="finish_campaign", why=stop.why)] * (stop.kind != "finished")
    return [*waiting[:2], *_ideas(tree)][:_MOST_STEPS]


def _ideas(tree: Tree) -> Iterator[Step]:
    best, others = tree.best(), tree.winners()[1:]
    parent = best.id if best else BASELINE
    if best:
        inside = tree.ancestry(best)
        tried = {one.candidate.merged for one in tree.branches.values() if one.candidate.parent in inside}
        if other := next((one for one in others if one.id not in inside | tried), None):
            why = "Both won, on separate branches."
            yield Step(tool="create_candidate", parent=parent, merge=other.id, why=why)
    for one in openings(tree)[:2]:
        why = f"{one.name[:80]} could save up to {one.share:.0%} of the time."
        yield Step(tool="create_candidate", parent=parent, opportunity=one.opportunity, why=why)
    tunings = ledger.of_candidates(Tuning, tree.campaign)
    if best and tree.campaign.kernel and best.id not in {name for one in tunings for name in (one.owner, one.tuned)}:
        yield Step(tool="autotune", candidate_id=best.id, why="Its launch shape and defines have not been searched.")
    for branch in tree.ranked():
        last = branch.latest
        if (
            last
            and last.verdict == "inconclusive"
            and (last.speedup or 0) > stats.MARGIN
            and len(branch.evaluations) == 1
        ):
            why = f"{last.speedup:.3f}x was lost in the noise. Push the idea further, or try when the machine is quiet."
            yield Step(tool="evaluate_candidate", candidate_id=branch.id, why=why)
            break
    why = "Try a new idea on the best so far." if best else "Nothing is kept yet. Try a new idea."
    yield Step(tool="create_candidate", parent=parent, why=why)
