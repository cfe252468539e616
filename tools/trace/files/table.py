"""Rows from a CSV file or a query, with columns found by name however it is spelt."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from wavesmith.tools.trace import events
from wavesmith.tools.trace.events import Array

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
_UNIT = re.compile(r"(n|nano|u|micro|m|milli|)(?:s|secs?|seconds?)")
_PREFIXES = {"nano": "n", "micro": "u", "milli": "m"}
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(\D*)")
_SPACING = re.compile("[\\s'\N{RIGHT SINGLE QUOTATION MARK}]|^=|\"")
_EXPONENT = re.compile(r"\d(?:[.,](\d*))?[eE]\+?(\d+)")
_COARSEST_NANOSECONDS = 1000


def key(heading: str) -> str:
    """`Total Time (µs)` becomes `totaltimeus`."""
    return re.sub(r"[^a-z0-9%]", "", re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", heading.casefold()))


def time_unit(text: str) -> float | None:
    """The nanoseconds in `us`, `msecond` and the like."""
    match = _UNIT.fullmatch(key(text))
    return NANOSECONDS[_PREFIXES.get(match[1], match[1]) + "s"] if match else None


class Table:
    """Every method takes the keys that a column may have, best first."""

    def __init__(self, headings: Sequence[str], rows: Sequence[Sequence[Any]], *, decimal_comma: bool = False) -> None:
        self.headings = headings
        self.units: Sequence[str] = ()
        """The row under the headings, where that holds no numbers."""
        self.rounded = 0
        """How many timestamps were dropped because exponent notation had cut their digits."""
        self.rows = rows
        self._decimal_comma = decimal_comma
        self._index = {key(heading): index for index, heading in reversed(list(enumerate(headings)))}

    def __len__(self) -> int:
        return len(self.rows)

    def with_rows(self, rows: Sequence[Sequence[Any]]) -> "Table":
        return Table(self.headings, rows, decimal_comma=self._decimal_comma)

    def find(self, *keys: str) -> str | None:
        return next((one for one in keys if one in self._index), None)

    def cells(self, *keys: str) -> list[Any]:
        index = self._index.get(self.find(*keys) or "\0")
        return [None] * len(self) if index is None else [row[index] for row in self.rows]

    def texts(self, *keys: str) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.cells(*keys)]

    def numbers(self, *keys: str) -> Array:
        """NaN where there is none."""
        cells = self.cells(*keys)
        try:
            values = None if self._decimal_comma else np.array(cells, np.float64)
        except ValueError:
            values = None
        if values is None:
            values = np.array([self.quantity(cell)[0] for cell in cells], np.float64)
        return np.where(np.isfinite(values), values, np.nan)

    def counts(self, *keys: str) -> list[int | None]:
        return [int(value) if 0 <= value < 2**53 else None for value in self.numbers(*keys).tolist()]

    def ids(self, *keys: str, default: int = 0) -> Array:
        """The number in cells such as `7` and `Agent 2`."""
        cells = self.cells(*keys)
        try:
            return np.array(cells, np.int64)
        except (TypeError, ValueError, OverflowError):
            distinct = list(set(cells))
            digits = [re.search(r"\d{1,18}", re.sub(r"[\s,.](?=\d{3}\b)", "", str(cell))) for cell in distinct]
            found = {cell: int(match[0]) if match else default for cell, match in zip(distinct, digits, strict=True)}
            return np.array([found[cell] for cell in cells], np.int64)

    def timestamps(self, *keys: str, unit: float = 1.0) -> Array:
        """In nanoseconds, exact where the cells are whole numbers."""
        cells = self.cells(*keys)
        try:
            if unit == 1:
                return np.array(cells, np.int64)
        except (TypeError, ValueError, OverflowError):
            pass
        values = self.numbers(*keys)
        for index, cell in enumerate(cells):
            match = _EXPONENT.fullmatch(cell.strip()) if isinstance(cell, str) else None
            # A short form of an early time, such as 1e+06, is exact as often as not.
            if (
                match
                and int(match[2]) > 8
                and 10 ** min(int(match[2]) - len(match[1] or ""), 20) * unit > _COARSEST_NANOSECONDS
            ):
                values[index] = np.nan
                self.rounded += 1
        return events.nanoseconds(values, unit)

    def quantity(self, cell: Any) -> tuple[float, str]:
        """A cell's number and what follows it: `1,234.5 ms` gives 1234.5 and `ms`."""
        if not isinstance(cell, str):
            return (math.nan if cell is None else float(cell)), ""
        plain = _SPACING.sub("", unicodedata.normalize("NFKC", cell))
        plain = plain.replace(".", "").replace(",", ".") if self._decimal_comma else plain.replace(",", "")
        match = _NUMBER.fullmatch(plain)
        return (float(match[1]), match[2]) if match else (math.nan, "")
