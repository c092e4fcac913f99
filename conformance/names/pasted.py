"""Finds the names in what a user pasted: a list, a line of a test's output, or a symbol from nsys or ncu."""

import re

from conformance.errors import UsageError
from conformance.testgen.cases import check_length

_LONGEST_TEXT = 1 << 20
_OF_A_TEST = r"SM(?:\d+[a-z]*|None)_Device_"
_OF_THE_PROFILER = r"cutlass(?:3x)?_(?:\d+_|sm\d+_)?(?:[a-z]*tensorop|simt|wmma)_"


def looks_like_a_name(text: str) -> bool:
    """Whether an argument among options is a name, and not some option's value such as a path."""
    is_path = "/" in text.partition("::")[0] and "::" not in text
    return not is_path and bool(
        re.match(rf"(\S*::|[\w.]*\.)?(test_|TEST\()?{_OF_A_TEST}|\*|cutlass(3x)?_?\*", text, re.IGNORECASE)
        or re.search(_OF_THE_PROFILER, text, re.IGNORECASE)
    )


def is_for_the_profiler(name: str) -> bool:
    """A misspelt `cutlass` counts, so that it gets suggestions from the manifest."""
    return bool(re.fullmatch(r"(?i)cutl[\w*]*|[\w*]*\*[\w*]*", name)) and not re.search(
        _OF_A_TEST, name, re.IGNORECASE
    )


def names_in(text: str) -> list[str]:
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"a list of names has at most {_LONGEST_TEXT:,} characters.")
    names = _unwrapped(text.strip().strip("'\"").removeprefix("--kernels=").removeprefix("--gtest_filter="))
    for name in names:
        check_length(name)
    return names or [text]


def _unwrapped(text: str) -> list[str]:
    if found := re.match(r"(?:CUTLASS_TEST_L\d|TEST)\(\s*(\w+)\s*,\s*(\w+)", text):
        return [f"{found[1]}.{found[2]}"]
    # As gtest prints a test, and as unittest does.
    if found := re.match(r"\[[ A-Z]+\] +([\w.]+)|(?:(?:FAIL|ERROR): )?(test_SM[\w-]+) \(", text):
        return [found[1] or found[2]]
    if re.search(_OF_A_TEST, text, re.IGNORECASE) and "::" in text:
        return [text]
    # A mangled name gives each identifier's length before it.
    if text.startswith("_Z") and (found := re.search(rf"(?<!\d)(\d{{1,3}})(?={_OF_THE_PROFILER})", text)):
        return [text[found.end() : found.end() + int(found[1])]]
    if re.search(r"[<(:/]|\.cu\b", text) and (wrapped := re.findall(rf"{_OF_THE_PROFILER}\w+", text)):
        return list(dict.fromkeys(wrapped))
    if "cutlass::" in text or text.startswith("_ZN7cutlass"):
        raise UsageError(
            "this is a kernel's C++ type, with no name of the profiler in it. "
            "To test a type of your own, give its header to a UserGemm: see docs/your-own-kernel.md."
        )
    names = re.findall(r"[^,;\s]+", text)
    # unittest puts the module and the class before a test's name.
    return [re.sub(r"(?i)^(\w+\.)+(?=test_SM)", "", name) for name in names]
