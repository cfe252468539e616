"""Draw a roofline as SVG, on logarithmic axes."""

import math
from html import escape

_WIDTH, _HEIGHT, _MARGIN = 720, 440, 64


def draw(title: str, peak_tflops: float, bandwidth_gbs: float, intensity: float, tflops: float) -> str:
    """The roof, and one point at `intensity` FLOPs per byte."""
    slope = bandwidth_gbs / 1e3
    ridge = peak_tflops / slope
    xs = _decades(ridge / 100, ridge * 10, intensity or ridge)
    ys = _decades(10 ** xs[0] * slope, peak_tflops * 1.5, tflops or peak_tflops)

    def x(value: float) -> float:
        return round(_MARGIN + (math.log10(value) - xs[0]) / (len(xs) - 1) * (_WIDTH - 2 * _MARGIN), 1)

    def y(value: float) -> float:
        return round(_HEIGHT - _MARGIN - (math.log10(value) - ys[0]) / (len(ys) - 1) * (_HEIGHT - 2 * _MARGIN), 1)

    left, right, top, bottom = _MARGIN, _WIDTH - _MARGIN, _MARGIN, _HEIGHT - _MARGIN
    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>']
    for tick in (10.0**power for power in xs):
        parts += [f'<path d="M{x(tick)} {top}V{bottom}" stroke="#ddd"/>', _text(x(tick), bottom + 18, f"{tick:g}")]
    for tick in (10.0**power for power in ys):
        parts += [f'<path d="M{left} {y(tick)}H{right}" stroke="#ddd"/>', _text(left - 6, y(tick), f"{tick:g}", "end")]
    roof = f"M{left} {y(10 ** xs[0] * slope)}L{x(ridge)} {y(peak_tflops)}H{right}"
    parts += [
        f'<path d="{roof}" fill="none" stroke="#b3261e" stroke-width="2.5"/>',
        _text(_WIDTH / 2, 28, f"{title}: {peak_tflops:.4g} TFLOPS, {bandwidth_gbs:g} GB/s"),
        _text(_WIDTH / 2, _HEIGHT - 16, "FLOPs per byte"),
        _text(left, top - 12, "TFLOPS", "end"),
    ]
    if intensity:
        parts += [
            f'<circle cx="{x(intensity)}" cy="{y(tflops)}" r="5" fill="#1a5fb4"/>',
            _text(x(intensity) + 9, y(tflops) + 16, f"{tflops:.4g} TFLOPS", "start"),
        ]
    frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def _decades(*values: float) -> range:
    return range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    printable = "".join(filter(str.isprintable, text))
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(printable)}</text>'
