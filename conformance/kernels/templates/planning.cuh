// What every family's plan has at hand. A plan is host code as any user of CUTLASS would write it, except that
// it asks the harness for its numbers and buffers.
#include "cutlass/cutlass.h"
#include "cutlass/complex.h"
#include "cutlass/device_kernel.h"

// A plan returns null, or the reason for which CUTLASS refused the problem.
#define CONFORMANCE_TRY(call) \
  if (cutlass::Status status = (call); status != cutlass::Status::kSuccess) \
    return cutlass::cutlassGetStatusString(status)

namespace conformance {

template <typename... Parameters>
void name_entry(char const* label, void (*function)(Parameters...)) {
  int const bytes[] = {int(sizeof(Parameters))..., 0};
  harness->entry(label, (void const*)function, sizeof...(Parameters), bytes);
}

template <typename Element>
void request_buffer(Element*& pointer, char const* name) {
  pointer = static_cast<Element*>(harness->buffer(name));
}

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

// The steps that the classes of CUTLASS's device layer have in common.
template <typename Device>
char const* initialize_and_run(typename Device::Arguments const& arguments, void* workspace) {
  Device device;
  CONFORMANCE_TRY(device.initialize(arguments, workspace));
  CONFORMANCE_TRY(device.run());
  return nullptr;
}

template <typename Device>
char const* plan_device(typename Device::Arguments const& arguments) {
  CONFORMANCE_TRY(Device::can_implement(arguments));
  return initialize_and_run<Device>(arguments, harness->allocate("workspace", Device::get_workspace_size(arguments)));
}

// For a kernel that has no device layer in CUTLASS.
template <typename Operator>
char const* plan_launch(dim3 grid, typename Operator::Params const& params) {
  constexpr int kSharedBytes = sizeof(typename Operator::SharedStorage);
  cudaFuncSetAttribute(cutlass::Kernel<Operator>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  cutlass::Kernel<Operator><<<grid, Operator::kThreads, kSharedBytes>>>(params);
  return nullptr;
}

}  // namespace conformance
