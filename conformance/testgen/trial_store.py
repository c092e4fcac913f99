"""Draws a problem's operands, and keeps them for the same kernel's next compiler."""

import zlib

import numpy as np

from conformance.kernels.kernel import Kernel
from conformance.testgen.families import prepare
from conformance.testgen.trial import Problem, Trial

# Of operands as the device holds them. With their references they take about ten times as much.
_MOST_BYTES = 8 << 20


class TrialStore:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._owner: object = None
        self._trials, self._room = dict[Problem, Trial](), _MOST_BYTES

    def get(self, kernel: Kernel, problem: Problem, has_gpu: bool) -> Trial:
        if kernel != self._owner:
            self._owner, self._trials, self._room = kernel, {}, _MOST_BYTES
        if trial := self._trials.get(problem):
            return trial
        # Without the compiler, so that each sees the same data in any process.
        labels = (zlib.crc32(text.encode()) for text in (kernel.name, problem.purpose))
        trial = prepare(kernel, problem, np.random.default_rng([self._seed, *labels]), has_gpu)
        if (size := sum(buffer.lines.size for buffer in trial.buffers.values())) <= self._room:
            self._trials[problem] = trial
            self._room -= size
        return trial
