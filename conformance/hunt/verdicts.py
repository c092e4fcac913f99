"""What a runner does with one case of a hunt."""

import traceback
from collections.abc import Iterator
from dataclasses import replace

from conformance.hunt.causes import cause_of
from conformance.reporting.failure_text import explain_failure, format_failure
from conformance.runners.outcome import Ending, Outcome, outcomes_of, trouble
from conformance.running.attempts import Evidence
from conformance.running.case_run import CaseRun
from conformance.running.environment import Environment
from conformance.testgen.cases import parse_cases
from conformance.verdict import Failure, MachineTrouble


def verdicts(name: str, environment: Environment) -> Iterator[Outcome]:
    """It takes a name, so a case is what its rerun line makes of it."""
    case = parse_cases(name)[0]
    run = CaseRun(case, environment)

    def failed(failure: Failure, text: str, evidence: Evidence | None = None) -> Outcome:
        return Outcome(Ending.FAILED, run.properties, text, cause=cause_of(failure, case.kernel, evidence))

    def explain(failure: Failure) -> Iterator[Outcome]:
        at_once = format_failure(failure, case, environment, None, case.name)
        yield replace(failed(failure, at_once), is_final=False)
        yield failed(failure, *explain_failure(failure, run, environment, case.name))

    try:
        yield from outcomes_of(run, explain)
    except (MachineTrouble, MemoryError) as error:
        yield trouble(str(error) or "the host is out of memory", run.properties)
    except Exception as error:
        # As under pytest, an exception in the harness fails its case and no other.
        cause = (
            f"an error in the harness: {type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}"
        )
        yield Outcome(Ending.FAILED, run.properties, f"{cause}\n{traceback.format_exc()}", cause=cause)
