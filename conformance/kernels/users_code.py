"""What every kernel that a user wrote has: a header, and the options with which its owner builds it."""

import hashlib
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from conformance.arch import SHARED_BYTES, Target
from conformance.errors import UsageError
from conformance.kernels.kernel import Kernel
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.user_paths import beside_the_suite, check_readable

PathLike = str | os.PathLike[str]

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]{0,99}"
_ARCHS = sorted({*SHARED_BYTES, 86, 87, 103, 110, 121})
_LONGEST_LABEL, _LONGEST_EXPRESSION = 100, 20_000
# Whatever could end a declaration or a line, or hide the code behind it.
_NOT_IN_AN_EXPRESSION = re.compile(r"[;#\"'\\@$`]|//|/\*|[^ -~]")
_NOT_IN_A_MACRO = re.compile(r"//|/\*|\\$|[^ -~]")
# nvcc hands its options to a shell.
_FLAG = re.compile(r"--?[A-Za-z][A-Za-z0-9_=+,.:/-]{0,200}")
_SET_ELSEWHERE = {
    r"arch|code|gencode|gpu-architecture|gpu-code|generate-code": "--target and the field arch choose that",
    r"I.*|include-path|isystem": "the field include takes folders",
    r"o|c|E|M.*|cubin|ptx|fatbin|run|shared|keep.*|optf|options-file|ccbin|cudart": "the harness sets that",
    r"rdc|dc|dlto|relocatable-device-code": "a kernel is built from one translation unit",
}
_KNOWN_TO_NVRTC = re.compile(
    r"-[DU].*|--?(use_fast_math|ftz|prec-div|prec-sqrt|fmad|maxrregcount|std|restrict|lineinfo"
    r"|extra-device-vectorization)(=.*)?"
)


@dataclass(frozen=True, kw_only=True)
class UsersCode(Kernel):
    """A kernel in a user's own file. Its name gives only a label, so it runs from its suite alone.

    docs/your-own-kernel.md has the fields.
    """

    key_type: ClassVar[type[FunctionalKey]] = FunctionalKey
    api: ClassVar[int] = 2
    learns_from_host_code: ClassVar[bool] = True

    arch: int
    header: PathLike
    label: str = ""
    include: Sequence[PathLike] = ()
    defines: Mapping[str, Any] | Sequence[str] = ()
    flags: Sequence[str] = ()
    without: Sequence[str] = ()

    def __post_init__(self) -> None:
        if type(self.arch) is not int or self.arch not in _ARCHS:
            known = ", ".join(map(str, _ARCHS))
            raise UsageError(f"arch={self.arch!r} is none of {known}. Write it like arch=80.")
        if not re.fullmatch(rf"[A-Za-z0-9_]{{0,{_LONGEST_LABEL}}}", str(self.label)):
            raise UsageError(f"label={self.label!r} may have up to 100 letters, digits and underscores.")
        header, folders = beside_the_suite(self.header), tuple(map(beside_the_suite, several(self.include)))
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise UsageError(f"include takes folders, and {missing[0]} is none.")
        check_readable(header)
        self._settle(
            header=header,
            include=folders,
            defines=_read_defines(self.defines),
            flags=_read_flags(self.flags),
            without=tuple(str(name).lower() for name in several(self.without)),
        )

    def _settle(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    @abstractmethod
    def subject(self) -> str:
        """The C++ that names what is tested in the header."""

    @property
    def name(self) -> str:
        return f"SM{self.arch}_Device_{self.family_name}_{self.label or _as_label(self.subject)}"

    @classmethod
    def from_name(cls, name: str) -> Self:
        raise UsageError("only its suite knows a user's kernel. Run pytest on that file, with -k.")

    @property
    def key(self) -> FunctionalKey:
        raise UsageError(f"{self.name} is a user's kernel, so no operation table lists it.")

    @property
    def is_a_program(self) -> bool:
        """Whether the file may have a `main` of its own."""
        return Path(self.header).suffix.lower() in (".cu", ".cc", ".cpp", ".cxx")

    @property
    def include_folders(self) -> tuple[Path, ...]:
        # A linked header may include a file beside its target.
        header = Path(self.header)
        return (*map(Path, self.include), *[header.resolve().parent] * header.is_symlink())

    @property
    def users_folders(self) -> tuple[str, ...]:
        return tuple(f"{folder}/" for folder in (Path(self.header).parent, *self.include_folders))

    @property
    def folders_of_cutlass(self) -> tuple[str, ...]:
        return ("tools/util/include", "examples/common")

    def flags_for(self, compiler: str) -> tuple[str, ...]:
        return tuple(flag for flag in self.flags if compiler != "nvrtc" or _KNOWN_TO_NVRTC.fullmatch(flag))

    def builds_for(self, target: Target) -> bool:
        """From Hopper on, code may use instructions that only its own generation has."""
        if self.arch < 90:
            return super().builds_for(target)
        return bool(target.suffix) and target.capability // 10 == self.arch // 10

    def why_nvrtc_cannot_build(self, first_error: str) -> str | None:
        """If the error is in the user's files, or in what they include for the host."""
        is_in_own_file = first_error.startswith(self.users_folders)
        is_for_the_host = re.match(r"\S*(/device/|\.\./)", first_error)
        if is_in_own_file or is_for_the_host or "cannot open source file" in first_error:
            return f"its header needs nvcc: {first_error}"
        return None


def several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def cpp_expression(field: str, given: object, example: str) -> str:
    """`given` on one line, if it can stand in a declaration without changing the code around it."""
    text = " ".join(given.split()) if isinstance(given, str) else ""
    shown = f"{field}={given!r:.200} is not a name like {example}, or other C++ that means one"
    if not 0 < len(text) <= _LONGEST_EXPRESSION:
        raise UsageError(f"{shown}. It takes a string of 1 to {_LONGEST_EXPRESSION:,} characters.")
    if found := _NOT_IN_AN_EXPRESSION.search(text):
        raise UsageError(f"{shown}: it has {found[0]!r} in it.")
    brackets = re.sub(r"[^()\[\]{}]", "", text)
    while (shorter := re.sub(r"\(\)|\[\]|\{\}", "", brackets)) != brackets:
        brackets = shorter
    if brackets:
        raise UsageError(f"{shown}: its brackets do not match.")
    return text


def _as_label(subject: str) -> str:
    words = "_".join(re.findall(r"\w+", subject))
    if len(words) <= _LONGEST_LABEL or re.fullmatch(rf"{IDENTIFIER}(::{IDENTIFIER}){{0,9}}", subject):
        return words
    return f"{words[: _LONGEST_LABEL - 9]}_{hashlib.sha256(subject.encode()).hexdigest()[:8]}"


def _read_defines(given: Any) -> tuple[str, ...]:
    """Each as NAME=VALUE."""
    if isinstance(given, Mapping):
        values = {name: int(value) if isinstance(value, bool) else value for name, value in given.items()}
        given = [f"{name}={'' if value is None else value}" for name, value in values.items()]
    settled = []
    for each in several(given):
        name, has_value, value = str(each).strip().removeprefix("-D").partition("=")
        if not re.fullmatch(rf"{IDENTIFIER}(\([\w, .]*\))?", name, re.ASCII):
            raise UsageError(f"defines takes macros like {{'TILE': 128}} or ['TILE=128'], not {each!r:.200}.")
        if found := _NOT_IN_A_MACRO.search(value.rstrip(" ")):
            raise UsageError(f"the value of the macro {name} must be one line without {found[0]!r}.")
        settled.append(f"{name}={value if has_value else 1}")
    return tuple(settled)


def _read_flags(given: Any) -> tuple[str, ...]:
    flags = tuple(word for each in several(given) for word in str(each).split())
    for flag in flags:
        if not _FLAG.fullmatch(flag):
            raise UsageError(
                f"flags takes options like --use_fast_math or -Xptxas=-O1, each one word, not {flag!r:.200}."
            )
        for pattern, cause in _SET_ELSEWHERE.items():
            if re.fullmatch(rf"--?({pattern})(=.*)?", flag):
                raise UsageError(f"flags may not have {flag}: {cause}.")
    return flags
