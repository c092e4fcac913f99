"""Reads one entry of a PTX module into statements. It knows the syntax, and no instruction."""

import re
from dataclasses import dataclass, field

from conformance.verdict import CannotRun

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^\s*\.loc\s[^\n]*", re.DOTALL | re.MULTILINE)
_NAME = r"[A-Za-z_$%][\w$]*"
_ITEM = re.compile(rf"\s*(?:([{{}}])|({_NAME}):(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(rf"(?:@(!?{_NAME})\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_REGISTERS = re.compile(r"\.reg\s*\.(pred|b?[bsuf](8|16|32|64|128)(x2)?)\s+(.*)", re.DOTALL)
_VARIABLE = re.compile(
    r"\.(param|local|shared)\s+(?:\.align\s+(\d+)\s+)?\.[bsuf](\d+)\s+"
    # What a pointer points to makes no difference here.
    r"(?:\.ptr\s+(?:\.(?:global|shared|const|local)\s+)?(?:\.align\s+\d+\s+)?)?"
    rf"({_NAME})(?:\[(\d*)\])?"
)
_NUMBERED = re.compile(r"(.*?)(\d+)")


@dataclass(frozen=True)
class Variable:
    space: str
    alignment: int
    size: int
    """0 for dynamic shared memory."""


@dataclass(eq=False)
class Scope:
    """A pair of braces. Inline assembly declares registers and labels that shadow the outer ones."""

    parent: "Scope | None" = None
    register_bits: dict[str, int] = field(default_factory=dict)
    """`%r<9>` is listed as `%r<>`."""
    labels: dict[str, int] = field(default_factory=dict)

    def find_register(self, name: str) -> "tuple[Scope, int] | None":
        """The scope that declares `name`, and the register's width."""
        numbered = _NUMBERED.fullmatch(name)
        bits = self.register_bits.get(name) or (numbered and self.register_bits.get(f"{numbered[1]}<>"))
        if bits:
            return self, bits
        return self.parent.find_register(name) if self.parent else None

    def find_label(self, name: str) -> int | None:
        """The index of the statement that follows the label."""
        return self.labels.get(name, self.parent.find_label(name) if self.parent else None)


@dataclass(frozen=True, eq=False)
class Statement:
    guard: str | None
    opcode: str
    operands: tuple[str, ...]
    scope: Scope

    def __str__(self) -> str:
        guard = f"@{self.guard} " if self.guard else ""
        return f"{guard}{self.opcode} {', '.join(self.operands)}".strip()


@dataclass(frozen=True)
class Entry:
    statements: list[Statement]
    variables: dict[str, Variable]


def parse_entry(module: str, name: str) -> Entry:
    # An entry whose address is taken is also declared, with a semicolon in place of its body.
    header = re.search(rf"\.entry\s+{re.escape(name)}\s*\(([^)]*)\)[^{{;]*\{{", module)
    if not header:
        raise LookupError(f"the PTX has no entry {name}")
    following = module.find(".entry", header.end())
    body = _COMMENT.sub("", module[header.end() : following if following >= 0 else None])
    module_level = re.findall(r"^(?:\.extern\s+|\.visible\s+)?(\.shared\s[^;]*);", module, re.MULTILINE)
    variables = dict(
        _variable(text.strip()) for text in (*module_level, *header[1].split(",")) if text.strip()
    )

    statements: list[Statement] = []
    scope: Scope | None = Scope()
    for item in _ITEM.finditer(body):
        brace, label, text = item.groups()
        if scope is None:
            break
        if brace:
            scope = Scope(scope) if brace == "{" else scope.parent
        elif label:
            scope.labels[label] = len(statements)
        elif text.startswith(".reg"):
            scope.register_bits |= _registers(text)
        elif text.startswith((".local", ".shared")):
            variables.update([_variable(text)])
        elif text and not text.startswith((".pragma", ".param")):  # A .param here belongs to a call.
            statements.append(_statement(text, scope))
    return Entry(statements, variables)


def _statement(text: str, scope: Scope) -> Statement:
    guard, opcode, operands = _match(_INSTRUCTION, text).groups()
    return Statement(guard, opcode, tuple(operand.strip() for operand in _OPERAND.findall(operands)), scope)


def _registers(text: str) -> dict[str, int]:
    _, bits, pair, names = _match(_REGISTERS, text).groups()
    width = int(bits or 1) * (2 if pair else 1)
    return {re.sub(r"<\d+>", "<>", name.strip()): width for name in names.split(",")}


def _variable(text: str) -> tuple[str, Variable]:
    space, alignment, bits, name, count = _match(_VARIABLE, text).groups()
    element = int(bits) // 8
    return name, Variable(
        space, int(alignment or element), element * (1 if count is None else int(count or 0))
    )


def _match(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if match := pattern.fullmatch(text.strip()):
        return match
    raise CannotRun(f"a GPU, because the CPU executor cannot read `{text.strip()[:120]}`")
