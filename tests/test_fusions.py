"""The trees of fused epilogues: how they are written, and what their reference allows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from conformance.elements import f16, f32
from conformance.errors import UsageError
from conformance.fusions import INPUTS, OUTPUTS, TOP_K, Op, read_tree
from conformance.reference.accumulation import rounded_sums
from conformance.reference.families.fused import Fused
from conformance.reference.families.gemm import GemmSum

SHAPE = (2, 9, 12)
LEAVES = st.sampled_from(["acc", "c", "alpha", "row", "column(f16)", "aux"])
UNARY = [op.value for op in Op if op.arity == 1 and op not in TOP_K]


def _grown(parts):
    return (
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts)
        | st.builds("{}({})".format, st.sampled_from(UNARY), parts)
        | st.builds("fma({}, {}, {})".format, parts, parts, parts)
    )


EXPRESSIONS = st.recursive(LEAVES, _grown, max_leaves=6)


@given(EXPRESSIONS)
def test_a_tree_s_spelling_reads_back(expression):
    tree = read_tree(expression, f16)
    assert read_tree(str(tree), f32) == tree
    tensors = [node.tensor for node in tree.having(*INPUTS, *OUTPUTS)]
    assert len(set(tensors)) == len(tensors)


def test_letter_case_and_spaces_are_free_and_a_difference_is_no_spelling():
    assert str(read_tree(" ReLU(acc*Row(BF16)\n + AUX)", f16)) == "relu-add-mul-acc-rowbf16-auxf16"
    assert str(read_tree("acc-c", f16)) == "sub-acc-c"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("acc +", "is no expression"),
        ("", "is no expression"),
        ("rleu(acc)", "Did you mean 'relu'"),
        ("acc / row", "but not 'acc / row'"),
        ("2 * acc", "but not '2'"),
        ("relu(acc, c)", "relu takes 1 argument, not 2"),
        ("row(fp16)", "Did you mean 'f16'"),
        ("__import__('os')", "unknown word"),
        ("mul-acc", "ends before every operation"),
        ("relu-acc-c", "whole before 'c'"),
        ("acc + " * 200 + "c", "at most 500 letters"),
    ],
)
def test_a_bad_tree_says_why(text, cause):
    with pytest.raises(UsageError, match=cause):
        read_tree(text, f16)


def _fused(expression, draw):
    tree = read_tree(expression, f32)
    a, b = draw((2, 9, 5)), draw((2, 5, 12))
    inputs = {"alpha": 0.75, "beta": 1.0, "c": draw(SHAPE)}
    for node in tree.having(*INPUTS):
        inputs[node.tensor] = draw(
            (2, *(size if has else 1 for size, has in zip(SHAPE[1:], node.op.varies, strict=True)))
        )
    return Fused(tree, f32, GemmSum(f32, a, b), inputs, SHAPE)


def _in_f32(node, fused, written):
    """As a kernel would, with NumPy's and SciPy's own functions."""
    x = [_in_f32(each, fused, written) for each in node.arguments]
    if node.op is Op.ACCUMULATOR:
        return fused.sum.a.astype(np.float32) @ fused.sum.b.astype(np.float32)
    if not x:
        return np.broadcast_to(np.float32(fused.inputs[node.tensor or node.op]), SHAPE)
    if node.op in OUTPUTS:
        axes = tuple(axis + 1 for axis, varies in enumerate(node.op.varies) if not varies)
        reduce = np.sum if node.op.endswith("sum") else np.max
        written[node.tensor] = reduce(np.abs(x[0]) if node.op is Op.AMAX else x[0], axes, keepdims=True)
        return x[0]
    return {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "fma": lambda a, b, c: a * b + c,
        "relu": lambda a: np.maximum(a, 0),
        "gelu": lambda a: a * special.ndtr(a),
        "silu": lambda a: a * special.expit(a),
        "sigmoid": special.expit,
        "tanh": np.tanh,
    }[node.op](*x)


@settings(max_examples=150)
@given(EXPRESSIONS, st.booleans())
def test_any_tree_s_bounds_hold_an_evaluation_in_f32(expression, is_real):
    random = np.random.default_rng(0)

    def draw(shape):
        return (
            np.float64(np.float32(random.uniform(-1, 1, shape)))
            if is_real
            else random.integers(-2, 3, shape) / 1
        )

    fused, written = replace(_fused(expression, draw), rate=rounded_sums(6, f32) if is_real else None), {}
    written["D"] = _in_f32(fused.tree, fused, written)
    assert written.keys() == fused.expectations.keys()
    for name, expectation in fused.expectations.items():
        assert not expectation.rejects(written[name].astype(np.float64)).any(), name
        assert expectation.is_exact or is_real or fused.tree.is_curved


def test_a_bound_is_tight_enough_to_reject_one_step_in_f16():
    random = np.random.default_rng(0)
    fused = _fused(
        "rowsum(row * acc) + c", lambda shape: np.float64(np.float32(random.uniform(-1, 1, shape)))
    )
    for expectation in replace(fused, rate=rounded_sums(6, f32)).expectations.values():
        assert expectation.rejects(np.float64(np.float16(expectation.ideal))).mean() > 0.8


def test_a_softmax_keeps_the_largest_and_all_that_tie_with_them():
    rows = np.array([[[1.0, 4, 2, 3], [2, 5, 2, 0]]])
    fused = Fused(read_tree("top2(acc)", f32), f32, GemmSum(f32, rows, np.eye(4)[None]), {}, rows.shape)
    (high, low), (first, tied) = special.softmax([4, 3]), special.softmax([5, 2])
    expectation = fused.expectations["D"]
    assert not expectation.rejects(np.array([[[0, high, 0, low], [tied, first, tied, 0]]])).any()
    assert expectation.rejects(special.softmax(rows, axis=2)).all()


def test_a_tensor_that_changes_nothing_is_noticed():
    random = np.random.default_rng(0)
    for expression, shows in (("alpha * acc + row", True), ("top2(alpha * acc + row)", False)):
        fused = _fused(expression, lambda shape: random.integers(1, 4, shape) / 1)
        assert fused.shows_every_term(fused.expectations["D"]) == shows
