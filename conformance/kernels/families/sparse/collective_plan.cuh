// Launches CUTLASS's compressor on the dense A, and gives the GEMM what that writes.
#include "cutlass/transform/device/transform_universal_adapter.hpp"
#include "cutlass/transform/kernel/sparse_gemm_compressor.hpp"

namespace conformance {

template <typename Compressor, typename Config, typename Arguments>
char const* plan_compression(Arguments& gemm) {
  namespace transform = cutlass::transform;
  using Shape = typename Compressor::ProblemShape;
  using Sizes = transform::kernel::StructuredSparseCompressorUtility<Shape, typename Compressor::ElementA,
                                                                     typename Compressor::LayoutATag, Config>;
  typename Compressor::Arguments arguments{gemm.problem_shape, {harness->buffer("A")}, gemm.hw_info};
  request_strides(arguments.transform.dA, "lda", "stride_a");
  Sizes sizes(gemm.problem_shape, arguments.transform.dA);
  arguments.transform.ptr_ACompress = harness->allocate("compressed_A", sizes.get_compressed_tensor_A_bytes());
  arguments.transform.ptr_E = harness->allocate("E", sizes.get_tensor_E_bytes());

  auto& mainloop = gemm.mainloop;
  mainloop.ptr_A = static_cast<decltype(mainloop.ptr_A)>(arguments.transform.ptr_ACompress);
  mainloop.ptr_E = static_cast<decltype(mainloop.ptr_E)>(arguments.transform.ptr_E);
  mainloop.layout_a = Config::fill_layoutA(gemm.problem_shape);
  mainloop.layout_e = Config::fill_layoutE(gemm.problem_shape);
  request_buffer(mainloop.ptr_B, "B");
  request_strides(mainloop.dB, "ldb", "stride_b");
  return plan_device<transform::device::TransformUniversalAdapter<Compressor>>(arguments);
}

}  // namespace conformance
