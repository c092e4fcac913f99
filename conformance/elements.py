"""Element types, spelled as in `cutlass_library`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, repr=False)
class Element:
    """The type of one value of a tensor, such as f16 or e4m3.

    It ties together the name in a case's name, the C++ type in a template, and the NumPy type with which the
    reference rounds. Each has one instance, in this module. `reference/casts.py` does the rounding.
    """

    name: str
    cpp: str
    bits: int
    kind: Literal["float", "complex", "scale", "signed", "unsigned"]
    precision: int
    """Every integer below 2**precision in magnitude is exact, as far as the type's range goes."""
    storage: str
    """The NumPy or ml_dtypes type that holds one value."""

    def __repr__(self) -> str:
        return self.name

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"


f16 = Element("f16", "cutlass::half_t", 16, "float", 11, "float16")
bf16 = Element("bf16", "cutlass::bfloat16_t", 16, "float", 8, "bfloat16")
tf32 = Element("tf32", "cutlass::tfloat32_t", 32, "float", 11, "float32")
f32 = Element("f32", "float", 32, "float", 24, "float32")
f64 = Element("f64", "double", 64, "float", 53, "float64")
cf32 = Element("cf32", "cutlass::complex<float>", 64, "complex", 24, "complex64")
cf64 = Element("cf64", "cutlass::complex<double>", 128, "complex", 53, "complex128")
e4m3 = Element("e4m3", "cutlass::float_e4m3_t", 8, "float", 4, "float8_e4m3fn")
e5m2 = Element("e5m2", "cutlass::float_e5m2_t", 8, "float", 3, "float8_e5m2")
e2m3 = Element("e2m3", "cutlass::float_e2m3_t", 6, "float", 4, "float6_e2m3fn")
e3m2 = Element("e3m2", "cutlass::float_e3m2_t", 6, "float", 3, "float6_e3m2fn")
e2m1 = Element("e2m1", "cutlass::float_e2m1_t", 4, "float", 2, "float4_e2m1fn")
ue4m3 = Element("ue4m3", "cutlass::float_ue4m3_t", 8, "scale", 4, "float8_e4m3fn")
ue8m0 = Element("ue8m0", "cutlass::float_ue8m0_t", 8, "scale", 1, "float8_e8m0fnu")
s4 = Element("s4", "cutlass::int4b_t", 4, "signed", 3, "int4")
u4 = Element("u4", "cutlass::uint4b_t", 4, "unsigned", 4, "uint4")
s8 = Element("s8", "int8_t", 8, "signed", 7, "int8")
u8 = Element("u8", "uint8_t", 8, "unsigned", 8, "uint8")
s32 = Element("s32", "int32_t", 32, "signed", 31, "int32")

FP8 = (e4m3, e5m2)
ELEMENTS = {
    element.name: element
    for element in (
        *(f16, bf16, tf32, f32, f64, cf32, cf64),
        *(e4m3, e5m2, e2m3, e3m2, e2m1, ue4m3, ue8m0),
        *(s4, u4, s8, u8, s32),
    )
}

# Only a `Conversion` has these. ELEMENTS leaves them out, because it lists what an operand can hold.
s2 = Element("s2", "cutlass::int2b_t", 2, "signed", 1, "int2")
u2 = Element("u2", "cutlass::uint2b_t", 2, "unsigned", 2, "uint2")
