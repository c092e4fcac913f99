"""Two ways to show a run's progress: a bar on a terminal, and plain lines for a log."""

import os
import time
from contextlib import suppress
from typing import Protocol, TextIO

from conformance.plugin.tally import Status

_SECONDS_BETWEEN_LINES = 15


class Display(Protocol):
    def say(self, text: str, is_bad: bool = False) -> None:
        """For lines that stay."""

    @property
    def is_due(self) -> bool:
        """Whether it is time to `show` again."""

    def show(self, status: Status) -> None: ...

    def close(self) -> None: ...


def open_display(stream: TextIO) -> Display:
    # Some CI systems give a job a terminal, and keep every frame of it in the log.
    is_watched = stream.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
    return _Bar(stream) if is_watched else PlainLines(stream)


class PlainLines:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._last_shown = stream, time.monotonic()

    def say(self, text: str, is_bad: bool = False) -> None:
        # The log may lie on the disk that is full.
        with suppress(OSError):
            print(text, file=self._stream, flush=True)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_shown >= _SECONDS_BETWEEN_LINES

    def show(self, status: Status) -> None:
        self._last_shown = time.monotonic()
        self.say(f"conformance: {status}")

    def close(self) -> None:
        """Its lines stay."""


class _Bar:
    is_due = True

    def __init__(self, stream: TextIO) -> None:
        # Imported here, because a log has no use for it.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        self._progress = Progress(
            BarColumn(None),
            TextColumn("{task.description}"),
            console=Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            expand=True,
        )
        self._task = self._progress.add_task("", total=1)

    def say(self, text: str, is_bad: bool = False) -> None:
        self._progress.console.print(text, style="red" if is_bad else None)

    def show(self, status: Status) -> None:
        self._progress.update(self._task, completed=status.share, description=str(status))
        self._progress.start()
        self._progress.refresh()

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
