"""Choose the rows that a view shows."""

import json
from typing import Any, get_args

from wavesmith.tools.trace.results import TraceAnalysis, View

Row = dict[str, Any]

TABLES: tuple[str, ...] = get_args(View)[1:]
LONGEST_SUMMARY = 11_500
"""Characters, indented as the command line prints it."""
_PAGE = 15
_SUMMARY_ROWS = {"changes": 14, "opportunities": 5, "kernels": 8, "categories": 5, "operators": 4, "devices": 8}
_SUMMARY_ROWS |= {"gaps": 2, "stretches": 1, "phases": 3, "graphs": 2, "collectives": 2, "counters": 3, "frames": 8}
_ONLY_IN_THEIR_OWN_VIEW = {
    "kernels": ("full_name", "workgroups", "workgroup_size", "lds_bytes", "operator"),
    "operators": ("kernel", "source"),
    "devices": ("busy_ms", "total_comm_ms", "total_memcpy_ms"),
    "counters": ("means",),
}
_LONGEST_NAME_UNFILTERED = 160


def matching(rows: list[Row], text: str | None) -> list[Row]:
    if not text:
        return rows
    wanted = text.casefold()
    return [row for row in rows if any(isinstance(cell, str) and wanted in cell.casefold() for cell in row.values())]


def page(analysis: Row, view: View, limit: int | None, offset: int, filtered: bool) -> TraceAnalysis:
    """`analysis` holds whole tables. The result says how long each is."""
    totals = {table: len(analysis[table]) for table in TABLES if analysis[table]}
    shown: Row = analysis | {table: [] for table in TABLES} | {"rows": totals}
    if view != "summary":
        rows = analysis[view][offset : offset + (limit or _PAGE)]
        shown[view] = rows if filtered or view != "kernels" else [_with_name_cut(row) for row in rows]
        return TraceAnalysis.model_validate(shown) if limit else _fitted(shown, {view: 1})
    counts = _SUMMARY_ROWS | ({} if analysis["kernels"] else {"copies": 5, "host_calls": 10})
    for table, count in counts.items():
        hidden = dict.fromkeys(_ONLY_IN_THEIR_OWN_VIEW.get(table, ()))
        shown[table] = [row | hidden for row in analysis[table][offset : offset + (limit or count)]]
    if len(analysis["devices"]) == 1:
        shown["devices"] = []
    fewest = dict.fromkeys(counts, 1) | {"kernels": 5, "opportunities": 3, "changes": 9, "devices": 2}
    return TraceAnalysis.model_validate(shown) if limit else _fitted(shown, fewest)


def _with_name_cut(row: Row) -> Row:
    long = len(row["full_name"] or "") > _LONGEST_NAME_UNFILTERED
    return row | {"full_name": row["full_name"][:_LONGEST_NAME_UNFILTERED] + "..."} if long else row


def _fitted(shown: Row, fewest: dict[str, int]) -> TraceAnalysis:
    """Drops last rows, from the table that has the most to spare."""
    while len(json.dumps((result := TraceAnalysis.model_validate(shown)).as_json(), indent=2)) > LONGEST_SUMMARY:
        spare = {
            table: len(json.dumps(shown[table][count:])) for table, count in fewest.items() if shown[table][count:]
        }
        if spare:
            shown[max(spare, key=spare.__getitem__)].pop()
        elif len(fewest) > 1 and any(fewest.values()):
            fewest = {table: count - 1 if count else 0 for table, count in fewest.items()}
        else:
            break
    return result
