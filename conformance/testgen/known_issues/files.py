"""Reads the files of known issues: each family's own, and those that users give."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import COMPILERS, Kernel
from conformance.testgen.family import AnyFamily
from conformance.testgen.known_issues.issue import KnownIssue
from conformance.testgen.known_issues.scopes import FieldConditions, NamePatterns
from conformance.testgen.registry import families, problem_classes
from conformance.verdict import FailureKind

FORMAT = 1
_LARGEST_FILE = 1 << 20
_EXPECTABLE = [kind.value for kind in FailureKind if kind is not FailureKind.UNEXPECTED_PASS]
# tomllib takes time and memory by the square of a dotted key's parts.
_DEEP_KEY = re.compile(r"""(?:^|[{,])[ \t\[]{0,9}(?:[\w"' -]{1,99}+\.){200}""", re.MULTILINE)
_TOO_DEEP = "its lists or tables are nested too deeply. No field takes more than one list."


class _EntryError(UsageError):
    """Its message starts with the entry's kind and number."""


def shipped_issues() -> tuple[KnownIssue, ...]:
    """The known issues of every registered family."""
    return _of_families(families())


@cache
def _of_families(registered: tuple[AnyFamily, ...]) -> tuple[KnownIssue, ...]:
    kernel_types = defaultdict(list)
    for family in registered:
        if (file := family.file("known_issues.toml")).is_file():
            kernel_types[file].append(family.kernel_type)
    issues = dict[str, KnownIssue]()
    # One family can say that it also has another's issue, whichever of them comes first.
    for kind, read in (("issue", _family_issue), ("also", _widened)):
        for file, types in kernel_types.items():
            with _naming(file):
                _add_entries(issues, _document(file, "issue", "also"), kind, partial(read, types))
    return tuple(issues.values())


def known_issues(files: Iterable[Path]) -> tuple[KnownIssue, ...]:
    """Returns the shipped issues, followed by those in the user's `files`."""
    issues = {issue.id: issue for issue in shipped_issues()}
    for file in dict.fromkeys(files):
        with _naming(file):
            document = _document(file, "issue", "retired")
            _add_entries(issues, document, "issue", partial(_users_issue, file))
            _add_entries(issues, document, "retired", _retired)
    return tuple(issues.values())


def lines_that_retire(issue: KnownIssue) -> str:
    return f'[[retired]]\nid = "{issue.id}"'


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    """Turns whatever is wrong with the file into a message that starts with its name."""
    try:
        yield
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


_Issues = dict[str, KnownIssue]
_ReadEntry = Callable[[int, dict[str, Any], _Issues], KnownIssue]
"""From an entry's number, its table, and the issues so far."""


def _add_entries(issues: _Issues, document: dict[str, Any], kind: str, read: _ReadEntry) -> None:
    for number, entry in enumerate(_entries(document, kind), 1):
        try:
            issue = read(number, entry, issues)
        except UsageError as error:
            label = f" ({entry['id']})" if "id" in entry else ""
            raise _EntryError(f"{kind} {number}{label}: {error}") from None
        issues[issue.id] = issue


def _users_issue(file: Path, number: int, entry: dict[str, Any], issues: _Issues) -> KnownIssue:
    default_id = re.sub(r"\W", "_", f"{file.stem}_{number}", flags=re.ASCII)
    fields = _read_fields({"id": default_id} | entry, _READERS | _PATTERN_READERS, "kernels")
    patterns = {key: fields.pop(key) for key in _PATTERN_READERS if key in fields}
    issue = _checked(KnownIssue(scopes=(NamePatterns(**patterns),), **fields))
    if (shipped := issues.get(issue.id)) and _is_a_copy(issue, shipped):
        return replace(shipped, scopes=shipped.scopes + issue.scopes)
    return _new(issue, issues)


def _is_a_copy(issue: KnownIssue, shipped: KnownIssue) -> bool:
    """A user's file may have begun as a copy of an earlier release's, which gave no versions of CUTLASS."""
    reworded = replace(issue, scopes=shipped.scopes, reason=shipped.reason, link=shipped.link)
    return not shipped.is_users and replace(reworded, cutlass=issue.cutlass or shipped.cutlass) == shipped


def _new(issue: KnownIssue, issues: _Issues) -> KnownIssue:
    if issue.id in issues:
        raise UsageError(f"another issue has the id {issue.id}.")
    return issue


def _family_issue(
    types: list[type[Kernel]], number: int, entry: dict[str, Any], issues: _Issues
) -> KnownIssue:
    fields = _read_fields(entry, _READERS | {"where": partial(FieldConditions.read, types)}, "id", "where")
    return _new(_checked(KnownIssue(scopes=(fields.pop("where"),), **fields)), issues)


def _widened(types: list[type[Kernel]], number: int, entry: dict[str, Any], issues: _Issues) -> KnownIssue:
    issue = _earlier(entry, issues, "where")
    return replace(issue, scopes=(*issue.scopes, FieldConditions.read(types, entry.get("where"))))


def _retired(number: int, entry: dict[str, Any], issues: _Issues) -> KnownIssue:
    return replace(_earlier(entry, issues, "reason", "link"), is_retired=True)


def _earlier(entry: dict[str, Any], issues: _Issues, *other_keys: str) -> KnownIssue:
    """The issue that an entry refers to by its id."""
    for key in entry:
        _one_of("key", key, ["id", *other_keys])
    if "id" not in entry:
        raise UsageError("it has no id.")
    return issues[_one_of("known issue", _id(entry["id"]), issues)]


def _document(file: Path, *kinds: str) -> dict[str, Any]:
    with file.open("rb") as stream:
        content = stream.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise UsageError(f"a file of known issues has at most {_LARGEST_FILE:,} bytes.")
    text = content.decode("utf-8-sig")
    if _DEEP_KEY.search(text):
        raise UsageError(_TOO_DEEP)
    document = _lowered(tomllib.loads(text))
    for key in document:
        _one_of("key", key, ["format", "title", *kinds])
    if document.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise UsageError(f"it has format {document['format']!r}, and this release reads {FORMAT}.")
    return document


def _entries(document: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    entries = document.get(kind, [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        what = "issue to retire" if kind == "retired" else "issue"
        raise UsageError(f"each {what} starts with a line [[{kind}]].")
    return [_lowered(entry) for entry in entries]


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise UsageError("two keys of one table differ only in letter case.")
    return lowered


def _read_fields(
    entry: dict[str, Any], readers: Mapping[str, Callable[[Any], object]], *required: str
) -> dict[str, Any]:
    for key in entry:
        _one_of("key", key, readers)
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        try:
            fields["witness_name" if key == "witness" else key] = readers[key](value)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None
    if missing := [key for key in (*required, "failures", "reason") if not fields.get(key)]:
        raise UsageError(f"it has no {missing[0]}.")
    return fields


def _checked(issue: KnownIssue) -> KnownIssue:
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


_PATTERN_READERS: dict[str, Callable[[Any], object]] = {
    "kernels": lambda value: tuple(map(_name, _words(value))),
    "spared": lambda value: tuple(map(_name, _words(value))),
    "api": _api,
}
_READERS: dict[str, Callable[[Any], object]] = {
    "id": _id,
    "gpus": lambda value: tuple(word.replace("sm_", "sm") for word in _words(value)),
    "compilers": lambda value: tuple(_one_of("compiler", word, COMPILERS) for word in _words(value)),
    "cuda": _versions,
    "cutlass": _versions,
    "failures": lambda value: frozenset(
        FailureKind(_one_of("failure", w, _EXPECTABLE)) for w in _words(value)
    ),
    "problems": lambda value: _one_of("class of problems", _text(value), problem_classes()),
    "witness": _name,
    "reason": _text,
    "link": _text,
}
