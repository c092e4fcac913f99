// The arguments of cutlass::gemm::device::GemmUniversalAdapter.
#include "cutlass/gemm/device/gemm_universal_adapter.h"

namespace conformance {

// One of a matrix's two strides is the constant 1, and the other is the leading dimension.
template <typename Stride>
void request_strides(Stride& stride, char const* leading, char const* batch) {
  constexpr int kLeading = cute::is_static_v<cute::tuple_element_t<0, Stride>> ? 1 : 0;
  cute::get<kLeading>(stride) = harness->integer(leading);
  cute::get<2>(stride) = harness->integer(batch);
}

template <typename Element>
void request_buffer(Element*& pointer, char const* name) {
  pointer = static_cast<Element*>(harness->buffer(name));
}

template <typename Value>
void request_number(Value& value, char const* name) {
  value = Value(harness->integer(name));
}

// Not every tile scheduler has each of these arguments. Only the problems of those that do vary them.
template <typename Arguments>
auto request_order(Arguments& scheduler, int) -> decltype(void(scheduler.max_swizzle_size = 1)) {
  request_number(scheduler.max_swizzle_size, "max_swizzle");
  request_number(scheduler.raster_order, "raster");
}

template <typename Arguments>
void request_order(Arguments&, long) {}

template <typename Kernel>
auto requested_arguments() {
  using Mode = cutlass::gemm::GemmUniversalMode;
  auto integer = [](char const* name) { return int(harness->integer(name)); };
  typename Kernel::Arguments arguments{};
  arguments.mode = integer("batch") > 1 ? Mode::kBatched : Mode::kGemm;
  arguments.problem_shape = {integer("m"), integer("n"), integer("k"), integer("batch")};

  auto& mainloop = arguments.mainloop;
  request_buffer(mainloop.ptr_A, "A");
  request_buffer(mainloop.ptr_B, "B");
  request_strides(mainloop.dA, "lda", "stride_a");
  request_strides(mainloop.dB, "ldb", "stride_b");

  auto& epilogue = arguments.epilogue;
  using Scalar = decltype(epilogue.thread.alpha);
  epilogue.thread.alpha = scalar<Scalar>("alpha", "alpha_imaginary");
  epilogue.thread.beta = scalar<Scalar>("beta", "beta_imaginary");
  request_buffer(epilogue.ptr_D, "D");
  request_strides(epilogue.dD, "ldd", "stride_d");

  int const limit = integer("scheduled_multiprocessors");
  arguments.hw_info.sm_count = limit ? limit : integer("multiprocessors");
  arguments.hw_info.max_active_clusters = integer("active_clusters");
  request_order(arguments.scheduler, 0);
  if constexpr (kDividesK<decltype(arguments.scheduler)>) {
    request_number(arguments.scheduler.splits, "splits");
    request_number(arguments.scheduler.decomposition_mode, "decomposition");
  }
  return arguments;
}

}  // namespace conformance
