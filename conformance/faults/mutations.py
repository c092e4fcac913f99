"""Mechanical faults of one line: an operator swapped for its neighbour, or a statement removed."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.faults.catalogue import copy_with
from conformance.reach.atlas import Atlas
from conformance.reach.outline import Kind, Outline, Statement, outline_of, read_header

_SWAPS = {
    **{
        "+": "-",
        "-": "+",
        "*": "+",
        "/": "%",
        "%": "/",
        "+=": "-=",
        "-=": "+=",
        "*=": "+=",
        "++": "--",
        "--": "++",
    },
    **{"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&"},
    **{"&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<", "|=": "&=", "&=": "|=", "^=": "|="},
}
_TYPE = re.compile(r"const|auto|void|char|bool|int|unsigned|float|double|\w+_t|[A-Z]\w*[a-z]\w*|>+")
_DECLARATION = re.compile(
    r"(return|using|static_assert|case|default|while|auto)\b|[\w:<>,*&\s]*[\w>*&] \w+ [=({;\[]"
)


@dataclass(frozen=True)
class Mutation:
    """Puts `put` in the place of a header's characters from `start` to `stop`. No line moves."""

    header: str
    line: int
    start: int
    stop: int
    put: str
    description: str

    def __str__(self) -> str:
        return f"{self.header}:{self.line}  {self.description}"

    def plant(self, include: Path, copy: Path) -> None:
        clean = read_header(include / self.header)
        copy_with(include, copy, Path(self.header), clean[: self.start] + self.put + clean[self.stop :])


def draw_mutations(
    include: Path, atlas: Atlas, subjects: int, words: Sequence[str], seed: int
) -> Iterator[Mutation]:
    """In a seeded order, one for each statement that any of `subjects` executed and that has one.

    With `words`, only in the headers whose paths contain one.
    """
    headers = [name for name in atlas.executed if not words or any(word.lower() in name for word in words)]
    places = (
        (name, key) for name in headers for key, bits in atlas.executed[name].items() if bits & subjects
    )
    # Each place draws for itself, so that a seed keeps its faults when the atlas gains others.
    chances = {place: random.Random(f"{seed} {place}") for place in places}
    for header, key in sorted(chances, key=lambda place: chances[place].random()):
        outline = outline_of(include / header)
        statement = next((each for each in outline.statements if each.key == key), None)
        if statement and statement.function and (options := list(mutations_of(header, outline, statement))):
            yield chances[header, key].choice(options)


def mutations_of(header: str, outline: Outline, statement: Statement) -> Iterator[Mutation]:
    tokens, text = statement.tokens, outline.text
    if statement.kind is Kind.DIRECTIVE:
        return
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        stop = token.offset + len(token.text)
        # CUTLASS has spaces around a binary operator, and none around a template's brackets.
        is_binary = (
            text[token.offset - 1].isspace() and text[stop : stop + 1].isspace() and token is not before
        )
        is_of_a_type = token.text in ("*", "&", "&&", ">", ">>") and _TYPE.fullmatch(before.text)
        if token.text in ("++", "--") or (token.text in _SWAPS and is_binary and not is_of_a_type):
            left, right = text[: token.offset].rpartition("\n")[2], text[stop:].partition("\n")[0]
            marked = f"{left}[{token.text} to {_SWAPS[token.text]}]{right}".strip()
            yield Mutation(header, token.line, token.offset, stop, _SWAPS[token.text], marked)
    is_whole = statement.kind is Kind.PLAIN and len(statement.own_lines) == 1 and tokens[0].text not in ");,"
    if is_whole and not _DECLARATION.match(" ".join(statement.words)):
        start, stop = tokens[0].offset, tokens[-1].offset
        yield Mutation(header, tokens[0].line, start, stop, "", f"[removed] {text[start:stop]};")
