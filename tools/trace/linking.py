"""Trace each piece of GPU work back to the call, operator, step and line of Python that launched it."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from wavesmith.tools.trace import phases, work
from wavesmith.tools.trace.events import NONE, Array, Kind, Pools
from wavesmith.tools.trace.nesting import Nest

_USER_CODE = re.compile(
    r"(?!(?:.*/)?(?:torch|triton|aiter|threading|contextlib|runpy|functools)[/.]|/tmp/torchinductor).*\.py\(\d+\)"
)
_COMMUNICATION = re.compile(r"record_param_comms|[nr]ccl:\w+")
_FEWEST_IN_A_GRAPH = 8
_AGREEMENT = 0.9


class Host:
    """The host's side of a run."""

    def __init__(self, events: pd.DataFrame, pools: Pools) -> None:
        self.names = list(pools.names)
        timed = events[(events.kind > Kind.FILL) & events.end.notna()]
        self.calls = timed[timed.kind == Kind.API]
        self.operators = Nest(timed[timed.kind.isin((Kind.OPERATOR, Kind.RANGE))])
        self.python = Nest(timed[timed.kind == Kind.PYTHON])
        self.user_code = self.python.nearest(self.named(self.python.events, _USER_CODE.match))

    def named(self, events: pd.DataFrame, test: Callable[[str], object]) -> Array:
        passes = np.zeros(len(self.names), bool)
        codes = events.name.unique()
        passes[codes] = [bool(test(self.names[code])) for code in codes.tolist()]
        return np.asarray(passes[events.name.to_numpy()])


def link(gpu: pd.DataFrame, events: pd.DataFrame, host: Host, pools: Pools) -> None:
    """Adds the columns that `profile.Profile` describes. Work with no launch stays, unlinked."""
    _link_launches(gpu, host)
    _link_operators(gpu, host, pools)
    _link_steps(gpu, events[events.kind == Kind.RANGE], host)
    frame = host.python.innermost(gpu.thread.to_numpy(), gpu.launch_start.to_numpy())
    gpu["source"] = host.python.column("name", host.user_code[frame])


def _link_launches(gpu: pd.DataFrame, host: Host) -> None:
    keys = ["process", "correlation"]
    calls = host.calls[host.calls.correlation != NONE].drop_duplicates(keys)
    launches = gpu[keys].merge(calls[[*keys, "start", "end", "thread", "name"]], on=keys, how="left")
    gpu["launch_start"], gpu["launch_end"] = launches.start.to_numpy(), launches.end.to_numpy()
    gpu["thread"] = launches.thread.fillna(NONE).to_numpy(np.int64)
    launches["name"] = launches.name.fillna(0).astype(np.int32)
    shared = gpu.groupby(keys)
    # Without the API trace, only a graph gives many kernels one correlation id.
    many = (shared.name.transform("size") >= _FEWEST_IN_A_GRAPH) & (gpu.correlation > 0) & gpu.launch_start.isna()
    replayed = host.named(launches, lambda name: "GraphLaunch" in name) | many.to_numpy()
    gpu["replay"] = np.where(replayed, shared.ngroup(), NONE)


def _link_operators(gpu: pd.DataFrame, host: Host, pools: Pools) -> None:
    nest = host.operators
    is_operator = (nest.events.kind == Kind.OPERATOR).to_numpy()
    inner = nest.innermost(gpu.thread.to_numpy(), gpu.launch_start.to_numpy())
    inner = _by_external_id(gpu, nest, inner)
    # A convolution's transposes, or a GEMM's bias copy, are part of its cost.
    whole = host.named(nest.events, _owns_its_children)
    outer = nest.outermost(whole & is_operator)[inner]
    operator = np.where(outer != NONE, outer, nest.nearest(is_operator)[inner])
    operator[gpu.replay.to_numpy() != NONE] = NONE
    details = list(pools.details)
    # A summed log gives each kernel's FLOPs itself.
    own = (operator == NONE) & np.array([bool(detail.flops) for detail in details])[gpu.detail.to_numpy()]
    gpu["operator"] = np.where(own, len(is_operator) + np.arange(len(gpu)), operator)
    gpu["operator_name"] = np.where(own, gpu.name, nest.column("name", operator))
    gpu["operator_detail"] = np.where(own, gpu.detail, nest.column("detail", operator))
    collective = nest.nearest(host.named(nest.events, _COMMUNICATION.fullmatch))[inner]
    gpu["collective_name"], gpu["collective_detail"] = (nest.column(one, collective) for one in ("name", "detail"))


def _owns_its_children(operator: str) -> bool:
    if not operator.startswith("aten::") or operator in work.WRAPPERS:
        return False
    return work.category(operator) in (*work.MATRIX_CATEGORIES, "norm")


def _by_external_id(gpu: pd.DataFrame, nest: Nest, inner: Array) -> Array:
    """For work whose launch is missing. In older traces that id means something else, so it is checked first."""
    known = pd.Series(np.arange(len(nest.events)), nest.events.external.to_numpy())
    known = known[(known.index > 0) & ~known.index.duplicated()]
    claimed = known.reindex(gpu.external.to_numpy(), fill_value=NONE).to_numpy()
    is_operator = nest.column("kind", inner) == Kind.OPERATOR
    if is_operator.any() and np.mean(claimed[is_operator] == inner[is_operator]) < _AGREEMENT:
        return inner
    return np.where(gpu.launch_start.isna() & (nest.start[claimed] <= gpu.start), claimed, inner)


def _link_steps(gpu: pd.DataFrame, ranges: pd.DataFrame, host: Host) -> None:
    """By time within the process, because a backward pass is launched from another thread."""
    gpu["step"], gpu["step_name"] = NONE, 0
    for test in (phases.is_step, phases.of_range):
        marked = ranges[host.named(ranges, test)]
        nest = Nest(marked.assign(thread=marked.process).dropna(subset="end"))
        inner = nest.innermost(gpu.process.to_numpy(), gpu.launch_start.to_numpy())
        outer = nest.outermost(np.ones(len(nest.events), bool))[inner]
        found = outer != NONE
        gpu.loc[found, "step"] = nest.events.index.to_numpy()[outer[found]]
        gpu.loc[found, "step_name"] = nest.column("name", outer[found]).astype(np.int64)
    # A log with no times ties its rows to their step by id.
    untimed = ranges[ranges.start.isna() & (ranges.external != NONE)].drop_duplicates("external")
    if len(untimed):
        names = untimed.set_index("external").name.reindex(gpu.external.to_numpy(), fill_value=0).to_numpy()
        gpu["step"], gpu["step_name"] = np.where(names > 0, gpu.external, NONE), names
