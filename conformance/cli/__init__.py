"""Parses the arguments of the `conformance` command."""

import argparse
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from conformance.changes.quick_check import FULL_QUOTA
from conformance.cli import commands
from conformance.cli.version import VERSION
from conformance.errors import UsageError
from conformance.names.pasted import looks_like_a_name
from conformance.running import options
from conformance.verdict import MachineTrouble

_INTERRUPTED, _USAGE_ERROR = 2, 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _parser() -> _Parser:
    parser = _Parser(prog="conformance", description="Builds, runs and checks CUTLASS kernels.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    add_command = parser.add_subparsers(dest="command", required=True).add_parser
    add_command("run", help="test the shipped suites, or any named kernels")
    add_command("coverage", help="say which headers and lines a selection of cases reaches")

    listing = add_command("list", help="print the names of the shipped cases")
    listing.add_argument(
        "words", nargs="*", metavar="WORD", help="list only the names that contain every word"
    )
    listing.add_argument("-k", action="append", default=[], metavar="WORD", help="the same")
    listing.add_argument("--keys", action="store_true", help="head each group with what its kernels compute")
    options.add_options(listing.add_argument, "level", "compilers")

    show = add_command("show", help="print a kernel's CUDA source")
    show.add_argument("name", metavar="NAME", help="ours, the profiler's, or that of a test of CUTLASS's")
    show.add_argument("--shim", action="store_true", help="print its host shim instead")
    options.add_options(show.add_argument, "cutlass")

    manifest = add_command(
        "manifest", help="count the profiler's kernels that can be tested, and say why not"
    )
    manifest.add_argument("patterns", nargs="*", metavar="PATTERN", help="as the profiler's --kernels takes")
    manifest.add_argument("--list", action="store_true", help="print each kernel, with our name for it")
    options.add_options(manifest.add_argument, "cutlass")

    select = add_command("select", help="name the default kernel that serves a GEMM, or say why none does")
    select.add_argument("types", metavar="TYPE", help="such as f16, or those of A, B and D: f16,f16,f16")
    select.add_argument("sizes", metavar="MxNxK")
    select.add_argument("--layouts", default="TNT", help="of A, B and D; T is row-major (default: TNT)")
    select.add_argument("--batch", type=int, default=1, metavar="N")
    select.add_argument("--alignment", metavar="A-B-C", help="elements that divide the pointers and strides")
    select.add_argument("--gpu", metavar="ARCH", help="a compute capability (default: the GPU at hand)")
    select.add_argument("--allow-tf32x3", action="store_true", help="let tensor cores multiply f32")

    doctor = add_command("doctor", help="say what was found, what is missing and how to get it")
    options.add_options(doctor.add_argument, "cutlass", "cuda_home", "kernel_cache")

    digests = add_command(
        "digests", help="compare the output bits of two runs, such as a GPU's and the CPU's"
    )
    digests.add_argument("files", nargs=2, type=Path, metavar="JUNIT")

    report = add_command("report", help="merge JUnit files into one HTML page and a Markdown summary")
    report.add_argument("files", nargs="+", type=Path, metavar="JUNIT", help="a file, or a folder of them")
    report.add_argument("--html", type=Path, default=Path("reports/report.html"), metavar="FILE")
    report.add_argument("--markdown", type=Path, default=Path("reports/summary.md"), metavar="FILE")
    report.add_argument("--expect-files", type=int, metavar="N", help="any other number is incomplete")

    diff = add_command("diff", help="say what changed between two runs, or between one run's compilers")
    diff.add_argument("old", type=Path, metavar="OLD", help="a JUnit file, or a folder of them")
    diff.add_argument(
        "new", type=Path, nargs="?", metavar="NEW", help="left out, nvcc is compared with NVRTC"
    )

    faults = add_command("faults", help="plant faults in a copy of the headers, and say which are caught")
    faults.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="only faults whose id or group contains one of these; with --random, whose header's path does",
    )
    faults.add_argument(
        "--random", type=int, metavar="N", help="N mechanical faults, in place of the catalogue's"
    )
    faults.add_argument(
        "--cases",
        type=int,
        default=FULL_QUOTA,
        metavar="N",
        help=f"how many cases a random fault meets, where a 3.x kernel counts for 3 (default: {FULL_QUOTA})",
    )
    options.add_options(
        faults.add_argument,
        *("run_on", "compilers", "cutlass", "cuda_home", "target", "kernel_cache"),
        *("data_seed", "kernel_timeout", "compile_timeout", "sanitize"),
    )

    bisect = add_command("bisect", help="find the commit of CUTLASS at which a case began to fail")
    bisect.add_argument("good", metavar="GOOD", help="a commit on which the case passes")
    bisect.add_argument(
        "bad", metavar="BAD", help="one on which it fails; if this is the older, the fix is found"
    )
    bisect.add_argument("name", metavar="NAME", help="a kernel or a case")
    options.add_options(
        bisect.add_argument,
        *("run_on", "compilers", "cutlass", "cuda_home", "target", "kernel_cache", "data_seed"),
        *("kernel_timeout", "compile_timeout", "known_issues", "problems", "random_problems", "sanitize"),
    )

    hunt = add_command("hunt", help="test random kernels on random problems, for a given time")
    hunt.add_argument("--minutes", type=float, required=True, metavar="N", help="how long to hunt")
    hunt.add_argument("--cases", type=int, metavar="N", help="end sooner, once this many have been tested")
    hunt.add_argument(
        "-k", default="", metavar="EXPRESSION", help="only cases whose names match, as in pytest"
    )
    hunt.add_argument(
        "--junitxml",
        "--junit-xml",
        type=Path,
        default=Path("reports/hunt.xml"),
        metavar="FILE",
        help="(default: reports/hunt.xml)",
    )
    options.add_options(
        hunt.add_argument,
        *("run_on", "compilers", "cutlass", "cuda_home", "target", "kernel_cache", "data_seed"),
        *("kernel_timeout", "compile_timeout", "shrink_time", "locate", "known_issues", "random_problems"),
        "sanitize",
    )
    hunt.set_defaults(random_problems="24")

    cache = add_command("cache", help="show the kernel cache, and with a limit prune it")
    cache.add_argument("--keep-days", type=float, metavar="N", help="remove what was not used for this long")
    cache.add_argument(
        "--keep-gb", type=float, metavar="N", help="remove the least recently used beyond this"
    )
    options.add_options(cache.add_argument, "kernel_cache")
    return parser


def _run_parser() -> _Parser:
    """Only for the help. pytest reads the arguments."""
    parser = _Parser(
        prog="conformance run",
        usage="%(prog)s [NAME...] [options]",
        description="Builds kernels with nvcc and NVRTC, runs them, and checks them against a reference.",
        epilog="Every other option of pytest works too. The exit code is 0 for a pass, 1 for a failure or a "
        "run that proves nothing, 2 if interrupted, 4 for bad usage, and 5 if nothing is selected.",
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a kernel or a case as `conformance list` prints it, or a name or pattern of CUTLASS's "
        "profiler (default: the shipped suites)",
    )
    add = parser.add_argument_group("which cases").add_argument
    add("-k", metavar="EXPRESSION", help="those whose names match, such as 'SM80 and not nvrtc'")
    add("-m", metavar="MARKER", help="""those with exact fields, such as 'kernel(a="f16", arch=90)'""")
    add("--collect-only", action="store_true", help="list them, and run nothing")
    options.add_options(add, *(selecting := ("level", "compilers", "shard", "resume", "changed_from")))
    add = parser.add_argument_group("where, and with what").add_argument
    options.add_options(add, *(placing := ("run_on", "cutlass", "cuda_home", "target", "kernel_cache")))
    add("-n", metavar="N|auto", help="pytest-xdist's workers, which take all GPUs in turn; 0 is one process")
    add = parser.add_argument_group("what is reported").add_argument
    add("--junitxml", metavar="FILE", help="write the results there, for CI and `conformance report`")
    add("-x", action="store_true", help="stop at the first failure")
    add("-v", action="store_true", help="print a line for each case")
    options.add_options(add, *(reporting := ("shrink_time", "locate", "known_issues")))
    rest = [name for name in options.NAMES if name not in (*selecting, *placing, *reporting)]
    options.add_options(parser.add_argument_group("what a case runs").add_argument, *rest)
    return parser


def _coverage_parser() -> _Parser:
    parser = _Parser(
        prog="conformance coverage",
        usage="%(prog)s [NAME... | FILE...] [--lcov FILE] [--html FILE] [options of run]",
        description="Says which lines of the headers the selected cases compile, and execute on the CPU.",
        epilog="Cases are selected as for `conformance run`: by -k, -m, --level, --compilers and so on.",
        allow_abbrev=False,
    )
    lcov = Path("reports/coverage.info")
    parser.add_argument("--lcov", type=Path, default=lcov, metavar="FILE", help=f"(default: {lcov})")
    parser.add_argument("--html", type=Path, metavar="FILE", help="a page; those of the files go beside it")
    parser.add_argument("--atlas", type=Path, metavar="FILE", help="records the cases in an atlas")
    return parser


def _split_names(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Names come before the first option, or anywhere if they look like names and are no option's value."""
    names, rest = list[str](), list[str]()
    for before, argument in pairwise(["", *arguments]):
        is_value = before in ("-k", "-m", "--kernel", "--deselect")
        looks_like_one = looks_like_a_name(argument) and not is_value
        is_name = not argument.startswith("-") and (not rest or looks_like_one)
        (names if is_name else rest).append(argument)
    return names, rest


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["run"] and {"-h", "--help"}.intersection(arguments):
        _run_parser().print_help()
        return 0
    if arguments[:1] == ["run"]:
        return commands.run(*_split_names(arguments[1:]))
    if arguments[:1] == ["coverage"]:
        given, rest = _coverage_parser().parse_known_args(arguments[1:])
        return commands.coverage(given, *_split_names(rest))
    given = _parser().parse_args(arguments)
    match given.command:
        case "list":
            return commands.list_cases(options.read_settings(given), given.words + given.k, given.keys)
        case "show":
            return commands.show(given.name, "host" if given.shim else "device", options.read_settings(given))
        case "manifest":
            return commands.manifest(options.read_settings(given), given.patterns, given.list)
        case "select":
            return commands.select(given)
        case "report":
            return commands.report(given.files, given.html, given.markdown, given.expect_files)
        case "diff":
            return commands.diff(given.old, given.new)
        case "cache":
            return commands.cache(options.read_settings(given), given.keep_days, given.keep_gb)
        case "faults" if given.random is not None:
            return commands.random_faults(
                options.read_settings(given), given.words, given.random, given.cases
            )
        case "bisect":
            return commands.bisect(options.read_settings(given), given.good, given.bad, given.name)
        case "faults":
            return commands.faults(options.read_settings(given), given.words)
        case "hunt":
            return commands.hunt(given)
        case "digests":
            return commands.digests(*given.files)
        case _:
            return commands.doctor(options.read_settings(given))


def main() -> int:
    try:
        exit_code = int(_dispatch(sys.argv[1:]))
        sys.stdout.flush()
    except UsageError as error:
        print(f"conformance: {error}", file=sys.stderr)
        return _USAGE_ERROR
    except MachineTrouble as trouble:
        print(f"conformance: trouble with the machine: {trouble}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return exit_code
