// Stands in for the CUDA runtime and driver, to which a shim is not linked. Host code runs unedited, and each
// call that it makes is handed to the harness. A call that is missing here fails the link, by its name.
#include <cuda.h>
#include <cuda_runtime.h>

namespace conformance {
void name_registered_kernels();
}

#ifndef __CUDA_ARCH__
#include <cstring>
#include <string>
#include <vector>

namespace conformance {

static std::vector<std::pair<char const*, void const*>>& registered_kernels() {
  static std::vector<std::pair<char const*, void const*>> kernels;
  return kernels;
}

void name_registered_kernels() {
  for (auto const& [name, function] : registered_kernels()) harness->registered(name, function);
}

// What stands between <<< and >>>. A launch's arguments may themselves launch, so these form a stack.
// It is no vector, because a thread's destructor would keep the library from being unloaded.
static thread_local struct {
  unsigned grid[3], block[3];
  size_t shared_bytes;
  cudaStream_t stream;
} configurations[64];
static thread_local int configuration_count;

static cudaError_t lack(std::string const& what) {
  harness->lacks(what.c_str());
  return cudaErrorNotSupported;
}

static CUresult fill(CUdeviceptr address, unsigned value, int value_bytes, size_t count) {
  harness->fill(reinterpret_cast<void*>(address), value, value_bytes, count);
  return CUDA_SUCCESS;
}

}  // namespace conformance

extern "C" {

// Launches.

cudaError_t cudaLaunchKernelExC(cudaLaunchConfig_t const* config, void const* function, void** parameters) {
  dim3 cluster;
  for (unsigned index = 0; index < config->numAttrs; ++index) {
    cudaLaunchAttribute const& given = config->attrs[index];
    if (given.id == cudaLaunchAttributeClusterDimension) {
      cluster = dim3(given.val.clusterDim.x, given.val.clusterDim.y, given.val.clusterDim.z);
    } else if (given.id != cudaLaunchAttributeIgnore && given.id != cudaLaunchAttributeProgrammaticStreamSerialization &&
               given.id != cudaLaunchAttributePreferredClusterDimension) {
      // The second lets two launches overlap, and the third lets clusters be larger. A GPU need do neither.
      return conformance::lack("a launch with the cudaLaunchAttributeID " + std::to_string(given.id));
    }
  }
  conformance::harness->launch(function, parameters, &config->gridDim.x, &config->blockDim.x, &cluster.x,
                               config->dynamicSmemBytes);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(void const* function, dim3 grid, dim3 block, void** parameters, size_t shared_bytes,
                             cudaStream_t stream) {
  cudaLaunchConfig_t const config{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&config, function, parameters);
}

cudaError_t cudaFuncSetAttribute(void const* function, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    conformance::harness->allow_shared_bytes(function, value);
  } else if (attribute != cudaFuncAttributePreferredSharedMemoryCarveout &&
             attribute != cudaFuncAttributeNonPortableClusterSizeAllowed) {
    // The first is only a hint, and the executor always grants the second.
    return conformance::lack("cudaFuncSetAttribute for the cudaFuncAttribute " + std::to_string(attribute));
  }
  return cudaSuccess;
}

// What nvcc makes of <<<>>> and of a __global__ function. A kernel's handle here is its host function.

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, CUstream_st* stream) {
  conformance::configurations[conformance::configuration_count++] = {
      {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  auto const& config = conformance::configurations[--conformance::configuration_count];
  *grid = dim3(config.grid[0], config.grid[1], config.grid[2]);
  *block = dim3(config.block[0], config.block[1], config.block[2]);
  *shared_bytes = config.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = config.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, void const* function) {
  *handle = (cudaKernel_t)function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t handle, dim3 grid, dim3 block, void** parameters, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel((void const*)handle, grid, block, parameters, shared_bytes, stream);
}

// The shim's own device code is never loaded: the binary under test is.

void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterFunction(void**, char const* function, char*, char const* name, int, uint3*, uint3*, dim3*, dim3*, int*) {
  conformance::registered_kernels().emplace_back(name, function);
}
void __cudaRegisterVar(void**, char*, char*, char const*, int, size_t, int, int) {}
char __cudaInitModule(void**) { return 0; }

// Memory. It lives to the end of the problem, so that its guards can be checked.

cudaError_t cudaMalloc(void** address, size_t bytes) {
  *address = conformance::harness->allocate("allocation", bytes);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t) { return cudaMalloc(address, bytes); }
cudaError_t cudaFree(void*) { return cudaSuccess; }
cudaError_t cudaFreeAsync(void*, cudaStream_t) { return cudaSuccess; }

cudaError_t cudaMemset(void* address, int byte, size_t bytes) {
  conformance::harness->fill(address, byte & 0xFF, 1, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* address, int byte, size_t bytes, cudaStream_t) {
  return cudaMemset(address, byte, bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream) {
  return conformance::fill(address, value, 1, count);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count, CUstream) {
  return conformance::fill(address, value, 2, count);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream) {
  return conformance::fill(address, value, 4, count);
}

cudaError_t cudaMemcpy(void* destination, void const* source, size_t bytes, cudaMemcpyKind direction) {
  conformance::harness->copy(destination, source, bytes, direction);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* destination, void const* source, size_t bytes, cudaMemcpyKind direction, cudaStream_t) {
  return cudaMemcpy(destination, source, bytes, direction);
}

// Questions about the device.

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = conformance::harness->ordinal();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = conformance::harness->attribute(attribute);
  return cudaSuccess;
}

// The fields that launch code goes by. The others are 0.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  auto const attribute = conformance::harness->attribute;
  *properties = {};
  properties->major = attribute(cudaDevAttrComputeCapabilityMajor);
  properties->minor = attribute(cudaDevAttrComputeCapabilityMinor);
  properties->multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  properties->warpSize = attribute(cudaDevAttrWarpSize);
  properties->maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  properties->maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  properties->sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  properties->sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  properties->sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  properties->regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock);
  properties->l2CacheSize = attribute(cudaDevAttrL2CacheSize);
  for (int axis = 0; axis < 3; ++axis) {
    properties->maxThreadsDim[axis] = attribute(cudaDevAttrMaxBlockDimX + axis);
    properties->maxGridSize[axis] = attribute(cudaDevAttrMaxGridDimX + axis);
  }
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }

// CUB asks this for the architecture that it was built for.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void const*) {
  auto const attribute = conformance::harness->attribute;
  *attributes = {};
  attributes->maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  attributes->ptxVersion = attributes->binaryVersion =
      10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  return cudaSuccess;
}

// Too few only costs time, and too many could leave a cluster waiting for one that cannot start.
cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, void const*, cudaLaunchConfig_t const* config) {
  int blocks = 1;
  for (unsigned index = 0; index < config->numAttrs; ++index) {
    auto const& cluster = config->attrs[index].val.clusterDim;
    if (config->attrs[index].id == cudaLaunchAttributeClusterDimension) blocks = cluster.x * cluster.y * cluster.z;
  }
  int const room = conformance::harness->attribute(cudaDevAttrMultiProcessorCount) / 2;
  *clusters = room > blocks ? room / blocks : 1;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void const* function, int threads,
                                                          size_t shared_bytes) {
  *blocks = conformance::harness->occupancy(function, threads, shared_bytes);
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, void const* function, int threads,
                                                                   size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = conformance::harness->driver_version();
  return cudaSuccess;
}

CUresult cuDriverGetVersion(int* version) { return CUresult(cudaDriverGetVersion(version)); }

// Descriptors for TMA. The harness reports an error itself, where CuTe would abort.

CUresult cuTensorMapEncodeTiled(CUtensorMap* descriptor, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                cuuint64_t const* extents, cuuint64_t const* strides, cuuint32_t const* box,
                                cuuint32_t const* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  int const modes[] = {type, interleave, swizzle, promotion, fill};
  conformance::harness->tiled_map(descriptor, address, rank, extents, strides, steps, modes, box);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* descriptor, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 cuuint64_t const* extents, cuuint64_t const* strides, int const* lower_corner,
                                 int const* upper_corner, cuuint32_t channels, cuuint32_t pixels,
                                 cuuint32_t const* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  int const modes[] = {type, interleave, swizzle, promotion, fill};
  conformance::harness->im2col_map(descriptor, address, rank, extents, strides, steps, modes, lower_corner,
                                   upper_corner, channels, pixels);
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(char const* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* status) {
  *function = !std::strcmp(name, "cuTensorMapEncodeTiled")    ? (void*)cuTensorMapEncodeTiled
              : !std::strcmp(name, "cuTensorMapEncodeIm2col") ? (void*)cuTensorMapEncodeIm2col
              : !std::strcmp(name, "cuDriverGetVersion")      ? (void*)cuDriverGetVersion
                                                              : nullptr;
  if (status) *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return *function ? cudaSuccess : conformance::lack(name);
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(char const* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
#endif

// Nothing has run yet, so nothing has failed and there is nothing to wait for. The steps run in their order.

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = nullptr, cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return *event = nullptr, cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
char const* cudaGetErrorName(cudaError_t error) { return error ? "cudaErrorNotSupported" : "cudaSuccess"; }
char const* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }
CUresult cuGetErrorString(CUresult, char const**) { return CUDA_ERROR_INVALID_VALUE; }

}  // extern "C"
#endif
