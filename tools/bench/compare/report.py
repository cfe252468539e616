"""A comparison as one HTML page."""

import math
from collections import defaultdict
from collections.abc import Sequence

from wavesmith.tools.base import page
from wavesmith.tools.bench.compare import charts
from wavesmith.tools.bench.compare.charts import Bar
from wavesmith.tools.bench.compare.model import STORED, Measurement, Pair
from wavesmith.tools.bench.compare.results import Comparison, Row

_MOST_BARS = 120
_VERDICTS = {"faster": "#1b9e77", "slower": "#d95f02", "same": "#4878b0", "inconclusive": "#aab2bd"}
_SIDES = {"baseline": "#aab2bd", "candidate": "#4878b0", "measured": "#4878b0"}
_DEVICES = {"CPU": "#e0a030", "software device": "#aab2bd", "GPU": "#4878b0"}
_DEVICE_NAMES = {"cpu": "CPU", "software": "software device", "gpu": "GPU"}
_STYLES = {"faster": "good", "slower": "bad", "inconclusive": "quiet"}


def render(whole: Comparison, pairs: Sequence[Pair]) -> str:
    roles = ("Baseline", "Candidate") if len(whole.inputs) > 1 else ("Input",)
    inputs = [
        (role, one.source, one.format, ", ".join(one.devices)) for role, one in zip(roles, whole.inputs, strict=True)
    ]
    summary = "Rows: " + ", ".join(f"{count} {verdict}" for verdict, count in whole.verdicts.items()) + "."
    if whole.geometric_mean_speedup:
        summary += f" Geometric mean of the ratios: {whole.geometric_mean_speedup:.3g}x."
    return page.document(
        "Benchmark comparison",
        page.table(("", "Source", "Format", "Devices"), inputs),
        page.element("p", summary),
        page.bullets(whole.errors, "bad"),
        page.bullets(whole.warnings, "caution"),
        page.bullets(whole.notes, "quiet"),
        *_speedups(whole.rows),
        *_cpu_against_gpu(pairs, whole.inputs[0].format.startswith(STORED)),
        *_bandwidth(whole.rows),
        *_values(whole.rows),
        page.element("h2", "All rows"),
        _table(whole.rows),
    )


def _heading(title: str, bars: Sequence[Bar]) -> page.Markup:
    return page.element("h2", title, f" (the first {_MOST_BARS} bars of {len(bars)})" * (len(bars) > _MOST_BARS))


def _speedups(rows: Sequence[Row]) -> list[page.Markup]:
    bars = [
        Bar(row.name, row.speedup, f"{row.speedup:.3g}x, {row.note or row.verdict}", row.verdict, row.interval)
        for row in rows
        if row.speedup and row.verdict
    ]
    return (
        [_heading("Speedup: right of 1x is better", bars), charts.ratios(bars[:_MOST_BARS], _VERDICTS)] if bars else []
    )


def _cpu_against_gpu(pairs: Sequence[Pair], stored: bool) -> list[page.Markup]:
    """The best of each kind of device, wherever the same work ran on more than one kind."""
    speeds: dict[tuple[str, str], dict[str, list[tuple[float, Measurement]]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        for one in filter(None, (pair.baseline, pair.candidate)):
            if one.device_kind and one.value and 0 < one.value < math.inf and not one.failure:
                work = one.settings.get("group", "") if stored else f"{one.settings.get('model', '')} {one.name}"
                speeds[work, one.unit][one.device_kind].append((one.value ** (1 if one.higher_is_better else -1), one))
    bars = []
    for (work, unit), kinds in speeds.items():
        best = [max(kinds[kind], key=lambda entry: entry[0]) for kind in _DEVICE_NAMES if kind in kinds]
        for speed, one in best if len(best) > 1 else []:
            kind, caption = (
                _DEVICE_NAMES[str(one.device_kind)],
                f"{speed / best[0][0]:.3g}x, {_amount(one.value, unit)}",
            )
            name = f"{work} {one.name}" if stored else work
            bars.append(Bar(f"{name.strip()} on {kind}", speed / max(entry[0] for entry in best), caption, kind))
    title = "CPU against GPU: the best of each, longer is faster"
    return [_heading(title, bars), charts.amounts(bars[:_MOST_BARS], _DEVICES)] if bars else []


def _bandwidth(rows: Sequence[Row]) -> list[page.Markup]:
    bars = [
        Bar(row.name, share, f"{share:.0%}", side)
        for row in rows
        for side, metrics in (("baseline", row.baseline_metrics), (_subject(row), row.metrics))
        if (share := metrics.get("bandwidth_share", 0)) > 0
    ]
    title = "Estimated share of the memory bandwidth"
    return [_heading(title, bars), charts.amounts(bars[:_MOST_BARS], _SIDES, full=1)] if bars else []


def _values(rows: Sequence[Row]) -> list[page.Markup]:
    """Of the rows that the chart of speedups does not show."""
    by_unit = defaultdict(list)
    for row in rows:
        value = row.candidate or row.baseline
        if not row.speedup and value and 0 < value < math.inf and row.verdict is None and not row.note:
            by_unit[row.unit].append(Bar(row.name, value, _amount(value, row.unit), "measured"))
    return [
        part
        for unit, bars in by_unit.items()
        for part in (_heading(f"Values in {unit}", bars), charts.amounts(bars[:_MOST_BARS], _SIDES))
    ]


def _subject(row: Row) -> str:
    return "measured" if row.verdict is None else "baseline" if row.candidate is None else "candidate"


def _table(rows: Sequence[Row]) -> page.Markup:
    compared = any(row.verdict for row in rows)
    columns: dict[str, list[object]] = {
        "Name": [row.name for row in rows],
        "Baseline" if compared else "Value": [_amount(row.baseline, row.unit) for row in rows],
        "Candidate": [_amount(row.candidate, row.unit) for row in rows],
        "Speedup": [row.speedup and f"{row.speedup:.4g}x" for row in rows],
        "Interval": [row.interval and "{:.4g} to {:.4g}".format(*row.interval) for row in rows],
        "Verdict": [
            row.verdict and page.element("span", row.verdict, style=_STYLES.get(row.verdict, "")) for row in rows
        ],
        "Note": [row.note for row in rows],
        "Labels": [", ".join(row.labels) for row in rows],
        "Metrics": list(map(_metrics, rows)),
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    numbers = ("Baseline", "Value", "Candidate", "Speedup", "Interval")
    return page.table(list(filled), zip(*filled.values(), strict=True), numbers)


def _metrics(row: Row) -> page.Markup | None:
    lines = []
    for name, value in row.metrics.items():
        sides = dict.fromkeys(f"{one:.5g}" for one in (row.baseline_metrics.get(name, value), value))
        lines.append(f"{name}: {' to '.join(sides)}")
    return page.element("details", page.element("summary", len(lines)), page.bullets(lines)) if lines else None


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s" and 0 < value < 1:
        scale, unit = next((one for one in ((1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s")) if value >= one[0]), (1e-9, "ns"))
        value /= scale
    return f"{value:,.0f} {unit}" if value >= 1e4 else f"{value:.5g} {unit}"
