"""Idle time: the longest gaps, their causes, and stretches in which launching is the bottleneck."""

import numpy as np
import pandas as pd

from wavesmith.tools.trace import intervals
from wavesmith.tools.trace.analyses.figures import commonest, microseconds, milliseconds
from wavesmith.tools.trace.results import GapRow, StretchRow
from wavesmith.tools.trace.scope import Scope
from wavesmith.tools.trace.waits import LONG_GAP, Cause

SHORT_KERNEL = 10_000
"""Nanoseconds: about what it costs to launch one."""
_MOST_ROWS = 500
_FEWEST_IN_A_STRETCH = 8


def by_cause(scope: Scope) -> dict[str, float]:
    sums = scope.gpu.gap.groupby(scope.gpu.cause).sum().sort_values(ascending=False)
    return {Cause(cause).name.lower(): milliseconds(time) for cause, time in sums.items() if time}


def longest(scope: Scope) -> list[GapRow]:
    return [
        GapRow(
            start_ms=milliseconds(row.start - row.gap),
            duration_us=microseconds(row.gap),
            cause=Cause(row.cause).name.lower(),
            host=activity(scope, row.doing, row.doing_in, row.blocker),
            next_kernel=scope.short(row.name),
            device=scope.place(row.device),
        )
        for row in scope.gpu.nlargest(_MOST_ROWS, "gap").itertuples()
        if row.gap > 0
    ]


def activity(scope: Scope, doing: int, inside: int, blocker: int = 0) -> str | None:
    parts = (
        scope.text(doing) if doing != inside else None,
        f"in {scope.source(inside)}" if inside else None,
        f"after {scope.text(blocker)}" if blocker and blocker != doing else None,
    )
    return " ".join(filter(None, parts)) or None


def starved(work: pd.DataFrame) -> pd.Series:
    """Work that the device had to wait for. With no launch in the trace: work shorter than the gap before it."""
    likely = (work.cause == Cause.UNKNOWN) & (work.gap > work.duration) & (work.gap < LONG_GAP)
    return (work.cause == Cause.LAUNCH) | likely


def stretches(scope: Scope) -> list[StretchRow]:
    work = scope.timed
    # A majority of neighbours, so that one longer kernel does not end a stretch.
    inside = starved(work).astype(float).rolling(5, center=True, min_periods=1).mean() > 0.5
    inside &= work.gap < 10 * LONG_GAP
    work = work.assign(stretch=intervals.runs(inside.to_numpy(), work.segment.to_numpy()))[inside]
    work = work.assign(idle=np.where(work.stretch.duplicated(), work.gap, 0))
    sums = work.groupby("stretch").agg(
        start=("start", "min"),
        end=("end", "max"),
        kernels=("start", "size"),
        mean=("duration", "mean"),
        idle=("idle", "sum"),
        device=("device", "first"),
    )
    sums = sums[sums.kernels >= _FEWEST_IN_A_STRETCH].nlargest(_MOST_ROWS, "idle")
    sources = commonest(work[work.stretch.isin(sums.index)], "stretch", "source")
    return [
        StretchRow(
            start_ms=milliseconds(row.start),
            duration_us=microseconds(row.end - row.start),
            kernel_count=row.kernels,
            mean_kernel_us=microseconds(row.mean),
            idle_us=microseconds(row.idle),
            source=scope.source(sources[row.Index]),
            device=scope.place(row.device),
        )
        for row in sums.itertuples()
    ]
