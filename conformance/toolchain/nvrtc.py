"""NVRTC as a command: `python nvrtc.py LIBRARY SOURCE OPTION...` writes SOURCE's .cubin and .ptx.

With only a library it prints that one's version.

A process of its own can crash or be interrupted alone. The library is opened by path, where cuda-bindings
would search for one of its own major version and so could test another toolkit than the chosen one.
"""

import ctypes
import re
import sys
from dataclasses import dataclass
from pathlib import Path

BUILTINS = "libnvrtc-builtins.so.*"
LOG_FOLLOWS = "--- NVRTC's log ---\n"
"""Before this line stands what NVRTC printed itself."""


@dataclass(frozen=True)
class Output:
    succeeded: bool
    log: bytes
    ptx: bytes
    cubin: bytes


class Nvrtc:
    def __init__(self, library: Path) -> None:
        # NVRTC opens its builtins by bare name, which fails for a toolkit off the loader's path.
        for builtins in library.parent.glob(BUILTINS):
            ctypes.CDLL(str(builtins))
        self._library = ctypes.CDLL(str(library))

    def compile(self, source: bytes, name: str, options: list[str]) -> Output:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        if (major.value, minor.value) >= (12, 9):
            # Its own cache starts the GPU driver, and a hit would leave the compiler untested.
            options = [*options, "--no-cache"]
        program = ctypes.c_void_p()
        self._library.nvrtcCreateProgram(ctypes.byref(program), source, name.encode(), 0, None, None)
        encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        status = self._library.nvrtcCompileProgram(program, len(options), encoded)
        log, ptx, cubin = (self._fetch(program, part) for part in ("ProgramLog", "PTX", "CUBIN"))
        self._library.nvrtcDestroyProgram(ctypes.byref(program))
        return Output(status == 0, log.rstrip(b"\0"), ptx.rstrip(b"\0"), cubin)

    def full_version(self) -> str:
        """Only the PTX banner has the patch level."""
        output = self.compile(b"", "empty.cu", [])
        match = re.search(rb", V([\d.]+)", output.ptx)
        if not match:
            raise OSError(output.log.decode(errors="replace").strip() or "it compiles nothing")
        return match[1].decode()

    def _fetch(self, program: ctypes.c_void_p, part: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(self._library, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        if size.value:
            getattr(self._library, f"nvrtcGet{part}")(program, content)
        return content.raw


def main(library: str, source_file: str = "", *options: str) -> int:
    if not source_file:
        print(Nvrtc(Path(library)).full_version())
        return 0
    source = Path(source_file)
    output = Nvrtc(Path(library)).compile(source.read_bytes(), source.name, list(options))
    sys.stdout.buffer.write(LOG_FOLLOWS.encode() + output.log)
    source.with_suffix(".ptx").write_bytes(output.ptx)
    source.with_suffix(".cubin").write_bytes(output.cubin)
    return 0 if output.succeeded else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
