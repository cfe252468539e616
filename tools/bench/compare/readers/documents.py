"""Find JSON objects in a file that may hold one, a list, one a line, log lines between them, or a cut-off end."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]
_START = re.compile(r'\{\s*"')
_TRAILING_COMMA = re.compile(r",(?=\s{0,200}[}\]][,\s}\]]|\s{0,200}[}\]]\Z)")
_MOST_FAULTS = 200
_DEEPEST = 6


@dataclass
class Scan:
    objects: list[Object] = field(default_factory=list)
    """Each is followed by those inside it."""
    rest: str = ""
    damage: str | None = None


def scan(text: str) -> Scan:
    # Hand edits leave a comma before a closing bracket.
    text = _TRAILING_COMMA.sub("", text)
    found, decoder = Scan(), json.JSONDecoder(strict=False)
    rest: list[str] = []
    taken = position = faults = 0
    while faults < _MOST_FAULTS and (start := _START.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            # The finished objects inside a broken one are still good.
            position, faults = start.end(), faults + 1
            found.damage = found.damage or f"The JSON is cut short or damaged ({error})."
            continue
        rest.append(text[taken : start.start()])
        taken = position
        found.objects += _within(value, _DEEPEST)
    found.rest = "\n".join([*rest, text[taken:]])
    if not found.damage and re.search(r"^\[\s*$", found.rest, re.MULTILINE) and "]" not in text[taken:]:
        found.damage = "The JSON is cut short: its list is never closed."
    return found


def _within(value: object, depth: int) -> Iterator[Object]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list) and depth:
        for inner in value:
            if isinstance(inner, dict | list):
                yield from _within(inner, depth - 1)
