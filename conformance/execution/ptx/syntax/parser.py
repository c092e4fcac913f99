"""Reads one entry of a PTX module into instructions, with the body of each function in place of its call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from conformance.execution.ptx.syntax.instruction import (
    SINK,
    Address,
    Instruction,
    Integer,
    Label,
    Negated,
    Operand,
    Register,
    Symbol,
    Vector,
)
from conformance.execution.ptx.syntax.scope import NAME, Scope, require_match
from conformance.execution.ptx.syntax.variables import Variable, module_variables, read_variable
from conformance.execution.ptx.types import not_implemented

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ITEM = re.compile(rf"\s*(?:([{{}}])|({NAME}) ?:(?!:)|\.loc\s+(\d+)\s+(\d+)[^\n]*|([^;]*);)")
_INSTRUCTION = re.compile(rf"(?:@(!?{NAME})\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_CALL = re.compile(rf"(?:\(([^)]*)\)\s*,\s*)?({NAME})\s*(?:,\s*\(([^)]*)\))?\s*(?:,\s*{NAME})?")
# Operands that inlining adds. No name in PTX is spelled like them.
_RETURN, _NOT_CALLED = "<return>", "<not called>"
# The driver sets this aside in each block. Cooperative groups keep there the state of tiles of several warps.
_RESERVED_SHARED = {"%reserved_smem_offset_1": Variable("shared", 8, 288)}


@dataclass(frozen=True)
class Entry:
    instructions: list[Instruction]
    variables: dict[str, Variable]


class _Statement(NamedTuple):
    """An instruction whose operands are still text, because a label may come after its use."""

    guard: str | None
    opcode: str
    operands: str
    scope: Scope
    text: str
    line: int
    source: str


def parse_entry(module: str, name: str) -> Entry:
    # An entry whose address is taken is also declared, with a semicolon in place of its body.
    header = re.search(rf"\.entry\s+{re.escape(name)}\s*\(([^)]*)\)[^{{;]*\{{", module)
    if not header:
        raise LookupError(f"the PTX has no entry {name}")
    reader = _Reader(module)
    reader.read_body(header.end(), reader.outermost, ())
    instructions = reader.instructions()
    used = reader.outermost.operands
    variables = module_variables(module, used) | dict(map(read_variable, _listed(header[1])))
    reserved = {name: variable for name, variable in _RESERVED_SHARED.items() if name in used}
    return Entry(instructions, variables | reader.variables | reserved)


class _Reader:
    """Gathers the statements of an entry and of all that it calls.

    Each call gets its own copy of the function, with registers of its own. Arguments and results pass through
    local memory, so `ld.param` and `st.param` become `ld.local` and `st.local`. A call that cannot be
    replaced stays an instruction, with the function as its only operand.
    """

    def __init__(self, module: str) -> None:
        self._module = module
        self._files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', module))
        self._statements: list[_Statement] = []
        self._branch_tables: list[tuple[Scope, str, list[str]]] = []
        self._parameters: dict[Operand, Variable] = {}
        """Those of calls. Each takes memory only if its function is inlined."""
        self.variables: dict[str, Variable] = {}
        self.outermost = Scope()
        """Every name that no function declares ends up among its operands."""

    def read_body(self, start: int, outer: Scope, callers: tuple[str, ...]) -> None:
        """`callers` are the functions that are being read, with this one last. An entry has none."""
        scope, last_label, source = Scope(outer), "", ""
        for (brace, label, file, source_line, text), line in self._items(start):
            if brace:
                scope = Scope(scope) if brace == "{" else scope.parent or outer
                if scope is outer:
                    break
            elif label:
                scope.operands[last_label := label] = Label(len(self._statements))
            elif file:
                source = f"{self._files.get(file, 'an unnamed file')}:{source_line}"
            elif text.startswith(".branchtargets"):
                self._branch_tables.append((scope, last_label, _listed(text.removeprefix(".branchtargets"))))
            elif text.startswith((".reg", ".local", ".shared", ".param")):
                self._declare(text, scope, callers)
            elif text and not text.startswith((".pragma", ".callprototype", ".calltargets")):
                guard, opcode, operands = require_match(_INSTRUCTION, text).groups()
                statement = _Statement(guard, opcode, operands, scope, text, line, source)
                if opcode in ("call", "call.uni"):
                    self._call(statement, callers)
                else:
                    self._statements.append(_within_function(statement) if callers else statement)

    def instructions(self) -> list[Instruction]:
        for scope, name, labels in self._branch_tables:
            scope.operands[name] = Vector(tuple(map(scope.operand, labels)))
        instructions = map(_instruction, self._statements)
        return list(map(self._pass_through_memory, instructions) if self._parameters else instructions)

    def _items(self, start: int) -> Iterator[tuple[tuple[str, ...], int]]:
        """Yields the groups of each `_ITEM` from there on, and its line."""
        following = self._module.find(".entry", start)
        body = _COMMENT.sub(
            lambda comment: "\n" * comment[0].count("\n"),
            self._module[start : following if following >= 0 else None],
        )
        line, counted = self._module.count("\n", 0, start) + 1, 0
        for item in _ITEM.finditer(body):
            if (begin := item.start(5)) >= 0:
                line, counted = line + body.count("\n", counted, begin), begin
            yield item.groups(), line

    def _declare(self, text: str, scope: Scope, callers: tuple[str, ...]) -> None:
        if text.startswith(".reg"):
            return scope.declare(text)
        name, variable = read_variable(text)
        if variable.space == "param":
            symbol = Symbol(f"{name} {len(self._parameters)}")
            self._parameters[symbol] = Variable("local", variable.alignment, variable.size)
        else:
            # With no recursion, all copies of a function can share its local variables too.
            symbol = Symbol(" ".join((name, *callers[-1:])))
            self.variables[symbol.name] = variable
        scope.operands[name] = symbol
        return None

    def _call(self, call: _Statement, callers: tuple[str, ...]) -> None:
        results, function, arguments = require_match(_CALL, call.operands).groups()
        if function in callers:
            raise not_implemented(f"the recursive call of `{function}`")
        actuals = list(map(call.scope.operand, _listed(results) + _listed(arguments)))
        header = re.search(
            rf"\.func\s*(?:\(([^)]*)\))?\s*{re.escape(function)}\s*(?:\(([^)]*)\))?\s*(?:\.noreturn\s*)?\{{",
            self._module,
        )
        if not header or ".reg" in header[0] or not all(each in self._parameters for each in actuals):
            return self._statements.append(call._replace(operands=function))
        frame = Scope(self.outermost)
        for formal, actual in zip(_listed(header[1]) + _listed(header[2]), actuals, strict=True):
            assert isinstance(actual, Symbol)
            frame.operands[read_variable(formal)[0]] = actual
            self.variables[actual.name] = self._parameters[actual]
        if call.guard:
            guard = call.scope.operand(call.guard)
            frame.operands[_NOT_CALLED] = guard.predicate if isinstance(guard, Negated) else Negated(guard)
            self._statements.append(
                call._replace(guard=_NOT_CALLED, opcode="bra", operands=_RETURN, scope=frame)
            )
        self.read_body(header.end(), frame, (*callers, function))
        frame.operands[_RETURN] = Label(len(self._statements))
        return None

    def _pass_through_memory(self, instruction: Instruction) -> Instruction:
        """Rewrites a load or a store of an argument or a result."""
        opcode, operands = instruction.opcode, instruction.operands
        if not opcode.startswith(("ld.param", "st.param")):
            return instruction
        address = operands[opcode.startswith("ld")]
        if not (isinstance(address, Address) and address.base in self._parameters):
            return instruction
        if isinstance(address.base, Symbol) and address.base.name in self.variables:
            return instruction._replace(opcode=_in_local_memory(opcode))
        # No function that stays a call looks at its arguments, and each returns 0.
        if opcode.startswith("st"):
            return instruction._replace(opcode="mov.b32", operands=(SINK, Integer(0)))
        result = operands[0]
        bits = result.bits if isinstance(result, Register) else 32
        return instruction._replace(opcode=f"mov.b{bits}", operands=(result, Integer(0)))


def _within_function(statement: _Statement) -> _Statement:
    if statement.opcode in ("ret", "ret.uni"):
        return statement._replace(opcode="bra", operands=_RETURN)
    # It may load its own parameters through a register, which `_pass_through_memory` cannot recognise.
    if statement.opcode.startswith("ld.param") and "[%" in statement.operands:
        return statement._replace(opcode=_in_local_memory(statement.opcode))
    return statement


def _in_local_memory(opcode: str) -> str:
    return re.sub(r"^(ld|st)\.param(?:::func)?\.", r"\1.local.", opcode)


def _instruction(statement: _Statement) -> Instruction:
    guard, opcode, rest, scope, text, line, source = statement
    operands = tuple(map(scope.operand, _OPERAND.findall(rest)))
    return Instruction(scope.operand(guard) if guard else None, opcode, operands, text, line, source)


def _listed(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
