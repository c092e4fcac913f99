// An FP8 GEMM for Hopper, with a scale for each row and each column, and a bias:
//   D[i, j] = row[i] * column[j] * sum(A[i, :] * B[j, :]) + bias[j]
#pragma once

#include "cutlass/cutlass.h"
#include "cute/tensor.hpp"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"

namespace my {

namespace fusion = cutlass::epilogue::fusion;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using Fp8 = cutlass::float_e4m3_t;
using Bf16 = cutlass::bfloat16_t;
using Tile = cute::Shape<cute::_64, cute::_64, cute::_128>;
using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;

constexpr auto kNearest = cutlass::FloatRoundStyle::round_to_nearest;
using OfEachRow = fusion::Sm90ColBroadcast<0, Tile, float>;
template <typename Element>
using OfEachColumn = fusion::Sm90RowBroadcast<0, Tile, Element, float>;
using Scaled = fusion::Sm90EVT<fusion::Sm90Compute<cutlass::multiplies, float, float, kNearest>,
                               OfEachColumn<float>, fusion::Sm90AccFetch>;
using Tree = fusion::Sm90EVT<fusion::Sm90Compute<cutlass::homogeneous_multiply_add, Bf16, float, kNearest>,
                             OfEachRow, Scaled, OfEachColumn<Bf16>>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float,
    void, RowMajor, 8, Bf16, RowMajor, 8, cutlass::epilogue::TmaWarpSpecialized, Tree>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, Fp8, RowMajor, 16, Fp8, ColumnMajor, 16, float, Tile, Cluster,
    cutlass::gemm::collective::StageCount<4>, cutlass::gemm::KernelTmaWarpSpecializedPingpong>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;

#ifndef __CUDACC_RTC__
inline cutlass::Status scaled_mm(Fp8 const* a, Fp8 const* b, float const* row, float const* column, Bf16 const* bias,
                                 Bf16* d, int m, int n, int k, cudaStream_t stream) {
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;
  Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm, {m, n, k}, {a, {k, {}, 0}, b, {k, {}, 0}}};
  arguments.epilogue.thread = {{row}, {{column}, {}, {}}, {bias}, {}};
  arguments.epilogue.ptr_D = d;
  arguments.epilogue.dD = {n, {}, 0};
  cutlass::Status const status = Gemm::can_implement(arguments);
  return status == cutlass::Status::kSuccess ? Gemm().run(arguments, nullptr, stream) : status;
}
#endif

}  // namespace my
