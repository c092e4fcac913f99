"""A kernel's compilers share their trials, and no other kernel gets them."""

from dataclasses import replace

import numpy as np
import pytest

from conformance.testgen.combination_problems import Data
from conformance.testgen.registry import family_of
from conformance.testgen.trial_store import TrialStore
from conformance.verdict import Failure
from tests.kernels import problems_of
from tests.support import SMALL

FAMILY = family_of(SMALL)
PROBLEM = problems_of(SMALL)[0]


def test_a_kept_trial_is_the_one_that_another_process_would_draw():
    store = TrialStore(seed=0)
    first = store.get(FAMILY, SMALL, PROBLEM)
    assert store.get(FAMILY, SMALL, PROBLEM) is first
    drawn = [TrialStore(seed).get(FAMILY, SMALL, PROBLEM).operands["A"] for seed in (0, 1)]
    assert [np.array_equal(first.operands["A"], each) for each in drawn] == [True, False]


def test_another_kernel_gets_its_own():
    store = TrialStore(seed=0)
    first = store.get(FAMILY, SMALL, PROBLEM)
    with_relu = store.get(FAMILY, replace(SMALL, activation="relu"), PROBLEM)
    assert first.outputs[0].expectation.rounded.min() < 0 == with_relu.outputs[0].expectation.rounded.min()


def test_a_large_trial_is_kept_only_if_it_was_drawn_ahead():
    store, large = TrialStore(seed=0), replace(PROBLEM, m=2048, n=1024)
    assert store.get(FAMILY, SMALL, large) is not store.get(FAMILY, SMALL, large)
    store.draw_ahead(FAMILY, SMALL, [large])
    assert store.get(FAMILY, SMALL, large) is store.get(FAMILY, SMALL, large)


def test_trials_that_are_drawn_ahead_are_the_same():
    store, problems = (
        TrialStore(seed=0),
        [each for each in problems_of(SMALL) if not (each.outside or each.needs_gpu)],
    )
    store.draw_ahead(FAMILY, replace(SMALL, activation="relu"), problems)
    store.draw_ahead(FAMILY, SMALL, problems)
    for problem in problems:
        ahead, on_demand = (each.get(FAMILY, SMALL, problem) for each in (store, TrialStore(seed=0)))
        assert ahead.description == on_demand.description
        assert np.array_equal(ahead.buffers["A"].content, on_demand.buffers["A"].content)
        assert np.array_equal(
            *(each.outputs[0].expectation.ideal for each in (ahead, on_demand)), equal_nan=True
        )


def test_a_problem_that_cannot_be_drawn_ahead_fails_in_its_turn():
    store, hopeless = TrialStore(seed=0), replace(PROBLEM, m=8, n=8, alpha=0, beta=0, data=Data.ROUNDING)
    store.draw_ahead(FAMILY, SMALL, [hopeless, PROBLEM])
    assert store.get(FAMILY, SMALL, PROBLEM).outputs
    with pytest.raises(Failure, match="vacuous"):
        store.get(FAMILY, SMALL, hopeless)
