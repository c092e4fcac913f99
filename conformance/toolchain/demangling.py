"""Turns the mangled name of a kernel into C++ that takes its address, so that NVRTC can be asked for it."""

import subprocess
from functools import cache

from conformance.verdict import MachineTrouble

_SECONDS = 60


@cache
def address_of(mangled: str) -> str | None:
    """None for a kernel with C linkage. Its name has no namespace, and NVRTC builds it unasked."""
    if not mangled.startswith("_Z"):
        return None
    # c++filt comes with the linker that g++ needs. By default it gives up on names as long as CUTLASS's.
    command = ["c++filt", "--no-recurse-limit", mangled]
    try:
        declaration = subprocess.check_output(command, text=True, timeout=_SECONDS).strip()
    except (OSError, subprocess.SubprocessError) as error:
        raise MachineTrouble(
            f"c++filt does not work: {getattr(error, 'strerror', '') or 'it failed'}"
        ) from None
    declaration = declaration.replace("(anonymous namespace)::", "")
    if not declaration.endswith(")"):
        return None
    depth, start = 1, len(declaration) - 1
    while depth:
        start -= 1
        depth += {")": 1, "(": -1}.get(declaration[start], 0)
    name, parameters = declaration[:start], declaration[start:]
    # Only a template's name has its result. Its parameters are given in terms of its template's arguments.
    if name.startswith("void "):
        return f"&::{name.removeprefix('void ')}"
    return f"static_cast<void (*){parameters}>(&::{name})"
