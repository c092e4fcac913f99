// Stands in for one of CUTLASS's headers. A comment at the end of a line says how a trace must judge it.
#pragma once  // INSTANTIATED

#define SCALING_TWICE(value) (2 * (value))  // EXECUTED
#define SCALING_THRICE(value) (3 * (value))  // UNUSED

namespace scaling {

template <int kBytes>
struct Threads {
  static constexpr int kCount = 32;  // UNUSED
};

template <>
struct Threads<4> {
  static constexpr int kCount = 64;  // INSTANTIATED
};

template <typename Element, bool kIsWide = (sizeof(Element) > 4)>
struct Arithmetic {  // INSTANTIATED
  using Type = float;  // INSTANTIATED
};

template <typename Element>
struct Arithmetic<Element, true> {  // UNUSED
  using Type = double;  // UNUSED
};

template <int kThreads>
constexpr __host__ __device__ int first_of_block(int block) {
  return block * kThreads;  // EXECUTED
}

template <int kValue>
constexpr __host__ __device__ int halved() {
  return kValue / 2;  // INSTANTIATED
}

template <typename Element>
__device__ Element never_called(Element value) {
  return value + 1;  // UNUSED
}

template <typename Element, bool kNegates>
__global__ void twice(Element const* x, Element* y, int count) {
  constexpr int kThreads = Threads<sizeof(Element)>::kCount;  // FOLDED
  constexpr int kHalf = halved<kThreads>();
  int const index = first_of_block<2 * kHalf>(blockIdx.x) + threadIdx.x;
  if (count == 987654321) {
    y[threadIdx.x] = 7;  // NEVER_RAN
  }
  if (index >= count) return;
  typename Arithmetic<Element>::Type value = x[index];  // EXECUTED
  if (kNegates) {
    value = -value;  // UNUSED
  }
  if (kNegates)
    value = value * value;  // UNUSED
  if constexpr (kNegates) {
    using Unwanted = Element;  // UNUSED
  } else {
    using Wanted = Element;  // FOLDED
  }
#if __CUDA_ARCH__ > 9000  // UNUSED
  value += 1;  // UNUSED
#endif
  y[index] = SCALING_TWICE(value);  // EXECUTED
}

#ifndef __CUDACC_RTC__
inline cudaError_t launch(float const* x, float* y, int count) {
  if (count < 0) {
    return cudaErrorInvalidValue;  // NEVER_RAN
  }
  int const threads = Threads<4>::kCount;
  int blocks = (count + threads - 1) / threads;  // EXECUTED
  blocks += 0;
  twice<float, false><<<blocks, threads>>>(x, y, count);
  return cudaGetLastError();
}
#endif

}  // namespace scaling
