"""What the `conformance` command does. Each function returns the exit code."""

import argparse
import math
import re
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import pytest

from conformance.bisection.search import Bisection
from conformance.cli.coverage import Selecting, measure, refuse_verdicts
from conformance.dispatch import selection
from conformance.errors import UsageError, unknown
from conformance.execution.fitness import check_access, check_driver
from conformance.faults.campaign import Outcome, run_campaign, score
from conformance.faults.catalogue import Fault, catalogue
from conformance.faults.mutations import draw_mutations
from conformance.faults.random_campaign import run_mutations
from conformance.hunt.campaign import run_hunt
from conformance.hunt.name_filter import NameFilter
from conformance.hunt.results import Results
from conformance.kernels.kernel import Kernel
from conformance.kernels.source import Side, render
from conformance.names.census import census, listing
from conformance.names.lookup import look_up_one
from conformance.names.manifest import Manifest
from conformance.names.pasted import names_in
from conformance.plugin.journaling import open_journal_for
from conformance.reach.atlas import shipped_atlas
from conformance.reporting.diff import compare_compilers, compare_runs
from conformance.reporting.digests import compare_digests
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from conformance.running.environment import Environment, find_gpu
from conformance.running.options import read_settings
from conformance.running.settings import Settings
from conformance.testgen.cases import Case, cases_of
from conformance.testgen.known_issues.files import shipped_issues
from conformance.testgen.known_issues.issue import KnownIssue
from conformance.testgen.registry import operation_table
from conformance.testgen.shipped import shipped_suites, suite_files_of_families, suites_folder
from conformance.toolchain.cache import Cache
from conformance.toolchain.headers import find_cutlass
from conformance.toolchain.pruning import prune, usage
from conformance.toolchain.toolkit import find_host_compiler, find_toolkit


def run(names: list[str], pytest_arguments: list[str]) -> int:
    open_journal_for(pytest_arguments)
    return _pytest(names, pytest_arguments)


def coverage(given: argparse.Namespace, names: list[str], pytest_arguments: list[str]) -> int:
    refuse_verdicts(pytest_arguments)
    files = [name for name in names if Path(name.partition("::")[0]).exists()]
    if files and files != names:
        raise UsageError("give either the names of kernels or the files of suites, and not both.")
    selecting = Selecting()
    arguments = [*pytest_arguments, "--collect-only", "-qqq"]
    with redirect_stdout(StringIO()) as printed:
        if files:
            exit_code = pytest.main([*files, "-p", "conformance.plugin", *arguments], [selecting])
        else:
            exit_code = _pytest(names, arguments, selecting)
    if exit_code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        print(printed.getvalue(), end="")
        return exit_code
    if not selecting.cases:
        print("no case is selected")
        return pytest.ExitCode.NO_TESTS_COLLECTED
    return measure(selecting.cases, selecting.environment, given)


class _IdsFromThePackage:
    """pytest would print each id as a path from the working folder to wherever the package is installed."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config: Any = session.config
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        if terminal := config.pluginmanager.get_plugin("terminalreporter"):
            terminal.startpath = config.rootpath


def _pytest(names: list[str], arguments: list[str], *plugins: object) -> int:
    suites = suites_folder()
    files = map(str, [suites, *suite_files_of_families()])
    # No configuration or conftest.py of the working folder has a say.
    isolation = ["-c", str(Path(__file__).with_name("run.ini")), f"--rootdir={suites.parent}", "--noconftest"]
    settings = ["-p", "conformance.plugin", "-o", f"cache_dir={Path('.pytest_cache').absolute()}"]
    kernels = [f"--kernel={name}" for name in names]
    return pytest.main(
        [*files, *isolation, *settings, *kernels, *arguments], [*plugins, _IdsFromThePackage()]
    )


def _shipped_kernels(settings: Settings) -> list[Kernel]:
    suites = (suite for suite in shipped_suites() if settings.level.includes(suite.level))
    return list(dict.fromkeys(kernel for suite in suites for kernel in suite.kernels))


def list_cases(settings: Settings, words: list[str], shows_keys: bool) -> int:
    table = operation_table(_shipped_kernels(settings))
    exit_code = pytest.ExitCode.NO_TESTS_COLLECTED
    for key in table:
        every = (
            case.name
            for case in cases_of(table.candidates(key), settings.level, settings.compilers, shipped_issues())
        )
        if names := [name for name in every if all(word.lower() in name.lower() for word in words)]:
            print("\n  ".join([str(key), *names]) if shows_keys else "\n".join(names))
            exit_code = pytest.ExitCode.OK
    return exit_code


def select(given: argparse.Namespace) -> int:
    types = re.split(r"[\s,;-]+|(?<=\d)x(?=\D)", given.types.strip().lower())
    optional = {"alignment": _numbers(given.alignment)} if given.alignment else {}
    kernel = selection.select(
        types[0] if len(types) == 1 else types,
        _numbers(given.sizes),
        given.layouts,
        batch=given.batch,
        gpu=given.gpu,
        allow_tf32x3=given.allow_tf32x3,
        **optional,
    )
    print(kernel.name)
    return pytest.ExitCode.OK


def _numbers(text: str) -> Any:
    """What is no number stays a word, for the error to show."""
    words = re.split(r"[\s,;x-]+", text.strip().lower())
    return [int(word) if re.fullmatch("[0-9]{1,20}", word) else word for word in words]


def _cases_of_one_kernel(name: str, settings: Settings, known: Sequence[KnownIssue] = ()) -> list[Case]:
    lookup = look_up_one(name, settings, known)
    for line in (*lookup.notes, *lookup.caveats):
        print(line, file=sys.stderr)
    return lookup.cases


def show(name: str, side: Side, settings: Settings) -> int:
    print(render(_cases_of_one_kernel(name, settings)[0].kernel, side), end="")
    return pytest.ExitCode.OK


def manifest(settings: Settings, texts: list[str], lists: bool) -> int:
    patterns = [name for text in texts for name in names_in(text)]
    for line in (listing if lists else census)(Manifest.of(settings.cutlass), patterns):
        print(line)
    return pytest.ExitCode.OK


def digests(first: Path, second: Path) -> int:
    agree, lines = compare_digests(first, second)
    print("\n".join(lines))
    return pytest.ExitCode.OK if agree else pytest.ExitCode.TESTS_FAILED


def report(paths: list[Path], html: Path, markdown: Path, expected_files: int | None) -> int:
    made = Report(merge(paths, expected_files))
    for path, text in ((html, made.html()), (markdown, made.markdown())):
        if path.suffix.lower() == ".xml":
            raise UsageError(f"the report would overwrite {path}, which looks like a JUnit file.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}.") from None
    print(made.verdict, *made.defects, f"wrote {html} and {markdown}", sep="\n")
    return pytest.ExitCode.OK if made.is_green else pytest.ExitCode.TESTS_FAILED


def diff(old: Path, new: Path | None) -> int:
    has_regressed, lines = (
        compare_runs(merge([old]), merge([new])) if new else compare_compilers(merge([old]))
    )
    print("\n".join(lines))
    return pytest.ExitCode.TESTS_FAILED if has_regressed else pytest.ExitCode.OK


def cache(settings: Settings, days: float | None, gigabytes: float | None) -> int:
    if not all(limit >= 0 for limit in (days, gigabytes) if limit is not None):
        raise UsageError("--keep-days and --keep-gb take a number from 0 up.")
    kernels = Cache(settings.kernel_cache)
    print(f"{kernels.folder}: {usage(kernels)}")
    if (days, gigabytes) != (None, None):
        prune(kernels, math.inf if days is None else days, math.inf if gigabytes is None else gigabytes * 1e9)
        print(f"pruned to {usage(kernels)}")
    return pytest.ExitCode.OK


def faults(settings: Settings, words: list[str]) -> int:
    def names(word: str, fault: Fault) -> bool:
        return any(word.lower() in label.lower() for label in (fault.id, fault.group))

    for word in words:
        if not any(names(word, fault) for fault in catalogue()):
            raise unknown("group of faults", word, dict.fromkeys(fault.group for fault in catalogue()))
    chosen = [fault for fault in catalogue() if not words or any(names(word, fault) for word in words)]
    environment, results = Environment(settings, uuid.uuid4().hex), []
    print(*environment.check()[:2], sep="\n", flush=True)
    for result in run_campaign(chosen, environment):
        print(result, flush=True)
        results.append(result)
    assert environment.device
    print(score(results, environment.device.name))
    if all(result.outcome is Outcome.NOT_RUN for result in results):
        return pytest.ExitCode.NO_TESTS_COLLECTED
    is_green = all(result.is_as_expected for result in results)
    return pytest.ExitCode.OK if is_green else pytest.ExitCode.TESTS_FAILED


def random_faults(settings: Settings, words: list[str], count: int, quota: int) -> int:
    if min(count, quota) < 1:
        raise UsageError("--random and --cases take a whole number from 1 up.")
    environment = Environment(settings, uuid.uuid4().hex)
    if not (device := environment.device):
        raise UsageError("a fault shows only in a run: use --run-on gpu or cpu.")
    print(*environment.check()[:2], sep="\n", flush=True)
    # A score is for one device, so no kernel may go from the GPU to the CPU.
    environment = environment.variant(run_on="gpu" if device.is_gpu else "cpu")
    cases = list(cases_of(_shipped_kernels(settings), settings.level, settings.compilers, environment.issues))
    atlas, include = shipped_atlas(), environment.tools.cutlass.include
    drawn = draw_mutations(include, atlas, atlas.bits_of(cases), words, settings.data_seed)
    if not (mutations := list(islice(drawn, count))):
        raise UsageError(f"no case executes a statement in a header whose path has {' or '.join(words)}.")
    results = []
    for result in run_mutations(mutations, cases, environment, quota):
        print(result, flush=True)
        results.append(result)
    print(score(results, device.name))
    outcomes = {result.outcome for result in results}
    if Outcome.FAILS_CLEAN in outcomes:
        return pytest.ExitCode.TESTS_FAILED
    return (
        pytest.ExitCode.OK
        if outcomes & {Outcome.CAUGHT, Outcome.MISSED}
        else pytest.ExitCode.NO_TESTS_COLLECTED
    )


def bisect(settings: Settings, good: str, bad: str, name: str) -> int:
    environment = Environment(settings, uuid.uuid4().hex)
    cases = _cases_of_one_kernel(name, settings, environment.issues)
    is_found = Bisection(environment, good, bad, partial(print, flush=True)).run(cases)
    return pytest.ExitCode.OK if is_found else pytest.ExitCode.TESTS_FAILED


def hunt(given: argparse.Namespace) -> int:
    # First, so that whatever goes wrong, an earlier hunt's file does not stand for this one.
    results = Results(given.junitxml)
    if not 0 < given.minutes < math.inf:
        raise UsageError("--minutes takes a number above 0.")
    if given.cases is not None and given.cases < 1:
        raise UsageError("--cases takes a whole number from 1 up.")
    settings, names = read_settings(given), NameFilter(given.k)
    return run_hunt(settings, names, results, given.minutes, given.cases)


def doctor(settings: Settings) -> int:
    def cutlass() -> str:
        found = find_cutlass(settings.cutlass)
        found.check_version()
        return f"{found.version} in {found.include}"

    def nvcc() -> str:
        toolkit = find_toolkit(settings.cuda_home)
        toolkit.check_version()
        _ = toolkit.libcudacxx, toolkit.runtime_library
        return f"{toolkit.nvcc_version} in {toolkit.home}, for SM{toolkit.capabilities[0]} and later"

    def nvrtc() -> str:
        toolkit = find_toolkit(settings.cuda_home)
        return f"{toolkit.nvrtc_version} at {toolkit.nvrtc_library}"

    def gpu() -> str:
        try:
            device = find_gpu()
        except UsageError as error:
            return f"{error} Kernels will run on the CPU. A GPU needs NVIDIA's driver 580 or later."
        check_driver(device, find_toolkit(settings.cuda_home).nvcc_version)
        check_access(device)
        mode = "" if device.is_shared_gpu else "; in exclusive mode, so it takes one worker"
        return (
            f"{device.name}, SM{device.capability}, {device.multiprocessors} multiprocessors, "
            f"with a driver for CUDA {device.driver_cuda}{mode}"
        )

    def kernel_cache() -> str:
        kernels = Cache(settings.kernel_cache)
        try:
            kernels.check_writable()
        except OSError as error:
            raise UsageError(
                f"cannot write to {kernels.folder}: {error.strerror}. Only cached cases can run."
            ) from None
        return str(kernels.folder)

    checks: dict[str, Callable[[], str]] = {
        "CUTLASS": cutlass,
        "nvcc": nvcc,
        "NVRTC": nvrtc,
        "host compiler": lambda: find_host_compiler().version,
        "kernel cache": kernel_cache,
        "GPU": gpu,
    }
    exit_code = pytest.ExitCode.OK
    for label, check in checks.items():
        try:
            print(f"{label:<15}{check()}")
        except UsageError as error:
            print(f"{label:<15}MISSING: {error}")
            exit_code = pytest.ExitCode.USAGE_ERROR
    return exit_code
