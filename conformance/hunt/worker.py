"""A process that runs the built cases of a hunt: `python -m conformance.hunt.worker <SOCKET`."""

import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from conformance.allocator import keep_freed_memory
from conformance.execution.channel import HUNG_UP, Channel
from conformance.execution.child import exit_on_hang_up
from conformance.hunt.causes import cause_of
from conformance.hunt.outcome import Ending, Outcome
from conformance.reporting.failure_text import explain_failure, format_failure
from conformance.reporting.junit import MACHINE_ERROR
from conformance.running.attempts import Evidence
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.testgen.cases import Case, parse_cases
from conformance.verdict import CannotRun, Failure, KnownFailure, MachineTrouble, NotOffered


def trouble(cause: str, properties: dict[str, object]) -> Outcome:
    text = f"trouble with the machine, which says nothing about the kernel: {cause}"
    return Outcome(Ending.TROUBLE, properties | {MACHINE_ERROR: cause}, text)


def _outcomes(case: Case, environment: Environment) -> Iterator[Outcome]:
    run = CaseRun(case, environment)
    try:
        yield from _verdicts(run, case, environment)
    except (MachineTrouble, MemoryError) as error:
        yield trouble(str(error) or "the host is out of memory", run.properties)
    except Exception as error:
        # As under pytest, an exception in the harness fails its case and no other.
        cause = (
            f"an error in the harness: {type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}"
        )
        yield Outcome(Ending.FAILED, run.properties, f"{cause}\n{traceback.format_exc()}", cause=cause)


def _verdicts(run: CaseRun, case: Case, environment: Environment) -> Iterator[Outcome]:
    def failed(failure: Failure, text: str, evidence: Evidence | None = None) -> Outcome:
        return Outcome(Ending.FAILED, run.properties, text, cause=cause_of(failure, case.kernel, evidence))

    try:
        run.run()
    except Failure as failure:
        run.properties["failure"] = failure.kind.value
        run.properties |= {"mismatch_map": failure.picture} if failure.picture else {}
        at_once = format_failure(failure, case, environment, None, case.name)
        yield replace(failed(failure, at_once), is_final=False)
        yield failed(failure, *explain_failure(failure, run, environment, case.name))
    except KnownFailure as known:
        yield Outcome(Ending.KNOWN, run.properties, str(known))
    except CannotRun as need:
        yield Outcome(Ending.SKIPPED, run.properties, f"compiled, not run: needs {need}")
    except NotOffered as cause:
        yield Outcome(Ending.SKIPPED, run.properties | {"not_built": str(cause)}, f"not built: {cause}")
    else:
        yield Outcome(Ending.PASSED, run.properties)


def main() -> None:
    """It gets the settings and the run's id, and then names. So a case is what its rerun line makes of it."""
    keep_freed_memory()
    end = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    channel = Channel(end)
    threading.Thread(target=exit_on_hang_up, args=[end], daemon=True).start()
    with suppress(*HUNG_UP), closing(Environment(*channel.receive())) as environment:
        while name := channel.receive():
            start = time.monotonic()
            for outcome in _outcomes(parse_cases(name)[0], environment):
                channel.send(replace(outcome, seconds=time.monotonic() - start))


if __name__ == "__main__":
    main()
