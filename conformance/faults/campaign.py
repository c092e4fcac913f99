"""Runs ordinary cases over faulty headers, and keeps the score."""

import os
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Protocol

from threadpoolctl import threadpool_limits

from conformance.errors import UsageError
from conformance.faults.catalogue import Fault
from conformance.kernels.kernel import Kernel
from conformance.running.build_checks import other_gpu_needed
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, Failure, FailureKind, KnownFailure, NotOffered


class Outcome(StrEnum):
    CAUGHT = "caught"
    MISSED = "missed"
    SAME_CODE = "same machine code"
    NOT_RUN = "not run"
    DOES_NOT_APPLY = "does not apply"
    DOES_NOT_COMPILE = "does not compile"
    FAILS_CLEAN = "fails without the fault"


@dataclass(frozen=True)
class Result:
    fault: Fault
    outcome: Outcome
    detail: str
    """The check that caught it, or the cause of any other outcome."""

    @property
    def is_as_expected(self) -> bool:
        is_explained = self.outcome is Outcome.MISSED and bool(self.detail)
        return is_explained or self.outcome in (Outcome.CAUGHT, Outcome.NOT_RUN)

    def __str__(self) -> str:
        detail = self.detail or "the catalogue has no explanation"
        return f"{self.fault.group:<18}{self.fault.id:<40}{self.outcome}: {detail}"


def run_campaign(faults: Sequence[Fault], environment: Environment) -> Iterator[Result]:
    """Plants each fault in turn and runs its kernel. The results are in the order of `faults`."""
    settings, device = environment.settings, environment.device
    kernels = list(dict.fromkeys(fault.kernel for fault in faults))
    if not (device and _cases(kernels[0], settings)):
        raise UsageError("a fault shows only in a run: use --run-on gpu or cpu, with nvcc or nvrtc.")
    # A score is for one device, so no kernel may go from the GPU to the CPU.
    settings = replace(settings, run_on="gpu" if device.is_gpu else "cpu")
    cases = [case for kernel in kernels for case in _cases(kernel, settings)]
    runnable = [case for case in cases if not _other_gpu(case, environment)]
    environment.builder.build(
        unit for case in runnable if not environment.obstacle(case) for unit in environment.units(case)
    )
    takes_one_process = device.is_gpu and not device.is_shared_gpu
    pool = ThreadPoolExecutor(1 if takes_one_process else len(os.sched_getaffinity(0)))
    try:
        with threadpool_limits(1):
            objections = dict(
                zip(kernels, pool.map(partial(_objection, environment, settings), kernels), strict=True)
            )
            yield from pool.map(
                lambda fault: _try(fault, objections[fault.kernel], environment, settings), faults
            )
    finally:
        pool.shutdown(cancel_futures=True)


class _HasOutcome(Protocol):
    @property
    def outcome(self) -> Outcome: ...


def score(results: Sequence[_HasOutcome], place: str) -> str:
    counts = Counter(result.outcome for result in results)
    caught, missed = counts.pop(Outcome.CAUGHT, 0), counts.pop(Outcome.MISSED, 0)
    others = "".join(f"; {outcome}: {count}" for outcome, count in counts.items())
    return f"caught {caught} of the {caught + missed} faults that ran on {place}{others}"


def _cases(kernel: Kernel, settings: Settings) -> list[Case]:
    # NVRTC first, because it is the quicker one and the first failure ends the search.
    return [Case(kernel, name) for name in reversed(settings.compilers) if name in kernel.compilers]


def _other_gpu(case: Case, environment: Environment) -> str | None:
    assert environment.device
    return other_gpu_needed(environment.device, case.kernel, environment.units(case)[0].target)


def _first_failure(kernel: Kernel, settings: Settings) -> Failure | None:
    with closing(Environment(settings, uuid.uuid4().hex, report=lambda line: None)) as environment:
        cases = _cases(kernel, settings)
        try:
            # With no case on offer, running one says why.
            for case in [case for case in cases if not environment.obstacle(case)] or cases:
                environment.builder.build(environment.units(case))
                CaseRun(case, environment).run()
        except Failure as failure:
            return failure
    return None


def _objection(environment: Environment, settings: Settings, kernel: Kernel) -> tuple[Outcome, str] | None:
    """A failure counts as a catch only if the same case passes on the clean headers."""
    if need := _other_gpu(_cases(kernel, settings)[0], environment):
        return Outcome.NOT_RUN, f"needs {need}"
    try:
        failure = _first_failure(kernel, settings)
    except CannotRun as need:
        return Outcome.NOT_RUN, f"needs {need}"
    except (NotOffered, KnownFailure) as cause:
        return Outcome.NOT_RUN, str(cause)
    return (Outcome.FAILS_CLEAN, str(failure)) if failure else None


def _try(
    fault: Fault, objection: tuple[Outcome, str] | None, environment: Environment, settings: Settings
) -> Result:
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        if not fault.plant(environment.tools.cutlass.include, Path(folder, "include")):
            return Result(fault, Outcome.DOES_NOT_APPLY, f"{fault.header} has no {fault.find}")
        if objection:
            return Result(fault, *objection)
        try:
            failure = _first_failure(fault.kernel, replace(settings, cutlass=Path(folder)))
        except CannotRun as need:
            return Result(fault, Outcome.NOT_RUN, f"needs {need}")
    if not failure:
        assert environment.device
        on_gpu = fault.missed_on_gpu or ("a GPU need not show a race" if fault.is_race else "")
        return Result(fault, Outcome.MISSED, on_gpu if environment.device.is_gpu else fault.missed_on_cpu)
    if failure.kind is FailureKind.COMPILE:
        return Result(fault, Outcome.DOES_NOT_COMPILE, failure.headline)
    purpose = failure.details.get("purpose")
    return Result(fault, Outcome.CAUGHT, f'{failure.kind} in "{purpose}"' if purpose else str(failure))
