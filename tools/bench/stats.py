"""Judge paired timings. Pure: nothing here runs or times anything.

Each pair gives one ratio. The interval for their median comes from order statistics (the sign test), so it assumes
nothing about the noise and ignores outliers. Because each pair's order is random, drift cannot favour a side.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["faster", "slower", "same", "inconclusive"]

LOOKS = (10, 20, 40, 80, 160)
"""The numbers of pairs at which the data may be judged. Each look spends an equal share of the risk."""
FALSE_WIN_RISK = 0.005
CONFIDENCE = 1 - 2 * FALSE_WIN_RISK
MARGIN = 1.02
"""Ratios within this of 1 count as the same."""
_LEAST_REAL_CHANGE = 1.01
"""A program's folder or environment alone can shift its time by a fraction of a percent, run after run."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    speedup: float
    interval: tuple[float, float]


def judge(baseline: Sequence[float], candidate: Sequence[float]) -> Judgement:
    ratios = [before / after for before, after in zip(baseline, candidate, strict=True)]
    speedup, (low, high) = statistics.median(ratios), median_interval(ratios)
    verdict: Verdict = "inconclusive"
    if low >= 1 / MARGIN and high <= MARGIN:
        verdict = "same"
    elif low > _LEAST_REAL_CHANGE and speedup > MARGIN:
        verdict = "faster"
    elif high < 1 / _LEAST_REAL_CHANGE and speedup < 1 / MARGIN:
        verdict = "slower"
    return Judgement(verdict, speedup, (low, high))


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """Misses the true median on either side with at most one look's share of the risk."""
    ordered, count = sorted(samples), len(samples)
    allowed = FALSE_WIN_RISK / len(LOOKS) * 2**count
    outside, ways = -1, 0
    while (ways := ways + math.comb(count, outside + 1)) <= allowed:
        outside += 1
    if outside < 0:
        raise ValueError(f"An interval needs at least {LOOKS[0]} samples, not {count}.")
    return ordered[outside], ordered[-1 - outside]


def noise(samples: Sequence[float]) -> float:
    """The median absolute deviation, as a share of the median."""
    middle = statistics.median(samples)
    return statistics.median(abs(sample - middle) for sample in samples) / middle
