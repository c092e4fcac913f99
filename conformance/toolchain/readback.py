"""Reads what was really built: a binary's facts and entry points, and the resources that ptxas reported."""

import re
import struct
from collections.abc import Iterable

from conformance.kernels.entry_points import EntryPoint, entry_variable

_FACT = struct.Struct("<24sq")
_POINTER = re.compile(r"^[ .\w]*\.[ub]64 (\w+) = ([\w$]+);", re.MULTILINE)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)")
_PARAMETER = re.compile(r"\.[bsuf](\d+)\s[^,\[]*(?:\[(\d+)\])?")
# What a kernel's instructions say about it, where no type does.
_SIGNS = {
    "multiplies_tf32": r"mma\S*\.tf32\.",
    "multiplies_fp8": r"(?<!tcgen05\.)mma\S*\.e(4m3|5m2)\.",
    "sums_in_f16": r"\s(wg)?mma\S*k\d+(\.row|\.col)*\.f16\.",
    "computes_in_16_bits": r"\b(fma|add|sub|mul)(\.\w+)*\.b?f16",
    "approximates_tanh": r"tanh\.approx",
    "has_clusters": r"%cluster|barrier\.cluster",
}


def read_facts(binary: bytes, tag: str) -> dict[str, int]:
    """The table of `conformance::Fact` that starts with `tag`; empty if the binary has none."""
    start = binary.find(_FACT.pack(tag.encode(), 0))
    facts: dict[str, int] = {}
    if start >= 0:
        for offset in range(start + _FACT.size, len(binary), _FACT.size):
            label, value = _FACT.unpack_from(binary, offset)
            if not label[0]:
                break
            facts[label.rstrip(b"\0").decode()] = value
    return facts


def read_resources(log: str, entry: str) -> dict[str, int]:
    match = re.search(
        rf"Function properties for {re.escape(entry)}\s.*?(\d+) bytes spill stores.*?Used (\d+) registers",
        log,
        re.DOTALL,
    )
    return {"spill_bytes": int(match[1]), "registers": int(match[2])} if match else {}


def read_unknown_kernels(ptx: str, log: str, entries: Iterable[EntryPoint]) -> dict[str, int]:
    """Facts about kernels that no template describes. Each resource is that of the one that needs most."""
    each = [read_resources(log, entry.name) for entry in entries]
    resources = {name: max(used.get(name, 0) for used in each) for used in each for name in used}
    return resources | {label: bool(re.search(sign, ptx)) for label, sign in _SIGNS.items()}


class EntryPoints:
    """The `__global__` functions of one PTX module, by the variables that point to them."""

    def __init__(self, ptx: str) -> None:
        self._pointers: dict[str, str] = dict(_POINTER.findall(ptx))
        self._parameters: dict[str, str] = dict(_ENTRY.findall(ptx))

    def of(self, symbol: str) -> dict[str, EntryPoint]:
        """One kernel's, by label."""
        prefix = entry_variable(symbol, "")
        return {
            variable.removeprefix(prefix): EntryPoint(name, self._parameter_bytes(name))
            for variable, name in self._pointers.items()
            if variable.startswith(prefix)
        }

    def every(self) -> dict[str, EntryPoint]:
        """All of the module's, with their names for labels."""
        return {name: EntryPoint(name, self._parameter_bytes(name)) for name in self._parameters}

    def _parameter_bytes(self, name: str) -> tuple[int, ...]:
        return tuple(
            int(bits) // 8 * int(count or 1) for bits, count in _PARAMETER.findall(self._parameters[name])
        )
