"""One kernel of the profiler as its generator writes it in C++, and how that text is taken apart."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from conformance.elements import ELEMENTS, Element
from conformance.errors import UsageError
from conformance.kernels.kernel import Shape
from conformance.layouts import Layout


class NotTestable(UsageError):
    """No description of ours is this kernel. The reason leaves out the values, so that it can be counted."""


def compact(cpp: str) -> str:
    """Without comments, spaces and the outermost namespaces."""
    bare = re.sub(r"//.*", "", cpp).replace("typename ", "").replace("cutlass::", "").replace("cute::", "")
    return "".join(bare.split())


@lru_cache(maxsize=4096)
def split(text: str) -> tuple[str, tuple[str, ...]]:
    """The template's name and its arguments. Whatever follows them, such as `::Kernel`, is dropped."""
    name, bracket, rest = text.partition("<")
    arguments, depth, start = list[str](), 0, 0
    for mark in re.finditer("[<>,]", rest) if bracket else ():
        depth += (mark[0] == "<") - (mark[0] == ">")
        if depth < 0 or (depth, mark[0]) == (0, ","):
            arguments.append(rest[start : mark.start()])
            start = mark.end()
        if depth < 0:
            break
    return name, tuple(arguments)


@dataclass(frozen=True)
class Instance:
    name: str
    cpp: str

    @cached_property
    def templates(self) -> dict[str, tuple[str, ...]]:
        """The arguments of each template that its aliases instantiate. Its own name is shortened to X."""
        return dict(
            map(split, re.findall(r"using\w+=([^;]*<[^;]*);", compact(self.cpp.replace(self.name, "X"))))
        )

    def arguments(self, template: str, labels: str) -> dict[str, str]:
        """By the words of `labels`. A release of CUTLASS that passes others builds a kernel unknown to us."""
        given, words = self.templates.get(template, ()), labels.split()
        require(len(given) == len(words), f"it gives {template} other arguments than we know")
        return dict(zip(words, given, strict=True))


def require(holds: object, reason: str) -> None:
    if not holds:
        raise NotTestable(reason)


_ELEMENTS = {compact(element.cpp): element for element in ELEMENTS.values()}
_LAYOUTS = {compact(layout.cpp): layout for layout in Layout}


def element(text: str) -> Element:
    require("type_erased" not in text, "we have no kernels whose types are chosen at run time")
    require(text != "uint1b_t", "we have no binary kernels")
    require(text in _ELEMENTS, f"we have no operands of type {text}")
    return _ELEMENTS[text]


def layout(text: str) -> Layout:
    """A grouped kernel's layout is a pointer."""
    require("Interleaved" not in text, "we have no interleaved layouts")
    require(text.rstrip("*") in _LAYOUTS, "we have no such layout")
    return _LAYOUTS[text.rstrip("*")]


def number(text: str) -> int:
    """The last one in a name, as in `arch::Sm80`."""
    return int(re.findall(r"\d+", text)[-1])


def shape(text: str) -> Shape:
    m, n, k = map(int, re.findall(r"\d+", text))
    return m, n, k
