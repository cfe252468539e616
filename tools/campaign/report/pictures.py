"""The search tree beside each candidate's interval, and the roofline."""

import math
import statistics

from wavesmith.tools.base import svg
from wavesmith.tools.campaign.guards import bounds
from wavesmith.tools.campaign.report import story as facts
from wavesmith.tools.campaign.report.story import Story
from wavesmith.tools.hardware import roofline_plot
from wavesmith.tools.trace.names import clip

_WIDTH, _ROW, _TOP, _INDENT, _DEEPEST = 1100, 28, 34, 18, 10
_VERDICT_X, _PLOT_LEFT, _PLOT_RIGHT = 545, 660, 1010
_COLOURS = {"keep": "#0b6e4f", "invalid": "#b3261e", "inconclusive": "#b07400", "untimed": "#1a5fb4"}
_GREY = "#6b7580"


def search_tree(story: Story) -> str:
    rows, winning = story.tree.in_order(), {one.owner for one in story.winning_path}
    ends = [end for _, one in rows if one.standing and one.standing.interval for end in one.standing.interval]
    low, high = math.log(min([0.9, *ends])), math.log(max([1.25, *ends]))
    bottom = _TOP + (len(rows) + 0.7) * _ROW

    def x(speedup: float) -> float:
        return round(_PLOT_LEFT + (math.log(speedup) - low) / (high - low) * (_PLOT_RIGHT - _PLOT_LEFT), 1)

    parts = [svg.text((_PLOT_LEFT + _PLOT_RIGHT) / 2, 16, "Speedup over its parent, with its interval")]
    for tick in _ticks(low, high):
        parts.append(f'<path d="M{x(tick)} {_TOP - 8}V{bottom}" stroke="{"#555" if tick == 1 else "#e3e6ea"}"/>')
        parts.append(svg.text(x(tick), bottom + 16, f"{tick:g}x"))
    places = {"baseline": (12.0, float(_TOP))}
    dots = [f'<circle cx="12" cy="{_TOP}" r="5" fill="#1c2430"/>', svg.text(24, _TOP + 4, "baseline", "start")]
    for number, (depth, branch) in enumerate(rows, start=1):
        across, down = places[branch.id] = 12 + min(depth, _DEEPEST) * _INDENT, _TOP + number * _ROW
        colour, on_path = _COLOURS.get(facts.verdict(branch), _GREY), branch.id in winning
        left, top = places[branch.candidate.parent]
        stroke = f'stroke="{_COLOURS["keep"]}" stroke-width="2.5"' if on_path else 'stroke="#c4cad1"'
        (dots if on_path else parts).insert(0, f'<path d="M{left} {top}V{down}H{across}" fill="none" {stroke}/>')
        label = clip(
            " ".join(f"{number}. {branch.candidate.hypothesis}".split()), int((_VERDICT_X - across - 24) / 7.2)
        )
        dots += [
            f'<circle cx="{across}" cy="{down}" r="5" fill="{colour}"/>',
            svg.text(across + 12, down + 4, label, "start"),
        ]
        dots.append(f'<g fill="{colour}">{svg.text(_VERDICT_X, down + 4, facts.verdict(branch), "start")}</g>')
        if (shown := branch.standing) and shown.speedup and shown.interval:
            first, last = map(x, shown.interval)
            whiskers = f"M{first} {down - 5}v10M{first} {down}H{last}M{last} {down - 5}v10"
            dots.append(f'<path d="{whiskers}" stroke="{colour}" stroke-width="2"/>')
            dots.append(f'<circle cx="{x(shown.speedup)}" cy="{down}" r="3.5" fill="{colour}"/>')
            dots.append(svg.text(_WIDTH - 8, down + 4, f"{shown.speedup:.3f}x", "end"))
    return svg.document(_WIDTH, bottom + 26, parts + dots)


def roofline(story: Story) -> str | None:
    roof = story.campaign.roof
    if not (roof and roof.flops and roof.bytes_moved and roof.peak_tflops and roof.bandwidth_gbs):
        return None
    stages = [("baseline", story.campaign.seconds)]
    stages += [(story.tree.branches[one.owner].candidate.hypothesis, one.seconds) for one in story.winning_path]
    points = []
    for name, seconds in (stage for stage in stages if stage[1]):
        label = f"{clip(name, 56)}: {facts.duration(seconds)}, {bounds.roof_share(roof, seconds):.0%} of the roof"
        tflops = roof.flops / statistics.median(seconds) / 1e12
        points.append(roofline_plot.Point(roof.flops / roof.bytes_moved, tflops, label))
    return roofline_plot.draw_points("Roofline", {"": roof.peak_tflops}, roof.bandwidth_gbs, points) if points else None


def _ticks(low: float, high: float) -> list[float]:
    """Round values, far enough apart to read."""
    ticks = [1.0]
    rounds = (0.8, 0.9, 1.1, 1.2, 1.5, *(step * 10.0**power for power in range(-4, 8) for step in (1, 2, 5)))
    for tick in sorted(rounds, key=lambda one: len(f"{one:g}".strip("0."))):
        if low <= math.log(tick) <= high and all(abs(math.log(tick / other)) > (high - low) / 8 for other in ticks):
            ticks.append(tick)
    return ticks
