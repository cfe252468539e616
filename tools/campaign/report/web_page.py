"""A campaign's report, as one HTML page."""

import statistics

from wavesmith.tools.base import page
from wavesmith.tools.base.page import Markup, element
from wavesmith.tools.campaign.report import pictures
from wavesmith.tools.campaign.report import story as facts
from wavesmith.tools.campaign.report.story import Story
from wavesmith.tools.campaign.tree import Branch

_MOST_DIFFS = 60
_STYLES = {"keep": "good", "invalid": "bad", "inconclusive": "caution"}


def write(story: Story) -> str:
    campaign, final = story.campaign, story.finish.final
    parts = [
        element("p", story.finish.outcome),
        _totals(story),
        page.bullets(story.evidence, "quiet"),
    ]
    parts += [
        page.bullets(story.warnings, "caution"),
        element("h2", "Search tree"),
        Markup(pictures.search_tree(story)),
    ]
    if drawing := pictures.roofline(story):
        parts += [element("h2", "Roofline"), element("div", Markup(drawing), style="narrow")]
    rows = [_row(story, number, branch) for number, (_, branch) in enumerate(story.tree.in_order(), start=1)]
    headings = ("", "Candidate", "Predicted", "Verdict", "Why")
    parts += [element("h2", "Candidates"), page.table(headings, rows, numbers=("", "Predicted", "Verdict"))]
    if final:
        parts += [element("h2", "The winning change"), _coloured(story.diff(campaign.commit, final.commit))]
    parts += [element("h2", "Rules"), page.table(("Rule", "Value"), story.rules().items())]
    return page.document(f"Campaign {campaign.id.removeprefix('campaign-')}", *parts)


def _totals(story: Story) -> Markup:
    final, rows = story.finish.final, []
    if final and final.speedup and final.interval:
        before, after = (
            f"{statistics.median(values):.5g}" if values else facts.duration(seconds)
            for values, seconds in (
                (final.parent_metric_values, final.parent_seconds),
                (final.metric_values, final.seconds),
            )
        )
        what = story.campaign.kernel.kernel if story.campaign.kernel else story.campaign.metric or "Benchmark"
        rows.append((what, before, after, *_gain(final.speedup, final.interval), final.measured_on))
    if final and (whole := final.end_to_end):
        before, after = (f"{value:.4g} {'' if story.campaign.metric else 's'}" for value in (whole.before, whole.after))
        name = ", ".join(filter(None, ("End to end", story.campaign.metric)))
        rows.append((name, before, after, *_gain(whole.speedup, whole.interval), whole.measured_on))
    headings = ("Timed afresh", "Original", "Winner", "Speedup", "99% interval", "Measured by")
    return page.table(headings, rows, numbers=headings[1:5]) if rows else Markup()


def _gain(speedup: float, interval: list[float]) -> tuple[Markup, str]:
    return element("strong", f"{speedup:.3f}x"), f"{interval[0]:.3f} to {interval[1]:.3f}"


def _row(story: Story, number: int, branch: Branch) -> tuple[object, ...]:
    candidate, shown, verdict = branch.candidate, branch.standing, facts.verdict(branch)
    origin = f"{candidate.id}, from {' + '.join(filter(None, (candidate.parent, candidate.merged)))}"
    about = element("div", element("div", candidate.hypothesis, style="wide"), element("div", origin, style="quiet"))
    why = [element("div", reason) for reason in (shown.reasons if shown else ())]
    if shown and shown.changed_files and number <= _MOST_DIFFS:
        diff = _coloured(story.diff(candidate.parent_commit, shown.commit))
        why.append(element("details", element("summary", ", ".join(shown.changed_files[:6])), diff))
    predicted = f"{candidate.predicted_speedup:.3g}x" if candidate.predicted_speedup else ""
    return number, about, predicted, element("span", verdict, style=_STYLES.get(verdict, "quiet")), element("div", *why)


def _coloured(diff: str) -> Markup:
    styles = {"+": "good", "-": "bad", "@": "quiet"}
    return element("pre", *(element("span", f"{line}\n", style=styles.get(line[:1], "")) for line in diff.splitlines()))
