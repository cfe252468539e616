"""Choose which settings to try, with Optuna. It times nothing itself."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import optuna
from pydantic import ValidationError

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import sweep
from wavesmith.tools.campaign.choices import Choices, validated

Indices = tuple[int, ...]
_KINDS = ("define", "env", "flags", "grid", "block", "shared_bytes", "kernel")
_RANDOM_FIRST = 8


class Space:
    def __init__(self, entries: Sequence[str], known: Choices) -> None:
        """Formulas may use the `known` defines too."""
        self.axes = sweep.parse(entries)
        if other := next((axis for axis in self.axes if axis.kind not in _KINDS), None):
            raise WavesmithError(
                f"A {other.kind} axis would change the problem, and not how it is solved. Leave it out."
            )
        self.size = math.prod(len(axis.values) for axis in self.axes)
        self._known = {name: value for name, _, value in (one.partition("=") for one in known.defines)}
        # Numbers in order, so that the sampler can tell near from far.
        self._values = [sorted(axis.values, key=int) if _is_numeric(axis) else axis.values for axis in self.axes]

    def each_value(self) -> list[Choices]:
        """A few points that between them have every value of every axis."""
        steps = range(max(map(len, self._values)))
        return [self.at(tuple(step % len(values) for values in self._values)) for step in steps]

    def at(self, indices: Indices) -> Choices:
        point = {axis: values[index] for axis, values, index in zip(self.axes, self._values, indices, strict=True)}
        variables = self._known | {axis.name: value for axis, value in point.items() if "{" not in value}
        chosen = Choices()
        for axis, text in point.items():
            value = sweep.fill(text, variables)
            fields: Mapping[str, object]
            if axis.kind in ("define", "env"):
                fields = {"defines" if axis.kind == "define" else "env": [f"{axis.name}={value}"]}
            else:
                fields = {axis.kind: [value] if axis.kind == "flags" else sweep.typed(axis, value)}
            try:
                chosen = chosen.overlaid(Choices.model_validate(fields))
            except ValidationError as error:
                raise WavesmithError(
                    f"{value[:80]!r} is no value for {axis.name}: {error.errors()[0]['msg']}."
                ) from None
        return validated(chosen)


class Search:
    def __init__(self, space: Space, trials: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=min(_RANDOM_FIRST, trials // 3 + 1))
        self._space, self._study = space, optuna.create_study(direction="maximize", sampler=sampler)
        self._asked: dict[Indices, optuna.Trial] = {}

    def ask(self) -> Indices:
        """A point that was not tried yet. There must be one."""
        while True:
            trial = self._study.ask()
            indices = tuple(_suggest(trial, str(at), axis) for at, axis in enumerate(self._space.axes))
            if indices not in self._asked:
                self._asked[indices] = trial
                return indices
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
            self._study.enqueue_trial({str(at): index for at, index in enumerate(self._nearest_untried(indices))})

    def tell(self, indices: Indices, speedup: float | None) -> None:
        """A point that cannot run counts as the worst, which steers the search away from its neighbours."""
        self._study.tell(self._asked[indices], speedup or 0)

    def _nearest_untried(self, start: Indices) -> Indices:
        """The sampler keeps coming back to good points, and timing one twice would teach little."""
        waiting, seen = deque([start]), {start}
        while (point := waiting.popleft()) in self._asked:
            for at, axis in enumerate(self._space.axes):
                for index in (point[at] - 1, point[at] + 1):
                    if 0 <= index < len(axis.values) and (near := (*point[:at], index, *point[at + 1 :])) not in seen:
                        seen.add(near)
                        waiting.append(near)
        return point


def _suggest(trial: optuna.Trial, name: str, axis: sweep.Axis) -> int:
    if _is_numeric(axis):
        return trial.suggest_int(name, 0, len(axis.values) - 1)
    return trial.suggest_categorical(name, range(len(axis.values)))


def _is_numeric(axis: sweep.Axis) -> bool:
    return all(value.isdecimal() for value in axis.values)
