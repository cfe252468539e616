"""Where the time went: compute, exposed communication, exposed copies and idle."""

import pandas as pd

from wavesmith.tools.trace import intervals
from wavesmith.tools.trace.analyses.figures import milliseconds
from wavesmith.tools.trace.events import Kind
from wavesmith.tools.trace.results import DeviceRow, Timeline
from wavesmith.tools.trace.scope import Scope


def of(scope: Scope) -> Timeline:
    """All streams and devices pooled."""
    work = scope.timed[["start", "end", "category", "segment", "run"]]
    if work.empty:
        return Timeline()
    communication, copies = work.category == "communication", work.category == "copy"
    compute, uncopied, busy = (intervals.union(one) for one in (work[~(communication | copies)], work[~copies], work))
    total = intervals.union(_spans(scope, work))
    return Timeline(
        total_ms=milliseconds(total),
        busy_ms=milliseconds(busy),
        idle_ms=milliseconds(total - busy),
        compute_ms=milliseconds(compute),
        exposed_comm_ms=milliseconds(uncopied - compute),
        exposed_memcpy_ms=milliseconds(busy - uncopied),
        total_comm_ms=milliseconds(intervals.union(work[communication])),
        total_memcpy_ms=milliseconds(intervals.union(work[copies])),
    )


def _spans(scope: Scope, work: pd.DataFrame) -> pd.DataFrame:
    """Time between separate runs, or between the steps of a chosen phase, is no idle time."""
    interrupted = work.segment.nunique() > scope.timed.device.nunique()
    return work.groupby("segment" if interrupted else "run").agg({"start": "min", "end": "max"})


def by_device(scope: Scope, waited_for: dict[int, float]) -> dict[int, DeviceRow]:
    rows = {}
    for device in scope.gpu.device.unique().tolist():
        own = scope.on(device)
        rows[device] = DeviceRow(
            name=scope.about.places[device].label,
            gpu=scope.roofs[device].name,
            kernel_count=int(own.gpu.calls[own.gpu.kind == Kind.KERNEL].sum()),
            waited_for_ms=milliseconds(waited_for[device]) if device in waited_for else None,
            **of(own).model_dump(),
        )
    return rows
