"""The problems of a conversion, and the steps by which one shrinks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from conformance.kernels.families.conversion.kernel import Conversion
from conformance.testgen.families.conversion.contract import Contract
from conformance.testgen.families.conversion.groups import Group, Kind, Trait, group_sizes
from conformance.testgen.problem import Problem, ProblemClasses
from conformance.testgen.shrinking import changed

_WORDS = {
    Trait.UNLIKE_NEAREST: "unlike rn",
    Trait.UNLIKE_TRUNCATION: "unlike rz",
    Trait.DEVICE_ONLY: "undefined in C++",
}


@dataclass(frozen=True)
class Inputs(Problem):
    """One problem of a conversion: the inputs of one group, or after shrinking a part of them."""

    CLASSES: ClassVar[ProblemClasses] = {
        "unlike_nearest": lambda inputs: Trait.UNLIKE_NEAREST in inputs.group.traits,
        "unlike_truncation": lambda inputs: Trait.UNLIKE_TRUNCATION in inputs.group.traits,
        "ties": lambda inputs: inputs.group.kind is Kind.TIES,
        "near_ties": lambda inputs: inputs.group.kind is Kind.NEAR_TIES,
        "saturating": lambda inputs: inputs.group.kind is Kind.OVERFLOW,
        "infinities": lambda inputs: inputs.group.kind is Kind.INFINITIES,
        "faint_nans": lambda inputs: inputs.group.kind is Kind.FAINT_NANS,
        "negative_nans": lambda inputs: inputs.group.kind is Kind.NEGATIVE_NANS,
        "negative_scales": lambda inputs: inputs.group.kind is Kind.NEGATIVE_SCALES,
        "later_arithmetic": lambda inputs: inputs.checks_later_sum,
    }

    group: Group
    start: int
    stop: int
    """The part of the group's fixed inputs to take."""
    adds_random: bool = True
    """Whether random inputs of the same group join them."""
    is_mixed: bool = True
    """Whether an array's inputs move from lane to lane, among ordinary values."""
    checks_later_sum: bool = False
    """Whether an addition after the conversion must still round to nearest."""


def problems_of(kernel: Conversion, is_on_host: bool) -> list[Inputs]:
    sizes = group_sizes(Contract.of(kernel))
    problems = [
        Inputs(_purpose(group), group, 0, size, is_sized_by_device=Trait.DEVICE_ONLY in group.traits)
        for group, size in sizes.items()
        if not (is_on_host and Trait.DEVICE_ONLY in group.traits)
    ]
    later = Inputs("an addition afterwards", Group(Kind.POWERS), 0, 1, False, False, checks_later_sum=True)
    return [*problems, later]


def _purpose(group: Group) -> str:
    return ", ".join([group.kind, *(_WORDS[trait] for trait in group.traits)])


def simpler(inputs: Inputs) -> Iterator[Inputs]:
    yield from changed(inputs, {"is_mixed": False})
    if inputs.stop > inputs.start:
        yield from changed(inputs, {"adds_random": False})
    if inputs.stop - inputs.start > 1:
        middle = (inputs.start + inputs.stop) // 2
        yield from changed(inputs, {"stop": middle}, {"start": middle})
