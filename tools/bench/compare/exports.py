"""Write a whole comparison as JSON, CSV, XLSX or HTML."""

import io
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from wavesmith.tools.base import paths, settings, spreadsheet, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.compare import report
from wavesmith.tools.bench.compare.model import Pair
from wavesmith.tools.bench.compare.results import Comparison, Row

Cells = dict[str, str | float | None]


def write(whole: Comparison, pairs: Sequence[Pair], forms: Sequence[str], folder: Path | None) -> list[str]:
    as_json = json.dumps(whole.as_json(), indent=1)
    folder = folder or settings.workspace() / "comparisons" / store.digest(as_json)[:12]
    table = [_cells(row, pair) for row, pair in zip(whole.rows, pairs, strict=True)]
    writers: dict[str, Callable[[], str | bytes]] = {
        "json": lambda: as_json,
        "csv": lambda: spreadsheet.as_csv(table),
        "xlsx": lambda: _workbook(whole, table),
        "html": lambda: report.render(whole, pairs),
    }
    targets = {paths.writable(folder / f"comparison.{form}"): writers[form] for form in forms}
    if clash := next((one.source for one in whole.inputs if Path(one.source) in targets), None):
        raise WavesmithError(f"Writing {clash} would replace an input. Give another output_dir.")
    for target, content in targets.items():
        store.write_atomically(target, content())
    return [str(target) for target in targets]


def _cells(row: Row, pair: Pair) -> Cells:
    low, high = row.interval or (None, None)
    cells: Cells = {"name": row.name, "speedup": row.speedup, "verdict": row.verdict, "low": low, "high": high}
    cells |= {"baseline": row.baseline, "candidate": row.candidate, "unit": row.unit, "note": row.note}
    cells |= {"labels": ", ".join(row.labels), "baseline_labels": ", ".join(row.baseline_labels)}
    for role, one in (("baseline", pair.baseline), ("candidate", pair.candidate)):
        cells |= {f"{role}_samples": one.count if one else None, f"{role}_device": one.device if one else None}
    metrics = row.metrics | {f"baseline_{name}": value for name, value in row.baseline_metrics.items()}
    return cells | {f"metric_{name}" if name in cells else name: value for name, value in metrics.items()}


def _workbook(whole: Comparison, table: list[Cells]) -> bytes:
    import xlsxwriter  # type: ignore[import-untyped]

    columns = list(dict.fromkeys(column for row in table for column in row))
    about = [["kind", "text"], *(["input", f"{one.source} ({one.format})"] for one in whole.inputs)]
    for kind, lines in (("error", whole.errors), ("warning", whole.warnings), ("note", whole.notes)):
        about += [[kind, line] for line in lines]
    sheets: dict[str, Sequence[Sequence[object]]] = {
        "Rows": [columns, *([row.get(column) for column in columns] for row in table)],
        "About": about,
    }
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for down, cells in enumerate(rows):
                for across, cell in enumerate(cells):
                    # The general `write` would turn a name into a formula or a link.
                    if isinstance(cell, str) and cell:
                        sheet.write_string(down, across, _plain(cell), None if down else bold)
                    elif isinstance(cell, int | float) and math.isfinite(cell):
                        sheet.write_number(down, across, cell)
            sheet.freeze_panes(1, 1)
            sheet.autofit()
    return content.getvalue()


def _plain(text: str) -> str:
    """The library copies a string of the form `<r>...</r>` into the file as XML, unless something precedes it."""
    return " " * text.startswith("<r>") + text.encode(errors="replace").decode()
