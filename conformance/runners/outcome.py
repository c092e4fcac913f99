"""How one case ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from conformance.reporting.failure_text import explain_failure
from conformance.reporting.junit import MACHINE_ERROR
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, Failure, KnownFailure, MachineTrouble, NotOffered


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    KNOWN = "known issue"
    SKIPPED = "not run"
    TROUBLE = "no verdict"


@dataclass(frozen=True)
class Outcome:
    """What is reported of a case. It is plain data, because it may go from one process to another."""

    ending: Ending
    properties: dict[str, object]
    text: str = ""
    seconds: float = 0
    began: float = 0
    """In a runner, as `time.time` gave it."""
    cause: str = ""
    """Of a failure in a hunt, the words that others with the same cause should share."""
    is_final: bool = field(default=True, kw_only=True)
    """A hunt tells of a failure at once, and again when it has been shrunk. The deadline may come between."""


def trouble(cause: str, properties: dict[str, object]) -> Outcome:
    text = f"trouble with the machine, which says nothing about the kernel: {cause}"
    return Outcome(Ending.TROUBLE, properties | {MACHINE_ERROR: cause}, text)


def outcomes_of(run: CaseRun, explain: Callable[[Failure], Iterator[Outcome]]) -> Iterator[Outcome]:
    """Runs a case, and turns the way in which it ended into an outcome. `explain` gives a failure's."""
    try:
        run.run()
    except Failure as failure:
        run.properties["failure"] = failure.kind.value
        run.properties |= {"mismatch_map": failure.picture} if failure.picture else {}
        yield from explain(failure)
    except (MachineTrouble, MemoryError) as error:
        cause = str(error) if isinstance(error, MachineTrouble) else "the host is out of memory"
        yield trouble(cause, run.properties)
    except KnownFailure as known:
        yield Outcome(Ending.KNOWN, run.properties, str(known))
    except CannotRun as need:
        yield Outcome(Ending.SKIPPED, run.properties, f"compiled, not run: needs {need}")
    except NotOffered as cause:
        yield Outcome(Ending.SKIPPED, run.properties | {"not_built": str(cause)}, f"not built: {cause}")
    else:
        yield Outcome(Ending.PASSED, run.properties)


def outcome_of_test(case: Case, environment: Environment, node: str) -> Outcome:
    """Runs a case for pytest. `node` is its id from the working folder, which a rerun may need."""
    run = CaseRun(case, environment)

    def explain(failure: Failure) -> Iterator[Outcome]:
        text, _ = explain_failure(failure, run, environment, node)
        yield Outcome(Ending.FAILED, run.properties, text)

    (outcome,) = outcomes_of(run, explain)
    return outcome
