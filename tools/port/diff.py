"""A unified diff of a port, made from its edits without comparing files."""

import os
import re

from wavesmith.tools.port import guards
from wavesmith.tools.port.document import Document

_CONTEXT = 3
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def of_document(document: Document) -> bytes:
    old = _LINE.findall(document.content)
    if document.is_wide or document.newline == "\r":
        changes = [(0, len(old), _LINE.findall(document.result()))]
    else:
        changes, line, position = [], 0, 0
        for start, end, edits in guards.blocks(document):
            line += document.text.count("\n", position, start)
            position, count = start, len(_LINE.findall(document.encode(document.text[start:end])))
            changes.append(
                (
                    line,
                    line + count,
                    _LINE.findall(document.encode(document.edited(edits, start, end), at_start=not start)),
                )
            )
    return _heading(f"a/{document.name}", f"b/{document.name}") + _hunks(old, changes)


def of_new_file(name: str, content: bytes) -> bytes:
    return _heading("/dev/null", f"b/{name}") + _hunks([], [(0, 0, _LINE.findall(content))])


def _heading(old: str, new: str) -> bytes:
    return os.fsencode(f"--- {old}\t\n+++ {new}\t\n")


def _hunks(old: list[bytes], changes: list[tuple[int, int, list[bytes]]]) -> bytes:
    groups: list[list[tuple[int, int, list[bytes]]]] = []
    for change in changes:
        if groups and change[0] - groups[-1][-1][1] <= 2 * _CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    output, shift = [], 0
    for group in groups:
        first, last = max(0, group[0][0] - _CONTEXT), min(len(old), group[-1][1] + _CONTEXT)
        lines, position, growth = [], first, 0
        for start, end, new in group:
            lines += [b" " + line for line in old[position:start]]
            lines += [*(b"-" + line for line in old[start:end]), *(b"+" + line for line in new)]
            position, growth = end, growth + len(new) - (end - start)
        lines += [b" " + line for line in old[position:last]]
        output.append(
            f"@@ -{first + bool(old)},{last - first} +{first + shift + 1},{last - first + growth} @@\n".encode()
        )
        output += [line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines]
        shift += growth
    return b"".join(output)
