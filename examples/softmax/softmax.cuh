// A softmax over each row, with a scale for each row. It is plain CUDA, and knows nothing of the harness.
#pragma once

#include <cuda_fp16.h>

namespace my {

constexpr int kThreads = 128, kWarps = kThreads / 32;

// Every thread gets the result.
template <typename Combine>
__device__ float across_block(float value, Combine combine) {
  __shared__ float of_warp[kWarps];
  for (int distance = 16; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kWarps; ++warp) value = combine(value, of_warp[warp]);
  return value;
}

// One block takes one row.
__global__ void softmax_rows(__half const* x, int ldx, float const* scales, __half* y, int columns) {
  int const row = blockIdx.x;
  float const scale = scales[row];
  auto logit = [&](int column) { return scale * __half2float(x[size_t(row) * ldx + column]); };

  float largest = logit(0);
  for (int column = threadIdx.x; column < columns; column += kThreads) largest = fmaxf(largest, logit(column));
  largest = across_block(largest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int column = threadIdx.x; column < columns; column += kThreads) sum += __expf(logit(column) - largest);
  sum = across_block(sum, [](float a, float b) { return a + b; });

  for (int column = threadIdx.x; column < columns; column += kThreads) {
    y[size_t(row) * columns + column] = __float2half(__expf(logit(column) - largest) / sum);
  }
}

// NVRTC takes no host code. With this guard it can still build the kernel above.
#ifndef __CUDACC_RTC__
inline cudaError_t softmax(__half const* x, int ldx, float const* scales, __half* y, int rows, int columns) {
  softmax_rows<<<rows, kThreads>>>(x, ldx, scales, y, columns);
  return cudaGetLastError();
}
#endif

}  // namespace my
