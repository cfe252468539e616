"""A campaign's report, in Markdown."""

import re

from wavesmith.tools.campaign.ledger import Campaign
from wavesmith.tools.campaign.status import Node


def markdown(campaign: Campaign, nodes: list[Node], outcome: str) -> str:
    rules = {"Project": campaign.path, "Build": campaign.build, "Check": campaign.check}
    rules |= {"Benchmark": campaign.benchmark, "Protected": ", ".join(campaign.protected)}
    lines = [f"# {campaign.id}", "", _plain(outcome), "", "## Rules", ""]
    lines += [f"- {name}: {_plain(value)}" for name, value in rules.items() if value]
    lines += ["", "## Candidates", "", "| Candidate | Parent | Hypothesis | Verdict | Why |", "| --- " * 5 + "|"]
    for node in nodes:
        cells = (node.candidate_id, node.parent, node.hypothesis, node.verdict or "not evaluated", node.reason or "")
        lines.append(f"| {' | '.join(map(_plain, cells))} |")
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Users' text must not become markup, a link or a new row."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))
