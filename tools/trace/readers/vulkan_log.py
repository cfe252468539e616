"""llama.cpp's Vulkan log, as `GGML_VK_PERF_LOGGER=1` prints it: one block of summed rows for each graph."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wavesmith.tools.trace.events import NONE, Detail, Device, Grain, Kind, Trace
from wavesmith.tools.trace.files.table import NANOSECONDS

_NUMBER = r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_ROW = re.compile(
    rf"(?P<label>\S.*):\s+(?P<count>\d{{1,12}}) x (?P<mean>{_NUMBER}) (?P<unit>us|ms)"
    rf"(?: = (?P<total>{_NUMBER}) us)?(?: \((?:(?P<rate>{_NUMBER})|[-a-z]+) GFLOPS/s\))?\s*$",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r"(?:\b(\w+) )?m=(\d+) (?:n=(\d+) )?k=(\d+)(?: n_expert=\d+)?(?: batch=(\d+))?")
_DEVICE = re.compile(r"ggml_vulkan: \d+ = (.+?)(?: \([^|]*)? \|")
# Bits for each weight, scales included.
_BITS = {"f32": 32, "f16": 16, "bf16": 16, "q8_0": 8.5, "q6_k": 6.5625, "q5_k": 5.5, "q5_0": 5.5, "q5_1": 6}
_BITS |= {
    "q4_k": 4.5,
    "q4_0": 4.5,
    "q4_1": 5,
    "q3_k": 3.4375,
    "q2_k": 2.625,
    "iq4_nl": 4.5,
    "iq4_xs": 4.25,
    "mxfp4": 4.25,
}
_ACTIVATION_BYTES = 4


@dataclass(frozen=True)
class _Row:
    label: str
    count: int
    nanoseconds: float
    detail: Detail
    tokens: int | None


def recognises(head: str) -> bool:
    """Rows that are pasted without their title count too."""
    return "vulkan timings:" in head.lower() or any(map(_ROW.match, _short_lines(head.split("\n", 50)[:50])))


def _short_lines(lines: Iterable[str]) -> Iterator[str]:
    return (line.strip() for line in lines if len(line) < 2000)


def read(lines: Iterable[str], trace: Trace) -> None:
    trace.grain, trace.whole_run = Grain.SUMMED, True
    blocks: list[list[_Row]] = []
    devices, has_totals, is_open = set(), False, False
    for line in _short_lines(lines):
        if "vulkan timings:" in line.lower():
            blocks.append([])
            is_open = True
        elif match := _ROW.match(line):
            blocks, has_totals = blocks or [[]], has_totals or bool(match["total"])
            blocks[-1].append(_row(match))
        elif line.lower().startswith("total time:"):
            has_totals, is_open = True, False
        elif match := _DEVICE.search(line):
            devices.add(match[1])
    for step, rows in enumerate(blocks):
        times, calls = [row.nanoseconds for row in rows], [row.count for row in rows]
        details = trace.pools.details.codes(row.detail for row in rows)
        trace.add(Kind.KERNEL, [row.label for row in rows], external=step, detail=details, duration=times, calls=calls)
        if tokens := [row.tokens for row in rows if row.tokens]:
            trace.add(Kind.RANGE, ["decode" if max(tokens) == 1 else f"prefill toks={max(tokens)}"], external=step)
    if len(devices) == 1:
        trace.devices[NONE] = Device(devices.pop())
    if has_totals and is_open:
        trace.warnings.append(f"The last block of {trace.path.name} is truncated, so its later rows are lost.")


def _row(match: re.Match[str]) -> _Row:
    label, count = match["label"], int(match["count"])
    mean, total, rate = (
        float(match[name].replace(",", ".")) if match[name] else None for name in ("mean", "total", "rate")
    )
    time = total * 1e3 if total is not None else (mean or 0) * count * NANOSECONDS[match["unit"].lower()]
    flops = rate * time / count if rate and count else None
    product = _PRODUCT.search(label)
    routed = "MUL_MAT_ID" in label
    # One token reads the weights of n experts. How many several tokens read is not logged.
    if not product or (routed and ("MUL_MAT_ID_VEC" not in label or product[5])):
        return _Row(label, count, time, Detail(flops=flops, dtype="fp16" if flops else None), None)
    m, n, k, batch = (int(size or 1) for size in product.groups()[1:])
    bits = _BITS.get((product[1] or "").lower(), math.nan)
    moved = m * k * bits / 8 * (n if routed else 1) + batch * n * (m + k) * _ACTIVATION_BYTES
    detail = Detail(flops=2.0 * m * n * k * batch, bytes=moved if moved > 0 else None, dtype="fp16")
    return _Row(label, count, time, detail, n if batch == 1 and not routed else None)
