"""Reads the CSV file of `--problems`."""

import io
import math
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from conformance.errors import UsageError
from conformance.testgen.shapes.tables import GEMM_COLUMNS, LineError, Names, NoHeader, Tables

_MOST_BYTES, _MOST_SHAPES = 16 << 20, 10_000
_LARGEST_EXTENT, _LARGEST_BATCH = 2**31 - 1, 65_535
# What drawing, the reference, the comparison and the child process hold at once, for each element.
_BYTES_FOR_AN_OPERAND, _BYTES_FOR_AN_OUTPUT = 48, 112


@dataclass(frozen=True)
class UserShape:
    """One row of `--problems`. A scalar that the row leaves out is None, and the family chooses it."""

    m: int
    n: int
    k: int
    batch: int = 1
    alpha: float | None = None
    beta: float | None = None
    own_sizes: tuple[tuple[str, int], ...] = field(default=(), repr=False)
    """If the row stands under the names of a user's own sizes, those. M, N and K are then 1."""

    def __str__(self) -> str:
        options = {"batch": self.batch if self.batch > 1 else None, "alpha": self.alpha, "beta": self.beta}
        given = (f" {name}={value:g}" for name, value in options.items() if value is not None)
        extents = [value for _, value in self.own_sizes] or [self.m, self.n, self.k]
        return "x".join(map(str, extents)) + "".join(given)


def read_shapes(path: Path, columns: tuple[str, ...] = GEMM_COLUMNS) -> tuple[UserShape, ...]:
    """Returns the file's shapes in their order, each once."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the shapes in {path}: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise UsageError(f"{path} is larger than the limit of 16 MiB.")
    lines = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=None).readlines()
    shapes, memory = dict[UserShape, None](), psutil.virtual_memory().total
    try:
        for number, shape in Tables(lines, columns, partial(_read_row, columns)):
            _check_memory(number, shape, memory)
            shapes[shape] = None
            if len(shapes) > _MOST_SHAPES:
                raise LineError(number, f"the limit is {_MOST_SHAPES:,} different shapes")
    except NoHeader:
        listed = " and ".join(filter(None, (", ".join(columns[:-1]), columns[-1])))
        raise NoHeader(
            f"{path} has no header line with the columns {listed}. It must be CSV, saved as UTF-8."
        ) from None
    except LineError as error:
        raise UsageError(f"{path}, {error}.") from None
    if not shapes:
        raise UsageError(f"{path} has no shapes below its header, so it would add nothing.")
    return tuple(shapes)


def _read_row(columns: tuple[str, ...], names: Names, row: list[str], delimiter: str) -> UserShape:
    if any(map(str.strip, row[len(names) :])):
        raise UsageError(f"it has {len(row)} cells, and the header has {len(names)}")
    cells = {name: cell.strip() for name, cell in zip(names, row, strict=False) if name and cell.strip()}
    if missing := [name for name in columns if name not in cells]:
        raise UsageError(f"{missing[0]} is empty")
    extents = {name: _extent(name, cells.get(name, "1"), delimiter) for name in (*columns, "batch")}
    alpha, beta = (
        _scalar(name, cells[name], delimiter) if name in cells else None for name in ("alpha", "beta")
    )
    if columns == GEMM_COLUMNS:
        return UserShape(extents["m"], extents["n"], extents["k"], extents["batch"], alpha, beta)
    return UserShape(1, 1, 1, extents["batch"], alpha, beta, tuple((name, extents[name]) for name in columns))


def _extent(name: str, text: str, delimiter: str) -> int:
    # In a file whose commas part the cells, a comma within one is no decimal mark.
    grouping = r"[\s'_,]" if delimiter == "," else r"[\s'_]"
    match = re.fullmatch(
        rf"\+?([0-9]{{1,20}}|[0-9]{{1,3}}(?:{grouping}[0-9]{{3}}){{1,6}})(?:[.,]0{{1,2}})?", text
    )
    if not match:
        raise UsageError(f"{name} is {text[:40]!r}, and must be a whole number in plain digits, such as 4096")
    value = int(re.sub(r"\D", "", match[1]))
    largest = _LARGEST_BATCH if name == "batch" else _LARGEST_EXTENT
    if not 1 <= value <= largest:
        raise UsageError(f"{name} is {value:,}, and must be from 1 to {largest:,}")
    return value


def _scalar(name: str, text: str, delimiter: str) -> float:
    plain = text.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(plain if delimiter == "," else plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if not (value == 0 or 2**-60 <= abs(value) <= 2**60):
        raise UsageError(f"{name} is {text[:40]!r}, and must be a number such as 1, -0.5 or 1e-3")
    return value


def _check_memory(line: int, shape: UserShape, memory: int) -> None:
    operands, outputs = (shape.m + shape.n) * shape.k, shape.m * shape.n
    needed = shape.batch * (_BYTES_FOR_AN_OPERAND * operands + _BYTES_FOR_AN_OUTPUT * outputs)
    if needed > memory:
        sizes = f"about {needed / 2**30:,.0f} GiB of memory, and this machine has {memory / 2**30:,.0f}"
        raise LineError(line, f"checking {shape} takes {sizes}")
