// Two GEMMs of an application, which knows nothing of the harness.
#pragma once

#include "cutlass/epilogue/thread/linear_combination.h"
#include "cutlass/epilogue/thread/linear_combination_generic.h"
#include "cutlass/gemm/device/gemm_universal.h"
#include "relu6.cuh"

namespace my {

using Half = cutlass::half_t;
using cutlass::gemm::GemmShape;

template <typename Epilogue>
using GemmWith = cutlass::gemm::device::GemmUniversal<
    Half, cutlass::layout::RowMajor, Half, cutlass::layout::ColumnMajor, Half, cutlass::layout::RowMajor, float,
    cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, GemmShape<64, 64, 32>, GemmShape<32, 32, 32>,
    GemmShape<16, 8, 16>, Epilogue, cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<2>, 3, 8, 4>;

using Linear = GemmWith<cutlass::epilogue::thread::LinearCombination<Half, 8, float, float>>;
using Clamped = GemmWith<cutlass::epilogue::thread::LinearCombinationGeneric<Relu6, Half, 8, float, float>>;

}  // namespace my
