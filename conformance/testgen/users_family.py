"""What the families of users' own kernels share."""

from collections.abc import Sequence
from typing import Any

from conformance.kernels.users_code import UsersCode
from conformance.testgen.family import Family, P


class UsersFamily(Family[Any, P]):
    """`as_built` turns what the user wrote into a description that knows what the binary is.

    The methods about problems and trials get that, and the others get what the user wrote.
    """

    is_determined_by_name = False

    def unsupported_classes(self, kernel: UsersCode) -> Sequence[str]:
        return kernel.without

    def why_not_offered(self, kernel: UsersCode, compiler: str, first_error: str) -> str | None:
        return kernel.why_nvrtc_cannot_build(first_error) if compiler == "nvrtc" else None
