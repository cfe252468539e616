"""Judge two runs that were not interleaved. Pure: nothing here reads or times anything.

The interval is Student's, for the logarithm of the ratio, with the smaller sample's degrees of freedom, which is safe
whatever the two variances. It covers the noise within the runs. What changed between them, such as load, heat or
clocks, is in no sample, so a win must also clear an allowance for drift.
"""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from wavesmith.tools.bench.stats import FALSE_WIN_RISK, MARGIN, Judgement, Verdict

FEWEST_SAMPLES = 3
_MOST_FREEDOM = 200
_MOST_UNREST = 0.75
"""So that one outlier cannot hide every gain."""
_DISTURBED_SPREAD = 0.25
"""Quartiles this far apart, as a share of the median, may hide a doubling. Fitted to runs under changing load."""
_WIDEST = math.log(1e6)


@dataclass(frozen=True)
class Summary:
    centre: float
    deviation: float
    count: int
    rounding: float = 0
    samples: Sequence[float] = ()
    """Where the file lists them."""


def judge(baseline: Summary, candidate: Summary, higher_is_better: bool, drift: float) -> Judgement:
    """Both need `FEWEST_SAMPLES` and a positive centre. `drift` is a share, such as 0.05."""
    sides = baseline, candidate
    speedup = (candidate.centre / baseline.centre) ** (1 if higher_is_better else -1)
    error = math.hypot(*(one.deviation / one.centre / math.sqrt(one.count) for one in sides))
    freedom = min(baseline.count - 1, candidate.count - 1, _MOST_FREEDOM)
    reach = min(critical_t(freedom) * error + sum(one.rounding / one.centre for one in sides), _WIDEST)
    low, high = speedup * math.exp(-reach), speedup * math.exp(reach)
    needed = 1 + allowance(baseline, candidate, drift)
    verdict: Verdict = "inconclusive"
    if low >= 1 / MARGIN and high <= MARGIN:
        verdict = "same"
    elif low > needed and speedup > MARGIN and _lead(candidate, baseline, higher_is_better) > needed:
        verdict = "faster"
    elif high < 1 / needed and speedup < 1 / MARGIN and _lead(baseline, candidate, higher_is_better) > needed:
        verdict = "slower"
    return Judgement(verdict, speedup, (low, high))


def allowance(baseline: Summary, candidate: Summary, drift: float) -> float:
    """A machine that wanders within a run wanders as far between runs."""
    sides = baseline, candidate
    spreads = [2 * one.deviation / one.centre for one in sides]
    ranges = [min((max(one.samples) - min(one.samples)) / one.centre, _MOST_UNREST) for one in sides if one.samples]
    return max(drift, *spreads, *ranges) if drift else 0


def _lead(winner: Summary, loser: Summary, higher_is_better: bool) -> float:
    """Over the loser's best sample: load only ever slows a program, so that is the one least disturbed.

    Where the loser's samples scatter widely, even its best was probably slowed, and the lead is discounted.
    """
    best = (max if higher_is_better else min)([loser.centre, *loser.samples])
    lead = winner.centre / best if higher_is_better else best / winner.centre
    if len(loser.samples) < FEWEST_SAMPLES:
        return lead
    lower, _, upper = statistics.quantiles(loser.samples, n=4, method="inclusive")
    return lead / (1 + ((upper - lower) / loser.centre / _DISTURBED_SPREAD) ** 2)


def median_deviation(samples: Sequence[float]) -> float:
    """The deviation to go with a median, unmoved by outliers: the scaled MAD, times a median's extra error."""
    middle = statistics.median(samples)
    return 1.4826 * math.sqrt(math.pi / 2) * statistics.median(abs(sample - middle) for sample in samples)


@functools.cache
def critical_t(freedom: int) -> float:
    """Student's t exceeds this with probability `FALSE_WIN_RISK`."""
    # With t = sqrt(freedom) * tan(angle), the density is a power of the angle's cosine.
    steps = 4000
    step = math.pi / 2 / steps
    heights = [math.cos((index + 0.5) * step) ** (freedom - 1) for index in range(steps)]
    tail, index = 2 * FALSE_WIN_RISK * sum(heights), steps - 1
    while tail > heights[index]:
        tail, index = tail - heights[index], index - 1
    return math.sqrt(freedom) * math.tan((index + 1 - tail / heights[index]) * step)
