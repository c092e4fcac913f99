"""Where a case's problems come from: its family, the user's file of shapes, and chance."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from conformance.reference.casts import Values
from conformance.running.attempts import BuiltKernel
from conformance.running.record import NO_ROOM, SHAPES, CaseRecord
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.hunting.problems import random_problems
from conformance.testgen.problem import Problem
from conformance.testgen.shapes.files import UserShape
from conformance.verdict import DoesNotFit, Failure, FailureKind, TooLargeForTheCpu

RANDOM, RANDOM_LEFT_OUT = "random_problems", "random_problems_left_out"
"""The properties that count the random problems that ran, and those that could not."""


class ProblemSource(ABC):
    """Some of a case's problems, and what the record says about each that ran or could not."""

    problems: list[Problem]

    @abstractmethod
    def prepare(self) -> None:
        """Its problems will be attempted soon."""

    @abstractmethod
    def note_run(self, problem: Problem, exact_outputs: Sequence[Values]) -> None:
        """A problem that failed has no outputs."""

    @abstractmethod
    def leaves_out(self, problem: Problem, cause: Exception) -> bool:
        """Whether the case goes on without a problem that could not be run. If so, it is recorded."""


class FamilyProblems(ProblemSource):
    """The family's own problems. Those that are the same on every machine make the digest."""

    def __init__(self, built: BuiltKernel, facts: BuildFacts, record: CaseRecord) -> None:
        self._built, self._record = built, record
        every = built.family.problems(built.kernel, facts)
        self.problems = [problem for problem in every if built.device.is_gpu or not problem.needs_gpu]

    def prepare(self) -> None:
        built = self._built
        if built.family.can_draw_ahead(built.kernel):
            built.environment.trials.draw_ahead(built.family, built.kernel, self.problems)

    def note_run(self, problem: Problem, exact_outputs: Sequence[Values]) -> None:
        if not (problem.is_sized_by_device or problem.needs_gpu):
            self._record.digest(exact_outputs)

    def leaves_out(self, problem: Problem, cause: Exception) -> bool:
        if is_left_out := isinstance(cause, DoesNotFit) and "far" in problem.classes:
            self._record.note_set_aside("far", NO_ROOM)
        elif is_left_out := isinstance(cause, TooLargeForTheCpu) and problem.may_be_refused:
            self._record.note_set_aside(str(problem.outside), "accepted, and too large for the CPU")
        return is_left_out


class ShapeProblems(ProblemSource):
    """The rows of `--problems` that the kernel takes. JUnit counts those that ran and those that did not."""

    def __init__(self, built: BuiltKernel, shapes: Sequence[UserShape], record: CaseRecord) -> None:
        self._record, self.problems, device = record, [], built.device
        for shape in shapes:
            offered = OfferedShape(
                **vars(shape), runs_on_gpu=device.is_gpu, may_borrow_gpu=device.is_shared_gpu
            )
            if isinstance(outcome := built.family.from_shape(built.kernel, offered), LeftOut):
                record.count(outcome.value)
            else:
                self.problems.append(outcome)

    def prepare(self) -> None:
        """They can be large and many, so none is drawn ahead."""

    def note_run(self, problem: Problem, exact_outputs: Sequence[Values]) -> None:
        self._record.count(SHAPES)

    def leaves_out(self, problem: Problem, cause: Exception) -> bool:
        if is_left_out := isinstance(cause, TooLargeForTheCpu | DoesNotFit):
            self._record.count(LeftOut.TOO_LARGE.value)
        return is_left_out


class RandomProblems(ProblemSource):
    """Those of `--random-problems`: variations of the family's own. They stay out of the digest."""

    def __init__(self, built: BuiltKernel, own: Sequence[Problem], record: CaseRecord) -> None:
        self._built, self._record, settings = built, record, built.environment.settings
        self.problems = list(
            random_problems(built.family, built.kernel, own, settings.data_seed, settings.random_problems)
        )
        record.properties[RANDOM] = 0

    def prepare(self) -> None:
        """They can be many, so none is drawn ahead."""

    def note_run(self, problem: Problem, exact_outputs: Sequence[Values]) -> None:
        self._record.count(RANDOM)

    def leaves_out(self, problem: Problem, cause: Exception) -> bool:
        """Chance may choose extents and scalars for which no operands could show an error."""
        has_no_operands = isinstance(cause, Failure) and cause.kind is FailureKind.VACUOUS
        if is_left_out := has_no_operands or isinstance(cause, TooLargeForTheCpu):
            self._record.count(RANDOM_LEFT_OUT)
        return is_left_out
