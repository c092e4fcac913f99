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
    figures = []
    for name, run in (("conformance", ours), ("peer", peers)):
        # Neither side pays for Python's bytecode.
        run("--collect-only")
        cold = run(workers)
        problems, _ = _checked(folder / _JUNIT, 2 * len(kernels))
        yield f"{name}, cold, {workers}: {cold}; {problems:,} problems"
        warm = run()
        problems, later_rate = _checked(folder / _JUNIT, 2 * len(kernels))
        rate = problems / warm.seconds
        yield f"{name}, warm: {warm}; {rate:.0f} problems a second, {later_rate:.0f} after the first case"
        figures.append((cold.seconds, warm.seconds, 1 / rate))
    ratios = (theirs / our for our, theirs in zip(*figures, strict=True))
    yield "the peer takes {:.2f} times as long cold, {:.2f} warm, and {:.2f} for each problem".format(*ratios)
    yield f"one case by name, warm: {measure_run(folder, kernels[:1], '--run-on=gpu', '--compilers=nvrtc')}"


def _checked(junit: Path, cases: int) -> tuple[int, float]:
    """How many problems, and how many a second once the first case has paid for what starts late."""
    tree = ElementTree.parse(junit)
    counts = [int(each.attrib["value"]) for each in tree.iterfind(".//property[@name='problems']")]
    if len(counts) != cases or not all(counts):
        raise SystemExit(f"the run did not check {cases} cases, so there is nothing to measure.")
    seconds = [float(case.attrib["time"]) for case in tree.iter("testcase")]
    return sum(counts), sum(counts[1:]) / sum(seconds[1:])
