"""A campaign's report, in Markdown."""

import re

from wavesmith.tools.campaign.report import story as facts
from wavesmith.tools.campaign.report.story import Story


def write(story: Story) -> str:
    campaign, final = story.campaign, story.finish.final
    lines = [f"# {campaign.id}", "", _plain(story.finish.outcome), ""]
    lines += [f"- {_plain(one)}" for one in (*story.evidence, *story.warnings)]
    lines += ["", "## Rules", "", *(f"- {name}: {_plain(value)}" for name, value in story.rules().items())]
    lines += [
        "",
        "## Candidates",
        "",
        "| Candidate | Parent | Hypothesis | Predicted | Verdict | Why |",
        "| --- " * 6 + "|",
    ]
    for _, branch in story.tree.in_order():
        candidate, why = branch.candidate, " ".join(branch.standing.reasons)[:1000] if branch.standing else ""
        parents = " + ".join(filter(None, (candidate.parent, candidate.merged)))
        predicted = f"{candidate.predicted_speedup:g}x" if candidate.predicted_speedup else ""
        cells = (candidate.id, parents, candidate.hypothesis, predicted, facts.verdict(branch), why)
        lines.append(f"| {' | '.join(map(_plain, cells))} |")
    if final:
        diff = story.diff(campaign.commit, final.commit)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", diff))])
        lines += ["", "## The winning change", "", f"{fence}diff", diff.rstrip("\n"), fence]
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Users' text must not become markup, a link or a new row."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))
