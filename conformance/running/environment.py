"""What one run works with: the tools and the device that the user's settings lead to."""

import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from packaging.version import Version

from conformance.arch import Target
from conformance.errors import UsageError
from conformance.execution.device import CPU, HOST, ComputeMode, Device
from conformance.execution.fitness import check_access, check_driver
from conformance.execution.sandbox import Sandbox
from conformance.execution.sanitizer import SanitizedSandbox
from conformance.kernels.kernel import Kernel
from conformance.running.build_checks import other_gpu_needed
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.testgen.known_issues.files import known_issues
from conformance.testgen.known_issues.issue import Circumstances, KnownIssue
from conformance.testgen.registry import family_of
from conformance.testgen.shapes.files import UserShape, read_shapes
from conformance.testgen.shapes.tables import GEMM_COLUMNS, NoHeader
from conformance.testgen.trial_store import TrialStore
from conformance.toolchain.builder import Builder
from conformance.toolchain.cache import Cache
from conformance.toolchain.compilation import Unit
from conformance.toolchain.compilers import Compiler, ShimCompiler
from conformance.toolchain.demangling import address_of
from conformance.toolchain.headers import NEWEST_CUTLASS, UTILITIES, find_cutlass
from conformance.toolchain.instruments import PLAIN, WHOLE, Kit
from conformance.toolchain.processes import ProcessGroup
from conformance.toolchain.snapshot import Snapshot
from conformance.toolchain.toolkit import NEWEST_CUDA, find_host_compiler, find_toolkit
from conformance.toolchain.tools import Tools
from conformance.verdict import Failure, MachineTrouble


def find_gpu(turn: int = 0) -> Device:
    # Imported here, because collecting and `--run-on cpu` should not pay for the CUDA bindings.
    from conformance.execution import driver

    try:
        return driver.find_gpu(turn)
    except driver.DriverError as error:
        raise UsageError(f"no usable GPU: {error}.") from None


class Environment:
    """The compilers, headers, cache, device and child processes that all cases of one run share.

    Each is found when it is first needed, so collecting tests needs none of them. `check` finds them all at
    once, so that a missing one is one message and not a failure of every case.
    """

    def __init__(self, settings: Settings, run: str, report: Callable[[str], None] | None = None) -> None:
        """`run` is the same in all workers of one run. `report` takes the builds' progress."""
        self._report = report or report_progress
        self.settings = settings
        self._run = run
        self._sandboxes = dict[Device, Sandbox]()
        self._shapes = dict[tuple[str, ...], tuple[UserShape, ...]]()
        self._kit = PLAIN
        self.trials = TrialStore(settings.data_seed)
        self.failures_located = 0
        self.trace: Path | None = None
        """If set, the folder in which each job leaves what it executed."""

    def variant(self, kit: Kit | None = None, is_quiet: bool = False, **changes: Any) -> "Environment":
        """One with other compilers or `changes` to the settings, and with child processes of its own."""
        # Compile errors are remembered by run, and those of other headers do not hold.
        run = uuid.uuid4().hex if "cutlass" in changes else self._run
        report = (lambda line: None) if is_quiet else self._report
        other = Environment(replace(self.settings, **changes), run, report)
        other._kit = kit or self._kit
        if "cutlass" not in changes:
            other.tools = self.tools
        if "run_on" not in changes:
            other.device = self.device
        return other

    def copier(self) -> Callable[[], "Environment"]:
        """Can be pickled, and makes one for the same run that has these tools and this device already."""
        return partial(_copy, self.settings, self._run, self.tools, self.device)

    def on_the_cpu(self, kit: Kit, is_quiet: bool = False) -> "Environment":
        """One that builds for the same target, and runs on the CPU if this one runs at all."""
        run_on = "cpu" if self.device else "none"
        return self.variant(kit, is_quiet, run_on=run_on, target=self._wanted_target, sanitize=None)

    @cached_property
    def tools(self) -> Tools:
        settings = self.settings
        found = find_cutlass(settings.cutlass), find_toolkit(settings.cuda_home), find_host_compiler()
        return Tools(*found, Snapshot(self._cache.digest_of))

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self.settings.kernel_cache)

    @cached_property
    def device(self) -> Device | None:
        run_on = self.settings.run_on
        if run_on in ("cpu", "none"):
            return CPU if run_on == "cpu" else None
        try:
            return find_gpu(self.settings.worker)
        except UsageError as error:
            if run_on == "gpu":
                raise UsageError(f"--run-on gpu found {error} Use --run-on cpu to run without one.") from None
            return CPU

    @cached_property
    def builder(self) -> Builder:
        return Builder(self._cache, self._run, self._report, self.settings.compile_timeout)

    @cached_property
    def issues(self) -> tuple[KnownIssue, ...]:
        return known_issues(self.settings.known_issues)

    @cached_property
    def shapes(self) -> tuple[UserShape, ...]:
        """Those under a header of m, n and k. A file that has none may be for a user's kernel."""
        return self._shapes_under(GEMM_COLUMNS)

    def shapes_of(self, case: Case) -> tuple[UserShape, ...]:
        """The rows of `--problems` that the case is offered."""
        if not case.takes_shapes:
            return ()
        return self._shapes_under(family_of(case.kernel).shape_columns(case.kernel)) or self.shapes

    def _shapes_under(self, columns: tuple[str, ...]) -> tuple[UserShape, ...]:
        if self.settings.problems and columns not in self._shapes:
            try:
                self._shapes[columns] = read_shapes(self.settings.problems, columns)
            except NoHeader:
                self._shapes[columns] = ()
        return self._shapes.get(columns, ())

    def issues_of(self, case: Case) -> list[KnownIssue]:
        device, tools = self.device, self.tools
        if (
            device
            and self.falls_back_on_cpu
            and other_gpu_needed(device, case.kernel, self._target(case.kernel))
        ):
            device = CPU
        name = device.name if device else "none"
        arch = [f"sm{device.capability}"] if device and device.is_gpu else []
        names = (name, *re.split("[ -]", name), *arch)
        given = Circumstances(case.compiler, names, tools.toolkit.nvcc_version, str(tools.cutlass.release))
        return [issue for issue in self.issues if issue.holds(case.kernel, given)]

    @property
    def falls_back_on_cpu(self) -> bool:
        """Whether a kernel that the GPU cannot run goes to the CPU. No sanitizer would watch it there."""
        return self.settings.run_on == "auto" and not self.settings.sanitize

    def device_for(self, binary: Unit) -> Device | None:
        return HOST if self.device and not binary.target else self.device

    def sandbox(self, device: Device) -> Sandbox:
        if device not in self._sandboxes:
            tool = self.sanitizer_on(device)
            self._sandboxes[device] = (
                SanitizedSandbox(device, self.tools.toolkit.sanitizer, tool) if tool else Sandbox(device)
            )
        return self._sandboxes[device]

    def find_all(self) -> None:
        """Asks the driver and the tools side by side, as each takes a moment. `check` raises their errors."""
        with ThreadPoolExecutor() as pool, suppress(UsageError):
            pool.submit(attrgetter("device"), self)
            for path in ("toolkit.nvrtc_version", "toolkit.capabilities", "nvcc_steps", "headers_digest"):
                pool.submit(attrgetter(path), self.tools)

    def warm_up(self) -> None:
        # A child would take an exclusive GPU before `check` has tried it.
        if self.device and self.device.compute_mode is ComputeMode.DEFAULT and not self.settings.sanitize:
            self.sandbox(self.device).warm_up()

    def wait_until_warm(self) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.wait_until_warm()

    def sanitizer_on(self, device: Device | None) -> str | None:
        return self.settings.sanitize if device and device.is_gpu else None

    def close(self) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.close()

    def compiler(self, name: str) -> Compiler:
        return self._compilers[name]

    @cached_property
    def _compilers(self) -> dict[str, Compiler]:
        return {name: kind(self.tools) for name, kind in self._kit.items()}

    def units(self, case: Case) -> tuple[Unit, Unit]:
        """The case's binary, and its host shim."""
        if case.kernel.has_one_source:
            target = self._target(case.kernel)
            whole = Unit(case.kernel, self.compiler(WHOLE), target)
            is_nvcc = case.compiler == whole.compiler.name
            return whole if is_nvcc else Unit(case.kernel, self.compiler(case.compiler), target), whole
        binary, shim = (
            Unit(case.kernel, compiler, self._target(case.kernel) if compiler.has_target else None)
            for compiler in map(self.compiler, (case.compiler, ShimCompiler.name))
        )
        return binary, shim

    def binary_of(self, case: Case) -> Unit:
        """The binary that the case runs. A user's may differ from that of `units`, once its shim is built."""
        binary, shim = self.units(case)
        if not case.kernel.learns_from_host_code:
            return binary
        built = self.builder.get(shim)
        addresses = {name: address_of(name) for name in built.entry_points if binary != shim}
        entries = {name: address for name, address in addresses.items() if address}
        kernel = case.kernel.knowing_host_code(built.read_from_binary, entries)
        return self.units(replace(case, kernel=kernel))[0]

    def build_ahead(self, cases: Iterable[Case], in_background: ProcessGroup | None = None) -> None:
        """Builds all that the cases need, on all cores. Each case reports its own errors when it runs."""
        offered = [case for case in cases if not self.obstacle(case)]
        self.builder.build((unit for case in offered for unit in self._first_units(case)), in_background)
        binaries = []
        for case in (case for case in offered if case.kernel.learns_from_host_code):
            with suppress(Failure, MachineTrouble):
                binaries.append(self.binary_of(case))
        self.builder.build(binaries, in_background)

    def is_built(self, case: Case) -> bool:
        """Whether `build_ahead` has nothing more to do for it."""
        if self.obstacle(case):
            return True
        if not all(map(self.builder.has_ended, self._first_units(case))):
            return False
        with suppress(Failure, MachineTrouble):
            return not case.kernel.learns_from_host_code or self.builder.has_ended(self.binary_of(case))
        return True

    def _first_units(self, case: Case) -> tuple[Unit, ...]:
        # Until a user's host code is built, nothing says which kernels the binary must hold.
        return self.units(case)[case.kernel.has_one_source :]

    def obstacle(self, case: Case) -> str | None:
        """Why the case cannot even be built with these tools, through no fault of theirs."""
        target, toolkit = self._target(case.kernel), self.tools.toolkit
        if target.capability not in toolkit.capabilities:
            return f"CUDA {toolkit.nvcc_version} does not know {target}"
        if lacking := case.kernel.missing_from(target):
            return f"{target} has no {lacking}"
        if (first := case.kernel.oldest_cutlass) and self.tools.cutlass.release < Version(first[0]):
            return (
                f"CUTLASS {self.tools.cutlass.version} does not offer {first[1]}, which came with {first[0]}"
            )
        if (tool := case.kernel.header_of_tools) and not (
            self.tools.cutlass.include / UTILITIES / tool
        ).is_file():
            return f"this copy of CUTLASS lacks tools/util/include/{tool}"
        headers = case.kernel.header_that_nvrtc_may_lack
        if headers and self.compiler(case.compiler).is_denied(*headers):
            return f"CUTLASS {self.tools.cutlass.version} leaves out {headers[1]} under {case.compiler}"
        return None

    def check_versions(self, device: Device | None) -> None:
        """That CUTLASS and CUDA are new enough, and the device's driver for that CUDA."""
        self.tools.cutlass.check_version()
        self.tools.toolkit.check_version()
        if device and device.is_gpu:
            check_driver(device, self.tools.toolkit.nvcc_version)

    def check(self, workers: int = 1) -> list[str]:
        """Fails now for whatever would fail every case. Returns the lines of the report's header."""
        settings, tools, device = self.settings, self.tools, self.device
        self.check_versions(device)
        if device and device.is_gpu:
            check_access(device, workers)
        chosen = map(self.compiler, settings.compilers)
        compilers = [f"{each.name} {each.version}" for each in chosen if each.has_target] or ["CUDA"]
        target = self._wanted_target or Target.native(tools.toolkit.capabilities[0])
        if target.capability not in tools.toolkit.capabilities or (target.suffix and target.capability < 90):
            known = ", ".join(map(str, tools.toolkit.capabilities))
            raise UsageError(
                f"nvcc {tools.toolkit.nvcc_version} cannot compile for {target}. It knows {known}."
            )
        if device and device.is_gpu and not target.runs_on(device.capability):
            raise UsageError(
                f"code for {target} cannot run on this {device.name}. "
                "Leave out --target, or use --run-on cpu or none."
            )
        if settings.sanitize and not self.sanitizer_on(device):
            raise UsageError(
                "--sanitize needs a GPU, and this run has none. "
                "--run-on cpu checks bounds, races and barriers without it."
            )
        sanitizer = [f"under {settings.sanitize} of {tools.toolkit.sanitizer}"] if settings.sanitize else []
        shapes = [f"{len(self.shapes):,} shapes from {settings.problems}"] if self.shapes else []
        # Builds and reproducers need these, and each raises a usage error of its own.
        _ = tools.toolkit.runtime_library, tools.toolkit.libcudacxx, tools.nvcc_steps
        commit = f", commit {tools.cutlass.commit}" if tools.cutlass.commit else ""
        tree = f"headers {tools.headers_digest}{commit}"
        place = device.name if device else "none"
        return [
            f"CUTLASS {tools.cutlass.version} in {tools.cutlass.include} ({tree})",
            f"{', '.join(compilers)} in {tools.toolkit.home}",
            f"run on: {place}; level: {settings.level}; data seed: {settings.data_seed}",
            *sanitizer,
            *shapes,
            *self._untried_versions(),
        ]

    def _untried_versions(self) -> Iterator[str]:
        for name, version, newest in (
            ("CUTLASS", self.tools.cutlass.release, NEWEST_CUTLASS),
            ("CUDA", Version(self.tools.toolkit.nvcc_version), NEWEST_CUDA),
        ):
            if version.release[:2] > newest.release:
                yield f"{name} {version} is newer than {newest}, the newest that this release was tried with"

    @property
    def _wanted_target(self) -> Target | None:
        device = self.device
        return self.settings.target or (
            Target.native(device.capability) if device and device.is_gpu else None
        )

    def _target(self, kernel: Kernel) -> Target:
        if self._wanted_target and kernel.builds_for(self._wanted_target):
            return self._wanted_target
        return Target.native(max(kernel.arch, self.tools.toolkit.capabilities[0]))


def _copy(settings: Settings, run: str, tools: Tools, device: Device | None) -> Environment:
    environment = Environment(settings, run)
    environment.tools, environment.device = tools, device
    return environment


def report_progress(line: str) -> None:
    # The log may lie on the disk that is full.
    with suppress(OSError):
        print(f"conformance: {line}", file=sys.stderr, flush=True)
