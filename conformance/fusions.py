"""Epilogues as trees. One tree gives a kernel's C++ visitors, a part of its name, and its reference.

Users write a tree as an expression, such as `relu(alpha * acc + row(bf16))`. A name lists its nodes with each
one before its arguments: `relu-add-mul-alpha-acc-rowbf16`.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from conformance.activations import Activation
from conformance.elements import ELEMENTS, Element, f32
from conformance.errors import UsageError, unknown

# A failure's folder is named after its case, and file systems allow 255 bytes.
MOST_NAME_LETTERS = 110
_MOST_EXPRESSION_LETTERS = 500


class Op(StrEnum):
    """What one node does, as expressions and names spell it. docs/fused-gemm.md describes each."""

    ACCUMULATOR = "acc"
    C = "c"
    ALPHA = "alpha"
    BETA = "beta"
    ROW = "row"
    COLUMN = "column"
    AUX = "aux"
    ADD = "add"
    SUBTRACT = "sub"
    MULTIPLY = "mul"
    FMA = "fma"
    RELU = "relu"
    GELU = "gelu"
    SILU = "silu"
    SIGMOID = "sigmoid"
    TANH = "tanh"
    STORE = "store"
    AMAX = "amax"
    ROW_SUM = "rowsum"
    ROW_MAX = "rowmax"
    COLUMN_SUM = "columnsum"
    COLUMN_MAX = "columnmax"
    TOP_2 = "top2"
    TOP_4 = "top4"

    @property
    def arity(self) -> int:
        if self in (Op.ACCUMULATOR, Op.C, Op.ALPHA, Op.BETA, *INPUTS):
            return 0
        return {Op.ADD: 2, Op.SUBTRACT: 2, Op.MULTIPLY: 2, Op.FMA: 3}.get(self, 1)

    @property
    def activation(self) -> Activation | None:
        return next((each for each in Activation if each.value == self.value), None)

    @property
    def varies(self) -> tuple[bool, bool]:
        """Whether its tensor has an entry for each row of D, and one for each column."""
        is_matrix = self in (Op.AUX, Op.STORE)
        return is_matrix or self.startswith("row"), is_matrix or self.startswith("column")


INPUTS = (Op.ROW, Op.COLUMN, Op.AUX)
"""Each of these reads a tensor of its own."""
REDUCTIONS = (Op.AMAX, Op.ROW_SUM, Op.ROW_MAX, Op.COLUMN_SUM, Op.COLUMN_MAX)
OUTPUTS = (Op.STORE, *REDUCTIONS)
"""Each of these writes a tensor of its own, and hands its argument on unchanged."""
TOP_K = {Op.TOP_2: 2, Op.TOP_4: 4}

_TYPED = (*INPUTS, Op.STORE)
_OPERATORS = {ast.Add: Op.ADD, ast.Sub: Op.SUBTRACT, ast.Mult: Op.MULTIPLY}


@dataclass(frozen=True)
class Node:
    """One operation with its arguments."""

    op: Op
    arguments: tuple["Node", ...] = ()
    element: Element | None = None
    """The type of the tensor that it reads or writes."""
    tensor: str = ""
    """That tensor's name, such as row0."""

    def __iter__(self) -> Iterator["Node"]:
        """Every node of the tree, each before its arguments."""
        yield self
        for argument in self.arguments:
            yield from argument

    def __str__(self) -> str:
        return "-".join(f"{node.op}{node.element if node.op in _TYPED else ''}" for node in self)

    def having(self, *ops: Op) -> list["Node"]:
        return [node for node in self if node.op in ops]

    @property
    def factors(self) -> list["Node"]:
        """The inputs that multiply something."""
        products = self.having(Op.MULTIPLY, Op.FMA)
        return [each for node in products for each in node.arguments[:2] if each.op in INPUTS]

    @property
    def can_be_scaled(self) -> bool:
        """Whether a problem can make its sums small, by alpha or by a factor."""
        return bool(self.having(Op.ALPHA) or self.factors)

    @property
    def is_curved(self) -> bool:
        """Whether it may be flat far from 0, where it would hide errors in large sums."""
        return any(node.op in TOP_K or not (node.op.activation or Activation.RELU).is_exact for node in self)


def read_tree(text: str, output: Element) -> Node:
    """Takes an expression or a name's spelling. A matrix with no type gets `output`, and a vector f32."""
    text = " ".join(text.lower().split())
    if len(text) > _MOST_EXPRESSION_LETTERS:
        raise UsageError(
            f"a fusion has at most {_MOST_EXPRESSION_LETTERS} letters, and this has {len(text):,}."
        )
    # A difference such as `acc-c` starts with a word that takes no arguments, and a spelling never does.
    if re.fullmatch(r"\w+(-\w+)+", text) and _word(text.partition("-")[0])[0].arity:
        words = text.split("-")[::-1]
        tree = _from_words(words)
        if words:
            raise UsageError(f"the fusion is whole before {words[-1]!r}.")
    else:
        try:
            syntax = ast.parse(text, mode="eval")
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"the fusion {text!r} is no expression: {error.args[0]}.") from None
        tree = _from_syntax(syntax.body)
    return _with_tensors(tree, output, Counter())


def _from_words(words: list[str]) -> Node:
    """Takes one tree off the end of `words`."""
    if not words:
        raise UsageError("the fusion ends before every operation has its arguments.")
    op, element = _word(words.pop())
    return Node(op, tuple(_from_words(words) for _ in range(op.arity)), element)


def _word(word: str) -> tuple[Op, Element | None]:
    for op in _TYPED:
        if word.startswith(op) and (element := ELEMENTS.get(word.removeprefix(op))):
            return op, element
    if word not in list(Op):
        raise unknown("word of a fusion", word, map(str, Op))
    return Op(word), None


def _from_syntax(syntax: ast.expr) -> Node:
    match syntax:
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Node(_OPERATORS[type(operator)], (_from_syntax(left), _from_syntax(right)))
        case ast.Name(word):
            return _call(word, [])
        case ast.Call(ast.Name(word), arguments, []):
            return _call(word, arguments)
    raise UsageError(f"a fusion has words, calls, +, - and *, but not {ast.unparse(syntax)!r}.")


def _call(word: str, arguments: list[ast.expr]) -> Node:
    op, element = _word(word)
    if op in _TYPED and len(arguments) == op.arity + 1:
        *arguments, last = arguments
        if not (element := ELEMENTS.get(ast.unparse(last))):
            raise unknown(f"type of {op}", ast.unparse(last), ELEMENTS)
    if len(arguments) != op.arity:
        raise UsageError(f"{op} takes {op.arity} argument{'s' * (op.arity != 1)}, not {len(arguments)}.")
    return Node(op, tuple(map(_from_syntax, arguments)), element)


def _with_tensors(node: Node, output: Element, counts: Counter[Op]) -> Node:
    if node.op in (*INPUTS, *OUTPUTS):
        element = node.element or (output if all(node.op.varies) else f32)
        node = replace(node, element=element, tensor=f"{node.op}{counts[node.op]}")
        counts[node.op] += 1
    return replace(node, arguments=tuple(_with_tensors(each, output, counts) for each in node.arguments))
