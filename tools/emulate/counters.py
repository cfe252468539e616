"""Sum a run's counts by kernel and by source line."""

from collections import Counter, defaultdict

from wavesmith.tools.base.results import Result
from wavesmith.tools.emulate.places import Places
from wavesmith.tools.emulate.running import Run

_NOT_COUNTS = ("type", "kernel", "module", "site")


class Counts(Result):
    """Over all launches. A row without a line is a whole kernel's."""

    kernel: str
    file: str | None
    line: int | None
    flops: int
    bytes_moved: int
    """What the threads asked of global memory. Caches would serve some of it."""
    bytes_read: int
    bytes_written: int
    coalescing: float | None
    """The fewest 64-byte sectors that could hold what each wave's access asked for, over those that it touched."""
    lds_bytes: int
    lds_bank_conflicts: int
    """Extra cycles."""
    active_lanes: float | None
    """The mean at memory accesses."""


def counts(run: Run, places: Places) -> list[Counts]:
    """Kernels first, then their lines with the most wasted work first."""
    totals: dict[tuple[str, str | None, int | None], Counter[str]] = defaultdict(Counter)
    for record in run.of_type("counters"):
        kernel, place = places.kernel(record) or "", places.of(record)
        for key in {(kernel, None, None), (kernel, place.file, place.line)}:
            totals[key].update({name: value for name, value in record.items() if name not in _NOT_COUNTS})

    def rank(key: tuple[str, str | None, int | None]) -> tuple[bool, int, int]:
        total = totals[key]
        return key[1] is not None, total["least_sectors"] - total["sectors"] - total["conflicts"], -total["sectors"]

    return [_row(*key, totals[key]) for key in sorted(totals, key=rank)]


def _row(kernel: str, file: str | None, line: int | None, total: Counter[str]) -> Counts:
    return Counts(
        kernel=kernel,
        file=file,
        line=line,
        flops=total["flops"],
        bytes_moved=total["read_bytes"] + total["written_bytes"],
        bytes_read=total["read_bytes"],
        bytes_written=total["written_bytes"],
        coalescing=round(total["least_sectors"] / total["sectors"], 3) if total["sectors"] else None,
        lds_bytes=total["lds_bytes"],
        lds_bank_conflicts=total["conflicts"],
        active_lanes=round(total["active_lanes"] / total["instructions"], 1) if total["instructions"] else None,
    )
