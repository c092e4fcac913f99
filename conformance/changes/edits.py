"""The lines of code in which two trees of CUTLASS's headers differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from conformance.errors import UsageError
from conformance.reach.outline import Outline, Statement, outline_of, read_header
from conformance.reach.tokens import Token, tokenise
from conformance.toolchain.headers import Cutlass, find_cutlass, headers_under
from conformance.toolchain.history import Repository

_MOST_TO_MATCH_IN_FULL = 5000


@dataclass(frozen=True)
class Line:
    """One line of one header, in the old tree or in the new."""

    include: Path
    header: str
    number: int

    @property
    def outline(self) -> Outline:
        return outline_of(self.include / self.header)

    @property
    def statements(self) -> list[Statement]:
        return self.outline.at(self.number)


@dataclass(frozen=True)
class Hunk:
    """Neighbouring lines of code that were replaced. One side may be empty."""

    old: tuple[Line, ...]
    new: tuple[Line, ...]

    @property
    def to_reach(self) -> tuple[Line, ...]:
        """Where lines were only removed, a case tests that if it reached them before."""
        return self.new or self.old


@dataclass(frozen=True)
class Edit:
    """All that differs between two include folders."""

    old: Path
    new: Path
    headers: tuple[str, ...]
    """Those whose text differs, if only in comments."""
    hunks: tuple[Hunk, ...]

    @classmethod
    def between(cls, old: Path, new: Path) -> "Edit":
        every = sorted({*headers_under(old), *headers_under(new)})
        return cls.of(
            old, new, [name for name in every if read_header(old / name) != read_header(new / name)]
        )

    @classmethod
    def of(cls, old: Path, new: Path, headers: list[str]) -> "Edit":
        return cls(
            old, new, tuple(headers), tuple(hunk for name in headers for hunk in _hunks(old, new, name))
        )


def earlier_tree(given: str, cutlass: Cutlass, scratch: Path) -> Path:
    """The include folder that `--changed-from` names. A revision's is written under `scratch`."""
    folder = Path(given).expanduser().absolute()
    try:
        return find_cutlass(folder).include
    except UsageError:
        as_folder = "has no include/cutlass/cutlass.h" if folder.is_dir() else "is no folder"
    try:
        repository = Repository.of(cutlass)
        include = repository.export(repository.commit(given), scratch)
    except UsageError as error:
        raise UsageError(f"--changed-from: {given} {as_folder}, and {error}") from None
    if not (include / "cutlass" / "cutlass.h").is_file():
        raise UsageError(f"--changed-from: the commit {given} has no {repository.include}/cutlass/cutlass.h.")
    return include


def _hunks(old: Path, new: Path, header: str) -> Iterator[Hunk]:
    before, after = (_code_lines(tokenise(read_header(include / header))) for include in (old, new))
    words_before, words_after = list(before.values()), list(after.values())
    # A header can have 50,000 lines, and the matcher is slow on those that are alike.
    start = next((at for at, (a, b) in enumerate(zip(words_before, words_after, strict=False)) if a != b), 0)
    matcher = SequenceMatcher(
        None, words_before[start:], words_after[start:], len(before) - start > _MOST_TO_MATCH_IN_FULL
    )
    numbers_before, numbers_after = list(before)[start:], list(after)[start:]
    for _, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        removed, added = numbers_before[old_start:old_stop], numbers_after[new_start:new_stop]
        # Also where only the breaks between lines moved.
        if [word for at in removed for word in before[at]] != [word for at in added for word in after[at]]:
            yield Hunk(
                tuple(Line(old, header, number) for number in removed),
                tuple(Line(new, header, number) for number in added),
            )


def _code_lines(tokens: list[Token]) -> dict[int, tuple[str, ...]]:
    return {line: tuple(each.text for each in group) for line, group in groupby(tokens, attrgetter("line"))}
