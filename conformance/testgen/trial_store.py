"""Draws operands while earlier problems run, and keeps them for the same kernel's next compiler."""

import zlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from conformance.kernels.kernel import Kernel
from conformance.testgen.family import AnyFamily
from conformance.testgen.problem import Problem
from conformance.testgen.trial import Trial

# For trials that were not drawn ahead. It counts operands as the device holds them, and with their
# references they take about ten times as much.
_MOST_BYTES = 8 << 20
_THREADS_FOR_LARGE_ONES = 3


class TrialStore:
    """Makes the trials of one kernel at a time, each from a seed that any process derives alike.

    They are kept until another kernel comes, because the next case is usually the same kernel under the other
    compiler. Of those that are drawn on demand, such as a user's shapes, only small ones are.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._owner: object = None
        self._trials, self._room = dict[Problem, Trial](), _MOST_BYTES
        self._ahead = dict[Problem, Future[Trial]]()
        # Large problems come last and have threads of their own. NumPy lets those work side by side.
        self._threads = {False: ThreadPoolExecutor(1), True: ThreadPoolExecutor(_THREADS_FOR_LARGE_ONES)}

    def draw_ahead(self, family: AnyFamily, kernel: Kernel, problems: Iterable[Problem]) -> None:
        """Their trials take memory until another kernel comes."""
        self._turn_to(kernel)
        for problem in problems:
            if problem not in self._trials and problem not in self._ahead:
                thread = self._threads[problem.is_sized_by_device or problem.needs_gpu]
                self._ahead[problem] = thread.submit(self._draw, family, kernel, problem)

    def get(self, family: AnyFamily, kernel: Kernel, problem: Problem) -> Trial:
        self._turn_to(kernel)
        if trial := self._trials.get(problem):
            return trial
        if begun := self._ahead.get(problem):
            return begun.result()
        trial = self._draw(family, kernel, problem)
        if (size := sum(buffer.lines.size for buffer in trial.buffers.values())) <= self._room:
            self._trials[problem] = trial
            self._room -= size
        return trial

    def _turn_to(self, kernel: Kernel) -> None:
        if kernel != self._owner:
            for unwanted in self._ahead.values():
                unwanted.cancel()
            self._owner, self._trials, self._ahead, self._room = kernel, {}, {}, _MOST_BYTES

    def _draw(self, family: AnyFamily, kernel: Kernel, problem: Problem) -> Trial:
        # Without the compiler, so that each sees the same data in any process.
        labels = (zlib.crc32(text.encode()) for text in (kernel.name, problem.purpose))
        return family.trial(kernel, problem, np.random.default_rng([self._seed, *labels]))
