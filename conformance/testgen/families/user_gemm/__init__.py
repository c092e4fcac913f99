"""How a user's own GEMM is tested: as the ordinary GEMM that its binary turns out to be."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from packaging.version import Version

from conformance.kernels.families.user_gemm.built import BuiltCollective, BuiltGemm
from conformance.kernels.families.user_gemm.kernel import UserCollectiveGemm, UserGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.reference.epilogues import LinearEpilogue
from conformance.reference.families.user_gemm import FunctionEpilogue
from conformance.testgen.families.collective import AnyCollectiveFamily
from conformance.testgen.families.collective.problems import CollectiveProblem
from conformance.testgen.families.gemm import GemmFamily
from conformance.testgen.families.gemm.problems import UniversalProblem
from conformance.testgen.family import BuildFacts
from conformance.testgen.gemms.family import AnyGemmFamily
from conformance.testgen.gemms.problems import GemmProblem, linear_epilogue


class _UserFamily(AnyGemmFamily[Any, Any]):
    """`as_built` turns the user's description into a `BuiltGemm` or a `BuiltCollective`.

    The methods about problems and trials get that, and the others get what the user wrote.
    """

    is_determined_by_name = False

    def as_built(self, kernel: UserGemm, read_from_binary: Mapping[str, int], cutlass: Version) -> GemmKernel:
        return kernel.as_built(read_from_binary)

    def unsupported_classes(self, kernel: UserGemm) -> Sequence[str]:
        return kernel.without

    def why_not_offered(self, kernel: UserGemm, compiler: str, first_error: str) -> str | None:
        folders = (Path(kernel.header).parent, *kernel.include_folders)
        is_in_own_file = any(first_error.startswith(str(folder)) for folder in folders)
        if compiler == "nvrtc" and (is_in_own_file or "cannot open source file" in first_error):
            return f"its header needs nvcc: {first_error}"
        return None

    def epilogue(self, kernel: BuiltGemm | BuiltCollective) -> LinearEpilogue:
        linear = linear_epilogue(kernel)
        return (
            FunctionEpilogue(**vars(linear), custom=kernel.custom_epilogue)
            if kernel.custom_epilogue
            else linear
        )

    def can_draw_ahead(self, kernel: BuiltGemm | BuiltCollective) -> bool:
        # A user's reference function need not be safe in threads.
        return not kernel.custom_epilogue


_Problem = TypeVar("_Problem", bound=GemmProblem)
# No reduction kernel has a user's epilogue, and its results need not have ties or reach D's limits.
_NEED_A_LINEAR_EPILOGUE = {"parallel_split_k", "rounding", "saturating"}


def _for_its_epilogue(kernel: BuiltGemm | BuiltCollective, problems: list[_Problem]) -> list[_Problem]:
    return [
        each for each in problems if not (kernel.custom_epilogue and each.classes & _NEED_A_LINEAR_EPILOGUE)
    ]


class UserGemmFamily(_UserFamily, GemmFamily):
    kernel_type: Any = UserGemm

    def problems(self, kernel: Any, built: BuildFacts) -> list[UniversalProblem]:
        return _for_its_epilogue(kernel, GemmFamily.problems(self, kernel, built))


class UserCollectiveFamily(_UserFamily, AnyCollectiveFamily[Any]):
    kernel_type: Any = UserCollectiveGemm

    def problems(self, kernel: Any, built: BuildFacts) -> list[CollectiveProblem]:
        return _for_its_epilogue(kernel, AnyCollectiveFamily.problems(self, kernel, built))


FAMILIES = (UserGemmFamily(), UserCollectiveFamily())
