"""Refuses a reference under which a kernel could ignore one of its inputs and still pass."""

import numpy as np

from conformance.kernels.families.user_kernel.parts import names_taken_by
from conformance.testgen.families.user_kernel.drawing import Drawing, Drawn
from conformance.verdict import Failure, FailureKind

_REDRAWS = 8


def check_every_input_counts(drawing: Drawing, drawn: Drawn) -> None:
    kernel = drawing.oracle.kernel
    derived = [name for name in kernel.inputs if _follows_from_others(drawing, name)]
    for name in kernel.inputs:
        if name not in derived and not _counts(drawing, drawn, name, derived):
            cause = (
                "the reference ignores"
                if kernel.bound is None
                else "within the stated bound, the reference ignores"
            )
            details = {"effect": f"a kernel that never read {name} would pass"}
            raise Failure(FailureKind.VACUOUS, f"{cause} the input {name}", details)


def _follows_from_others(drawing: Drawing, name: str) -> bool:
    """Such as offsets from counts. They say nothing new, so the reference may use either."""
    kernel = drawing.oracle.kernel
    if not callable(make := kernel.inputs[name].values):
        return False
    taken = names_taken_by(make, ["random", "shape", *kernel.sizes, *kernel.inputs])
    return "random" not in taken and any(each in kernel.inputs for each in taken)


def _counts(drawing: Drawing, drawn: Drawn, name: str, derived: list[str]) -> bool:
    oracle, has_varied = drawing.oracle, False
    kept = {each: values for each, values in drawn.inputs.items() if each != name and each not in derived}
    for _ in range(_REDRAWS):
        inputs = drawing.inputs(drawn.strength, kept)
        if np.array_equal(inputs[name], drawn.inputs[name]):
            continue
        has_varied = True
        for output, other in oracle.evaluate(inputs, may_be_exact=False).expectations.items():
            if drawn.evaluation.expectations[output].rejects(other.rounded).any():
                return True
    if has_varied:
        return False
    # A constant, such as an epsilon, may be too small to show. It is enough that the reference needs it.
    try:
        without = oracle.plainly({**drawn.inputs, name: None})
    except Failure:
        return True
    return any(
        not np.array_equal(each, without[output]) for output, each in oracle.plainly(drawn.inputs).items()
    )
