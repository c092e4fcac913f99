// The arguments of cutlass::gemm::device::GemmGrouped.
#include "cutlass/gemm/device/gemm_grouped.h"

namespace conformance {

template <typename Kernel>
char const* plan_groups(typename Kernel::EpilogueOutputOp::Params const& scalars) {
  using Device = cutlass::gemm::device::GemmGrouped<Kernel>;
  auto shapes = requested_shapes<cutlass::gemm::GemmCoord>();
  typename Device::Arguments arguments;
  arguments.output_op = scalars;
  arguments.problem_count = shapes.size();
  arguments.host_problem_sizes = harness->integer("hides_shapes") ? nullptr : shapes.data();
  int const blocks = harness->integer("scheduled_multiprocessors");
  arguments.threadblock_count = blocks ? blocks : Device::sufficient(arguments.host_problem_sizes, shapes.size());
  request_buffer(arguments.problem_sizes, "shapes");
  request_buffer(arguments.ptr_A, "pointers_to_A");
  request_buffer(arguments.ptr_B, "pointers_to_B");
  request_buffer(arguments.ptr_C, "pointers_to_C");
  request_buffer(arguments.ptr_D, "pointers_to_D");
  request_buffer(arguments.lda, "strides_of_A");
  request_buffer(arguments.ldb, "strides_of_B");
  request_buffer(arguments.ldc, "strides_of_C");
  request_buffer(arguments.ldd, "strides_of_D");
  return plan_device<Device>(arguments);
}

}  // namespace conformance
