"""GEMM on Ampere. The standard level includes every SM80 configuration of CUTLASS's own Python tests."""

from dataclasses import replace

from conformance import Gemm, Suite, sweep
from conformance.activations import Activation
from conformance.elements import bf16, cf32, cf64, f16, f32, f64, s4, s8, s32, tf32, u8
from conformance.layouts import ALL_LAYOUTS, NNN, NNT, NTN, NTT, TNN, TNT, TTN, TTT

half = Gemm(
    arch=80,
    a=f16,
    b=f16,
    output=f16,
    accumulator=f32,
    layouts=TNT,
    alignment=(8, 8, 8),
    tile=(128, 128, 32),
    stages=3,
)
bfloat = replace(half, a=bf16, b=bf16, output=bf16)
single = replace(half, a=f32, b=f32, output=f32, alignment=(4, 4, 4))
three_tf32 = replace(single, math="fast_f32", tile=(64, 64, 16))
double = replace(half, a=f64, b=f64, output=f64, accumulator=f64, alignment=(1, 1, 1), tile=(64, 64, 16))
int8 = replace(half, a=s8, b=s8, output=s8, accumulator=s32, alignment=(16, 16, 16), tile=(128, 256, 64))
uint8 = replace(int8, a=u8, b=u8, tile=(128, 64, 64), output=u8, compute=f32)
int4 = replace(int8, a=s4, b=s4, output=s32, alignment=(32, 32, 4), tile=(128, 128, 128))
complex_single = replace(double, a=cf32, b=cf32, output=cf32, accumulator=cf32)
complex_double = replace(double, a=cf64, b=cf64, output=cf64, accumulator=cf64, tile=(32, 32, 8))
simt = replace(single, opclass="simt", alignment=(1, 1, 1), tile=(128, 128, 8), stages=2)

smoke = Suite(
    half,
    replace(half, layouts=NTN, accumulator=f16, alignment=(2, 4, 2), tile=(64, 128, 32), stages=4),
    replace(half, layouts=NNN, stream_k=True),
    replace(bfloat, layouts=TTT, tile=(64, 64, 32), activation="relu"),
    three_tf32,
    replace(double, layouts=NTN, stages=4),
    replace(int8, tile=(128, 64, 64), compute=f32),
    replace(simt, layouts=NNT, tile=(32, 64, 8), stages=3),
    level="smoke",
)

half_precision = Suite(
    sweep(half, layouts=ALL_LAYOUTS),
    sweep(half, tile=[(64, 128, 32), (128, 64, 32), (64, 64, 64), (256, 128, 32)]),
    sweep(half, accumulator=[f32, f16], alignment=[(8, 8, 8), (4, 4, 8)]),
    replace(half, accumulator=f16, alignment=(2, 2, 2)),
    replace(half, tile=(64, 64, 64), stages=5),
    sweep(half, stages=[2, 4]),
    replace(half, stages=2, alignment=(1, 1, 1), layouts=NTT, tile=(64, 64, 32)),
    replace(half, output=f32, alignment=(8, 8, 4)),
    replace(half, accumulator=f16, compute=f32, tile=(64, 64, 32)),
    sweep(half, warps=[(4, 2, 1), (2, 4, 1)]),
    replace(half, tile=(64, 64, 64), warps=(2, 1, 2)),
    replace(half, instruction=(16, 8, 8), tile=(64, 64, 32)),
    sweep(bfloat, layouts=[TNT, NTN]),
    replace(bfloat, output=f32, alignment=(4, 2, 4), layouts=NNT, tile=(64, 64, 32)),
)

single_precision = Suite(
    sweep(single, layouts=[NNN, NNT]),
    replace(single, layouts=NTN, tile=(64, 128, 32)),
    replace(single, layouts=NTN, tile=(64, 64, 32), stages=4),
    replace(single, a=tf32, b=tf32, tile=(128, 64, 16)),
    replace(single, a=tf32, b=tf32, output=tf32, layouts=NTT, alignment=(1, 2, 1), tile=(64, 64, 16)),
    replace(three_tf32, layouts=NTN, tile=(128, 64, 16)),
    sweep(three_tf32, math=["fast_f16", "fast_bf16"]),
)

double_precision = Suite(
    replace(double, layouts=NNN, tile=(128, 128, 16)),
    replace(double, layouts=TTN, tile=(32, 32, 16), stages=5),
    double,
)

integers = Suite(
    int8,
    replace(int8, layouts=TNN, tile=(256, 128, 64)),
    replace(int8, layouts=TNN, output=s32, alignment=(16, 16, 4), tile=(64, 64, 64), stages=4),
    replace(int8, alignment=(4, 8, 4), tile=(64, 64, 128)),
    uint8,
    replace(uint8, output=s32, compute=None, alignment=(16, 16, 4)),
    int4,
    replace(int4, output=s4, alignment=(32, 32, 16), layouts=TNN, tile=(64, 128, 128)),
)

integers_to_floats = Suite(
    replace(int8, output=f32, alignment=(16, 16, 4), tile=(128, 64, 64)),
    replace(int8, output=bf16, alignment=(16, 16, 8), layouts=TNN, tile=(256, 32, 64), stream_k=True),
)

shallow_instructions = Suite(
    replace(single, a=tf32, b=tf32, tile=(64, 64, 16), instruction=(16, 8, 4)),
    replace(int8, output=f16, alignment=(16, 16, 8), tile=(64, 64, 64), instruction=(16, 8, 16)),
)

narrow_and_tall_tiles = Suite(
    replace(half, tile=(16, 128, 64)), replace(half, layouts=NTT, tile=(256, 32, 32))
)

mixed_inputs = Suite(
    sweep(replace(half, a=s8, alignment=(16, 8, 8), tile=(128, 128, 64)), layouts=[TNT, TNN]),
    sweep(replace(half, b=s8, alignment=(8, 16, 8), tile=(128, 128, 64)), layouts=[TNT, TNN]),
    replace(bfloat, a=u8, alignment=(16, 8, 8), tile=(64, 64, 64)),
)

complex_numbers = Suite(
    sweep(complex_single, conjugate=[(False, False), (True, False)]),
    replace(complex_single, layouts=NTN, conjugate=(False, True)),
    replace(complex_single, math="fast_f32", tile=(32, 32, 16), conjugate=(True, True)),
    sweep(complex_double, conjugate=[(False, False), (True, True)]),
    replace(complex_double, layouts=NTN, conjugate=(True, False)),
    replace(complex_double, math="gaussian", conjugate=(False, True)),
    replace(complex_single, opclass="simt", tile=(32, 32, 8), conjugate=(True, False)),
)

simt_shapes = [(NNN, (128, 128, 8)), (TNN, (64, 128, 8)), (NTN, (128, 64, 8)), (TTN, (64, 64, 8))]
simt_half = replace(simt, a=f16, b=f16, output=f16)
simt_double = replace(simt, a=f64, b=f64, output=f64, accumulator=f64)
simt_int8 = replace(simt, a=s8, b=s8, output=s8, accumulator=s32)

without_tensor_cores = Suite(
    [
        replace(kernel, layouts=layouts, tile=tile)
        for kernel in (simt_half, simt, simt_double)
        for layouts, tile in simt_shapes
    ],
    [replace(simt_int8, layouts=layouts, tile=tile) for layouts, tile in simt_shapes[:3]],
    replace(simt_int8, output=s32, layouts=TTN, tile=(64, 64, 8)),
    replace(simt_int8, output=s32, layouts=NNT),
    replace(simt_half, accumulator=f16, layouts=NNT),
    replace(simt, layouts=NNT),
    replace(simt_double, layouts=NNT),
    # The witness of a known issue.
    replace(simt, layouts=NNT, tile=(64, 64, 8), stages=3, warps=(1, 8, 1)),
)

scheduling = Suite(
    sweep(replace(half, tile=(64, 64, 32)), swizzle=[2, 4, 8]),
    replace(half, tile=(64, 64, 64), stages=5, stream_k=True),
    replace(single, layouts=TTN, stream_k=True),
    replace(double, layouts=NTT, tile=(128, 128, 16), stream_k=True),
    replace(int8, stream_k=True),
)

wide_warps = Suite(
    replace(half, tile=(64, 128, 32), warps=(2, 1, 1), alignment=(8, 8, 4)),
    # The witnesses of two known issues.
    replace(half, tile=(64, 128, 32), warps=(2, 1, 1)),
    replace(int8, tile=(32, 128, 64), warps=(1, 1, 1)),
)

activations = Suite(
    sweep(replace(half, tile=(64, 64, 32)), activation=Activation),
    sweep(replace(half, tile=(64, 64, 32), accumulator=f16), activation=["relu", "tanh"]),
    sweep(replace(single, tile=(64, 64, 16)), activation=["gelu", "silu"]),
    replace(int8, tile=(64, 64, 64), compute=f32, activation="relu"),
)
