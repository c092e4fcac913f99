"""The command-line options, and their translation into settings."""

import argparse
import math
import os
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from conformance.arch import Target
from conformance.errors import UsageError, unknown
from conformance.execution.sanitizer import TOOLS
from conformance.kernels.kernel import COMPILERS
from conformance.running.settings import RUN_ON, Settings
from conformance.testgen.shards import Shard
from conformance.testgen.suite import Level

_LONGEST_TIMEOUT = 24 * 3600
_LARGEST_COUNT = 10_000


def _one_of(what: str, choices: Collection[str], text: str) -> str:
    if text.lower() not in choices:
        raise unknown(what, text, choices)
    return text.lower()


def _compilers(text: str) -> tuple[str, ...]:
    names = re.findall(r"[^,;\s]+", text.lower()) or [text]
    for name in names:
        if name not in COMPILERS:
            raise unknown("compiler", name, COMPILERS)
    return tuple(name for name in COMPILERS if name in names)


def _path(text: str) -> Path:
    if not text:
        raise UsageError("the path is empty.")
    return Path(text).expanduser().absolute()


def _not_empty(text: str) -> str:
    if not text.strip():
        raise UsageError("it is empty. Give a folder or a git revision.")
    return text


def _seed(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text):
        raise UsageError(f"{text!r} is not a whole number from 0 up, of at most 20 digits.")
    return int(text)


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text) or int(text) > _LARGEST_COUNT:
        raise UsageError(f"{text!r} is not a whole number from 0 to {_LARGEST_COUNT}.")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise UsageError(f"{text!r} is not a number of seconds above 0 and up to {_LONGEST_TIMEOUT}.")
    return seconds


# For each field of Settings: how to read it, its placeholder, and its help.
_OPTIONS: dict[str, tuple[Callable[[str], object], str, str]] = {
    "run_on": (
        partial(_one_of, "place to run", RUN_ON),
        "|".join(RUN_ON),
        "where kernels run; auto is a GPU if one can run the kernel, else the CPU",
    ),
    "level": (Level.parse, "|".join(Level), "each includes the one before (default: standard)"),
    "compilers": (
        _compilers,
        ",".join(COMPILERS),
        "which compilers to test (default: all; host is g++, for tile iterators and conversions)",
    ),
    "cutlass": (_path, "DIR", "a folder with include/ (default: CUTLASS_PATH, else the installed package)"),
    "cuda_home": (_path, "DIR", "a CUDA toolkit (default: CUDA_HOME, else the wheels, else nvcc on PATH)"),
    "target": (
        Target.parse,
        "ARCH",
        "what to compile for (default: the GPU, else the kernel's architecture)",
    ),
    "kernel_cache": (_path, "DIR", "where built kernels are kept (default: ~/.cache/conformance)"),
    "data_seed": (_seed, "N", "varies the operands (default: 0)"),
    "kernel_timeout": (_seconds, "S", "seconds that one problem may take (default: 60)"),
    "compile_timeout": (_seconds, "S", "seconds that one run of a compiler may take (default: 900)"),
    "resume": (_path, "JUNIT", "keeps that run's finished cases, and runs the rest"),
    "shrink_time": (
        lambda text: 0 if text in ("0", "0s") else _seconds(text),
        "S",
        "seconds to spend on making a failing problem small; 0 for none (default: 10)",
    ),
    "locate": (
        _count,
        "N",
        "how many failures each process traces to source lines; 0 for none (default: 5)",
    ),
    "changed_from": (
        _not_empty,
        "DIR|REV",
        "a quick check: runs a few cases that reach what differs between that tree and --cutlass",
    ),
    "known_issues": (_path, "FILE", "adds your known issues to the shipped ones; may be repeated"),
    "problems": (_path, "FILE", "a CSV file of shapes (m, n, k) that every GEMM case runs too"),
    "random_problems": (
        _count,
        "N",
        "how many random problems each case runs besides its own (default: 0, and 24 in a hunt)",
    ),
    "shard": (Shard.parse, "I/N", "runs one of N disjoint parts of the selection; I counts from 1"),
    "sanitize": (
        partial(_one_of, "sanitizer", TOOLS),
        "|".join(TOOLS),
        "runs kernels under compute-sanitizer",
    ),
}
NAMES = tuple(_OPTIONS)
_REPEATABLE = {"known_issues"}
_VARIABLES = {"cutlass": "CUTLASS_PATH", "cuda_home": "CUDA_HOME"}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_options(add: Callable[..., object], *names: str) -> None:
    """Declares the named options, or all. `add` is argparse's add_argument or pytest's addoption."""
    for name in names or NAMES:
        _, placeholder, help_text = _OPTIONS[name]
        add(
            _flag(name),
            action="append" if name in _REPEATABLE else "store",
            metavar=placeholder,
            help=help_text,
        )


def read_settings(given: argparse.Namespace) -> Settings:
    values: dict[str, Any] = {"reports": Path("reports").absolute()}
    for name, (read, _, _) in _OPTIONS.items():
        text = getattr(given, name, None)
        if text is None and name in _VARIABLES:
            text = os.environ.get(_VARIABLES[name]) or None
        if text is not None:
            try:
                values[name] = tuple(map(read, text)) if name in _REPEATABLE else read(text)
            except UsageError as error:
                raise UsageError(f"{_flag(name)}: {error}") from None
    return Settings(**values)
