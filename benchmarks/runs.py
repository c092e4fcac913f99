"""Whole runs on a GPU, ours and those of CUTLASS's own `cutlass_cppgen`."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from benchmarks import clock
from benchmarks.costs import Cost, measure, measure_run
from conformance.kernels.kernel import Kernel

_CLOCK = ("-p", clock.__name__)
_WARM_RUNS = 3


@dataclass(frozen=True)
class _Run:
    cost: Cost
    problems: int
    steady_rate: float
    """Problems a second, from the end of the first case to the end of the last."""

    def __str__(self) -> str:
        return (
            f"{self.cost}; {self.problems:,} problems, {self.steady_rate:,.0f} a second after the first case"
        )


def against_cppgen(folder: Path, kernels: Sequence[Kernel]) -> Iterator[str]:
    def ours(*options: str) -> Cost:
        return measure_run(folder, kernels, "--run-on=gpu", *_CLOCK, *options)

    def theirs(*options: str) -> Cost:
        isolation = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider"]
        file = str(Path(__file__).with_name("cppgen.py"))
        return measure(folder, "pytest", file, *isolation, *_CLOCK, *options)

    def timed(run: Callable[..., Cost], *options: str, repeats: int = 1) -> _Run:
        runs = [_with_rate(run(*options), folder, 2 * len(kernels)) for _ in range(repeats)]
        middle = median_low(each.steady_rate for each in runs)
        return next(each for each in runs if each.steady_rate == middle)

    workers, figures = f"-n={len(os.sched_getaffinity(0))}", []
    # It builds on one core unless it has workers. We need none for that.
    for name, run, when_cold in (("conformance", ours, []), ("cutlass_cppgen", theirs, [workers])):
        # Neither side pays for Python's bytecode.
        run("--collect-only")
        cold = timed(run, *when_cold)
        yield f"{name}, {' '.join(['cold', *when_cold])}: {cold.cost}"
        warm = timed(run, repeats=_WARM_RUNS)
        yield f"{name}, warm: {warm}"
        yield f"{name}, warm {workers}: {timed(run, workers)}"
        figures.append((cold.cost.seconds, warm.cost.seconds, 1 / warm.steady_rate))
    ratios = (their / our for our, their in zip(*figures, strict=True))
    yield "we are {:.2f} times as fast cold, {:.2f} warm, and {:.2f} after the first case".format(*ratios)
    yield f"conformance, warm -n=0: {timed(ours, '-n=0')}"
    yield f"one case by name, warm: {measure_run(folder, kernels[:1], '--run-on=gpu', '--compilers=nvrtc')}"


def _with_rate(cost: Cost, folder: Path, cases: int) -> _Run:
    ran = json.loads((folder / clock.FILE).read_text())
    if len(ran) != cases or not all(count for _, _, count in ran):
        raise SystemExit(f"the run did not check {cases} cases, so there is nothing to measure.")
    _, stops, counts = zip(*ran, strict=True)
    # Of a case that ran beside the first, only the share after that one's end counts.
    later = sum(count * min(1, (stop - min(stops)) / (stop - start)) for start, stop, count in ran)
    return _Run(cost, sum(counts), later / (max(stops) - min(stops)))
