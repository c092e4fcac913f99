"""The statements at which a changed one takes effect. Only the preprocessor's differ from it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from conformance.reach.outline import Kind, Statement, outline_of, read_header


def sites(
    include: Path, header: str, statement: Statement, others: Iterable[str]
) -> Iterator[tuple[str, Statement]]:
    """Yields headers with statements. `others` are the headers in which to look for the uses of a macro.

    An `#if` stands for what it chooses between, a `#define` for each use, and a `#pragma` in a function for
    what follows it. Any other directive is its own site.
    """
    return _sites(include, header, statement, sorted(others), set())


def _sites(
    include: Path, header: str, statement: Statement, others: list[str], seen: set[str]
) -> Iterator[tuple[str, Statement]]:
    first = statement.words[0]
    if statement.kind is not Kind.DIRECTIVE:
        yield header, statement
    elif macro := re.match(r"#(?:define|undef) (\w+)", first):
        if macro[1] not in seen:
            seen.add(macro[1])
            for other in dict.fromkeys([header, *others]):
                for use in _uses(include / other, macro[1]):
                    yield from _sites(include, other, use, others, seen)
    elif first.startswith(("#if", "#el", "#endif")):
        every = outline_of(include / header).statements
        directives = [each for each in every if each.kind is Kind.DIRECTIVE and each.last == statement.last]
        for each in every:
            is_chosen = each.own_lines.start in directives[0].all_lines and each not in directives
            if is_chosen and not each.words[0].startswith(("#if", "#el", "#endif")):
                yield from _sites(include, header, each, others, seen)
    elif statement.function and statement.parent:
        siblings = statement.parent.body
        following = (
            each for each in siblings[siblings.index(statement) :] if each.kind is not Kind.DIRECTIVE
        )
        yield header, next(following, statement.parent)
    else:
        yield header, statement


def _uses(path: Path, macro: str) -> Iterator[Statement]:
    if macro in read_header(path):
        name = re.compile(rf"(?<!#define )\b{macro}\b")
        for statement in outline_of(path).statements:
            if macro in statement.words or (
                statement.kind is Kind.DIRECTIVE and name.search(statement.words[0])
            ):
                yield statement
