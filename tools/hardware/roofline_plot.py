"""Draw a roofline as SVG, on logarithmic axes."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavesmith.tools.base import svg

_WIDTH, _HEIGHT, _MARGIN, _LINE = 720, 440, 64, 18


class Point(NamedTuple):
    intensity: float
    """FLOPs per byte."""
    tflops: float
    label: str


def draw(title: str, peak_tflops: float, bandwidth_gbs: float, intensity: float, tflops: float) -> str:
    """The roof, and one point at `intensity` FLOPs per byte."""
    points = [Point(intensity, tflops, f"{tflops:.4g} TFLOPS")] if intensity else []
    return draw_points(title, {"": peak_tflops}, bandwidth_gbs, points)


def draw_points(title: str, peaks: Mapping[str, float], bandwidth_gbs: float, points: Sequence[Point]) -> str:
    """A roof for each named peak. Several points are numbered, and their labels listed underneath."""
    slope, peak_tflops = bandwidth_gbs / 1e3, max(peaks.values())
    ridge = peak_tflops / slope
    xs = _decades(min(peaks.values()) / slope / 100, ridge * 10, *(point.intensity for point in points))
    ys = _decades(10 ** xs[0] * slope, peak_tflops * 1.5, *(point.tflops for point in points))

    def x(value: float) -> float:
        return round(_MARGIN + (math.log10(value) - xs[0]) / (len(xs) - 1) * (_WIDTH - 2 * _MARGIN), 1)

    def y(value: float) -> float:
        return round(_HEIGHT - _MARGIN - (math.log10(value) - ys[0]) / (len(ys) - 1) * (_HEIGHT - 2 * _MARGIN), 1)

    left, right, top, bottom = _MARGIN, _WIDTH - _MARGIN, _MARGIN, _HEIGHT - _MARGIN
    parts = []
    for tick in (10.0**power for power in xs):
        parts += [f'<path d="M{x(tick)} {top}V{bottom}" stroke="#ddd"/>', svg.text(x(tick), bottom + 18, f"{tick:g}")]
    for tick in (10.0**power for power in ys):
        parts.append(f'<path d="M{left} {y(tick)}H{right}" stroke="#ddd"/>')
        parts.append(svg.text(left - 6, y(tick), f"{tick:g}", "end"))
    for name, peak in peaks.items():
        roof = f"M{left} {y(10 ** xs[0] * slope)}L{x(peak / slope)} {y(peak)}H{right}"
        parts += [
            f'<path d="{roof}" fill="none" stroke="#b3261e" stroke-width="2"/>',
            svg.text(right + 5, y(peak) + 4, name, "start"),
        ]
    parts += [
        svg.text(_WIDTH / 2, 28, f"{title}: {peak_tflops:.4g} TFLOPS, {bandwidth_gbs:g} GB/s"),
        svg.text(_WIDTH / 2, _HEIGHT - 16, "FLOPs per byte"),
        svg.text(left, top - 12, "TFLOPS", "end"),
    ]
    listed = len(points) > 1
    taken: list[tuple[float, float]] = []
    for number, point in enumerate(points, start=1):
        across, down = x(point.intensity), y(point.tflops)
        parts.append(f'<circle cx="{across}" cy="{down}" r="5" fill="#1a5fb4" fill-opacity="0.8"/>')
        while any(abs(across - other) < 18 and abs(down - height) < 12 for other, height in taken):
            down += 12
        if down != y(point.tflops):
            parts.append(f'<path d="M{across} {y(point.tflops)}L{across + 6} {down + 9}" stroke="#999"/>')
        taken.append((across, down))
        parts.append(svg.text(across + 7, down + 14, str(number) if listed else point.label, "start"))
        if listed:
            parts.append(svg.text(left, _HEIGHT + (number - 0.5) * _LINE, f"{number}. {point.label}", "start"))
    return svg.document(_WIDTH, _HEIGHT + listed * len(points) * _LINE, parts)


def _decades(*values: float) -> range:
    return range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)
