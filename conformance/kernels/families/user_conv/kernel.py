"""Convolutions that users give as a header and a type in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from conformance.kernels.families.collective_conv.kernel import (
    CollectiveConv,
    CollectiveConv2d,
    CollectiveConv3d,
)
from conformance.kernels.families.conv.fields import IteratorAlgorithm
from conformance.kernels.families.conv.kernel import Conv, Conv2d, Conv3d
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.user_gemm.answers import Answers, as_it_is
from conformance.kernels.families.user_gemm.built import read_collective, threadblock_fields
from conformance.kernels.families.user_gemm.kernel import UsersType
from conformance.kernels.kernel import Kernel
from conformance.reference.families.conv import Operator
from conformance.verdict import Failure, FailureKind


@dataclass(frozen=True, kw_only=True)
class UserConv(UsersType):
    """A user's own implicit-GEMM convolution, in either API. docs/your-own-kernel.md has the fields."""

    template: ClassVar[Path] = Path(__file__).with_name("kernel.cu.j2")
    like: ClassVar[tuple[type[Conv], type[CollectiveConv]]]
    """The shipped classes of its rank."""

    @property
    def compilers(self) -> tuple[str, ...]:  # type: ignore[override]
        return CollectiveConv.compilers if self.arch >= 90 else Conv.compilers

    def _read(self, answers: Answers) -> Kernel:
        threadblock, collective = self.like
        if (rank := answers["rank"]) != threadblock.rank:
            raise Failure(
                FailureKind.NAME, f"{self.type} has {rank} spatial axes, so it takes a UserConv{rank}d"
            )
        operator = [*Operator][answers["operator"]]
        if answers["api"] == 3:
            mainloop = read_collective(answers, self.custom_epilogue, operator.layouts)
            return as_it_is(collective, **vars(mainloop), gemm=mainloop, operator=operator)
        gemm = as_it_is(Gemm, **threadblock_fields(answers, self.custom_epilogue, operator.layouts))
        return as_it_is(
            threadblock,
            **vars(gemm),
            gemm=gemm,
            operator=operator,
            iterator=[*IteratorAlgorithm][answers["iterator"]],
            strided=operator is Operator.DGRAD and bool(answers["strided"]),
        )


class UserConv2d(UserConv):
    family_name = "UserConv2d"
    like = Conv2d, CollectiveConv2d


class UserConv3d(UserConv):
    family_name = "UserConv3d"
    like = Conv3d, CollectiveConv3d
