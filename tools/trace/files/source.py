"""Open a file whatever its compression and encoding, within stated limits."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import zstandard

from wavesmith.tools.base import call, text
from wavesmith.tools.base.errors import WavesmithError

LARGEST_FILE = 16 << 30
LARGEST_EXPANSION = 500
"""Real traces shrink 10 to 40 times."""
CHUNK = 1 << 20
"""Larger chunks fall out of the processor's cache, and decode more slowly."""
_HEAD = 1 << 20
_ALWAYS_ALLOWED = 64 << 20
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        self.damage: str | None = None
        """Why decompression stopped early, if it did."""
        self.compressed = False
        check_size(path, self.size, self.size)
        with closing(self.raw_chunks(_HEAD)) as chunks:  # type: ignore[type-var]
            self.raw_head: bytes = next(chunks, b"")
        self._mark, self._encoding = text.sniff_encoding(self.raw_head)
        self.head = text.decode(self.raw_head if len(self.raw_head) < _HEAD else self._whole_lines(self.raw_head))
        """The first megabyte, to recognise the format by."""

    def raw_chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            stream, total = self._decompressed(file), 0
            while chunk := self._read(stream, size):
                total += len(chunk)
                check_size(self.path, self.size, total)
                call.report(f"Reading {self.path.name}", file.tell(), self.size)
                yield chunk
                if len(chunk) < size:
                    return

    def chunks(self) -> Iterator[bytes]:
        """As UTF-8, unless the file was in no Unicode encoding."""
        wide = self._encoding not in (None, "utf-8")
        decoder = codecs.getincrementaldecoder(self._encoding or "utf-8")("replace")
        for index, chunk in enumerate(self.raw_chunks()):
            content = chunk if index else chunk[len(self._mark) :]
            yield decoder.decode(content).encode(errors="replace") if wide else content

    def lines(self) -> Iterator[str]:
        """Each ends in a line feed."""
        rest = b""
        for chunk in self.chunks():
            rest += chunk
            # A last CR may be half of a CRLF.
            cut = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, len(rest) - 2)) + 1
            if len(rest) - cut > _ALWAYS_ALLOWED:
                raise WavesmithError(f"{self.path} has a line of over {_ALWAYS_ALLOWED >> 20} MiB, the limit.")
            yield from (line + "\n" for line in _decoded(rest[:cut]).split("\n")[:-1])
            rest = rest[cut:]
        yield from (line + "\n" for line in text.decode(rest).split("\n") if line)

    def _whole_lines(self, head: bytes) -> bytes:
        """A character cut in two would make UTF-8 look like another encoding."""
        return head if self._encoding else head[: head.rfind(b"\n") + 1] or head

    def _decompressed(self, file: Any) -> Any:
        # Twice, because browsers and upload tools compress what is compressed already.
        for _ in range(2):
            try:
                magic = file.peek(6) if hasattr(file, "peek") else b""
            except (EOFError, OSError, zlib.error, lzma.LZMAError):
                break
            if opener := next((one for start, one in _DECOMPRESSORS.items() if magic.startswith(start)), None):
                file, self.compressed = opener(file), True
        return file

    def _read(self, stream: Any, size: int) -> bytes:
        if not self.compressed:
            return bytes(stream.read(size))
        parts: list[bytes] = []
        try:
            # Piece by piece, so that what precedes any damage is kept.
            while size > 0 and (part := stream.read1(size)):
                parts.append(part)
                size -= len(part)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
            self.damage = "it is cut short" if isinstance(error, EOFError) else str(error)
        return b"".join(parts)


def _decoded(content: bytes) -> str:
    """Plain ASCII needs none of the cleaning, which would take a quarter of the time to read a table."""
    plain = content.isascii() and not any(mark in content for mark in (b"\x1b", b"\0", b"\r\r"))
    return content.decode().replace("\r\n", "\n").replace("\r", "\n") if plain else text.decode(content)


def check_size(path: Path, stored: int, expanded: int) -> None:
    if expanded > LARGEST_FILE:
        raise WavesmithError(f"{path} is larger than the {LARGEST_FILE >> 30} GiB limit. Profile fewer steps.")
    if expanded > max(_ALWAYS_ALLOWED, stored * LARGEST_EXPANSION):
        raise WavesmithError(
            f"{path} expands more than {LARGEST_EXPANSION} times, the limit. If it is a trace, unpack it first."
        )
