"""The runs of one side's benchmark: their times, and what they printed."""

import re
from collections.abc import Sequence

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import printed
from wavesmith.tools.campaign import kinds
from wavesmith.tools.campaign.contender import Contender

_RELATIVE = 1e-3
_LEAST_DIGITS = 4
"""A shorter fraction may be a time that happens not to vary."""
_AMOUNT = re.compile(r"[\d.]+\s*(?:%|(?:[kmgt]i?b|bytes|x)\b)", re.IGNORECASE)


class Runs:
    def __init__(self, contender: Contender, seed: int) -> None:
        self.contender, self._seed, self._metric = contender, seed, contender.campaign.printed_metric
        self._seconds: list[float] = []
        self._values: list[float] = []
        self._result = printed.Result(self._metric)
        self._stdout = self.output = ""

    @property
    def seconds(self) -> list[float]:
        """Without the warm-up."""
        return self._seconds[1:]

    @property
    def metric_values(self) -> list[float]:
        return self._values[1:]

    def cost(self) -> float:
        finished = self.contender.benchmark(self._seed)
        self._seconds.append(finished.seconds)
        self._stdout, self.output = _AMOUNT.sub(" ", finished.stdout), f"{finished.stderr}\n{finished.stdout}"
        self._result.add(self._stdout)
        if not self._metric:
            return finished.seconds
        try:
            self._values.append(self._metric.read(self.output))
        except WavesmithError as error:
            raise self.contender.fail(str(error)) from error
        return self._metric.cost(self._values[-1])

    def refuse_other_results(self, parent: "Runs", changed: Sequence[str]) -> None:
        """The check may never try the benchmark's own input."""
        campaign = self.contender.campaign
        if not campaign.compare_outputs:
            return
        if missing := self._first_missing(parent, changed):
            raise self.contender.fail(
                f"The benchmark prints another result: the parent's {missing!r} is missing from "
                f"{self._stdout.strip()[-200:]!r}. If that is meant, start the campaign with a larger rtol, "
                "or with compare_outputs false."
            )
        if campaign.weak_check and campaign.tidy:
            for name in parent.contender.leftovers():
                if _has_values(parent.contender, name) and not _has_values(self.contender, name):
                    raise self.contender.fail(f"The benchmark leaves {name} missing or all zeros. The parent fills it.")

    def _first_missing(self, parent: "Runs", changed: Sequence[str]) -> str | None:
        """A number that the parent prints in every run, unless the edit itself replaces it, as with a tile size."""
        if parent._result.varies:
            return None
        (last := printed.Result(self._metric)).add(self._stdout)
        ours, at = [word for word in last.words or () if word], 0
        relative = _RELATIVE if self.contender.campaign.rtol is None else self.contender.campaign.rtol
        edited: set[str] | None = None
        for word in filter(_is_result, parent._result.words or ()):
            assert word
            match = next((i for i in range(at, len(ours)) if printed.same_word(word, ours[i], relative)), None)
            if match is None:
                edited = _replaced_words(parent.contender, self.contender, changed) if edited is None else edited
                if word not in edited or not any(map(_is_result, edited & {*ours[at:]} - {word})):
                    return word
            at = at if match is None else match + 1
        return None


def _is_result(word: str | None) -> bool:
    if not word or not re.search(r"\d", word):
        return False
    fraction = re.fullmatch(r"[-+]?(\d*\.\d*)", word)
    return not fraction or len(fraction[1].replace(".", "").lstrip("0")) >= _LEAST_DIGITS


def _replaced_words(parent: Contender, challenger: Contender, changed: Sequence[str]) -> set[str]:
    """Those of the lines and settings that only one side has."""
    old, new = (
        {line for name in changed for line in kinds.text_of(one.tree / name).splitlines()} | {one.choices.describe()}
        for one in (parent, challenger)
    )
    return set(re.findall(r"[\w.]+", " ".join(old ^ new)))


def _has_values(contender: Contender, name: str) -> bool:
    path = contender.tree / name
    if text := kinds.text_of(path):
        return bool(re.search("[1-9]", text))
    # A header may come before the zeros.
    content = path.read_bytes() if path.is_file() else b""
    return bool(content[len(content) // 2 :].strip(b"\0"))
