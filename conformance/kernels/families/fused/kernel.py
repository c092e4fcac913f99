"""The description of a GEMM with a fused epilogue."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import prod
from pathlib import Path
from typing import ClassVar

from conformance.activations import Activation
from conformance.arch import WARP_SIZE
from conformance.elements import FP8, Element, bf16, f16, f32
from conformance.fusions import MOST_NAME_LETTERS, REDUCTIONS, TOP_K, Node, Op, read_tree
from conformance.kernels import gemm_names
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.collective.rules import plain_gemm_rule
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.wrapper import GemmWrapper, WrapperKey
from conformance.kernels.fields import normalise_fields
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.grammar import Grammar
from conformance.kernels.kernel import PLACES_IN_A_BATCH, Rules
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.multipliers import OpClass
from conformance.kernels.nearest import Fields
from conformance.kernels.schedules import EpilogueSchedule
from conformance.layouts import Layout

LINEAR = "alpha * acc + beta * c"
_FLOATS = (f32, f16, bf16)


class Fuser(StrEnum):
    """Which of CUTLASS's kernels does the fusing. The order is that of the numbers in the templates."""

    VISITORS = "visitors"
    BROADCAST = "broadcast"
    """`GemmUniversalWithBroadcast`."""
    K_SUM_OF_A = "ksum_a"
    K_SUM_OF_B = "ksum_b"
    """`GemmWithKReduction`, which also writes the sums of that operand along K."""

    @property
    def summed_operand(self) -> str | None:
        return {Fuser.K_SUM_OF_A: "A", Fuser.K_SUM_OF_B: "B"}.get(self)


class _Threadblock(Gemm):
    """A tree computes in f32, so D may be any float, whatever the accumulator."""

    floats_from_integers = _FLOATS
    default_compute = f32


class _Collective(CollectiveGemm):
    """The same for the 3.x API."""

    floats_from_integers = _FLOATS
    default_compute = f32


@dataclass(frozen=True, kw_only=True)
class FusedGemmKey(WrapperKey):
    fusion: str
    summed_operand: str | None = None


@dataclass(frozen=True, kw_only=True)
class FusedGemm(GemmWrapper):
    """D = fusion(A*B), where the fusion is a tree that may read and write further tensors.

    docs/fused-gemm.md has the fields and the words of a fusion.
    """

    family_name: ClassVar[str] = "FusedGemm"
    folder: ClassVar[Path] = Path(__file__).parent
    key_type: ClassVar[type[FunctionalKey]] = FusedGemmKey
    grammar: ClassVar[Grammar] = gemm_names.grammar_with(
        {
            ", ".join([*Fuser][1:]): rf"_(?P<fuser>{'|'.join(Fuser)})",
            "a tree, like evt-mul-alpha-acc": r"_evt-(?P<fusion>[a-z][a-z0-9-]*)",
        }
    )

    fusion: str = field(default=LINEAR, compare=False)
    fuser: Fuser = Fuser.VISITORS

    tree: Node = field(init=False, repr=False)

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "tree", read_tree(self.fusion, self.output))
        super().__post_init__()

    def _gemm_type(self) -> type[GemmKernel]:
        return _Collective if self.arch >= 90 else _Threadblock

    def _gemm_fields(self) -> Fields:
        if self.arch < 90:
            return super()._gemm_fields()
        implied = {"epilogue": EpilogueSchedule.TMA} | ({} if self.tree.having(Op.C) else {"source": "void"})
        return implied | super()._gemm_fields()

    def _early_rules(self) -> Rules:
        tree = self.tree
        yield 70 <= self.arch <= 100, "a FusedGemm has the architecture tags from SM70 to SM100"
        yield self.activation is Activation.IDENTITY, "a FusedGemm's activation is a part of its fusion"
        yield (
            self.opclass is OpClass.TENSOR_OP and self.a.bits <= 32,
            "a FusedGemm multiplies up to 32 bits on tensor cores",
        )
        yield self.compute in (None, f32), "a fusion computes in f32"
        yield bool(tree.having(Op.ACCUMULATOR)), "a fusion uses acc"
        yield (
            len(str(tree)) <= MOST_NAME_LETTERS,
            f"a fusion takes at most {MOST_NAME_LETTERS} letters of a name",
        )
        tensors = (self.output, *(node.element for node in tree if node.element))
        yield (
            all(each in (*_FLOATS, *FP8) for each in tensors),
            "D and a fusion's tensors are f32, f16, bf16 or FP8",
        )
        yield (
            not tree.is_curved or tree.can_be_scaled,
            "a smooth activation or a softmax needs alpha or a factor, to keep its argument small",
        )
        yield all(node is tree for node in tree.having(*TOP_K)), "a top-k softmax comes last"

    def _rules(self) -> Rules:
        if isinstance(self.gemm, CollectiveGemm):
            yield from self._collective_rules(self.gemm)
            return
        assert isinstance(self.gemm, Gemm)
        yield self.layouts.output is Layout.ROW_MAJOR, "the 2.x API fuses into a row-major D"
        yield self.tree.op not in TOP_K, "a top-k softmax needs SM90"
        if self.fuser is Fuser.VISITORS:
            yield self.arch >= 75, "Volta's epilogue has no visitors"
        elif self.fuser is Fuser.BROADCAST:
            yield (
                self._has_the_broadcast_form(),
                f"the broadcast kernel computes {LINEAR} + column, may store that, and then may activate it",
            )
        else:
            yield from self._k_sum_rules(self.gemm)

    def _collective_rules(self, gemm: CollectiveGemm) -> Rules:
        yield plain_gemm_rule(gemm)
        yield self.fuser is Fuser.VISITORS, "the 3.x API fuses by visitors alone"
        yield gemm.stores_by_tma, "visitors need the TMA epilogue"
        yield bool(gemm.source_type) == bool(self.tree.having(Op.C)), "C is void just if the fusion lacks c"
        yield (
            all(self.alignment_of(node) <= self.alignment[2] for node in self.tree.having(Op.AUX, Op.STORE)),
            "in the 3.x API a fusion's matrices are no narrower than D",
        )
        if self.tree.op in TOP_K:
            yield (
                self.arch == 90 and self.layouts.output is Layout.ROW_MAJOR,
                "a top-k softmax needs SM90 and a row-major D",
            )
            yield self.accumulator == f32, "a top-k softmax needs an accumulator of f32"
            yield (
                self.tile[1] <= 128,
                "a top-k softmax has a whole row in one tile of the epilogue, of at most 128",
            )

    def _k_sum_rules(self, gemm: Gemm) -> Rules:
        yield self.tree == read_tree(LINEAR, self.output), f"the kernel that sums along K computes {LINEAR}"
        yield (
            self.arch == 80 and self.a == self.b and self.a.bits == 16 and self.accumulator == f32,
            "the kernel that sums along K multiplies f16 or bf16 into f32 on SM80",
        )
        yield (
            gemm.stages > 2 and gemm.instruction_shape[2] == 16,
            "the sums along K need 3 stages and 16x8x16",
        )
        yield not self.stream_k, "the kernel that sums along K has no stream-K"
        yield (
            gemm.warp_shape[self.fuser is Fuser.K_SUM_OF_B] >= 32,
            "a warp writes the sums of at least 32 lines",
        )

    def _has_the_broadcast_form(self) -> bool:
        node = self.tree.arguments[0] if self.tree.op.activation else self.tree
        node = node.arguments[0] if node.op is Op.STORE else node
        return [each.op for each in node] == [
            each.op for each in read_tree(f"{LINEAR} + column", self.output)
        ]

    @staticmethod
    def alternatives(given: Fields) -> Iterator[Fields]:
        yield from ({"fuser": Fuser.VISITORS}, {"output": f32})
        yield from GemmWrapper.alternatives(given)

    @property
    def extras(self) -> dict[str, bool]:
        return {self.fuser.value: self.fuser is not Fuser.VISITORS, f"evt-{self.tree}": True}

    def alignment_of(self, node: Node) -> int:
        """Of a tensor of the fusion, in elements."""
        element: Element = node.element or self.output
        if node.op in REDUCTIONS or (node.op is Op.ROW and self.api == 2):
            return 1
        return self.alignment[2] if self.api == 2 else 128 // element.bits

    @property
    def has_relu(self) -> bool:
        return bool(self.tree.having(Op.RELU))

    @property
    def has_several_columns_for_a_reducing_thread(self) -> bool:
        if not (isinstance(self.gemm, Gemm) and self.tree.having(Op.COLUMN_SUM, Op.COLUMN_MAX)):
            return False
        return self.tile[1] > WARP_SIZE * prod(self.gemm.warp_count)

    @property
    def build_weight(self) -> int:
        return 2 if self.api == 2 else max(super().build_weight, PLACES_IN_A_BATCH // 3)

    @property
    def key(self) -> FusedGemmKey:
        return FusedGemmKey(
            gemm=self.gemm.key, fusion=str(self.tree), summed_operand=self.fuser.summed_operand
        )

    def promised_by_name(self) -> dict[str, int]:
        if self.api == 3:
            return super().promised_by_name()
        return super().promised_by_name() | {"fuser": [*Fuser].index(self.fuser)}

    def keywords(self) -> dict[str, str | int | bool]:
        return super().keywords() | {"fuser": self.fuser.value, "fusion": str(self.tree)}
