"""Draws operands while earlier problems run, and keeps them for the same kernel's next compiler."""

import zlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from conformance.kernels.kernel import Kernel
from conformance.testgen.family import AnyFamily
from conformance.testgen.problem import Problem
from conformance.testgen.trial import Trial

# Of operands as the device holds them. With their references they take about ten times as much.
_MOST_BYTES = 8 << 20


class TrialStore:
    """Makes the trials of one kernel at a time, each from a seed that any process derives alike.

    Small ones are kept until another kernel comes, because the next case is usually the same kernel under the
    other compiler.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._owner: object = None
        self._trials, self._room = dict[Problem, Trial](), _MOST_BYTES
        self._ahead = dict[Problem, Future[Trial]]()
        # Problems that are sized by the device are large and come last, so they have a thread of their own.
        self._threads = {is_large: ThreadPoolExecutor(1) for is_large in (False, True)}

    def draw_ahead(self, family: AnyFamily, kernel: Kernel, problems: Iterable[Problem]) -> None:
        """Their trials take memory until `get` asks for them, or another kernel comes."""
        self._turn_to(kernel)
        for problem in problems:
            if problem not in self._trials and problem not in self._ahead:
                thread = self._threads[problem.is_sized_by_device or problem.needs_gpu]
                self._ahead[problem] = thread.submit(self._draw, family, kernel, problem)

    def get(self, family: AnyFamily, kernel: Kernel, problem: Problem) -> Trial:
        self._turn_to(kernel)
        if trial := self._trials.get(problem):
            return trial
        begun = self._ahead.pop(problem, None)
        trial = begun.result() if begun else self._draw(family, kernel, problem)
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
