"""Graph replays, broken into their kernels."""

import numpy as np
import pandas as pd

from wavesmith.tools.trace.analyses.figures import known, microseconds
from wavesmith.tools.trace.events import NONE
from wavesmith.tools.trace.results import GraphRow
from wavesmith.tools.trace.scope import Scope


def of(scope: Scope) -> list[GraphRow]:
    """Replays of the same kernels are one graph. Graphs are numbered from 1, by time."""
    work = scope.gpu[scope.gpu.replay != NONE]
    # A sum of hashes, because parallel branches run in any order.
    work = work.assign(mark=(pd.util.hash_array(work.name.to_numpy()) >> np.uint64(32)).astype(np.int64))
    replays = work.groupby("replay").agg(
        mark=("mark", "sum"), kernels=("mark", "size"), start=("start", "min"), end=("end", "max")
    )
    replays["span"] = replays.end - replays.start
    graphs = replays.groupby("mark").agg(replays=("span", "size"), kernels=("kernels", "first"), span=("span", "mean"))
    graphs = graphs.iloc[np.argsort(-(graphs.replays * graphs.span).to_numpy(), kind="stable")]
    facts = {row.Index: (number, row) for number, row in enumerate(graphs.itertuples(), start=1)}
    sums = work.groupby([work.replay.map(replays.mark), "name"]).duration.agg(["size", "sum"])
    return [
        GraphRow(
            graph=facts[mark][0],
            replays=facts[mark][1].replays,
            kernels_per_replay=facts[mark][1].kernels,
            replay_us=known(microseconds(facts[mark][1].span)),
            name=scope.short(kernel),
            count=count,
            total_us=microseconds(time),
        )
        for (mark, kernel), count, time in sums.sort_values("sum", ascending=False, kind="stable").itertuples()
    ]
