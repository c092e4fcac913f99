"""How a user's own convolution is tested: as the shipped kernel that its binary turns out to be like."""

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.activations import Activation
from conformance.kernels.families.conv.kernel import Conv
from conformance.kernels.families.user_conv.kernel import UserConv2d, UserConv3d
from conformance.kernels.fields import overridden
from conformance.testgen.families import collective_conv, conv
from conformance.testgen.families.conv.sizes import ConvProblem
from conformance.testgen.families.user_gemm.by_type import UsersTypeFamily
from conformance.testgen.family import BuildFacts
from conformance.testgen.trial import Trial

_SLICES = 3
_ALSO_SPLIT = ("several tiles", "just past a tile", "C and D in one buffer")


class UsersConvFamily(UsersTypeFamily):
    """A shipped convolution has its slices of K in its name. A user's takes any number, so it runs two."""

    def problems(self, kernel: Any, built: BuildFacts) -> list[ConvProblem]:
        whole = super().problems(kernel, built)
        if not _splits_k(kernel):
            return whole
        split = super().problems(overridden(kernel, slices=_SLICES), built)
        return whole + [
            replace(each, purpose=f"{each.purpose}, in serial split-K")
            for each in split
            if each.purpose in _ALSO_SPLIT
        ]

    def trial(self, kernel: Any, problem: ConvProblem, random: np.random.Generator) -> Trial:
        trial = super().trial(overridden(kernel, slices=problem.slices), problem, random)
        return replace(trial, arguments=trial.arguments | {"slices": problem.slices})


def _splits_k(kernel: Any) -> bool:
    """An activation would be applied to each slice's partial sum."""
    if not isinstance(kernel, Conv) or kernel.strided or kernel.iterator.packs_taps:
        return False
    return kernel.gemm.activation is Activation.IDENTITY and not kernel.gemm.custom_epilogue


_SHIPPED = (*conv.FAMILIES, *collective_conv.FAMILIES)

FAMILIES = (UsersConvFamily(UserConv2d, _SHIPPED), UsersConvFamily(UserConv3d, _SHIPPED))
