"""Compare the runs of one program on a wave64 and a wave32 target."""

import itertools
from collections import Counter

from wavesmith.tools.base.results import Result
from wavesmith.tools.emulate.places import Places
from wavesmith.tools.emulate.running import Run

_LIBRARIES = ("rocprim::", "thrust::", "hipcub::")


class Difference(Result):
    launch: int
    """Counted from 1, among the first run's launches."""
    kernel: str
    buffer: str
    """Arguments are counted from 0."""


class WidthComparison(Result):
    other_arch: str
    outputs_differ: bool
    first_differing_line: str | None
    first_difference: Difference | None
    other_exit_code: int
    other_stdout: str


def compare(first: Run, second: Run, places: Places, shown_stdout: str) -> WidthComparison:
    ours, theirs = first.finished, second.finished
    pairs = enumerate(itertools.zip_longest(ours.stdout.splitlines(), theirs.stdout.splitlines()), start=1)
    described = (
        f"line {number}: {one!r:.120} against {other!r:.120}" for number, (one, other) in pairs if one != other
    )
    differ = (ours.stdout, ours.exit_code) != (theirs.stdout, theirs.exit_code)
    return WidthComparison(
        other_arch=second.program.target.name,
        outputs_differ=differ,
        first_differing_line=next(described, None),
        first_difference=_first_difference(first, second, places),
        other_exit_code=theirs.exit_code,
        other_stdout=shown_stdout if differ else "",
    )


def _first_difference(first: Run, second: Run, places: Places) -> Difference | None:
    """The libraries choose their kernels and scratch by target, so only the program's own launches are matched."""
    theirs: dict[str, list[str]] = {}
    for record in second.of_type("launch"):
        theirs.setdefault(record["kernel"], []).append(record["buffers"])
    seen: Counter[str] = Counter()
    for number, record in enumerate(first.of_type("launch"), start=1):
        symbol, kernel = record["kernel"], places.kernel(record) or ""
        seen[symbol] += 1
        if kernel.startswith(_LIBRARIES) or seen[symbol] > len(theirs.get(symbol, [])):
            continue
        other = theirs[symbol][seen[symbol] - 1].split(";")
        if buffer := next((one for one in record["buffers"].split(";") if one not in other), None):
            return Difference(launch=number, kernel=kernel, buffer=buffer.rpartition("=")[0])
    return None
