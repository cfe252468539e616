import math
import random
from collections import Counter

import pytest

from wavesmith.tools.bench import ranking, sampling, stats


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
    found = verdicts(1, 400, spread=0.3)
    assert found["faster"] <= 2 and found["slower"] <= 2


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


def test_the_best_of_many_equals_is_no_winner_and_a_real_one_is():
    rng, risk = random.Random(3), ranking.risk_for([8])

    def ranks(costs):
        return ranking.rank(
            {at: [cost * rng.lognormvariate(0, 0.05) for _ in range(120)] for at, cost in enumerate(costs)}, risk
        ).ranks

    assert all(set(ranks([1] * 8).values()) == {1} for _ in range(50))
    assert ranks([1, 1, 0.8, 1.3, 1, 1, 1, 1]) == {2: 1, 3: 8} | dict.fromkeys((0, 1, 4, 5, 6, 7), 2)


def test_a_gain_of_the_stated_resolution_is_found_about_nine_times_in_ten():
    rng = random.Random(5)

    def samples(cost, count):
        return [cost * rng.lognormvariate(0, 0.08) for _ in range(count)]

    gain = 1 + stats.resolution(samples(1, 5000), samples(1, 5000), 80)
    assert 160 < sum(stats.judge(samples(gain, 80), samples(1, 80)).verdict == "faster" for _ in range(200)) < 196
