"""Finds the tables in a file of shapes, and the header that each row stands under."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

from conformance.errors import UsageError

_Shape = TypeVar("_Shape")
Names = list[str | None]
"""What each column holds, where that is part of a shape."""

GEMM_COLUMNS = ("m", "n", "k")

_MOST_TITLE_LINES = 100
# batch_count is the CUTLASS profiler's spelling.
_COLUMNS = {name: name for name in ("alpha", "beta")} | dict.fromkeys(
    ("batch", "batchcount", "batchsize", "batches"), "batch"
)
# The first cell of a Markdown fence, and of a spreadsheet's row of sums.
_NO_SHAPE = re.compile(r"```\w*|(grand )?totals?:?", re.IGNORECASE)
_BLANK_OR_RULE = re.compile(r"[\s,;|\":=+-]*")
_COMMENT = re.compile(r'\s*"?#(?!"? *[,;|\t])')
_WHOLE_NUMBER = re.compile(r"(?<![\w.-])[0-9]+(?![\w-])")
# A label such as "#2 proj".
_NUMBERED = re.compile(r'\s*"?#[0-9]')


class LineError(UsageError):
    def __init__(self, number: int, cause: object) -> None:
        super().__init__(f"line {number}: {cause}")


class NoHeader(UsageError):
    """No line near the top names the columns that a shape needs."""


@dataclass(frozen=True)
class _Header:
    number: int
    is_comment: bool
    delimiter: str
    cells: list[str]
    columns: tuple[str, ...]
    """Those that a shape needs."""

    @property
    def names(self) -> Names:
        words = list(map(_word, self.cells))
        known = _COLUMNS | {_word(name): name for name in self.columns}
        names = [known.get(word) for word in words]
        if "batch" not in names:
            # CUTLASS 3.x calls the batch L. Beside a column A, B is an operand, as in the profiler's output.
            letters = {"l"} if "a" in words else {"l", "b"}
            names = [
                name or ("batch" if word in letters else None)
                for word, name in zip(words, names, strict=True)
            ]
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise LineError(self.number, f"there are several columns for {repeated[0]}")
        return names


def _word(cell: str) -> str:
    return re.sub(r'[\s"#_-]+', "", cell).lower()


def _as_header(number: int, line: str, columns: tuple[str, ...]) -> _Header | None:
    if columns[-1][-1].lower() not in line.lower():
        return None
    is_comment = bool(_COMMENT.match(line))
    text = re.sub(r"^\s*#+\s*", "", line) if is_comment else line
    for delimiter in ",;\t| ":
        if set(map(_word, columns)) <= set(map(_word, text.split(delimiter))):
            cells = next(_rows([text], delimiter, strict=False))
            return _Header(number, is_comment, delimiter, cells, columns)
    return None


def _rows(lines: Iterator[str] | list[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class Tables(Generic[_Shape]):
    """Yields the shape of each row. `read_row` takes the names, the cells and the delimiter.

    A title or a comment can name m, n and k too. So such lines wait until a row comes, and the header is the
    nearest that the row fits. A comment counts only where no other line does.
    """

    def __init__(
        self, lines: list[str], columns: tuple[str, ...], read_row: Callable[[Names, list[str], str], _Shape]
    ) -> None:
        self._lines, self._columns, self._read_row = enumerate(lines, 1), columns, read_row
        self._header: _Header | None = None
        self._names: Names = []
        self._waiting: list[_Header] = []
        self._doubts: list[LineError] = []
        """Why the last lines are no rows. If a header comes next, they were its title."""

    def __iter__(self) -> Iterator[tuple[int, _Shape]]:
        for number, line in self._lines:
            if not (self._header or self._waiting) and number > _MOST_TITLE_LINES:
                break
            try:
                shape = self._read_line(number, line)
            except csv.Error as error:
                raise LineError(number, error) from None
            if self._doubts and (shape or len(self._doubts) > _MOST_TITLE_LINES):
                break
            if shape:
                yield number, shape
        if self._doubts:
            raise self._doubts[0]
        if not (self._header or self._waiting):
            raise NoHeader

    def _read_line(self, number: int, line: str) -> _Shape | None:
        if _BLANK_OR_RULE.fullmatch(line):
            return None
        header = _as_header(number, line, self._columns)
        # A row's label can name m, n and k as well.
        if header and not any(self._fits(each, line) for each in (self._header, *self._waiting[-1:]) if each):
            self._waiting = [*self._waiting[-_MOST_TITLE_LINES:], header]
            self._doubts = self._doubts if header.is_comment and self._header else []
            return None
        is_comment = line.lstrip(' \t"').startswith("#")
        if (is_comment and not _NUMBERED.match(line)) or not (header := self._header_for(number, line)):
            return None
        names = self._names if header is self._header else header.names
        # A quoted cell may go on in the next lines.
        lines = chain([line], (text for _, text in self._lines))
        row = next(_rows([line] if is_comment else lines, header.delimiter, strict=not is_comment))
        is_only_a_comment = is_comment and (names[0] or len(row) <= names.index(self._columns[-1]))
        if _NO_SHAPE.fullmatch(row[0].strip()) or is_only_a_comment:
            return None
        try:
            shape = self._read_row(names, row, header.delimiter)
        except UsageError as error:
            if (self._header or len(row) == len(names)) and len(_WHOLE_NUMBER.findall(line)) > 1:
                raise (self._doubts or [LineError(number, error)])[0] from None
            self._doubts.append(LineError(number, error))
            return None
        self._header, self._names, self._waiting = header, names, []
        return shape

    def _header_for(self, number: int, line: str) -> _Header | None:
        plain = [header for header in self._waiting if not header.is_comment][-1:]
        if plain and self._fits(plain[0], line):
            return plain[0]
        commented = [header for header in self._waiting if header.is_comment]
        # Among spaces, a # may also be the name of a column of row numbers.
        numbered = [replace(each, cells=["#", *each.cells]) for each in commented if each.delimiter == " "]
        fits = partial(self._fits, line=line)
        comments = list(filter(fits, commented)) or list(filter(fits, numbered))
        if self._header and not (plain or self._header.is_comment):
            comments.insert(0, self._header)
        for other in comments[1:]:
            if other.names != comments[0].names:
                lines = f"{comments[0].number} and {other.number}"
                raise LineError(number, f"lines {lines} name other columns. Write the header with no #")
        return next(filter(None, [*comments, *plain, self._header, *reversed(self._waiting)]), None)

    def _fits(self, header: _Header, line: str) -> bool:
        try:
            self._read_row(
                header.names, next(_rows([line], header.delimiter, strict=False)), header.delimiter
            )
        except UsageError:
            return False
        return True
