"""Which columns of an unknown table hold names and times."""

import re
from dataclasses import dataclass

from wavesmith.tools.trace.files.table import Table, key

CALLS: tuple[str, ...] = ("calls", "count", "instances", "invocations", "launches", "numcalls", "ofcalls")
CALLS += ("callcount", "occurrences", "ncalls", "totalcalls", "dispatches", "dispatchcount", "launchcount")
_NAME = ("kernelname", "kernel", "name", "kernels", "demangledname", "shader", "shadername", "eventname", "event")
_OTHER_NAME = ("opname", "op", "operator", "operation", "function", "functionname", "pass", "label", "range")
_LOOSE_NAME = re.compile(r"(?:gpu|cuda|hip)kernel|(?:kernel|shader)?symbol|(?!host|user|file)[a-z]{1,12}name")
_UNIT = r"(?:in)?(?P<unit>(?:n|u|m|nano|micro|milli)?(?:s|secs?|seconds?))?"
_WHERE = r"(?:gpu|cuda|hip|device|kernel|exec|execution|eoptoeop)*"
_TIME = r"(?:duration|dur|time|elapsed|elapsedtime|latency|runtime)"
# PyTorch's totals include each operator's children, so its self time is preferred.
_SELF = re.compile(rf"self(?=gpu|cuda|hip|device|time){_WHERE}{_TIME}?(?:total)?{_UNIT}")
_TOTAL = re.compile(rf"(?:(?:total|sum){_WHERE}{_TIME}?|{_WHERE}{_TIME}?(?:total|sum)){_UNIT}")
_EACH = re.compile(rf"{_WHERE}(?:{_TIME}|(?=(?:[num]s|[num]sec|(?:nano|micro|milli)?seconds)$)){_UNIT}")
_MEAN = re.compile(rf"(?:(?:avg|average|mean){_WHERE}{_TIME}?|{_WHERE}{_TIME}(?:avg|average|mean)){_UNIT}")
_START = re.compile(rf"(?:{_WHERE}(?:start|begin)(?:time|timestamp|ts)?|ts|timestamp){_UNIT}")
_END = re.compile(rf"{_WHERE}(?:end|stop)(?:time|timestamp|ts)?{_UNIT}")
# Applied to the heading as written, where a unit is a word of its own.
_ENDS_IN_A_UNIT = re.compile(r"[^\W\d].{0,30}?(?:[ _(\[]+|(?<=[a-z])(?=[NUM]))([nNuUmMµμ]s)[)\]]?\s*")
_NO_DURATION = re.compile(r"cpu|host|start|begin|end|stop|stamp|min|max|std|dev(?!ice)|var|p9\d|queue|gap|idle")


@dataclass(frozen=True)
class Column:
    heading: str
    unit: str | None

    @property
    def key(self) -> str:
        return key(self.heading)


@dataclass(frozen=True)
class Layout:
    name: str
    duration: Column | None
    start: Column | None
    end: Column | None
    summed: bool
    """The duration is that of all of a row's calls."""
    unsure_if_summed: bool
    guessed: bool
    """The duration was known only by its unit."""


def layout(table: Table) -> Layout | None:
    name = table.find(*_NAME, *_OTHER_NAME) or next(filter(_LOOSE_NAME.fullmatch, map(key, table.headings)), None)
    if not name:
        return None
    own, total, each, mean, start, end = (_column(table, one) for one in (_SELF, _TOTAL, _EACH, _MEAN, _START, _END))
    total = own or total
    duration = total or each or mean
    guess = None if duration or (start and end) else _by_unit(table)
    if not (duration or guess or (start and end)):
        return None
    # Beside a mean, a column called only Time is the total.
    summed = total or (each and (mean or not re.search("dur|latency", each.key))) or (guess and "total" in guess.key)
    return Layout(name, duration or guess, start, end, bool(summed), not (total or mean), bool(guess))


def _column(table: Table, pattern: re.Pattern[str]) -> Column | None:
    matches = ((heading, pattern.fullmatch(key(heading))) for heading in table.headings)
    return next((Column(heading, match["unit"]) for heading, match in matches if match), None)


def _by_unit(table: Table) -> Column | None:
    matches = (_ENDS_IN_A_UNIT.fullmatch(one) for one in table.headings if not _NO_DURATION.search(key(one)))
    found = [Column(match[0], match[1]) for match in matches if match]
    return max(found, key=lambda one: "total" in one.key, default=None)
