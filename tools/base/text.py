"""Read text as people and programs really save it."""

import codecs
import re
from pathlib import Path

from wavesmith.tools.base.errors import WavesmithError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def sniff_encoding(data: bytes) -> tuple[bytes, str | None]:
    """The byte-order mark, if any, and the Unicode encoding that it or the pattern of zero bytes shows."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return mark, encoding
    even, odd = data[0:512:2], data[1:512:2]
    if len(odd) >= 2 and odd.count(0) > 0.8 * len(odd) and not even.count(0):
        return b"", "utf-16-le"
    if len(odd) >= 2 and even.count(0) > 0.8 * len(even) and not odd.count(0):
        return b"", "utf-16-be"
    return b"", None


def decode(data: bytes) -> str:
    """Text with LF line ends and no mark, terminal colours or no-break spaces."""
    mark, encoding = sniff_encoding(data)
    if encoding:
        text = data[len(mark) :].decode(encoding, errors="replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    text = re.sub(r"\r+\n|\r", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    return _TERMINAL_ESCAPE.sub("", text)


def is_binary(text: str) -> bool:
    """One stray zero byte does not make a file binary."""
    return "\0" in text and len(re.findall(r"[\x00-\x08\x0e-\x19]", text)) > 1


def read_text(path: Path, max_bytes: int = 64 << 20) -> str:
    if path.stat().st_size > max_bytes:
        raise WavesmithError(f"{path} is larger than the {max_bytes >> 20} MiB limit. Give the relevant part of it.")
    return decode(path.read_bytes())


def tail(text: str, characters: int = 1500) -> str:
    """The end of a program's output, where the error usually is."""
    text = text.strip()
    return text if len(text) <= characters else "..." + text[-characters:]
