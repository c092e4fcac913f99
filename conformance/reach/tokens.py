"""C++ as tokens, without its comments."""

import re
from typing import NamedTuple

_LITERAL = r"""
    (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\((?s:.*?)\)(?P=fence)"
  | "(?:\\(?s:.)|[^"\\\n])*"
  | (?<!\w)\.?\d(?:[eEpP][+-]|'?\w|\.)*
  | '(?:\\.|[^'\\\n])+'
"""
_COMMENT = re.compile(rf"{_LITERAL} | (?P<comment> //(?:\\\n|.)* | /\*(?s:.*?)\*/ )", re.VERBOSE)
_TOKEN = re.compile(
    rf"""^[ \t]*\#(?:\\\n|.)* | {_LITERAL} | \w+
    | <<< | >>> | <<=? | >>=? | ->\*? | \+\+ | -- | && | \|\| | :: | \.\.\. | [-+*/%&|^!=<>]= | \S""",
    re.VERBOSE | re.MULTILINE,
)


class Token(NamedTuple):
    text: str
    line: int
    offset: int
    """Of its first character in the file."""

    @property
    def is_directive(self) -> bool:
        """A whole line of the preprocessor's, with those that continue it, is one token."""
        return self.text.startswith("#")


def tokenise(text: str) -> list[Token]:
    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0]) if match["comment"] else match[0]

    code, tokens, line, counted = _COMMENT.sub(blank, text), [], 1, 0
    for match in _TOKEN.finditer(code):
        line, counted = line + code.count("\n", counted, match.start()), match.start()
        word = match[0].strip()
        tokens.append(Token(_tidy(word) if word.startswith("#") else word, line, match.start()))
    return tokens


def _tidy(directive: str) -> str:
    """With one space for any run of them outside strings."""
    spaced = re.sub(r'("(?:\\.|[^"\\\n])*")|[ \t]+', lambda match: match[1] or " ", directive)
    return "#" + spaced[1:].lstrip(" ")
