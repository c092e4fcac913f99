"""Our description of a profiler's kernel of the 2.x API."""

from conformance.kernels.families.conv.kernel import Conv, Conv2d, Conv3d
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.grouped.kernel import GroupedGemm
from conformance.kernels.families.sparse.kernel import SparseGemm
from conformance.kernels.gemm_base import GemmKernel
from conformance.kernels.grammar import warps_of
from conformance.kernels.multipliers import MULTIPLIERS, Math, OpClass
from conformance.kernels.nearest import Fields
from conformance.layouts import Layout
from conformance.names.instance import Instance, element, layout, number, require, shape, split

_CORE = "accumulator opclass arch tile warp instruction epilogue swizzle stages"
_OPERANDS = "a layout_a transform_a align_a b layout_b transform_b align_b output layout_output"
_TENSORS = "a layout_a b layout_b output layout_output"

_MATH = {f"arch::{row.operator}": row.math for row in MULTIPLIERS}
_OPCLASSES = {"arch::OpClassSimt": OpClass.SIMT, "arch::OpClassTensorOp": OpClass.TENSOR_OP}
_ITERATORS = {
    "kAnalytic": "analytic",
    "kOptimized": "optimized",
    "kFixedChannels": "fixed_channels",
    "kFewChannels": "few_channels",
}


def universal(instance: Instance, template: str) -> Gemm:
    """The profiler's D is column-major. Its kernel computes the transpose, so it takes B first."""
    given = instance.arguments(template, f"{_OPERANDS} {_CORE} math")
    a, b, output = _layouts(given)
    require(output is Layout.ROW_MAJOR, "its kernel writes a column-major D without transposing the product")
    fields = _core(given)
    fields |= {"a": fields["b"], "b": fields["a"], "alignment": _alignments(given, "align_b", "align_a")}
    kernel = Gemm(
        **fields,
        layouts=(b.transposed, a.transposed, output.transposed),  # type: ignore[arg-type]
        conjugate=("Conjugate" in given["transform_b"], "Conjugate" in given["transform_a"]),
        swizzle=_swizzle(given),
    )
    _check_operations(given, kernel)
    return kernel


def grouped(instance: Instance, template: str) -> GroupedGemm:
    """Ours has another swizzle in its type, but the grouped kernel never uses one."""
    given = instance.arguments(template, f"{_OPERANDS} {_CORE} scheduler math")
    kernel = GroupedGemm(
        **_core(given),
        layouts=_layouts(given),  # type: ignore[arg-type]
        alignment=_alignments(given),
        grouping="on_device" if given["scheduler"].endswith("kDeviceOnly") else "precomputed",  # type: ignore[arg-type]
    )
    _check_operations(given, kernel.gemm)
    return kernel


def sparse(instance: Instance, template: str) -> SparseGemm:
    given = instance.arguments(template, f"{_TENSORS} {_CORE} align_a align_b splits_k math")
    kernel = SparseGemm(
        **_core(given),
        layouts=_layouts(given),  # type: ignore[arg-type]
        alignment=_alignments(given),
        swizzle=_swizzle(given),
        splits_k=given["splits_k"] == "true",
    )
    _check_operations(given, kernel.gemm)
    return kernel


def convolution(instance: Instance, template: str) -> Conv:
    kind, operator = Conv3d if "Conv3d" in template else Conv2d, template[-5:].lower()
    alignments = "align_a align_b" if kind is Conv2d else ""
    given = instance.arguments(template, f"{_TENSORS} {_CORE} math iterator strides {alignments}")
    require(given["layout_a"] == f"layout::Tensor{kind.layout.upper()}", "we have no interleaved layouts")
    fields, iterator = _core(given), _ITERATORS[given["iterator"].rpartition(":")[2]]
    given = {f"align_{name}": str(128 // fields[name].bits) for name in "ab"} | given
    is_strided = given["strides"].endswith("kStrided")
    # These kernels have one epilogue, whichever is asked for.
    ignores_strides = iterator.endswith("channels") or (kind, iterator) == (Conv3d, "analytic")
    require(
        operator != "fprop" or not is_strided or ignores_strides,
        "our fprop is built with StrideSupport::kUnity, and this one with kStrided",
    )
    kernel = kind(
        **fields,
        operator=operator,  # type: ignore[arg-type]
        iterator=iterator,  # type: ignore[arg-type]
        strided=is_strided and operator == "dgrad",
        alignment=_alignments(given),
        swizzle=_swizzle(given),
    )
    _check_operations(given, kernel.gemm)
    return kernel


def _core(given: dict[str, str]) -> Fields:
    elements = {role: element(given[role]) for role in ("a", "b", "output", "accumulator")}
    require(given["opclass"] in _OPCLASSES, "we have no WMMA kernels")
    tile = shape(given["tile"])
    return elements | {
        "arch": number(given["arch"]),
        "opclass": _OPCLASSES[given["opclass"]],
        "math": _MATH.get(given["math"], Math.DEFAULT),
        "compute": element(split(given["epilogue"])[1][3]),
        "tile": tile,
        "warps": warps_of(tile, shape(given["warp"])),
        "instruction": shape(given["instruction"]),
        "stages": int(given["stages"]),
    }


def _layouts(given: dict[str, str]) -> tuple[Layout, ...]:
    return tuple(layout(given[f"layout_{role}"]) for role in ("a", "b", "output"))


def _alignments(given: dict[str, str], a: str = "align_a", b: str = "align_b") -> tuple[int, int, int]:
    return int(given[a]), int(given[b]), int(split(given["epilogue"])[1][1])


def _swizzle(given: dict[str, str]) -> int:
    require("IdentityThreadblockSwizzle<" in given["swizzle"], "we have no such swizzle")
    return number(given["swizzle"])


def _check_operations(given: dict[str, str], gemm: GemmKernel) -> None:
    """These two follow from the types in our descriptions, and the profiler may have chosen otherwise."""
    operator = gemm.multiplier.operator
    require(given["math"] == f"arch::{operator}", f"for these types we build {operator}, and it does not")
    clamps = gemm.output.is_integer and not gemm.compute_type.is_integer
    functor = "LinearCombinationClamp" if clamps else "LinearCombination"
    require(
        split(given["epilogue"])[0] == f"epilogue::thread::{functor}",
        f"for these types our epilogue is {functor}, and its is not",
    )
