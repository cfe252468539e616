"""Which host event encloses which, for millions of them without a Python loop."""

import numpy as np
import pandas as pd

from wavesmith.tools.trace.events import NONE, Array


class Nest:
    """Spans on threads. Methods take and return positions in `self.events`; `NONE` indexes a last, empty entry."""

    def __init__(self, spans: pd.DataFrame) -> None:
        thread, start, end = (spans[column].to_numpy() for column in ("thread", "start", "end"))
        order = np.lexsort((-end, start, thread))
        self.events = spans.iloc[order]
        self._thread = np.append(thread[order], NONE - 1)
        self.start, self.end = np.append(start[order], np.nan), np.append(end[order], np.inf)
        self._parent = self._parents()

    def column(self, name: str, positions: Array, absent: int = 0) -> Array:
        return np.asarray(np.append(self.events[name].to_numpy(), absent)[positions])

    def innermost(self, thread: Array, time: Array) -> Array:
        found = np.full(len(time), NONE)
        for one in np.unique(thread):
            first, last = (np.searchsorted(self._thread[:-1], one, side) for side in ("left", "right"))
            asked = (thread == one) & ~np.isnan(time)
            before = np.searchsorted(self.start[first:last], time[asked], "right")
            found[asked] = np.where(before > 0, first + before - 1, NONE)
        while len(ended := np.flatnonzero(self.end[found] < time)):
            found[ended] = self._parent[found[ended]]
        return found

    def covering(self, thread: Array, start: Array, end: Array) -> Array:
        """The innermost span that covers half of each interval. Any such span holds its midpoint."""
        found = self.innermost(thread, (start + end) / 2)
        while True:
            overlap = np.minimum(self.end[found], end) - np.maximum(self.start[found], start)
            if not len(brief := np.flatnonzero(overlap < (end - start) / 2)):
                return found
            found[brief] = self._parent[found[brief]]

    def nearest(self, wanted: Array) -> Array:
        """For each span, itself or the closest ancestor that is wanted."""
        wanted = np.append(wanted, True)
        return _followed(np.where(wanted, np.append(np.arange(len(wanted) - 1), NONE), self._parent))

    def outermost(self, wanted: Array) -> Array:
        nearest = self.nearest(wanted)
        above = nearest[self._parent[nearest]]
        return _followed(np.where(above == NONE, nearest, above))

    def _parents(self) -> Array:
        """The closest earlier span of the thread that ends no sooner, found by pointer jumping."""
        parent = np.arange(len(self._thread)) - 1
        parent[self._thread[parent] != self._thread] = NONE
        unsettled = np.arange(len(parent) - 1)
        while len(unsettled := unsettled[self.end[parent[unsettled]] < self.end[unsettled]]):
            parent[unsettled] = parent[parent[unsettled]]
        return parent


def _followed(pointers: Array) -> Array:
    while not np.array_equal(further := pointers[pointers], pointers):
        pointers = further
    return pointers
