"""Horizontal bar charts, as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from wavesmith.tools.base import page, svg

_WIDTH, _ROW, _TOP = 1200, 22, 30
_CHARACTER = 7
_LONGEST_NAME = 72
_ROOM_FOR_CAPTION = 230


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    caption: str
    kind: str
    """A key of the legend."""
    interval: Sequence[float] | None = None


def ratios(bars: Sequence[Bar], legend: dict[str, str]) -> page.Markup:
    """Bars grow from 1 on a logarithmic axis, so that half and double are equally long."""
    left, right = _span(bars)
    ends = [math.log(bar.value) for bar in bars]
    low, high = min(*ends, -0.1) * 1.15, max(*ends, 0.1) * 1.15

    def x(ratio: float) -> float:
        return round(left + (min(max(math.log(ratio), low), high) - low) / (high - low) * (right - left), 1)

    parts = []
    for index, bar in enumerate(bars):
        y = _TOP + index * _ROW
        parts += _bar(bar, legend, y, left, *sorted((x(1), x(bar.value))))
        if bar.interval:
            parts.append(f'<path d="M{x(bar.interval[0])} {y + 8}H{x(bar.interval[1])}" stroke="#1c2430"/>')
        parts.append(svg.text(right + 10, y + 13, bar.caption, "start"))
    bottom = _TOP + len(bars) * _ROW
    parts += [f'<path d="M{x(1)} {_TOP - 4}V{bottom}" stroke="#1c2430"/>', svg.text(x(1), bottom + 14, "1x")]
    return _chart(bars, legend, parts, left)


def amounts(bars: Sequence[Bar], legend: dict[str, str], full: float = 0) -> page.Markup:
    """Bars grow from 0, on an axis that reaches at least `full`."""
    left, right = _span(bars)
    largest = max(full, *(bar.value for bar in bars))
    parts = []
    for index, bar in enumerate(bars):
        y, end = _TOP + index * _ROW, round(left + bar.value / largest * (right - left), 1)
        if full:
            parts.append(
                f'<rect x="{left}" y="{y}" width="{full / largest * (right - left)}" height="16" fill="#eee"/>'
            )
        parts += [*_bar(bar, legend, y, left, left, end), svg.text(end + 8, y + 13, bar.caption, "start")]
    return _chart(bars, legend, parts, left)


def _span(bars: Sequence[Bar]) -> tuple[int, int]:
    return min(max(len(bar.name) for bar in bars), _LONGEST_NAME) * _CHARACTER + 50, _WIDTH - _ROOM_FOR_CAPTION


def _bar(bar: Bar, legend: dict[str, str], y: int, left: int, start: float, end: float) -> list[str]:
    half = _LONGEST_NAME // 2 - 1
    name = bar.name if len(bar.name) <= _LONGEST_NAME else f"{bar.name[:half]}\N{HORIZONTAL ELLIPSIS}{bar.name[-half:]}"
    shape = f'x="{start}" y="{y}" width="{max(end - start, 1):.1f}" height="16" fill="{legend[bar.kind]}"'
    return [svg.text(left - 10, y + 13, name, "end"), f"<rect {shape}>{page.element('title', bar.name)}</rect>"]


def _chart(bars: Sequence[Bar], legend: dict[str, str], parts: list[str], left: int) -> page.Markup:
    used = [kind for kind in legend if any(bar.kind == kind for bar in bars)]
    for index, kind in enumerate(used):
        x = left + index * 130
        parts += [
            f'<rect x="{x}" y="4" width="12" height="12" fill="{legend[kind]}"/>',
            svg.text(x + 17, 15, kind, "start"),
        ]
    return page.Markup(svg.document(_WIDTH, _TOP + len(bars) * _ROW + 20, parts))
