"""Load the next step for each kind of opportunity in a trace."""

import functools
import tomllib

from wavesmith.knowledge.hardware import DATA


def next_step(kind: str, *cases: str) -> str:
    advice = _load()[kind]
    return next(advice[case] for case in (*cases, "default") if case in advice)


@functools.cache
def _load() -> dict[str, dict[str, str]]:
    return tomllib.loads((DATA / "trace_advice.toml").read_text(encoding="utf-8"))
