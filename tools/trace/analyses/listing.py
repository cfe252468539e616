"""The GPU events themselves, in order of time."""

from typing import Any

from wavesmith.tools.trace.analyses.figures import known, microseconds, milliseconds
from wavesmith.tools.trace.scope import Scope


def events(scope: Scope, text: str | None, first: int = 0, last: int | None = None) -> tuple[list[dict[str, Any]], int]:
    """Fields of `EventRow`s, and how many there are in all."""
    work, about = scope.gpu, scope.about
    if text:
        shorts = {code: label.short for code, label in about.labels.items()}
        hits = [
            code
            for code, name in enumerate(about.names)
            if text.casefold() in f"{name}\n{shorts.get(code, '')}".casefold()
        ]
        work = work[work.name.isin(hits) | work.operator_name.isin(hits)]
    rows = [
        {
            "name": scope.short(row.name),
            "start_ms": known(milliseconds(row.start)),
            "duration_us": known(microseconds(row.duration)),
            "stream": row.lane,
            "operator": scope.text(row.operator_name),
            "device": scope.place(row.device),
        }
        for row in work.sort_values("start", kind="stable").iloc[first:last].itertuples()
    ]
    return rows, len(work)
