"""A kernel's compilers share their trials, and no other kernel gets them."""

from dataclasses import replace

import numpy as np
import pytest

from conformance.testgen.problem import Data
from conformance.testgen.trial_store import TrialStore
from conformance.verdict import Failure
from tests.kernels import problems_of
from tests.support import SMALL

PROBLEM = problems_of(SMALL)[0]


def test_a_kept_trial_is_the_one_that_another_process_would_draw():
    store = TrialStore(seed=0)
    first = store.get(SMALL, PROBLEM, has_gpu=False)
    assert store.get(SMALL, PROBLEM, has_gpu=False) is first
    drawn = [TrialStore(seed).get(SMALL, PROBLEM, has_gpu=False).operands["A"] for seed in (0, 1)]
    assert [np.array_equal(first.operands["A"], each) for each in drawn] == [True, False]


def test_another_kernel_gets_its_own():
    store = TrialStore(seed=0)
    first = store.get(SMALL, PROBLEM, has_gpu=False)
    with_relu = store.get(replace(SMALL, activation="relu"), PROBLEM, has_gpu=False)
    assert first.outputs[0].expectation.rounded.min() < 0 == with_relu.outputs[0].expectation.rounded.min()


def test_a_large_trial_is_not_kept():
    store, large = TrialStore(seed=0), replace(PROBLEM, m=2048, n=1024)
    assert store.get(SMALL, large, has_gpu=False) is not store.get(SMALL, large, has_gpu=False)


def test_trials_that_are_drawn_ahead_are_the_same():
    store, problems = TrialStore(seed=0), problems_of(SMALL)
    store.draw_ahead(replace(SMALL, activation="relu"), problems, has_gpu=False)
    store.draw_ahead(SMALL, problems, has_gpu=False)
    for problem in problems:
        ahead, on_demand = (each.get(SMALL, problem, has_gpu=False) for each in (store, TrialStore(seed=0)))
        assert ahead.description == on_demand.description
        assert np.array_equal(ahead.buffers["A"].content, on_demand.buffers["A"].content)
        assert np.array_equal(*(each.outputs[0].expectation.ideal for each in (ahead, on_demand)))


def test_a_problem_that_cannot_be_drawn_ahead_fails_in_its_turn():
    store, hopeless = TrialStore(seed=0), replace(PROBLEM, m=8, n=8, alpha=0, beta=0, data=Data.ROUNDING)
    store.draw_ahead(SMALL, [hopeless, PROBLEM], has_gpu=False)
    assert store.get(SMALL, PROBLEM, has_gpu=False).outputs
    with pytest.raises(Failure, match="vacuous"):
        store.get(SMALL, hopeless, has_gpu=False)
