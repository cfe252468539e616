"""Find the tables in a CSV file, whatever surrounds them and whichever spreadsheet saved them."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace.files.source import Source
from wavesmith.tools.trace.files.table import Table

Recogniser = Callable[[Table], object]

_DELIMITERS = ",;\t|"
_CELLS_PER_BATCH = 400_000
_LINES_SEARCHED = 5000
_SUM_ROW = re.compile(r"(?:(?:grand |sub)?totals?|gesamt|summe):?\s*", re.IGNORECASE)
_HAS_NUMBER = re.compile(r"""[\s'="]*[-+.]?\d|(?i:#?n/?a|nan|null|inf)\s*$""")
"""Or says that its number is missing."""
# Numbers that can be read in only one way. `1,234` and `1.234` are not among them.
_WITH_MARK = (
    r"-?(?:\d+{0}(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)|(?:0|\d{{4,}}){0}\d+|\d+(?:{1}\d{{3}})+(?:{0}\d+|{1}\d{{3}}))"
)
_DECIMAL_COMMA = re.compile(_WITH_MARK.format(",", r"\.") + r"\s*[^\d\s,.]*")
_DECIMAL_POINT = re.compile(_WITH_MARK.format(r"\.", ",") + r"\s*[^\d\s,.]*")
_AMBIGUOUS = re.compile(r"\d{1,3}([.,])\d{3}")


def find_header(source: Source, recognise: Recogniser) -> tuple[int, str] | None:
    """The number of lines before the first header that `recognise` accepts, and its delimiter."""
    for index, line in enumerate(source.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for delimiter in sorted((one for one in _DELIMITERS if one in line), key=line.count, reverse=True):
            headings = next(csv.reader([line[:100_000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True))
            if recognise(Table(headings, [])):
                return index, delimiter
    return None


class Sheet:
    """The tables of one file. Each comes as batches of rows, so that a large file is never held whole."""

    def __init__(self, source: Source, header: tuple[int, str], recognise: Recogniser) -> None:
        self.warnings: list[str] = []
        self._source, self._recognise = source, recognise
        self._skipped_lines, self._delimiter = header
        self._decimal_comma: bool | None = None
        self._ragged: list[int] = []

    def tables(self) -> Iterator[Iterator[Table]]:
        for _, batches in itertools.groupby(self._batches(), key=lambda numbered: numbered[0]):
            yield (table for _, table in batches)
        if self._ragged:
            self.warnings.append(
                f"{len(self._ragged):,} rows of {self._source.path.name} do not fit its header, and are lost; "
                f"the first is line {self._ragged[0]}. The file may be truncated."
            )

    def _batches(self) -> Iterator[tuple[int, Table]]:
        csv.field_size_limit(1 << 24)
        lines = itertools.islice(self._source.lines(), self._skipped_lines, None)
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        try:
            number, headings = 0, next(reader)
            width = _width(headings)
            rows: list[list[str]] = []
            units: Sequence[str] = ()
            last_row_line = 0
            for row in reader:
                if _SUM_ROW.fullmatch(next(filter(None, row), "")):
                    continue
                if any(map(_HAS_NUMBER.match, row)):
                    last_row_line = reader.line_num
                    if len(row) == len(headings):
                        rows.append(row)
                    elif len(row := self._mended(row, headings)) >= width and not any(row[len(headings) :]):
                        rows.append(row + [""] * (len(headings) - len(row)))
                    elif sum(map(bool, row)) > 1:
                        self._ragged.append(self._skipped_lines + reader.line_num)
                elif not (rows or units) and any(row) and len(row) == len(headings) and row != headings:
                    units = row
                elif row != headings and self._is_header(row, set_apart=reader.line_num > last_row_line + 1):
                    yield number, self._table(headings, units, rows)
                    number, headings, width, rows, units = number + 1, row, _width(row), [], ()
                if len(rows) * width > _CELLS_PER_BATCH:
                    yield number, self._table(headings, units, rows)
                    rows = []
        except csv.Error as error:
            line = self._skipped_lines + reader.line_num
            raise WavesmithError(f"{self._source.path}, line {line}: {error}. Check its quotes.") from error
        yield number, self._table(headings, units, rows)

    def _is_header(self, row: list[str], *, set_apart: bool) -> bool:
        """Also of a table that no reader knows, whose rows must not be added to the one before it."""
        return len(row) > 1 and bool((set_apart and len(row) > 2 and all(row)) or self._recognise(Table(row, [])))

    def _mended(self, row: list[str], headings: list[str]) -> list[str]:
        surplus = len(row) - len(headings)
        if surplus == -1 and "Correlation_ID" in headings[:-1] and "Dispatch_ID" in headings:
            # rocprofv2 has a heading for this column, but writes no cell where counters follow.
            absent = headings.index("Correlation_ID")
            return [*row[:absent], "", *row[absent:]]
        opened = next((index for index, cell in enumerate(row) if _open_brackets(cell) > 0), None)
        if surplus > 0 and opened is not None:
            # A signature that holds the delimiter, written without quotes.
            name = f"{self._delimiter} ".join(row[opened : opened + surplus + 1])
            return row if _open_brackets(name) else [*row[:opened], name, *row[opened + surplus + 1 :]]
        return row

    def _table(self, headings: Sequence[str], units: Sequence[str], rows: list[list[str]]) -> Table:
        if self._decimal_comma is None and rows:
            self._decimal_comma = self._uses_decimal_commas(rows)
        table = Table(headings, rows, decimal_comma=bool(self._decimal_comma))
        table.units = units
        return table

    def _uses_decimal_commas(self, rows: list[list[str]]) -> bool:
        cells = {cell.strip() for row in rows[:2000] for cell in row if len(cell) < 40}
        commas, points = (sum(1 for cell in cells if one.fullmatch(cell)) for one in (_DECIMAL_COMMA, _DECIMAL_POINT))
        if commas or points:
            return commas > points
        marks = {match[1]: match[0] for cell in sorted(cells) if (match := _AMBIGUOUS.fullmatch(cell))}
        # Spreadsheets use semicolons where the comma is the decimal mark.
        decimal_comma = self._delimiter == ";" and "," in marks
        if doubtful := marks.get("," if self._delimiter != ";" else ".") if self._delimiter != "," else None:
            read = Table([], [], decimal_comma=decimal_comma).quantity(doubtful)[0]
            self.warnings.append(f"{doubtful} in {self._source.path.name} is ambiguous, and was read as {read:g}.")
        return decimal_comma


def _open_brackets(text: str) -> int:
    return text.count("(") + text.count("<") - text.count(")") - text.count(">") + text.count("->")


def _width(headings: Sequence[str]) -> int:
    """The cells that a row must have: ncu leaves out its last columns, about rules, where a row is not a rule."""
    optional = (index for index, heading in enumerate(headings) if heading.casefold() == "rule name")
    return next(optional, max((index + 1 for index, heading in enumerate(headings) if heading), default=1))
