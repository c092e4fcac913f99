"""Where a case's problems come from: its family, and the user's file of shapes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from conformance.reference.casts import Values
from conformance.running.attempts import BuiltKernel
from conformance.running.record import NO_ROOM, SHAPES, CaseRecord
from conformance.testgen.family import BuildFacts, LeftOut, OfferedShape
from conformance.testgen.problem import Problem
from conformance.testgen.shapes.files import UserShape
from conformance.verdict import DoesNotFit, TooLargeForTheCpu


class ProblemSource(ABC):
    """Some of a case's problems, and what the record says about each that ran or could not."""

    problems: list[Problem]

    @abstractmethod
    def prepare(self) -> None:
        """Its problems will be attempted next."""

    @abstractmethod
    def note_run(self, problem: Problem, exact_outputs: Sequence[Values]) -> None:
        """A problem that failed has no outputs."""

    @abstractmethod
    def leaves_out(self, problem: Problem, cause: Exception) -> bool:
        """Whether the case goes on without a problem that the device cannot take. If so, it is recorded."""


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
