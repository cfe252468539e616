"""Steps, and prefill and decode apart."""

import statistics

import pandas as pd

from wavesmith.tools.trace import intervals, phases
from wavesmith.tools.trace.analyses.figures import commonest, known, milliseconds
from wavesmith.tools.trace.events import NONE, Kind
from wavesmith.tools.trace.results import PhaseRow, StepRow
from wavesmith.tools.trace.scope import Scope


def of(scope: Scope) -> tuple[list[StepRow], list[PhaseRow]]:
    """A step holds the GPU work that was launched inside its range, whenever that ran."""
    work = scope.gpu[scope.gpu.step != NONE]
    work = work.assign(part=work.groupby(["step", "device"]).ngroup(), kernels=work.calls * (work.kind == Kind.KERNEL))
    sums = (
        work.assign(busy=intervals.new_time(work, work.part))
        .groupby("part")
        .agg({"step_name": "first", "device": "first", "start": "min", "end": "max", "busy": "sum", "kernels": "sum"})
        .sort_values("start", kind="stable")
    )
    labels = {code: scope.about.names[code] for code in sums.step_name.unique().tolist()}
    found = {code: phases.of_range(label) for code, label in labels.items()}
    steps = [
        StepRow(
            name=scope.text(row.step_name, 100) or "",
            phase=found[row.step_name],
            start_ms=known(milliseconds(row.start)),
            duration_ms=known(milliseconds(row.end - row.start)),
            busy_ms=milliseconds(row.busy),
            kernel_count=row.kernels,
            tokens=phases.tokens(labels[row.step_name]),
            device=scope.place(row.device),
        )
        for row in sums.itertuples()
    ]
    return steps, _phases(scope, steps, work.assign(phase=work.step_name.map(found).fillna("step")))


def _phases(scope: Scope, steps: list[StepRow], work: pd.DataFrame) -> list[PhaseRow]:
    top = commonest(work[work.kind == Kind.KERNEL], "phase", "name")
    rows = []
    for phase in dict.fromkeys(step.phase or "step" for step in steps):
        own = [step for step in steps if (step.phase or "step") == phase]
        inferred = own[0].name.endswith(phases.INFERRED)
        row = PhaseRow(
            name=own[0].name if inferred else phase,
            steps=None if inferred else len(own),
            tokens=sum(step.tokens or 0 for step in own) or None,
            busy_ms=round(sum(step.busy_ms for step in own), 6),
            median_step_ms=None
            if inferred
            else round(statistics.median(one.duration_ms or one.busy_ms for one in own), 6),
            kernel_count=sum(step.kernel_count for step in own),
            top_kernel=scope.short(top[phase]) if phase in top else None,
        )
        rows.append(row)
    return sorted(rows, key=lambda row: -row.busy_ms)
