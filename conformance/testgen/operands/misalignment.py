"""Moves one pointer or one stride of a trial by half of its alignment."""

from dataclasses import replace

from conformance.testgen.operands.destination import extended
from conformance.testgen.operands.matrices import MatrixLayout
from conformance.testgen.problem import Limit
from conformance.testgen.trial import Trial


def with_misaligned_pointer(trial: Trial, name: str) -> Trial:
    buffer = trial.buffers[name]
    skewed = replace(buffer, skew=buffer.alignment // 2)
    trial = replace(trial, buffers=trial.buffers | {name: skewed})
    return extended(trial, {}, {}, {f"pointer_{name.lower()}": f"aligned+{skewed.skew}"})


def with_misaligned_stride(matrix: MatrixLayout, limit: Limit | None) -> MatrixLayout:
    """The stride that `limit` names, if it names one."""
    half = matrix.alignment // 2
    if limit is Limit.LEADING_DIMENSION:
        return replace(matrix, leading_dimension=matrix.leading_dimension + half)
    is_batched = limit is Limit.BATCH_STRIDE and matrix.batch_stride
    return replace(matrix, batch_stride=matrix.batch_stride + half) if is_batched else matrix
