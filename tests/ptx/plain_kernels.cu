// Kernels as people write them by hand. Each takes the two parameters of snippet.ptx.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

#include <cassert>
#include <cstdio>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/barrier>

namespace cg = cooperative_groups;

template <class T> struct Pointers { const T* in; T* out; };
struct alignas(64) Unused { char bytes[128]; };

#define KERNEL(name, T) extern "C" __global__ void name(Pointers<T> p, Unused)
#define ME (blockIdx.x * blockDim.x + threadIdx.x)
constexpr int kThreads = 64;

__device__ __noinline__ float block_sum(float value) {
  __shared__ float of_warp[kThreads / 32];
  for (int step = warpSize / 2; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return of_warp[0] + of_warp[1];
}

KERNEL(softmax, float) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float largest, total;
  float x = p.in[ME], found = Reduce(storage).Reduce(x, [](float a, float b) { return fmaxf(a, b); });
  if (threadIdx.x == 0) largest = found, total = 0;
  __syncthreads();
  float weight = expf(x - largest);
  atomicAdd(&total, weight);
  __syncthreads();
  p.out[ME] = weight / total;
}

KERNEL(layer_norm, float) {
  float centred = p.in[ME] - block_sum(p.in[ME]) / kThreads;
  p.out[ME] = centred * rsqrtf(block_sum(centred * centred) / kThreads);
}

KERNEL(gelu, float) { p.out[ME] = p.in[ME] * (1 + erff(p.in[ME] * 0.70710678f)) / 2; }
KERNEL(power, float) { p.out[ME] = powf(fabsf(p.in[ME]), 1.5f) + tanhf(p.in[ME]); }
KERNEL(rotate, float) { p.out[ME] = sinf(p.in[ME]) + 2 * cosf(p.in[ME]); }
KERNEL(in_double, double) { p.out[ME] = sin(p.in[ME]) + log(pow(fabs(p.in[ME]), 0.3)) + round(p.in[ME]) / p.in[ME]; }

KERNEL(in_half, float) {
  half2 x = __float2half2_rn(p.in[ME]), zero = __float2half2_rn(0);
  p.out[ME] = __high2float(__hfma2_relu(x, x, x)) + __hbgt2(x, zero);
}

KERNEL(divide_128_bits, unsigned long long) {
  unsigned __int128 a = p.in[ME], b = p.in[ME ^ 1];
  p.out[ME] = (a << 64 | b) / (b << ME % 40 | 1);
}

KERNEL(scan, int) {
  using Scan = cub::BlockScan<int, kThreads>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(p.in[ME], p.out[ME]);
}

KERNEL(tile_of_two_warps, int) {
  auto tile = cg::tiled_partition<kThreads>(cg::this_thread_block());
  p.out[ME] = cg::reduce(tile, p.in[ME], cg::plus<int>());
}

KERNEL(copy_with_a_barrier, int) {
  __shared__ int staged[kThreads];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, kThreads);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), staged, p.in + blockIdx.x * kThreads, sizeof(staged), barrier);
  barrier.arrive_and_wait();
  p.out[ME] = staged[threadIdx.x ^ 33];
}

__device__ unsigned finished;

KERNEL(last_block_adds_up, int) {
  p.out[ME] = p.in[ME];
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(threadIdx.x == 0 && atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1)) {
    volatile int* out = p.out;
    out[threadIdx.x] = out[threadIdx.x] + out[threadIdx.x + kThreads];
  }
}

struct Tally { int sum; char digits[3]; double weight; };

__device__ __noinline__ Tally count(Tally tally, int* calls, int value) {
  if (value % 2) return tally;
  ++*calls;
  tally.sum += tally.digits[value % 3] * tally.weight;
  return tally;
}

__constant__ int kBonus[] = {-5, 7};

KERNEL(pass_a_struct, int) {
  int calls = 0, value = p.in[ME];
  assert(value >= 0);
  if (value == 1000) printf("%d; {%s}\n", value, "rare");
  Tally tally = count(count({value, {1, 2, 3}, 2.0}, &calls, value), &calls, 4);
  p.out[ME] = tally.sum + 100 * calls + kBonus[value % 2];
}
