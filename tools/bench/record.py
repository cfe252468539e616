"""Stored benchmark results."""

import json
import re
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wavesmith.tools.base import settings, store
from wavesmith.tools.base.errors import WavesmithError, suggest
from wavesmith.tools.bench import stats

FORMAT_VERSION = 2
DeviceKind = Literal["gpu", "cpu", "software"]
"""`software` is a GPU interface that runs on the CPU, such as PoCL or lavapipe."""
Status = Literal["ok", "failed", "different"]
_ID = re.compile(r"result-[0-9a-f]{10}")


class Variant(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    group: str = ""
    """Variants of one group do the same work, so only they are ranked against each other."""
    commands: list[str] = Field(default_factory=list)
    """Those that built it, then the one that ran it."""
    cwd: str = ""
    environment: dict[str, str] = Field(default_factory=dict)
    """What the caller set, not the whole environment."""
    device: str = ""
    device_kind: DeviceKind = "cpu"
    status: Status = "ok"
    reason: str | None = None
    samples: list[float] = Field(default_factory=list)
    """In the record's unit. The nth samples of a record's variants were taken in the same round, in random order."""
    metrics: dict[str, float] = Field(default_factory=dict)
    """Any of: wall_seconds, kernel_seconds, peak_memory_bytes, ipc, cache_miss_rate, branch_miss_rate, flops,
    bytes_moved, tflops, bandwidth_gbs, roofline_share, peak_tflops, peak_bandwidth_gbs."""


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: f"result-{uuid.uuid4().hex[:10]}")
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    backend: str
    machine: str
    versions: dict[str, str] = Field(default_factory=dict)
    unit: str = "s"
    """`s`, or the label of a metric that the program printed."""
    higher_is_better: bool = False
    has_baseline: bool = False
    """If so, there are two variants: the baseline, then the candidate."""
    risk: float = Field(default=stats.FALSE_WIN_RISK, ge=1e-12, le=0.5)
    """Of a false win, for each pair of variants."""
    variants: list[Variant]
    result: dict[str, Any] = Field(default_factory=dict)
    """What `run_benchmark` returned."""


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def save(record: Record) -> None:
    store.write_atomically(_folder() / f"{record.id}.json", json.dumps(record.model_dump()))


def latest(count: int) -> list[str]:
    """Ids, newest first."""
    return [path.stem for path in sorted(_folder().glob("result-*.json"), key=lambda one: -one.stat().st_mtime)[:count]]


def load(identifier: str) -> Record:
    path = _folder() / f"{identifier}.json"
    if not (is_id(identifier) and path.is_file()):
        known = latest(5)
        hint = suggest(identifier, known) or (f" The latest are {', '.join(known)}." if known else " None exists yet.")
        raise WavesmithError(f"There is no result {identifier[:80]!r}.{hint}")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise WavesmithError(f"{identifier} was stored by a newer Wavesmith. Upgrade Wavesmith.")
        return _from_format_1(stored) if stored["format"] == 1 else Record.model_validate(stored)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise WavesmithError(f"{path} is damaged ({str(error)[:200]}). Run the benchmark again.") from error


def _folder() -> Path:
    return settings.vault() / "results"


def _from_format_1(stored: dict[str, Any]) -> Record:
    machine = stored["result"]["measured_on"].removeprefix("the wall clock of ")
    timed = [one for one in (stored["baseline"], stored) if one]
    return Record(
        id=stored["result"]["result_id"],
        time=stored["time"],
        backend="command",
        machine=machine,
        has_baseline=len(timed) == 2,
        variants=[
            Variant(
                name=one["command"], commands=[one["command"]], cwd=one["cwd"], device=machine, samples=one["seconds"]
            )
            for one in timed
        ],
        result=stored["result"],
    )
