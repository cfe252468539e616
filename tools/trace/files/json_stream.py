"""Decode the large arrays of a JSON file a megabyte at a time, and salvage what is damaged.

A chunk is cut where one element seems to end and the next to begin. If the piece then decodes, the cut was right.
If not, the elements are taken one by one, which also finds the array's end and any damage.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import numpy as np

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace.files.source import Source

Item = TypeVar("Item")

DEEPEST = 200
LARGEST_ELEMENT = 32 << 20
_LONGEST_TOKEN = 12
"""An error this close to the end may only mean that the text stops inside a literal or an escape."""
_KEPT_OUTSIDE = 8 << 20
_TAIL = 256
_FIRST_KEY = re.compile(rb'[\s,]*\{\s*("[^"]{1,40}")')
_SEPARATORS = re.compile(r"[\s,\0]*")
_NEXT_ELEMENT = re.compile(r'\}(?=\s*,\s*\{\s*"[\w ]+"\s*:|\s*,?\s*\]\s*(?:[,}]|$))')
_TEXT_VALUE = re.compile(r'("\s*:\s*)"(.*?)"(?=\s*(?:,\s*"[\w /.%()-]+"\s*:|\}\s*(?:[,}]|$)))', re.DOTALL)
_STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


class JsonStream:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._chunks = source.chunks()
        self._buffer = b""
        self._ended = False
        self._outside = self._tail = b""
        self._read = self._repaired = self._lost = 0
        self._cut_short = False
        steps = np.frombuffer(_STRING.sub("", source.head).encode(errors="replace"), np.uint8) | 0x20
        if np.cumsum((steps == ord("{")).astype(np.int32) - (steps == ord("}"))).max(initial=0) > DEEPEST:
            raise self._too_deep()

    def seek(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """Move past the next match, which should end at an array's opening bracket."""
        while not (match := pattern.search(self._buffer)) and not self._ended:
            self._skip(max(len(self._buffer) - 256, 0))
            self._fill()
        self._skip(match.end() if match else len(self._buffer))
        return match

    def batches(self, item: type[Item]) -> Iterator[list[Item]]:
        """The elements of the array that `seek` has entered."""
        many = msgspec.json.Decoder(list[item], strict=False)  # type: ignore[valid-type]
        one = msgspec.json.Decoder(item, strict=False)
        closed = False
        while not closed:
            try:
                items = self._at_once(many)
                if items is None:
                    items, closed = self._one_by_one(one)
            except RecursionError:
                raise self._too_deep() from None
            self._read += len(items)
            yield items
            if not closed and len(self._buffer) > LARGEST_ELEMENT:
                raise WavesmithError(
                    f"{self._source.path} has an event of over {LARGEST_ELEMENT >> 20} MiB, the limit."
                )
            if not closed:
                self._fill()

    def finish(self) -> None:
        """Pass over the rest of the file."""
        while not self._ended or self._buffer:
            self._skip(len(self._buffer))
            self._fill()

    def expect_end(self, pattern: re.Pattern[bytes]) -> None:
        """Once all is passed over. A cut between the arrays shows only in how the file ends."""
        self._cut_short |= not pattern.search(self._tail)

    def outside(self, key: str) -> Any:
        """The value of a key in the text that was passed over. Damage elsewhere in that text does no harm."""
        text = self._outside.decode(errors="replace")
        try:
            match = re.search(rf'"{re.escape(key)}"\s*:\s*', text)
            return _LENIENT.raw_decode(text, match.end())[0] if match else None
        except (ValueError, RecursionError):
            return None

    def warnings(self) -> list[str]:
        name, found = self._source.path.name, []
        if self._cut_short:
            found.append(
                f"{name} is truncated after {self._read:,} events; all that followed is lost. Profilers write "
                "events grouped by kind, so kernels may be missing anywhere, and idle time overstated."
            )
        if self._repaired:
            found.append(f"Repaired unescaped quotes, backslashes or bytes in {self._repaired:,} events of {name}.")
        if self._lost:
            found.append(f"{self._lost:,} malformed events of {name} could not be repaired, and are lost.")
        return found

    def _at_once(self, many: msgspec.json.Decoder[list[Item]]) -> list[Item] | None:
        if not (first := _FIRST_KEY.match(self._buffer)):
            return None
        before = len(self._buffer)
        for _ in range(20):
            if (key := self._buffer.rfind(first[1], first.end(), before)) < 0:
                return None
            if cut := re.compile(rb"\}\s*,\s*\{\s*$").search(self._buffer, max(key - 200, 0), key):
                piece = memoryview(self._buffer)[first.group().index(b"{") : cut.start() + 1]
                try:
                    items = many.decode(b"".join((b"[", piece, b"]")))
                except (msgspec.MsgspecError, UnicodeDecodeError):
                    return None
                self._buffer = self._buffer[cut.start() + 1 :]
                return items
            before = key
        return None

    def _one_by_one(self, one: msgspec.json.Decoder[Item]) -> tuple[list[Item], bool]:
        """Also whether the array is over."""
        text, items, position = self._buffer.decode(errors="surrogateescape"), [], 0
        while (position := _skip_separators(text, position)) < len(text) and text[position] != "]":
            if not (found := self._element(text, position)):
                break
            value, end, damaged = found
            items += self._typed(one, text[position:end], value, damaged)
            position = end
        closed = text[position : position + 1] == "]"
        self._buffer = text[position + closed :].encode(errors="surrogateescape")
        self._cut_short |= self._ended and not closed
        return items, closed or self._ended

    def _element(self, text: str, position: int) -> tuple[Any, int, bool] | None:
        """The value, its end and whether it was damaged. None while it is incomplete."""
        # From growing slices, because an error costs time in proportion to the text before it.
        for length in (1 << 11, 1 << 16, len(text)):
            piece = text[position : position + length]
            try:
                value, end = _LENIENT.raw_decode(piece)
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(piece) - _LONGEST_TOKEN:
                    break
            except ValueError:  # An integer of thousands of digits.
                break
            else:
                return value, position + end, False
        else:
            if not self._ended:
                return None
        if not (following := _NEXT_ELEMENT.search(text, position)):
            return None
        piece = text[position : following.end()]
        try:
            value = _LENIENT.decode(_TEXT_VALUE.sub(_escaped, piece)) if len(piece) < 1 << 16 else None
        except ValueError:
            value = None
        return value, following.end(), True

    def _typed(self, one: msgspec.json.Decoder[Item], text: str, value: Any, damaged: bool) -> list[Item]:
        for mended in (True,) if damaged else (False, True):
            try:
                plain = json.dumps(value, ensure_ascii=False).encode(errors="replace") if mended else text.encode()
                item = one.decode(plain)
            except (msgspec.MsgspecError, UnicodeError):
                continue
            self._repaired += mended
            return [item]
        self._lost += 1
        return []

    def _fill(self) -> None:
        chunk = next(self._chunks, None)
        self._ended = chunk is None
        self._buffer += chunk or b""
        self._tail = (self._tail + (chunk or b"")[-_TAIL:])[-_TAIL:]

    def _skip(self, length: int) -> None:
        if len(self._outside) < _KEPT_OUTSIDE:
            self._outside += self._buffer[:length]
        self._buffer = self._buffer[length:]

    def _too_deep(self) -> WavesmithError:
        return WavesmithError(f"{self._source.path} is nested deeper than the limit of {DEEPEST} levels. No trace is.")


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _escaped(match: re.Match[str]) -> str:
    return match[1] + json.dumps(match[2], ensure_ascii=False)
