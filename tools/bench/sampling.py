"""Collect timings: of one program, or of two in random order until there is a verdict."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from wavesmith.tools.base import call
from wavesmith.tools.bench import stats

Measure = Callable[[], float]


@dataclass(frozen=True)
class Comparison:
    baseline: list[float]
    candidate: list[float]
    judgement: stats.Judgement


def sample(measure: Measure, count: int) -> list[float]:
    call.report("Warming up")
    measure()
    samples = []
    for done in range(count):
        call.report("Timing", done, count)
        samples.append(measure())
    return samples


def compare(
    baseline: Measure, candidate: Measure, budget_seconds: float, rng: random.Random | None = None
) -> Comparison:
    """The first look is always reached. A later one is cut short, and is the last, once the budget is spent."""
    rng = rng or random.Random()
    deadline = time.monotonic() + budget_seconds
    call.report("Warming up")
    baseline()
    candidate()
    before: list[float] = []
    after: list[float] = []
    for pairs in stats.LOOKS:
        while len(before) < pairs and (len(before) < stats.LOOKS[0] or time.monotonic() < deadline):
            call.report("Timing both, interleaved", len(before), pairs)
            for samples, measure in rng.sample([(before, baseline), (after, candidate)], k=2):
                samples.append(measure())
        judgement = stats.judge(before, after)
        if judgement.verdict != "inconclusive" or len(before) < pairs:
            break
    return Comparison(before, after, judgement)
