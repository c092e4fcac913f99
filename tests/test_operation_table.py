import sys
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.kernels.families.conv.kernel import ConvPreference
from conformance.kernels.gemm_keys import GemmPreference
from conformance.kernels.keys import Provider
from conformance.reference.families.gemm import DeviceGemmSum
from conformance.testgen.families.gemm.problems import UniversalProblem
from conformance.testgen.family import OfferedShape
from conformance.testgen.gemms.family import reference_provider
from conformance.testgen.registry import family_of, operation_table
from tests.kernels import BLOCKWISE, FPROP, FPROP_3D, HOPPER, NVFP4, REDUCTION, prepare, shipped_kernels
from tests.support import SMALL, gemm

SINGLE = gemm(a="f32", b="f32", output="f32", alignment=(1, 1, 1), tile=(64, 64, 16), layouts="NTT")
COMPLEX = gemm(a="cf64", b="cf64", output="cf64", accumulator="cf64", alignment=(1, 1, 1), tile=(32, 32, 8))


def test_kernels_that_compute_different_things_have_different_keys():
    kernels = [
        *(SMALL, gemm(layouts="TTT"), gemm(accumulator="f16"), gemm(activation="relu")),
        *(SINGLE, replace(SINGLE, math="fast_f32"), replace(SINGLE, opclass="simt")),
        *(COMPLEX, replace(COMPLEX, conjugate=(True, False))),
        *(HOPPER, replace(HOPPER, source="void")),
        *(
            BLOCKWISE,
            replace(BLOCKWISE, granularity=(128, 128, 128)),
            NVFP4,
            replace(NVFP4, scales=("ue8m0", 16)),
        ),
        *(FPROP, FPROP_3D, replace(FPROP, operator="dgrad"), REDUCTION, replace(REDUCTION, workspace="f16")),
    ]
    keys = [kernel.key for kernel in kernels] + [SMALL.key.by(Provider.HOST_REFERENCE)]
    assert not any(first == second or str(first) == str(second) for first, second in combinations(keys, 2))


def test_candidates_come_by_capability_and_then_alignment():
    ranked = [
        replace(HOPPER, output="f16"),
        SMALL,
        gemm(alignment=(4, 4, 4), stages=4),
        gemm(arch=75, stages=2),
    ]
    assert operation_table([*ranked[::-1], SMALL, SINGLE]).candidates(SMALL.key) == ranked


def test_convolutions_come_by_capability_and_then_iterator():
    ranked = [FPROP, replace(FPROP, iterator="analytic"), replace(FPROP, arch=75, stages=2)]
    assert operation_table(ranked[::-1]).candidates(FPROP.key) == ranked


def test_reductions_keep_their_order():
    kernels = [replace(REDUCTION, alignment=1), replace(REDUCTION, arch=80), REDUCTION]
    assert operation_table(kernels).candidates(REDUCTION.key) == kernels


_few = st.integers(1, 2)


@given(st.data())
@pytest.mark.parametrize(
    "preferences",
    [st.builds(GemmPreference, _few, st.tuples(_few, _few, _few)), st.builds(ConvPreference, _few, _few)],
    ids=["gemm", "conv"],
)
def test_equality_order_and_hash_agree(preferences, data):
    first, second = data.draw(preferences), data.draw(preferences)
    assert [first < second, first == second, first > second].count(True) == 1
    assert (first == second) == (len({first, second}) == 1)


def test_the_table_finds_every_shipped_kernel_and_its_reference():
    table = operation_table(shipped_kernels())
    assert sum(len(table.candidates(key)) for key in table) == len(shipped_kernels())
    assert all(table.reference(key.by(Provider.HOST_REFERENCE)) and not table.reference(key) for key in table)


def test_only_a_large_gemm_beside_a_gpu_gets_the_device_s_reference(monkeypatch):
    def provider(size, may_borrow_gpu):
        shape = OfferedShape(size, size, size, may_borrow_gpu=may_borrow_gpu)
        return reference_provider(family_of(SMALL).from_shape(SMALL, shape))

    monkeypatch.setattr("conformance.reference.families.gemm.has_cublas", lambda: True)
    assert operation_table().reference(SMALL.key.by(provider(4096, True))) is DeviceGemmSum
    assert provider(4096, False) is provider(64, True) is Provider.HOST_REFERENCE
    assert operation_table().reference(FPROP.key.by(Provider.DEVICE_REFERENCE)) is None
    monkeypatch.setattr("conformance.reference.families.gemm.has_cublas", lambda: False)
    assert provider(4096, True) is Provider.HOST_REFERENCE


@pytest.fixture
def every_problem_is_large(monkeypatch):
    monkeypatch.setattr("conformance.testgen.gemms.family._MOST_ON_THE_HOST", 0)
    monkeypatch.setattr("conformance.reference.families.gemm.has_cublas", lambda: True)


def _expected(has_gpu):
    problem = UniversalProblem("", 72, 40, 48, batch=2, shared="B", may_borrow_gpu=has_gpu)
    trial = prepare(SMALL, problem, np.random.default_rng(0))
    return trial.outputs[0].expectation.ideal


@pytest.mark.usefixtures("every_problem_is_large")
def test_the_device_s_reference_agrees_with_the_host_s(run_on, monkeypatch):
    if run_on == "cpu":
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asarray=np.asarray, asnumpy=np.asarray))
    assert np.array_equal(_expected(has_gpu=True), _expected(has_gpu=False))


@pytest.mark.usefixtures("every_problem_is_large")
def test_a_device_that_gets_one_element_wrong_is_no_reference(monkeypatch):
    def spoiled(product):
        product[1, 5, 7] += 1
        return product

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asarray=np.asarray, asnumpy=spoiled))
    with pytest.raises(ArithmeticError, match="differs from the host's"):
        _expected(has_gpu=True)
