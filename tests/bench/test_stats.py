import math
import random
from collections import Counter

import pytest

from wavesmith.tools.bench import sampling, stats


def verdicts(gain, trials, spread):
    """Comparisons on a machine that drifts, stalls now and then, and favours whichever program runs second."""
    rng, found = random.Random(7), Counter()
    for _ in range(trials):
        clock = iter(range(10**6))

        def program(seconds, clock=clock):
            tick = next(clock)
            stall = 3 if rng.random() < 0.05 else 1
            drift = 1 + 0.2 * math.sin(tick / 40) + 0.02 * (tick % 2)
            return seconds * drift * stall * rng.lognormvariate(0, spread)

        comparison = sampling.compare(lambda: program(gain), lambda: program(1), math.inf, rng)
        found[comparison.judgement.verdict] += 1
    return found


def test_noise_is_not_called_a_win():
    found = verdicts(1, 1000, spread=0.3)
    assert found["faster"] <= 5 and found["slower"] <= 5


def test_a_real_change_is_found():
    assert verdicts(1.05, 100, spread=0.03)["faster"] >= 95
    assert verdicts(0.9, 100, spread=0.03)["slower"] >= 95
    assert verdicts(1, 100, spread=0.005)["same"] >= 50


def test_intervals_are_the_sign_tests():
    assert stats.median_interval(range(10)) == (0, 9)
    assert stats.median_interval(range(20)) == (2, 17)
    with pytest.raises(ValueError, match="at least 10"):
        stats.median_interval(range(9))


def test_a_spent_budget_still_reaches_the_first_look():
    rng = random.Random(1)
    comparison = sampling.compare(rng.random, rng.random, 0, rng)
    assert (len(comparison.baseline), comparison.judgement.verdict) == (10, "inconclusive")
