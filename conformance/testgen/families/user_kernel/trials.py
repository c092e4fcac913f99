"""Lays the tensors of a `UserKernel` out in guarded buffers."""

from collections.abc import Mapping
from functools import partial
from math import gcd, prod

import numpy as np

from conformance.buffers import GUARD_BYTES, POISON, Buffer, Bytes
from conformance.elements import Element
from conformance.kernels.families.user_kernel.kernel import UserKernel
from conformance.kernels.families.user_kernel.parts import Scalar, Tensor
from conformance.reference import casts
from conformance.reference.casts import Values
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.testgen.families.user_kernel.drawing import Drawn
from conformance.testgen.families.user_kernel.problems import SizedProblem
from conformance.testgen.trial import Trial, describe


def lay_out(kernel: UserKernel, problem: SizedProblem, sizes: Mapping[str, int], drawn: Drawn) -> Trial:
    strides = _named_strides(kernel, sizes, problem.is_padded)
    scalars = {
        name: drawn.inputs[name].item() for name, each in kernel.inputs.items() if isinstance(each, Scalar)
    }
    buffers, outputs = dict[str, Buffer](), list[Output]()
    for name, tensor in kernel.tensors.items():
        if name in scalars:
            continue
        shape, expectation = tensor.shape(sizes) or (1,), drawn.evaluation.expectations.get(name)
        lines = _lines_before(tensor.element, shape, drawn.inputs.get(name), expectation)
        is_writable = name not in kernel.inputs or name in kernel.outputs
        offsets = _line_offsets(tensor, shape, strides) * tensor.element.bits // 8
        buffers[name] = Buffer(
            name, lines, offsets, tensor.alignment, is_writable, 0, GUARD_BYTES * is_writable
        )
        if expectation:
            decode = partial(_decode, tensor.element, expectation.ideal.shape)
            unwritten = None if name in kernel.inputs else lines
            outputs.append(
                Output(name, expectation, decode, _tile(kernel, tensor, sizes), unwritten=unwritten)
            )
    return Trial(
        description=describe({**sizes, **strides, **{name: f"{value:g}" for name, value in scalars.items()}}),
        arguments={**sizes, **strides, **scalars},
        buffers=buffers,
        outputs=tuple(outputs),
        # Only an exact result is the same in any order, as of atomic additions.
        launches=problem.launches if drawn.evaluation.is_exact else 1,
        refills=True,
        operands=drawn.inputs,
        function=kernel.function,
    )


def _lines_before(
    element: Element, shape: tuple[int, ...], values: Values | None, expectation: Expectation | None
) -> Bytes:
    """An output starts as NaN. In types with none, the complement of the answer is as sure to be wrong."""
    by_line = (1, prod(shape[:-1]), shape[-1])
    if values is not None:
        return casts.encode(element, values.reshape(by_line))
    if expectation and (element.is_integer or element.bits < 8):
        return ~casts.encode(element, expectation.rounded.reshape(by_line))
    return np.full((*by_line[:2], shape[-1] * element.bits // 8), POISON, np.uint8)


def _decode(element: Element, shape: tuple[int, ...], lines: Bytes) -> Values:
    return casts.decode(element, lines).reshape(shape)


def _tile(kernel: UserKernel, tensor: Tensor, sizes: Mapping[str, int]) -> tuple[int, int]:
    """An axis that is no size of its own counts as one tile."""
    pairs = zip(tensor.axes, tensor.shape(sizes), strict=True)
    tiles = [kernel.free_sizes[axis].tile if axis in kernel.free_sizes else whole for axis, whole in pairs]
    *_, rows, columns = 1, 1, *tiles
    return rows, columns


def _named_strides(kernel: UserKernel, sizes: Mapping[str, int], is_padded: bool) -> dict[str, int]:
    """In elements. Each has a padding of its own. One that tensors share is wide enough for them all."""
    strides = dict[str, int]()
    for depth in range(1, 1 + max(len(each.strides) for each in kernel.tensors.values())):
        needs, steps = dict[str, int](), dict[str, int]()
        for tensor in (each for each in kernel.tensors.values() if len(each.strides) >= depth):
            name, inner = tensor.strides[-depth], strides[tensor.strides[1 - depth]] if depth > 1 else 1
            needs[name] = max(needs.get(name, 0), inner * tensor.shape(sizes)[-depth])
            steps[name] = max(steps.get(name, 0), _padding_step(kernel, tensor))
        for name, need in needs.items():
            strides[name] = need + is_padded * (2 * len(strides) + 1) * steps[name]
    return strides


def _padding_step(kernel: UserKernel, tensor: Tensor) -> int:
    """Padded lines stay as well aligned as packed ones always are, up to the pointer's alignment."""
    lengths = (tensor.shape(sizes)[-1] for sizes in kernel.first_sizes)
    return gcd(*lengths, 8 * tensor.alignment // gcd(8 * tensor.alignment, tensor.element.bits))


def _line_offsets(tensor: Tensor, shape: tuple[int, ...], strides: Mapping[str, int]) -> Values:
    offsets, span, named = np.zeros(1, np.int64), shape[-1], list(tensor.strides)
    for extent in reversed(shape[:-1]):
        stride = strides[named.pop()] if named else span
        offsets, span = (np.arange(extent)[:, None] * stride + offsets).ravel(), extent * stride
    return offsets
