"""Why a device was idle before each piece of work, and what the host was doing meanwhile."""

import enum
import re

import numpy as np
import pandas as pd

from wavesmith.tools.trace import intervals
from wavesmith.tools.trace.events import NONE, Array, Kind
from wavesmith.tools.trace.linking import Host
from wavesmith.tools.trace.nesting import Nest

LONG_GAP = 100_000
"""Nanoseconds. A shorter wait for the host is the ordinary cost of launching."""
_LAUNCH_LATENCY = 5_000
BLOCKING = re.compile(r"(?:hip|cuda|cu)(?:\w+Synchronize|Memcpy(?!\w*Async)\w*|Free|HostFree|FreeHost)(?:_\w+)?")


class Cause(enum.IntEnum):
    UNKNOWN = 0
    """The launch is not in the trace."""
    QUEUED = 1
    """Launched in time: the device was dispatching, or waiting for another."""
    LAUNCH = 2
    SYNC = 3
    HOST = 4


def explain(gpu: pd.DataFrame, host: Host) -> None:
    """Adds gap, cause, blocker, doing and doing_in to work that is sorted by device and start."""
    start, launch_start = gpu.start.to_numpy(), gpu.launch_start.to_numpy()
    idle_from = intervals.reached_before(gpu, gpu.device)
    gap = np.nan_to_num(np.maximum(start - idle_from, 0))
    # A blocking copy's call lasts until the copy is done, and a graph's until much of it has run.
    issued = np.where(gpu.kind == Kind.KERNEL, np.minimum(gpu.launch_end, start), launch_start)
    follows_in_graph = (gpu.replay != NONE) & gpu.duplicated(["device", "replay"])
    late = (issued + _LAUNCH_LATENCY > idle_from) & ~follows_in_graph.to_numpy() & (gap > 0)
    blocker = _blockers(gpu, host, idle_from, late)
    gpu["gap"], gpu["blocker"] = gap, blocker
    gpu["cause"] = np.select(
        [late & (blocker > 0), late & (gap >= LONG_GAP), late, ~np.isnan(launch_start) | follows_in_graph],
        [Cause.SYNC, Cause.HOST, Cause.LAUNCH, Cause.QUEUED],
        Cause.UNKNOWN,
    ).astype(np.int8)

    doing, doing_in = np.zeros((2, len(gpu)), np.int64)
    asked = np.flatnonzero(late | ((gap >= LONG_GAP) & np.isnan(launch_start)))
    calls = Nest(host.calls)
    # Where the launching thread did nothing, as autograd's does between passes, the main thread is the cause.
    for thread in (gpu.thread.to_numpy(), _main_threads(gpu, host)):
        span = thread[asked], idle_from[asked], start[asked]
        call, operator, frame = (nest.covering(*span) for nest in (calls, host.operators, host.python))
        doing_in[asked] = host.python.column("name", host.user_code[frame])
        inner_frame = ~(host.operators.start[operator] >= host.python.start[frame]) & (frame != NONE)
        named = np.where(inner_frame, host.python.column("name", frame), host.operators.column("name", operator))
        doing[asked] = np.where(call != NONE, calls.column("name", call), named)
        asked = asked[doing[asked] == 0]
    gpu["doing"], gpu["doing_in"] = doing, doing_in


def _blockers(gpu: pd.DataFrame, host: Host, idle_from: Array, late: Array) -> Array:
    """The call that kept the host waiting until the device ran dry."""
    blocking = host.calls[host.named(host.calls, BLOCKING.fullmatch)]
    found = np.zeros(len(gpu), np.int64)
    for process, calls in blocking.sort_values("start").groupby("process"):
        asked = np.flatnonzero(late & (gpu.process == process))
        last = np.searchsorted(calls.start.to_numpy(), idle_from[asked], "right") - 1
        held = (last >= 0) & (calls.end.to_numpy()[last] + _LAUNCH_LATENCY >= idle_from[asked])
        found[asked] = np.where(held, calls.name.to_numpy()[last], 0)
    return found


def _main_threads(gpu: pd.DataFrame, host: Host) -> Array:
    spans = host.operators.events if len(host.operators.events) else host.calls
    busy = spans.groupby(["process", "thread"]).duration.sum().sort_values()
    return np.asarray(gpu.process.map(dict(busy.index.tolist())).fillna(NONE), np.int64)
