"""What every reader fills."""

import statistics
from dataclasses import dataclass, field

from wavesmith.tools.bench.record import DeviceKind
from wavesmith.tools.bench.stats import FALSE_WIN_RISK


@dataclass
class Measurement:
    name: str
    unit: str
    higher_is_better: bool
    value: float | None = None
    deviation: float = 0
    count: int = 1
    rounding: float = 0
    """How far the printed digits may be from the value."""
    samples: list[float] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    """What tells rows of one name apart."""
    workload: dict[str, float] = field(default_factory=dict)
    """Amounts that must agree for a comparison to be fair."""
    metrics: dict[str, float] = field(default_factory=dict)
    device: str = ""
    device_kind: DeviceKind | None = None
    failure: str | None = None
    table: int = 1
    risk: float = FALSE_WIN_RISK
    """Against another variant of the same run."""

    def take(self, samples: list[float]) -> None:
        self.samples, self.count, self.value = samples, len(samples), statistics.fmean(samples)
        self.deviation = statistics.stdev(samples) if len(samples) > 1 else 0


@dataclass
class Results:
    format: str
    measurements: list[Measurement]
    source: str = ""
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_baseline: bool = False
    """Of a stored result: its first variant is the baseline of its second."""

    @property
    def family(self) -> str:
        """The program that wrote it."""
        return self.format.partition(",")[0]

    def tables(self) -> list[list[Measurement]]:
        tables: dict[int, list[Measurement]] = {}
        for one in self.measurements:
            tables.setdefault(one.table, []).append(one)
        return list(tables.values())


@dataclass
class Pair:
    name: str
    baseline: Measurement | None
    candidate: Measurement | None
    interleaved: bool = False


STORED, GOOGLE, LLAMA, SERVING = "Wavesmith", "Google Benchmark", "llama-bench", "vLLM or SGLang"
