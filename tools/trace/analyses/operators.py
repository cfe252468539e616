"""Operators by name and shape, and where each stands against the roofline."""

import re
from collections import Counter
from dataclasses import dataclass, field

from wavesmith.tools.trace import intervals, tensors, work
from wavesmith.tools.trace.analyses.figures import commonest, microseconds, ratio
from wavesmith.tools.trace.events import NONE
from wavesmith.tools.trace.results import OperatorRow
from wavesmith.tools.trace.roofs import Roof
from wavesmith.tools.trace.scope import Scope

_KEYS = ["operator_name", "operator_detail", "device"]
_TF32_KERNEL = re.compile(r"tf32|xf32|s1688|nvjet_sss|_S_MX_")


@dataclass
class _Totals:
    calls: int = 0
    time: float = 0
    flops: float | None = 0
    moved: float | None = 0
    at_roof: float | None = 0
    compute_bound: bool = False
    category: str = ""
    kernels: Counter[int] = field(default_factory=Counter)
    sources: Counter[int] = field(default_factory=Counter)


def by_shape(scope: Scope) -> list[OperatorRow]:
    """An operator's time is the union of the GPU work launched inside it."""
    linked = scope.gpu[scope.gpu.operator != NONE]
    linked = linked[~linked.operator.isin(linked.operator[linked.duration.isna()])]
    linked = linked.assign(
        time=intervals.new_time(linked, linked.operator), calls=linked.calls * ~linked.operator.duplicated()
    )
    kernels, sources = (commonest(linked, _KEYS, column) for column in ("name", "source"))
    copying = set(linked.name[linked.category == "copy"].unique().tolist())
    merged: dict[tuple[str, str | None, str | None], _Totals] = {}
    for key, calls, time in linked.groupby(_KEYS)[["calls", "time"]].sum().itertuples():
        name, detail, kernel = scope.about.names[key[0]], scope.about.details[key[1]], kernels[key]
        # A transfer to or from the host is not bounded by device memory.
        cost = work.Work() if kernel in copying else work.of(name, detail)
        shapes = " ".join(filter(None, (tensors.describe(tensors.arguments(detail)), cost.remark)))
        dtype = "tf32" if cost.dtype == "fp32" and _TF32_KERNEL.search(scope.about.names[kernel]) else cost.dtype
        totals = merged.setdefault((scope.text(key[0]) or "", shapes[:120] or None, dtype), _Totals())
        totals.category = "copy" if kernel in copying else work.category(name) or scope.about.labels[kernel].category
        totals.calls += calls
        totals.time += time
        totals.kernels[kernel] += time
        totals.sources[sources[key]] += time
        _add(totals, cost, dtype, calls, scope.roofs[key[2]])
    rows = [_row(scope, *key, totals) for key, totals in merged.items()]
    return sorted(rows, key=lambda row: -row.total_us)


def _add(totals: _Totals, cost: work.Work, dtype: str | None, calls: int, roof: Roof) -> None:
    def plus(total: float | None, each: float | None) -> float | None:
        return None if total is None or each is None else total + each * calls

    least = None
    peak = roof.tflops(dtype, matrix=totals.category in work.MATRIX_CATEGORIES)
    if peak and roof.bandwidth_gbs and cost.bytes and cost.flops is not None:
        computing, moving = cost.flops / (peak * 1e3), cost.bytes / roof.bandwidth_gbs
        least, totals.compute_bound = max(computing, moving), computing > moving
    totals.flops, totals.moved = plus(totals.flops, cost.flops), plus(totals.moved, cost.bytes)
    totals.at_roof = plus(totals.at_roof, least)


def _row(scope: Scope, name: str, shapes: str | None, dtype: str | None, totals: _Totals) -> OperatorRow:
    return OperatorRow(
        name=name,
        shapes=shapes,
        dtype=dtype,
        category=totals.category,
        count=totals.calls,
        total_us=microseconds(totals.time),
        flops=ratio(totals.flops, totals.calls, 15),
        bytes_moved=ratio(totals.moved, totals.calls, 15),
        tflops=ratio(totals.flops, totals.time * 1e3),
        bandwidth_gbs=ratio(totals.moved, totals.time),
        roofline_share=ratio(totals.at_roof, totals.time, 3),
        bound=None if totals.at_roof is None else "compute" if totals.compute_bound else "memory",
        kernel=scope.short(totals.kernels.most_common(1)[0][0]),
        source=scope.source(totals.sources.most_common(1)[0][0]),
    )
