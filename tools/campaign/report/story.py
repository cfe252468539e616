"""The facts that every form of the report tells."""

import re
import statistics
from dataclasses import dataclass

from wavesmith.tools.campaign import choices
from wavesmith.tools.campaign.advice import Stop
from wavesmith.tools.campaign.choices import Choices
from wavesmith.tools.campaign.contender import repository
from wavesmith.tools.campaign.records import Campaign, Evaluation, Finish
from wavesmith.tools.campaign.tree import Branch, Tree

_LONGEST_DIFF = 40_000
_SECRET = re.compile(r"(?i)^(\w*(?:token|secret|key|passw)\w*)=.*", re.DOTALL)


@dataclass(frozen=True)
class Story:
    tree: Tree
    finish: Finish
    settings: Choices
    """The winner's own."""
    stop: Stop | None

    @property
    def campaign(self) -> Campaign:
        return self.tree.campaign

    @property
    def winning_path(self) -> list[Evaluation]:
        return self.tree.path(self.finish.final.commit) if self.finish.final else []

    @property
    def evidence(self) -> list[str]:
        """The final verdict's reasons, apart from those that the outcome repeats."""
        reasons = self.finish.final.reasons[1:] if self.finish.final else []
        return [one for one in reasons if not one.startswith("End to end")]

    @property
    def warnings(self) -> list[str]:
        return [*self.finish.warnings, *self.campaign.warnings]

    def rules(self) -> dict[str, str]:
        campaign, kernel, contract = self.campaign, self.campaign.kernel, choices.of_contract(self.campaign)
        launch = kernel and Choices(grid=kernel.grid or None, block=kernel.block or None).describe()
        found = {
            "Project": campaign.path,
            "Kernel": kernel and f"{kernel.kernel} in {kernel.source}, {launch} {' '.join(kernel.kernel_args)}",
            "Build": campaign.build,
            "Check": campaign.check,
            "Benchmark": campaign.benchmark,
            "Metric": campaign.metric
            and f"{campaign.metric}, {'higher' if campaign.higher_is_better else 'lower'} is better",
            "Settings": contract.model_copy(update={"env": without_secrets(contract.env)}).describe(),
            "Protected": ", ".join(campaign.protected),
        }
        return {name: value for name, value in found.items() if value}

    def diff(self, old: str, new: str) -> str:
        text = repository(self.campaign).patch(old, new).decode(errors="replace")
        text = re.sub(r"(?ms)^GIT binary patch$.*?(?=^diff --git |\Z)", "(a binary file)\n", text)
        text = re.sub(r"(?m)^(index [0-9a-f]+\.\..*|diff --git .*)\n", "", text)
        return text if len(text) <= _LONGEST_DIFF else f"{text[:_LONGEST_DIFF]}\n(the rest is left out)\n"


def without_secrets(env: list[str]) -> list[str]:
    """Reports get passed around."""
    return [_SECRET.sub(r"\1=(hidden)", one) for one in env]


def verdict(branch: Branch) -> str:
    return branch.standing.verdict if branch.standing else "not evaluated"


def duration(samples: list[float]) -> str:
    seconds = statistics.median(samples)
    return (
        f"{seconds:.4g} s"
        if seconds >= 1
        else f"{seconds * 1e3:.4g} ms"
        if seconds >= 1e-3
        else f"{seconds * 1e6:.4g} us"
    )
