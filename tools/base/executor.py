"""Run independent pieces of one call side by side."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

from wavesmith.tools.base import call

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_cores = threading.BoundedSemaphore(core_count())


@contextmanager
def core() -> Iterator[None]:
    """Hold one core, so that concurrent calls together start no more compilers than the machine can run."""
    while not _cores.acquire(timeout=0.05):
        call.check_cancelled()
    try:
        yield
    finally:
        _cores.release()


def map_parallel(work: Callable[[Item], Outcome], items: Sequence[Item], *, label: str) -> list[Outcome]:
    """`work` on each item, in order, with progress. The first failure is raised and drops what has not started."""
    call.report(label, 0, len(items))
    if len(items) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(max_workers=core_count())
    try:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            call.report(label, done, len(items))
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
