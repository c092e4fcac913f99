"""Spreads work on cases over all cores, outside pytest's workers."""

import ctypes
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from conformance.verdict import MachineTrouble

Item = TypeVar("Item")
Result = TypeVar("Result")

_SIGNAL_AT_PARENTS_DEATH = 1
_inherited: list[Callable[[int], Any]] = []


def in_forks(
    work: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yields each item with its result, as they finish.

    Forks inherit the items, which may hold a user's functions and so could not be sent. They must not call
    the CUDA driver themselves. Each keeps to one core, so that its builds are not divided for all of them.
    """
    if not items:
        return
    context, cores = multiprocessing.get_context("fork"), sorted(os.sched_getaffinity(0))
    count, free_cores = min(len(items), len(cores), most or len(cores)), context.SimpleQueue()
    for index in range(count):
        free_cores.put(cores[index::count])
    others = multiprocessing.active_children()
    pool = ProcessPoolExecutor(count, context, _start, (lambda index: work(items[index]), free_cores.get))
    try:
        with warnings.catch_warnings():
            # Python warns of any fork beside other threads. Ours are idle here.
            warnings.simplefilter("ignore", DeprecationWarning)
            futures = {pool.submit(_work, index): item for index, item in enumerate(items)}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except BrokenProcessPool:
        raise MachineTrouble("a worker was killed, from outside or for lack of memory") from None
    finally:
        for process in set(multiprocessing.active_children()).difference(others):
            process.kill()
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any], take_cores: Callable[[], list[int]]) -> None:
    ctypes.CDLL(None).prctl(_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.sched_setaffinity(0, take_cores())
    threadpool_limits(1)
    _inherited[:] = [work]


def _work(index: int) -> Any:
    return _inherited[0](index)
