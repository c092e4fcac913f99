"""Whole runs on a GPU, ours and the peer's."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.costs import Cost, measure, measure_run
from conformance.kernels.kernel import Kernel

_JUNIT = "junit.xml"


def against_peer(folder: Path, kernels: Sequence[Kernel]) -> Iterator[str]:
    def ours(*options: str) -> Cost:
        return measure_run(folder, kernels, "--run-on=gpu", f"--junitxml={_JUNIT}", *options)

    def peers(*options: str) -> Cost:
        isolation = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider"]
        file = str(Path(__file__).with_name("peer.py"))
        return measure(folder, "pytest", file, *isolation, f"--junitxml={_JUNIT}", *options)

    workers = f"-n={len(os.sched_getaffinity(0))}"
    for name, run in (("conformance", ours), ("peer", peers)):
        for state, options in ((f"cold, {workers}", [workers]), ("warm, serial", [])):
            cost, problems = run(*options), _problems_checked(folder / _JUNIT, 2 * len(kernels))
            yield f"{name}, {state}: {cost}; {problems:,} problems, {problems / cost.seconds:.0f} a second"
        if run is ours:
            one = measure_run(folder, kernels[:1], "--run-on=gpu", "--compilers=nvrtc")
            yield f"{name}, one case by name, warm: {one}"


def _problems_checked(junit: Path, cases: int) -> int:
    counts = [
        int(each.attrib["value"])
        for each in ElementTree.parse(junit).iterfind(".//property[@name='problems']")
    ]
    if len(counts) != cases or not all(counts):
        raise SystemExit(f"the run did not check {cases} cases, so there is nothing to measure.")
    return sum(counts)
