"""Names for the files that compilers mention, which are the same in every build."""

import os
from pathlib import Path

from conformance.toolchain.tools import CUTLASS_ROOT, TOOLKIT_ROOT, Tools

GENERATED = "kernel.cu"


def source_name(spelling: str) -> str:
    """One of CUTLASS's headers goes by its path from the include folder, such as `cute/layout.hpp`.

    What the harness wrote is `GENERATED`. Any other file keeps its absolute path, or the toolkit's root.
    """
    for root, prefix in ((CUTLASS_ROOT, ""), (TOOLKIT_ROOT, f"{TOOLKIT_ROOT}/")):
        if f"{root}/" in spelling:
            return prefix + os.path.normpath(spelling.partition(f"{root}/")[2])
    is_ours = Path(spelling).parent.name.startswith("conformance-") or not Path(spelling).is_absolute()
    is_source = Path(spelling).name.startswith(("batch.", "kernel-"))
    return GENERATED if is_ours and is_source else os.path.normpath(spelling)


def is_of_cutlass(name: str) -> bool:
    """Whether it lies under the include folder."""
    return "/" in name and not name.startswith(("/", "..", TOOLKIT_ROOT))


def source_path(name: str, tools: Tools) -> Path:
    return tools.cutlass.include / tools.dependencies.path(name)
