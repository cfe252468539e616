"""Choose the rows that go into an answer."""

import json
import math

from wavesmith.tools.bench.compare.results import Comparison, Row

_CHARACTERS = 11_500
_BRIEF = "Only the main metrics fit. Use filter, limit or export for all of them."


def page(whole: Comparison, headlines: set[str], limit: int | None, offset: int) -> Comparison:
    """The largest changes first. Without a limit, as many rows as fit."""
    rows = sorted(whole.rows, key=_rank)[offset:]
    shown = whole.model_copy(update={"rows": [], "notes": list(whole.notes)})
    room = _CHARACTERS - len(json.dumps(shown.as_json())) - len(_BRIEF)
    if limit is None and _fitting(rows, room) < len(rows):
        brief = [_brief(row, headlines) for row in rows[:_CHARACTERS]]
        shown.notes += [_BRIEF] * (brief != rows[:_CHARACTERS])
        rows, limit = brief, max(_fitting(brief, room), 1)
    shown.rows = rows[:limit]
    end = offset + len(shown.rows)
    shown.next_offset = end if end < whole.total_rows else None
    return shown


def _rank(row: Row) -> tuple[bool, float]:
    return row.speedup is None, -abs(math.log(row.speedup or 1))


def _fitting(rows: list[Row], room: int) -> int:
    for count, row in enumerate(rows):
        if (room := room - len(json.dumps(row.as_json())) - 2) < 0:
            return count
    return len(rows)


def _brief(row: Row, headlines: set[str]) -> Row:
    sides = {"metrics": row.metrics, "baseline_metrics": row.baseline_metrics}
    kept = {side: {name: one for name, one in metrics.items() if name in headlines} for side, metrics in sides.items()}
    if row.verdict is None:
        kept["metrics"] |= {name: one for name, one in row.metrics.items() if "flops" in name.lower()}
    return row.model_copy(update=kept)
