"""Sorts inputs into groups by what makes them hard. Each input is in one group, and each group is a problem.

So a failure says which kinds of value are wrong, and a known issue can set aside only those.
"""

from enum import Flag, StrEnum, auto
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from conformance.elements import FP8, f32, f64, s32, ue4m3, ue8m0
from conformance.reference.casts import Values
from conformance.reference.families.conversion import FORMATS, Codes, FloatFormat, Rounding, rounded
from conformance.testgen.families.conversion.contract import Contract, Mask
from conformance.testgen.families.conversion.inputs import fixed_inputs


class Kind(StrEnum):
    """An input has the first of these that applies."""

    FAINT_NANS = "NaNs with only low bits set"
    NEGATIVE_NANS = "negative NaNs"
    NANS = "NaNs"
    NEAR_TIES = "values that f32 would round onto a boundary"
    NEGATIVE_SCALES = "negative values for ue4m3"
    INFINITIES = "infinities"
    ZEROS = "zeros"
    OVERFLOW = "values beyond the range"
    TIES = "ties"
    UNDERFLOW = "inexact values below the normal range"
    INEXACT = "inexact values"
    SUBNORMAL = "exact subnormals"
    POWERS = "exact powers of two"
    NEGATIVE = "exact negative values"
    POSITIVE = "exact positive values"


class Trait(Flag):
    UNLIKE_NEAREST = auto()
    """The default style would give another result."""
    UNLIKE_TRUNCATION = auto()
    """Rounding toward zero would. It is only told for the pairs that CUTLASS may truncate."""
    DEVICE_ONLY = auto()
    """C++ leaves the result undefined, and PTX does not."""


class Group(NamedTuple):
    kind: Kind
    traits: Trait = Trait(0)


_TRAIT_SETS = 1 << len(Trait)


@lru_cache(maxsize=2)
def fixed_groups(contract: Contract) -> dict[Group, Codes]:
    return grouped(contract, fixed_inputs(contract.reference.source, contract.reference.target))


@cache
def group_sizes(contract: Contract) -> dict[Group, int]:
    return {group: len(codes) for group, codes in fixed_groups(contract).items()}


def grouped(contract: Contract, codes: Codes) -> dict[Group, Codes]:
    """Leaves out the inputs that have no defined result."""
    values = FORMATS[contract.reference.source].values(codes)
    defined = contract.defined_on_device(values)
    codes, values = codes[defined], values[defined]
    kinds = _kinds(contract, codes, values)
    labels = _TRAIT_SETS * np.select([kinds[kind] for kind in Kind], range(len(Kind)))
    for trait, has_it in _traits(contract, values).items():
        labels += trait.value * has_it
    return {
        Group([*Kind][label // _TRAIT_SETS], Trait(label % _TRAIT_SETS)): codes[labels == label]
        for label in np.flatnonzero(np.bincount(labels)).tolist()
    }


def _kinds(contract: Contract, codes: Codes, values: Values) -> dict[Kind, Mask]:
    target = contract.reference.target
    given, wanted = FORMATS[contract.reference.source], FORMATS[target]
    is_nan, is_negative, magnitudes = np.isnan(values), np.signbit(values), np.abs(values)
    is_inexact, is_tiny = _last_places(contract, values) > 0, magnitudes < wanted.smallest_normal
    is_faint = np.zeros_like(is_nan)
    if isinstance(given, FloatFormat) and isinstance(wanted, FloatFormat):
        dropped = given.unused_bits + max(0, given.mantissa_bits - wanted.mantissa_bits)
        is_faint = is_nan & (
            codes & np.uint64(given.magnitude_mask >> dropped << dropped) == given.last_number
        )
        # With no NaN in the target it is the sign that matters.
        is_faint &= wanted.specials != "none"
    return {
        Kind.FAINT_NANS: is_faint,
        Kind.NEGATIVE_NANS: is_nan & is_negative,
        Kind.NANS: is_nan,
        Kind.NEAR_TIES: _is_moved_by_f32(contract, values),
        Kind.NEGATIVE_SCALES: is_negative & (target == ue4m3),
        Kind.INFINITIES: np.isinf(values),
        Kind.ZEROS: values == 0,
        Kind.OVERFLOW: (values < wanted.lowest if target.is_integer else -values > wanted.highest)
        | (values > wanted.highest),
        Kind.TIES: _last_places(contract, values) == 0.5,
        Kind.UNDERFLOW: is_inexact & is_tiny,
        Kind.INEXACT: is_inexact,
        Kind.SUBNORMAL: is_tiny | (magnitudes < given.smallest_normal),
        Kind.POWERS: np.frexp(magnitudes)[0] == 0.5,
        Kind.NEGATIVE: is_negative,
        Kind.POSITIVE: ~is_negative,
    }


def _last_places(contract: Contract, values: Values) -> Values:
    """What the target cannot hold of each value, as a share of its spacing."""
    steps = FORMATS[contract.reference.target].step_exponents(values)
    return np.asarray(np.modf(np.ldexp(np.abs(values), -steps))[0])


def _is_moved_by_f32(contract: Contract, values: Values) -> Mask:
    """Whether rounding to f32 first would put it on a tie, or on a value that its style does not give."""
    reference = contract.reference
    if reference.source not in (f64, s32) or reference.target in (f64, f32) or reference.target.is_integer:
        return np.zeros(values.shape, np.bool_)
    single = rounded(values, FORMATS[f32], Rounding.NEAREST)
    single = np.where(np.abs(single) > FORMATS[f32].highest, np.copysign(np.inf, values), single)
    becomes_a_tie = (single != values) & (_last_places(contract, single) == 0.5)
    # The way to ue8m0 keeps an infinity apart from what is merely too large.
    becomes_infinite = np.isinf(single) & np.isfinite(values) & (reference.target == ue8m0)
    changes = reference.results(single) != reference.results(values)
    return np.asarray(becomes_a_tie | becomes_infinite | changes)


def _traits(contract: Contract, values: Values) -> dict[Trait, Mask]:
    source, target, rounding = (
        contract.reference.source,
        contract.reference.target,
        contract.reference.rounding,
    )
    usual = {
        Trait.UNLIKE_NEAREST: (Rounding.NEAREST, not target.is_integer or source in FP8),
        Trait.UNLIKE_TRUNCATION: (
            Rounding.TOWARD_ZERO,
            target.is_integer or (source == s32 and target != ue8m0),
        ),
    }
    results, is_number = contract.reference.results(values), ~np.isnan(values)
    traits = {
        trait: is_number & (contract.results_under(style, values) != results)
        for trait, (style, is_told) in usual.items()
        if is_told and style is not rounding
    }
    return traits | {Trait.DEVICE_ONLY: ~contract.defined_in_cxx(values)}
