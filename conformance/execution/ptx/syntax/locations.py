"""Where the instructions of a module that was built with `-lineinfo` come from."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.MULTILINE)
_FUNCTION = re.compile(r"[.\w ]*?\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_LOC = re.compile(r"\s*\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
_INSTRUCTION = re.compile(r"[\s{]*[@a-z]")
_NAME = re.compile(r"[\w$]+")


class SourceLine(NamedTuple):
    file: str
    number: int


Chain = tuple[SourceLine, ...]
"""An instruction's own line, and then each call that it was inlined through, up to the kernel."""


class Locations:
    """Reads all `.loc` directives of a module.

    Each names one line, and the place of the call that it was inlined at. That place had a `.loc` of its own
    before, which leads on to the next call.
    """

    def __init__(self, module: str) -> None:
        files = dict(_FILE.findall(module))
        self._chains: dict[int, Chain] = {}
        self._bodies: dict[str, list[int]] = {}
        self._callees: dict[str, set[str]] = {}
        function, by_place, is_in_call = "", dict[str, Chain](), False
        chain: Chain = ()
        for number, line in enumerate(module.partition("\t.section\t.debug_str")[0].split("\n"), 1):
            if loc := _LOC.match(line):
                file, source_line, _ = loc[1].split()
                # Line 0 is for code that stands for several lines.
                own = (SourceLine(files[file], int(source_line)),) if source_line != "0" else ()
                chain = by_place[loc[1]] = own + by_place.get(loc[2], ())
            elif header := _FUNCTION.match(line):
                function, chain = header[1], ()
            elif is_in_call or _INSTRUCTION.match(line):
                self._chains[number] = chain
                self._bodies.setdefault(function, []).append(number)
                if is_in_call or "call" in line:
                    self._callees.setdefault(function, set()).update(_NAME.findall(line))
                    is_in_call = ";" not in line

    def chain(self, ptx_line: int) -> Chain:
        return self._chains.get(ptx_line, ())

    def behind(self, ptx_lines: Iterable[int]) -> set[SourceLine]:
        return {line for chain in set(map(self.chain, ptx_lines)) for line in chain}

    def instructions_of(self, entries: Iterable[str]) -> list[int]:
        """The lines of PTX that those entries have, with the functions that they call."""
        functions = set(entries)
        while more := {name for each in functions for name in self._callees.get(each, ())} - functions:
            functions |= more
        return [number for function in functions for number in self._bodies.get(function, ())]
