"""`python -m benchmarks.first_failure` times a cold run of the standard level until it names a failure.

The fault is the catalogue's `alpha_ignored`, which the first GEMM of the run shows.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conformance.faults.catalogue import catalogue
from conformance.toolchain.headers import find_cutlass

with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
    (fault,) = (each for each in catalogue() if each.id == "alpha_ignored")
    fault.plant(find_cutlass(None).include, Path(folder, "include"))
    command = [sys.executable, "-m", "conformance", "run", "-x", "--cutlass=.", "--kernel-cache=cache"]
    start = time.monotonic()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stderr
        for line in run.stderr:
            print(f"{time.monotonic() - start:4.0f} s  {line}", end="", flush=True)
