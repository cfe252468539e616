"""Collect timings: of one program, or of several in random order until there is a verdict."""

import random
import time
from collections.abc import Callable, Sequence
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
    baseline: Measure,
    candidate: Measure,
    budget_seconds: float,
    rng: random.Random | None = None,
    risk: float = stats.FALSE_WIN_RISK,
) -> Comparison:
    def settled(samples: list[list[float]]) -> bool:
        return stats.judge(samples[0], samples[1], risk).verdict != "inconclusive"

    before, after = interleave([baseline, candidate], settled, budget_seconds, rng, risk)
    return Comparison(before, after, stats.judge(before, after, risk))


def interleave(
    measures: Sequence[Measure],
    settled: Callable[[list[list[float]]], bool],
    budget_seconds: float,
    rng: random.Random | None = None,
    risk: float = stats.FALSE_WIN_RISK,
) -> list[list[float]]:
    """Rounds in which each is measured once, in random order.

    The first look is always reached. A later one is cut short, and is the last, once the budget is spent.
    """
    rng, looks = rng or random.Random(), stats.looks(risk)
    deadline = time.monotonic() + budget_seconds
    call.report("Warming up")
    for measure in measures:
        measure()
    samples: list[list[float]] = [[] for _ in measures]
    for rounds in looks:
        while (done := len(samples[0])) < rounds and (done < looks[0] or time.monotonic() < deadline):
            call.report("Timing, interleaved", done, rounds)
            for index in rng.sample(range(len(measures)), k=len(measures)):
                samples[index].append(measures[index]())
        if done < rounds or settled(samples):
            break
    return samples
