"""What surrounds the results in a log or a forum post."""

import html
import re
from collections.abc import Iterable

_FAILURE = re.compile(
    r"(?:error|exception)\b ?[:!(]|\berror -?\d|core dumped|segmentation fault|\baborted\b|terminate called"
    r"|out of memory|memory access fault|GGML_ASSERT|assertion .{0,200}failed|^killed\b|\bfailed to\b",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"^(?:\s*>)+|\*\*|`|</?(?:pre|code|br|b|p)\s*/?>|\[/?code\]|[\u200b\ufeff\0]")
_LONGEST_LINE = 4000
_MOST_FAILURES = 5


def lines(text: str) -> list[str]:
    """Without quote marks, emphasis or entities. Nothing that a benchmark prints in a table is very long."""
    entities = re.compile(r"&#?\w{2,8};")
    unescaped = (entities.sub(lambda one: html.unescape(one[0]), line[:_LONGEST_LINE]) for line in text.split("\n"))
    return [_MARKUP.sub("", line).replace("\N{NO-BREAK SPACE}", " ").strip() for line in unescaped]


def failures(other_lines: Iterable[str]) -> list[str]:
    """The first comes first, because it is usually the cause of the others."""
    return list(dict.fromkeys(line[:300] for line in other_lines if _FAILURE.search(line)))[:_MOST_FAILURES]
