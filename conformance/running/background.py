"""Builds a selection while its first cases already run."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait

from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.toolchain.processes import ProcessGroup

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_END = 3


class BackgroundBuild:
    """A thread that builds the cases, roughly in their order. Any number of threads may wait for some.

    Under xdist each worker has one. The first builds on all cores, and the others wait for its lock, so one
    of them goes on if that worker ends.
    """

    def __init__(self, cases: Sequence[Case], environment: Environment) -> None:
        self._environment, self._ending = environment, Future[None]()
        self._processes = ProcessGroup(environment.settings.compile_timeout)
        threading.Thread(target=self._build, args=[cases], daemon=True).start()

    def wait_for(self, *cases: Case) -> Case:
        """Returns one of them, as soon as running it would start no compile that is planned here."""
        while not self._ending.done():
            if self._processes.is_cancelled:
                raise CancelledError
            if built := next(filter(self._environment.is_built, cases), None):
                return built
            wait([self._ending], _SECONDS_BETWEEN_LOOKS)
        self.finish()
        return cases[0]

    def finish(self) -> None:
        self._ending.result()

    def cancel(self) -> None:
        self._processes.cancel()
        # Compiles end at once, and remove their files. A long look through the cache leaves none.
        wait([self._ending], _SECONDS_TO_END)

    def _build(self, cases: Sequence[Case]) -> None:
        try:
            self._environment.build_ahead(cases, self._processes)
        except BaseException as error:
            self._ending.set_exception(error)
        else:
            self._ending.set_result(None)
