"""Which shipped cases reached each statement of CUTLASS, as recorded once for the standard level.

It only says where to look first. Whether a case reaches a line of the tree under test is found by tracing it.
"""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from conformance.reach.outline import Kind, Statement, outline_of
from conformance.reach.tracing import Lines, Trace
from conformance.testgen.cases import Case
from conformance.toolchain.source_files import is_of_cutlass

SHIPPED = Path(__file__).with_name("atlas.json.gz")

_Table = dict[str, dict[str, int]]
"""By header and by `Statement.key`, a set of subjects as the bits of an integer."""


def subject_of(case: Case) -> str:
    """nvcc and NVRTC reach much the same lines. g++ takes the other side of each `#if __CUDA_ARCH__`."""
    return case.kernel.name + "_host" * (case.compiler == "host")


@dataclass
class Atlas:
    """Statements go by a digest of their words, so most are found in another version of CUTLASS too."""

    subjects: list[str] = field(default_factory=list)
    executed: _Table = field(default_factory=dict)
    used: _Table = field(default_factory=dict)
    """For a class, a function or a declaration outside both, the subjects that instantiated or named it."""

    def executing(self, header: str, statements: Iterable[Statement]) -> int:
        return _union(self.executed.get(header, {}), statements)

    def using(self, header: str, statements: Iterable[Statement]) -> int:
        return _union(self.used.get(header, {}), statements)

    def bits_of(self, cases: Iterable[Case]) -> int:
        names = set(map(subject_of, cases))
        return sum(1 << index for index, name in enumerate(self.subjects) if name in names)

    def names(self, bits: int) -> Iterator[str]:
        return (name for index, name in enumerate(self.subjects) if bits >> index & 1)

    def record(self, traces: Iterable[tuple[Case, Trace]], include: Path) -> None:
        """Adds the ordinary cases that passed, in place of what it had for them."""
        passed = [(case, each) for case, each in traces if not (each.cut_short or case.witnesses)]
        self.subjects += sorted({subject_of(case) for case, _ in passed}.difference(self.subjects))
        bit_of = {name: 1 << index for index, name in enumerate(self.subjects)}
        kept = ~self.bits_of(case for case, _ in passed)
        for table in (self.executed, self.used):
            for keys in table.values():
                keys.update({key: bits & kept for key, bits in keys.items()})

        def by_statement(lines_of: Iterable[tuple[Case, Lines]]) -> Iterator[tuple[str, Statement, int]]:
            by_line = defaultdict[str, defaultdict[int, int]](lambda: defaultdict(int))
            for case, lines in lines_of:
                bit = bit_of[subject_of(case)]
                for header in filter(is_of_cutlass, lines):
                    for number in lines[header]:
                        by_line[header][number] |= bit
            for header, numbers in by_line.items():
                outline = outline_of(include / header)
                for number, bits in numbers.items():
                    yield from ((header, statement, bits) for statement in outline.at(number))

        for header, statement, bits in by_statement((case, each.own.executed) for case, each in passed):
            _add(self.executed, header, statement, bits)
        for header, statement, bits in by_statement((case, each.own.used) for case, each in passed):
            if owner := _owner(statement):
                _add(self.used, header, owner, bits)
        # Of these only the batch is known, so they stand only where nothing better does.
        known = {(header, key) for header, keys in self.used.items() for key, bits in keys.items() if bits}
        for header, statement, bits in by_statement((case, each.of_its_batch.used) for case, each in passed):
            if (owner := _owner(statement)) and (header, owner.key) not in known:
                _add(self.used, header, owner, bits)

    def write(self, file: Path) -> None:
        tables = {
            name: {
                header: {key: f"{bits:x}" for key, bits in keys.items() if bits}
                for header, keys in table.items()
            }
            for name, table in (("executed", self.executed), ("used", self.used))
        }
        text = json.dumps({"subjects": self.subjects, **tables}, sort_keys=True)
        file.write_bytes(gzip.compress(text.encode(), mtime=0))

    @classmethod
    def read(cls, file: Path) -> "Atlas":
        content = json.loads(gzip.decompress(file.read_bytes()))
        executed, used = (
            {header: {key: int(bits, 16) for key, bits in keys.items()} for header, keys in table.items()}
            for table in (content["executed"], content["used"])
        )
        return cls(content["subjects"], executed, used)


@cache
def shipped_atlas() -> Atlas:
    return Atlas.read(SHIPPED)


def _owner(statement: Statement) -> Statement | None:
    """What is instantiated as a whole. The head of a template is read whenever a rival is chosen, too."""
    if function := statement.function:
        return function
    if statement.parent and statement.parent.kind is Kind.CLASS:
        return statement.parent
    return (
        statement
        if statement.kind is Kind.PLAIN or (statement.kind is Kind.CLASS and not statement.body)
        else None
    )


def _add(table: _Table, header: str, statement: Statement, bits: int) -> None:
    keys = table.setdefault(header, {})
    keys[statement.key] = keys.get(statement.key, 0) | bits


def _union(keys: dict[str, int], statements: Iterable[Statement]) -> int:
    bits = 0
    for statement in statements:
        bits |= keys.get(statement.key, 0)
    return bits
