// Gives CUTLASS's three __global__ templates host stubs like those that nvcc would make. nvcc makes them only
// after it has compiled every kernel for the device, and a shim needs none of that code.
#include "cutlass/cutlass.h"
#include "cutlass/arch/synclog.hpp"
#include "cutlass/platform/platform.h"

// The includes above come first, so that these macros rename nothing else.
#define Kernel UnusedKernel
#define Kernel2 UnusedKernel2
#define device_kernel unused_device_kernel
#include "cutlass/device_kernel.h"
#undef Kernel
#undef Kernel2
#undef device_kernel

namespace conformance {

// `kTemplate` gives each of the three its own address.
template <int kTemplate, typename Operator>
void stub(typename Operator::Params params) {
  cudaLaunchConfig_t config{};
  __cudaPopCallConfiguration(&config.gridDim, &config.blockDim, &config.dynamicSmemBytes, &config.stream);
  void* parameters[] = {&params};
  cudaLaunchKernelExC(&config, (void const*)stub<kTemplate, Operator>, parameters);
}

}  // namespace conformance

// References, because nvcc allows <<<>>> on one of those, and not on a plain host function.
namespace cutlass {
template <typename Operator> void (&Kernel)(typename Operator::Params) = conformance::stub<1, Operator>;
template <typename Operator> void (&Kernel2)(typename Operator::Params) = conformance::stub<2, Operator>;
template <typename Operator> void (&device_kernel)(typename Operator::Params) = conformance::stub<3, Operator>;
}  // namespace cutlass
