"""Arithmetic on sets of time intervals."""

import numpy as np
import pandas as pd

from wavesmith.tools.trace.events import Array


def union(spans: pd.DataFrame) -> float:
    """The time that at least one span covers."""
    timed = spans[["start", "end"]].dropna()
    order = np.argsort(timed.start.to_numpy(), kind="stable")
    start, end = timed.start.to_numpy()[order], timed.end.to_numpy()[order]
    reached = np.maximum.accumulate(np.append(-np.inf, end))[:-1]
    return float(np.maximum(end - np.maximum(start, reached), 0).sum())


def reached_before(spans: pd.DataFrame, group: pd.Series) -> Array:
    """For spans sorted by start, the latest end among the earlier ones of the same group; NaN for its first."""
    return np.asarray(spans.end.groupby(group).cummax().groupby(group).shift())


def new_time(spans: pd.DataFrame, group: pd.Series) -> Array:
    """What each span adds to its group's union. One with no timestamp adds its duration."""
    added = np.maximum(spans.end.to_numpy() - np.fmax(spans.start.to_numpy(), reached_before(spans, group)), 0)
    return np.asarray(np.where(np.isnan(added), spans.duration.to_numpy(), added))


def runs(*keys: Array) -> Array:
    """Numbers the stretches of rows within which no key changes."""
    changes = np.zeros(len(keys[0]), bool)
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.cumsum(changes)
