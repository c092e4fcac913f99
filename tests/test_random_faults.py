"""`conformance faults --random`: each outcome of a mechanical fault."""

import pytest

from conformance.faults.campaign import Outcome, score
from conformance.faults.mutations import Mutation
from conformance.faults.random_campaign import run_mutations
from conformance.reach.outline import read_header
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.cases import parse_cases
from conformance.toolchain.headers import find_cutlass
from tests.planted import edited_headers
from tests.support import conformance
from tests.test_bisect import ITERATOR, NAME, RIGHT, WRONG

TEXT = read_header(find_cutlass(None).include / ITERATOR)


def _run(*replacements, **settings):
    start = TEXT.index(RIGHT)
    line = TEXT.count("\n", 0, start) + 1
    mutations = [Mutation(ITERATOR, line, start, start + len(RIGHT), put, put) for put in replacements]
    cases = parse_cases(NAME.replace("_host", "_nvcc"))
    results = list(
        run_mutations(mutations, cases, Environment(Settings(run_on="cpu", **settings), "random"), 1)
    )
    return sorted(results, key=lambda result: mutations.index(result.mutation))


@pytest.mark.slow
def test_only_a_fault_that_built_and_failed_is_caught():
    results = _run(WRONG, f"true && {RIGHT}", f"coord.strided() != 987654321 && {RIGHT}", "; ;")
    outcomes = [Outcome.CAUGHT, Outcome.SAME_CODE, Outcome.MISSED, Outcome.DOES_NOT_COMPILE]
    assert [result.outcome for result in results] == outcomes, list(map(str, results))
    assert (
        score(results, "cpu")
        == "caught 1 of the 2 faults that ran on cpu; same machine code: 1; does not compile: 1"
    )


def test_a_case_that_fails_on_the_given_headers_catches_nothing(tmp_path):
    broken = edited_headers(
        tmp_path,
        (ITERATOR.removeprefix("cutlass/"), r"< extent\.contiguous\(\)\);", "> extent.contiguous());"),
    )
    assert [result.outcome for result in _run(WRONG, cutlass=broken)] == [Outcome.FAILS_CLEAN]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (
            ["--random=1", "--cases=1", "--compilers=host", "--run-on=cpu", "bfloat16"],
            0,
            "of the 1 faults that ran",
        ),
        (["--random=0"], 4, "from 1 up"),
        (["--random=3", "no_such_header"], 4, "no case executes"),
        (["--random=3", "--run-on=none"], 4, "shows only in a run"),
    ],
)
def test_the_command(tmp_path, arguments, code, words):
    finished = conformance("faults", *arguments, cwd=tmp_path)
    assert (finished.returncode, words in finished.stdout) == (code, True), finished.stdout
