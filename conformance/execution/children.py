"""Starts another interpreter on one of the package's modules."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import IO


def module_command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]


def start_child(
    command: list[str], end: socket.socket, output: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    """The child gets `end` as its standard input. It prints to `output`, or else where the parent does."""
    # The package may be on the path only because pytest put the checkout there.
    paths = [str(Path(__file__).parents[2]), *sys.path]
    return subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
        stdin=end.fileno(),
        stdout=output,
        stderr=output,
        process_group=0,  # Ctrl-C is the parent's to handle.
    )
