"""The lines at the end of a run that say what it has shown, and what it has not."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from conformance.arch import Target
from conformance.execution.device import CPU, HOST
from conformance.reporting.junit import MACHINE_ERROR, RESUMED
from conformance.running.record import NEEDS, NO_ROOM, SHAPES
from conformance.testgen.family import LeftOut

_BLACKWELL = 100


def summarise(results: Sequence[tuple[str, Mapping[str, object]]], has_shapes: bool = False) -> Iterator[str]:
    """Returns the closing lines of a run, from each case's pytest outcome and JUnit properties."""
    cases, problems, set_aside, not_run = Counter[str](), Counter[str](), Counter[str](), 0
    not_built, troubles = Counter[object](), Counter[object]()
    for outcome, properties in results:
        device = str(properties["ran_on"])
        if MACHINE_ERROR in properties:
            troubles[properties[MACHINE_ERROR]] += 1
        elif "not_built" in properties:
            not_built[properties["not_built"]] += 1
        elif outcome == "skipped":
            not_run += 1
        elif device != "none":
            cases[device] += 1
            problems[device] += int(str(properties["problems"]))
            set_aside.update(filter(None, str(properties.get("set_aside", "")).split(", ")))
    for device, count in cases.items():
        ran = problems[device]
        yield f"{count_of_cases(count)} ran {ran:,} problem{'s' * (ran != 1)} on {device}"
    if CPU.name in cases:
        yield from _limits_of_the_cpu([each for _, each in results if each["ran_on"] == CPU.name])
    for label, count in sorted(set_aside.items()):
        why = "" if NO_ROOM in label else " for a known issue"
        yield f"set aside{why} in {count_of_cases(count)}: {label}"
    if has_shapes and results:
        ran, misaligned, too_large, unsupported = (
            sum(int(str(properties.get(name, 0))) for _, properties in results)
            for name in (SHAPES, LeftOut.MISALIGNED, LeftOut.TOO_LARGE, LeftOut.UNSUPPORTED)
        )
        place = "the GPU" if cases.keys() - {CPU.name, HOST.name} else "the CPU"
        left_out = f", {too_large:,} too large for {place}" if too_large else ""
        left_out += f", {unsupported:,} that their kernel cannot take" if unsupported else ""
        yield f"shapes, over all cases: {ran:,} ran, {misaligned:,} excluded by alignment{left_out}"
    if not_run:
        yield f"{count_of_cases(not_run)} compiled and did not run, which says nothing about their results"
    for cause, count in not_built.items():
        yield f"{count_of_cases(count)} not built: {cause}"
    if resumed := sum(RESUMED in properties for _, properties in results):
        yield f"{count_of_cases(resumed)} of these kept from the run that was resumed"
    for cause, count in troubles.items():
        yield f"{count_of_cases(count)} got no verdict, for trouble with the machine: {cause}"


def _limits_of_the_cpu(ran: Sequence[Mapping[str, object]]) -> Iterator[str]:
    """`ran` has the properties of the cases that ran there."""
    for need, count in Counter(properties[NEEDS] for properties in ran if NEEDS in properties).items():
        yield f"{count_of_cases(count)} went to the CPU, for lack of {need}"
    yield "The CPU runs PTX, so it cannot see ptxas, the hardware, or memory ordering between blocks."
    targets = {str(properties.get("target")) for properties in ran}
    if any(target.startswith("sm_") and Target.parse(target).capability >= _BLACKWELL for target in targets):
        yield (
            "Its Blackwell instructions were checked against the PTX ISA and CUTLASS's kernels, "
            "and never against the hardware."
        )


def count_of_cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"
