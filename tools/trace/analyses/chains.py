"""Runs of memory-bound kernels that one fused kernel could replace."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wavesmith.tools.trace import intervals
from wavesmith.tools.trace.scope import Scope
from wavesmith.tools.trace.waits import Cause
from wavesmith.tools.trace.work import MATRIX_CATEGORIES, category

_FUSABLE = ("elementwise", "reduction", "norm", "layout", "fill")
_MOST_CHAINS = 20
_WRAPPER = re.compile(r"\w*elementwise_kernel\w*<(\w+).*")


@dataclass(frozen=True)
class Chain:
    members: list[str]
    count: int
    time: float
    saving: float
    source: str | None


def find(scope: Scope) -> list[Chain]:
    """Neighbours on a stream, with no wait for the host between them. Equal sequences are one chain."""
    columns = ["name", "duration", "lane", "segment", "category", "cause", "operator_name", "source"]
    work = scope.timed[columns].sort_values(["segment", "lane"], kind="stable")
    # A library's GEMM may clear its workspace first, and nobody can fuse with that.
    operators = work.operator_name.unique().tolist()
    closed = [code for code in operators if category(scope.about.names[code]) in MATRIX_CATEGORIES]
    is_workspace = (work.category == "fill") & work.operator_name.isin(closed)
    fusable = (work.category.isin(_FUSABLE) & ~is_workspace).to_numpy()
    synchronised = np.cumsum(work.cause.isin((Cause.SYNC, Cause.HOST)).to_numpy())
    work = work.assign(chain=intervals.runs(fusable, work.lane.to_numpy(), work.segment.to_numpy(), synchronised))[
        fusable
    ]
    position = work.groupby("chain").cumcount().to_numpy()
    work["mark"] = (pd.util.hash_array(work.name.to_numpy(np.int64) << 24 ^ position) >> np.uint64(32)).astype(np.int64)
    chains = work.groupby("chain").agg(
        mark=("mark", "sum"),
        length=("mark", "size"),
        time=("duration", "sum"),
        head=("duration", "first"),
        tail=("duration", "last"),
        linked=("operator_name", "min"),
    )
    # Fused, the chain still reads what its first kernel reads, and writes what its last one writes.
    chains = chains[chains.length > 1].assign(saving=chains.time - (chains["head"] + chains["tail"]) / 2).dropna()
    kinds = (
        chains.sort_values("linked")
        .reset_index()
        .groupby("mark")
        .agg(example=("chain", "last"), repeats=("chain", "size"), time=("time", "sum"), saving=("saving", "sum"))
    )
    found = []
    for row in kinds.nlargest(_MOST_CHAINS, "saving").itertuples():
        example = work[work.chain == row.example]
        members = [_member(scope, *pair) for pair in zip(example.operator_name, example.name, strict=True)]
        found.append(Chain(members, row.repeats, row.time, row.saving, scope.source(example.source.mode().iloc[0])))
    return found


def _member(scope: Scope, operator: int, kernel: int) -> str:
    name = scope.about.names[operator]
    return name.removeprefix("aten::") if "::" in name else _WRAPPER.sub(r"\1", scope.short(kernel))
