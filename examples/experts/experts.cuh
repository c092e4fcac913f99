// A mixture-of-experts layer for Ampere. The tokens are sorted by expert, and only the device knows how many
// each expert has. A first kernel turns those counts into the arguments of CUTLASS's grouped GEMM, and a last
// one applies each token's weight from the router.
#pragma once

#include "cutlass/cutlass.h"
#include "cutlass/epilogue/thread/linear_combination.h"
#include "cutlass/gemm/kernel/default_gemm_grouped.h"
#ifndef __CUDACC_RTC__
#include "cutlass/gemm/device/gemm_grouped.h"
#endif

namespace my {

using Half = cutlass::half_t;
using cutlass::gemm::GemmCoord;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

constexpr int kMostExperts = 64;
constexpr auto kNone = cutlass::ComplexTransform::kNone;

using Grouped = cutlass::gemm::kernel::DefaultGemmGrouped<
    Half, RowMajor, kNone, 8, Half, ColumnMajor, kNone, 8, float, RowMajor, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, GemmShape<32, 64, 32>, GemmShape<32, 32, 32>, GemmShape<16, 8, 16>,
    cutlass::epilogue::thread::LinearCombination<float, 4>,
    cutlass::gemm::threadblock::GemmBatchedIdentityThreadblockSwizzle, 3>::GemmKernel;

struct Groups {
  GemmCoord shapes[kMostExperts];
  Half* x[kMostExperts];
  Half* weights[kMostExperts];
  float* sums[kMostExperts];
  int64_t k[kMostExperts], n[kMostExperts];
};

// One thread takes one expert.
__global__ void describe_groups(Groups* groups, int const* counts, Half* x, Half* weights, float* sums, int n, int k) {
  __shared__ int tokens_of[kMostExperts];
  int const expert = threadIdx.x;
  tokens_of[expert] = counts[expert];
  __syncthreads();
  size_t first = 0;
  for (int before = 0; before < expert; ++before) first += tokens_of[before];
  groups->shapes[expert] = {tokens_of[expert], n, k};
  groups->x[expert] = x + first * k;
  groups->weights[expert] = weights + size_t(expert) * n * k;
  groups->sums[expert] = sums + first * n;
  groups->k[expert] = k;
  groups->n[expert] = n;
}

// One block takes one token.
__global__ void apply_gates(Half* y, float const* sums, float const* gates, int n) {
  size_t const token = blockIdx.x;
  for (int column = threadIdx.x; column < n; column += blockDim.x) {
    y[token * n + column] = Half(gates[token] * sums[token * n + column]);
  }
}

#ifndef __CUDACC_RTC__
inline cutlass::Status experts(Half* x, Half* weights, int const* counts, float const* gates, Half* y,
                               int tokens, int experts, int n, int k) {
  using Gemm = cutlass::gemm::device::GemmGrouped<Grouped>;
  Groups* groups;
  float* sums;
  if (cudaMalloc(&groups, sizeof(Groups)) || cudaMalloc(&sums, sizeof(float) * tokens * n)) {
    return cutlass::Status::kErrorMemoryAllocation;
  }
  describe_groups<<<1, experts>>>(groups, counts, x, weights, sums, n, k);
  cutlass::Status const status = Gemm()({groups->shapes, experts, Gemm::sufficient(), {1, 0}, groups->x, groups->weights,
                                         groups->sums, groups->sums, groups->k, groups->k, groups->n, groups->n}, nullptr);
  apply_gates<<<tokens, 64>>>(y, sums, gates, n);
  cudaFree(groups);
  cudaFree(sums);
  return status;
}
#endif

}  // namespace my
