"""Keeps all cores at work: cases run while later ones are built, and without xdist several run at once."""

import gc
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import pytest
from threadpoolctl import threadpool_limits

from conformance.allocator import keep_freed_memory
from conformance.plugin.collection import CaseItem
from conformance.plugin.progress import Listener
from conformance.runners.crew import Crew
from conformance.running.background import BackgroundBuild
from conformance.running.environment import Environment

_BLACKWELL = 100


def wait_for_a_build(item: pytest.Item) -> int:
    """A key that puts the cases first whose kernels build in seconds, so that results come early."""
    if not isinstance(item, CaseItem) or item.case.kernel.api == 2:
        return 0
    return 1 + (item.case.kernel.arch >= _BLACKWELL)


class Overlap:
    """The hooks around pytest's loop over the tests. It still reports them one by one, and in order."""

    def __init__(self, config: pytest.Config, environment: Environment, progress: Listener) -> None:
        self._config, self._environment, self._progress = config, environment, progress
        self._at_work: tuple[BackgroundBuild, Crew] | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        option, environment = self._config.option, self._environment
        items = [item for item in session.items if isinstance(item, CaseItem) and not item.earlier_result]
        will_abort = session.testsfailed and not option.continue_on_collection_errors
        if not items or will_abort or option.collectonly:
            environment.close()
            return (yield)
        environment.warm_up()
        keep_freed_memory()
        # Modules and items live to the end, and the collector would walk them again and again.
        gc.freeze()
        # The references are small, and BLAS threads in every worker would only fight for the cores.
        with threadpool_limits(1):
            # A quick check builds round by round.
            if environment.settings.changed_from:
                return (yield)
            with self._working_ahead(session, items):
                return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Waits here, so that the wait counts for no test's time or timeout."""
        if self._at_work:
            build, crew = self._at_work
            if not isinstance(item, CaseItem):
                # It may change the folder or the variables with which compilers start.
                build.finish()
            elif not item.earlier_result:
                build.wait_for(item.case)
                item.ran_ahead = crew.result_of(item.case)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """A case that a runner had gets the times of that run. If a plugin repeats it, it runs here."""
        if isinstance(item, CaseItem) and item.ran_ahead and call.when == "call":
            (outcome, _), item.ran_ahead = item.ran_ahead, None
            call.start, call.stop = outcome.began, outcome.began + outcome.seconds
            call.duration = outcome.seconds

    @contextmanager
    def _working_ahead(self, session: pytest.Session, items: Sequence[CaseItem]) -> Iterator[None]:
        option, environment = self._config.option, self._environment
        is_worker = hasattr(self._config, "workerinput")
        # Whoever gives -n has said how many processes to use, and a debugger needs the case in this one.
        is_alone = is_worker or getattr(option, "numprocesses", None) is not None or option.usepdb
        unskipped = [item.case for item in items if not item.get_closest_marker("skip")]
        crew = Crew([] if is_alone else unskipped, environment, len(os.sched_getaffinity(0)))
        has_others = any(not isinstance(item, CaseItem) for item in session.items)
        self._progress.begin(len(session.items), has_others, crew.size)
        environment.builder.watch = self._progress.note_build
        build = BackgroundBuild([item.case for item in items], environment)
        try:
            crew.start(build)
            self._at_work = build, crew
            yield
            if is_worker and not option.maxfail:
                # The other workers may still be waiting for what this one builds.
                build.finish()
        finally:
            self._at_work = None
            build.cancel()
            crew.close()
