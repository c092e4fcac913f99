"""Our nearest kernel to one of CUTLASS's C++ unit tests.

Such a name is free text that its author chose. It seldom has the stages or the epilogue, and may disagree
with the test's code. So this reads the words that it knows, and guesses the rest.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from conformance.activations import Activation
from conformance.elements import ELEMENTS, Element, e2m1, f32, f64, s32, ue4m3, ue8m0
from conformance.errors import UsageError
from conformance.kernels.families.block_scaled.kernel import BlockScaledGemm
from conformance.kernels.families.blockwise.kernel import BlockwiseGemm
from conformance.kernels.families.classic_gemm.kernel import ClassicGemm
from conformance.kernels.families.collective.kernel import CollectiveGemm
from conformance.kernels.families.collective_conv.kernel import CollectiveConv2d, CollectiveConv3d
from conformance.kernels.families.conv.kernel import Conv2d, Conv3d
from conformance.kernels.families.gemm.kernel import Gemm
from conformance.kernels.families.grouped.kernel import GroupedGemm
from conformance.kernels.families.sparse.kernel import SparseGemm
from conformance.kernels.kernel import ImpossibleKernel, Kernel
from conformance.kernels.nearest import Fields

_NOTHING_NEAR = {
    r"_(syr2?k|her2?k|trmm|symm|hemm|rank2k)": "rank-k updates, and no triangular or symmetric products",
    r"planarcomplex": "planar complex GEMMs",
    r"_(qgemm|gemv|gett)|groupedscheduler": "such operation",
    r"_(conv1d|deconv|depthwise)|conv2d_group": "1-D, transposed, grouped or depthwise convolutions",
    r"_b1[nt]_": "binary kernels",
    r"sm1\d\d.*(sparse|spgemm|_conv)": "sparse kernels or convolutions for Blackwell",
}
_SPELLINGS = {
    r"tensor_?op(_op)?": "tensorop",
    r"(?<=_)tf16": "f16",
    r"stream_k": "streamk",
    r"fast_?acc(um)?": "fastaccum",
    r"(?<=_)fe(?=\dm\d)": "e",
    r"(?<=_)(mx)?f8(?=[nt])": "e4m3",
    r"(?<=_)nvf4(?=[nt])": "ue4m3xe2m1",
    r"(?<=_)mxf4(?=[nt])": "ue8m0xe2m1",
    r"(?<=_)mxf6(?=[nt])": "ue8m0xe3m2",
    r"(?<=_)nv(?=ue)": "",
    r"(?<=_)fast_(?=b?f\d\d)": "fast",
    r"(?<=_)ptr_array": "array",
    # These name their types as BLAS does, and have a column-major D.
    **{
        rf"_{letter}gemm_([nt])([nt])": rf"_gemm_{kind}\1_{kind}\2_{kind}n_simt_{kind}"
        for letter, kind in {"h": "f16", "s": "f32", "d": "f64", "c": "cf32", "z": "cf64"}.items()
    },
    r"_igemm_([nt])([nt])": r"_gemm_s8\1_s8\2_s32n_simt_s32",
}
_TYPE = "|".join(ELEMENTS)
_TENSOR = rf"(?:(ue4m3|ue8m0)x)?({_TYPE})(n|t|h|c|nd?hwc|ncxhwx|cxrskx)"
_SAYS_NOTHING = (
    "sm[0-9]+(only)?|device|gemm|gemmuniversal|implicitgemm|gmma|(bs)?tensorop|mixed|input|auto|identity"
)


@dataclass(frozen=True)
class Nearest:
    kernel: Kernel
    differences: list[str]
    """Those that are known. The name does not say enough to know all."""


def is_unit_test(name: str) -> bool:
    """A suite with its test or with gtest's `.*`, or a suite alone, which has no tile."""
    if re.fullmatch(r"(?i)(disabled_)?(sm\d+[a-z]*_device|cutlass3x_sm\d+)_\w+\.[\w*]+", name):
        return True
    is_suite = re.fullmatch(r"(?i)sm\d+[a-z]*_device_\w*(_tensor_op_|[a-z]gemm_[nt]{2})\w*", name)
    return bool(is_suite) and not re.search(r"\dx\d", name)


def nearest_to(name: str) -> Nearest:
    text = name.lower().removeprefix("disabled_").replace(".", "_")
    for pattern, what in _NOTHING_NEAR.items():
        if re.search(pattern, text):
            raise UsageError(f"nothing of ours is near the C++ test {name}: we have no {what}.")
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    words = _Words(text)
    if len(words.tensors) < 3:
        raise UsageError(f"cannot read the types of A, B and D in the C++ test's name {name}.")
    kinds, fields = _convolution(words) if words.has("conv[23]d") else _gemm(words)
    unread = [f"these words have no counterpart: {', '.join(words.unread)}"] if words.unread else []
    try:
        return Nearest(_first_possible(kinds, fields), unread)
    except ImpossibleKernel as impossible:
        for changed in _plainer(fields):
            try:
                kernel: Kernel | None = _first_possible(kinds, changed)
            except ImpossibleKernel as still:
                kernel = still.find_nearest()
            if kernel:
                return Nearest(kernel, [*unread, f"it was changed because, by our rules, {impossible.rule}"])
        raise UsageError(f"nothing of ours is near the C++ test {name}: {impossible.rule}.") from None


class _Words:
    """The words of a name. It remembers which were never asked for."""

    def __init__(self, text: str) -> None:
        self._all = re.findall("[a-z0-9]+", text)
        self.unread = list(dict.fromkeys(self._all))
        self.take(_SAYS_NOTHING)
        self.arch = int(re.findall(r"sm(\d{1,4})", text)[0])
        self.tensors = self.take(_TENSOR)
        self.shapes = [
            tuple(map(int, each[0].split("x"))) for each in self.take(r"[1-9]\d{0,3}(x[1-9]\d{0,3}){1,2}")
        ]
        self.triples: list[tuple[int, ...]] = [shape for shape in self.shapes if len(shape) == 3]

    def take(self, pattern: str) -> list[re.Match[str]]:
        self.unread = [word for word in self.unread if not re.fullmatch(pattern, word)]
        return [found for word in self._all if (found := re.fullmatch(pattern, word))]

    def has(self, pattern: str) -> str:
        """The last such word, or an empty one."""
        return next((found[0] for found in reversed(self.take(pattern))), "")


def _common(words: _Words) -> Fields:
    a, b, *_, output = (ELEMENTS[tensor[2]] for tensor in words.tensors)
    usual = s32 if a.is_integer and b.is_integer else f64 if a == f64 else f32
    named = ELEMENTS.get(words.has(_TYPE), usual)
    return {
        "arch": words.arch,
        "a": a,
        "b": b,
        "output": output,
        "accumulator": a if a.is_complex else f32 if named.name == "tf32" else named,
        "activation": words.has("|".join(Activation)) or "identity",
    }


def _threadblock(words: _Words, fields: Fields, shapes: list[tuple[int, ...]], stages: int | None) -> Fields:
    """A name of the 2.x API has the block's tile and then the warp's."""
    is_simt = bool(words.has("simt|dp4a"))
    tile = shapes[0] if shapes else (128, 128, 8 if is_simt else max(16, 512 // fields["a"].bits))
    warps = None
    if shapes[1:] and all(whole % part == 0 for whole, part in zip(tile, shapes[1], strict=True)):
        along_m, along_n, along_k = (whole // part for whole, part in zip(tile, shapes[1], strict=True))
        warps = along_m, along_n, 1 if is_simt else along_k
    math = words.has("fastb?f16|fastf32|fastaccum|gaussian")
    return fields | {
        "opclass": "simt" if is_simt else "tensorop",
        "math": re.sub(r"fast(?=b?f\d)", "fast_", math) or "default",
        "tile": tile,
        "warps": warps,
        "stages": stages or (3 if words.arch >= 80 and not (is_simt and words.arch >= 90) else 2),
        "alignment": (1, 1, 1) if is_simt or fields["a"].bits >= 64 else _alignment(words, fields),
    }


def _alignment(words: _Words, fields: Fields) -> tuple[int, ...]:
    a, b, output = (max(1, 128 // fields[role].bits) for role in ("a", "b", "output"))
    if named := words.has(r"align[1-9]\d{0,2}"):
        a = b = int(named.removeprefix("align"))
    return a, b, min(output, 16)


def _collective(words: _Words, fields: Fields) -> Fields:
    """A name of the 3.x API has the tile and then the cluster."""
    tile, cluster, *_ = [*words.triples, None, None]
    return fields | {"tile": tile or (128, 128, 1024 // fields["a"].bits), "cluster": cluster or (1, 1, 1)}


def _convolution(words: _Words) -> tuple[list[type[Kernel]], Fields]:
    is_3d = words.has("conv[23]d") == "conv3d"
    fields = _common(words) | {"operator": words.has("fprop|dgrad|wgrad") or "fprop"}
    if words.arch >= 90:
        return [CollectiveConv3d if is_3d else CollectiveConv2d], _collective(words, fields)
    shapes, stages = words.triples, None
    if len(pairs := [shape for shape in words.shapes if len(shape) == 2]) >= 2:
        # As in 128x128_32x3: the tile's M and N, and then its K and the stages.
        shapes, stages = [(*pairs[0], pairs[1][0]), *shapes[-1:]], pairs[1][1]
    few = words.has("few|fixed") if words.has("channels") else ""
    iterator = f"{few}_channels" if few else words.has("analytic|optimized") or "optimized"
    is_strided = bool(words.has("strided")) or (is_3d, fields["operator"], iterator) == (
        True,
        "dgrad",
        "analytic",
    )
    fields = _threadblock(words, fields, shapes, stages) | {"iterator": iterator, "strided": is_strided}
    if words.tensors[0][3] == "ncxhwx":
        words.unread.append("ncxhwx")
    return [Conv3d if is_3d else Conv2d], fields


def _gemm(words: _Words) -> tuple[list[type[Kernel]], Fields]:
    a, b, *_, output = words.tensors
    letters = [{"h": "t", "c": "n"}.get(each[3], each[3][0]) for each in (a, b, output)]
    fields: Fields = _common(words) | {"layouts": letters}
    is_simt = bool(words.has("simt"))
    if words.arch >= 90 and fields["a"].bits < 64 and not is_simt:
        return _collective_gemm(words, _collective(words, fields))
    fields = _threadblock(words, fields, words.triples, None)
    fields["arch"] = 80 if words.arch >= 90 and fields["a"].is_complex else min(words.arch, 90)
    if fields["arch"] != words.arch:
        words.unread.append(f"sm{words.arch}")
    if words.has("sparse"):
        return [SparseGemm], fields
    if words.has("gemmgrouped"):
        return [GroupedGemm], fields
    if split := words.has("gemmsplitk(serial|parallel)?"):
        return [ClassicGemm], fields | {
            "variant": "splitk_serial" if "serial" in split else "splitk_parallel"
        }
    if any(conjugate := [each[3] in "hc" for each in (a, b)]):
        return [Gemm], fields | {"conjugate": conjugate}
    return [Gemm] if words.has("gemmuniversal") else [ClassicGemm, Gemm], fields


def _collective_gemm(words: _Words, fields: Fields) -> tuple[list[type[Kernel]], Fields]:
    is_grouped, is_sparse = words.has("group|grouped|array"), words.has("sparse")
    if words.arch == 103:
        words.unread.append("sm103")
    fields |= {
        "arch": 100 if words.arch == 103 else words.arch,
        "alignment": _alignment(words, fields),
        "stream_k": bool(words.has("streamk")),
        "source": "void" if words.has("void|voidc") else None,
        "epilogue": "tma"
        if words.has("epilogue") or is_grouped or fields["activation"] != "identity"
        else "auto",
    }
    kind: type[Kernel] = CollectiveGemm
    scale = words.tensors[0][1]
    if words.has("blockscaled|bstensorop") or scale:
        kind, fields = BlockScaledGemm, fields | _scaled(words, fields, ELEMENTS[scale or "ue8m0"])
    elif words.has("blockwise"):
        kind, fields["schedule"] = (
            BlockwiseGemm,
            "1sm" if fields["arch"] == 100 else "warpspecialized_cooperative",
        )
        fields["granularity"] = words.triples[2] if words.triples[2:] else (1, 128, 128)
    else:
        fields["schedule"] = _schedule(words, fields, must_be_named=bool(is_grouped or is_sparse))
    if is_sparse:
        return [SparseGemm], fields | {"alignment": (256 // fields["a"].bits, *fields["alignment"][1:])}
    if is_grouped:
        return [GroupedGemm], fields | {"grouping": "array" if is_grouped == "array" else "on_device"}
    return [kind], fields


def _scaled(words: _Words, fields: Fields, scale: Element) -> Fields:
    is_fp4 = fields["a"] == fields["b"] == e2m1 and fields["layouts"][:2] == ["t", "n"]
    vector = 16 if scale == ue4m3 else 32
    a, b = (32 if is_fp4 else 16 if fields[role].bits == 8 else 128 for role in "ab")
    instruction = f"o_vs{vector}" if is_fp4 else "q"
    if fields["arch"] == 120:
        schedule = f"{words.has('pingpong|cooperative') or 'cooperative'}_{instruction}"
    else:
        schedule = f"{instruction}_{words.has('[12]sm') or '1sm'}"
    return {
        "scales": (scale if is_fp4 else ue8m0, vector if is_fp4 else 32),
        "alignment": (a, b, max(1, 128 // fields["output"].bits)),
        "schedule": schedule,
    }


def _schedule(words: _Words, fields: Fields, must_be_named: bool) -> str:
    if fields["arch"] == 100:
        return words.has("[12]sm") or ("1sm" if must_be_named else "auto")
    kind = words.has("pingpong|cooperative|persistent").replace("persistent", "pingpong")
    is_fast, is_specialized = words.has("fastaccum"), words.has("warpspecialized|ws")
    if words.has("unspecialized"):
        return "unspecialized"
    if not kind and (must_be_named or fields["stream_k"]):
        kind = "cooperative" if fields["tile"][0] >= 128 else "pingpong"
    if not (kind or is_fast or is_specialized):
        return "auto"
    copies = "cpasync" * (fields["alignment"][0] * fields["a"].bits < 128)
    return "_".join(filter(None, (copies, "warpspecialized", kind, is_fast and "fp8_fastaccum")))


def _first_possible(kinds: list[type[Kernel]], fields: Fields) -> Kernel:
    for kind in kinds[:-1]:
        with suppress(ImpossibleKernel):
            return kind(**fields)
    return kinds[-1](**fields)


def _plainer(fields: Fields) -> Iterator[Fields]:
    """Starting points for the search, which changes only two fields, each further from the name."""
    if fields["arch"] == 100:
        # Many of Blackwell's tests name the tile of a whole cluster.
        (m, n, k), (along_m, along_n, _) = fields["tile"], fields["cluster"]
        sms = 2 if "2sm" in fields["schedule"] else 1
        yield fields | {"tile": (max(1, m * sms // along_m), max(1, n // along_n), k)}
    yield fields
    is_simt = fields.get("opclass") == "simt"
    usual = {
        "warps": None,
        "cluster": (1, 1, 1),
        "tile": (128, 128, 8 if is_simt else 1024 // fields["a"].bits),
    }
    yield fields | {name: value for name, value in usual.items() if name in fields}
