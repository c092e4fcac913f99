"""Whether traced cases reached a line. Most lines leave no instruction of their own, so it takes rules."""

from enum import StrEnum

from conformance.changes.edits import Line
from conformance.changes.sites import sites
from conformance.reach.outline import Kind, Statement
from conformance.reach.tracing import Reach

_LEAVING = {"return", "break", "continue", "goto"}


class Manner(StrEnum):
    """From the strongest to the weakest."""

    EXECUTED = "executed"
    FOLDED = "folded into code that ran"
    INSTANTIATED = "used at compile time"
    NEVER_RAN = "compiled, but never ran"
    UNUSED = "in no code that ran"
    NOT_INCLUDED = "in a header that no case included"

    @property
    def is_reached(self) -> bool:
        return self in (Manner.EXECUTED, Manner.FOLDED, Manner.INSTANTIATED)


def manner_of(line: Line, reach: Reach) -> Manner:
    if line.header not in reach.included:
        return Manner.NOT_INCLUDED
    best = Manner.UNUSED
    for statement in line.statements:
        for header, site in sites(line.include, line.header, statement, reach.included):
            if (manner := _Judge(header, reach).manner(site)).is_reached:
                return manner
            best = min(best, manner, key=list(Manner).index)
    return best


class _Judge:
    """For the statements of one header."""

    def __init__(self, header: str, reach: Reach) -> None:
        self._header, self._reach = header, reach

    def manner(self, statement: Statement) -> Manner:
        if statement.kind is Kind.DIRECTIVE:
            # Such as an #include. Which side of an #if was read is not known.
            return Manner.UNUSED if statement.conditions else Manner.INSTANTIATED
        if self._ran(statement):
            return Manner.EXECUTED
        if self._reach.compiled.meets(self._header, statement.own_lines):
            return Manner.NEVER_RAN
        if statement.function:
            is_reached = self._is_passed_through(statement)
            if is_reached and self._ran(statement.function):
                return Manner.FOLDED
        elif statement.kind is Kind.FUNCTION:
            is_reached = self._is_entered(statement)
        else:
            is_reached = self._is_declaration_used(statement)
        if is_reached:
            return Manner.INSTANTIATED
        return Manner.NEVER_RAN if self._has_code(statement) else Manner.UNUSED

    def _is_declaration_used(self, statement: Statement) -> bool:
        if statement.kind is Kind.NAMESPACE:
            return any(map(self._is_declaration_used, statement.body))
        scope = statement.parent
        # A class that is no template is not instantiated, and its members show only by their code.
        is_member = scope and scope.kind is Kind.CLASS and scope.conditions == statement.conditions
        is_of_running_class = statement.kind is Kind.PLAIN and scope and is_member and self._ran(scope)
        return self._reach.is_instantiated(self._header, statement) or bool(is_of_running_class)

    def _is_passed_through(self, statement: Statement) -> bool:
        """For one in a function, that has no instruction of its own."""
        scope = statement.parent
        assert scope
        if not self._is_entered(scope) or "switch" in scope.words:
            return False
        if statement.words[0] == "else":
            return self._is_entered(statement)
        place = scope.body.index(statement)
        before, after = scope.body[:place], scope.body[place + 1 :]

        def vouches(other: Statement) -> bool:
            """Code that ran shows which side of an #if was compiled."""
            return self._ran(other) and other.conditions[: len(statement.conditions)] == statement.conditions

        if any(map(vouches, after)):
            return True
        earlier = (each for other in before if not _is_static(other) for each in other.walk())
        if self._ran(scope) and any(_LEAVING.intersection(each.words) for each in earlier):
            return False
        is_used = self._reach.used.meets(self._header, statement.own_lines)
        return is_used or statement.conditions == scope.conditions or any(map(vouches, before))

    def _is_entered(self, scope: Statement) -> bool:
        """For a function or a block."""
        if self._has_code(scope):
            return self._reach.executed.meets(self._header, scope.body_lines or scope.all_lines)
        if scope.kind is Kind.BLOCK:
            # Its closing brace may share a line with the next branch.
            lines = [line for each in scope.body for line in each.all_lines]
            is_taken = _is_static(scope) and self._reach.reread.meets(self._header, lines)
            return is_taken and bool(scope.parent and self._is_entered(scope.parent))
        is_instantiated = self._reach.is_instantiated(self._header, scope)
        if "constexpr" in scope.words:
            is_template = any("template" in each.words for each in (scope, *scope.scopes()))
            return is_instantiated or (
                not is_template and self._reach.used.meets(self._header, scope.own_lines)
            )
        # A longer one with no code is more likely called from a branch that was compiled out.
        return is_instantiated and len(list(scope.walk())) <= 2

    def _ran(self, statement: Statement) -> bool:
        return self._reach.executed.meets(self._header, statement.all_lines)

    def _has_code(self, statement: Statement) -> bool:
        return self._reach.compiled.meets(self._header, statement.body_lines or statement.all_lines)


def _is_static(block: Statement) -> bool:
    """Whether it is a branch of an `if constexpr`, which is instantiated only if it is taken."""
    if block.words[0] == "else" and "if" not in block.words and block.parent:
        earlier = block.parent.body[: block.parent.body.index(block)]
        return next((_is_static(each) for each in reversed(earlier) if "if" in each.words), False)
    return block.kind is Kind.BLOCK and {"if", "constexpr"} <= set(block.words[:3])
