"""Pick values out of probe output."""

import json
import re
from collections.abc import Iterator
from typing import Any

_BYTES_PER = {"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def blocks(text: str, start: str, pair: str = r"([^:\n]+):(.*)") -> Iterator[dict[str, str]]:
    """The lower-cased keys and the values between lines that match `start`. A key's first value counts."""
    for block in re.split(rf"^(?=[ \t]*(?:{start}))", text, flags=re.MULTILINE):
        lines = (re.match(pair, line.strip()) for line in reversed(block.split("\n")))
        yield {line[1].strip().lower(): line[2].strip() for line in lines if line}


def json_documents(text: str) -> Iterator[Any]:
    """The JSON in a text, which the tools print among their warnings."""
    end = 0
    for start in re.finditer(r"^[\[{]\s*[\[{\"]", text, re.MULTILINE):
        if start.start() >= end:
            try:
                document, end = json.JSONDecoder().raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield document


def first(values: dict[str, str], *keys: str) -> str:
    return next((value for key in keys if (value := values.get(key, "")) and value.strip("[]") != "N/A"), "")


def integer(value: str | None) -> int | None:
    """The number that a value such as `32(0x20)` or `0x74a1` starts with. Zero means that it was not reported."""
    found = re.match(r"0x[0-9a-f]{1,16}|\d{1,20}", (value or "").lower())
    return (int(found[0], 16 if "x" in found[0] else 10) or None) if found else None


def gibibytes(value: str | None) -> float | None:
    found = re.match(r"(\d{1,20}(?:\.\d+)?) ?(?:\([^)]*\) ?)?([bkmgt]?)", (value or "").lower())
    return (round(float(found[1]) * _BYTES_PER[found[2]] / (1 << 30), 2) or None) if found else None


def gfx(value: str | None) -> str | None:
    """Some releases of rocm-smi print the last two digits in decimal, so that gfx90a becomes gfx9010."""
    found = re.search(r"gfx[1-9][0-9a-f]{2,3}(?![0-9a-z])", value or "")
    return found and {"gfx9010": "gfx90a", "gfx9012": "gfx90c"}.get(found[0], found[0])


def pci_address(value: str | None) -> str | None:
    found = re.search(r"(?:([0-9a-f]{4}):)?([0-9a-f]{2}:[0-9a-f]{2}\.\d)", (value or "").lower())
    return found and f"{found[1] or '0000'}:{found[2]}"


def pci_location(location: int | None, domain: int | None = None) -> str | None:
    if not location:
        return None
    return f"{domain or 0:04x}:{location >> 8 & 0xFF:02x}:{location >> 3 & 0x1F:02x}.{location & 7}"
