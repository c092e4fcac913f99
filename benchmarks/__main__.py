"""`python -m benchmarks NAME...` prints each figure as soon as it has been measured."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import builds, runs, workloads

BENCHMARKS = {
    "build": (builds.against_baseline, workloads.upstream_f16),
    "hopper": (builds.against_baseline, workloads.upstream_hopper),
    "sweep": (builds.against_floor, workloads.ampere_sweep),
    "gpu": (runs.against_cppgen, workloads.upstream_f16),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="See docs/figures.md.")
parser.add_argument("names", nargs="+", choices=BENCHMARKS)
for name in parser.parse_args().names:
    benchmark, kernels = BENCHMARKS[name]
    print(f"{name}, on {len(os.sched_getaffinity(0))} cores", flush=True)
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        for line in benchmark(Path(folder), kernels()):
            print(f"  {line}", flush=True)
