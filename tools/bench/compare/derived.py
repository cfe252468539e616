"""Derived metrics and bottleneck labels. The built-in ones are written as a user writes them."""

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wavesmith.tools.base import formula
from wavesmith.tools.base.errors import WavesmithError, suggest
from wavesmith.tools.bench.compare.model import Measurement
from wavesmith.tools.bench.compare.results import rounded

FORMULAS = (
    "tflops = flops / kernel_seconds / 1e12",
    "bandwidth_gbs = bytes_per_second / 1e9",
    "bandwidth_gbs = bytes_moved / kernel_seconds / 1e9",
    "bandwidth_gbs = bytes_per_token * tokens_per_second / 1e9",
    "bound_tokens_per_second = peak_bandwidth_gbs * 1e9 / bytes_per_token",
    "bandwidth_share = bandwidth_gbs / peak_bandwidth_gbs",
    "compute_share = tflops / peak_tflops",
    "intensity = flops / bytes_moved",
    "ms_per_token = 1000 / tokens_per_second",
    "tokens_per_second_per_user = 1000 / mean_tpot_ms",
    "ttft_share = mean_ttft_ms / (mean_ttft_ms + mean_tpot_ms * (total_output_tokens / completed - 1))",
)
THRESHOLDS = (
    "memory-bound: 0.6 <= bandwidth_share <= 1.05",
    "beyond-bandwidth-bound: bandwidth_share > 1.05",
    "far-below-bandwidth-bound: bytes_per_token > 0 and bandwidth_share < 0.4",
    "compute-bound: compute_share >= 0.6",
    "far-below-roofline: roofline_share < 0.2",
    "launch-overhead: kernel_seconds < 0.5 * wall_seconds",
    "cache-misses: cache_miss_rate > 0.2 and ipc < 1",
    "branch-misses: branch_miss_rate > 0.05",
    "waiting: cpu_seconds < 0.5 * seconds",
    "prefill-or-queue-bound: ttft_share > 0.5",
    "decode-bound: ttft_share < 0.2",
    "long-ttft-tail: p99_ttft_ms > 5 * median_ttft_ms",
)
_HEADLINES = {"bound_tokens_per_second", "bandwidth_share", "roofline_share", "ipc", "ttft_share"}
_VALUE_NAMES = {"s": "seconds", "tokens/s": "tokens_per_second"}


@dataclass
class _Rule:
    name: str
    expression: str
    needs: set[str]
    from_user: bool
    applied: bool = False
    problem: str = ""

    def evaluate(self, values: dict[str, float]) -> float | None:
        if not self.needs <= values.keys():
            return None
        try:
            value = formula.evaluate(self.expression, values)
        except formula.Undefined as error:
            self.problem = str(error)
            return None
        self.applied = True
        return value


class Rules:
    """A user's rule replaces a built-in one of the same name."""

    def __init__(self, formulas: Sequence[str], thresholds: Sequence[str]) -> None:
        self._formulas = _merge(FORMULAS, formulas, _formula)
        self._thresholds = _merge(THRESHOLDS, thresholds, _threshold)
        self._seen: set[str] = set()
        self.headlines = _HEADLINES | {rule.name for rule in self._formulas if rule.from_user}

    def apply(self, one: Measurement, speedup: float | None) -> tuple[dict[str, float], list[str]]:
        """Its metrics and its labels."""
        if one.value is None:
            return {}, []
        context = {"value": one.value, "samples": one.count} | ({"speedup": speedup} if speedup else {})
        # A serving run's other token rates are not the speed of one sequence.
        if one.unit in _VALUE_NAMES and (one.unit == "s" or "n_gen" in one.metrics):
            context[_VALUE_NAMES[one.unit]] = one.value
        metrics = dict(one.metrics)
        values = context | metrics
        # Built-in formulas run again after the user's, which may supply what they lacked.
        built_in = [rule for rule in self._formulas if not rule.from_user]
        for rule in self._formulas + built_in:
            if (rule.from_user or rule.name not in values) and (value := rule.evaluate(values)) is not None:
                values[rule.name] = metrics[rule.name] = value
        self._seen |= values.keys()
        labels = [rule.name for rule in self._thresholds if rule.evaluate(values)]
        return {name: rounded(value) for name, value in metrics.items()}, list(dict.fromkeys(labels))

    def check_applied(self) -> None:
        """A rule that fits no row is a mistake, which silence would hide."""
        for rule in self._formulas + self._thresholds:
            if rule.from_user and not rule.applied:
                missing = sorted(rule.needs - self._seen)
                cause = f"No row has {missing[0]}.{suggest(missing[0], self._seen)}" if missing else rule.problem
                raise WavesmithError(
                    f"{rule.name} has no value in any row. {cause or 'No row has all of its names.'} "
                    f"The names are: {', '.join(sorted(self._seen))[:1500]}."
                )


def _merge(built_in: Sequence[str], given: Sequence[str], split: Callable[[str], tuple[str, str]]) -> list[_Rule]:
    own = [_Rule(name, text, formula.names(text), True) for name, text in map(split, given)]
    kept = [(name, text) for name, text in map(split, built_in) if all(name != rule.name for rule in own)]
    return [_Rule(name, text, formula.names(text), False) for name, text in kept] + own


def _formula(text: str) -> tuple[str, str]:
    parts = re.fullmatch(r"\s*(\w{1,60})\s*=(?!=)(.+)", text, re.DOTALL)
    if not (parts and parts[1].isidentifier()) or keyword.iskeyword(parts[1]):
        raise WavesmithError(f"{text[:120]!r} is not `name = expression`, such as `gflops = 2*m*n*k / seconds / 1e9`.")
    return parts[1], parts[2].strip()


def _threshold(text: str) -> tuple[str, str]:
    label, _, condition = text.rpartition(":")
    if not 0 < len(label.strip()) <= 60:
        raise WavesmithError(f"{text[:120]!r} is not `label: condition`, such as `slow: seconds > 0.01`.")
    return label.strip(), condition.strip()
