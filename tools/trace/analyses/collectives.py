"""Collectives: their bandwidth and, across ranks, skew and the straggler."""

import math
import re

import numpy as np
import pandas as pd

from wavesmith.tools.trace import tensors
from wavesmith.tools.trace.analyses.figures import known, microseconds, ratio
from wavesmith.tools.trace.events import NONE, Array
from wavesmith.tools.trace.results import CollectiveRow
from wavesmith.tools.trace.scope import Scope

_KINDS = (
    "all_reduce",
    "reduce_scatter",
    "all_gather",
    "all_to_all",
    "broadcast",
    "send_recv",
    "barrier",
    "send",
    "recv",
)
_SAME_SEQUENCE = 0.9


def of(scope: Scope) -> tuple[list[CollectiveRow], dict[int, float]]:
    """Also, for each device, how long the others waited for it."""
    work = scope.gpu[(scope.gpu.category == "communication") & scope.gpu.duration.notna()]
    if work.empty:
        return [], {}
    keys = ["name", "detail", "collective_name", "collective_detail", "device"]
    distinct = work[keys].drop_duplicates()
    described = pd.DataFrame([_describe(scope, *row) for row in distinct.itertuples(index=False)], distinct.index)
    work = work.merge(distinct.join(described), on=keys)
    work = work.assign(match=_matches(work))
    together = work[work.match != NONE].groupby("match").duration
    # The last rank to arrive waits for nobody, so its time is the transfer's. That needs no common clock.
    work["transfer"] = together.transform("min").reindex(work.index).fillna(work.duration)
    work["skew"] = together.transform("max") - work.transfer
    work["late"] = work.index.isin(together.idxmin())
    late = work[work.late]
    waited_for = (
        dict.fromkeys(work.device[work.match != NONE].tolist(), 0.0) | late["skew"].groupby(late.device).sum().to_dict()
    )
    messages = work.groupby(["collective", "bytes", "group_size"], dropna=False)
    rows = [_row(scope, name, size, ranks, own) for (name, size, ranks), own in messages]
    return sorted(rows, key=lambda row: -row.total_us), waited_for


def _describe(scope: Scope, kernel: int, own: int, marker: int, recorded: int, device: int) -> dict[str, object]:
    about = scope.about
    details = [about.details[own], about.details[recorded]]
    detail = next((one for one in details if one.collective), details[1])
    said = re.sub(r"[^a-z]", "", f"{detail.collective or ''} {about.names[marker]} {about.names[kernel]}".lower())
    said = said.replace("crossdevicereduce", "allreduce")
    places = {kind: place for kind in _KINDS if (place := said.find(kind.replace("_", ""))) >= 0}
    kind = min(places, key=places.__getitem__, default=detail.collective or scope.short(kernel))
    given = tensors.arguments(detail)
    # A marker shows the input, which for a gather is not the whole message.
    size = detail.bytes or (given[0].bytes if given and given[0].shape and kind != "all_gather" else math.nan)
    return {"collective": kind, "bytes": size, "group_size": detail.group_size or math.nan, "group": detail.group or ""}


def _matches(work: pd.DataFrame) -> Array:
    """Numbers the kernels that are one collective on several devices: they overlap, and end closest together."""
    match = np.full(len(work), NONE)
    for _, same in work.dropna(subset="end").groupby(["name", "group"]):
        first, *others = (own.sort_values("end") for _, own in same.groupby("device"))
        for other in others:
            other = _on_clock_of(first, other)
            mine, theirs = (
                _nearest(first.end.to_numpy(), other.end.to_numpy()),
                _nearest(other.end.to_numpy(), first.end.to_numpy()),
            )
            paired = (theirs[mine] == np.arange(len(other))) & _overlap(first.iloc[mine], other)
            match[other.index[paired]] = match[first.index[mine[paired]]] = first.index[mine[paired]]
    return match


def _on_clock_of(first: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Hosts' clocks differ by more than a short collective lasts. Equal sequences show by how much."""
    if len(first) != len(other) or len(first) < 2:
        return other
    offset = np.median(first.end.to_numpy() - other.end.to_numpy())
    shifted = other.assign(start=other.start + offset, end=other.end + offset)
    return shifted if _overlap(first, shifted).mean() >= _SAME_SEQUENCE else other


def _overlap(one: pd.DataFrame, other: pd.DataFrame) -> Array:
    return np.asarray((one.start.to_numpy() < other.end.to_numpy()) & (other.start.to_numpy() < one.end.to_numpy()))


def _nearest(ordered: Array, values: Array) -> Array:
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)


def _row(scope: Scope, name: str, size: float, ranks: float, work: pd.DataFrame) -> CollectiveRow:
    late, transfer = work[work.late], (work.transfer / work.calls).median()
    # The share of the message that crosses each link, as nccl-tests defines bus bandwidth.
    factor = {"all_reduce": 2, "reduce_scatter": 1, "all_gather": 1, "all_to_all": 1}.get(name)
    return CollectiveRow(
        name=name,
        bytes=known(size),
        group_size=None if math.isnan(ranks) else int(ranks),
        count=int(work.calls.sum()),
        total_us=microseconds(work.duration.sum()),
        algorithm_gbs=ratio(size, transfer),
        bus_gbs=ratio(size * (factor * (ranks - 1) / ranks if factor else 1), transfer),
        matched=int(work.match[work.match != NONE].nunique()) or None,
        mean_skew_us=known(microseconds(work["skew"].mean())),
        straggler=scope.place(late["skew"].groupby(late.device).sum().idxmax()) if late["skew"].sum() else None,
    )
