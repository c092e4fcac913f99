"""Reads the shipped file of known issues, and users' own."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import COMPILERS
from conformance.testgen.families import PROBLEM_CLASSES
from conformance.testgen.known_issues import KnownIssue
from conformance.verdict import FailureKind

FORMAT = 1
_LARGEST_FILE = 1 << 20
_SHIPPED = Path(__file__).parents[1] / "known_issues.toml"
_EXPECTABLE = [kind.value for kind in FailureKind if kind is not FailureKind.UNEXPECTED_PASS]
# tomllib takes time and memory by the square of a dotted key's parts.
_DEEP_KEY = re.compile(r"""(?:^|[{,])[ \t\[]{0,9}(?:[\w"' -]{1,99}+\.){200}""", re.MULTILINE)
_TOO_DEEP = "its lists or tables are nested too deeply. No field takes more than one list."


class _EntryError(UsageError):
    """Its message starts with the entry's kind and number."""


@cache
def shipped_issues() -> tuple[KnownIssue, ...]:
    return tuple(_with_file({}, _SHIPPED).values())


def known_issues(files: Iterable[Path]) -> tuple[KnownIssue, ...]:
    """The shipped ones, and then those in `files`."""
    shipped = {issue.id: issue for issue in shipped_issues()}
    return tuple(reduce(_with_file, dict.fromkeys(files), shipped).values())


def lines_that_retire(issue: KnownIssue) -> str:
    return f'[[retired]]\nid = "{issue.id}"'


def _with_file(earlier: dict[str, KnownIssue], file: Path) -> dict[str, KnownIssue]:
    try:
        return _with_tables(dict(earlier), file, _document(file))
    except OSError as error:
        raise UsageError(f"cannot read the known issues in {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file}: it is not UTF-8, as TOML must be.") from None
    except RecursionError:
        raise UsageError(f"{file}: {_TOO_DEEP}") from None
    except _EntryError as error:
        raise UsageError(f"{file}, {error}") from None
    except ValueError as error:
        raise UsageError(f"{file}: {error}") from None


def _with_tables(
    issues: dict[str, KnownIssue], file: Path, document: dict[str, Any]
) -> dict[str, KnownIssue]:
    for kind in ("issue", "retired"):
        for number, entry in enumerate(_entries(document, kind), 1):
            try:
                if kind == "retired":
                    issue = _retired(entry, issues)
                else:
                    issue = _issue(
                        {"id": re.sub(r"\W", "_", f"{file.stem}_{number}", flags=re.ASCII)} | entry
                    )
                    if issue.id in issues:
                        raise UsageError(f"another issue has the id {issue.id}.")
            except UsageError as error:
                label = f" ({entry['id']})" if "id" in entry else ""
                raise _EntryError(f"{kind} {number}{label}: {error}") from None
            issues[issue.id] = issue
    return issues


def _retired(entry: dict[str, Any], issues: dict[str, KnownIssue]) -> KnownIssue:
    for key in entry:
        _one_of("key", key, ["id", "reason", "link"])
    if "id" not in entry:
        raise UsageError("it has no id.")
    return replace(issues[_one_of("known issue", _id(entry["id"]), issues)], is_retired=True)


def _document(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        content = stream.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise UsageError(f"a file of known issues has at most {_LARGEST_FILE:,} bytes.")
    text = content.decode("utf-8-sig")
    if _DEEP_KEY.search(text):
        raise UsageError(_TOO_DEEP)
    document = _lowered(tomllib.loads(text))
    for key in document:
        _one_of("key", key, ["format", "title", "issue", "retired"])
    if document.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise UsageError(f"it has format {document['format']!r}, and this release reads {FORMAT}.")
    return document


def _entries(document: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    entries = document.get(kind, [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        what = "issue" if kind == "issue" else "issue to retire"
        raise UsageError(f"each {what} starts with a line [[{kind}]].")
    return [_lowered(entry) for entry in entries]


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise UsageError("two keys of one table differ only in letter case.")
    return lowered


def _issue(entry: dict[str, Any]) -> KnownIssue:
    for key in entry:
        _one_of("key", key, _READERS)
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        try:
            fields["witness_name" if key == "witness" else key] = _READERS[key](value)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None
    if missing := [key for key in ("kernels", "failures", "reason") if not fields.get(key)]:
        raise UsageError(f"it has no {missing[0]}.")
    issue = KnownIssue(**fields)
    if issue.problems and not issue.witness:
        raise UsageError("problems that are set aside need a witness, which goes on running them.")
    if issue.witness and not issue.touches(issue.witness):
        raise UsageError("its witness is not among its kernels.")
    return issue


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"write {value!r} as text in quotes.")
    return " ".join(value.split())


def _words(value: object) -> tuple[str, ...]:
    """A list, or one text with commas."""
    items = map(_text, value if isinstance(value, list) else [value])
    if not (
        words := [word.strip().lower() for item in items for word in re.split("[,;]", item) if word.strip()]
    ):
        raise UsageError("it is empty.")
    return tuple(words)


def _one_of(kind: str, word: str, choices: Iterable[str]) -> str:
    if (spelled := re.sub("[ -]", "_", word.lower())) not in choices:
        raise unknown(kind, word, choices)
    return spelled


def _id(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", spelled := re.sub("[ -]", "_", _text(value).lower())):
        raise UsageError("it is part of a test's name, so it has only letters, digits and _.")
    return spelled


def _name(value: object) -> str:
    return re.sub(r"^(.*::)?(test_)?", "", _text(value), flags=re.IGNORECASE)


def _api(value: object) -> int:
    return int(_one_of("API", str(value), ["2", "3"]))


def _versions(value: object) -> SpecifierSet:
    words = _words(value)
    if len(words) > 1 and any(word[0].isdigit() for word in words):
        raise UsageError(f'every clause must hold, so write {value!r} as a range, like ">=4.2,<4.4".')
    clauses = (f"=={word.removesuffix('.*')}.*" if word[0].isdigit() else word for word in words)
    try:
        return SpecifierSet(",".join(clauses))
    except InvalidSpecifier:
        raise UsageError(
            f'{value!r} is no range of versions. Write it like "13.0" or ">=4.2,<4.4".'
        ) from None


_READERS: dict[str, Callable[[Any], object]] = {
    "id": _id,
    "kernels": lambda value: tuple(map(_name, _words(value))),
    "spared": lambda value: tuple(map(_name, _words(value))),
    "api": _api,
    "gpus": lambda value: tuple(word.replace("sm_", "sm") for word in _words(value)),
    "compilers": lambda value: tuple(_one_of("compiler", word, COMPILERS) for word in _words(value)),
    "cuda": _versions,
    "cutlass": _versions,
    "failures": lambda value: frozenset(
        FailureKind(_one_of("failure", w, _EXPECTABLE)) for w in _words(value)
    ),
    "problems": lambda value: _one_of("class of problems", _text(value), PROBLEM_CLASSES),
    "witness": _name,
    "reason": _text,
    "link": _text,
}
