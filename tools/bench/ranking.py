"""Rank variants that were timed in the same rounds. Pure."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wavesmith.tools.bench import stats


@dataclass(frozen=True)
class Ranking:
    ranks: dict[int, int]
    """From 1. Tied variants share a rank, and the next is skipped."""
    settled: bool
    """Whether every tie was shown to be within 2%, and not merely lost in the noise."""


def risk_for(group_sizes: Sequence[int], overall: float = stats.FALSE_WIN_RISK) -> float:
    """For each pair, so that the best of many equal variants is no likelier to win than one of two."""
    return overall / max(sum(size * (size - 1) // 2 for size in group_sizes), 1)


def rank(costs: Mapping[int, Sequence[float]], risk: float) -> Ranking:
    """The best of those left ties with every one that it is not shown to beat."""
    typical = [statistics.median(column) for column in zip(*costs.values(), strict=True)]
    left = sorted(costs, key=lambda key: statistics.median(a / b for a, b in zip(costs[key], typical, strict=True)))
    ranks: dict[int, int] = {}
    settled = True
    while left:
        verdicts = {other: stats.judge(costs[other], costs[left[0]], risk).verdict for other in left}
        settled &= "inconclusive" not in verdicts.values()
        ranks |= dict.fromkeys((other for other in left if verdicts[other] != "faster"), len(ranks) + 1)
        left = [other for other in left if other not in ranks]
    return Ranking(ranks, settled)
