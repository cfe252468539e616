"""The part of a profile that a question is about."""

import dataclasses
import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.trace import intervals, names, phases, roofs
from wavesmith.tools.trace.events import NONE, Device, Kind
from wavesmith.tools.trace.profile import About, Profile
from wavesmith.tools.trace.question import Question
from wavesmith.tools.trace.roofs import Roof

_ADDRESS = re.compile(r" (?:object )?at 0x\w+")


@dataclass(frozen=True)
class Scope:
    gpu: pd.DataFrame
    """`Profile.gpu`, with a category, and a segment that changes with the device and where a phase was left out."""
    about: About
    roofs: list[Roof]
    """For each place."""

    @property
    def kernels(self) -> pd.DataFrame:
        return self.gpu[self.gpu.kind == Kind.KERNEL]

    @property
    def timed(self) -> pd.DataFrame:
        return self.gpu[self.gpu.start.notna()] if self.gpu.start.hasnans else self.gpu

    def on(self, device: int) -> "Scope":
        return dataclasses.replace(self, gpu=self.gpu[self.gpu.device == device])

    def short(self, kernel: int) -> str:
        return self.about.labels[kernel].short

    def text(self, code: int, longest: int = names.LONGEST) -> str | None:
        return names.clip(_ADDRESS.sub("", self.about.names[code]), longest) or None

    def source(self, code: int) -> str | None:
        """The end of a path says the most."""
        return "/".join(self.about.names[code].split("/")[-3:])[-80:] or None

    def place(self, device: int) -> str | None:
        """None where there is only one."""
        return self.about.places[device].label if len(self.about.places) > 1 else None


def select(profile: Profile, question: Question) -> Scope:
    gpu, about = profile.gpu, profile.about
    categories = np.array(
        [about.labels[code].category if code in about.labels else "" for code in range(len(about.names))]
    )
    category = pd.Categorical([*categories, "copy", "fill"])
    by_kind = np.where(gpu.kind == Kind.KERNEL, gpu.name, len(categories) + (gpu.kind == Kind.FILL))
    gpu = gpu.assign(category=category[by_kind])
    chosen = _on_devices(gpu, about, question) & _in_phase(gpu, about, question)
    gpu["segment"] = intervals.runs(gpu.device.to_numpy(), chosen.to_numpy())
    wanted = chosen & _in_window(gpu, question)
    if not wanted.all() or question.start_ms is not None or question.end_ms is not None:
        gpu = _cut(gpu, wanted, question)
    devices = [place.device for place in about.places] or [Device()]
    return Scope(gpu, about, [roofs.of(device, question) for device in devices])


def _on_devices(gpu: pd.DataFrame, about: About, question: Question) -> pd.Series:
    asked = [
        index
        for index, place in enumerate(about.places)
        if question.device in (None, place.number) and question.rank in (None, place.rank)
    ]
    if about.places and not asked:
        listed = "; ".join(place.label for place in about.places[:16])
        raise WavesmithError(f"No device has that number and rank. The profile has: {listed}.")
    return gpu.device.isin(asked)


def _in_phase(gpu: pd.DataFrame, about: About, question: Question) -> pd.Series | bool:
    if not question.phase:
        return True
    found = {code: phases.of_range(about.names[code]) for code in gpu.step_name.unique().tolist()}
    if question.phase not in found.values():
        present = ", ".join(sorted(set(filter(None, found.values())))) or "no marked phases"
        raise WavesmithError(f"The profile has no {question.phase} step: it has {present}. Leave phase out.")
    return gpu.step_name.map(found) == question.phase


def _in_window(gpu: pd.DataFrame, question: Question) -> pd.Series | bool:
    if question.start_ms is None and question.end_ms is None:
        return True
    if gpu.start.isna().all():
        raise WavesmithError("The profile has no timestamps, so it has no time window. Leave start_ms and end_ms out.")
    start, end = _window(question)
    inside = (gpu.end > start) & (gpu.start < end)
    if start >= end or not inside.any():
        raise WavesmithError(f"No GPU work lies in that window. It runs from 0 to {gpu.end.max() / 1e6:.3f} ms.")
    return inside


def _window(question: Question) -> tuple[float, float]:
    return (question.start_ms or 0) * 1e6, math.inf if question.end_ms is None else question.end_ms * 1e6


def _cut(gpu: pd.DataFrame, wanted: pd.Series, question: Question) -> pd.DataFrame:
    start, end = _window(question)
    # An operator that is only partly inside would seem faster than it is.
    partial = gpu.operator[~wanted | (gpu.start < start) | (gpu.end > end)].unique()
    gpu = gpu[wanted].reset_index(drop=True)
    if gpu.empty:
        raise WavesmithError("No GPU work meets all of device, rank, phase and the window. Leave one out.")
    gpu["operator"] = gpu.operator.mask(gpu.operator.isin(partial), NONE)
    gpu["start"], gpu["end"] = gpu.start.clip(start, end), gpu.end.clip(start, end)
    gpu["duration"] = (gpu.end - gpu.start).fillna(gpu.duration)
    gpu["gap"] = np.nan_to_num(np.maximum(gpu.start - intervals.reached_before(gpu, gpu.segment), 0))
    return gpu
