import math
import random
import statistics

import pytest

from wavesmith.tools.bench.compare import unpaired
from wavesmith.tools.bench.compare.tool import OUTSIDE_DRIFT, STORED_DRIFT
from wavesmith.tools.bench.compare.unpaired import Summary


def run(noise, count, spread, level=1.0):
    times = [level * math.exp(noise.gauss(0, spread)) for _ in range(count)]
    mean = statistics.fmean(times)
    return Summary(mean, math.sqrt(sum((time - mean) ** 2 for time in times) / (count - 1)), count)


@pytest.mark.parametrize(("freedom", "tabulated"), [(1, 63.657), (2, 9.925), (4, 4.604), (30, 2.750), (200, 2.601)])
def test_critical_values(freedom, tabulated):
    assert unpaired.critical_t(freedom) == pytest.approx(tabulated, abs=2e-3)


@pytest.mark.parametrize(
    ("counts", "spreads"),
    [((3, 3), (0.1, 0.1)), ((5, 5), (0.05, 0.05)), ((3, 30), (0.1, 0.01)), ((20, 20), (0.1, 0.1))],
)
def test_the_interval_alone_keeps_false_wins_rare(counts, spreads):
    noise, trials = random.Random(1), 6000
    wins = sum(
        unpaired.judge(run(noise, counts[0], spreads[0]), run(noise, counts[1], spreads[1]), False, 0).verdict
        == "faster"
        for _ in range(trials)
    )
    assert wins / trials <= 0.005 + 2 * math.sqrt(0.005 / trials)


def test_drift_and_outliers_between_stored_runs_are_no_win():
    noise = random.Random(2)

    def drifting():
        level = noise.uniform(1, 1.25)
        times = [level * noise.gauss(1, 0.01) * (3 if noise.random() < 0.1 else 1) for _ in range(20)]
        return Summary(statistics.median(times), unpaired.median_deviation(times), len(times))

    runs = [(drifting(), drifting()) for _ in range(1000)]
    assert sum(unpaired.judge(*two, False, STORED_DRIFT).verdict == "faster" for two in runs) <= 5
    assert sum(unpaired.judge(*two, False, 0).verdict == "faster" for two in runs) > 200


def test_load_that_comes_and_goes_is_no_win():
    noise = random.Random(4)

    def loaded(level=1.0):
        level, busy = level * noise.uniform(1, 1.25), noise.choice([0.1, 0.9])
        times = [level * noise.gauss(1, 0.01) * (2 if noise.random() < busy else 1) for _ in range(40)]
        return Summary(statistics.median(times), unpaired.median_deviation(times), len(times), samples=times)

    assert sum(unpaired.judge(loaded(), loaded(), False, STORED_DRIFT).verdict == "faster" for _ in range(1000)) <= 5
    assert sum(unpaired.judge(loaded(5), loaded(), False, STORED_DRIFT).verdict == "faster" for _ in range(100)) >= 85


def test_a_real_gain_is_found():
    noise = random.Random(3)
    found = [
        unpaired.judge(run(noise, 10, 0.01), run(noise, 10, 0.01, 1 / 1.1), False, OUTSIDE_DRIFT).verdict
        for _ in range(200)
    ]
    assert found.count("faster") >= 190


def test_rounded_digits_are_no_win():
    assert unpaired.judge(Summary(0.02, 0, 5, 0.005), Summary(0.03, 0, 5, 0.005), True, 0).verdict == "inconclusive"
