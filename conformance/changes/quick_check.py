"""Tests an edit in rounds of a few cases, and then finds out which of its lines they reached."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from conformance.changes.edits import Edit, Line
from conformance.changes.picking import Picker
from conformance.changes.reached import Manner, manner_of
from conformance.reach.atlas import shipped_atlas
from conformance.reach.tracing import Reach, trace
from conformance.reporting.summary import count_of_cases
from conformance.running.environment import Environment
from conformance.testgen.cases import Case

# All in `picking.effort`. The first round is small, so that a plain fault shows soon.
FIRST_QUOTA, FULL_QUOTA = 3, 9
_MOST_IN_A_ROUND = 36
_FURTHER_ROUNDS = 2

NO_PROOF = "This is a quick check and no proof: an edit can break kernels that it did not pick."


def planned_rounds(edit: Edit, picker: Picker, quota: int = FULL_QUOTA) -> Iterator[list[Case]]:
    """The rounds that need no trace. The atlas knows the old lines, and new ones only by their neighbours."""
    lines = [line for hunk in edit.hunks for line in hunk.old or hunk.new]
    for each in (min(FIRST_QUOTA, quota), quota):
        if cases := picker.pick(lines, each, max(_MOST_IN_A_ROUND, each)):
            yield cases


class QuickCheck:
    """The caller runs each of `rounds`, calls `note_pass`, and stops at a failure.

    Verdicts come from the ordinary binaries. Only once those have passed are the same cases built with
    instruments, and a line that they turn out not to reach gets further rounds.
    """

    def __init__(self, edit: Edit, cases: Iterable[Case], environment: Environment) -> None:
        self._edit, self._environment = edit, environment
        self._picker = Picker(cases, environment, shipped_atlas())
        self._passed: list[Case] = []
        self._traced = 0
        self._reach = {edit.old: Reach(), edit.new: Reach()}
        self._manners = {line: Manner.NOT_INCLUDED for hunk in edit.hunks for line in hunk.to_reach}
        self._troubles: list[str] = []

    def plan(self) -> Iterator[list[Case]]:
        return planned_rounds(self._edit, self._picker)

    def rounds(self) -> Iterator[list[Case]]:
        yield from self.plan()
        self._trace_new_passes()
        for _ in range(_FURTHER_ROUNDS):
            if cases := self._picker.pick(self._unreached, FIRST_QUOTA, _MOST_IN_A_ROUND, goes_on=True):
                yield cases
                self._trace_new_passes()

    def note_pass(self, case: Case) -> None:
        self._passed.append(case)

    @property
    def has_reached_any(self) -> bool:
        return len(self._unreached) < len(self._manners)

    def findings(self) -> Iterator[str]:
        counts, total = Counter(self._manners.values()), len(self._manners)
        how = ", ".join(f"{counts[each]:,} {each}" for each in Manner if each.is_reached and counts[each])
        reached = (
            f"{total - len(self._unreached):,} of the {total:,} changed lines: {how}"
            if how
            else "no changed line"
        )
        yield f"{count_of_cases(len(self._passed))} passed, and reached {reached}"
        for line in self._unreached:
            where = f"{line.header}:{line.number}" + " (removed)" * (line.include == self._edit.old)
            yield f"not reached: {where}, {self._manners[line]}:  {line.outline.line(line.number)[:100]}"
        yield from self._troubles

    @property
    def _unreached(self) -> list[Line]:
        return [line for line, manner in self._manners.items() if not manner.is_reached]

    def _trace_new_passes(self) -> None:
        cases, self._traced = self._passed[self._traced :], len(self._passed)
        for include in dict.fromkeys(line.include for line in self._unreached) if cases else ():
            self._trace(cases, include)
        self._manners |= {line: manner_of(line, self._reach[line.include]) for line in self._unreached}

    def _trace(self, cases: list[Case], include: Path) -> None:
        is_old = include == self._edit.old
        environment = self._environment.variant(cutlass=include) if is_old else self._environment
        for case, traced in trace(cases, environment):
            self._reach[include].add(traced.own)
            self._reach[include].add(traced.of_its_batch)
            if traced.cut_short:
                tree = " on the old tree" * is_old
                self._troubles.append(f"the trace of {case.name}{tree} was cut short: {traced.cut_short}")
