"""A script that runs CUTLASS's kernel generator, and prints the C++ of the kernels that match some patterns.

It has a process to itself, because the generator may be that of a checkout and not the installed one, and
because importing it reads the command line. It imports nothing from `conformance`.

Its input is JSON: `folder`, which holds the package cutlass_library, `patterns`, and `emits`, which says
whether the C++ is wanted. Each line of its output is a JSON list of a kernel's name and its C++. That is
empty for what is neither a GEMM nor a convolution.
"""

import json
import re
import sys
from importlib import import_module
from typing import Any

_CUDA = "13.0.0"
# With an `a`, SM103 would take away SM100's kernels for integers, and CUTLASS 3.8 could not read SM120.
_ARCHITECTURES = "50;60;61;70;75;80;89;90a;100a;103;120"
_GENERATIONS = (50, 60, 61, 70, 75, 80, 89, 90, 100, 120)


def matches(pattern: str, name: str) -> bool:
    """The profiler's rule: the pieces between the stars appear in the name, in order."""
    position = 0
    for piece in pattern.split("*"):
        if (position := name.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True


def _generations_of(pattern: str) -> tuple[int, ...]:
    """Those whose kernels can match. Blackwell's take most of the time, and few patterns need them."""
    if found := re.search(r"(?<![a-z0-9])sm(90|100|103|120)", pattern):
        return ({"103": 100}.get(found[1]) or int(found[1]),)
    if "cutlass3x" in pattern:
        return 90, 100, 120
    return _GENERATIONS[:-2] if "cutlass_" in pattern else _GENERATIONS


def main(folder: str, patterns: list[str], emits: bool) -> None:
    sys.path.insert(0, folder)
    generator, gemms, conv2d, conv3d = (
        import_module(f"cutlass_library.{name}")
        for name in ("generator", "gemm_operation", "conv2d_operation", "conv3d_operation")
    )
    by_gemm_kind = gemms.EmitGemmConfigurationLibrary("", "").instance_emitter
    by_kind = {"Conv2d": conv2d.EmitConv2dInstance, "Conv3d": conv3d.EmitConv3dInstance}
    options = ["--kernels=all", f"--architectures={_ARCHITECTURES}", f"--cuda-version={_CUDA}"]
    manifest = generator.Manifest(generator.define_parser().parse_args(options))
    # The search ends once each pattern has proved to be a whole name.
    unfound = set(patterns)

    def append(operation: Any) -> None:
        name = operation.procedural_name()
        lowered = name.lower()
        # The manifest's filter drops what fits no GPU, and every kernel but the first of each name.
        if not (any(matches(each, lowered) for each in patterns) and manifest.filter(operation)):
            return
        manifest.operations_by_name[name] = None
        kind = operation.operation_kind.name
        emitter = by_gemm_kind[operation.gemm_kind] if kind == "Gemm" else by_kind.get(kind)
        print(json.dumps([name, emitter().emit(operation) if emitter and emits else ""]))
        unfound.discard(lowered)
        if not unfound:
            sys.exit()

    manifest.append = append
    for generation in sorted({each for pattern in patterns for each in _generations_of(pattern)}):
        if generate := getattr(generator, f"GenerateSM{generation}", None):
            generate(manifest, _CUDA)


if __name__ == "__main__":
    main(**json.load(sys.stdin))
