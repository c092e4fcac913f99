"""How often, and how soon, `--changed-from` catches a random fault: `python -m benchmarks.edits INDEX...`.

An index counts the faults of `conformance faults --random` from 0. Each gets the whole command, on the CPU
and with an empty cache.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import median

from conformance.faults.mutations import Mutation, draw_mutations
from conformance.reach.atlas import shipped_atlas
from conformance.testgen.cases import parse_cases
from conformance.toolchain.headers import find_cutlass

_EVERY_SUBJECT = -1


def _catch(mutation: Mutation, include: Path) -> tuple[float, str]:
    """The seconds until the command ended, and the case that failed in a run."""
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        mutation.plant(include, Path(folder, "include"))
        options = ["--cutlass=.", f"--changed-from={include}", "--run-on=cpu", "--kernel-cache=cache"]
        start = time.monotonic()
        finished = subprocess.run(
            [sys.executable, "-m", "conformance", "run", *options], cwd=folder, capture_output=True, text=True
        )
    failed = re.search(r"^_+ (test_\S+) _+\n(?!compile:)", finished.stdout, re.MULTILINE)
    return time.monotonic() - start, failed[1] if failed and finished.returncode == 1 else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.edits", description="See docs/figures.md.")
    parser.add_argument("indices", nargs="+", type=int, metavar="INDEX")
    indices, include = parser.parse_args().indices, find_cutlass(None).include
    mutations = list(
        islice(draw_mutations(include, shipped_atlas(), _EVERY_SUBJECT, (), 0), max(indices) + 1)
    )
    print(f"on {len(os.sched_getaffinity(0))} cores", flush=True)
    by_api = defaultdict[int, list[float]](list)
    for index in indices:
        seconds, case = _catch(mutations[index], include)
        print(f"{index:>3} {seconds:4.0f} s  {mutations[index]}\n{'':>11} {case or 'NOT CAUGHT'}", flush=True)
        if case:
            by_api[parse_cases(case)[0].kernel.api].append(seconds)
    for api, times in sorted(by_api.items()):
        print(f"{len(times)} by {api}.x kernels: median {median(times):.0f} s, at most {max(times):.0f} s")
    print(f"caught {sum(map(len, by_api.values()))} of {len(indices)}")


if __name__ == "__main__":
    main()
