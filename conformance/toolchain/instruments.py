"""The compilers again, with flags that tell which source lines a build holds. No verdict comes from them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from conformance.arch import Target
from conformance.toolchain import cross_references
from conformance.toolchain.compilers import (
    KERNEL_COMPILERS,
    Compiler,
    Nvcc,
    Nvrtc,
    PlainCxx,
    ShimCompiler,
    WholeCompiler,
)
from conformance.toolchain.snapshot import content_digest
from conformance.toolchain.tools import Tools

Kit = Mapping[str, Callable[[Tools], Compiler]]
"""The compilers of one run, by their names. `WHOLE` has another, because it too is called nvcc."""
WHOLE = "whole"
USES, GCOV_NOTES = cross_references.USES, cross_references.GCOV_NOTES
_CONDENSER = content_digest(cross_references.__file__)


class _WithLines(Compiler):
    """Its PTX says where each instruction comes from."""

    def flags(self, target: Target | None) -> list[str]:
        return [*super().flags(target), "-lineinfo"]  # type: ignore[safe-super]


class _NvccWithLines(_WithLines, Nvcc): ...


class _NvrtcWithLines(_WithLines, Nvrtc): ...


class _WholeWithLines(_WithLines, WholeCompiler): ...


@dataclass(frozen=True)
class _Tracing(Compiler):
    """Host code counts its lines for gcov, and the front end lists the declarations that it used."""

    tracing_flags: ClassVar[tuple[str, ...]]

    selection: str
    """Stands for all the cases that are traced. Some findings are for a whole batch, so a build serves only
    the selection that it was made for.
    """

    def flags(self, target: Target | None) -> list[str]:
        return [*super().flags(target), *self.tracing_flags]  # type: ignore[safe-super]

    def command(self, target: Target | None) -> list[str]:
        compiling = super().command(target)  # type: ignore[safe-super]
        return [sys.executable, "-I", "-S", cross_references.__file__, *compiling]

    def identity(self, target: Target | None) -> list[str]:
        return [*super().identity(target), self.selection, _CONDENSER]


class _TracingNvcc(_Tracing, _NvccWithLines):
    outputs: ClassVar[tuple[str, ...]] = (*Nvcc.outputs, USES)
    tracing_flags = ("-Xcudafe=--xref=device.xref",)


class _TracingNvrtc(_Tracing, _NvrtcWithLines):
    outputs: ClassVar[tuple[str, ...]] = _TracingNvcc.outputs
    tracing_flags = _TracingNvcc.tracing_flags


class _TracingShim(_Tracing, ShimCompiler):
    outputs: ClassVar[tuple[str, ...]] = (*ShimCompiler.outputs, USES, GCOV_NOTES)
    # -Xcudafe reaches both passes, and the second would overwrite the first's file. gcov writes its counts
    # when the library is unloaded, which a unique symbol would prevent.
    tracing_flags = (
        "-Xcudafe=--xref=host.xref",
        "-Xcicc=--xref=device.xref",
        "-Xcompiler=--coverage,-fno-gnu-unique",
    )


class _TracingWhole(_Tracing, _WholeWithLines):
    outputs: ClassVar[tuple[str, ...]] = (*WholeCompiler.outputs, USES, GCOV_NOTES)
    tracing_flags = _TracingShim.tracing_flags


class _TracingCxx(_Tracing, PlainCxx):
    outputs: ClassVar[tuple[str, ...]] = (*PlainCxx.outputs, USES, GCOV_NOTES)
    tracing_flags = ("-O0", "--coverage", "-fno-gnu-unique")


PLAIN: Kit = KERNEL_COMPILERS | {ShimCompiler.name: ShimCompiler, WHOLE: WholeCompiler}
WITH_LINES: Kit = {**PLAIN, Nvcc.name: _NvccWithLines, Nvrtc.name: _NvrtcWithLines, WHOLE: _WholeWithLines}


def tracing(selection: str) -> Kit:
    kinds = {kind.name: kind for kind in (_TracingNvcc, _TracingNvrtc, _TracingShim, _TracingCxx)}
    return {
        name: partial(kind, selection=selection) for name, kind in (kinds | {WHOLE: _TracingWhole}).items()
    }
