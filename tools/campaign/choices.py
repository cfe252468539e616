"""A candidate's defines, flags, environment and launch shape.

They are a file in its tree, so that they are committed, combined and patched like any other edit.
"""

import json
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import Field, ValidationError

from wavesmith.tools.base import store, text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Result
from wavesmith.tools.bench import workload
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.campaign.records import Campaign
from wavesmith.tools.launch.description import Dimensions, KernelName

FILE = "wavesmith-settings.json"
_LAUNCH = ("kernel", "grid", "block", "shared_bytes")


class Choices(Result):
    defines: list[str] = Field(default_factory=list)
    flags: list[str] = Field(default_factory=list)
    env: list[str] = Field(default_factory=list)
    kernel: KernelName | None = None
    grid: Dimensions | None = None
    block: Dimensions | None = None
    shared_bytes: int | None = Field(default=None, ge=0)

    def overlaid(self, later: "Choices") -> "Choices":
        lists = {
            "defines": _by_name([*self.defines, *later.defines]),
            "flags": self.flags + [flag for flag in later.flags if flag and flag not in self.flags],
            "env": _by_name([*self.env, *later.env]),
        }
        return Choices.model_validate(self.launch | later.launch | lists)

    @property
    def launch(self) -> dict[str, object]:
        return self.model_dump(include=set(_LAUNCH), exclude_none=True)

    @property
    def compiler_words(self) -> list[str]:
        return Workload(name="", cwd=Path(), flags=self.flags, defines=self.defines).compiler_words

    def describe(self) -> str:
        shape = (
            f"{name}={'x'.join(map(str, value)) if isinstance(value, list | tuple) else value}"
            for name, value in self.launch.items()
        )
        return " ".join([*self.defines, *self.flags, *self.env, *shape])

    def for_commands(self) -> dict[str, str]:
        variables = workload.as_variables(self.defines)
        return variables | {"WAVESMITH_FLAGS": shlex.join(self.compiler_words)} | workload.environment(self.env)

    def for_kernel(self, base: Workload) -> Workload:
        changes = {"defines": self.defines, "flags": self.flags, "env": workload.environment(self.env)}
        return replace(base, **changes | self.launch)  # type: ignore[arg-type]


def of_contract(campaign: Campaign) -> Choices:
    return Choices().overlaid(Choices(defines=campaign.defines, flags=campaign.flags, env=campaign.env))


def read(tree: Path) -> Choices:
    if not (tree / FILE).is_file() or (tree / FILE).is_symlink():
        return Choices()
    try:
        found = Choices.model_validate(json.loads(text.read_text(tree / FILE, 1 << 20)))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    else:
        return validated(Choices().overlaid(found))
    raise WavesmithError(f"{FILE} cannot be read ({cause}). It is a JSON object of {', '.join(Choices.model_fields)}.")


def validated(choices: Choices) -> Choices:
    workload.environment(choices.env)
    if wrong := [one for one in choices.defines if not re.fullmatch(r"[A-Za-z_]\w*(=[^\0]*)?", one)]:
        raise WavesmithError(f"{wrong[0][:80]!r} in defines is not NAME or NAME=VALUE.")
    return choices


def write(tree: Path, choices: Choices) -> None:
    store.write_atomically(tree / FILE, json.dumps(choices.model_dump(exclude_defaults=True), indent=1) + "\n")


def merged(base: Choices, ours: Choices, theirs: Choices) -> tuple[Choices, list[str]]:
    """Setting by setting, and those that both changed differently. There, ours stand."""
    before, mine, other = (_flat(one) for one in (base, ours, theirs))
    changed = [key for key in {**before, **other} if other.get(key) != before.get(key)]
    clashes = [key for key in changed if mine.get(key) not in (before.get(key), other.get(key))]
    together = mine | {key: other.get(key) for key in changed if key not in clashes}
    fields: dict[str, object] = {
        field: [value for (kind, _), value in together.items() if kind == field and value]
        for field in ("defines", "flags", "env")
    }
    fields |= {name: value for (kind, name), value in together.items() if kind == "launch"}
    return Choices.model_validate(fields), [name for _, name in clashes]


def _flat(choices: Choices) -> dict[tuple[str, str], object]:
    flat: dict[tuple[str, str], object] = {("launch", name): value for name, value in choices.launch.items()}
    flat |= {("flags", flag): flag for flag in choices.flags}
    return flat | {(kind, one.partition("=")[0]): one for kind in ("defines", "env") for one in getattr(choices, kind)}


def _by_name(settings: Iterable[str]) -> list[str]:
    plain = [one.removeprefix("-D") for one in settings]
    return list({one.partition("=")[0]: one for one in plain}.values())
