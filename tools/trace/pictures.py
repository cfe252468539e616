"""The timeline and the roofline, as SVG."""

from typing import Any

import numpy as np
import pandas as pd

from wavesmith.tools.base import svg
from wavesmith.tools.hardware import roofline_plot
from wavesmith.tools.trace import names, work
from wavesmith.tools.trace.events import Array
from wavesmith.tools.trace.scope import Scope

_COLOURS = {
    "gemm": "#1a5fb4",
    "attention": "#813d9c",
    "convolution": "#0e9aa7",
    "norm": "#26a269",
    "reduction": "#8fbf3f",
    "elementwise": "#e5a50a",
    "layout": "#b5835a",
    "fill": "#cdab8f",
    "copy": "#ff7800",
    "communication": "#c01c28",
    "other": "#77767b",
}
_LEFT, _COLUMNS, _LANE, _TOP = 190, 900, 34, 44
_MOST_LANES = 32
_MOST_POINTS = 12


def timeline(scope: Scope) -> str | None:
    """A lane for each stream. Each pixel column stacks the share of its time that each category took."""
    timed = scope.timed
    if timed.empty or not (span := timed.end.max() - (origin := timed.start.min())):
        return None
    busiest = timed.groupby(["device", "lane"]).duration.sum()
    lanes = sorted(busiest.nlargest(_MOST_LANES).index)
    edges, bottom = np.linspace(origin, origin + span, _COLUMNS + 1), _TOP + len(lanes) * (_LANE + 6)
    left_out = f", the {len(lanes)} busiest of {len(busiest)} streams" * (len(lanes) < len(busiest))
    parts = [svg.text(_LEFT + _COLUMNS / 2, 24, f"GPU timeline{left_out}. Height is the share of time busy.")]
    for index, (device, lane) in enumerate(lanes):
        top = _TOP + index * (_LANE + 6)
        parts.append(f'<rect x="{_LEFT}" y="{top}" width="{_COLUMNS}" height="{_LANE}" fill="#f2f2f2"/>')
        parts.append(svg.text(_LEFT - 8, top + 22, f"{scope.about.places[device].label[-16:]}, stream {lane}", "end"))
        parts += _stacked(timed[(timed.device == device) & (timed.lane == lane)], edges, top + _LANE)
    for tick in np.linspace(0, 1, 7):
        parts.append(svg.text(round(_LEFT + tick * _COLUMNS), bottom + 14, f"{(origin + tick * span) / 1e6:.4g} ms"))
    x = 20
    for category in (one for one in _COLOURS if (timed.category == one).any()):
        parts.append(f'<rect x="{x}" y="{bottom + 32}" width="12" height="12" fill="{_COLOURS[category]}"/>')
        parts.append(svg.text(x + 16, bottom + 43, category, "start"))
        x += 30 + 8 * len(category)
    return svg.document(_LEFT + _COLUMNS + 50, bottom + 60, parts)


def _stacked(lane: pd.DataFrame, edges: Array, floor: float) -> list[str]:
    below, paths = np.zeros(_COLUMNS), []
    for category, colour in _COLOURS.items():
        own = lane[lane.category == category]
        busy = _elapsed_since(own.start.to_numpy(), edges) - _elapsed_since(own.end.to_numpy(), edges)
        above = np.minimum(below + np.diff(busy) / np.diff(edges) * _LANE, _LANE)
        bars = (
            f"M{_LEFT + x}.5 {floor - below[x]:.1f}V{floor - above[x]:.1f}"
            for x in np.flatnonzero(above - below > 0.05)
        )
        paths += (
            [f'<path d="{drawn}" stroke="{colour}" shape-rendering="crispEdges"/>'] if (drawn := "".join(bars)) else []
        )
        below = above
    return paths


def _elapsed_since(moments: Array, edges: Array) -> Array:
    """At each edge, the summed time since every earlier moment. Starts minus ends gives the busy time so far."""
    ordered = np.sort(moments - edges[0])
    count = np.searchsorted(ordered, edges - edges[0])
    return np.asarray(count * (edges - edges[0]) - np.append(0, np.cumsum(ordered))[count])


def roofline(scope: Scope, operators: list[dict[str, Any]]) -> str | None:
    """The operators that take the most time, under a roof for each type of matrix operator."""
    placed = [row for row in operators if row["flops"] and row["bytes_moved"] and row["tflops"]][:_MOST_POINTS]
    if not placed:
        return None
    roof = scope.roofs[scope.gpu.device.iloc[0]]
    matrix = [row for row in placed if row["category"] in work.MATRIX_CATEGORIES]
    listed = {row["dtype"]: roof.tflops(row["dtype"], matrix=True) for row in matrix} or {
        "vector": roof.tflops(None, matrix=False)
    }
    if not ((peaks := {name: peak for name, peak in listed.items() if peak}) and roof.bandwidth_gbs):
        return None
    points = [
        roofline_plot.Point(
            row["flops"] / row["bytes_moved"],
            row["tflops"],
            names.clip(f"{row['name']} {row['shapes'] or ''}") + f" {row['dtype']}: {row['total_us'] / 1e3:.3g} ms",
        )
        for row in placed
    ]
    return roofline_plot.draw_points(roof.name or "GPU", peaks, roof.bandwidth_gbs, points)
