"""Compares a converter's results bit for bit, and says which inputs went wrong."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from conformance.buffers import Bytes
from conformance.elements import Element
from conformance.reference.casts import Values
from conformance.reference.expectation import Expectation
from conformance.reference.families.conversion import FORMATS, Codes, ConversionReference
from conformance.verdict import Failure, FailureKind

WORD = Element("u32", "uint32_t", 32, "unsigned", 32, "uint32")
"""Results are compared as these, two for an f64. So a reproducer too tells -0 from 0."""

_EXAMPLES = 4


def in_memory(element: Element, codes: Codes) -> Bytes:
    return codes.astype(_container(element)).view(np.uint8).ravel()


def as_words(content: Bytes) -> Values:
    return np.ascontiguousarray(content).view(np.uint32).astype(np.float64).reshape(1, 1, -1)


def spell(element: Element, code: int) -> str:
    """Such as "1.5 (0x3e00)"."""
    of = FORMATS[element]
    bits = f"0x{code:0{-(-of.bits // 4)}x}"
    if code >> of.bits:
        return f"no {element} ({bits})"
    value = float(of.values(np.array([code], np.uint64))[0])
    return f"{int(value) if element.is_integer else value} ({bits})"


def _container(element: Element) -> type[np.unsignedinteger]:
    return np.uint64 if element.bits > WORD.bits else np.uint32


@dataclass(frozen=True, eq=False)
class ExpectedBits(Expectation):
    """The words that a converter must give for `sources`, which are by vector and lane."""

    reference: ConversionReference = field(kw_only=True)
    sources: Codes = field(kw_only=True)

    def rejects(self, actual: Values) -> NDArray[np.bool_]:
        """Raises the mismatch itself, since the usual one would give positions and words, and no inputs."""
        if not np.array_equal(actual, self.ideal):
            raise self._mismatch(self._codes(self.ideal), self._codes(actual))
        return np.zeros(actual.shape, np.bool_)

    def _codes(self, words: Values) -> Codes:
        codes = words.astype(np.uint32).view(_container(self.reference.target))
        return codes.astype(np.uint64).reshape(self.sources.shape)

    def _mismatch(self, expected: Codes, actual: Codes) -> Failure:
        source, target, is_wrong = self.reference.source, self.reference.target, actual != expected
        places, width = np.argwhere(is_wrong), self.sources.shape[1]
        _, firsts = np.unique(self.sources[is_wrong], return_index=True)
        examples = places[firsts[np.unique(np.linspace(0, len(firsts) - 1, _EXAMPLES).astype(int))]]
        rows = [
            (
                f"input {spell(source, int(self.sources[vector, lane]))}" + f" in lane {lane}" * (width > 1),
                f"expected {spell(target, int(expected[vector, lane]))}",
                f"got {spell(target, int(actual[vector, lane]))}",
            )
            for vector, lane in examples
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if len(lanes := np.unique(places[:, 1])) < width:
            lines.insert(0, f"only in {'lanes' if len(lanes) > 1 else 'lane'} {', '.join(map(str, lanes))}")
        headline = f"{len(places):,} of {actual.size:,} results differ (comparison of bits)"
        return Failure(FailureKind.MISMATCH, headline, {"where": "\n".join(lines)})
