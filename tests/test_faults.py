"""`conformance faults`: its catalogue, and each outcome that it can report."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from conformance.faults.campaign import Outcome, run_campaign, score
from conformance.faults.catalogue import catalogue
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.toolchain.headers import find_cutlass
from tests.kernels import shipped_kernels
from tests.planted import SCALING, edited_headers
from tests.support import CHECKOUT, SMALL, conformance

FAULTS = {fault.id: fault for fault in catalogue()}
ALPHA = replace(FAULTS["alpha_ignored"], kernel=SMALL)


def test_every_fault_applies_to_the_installed_headers_and_meets_a_shipped_kernel():
    groups = Counter(fault.group for fault in FAULTS.values())
    assert groups["Hopper races"] >= 20
    assert groups["Blackwell races"] + groups["Blackwell values"] >= 12
    for fault in FAULTS.values():
        clean = (find_cutlass(None).include / "cutlass" / fault.header).read_text()
        assert re.sub(fault.find, fault.put, clean) != clean, fault.id
        assert fault.kernel in shipped_kernels(), fault.id


def test_the_docs_name_every_miss():
    page = (CHECKOUT / "docs" / "faults.md").read_text()
    assert [f.id for f in FAULTS.values() if (f.missed_on_gpu or f.missed_on_cpu) and f.id not in page] == []


def _campaign(*faults, **settings):
    environment = Environment(Settings(run_on="cpu", compilers=("nvrtc",), **settings), "faults")
    return list(run_campaign(faults, environment))


@pytest.mark.slow
def test_only_a_fault_that_built_and_failed_is_caught():
    results = _campaign(
        ALPHA,
        replace(ALPHA, put=r"\g<0> /* no fault */"),
        replace(ALPHA, put="= ;"),
        replace(ALPHA, find="no such text"),
        replace(ALPHA, header="no/such/header.h"),
        FAULTS["tensor_memory_never_freed"],
    )
    assert [(result.outcome, result.is_as_expected) for result in results] == [
        (Outcome.CAUGHT, True),
        (Outcome.MISSED, False),
        (Outcome.DOES_NOT_COMPILE, False),
        (Outcome.DOES_NOT_APPLY, False),
        (Outcome.DOES_NOT_APPLY, False),
        (Outcome.NOT_RUN, True),
    ]
    assert results[0].detail == 'mismatch in "one whole tile"'
    assert score(results, "cpu").startswith("caught 1 of the 2 faults that ran on cpu; does not compile: 1;")


def test_a_case_that_fails_on_the_given_headers_catches_nothing(tmp_path):
    broken = edited_headers(tmp_path, (SCALING, r"= params\.beta;", "= 0;"))
    assert [result.outcome for result in _campaign(ALPHA, cutlass=broken)] == [Outcome.FAILS_CLEAN]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["BETWEEN_two_stages", "--run-on=cpu", "--compilers=nvrtc"], 0, "caught: race in"),
        (["stage_released_without", "--run-on=cpu", "--compilers=nvrtc"], 0, "caught: race in"),
        (["memory_never_freed", "--run-on=cpu", "--compilers=nvrtc"], 5, "not run: CUTLASS 4.2.0 leaves out"),
        (["barrierz"], 4, "Did you mean 'barriers'?"),
        (["--run-on=none"], 4, "a fault shows only in a run"),
    ],
)
def test_the_command(tmp_path, arguments, code, words):
    finished = conformance("faults", *arguments, cwd=tmp_path)
    assert (finished.returncode, words in finished.stdout) == (code, True), finished.stdout
