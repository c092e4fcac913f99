// CUTLASS's host code runs on the real CUDA runtime. These few of its calls take a detour, so that the problem
// is the one that the harness saw.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime.h>

namespace reproducer {
cudaError_t needed(cudaError_t status);
cudaError_t attribute(int* value, cudaDeviceAttr which, int device);
cudaError_t fill(void* address, int byte, size_t bytes, cudaStream_t = nullptr);
CUresult fill_words(CUdeviceptr address, unsigned value, int value_bytes, size_t count);
void* allocate(char const* name, std::int64_t bytes);
template <typename... Arguments>
CUresult encode(char const* function, CUtensorMap* descriptor, Arguments... arguments);
}  // namespace reproducer

// A GPU that refuses a kernel its shared memory cannot run it, which is no fault.
#define cudaFuncSetAttribute(...) reproducer::needed(cudaFuncSetAttribute(__VA_ARGS__))
// The harness may have had fewer multiprocessors.
#define cudaDeviceGetAttribute(...) reproducer::attribute(__VA_ARGS__)
// A second launch may have to make do with the workspace that the first left.
#define cudaMemset(...) reproducer::fill(__VA_ARGS__)
#define cudaMemsetAsync(...) reproducer::fill(__VA_ARGS__)
#define cuMemsetD8Async(address, value, count, stream) reproducer::fill_words(address, value, 1, count)
#define cuMemsetD16Async(address, value, count, stream) reproducer::fill_words(address, value, 2, count)
#define cuMemsetD32Async(address, value, count, stream) reproducer::fill_words(address, value, 4, count)
// Memory has guards.
#define cudaMalloc(address, bytes) (*(void**)(address) = reproducer::allocate("allocation", bytes), cudaSuccess)
#define cudaMallocAsync(address, bytes, stream) cudaMalloc(address, bytes)
#define cudaFree(address) cudaSuccess
#define cudaFreeAsync(address, stream) cudaSuccess
// The build needs no driver.
#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL
#define cuTensorMapEncodeTiled(...) reproducer::encode("cuTensorMapEncodeTiled", __VA_ARGS__)
#define cuTensorMapEncodeIm2col(...) reproducer::encode("cuTensorMapEncodeIm2col", __VA_ARGS__)
#define cuDriverGetVersion(version) CUresult(cudaDriverGetVersion(version))
#define cuGetErrorString(error, text) CUDA_ERROR_INVALID_VALUE
