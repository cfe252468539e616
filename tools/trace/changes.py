"""Attribute the difference between two analyses."""

from collections.abc import Iterator
from typing import Any, Literal

from wavesmith.tools.trace.results import ChangeRow

Analysis = dict[str, Any]
_PARTS = ("total", "compute", "exposed_comm", "exposed_memcpy", "idle")
_SMALLEST_MS = 1e-6


def between(before: Analysis, after: Analysis) -> tuple[list[dict[str, Any]], list[str]]:
    """Rows and notes. The timeline's parts add up to its change, as each other level does to its summed time."""
    steps, notes = (_step_count(before), _step_count(after)), []
    scale = steps[1] / steps[0] if all(steps) and steps[0] != steps[1] else 1.0
    if scale != 1:
        notes.append(
            f"The baseline has {steps[0]} steps and this profile {steps[1]}, so the baseline is scaled by {scale:.3g}."
        )
    if before["gpu"] != after["gpu"]:
        notes.append(
            f"The baseline ran on {before['gpu'] or 'an unnamed GPU'}. Operators compare across GPUs; kernels do not."
        )
    notes.append("One trace of each cannot tell a small change from noise: confirm with run_benchmark.")
    rows = []
    if None not in (before["timeline"]["total_ms"], after["timeline"]["total_ms"]):
        times = ((part, before["timeline"][f"{part}_ms"] * scale, after["timeline"][f"{part}_ms"]) for part in _PARTS)
        rows += [_row("timeline", *one) for one in times]
    elif None not in (before["kernel_ms"], after["kernel_ms"]):
        rows.append(_row("timeline", "kernel time", before["kernel_ms"] * scale, after["kernel_ms"]))
    levels: dict[Literal["category", "operator", "kernel"], str] = {
        "category": "categories",
        "operator": "operators",
        "kernel": "kernels",
    }
    attributed = [row for level, table in levels.items() for row in _level(level, before[table], after[table], scale)]
    rows += sorted(attributed, key=lambda row: -abs(row.change_ms))
    return [row.model_dump() for row in rows], notes


def _step_count(analysis: Analysis) -> int:
    """Only of training steps: serving steps differ too much in size to scale by."""
    steps = analysis["steps"]
    return 0 if any(step["phase"] for step in steps) else len({step["name"] for step in steps})


def _level(
    level: Literal["category", "operator", "kernel"], before: list[Analysis], after: list[Analysis], scale: float
) -> Iterator[ChangeRow]:
    old, new = _by_identity(before), _by_identity(after)
    for identity in old | new:
        (name, old_calls, old_ms), (name_now, calls, ms) = (one.get(identity, ("", 0, 0.0)) for one in (old, new))
        old_calls, old_ms = old_calls * scale, old_ms * scale
        if abs(ms - old_ms) < _SMALLEST_MS:
            continue
        cause = "new" if not old_calls else "gone" if not calls else ""
        if not cause:
            each = f"{old_ms / old_calls * 1e3:.4g} to {ms / calls * 1e3:.4g} us a call"
            cause = each if abs(calls - old_calls) < 0.5 else f"{old_calls:.0f} to {calls} calls, {each}"
        yield _row(level, name_now or name, old_ms, ms, cause)


def _by_identity(rows: list[Analysis]) -> dict[str, tuple[str, float, float]]:
    """Without the type, so that a change of precision shows as one row."""
    found: dict[str, tuple[str, float, float]] = {}
    for row in rows:
        name = " ".join(filter(None, (row["name"], row.get("shapes"))))
        _, calls, ms = found.get(identity := row.get("full_name") or name, ("", 0, 0.0))
        found[identity] = name, calls + row["count"], ms + (row["total_us"] or 0) / 1e3
    return found


def _row(level: Any, name: str, before: float, after: float, cause: str | None = None) -> ChangeRow:
    figures = {"before_ms": before, "after_ms": after, "change_ms": after - before}
    return ChangeRow(level=level, name=name, cause=cause, **{key: round(value, 6) for key, value in figures.items()})
