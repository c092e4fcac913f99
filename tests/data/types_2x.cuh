// One type of each kind in the 2.x API, for tests/test_user_types.py.
#pragma once

#include "cutlass/conv/device/implicit_gemm_convolution.h"
#include "cutlass/conv/kernel/default_conv3d_fprop.h"
#include "cutlass/epilogue/thread/linear_combination_gelu.h"
#include "cutlass/epilogue/thread/linear_combination_leaky_relu.h"
#include "cutlass/gemm/device/gemm.h"
#include "cutlass/gemm/device/gemm_array.h"
#include "cutlass/gemm/device/gemm_batched.h"
#include "cutlass/gemm/device/gemm_grouped.h"
#include "cutlass/gemm/device/gemm_sparse.h"
#include "cutlass/gemm/device/gemm_universal.h"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/device/gemm_with_k_reduction.h"
#include "cutlass/gemm/kernel/default_gemm_grouped.h"

namespace my {

namespace device = cutlass::gemm::device;
namespace thread = cutlass::epilogue::thread;
using Half = cutlass::half_t;
using T = cutlass::layout::RowMajor;
using N = cutlass::layout::ColumnMajor;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm80;
using cutlass::gemm::GemmShape;
using Linear = thread::LinearCombination<Half, 8, float, float>;
using InOrder = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>;
using ByBatch = cutlass::gemm::threadblock::GemmBatchedIdentityThreadblockSwizzle;
constexpr auto kNone = cutlass::ComplexTransform::kNone;

#define SHAPES OpClassTensorOp, Sm80, GemmShape<TILE, 64, 32>, GemmShape<32, 32, 32>, GemmShape<16, 8, 16>

template <typename Op, typename D = T, bool kSplits = false>
using Classic = device::Gemm<Half, T, Half, N, Half, D, float, SHAPES, Op, InOrder, 3, 8, 4, kSplits>;

using Batched = device::GemmBatched<Half, T, Half, N, Half, T, float, SHAPES, Linear, ByBatch, 3>;
using Array = device::GemmArray<Half, N, Half, N, Half, T, float, SHAPES, Linear, ByBatch, 3>;
using Gathering = device::GemmUniversal<Half, T, Half, N, Half, N, float, SHAPES, Linear, InOrder, 3, 8, 8,
                                        cutlass::arch::OpMultiplyAdd, kNone, kNone, true>;
using Permuting = device::GemmUniversal<Half, T, Half, N, Half, T, float, SHAPES, Linear, InOrder, 3, 8, 8,
                                        cutlass::arch::OpMultiplyAdd, kNone, kNone, false, false, false,
                                        cutlass::layout::Tensor4DPermute0213RowMajor<8, 4>>;
using Grouped = device::GemmGrouped<cutlass::gemm::kernel::DefaultGemmGrouped<
    Half, T, kNone, 8, Half, N, kNone, 4, Half, N, float, SHAPES, Linear, ByBatch, 3>::GemmKernel>;
using Sparse = device::SparseGemm<Half, T, Half, N, Half, T, float, OpClassTensorOp, Sm80, GemmShape<64, 64, 64>,
                                  GemmShape<32, 32, 64>, GemmShape<16, 8, 32>, Linear, InOrder, 3>;
using SummingK = device::GemmWithKReduction<Half, N, Half, T, Half, N, float, OpClassTensorOp, true, Sm80,
                                            GemmShape<64, 64, 32>, GemmShape<32, 32, 32>, GemmShape<16, 8, 16>, Linear, InOrder, 3>;

// As CUTLASS's profiler declares its kernels.
struct Named : cutlass::gemm::kernel::DefaultGemmUniversal<
                   float, T, kNone, 4, float, N, kNone, 2, float, T, float, OpClassTensorOp, Sm80, GemmShape<64, 64, 16>,
                   GemmShape<32, 32, 16>, GemmShape<16, 8, 8>, thread::LinearCombination<float, 4>, InOrder, 3,
                   cutlass::arch::OpMultiplyAddFastBF16>::GemmKernel {};

using Volume = cutlass::layout::TensorNDHWC;
using Conv = cutlass::conv::device::ImplicitGemmConvolution<cutlass::conv::kernel::DefaultConv3dFprop<
    Half, Volume, Half, Volume, Half, Volume, float, SHAPES, Linear, InOrder, 3, cutlass::arch::OpMultiplyAdd>::Kernel>;

template <typename Element>
struct Broken : device::Gemm<Element, T, Element, N, Element, T, int, SHAPES> {};

}  // namespace my
