"""Reads one entry of a PTX module into instructions."""

import re
from dataclasses import dataclass, field

from conformance.execution.ptx.syntax.instruction import (
    SINK,
    Address,
    Decimal,
    FloatBits,
    Instruction,
    Integer,
    Label,
    Negated,
    Operand,
    Register,
    Symbol,
    Vector,
)
from conformance.verdict import CannotRun

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NAME = r"[A-Za-z_$%][\w$]*"
_ITEM = re.compile(rf"\s*(?:([{{}}])|({_NAME}):(?!:)|\.loc\s+(\d+)\s+(\d+)[^\n]*|([^;]*);)")
_INSTRUCTION = re.compile(rf"(?:@(!?{_NAME})\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_ADDRESS = re.compile(r"\[\s*([^\s+,\]]+)\s*(?:\+\s*(-?\w+)\s*)?(?:,\s*\{([^}]*)\}\s*)?\]")
_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|0|[1-9][0-9]*))U?")
_FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][-+]?\d+)?")
_REGISTERS = re.compile(r"\.reg\s*(?:\.v([24])\s*)?\.(pred|b?[bsuf](8|16|32|64|128)(x2)?)\s+(.*)", re.DOTALL)
_ASSERTION_TEXT = re.compile(r"\$str[$\d]*|__unnamed_\d+")
_VARIABLE = re.compile(
    r"\.(param|local|shared)\s+(?:\.align\s+(\d+)\s+)?\.[bsuf](\d+)\s+"
    # What a pointer points to makes no difference here.
    r"(?:\.ptr\s+(?:\.(?:global|shared|const|local)\s+)?(?:\.align\s+\d+\s+)?)?"
    rf"({_NAME})(?:\[(\d*)\])?"
)


@dataclass(frozen=True)
class Variable:
    space: str
    alignment: int
    size: int
    """0 for dynamic shared memory."""


@dataclass(frozen=True)
class Entry:
    instructions: list[Instruction]
    variables: dict[str, Variable]


@dataclass(eq=False)
class _Scope:
    """A pair of braces. Inline assembly declares registers and labels that shadow the outer ones."""

    parent: "_Scope | None" = None
    register_bits: dict[str, int] = field(default_factory=dict)
    register_counts: dict[str, int] = field(default_factory=dict)
    """`%r<9>` declares `%r0` to `%r8`, and hides no other `%r` of an outer scope. Both list it as `%r<>`."""
    operands: dict[str, Operand] = field(default_factory=dict)
    """Its labels, and whatever text has been read in it so far."""

    def declare(self, text: str) -> None:
        """Each element of a vector, such as `v.x`, becomes a register of its own."""
        lanes, _, bits, pair, names = _match(_REGISTERS, text).groups()
        for declared in names.split(","):
            name, _, count = declared.strip().removesuffix(">").partition("<")
            if count:
                name += "<>"
                self.register_counts[name] = int(count)
            for each in [f"{name}.{lane}" for lane in "xyzw"[: int(lanes or 0)]] or [name]:
                self.register_bits[each] = int(bits or 1) * (2 if pair else 1)

    def operand(self, text: str) -> Operand:
        text = text.strip()
        if text not in self.operands:
            self.operands[text] = self._read(text)
        return self.operands[text]

    def _read(self, text: str) -> Operand:
        stem = text.rstrip("0123456789")
        is_in_range = stem != text and int(text[len(stem) :]) < self.register_counts.get(f"{stem}<>", 0)
        if bits := self.register_bits.get(f"{stem}<>" if is_in_range else text):
            return Register(text, bits)
        if text.startswith("{") or "|" in text:
            return Vector(tuple(map(self.operand, re.split("[,|]", text.strip("{}")))))
        if text.startswith("!"):
            return Negated(self.operand(text[1:]))
        if address := _ADDRESS.fullmatch(text):
            base, offset, coordinates = address.groups()
            items = tuple(map(self.operand, coordinates.split(","))) if coordinates else ()
            return Address(self.operand(base), int(_match(_INTEGER, offset or "0")[1], 0), items)
        if self.parent:
            return self.parent.operand(text)
        if number := _INTEGER.fullmatch(text):
            return Integer(int(number[1], 0))
        if _FLOAT_BITS.fullmatch(text):
            return FloatBits(int(text[2:], 16), 4 * len(text[2:]))
        if _DECIMAL.fullmatch(text):
            return Decimal(float(text))
        return SINK if text == "_" else Symbol(text)


def parse_entry(module: str, name: str) -> Entry:
    # An entry whose address is taken is also declared, with a semicolon in place of its body.
    header = re.search(rf"\.entry\s+{re.escape(name)}\s*\(([^)]*)\)[^{{;]*\{{", module)
    if not header:
        raise LookupError(f"the PTX has no entry {name}")
    following = module.find(".entry", header.end())
    body = _COMMENT.sub(
        lambda comment: "\n" * comment[0].count("\n"),
        module[header.end() : following if following >= 0 else None],
    )
    module_level = re.findall(r"\n(?:\.extern\s+|\.visible\s+)?(\.shared\s[^;]*);", module)
    variables = dict(
        _variable(text.strip()) for text in (*module_level, *header[1].split(",")) if text.strip()
    )
    files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', module))

    # A label may come after its use, so operands are read only when all are known.
    statements: list[tuple[str, _Scope, int, str]] = []
    outermost = _Scope()
    scope: _Scope | None = outermost
    if "__assertfail" in body:
        # A failed assertion ends the run, so the addresses of its texts are never used.
        outermost.operands |= dict.fromkeys(_ASSERTION_TEXT.findall(body), Integer(0))
    line, counted, source = module.count("\n", 0, header.end()) + 1, 0, ""
    for item in _ITEM.finditer(body):
        brace, label, file, source_line, text = item.groups()
        if scope is None:
            break
        if brace:
            scope = _Scope(scope) if brace == "{" else scope.parent
        elif label:
            scope.operands[label] = Label(len(statements))
        elif file:
            source = f"{files.get(file, 'an unnamed file')}:{source_line}"
        elif text.startswith(".reg"):
            scope.declare(text)
        elif text.startswith((".local", ".shared")):
            variables.update([_variable(text)])
        elif text and not text.startswith((".pragma", ".param", "st.param")):  # Those belong to a call.
            start = item.start(5)
            line, counted = line + body.count("\n", counted, start), start
            statements.append((text, scope, line, source))
    return Entry([_instruction(*statement) for statement in statements], variables)


def _instruction(text: str, scope: _Scope, line: int, source: str) -> Instruction:
    guard, opcode, rest = _match(_INSTRUCTION, text).groups()
    operands = tuple(map(scope.operand, _OPERAND.findall(rest)))
    return Instruction(scope.operand(guard) if guard else None, opcode, operands, text, line, source)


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
