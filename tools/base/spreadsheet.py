"""Write rows for spreadsheets, in which users' text must stay text."""

import csv
import io
import json
from collections.abc import Mapping, Sequence

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    out = io.StringIO()
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.writer(out)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return "\N{BYTE ORDER MARK}" + out.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_STARTS_A_FORMULA) else value
