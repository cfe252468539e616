"""The ceilings that `run_benchmark` has measured on this machine's devices."""

import contextlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from wavesmith.tools.base import settings, store
from wavesmith.tools.hardware import lookup

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Ceilings:
    device: str
    result_id: str
    bandwidth_gbs: float
    tflops: dict[str, float]
    format: int = FORMAT_VERSION


def save(ceilings: Ceilings) -> None:
    store.write_atomically(_folder() / f"{store.digest(ceilings.device)[:16]}.json", json.dumps(asdict(ceilings)))


def known() -> list[Ceilings]:
    found = []
    for file in sorted(_folder().glob("*.json")):
        with contextlib.suppress(ValueError, TypeError):
            found.append(Ceilings(**json.loads(file.read_bytes())))
    return found


def find(name: str) -> Ceilings | None:
    """By the device's own name, or another name of the same product."""
    product = lookup.find_product(name)
    return next(
        (one for one in known() if one.device == name or (product and lookup.find_product(one.device) == product)), None
    )


def _folder() -> Path:
    return settings.vault() / "ceilings"
