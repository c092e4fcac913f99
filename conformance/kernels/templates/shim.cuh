// The interface of every family's host shim. CUTLASS's own host code runs, and each CUDA call that it
// would make is handed to the harness instead. See conformance/execution/shim.py for the other side.
#include <cstdint>
#include <cuda.h>
#include <cuda_runtime.h>

namespace conformance {

struct Harness {
  std::int64_t (*integer)(char const* name);
  double (*real)(char const* name);
  void* (*buffer)(char const* name);
  void* (*allocate)(char const* name, std::int64_t bytes);
  int (*occupancy)(char const* entry, int threads, int shared_bytes);
  void (*fill)(void* address, int byte, std::int64_t bytes);
  // `modes` holds the data type, the interleaving, the swizzle, the L2 promotion and the fill.
  void (*tensor_map)(void* descriptor, void* address, int rank, cuuint64_t const* extents,
                     cuuint64_t const* strides, cuuint32_t const* box, cuuint32_t const* steps,
                     int const* modes);
  // `shape` holds the grid's three extents, then the block's, then the cluster's.
  void (*launch)(char const* entry, void const* params, int params_bytes, unsigned const* shape,
                 int shared_bytes);
};

// Several threads may plan at once.
static thread_local Harness const* harness;

static cudaError_t record_fill(void* address, int byte, size_t bytes, cudaStream_t = nullptr) {
  harness->fill(address, byte, bytes);
  return cudaSuccess;
}

// The harness reports an error itself, where CUTLASS would abort.
static CUresult encode_tensor_map(CUtensorMap* descriptor, int type, int rank, void* address,
                                  cuuint64_t const* extents, cuuint64_t const* strides, cuuint32_t const* box,
                                  cuuint32_t const* steps, int interleave, int swizzle, int promotion, int fill) {
  int const modes[] = {type, interleave, swizzle, promotion, fill};
  harness->tensor_map(descriptor, address, rank, extents, strides, box, steps, modes);
  return CUDA_SUCCESS;
}

template <typename Status>
Status driver_version(int* version) {
  *version = harness->integer("driver_version");
  return Status(0);
}

}  // namespace conformance

// CudaHostAdapter covers launches and occupancy. The device layer and CuTe make these calls directly.
#include <cudaTypedefs.h>
#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL
#define cuTensorMapEncodeTiled conformance::encode_tensor_map
#define cuDriverGetVersion conformance::driver_version<CUresult>
#define cudaDriverGetVersion conformance::driver_version<cudaError_t>
#define cudaMemsetAsync conformance::record_fill
#define cudaGetLastError() cudaSuccess
#define CUTLASS_ENABLE_CUDA_HOST_ADAPTER true

#include "cutlass/cutlass.h"
#include "cutlass/complex.h"
#include "cutlass/cuda_host_adapter.hpp"

// A plan function returns null, or the reason for which CUTLASS refused the problem.
#define CONFORMANCE_PLAN(symbol) \
  extern "C" __attribute__((visibility("default"))) char const* symbol##_plan( \
      conformance::Harness const* harness)

#define CONFORMANCE_TRY(call) \
  if (cutlass::Status status = (call); status != cutlass::Status::kSuccess) \
    return cutlass::cutlassGetStatusString(status)

namespace conformance {

class Recorder : public cutlass::CudaHostAdapter {
  using Status = cutlass::Status;
  char const* entry_;
  int params_bytes_;

 public:
  Recorder(char const* entry, int params_bytes) : entry_(entry), params_bytes_(params_bytes) {}

  Status query_occupancy(int32_t* multiprocessors, int32_t* occupancy, int32_t, int32_t threads,
                         int32_t shared_bytes) const override {
    *multiprocessors = harness->integer("multiprocessors");
    *occupancy = harness->occupancy(entry_, threads, shared_bytes);
    return Status::kSuccess;
  }

  Status launch(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream, void** params,
                int32_t index) const override {
    return launch(grid, dim3(1, 1, 1), block, shared_bytes, stream, params, index);
  }

  Status launch(dim3 grid, dim3 cluster, dim3 block, size_t shared_bytes, cudaStream_t, void** params,
                int32_t) const override {
    unsigned const shape[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z, cluster.x, cluster.y, cluster.z};
    harness->launch(entry_, params[0], params_bytes_, shape, shared_bytes);
    return Status::kSuccess;
  }

  // No `override` from here on: older CUTLASS lacks some of these. Only a dynamic cluster has a fallback.
  Status launch(dim3 grid, dim3 cluster, dim3 fallback, dim3 block, size_t shared_bytes, cudaStream_t stream,
                void** params, int32_t index) const {
    if (fallback.x) return Status::kErrorNotSupported;
    return launch(grid, cluster, block, shared_bytes, stream, params, index);
  }

#ifdef CUDA_HOST_ADAPTER_TENSORMAP_ENABLED
  CUresult tensorMapEncodeIm2col(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*, cuuint64_t const*,
                                 cuuint64_t const*, int const*, int const*, cuuint32_t, cuuint32_t,
                                 cuuint32_t const*, CUtensorMapInterleave, CUtensorMapSwizzle,
                                 CUtensorMapL2promotion, CUtensorMapFloatOOBfill) const {
    return CUDA_ERROR_NOT_SUPPORTED;
  }

  CUresult tensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*, cuuint64_t const*,
                                cuuint64_t const*, cuuint32_t const*, cuuint32_t const*,
                                CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) const {
    return CUDA_ERROR_NOT_SUPPORTED;
  }

  CUresult tensorMapReplaceAddress(CUtensorMap*, void*) const { return CUDA_ERROR_NOT_SUPPORTED; }
#endif

  Status memsetDeviceImpl(void* address, void const* value, size_t value_bytes, size_t count,
                          cudaStream_t) const {
    if (value_bytes != 1) return Status::kErrorNotSupported;
    harness->fill(address, *static_cast<unsigned char const*>(value), count);
    return Status::kSuccess;
  }
};

template <typename T>
T scalar(char const* real, char const* imaginary) {
  if constexpr (cutlass::is_complex<T>::value) {
    return T(harness->real(real), harness->real(imaginary));
  } else {
    return T(harness->real(real));
  }
}

template <typename OutputOp>
auto requested_scalars() {
  using Compute = typename OutputOp::ElementCompute;
  return typename OutputOp::Params(scalar<Compute>("alpha", "alpha_imaginary"),
                                   scalar<Compute>("beta", "beta_imaginary"));
}

// For a kernel that has no device layer in CUTLASS.
template <typename Kernel>
char const* plan_launch(char const* entry, dim3 grid, typename Kernel::Params params) {
  void* arguments[] = {&params};
  size_t const shared_bytes = sizeof(typename Kernel::SharedStorage);
  CONFORMANCE_TRY(Recorder(entry, sizeof params).launch(grid, Kernel::kThreads, shared_bytes, nullptr, arguments, 0));
  return nullptr;
}

}  // namespace conformance
