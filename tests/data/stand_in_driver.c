// A libcuda.so.1 for machines that no test can have. Its memory is the host's, and its launches do nothing.
// Variables that start with STAND_IN_ say what kind of machine it is.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kSuccess = 0, kOutOfMemory = 2, kUnavailable = 46, kInvalidImage = 200 };
enum { kMultiprocessors = 16, kComputeMode = 20, kMajor = 75, kMinor = 76, kSharedBytes = 97 };

static long setting(char const* name, long usual) {
  char const* text = getenv(name);
  return text ? atol(text) : usual;
}

int cuGetProcAddress_v2(char const* name, void** function, int version, uint64_t flags, int* status) {
  Dl_info own;
  dladdr((void*)setting, &own);
  *function = dlsym(dlopen(own.dli_fname, RTLD_NOW), name);
  return kSuccess;
}

int cuInit(unsigned flags) { return kSuccess; }
int cuDriverGetVersion(int* version) { return *version = setting("STAND_IN_VERSION", 13000), kSuccess; }
int cuDeviceGetCount(int* count) { return *count = 1, kSuccess; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, kSuccess; }
int cuDeviceGetName(char* name, int size, int device) { return strncpy(name, "Stand-in GPU", size), kSuccess; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  long const capability = setting("STAND_IN_CAPABILITY", 80);
  *value = attribute == kMultiprocessors ? 4
           : attribute == kComputeMode   ? setting("STAND_IN_COMPUTE_MODE", 0)
           : attribute == kMajor         ? capability / 10
           : attribute == kMinor         ? capability % 10
           : attribute == kSharedBytes   ? 160 << 10
                                         : 0;
  return kSuccess;
}

// In exclusive mode, whoever has locked the file STAND_IN_OWNER has the GPU.
static int owner = -1;

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &owner;
  if (!getenv("STAND_IN_OWNER") || owner >= 0) return kSuccess;
  owner = open(getenv("STAND_IN_OWNER"), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  return flock(owner, LOCK_EX | LOCK_NB) ? kUnavailable : kSuccess;
}

int cuDevicePrimaryCtxRelease(int device) { return close(owner), owner = -1, kSuccess; }
int cuCtxSetCurrent(void* context) { return kSuccess; }
int cuCtxSynchronize(void) { return kSuccess; }

static size_t reserved;

int cuMemAddressReserve(void** start, size_t size, size_t alignment, void* wanted, uint64_t flags) {
  size_t const page = 2 << 20;
  if (reserved + size > 1ul << setting("STAND_IN_ADDRESS_BITS", 44)) return kOutOfMemory;
  char* found = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (found == MAP_FAILED) return kOutOfMemory;
  *start = found + -(uintptr_t)found % page;
  reserved += size;
  return kSuccess;
}

int cuMemAddressFree(void* start, size_t size) { return reserved -= size, munmap(start, size); }
int cuMemGetAllocationGranularity(size_t* page, void* kind, int option) { return *page = 2 << 20, kSuccess; }
int cuMemCreate(uint64_t* memory) { return *memory = 1, setting("STAND_IN_ALLOCATION_STATUS", kSuccess); }
int cuMemRelease(uint64_t memory) { return kSuccess; }
int cuMemMap(void* at, size_t size) { return kSuccess; }
int cuMemSetAccess(void* at, size_t size) { return mprotect(at, size, PROT_READ | PROT_WRITE); }
int cuMemUnmap(void* at, size_t size) { return mprotect(at, size, PROT_NONE); }
int cuMemcpyHtoD(void* to, void const* from, size_t size) { return memcpy(to, from, size), kSuccess; }
int cuMemcpyHtoDAsync(void* to, void const* from, size_t size) { return cuMemcpyHtoD(to, from, size); }
int cuMemcpyDtoH(void* to, void const* from, size_t size) { return memcpy(to, from, size), kSuccess; }

int cuModuleLoadData(void** module, void const* image) {
  *module = &owner;
  return setting("STAND_IN_VERSION", 13000) < 13000 ? kInvalidImage : kSuccess;
}

int cuModuleUnload(void* module) { return kSuccess; }
int cuModuleGetFunction(void** function) { return *function = &owner, kSuccess; }
int cuFuncSetAttribute(void) { return kSuccess; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return *blocks = 1, kSuccess; }
int cuLaunchKernel(void) { return setting("STAND_IN_LAUNCH_STATUS", kSuccess); }
int cuTensorMapEncodeTiled(void* descriptor) { return memset(descriptor, 0xFF, 128), kSuccess; }
