"""Random GEMMs with random trees for epilogues, and their problems."""

from random import Random

from conformance.activations import Activation
from conformance.elements import FP8, bf16, f16, f32
from conformance.fusions import REDUCTIONS
from conformance.kernels.families.fused.kernel import LINEAR, FusedGemm, Fuser
from conformance.kernels.multipliers import OpClass
from conformance.kernels.nearest import Fields
from conformance.layouts import ALL_LAYOUTS, Layout
from conformance.testgen.families.collective.hunting import collective_fields, problem_of_either_api
from conformance.testgen.families.fused.problems import FusedProblem, for_tree
from conformance.testgen.families.gemm.hunting import threadblock_fields, with_stream_k
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space

_TYPES = (f32, f16, bf16)
_OUTPUTS = dict.fromkeys(_TYPES, 4) | dict.fromkeys(FP8, 1)
_SCALED = ("alpha * acc", LINEAR, "row * acc", "column * acc", "row * (column * acc)", "fma(alpha, acc, c)")
_TERMS = ("{} + row({})", "{} + column({})", "{} + aux({})", "{} - aux({})", "{} * row({})", "store({}, {})")
_ACTIVATIONS = {"{}": 8, "relu({})": 3, "gelu({})": 1, "silu({})": 1, "sigmoid({})": 1, "tanh({})": 1}
_OUTERMOST = {"{}": 5, "store({})": 1, **{f"{op}({{}})": 1 for op in REDUCTIONS}}
_SOFTMAX = {"{}": 14, "top2({})": 1, "top4({})": 1}


def _tree(choices: Choices) -> str:
    """Scaled sums, up to two further terms, an activation, and up to two further outputs."""
    tree = choices.pick("scaled", _SCALED)
    for index in range(choices.pick("terms", (0, 1, 1, 2))):
        tree = choices.pick(f"term{index}", _TERMS).format(f"({tree})", choices.pick(f"type{index}", _TYPES))
    tree = choices.pick("curve", _ACTIVATIONS).format(tree)
    for index in range(2):
        tree = choices.pick(f"outermost{index}", _OUTERMOST).format(tree)
    return tree


def _fused(choices: Choices, fields: Fields) -> Fields:
    """The fields of a plain GEMM, less what a tree decides. D's accesses keep their width in bytes."""
    output, (a, b, d) = choices.pick("float_output", _OUTPUTS), fields["alignment"]
    alignment = a, b, max(1, d * fields["output"].bits // output.bits)
    return fields | {
        "output": output,
        "alignment": alignment,
        "compute": None,
        "activation": Activation.IDENTITY,
    }


def _threadblock_fields(choices: Choices) -> Fields:
    plain = threadblock_fields(
        choices, (70, 75, 80, 89), lambda row, a, b: row.opclass is OpClass.TENSOR_OP and a.bits <= 32
    )
    fuser = choices.theme("fuser", dict.fromkeys(Fuser, 1) | {Fuser.VISITORS: 4})
    if fuser is Fuser.VISITORS:
        fusion = _tree(choices)
    elif fuser is Fuser.BROADCAST:
        fusion = f"{LINEAR} + column({choices.pick('type0', _TYPES)})"
        fusion = choices.pick("stores", ("{}", "store({})")).format(fusion)
        fusion = choices.pick("curve", _ACTIVATIONS).format(fusion)
    else:
        fusion = LINEAR
    layouts = choices.pick("row_major_d", [each for each in ALL_LAYOUTS if each.output is Layout.ROW_MAJOR])
    own = {"fuser": fuser, "fusion": fusion, "layouts": layouts}
    return _fused(choices, with_stream_k(choices, plain)) | own


def _collective_fields(choices: Choices) -> Fields:
    fields = _fused(choices, collective_fields(choices, archs=(90, 100)))
    alignment = (*fields["alignment"][:2], 128 // fields["output"].bits)
    fusion = choices.pick("softmax", _SOFTMAX).format(_tree(choices))
    return fields | {"alignment": alignment, "epilogue": None, "source": None, "fusion": fusion}


def random_problem(kernel: FusedGemm, pattern: FusedProblem, random: Random) -> FusedProblem:
    return for_tree(kernel, problem_of_either_api(kernel.gemm, pattern, random))


SPACES = (
    Space(FusedGemm, 2, _threadblock_fields, weight=2),
    Space(FusedGemm, 3, _collective_fields, weight=2),
)
