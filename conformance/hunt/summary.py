"""What a hunt prints as it goes, and at its end."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from conformance.hunt.causes import shared_by
from conformance.hunt.results import Results
from conformance.reporting.summary import count_of_cases, summarise
from conformance.runners.outcome import Ending, Outcome
from conformance.running.problem_sources import RANDOM, RANDOM_LEFT_OUT
from conformance.testgen.cases import Case
from conformance.testgen.trial import describe

_MOST_NAMED = 5


def tally(results: Results) -> str:
    counts = results.counts
    return ", ".join(f"{counts[each]:,} {each}" for each in Ending if counts[each]) or "no results"


def failures(outcomes: Mapping[Case, Outcome]) -> Iterator[str]:
    """Each cause, the commonest first: what its cases share, their names, and one of them in full."""
    groups = defaultdict[str, list[Case]](list)
    for case, outcome in outcomes.items():
        if outcome.ending is Ending.FAILED:
            groups[outcome.cause].append(case)
    for number, (cause, cases) in enumerate(sorted(groups.items(), key=lambda item: -len(item[1])), 1):
        yield f"\ncause {number} of {len(groups)}, in {count_of_cases(len(cases))}: {cause}"
        if len(cases) > 1:
            yield f"  all have {describe(shared_by(cases))}"
        yield from _names(cases)
        yield textwrap.indent(outcomes[cases[0]].text, "    ")


def coverage(outcomes: Mapping[Case, Outcome]) -> Iterator[str]:
    """What ran, and what did not."""
    with_a_record = [each for each in outcomes.values() if "ran_on" in each.properties]
    yield from summarise(
        [
            ("skipped" if each.ending is Ending.SKIPPED else each.ending, each.properties)
            for each in with_a_record
        ]
    )
    if lost := [each for each in outcomes.values() if "ran_on" not in each.properties]:
        yield f"{count_of_cases(len(lost))} got no verdict, for {lost[0].text}"
    ran = [case.kernel for case, outcome in outcomes.items() if outcome.properties.get("problems")]
    for api in sorted({kernel.api for kernel in ran}):
        yield f"{api}.x: {_listed(Counter(kernel.family_name for kernel in ran if kernel.api == api))}"
    random, left_out = (
        sum(int(str(each.properties.get(name, 0))) for each in with_a_record)
        for name in (RANDOM, RANDOM_LEFT_OUT)
    )
    if random or left_out:
        yield f"random problems: {random:,} ran, {left_out:,} had no operands that could show an error"


def not_tested(passed_over: Counter[str], unfinished: int, cut_short: Sequence[Case]) -> Iterator[str]:
    if passed_over:
        yield f"{count_of_cases(passed_over.total())} passed over for known issues: {_listed(passed_over)}"
    if unfinished:
        yield f"{count_of_cases(unfinished)} unfinished at the end, which says nothing about them"
    if cut_short:
        yield f"{len(cut_short):,} of those had begun to run:"
        yield from _names(cut_short)


def _names(cases: Sequence[Case]) -> Iterator[str]:
    yield from (f"  {case.name}" for case in cases[:_MOST_NAMED])
    if len(cases) > _MOST_NAMED:
        yield f"  and {len(cases) - _MOST_NAMED:,} more"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
