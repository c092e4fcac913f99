"""Divides kernels among machines."""

import hashlib
import re
from dataclasses import dataclass

from conformance.errors import UsageError
from conformance.kernels.kernel import Kernel

_MOST_SHARDS = 10_000


@dataclass(frozen=True)
class Shard:
    """One of the parts into which `--shard` divides the kernels."""

    number: int
    count: int

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:/|of)\s*([0-9]{1,9})\s*", text, re.IGNORECASE)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_SHARDS:
            raise UsageError(
                f"{text!r} is no shard. Write I/N, with I from 1 to N and N up to {_MOST_SHARDS:,}."
            )
        return cls(int(match[1]), int(match[2]))

    def holds(self, kernel: Kernel) -> bool:
        """Whether a kernel is in it. Only the name counts, so its cache stays warm when suites change."""
        return int.from_bytes(hashlib.sha256(kernel.name.encode()).digest()) % self.count == self.number - 1
