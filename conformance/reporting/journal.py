"""A JUnit file that is whole at every moment of a run, and says until the end that the run is not."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from conformance.reporting.junit import FORMAT, RUN_PROPERTY_PREFIX, UNFINISHED

_CLOSING = b"</testsuite></testsuites>\n"
# An error, so that readers other than ours do not take the file for green either.
_ENDING = (
    f'<testcase classname="conformance" name="{UNFINISHED}">'
    '<error message="the run has not finished">the run has not finished</error>'
    "</testcase>"
).encode() + _CLOSING


class Journal:
    """Stands at the path of `--junitxml` until pytest's own file replaces it.

    pytest writes only at the end, which a killed run never reaches. Here each result is one write, over the
    closing tags and with them. If a kill cuts that write short, the reader still gets the results before it.
    """

    def __init__(self, path: Path, run_properties: Mapping[str, str], cases: Mapping[str, bytes]) -> None:
        """Replaces whatever is at `path`. `cases` has the XML of earlier results by their names."""
        self.path, self._began = path, datetime.now().astimezone().isoformat()
        self._run_properties = {"format": str(FORMAT), **run_properties}
        self._earlier, self._added = dict(cases), list[bytes]()
        self._end: int | None = None
        """Where the closing tags start, if the file has all that it should."""
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._rewrite()
        except OSError:
            # Even on a full disk, an earlier run's file must not stand for this one.
            if not cases:
                with suppress(OSError):
                    os.truncate(path, 0)
            raise

    @property
    def draft(self) -> Path:
        """Where to write a file that is then to take the journal's place."""
        is_writable = os.access(self.path.parent, os.W_OK)
        return self.path.with_name(f".{self.path.name}.draft") if is_writable else self.path

    def adopt_draft(self) -> None:
        shutil.move(self.draft, self.path)

    def discard_draft(self) -> None:
        if self.draft != self.path:
            self.draft.unlink(missing_ok=True)

    def describe(self, run_properties: Mapping[str, str]) -> None:
        """A fact keeps its first value, although another worker may give another."""
        if run_properties.keys() - self._run_properties.keys():
            self._run_properties, self._end = {**run_properties, **self._run_properties}, None

    def add(self, case: ElementTree.Element) -> None:
        """It replaces an earlier run's result of its name. After an OSError, the next call catches up."""
        end, self._end = None if self._earlier.pop(case.get("name", ""), None) else self._end, None
        self._added.append(text := ElementTree.tostring(case))
        if end is None:
            self._rewrite()
            return
        with self.path.open("r+b") as file:
            file.seek(end)
            file.write(text + _ENDING)
        self._end = end + len(text)

    def finish(self, run_properties: Mapping[str, str]) -> None:
        """Makes it the file of a run that reached its end, where pytest writes none."""
        self._run_properties |= run_properties
        self._rewrite(_CLOSING)

    def _rewrite(self, ending: bytes = _ENDING) -> None:
        run_properties = "".join(
            f"<property name={quoteattr(RUN_PROPERTY_PREFIX + name)} value={quoteattr(value)}/>"
            for name, value in self._run_properties.items()
        )
        suite = f'<testsuite name="pytest" timestamp="{self._began}">'
        start = f'<?xml version="1.0" encoding="utf-8"?><testsuites>{suite}'
        head = f"{start}<properties>{run_properties}</properties>".encode()
        content = b"".join([head, *self._earlier.values(), *self._added])
        try:
            self.draft.write_bytes(content + ending)
            self.adopt_draft()
        finally:
            self.discard_draft()
        self._end = len(content)
