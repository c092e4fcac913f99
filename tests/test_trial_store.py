"""A kernel's compilers share their trials, and no other kernel gets them."""

from dataclasses import replace

import numpy as np

from conformance.testgen.trial_store import TrialStore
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
