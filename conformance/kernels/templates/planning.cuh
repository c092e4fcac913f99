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

// Null if the problem has none, as C may be when beta is 0.
inline void* optional_buffer(char const* name) { return harness->has_buffer(name) ? harness->buffer(name) : nullptr; }

template <typename Element>
void request_optional_buffer(Element*& pointer, char const* name) {
  pointer = static_cast<Element*>(optional_buffer(name));
}

template <typename T>
T scalar(char const* real, char const* imaginary) {
  if constexpr (cutlass::is_complex<T>::value) {
    return T(harness->real(real), harness->real(imaginary));
  } else {
    return T(harness->real(real));
  }
}

// Where a scalar lies on the device, its value on the host is 0, which only a kernel that ignores the pointer takes.
template <typename Scalars>
auto point_at_scalars(Scalars& scalars, int) -> decltype(void(scalars.alpha_ptr), void(scalars.beta_ptr)) {
  request_optional_buffer(scalars.alpha_ptr, "device_alpha");
  request_optional_buffer(scalars.beta_ptr, "device_beta");
  if (scalars.alpha_ptr) scalars.alpha = decltype(scalars.alpha)(0);
  if (scalars.beta_ptr) scalars.beta = decltype(scalars.beta)(0);
}

template <typename Scalars>
void point_at_scalars(Scalars&, long) {}

template <typename OutputOp>
auto requested_scalars() {
  using Compute = typename OutputOp::ElementCompute;
  typename OutputOp::Params scalars(scalar<Compute>("alpha", "alpha_imaginary"), scalar<Compute>("beta", "beta_imaginary"));
  point_at_scalars(scalars, 0);
  return scalars;
}

// The steps that the classes of CUTLASS's device layer have in common.
template <typename Device>
char const* initialize_and_run(typename Device::Arguments const& arguments, void* workspace) {
  Device device;
  CONFORMANCE_TRY(device.initialize(arguments, workspace));
  return device.run() == cutlass::Status::kSuccess ? nullptr : kLateFailure;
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
