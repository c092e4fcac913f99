"""A header as a tree of statements. It goes by brackets and keywords, and expands no macro."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

from conformance.reach.tokens import Token, tokenise

_CLASS_KEYS = {"struct", "class", "union", "enum"}
_BEFORE_A_BODY = {")", "}", "const", "noexcept", "override", "final", "mutable", "&", "&&"}
_MACRO = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")


class Kind(Enum):
    PLAIN = auto()
    DIRECTIVE = auto()
    NAMESPACE = auto()
    CLASS = auto()
    FUNCTION = auto()
    BLOCK = auto()
    """Within a function: a branch, a loop or a lambda, with or without braces."""


@dataclass(eq=False)
class Statement:
    """One that has a body, such as a function or an `if`, has only its head for tokens."""

    kind: Kind
    tokens: list[Token]
    parent: "Statement | None" = field(repr=False)
    conditions: tuple[int, ...]
    """The lines of the `#if`, `#elif` and `#else` that it stands under."""
    last: int
    """The line on which its body ends. For `#if` and its kin, that of the `#endif`."""
    body: list["Statement"] = field(default_factory=list, repr=False)
    key: str = ""
    """A digest of its words, by which it is found again in a header whose lines have moved."""

    @cached_property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]

    @property
    def own_lines(self) -> range:
        end = self.tokens[-1]
        return range(self.tokens[0].line, end.line + end.text.count("\n") + 1)

    @property
    def all_lines(self) -> range:
        return range(self.tokens[0].line, max(self.own_lines.stop, self.last + 1))

    @property
    def body_lines(self) -> range:
        return range(self.body[0].tokens[0].line, self.last + 1) if self.body else range(0)

    @property
    def function(self) -> "Statement | None":
        """The one that it is part of."""
        return next((scope for scope in self.scopes() if scope.kind is Kind.FUNCTION), None)

    def scopes(self) -> Iterator["Statement"]:
        """Those around it, from the innermost on."""
        scope = self.parent
        while scope:
            yield scope
            scope = scope.parent

    def walk(self) -> Iterator["Statement"]:
        yield self
        for statement in self.body:
            yield from statement.walk()


class Outline:
    """The statements of one header."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, tokenise(text)
        self.statements = _Reader(self.tokens).statements
        seen = Counter[str]()
        for statement in self.statements:
            words = " ".join(statement.words)
            seen[words] += 1
            statement.key = f"{zlib.crc32(f'{words} {seen[words]}'.encode(errors='replace')):08x}"[:6]

    @cached_property
    def _by_line(self) -> dict[int, list[Statement]]:
        by_line = defaultdict[int, list[Statement]](list)
        for statement in self.statements:
            for line in {*statement.own_lines, *[statement.last] * (statement.words[-1] == "{")}:
                by_line[line].append(statement)
        return by_line

    def at(self, line: int) -> list[Statement]:
        """Those that have a token on that line. A closing brace belongs to the statement that it ends."""
        return self._by_line.get(line, [])

    def line(self, number: int) -> str:
        return self.text.split("\n")[number - 1].strip()


def read_header(path: Path) -> str:
    """Empty for a file that is not there."""
    return path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""


def outline_of(path: Path) -> Outline:
    return _outline(read_header(path))


@lru_cache(maxsize=512)
def _outline(text: str) -> Outline:
    return Outline(text)


class _Reader:
    def __init__(self, tokens: list[Token]) -> None:
        self.statements: list[Statement] = []
        self._scope: Statement | None = None
        self._pending: list[Token] = []
        self._outermost: list[str] = []
        """The pending words that no bracket encloses."""
        self._depth = 0
        self._braceless = set[Statement]()
        self._conditionals: list[tuple[list[Statement], Statement | None, int]] = []
        """For each open `#if`: its directives so far, and the scope and depth in which it began."""
        code = [token.text for token in tokens if not token.is_directive] + ["", ""]
        index = 0
        for token in tokens:
            if token.is_directive:
                self._directive(token)
            else:
                index += 1
                self._take(token, code[index], code[index + 1])
        if self._pending:
            self._finish(Kind.PLAIN)

    def _take(self, token: Token, following: str, after_that: str) -> None:
        word = token.text
        if word == "}" and not self._depth:
            return self._close(token)
        kind = self._opened_by_brace(following, after_that) if word == "{" else None
        self._pending.append(token)
        if kind:
            self._scope = self._finish(kind)
            return None
        self._depth = max(0, self._depth - (word in (")", "]", "}")))
        if not self._depth:
            self._outermost.append(word)
        self._depth += word in ("(", "[", "{")
        if word == ";" and not self._depth:
            self._finish(Kind.PLAIN)
            self._leave_braceless(token.line)
        elif not self._depth and following not in ("{", ";") and self._ends_a_head(following):
            self._scope = self._finish(Kind.BLOCK)
            self._braceless.add(self._scope)
        return None

    def _ends_a_head(self, following: str) -> bool:
        if self._outermost[-1] == "else":
            return following != "if"
        return self._outermost[-1] == ")" and not {"if", "for", "while"}.isdisjoint(self._outermost[-4:])

    def _opened_by_brace(self, following: str, after_that: str) -> Kind | None:
        """None for the braces of an initialiser."""
        words, before = self._outermost, self._pending[-1].text if self._pending else ""
        if following == "}" and (self._depth or after_that in (",", ")", ">", ">>", ".", "{", "?", ":")):
            return None
        if self._scope and self._scope.kind in (Kind.FUNCTION, Kind.BLOCK):
            is_head = before in ("", ")", "]", "else", "do", "try", ":", "mutable", "constexpr")
            is_head |= bool(_MACRO.fullmatch(before))
            is_array = before == "]" and not self._depth and "=" not in words
            is_lambda = {"]", "->"} <= set(words) and before != "=" and not self._depth
            is_local_class = not self._depth and not _CLASS_KEYS.isdisjoint(words[:2])
            return Kind.BLOCK if (is_head and not is_array) or is_lambda or is_local_class else None
        if self._depth or before == "=":
            return None
        if "namespace" in words or before == '"C"':
            return Kind.NAMESPACE
        is_initialising = (")", ":") in pairwise(words)
        if ")" in words and (before in _BEFORE_A_BODY or "->" in words):
            return Kind.FUNCTION
        return Kind.CLASS if _CLASS_KEYS.intersection(words) and not is_initialising else None

    def _finish(self, kind: Kind) -> Statement:
        statement = self._add(kind, self._pending)
        self._pending, self._outermost, self._depth = [], [], 0
        return statement

    def _add(self, kind: Kind, tokens: list[Token]) -> Statement:
        conditions = tuple(directives[-1].tokens[0].line for directives, _, _ in self._conditionals)
        statement = Statement(kind, tokens, self._scope, conditions, tokens[-1].line)
        self.statements.append(statement)
        if self._scope:
            self._scope.body.append(statement)
        return statement

    def _close(self, brace: Token) -> None:
        if self._pending:
            self._finish(Kind.PLAIN)
        self._leave_braceless(brace.line)
        if self._scope:
            self._scope.last, self._scope = brace.line, self._scope.parent
            self._leave_braceless(brace.line)

    def _leave_braceless(self, line: int) -> None:
        while self._scope and self._scope in self._braceless:
            self._scope.last, self._scope = line, self._scope.parent

    def _directive(self, token: Token) -> None:
        goes_on = token.text.startswith(("#el", "#endif")) and bool(self._conditionals)
        begun = self._conditionals.pop() if goes_on else ([], self._scope, self._depth)
        directives, statement = begun[0], self._add(Kind.DIRECTIVE, [token])
        directives.append(statement)
        if token.text.startswith("#endif"):
            for each in directives:
                each.last = token.line
        elif goes_on or token.text.startswith("#if"):
            # Each branch may open the same brace.
            _, self._scope, self._depth = begun
            self._conditionals.append(begun)
