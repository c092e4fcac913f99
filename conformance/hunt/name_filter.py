"""`-k`: whether a name matches an expression, and how near one that does not match comes."""

import ast
import re
from statistics import fmean

from conformance.errors import UsageError

_WORD = re.compile(r"[\w:+\-.\[\]\\/]+")
_OPERATORS = ("and", "or", "not")
_PIECE_LENGTHS = (3, 6, 12)


class NameFilter:
    """pytest's `-k` over the names of cases: words that a name must contain, with `and`, `or` and `not`.

    pytest's own evaluator says only yes or no. A search for a rare name must know when it comes nearer.
    """

    def __init__(self, text: str) -> None:
        self.text, self._words = text.strip(), dict[str, tuple[str, list[str]]]()
        self._tree: ast.expr | None = None
        if self.text:
            # With plain names in place of its words, the expression is Python's.
            source = " ".join(_WORD.sub(self._placeholder, self.text).split())
            try:
                if not re.fullmatch(r"[\w ()]+", source):
                    raise SyntaxError
                self._tree = ast.parse(source, mode="eval").body
                self.nearness("")
            except (SyntaxError, RecursionError, MemoryError):
                raise UsageError(
                    f"-k: {text[:200]!r} is no expression. Join words with and, or, not and parentheses."
                ) from None

    def nearness(self, name: str) -> float:
        """1 for a name that matches, and less for any other."""
        return self._score(self._tree, name.lower(), is_wanted=True) if self._tree else 1

    def _placeholder(self, match: re.Match[str]) -> str:
        if match[0] in _OPERATORS:
            return match[0]
        word, placeholder = match[0].lower(), f"word{len(self._words)}"
        pieces = [word[at : at + size] for size in _PIECE_LENGTHS for at in range(len(word) - size + 1)]
        self._words[placeholder] = word, pieces
        return placeholder

    def _score(self, node: ast.expr, name: str, is_wanted: bool) -> float:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self._score(operand, name, not is_wanted)
            case ast.BoolOp(operator, operands):
                scores = [self._score(each, name, is_wanted) for each in operands]
                return fmean(scores) if isinstance(operator, ast.And) == is_wanted else max(scores)
            case ast.Name(placeholder):
                word, pieces = self._words[placeholder]
                if (word in name) == is_wanted:
                    return 1
                return sum(piece in name for piece in pieces) / (len(pieces) + 1) if is_wanted else 0
        raise SyntaxError
