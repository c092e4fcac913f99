// Small kernels with the launch functions that users write, for tests/test_launch_functions.py.
#pragma once

#include <cuda_fp16.h>

namespace my {
namespace {

template <typename T>
__global__ void normalise(T const* x, T* y, int ld, float* mean, float epsilon, int n) {
  T const* row = x + blockIdx.x * ld;
  float sum = 0, squares = 0;
  for (int at = 0; at < n; ++at) sum += row[at], squares += row[at] * row[at];
  float const centre = sum / n, scale = rsqrtf(squares / n - centre * centre + epsilon);
  for (int at = threadIdx.x; at < n; at += blockDim.x) y[blockIdx.x * ld + at] = (row[at] - centre) * scale;
  if (threadIdx.x == 0) mean[blockIdx.x] = centre;
}

}  // namespace

static __global__ void scale(float* to, float const* from, float factor, int n) {
  int const at = blockIdx.x * 32 + threadIdx.x;
#if defined(WRONG_UNDER_NVRTC) && defined(__CUDACC_RTC__)
  factor += 1;
#endif
  if (at < n) to[at] = factor * from[at];
}

extern "C" __global__ void accumulate(float* to, float const* from, int n) {
  int const at = blockIdx.x * 32 + threadIdx.x;
  if (at < n) to[at] += from[at];
}

// The weights are packed in pairs of rows, with each pair's elements side by side.
__global__ void dequantise(unsigned char const* packed, float const* scales, long long const* rows, float* d, int k) {
  long long const row = rows[blockIdx.x];
  for (int at = threadIdx.x; at < k; at += blockDim.x) {
    int const code = packed[row / 2 * k + at] >> 4 * (row % 2) & 15;
    d[blockIdx.x * k + at] = ((code ^ 8) - 8) * scales[row * ((k + GROUP - 1) / GROUP) + at / GROUP];
  }
}

__global__ void arc(float const* x, float* y) { y[blockIdx.x] = acosf(x[blockIdx.x] / 16); }

__global__ void curve(float const* x, float* y) {
  float const v = x[blockIdx.x], size = fabsf(v) + 0.0625f;
  float const each[] = {expf(v),     exp2f(v),     expm1f(v),    sinhf(v),    logf(size),  log2f(size),
                        log10f(size), log1pf(size), sqrtf(size),  cbrtf(v),    atanf(v),    sinf(16 * v),
                        cosf(16 * v), erff(v),      erfcf(v),     normcdff(v), 1 / (1 + expf(-v)), powf(size, 0.3f)};
  for (int at = 0; at < 18; ++at) y[blockIdx.x * 18 + at] = each[at];
}

__global__ void quarter(float const* x, float* y) { y[blockIdx.x] = x[blockIdx.x] * 1e-38f / 4 * 1e38f; }

__global__ void sum_in_half(__half const* x, float* y, int n) {
  __half sum = 0;
  for (int at = 0; at < n; ++at) sum += x[at];
  *y = sum;
}

#ifndef __CUDACC_RTC__
template <typename T>
void layer_norm(T const* x, int ld, float epsilon, T* y, float* mean, int m, int n, cudaStream_t stream) {
  normalise<<<m, 32, 0, stream>>>(x, y, ld, mean, epsilon, n);
}

// It keeps its workspace from one call to the next.
inline cudaError_t axpy(int n, float alpha, float const* x, float* y) {
  static float* scaled = nullptr;
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  if (!scaled) cudaMalloc(&scaled, n * sizeof(float));
  scale<<<(n + 31) / 32, device.warpSize>>>(scaled, x, alpha, n);
  accumulate<<<(n + 31) / 32, 32>>>(y, scaled, n);
  return cudaGetLastError();
}

inline void look_up(void const* weights, float const* scales, long long const* rows, float* d, void* scratch, int m,
                    int pairs, int k) {
  cudaMemcpyAsync(scratch, weights, pairs * k, cudaMemcpyDeviceToDevice);
  dequantise<<<m, 32>>>(static_cast<unsigned char*>(scratch), scales, rows, d, k);
}

inline void twice(float const* x, float* y, int n) { scale<<<(n + 31) / 32, 32>>>(y, x, 2, n); }
inline void arcs(float const* x, float* y, int n) { arc<<<n, 1>>>(x, y); }
inline void curves(float const* x, float* y, int n) { curve<<<n, 1>>>(x, y); }
inline void through_subnormals(float const* x, float* y, int n) { quarter<<<n, 1>>>(x, y); }
inline void first_of_two(float const* x, float* y, int*, int n) { twice(x, y, n); }
inline void ignores_one(float const* x, float const*, float* y, int n) { twice(x, y, n); }
inline void total(__half const* x, float* y, int n) { sum_in_half<<<1, 1>>>(x, y, n); }
inline void nothing(float const*, float*, int) {}
inline cudaError_t declines(float const* x, float* y, int n) { return n > 40 ? cudaErrorInvalidValue : (twice(x, y, n), cudaSuccess); }
inline int counts(float const*, float*, int) { return 0; }
#endif

}  // namespace my
