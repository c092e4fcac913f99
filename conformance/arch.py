"""GPU architectures and compile targets."""

import re
from dataclasses import dataclass

from conformance.errors import UsageError

# The most shared memory that one block can have, by the architecture tag in a kernel's name.
_SHARED_KIB = {50: 48, 60: 48, 61: 48, 70: 96, 75: 64, 80: 163, 89: 99, 90: 227, 100: 227, 120: 99}
SHARED_BYTES = {arch: size << 10 for arch, size in _SHARED_KIB.items()}

REGISTERS_PER_BLOCK = 64 << 10
LARGEST_GRID = (2**31 - 1, 2**16 - 1, 2**16 - 1)
WARP_SIZE = 32


@dataclass(frozen=True)
class Target:
    """What a compiler generates code for, such as sm_80 or sm_90a."""

    capability: int
    suffix: str = ""

    def __str__(self) -> str:
        return f"sm_{self.capability}{self.suffix}"

    @classmethod
    def parse(cls, text: str) -> "Target":
        match = re.fullmatch(r"(?:sm_?)?(\d{1,2})\.?(\d)([af]?)", text.strip().lower())
        if not match:
            raise UsageError(f"{text!r} is not a target. Write it like 80, 90a or sm_90a.")
        return cls(int(match[1] + match[2]), match[3])

    @classmethod
    def native(cls, capability: int) -> "Target":
        """The target with every instruction of one GPU."""
        return cls(capability, "a" if capability >= 90 else "")

    def runs_on(self, capability: int) -> bool:
        if self.suffix == "a":
            return capability == self.capability
        return capability // 10 == self.capability // 10 and capability >= self.capability
