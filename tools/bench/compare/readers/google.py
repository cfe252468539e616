"""Google Benchmark's rows, from JSON or the console, gathered into measurements."""

import re
import statistics
from dataclasses import dataclass, field

from wavesmith.tools.bench.compare.model import Measurement
from wavesmith.tools.bench.compare.readers.numbers import number

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_MOST_REPETITIONS = 1000


@dataclass
class Line:
    seconds: float | None
    metrics: dict[str, float] = field(default_factory=dict)
    rounding: float = 0
    failure: str | None = None


@dataclass
class Benchmark:
    name: str
    table: int
    runs: list[Line] = field(default_factory=list)
    aggregates: dict[str, Line] = field(default_factory=dict)
    repetitions: int = 1

    def measurement(self) -> Measurement:
        one = Measurement(self.name, "s", False, table=self.table)
        one.failure = next((run.failure for run in self.runs if run.failure), None)
        timed = [run for run in self.runs if run.seconds is not None and not run.failure]
        if timed:
            one.take([run.seconds for run in timed if run.seconds is not None])
        elif centre := self.aggregates.get("mean") or self.aggregates.get("median"):
            timed, one.value = [centre], centre.seconds
            spread = self.aggregates.get("stddev")
            # Old versions print iterations where new ones print the number of repetitions.
            if spread and spread.seconds is not None and self.repetitions <= _MOST_REPETITIONS:
                one.deviation, one.count = spread.seconds + spread.rounding, self.repetitions
        one.rounding = max((line.rounding for line in timed), default=0)
        one.metrics = _arguments(self.name) if timed else {}
        for name in dict.fromkeys(name for line in timed for name in line.metrics):
            one.metrics[name] = statistics.fmean(line.metrics[name] for line in timed if name in line.metrics)
        return one


def _arguments(name: str) -> dict[str, float]:
    """`gemm/64/k:8` gives arg0 and k."""
    bare = re.findall(r"/(-?\d+)(?=/|$)", name)
    named = re.findall(r"\b([A-Za-z_]\w*)[:=](-?\d+(?:\.\d+)?)(?![\w.])", name)
    printed = [*((f"arg{index}", digits) for index, digits in enumerate(bare)), *named]
    return {key: value for key, digits in printed if (value := number(digits)) is not None}
